// Turning "at each point v, add value(v) to g[c(v)]" into definitions of g.
#pragma once

#include "gradients/bridge.h"

// `value` is added at `coordinates`, for each setting of the variables that passes the test.
typedef struct Contribution {
    Spans spans;
    TermList coordinates;
    Term *value;
    Term *predicate; // Or NULL.
} Contribution;

// A Func on its way to being the sum of some contributions.
typedef struct Sum {
    Bridge *bridge;
    const char *name;
    TermList point; // Fresh Vars, which the contributions' own cannot be mistaken for.
    Term *start;    // NULL, or the terms that need no loop, as a function of `point`.
    VECTOR(Contribution) updates;
    bool is_wide; // Any number of terms may go to one point in turn, so it adds in float64.
} Sum;

Sum sum_new(Bridge *bridge, const char *name, int rank);
void sum_add(Sum *sum, Contribution contribution);
// The Func, with these Vars; or NULL if nothing was added.
Func *sum_func(const Sum *sum, TermList vars);
