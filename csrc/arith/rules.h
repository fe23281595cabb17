// The simplifications behind arith/build.h. Each gives a node equal to the operation described,
// or NULL if it knows none simpler.
#pragma once

#include "ir/expr.h"

// Operations on two scalar indices, which obey ordinary algebra.
Expr simplify_index(Op op, Expr a, Expr b);
// Everything else: wrapping integers, floats, bools and vectors.
Expr simplify_value(Op op, Type type, const Expr *args);
