// Transcendental functions, written once as ordinary arithmetic so that every target gives the same
// bits. Float16 uses float32's, and rounds again.
#pragma once

#include "ir/expr.h"

// How to build one operation from operands that are already built. `raw_node` is one such.
typedef Expr (*NodeMaker)(Op op, Type type, int count, const Expr *args);

// An OP_IS_MATH operation of float32 or float64 `args`, which may be vectors, in operations that
// are not. With `fast_math` it may be a few ulp worse, and ignore special values.
Expr expand_math(Op op, const Expr *args, bool fast_math, NodeMaker make);

// The value that the expansion without `fast_math` has for scalar `args`. It never fails.
Bits evaluate_math(Op op, Type type, const Bits *args);
