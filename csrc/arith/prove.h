// Proofs about scalar indices, by cases.
//
// To bound a sum, replace one atom by what it is made of and bound what results: a max by each of
// its operands, a quotient by its dividend, a loop variable by its limit. Shared atoms then cancel,
// which is how `min(x + 7, w) - x` is seen to be at most 7. A budget keeps every proof short, so
// "false" and "no bound" mean only that none was found.
#pragma once

#include "arith/linear.h"

// How many cases to try: a few for each node that is built, or more for a pass's decision.
enum { QUICK_PROOF = 16, THOROUGH_PROOF = 600 };

bool prove_nonpositive(const Linear *sum, int budget);
bool prove_at_most(Expr a, Expr b);
// NO_UPPER_BOUND if none is found.
int64_t constant_upper_bound(Expr e);
