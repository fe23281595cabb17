// How a host sets up the work-group simulator, and watches it.
#pragma once

#include "ir/type.h"
#include "runtime/module.h"

// A Func's values in a work-group's local memory.
typedef struct LocalArray {
    const char *name;
    Type type;
    int rank;
    const int64_t *extents; // The densest last.
    int64_t count;
    const void *elements;
    const bool *is_defined; // For each element.
} LocalArray;

// A work-group, all of whose work-items have reached a barrier.
typedef struct BarrierStop {
    const char *stage;
    int64_t group[3], groups[3], threads[3];
    int number; // Of the barriers that the group has passed before.
    const LocalArray *arrays;
    int array_count;
} BarrierStop;

typedef struct Simulation {
    HlcLimits limits;
    // NULL, or called on the interpreter's thread. It may `fail`.
    void (*at_barrier)(const BarrierStop *stop, void *data);
    void *data;
} Simulation;

// Those of a typical discrete GPU.
extern const HlcLimits simulator_limits;
