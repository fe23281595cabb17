// Sharing work among the gathers of a run whose offsets differ by a scalar.
//
//   load [v + a], load [v + a + 1]   become   a pair of elements for each lane, transposed
//   load [v + b]                     reuses the lanes of v + a, once they are extracted
//
// Transposing a tile, interpolating in a table and sampling a pixel's channels all come to this.
// Nothing is read outside the span of what each lane read before.

#include <stdlib.h>

#include "arith/build.h"
#include "arith/linear.h"
#include "base/error.h"
#include "lower/access/patterns.h"

enum { LONGEST_WORD = 16 }; // In bytes.

// Gathers from one memory whose offsets differ by constants.
typedef struct Family {
    VECTOR(int64_t) steps; // Sorted, once all are known.
    bool is_sorted;
} Family;

// offset = vector + base + step
typedef struct Parts {
    Expr vector, base;
    int64_t step;
} Parts;

typedef struct Merger {
    Rewriter rewriter;
    const Target *target;
    StmtList run;
    Map families; // By memory, vector and base.
    Map leaders;  // By vector: the first offset that has it.
} Merger;

static void add_part(Parts *parts, Expr e, int *budget) {
    if (e->op == OP_BROADCAST || is_const(e)) {
        parts->base = add(parts->base, slice(e, 0, 1, 1));
    } else if (e->op == OP_TABLE) {
        parts->base = plus(parts->base, e->lanes[0]);
        parts->vector = add(parts->vector, plus(e, -e->lanes[0]));
    } else if (e->op == OP_ADD && --*budget >= 0) {
        add_part(parts, e->args[0], budget);
        add_part(parts, e->args[1], budget);
    } else {
        parts->vector = add(parts->vector, e);
    }
}

static Parts parts_of(Expr offset) {
    Parts parts = {int_like(offset, 0), index_constant(offset->graph, 0), 0};
    add_part(&parts, offset, &(int){OFFSET_BUDGET});
    parts.base = without_constant(parts.base, &parts.step);
    return parts;
}

static Expr compute_lane(Expr e, int lane, int *budget) {
    if (e->op == OP_BROADCAST || e->op == OP_TABLE || is_const(e)) return slice(e, lane, 1, 1);
    if ((e->op != OP_ADD && e->op != OP_MUL && e->op != OP_SCALE) || --*budget < 0) return NULL;
    Expr a = compute_lane(e->args[0], lane, budget);
    Expr b = a ? compute_lane(e->args[1], lane, budget) : NULL;
    return b ? binary(e->op, a, b) : NULL;
}

// One lane as scalar arithmetic, if the lanes are evenly spaced or known; else NULL.
static Expr computed_lane(Expr e, int lane) {
    return compute_lane(e, lane, &(int){OFFSET_BUDGET});
}

// Lanes that lie in memory as int32s are quicker to read one by one than to extract.
static Expr stored_lane(Expr e, int lane) {
    Expr stored = e->op == OP_CAST && is_index(e->type) ? e->args[0] : e;
    if (stored->op != OP_LOAD || stored->count > 2 || stored->args[1]->type.lanes > 1 ||
        !same_type(element_of(stored->type), INT(32)))
        return slice(e, lane, 1, 1);
    return load(INT(32), stored->args[0], plus(stored->args[1], lane), NULL);
}

static bool find_data(Expr e, void *found) {
    *(bool *)found |= e->type.lanes > 1 && !is_index(e->type) && !is_bool(e->type);
    return !*(bool *)found && e->type.lanes > 1;
}

// Coordinates that are clamped, but come from no data, are a border: there small code is best.
static bool is_hot(Expr offset) {
    bool has_data = false;
    visit_nodes(offset, &(Map){.arena = scratch_arena()}, find_data, &has_data);
    return has_data || computed_lane(offset, 0);
}

// A store in the run might change where later loads go.
static bool is_steady(const Merger *self, Expr offset) {
    FOR_EACH (stmt, self->run)
        for (int i = 0; (*stmt)->kind == STMT_STORE && i < (*stmt)->store.writes.count; i++)
            if (depends_on(offset, (*stmt)->store.writes.items[i].memory)) return false;
    return !(offset->flags & HAS_EFFECT);
}

static bool is_gather(Expr e) {
    return e->op == OP_LOAD && e->count == 2 && e->args[1]->type.lanes > 1 &&
           e->type.lanes <= MOST_GATHERED_LANES;
}

static Family *family_of(Merger *self, Expr memory, Parts parts) {
    const Expr key[] = {memory, parts.vector, parts.base};
    Expr node = raw_node(OP_ELEMENT, BOOL, COUNT_OF(key), key);
    Family *family = map_get(&self->families, KEY(node));
    if (!family) map_put(&self->families, KEY(node), family = NEW(scratch_arena(), Family));
    return family;
}

static bool enlist(Expr e, void *data) {
    Merger *self = data;
    if (is_gather(e) && is_hot(e->args[1]) && is_steady(self, e->args[1])) {
        Parts parts = parts_of(e->args[1]);
        Family *family = family_of(self, e->args[0], parts);
        PUSH(scratch_arena(), family->steps, parts.step);
        if (!map_get(&self->leaders, KEY(parts.vector)))
            map_put(&self->leaders, KEY(parts.vector), e->args[1]);
    }
    return e->flags & READS_MEMORY;
}

static int compare_steps(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

// The steps around one, among which no more than one element in a row goes unread.
static Range cluster_of(Family *family, int64_t step) {
    if (!family->is_sorted)
        qsort(family->steps.items, (size_t)family->steps.count, sizeof step, compare_steps);
    family->is_sorted = true;
    Range cluster = {family->steps.items[0], family->steps.items[0]};
    FOR_EACH (next, family->steps) {
        if (*next > cluster.max + 2 && cluster.max >= step) break;
        if (*next > cluster.max + 2) cluster.min = *next;
        cluster.max = *next;
    }
    return cluster;
}

// Words are a power of two long and follow each other, the last moved back to end with the cluster.
static Range word_of(Range cluster, int64_t step, Type type) {
    int64_t most = lesser(cluster.max - cluster.min + 1, LONGEST_WORD / type_bytes(type));
    int64_t length = is_bool(type) ? 1 : (int64_t)1 << (63 - __builtin_clzll((uint64_t)most));
    int64_t start = lesser(step - (step - cluster.min) % length, cluster.max - length + 1);
    return (Range){start, start + length - 1};
}

// AMD's gather instructions are slower than the loads that they stand for.
static bool gathers_well(const Target *target, Expr e) {
    return e->type.bits >= 32 && target_implies(target, FEATURE_AVX2) &&
           target->tune < TUNE_ZNVER1 && !computed_lane(e->args[1], 0);
}

static bool is_widened_from_short(Expr e) {
    return e->op == OP_CAST && is_integer(e->args[0]->type) && e->args[0]->type.bits <= 16;
}

static Expr merge(Rewriter *rewriter, Expr e) {
    Merger *self = (Merger *)rewriter;
    if (!(e->flags & READS_MEMORY)) return e;
    if (!is_gather(e)) return rewrite_operands(rewriter, e);
    Parts parts = parts_of(e->args[1]);
    Family *family = family_of(self, e->args[0], parts);
    if (family->steps.count == 0) return rewrite_operands(rewriter, e);
    Range word = word_of(cluster_of(family, parts.step), parts.step, e->type);
    int length = width_of(word), lanes = e->type.lanes;
    if (length == 1 && gathers_well(self->target, e)) return rewrite_operands(rewriter, e);

    // Index lanes may be narrow, so only a whole offset is sure to fit in them. Short data is
    // quicker to extract as it is.
    bool is_short = is_widened_from_short(parts.vector);
    Expr leader = is_short ? parts.vector : map_get(&self->leaders, KEY(parts.vector));
    Parts led = parts_of(leader);
    Expr distance = rewrite(rewriter, plus(sub(parts.base, led.base), word.min - led.step));
    leader = rewrite(rewriter, is_short ? leader->args[0] : leader);
    Expr *words = NEW_ARRAY(scratch_arena(), Expr, lanes);
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, lanes);
    for (int lane = 0; lane < lanes; lane++) {
        Expr start = is_short ? NULL : computed_lane(leader, lane);
        if (!start) start = cast(INDEX, stored_lane(leader, lane));
        words[lane] = load(with_lanes(e->type, length), e->args[0], add(start, distance), NULL);
        picks[lane] = (int64_t)lane * length + parts.step - word.min;
    }
    return shuffle(lanes, words, lanes, picks);
}

// A strided scatter needs no vector of addresses.
static const Stmt *scatter_by_lane(Graph *graph, const Stmt *stmt) {
    if (stmt->kind != STMT_STORE) return stmt;
    Stmt copy = *stmt;
    copy.store.writes.count = copy.store.writes.capacity = 0;
    FOR_EACH (write, stmt->store.writes) {
        int lanes = write->offset->type.lanes;
        bool is_strided = lanes > 1 && lanes <= MOST_GATHERED_LANES && !write->mask &&
                          computed_lane(write->offset, 0);
        if (!is_strided) PUSH(graph->arena, copy.store.writes, *write);
        for (int lane = 0; is_strided && lane < lanes; lane++) {
            Write one = {write->memory, computed_lane(write->offset, lane),
                         slice(write->value, lane, 1, 1), NULL};
            PUSH(graph->arena, copy.store.writes, one);
        }
    }
    return stmt_new(graph, copy);
}

StmtList merge_gathers(Graph *graph, const Target *target, StmtList run) {
    Map empty = {.arena = scratch_arena()};
    Merger self = {{merge, empty}, target, run, empty, empty};
    visit_run_nodes(run, enlist, &self);
    if (self.leaders.count) run = rewrite_run(&self.rewriter, graph, run);
    FOR_EACH (stmt, run)
        *stmt = scatter_by_lane(graph, *stmt);
    return run;
}
