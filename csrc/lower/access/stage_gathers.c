// Staging gathers: an interpolating loop finds where it will read for a batch of iterations, and
// only then reads.
//
//   for x: out[x] = blend(g[clamp(i(x))], g[clamp(i(x) + 1)], fraction(x))
//
// becomes, for each batch,
//
//   for x: offsets[x] = i(x); fractions[x] = fraction(x); inside[x] = no lane needs its clamps
//   for x: if inside[x]: out[x] = blend(g[offsets[x]], g[offsets[x] + 1], fractions[x])
//   for x: if not inside[x]: the original
//
// From a float coordinate to an address to a blended texel is one chain of dependent instructions,
// so long that a processor cannot see from one iteration into the next. Two short chains overlap
// with their neighbours, need fewer registers, and leave time to fetch what will be read.
//
// Runs after loops are vectorized, and before gathers are merged.

#include "arith/build.h"
#include "arith/range.h"
#include "base/stack.h"
#include "lower/access/interiors.h"
#include "lower/passes.h"

enum { BATCH_LANES = 128, SHORTEST_LOOP = 4, MOST_STAGED = 24 };

// What is known of each vector that changes from one iteration to the next.
typedef struct Usage {
    bool is_early;
    int late_uses;
} Usage;

typedef struct Stager {
    Expr variable;
    ExprList nodes; // Those vectors, operands first.
    Map usages;
} Stager;

static Usage *usage_of(const Stager *self, Expr e) {
    return map_get(&self->usages, KEY(e));
}

static void note_use(Expr e, void *data) {
    Stager *self = data;
    if (e->type.lanes == 1 || e->op == OP_BROADCAST || !depends_on(e, self->variable)) return;
    if (!usage_of(self, e)) {
        take_step();
        for (int i = 0; i < e->count; i++)
            note_use(e->args[i], self);
        map_put(&self->usages, KEY(e), NEW(scratch_arena(), Usage));
        PUSH(scratch_arena(), self->nodes, e);
    }
    usage_of(self, e)->late_uses++;
}

static void make_early(Stager *self, Expr e) {
    Usage *usage = usage_of(self, e);
    if (!usage || usage->is_early) return;
    take_step();
    usage->is_early = true;
    for (int i = 0; i < e->count; i++) {
        if (usage_of(self, e->args[i])) usage_of(self, e->args[i])->late_uses--;
        make_early(self, e->args[i]);
    }
}

// Whether computing it early too would spare the staging of an operand.
static bool is_better_early(const Stager *self, Expr e) {
    bool spares_one = false;
    if (!op_is(e->op, OP_IS_PURE) || is_bool(e->type) || is_index(e->type)) return false;
    for (int i = 0; i < e->count; i++) {
        const Usage *operand = usage_of(self, e->args[i]);
        if (operand ? !operand->is_early : (e->args[i]->flags & (READS_MEMORY | HAS_EFFECT)) != 0)
            return false;
        spares_one |= operand && operand->late_uses == 1;
    }
    return spares_one;
}

static void note_uses(const Stmt *stmt, void *self) {
    visit_operands(stmt, note_use, self);
    visit_children(stmt, note_uses, self);
}

// The early values that late ones use.
static ExprList choose_staged(Expr variable, const Interior *interior) {
    Stager *self = &(Stager){variable, .usages = {.arena = scratch_arena()}};
    ExprList staged = {0};
    note_uses(interior->body, self);
    FOR_EACH (taps, interior->taps)
        make_early(self, (*taps)->offsets);
    FOR_EACH (node, self->nodes)
        if (is_better_early(self, *node)) make_early(self, *node);
    FOR_EACH (node, self->nodes)
        if (usage_of(self, *node)->is_early && usage_of(self, *node)->late_uses > 0)
            PUSH(scratch_arena(), staged, *node);
    return staged;
}

typedef struct Batch {
    Graph *graph;
    int size, depth;
    Expr slot;          // The iteration's place in it.
    Substitution plain; // Of the loop's variable.
    StmtList allocations, stores, frees;
} Batch;

// Stores `e` in the first loop, and gives what reads it in the second.
static Expr stage_value(Batch *batch, Expr e) {
    Graph *graph = batch->graph;
    Type type = is_index(e->type) ? with_lanes(INT(32), e->type.lanes) : e->type;
    Expr memory = new_memory(graph, "staged", batch->depth, element_of(type));
    Expr count = index_constant(graph, (int64_t)batch->size * type.lanes);
    append_stmt(graph, &batch->allocations, lifetime(STMT_ALLOCATE, memory, count, PLACE_ANYWHERE));
    append_stmt(graph, &batch->frees, lifetime(STMT_FREE, memory, count, PLACE_ANYWHERE));

    Expr value = cast(type, rewrite(&batch->plain.rewriter, e));
    Expr place[] = {memory, times(batch->slot, type.lanes)};
    append_stmt(graph, &batch->stores, single_store(memory, place[1], value));
    Expr loaded = intern(graph, &(Node){OP_LOAD, type, 2, place, .facts = value->facts});
    return cast(e->type, loaded);
}

// Rows are walked downwards as a rule, so the farthest tap is the one not yet in the cache.
static void prefetch_taps(Batch *batch, Taps taps) {
    Expr offsets = cast(INT(32), rewrite(&batch->plain.rewriter, taps.offsets));
    Expr farthest =
        add(cast(INDEX, slice(offsets, 0, 1, 1)), rewrite(&batch->plain.rewriter, taps.reach));
    Stmt prefetch = {STMT_PREFETCH, .prefetch = {taps.memory, farthest}};
    append_stmt(batch->graph, &batch->stores, stmt_new(batch->graph, prefetch));
}

static const Stmt *serial_loop(Expr variable, const Stmt *body) {
    return loop_over(variable, LOOP_SERIAL, PARTITION_AUTO, body);
}

static const Stmt *in_batches(const Stmt *loop, const Interior *interior, ExprList staged) {
    Expr old = loop->loop.variable, min = loop->loop.min, max = loop->loop.max;
    Graph *graph = old->graph;
    int size =
        (int)greater(BATCH_LANES / interior->taps.items[0]->offsets->type.lanes, SHORTEST_LOOP);
    Expr number =
        new_loop_variable(graph, "batch", old->depth,
                          between(int_like(old, 0), divide(sub(max, min), int_like(old, size))));
    Expr first = add(min, times(number, size));
    Expr slot = new_loop_variable(
        graph, old->symbol->name, old->depth + 2,
        between(int_like(old, 0), minimum(sub(max, first), int_like(old, size - 1))));
    Batch batch = {graph, size, old->depth + 1, slot, .plain = substitution_new()};
    Substitution late = substitution_new();
    substitution_add(&batch.plain, old, add(first, slot));
    substitution_add(&late, old, add(first, slot));
    FOR_EACH (e, staged)
        substitution_add(&late, *e, stage_value(&batch, *e));
    Expr is_inside = stage_value(&batch, interior->condition);
    const Stmt *inside = rewrite_stmt(&late.rewriter, graph, interior->body);
    const Stmt *near_edge = rewrite_stmt(&batch.plain.rewriter, graph, loop->body);
    FOR_EACH (taps, interior->taps)
        prefetch_taps(&batch, **taps);

    StmtList body = batch.allocations;
    append_stmt(graph, &body, serial_loop(slot, block_of(graph, batch.stores)));
    append_stmt(graph, &body, serial_loop(slot, branch(is_inside, inside, NULL)));
    append_stmt(graph, &body, serial_loop(slot, branch(is_inside, NULL, near_edge)));
    append_stmt(graph, &body, block_of(graph, batch.frees));
    return serial_loop(number, block_of(graph, body));
}

static bool stores_vectors(const Stmt *stmt) {
    if (stmt->kind == STMT_STORE) return stmt->store.writes.items[0].value->type.lanes > 1;
    for (int i = 0; stmt->kind == STMT_BLOCK && i < stmt->block.count; i++)
        if (!stores_vectors(stmt->block.items[i])) return false;
    return stmt->kind == STMT_BLOCK;
}

static const Stmt *stage_in(const Stmt *stmt, void *graph) {
    if (stmt->kind == STMT_FOR && is_gpu_loop(stmt->loop.kind)) return stmt;
    if (stmt->kind != STMT_FOR || stmt->loop.kind != LOOP_SERIAL || !stores_vectors(stmt->body))
        return map_children(graph, stmt, stage_in, graph);
    Interior interior;
    if (!find_interior(stmt, &interior)) return stmt;
    ExprList staged = choose_staged(stmt->loop.variable, &interior);
    bool is_long = sub(stmt->loop.max, stmt->loop.min)->facts.range.max >= SHORTEST_LOOP - 1;
    if (is_long && !stmt->loop.is_reduction && staged.count <= MOST_STAGED)
        return in_batches(stmt, &interior, staged);
    Stmt loop = *stmt;
    loop.body = branch(interior.condition, interior.body, stmt->body);
    return stmt_new(graph, loop);
}

// Offsets are staged as 32 bits, and a program that needs more is seldom run.
const Stmt *stage_gathers(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return program->cautions & WIDE_INDICES ? body : stage_in(body, program->graph);
}
