// Turning regular gathers and scatters into dense accesses and shuffles.
//
//   load [b, b+3, b+6, b+9]                becomes   a shuffle of dense loads of [b, b+9]
//   store [b, b+2, ...]; store [b+1, ...]  becomes   one dense store of the two, interleaved
//
// Loads in one run of stores that differ only in their channel share their dense loads. Nothing is
// read outside the span of what was read before.

#include "arith/build.h"
#include "arith/linear.h"
#include "lower/passes.h"

// Past this many elements for each lane, a gather reads less.
enum { SPARSEST = 8 };

// Lane i is at base + steps[i].
typedef struct Pattern {
    Expr memory, base;
    int lanes;
    int64_t *steps;
    Range span;
    int64_t stride; // Between neighbouring lanes, if that is constant; else 0.
} Pattern;

typedef struct Shuffler {
    Rewriter rewriter;
    Graph *graph;
    Map siblings; // For a memory and base: the patterns of its unmasked strided loads.
} Shuffler;

typedef VECTOR(Pattern) PatternList;

static bool find_pattern(Expr memory, Expr offset, Pattern *pattern) {
    int lanes = offset->type.lanes;
    if (lanes == 1) return false;
    Expr base = index_constant(offset->graph, 0), steps = NULL;
    for (int i = 0; i < (offset->op == OP_ADD ? 2 : 1); i++) {
        Expr part = offset->op == OP_ADD ? offset->args[i] : offset;
        if (part->op == OP_TABLE && !steps)
            steps = part;
        else if (part->op == OP_BROADCAST || is_const(part))
            base = add(base, slice(part, 0, 1, 1));
        else
            return false;
    }
    int64_t start;
    *pattern = (Pattern){memory,
                         without_constant(base, &start),
                         lanes,
                         NEW_ARRAY(scratch_arena(), int64_t, lanes),
                         {INT64_MAX, INT64_MIN},
                         0};
    for (int i = 0; i < lanes; i++) {
        int64_t step = pattern->steps[i] = start + (steps ? steps->lanes[i] : 0);
        pattern->span = range_union(pattern->span, (Range){step, step});
        if (i == 1) pattern->stride = step - pattern->steps[0];
        if (i > 1 && step - pattern->steps[i - 1] != pattern->stride) pattern->stride = 0;
    }
    return pattern->span.max - pattern->span.min < (int64_t)SPARSEST * lanes;
}

static int width_of(Range span) {
    return (int)(span.max - span.min + 1);
}

// For each element of the span, the lane that it belongs to, or `lanes` for none. NULL if two lanes
// share an element.
static int64_t *lanes_by_element(const Pattern *pattern) {
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, width_of(pattern->span));
    for (int i = 0; i < width_of(pattern->span); i++)
        picks[i] = pattern->lanes;
    for (int lane = 0; lane < pattern->lanes; lane++) {
        int64_t *pick = &picks[pattern->steps[lane] - pattern->span.min];
        if (*pick != pattern->lanes) return NULL;
        *pick = lane;
    }
    return picks;
}

// Loads.

static uint64_t sibling_key(const Pattern *pattern) {
    return (uint64_t)pattern->memory->id << 32 | pattern->base->id;
}

static bool note_load(Expr e, void *data) {
    Shuffler *self = data;
    Pattern pattern;
    if (e->op == OP_LOAD && e->count == 2 && find_pattern(e->args[0], e->args[1], &pattern) &&
        pattern.stride > 1) {
        PatternList *list = map_get(&self->siblings, sibling_key(&pattern));
        if (!list)
            map_put(&self->siblings, sibling_key(&pattern),
                    list = NEW(scratch_arena(), PatternList));
        PUSH(scratch_arena(), *list, pattern);
    }
    return e->flags & READS_MEMORY;
}

// The span to load: that of all the siblings in the same `stride` consecutive channels.
static Range shared_span(const Shuffler *self, const Pattern *pattern) {
    const PatternList *list = map_get(&self->siblings, sibling_key(pattern));
    Range span = pattern->span;
    if (!list || pattern->stride <= 1) return span;
    int64_t origin = span.min;
    FOR_EACH (other, *list)
        if (other->stride == pattern->stride) origin = lesser(origin, other->span.min);
    int64_t cell = floor_div(span.min - origin, pattern->stride);
    FOR_EACH (other, *list)
        if (other->stride == pattern->stride && other->lanes == pattern->lanes &&
            floor_div(other->span.min - origin, pattern->stride) == cell)
            span = range_union(span, other->span);
    return span;
}

// The span is covered by whole vectors, the last of them moved back to end where it does.
static Expr dense_load(Expr e, const Pattern *pattern, Range span) {
    int width = width_of(span), piece = (int)lesser(width, pattern->lanes),
        count = (width + piece - 1) / piece;
    Expr *pieces = NEW_ARRAY(scratch_arena(), Expr, count);
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, pattern->lanes);
    for (int i = 0; i < count; i++) {
        int64_t start = span.min + lesser((int64_t)i * piece, width - piece);
        pieces[i] =
            load(with_lanes(e->type, piece), pattern->memory, plus(pattern->base, start), NULL);
    }
    for (int lane = 0; lane < pattern->lanes; lane++) {
        int64_t place = pattern->steps[lane] - span.min;
        picks[lane] = place + (place / piece == count - 1 ? count * piece - width : 0);
    }
    return shuffle(count, pieces, pattern->lanes, picks);
}

static Expr masked_dense_load(Expr e, const Pattern *pattern) {
    if (pattern->stride != 1 && pattern->stride != -1) return e;
    int first = pattern->stride == 1 ? 0 : pattern->lanes - 1, step = (int)pattern->stride;
    Expr mask = slice(e->args[2], first, step, pattern->lanes);
    Expr dense = load(e->type, pattern->memory, plus(pattern->base, pattern->span.min), mask);
    return slice(dense, first, step, pattern->lanes);
}

static Expr densify(Rewriter *rewriter, Expr e) {
    if (!(e->flags & READS_MEMORY)) return e;
    e = rewrite_operands(rewriter, e);
    Pattern pattern;
    if (e->op != OP_LOAD || !find_pattern(e->args[0], e->args[1], &pattern)) return e;
    if (e->count > 2) return masked_dense_load(e, &pattern);
    return dense_load(e, &pattern, shared_span((Shuffler *)rewriter, &pattern));
}

// Stores.

// A write whose lanes are some order of consecutive elements, as a dense one.
static Write dense_write(Write write, const Pattern *pattern) {
    int64_t *picks = width_of(pattern->span) == pattern->lanes ? lanes_by_element(pattern) : NULL;
    if (!picks) return write;
    return (Write){write.memory, plus(pattern->base, pattern->span.min),
                   shuffle(1, &write.value, pattern->lanes, picks),
                   write.mask ? shuffle(1, &write.mask, pattern->lanes, picks) : NULL};
}

typedef struct Hazard {
    const Write *write;
    bool found;
} Hazard;

static bool find_hazard(Expr e, void *data) {
    Hazard *hazard = data;
    hazard->found |=
        (e->flags & HAS_EFFECT) || (e->op == OP_LOAD && e->args[0] == hazard->write->memory &&
                                    e->args[1] != hazard->write->offset);
    return !hazard->found && (e->symbols & hazard->write->memory->symbols);
}

// Whether a store may change places with others that write different elements of its memory.
static bool is_self_contained(const Stmt *stmt, Pattern *pattern) {
    if (stmt->kind != STMT_STORE || stmt->store.writes.count != 1) return false;
    Hazard hazard = {&stmt->store.writes.items[0], false};
    if (!find_pattern(hazard.write->memory, hazard.write->offset, pattern) ||
        width_of(pattern->span) == pattern->lanes)
        return false;
    visit_stmt_nodes(stmt, &(Map){.arena = scratch_arena()}, find_hazard, &hazard);
    return !hazard.found;
}

static Expr concatenate(ExprList vectors, int lanes) {
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i;
    return shuffle(vectors.count, vectors.items, lanes, picks);
}

// The fewest stores, from the first on, that fill a span between them, as one store; else NULL.
static const Stmt *interleave(const Stmt *const *stmts, int available, int *taken) {
    Pattern all = {0}, next;
    ExprList values = {0}, masks = {0};
    VECTOR(int64_t) steps = {0};
    bool is_masked = false;
    for (int i = 0; i < available && i < 4 * SPARSEST && is_self_contained(stmts[i], &next); i++) {
        const Write *write = &stmts[i]->store.writes.items[0];
        if (i == 0) all = next;
        if (next.memory != all.memory || next.base != all.base) return NULL;
        for (int lane = 0; lane < next.lanes; lane++)
            PUSH(scratch_arena(), steps, next.steps[lane]);
        Expr every_lane = broadcast(bool_constant(all.base->graph, true), next.lanes);
        PUSH(scratch_arena(), values, write->value);
        PUSH(scratch_arena(), masks, write->mask ? write->mask : every_lane);
        is_masked |= write->mask != NULL;
        all = (Pattern){
            all.memory, all.base, steps.count, steps.items, range_union(all.span, next.span), 0};
        if (all.span.max - all.span.min + 1 != all.lanes || !lanes_by_element(&all)) continue;

        Write joined = {all.memory, NULL, concatenate(values, all.lanes),
                        is_masked ? concatenate(masks, all.lanes) : NULL};
        Stmt store = {STMT_STORE, .store.is_streaming = stmts[0]->store.is_streaming};
        PUSH(all.base->graph->arena, store.store.writes, dense_write(joined, &all));
        *taken = i + 1;
        return stmt_new(all.base->graph, store);
    }
    return NULL;
}

static Expr densify_operand(Expr operand, void *rewriter) {
    return rewrite(rewriter, operand);
}

static Shuffler shuffler_new(Graph *graph) {
    Map empty = {.arena = scratch_arena()};
    return (Shuffler){{densify, empty}, graph, empty};
}

static void select_in_run(Graph *graph, const Stmt *const *stores, int count, StmtList *into) {
    Shuffler self = shuffler_new(graph);
    Map seen = {.arena = scratch_arena()};
    for (int i = 0; i < count; i++)
        visit_stmt_nodes(stores[i], &seen, note_load, &self);
    for (int i = 0, taken = 1; i < count; i += taken, taken = 1) {
        const Stmt *joined = interleave(stores + i, count - i, &taken);
        const Stmt *stmt = map_operands(graph, joined ? joined : stores[i], densify_operand, &self);
        FOR_EACH (write, stmt->store.writes) { // Its own copy, which nothing else has seen.
            Pattern pattern;
            if (find_pattern(write->memory, write->offset, &pattern))
                *write = dense_write(*write, &pattern);
        }
        append_stmt(graph, into, stmt);
    }
}

static const Stmt *select_in(const Stmt *stmt, void *data) {
    Graph *graph = data;
    if (stmt->kind != STMT_BLOCK && stmt->kind != STMT_STORE) {
        Shuffler self = shuffler_new(graph);
        stmt = map_children(graph, stmt, select_in, graph);
        return stmt ? map_operands(graph, stmt, densify_operand, &self) : NULL;
    }
    StmtList stmts = {0}, result = {0};
    append_stmt(graph, &stmts, stmt);
    for (int start = 0, end = 0; start < stmts.count; start = end) {
        while (end < stmts.count && stmts.items[end]->kind == STMT_STORE)
            end++;
        if (end > start)
            select_in_run(graph, stmts.items + start, end - start, &result);
        else
            append_stmt(graph, &result, select_in(stmts.items[end++], graph));
    }
    return block_of(graph, result);
}

const Stmt *select_shuffles(const Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return body ? select_in(body, program->graph) : NULL;
}
