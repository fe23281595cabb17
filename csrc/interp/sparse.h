// Sparse arrays: a tuple of values at any set of int32 points, in the current scratch arena.
#pragma once

#include "base/map.h"
#include "ir/type.h"

typedef struct SparseArray {
    int rank, width; // Coordinates in a point, and values in a tuple.
    Map pages;
} SparseArray;

SparseArray sparse_new(int rank, int width);
// The tuple at `point`, or NULL if none was put there. Tuples never move.
const Bits *sparse_get(const SparseArray *array, const int32_t *point);
const Bits *sparse_put(SparseArray *array, const int32_t *point, const Bits *tuple);
