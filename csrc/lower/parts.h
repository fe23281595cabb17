// Small expressions and statements that several passes build.
#pragma once

#include "arith/build.h"
#include "arith/interval.h"
#include "arith/rewrite.h"
#include "ir/stmt.h"

Interval starting_at(Expr min, Expr extent);
Expr rounded_up(Expr e, Expr multiple);

Expr new_loop_variable(Graph *graph, const char *name, int depth, Interval range);
// Over all of a loop variable's range.
const Stmt *loop_over(Expr variable, LoopKind kind, Partition partition, const Stmt *body);

Expr new_memory(Graph *graph, const char *name, int depth, Type element);
// A STMT_ALLOCATE or a STMT_FREE.
const Stmt *lifetime(StmtKind kind, Expr memory, Expr count, Placement placement);
const Stmt *single_store(Expr memory, Expr offset, Expr value);

// A copy of `stmt` with its own operands rewritten, but not those of the statements inside it.
const Stmt *rewrite_own_operands(Rewriter *rewriter, Graph *graph, const Stmt *stmt);
