// How an expression changes from one lane to the next, which decides what its accesses cost.
#include "autosched/costs.h"

#include "arith/build.h"
#include "base/stack.h"
#include "lower/passes.h"

// That of `x % 4`, whose lanes go nowhere, but are a fixed shuffle of neighbouring ones.
static const double PERIODIC = 0x1p-12;

Tracker tracker_new(Arena *arena, Expr variable, bool is_approximate) {
    return (Tracker){variable, is_approximate, {.arena = arena}};
}

// Loop partitioning leaves only the hinted side of a boundary condition.
static double slope_of_choice(Tracker *tracker, Expr e) {
    Expr first = e->args[e->count - 2], second = e->args[e->count - 1];
    double a = slope_of(tracker, first), b = slope_of(tracker, second);
    if (e->op == OP_SELECT) {
        if (is_likely(first) != is_likely(second)) return is_likely(first) ? a : b;
        if (!tracker->is_approximate && slope_of(tracker, e->args[0]) != 0) return NAN;
    }
    if (a == b) return a;
    if (b == 0 && (tracker->is_approximate || (first->flags & HAS_HINT))) return a;
    if (a == 0 && (tracker->is_approximate || (second->flags & HAS_HINT))) return b;
    return NAN;
}

static double slope_anew(Tracker *tracker, Expr e) {
    if (op_is(e->op, OP_IS_HINT)) return slope_of(tracker, e->args[0]);
    bool is_steady = tracker->is_approximate || is_integer(e->type);
    switch (is_steady ? e->op : OP_COUNT) {
    case OP_ADD: return slope_of(tracker, e->args[0]) + slope_of(tracker, e->args[1]);
    case OP_SUB: return slope_of(tracker, e->args[0]) - slope_of(tracker, e->args[1]);
    case OP_MUL:
    case OP_DIV: {
        if (!is_const(e->args[1])) break;
        double factor = bits_to_double(e->type, e->args[1]->payload);
        if (factor == 0) return 0;
        return slope_of(tracker, e->args[0]) * (e->op == OP_MUL ? factor : 1 / factor);
    }
    case OP_MIN:
    case OP_MAX:
    case OP_SELECT: return slope_of_choice(tracker, e);
    case OP_MOD: {
        int64_t period = is_const(e->args[1]) && is_integer(e->type) ? value_of(e->args[1]) : 0;
        if (period > 0 && tracker->is_approximate) return 0; // It is among a footprint's offsets.
        if (period <= 0 || !is_index(e->type) || (period & (period - 1))) break;
        return slope_of(tracker, e->args[0]) * PERIODIC;
    }
    case OP_CAST:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_TRUNC: return slope_of(tracker, e->args[0]);
    case OP_ELEMENT:
        if (tracker->is_approximate) return 0;
        break;
    default: break;
    }
    for (int i = 0; i < e->count; i++)
        if (slope_of(tracker, e->args[i]) != 0) return NAN;
    return 0;
}

double slope_of(Tracker *tracker, Expr e) {
    if (!tracker->variable || !(e->symbols & tracker->variable->symbols)) return 0;
    if (e->count == 0) return e == tracker->variable;
    const double *known = map_get(&tracker->slopes, KEY(e));
    if (known) return *known;
    take_step();
    double slope = slope_anew(tracker, e);
    map_put(&tracker->slopes, KEY(e), arena_copy(tracker->slopes.arena, &slope, sizeof slope));
    return slope;
}

int dimension_along(Tracker *tracker, Expr element) {
    int found = NONE;
    for (int d = 0; d < element->count - 1; d++) {
        double slope = slope_of(tracker, element->args[1 + d]);
        if (isnan(slope) || (slope != 0 && found != NONE)) return NONE;
        if (slope != 0) found = d;
    }
    return found;
}
