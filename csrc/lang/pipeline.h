// Pipelines: the outputs and requirements that a snapshot is taken of.
#pragma once

#include "lang/snapshot.h"

typedef struct Pipeline {
    Object object;
    FuncList outputs;
    VECTOR(Requirement) requirements;
} Pipeline;

// The outputs need not be defined until a snapshot is taken.
Pipeline *pipeline_new(FuncList outputs);
// `parts` are values and STRINGs.
void pipeline_add_requirement(Pipeline *pipeline, Term *condition, TermList parts);
// The user's Funcs that it computes, producers first, wrappers included.
FuncList pipeline_funcs(Pipeline *pipeline);

// The caller frees the result. Its first parameters are `inputs`, used or not, and it fails if any
// other is needed that is not embedded. If `inputs` is NULL they come in the order they are met.
// `originals` receives the user's own Parameter for each of the snapshot's, borrowed.
Snapshot *snapshot_take(Pipeline *pipeline, const ParameterList *inputs, ParameterList *originals);
