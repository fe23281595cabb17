// How long a body's operations wait for one another.
//
// costs.c counts them as if all could start at once. Along a chain, as in a polynomial, a sum of
// taps or the steps of a scan, each needs the last one's result, and the processor idles unless
// the loop gives it several chains to take turns at.
#include "autosched/costs.h"
#include "base/stack.h"

typedef struct Chains {
    const Planner *planner;
    const Source *start; // Chains begin at reads of it; or at any read, if it is NULL.
    Map lengths;
} Chains;

static double latency_of(Expr e) {
    bool has_floats = is_float(e->type) || is_float(e->args[0]->type);
    if (op_is(e->op, OP_IS_HINT) || e->op == OP_REINTERPRET) return 0;
    if (op_is_costly(e->op)) return POLYNOMIAL_WAIT;
    if (has_floats) return e->op == OP_DIV || e->op == OP_SQRT ? DIVIDE_WAIT : FLOAT_WAIT;
    bool multiplies = e->op == OP_MUL || e->op == OP_DIV || e->op == OP_MOD;
    return multiplies ? MULTIPLY_WAIT : 1;
}

// -INFINITY if no chain leads to `e`.
static double longest_to(Chains *self, Expr e) {
    if (!(e->flags & READS_MEMORY)) return -INFINITY;
    if (e->op == OP_ELEMENT)
        return !self->start || source_read_by(self->planner, e) == self->start ? 0 : -INFINITY;
    const double *known = map_get(&self->lengths, KEY(e));
    if (known) return *known;
    take_step();
    double length = -INFINITY;
    for (int i = 0; i < e->count; i++)
        length = fmax(length, longest_to(self, e->args[i]));
    length += latency_of(e);
    map_put(&self->lengths, KEY(e), arena_copy(scratch_arena(), &length, sizeof length));
    return length;
}

double longest_chain(const Planner *planner, const Sweep *sweep, const Source *start) {
    Chains self = {planner, start, {.arena = scratch_arena()}};
    double length = 0;
    FOR_EACH (value, sweep->definition->values)
        length = fmax(length, longest_to(&self, *value));
    return length;
}

// A processor overlaps one short sum with the next.
double exposed_share(const Sweep *sweep) {
    enum { OVERLAPPED_STEPS = 32 };
    return fmin(volume_along(sweep, sweep->ordered) / OVERLAPPED_STEPS, 1);
}
