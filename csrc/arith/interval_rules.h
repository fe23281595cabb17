// What the rules for the intervals of integers and of floats share.
#pragma once

#include <math.h>

#include "arith/build.h"
#include "arith/interval.h"

Interval float_interval(Scope *scope, Expr e);

static inline bool is_point(Interval a) {
    return a.min && a.min == a.max;
}

static inline bool has_both_bounds(Interval a) {
    return a.min && a.max;
}

// NULL if either bound is.
static inline Expr combine(Op op, Expr a, Expr b) {
    return a && b ? binary(op, a, b) : NULL;
}

// The tighter of two bounds, of which either may be NULL.
static inline Expr tighter(Op op, Expr a, Expr b) {
    return a && b ? binary(op, a, b) : a ? a : b;
}

static inline Interval hull_of(Interval a, Interval b) {
    return between(combine(OP_MIN, a.min, b.min), combine(OP_MAX, a.max, b.max));
}

// The extremes of an operation that is monotonic in each operand, in either direction.
static inline Interval corners(Op op, Interval a, Interval b) {
    Expr p = binary(op, a.min, b.min), q = binary(op, a.max, b.min);
    Expr r = binary(op, a.min, b.max), s = binary(op, a.max, b.max);
    return between(minimum(minimum(p, q), minimum(r, s)), maximum(maximum(p, q), maximum(r, s)));
}

// Bounds on a float that hold even when it may be NaN.
static inline Interval tamed(Interval a) {
    return (Interval){choose(a.wild, float_like(a.min, -INFINITY), a.min),
                      choose(a.wild, float_like(a.min, INFINITY), a.max), a.wild};
}

static inline bool is_square(Expr e) {
    return (e->op == OP_MUL || e->op == OP_FMA) && e->args[0] == e->args[1];
}
