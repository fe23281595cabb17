// Whether bounds that are computed in a vector's lanes or on a GPU fit the 32 bits that an index
// has there. That every coordinate fits is not enough, for five reasons:
//
//   i32(i64(x) * n / m)   is bounded through a product that may be larger than any coordinate
//   clamp(a * x, 0, 9)    is bounded through INT32_MAX * x, in a loop that has lost the bounds of a
//   clamp(i32(v), 0, 9)   is taken apart by partitioning, which adds to what may be INT32_MAX
//   i32(v) % n            is bounded through the difference of the two bounds of i32(v)
//   100 * x where x > n   is bounded through 100 * n, though no x may be that large

#include <limits.h>

#include "arith/build.h"
#include "arith/facts.h"
#include "arith/linear.h"
#include "lower/passes.h"

enum { ROOMY = INT32_MAX - 4 * NARROW_TERM }; // Leaves room to add a few offsets.
enum { HALF = ROOMY / 2 };

typedef struct Fit {
    Lowering *lw;
    Expr holds;
    Scope ever;   // A definition's variables range over the whole run.
    Scope here;   // Only what is read from memory ranges.
    Level *level; // Of a region.
} Fit;

// On the sides where `used` has a bound, `ever` must have one that fits.
static void require(Fit *self, Interval used, Interval ever, int64_t limit) {
    Expr holds = self->holds, never = int_like(holds, 0);
    if (used.min)
        holds = both(holds, ever.min ? at_most(int_like(ever.min, -limit), ever.min) : never);
    if (used.max)
        holds = both(holds, ever.max ? at_most(ever.max, int_like(ever.max, limit)) : never);
    self->holds = holds;
}

static bool is_wide(Expr e) {
    return is_integer(e->type) && !is_index(e->type) && !range_fits(e->facts.range, INT(32));
}

static bool changes(Interval a) {
    return (a.min && a.min->depth > 0) || (a.max && a.max->depth > 0);
}

static bool require_wide_operands(Expr e, void *data) {
    Fit *self = data;
    if (e->depth == 0 || e->op == OP_ELEMENT) return false;
    for (int i = 0; i < e->count; i++) {
        Expr operand = e->args[i];
        if (is_wide(operand) && changes(interval_of(&self->here, e)))
            require(self, interval_of(&self->here, operand), interval_of(&self->ever, operand),
                    ROOMY);
    }
    return true;
}

static void require_definition(Fit *self, const Nest *nest) {
    const Definition *definition = nest->definition;
    Map seen = {.arena = scratch_arena()};
    self->ever = scope_of(definition, nest->ever);
    FOR_EACH (coordinate, definition->coordinates)
        visit_nodes(*coordinate, &seen, require_wide_operands, self);
    FOR_EACH (access, definition->reads) {
        if (access->is_used) visit_nodes(access->is_used, &seen, require_wide_operands, self);
        for (int d = 0; d < access->array->rank; d++)
            FOR_EACH (coordinate, access->coordinates[d])
                visit_nodes(*coordinate, &seen, require_wide_operands, self);
    }
}

// A lost bound is a large constant, since it comes from the limit of a type.
static bool may_hold_lost_bound(Expr e) {
    if (!is_index(e->type) || (e->op != OP_MUL && e->op != OP_ADD && e->op != OP_SUB)) return false;
    int64_t usual = e->op == OP_MUL ? UINT8_MAX : NARROW_TERM;
    Expr number = is_const(e->args[0]) ? e->args[0] : e->args[1];
    return is_const(number) && !range_within(number->facts.range, (Range){-usual, usual});
}

// An empty interval may lie anywhere, so its multiples need not fit where the coordinates do.
static bool may_scale_a_limit(Expr e) {
    return is_index(e->type) && e->op == OP_MUL &&
           (e->args[0]->op != OP_SYMBOL || !is_const(e->args[1]));
}

// Partitioning takes a clamp apart, and adds a little to what was inside it. The bounds of a
// remainder subtract one such value from another.
static bool may_be_at_a_limit(Expr e) {
    return is_index(e->type) && (e->op == OP_CAST || e->op == OP_SELECT) &&
           !range_within(e->facts.range, (Range){-HALF, HALF});
}

static bool require_arithmetic(Expr e, void *data) {
    Fit *self = data;
    bool is_at_a_limit = may_be_at_a_limit(e);
    if (is_at_a_limit || (e->depth > 0 && (may_hold_lost_bound(e) || may_scale_a_limit(e))))
        require(self, between(e, e), widen_to(between(e, e), self->level, self->lw->root),
                is_at_a_limit ? HALF : ROOMY);
    return e->depth > 0 || (is_index(e->type) && e->op != OP_CAST && e->op != OP_SELECT);
}

static void require_region(Fit *self, const Production *production) {
    Map seen = {.arena = scratch_arena()};
    self->level = production->level;
    visit_nodes(production->is_needed, &seen, require_arithmetic, self);
    for (int d = 0; d < production->array->rank; d++) {
        visit_nodes(production->region[d].min, &seen, require_arithmetic, self);
        visit_nodes(production->region[d].max, &seen, require_arithmetic, self);
    }
}

static bool is_on_device(const Level *level) {
    return level->nest && (level->loop->kind >= LOOP_GPU_THREAD || is_on_device(level->outer));
}

static bool is_in_lanes(const Level *level) {
    return level->nest && (level->loop->kind == LOOP_VECTORIZED || is_in_lanes(level->outer));
}

Expr bounds_fit_narrow_lanes(Lowering *lw) {
    Fit self = {lw, bool_constant(lw->graph, true), .here = scope_new(INT_MAX)};
    bool has_narrow_bounds = false;
    FOR_EACH (nest, lw->nests) {
        const Production *production = (*nest)->production;
        bool is_narrow = is_on_device(production->level) || is_in_lanes(production->level);
        if (is_narrow) require_region(&self, production);
        has_narrow_bounds |= is_narrow || is_on_device((*nest)->innermost);
    }
    for (int i = 0; has_narrow_bounds && i < lw->nests.count; i++)
        require_definition(&self, lw->nests.items[i]);
    return self.holds;
}

IndexWidth width_of_bounds(const Program *program) {
    return program->offload ? INDEX_32 : INDEX_64;
}
