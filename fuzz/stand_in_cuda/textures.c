// Texture units, as CUDA's programming guide describes them, but with exact weights.
#include <math.h>
#include <string.h>

#include "stand_in.h"

// Where a texel is, or -1 if it is in the border.
static int64_t addressed(CudaAddressing addressing, int64_t i, int64_t extent) {
    if (addressing == CUDA_WRAP) return (i + extent) % extent;
    if (addressing == CUDA_BORDER) return i < extent && i >= 0 ? i : -1;
    return i < 0 ? 0 : i < extent ? i : extent - 1;
}

static double half_value(uint32_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return (bits >> 15 ? -1 : 1) * (exponent < 31 ? size : fraction ? NAN : INFINITY);
}

static double channel_at(const Texture *texture, int64_t texel, unsigned channel) {
    const Array *array = texture->array;
    CudaFormat format = array->shape.format;
    if (texel < 0 || channel >= array->shape.channels) return 0;
    union {
        uint32_t bits;
        float real;
    } value = {0};
    memcpy(&value, array->texels + (texel * array->shape.channels + channel) * array->bytes,
           (size_t)array->bytes);
    if (format >= CUDA_FLOAT16) return format == CUDA_FLOAT16 ? half_value(value.bits) : value.real;
    double end = ldexp(1, 8 * array->bytes - (format >= CUDA_INT8));
    double whole = value.bits < end ? value.bits : value.bits - 2 * end;
    return texture->settings.flags & CUDA_READ_AS_INTEGER ? whole : fmax(whole / (end - 1), -1);
}

void read_texture(const Texture *texture, const float *coordinates, uint32_t *channels) {
    const CudaTexture *settings = &texture->settings;
    const size_t *extents = texture->array->shape.extents;
    int rank = extents[2] ? 3 : extents[1] ? 2 : 1;
    double sums[4] = {0};
    for (int corner = 0; corner < 1 << rank * settings->is_linear; corner++) {
        double weight = 1;
        int64_t texel = 0;
        for (int d = rank - 1; d >= 0; d--) {
            float u = coordinates[d], extent = (float)extents[d];
            if (settings->addressing[d] == CUDA_WRAP) u -= floorf(u);
            if (settings->addressing[d] == CUDA_MIRROR) u = fabsf(u - 2 * rintf(u / 2));
            if (settings->flags & CUDA_NORMALIZED) u *= extent;
            u = fminf(fmaxf(u, -2), extent + 2) - (settings->is_linear ? 0.5F : 0);
            int step = corner >> d & 1;
            if (settings->is_linear) weight *= step ? u - floorf(u) : 1 - (u - floorf(u));
            int64_t i =
                addressed(settings->addressing[d], (int64_t)floorf(u) + step, (int64_t)extent);
            texel = i < 0 || texel < 0 ? -1 : texel * (int64_t)extent + i;
        }
        for (unsigned c = 0; c < 4; c++)
            sums[c] += weight * channel_at(texture, texel, c);
    }
    for (int c = 0; c < 4; c++) {
        memcpy(&channels[c], &(float){(float)sums[c]}, sizeof *channels);
        if (settings->flags & CUDA_READ_AS_INTEGER) channels[c] = (uint32_t)(int64_t)sums[c];
    }
}
