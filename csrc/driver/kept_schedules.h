// Schedules, and the knobs that tuning has found best, in the disk cache. Call these inside an
// `attempt`, with the host's lock.
#pragma once

#include "driver/autoschedule.h"
#include "driver/call_kinds.h"

// As `schedule_funcs`, for a copy of the model. The disk cache spares it any planning if a call
// just like this one has been scheduled before.
Scheduled recall_or_schedule(const Executable *model, const CallKinds *kinds, const Tuning *tuning,
                             Call *call);

// For calls roughly like this one, with the seconds that the search was given. 0 if there was none.
double recall_knobs(const Executable *model, const HlcArgument *arguments, Tuning *tuning);
void remember_knobs(const Executable *model, const HlcArgument *arguments, const Tuning *tuning,
                    double seconds);
