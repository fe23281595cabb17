// Halving a function, so that two threads can compile it.
#pragma once

#include "ir/stmt.h"

// Roughly how many instructions LLVM will make of a statement, apart from those in `calls`.
int64_t effort_of(const Stmt *stmt, const Map *calls);
// Loops inside `stmt` that come to about `wanted` of that effort, and could be called for little.
StmtList loops_to_move(const Stmt *stmt, const Map *calls, int64_t wanted);
