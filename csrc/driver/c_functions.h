// Calling an extern stage's C function, as Halide does: scalars by value, then each buffer as a
// `halide_buffer_t *`, in the order of the arguments and with the outputs last. These fail.
#pragma once

#include "lang/extern.h"

typedef struct CFunction {
    void *address;
    int32_t (*thunk)(const uint64_t *slots); // See cpu/thunks.h.
} CFunction;

// Among the process's global symbols. The first function with a signature costs a small compile.
CFunction find_c_function(const Func *func);

// There is a value for each argument and then each output. In a bounds query no buffer has memory,
// and those that are asked about are given the shapes that the function answers with.
void call_c_function(CFunction function, const Func *func, const HlcArgument *values,
                     bool is_query);
