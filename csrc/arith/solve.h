// Solving a condition for a loop variable: the run of iterations in which it holds.
#pragma once

#include "arith/interval.h"

// The condition is true if `given` is, and the variable is in `interval`, whose bounds may be NULL.
// None of them depends on the variable.
typedef struct Solution {
    Interval interval;
    Expr given;
    bool is_exact; // The condition is false everywhere else.
} Solution;

// Of the arithmetic that will compute a solution.
typedef enum IndexWidth { INDEX_32, INDEX_64 } IndexWidth;

// `condition` is a scalar that reads no memory, and no deeper than `variable`.
bool solve(Expr condition, Expr variable, IndexWidth width, Solution *solution);

// Where both hold.
Solution intersect_solutions(Solution a, Solution b);

// Appends the operands of a chain of ANDs, each once.
void split_conjunction(Expr condition, ExprList *conjuncts);

// Whether it is plain from its form that an index, times `sign`, never falls as `variable` rises.
bool never_falls(Expr e, int64_t sign, Expr variable);
