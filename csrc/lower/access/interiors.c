// Finding the interior of an interpolation whose coordinates come from floats or from data.
//
//   g[clamp(i, 0, n)], g[clamp(i + 1, 0, n)]   are   g[i], g[i + 1]   if 0 <= i < n in every lane
//
// Loop partitioning cannot say in which iterations that is, but each vector can be tested as it
// comes. Without their clamps, all the taps are scalar distances from one vector of offsets, and
// merge_gathers.c reads each row of them as one word for each lane.
#include "lower/access/interiors.h"

#include "arith/build.h"
#include "arith/facts.h"
#include "arith/rewrite.h"
#include "base/stack.h"
#include "lower/access/patterns.h"

// An interior doubles a loop's code, and past this many reads that costs seconds to compile.
enum { MOST_LANES_READ = 1024 };

// A vector, as something that varies by lane plus something that does not.
typedef struct Shifted {
    Expr vector, shift;
} Shifted;

// The tightest limit on one side of a vector.
typedef struct Limit {
    Op op; // OP_MIN for an upper one.
    Expr vector, bound, first_shift;
} Limit;

typedef struct Finder {
    Rewriter rewriter;
    Map surveys;
    ExprList written, gathers;
    VECTOR(Limit) limits;
    bool has_neighbours;
    int budget; // For taking one offset apart.
} Finder;

static bool is_uniform(Expr e) {
    return e->op == OP_BROADCAST || is_const(e);
}

static bool is_gather(Expr e) {
    return e->op == OP_LOAD && e->args[1]->type.lanes > 1;
}

// Choosing gathers.

// What a vector is computed from.
enum { IS_SURVEYED = 1, HAS_DATA = 2, HAS_GATHER = 4 };

// Loads are not dense yet, so one whose offsets come from no data is taken to be.
static uintptr_t survey(Finder *self, Expr e) {
    uintptr_t found = (uintptr_t)map_get(&self->surveys, KEY(e));
    if (found || e->type.lanes == 1) return found;
    take_step();
    found = IS_SURVEYED | (is_float(e->type) || e->op == OP_LOAD ? HAS_DATA : 0);
    if (is_gather(e) && (survey(self, e->args[1]) & HAS_DATA)) found |= HAS_GATHER;
    for (int i = 0; e->op != OP_LOAD && i < e->count; i++)
        found |= survey(self, e->args[i]);
    map_put(&self->surveys, KEY(e), (const void *)found);
    return found;
}

static bool note_gather(Expr e, void *data) {
    Finder *self = data;
    if (!is_gather(e) || e->count > 2 || (e->flags & HAS_EFFECT)) return e->flags & READS_MEMORY;
    if ((survey(self, e->args[1]) & (HAS_DATA | HAS_GATHER)) != HAS_DATA) return true;
    bool is_steady = true;
    FOR_EACH (memory, self->written)
        is_steady &= !depends_on(e->args[1], *memory);
    if (is_steady) PUSH(scratch_arena(), self->gathers, e);
    return true;
}

// Dropping clamps.

static Shifted unclamped(Finder *self, Expr e);

static void limit(Finder *self, Op op, Shifted value, Expr bound) {
    bound = sub(bound, value.shift);
    FOR_EACH (known, self->limits) {
        if (known->op != op || known->vector != value.vector) continue;
        known->bound = binary(op, known->bound, bound);
        self->has_neighbours |= known->first_shift != value.shift;
        return;
    }
    PUSH(scratch_arena(), self->limits, (Limit){op, value.vector, bound, value.shift});
}

static Shifted drop_clamp(Finder *self, Expr e) {
    int side = is_uniform(e->args[1]);
    Expr operand = e->args[1 - side];
    Shifted value = unclamped(self, operand);
    limit(self, e->op, value, slice(e->args[side], 0, 1, 1));
    Expr inner = map_get(&self->rewriter.done, KEY(operand));
    map_put(&self->rewriter.done, KEY(e), inner ? inner : operand);
    return value;
}

// Terms are kept in the order of their ids, so that equal sums are one node.
static Expr ordered_sum(Expr a, Expr b) {
    if (b->op == OP_ADD) return ordered_sum(ordered_sum(a, b->args[0]), b->args[1]);
    if (a->op == OP_ADD && a->args[1]->id > b->id)
        return add(ordered_sum(a->args[0], b), a->args[1]);
    return a->op != OP_ADD && a->id > b->id ? add(b, a) : add(a, b);
}

static Shifted unclamped(Finder *self, Expr e) {
    if (is_uniform(e)) return (Shifted){int_like(e, 0), slice(e, 0, 1, 1)};
    if (--self->budget < 0) return (Shifted){e, index_constant(e->graph, 0)};
    if (e->op == OP_ADD) {
        Shifted a = unclamped(self, e->args[0]), b = unclamped(self, e->args[1]);
        Expr sum = is_const(a.vector)   ? b.vector
                   : is_const(b.vector) ? a.vector
                                        : ordered_sum(a.vector, b.vector);
        return (Shifted){sum, add(a.shift, b.shift)};
    }
    bool has_uniform = e->count == 2 && (is_uniform(e->args[0]) || is_uniform(e->args[1]));
    if (has_uniform && (e->op == OP_MUL || e->op == OP_SCALE)) {
        int side = is_uniform(e->args[1]);
        Shifted a = unclamped(self, e->args[1 - side]);
        return (Shifted){mul(a.vector, e->args[side]), mul(a.shift, slice(e->args[side], 0, 1, 1))};
    }
    if (has_uniform && (e->op == OP_MIN || e->op == OP_MAX) && (survey(self, e) & HAS_DATA))
        return drop_clamp(self, e);
    return (Shifted){e, index_constant(e->graph, 0)};
}

// Only a whole offset is sure to fit in narrow lanes, so the first of a family stands for the rest.
static void share_offsets(Finder *self, Interior *interior) {
    Map families = {.arena = scratch_arena()};
    FOR_EACH (item, self->gathers) {
        Expr gather = *item, memory = gather->args[0];
        self->budget = OFFSET_BUDGET;
        Shifted offset = unclamped(self, gather->args[1]);
        Taps *taps = map_get(&families, KEY(offset.vector));
        if (!taps) {
            taps = NEW(scratch_arena(), Taps);
            *taps = (Taps){add(offset.vector, offset.shift), memory, int_like(offset.shift, 0),
                           offset.shift};
            map_put(&families, KEY(offset.vector), taps);
            PUSH(scratch_arena(), interior->taps, taps);
        }
        Expr distance = sub(offset.shift, taps->shift), shared = taps->offsets;
        if (memory == taps->memory) taps->reach = maximum(taps->reach, distance);
        if (!is_value(distance, 0))
            shared =
                plain_node(OP_ADD, shared->type, shared, broadcast(distance, shared->type.lanes));
        map_put(&self->rewriter.done, KEY(gather), load(gather->type, memory, shared, NULL));
    }
}

static Expr condition_of(const Finder *self) {
    Expr inside = NULL;
    FOR_EACH (limit, self->limits) {
        Expr holds = limit->op == OP_MIN ? at_most(limit->vector, limit->bound)
                                         : at_most(limit->bound, limit->vector);
        if (inside && inside->type.lanes != holds->type.lanes) return NULL;
        inside = inside ? both(inside, holds) : holds;
    }
    return inside ? reduce(OP_AND, inside, 1) : NULL;
}

bool find_interior(const Stmt *loop, Interior *interior) {
    Graph *graph = loop->loop.variable->graph;
    Map empty = {.arena = scratch_arena()};
    Finder self = {{rewrite_operands, empty}, .surveys = empty};
    StmtList stores = {0};
    append_stmt(graph, &stores, loop->body);
    FOR_EACH (store, stores)
        FOR_EACH (write, (*store)->store.writes)
            PUSH(scratch_arena(), self.written, write->memory);
    visit_stmt_nodes(loop->body, &(Map){.arena = scratch_arena()}, note_gather, &self);
    int lanes_read = 0;
    FOR_EACH (gather, self.gathers)
        lanes_read += (*gather)->type.lanes;
    if (lanes_read > MOST_LANES_READ) return false;
    *interior = (Interior){0};
    share_offsets(&self, interior);
    interior->condition = self.has_neighbours ? condition_of(&self) : NULL;
    if (interior->condition) interior->body = rewrite_stmt(&self.rewriter, graph, loop->body);
    return interior->condition != NULL;
}
