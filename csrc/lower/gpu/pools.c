// Finding a home for what a kernel allocates.
//
// A small array that one work-item uses stays private, and ends up in registers. One that thread
// loops share goes in local memory. What is left, being large, of varying size or meant for the
// heap, goes in global memory. In those two, each iteration of the thread loops around the
// allocation has its own copy.
#include "arith/build.h"
#include "arith/range.h"
#include "lower/gpu/gpu.h"

// Private memory, in bytes. A device that is a CPU keeps a whole group's on one thread's stack.
enum { ALWAYS_PRIVATE = 64, MOST_PRIVATE_PER_ITEM = 16 << 10, MOST_PRIVATE_PER_GROUP = 1 << 20 };
enum { USUAL_MOST_THREADS = 1024 };

typedef struct Planner {
    Kernel *kernel;
    Graph *graph;
    const LoopChain *loops;
    IntList users; // For each pool, how many are in it now.
    int64_t private_room, local_bytes;
    Map private_counts, pooled; // By memory.
} Planner;

typedef struct Relocation {
    Rewriter rewriter;
    Expr memory, scale, shift;
} Relocation;

static Expr relocated(const Relocation *self, Expr memory, Expr offset) {
    return memory == self->memory ? add(mul(offset, self->scale), self->shift) : offset;
}

static Expr relocate_load(Rewriter *rewriter, Expr e) {
    if (!(e->flags & READS_MEMORY)) return e;
    e = rewrite_operands(rewriter, e);
    if (e->op != OP_LOAD) return e;
    return load(e->type, e->args[0], relocated((Relocation *)rewriter, e->args[0], e->args[1]),
                e->count > 2 ? e->args[2] : NULL);
}

static const Stmt *relocate_writes(const Stmt *stmt, void *data) {
    const Relocation *self = data;
    if (stmt->kind != STMT_STORE)
        return map_children(self->memory->graph, stmt, relocate_writes, data);
    FOR_EACH (write, stmt->store.writes) // Its own copy, which `rewrite_stmt` has just made.
        write->offset = relocated(self, write->memory, write->offset);
    return stmt;
}

// Moves element i of the memory to `i * scale + shift`.
static const Stmt *relocate(const Stmt *stmt, Expr memory, Expr scale, Expr shift) {
    Relocation self = {{relocate_load, {.arena = scratch_arena()}}, memory, scale, shift};
    stmt = rewrite_stmt(&self.rewriter, memory->graph, stmt);
    return stmt ? relocate_writes(stmt, &self) : NULL;
}

static bool stays_private(Planner *self, const Stmt *allocation) {
    Placement placement = allocation->allocation.placement;
    Expr count = allocation->allocation.count;
    if (placement == PLACE_ON_HEAP || placement == PLACE_IN_GROUP || !is_const(count) ||
        value_of(count) > MOST_PRIVATE_PER_ITEM)
        return false;
    int64_t bytes = value_of(count) * type_bytes(allocation->allocation.memory->symbol->element);
    if (bytes <= ALWAYS_PRIVATE) return true;
    if (bytes > self->private_room) return false;
    self->private_room -= bytes;
    return true;
}

// A memory that is allocated in several copies of a statement is private in all or in none.
static void find_pooled(const Stmt *stmt, void *data) {
    Planner *self = data;
    visit_children(stmt, find_pooled, self);
    if (stmt->kind != STMT_BLOCK) return;
    bool is_shared = contains_stmt(stmt, is_thread_stmt);
    FOR_EACH (child, stmt->block) {
        if ((*child)->kind != STMT_ALLOCATE) continue;
        uint64_t key = KEY((*child)->allocation.memory);
        Expr count = (*child)->allocation.count;
        if (!is_shared &&
            (map_get(&self->private_counts, key) == count || stays_private(self, *child)))
            map_put(&self->private_counts, key, count);
        else
            map_put(&self->pooled, key, count);
    }
}

// A memory that is allocated in several copies of a statement has one pool for all of them.
static int pool_for(Planner *self, Expr memory, bool is_global, bool is_shared, bool is_single) {
    Kernel *kernel = self->kernel;
    const Tenant *known = find_tenant(kernel, memory);
    if (known) return known->pool;
    Type element = memory->symbol->element;
    int pool = 0;
    while (pool < kernel->pools.count &&
           (self->users.items[pool] || kernel->pools.items[pool].is_global != is_global ||
            kernel->pools.items[pool].is_shared != is_shared ||
            !same_type(kernel->pools.items[pool].element, element)))
        pool++;
    if (pool == kernel->pools.count) {
        PUSH(self->graph->arena, kernel->pools,
             (Pool){element, index_constant(self->graph, 1), is_global, is_shared, true});
        PUSH(scratch_arena(), self->users, 0);
    }
    PUSH(self->graph->arena, kernel->tenants, (Tenant){memory, pool, is_single});
    return pool;
}

// A schedule's tiles may have been sized for other sums than this variant takes, with fewer lanes.
static bool outgrows_local_memory(Planner *self, Expr memory, Expr count) {
    unsigned cautions = self->kernel->program->cautions;
    if (!(cautions & ANY_SUMS) || find_tenant(self->kernel, memory)) return false;
    if (cautions & SCARCE_LOCAL_MEMORY || !is_const(count) || value_of(count) > MOST_DECLARED_BYTES)
        return true;
    int64_t bytes = value_of(count) * type_bytes(memory->symbol->element);
    if (self->local_bytes + bytes > MOST_DECLARED_BYTES) return true;
    self->local_bytes += bytes;
    return false;
}

// The statements of a block from `first` on, up to the one that frees the memory, are its life.
static void move_in(Planner *self, StmtList block, int first, bool is_shared) {
    const Stmt *allocation = block.items[first];
    Kernel *kernel = self->kernel;
    Expr memory = allocation->allocation.memory;
    Expr count = bound_for_host(kernel, self->loops, allocation->allocation.count);
    Expr one = int_like(count, 1), copies = one, copy = int_like(count, 0);
    for (const LoopChain *link = self->loops; link; link = link->outer) {
        if (!is_thread_stmt(link->loop)) continue;
        int d = dimension_of(link->loop);
        copy = add(copy, mul(kernel->local_ids[d], copies));
        copies = mul(copies, kernel->threads[d]);
    }
    Placement placement = allocation->allocation.placement;
    bool is_global = placement == PLACE_ON_HEAP || (placement != PLACE_IN_GROUP && !is_shared);
    if (!is_global && placement != PLACE_IN_GROUP)
        is_global = outgrows_local_memory(self, memory, mul(count, copies));
    int number = pool_for(self, memory, is_global, is_shared, copies == one);
    ENSURE(self->users.items[number]++ == 0);
    Pool *pool = &kernel->pools.items[number];
    pool->count = maximum(pool->count, mul(count, copies));

    // Interleaved copies coalesce, and stay apart whatever their sizes: work-items that took
    // different branches may have different tenants in a pool at once.
    for (int i = first + 1; copies != one && i < block.count; i++) {
        const Stmt *stmt = block.items[i];
        if (stmt && stmt->kind == STMT_FREE && stmt->allocation.memory == memory) break;
        block.items[i] = relocate(stmt, memory, copies, copy);
    }
}

static const Stmt *assign(const Stmt *stmt, void *data);

static const Stmt *assign_in_block(Planner *self, const Stmt *stmt) {
    bool is_shared = contains_stmt(stmt, is_thread_stmt);
    StmtList block = {0}, kept = {0};
    append_stmt(self->graph, &block, stmt);
    Map moved = {.arena = scratch_arena()};
    for (int i = 0; i < block.count; i++) {
        const Stmt *child = block.items[i];
        if (!child) continue;
        if (child->kind == STMT_ALLOCATE && map_get(&self->pooled, KEY(child->allocation.memory))) {
            move_in(self, block, i, is_shared);
            map_put(&moved, KEY(child->allocation.memory), child);
        } else if (child->kind == STMT_FREE && map_get(&moved, KEY(child->allocation.memory))) {
            self->users.items[find_tenant(self->kernel, child->allocation.memory)->pool]--;
        } else {
            append_stmt(self->graph, &kept, assign(child, self));
        }
    }
    return block_of(self->graph, kept);
}

static const Stmt *assign(const Stmt *stmt, void *data) {
    Planner *self = data;
    if (stmt->kind == STMT_BLOCK) return assign_in_block(self, stmt);
    LoopChain link = {stmt, self->loops};
    if (stmt->kind == STMT_FOR) self->loops = &link;
    stmt = map_children(self->graph, stmt, assign, self);
    self->loops = link.outer;
    return stmt;
}

static void settle_pools(Kernel *kernel) {
    int64_t declared = 0;
    FOR_EACH (pool, kernel->pools) {
        if (pool->is_global || !is_const(pool->count) ||
            value_of(pool->count) > MOST_DECLARED_BYTES)
            continue;
        int64_t bytes = value_of(pool->count) * type_bytes(pool->element);
        pool->is_parameter = declared + bytes > MOST_DECLARED_BYTES;
        if (!pool->is_parameter) declared += bytes;
    }
    Expr group = kernel->group_ids[GPU_DIMENSIONS - 1];
    for (int d = GPU_DIMENSIONS - 2; d >= 0; d--)
        group = add(mul(group, kernel->group_counts[d]), kernel->group_ids[d]);
    FOR_EACH (tenant, kernel->tenants) {
        const Pool *pool = &kernel->pools.items[tenant->pool];
        if (pool->is_global)
            kernel->body =
                relocate(kernel->body, tenant->memory, int_like(group, 1), mul(group, pool->count));
    }
}

void assign_pools(Kernel *kernel, Graph *graph) {
    Expr threads = mul(mul(kernel->threads[0], kernel->threads[1]), kernel->threads[2]);
    int64_t room =
        MOST_PRIVATE_PER_GROUP / (is_const(threads) ? value_of(threads) : USUAL_MOST_THREADS);
    Planner self = {kernel, graph, .private_room = lesser(room, MOST_PRIVATE_PER_ITEM)};
    self.private_counts = self.pooled = (Map){.arena = scratch_arena()};
    find_pooled(kernel->body, &self);
    kernel->body = assign(kernel->body, &self);
    settle_pools(kernel);
}
