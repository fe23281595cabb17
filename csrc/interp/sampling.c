// Each axis gives a few taps, and a sample is the weighted sum over every combination of them.
#include "interp/sampling.h"

#include <math.h>

#include "ir/evaluate.h"

// One texel along one axis.
typedef struct Tap {
    int32_t coordinate;
    bool is_outside; // It was moved to the edge.
    double weight;
} Tap;

// Where a coordinate falls: `fraction` of the way from texel `index`, counted from the min, to the
// next.
typedef struct Place {
    int64_t index;
    float fraction;
} Place;

static float scaled(Addressing addressing, float s, int64_t size) {
    if (addressing == ADDRESS_REPEAT) s -= floorf(s);
    if (addressing == ADDRESS_MIRRORED_REPEAT) s = fabsf(s - 2 * nearbyintf(s / 2));
    return s * (float)size;
}

static Place place_of(Sampler sampler, float s, int32_t min, int64_t size) {
    if (repeats(sampler) ? !isfinite(s) : isnan(s)) s = 0;
    float u = sampler.is_normalized ? scaled(sampler.addressing, s, size) : s;
    if (sampler.filtering != FILTER_NEAREST) u -= 0.5F;
    float whole = floorf(u);
    float limit = repeats(sampler) && !sampler.is_normalized ? FARTHEST_REPEAT : 0x1p40F;
    int64_t index = (int64_t)fmaxf(fminf(whole, limit), -limit);
    return (Place){sampler.is_normalized ? index : index - min, isinf(u) ? 0 : u - whole};
}

static int64_t modulo(int64_t index, int64_t period) {
    return (index % period + period) % period;
}

static int64_t addressed(Addressing addressing, int64_t index, int64_t size) {
    if (addressing == ADDRESS_REPEAT) return modulo(index, size);
    if (addressing != ADDRESS_MIRRORED_REPEAT) return index;
    int64_t phase = modulo(index, 2 * size);
    return phase < size ? phase : 2 * size - 1 - phase;
}

// A sum or a product of float32 values is exact enough in float64 to be rounded again.
static double rounded(const Sampling *sampling, double value) {
    return sampling->type.bits == 64 ? value : (float)value;
}

static double weight_of(const Sampling *sampling, int tap, double a) {
    if (sampling->sampler.filtering == FILTER_NEAREST) return 1;
    if (sampling->sampler.filtering == FILTER_LINEAR) return tap ? a : rounded(sampling, 1 - a);
    double weight = catmull_rom[tap][0];
    for (int i = 1; i < 4; i++) {
        weight = rounded(sampling, weight * a);
        if (catmull_rom[tap][i] != 0) weight = rounded(sampling, weight + catmull_rom[tap][i]);
    }
    return weight;
}

static void find_taps(const Sampling *sampling, int d, Tap *taps) {
    Sampler sampler = sampling->sampler;
    int32_t min = sampling->axes[d].min;
    int64_t size = sampling->axes[d].extent > 1 ? sampling->axes[d].extent : 1;
    Place place = place_of(sampler, sampling->axes[d].coordinate, min, size);
    for (int k = 0; k < tap_count(sampler); k++) {
        int64_t index = addressed(sampler.addressing, place.index + first_tap(sampler) + k, size);
        int64_t inside = index < 0 ? 0 : index >= size ? size - 1 : index;
        taps[k] =
            (Tap){(int32_t)(min + inside), inside != index, weight_of(sampling, k, place.fraction)};
    }
}

static Bits read_texel(const Sampling *sampling, const int32_t *point) {
    Type from = sampling->texel_type, type = sampling->type;
    Bits texel = sampling->read(point, sampling->data), greatest = type_max(from);
    if (same_type(from, type)) return texel;
    texel = evaluate_op(OP_CAST, type, from, &texel);
    if (!sampling->is_unorm) return texel;
    greatest = evaluate_op(OP_CAST, type, from, &greatest);
    return float_bits(type, fmax(bits_to_double(type, texel) / bits_to_double(type, greatest), -1));
}

Bits evaluate_sample(const Sampling *sampling, bool *strays) {
    Sampler sampler = sampling->sampler;
    Tap taps[MAX_SAMPLED_AXES][MAX_TAPS];
    int count = 1;
    for (int d = 0; d < sampling->axis_count; d++, count *= tap_count(sampler))
        find_taps(sampling, d, taps[d]);

    double sum = 0;
    for (int number = 0; number < count; number++) {
        int32_t point[MAX_SAMPLED_AXES] = {0};
        double weight = 1;
        bool is_outside = false;
        for (int d = 0, rest = number; d < sampling->axis_count; d++, rest /= tap_count(sampler)) {
            const Tap *tap = &taps[d][rest % tap_count(sampler)];
            point[d] = tap->coordinate;
            weight = rounded(sampling, weight * tap->weight);
            is_outside |= tap->is_outside;
            *strays |= sampler.addressing == ADDRESS_NONE && tap->is_outside && tap->weight != 0;
        }
        Bits value = read_texel(sampling, point);
        if (is_outside && sampler.addressing == ADDRESS_CLAMP) value = sampling->border;
        if (count == 1) return value;
        double product = rounded(sampling, weight * bits_to_double(sampling->type, value));
        sum = number ? rounded(sampling, sum + product) : product;
    }
    return float_bits(sampling->type, sum);
}
