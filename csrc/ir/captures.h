// Captures: the values that a statement takes from outside itself, which make up its closure.
//
// They are the largest scalar expressions that are not constant, read no memory, have no effect,
// and mention no variable or memory that the statement declares. So the statement need know nothing
// else of its surroundings, and arithmetic on them is done once, by whoever calls it.
#pragma once

#include "ir/stmt.h"

// In order of first use, so equal statements give equal lists. A memory from outside is captured
// as its SYMBOL node. Of `x + 1`, only `x` is captured. `stmt` may be NULL.
//
// The captures of a Program's body have depth 0, and are made of CONST, SYMBOL and OP_IS_PURE
// nodes. Slot i of the root task's closure holds the Bits of capture i, or a memory's address.
ExprList find_captures(Arena *arena, const Stmt *stmt);
