// Telling apart the kinds of call that deserve schedules of their own.
#pragma once

#include "base/text.h"
#include "driver/driver.h"

typedef struct CallKinds {
    const Snapshot *snapshot;
    uint16_t *estimated;    // For each parameter, the dimensions that have an estimate.
    bool may_loop_for_long; // However small its arrays are.
    TermList sizes;         // What Params come to, where that may change what is read or computed.
    TermList steps;         // All that those are made from, operands first.
    Bits *values;           // Room for each term's. It is used under the host's lock.
} CallKinds;

CallKinds find_call_kinds(Arena *arena, const Snapshot *snapshot);
// Whether one plan suits both of two positive amounts.
bool are_near(double a, double b);
// One for each size, to be compared with `are_near`.
void measure_sizes(const CallKinds *kinds, const HlcArgument *arguments, double *magnitudes);
// How many extents and strides differ by enough to matter. Extents of up to `channels` must be
// equal.
int compare_shapes(const CallKinds *kinds, const HlcArgument *a, const HlcArgument *b,
                   int channels);
// Whether its arrays are so small that any schedule is quick enough.
bool is_tiny_call(const CallKinds *kinds, const HlcArgument *arguments);
// Writes all that a schedule depends on: either exactly, or as much as most calls of its kind
// share.
void describe_call(const CallKinds *kinds, const HlcArgument *arguments, bool is_exact, Text *text);
