// Widening: a scalar expression inside vectorized loops, as a vector with a lane for each
// iteration.
//
// An access whose lanes are constant distances apart comes out as a gather or scatter at
// `broadcast(base) + table`, which select_shuffles.c then makes dense.
#pragma once

#include "arith/rewrite.h"

typedef struct LaneLoop {
    Expr variable; // From 0.
    int extent;
    bool is_reduction;
} LaneLoop;

// The vectorized loops and the lane-dependent branches that are around a statement.
typedef struct Lanes {
    VECTOR(LaneLoop) loops; // The last one varies fastest from lane to lane.
    ExprList conditions;    // Scalar, outermost first.
    int first, count;       // The lanes that are meant, if not all of them.
} Lanes;

typedef struct Widener {
    Rewriter rewriter;
    const Lanes *lanes;
    int count;
    uint64_t symbols;
    Expr mask; // NULL if every lane is active.

    struct Widener *of_one_loop[2]; // If there are two loops. Each is made when it is first wanted.
} Widener;

Widener widener_new(const Lanes *lanes);
bool varies_by_lane(const Lanes *lanes, Expr e);
// A scalar if `e` is the same in every lane.
Expr widen(Widener *widener, Expr e);
// Always has every lane.
Expr widen_offset(Widener *widener, Expr offset);
// `e` in one lane.
Expr in_lane(const Lanes *lanes, Expr e, int lane);
