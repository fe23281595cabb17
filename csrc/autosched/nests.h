// Building a stage's loops, and estimating what they cost.
#pragma once

#include "autosched/model.h"

// Where the loops over further dimensions go. Windows slide along the innermost of a tile's.
typedef enum Others { OUTSIDE_TILE, INSIDE_ROW, INSIDE_TILE } Others;

// How a stage at the root is cut into tasks. The sizes are in points, and 0 for all there are.
typedef struct Tiling {
    int width, height;
    Others others;
    bool is_parallel;
} Tiling;

typedef struct LoopNest {
    PlannedLoops loops;
    Site *innermost; // The others are around it.
    double tasks;
} LoopNest;

LoopNest nest_at_root(Planner *planner, Arena *arena, Sweep *sweep, Tiling tiling);
// For computing `variables` so many times, within `site`.
LoopNest nest_within(Planner *planner, Arena *arena, Sweep *sweep, Site *site,
                     const Span *variables, double times);
// Whether it takes several rows at a time, when it covers so many.
bool is_jammed(const Sweep *sweep, const Span *variables);
double nest_cost(const Sweep *sweep, const Span *variables);

// The parts from which those nests, and a GPU's, are made.

typedef struct Builder {
    Planner *planner;
    Arena *arena;
    Sweep *sweep;
    const Span *variables;
    PlannedLoops loops;
    double trips[3 * MAX_VARIABLES]; // Of each loop.
    double covered[MAX_VARIABLES];   // Points of each variable, by the loops so far.
    unsigned finished;               // The variables that have their outermost loop.
    int block_end, row, tile;        // Positions of loops.
} Builder;

Builder builder_new(Planner *planner, Arena *arena, Sweep *sweep, const Span *variables);
// Puts a loop around the others, unless `count` is 1. A count of 0 covers all that is left.
void add_loop(Builder *self, int v, int count, LoopKind kind);
void add_channels(Builder *self);
void add_reduction(Builder *self, bool may_unroll);
// The variables that are neither columns nor rows; or all that are left.
void add_others(Builder *self, bool includes_single_trips);
// `site` is NULL at the root.
LoopNest finish_nest(Builder *self, Site *site, double times, double tasks);
