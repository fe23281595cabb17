// A Kernel's automatic schedules, each made as its calls come to need it.
// As in driver/driver.h, these are entered with the host's lock, and may let go of it.
#pragma once

#include "driver/autoschedule.h"

// The Executables that have been made from one snapshot, each scheduled for a kind of call.
typedef struct Automatic Automatic;

// It borrows `model`, whose own schedule it ignores or completes. NULL if the target ignores all
// schedules. Call it inside an `attempt`.
Automatic *automatic_new(Executable *model, const Tuning *tuning);
// No call may be in progress. Accepts NULL.
void automatic_free(Automatic *automatic);

// The Executable for calls like this one or, if it has no arguments, the one last asked for. NULL
// if the call has failed.
Executable *automatic_executable(Automatic *automatic, Call *call);
// Of the Executable last asked for, or NULL: its schedule as Python, and its snapshot.
const char *automatic_schedule(const Automatic *automatic);
const Snapshot *automatic_snapshot(const Automatic *automatic);
