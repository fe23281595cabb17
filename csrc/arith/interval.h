// Interval analysis: bounds on an expression, as expressions, while some variables range.
#pragma once

#include "ir/expr.h"

// Inclusive, and empty if min > max. The bounds of any integer are indices, NULL where there is
// none; a bool's are bools; a float's have its type.
typedef struct Interval {
    Expr min, max;
    Expr wild; // For a float: true when it may be NaN, and the bounds then mean nothing.
} Interval;

// Every variable at least as deep as `depth` ranges: over the interval that it was given, or else
// between its own bounds. What is read from memory ranges over its type.
typedef struct Scope {
    int depth;
    bool keeps_promises; // Whether a PROMISE that does not range stays one, or becomes a clamp.
    // Whether int32 arithmetic that may wrap is bounded for the calls in which it does not. The
    // test for that needs 64 bits, so either nothing is left to vary or indices have wide lanes.
    bool follows_wrapping;
    int spare_cases; // How many more times it may split a select, a min or a max into its cases.
    int spare_vast_cases; // How many of those may be of long expressions. This is never renewed.
    // How many remainders are being rewritten. One is free, but one within another is a case.
    int remainders_open;
    Map intervals, unwrapped;
} Scope;

enum { MOST_CASES = 32 };

// An AND, OR or XOR with a small mask keeps the other operand within an aligned block of values.
typedef struct Masking {
    Expr value, mask;
    int64_t block; // Its size, or 0 if neither operand is small.
} Masking;

Masking masking_of(Expr e);

Scope scope_new(int depth);
void scope_set(Scope *scope, Expr variable, Interval interval);

// The bounds are shallower than the scope, and read no memory.
Interval interval_of(Scope *scope, Expr e);
// Bounds on everything in an interval of indices whose own bounds range.
Interval interval_hull(Scope *scope, Interval interval);

// The index that equals an int32 unless that wraps. The condition that it does not is added to
// `is_exact`. The scope follows wrapping.
Expr without_wrapping(Scope *scope, Expr e, Expr *is_exact);

// Of two intervals of indices, any of whose bounds may be NULL.
Interval overlap_of_intervals(Interval a, Interval b);

// These take bounded intervals of indices.
Interval interval_union(Interval a, Interval b);
Expr interval_extent(Interval interval);
Expr interval_is_empty(Interval interval);
Expr interval_contains(Interval outer, Interval inner);

static inline Interval between(Expr min, Expr max) {
    return (Interval){min, max, NULL};
}
