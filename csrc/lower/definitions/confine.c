// Clamping the coordinates that a schedule cannot keep in bounds to what lower/needs.c found.
//
// That changes no value that matters. It is done wherever a coordinate has no bounds of its own, as
// when it comes from a Func that is stored; and under CLAMP_READS, for all the caller's buffers.

#include "arith/build.h"
#include "lang/extern.h"
#include "lower/definitions/coordinates.h"
#include "lower/definitions/translate.h"
#include "lower/gpu/textures.h"
#include "lower/passes.h"

typedef struct Confiner {
    Rewriter rewriter;
    Lowering *lw;
    Definition *definition;
    Scope scope;
} Confiner;

bool is_always_clamped(Lowering *lw, Array *array) {
    return is_cautious(lw, CLAMP_READS) && (array->external || func_is_extern(array->func)) &&
           !needed_of(lw, array)->is_strict;
}

static Interval limits_of(Lowering *lw, Array *array, int d) {
    if (!array->external) {
        const Needed *needed = needed_of(lw, array);
        return needed->box ? needed->box[d] : (Interval){0};
    }
    const Axis *axis = &array->external->planes.items[0].axes[d];
    return starting_at(axis->min, axis->extent);
}

static Expr confined(Confiner *self, Array *array, int d, Expr coordinate) {
    Expr own = array == self->definition->array ? self->definition->variables.items[d] : NULL;
    if (own) return coordinate;
    bool may_be_wild = (coordinate->flags & READS_MEMORY) || is_cautious(self->lw, WRAP_VALUES);
    if (!is_always_clamped(self->lw, array) &&
        !(may_be_wild && is_unbounded(interval_of(&self->scope, coordinate))))
        return coordinate;
    Interval limits = limits_of(self->lw, array, d);
    if (!limits.min) return coordinate;
    PUSH(self->lw->arena, self->definition->limits, limits.min);
    PUSH(self->lw->arena, self->definition->limits, limits.max);
    return clamp(may_be_wild ? coordinate : unary(OP_LIKELY, coordinate), limits.min, limits.max);
}

// There is nothing to clamp a read to. If the call is accepted, no value of it matters.
static bool is_empty_input(Lowering *lw, Array *array) {
    for (int d = 0; !array->func && d < array->rank; d++)
        if (is_value(lw->given[array - lw->images].axes[d].extent, 0))
            return is_always_clamped(lw, array);
    return false;
}

static Expr confine_element(Rewriter *rewriter, Expr e) {
    Confiner *self = (Confiner *)rewriter;
    if (!(e->flags & READS_MEMORY)) return e;
    e = rewrite_operands(rewriter, e);
    if (e->op == OP_SAMPLE) return in_software_if_empty(e);
    if (e->op != OP_ELEMENT) return e;
    Array *array = array_read_by(self->lw, e);
    if (is_empty_input(self->lw, array)) return constant(e->graph, e->type, 0);
    Expr coordinates[MAX_DIMENSIONS];
    for (int d = 0; d < array->rank; d++)
        coordinates[d] = confined(self, array, d, e->args[1 + d]);
    return element_at(array, slot_read_by(e), coordinates);
}

void confine_coordinates(Lowering *lw, Definition *definition) {
    enum { USUAL = 1 << 20 };
    if (func_is_extern(definition->array->func)) return;
    Confiner self = {{confine_element, {.arena = scratch_arena()}},
                     lw,
                     definition,
                     scope_new(PLACEHOLDER_DEPTH)};
    FOR_EACH (variable, definition->variables)
        if (*variable)
            scope_set(&self.scope, *variable,
                      between(int_like(*variable, -USUAL), int_like(*variable, USUAL)));
    rewrite_definition(definition, &self.rewriter);
    for (int d = 0; d < definition->array->rank; d++)
        definition->coordinates.items[d] =
            confined(&self, definition->array, d, definition->coordinates.items[d]);
}
