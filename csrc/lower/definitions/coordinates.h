// Turning int32 arithmetic, which wraps, into index arithmetic, which can be reasoned about.
//
// The two agree unless something overflows. So each index that stands for an int32 is noted, and
// the entry checks refuse a call in which it would not fit. Arithmetic on data that may take any
// value is left to wrap, and becomes an index only where it is clamped.
#pragma once

#include "lower/model.h"

void begin_coordinates(Lowering *lw);
// Where the indices that must fit are noted from now on.
void note_indices_in(Lowering *lw, ExprList *must_fit);

// The index that equals the int32 `e`.
Expr as_coordinate(Lowering *lw, Expr e);
// Whether `e` is an int32 that is cast from an index.
bool is_from_index(Expr e);
// For an expression that will decide a coordinate. The int32 arithmetic that it casts to floats or
// to int64, or whose low bits it changes, becomes that of indices, which intervals can follow.
Expr with_inner_coordinates(Lowering *lw, Expr e);

// `make`, on indices if the operands are int32 functions of the loop variables alone. That lets a
// test such as `x % 2 == 0` or `x < width` be decided for a whole loop.
Expr make_on_coordinates(Lowering *lw, Op op, Type type, int count, const Expr *args);

// Whether a bound, or either of an interval's, is so far out that it says nothing of an int32.
bool is_extreme(Expr bound);
bool is_unbounded(Interval interval);
