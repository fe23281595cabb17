// Joining scatters that fill a span between them into one dense store.
//
//   store [b, b+2, ...]; store [b+1, b+3, ...]   becomes   one store of the two, interleaved

#include "arith/build.h"
#include "arith/range.h"
#include "base/error.h"
#include "lower/access/patterns.h"

enum { MOST_JOINED = 32 };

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

// Whether a store may change places with others that write different elements of one of
// its memories.
static bool is_self_contained(const Stmt *stmt, int slot, Pattern *pattern) {
    Hazard hazard = {&stmt->store.writes.items[slot], false};
    FOR_EACH (other, stmt->store.writes)
        if (other != hazard.write && other->memory == hazard.write->memory) return false;
    if (!find_any_pattern(hazard.write->memory, hazard.write->offset, pattern) ||
        pattern->span.max - pattern->span.min >= (int64_t)MOST_JOINED * pattern->lanes ||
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

// Joins one write of each of the fewest stores, from the first on, that fill a span between them.
// Returns how many those are, or 0.
static int interleave_slot(const Stmt *const *stmts, int available, int slot, Write *into) {
    Pattern all = {0}, next;
    ExprList values = {0}, masks = {0};
    VECTOR(int64_t) steps = {0};
    bool is_masked = false;
    for (int i = 0; i < available && is_self_contained(stmts[i], slot, &next); i++) {
        const Write *write = &stmts[i]->store.writes.items[slot];
        if (i == 0) all = next;
        if (next.memory != all.memory || next.base != all.base) return 0;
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
        *into = dense_write(joined, &all);
        return i + 1;
    }
    return 0;
}

// Those stores as one, if each element of a tuple takes the same ones; else NULL.
static const Stmt *interleave(Graph *graph, const Stmt *const *stmts, int available, int *taken) {
    int alike = 0, count = 0;
    while (alike < available && alike < MOST_JOINED && stmts[alike]->kind == STMT_STORE &&
           stmts[alike]->store.writes.count == stmts[0]->store.writes.count)
        alike++;
    if (alike == 0) return NULL;
    Stmt store = {.kind = STMT_STORE};
    for (int slot = 0; slot < stmts[0]->store.writes.count; slot++) {
        Write joined;
        int used = interleave_slot(stmts, alike, slot, &joined);
        if (used == 0 || (slot > 0 && used != count)) return NULL;
        count = used;
        PUSH(graph->arena, store.store.writes, joined);
    }
    *taken = count;
    return stmt_new(graph, store);
}

static const Stmt *with_dense_writes(Graph *graph, const Stmt *stmt) {
    if (stmt->kind != STMT_STORE) return stmt;
    Stmt copy = *stmt;
    copy.store.writes.count = copy.store.writes.capacity = 0;
    FOR_EACH (write, stmt->store.writes) {
        Pattern pattern;
        bool is_regular = find_pattern(write->memory, write->offset, &pattern);
        Write dense = is_regular ? dense_write(*write, &pattern) : *write;
        PUSH(graph->arena, copy.store.writes, dense);
    }
    return stmt_new(graph, copy);
}

StmtList interleave_stores(Graph *graph, const Target *target, StmtList run) {
    (void)target;
    StmtList result = {0};
    for (int i = 0, taken = 1; i < run.count; i += taken, taken = 1) {
        const Stmt *joined = interleave(graph, run.items + i, run.count - i, &taken);
        append_stmt(graph, &result, joined ? joined : with_dense_writes(graph, run.items[i]));
    }
    return result;
}
