// The loops of a GPU's kernels, and of the stages that are computed inside them.
#pragma once

#include "autosched/groups.h"
#include "autosched/kernel_shapes.h"

// Of a stage at the root.
LoopNest kernel_nest(Planner *planner, Sweep *sweep, Shape shape);
// Of a ROLE_TALLY wrapper of `scatter`.
LoopNest tally_nest(Planner *planner, Sweep *sweep, const Source *scatter, Shape shape);
// Of a stage whose `box` a group shares. The shape's lanes and rows are the stage's own.
LoopNest local_nest(Group *group, Sweep *sweep, Shape shape, Site *site, const Span *box);
// Of a stage whose `box` is one work-item's.
LoopNest private_nest(Group *group, Sweep *sweep, Shape shape, Site *site, const Span *box);
// The RVar that a kernel shares among each group's work-items, or NONE.
int shared_rvar(const Sweep *sweep);
