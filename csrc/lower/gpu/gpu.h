// Lowering for a GPU. Its loops go through the common passes as loops, inside a PRODUCE that marks
// the kernel. Once nothing is left to unroll or vectorize, each kernel is taken out of the body.
#pragma once

#include "ir/kernel.h"
#include "lower/passes.h"

// schedule.c
// Refuses GPU loops that do not nest, and gives the Program an Offload if there are any.
void check_gpu_loops(Lowering *lw);
// For such a Program, the padded extent of a Func's densest dimension.
Expr gpu_row_length(const Storage *storage, Expr extent);
// Refuses local memory outside a kernel, and records the shapes of what is stored inside one.
void check_gpu_storage(Lowering *lw);
// `stmt`, which is the level's loop; marked, if a kernel begins there.
const Stmt *mark_kernel(Lowering *lw, const Level *level, const Stmt *stmt);

// offload.c, with copies.c
Pass offload_kernels;
// Adds the calls that keep the arrays where the launches, and the rest of `body`, need them.
const Stmt *place_copies(const Offload *offload, Graph *graph, const Stmt *body);
bool is_launch(const Stmt *stmt);

// The steps that make a kernel, in order. Each replaces its body.
void scalarize_kernel(Kernel *kernel, Graph *graph);  // scalarize.c
void merge_stores(Kernel *kernel, Graph *graph);      // merge.c
void transpose_scans(Kernel *kernel, Graph *graph);   // transpose.c
void size_grid(Kernel *kernel, Graph *graph);         // threads.c
void assign_pools(Kernel *kernel, Graph *graph);      // pools.c
void place_barriers(Kernel *kernel, Graph *graph);    // barriers.c
void map_loops_to_ids(Kernel *kernel, Graph *graph);  // threads.c
void converge_barriers(Kernel *kernel, Graph *graph); // barriers.c
void widen_texels(Kernel *kernel, Graph *graph);      // images.c
void coalesce_accesses(Kernel *kernel, Graph *graph); // coalesce.c

// What they lend each other.

// Whether one of the captures is an image through which the memory is written.
bool is_written_as_image(ExprList captures, Expr memory);

// The loops around a statement in a kernel, innermost first.
typedef struct LoopChain {
    const Stmt *loop;
    const struct LoopChain *outer;
} LoopChain;

// The most that an index can be within these loops, as something that the host can evaluate.
Expr bound_for_host(const Kernel *kernel, const LoopChain *loops, Expr e);
// A thread or block loop lies along the first dimension that none of its sort inside it does.
int dimension_of(const Stmt *loop);
bool is_thread_stmt(const Stmt *stmt);
static inline bool is_allocation(const Stmt *stmt) {
    return stmt->kind == STMT_ALLOCATE;
}
// Of an element, in a Map.
static inline uint64_t key_of(Expr memory, Expr offset) {
    return (uint64_t)memory->id << 32 | offset->id;
}
