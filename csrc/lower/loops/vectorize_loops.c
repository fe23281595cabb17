// Vectorizing: running all the iterations of a loop at once, one to a lane.
//
// The loop disappears, and each statement inside it is widened. Nested vectorized loops multiply
// their lanes. A branch that lanes may take differently becomes a mask, a loop whose bounds differ
// by lane becomes such a branch, and what is allocated inside gets a copy for each lane,
// interleaved.

#include "arith/build.h"
#include "lower/loops/widen.h"
#include "lower/passes.h"

typedef struct Context {
    Graph *graph;
    Lanes lanes;
    bool threads_may_collide; // Inside a parallel loop over a reduction.
} Context;

static const Stmt *vectorize(const Stmt *stmt, void *data);

static const Stmt *vectorize_in(const Stmt *stmt, Context context) {
    return stmt ? vectorize(stmt, &context) : NULL;
}

// A vector shared with an outer context is copied when it is first pushed to.
#define EXTEND(vector, ...)                                                                        \
    ((vector).capacity = (vector).count, PUSH(scratch_arena(), vector, __VA_ARGS__))

static Expr greatest_over_lanes(const Context *context, Expr e) {
    if (!varies_by_lane(&context->lanes, e)) return e;
    Widener widener = widener_new(&context->lanes);
    Expr wide = widen(&widener, e);
    return reduce(OP_MAX, widener.mask ? choose(widener.mask, wide, int_like(e, -1)) : wide, 1);
}

// Private allocations.

typedef struct Privatizer {
    Rewriter rewriter;
    LaneLoop loop;
    Map memories;
} Privatizer;

static void find_allocations(const Stmt *stmt, void *data) {
    Privatizer *self = data;
    if (stmt->kind == STMT_ALLOCATE) map_put(&self->memories, KEY(stmt->allocation.memory), stmt);
    visit_children(stmt, find_allocations, self);
}

static Expr private_offset(const Privatizer *self, Expr memory, Expr offset) {
    if (!map_get(&self->memories, KEY(memory))) return offset;
    return add(times(offset, self->loop.extent), self->loop.variable);
}

static Expr privatize_load(Rewriter *rewriter, Expr e) {
    if (!(e->flags & READS_MEMORY)) return e;
    if (e->op != OP_LOAD) return rewrite_operands(rewriter, e);
    Expr offset = private_offset((Privatizer *)rewriter, e->args[0], rewrite(rewriter, e->args[1]));
    return load(e->type, e->args[0], offset, NULL);
}

static const Stmt *privatize(const Stmt *stmt, void *data) {
    Privatizer *self = data;
    Graph *graph = self->loop.variable->graph;
    stmt = rewrite_own_operands(&self->rewriter, graph, stmt);
    if (!stmt) return NULL;
    if (stmt->kind != STMT_STORE) return map_children(graph, stmt, privatize, self);
    FOR_EACH (write, stmt->store.writes) // Its own copy, which nothing else has seen.
        write->offset = private_offset(self, write->memory, write->offset);
    return stmt;
}

static const Stmt *vectorize_allocation(const Stmt *stmt, const Context *context) {
    Stmt copy = *stmt;
    Expr count = greatest_over_lanes(context, stmt->allocation.count);
    FOR_EACH (loop, context->lanes.loops)
        count = times(maximum(count, int_like(count, 0)), loop->extent);
    copy.allocation.count = count;
    return stmt_new(context->graph, copy);
}

// Control flow.

static const Stmt *vectorize_loop(const Stmt *loop, Context context) {
    LaneLoop lane_loop = {loop->loop.variable, (int)value_of(loop->loop.max) + 1,
                          loop->loop.is_reduction};
    Map empty = {.arena = scratch_arena()};
    Privatizer privatizer = {{privatize_load, empty}, lane_loop, empty};
    find_allocations(loop->body, &privatizer);
    EXTEND(context.lanes.loops, lane_loop);
    return vectorize_in(privatizer.memories.count ? privatize(loop->body, &privatizer) : loop->body,
                        context);
}

// Each lane counts from its own start, until the last lane is done.
static const Stmt *vectorize_uneven_loop(const Stmt *loop, const Context *context) {
    Expr old = loop->loop.variable, last = sub(loop->loop.max, loop->loop.min);
    Stmt even = *loop;
    even.loop.min = int_like(last, 0);
    even.loop.max = greatest_over_lanes(context, last);
    even.loop.variable = new_loop_variable(context->graph, old->symbol->name, old->depth,
                                           between(even.loop.min, even.loop.max));
    Expr is_inside = varies_by_lane(&context->lanes, last) ? at_most(even.loop.variable, last)
                                                           : bool_constant(context->graph, true);
    even.body = branch(
        is_inside, substitute_stmt(loop->body, old, add(loop->loop.min, even.loop.variable)), NULL);
    return even.body ? vectorize_in(stmt_new(context->graph, even), *context) : NULL;
}

// Scalar work under a mask, a load above all, may be done only if some lane is active.
static Expr is_any_lane_active(const Lanes *lanes, Graph *graph) {
    bool first_is_active = true;
    FOR_EACH (each, lanes->conditions)
        first_is_active &= is_value(in_lane(lanes, *each, 0), 1);
    Expr mask = first_is_active ? NULL : widener_new(lanes).mask;
    if (!mask || is_const(mask)) return bool_constant(graph, !mask || mask->payload);
    return reduce(OP_OR, mask, 1);
}

static const Stmt *vectorize_masked(const Stmt *body, Expr condition, Context context) {
    EXTEND(context.lanes.conditions, condition);
    Expr is_active = is_any_lane_active(&context.lanes, context.graph);
    return is_value(is_active, 0) ? NULL : branch(is_active, vectorize_in(body, context), NULL);
}

// Stores.

static bool is_load_of(Expr e, const Write *write) {
    return e->op == OP_LOAD && e->args[0] == write->memory && e->args[1] == write->offset;
}

// If the write is `f[i] = f[i] op e`, returns `e`.
static Expr contribution(const Write *write, Op *op) {
    Expr value = write->value, e = NULL;
    *op = value->op == OP_FMA || value->op == OP_SUB ? OP_ADD : value->op;
    bool associates = *op == OP_ADD || *op == OP_MUL || *op == OP_MIN || *op == OP_MAX ||
                      *op == OP_AND || *op == OP_OR || *op == OP_XOR;
    if (!associates) return NULL;
    if (value->op == OP_FMA) {
        if (is_load_of(value->args[2], write)) e = mul(value->args[0], value->args[1]);
    } else if (is_load_of(value->args[0], write)) {
        e = value->op == OP_SUB ? times(value->args[1], -1) : value->args[1];
    } else if (is_load_of(value->args[1], write) && value->op != OP_SUB) {
        e = value->args[0];
    }
    return e && !depends_on(e, write->memory) && !depends_on(write->offset, write->memory) ? e
                                                                                           : NULL;
}

static Expr identity_of(Op op, Expr like) {
    if (op == OP_MIN || op == OP_MAX)
        return constant(like->graph, like->type, (op == OP_MIN ? type_max : type_min)(like->type));
    if (op == OP_ADD && is_float(like->type)) return float_like(like, -0.0);
    return int_like(like, op == OP_MUL ? 1 : op == OP_AND ? -1 : 0);
}

// Lanes that update one element are combined first. NULL if others may collide as well.
static const Stmt *reduce_lanes(const Stmt *stmt, const Context *context) {
    const Write *write = &stmt->store.writes.items[0];
    Op op;
    Expr e = stmt->store.writes.count == 1 ? contribution(write, &op) : NULL;
    if (!e) return NULL;
    Lanes kept = {0};
    FOR_EACH (loop, context->lanes.loops) {
        if (!depends_on(write->offset, loop->variable)) continue;
        if (loop->is_reduction || context->threads_may_collide) return NULL;
        EXTEND(kept.loops, *loop);
    }
    Lanes reordered = {kept.loops, .conditions = context->lanes.conditions};
    FOR_EACH (loop, context->lanes.loops)
        if (!depends_on(write->offset, loop->variable)) EXTEND(reordered.loops, *loop);

    Widener all = widener_new(&reordered), few = widener_new(&kept);
    e = broadcast(widen(&all, e), all.count);
    if (all.mask) e = choose(all.mask, e, identity_of(op, e));
    // The offset's own loads are masked too.
    Expr mask = few.mask = all.mask && few.count > 1 ? reduce(OP_OR, all.mask, few.count) : NULL;
    Expr offset = widen_offset(&few, write->offset);
    Expr old = load(with_lanes(e->type, few.count), write->memory, offset, mask);
    Stmt store = {STMT_STORE, .store.is_atomic = context->threads_may_collide};
    Write combined = {write->memory, offset, binary(op, old, reduce(op, e, few.count)), mask};
    PUSH(context->graph->arena, store.store.writes, combined);
    return stmt_new(context->graph, store);
}

// The statement alone, in serial loops over the lanes. They are new ones, deeper than any other.
static const Stmt *serialize(const Stmt *stmt, const Context *context) {
    const Lanes *lanes = &context->lanes;
    for (int i = lanes->conditions.count - 1; i >= 0; i--)
        stmt = branch(lanes->conditions.items[i], stmt, NULL);
    for (int i = lanes->loops.count - 1; i >= 0 && stmt; i--) {
        const LaneLoop *loop = &lanes->loops.items[i];
        Interval range =
            between(int_like(loop->variable, 0), int_like(loop->variable, loop->extent - 1));
        Expr lane = new_loop_variable(context->graph, "lane", PLACEHOLDER_DEPTH + i, range);
        stmt = loop_over(lane, LOOP_SERIAL, PARTITION_AUTO,
                         substitute_stmt(stmt, loop->variable, lane));
    }
    return stmt;
}

static const Stmt *store_lanes(Graph *graph, const Stmt *stmt, const Lanes *lanes) {
    Widener widener = widener_new(lanes);
    Stmt store = *stmt;
    store.store.writes.count = store.store.writes.capacity = 0;
    FOR_EACH (write, stmt->store.writes) {
        Write wide = {write->memory, widen_offset(&widener, write->offset),
                      broadcast(widen(&widener, write->value), widener.count), widener.mask};
        PUSH(graph->arena, store.store.writes, wide);
    }
    return stmt_new(graph, store);
}

// Machines have vectors only of powers of two, so 8 pixels of 7 channels are 32 + 16 + 8 lanes.
static const Stmt *store_in_pieces(const Stmt *stmt, const Context *context) {
    Lanes piece = context->lanes;
    if (piece.loops.count != 2) return store_lanes(context->graph, stmt, &piece);
    const Stmt *all = NULL;
    for (int left = piece.loops.items[0].extent * piece.loops.items[1].extent; left > 0;) {
        piece.count = 1 << (31 - __builtin_clz((unsigned)left));
        all = sequence(context->graph, all,
                       branch(is_any_lane_active(&piece, context->graph),
                              store_lanes(context->graph, stmt, &piece), NULL));
        piece.first += piece.count;
        left -= piece.count;
    }
    return all;
}

static const Stmt *vectorize_store(const Stmt *stmt, const Context *context) {
    Stmt store = *stmt;
    store.store.is_atomic &= context->threads_may_collide;
    if (context->lanes.loops.count == 0) return stmt_new(context->graph, store);
    bool may_collide = store.store.is_atomic;
    FOR_EACH (loop, context->lanes.loops)
        may_collide |= stmt->store.is_atomic && loop->is_reduction;
    if (may_collide) {
        const Stmt *reduced = reduce_lanes(stmt, context);
        return reduced ? reduced : serialize(stmt_new(context->graph, store), context);
    }
    return store_in_pieces(stmt_new(context->graph, store), context);
}

static Expr first_lane_of(Expr operand, void *lanes) {
    return in_lane(lanes, operand, 0);
}

static const Stmt *vectorize(const Stmt *stmt, void *data) {
    Context context = *(Context *)data;
    const Lanes *lanes = &context.lanes;
    switch (stmt->kind) {
    case STMT_FOR:
        if (stmt->loop.kind == LOOP_VECTORIZED) return vectorize_loop(stmt, context);
        if (varies_by_lane(lanes, stmt->loop.min) || varies_by_lane(lanes, stmt->loop.max))
            return vectorize_uneven_loop(stmt, &context);
        context.threads_may_collide |= is_threaded(stmt->loop.kind) && stmt->loop.is_reduction;
        break;
    case STMT_IF: {
        Expr condition = stmt->branch.condition;
        if (!varies_by_lane(lanes, condition)) break;
        return sequence(context.graph, vectorize_masked(stmt->body, condition, context),
                        vectorize_masked(stmt->branch.otherwise, invert(condition), context));
    }
    case STMT_STORE: return vectorize_store(stmt, &context);
    case STMT_ALLOCATE:
    case STMT_FREE: return vectorize_allocation(stmt, &context);
    case STMT_PREFETCH: return map_operands(context.graph, stmt, first_lane_of, &context.lanes);
    case STMT_CALL: return serialize(stmt, &context);
    case STMT_EVALUATE: {
        Widener widener = widener_new(lanes);
        return rewrite_own_operands(&widener.rewriter, context.graph, stmt);
    }
    default: break;
    }
    return map_children(context.graph, stmt, vectorize, &context);
}

const Stmt *vectorize_loops(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return vectorize_in(body, (Context){.graph = program->graph});
}
