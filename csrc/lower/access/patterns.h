// Patterns: vector accesses whose lanes are constant distances apart, and the steps of
// select_shuffles.c, which work on them.
#pragma once

#include "arith/rewrite.h"
#include "ir/target.h"

// Past this many elements for each lane, reading the whole span costs more than a gather.
enum { SPARSEST = 8 };

// x86 shuffles cheaply within blocks of this many bytes, and dearly between them.
enum { BLOCK_BYTES = 16 };

// Lane i is at base + steps[i].
typedef struct Pattern {
    Expr memory, base;
    int lanes;
    int64_t *steps;
    Range span;
    int64_t stride; // Between neighbouring lanes, if that is constant; else 0.
} Pattern;

// False if the access has no pattern.
bool find_any_pattern(Expr memory, Expr offset, Pattern *pattern);
// Likewise, or if it has one that is too sparse.
bool find_pattern(Expr memory, Expr offset, Pattern *pattern);
// Likewise, if `e` is a load without a mask.
bool is_regular_load(Expr e, Pattern *pattern);

static inline int width_of(Range span) {
    return (int)(span.max - span.min + 1);
}

// How many nodes of an offset are looked into. A shared one counts once for each path to it.
enum { OFFSET_BUDGET = 256 };

// Each takes a run of statements that execute one after another, with nothing else between them.
typedef StmtList RunStep(Graph *graph, const Target *target, StmtList run);
RunStep interleave_stores, arrange_lanes, make_loads_dense, merge_gathers;

// The run, with each statement's own operands rewritten.
StmtList rewrite_run(Rewriter *rewriter, Graph *graph, StmtList run);
// `visit_nodes` on the operands of the run's statements.
void visit_run_nodes(StmtList run, bool (*visit)(Expr node, void *data), void *data);
