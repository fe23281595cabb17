// Partial schedules: what the user's directives have settled, and adding to the loops that they
// gave.
#pragma once

#include "autosched/plan.h"

Given given_by_directives(const Func *func);
// Whether every directive only says where a Func is computed or stored. True if there are none.
bool only_places_funcs(const Snapshot *snapshot);
// Whether to inline every Func that is not placed might repeat so much code that compiling it would
// be slow.
bool inlines_too_much(const Snapshot *snapshot);
// It needs the host's lock and an `attempt`.
void complete_schedule(Func *func, const PlannedFunc *planned);
