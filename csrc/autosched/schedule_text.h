// A snapshot's schedule, written as the Python that would apply it.
#pragma once

#include "autosched/plan.h"
#include "base/arena.h"
#include "lang/snapshot.h"

// The text expects `hl`, a Pipeline with the same definitions named `pipeline`, and any parameters
// that the schedule mentions under their own names. Call it on the large stack. With the plan that
// made the schedule, which may be NULL, it also says how many tasks each stage has.
const char *schedule_text(Arena *arena, const Snapshot *snapshot, const PlannedFunc *plan);
// Likewise, the `rfactor` and `in_` with which the automatic scheduler adds to it.
const char *rewrites_text(Arena *arena, const Snapshot *snapshot, const Rewrite *rewrites,
                          int count);
