// The CUDA back end: a Program's kernels as PTX. csrc/device/cuda builds and runs it.
#pragma once

#include "ir/program.h"
#include "ir/target.h"

// Kernel i is named kernel_i, and takes what device/cuda/kernels.c gives. Call it on the large
// stack.
const char *ptx_source(Arena *arena, const Program *program, const Target *target);
