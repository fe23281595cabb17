// Sliding windows: compute only the part of a producer that the last iteration did not.
//
//   for y: produce rows [y-1, y+1]   becomes   for y: produce rows [y == first ? y-1 : y+1, y+1]
//
// When everything computed in a loop advances at a constant rate, the loop starts early instead,
// and fills the windows a step at a time. Then every iteration is alike, and along a chain of
// stencils each window is only as deep as its own consumer reaches.
//
// A loop of a Func that slides runs only over that Func's new rows. A window inside it resumes
// where the last run of the loop left off. Filling it afresh would double the work at each depth.
//
// Runs after a level's regions are inferred, and before the loops inside them are made.

#include "arith/build.h"
#include "arith/prove.h"
#include "arith/solve.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

// More than this, and the early iterations cost more than they save.
enum { LONGEST_WARM_UP = 1024 };

// A window that moves down is handled as its mirror image, which moves up.
typedef struct Slide {
    Level *loop;
    int dimension;
    bool is_mirrored;
    Interval window;
    bool is_tiled; // Its windows do not overlap, though those of a loop around it may.
} Slide;

typedef VECTOR(Slide) SlideList;

static Interval mirrored_if(bool is_mirrored, Interval a) {
    return is_mirrored ? between(times(a.max, -1), times(a.min, -1)) : a;
}

static Expr one_step_before(Expr e, Expr variable) {
    return substitute(e, variable, plus(variable, -1));
}

static bool only_rises(Expr e, Expr variable) {
    return never_falls(e, 1, variable) || prove_at_most(one_step_before(e, variable), e);
}

static bool moves_with(Interval interval, Expr variable) {
    return depends_on(interval.min, variable) || depends_on(interval.max, variable);
}

static bool is_pure_throughout(const Array *array, int dimension) {
    FOR_EACH (definition, array->definitions)
        if (!(*definition)->variables.items[dimension]) return false;
    return true;
}

// Whether a guard can only cut a loop short, and never skip an iteration before one that runs.
static bool only_ends(Expr guard, Expr variable) {
    Rewriter remover = hint_remover();
    Solution solution;
    return !depends_on(guard, variable) ||
           (guard->depth == variable->depth &&
            solve(rewrite(&remover, guard), variable, INDEX_64, &solution) && solution.is_exact &&
            !solution.interval.min);
}

static bool skips_only_the_end(const Level *level, Expr variable) {
    FOR_EACH (guard, level->guards)
        if (!only_ends(*guard, variable)) return false;
    return !depends_on(level->nest->production->is_needed, variable);
}

// A hit in the cache skips a memoized Func, and whatever is there only for its sake.
static bool may_skip_productions(const Level *level) {
    FOR_EACH (production, level->productions)
        if (requests((*production)->array, IS_MEMOIZED)) return true;
    return false;
}

// Whether each iteration of `loop` reaches the production in the same way as the one before.
static bool repeats_alike(const Production *production, const Level *loop) {
    Expr variable = loop->variable;
    if (depends_on(production->is_needed, variable)) return false;
    for (const Level *level = production->level;; level = level->outer) {
        if (!skips_only_the_end(level, variable)) return false;
        FOR_EACH (guest, level->guests)
            if (!skips_only_the_end(*guest, variable)) return false;
        if (level == loop) return true;
        if (iterates(level) && moves_with(level->range, variable)) return false;
        if (level->outer->nest != level->nest && may_skip_productions(level->outer)) return false;
    }
}

// Wrong values must not be left for a later iteration.
static bool is_all_right(const Production *production, const Slide *slide) {
    for (const Level *level = production->level; level != slide->loop;) {
        level = level->outer;
        const Served *served = served_at(level, production->array);
        for (int d = 0; served && d < production->array->rank; d++) {
            Expr limit = mirrored_if(slide->is_mirrored, served->box[d]).max;
            if (d == slide->dimension ? !prove_at_most(slide->window.max, limit)
                                      : moves_with(served->box[d], slide->loop->variable))
                return false;
        }
    }
    return true;
}

// A window slides along a loop when exactly one of its dimensions moves with that loop and with no
// loop inside it, and only one way.
static bool find_slide(const Production *production, Level *loop, Slide *slide) {
    int dimension = -1;
    for (int d = 0; d < production->array->rank; d++) {
        if (!moves_with(production->region[d], loop->variable)) continue;
        if (dimension >= 0) return false;
        dimension = d;
    }
    if (dimension < 0 || loop->warm_up || !is_pure_throughout(production->array, dimension) ||
        !repeats_alike(production, loop))
        return false;
    Interval window = production->region[dimension];
    if (window.min->depth > loop->depth || window.max->depth > loop->depth) return false;
    for (int mirrored = 0; mirrored < 2; mirrored++) {
        *slide = (Slide){loop, dimension, mirrored, mirrored_if(mirrored, window), false};
        if (only_rises(slide->window.min, loop->variable) &&
            only_rises(slide->window.max, loop->variable))
            return is_all_right(production, slide);
    }
    return false;
}

// Only a last iteration that is shifted inwards makes tiles overlap, and that is not worth saving.
static bool are_tiles(const Slide *slide) {
    Rewriter assumer = likely_assumer();
    Interval usual =
        between(rewrite(&assumer, slide->window.min), rewrite(&assumer, slide->window.max));
    return prove_at_most(plus(one_step_before(usual.max, slide->loop->variable), 1), usual.min);
}

// Innermost first.
static SlideList find_slides(const Production *production) {
    SlideList slides = {0};
    for (Level *loop = production->level; loop != production->storage->level; loop = loop->outer) {
        Slide slide;
        if (!iterates(loop)) continue;
        if (!find_slide(production, loop, &slide)) break;
        slide.is_tiled = are_tiles(&slide);
        PUSH(scratch_arena(), slides, slide);
    }
    return slides;
}

static bool any_overlaps(SlideList slides) {
    FOR_EACH (slide, slides)
        if (!slide->is_tiled) return true;
    return false;
}

static void record(Production *production, const Slide *slide, Interval computed) {
    production->region[slide->dimension] = mirrored_if(slide->is_mirrored, computed);
    production->slid_dimensions |= 1U << slide->dimension;
    production->slides_along = slide->loop;
    production->window_dimension = slide->dimension;
    production->window_extent = interval_extent(slide->window);
}

// Whether each iteration of the level does a fixed, and so probably small, amount of work.
static bool is_tight(const Level *level) {
    for (level = level->inner; level; level = level->inner)
        if (!is_const(interval_extent(level->range))) return false;
    return true;
}

static bool leaves_no_gaps(Interval window, Expr variable) {
    return prove_at_most(window.min, plus(one_step_before(window.max, variable), 1));
}

// `window` is in terms of `variable`, which now takes some `values` and was `first` at first. The
// hint has the first iteration peeled off, after which the others are simple.
static Interval new_part(const Level *level, Interval window, Expr variable, Interval values,
                         Expr first) {
    Expr fresh = maximum(window.min, plus(one_step_before(window.max, variable), 1));
    if (is_tight(level)) fresh = unary(OP_LIKELY, fresh);
    Expr min = choose(at_most(variable, first), window.min, fresh);
    return between(substitute(min, variable, values.min),
                   substitute(window.max, variable, values.max));
}

static void slide_by_cases(Production *production, const Slide *slide) {
    Expr variable = slide->loop->variable;
    record(production, slide,
           new_part(production->level, slide->window, variable, between(variable, variable),
                    slide->loop->range.min));
}

// For a window that slides along one loop alone.
static void record_start(Production *production, const Slide *slide) {
    const Level *loop = slide->loop;
    if (!slide->is_mirrored && leaves_no_gaps(slide->window, loop->variable))
        production->start = substitute(slide->window.min, loop->variable, loop->range.min);
}

// Resuming.

static bool is_steady(Box box, int count, int except, const Level *loop) {
    for (int d = 0; d < count; d++)
        if (d != except && (box[d].min->depth >= loop->depth || box[d].max->depth >= loop->depth))
            return false;
    return true;
}

// Whether the loops of the nest, from its outermost to this one, go through a dimension in order:
// they are its own loop, or the outer loop of its split, or that and then the inner one.
static bool steps_through(const Level *level, int dimension) {
    const Stage *stage = level->nest->schedule;
    int whole = 0;
    while (stage->variables.items[whole].kind != VARIABLE_PURE ||
           stage->variables.items[whole].slot != dimension)
        whole++;
    int loops[] = {whole, -1, -1}, found = 0;
    FOR_EACH (split, stage->splits) {
        if (split->is_fuse || split->whole != whole) continue;
        loops[0] = split->outer;
        loops[1] = split->inner;
    }
    for (const Level *each = level->nest->outermost;; each = each->inner) {
        bool is_next = each->loop->variable == loops[found];
        found += is_next;
        if ((iterates(each) && (!is_next || each->loop->kind != LOOP_SERIAL)) ||
            may_skip_productions(each))
            return false;
        // The guard of the split's tail skips only what is beyond the region.
        FOR_EACH (guard, each->guards)
            if (!is_next || !iterates(each) || !depends_on(*guard, each->variable)) return false;
        if (each == level) return is_next;
    }
}

// Whether the level's iterations, in all the productions of its own Func, are that Func's
// coordinates from its `start` up, with nothing else changing.
static bool continues_a_slide(const Level *level) {
    const Nest *nest = level->nest;
    const Production *owner = nest ? nest->production : NULL;
    if (!owner || !owner->start || owner->array->definitions.count > 1 || nest->is_fused ||
        nest->schedule->specializations.count || nest != owner->stages.items[0] ||
        requests(owner->array, IS_ASYNC | IS_MEMOIZED) || may_skip_productions(owner->level))
        return false;
    return steps_through(level, owner->window_dimension) &&
           is_steady(level->box, owner->array->rank, owner->window_dimension, owner->slides_along);
}

// `region` is what is needed of the production for some rows of the level's Func, whose ends are
// symbols. The slide's window is that for the last of them alone.
static bool find_resumption(const Production *production, Box region, Interval rows, Slide *slide) {
    const Array *array = production->array;
    Level *loop = production->level->nest->production->slides_along;
    Expr row = rows.max;
    int d = 0;
    while (d < array->rank && !moves_with(region[d], row))
        d++;
    if (d == array->rank || production->storage->level->depth >= loop->depth ||
        !is_steady(region, array->rank, d, loop) || !is_pure_throughout(array, d) ||
        production->is_needed->depth >= loop->depth || requests(array, IS_ASYNC | IS_MEMOIZED))
        return false;
    // An extent that is rounded up, say, has one row reach further than all of them together. What
    // is computed out there is made from nothing, and must not be left for a later row.
    Interval needed = region[d];
    if (depends_on(needed.max, rows.min) || depends_on(needed.min, rows.max)) return false;
    Interval window = between(substitute(needed.min, rows.min, row), needed.max);
    *slide = (Slide){loop, d, false, window, false};
    Expr zero = int_like(row, 0);
    Interval rest = between(substitute(window.min, row, zero), substitute(window.max, row, zero));
    return is_steady(&rest, 1, -1, loop) && only_rises(window.min, row) &&
           only_rises(window.max, row) &&
           !prove_at_most(plus(one_step_before(window.max, row), 1), window.min);
}

static void resume(Production *production, const Slide *slide, Expr row) {
    const Level *level = production->level;
    const Production *owner = level->nest->production;
    Interval rows = level->box[owner->window_dimension];
    Interval computed = new_part(level, slide->window, row, rows, owner->start);
    record(production, slide, computed);
    production->window_extent =
        interval_extent(between(substitute(slide->window.min, row, rows.min), computed.max));
    if (leaves_no_gaps(slide->window, row))
        production->start = substitute(slide->window.min, row, owner->start);
}

static Expr any_row(Lowering *lw, const Level *level) {
    Symbol symbol = {.kind = SYMBOL_VARIABLE, .name = "row", .depth = level->depth};
    return symbol_new(lw->graph, INDEX, symbol, facts_of_type(INT(32)));
}

// Returns whether any of the level's windows resumes.
static bool resume_windows(Lowering *lw, Level *level) {
    if (!continues_a_slide(level)) return false;
    const Production *owner = level->nest->production;
    Expr first = any_row(lw, level), last = any_row(lw, level);
    Box own = arena_copy(lw->arena, level->box, (size_t)owner->array->rank * sizeof(Interval));
    own[owner->window_dimension] = between(first, last);
    Production *before = NEW_ARRAY(scratch_arena(), Production, level->productions.count);
    for (int i = 0; i < level->productions.count; i++) {
        before[i] = *level->productions.items[i];
        level->productions.items[i]->region = NULL;
    }
    sweep(lw, level, own, NULL, NULL);

    bool any = false;
    for (int i = 0; i < level->productions.count; i++) {
        Production *production = level->productions.items[i];
        Box region = production->region;
        *production = before[i];
        Slide slide;
        if (!find_resumption(production, region, between(first, last), &slide)) continue;
        resume(production, &slide, last);
        any = true;
    }
    return any;
}

// Warming up.

// How many early iterations fill a window; -1 if that is unknown.
static int64_t steps_to_fill(const Slide *slide) {
    Expr front = slide->window.max,
         step = sub(front, one_step_before(front, slide->loop->variable));
    int64_t depth = constant_upper_bound(sub(front, slide->window.min));
    if (!is_const(step) || value_of(step) <= 0 || !is_bound(depth) || depth < 0) return -1;
    int64_t steps = depth / value_of(step);
    return steps <= LONGEST_WARM_UP ? steps : -1;
}

typedef struct WarmUp {
    const Level *level;
    const SlideList *slides;
    Expr *live_extents;
    bool is_in_time;
} WarmUp;

// What consumers read in an iteration must have been computed by then, and must be kept until then.
static void check_need(Production *production, Box needed, void *data) {
    WarmUp *warm_up = data;
    int i = 0;
    while (warm_up->level->productions.items[i] != production)
        i++;
    const Slide *slide = &warm_up->slides[i].items[0];
    Interval need = mirrored_if(slide->is_mirrored, needed[slide->dimension]);
    Interval step = mirrored_if(slide->is_mirrored, production->region[slide->dimension]);
    warm_up->is_in_time &= prove_at_most(need.max, step.max);
    warm_up->live_extents[i] = interval_extent(between(minimum(need.min, step.min), step.max));
}

static Interval one_step(const Slide *slide, Expr early) {
    Expr front = substitute(slide->window.max, slide->loop->variable, early);
    return between(plus(one_step_before(front, early), 1), front);
}

// The early iterations stop at the start of the first window.
static void slide_by_steps(Production *production, const Slide *slide, Expr early) {
    Interval step = one_step(slide, early);
    Expr start = substitute(slide->window.min, slide->loop->variable, slide->loop->range.min);
    production->is_needed = both(production->is_needed, at_most(start, step.max));
    if (step.min == step.max)
        step.min = step.max = promise(step.max, start, NULL);
    else
        step.min = maximum(step.min, start);
    record(production, slide, step);
    if (!slide->is_mirrored) production->start = start;
}

static Expr early_variable(Lowering *lw, const Level *level, const SlideList *slides) {
    if (level->nest->is_fused || level->loop->kind != LOOP_SERIAL || level->assertions.count > 0)
        return NULL;
    int64_t most = 0;
    for (int i = 0; i < level->productions.count; i++) {
        if (slides[i].count != 1 || slides[i].items[0].loop != level) return NULL;
        int64_t steps = steps_to_fill(&slides[i].items[0]);
        if (steps < 0) return NULL;
        most = greater(most, steps);
    }
    return new_loop_variable(lw->graph, level->variable->symbol->name, level->depth,
                             between(plus(level->range.min, -most), level->range.max));
}

static bool try_warm_up(Lowering *lw, Level *level, const SlideList *slides) {
    Expr early = early_variable(lw, level, slides);
    if (!early) return false;
    int count = level->productions.count, variables = level->nest->definition->variables.count;
    Box own = NEW_ARRAY(lw->arena, Interval, variables);
    for (int i = 0; i < variables; i++)
        if (level->box[i].min)
            own[i] = between(substitute(level->box[i].min, level->variable, early),
                             substitute(level->box[i].max, level->variable, early));
    for (int i = 0; i < count; i++) {
        const Slide *slide = &slides[i].items[0];
        level->productions.items[i]->region[slide->dimension] =
            mirrored_if(slide->is_mirrored, one_step(slide, early));
    }
    WarmUp warm_up = {level, slides, NEW_ARRAY(lw->arena, Expr, count), true};
    sweep(lw, level, own, check_need, &warm_up);
    if (!warm_up.is_in_time) return false;
    for (int i = 0; i < count; i++) {
        slide_by_steps(level->productions.items[i], &slides[i].items[0], early);
        level->productions.items[i]->window_extent = warm_up.live_extents[i];
    }
    level->warm_up = early;
    return true;
}

void slide_windows(Lowering *lw, Level *level) {
    int count = level->productions.count;
    SlideList *slides = NEW_ARRAY(scratch_arena(), SlideList, count);
    bool any = false, any_resumes = resume_windows(lw, level);
    for (int i = 0; i < count; i++) {
        const Production *production = level->productions.items[i];
        if (!production->slides_along) slides[i] = find_slides(production);
        any |= any_overlaps(slides[i]);
    }
    if (!any_resumes && (!any || (iterates(level) && try_warm_up(lw, level, slides)))) return;

    // What does not slide is computed only as far as what does now needs it.
    for (int i = 0; i < count; i++) {
        Production *production = level->productions.items[i];
        if (production->slides_along) continue;
        if (!any_overlaps(slides[i])) {
            production->region = NULL;
            continue;
        }
        // A tile relies on what it computed last time, which its neighbours' tails must not spoil.
        FOR_EACH (slide, slides[i]) {
            production->slid_dimensions |= 1U << slide->dimension;
            if (!slide->is_tiled) slide_by_cases(production, slide);
        }
        if (slides[i].count == 1) record_start(production, slides[i].items);
    }
    sweep(lw, level, level->box, NULL, NULL);
}
