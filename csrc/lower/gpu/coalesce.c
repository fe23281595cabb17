// Widening a work-item's accesses: adjacent elements that fill an aligned vector move as one.
//
//   g[4 * x - 1], g[4 * x], ... g[4 * x + 4]   become   g[4 * x - 1], g[4 * x : 4], g[4 * x + 4]
//
// A GPU runs out of load instructions long before it runs out of bandwidth, above all for bytes.
// This is the last step, and builds its nodes exactly, since the simplifier might undo it.
#include "arith/build.h"
#include "arith/facts.h"
#include "arith/linear.h"
#include "lower/gpu/gpu.h"
#include "runtime/module.h"

typedef struct Coalescer {
    Rewriter rewriter;
    Graph *graph;
    Map is_private;
    Map loads; // The present statement's unmasked ones, by `key_of`.
} Coalescer;

// The widest aligned vector around `offset` all of whose elements are in `present`. Returns its
// lanes, and puts the offset's own in `*lane`.
static int widest_around(const Coalescer *self, const Map *present, Expr memory, Expr offset,
                         int *lane) {
    Type element = memory->symbol->element;
    if (is_bool(element) || map_get(&self->is_private, KEY(memory))) return 1;
    for (int lanes = HLC_DEVICE_ALIGNMENT / type_bytes(element); lanes > 1; lanes /= 2) {
        if (offset->facts.modulus % lanes) continue;
        *lane = (int)floor_mod(offset->facts.remainder, lanes);
        int count = 0;
        while (count < lanes && map_get(present, key_of(memory, plus(offset, count - *lane))))
            count++;
        if (count == lanes) return lanes;
    }
    return 1;
}

static bool note_load(Expr e, void *data) {
    if (e->op == OP_LOAD && e->count == 2)
        map_put(&((Coalescer *)data)->loads, key_of(e->args[0], e->args[1]), e);
    return e->flags & READS_MEMORY;
}

static Expr widen_load(Rewriter *rewriter, Expr e) {
    const Coalescer *self = (Coalescer *)rewriter;
    if (!(e->flags & READS_MEMORY)) return e;
    int lane = 0, lanes = 1;
    if (e->op == OP_LOAD && e->count == 2)
        lanes = widest_around(self, &self->loads, e->args[0], e->args[1], &lane);
    if (lanes > 1) {
        Expr first = rewrite(rewriter, plus(e->args[1], -lane));
        return slice(load(with_lanes(e->type, lanes), e->args[0], first, NULL), lane, 1, 1);
    }
    Expr *args = NEW_ARRAY(scratch_arena(), Expr, e->count);
    for (int i = 0; i < e->count; i++)
        args[i] = rewrite(rewriter, e->args[i]);
    Node copy = *e;
    copy.args = args;
    return intern(self->graph, &copy);
}

static Write rewritten(Coalescer *self, Write write) {
    return (Write){write.memory, rewrite(&self->rewriter, write.offset),
                   rewrite(&self->rewriter, write.value),
                   write.mask ? rewrite(&self->rewriter, write.mask) : NULL};
}

// Collects the writes from `first` on that are constant distances apart, and so may be reordered.
static const Write *find_run(const Write *first, const Write *end, Map *run) {
    const Write *write = first;
    for (; write < end && write->memory == first->memory && !write->mask; write++) {
        if (write->value->op == OP_WRITE_IMAGE) break;
        uint64_t key = key_of(write->memory, write->offset);
        if (!is_const(sub(write->offset, first->offset)) || map_get(run, key)) break;
        map_put(run, key, write);
    }
    return write == first ? first + 1 : write;
}

static Write joined(Coalescer *self, const Map *run, const Write *first, int lanes) {
    Expr values[HLC_DEVICE_ALIGNMENT];
    int64_t picks[HLC_DEVICE_ALIGNMENT];
    for (int lane = 0; lane < lanes; lane++) {
        const Write *write = map_get(run, key_of(first->memory, plus(first->offset, lane)));
        values[lane] = rewrite(&self->rewriter, write->value);
        picks[lane] = lane;
    }
    Type type = with_lanes(values[0]->type, lanes);
    Node node = {OP_SHUFFLE, type, lanes, values, .lanes = picks, .facts = facts_of_type(type)};
    return (Write){first->memory, rewrite(&self->rewriter, first->offset),
                   intern(self->graph, &node), NULL};
}

static const Stmt *coalesce_store(Coalescer *self, const Stmt *stmt) {
    Map empty = {.arena = scratch_arena()};
    self->rewriter.done = self->loads = empty;
    visit_stmt_nodes(stmt, &(Map){.arena = scratch_arena()}, note_load, self);
    Stmt store = {.kind = STMT_STORE};
    const Write *write = stmt->store.writes.items, *end = write + stmt->store.writes.count;
    while (write < end) {
        Map run = empty;
        for (const Write *stop = find_run(write, end, &run); write < stop; write++) {
            int lane = 0, lanes = widest_around(self, &run, write->memory, write->offset, &lane);
            if (lanes > 1 && lane > 0) continue;
            Write wide = lanes > 1 ? joined(self, &run, write, lanes) : rewritten(self, *write);
            PUSH(self->graph->arena, store.store.writes, wide);
        }
    }
    return stmt_new(self->graph, store);
}

static const Stmt *coalesce(const Stmt *stmt, void *data) {
    Coalescer *self = data;
    if (stmt->kind == STMT_ALLOCATE) map_put(&self->is_private, KEY(stmt->allocation.memory), stmt);
    if (stmt->kind == STMT_STORE && !stmt->store.is_atomic) return coalesce_store(self, stmt);
    return map_children(self->graph, stmt, coalesce, self);
}

void coalesce_accesses(Kernel *kernel, Graph *graph) {
    Coalescer self = {{.rule = widen_load}, graph, .is_private = {.arena = scratch_arena()}};
    kernel->body = coalesce(kernel->body, &self);
}
