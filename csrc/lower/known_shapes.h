// What code may be told of a buffer's shape. More knowledge gives better code, but each combination
// is another compile, so it is told only what pays: the mins that are 0, the small strides, and the
// extent of an axis of channels.
#pragma once

#include <stdbool.h>

#include "runtime/buffer.h"

// The channels that are known of any buffer, and of one that is worth a compile of its own: if
// they share vectors with pixels, and if they are unrolled.
enum { FEW_CHANNELS = 4, MOST_CHANNELS = 16, MOST_PLANES = 32 };

// What the caller of a Program guarantees about one dimension of a buffer. Nothing checks it.
typedef struct KnownDimension {
    bool has_min, has_extent, has_stride;
    int8_t min, extent, stride;
    uint8_t extent_factor, stride_factor; // 0, or a number that divides it.
} KnownDimension;

typedef struct KnownShape {
    KnownDimension dimensions[MAX_DIMENSIONS];
} KnownShape;

// `shape` starts as zeros.
void learn_shape(const HlcBuffer *buffer, KnownShape *shape);
