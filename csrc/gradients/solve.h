// Turning a scatter into a gather, in the dimensions where that adds little work.
#pragma once

#include "gradients/sum.h"

typedef struct Gather {
    // Over the variables that are left. Where it gathers, its coordinate is that of the point.
    Contribution contribution;
    // A simpler value, which is right within the bounds of the scatter's coordinates.
    Term *value_in_box;
    Expr guess; // NULL, or a condition on parameters without which it does far too much work.
} Gather;

Gather solve_for_point(Bridge *bridge, Contribution scatter, TermList point, bool may_guess);
