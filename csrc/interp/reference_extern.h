// Extern stages in the reference evaluator.
#pragma once

#include "interp/host.h"
#include "interp/sparse.h"
#include "lang/extern.h"

// How the evaluator is asked for values. `point` gives the extern Func's Vars.
typedef struct ExternEvaluator {
    const Func *func;
    const HlcArgument *arguments;
    const InterpreterHost *host;
    void *run;
    Bits (*evaluate)(const struct ExternEvaluator *self, const Term *term, const int32_t *point);
    // An element of what `call` calls.
    Bits (*read)(const struct ExternEvaluator *self, const Term *call, const int32_t *at);
} ExternEvaluator;

// Calls the function for a box that holds `point`, and puts all its results in `values`.
void evaluate_extern(const ExternEvaluator *self, const int32_t *point, SparseArray *values);
