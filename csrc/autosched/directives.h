// Between plans and Funcs: what the planner must be told of them, and applying what it decides.
// As in lang/, these need the host's lock and an `attempt`. `funcs` is `pipeline_funcs`.
#pragma once

#include "autosched/plan.h"
#include "base/map.h"

// Leaves only bounds and estimates.
void clear_schedule(Func *func);

// By Func, then by stage.
Freedom **find_freedoms(FuncList funcs, const Target *target);

// What a REWRITE_FACTOR calls the RVars that it splits off, and the Vars that they become.
typedef struct FactorNames {
    const char *lane_rvar, *lane_var, *strip_rvar, *strip_var;
} FactorNames;

// It needs no lock.
FactorNames factor_names(const Stage *stage);

// `roles` receives the address of a Role for each wrapper.
void apply_rewrite(const Rewrite *rewrite, FuncList funcs, ParameterList parameters, Map *roles);
void apply_plan(const SchedulePlan *plan, FuncList funcs);
