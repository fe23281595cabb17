// Extern stages for test_extern.py, written as they would be for Halide.
#include <stddef.h>

#include "standalone/abi.h"

// NOLINTBEGIN(misc-use-internal-linkage): pipelines find these by name.

static int32_t *at(const halide_buffer_t *buffer, int x) {
    return (int32_t *)buffer->host + (ptrdiff_t)(x - buffer->dim[0].min) * buffer->dim[0].stride;
}

// out[x] = in[x - reach] + in[x + reach]
int test_neighbours(halide_buffer_t *in, int reach, halide_buffer_t *out) {
    halide_dimension_t wanted = out->dim[0];
    if (!in->host) {
        in->dim[0].min = wanted.min - reach;
        in->dim[0].extent = wanted.extent + 2 * reach;
        return 0;
    }
    for (int x = wanted.min; x < wanted.min + wanted.extent; x++)
        *at(out, x) = *at(in, x - reach) + *at(in, x + reach);
    return reach == 7 ? -3 : 0;
}

// More of each kind than there are registers for.
int test_scalars(int8_t a, float b, uint16_t c, double d, int64_t e, _Bool f, int g, int h, int i,
                 int j, float k, float l, float m, float n, float o, float p, float q, double r,
                 halide_buffer_t *out) {
    double all[] = {a, b, c, d, (double)e, f, g, h, i, j, k, l, m, n, o, p, q, r};
    for (int x = 0; x < out->dim[0].extent; x++)
        ((double *)out->host)[(ptrdiff_t)x * out->dim[0].stride] = all[out->dim[0].min + x];
    return 0;
}

int test_greedy(halide_buffer_t *in, halide_buffer_t *out) {
    in->dim[0].extent = out->dim[0].extent = 1000;
    return 0;
}

// int space::twice(halide_buffer_t *, int, halide_buffer_t *)
int mangled(halide_buffer_t *in, int reach,
            halide_buffer_t *out) __asm__("_ZN5space5twiceEP15halide_buffer_tiS1_");
int mangled(halide_buffer_t *in, int reach, halide_buffer_t *out) {
    return test_neighbours(in, 2 * reach, out);
}

// NOLINTEND(misc-use-internal-linkage)
