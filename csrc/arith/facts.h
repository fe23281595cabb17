// Facts: the constant bounds and alignment of a node, worked out once from its operands'.
#pragma once

#include "arith/range.h"

// The node that `prototype` describes, exactly, with its facts filled in. If they leave it only
// one value, that constant instead.
Expr with_facts(Graph *graph, Node prototype);
// `with_facts` for an operation on one or two operands; `b` may be NULL.
Expr plain_node(Op op, Type type, Expr a, Expr b);

// Whether an integer operation's result is the mathematical one, so that it never wraps.
bool is_exact(Expr e);

// Whether every value in the range is a value of the integer type.
bool range_fits(Range range, Type type);

// LLVM, and each compiler built on it, takes `x < 0 ? x : 0` for a minimum in which either zero
// will do. So it must not see that such an operand of `choice` is a zero.
bool is_zero_to_hide(Expr choice, Expr operand);
