// Turning regular gathers into dense loads and shuffles.
//
//   load [b, b+3, b+6, b+9]   becomes   a shuffle of dense loads of [b, b+9]
//
// Loads in one run that differ only in their channel share their dense loads. Nothing is read
// outside the span of what was read before.

#include "arith/build.h"
#include "arith/range.h"
#include "base/error.h"
#include "lower/access/patterns.h"

typedef struct Shuffler {
    Rewriter rewriter;
    Map siblings; // For a memory and base: the patterns of its unmasked strided loads.
} Shuffler;

typedef VECTOR(Pattern) PatternList;

static uint64_t sibling_key(const Pattern *pattern) {
    return (uint64_t)pattern->memory->id << 32 | pattern->base->id;
}

// The stride, if the lanes were put in order; 0 if they are not evenly spaced.
static int64_t spacing_of(const Pattern *pattern) {
    int64_t spacing = 0;
    for (int lane = 0; lane < pattern->lanes; lane++)
        spacing = gcd(spacing, pattern->steps[lane] - pattern->span.min);
    return spacing * (pattern->lanes - 1) == width_of(pattern->span) - 1 ? spacing : 0;
}

static bool note_load(Expr e, void *data) {
    Shuffler *self = data;
    Pattern pattern;
    if (is_regular_load(e, &pattern) && spacing_of(&pattern) > 1) {
        PatternList *list = map_get(&self->siblings, sibling_key(&pattern));
        if (!list)
            map_put(&self->siblings, sibling_key(&pattern),
                    list = NEW(scratch_arena(), PatternList));
        PUSH(scratch_arena(), *list, pattern);
    }
    return e->flags & READS_MEMORY;
}

// The span to load: that of all the siblings in the same run of consecutive channels.
static Range shared_span(const Shuffler *self, const Pattern *pattern) {
    const PatternList *list = map_get(&self->siblings, sibling_key(pattern));
    Range span = pattern->span;
    int64_t spacing = spacing_of(pattern), origin = span.min;
    if (!list || spacing <= 1) return span;
    FOR_EACH (other, *list)
        if (spacing_of(other) == spacing) origin = lesser(origin, other->span.min);
    int64_t cell = floor_div(span.min - origin, spacing);
    FOR_EACH (other, *list)
        if (spacing_of(other) == spacing && other->lanes == pattern->lanes &&
            floor_div(other->span.min - origin, spacing) == cell)
            span = range_union(span, other->span);
    return span;
}

// Of pieces that follow each other, the last moved back to end where the span does.
static int64_t start_of_piece(Range span, int piece, int64_t step) {
    return lesser(step - (step - span.min) % piece, span.max - piece + 1);
}

// The start of one piece that holds the whole of a lane's block, if it can be found.
static int64_t piece_for_lane(const Pattern *pattern, Range span, int piece, int lane, int block) {
    Range steps = {INT64_MAX, INT64_MIN};
    for (int i = lane - lane % block; i < lesser(lane - lane % block + block, pattern->lanes); i++)
        steps = range_union(steps, (Range){pattern->steps[i], pattern->steps[i]});
    int64_t start = start_of_piece(span, piece, steps.max);
    return start <= steps.min ? start : start_of_piece(span, piece, pattern->steps[lane]);
}

static Expr dense_load(Expr e, const Pattern *pattern, Range span) {
    int piece = (int)lesser(width_of(span), pattern->lanes);
    if (piece < pattern->lanes) piece = 1 << (31 - __builtin_clz((unsigned)piece));
    Expr *pieces = NEW_ARRAY(scratch_arena(), Expr, width_of(span) / piece + 1);
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, pattern->lanes);
    int count = (width_of(span) + piece - 1) / piece;
    for (int i = 0; i < count; i++) {
        int64_t start = start_of_piece(span, piece, span.min + (int64_t)i * piece);
        pieces[i] =
            load(with_lanes(e->type, piece), pattern->memory, plus(pattern->base, start), NULL);
    }
    for (int lane = 0; lane < pattern->lanes; lane++) {
        int64_t start =
            piece_for_lane(pattern, span, piece, lane, BLOCK_BYTES / type_bytes(e->type));
        int64_t number = (start - span.min + piece - 1) / piece;
        picks[lane] = number * piece + pattern->steps[lane] - start;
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

StmtList make_loads_dense(Graph *graph, const Target *target, StmtList run) {
    (void)target;
    Map empty = {.arena = scratch_arena()};
    Shuffler self = {{densify, empty}, empty};
    visit_run_nodes(run, note_load, &self);
    return rewrite_run(&self.rewriter, graph, run);
}
