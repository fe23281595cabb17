// Walking through the points of a box, first dimension fastest.
#pragma once

#include "ir/type.h"
#include "runtime/buffer.h"

static inline bool spans(HlcDimension dimension, int32_t at) {
    return at >= dimension.min && (int64_t)at - dimension.min < dimension.extent;
}

// Puts `point` at a box's first point. False if it has none.
static inline bool begin_box(int32_t *point, const HlcDimension *box, int rank) {
    for (int d = 0; d < rank; d++) {
        if (box[d].extent <= 0) return false;
        point[d] = box[d].min;
    }
    return true;
}

// False once it has left the last point.
static inline bool advance_in_box(int32_t *point, const HlcDimension *box, int rank) {
    for (int d = 0; d < rank; d++) {
        if ((int64_t)point[d] + 1 - box[d].min < box[d].extent) {
            point[d]++;
            return true;
        }
        point[d] = box[d].min;
    }
    return false;
}

#define FOR_EACH_POINT(point, box, rank)                                                           \
    for (bool more_ = begin_box(point, box, rank); more_; more_ = advance_in_box(point, box, rank))

static inline void *address_in(const HlcBuffer *buffer, Type type, const int32_t *point) {
    int64_t offset = 0;
    for (int d = 0; d < buffer->rank; d++)
        offset += ((int64_t)point[d] - buffer->dimensions[d].min) * buffer->dimensions[d].stride;
    return (char *)buffer->host + offset * type_bytes(type);
}
