// Choosing the order of lanes in which to compute, so that little needs shuffling.
//
// Arithmetic does not care in what order its lanes are, so a shuffle may move from a result to its
// operands, and on into a load's pattern. There it may cancel:
//
//   interleave(f(red), f(green), f(blue))   becomes   f(dense load of the pixels)
//   a[x / 2] + a[(x + 1) / 2]               becomes   interleave(a[i] + a[i], a[i] + a[i + 1])
//
// Each such move is made if a rough count of instructions says that it pays.

#include "arith/build.h"
#include "arith/range.h"
#include "base/stack.h"
#include "lower/access/patterns.h"
#include "lower/known_shapes.h"

enum { CROSSING_COST = 2, GATHER_COST = 2 };

typedef struct Arranger {
    Rewriter rewriter;
    int vector_bytes;
    int channels;      // The stride of some load, if that is small; else 0.
    int halving_bytes; // The size of the elements that are loaded with a stride of 2, or 0.
    bool has_irregular_load, has_repeating_load;
    Map costs, sunk; // By node.
    double total;
} Arranger;

// Costs.

// For one register's worth of lanes. Memory, unlike a register, can be read from any element on.
static int cost_of_register(const int64_t *picks, int count, int bytes, int width, bool is_load) {
    Range span = {INT64_MAX, INT64_MIN};
    bool is_run = true, crosses = false;
    for (int i = 0; i < count; i++) {
        span = range_union(span, (Range){picks[i], picks[i]});
        is_run &= picks[i] == picks[0] + i;
    }
    if (is_run && (is_load || picks[0] % count == 0)) return 0;
    uint64_t sources = 0;
    for (int i = 0; i < count; i++) {
        int64_t place = picks[i] - (is_load ? span.min : 0);
        sources |= (uint64_t)1 << (place / width % 64);
        crosses |= place % width * bytes / BLOCK_BYTES != i * bytes / BLOCK_BYTES;
    }
    int merges = __builtin_popcountll(sources) - 1;
    return (bytes < 4 ? 2 * merges + 1 : (int)greater(merges, 1)) + (crosses ? CROSSING_COST : 0);
}

static int cost_of_picks(const Arranger *self, Expr e, const int64_t *picks) {
    int bytes = is_index(e->type) ? 4 : type_bytes(e->type), width = self->vector_bytes / bytes;
    int cost = 0;
    for (int first = 0; first < e->type.lanes; first += width)
        cost += cost_of_register(picks + first, (int)lesser(width, e->type.lanes - first), bytes,
                                 width, e->op == OP_LOAD);
    return cost;
}

static int registers_for(const Arranger *self, Type type) {
    int bytes = type.lanes * (is_index(type) ? 4 : type_bytes(type));
    return (bytes + self->vector_bytes - 1) / self->vector_bytes;
}

// What reads no memory is mostly computed outside the loop, or not at all.
static int own_cost(const Arranger *self, Expr e) {
    Pattern pattern;
    if (e->type.lanes == 1 || !(e->flags & READS_MEMORY) || e->op == OP_BROADCAST) return 0;
    if (is_regular_load(e, &pattern)) return cost_of_picks(self, e, pattern.steps);
    if (e->op == OP_LOAD) return GATHER_COST * e->type.lanes;
    if (e->op == OP_SHUFFLE)
        return e->args[0]->type.lanes > 1 ? cost_of_picks(self, e, e->lanes) : 0;
    return registers_for(self, is_bool(e->type) ? e->args[0]->type : e->type);
}

// This counts a shared node once for each use, which lets it be remembered.
static double tree_cost(Arranger *self, Expr e) {
    if (!(e->flags & READS_MEMORY)) return 0;
    const double *known = map_get(&self->costs, KEY(e));
    if (known) return *known;
    take_step();
    double cost = own_cost(self, e);
    for (int i = 0; i < e->count; i++)
        cost += tree_cost(self, e->args[i]);
    map_put(&self->costs, KEY(e), arena_copy(scratch_arena(), &cost, sizeof cost));
    return cost;
}

static Expr cheaper(Arranger *self, Expr usual, Expr other) {
    return other && tree_cost(self, other) < tree_cost(self, usual) ? other : usual;
}

static bool add_cost(Expr e, void *data) {
    ((Arranger *)data)->total += own_cost(data, e);
    return e->flags & READS_MEMORY;
}

static double cost_of_run(Arranger *self, StmtList run) {
    self->total = 0;
    visit_run_nodes(run, add_cost, self);
    return self->total;
}

// Moving a shuffle down.

static Expr sink(Arranger *self, Expr e);

// A shuffle of regular loads from one base, as one load; else NULL.
static Expr sink_into_loads(Expr e) {
    Pattern first = {0}, next;
    VECTOR(int64_t) steps = {0};
    for (int i = 0; i < e->count; i++) {
        if (!is_regular_load(e->args[i], &next)) return NULL;
        if (i == 0) first = next;
        if (next.memory != first.memory || next.base != first.base) return NULL;
        for (int lane = 0; lane < next.lanes; lane++)
            PUSH(scratch_arena(), steps, next.steps[lane]);
    }
    int64_t *picked = NEW_ARRAY(scratch_arena(), int64_t, e->type.lanes);
    for (int lane = 0; lane < e->type.lanes; lane++)
        picked[lane] = steps.items[e->lanes[lane]];
    Expr offset = add(first.base, table(e->graph, with_lanes(INDEX, e->type.lanes), picked));
    return load(e->type, first.memory, offset, NULL);
}

static bool are_alike(Expr a, Expr b) {
    if (a->op != b->op || !op_is(a->op, OP_IS_PURE) || a->payload != b->payload ||
        b->type.lanes == 1 ||
        !same_type(element_of(a->args[0]->type), element_of(b->args[0]->type)))
        return false;
    // These are quick only by an amount that is the same in every lane.
    bool needs_uniform = a->op == OP_DIV || a->op == OP_MOD || a->op == OP_SHL || a->op == OP_SHR;
    return !needs_uniform || is_float(a->type) || a->args[1] == b->args[1];
}

// Operand `k` of `e`, seen as the same operation as `model`; NULL if it cannot be. One channel's
// gain of 1 or offset of 0 has been simplified away, and is put back.
static Expr operand_like(Expr model, Expr e, int k) {
    if (are_alike(model, e)) return e->args[k];
    bool has_identity = model->op == OP_ADD || model->op == OP_SUB || model->op == OP_MUL;
    if (!has_identity || !is_const(model->args[1]) || e->type.lanes == 1) return NULL;
    if (k == 0) return e;
    return model->op == OP_ADD && is_float(e->type) ? float_like(e, -0.0)
                                                    : int_like(e, model->op == OP_MUL);
}

// A shuffle of like operations, as that operation on shuffles; else NULL.
static Expr sink_into_operands(Arranger *self, Expr e) {
    Expr model = NULL, operands[3], *sources = NEW_ARRAY(scratch_arena(), Expr, e->count);
    for (int m = 0; m < e->count && m < FEW_CHANNELS && !model; m++) {
        model = e->args[m];
        for (int i = 0; i < e->count && model; i++)
            if (!are_alike(model, model) || !operand_like(model, e->args[i], 0)) model = NULL;
    }
    for (int k = 0; model && k < model->count; k++) {
        for (int i = 0; i < e->count; i++)
            sources[i] = operand_like(model, e->args[i], k);
        operands[k] = sink(self, shuffle(e->count, sources, e->type.lanes, e->lanes));
    }
    return model ? remake(model, operands) : NULL;
}

static Expr sink(Arranger *self, Expr e) {
    if (e->op != OP_SHUFFLE || e->type.lanes == 1 || (e->flags & HAS_EFFECT)) return e;
    Expr result = map_get(&self->sunk, KEY(e));
    if (result) return result;
    take_step();
    result = sink_into_loads(e);
    if (!result) result = sink_into_operands(self, e);
    // Where it makes no difference, constants are best left as constants.
    if (!result || tree_cost(self, e) < tree_cost(self, result)) result = e;
    map_put(&self->sunk, KEY(e), result);
    return result;
}

// Orders to try.

// Taking the even lanes of two registers block by block leaves the middle quarters swapped.
static Expr in_block_order(Arranger *self, Expr e) {
    int lanes = e->type.lanes, quarter = self->halving_bytes ? 8 / self->halving_bytes : lanes;
    if (self->vector_bytes != 2 * BLOCK_BYTES || lanes % (4 * quarter) != 0) return NULL;
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i + quarter * (int[]){0, 1, -1, 0}[i / quarter % 4];
    Expr swapped = sink(self, shuffle(1, &e, lanes, picks));
    return shuffle(1, &swapped, lanes, picks);
}

static Expr interleaving(int count, const Expr *phases) {
    int each = phases[0]->type.lanes, lanes = count * each;
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i % count * each + i / count;
    return shuffle(count, phases, lanes, picks);
}

static Expr in_two_phases(Arranger *self, Expr e) {
    int half = e->type.lanes / 2;
    if (!self->has_repeating_load || e->type.lanes % 2 != 0 || half < 2) return NULL;
    return interleaving(
        2, (Expr[]){sink(self, slice(e, 0, 2, half)), sink(self, slice(e, 1, 2, half))});
}

static Expr arrange(Rewriter *rewriter, Expr e) {
    Arranger *self = (Arranger *)rewriter;
    if (!(e->flags & READS_MEMORY) || e->op == OP_LOAD) return e;
    e = rewrite_operands(rewriter, e);
    if (!op_is(e->op, OP_IS_PURE) || is_bool(e->type)) return sink(self, e);
    return cheaper(self, cheaper(self, e, in_block_order(self, e)), in_two_phases(self, e));
}

// Channels that are stored apart may still be computed together, and parted last.

static const Write *plain_write(const Stmt *stmt) {
    bool is_plain = stmt->kind == STMT_STORE && stmt->store.writes.count == 1 &&
                    stmt->store.writes.items[0].value->type.lanes > 1;
    return is_plain ? &stmt->store.writes.items[0] : NULL;
}

// The values of consecutive stores, interleaved; NULL if they cannot be computed at once.
static Expr interleaved_values(const Stmt *const *stmts, int count) {
    Expr values[FEW_CHANNELS];
    for (int i = 0; i < count; i++) {
        const Write *write = plain_write(stmts[i]);
        if (!write || (write->value->flags & HAS_EFFECT)) return NULL;
        values[i] = write->value;
        if (!same_type(values[i]->type, values[0]->type)) return NULL;
    }
    for (int i = 0; i < count * count; i++)
        if (depends_on(values[i / count], plain_write(stmts[i % count])->memory)) return NULL;
    return interleaving(count, values);
}

static const Stmt *with_value(const Stmt *store, Expr value) {
    Stmt copy = *store;
    Write write = store->store.writes.items[0];
    write.value = value;
    copy.store.writes.count = copy.store.writes.capacity = 0;
    PUSH(value->graph->arena, copy.store.writes, write);
    return stmt_new(value->graph, copy);
}

static StmtList with_channels_together(Arranger *self, Graph *graph, StmtList run) {
    StmtList result = {0};
    int count = self->channels;
    for (int i = 0; i < run.count; i++) {
        Expr all =
            count && i + count <= run.count ? interleaved_values(run.items + i, count) : NULL;
        if (!all) append_stmt(graph, &result, run.items[i]);
        for (int k = 0; all && k < count; k++) {
            Expr value = slice(sink(self, all), k, count, all->type.lanes / count);
            append_stmt(graph, &result, with_value(run.items[i + k], value));
        }
        if (all) i += count - 1;
    }
    return result;
}

// As a load at `(x + a) / 2` is, when the parity of `a` is not known.
static bool interleaves_two_loads(Expr e) {
    return e->op == OP_SHUFFLE && e->count == 2 && e->args[0]->op == OP_LOAD &&
           e->args[1]->op == OP_LOAD && e->type.lanes > 2 && e->lanes[1] == e->type.lanes / 2;
}

static bool survey_load(Expr e, void *data) {
    Arranger *self = data;
    Pattern pattern;
    if (interleaves_two_loads(e)) self->has_irregular_load = self->has_repeating_load = true;
    if (is_regular_load(e, &pattern) && pattern.stride != 1) {
        self->has_irregular_load = true;
        self->has_repeating_load |= width_of(pattern.span) < pattern.lanes;
        if (pattern.stride > 1 && pattern.stride <= FEW_CHANNELS)
            self->channels = (int)pattern.stride;
        if (pattern.stride == 2) self->halving_bytes = type_bytes(e->type);
    }
    return e->flags & READS_MEMORY;
}

StmtList arrange_lanes(Graph *graph, const Target *target, StmtList run) {
    Map empty = {.arena = scratch_arena()};
    Arranger self = {{arrange, empty}, target_vector_bytes(target), .costs = empty, .sunk = empty};
    visit_run_nodes(run, survey_load, &self);
    if (!self.has_irregular_load) return run;
    StmtList candidates[] = {rewrite_run(&self.rewriter, graph, run),
                             with_channels_together(&self, graph, run)};
    for (int i = 0; i < COUNT_OF(candidates); i++)
        if (cost_of_run(&self, candidates[i]) < cost_of_run(&self, run)) run = candidates[i];
    return run;
}
