// Interiors: where no lane of an interpolation is near an edge, so that its taps need no clamps.
#pragma once

#include "ir/stmt.h"

typedef struct Interior {
    Expr condition;   // A scalar.
    const Stmt *body; // What the stores come to when it holds.
    // Its gathers' offsets are these, plus scalars. They and the condition may be evaluated
    // anywhere in the loop, since they gather nothing and read nothing that is stored to.
    ExprList offsets;
} Interior;

// `loop`'s body is a run of stores. False unless dropping clamps makes some gathers neighbours.
bool find_interior(const Stmt *loop, Interior *interior);
