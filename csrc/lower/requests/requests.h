// The passes that act on a Func's Requests and on extern stages, and their hooks in emit.c. None
// does anything for a pipeline that asks for nothing.
#pragma once

#include "lower/model.h"

// emit.c lends these.

// Allocates the storage that is first used in a step, or frees that which is last used in it.
void emit_lifetimes(Lowering *lw, StmtList *list, const Level *level, int step, StmtKind kind,
                    Expr is_active);
const Stmt *emit_step(Lowering *lw, const Level *level, int step, Expr is_active);

// tracing.c

void plan_tracing(Lowering *lw);
// These report the accesses of a nest's store, or of one of its conditions. They go before it.
const Stmt *trace_store(Lowering *lw, const Definition *definition, Rewriter *flattener);
const Stmt *trace_loads(Lowering *lw, Expr e, Rewriter *flattener);
// These put events around what they are given.
const Stmt *trace_step(Lowering *lw, NestList nests, const Stmt *body);
const Stmt *trace_iteration(Lowering *lw, const Level *level, Expr is_active, const Stmt *body);
const Stmt *trace_pipeline(Lowering *lw, const Stmt *body);
// After vectorizing: gives each whole vector's access one line.
const Stmt *join_traced_lanes(Program *program, const Target *target, const Stmt *body);

// extern_stages.c

// What is translated in place of an extern stage's values: scalars, and two corners of each buffer.
TermList extern_operands(const Func *func);
// Moves the corners of the buffers that the function will be asked about to its answers.
void await_answers(Lowering *lw, Definition *definition);
void plan_externs(Lowering *lw);
// Whether one call of the function does all the work of this loop, which may be NULL.
bool is_left_to_extern(const Nest *nest, const Level *level);
const Stmt *emit_extern(Lowering *lw, const Nest *nest, const Level *level);
// What follows a step, for debug_to_file.
const Stmt *emit_dumps(Lowering *lw, NestList nests);

// memoize.c

void plan_memoizing(Lowering *lw);
// What follows the allocation of a memoized Func's storage, or its freeing.
const Stmt *emit_recall(Lowering *lw, const Storage *storage, StmtKind kind, Expr is_active);
// A step that is skipped if what it is for has been recalled, and that remembers what it computes.
const Stmt *unless_recalled(Lowering *lw, NestList nests, const Stmt *body);
const Stmt *with_fingerprints(Lowering *lw, const Stmt *body);

// async.c

void plan_concurrency(Lowering *lw);
// Makes room for the copies in a ring, given the layout of one.
void lay_out_ring(Storage *storage);
// The steps of a level that has a `concurrency`: those that run ahead of the loop, or the others.
const Stmt *emit_concurrent_steps(Lowering *lw, const Level *level, bool is_ahead, Expr is_active);
bool runs_ahead(const Level *level);
// Two loops over one range, side by side, with `ahead` some iterations further on. Either may be
// NULL.
const Stmt *overlap(const Level *level, const Stmt *loop, const Stmt *ahead);

static inline bool requests(const Array *array, unsigned flags) {
    return array->func && array->func->requests.flags & flags;
}

// Whether the nest is the last stage of its Func.
static inline bool completes_production(const Nest *nest) {
    return nest == LAST(nest->production->stages);
}

// The innermost vectorized loop at or around `level`, or NULL.
static inline const Level *vector_loop_around(const Level *level) {
    while (level->nest && level->loop->kind != LOOP_VECTORIZED)
        level = level->outer;
    return level->nest ? level : NULL;
}
