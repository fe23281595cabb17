// Scheduling a pipeline's Funcs once. Call these inside an `attempt`. As in driver/driver.h, they
// are entered with the host's lock, and may let go of it.
#pragma once

#include "autosched/completion.h"
#include "autosched/rounds.h"
#include "driver/driver.h"

typedef struct Tuning {
    int threads; // To plan for, or 0 for as many as the pool has.
    bool keeps_directives;
    Knobs knobs;
} Tuning;

// A copy of a call's arguments, with the snapshot's estimates in place of whatever they are for.
HlcArgument *with_estimates(Arena *arena, const Snapshot *snapshot, const HlcArgument *given);
int planned_threads(const Tuning *tuning);
Machine machine_for(const Target *target, const Tuning *tuning, const Call *call);
// What a work-group may use of the device that the call would run on.
GroupLimits group_limits(const Target *target, const Call *call);

// Replaces the schedule of the pipeline's Funcs. The call's arguments already have their estimates.
Scheduled schedule_funcs(Pipeline *pipeline, ParameterList inputs, const Target *target,
                         const Tuning *tuning, Call *call);

// Likewise, for the user's own pipeline, and returns the schedule as Python. The call's arguments
// are for `snapshot`, which was taken of it with no list of inputs.
const char *schedule_pipeline(Pipeline *pipeline, const Snapshot *snapshot, const Target *target,
                              const Tuning *tuning, Call *call);
