// Arithmetic on constant bounds, which saturates to "no bound" rather than overflow.
#pragma once

#include "ir/expr.h"

#define NO_LOWER_BOUND INT64_MIN
#define NO_UPPER_BOUND INT64_MAX
#define UNBOUNDED ((Range){NO_LOWER_BOUND, NO_UPPER_BOUND})

static inline int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}
static inline int64_t greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}
static inline bool is_bound(int64_t value) {
    return value != NO_LOWER_BOUND && value != NO_UPPER_BOUND;
}
static inline bool is_bounded(Range range) {
    return is_bound(range.min) && is_bound(range.max);
}
static inline bool range_within(Range inner, Range outer) {
    return inner.min >= outer.min && inner.max <= outer.max;
}

// `divisor` is positive.
static inline int64_t floor_mod(int64_t value, int64_t divisor) {
    return value % divisor + (value % divisor < 0 ? divisor : 0);
}
static inline int64_t floor_div(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}
// Never negative; gcd(0, b) is |b|. Neither is INT64_MIN.
int64_t gcd(int64_t a, int64_t b);

Range range_union(Range a, Range b);
Range range_negate(Range a);
Range range_add(Range a, Range b);
Range range_multiply(Range a, Range b);
// Euclidean, and 0 for a zero divisor.
Range range_divide(Range a, Range b);
Range range_modulo(Range a, Range b);
