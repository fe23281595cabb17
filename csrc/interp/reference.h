// The reference evaluator: what a pipeline's definitions mean, whatever its schedules say.
#pragma once

#include "interp/host.h"
#include "ir/type.h"
#include "lang/snapshot.h"
#include "runtime/buffer.h"

// The Param that was out of range, by its position in the snapshot, or -1.
typedef struct RangeFault {
    int parameter;
    Bits value, limit;
} RangeFault;

// Checks requirements, Param ranges and constraints, in that order, then computes every element of
// the outputs, and writes them only if nothing failed. There is one argument for each parameter,
// and buffers have the right type and rank. Call it on the large stack. `fault` is always set.
void run_reference(const Snapshot *snapshot, const HlcArgument *arguments,
                   const InterpreterHost *host, RangeFault *fault);
