// What autoschedule.c lends automatic.c. Call these inside an `attempt`.
#pragma once

#include "driver/automatic.h"

// A copy of a call's arguments, with the snapshot's estimates in place of whatever they are for.
HlcArgument *with_estimates(Arena *arena, const Snapshot *snapshot, const HlcArgument *given);
int threads_to_plan_for(const Tuning *tuning);

// Both last as long as the attempt. Whoever wants the snapshot for longer empties its slot.
typedef struct Scheduled {
    Snapshot **snapshot;
    const char *text;
} Scheduled;

// As `schedule_pipeline`, for arguments that have their estimates.
Scheduled schedule_funcs(Pipeline *pipeline, ParameterList inputs, const Target *target,
                         const Tuning *tuning, Call *call);
