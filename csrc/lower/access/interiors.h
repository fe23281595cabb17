// Interiors: where no lane of an interpolation is near an edge, so that its taps need no clamps.
#pragma once

#include "ir/stmt.h"

// Gathers whose offsets are scalar distances from one vector.
typedef struct Taps {
    Expr offsets;
    Expr memory, reach; // The first of them reads this memory, and none lies further on in it.
    Expr shift;         // The part of `offsets` that is the same in every lane.
} Taps;

typedef struct Interior {
    Expr condition;   // A scalar.
    const Stmt *body; // What the stores come to when it holds.
    // Their offsets and the condition may be evaluated anywhere in the loop, since they gather
    // nothing and read nothing that is stored to.
    VECTOR(Taps *) taps;
} Interior;

// `loop`'s body is a run of stores. False unless dropping clamps makes some gathers neighbours.
bool find_interior(const Stmt *loop, Interior *interior);
