// Giving each level of a long sum a Func of its own.
//
//   s += g[r]   becomes   s_runs[t] += g[32 * t + r], s_tiles[t] += s_runs[32 * t + r], and so on
//
// The sizes of the tiles are expressions of the extents, so the result is right for a short sum
// too: its one tile is then the whole domain, and each further level adds one total to zero.
#include "lang/sums.h"

#include <string.h>

#include "base/text.h"
#include "lang/contextual.h"
#include "lang/domain.h"
#include "lang/func.h"
#include "lang/names.h"
#include "lang/revival.h"
#include "lang/schedule.h"
#include "lang/typing.h"
#include "runtime/profile.h"

// The bits of a SumRegime. Rows are long if only one fits in a tile of the first level. Knowing
// that changes no order, and gives the tile a constant length.
enum { IS_LONG, IS_HUGE, HAS_LONG_ROWS, HAS_LANES, REGIME_BITS = HAS_LANES + LANE_AXES };

// The condition for each of those.
typedef struct Regime {
    Term *holds[REGIME_BITS];
} Regime;

// One axis of the terms or totals that the next level adds.
typedef struct GridAxis {
    Term *count;
    Term *tile;              // The Var that numbers them, or NULL if there is only one.
    Term *lane, *lane_count; // Until the lanes are added. NULL if the axis never has any.
} GridAxis;

typedef struct Splitting {
    Stage original;
    Regime regime;
    int rank; // Of the domain.
    GridAxis grid[MAX_DIMENSIONS];
    FuncList levels;
    Type type;           // In which totals are kept.
    bool expects_column; // That the last level has one total in each row.
} Splitting;

static Term *integer(int64_t value) {
    return term_integer(INT(32), value);
}

static Term *folded(Term *term) {
    Bits bits;
    return term_fold(term, &bits) ? term_constant(term->type, bits) : term;
}

static Term *apply(Op op, Term *a, Term *b) {
    return folded(term_binary(op, a, b));
}

static bool is_constant(const Term *term, Bits bits) {
    return term->op == OP_CONST && term->bits == bits;
}

static Term *conjunction(Term *a, Term *b) {
    return is_constant(a, false) ? a : is_constant(b, false) ? b : apply(OP_AND, a, b);
}

static Term *folded_choice(Term *condition, Term *if_true, Term *if_false) {
    if (condition->op == OP_CONST) return condition->bits ? if_true : if_false;
    return term_choice(condition, if_true, if_false);
}

static Term *either_number(Term *condition, int if_true, int if_false) {
    return folded_choice(condition, integer(if_true), integer(if_false));
}

static Term *rounded_up_quotient(Term *count, Term *size) {
    return apply(OP_ADD, apply(OP_DIV, apply(OP_SUB, count, integer(1)), size), integer(1));
}

// Regimes.

static TermList extents_of(const Domain *domain) {
    TermList extents = {0};
    FOR_EACH (axis, domain->axes)
        PUSH(scratch_arena(), extents, apply(OP_MAX, axis->extent, integer(0)));
    return extents;
}

static Regime regime_of(TermList extents) {
    Term *count = integer(1), *enough = integer(LONG_SUM + 1); // Saturating, so it cannot overflow.
    FOR_EACH (extent, extents)
        count = apply(OP_MIN, apply(OP_MUL, count, apply(OP_MIN, *extent, enough)), enough);
    Regime regime;
    Term **holds = regime.holds;
    holds[IS_LONG] = apply(OP_LT, integer(SHORT_SUM), count);
    Term *lacks_lanes = holds[IS_HUGE] = apply(OP_LT, integer(LONG_SUM), count);
    for (int axis = 0; axis < LANE_AXES; axis++) {
        Term *extent = axis < extents.count ? extents.items[axis] : integer(1);
        Term *is_wide = apply(OP_LE, integer(SUM_LANES), extent);
        holds[HAS_LANES + axis] = conjunction(lacks_lanes, is_wide);
        lacks_lanes = conjunction(lacks_lanes, folded(term_invert(is_wide)));
    }
    Term *half_a_run = either_number(holds[HAS_LANES], RUN_TILE / 2 * SUM_LANES, RUN_TILE / 2);
    holds[HAS_LONG_ROWS] = conjunction(holds[IS_LONG], apply(OP_LT, half_a_run, extents.items[0]));
    return regime;
}

SumRegime sum_regime(IntList extents) {
    TermList constants = {0};
    FOR_EACH (extent, extents)
        PUSH(scratch_arena(), constants, integer(*extent > 0 ? *extent : 0));
    Regime regime = regime_of(constants);
    unsigned bits = 0;
    for (int bit = 0; bit < REGIME_BITS; bit++)
        bits |= (unsigned)regime.holds[bit]->bits << bit;
    return (SumRegime)bits;
}

static Term *expecting(Term *condition, bool value) {
    if (condition->op == OP_CONST) return condition;
    return value ? term_unary(OP_EXPECT, condition)
                 : term_invert(term_unary(OP_EXPECT, term_invert(condition)));
}

bool has_form_of_sum(const Stage *stage) {
    const Func *func = stage->func;
    Term *value = stage->values.items[0];
    if (func->stages.count != 2 || !stage->domain || func->types.count != 1 ||
        !is_float(value->type) || !is_constant(func->stages.items[0]->values.items[0], 0) ||
        value->op != OP_ADD || value->args[0]->op != OP_CALL_FUNC || value->args[0]->func != func)
        return false;
    FOR_EACH (arg, stage->args)
        if ((*arg)->op != OP_VAR) return false;
    TermList under = terms_under(TERMS(value->args[1], stage->predicate), MENTIONS_FUNC);
    FOR_EACH (term, under)
        if ((*term)->op == OP_CALL_FUNC && (*term)->func == func) return false;
    return count_choices(stage) == 1;
}

bool may_be_long_sum(const Stage *stage) {
    if (!stage->is_tiled_sum) return false;
    double count = 1;
    FOR_EACH (axis, stage->domain->axes) {
        int64_t extent;
        if (!term_fold_integer(axis->extent, &extent)) return true;
        count *= extent > 0 ? (double)extent : 0;
    }
    return count > SHORT_SUM;
}

// Levels.

static Term *unused_var(const Splitting *self, const char *stem, int axis) {
    const char *name = arena_print(scratch_arena(), "%s%d", stem, axis);
    for (int i = 0; i < self->original.variables.count; i++)
        if (!strcmp(self->original.variables.items[i].name, name) ||
            bare_var_position(self->original.args, name) >= 0) {
            name = arena_print(scratch_arena(), "%s_", name);
            i = -1;
        }
    return term_var(name);
}

// A level's coordinates: the sum's own, then the lanes and tiles, or else `lanes` and `tiles`.
static TermList point_on(const Splitting *self, const GridAxis *grid, Term **lanes, Term **tiles) {
    TermList point = {0};
    FOR_EACH (arg, self->original.args)
        PUSH(scratch_arena(), point, *arg);
    for (int axis = 0; axis < self->rank; axis++) {
        if (grid[axis].lane) PUSH(scratch_arena(), point, lanes ? lanes[axis] : grid[axis].lane);
        if (grid[axis].tile) PUSH(scratch_arena(), point, tiles ? tiles[axis] : grid[axis].tile);
    }
    return point;
}

static Domain *domain_with(const Splitting *self, Term **extents) {
    const Domain *original = self->original.domain;
    DomainAxis axes[MAX_DIMENSIONS];
    for (int axis = 0; axis < self->rank; axis++)
        axes[axis] = (DomainAxis){original->axes.items[axis].name, integer(0), extents[axis]};
    return domain_of_axes(axes, self->rank, original->name);
}

// Totals may be kept in a wider type than the terms. If the sum is short after all, each step is
// rounded to the terms' type, as the plain loop would.
static Term *step_of(const Splitting *self, Term *so_far, Term *value) {
    Term *total = term_binary(OP_ADD, so_far, term_cast(self->type, value));
    if (same_type(value->type, self->type)) return total;
    return term_choice(self->regime.holds[IS_LONG], total,
                       term_cast(self->type, term_cast(value->type, total)));
}

// The new total, and what rounding took from it. Nothing here may be rearranged.
static TermList two_sum(const Splitting *self, TermList so_far, Term *value) {
    Term *old = so_far.items[0], *total = term_binary(OP_ADD, old, value);
    Term *taken = term_binary(OP_SUB, total, old);
    Term *error = term_binary(OP_ADD, term_binary(OP_SUB, old, term_binary(OP_SUB, total, taken)),
                              term_binary(OP_SUB, value, taken));
    TermList next = {0};
    PUSH(scratch_arena(), next, term_unary(OP_STRICT, total));
    Term *errors = term_unary(OP_STRICT, term_binary(OP_ADD, so_far.items[1], error));
    PUSH(scratch_arena(), next,
         folded_choice(self->regime.holds[IS_HUGE], errors, so_far.items[1]));
    return next;
}

static void add_level(Splitting *self, const char *suffix, Domain *domain, Term *value,
                      bool has_errors) {
    const Func *sum = self->original.func;
    TermList point = point_on(self, self->grid, NULL, NULL);
    if (point.count > MAX_DIMENSIONS)
        fail(ERROR_HALIDE,
             "The sum at %s has too many variables and axes to be so long: with its lanes, it may "
             "have %d. Sum over some of the axes first.",
             self->original.place, MAX_DIMENSIONS);
    Func *level = func_new(arena_print(scratch_arena(), "%s_%s", given_name(sum->name), suffix));
    Term *zero = term_integer(self->type, 0);
    func_define(level, point, has_errors ? TERMS(zero, zero) : TERMS(zero));
    TermList so_far = source_call(&level->object, point);
    func_define_over(level, point,
                     has_errors ? two_sum(self, so_far, value)
                                : TERMS(step_of(self, so_far.items[0], value)),
                     domain);
    level->place = arena_string(object_arena(level), self->original.place);
    FOR_EACH (stage, level->stages)
        (*stage)->place = level->place;
    level->number = sum->number;
    level->is_scheduled = true;
    PUSH(scratch_arena(), self->levels, level);
}

// The errors mean nothing once a total is infinite.
static Term *latest_level_at(const Splitting *self, TermList point) {
    TermList parts = source_call(&LAST(self->levels)->object, point);
    Term *total = parts.items[0], *errors = LAST(parts);
    if (parts.count == 1) return total;
    Term *is_finite = function_apply(function_named("is_finite"), TERMS(errors));
    return term_choice(term_binary(OP_AND, self->regime.holds[IS_HUGE], is_finite),
                       term_binary(OP_ADD, total, errors), total);
}

static Term *promised(Term *value, Term *least, Term *greatest) {
    return term_node(OP_PROMISE, INT(32), TERMS(value, least, greatest));
}

// Cuts the grid into tiles of up to `size`, which become the grid. Returns the domain of one tile;
// `places` receives where its points lay in the old grid.
static Domain *cut_tiles(Splitting *self, Term *size, Term **places) {
    Term *extents[MAX_DIMENSIONS], *steps[MAX_DIMENSIONS], *spans[MAX_DIMENSIONS];
    for (int axis = 0; axis < self->rank; axis++) {
        const GridAxis *grid = &self->grid[axis];
        steps[axis] = grid->lane ? grid->lane_count : integer(1);
        spans[axis] = apply(OP_MUL, size, steps[axis]);
        Term *length = grid->lane ? rounded_up_quotient(grid->count, steps[axis]) : grid->count;
        extents[axis] = apply(OP_MAX, apply(OP_MIN, length, size), integer(1));
        Term *rows = apply(OP_MAX, apply(OP_DIV, size, extents[axis]), integer(1));
        if (self->levels.count == 0 && axis == 0) {
            Term *has_long_rows = self->regime.holds[HAS_LONG_ROWS];
            rows = folded_choice(has_long_rows, integer(1), rows);
            if (length->op != OP_CONST) extents[0] = folded_choice(has_long_rows, size, extents[0]);
        }
        size = rows;
    }
    Domain *domain = domain_with(self, extents);
    for (int axis = 0; axis < self->rank; axis++) {
        GridAxis *grid = &self->grid[axis];
        Term *count = grid->count;
        grid->count = rounded_up_quotient(count, spans[axis]);
        grid->tile = is_constant(grid->count, 1) ? NULL : unused_var(self, "tile", axis);
        Term *place = term_binary(OP_MUL, domain_variable(domain, axis), steps[axis]);
        if (grid->lane) place = term_binary(OP_ADD, place, grid->lane);
        if (grid->tile)
            place = term_binary(OP_ADD, term_binary(OP_MUL, grid->tile, spans[axis]), place);
        places[axis] = place;
        if (is_constant(apply(OP_MOD, count, apply(OP_MUL, extents[axis], steps[axis])), 0))
            continue;
        Term *exact = promised(place, integer(0), integer(INT32_MAX));
        domain_where(domain, term_unary(OP_LIKELY, term_binary(OP_LT, exact, count)));
        // A clamp leaves one total to compute for each step, and a promise leaves the terms dense.
        Term *last = apply(OP_SUB, count, integer(1));
        places[axis] = self->levels.count ? term_binary(OP_MIN, place, last)
                                          : promised(place, integer(0), last);
    }
    return domain;
}

static Term *move_into_tile(Term *term, void *places) {
    if (term->op != OP_RVAR) return term;
    return term_binary(OP_ADD, ((Term **)places)[term->slot],
                       term->domain->axes.items[term->slot].min);
}

static void add_runs(Splitting *self) {
    Term *places[MAX_DIMENSIONS];
    Domain *domain =
        cut_tiles(self, either_number(self->regime.holds[IS_LONG], RUN_TILE, SHORT_SUM), places);
    for (int axis = 0; axis < self->rank; axis++)
        places[axis] = term_node(OP_PLACE, INT(32), TERMS(places[axis]));
    Rewriter rewriter = {.filter = MENTIONS_RVAR, .change = move_into_tile, .data = (void *)places};
    const Stage *original = &self->original;
    if (original->predicate) domain_where(domain, term_rewrite(&rewriter, original->predicate));
    add_level(self, "runs", domain, term_rewrite(&rewriter, original->values.items[0]->args[1]),
              false);
}

static void add_lanes(Splitting *self) {
    GridAxis below[MAX_DIMENSIONS];
    memcpy(below, self->grid, sizeof below);
    Term *extents[MAX_DIMENSIONS], *lanes[MAX_DIMENSIONS];
    bool has_lanes = false;
    for (int axis = 0; axis < self->rank; axis++) {
        extents[axis] = below[axis].lane ? below[axis].lane_count : integer(1);
        has_lanes |= below[axis].lane != NULL;
        self->grid[axis].lane = NULL;
    }
    if (!has_lanes) return;
    Domain *domain = domain_with(self, extents);
    for (int axis = 0; axis < self->rank; axis++)
        lanes[axis] = domain_variable(domain, axis);
    add_level(self, "lanes", domain, latest_level_at(self, point_on(self, below, lanes, NULL)),
              false);
}

static bool keeps_errors(const Splitting *self) {
    return !is_constant(self->regime.holds[IS_HUGE], false);
}

// The level is left out if one tile would hold the whole grid.
static void add_tiles(Splitting *self) {
    Term *size = either_number(self->regime.holds[IS_HUGE], HUGE_TILE, LONG_TILE);
    GridAxis below[MAX_DIMENSIONS];
    memcpy(below, self->grid, sizeof below);
    Term *places[MAX_DIMENSIONS];
    Domain *domain = cut_tiles(self, size, places);
    bool has_several = false;
    for (int axis = 0; axis < self->rank; axis++)
        has_several |= self->grid[axis].tile != NULL;
    if (!has_several) {
        memcpy(self->grid, below, sizeof below);
        return;
    }
    add_level(self, "tiles", domain, latest_level_at(self, point_on(self, below, NULL, places)),
              keeps_errors(self));
}

// What is left in the grid, as a domain and the total at each of its points.
static Term *rest_of_grid(Splitting *self, Domain **domain) {
    Term *extents[MAX_DIMENSIONS], *tiles[MAX_DIMENSIONS];
    for (int axis = 0; axis < self->rank; axis++)
        extents[axis] = self->grid[axis].count;
    if (self->expects_column)
        extents[0] = folded_choice(expecting(apply(OP_EQ, extents[0], integer(1)), true),
                                   integer(1), extents[0]);
    *domain = domain_with(self, extents);
    for (int axis = 0; axis < self->rank; axis++)
        tiles[axis] = domain_variable(*domain, axis);
    Term *total = latest_level_at(self, point_on(self, self->grid, NULL, tiles));
    for (int axis = 0; axis < self->rank; axis++)
        self->grid[axis] = (GridAxis){.count = integer(1)};
    return total;
}

// 16-bit floats are added as float32, and rounded once.
static void add_top(Splitting *self, Stage *stage) {
    Term *so_far = self->original.values.items[0]->args[0];
    Domain *domain;
    Term *total = rest_of_grid(self, &domain);
    if (keeps_errors(self) || !same_type(so_far->type, self->type)) {
        add_level(self, "whole", domain, total, keeps_errors(self));
        total = term_cast(so_far->type, rest_of_grid(self, &domain));
    }
    stage_initialize(stage, self->original.args, TERMS(term_binary(OP_ADD, so_far, total)), domain);
    stage->place = self->original.place;
    LAST(self->levels)->is_frozen = true;
}

static Splitting split_sum(Stage *stage, Regime regime, bool expects_column) {
    Type type = stage->func->types.items[0];
    TermList extents = extents_of(stage->domain);
    Splitting self = {*stage, regime, extents.count, .type = type.bits < 32 ? FLOAT(32) : type,
                      expects_column};
    for (int axis = 0; axis < self.rank; axis++) {
        self.grid[axis].count = extents.items[axis];
        if (axis >= LANE_AXES || is_constant(regime.holds[HAS_LANES + axis], 0)) continue;
        self.grid[axis].lane = unused_var(&self, "lane", axis);
        self.grid[axis].lane_count = either_number(regime.holds[HAS_LANES + axis], SUM_LANES, 1);
    }
    add_runs(&self);
    add_lanes(&self);
    add_tiles(&self);
    add_top(&self, stage);
    return self;
}

// Whether one tile of a huge sum's last level but one would span even much longer rows. The last is
// then a single loop, and can be unrolled.
static bool ends_in_column(IntList typical) {
    enum { MARGIN = 4 };
    return typical.count > 1 && (sum_regime(typical) >> HAS_LANES & 1) &&
           typical.items[0] <= RUN_TILE * SUM_LANES * HUGE_TILE / MARGIN;
}

FuncList stage_split_sum(Stage *stage, IntList typical) {
    if (!stage->is_tiled_sum || stage->is_scheduled || stage->depth)
        fail(ERROR_SCHEDULE,
             "split_sum applies to the update of an hl.sum of floats, before any other directive, "
             "and not to %s (%s).",
             stage_name(stage), stage->place);
    if (typical.count != stage->domain->axes.count)
        fail(ERROR_SCHEDULE, "split_sum needs %d typical extents for %s (%s), but was given %d.",
             stage->domain->axes.count, stage_name(stage), stage->place, typical.count);
    Regime regime = regime_of(extents_of(stage->domain));
    for (int bit = 0, bits = sum_regime(typical); bit < REGIME_BITS; bit++)
        regime.holds[bit] = expecting(regime.holds[bit], bits >> bit & 1);
    FuncList levels = split_sum(stage, regime, ends_in_column(typical)).levels;
    stage_note_directive(stage);
    return levels;
}

static void split_if_long(Stage *stage, const SumRegime *known, FuncList funcs) {
    if (!may_be_long_sum(stage) || (known && !*known)) return;
    Regime regime = regime_of(extents_of(stage->domain));
    for (int bit = 0; known && bit < REGIME_BITS; bit++)
        regime.holds[bit] = term_constant(BOOL, *known >> bit & 1);
    Splitting split = split_sum(stage, regime, false);
    FOR_EACH (level, split.levels)
        (*level)->number |= HLC_PART_OF_FUNC;
    share_schedule(&split.original, split.levels, funcs);
}

Snapshot *snapshot_with_split_sums(const Snapshot *snapshot, const SumRegime *regimes) {
    Revival copy = revive_snapshot(snapshot);
    FuncList funcs = pipeline_funcs(copy.pipeline);
    FOR_EACH (func, funcs)
        split_if_long(LAST((*func)->stages), regimes ? &regimes[(*func)->number] : NULL, funcs);
    funcs = pipeline_funcs(copy.pipeline);
    Snapshot *split = snapshot_take(copy.pipeline, &copy.inputs, &(ParameterList){0});
    for (int i = 0; i < funcs.count; i++)
        split->funcs.items[i]->number = funcs.items[i]->number;
    split->has_split_sums = true;
    return split;
}
