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
float hlc_fmodf(float x, float y) {
    return fmodf(x, y);
}

double hlc_fmod(double x, double y) {
    return fmod(x, y);
}
// NOLINTEND(misc-use-internal-linkage)
