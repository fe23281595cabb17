// Building expressions that are already simplified, and that know their own facts.
//
// Every rewrite keeps every bit of the result. Where one operand is a vector and another a scalar,
// the scalar is broadcast. Scalar index arithmetic is kept as canonical sums: see arith/linear.h.
#pragma once

#include "ir/expr.h"

// Any operation that has operands, and no payload or lanes.
Expr make(Op op, Type type, int count, const Expr *args);
// `e` with other operands. An operation on lanes takes its number of lanes from them.
Expr remake(Expr e, const Expr *args);
// The result has the first operand's type, or is a bool for a comparison.
Expr unary(Op op, Expr a);
Expr binary(Op op, Expr a, Expr b);

Expr index_constant(Graph *graph, int64_t value);
Expr bool_constant(Graph *graph, bool value);
// A constant of `e`'s type.
Expr int_like(Expr e, int64_t value);
Expr float_like(Expr e, double value);

// To the element type of `type`, with `e`'s lanes.
Expr cast(Type type, Expr e);
Expr reinterpret(Type type, Expr e);
Expr choose(Expr condition, Expr if_true, Expr if_false);
// An index that is said to lie between the two wherever it is used. Either may be NULL, and is
// then a constant that `is_no_limit`.
Expr promise(Expr index, Expr least, Expr greatest);
bool is_no_limit(Expr limit);

// `mask` may be NULL.
Expr load(Type type, Expr memory, Expr offset, Expr mask);
// `e` itself if it already has that many lanes.
Expr broadcast(Expr e, int lanes);
Expr table(Graph *graph, Type type, const int64_t *values);
// Scalars count as vectors of one lane, as sources and as the result.
Expr shuffle(int source_count, const Expr *sources, int lanes, const int64_t *picks);
// Lanes first, first + step, and so on.
Expr slice(Expr e, int first, int step, int lanes);
Expr reduce(Op op, Expr e, int lanes);

// clang-format off
static inline Expr add(Expr a, Expr b) { return binary(OP_ADD, a, b); }
static inline Expr sub(Expr a, Expr b) { return binary(OP_SUB, a, b); }
static inline Expr mul(Expr a, Expr b) { return binary(OP_MUL, a, b); }
static inline Expr divide(Expr a, Expr b) { return binary(OP_DIV, a, b); }
static inline Expr modulo(Expr a, Expr b) { return binary(OP_MOD, a, b); }
static inline Expr minimum(Expr a, Expr b) { return binary(OP_MIN, a, b); }
static inline Expr maximum(Expr a, Expr b) { return binary(OP_MAX, a, b); }
static inline Expr equal(Expr a, Expr b) { return binary(OP_EQ, a, b); }
static inline Expr less(Expr a, Expr b) { return binary(OP_LT, a, b); }
static inline Expr at_most(Expr a, Expr b) { return binary(OP_LE, a, b); }
static inline Expr both(Expr a, Expr b) { return binary(OP_AND, a, b); }
static inline Expr either(Expr a, Expr b) { return binary(OP_OR, a, b); }
static inline Expr invert(Expr a) { return unary(OP_NOT, a); }
static inline Expr plus(Expr a, int64_t b) { return add(a, int_like(a, b)); }
static inline Expr times(Expr a, int64_t b) { return mul(a, int_like(a, b)); }
static inline Expr clamp(Expr a, Expr min, Expr max) { return maximum(minimum(a, max), min); }
// clang-format on
