// Linked into a copy of the extension, to skip the step of making kernels that $SKIPPED_STEP names.
#include <stdlib.h>
#include <string.h>

#include "lower/gpu/gpu.h"

// The linker's --wrap sends calls of `step` to __wrap_step, and those of __real_step to `step`.
#define SKIPPABLE(step)                                                                            \
    void real_##step(Kernel *kernel, Graph *graph) __asm__("__real_" #step);                       \
    void wrap_##step(Kernel *kernel, Graph *graph) __asm__("__wrap_" #step);                       \
    void wrap_##step(Kernel *kernel, Graph *graph) {                                               \
        const char *skipped = getenv("SKIPPED_STEP");                                              \
        if (!skipped || strcmp(skipped, #step) != 0) real_##step(kernel, graph);                   \
    }

// NOLINTBEGIN(misc-use-internal-linkage): the linker refers to them.
SKIPPABLE(place_barriers)
SKIPPABLE(converge_barriers)
// NOLINTEND(misc-use-internal-linkage)
