// Kernels: the statements that a GPU's work-items run, as the back ends and the simulator take
// them.
//
// Every work-item runs the whole body, and its ids tell it what to do. The body is scalar, except
// for loads and stores of a few adjacent elements, which are unmasked, aligned to their own size,
// and taken apart or put together by SHUFFLE nodes. Its only GPU loops are of kind LOOP_GPU_GRID,
// and its allocations are private and of constant size. A barrier is reached by a whole work-group
// or by none of it. Indices have 32 bits, unless the Program has WIDE_INDICES.
#pragma once

#include "ir/program.h"

// Every real device has this much local memory. A kernel declares no more, so it always builds.
enum { MOST_DECLARED_BYTES = 32 << 10 };

// Memory that each work-group has a part of. Funcs whose lives do not overlap take turns in it.
typedef struct Pool {
    Type element;
    Expr count; // For one work-group. The host can evaluate it.
    bool is_global;
    bool is_shared;    // Its tenants are used by several work-items each.
    bool is_parameter; // Otherwise the kernel declares it.
} Pool;

typedef struct Tenant {
    Expr memory;
    int pool;
    bool is_single; // A work-group has one copy of it.
} Tenant;

typedef struct Kernel {
    const char *stage;
    const Stmt *body;
    const Program *program;
    int depth; // Of the ids. What is shallower belongs to the host.
    Expr local_ids[GPU_DIMENSIONS], group_ids[GPU_DIMENSIONS], group_counts[GPU_DIMENSIONS];
    Expr threads[GPU_DIMENSIONS], blocks[GPU_DIMENSIONS]; // How many; at least 1.
    int groups[GPU_DIMENSIONS];                           // As in HlcKernel.

    // Scalars and arrays. They are the first parameters, and the pools that are parameters follow.
    ExprList captures;
    VECTOR(Pool) pools;
    VECTOR(Tenant) tenants;
} Kernel;

// What a Program with GPU loops has beside its body, which is left with the host's part.
typedef struct Offload {
    VECTOR(Kernel *) kernels;
    ExprList arrays;
    struct HlcModule *module; // Numbered as those two are: see runtime/module.h.
    Map shapes;  // From a Func's memory to an ExprList of its extents, the densest last.
    Map strides; // Likewise, of its strides, wherever it is stored.
    int input_count;
    Map kept_outputs; // The memories of those that may keep old values.
} Offload;

// Of a pool that is not a parameter, with what aligns the next.
int64_t declared_bytes(const Pool *pool);

// NULL unless the memory lives in one of the kernel's pools.
const Tenant *find_tenant(const Kernel *kernel, Expr memory);

bool is_barrier(const Stmt *stmt);
