// Reads through a clamp or a boundary condition.
//
// `g[clamp(x + 1, lo, hi)]` cannot be solved for x, but it is `G[x + 1]` for an endless *extension*
// G of g. So all such reads first gather into G's adjoint. Between the edges that is g's own, and
// only what lies beyond them has to be scattered back.
#pragma once

#include "gradients/sum.h"

// How one dimension is extended. It is not, if the range's bounds are NULL.
typedef struct Edges {
    Interval range;
    Term *beyond, *variable; // What is read outside it, in terms of a Var; NULL for the nearest.
} Edges;

// Replaces a confined coordinate by what it was before, and says how it was confined.
Edges split_edges(Bridge *bridge, Term **coordinate);
bool same_edges(Edges a, Edges b);
// The part of the source that an interval of its extension reads.
Interval confined_interval(Interval interval, Edges edges);
// Adds an extension's adjoint, which is 0 outside `box`, to its source's.
void fold_back(Sum *source, Func *adjoint, const Interval *box, const Edges *edges);
