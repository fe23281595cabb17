// Giving a kernel's block and thread loops to its work-items.
//
//   gpu_thread x in [a, b]: f[x] = ...   becomes   if id <= b - a: f[a + id] = ...
//
// The grid is as large, along each dimension, as the longest loop that lies along it. What is in no
// loop along some dimension is done only by the work-items whose id there is 0.
#include "arith/build.h"
#include "arith/prove.h"
#include "lower/gpu/gpu.h"
#include "runtime/module.h"

// A constant bound below this is preferred to one that varies, and that may be tighter.
enum { LARGEST_CONSTANT_BOUND = 1 << 12 };

bool is_thread_stmt(const Stmt *stmt) {
    return stmt->kind == STMT_FOR && is_thread_loop(stmt->loop.kind);
}

static bool is_gpu_stmt(const Stmt *stmt) {
    return stmt->kind == STMT_FOR && is_gpu_loop(stmt->loop.kind);
}

typedef struct Height {
    bool of_blocks;
    int height;
} Height;

static void measure_height(const Stmt *stmt, void *data) {
    Height *self = data, inside = {self->of_blocks, 0};
    visit_children(stmt, measure_height, &inside);
    inside.height += is_gpu_stmt(stmt) && is_block_loop(stmt->loop.kind) == self->of_blocks;
    if (inside.height > self->height) self->height = inside.height;
}

int dimension_of(const Stmt *loop) {
    Height inside = {is_block_loop(loop->loop.kind), 0};
    measure_height(loop->body, &inside);
    ENSURE(inside.height < GPU_DIMENSIONS);
    return inside.height;
}

Expr bound_for_host(const Kernel *kernel, const LoopChain *loops, Expr e) {
    if (e->depth < kernel->depth) return e;
    int64_t most = constant_upper_bound(e);
    if (most <= LARGEST_CONSTANT_BOUND) return int_like(e, most);
    for (; e && loops; loops = loops->outer) {
        const Stmt *loop = loops->loop;
        Scope scope = scope_new(loop->loop.variable->depth);
        scope_set(&scope, loop->loop.variable, between(loop->loop.min, loop->loop.max));
        e = interval_of(&scope, e).max;
    }
    if (!e)
        fail(ERROR_SCHEDULE,
             "%s has a GPU loop, or a Func stored within one, whose size has no bound. Give it one "
             "with bound_extent or bound_storage.",
             kernel->stage);
    return e;
}

typedef struct Mapper {
    Kernel *kernel;
    Graph *graph;
    const char *producing;
    const LoopChain *loops;
    unsigned thread_dimensions, block_dimensions; // Along which those lie.
} Mapper;

// The grid.

static void measure_loops(const Stmt *stmt, void *data) {
    Mapper inside = *(Mapper *)data;
    Kernel *kernel = inside.kernel;
    if (is_gpu_stmt(stmt)) {
        int d = dimension_of(stmt);
        Expr *size = is_block_loop(stmt->loop.kind) ? &kernel->blocks[d] : &kernel->threads[d];
        Expr extent = plus(sub(stmt->loop.max, stmt->loop.min), 1);
        *size = maximum(*size, bound_for_host(kernel, inside.loops, extent));
        if (stmt->loop.kind == LOOP_GPU_GRID)
            kernel->groups[d] = stmt->loop.groups ? stmt->loop.groups : HLC_DEVICE_DECIDES;
    }
    LoopChain link = {stmt, inside.loops};
    if (stmt->kind == STMT_FOR) inside.loops = &link;
    visit_children(stmt, measure_loops, &inside);
}

static Expr new_id(const Kernel *kernel, const char *name, Expr count) {
    return new_loop_variable(count->graph, name, kernel->depth,
                             between(int_like(count, 0), plus(count, -1)));
}

void size_grid(Kernel *kernel, Graph *graph) {
    static const char *const names[][GPU_DIMENSIONS] = {{"thread.x", "thread.y", "thread.z"},
                                                        {"group.x", "group.y", "group.z"},
                                                        {"groups.x", "groups.y", "groups.z"}};
    Expr one = index_constant(graph, 1), most = index_constant(graph, INT32_MAX);
    for (int d = 0; d < GPU_DIMENSIONS; d++)
        kernel->threads[d] = kernel->blocks[d] = one;
    measure_loops(kernel->body, &(Mapper){.kernel = kernel, .graph = graph});
    for (int d = 0; d < GPU_DIMENSIONS; d++) {
        kernel->local_ids[d] = new_id(kernel, names[0][d], kernel->threads[d]);
        kernel->group_ids[d] =
            new_id(kernel, names[1][d], kernel->groups[d] ? most : kernel->blocks[d]);
        kernel->group_counts[d] =
            new_loop_variable(graph, names[2][d], kernel->depth, between(one, most));
    }
}

// The loops.

static const Stmt *map_loops(const Stmt *stmt, void *data);

static bool is_assertion(const Kernel *kernel, const Stmt *stmt) {
    Expr report = stmt->kind == STMT_EVALUATE ? stmt->evaluated : NULL;
    return report && report->op == OP_REPORT && !(report->flags & READS_MEMORY) &&
           kernel->program->messages.items[report->payload].kind != ERROR_NONE;
}

// Whether it makes one that what follows may rely on. One in a loop is about that loop's body.
static bool has_assertion(const Kernel *kernel, const Stmt *stmt) {
    if (!stmt) return false;
    if (stmt->kind == STMT_IF)
        return !(stmt->branch.condition->flags & READS_MEMORY) &&
               (has_assertion(kernel, stmt->body) || has_assertion(kernel, stmt->branch.otherwise));
    for (int i = 0; stmt->kind == STMT_BLOCK && i < stmt->block.count; i++)
        if (has_assertion(kernel, stmt->block.items[i])) return true;
    return is_assertion(kernel, stmt);
}

// Every work-item makes an assertion, since each must stop if it fails.
static const Stmt *for_first_items(const Stmt *stmt, void *data) {
    const Mapper *self = data;
    const Kernel *kernel = self->kernel;
    // A guard would end a memory's scope before the statements that use it.
    if (is_barrier(stmt) || is_allocation(stmt) || stmt->kind == STMT_FREE) return stmt;
    bool is_for_all = has_assertion(kernel, stmt);
    if (is_for_all) stmt = map_children(self->graph, stmt, for_first_items, data);
    // A block that allocates stays one statement, even if it has no guard.
    if (stmt->kind == STMT_BLOCK && contains_stmt(stmt, is_allocation))
        stmt = stmt_new(self->graph, (Stmt){STMT_PRODUCE, stmt, .produced = self->producing});
    if (is_for_all) return stmt;
    Expr is_first = bool_constant(self->graph, true), zero = index_constant(self->graph, 0);
    for (int d = 0; d < GPU_DIMENSIONS; d++) {
        if (!(self->thread_dimensions >> d & 1))
            is_first = both(is_first, at_most(kernel->local_ids[d], zero));
        if (!(self->block_dimensions >> d & 1))
            is_first = both(is_first, at_most(kernel->group_ids[d], zero));
    }
    return branch(is_first, stmt, NULL);
}

// The body for iteration number `count`, if the loop has that many.
static const Stmt *iteration(const Stmt *loop, const Stmt *body, Expr count) {
    body = substitute_stmt(body, loop->loop.variable, add(loop->loop.min, count));
    return branch(at_most(count, sub(loop->loop.max, loop->loop.min)), body, NULL);
}

// Work-items that meet at a barrier in a loop must all go round it equally often.
static const Stmt *even_loop(const Mapper *self, const Stmt *loop) {
    Expr old = loop->loop.variable, last = sub(loop->loop.max, loop->loop.min);
    Stmt even = *loop;
    even.loop.min = int_like(last, 0);
    even.loop.max = bound_for_host(self->kernel, self->loops, last);
    even.loop.variable = new_loop_variable(self->graph, old->symbol->name, old->depth,
                                           between(even.loop.min, even.loop.max));
    even.body = iteration(loop, loop->body, even.loop.variable);
    return even.body ? stmt_new(self->graph, even) : NULL;
}

static const Stmt *map_loop(const Mapper *self, const Stmt *stmt) {
    Mapper inside = *self;
    LoopChain link = {stmt, self->loops};
    inside.loops = &link;
    LoopKind kind = stmt->loop.kind;
    int d = is_gpu_loop(kind) ? dimension_of(stmt) : 0;
    if (is_gpu_loop(kind))
        *(is_block_loop(kind) ? &inside.block_dimensions : &inside.thread_dimensions) |= 1U << d;
    Stmt loop = *stmt;
    loop.body = map_loops(stmt->body, &inside);
    loop.loop.dimension = d;
    if (!loop.body) return NULL;
    if (is_thread_loop(kind)) return iteration(stmt, loop.body, self->kernel->local_ids[d]);
    if (kind == LOOP_GPU_BLOCK && !self->kernel->groups[d])
        return iteration(stmt, loop.body, self->kernel->group_ids[d]);
    if (is_block_loop(kind)) loop.loop.kind = LOOP_GPU_GRID;
    if (self->thread_dimensions && contains_stmt(loop.body, is_barrier))
        return even_loop(self, &loop);
    return stmt_new(self->graph, loop);
}

static const Stmt *map_loops(const Stmt *stmt, void *data) {
    const Mapper *self = data;
    if (!contains_stmt(stmt, is_gpu_stmt)) return for_first_items(stmt, data);
    if (stmt->kind == STMT_FOR) return map_loop(self, stmt);
    Mapper inside = *self;
    if (stmt->kind == STMT_PRODUCE) inside.producing = stmt->produced;
    return map_children(self->graph, stmt, map_loops, &inside);
}

void map_loops_to_ids(Kernel *kernel, Graph *graph) {
    kernel->body = map_loops(kernel->body, &(Mapper){kernel, graph, .producing = kernel->stage});
}
