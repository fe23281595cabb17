// What arithmetic and memory cost, in cycles of one core.
#pragma once

#include "autosched/model.h"

// slopes.c: how expressions change as one variable advances by 1.
typedef struct Tracker {
    Expr variable;
    bool is_approximate; // A trend will do, where otherwise every step must be alike.
    Map slopes;
} Tracker;

Tracker tracker_new(Arena *arena, Expr variable, bool is_approximate);
// 0 if `e` stays the same, and NAN if it changes in some other way.
double slope_of(Tracker *tracker, Expr e);
// The one dimension of `element` that moves with the variable, if it moves steadily; else NONE.
int dimension_along(Tracker *tracker, Expr element);

typedef struct Growth {
    struct Meter *meter;
    int bulk;
} Growth;

// One attempt to add expressions to a meter. What it has seen is forgotten unless it is kept.
typedef struct Trial {
    bool is_kept;
    double cost;
    int size; // In nodes, of the values in the interior.
    int bulk; // With the code of coordinates, gathers and borders too.
    VECTOR(Use) uses;

    // inlining.c: what keeping it adds to the pipeline's work, and to each reader's bulk.
    double work;
    VECTOR(Growth) growth;
} Trial;

// The cost of a sweep's body for each lane, counting what is shared once.
typedef struct Meter {
    Planner *planner;
    Sweep *sweep;
    Tracker lanes, trend, channels; // The second is an approximate one, along the lanes.
    double channel_count;           // 1 unless they are packed.
    Map seen;
    double blocks; // How many times the body runs, for each lane.
    double row_length;
    int narrowest, widest; // In bytes: of what it loads and stores, and of what it computes.
    int period, gathers, bulk;
    double borders;   // Its loads that have a boundary condition, over the length of their rows.
    double lifted;    // What is done once for each row.
    bool accumulates; // So its own Func is in registers.
    bool assumes_input_axis; // A Func is taken to be dense along its input axis, and not wherever
                             // it is read.
} Meter;

// `lanes` is a variable, or NONE for scalar code.
Meter *meter_new(Planner *planner, Sweep *sweep, int lanes);
void measure(Meter *meter, Trial *trial, Expr e);
// The value of `v` in the first of so many copies of the body.
Expr first_of_copies(const Sweep *sweep, int v, int count);
// The body, with `copies[v]` consecutive values of each variable unrolled. The cost is of them all.
Trial *measure_body(Meter *meter, const int *copies);
// The cost of one point of a sweep that is not unrolled.
double point_cost(Planner *planner, Sweep *sweep, int lanes);
// Of loading `element`, if a Func has this layout. One with no innermost is the best.
double load_cost(Meter *meter, Expr element, Layout layout);
// Whether the ends of its rows are done point by point: see lower/loops/slivers.c.
bool has_slivers(const Meter *meter);
// The element that a coordinate is, but for casts and a limit; or NULL.
Expr index_in_memory(Expr coordinate);
double code_cost(const Planner *planner, double nodes);

// latencies.c
// From a read of `start`, or of anything if that is NULL, to the sweep's value.
double longest_chain(const Planner *planner, const Sweep *sweep, const Source *start);
// How much of the wait for a reduction's last step is not hidden behind other work.
double exposed_share(const Sweep *sweep);

// The cost of moving one byte to or from a working set of this size.
double traffic_rate(const Planner *planner, double bytes);
// Of reading or writing all of a source once, if it is at the root.
double trip_cost(const Planner *planner, const Source *source);
