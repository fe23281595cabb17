// What a variant is told about the shapes of a call's buffers, and about its sums.
#pragma once

#include "lang/sums.h"
#include "lower/lower.h"

typedef enum Knowledge {
    KNOW_WHAT_PAYS,
    KNOW_IF_DENSE, // Only whether every buffer has stride 1 in its first dimension.
} Knowledge;

// Fills in one shape for each parameter. Equal knowledge gives equal bytes.
void learn_shapes(const Snapshot *snapshot, const HlcArgument *arguments, Knowledge knowledge,
                  KnownShape *shapes);
// The extents of which the code may be told. They are longer if some stage packs or unrolls
// channels.
int longest_known_extent(const Snapshot *snapshot);
// Adds the extents of inputs that are 0.
void learn_emptiness(const Snapshot *snapshot, const HlcArgument *arguments, KnownShape *shapes);

// Finds the regime of each Func's sum, and returns whether any is long. Without arguments, a sum
// whose extents are not constant is taken to be short. Call it inside an `attempt`.
bool learn_sums(const Snapshot *snapshot, const HlcArgument *arguments, SumRegime *regimes);
