#include "arith/range.h"

#include <stdlib.h>

int64_t gcd(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

Range range_union(Range a, Range b) {
    return (Range){lesser(a.min, b.min), greater(a.max, b.max)};
}

Range range_negate(Range a) {
    return (Range){is_bound(a.max) ? -a.max : NO_LOWER_BOUND,
                   is_bound(a.min) ? -a.min : NO_UPPER_BOUND};
}

static int64_t add_bounds(int64_t a, int64_t b, int64_t none) {
    int64_t sum;
    bool exact = is_bound(a) && is_bound(b) && !__builtin_add_overflow(a, b, &sum) && is_bound(sum);
    return exact ? sum : none;
}

Range range_add(Range a, Range b) {
    return (Range){add_bounds(a.min, b.min, NO_LOWER_BOUND),
                   add_bounds(a.max, b.max, NO_UPPER_BOUND)};
}

static int64_t multiply_bounds(int64_t a, int64_t b) {
    int64_t product;
    if (a == 0 || b == 0) return 0;
    if (is_bound(a) && is_bound(b) && !__builtin_mul_overflow(a, b, &product)) return product;
    return (a < 0) == (b < 0) ? NO_UPPER_BOUND : NO_LOWER_BOUND;
}

Range range_multiply(Range a, Range b) {
    int64_t corners[] = {multiply_bounds(a.min, b.min), multiply_bounds(a.min, b.max),
                         multiply_bounds(a.max, b.min), multiply_bounds(a.max, b.max)};
    Range range = {corners[0], corners[0]};
    for (int i = 1; i < COUNT_OF(corners); i++)
        range = range_union(range, (Range){corners[i], corners[i]});
    return range.min == NO_UPPER_BOUND || range.max == NO_LOWER_BOUND ? UNBOUNDED : range;
}

static Range divide_by_positive(Range a, Range b) {
    Range range = UNBOUNDED;
    if (is_bound(a.min)) range.min = lesser(floor_div(a.min, b.min), floor_div(a.min, b.max));
    if (is_bound(a.max)) range.max = greater(floor_div(a.max, b.min), floor_div(a.max, b.max));
    return range;
}

Range range_divide(Range a, Range b) {
    if (b.min > 0) return divide_by_positive(a, b);
    if (b.max < 0 && is_bounded(b)) return range_negate(divide_by_positive(a, range_negate(b)));
    Range range = range_union(a, (Range){0, 0});
    return b.min < 0 ? range_union(range, range_negate(range)) : range;
}

Range range_modulo(Range a, Range b) {
    int64_t largest = greater(b.max, range_negate(b).max);
    Range range = {0, is_bound(largest) ? greater(largest - 1, 0) : NO_UPPER_BOUND};
    if (a.min >= 0) range.max = lesser(range.max, a.max);
    return range;
}
