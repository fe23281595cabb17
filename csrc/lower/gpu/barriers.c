// Placing barriers, and keeping them where a whole work-group will reach them.
//
// A barrier goes before a statement that touches what others may have written since the last one,
// or writes what they may have read. Once thread loops are guards, every guard that holds a barrier
// is pushed inward, past it. One that a whole group agrees on could stay, but PoCL miscompiles it.
//
//   if id < 8: { a; barrier; b }   becomes   if id < 8: a; barrier; if id < 8: b
#include "arith/build.h"
#include "lower/gpu/gpu.h"

// Sets of memories, a bit for each. Several may share a bit, which costs at most a barrier.
typedef struct Accesses {
    uint64_t read, written;
} Accesses;

enum { POOL_BITS = 32 };

typedef struct Placer {
    const Kernel *kernel;
    Graph *graph;
    Map written;
    Accesses pending; // Since the last barrier.
} Placer;

typedef struct Survey {
    Placer *placer;
    Accesses found;
} Survey;

// 0 for a memory that the kernel never writes.
static uint64_t bit_of(Placer *self, Expr memory) {
    const Tenant *tenant = find_tenant(self->kernel, memory);
    if (tenant) return (uint64_t)1 << tenant->pool % POOL_BITS;
    if (!map_get(&self->written, KEY(memory))) return 0;
    return (uint64_t)1 << (POOL_BITS + memory->symbol->id % POOL_BITS);
}

static bool note_load(Expr e, void *data) {
    Survey *survey = data;
    if (e->op == OP_LOAD) survey->found.read |= bit_of(survey->placer, e->args[0]);
    return e->flags & READS_MEMORY;
}

static void note_stores(const Stmt *stmt, void *data) {
    Survey *survey = data;
    if (stmt->kind == STMT_STORE)
        FOR_EACH (write, stmt->store.writes)
            survey->found.written |= bit_of(survey->placer, write->memory);
    visit_children(stmt, note_stores, survey);
}

static Accesses accesses_of(Placer *self, const Stmt *stmt) {
    Survey survey = {.placer = self};
    visit_stmt_nodes(stmt, &(Map){.arena = scratch_arena()}, note_load, &survey);
    note_stores(stmt, &survey);
    return survey.found;
}

static void add_pending(Placer *self, Accesses accesses, uint64_t among) {
    self->pending.read |= accesses.read & among;
    self->pending.written |= accesses.written & among;
}

static const Stmt *place(const Stmt *stmt, void *data);

static const Stmt *place_inside(Placer *self, const Stmt *stmt, Accesses own) {
    if (stmt->kind == STMT_IF) {
        Accesses before = self->pending;
        const Stmt *body = stmt->body ? place(stmt->body, self) : NULL;
        Accesses after = self->pending;
        self->pending = before;
        const Stmt *otherwise = stmt->branch.otherwise ? place(stmt->branch.otherwise, self) : NULL;
        add_pending(self, after, UINT64_MAX);
        return branch(stmt->branch.condition, body, otherwise);
    }
    // One iteration follows another. Unless they are a reduction's, only pools are common to them.
    bool repeats =
        stmt->kind == STMT_FOR && stmt->loop.kind != LOOP_GPU_BLOCK && !is_thread_stmt(stmt);
    bool is_chain = repeats && stmt->loop.is_reduction && stmt->loop.kind == LOOP_SERIAL;
    Accesses before = self->pending;
    if (repeats) add_pending(self, own, is_chain ? UINT64_MAX : ((uint64_t)1 << POOL_BITS) - 1);
    stmt = map_children(self->graph, stmt, place, self);
    add_pending(self, before, repeats ? UINT64_MAX : 0); // It may not have run at all.
    return stmt;
}

static const Stmt *place(const Stmt *stmt, void *data) {
    Placer *self = data;
    bool is_one_phase = !contains_stmt(is_thread_stmt(stmt) ? stmt->body : stmt, is_thread_stmt);
    if (stmt->kind == STMT_BLOCK && !is_one_phase)
        return map_children(self->graph, stmt, place, self);
    Accesses own = accesses_of(self, stmt);
    const Stmt *barrier = NULL;
    if ((self->pending.written & (own.read | own.written)) || (self->pending.read & own.written)) {
        barrier = stmt_new(self->graph, (Stmt){.kind = STMT_BARRIER});
        self->pending = (Accesses){0};
    }
    if (is_one_phase)
        add_pending(self, own, UINT64_MAX);
    else
        stmt = place_inside(self, stmt, own);
    return sequence(self->graph, barrier, stmt);
}

void place_barriers(Kernel *kernel, Graph *graph) {
    Placer self = {kernel, graph, .written = {.arena = scratch_arena()}};
    find_written(kernel->body, &self.written);
    kernel->body = place(kernel->body, &self);
}

// The arms of a branch share their barriers, as far as they have them in common.
static const Stmt *interleave(Graph *graph, const Stmt *first, const Stmt *second) {
    StmtList arms[2] = {0}, list = {0};
    append_stmt(graph, &arms[0], first);
    append_stmt(graph, &arms[1], second);
    for (int at[2] = {0}; at[0] < arms[0].count || at[1] < arms[1].count;) {
        const Stmt *barrier = NULL;
        for (int i = 0; i < 2; i++) {
            while (at[i] < arms[i].count && !is_barrier(arms[i].items[at[i]]))
                append_stmt(graph, &list, arms[i].items[at[i]++]);
            if (at[i] < arms[i].count) barrier = arms[i].items[at[i]++];
        }
        append_stmt(graph, &list, barrier);
    }
    return block_of(graph, list);
}

typedef struct Guard {
    const Kernel *kernel;
    Expr condition;
} Guard;

// A loop that a whole group has no part in is cut down to one idle iteration.
static const Stmt *shortened(const Stmt *stmt, const Guard *guard) {
    for (int d = 0; d < GPU_DIMENSIONS; d++)
        if (depends_on(guard->condition, guard->kernel->local_ids[d])) return stmt;
    Stmt loop = *stmt;
    loop.loop.max =
        choose(guard->condition, stmt->loop.max, minimum(stmt->loop.min, stmt->loop.max));
    return stmt_new(guard->condition->graph, loop);
}

static const Stmt *converge(const Stmt *stmt, void *data) {
    const Guard *outer = data;
    Expr guard = outer->condition;
    if (!contains_stmt(stmt, is_barrier)) return branch(guard, stmt, NULL);
    if (stmt->kind == STMT_FOR) stmt = shortened(stmt, outer);
    if (stmt->kind != STMT_IF) return map_children(guard->graph, stmt, converge, data);
    Expr condition = stmt->branch.condition;
    return interleave(
        guard->graph, converge(stmt->body, &(Guard){outer->kernel, both(guard, condition)}),
        converge(stmt->branch.otherwise, &(Guard){outer->kernel, both(guard, invert(condition))}));
}

void converge_barriers(Kernel *kernel, Graph *graph) {
    kernel->body = converge(kernel->body, &(Guard){kernel, bool_constant(graph, true)});
}
