// Merging a work-item's neighbouring stores into one statement, which loads before it writes.
//
//   f[1] += f[0]; f[2] += f[1]   becomes   f[1], f[2] = f[1] + f[0], f[2] + (f[1] + f[0])
//
// A load of what was just written takes that value. So the unrolled steps of a scan wait for memory
// once, and coalesce.c sees all that a work-item reads and writes together.
#include "arith/build.h"
#include "arith/linear.h"
#include "arith/rewrite.h"
#include "lower/gpu/gpu.h"

// A store's values are all held at once. Those for constant offsets were in registers anyway.
enum { MOST_HELD_VALUES = 48, MOST_MERGED_WRITES = 512 };

typedef struct Merger {
    Rewriter rewriter; // Reads a later store in terms of the memory before `merged`.
    const Offload *offload;
    Graph *graph;
    Stmt merged;
    int write_count; // With those that have been overwritten.
    bool is_blocked;
} Merger;

static bool is_multiple(Expr distance, Expr stride) {
    Linear whole = linear_of(distance), unit = linear_of(stride);
    if (unit.count == 0) return false;
    int64_t count = linear_factor(&whole, unit.items[0].atom) / unit.items[0].factor;
    return count != 0 && distance == times(stride, count);
}

// Nothing that is written overlaps itself, so no stride that is stepped along is 0.
static bool are_apart(const Merger *self, Expr memory, Expr a, Expr b) {
    Expr distance = sub(a, b);
    if (is_value(equal(distance, int_like(distance, 0)), 0)) return true;
    const ExprList *strides = map_get(&self->offload->strides, KEY(memory));
    for (int d = 0; strides && d < strides->count; d++)
        if (is_multiple(distance, strides->items[d])) return true;
    return false;
}

static bool is_plain(const Write *write) {
    return !write->mask && !(write->value->flags & HAS_EFFECT);
}

static Expr forward(Rewriter *rewriter, Expr e) {
    Merger *self = (Merger *)rewriter;
    self->is_blocked |= (e->flags & HAS_EFFECT) != 0;
    if (self->is_blocked || !(e->flags & READS_MEMORY)) return e;
    bool is_load = e->op == OP_LOAD; // Anything else may simplify to one that came earlier.
    e = rewrite_operands(rewriter, e);
    if (!is_load || e->op != OP_LOAD) return e;
    for (int i = self->merged.store.writes.count - 1; i >= 0; i--) {
        const Write *write = &self->merged.store.writes.items[i];
        if (write->memory != e->args[0]) continue;
        if (write->offset == e->args[1] && e->count == 2 && is_plain(write)) return write->value;
        self->is_blocked |= !are_apart(self, write->memory, write->offset, e->args[1]);
    }
    return e;
}

static bool is_overwritten(const Write *write, const Stmt *later) {
    FOR_EACH (other, later->store.writes)
        if (other->memory == write->memory && other->offset == write->offset && !other->mask)
            return is_plain(write);
    return false;
}

static bool is_mergeable(const Stmt *stmt) {
    return stmt->kind == STMT_STORE && !stmt->store.is_atomic;
}

// Returns whether `next` could be added.
static bool absorb(Merger *self, const Stmt *next) {
    int write_count = self->write_count + next->store.writes.count, held = 0;
    if (write_count > MOST_MERGED_WRITES) return false;
    self->rewriter.done = (Map){.arena = scratch_arena()};
    self->is_blocked = false;
    next = rewrite_stmt(&self->rewriter, self->graph, next);
    if (self->is_blocked) return false;
    Stmt merged = {.kind = STMT_STORE};
    FOR_EACH (write, self->merged.store.writes)
        if (!is_overwritten(write, next)) PUSH(self->graph->arena, merged.store.writes, *write);
    FOR_EACH (write, next->store.writes)
        PUSH(self->graph->arena, merged.store.writes, *write);
    FOR_EACH (write, merged.store.writes)
        held += !is_const(write->offset);
    if (held > MOST_HELD_VALUES) return false;
    self->merged = merged;
    self->write_count = write_count;
    return true;
}

static const Stmt *merge(const Stmt *stmt, void *data) {
    Merger *self = data;
    stmt = map_children(self->graph, stmt, merge, self);
    if (!stmt || stmt->kind != STMT_BLOCK) return stmt;
    StmtList list = {0};
    FOR_EACH (child, stmt->block) {
        if (list.count && is_mergeable(LAST(list)) && is_mergeable(*child) &&
            absorb(self, *child)) {
            LAST(list) = stmt_new(self->graph, self->merged);
            continue;
        }
        PUSH(self->graph->arena, list, *child);
        if (!is_mergeable(*child)) continue;
        self->merged = **child;
        self->write_count = (*child)->store.writes.count;
    }
    return block_of(self->graph, list);
}

void merge_stores(Kernel *kernel, Graph *graph) {
    Merger self = {{.rule = forward}, kernel->program->offload, .graph = graph};
    kernel->body = merge(kernel->body, &self);
}
