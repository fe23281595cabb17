// Other names for what the runtime and libm already have.
#include <math.h>

#include "runtime/run.h"
#include "standalone/abi.h"

int halide_set_num_threads(int count) {
    return hlc_set_num_threads(count < 0 ? 0 : count < HLC_MAX_THREADS ? count : HLC_MAX_THREADS);
}

int halide_get_num_threads(void) {
    return hlc_get_num_threads();
}

// Compiled code calls libm under names that LLVM does not know, and so cannot approximate.
// NOLINTBEGIN(misc-use-internal-linkage)
// clang-format off
#define UNARY(name) double hlc_##name(double x) { return name(x); }
#define BINARY(name) double hlc_##name(double x, double y) { return name(x, y); }
float hlc_fmodf(float x, float y) { return fmodf(x, y); }
UNARY(exp) UNARY(log) UNARY(erf) BINARY(pow) BINARY(atan2) BINARY(fmod)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
    // clang-format on
    // NOLINTEND(misc-use-internal-linkage)
