// The meaning of every pure operation, on one scalar. Constant folding, entry checks and both
// interpreters share it, and compiled code gives the same bits.
#pragma once

#include "ir/op.h"
#include "ir/type.h"

// `op` is OP_IS_PURE. `operand` is the type of its first operand and `result` of its result; lanes
// are ignored. It never fails or traps, whatever the values: indices wrap at 64 bits, and a RAW
// operation outside its domain gives some value.
Bits evaluate_op(Op op, Type result, Type operand, const Bits *args);

// An element in memory, at any alignment.
Bits load_bits(Type type, const void *address);
void store_bits(Type type, void *address, Bits bits);
