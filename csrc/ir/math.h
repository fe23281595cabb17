// Float32 transcendental functions, written once as ordinary arithmetic so that every target gives
// the same bits. Float16 uses them and rounds again; float64 calls the platform's own,
// but for the few that need no polynomial.
#pragma once

#include "ir/expr.h"

// How to build one operation from operands that are already built. `raw_node` is one such.
typedef Expr (*NodeMaker)(Op op, Type type, int count, const Expr *args);

// Whether the operation is defined here for floats of this type.
bool has_own_math(Op op, Type type);

// Such an operation of float32 or float64 `args`, which may be vectors, in operations that are
// not OP_IS_MATH. With `fast_math` it may be a few ulp worse, and ignore special values.
Expr expand_math(Op op, const Expr *args, bool fast_math, NodeMaker make);

// The value that the expansion without `fast_math` has for scalar `args`. It never fails.
Bits evaluate_math(Op op, Type type, const Bits *args);
