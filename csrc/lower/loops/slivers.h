// Partitioning a vectorized loop by points, where its boundary is much thinner than a vector.
#pragma once

#include "arith/solve.h"
#include "ir/stmt.h"

// A loop over vectors, as one over their points. The loop over lanes is still in its body, which no
// longer depends on it.
typedef struct Points {
    const Stmt *loop;
    Expr lane;
    int64_t width, bytes; // The second is what one point stores.
} Points;

// Fails unless the loop only stores vectors that may be moved at will, as a shifted tail shows.
bool as_points(const Stmt *loop, Points *points);
// Whether a typical row has few enough points before `interior` to compute them one by one.
bool has_thin_border(const Points *points, Solution interior);
// `inside` is the body for the points in `interior`, and `border` is right for any.
const Stmt *split_off_slivers(const Points *points, Solution interior, const Stmt *inside,
                              const Stmt *border);
