// Reading an integer that offsets a pipeline's coordinates, before its entry checks are made.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// The least and the greatest that the element can be, once it is cast to int32. It is NULL if there
// is no memory to read, as in a bounds query.
static inline void hlc_bound_element(const void *element, int bits, bool is_signed,
                                     int64_t *bounds) {
    int spare = bits < 32 ? 32 - bits : 0;
    is_signed |= !spare;
    bounds[0] = is_signed ? INT32_MIN >> spare : 0;
    bounds[1] = is_signed ? INT32_MAX >> spare : (int64_t)(UINT32_MAX >> spare);
    if (!element) return;
    uint32_t low = 0; // Every host that we have is little-endian.
    memcpy(&low, element, (size_t)(32 - spare + 7) / 8);
    bounds[0] = bounds[1] = is_signed ? (int32_t)(low << spare) >> spare : (int64_t)low;
}
