// The OpenCL back end: a Program's kernels as OpenCL C 1.2. csrc/device builds and runs it.
#pragma once

#include "ir/program.h"

// Kernel i is named kernel_i. Its parameters are those of the module's HlcKernel, in order, except
// that one of the caller's arrays takes two: its memory, and a long that says where element 0 is.
// Call it on the large stack.
const char *opencl_source(Arena *arena, const Program *program);
