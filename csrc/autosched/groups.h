// Groups: a stage at the root, and the Funcs that are computed inside its loops.
#pragma once

#include "autosched/nests.h"

// One way to form a group. It marks the Funcs that it takes in, until it is dissolved.
typedef struct Group {
    Planner *planner;
    Arena *arena;
    Sweep *head;
    Site *root;
    VECTOR(Source *) members, waiting, outsiders;
} Group;

Group group_new(Planner *planner, Arena *arena, Sweep *head, LoopNest nest);
// The next Func or image that the group reads, consumers first; or NULL. Each is then either
// admitted or left outside.
Source *next_candidate(Group *group);
// Whether it is still to come.
bool is_waiting(const Group *group, const Source *source);
// The innermost site around all that reads it, or NULL.
Site *common_site(const Group *group, const Source *source);
// What is read of it in one iteration of the site, or NULL if nothing is.
Span *read_at(Group *group, const Source *source, const Site *site);
// What would have to be computed for that: a bound or an update may ask for more.
Span *demand_at(Group *group, const Source *source, const Site *site);
// Where coordinates depend on data, a box may hold far more than is read of it.
double share_touched(Group *group, const Source *source, const Site *site, const Span *box);
// `box` is what is computed in one iteration. The caller gives each of its sweeps a nest.
void admit(Group *group, Source *source, Site *site, Span *box);
void give_nest(Group *group, Sweep *sweep, LoopNest nest);
void leave_outside(Group *group, Source *source);
void dissolve(Group *group);

// Sets each Func's `upstream` and `behind`.
void estimate_upstream(Planner *planner);
// Writes what has been chosen into the plan.
void record_placement(Planner *planner);
