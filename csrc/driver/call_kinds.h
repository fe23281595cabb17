// Telling apart the kinds of call that deserve schedules of their own.
#pragma once

#include "base/text.h"
#include "driver/driver.h"

typedef struct CallKinds {
    const Snapshot *snapshot;
    uint16_t *estimated; // For each parameter, the dimensions that have an estimate.
    bool *is_sizing; // For each, whether it is a Param that may change what is read or computed.
} CallKinds;

typedef struct Differences {
    int in_shapes, in_values;
} Differences;

CallKinds find_call_kinds(Arena *arena, const Snapshot *snapshot);
// How many extents, strides and Params differ by enough to matter. Extents of up to `channels`
// must be equal.
Differences compare_calls(const CallKinds *kinds, const HlcArgument *a, const HlcArgument *b,
                          int channels);
// Whether its arrays are so small that any schedule is quick enough.
bool is_tiny_call(const CallKinds *kinds, const HlcArgument *arguments);
// Writes all that a schedule depends on: either exactly, or as much as most calls of its kind
// share.
void describe_call(const CallKinds *kinds, const HlcArgument *arguments, bool is_exact, Text *text);
