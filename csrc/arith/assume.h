// Telling interval analysis what a condition says of the variables in it.
//
//   r + x < w   turns   r + x + 1   into   promise(r + x, ..., w - 1) + 1
//
// A linear comparison bounds the sum of its variables, and each of its variables alone. Wherever an
// expression contains one of those, it is wrapped in a promise.
#pragma once

#include "arith/interval.h"

typedef VECTOR(struct Assumption *) Assumptions;

// Of the conjuncts that compare indices and read no memory. In a scope that follows wrapping, those
// that compare int32s count too. The scope may be NULL.
void add_assumptions(Assumptions *assumptions, Scope *scope, Expr condition);

// What bounds `2 * x` also bounds `x`, which is all that remains of it in `(2 * x + y) / 2`.
void add_quotients(Assumptions *assumptions);

// An expression that equals `e` wherever the assumptions hold.
Expr assuming(Assumptions assumptions, Expr e);

// `given`, unless the assumptions leave something no value to range over, as `r < 0` may.
Expr may_all_hold(Assumptions assumptions, Scope *scope, Expr given);
