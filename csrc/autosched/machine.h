// The machine that a schedule is made for.
#pragma once

#include "ir/target.h"
#include "runtime/module.h"

// What a GPU's work-group may use.
typedef struct GroupLimits {
    int items, local_bytes;
} GroupLimits;

// It has no padding, so that its bytes can be part of a key.
typedef struct Machine {
    int threads;
    int vector_bytes, registers;
    int l1, l2, l3; // Bytes of cache.
    GroupLimits group;
} Machine;

// The caches are this machine's own if it can run the target, and otherwise typical ones.
Machine describe_machine(const Target *target, int threads, GroupLimits group);
// What a schedule should let a work-group use of a device with these limits.
GroupLimits usable_group_limits(const HlcLimits *limits);
