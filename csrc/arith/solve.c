// The variable is isolated from the outside in: what surrounds it moves across to the limit.
#include "arith/solve.h"

#include "arith/build.h"
#include "arith/linear.h"
#include "base/stack.h"

// No deeper variable is in play, so depth alone tells.
static bool varies(Expr e, Expr variable) {
    return e->depth >= variable->depth;
}

Solution intersect_solutions(Solution a, Solution b) {
    return (Solution){overlap_of_intervals(a.interval, b.interval), both(a.given, b.given),
                      a.is_exact && b.is_exact};
}

typedef struct Solver {
    Expr variable;
    int budget; // Shared nodes are visited once for each path to them.
    bool is_narrow;
} Solver;

// Solves `e <= limit` if `is_upper`, and otherwise `e >= limit`.
static bool solve_limit(Expr e, bool is_upper, Expr limit, Solver *self, Solution *solution);

static bool solve_extremum(Expr e, bool is_upper, Expr limit, Solver *self, Solution *solution) {
    int moving = varies(e->args[0], self->variable) ? 0 : 1;
    Solution other;
    if (!solve_limit(e->args[moving], is_upper, limit, self, solution)) return false;
    if ((e->op == OP_MAX) == is_upper) {
        if (!solve_limit(e->args[1 - moving], is_upper, limit, self, &other)) return false;
        *solution = intersect_solutions(*solution, other);
    } else {
        // Either operand would do, and the one that moves is the one to go by.
        solution->is_exact = false;
    }
    return true;
}

// The limit is multiplied by the divisor. For 32 bits, a limit that is too generous is cut down
// first, and one that is too strict has no solution.
static bool solve_quotient(Expr e, bool is_upper, Expr limit, Solver *self, Solution *solution) {
    enum { LARGEST_PRODUCT = 1 << 29 };
    int64_t divisor = value_of(e->args[1]), most = LARGEST_PRODUCT / divisor - 1;
    Expr given = bool_constant(e->graph, true), whole = limit;
    if (self->is_narrow) {
        if (most < 0) return false;
        Expr low = int_like(limit, -most), high = int_like(limit, most);
        given = is_upper ? at_most(low, limit) : at_most(limit, high);
        limit = maximum(minimum(limit, high), low);
    }
    Expr product = plus(times(limit, divisor), is_upper ? divisor - 1 : 0);
    if (!solve_limit(e->args[0], is_upper, product, self, solution)) return false;
    solution->given = both(solution->given, given);
    solution->is_exact &= limit == whole && is_value(given, 1);
    return true;
}

static bool solve_atom(Expr atom, bool is_upper, Expr limit, Solver *self, Solution *solution) {
    if (atom == self->variable) {
        *solution = (Solution){is_upper ? between(NULL, limit) : between(limit, NULL),
                               bool_constant(atom->graph, true), true};
        return true;
    }
    if (atom->op == OP_MIN || atom->op == OP_MAX)
        return solve_extremum(atom, is_upper, limit, self, solution);
    if (atom->op != OP_DIV || !is_const(atom->args[1]) || value_of(atom->args[1]) <= 0)
        return false;
    return solve_quotient(atom, is_upper, limit, self, solution);
}

static bool solve_limit(Expr e, bool is_upper, Expr limit, Solver *self, Solution *solution) {
    if (--self->budget < 0) return false;
    if (!varies(e, self->variable)) {
        *solution = (Solution){{0}, is_upper ? at_most(e, limit) : at_most(limit, e), true};
        return true;
    }
    Linear rest = linear_of(e);
    Multiple moving = linear_take(&rest, rest.count - 1);
    if (rest.count > 0 && varies(rest.items[rest.count - 1].atom, self->variable)) return false;
    limit = sub(limit, linear_build(&rest));
    if (moving.factor < 0) {
        limit = times(limit, -1);
        moving.factor = -moving.factor;
        is_upper = !is_upper;
    }
    limit = divide(plus(limit, is_upper ? 0 : moving.factor - 1), int_like(e, moving.factor));
    return solve_atom(moving.atom, is_upper, limit, self, solution);
}

static bool solve_condition(Expr condition, Solver *self, Solution *solution) {
    if (--self->budget < 0) return false;
    if (!varies(condition, self->variable)) {
        *solution = (Solution){{0}, condition, true};
        return true;
    }
    if (condition->count != 2) return false;
    Expr a = condition->args[0], b = condition->args[1];
    Solution second;
    switch (condition->op) {
    case OP_LE:
        return is_index(a->type) && solve_limit(sub(a, b), true, int_like(a, 0), self, solution);
    case OP_EQ:
        return is_index(a->type) &&
               solve_condition(both(at_most(a, b), at_most(b, a)), self, solution);
    case OP_AND:
        if (!solve_condition(a, self, solution) || !solve_condition(b, self, &second)) return false;
        *solution = intersect_solutions(*solution, second);
        return true;
    default: return false;
    }
}

enum { MOST_VISITS = 512 };

// Such as the limits that stand in for the bounds of a sum that wraps.
static bool find_vast_constant(Expr e, void *found) {
    const Range roomy = {-(1 << 30), 1 << 30};
    if (is_const(e) && is_index(e->type) && !range_within(e->facts.range, roomy))
        *(bool *)found = true;
    return true;
}

// A vast constant leaves no room for the arithmetic that isolates the variable.
bool solve(Expr condition, Expr variable, IndexWidth width, Solution *solution) {
    Solver solver = {variable, MOST_VISITS, width == INDEX_32};
    bool is_vast = false;
    if (solver.is_narrow)
        visit_nodes(condition, &(Map){.arena = scratch_arena()}, find_vast_constant, &is_vast);
    return !is_vast && solve_condition(condition, &solver, solution);
}

static void add_conjuncts(Expr condition, ExprList *conjuncts, Map *seen) {
    if (map_get(seen, KEY(condition))) return;
    map_put(seen, KEY(condition), condition);
    take_step();
    if (condition->op == OP_NOT && condition->args[0]->op == OP_OR) {
        add_conjuncts(invert(condition->args[0]->args[0]), conjuncts, seen);
        add_conjuncts(invert(condition->args[0]->args[1]), conjuncts, seen);
    } else if (condition->op == OP_AND) {
        add_conjuncts(condition->args[0], conjuncts, seen);
        add_conjuncts(condition->args[1], conjuncts, seen);
    } else if (!is_value(condition, 1)) {
        PUSH(condition->graph->arena, *conjuncts, condition);
    }
}

void split_conjunction(Expr condition, ExprList *conjuncts) {
    add_conjuncts(condition, conjuncts, &(Map){.arena = scratch_arena()});
}

// Shared nodes are visited once for each path to them, which the budget limits.
static bool keeps_direction(Expr e, int64_t sign, Expr variable, int *budget) {
    Linear sum = linear_of(e);
    for (int i = 0; i < sum.count; i++) {
        Expr atom = sum.items[i].atom;
        int64_t direction = sum.items[i].factor > 0 ? sign : -sign;
        if (atom == variable ? direction > 0 : !depends_on(atom, variable)) continue;
        bool is_monotonic = atom->op == OP_MIN || atom->op == OP_MAX || op_is(atom->op, OP_IS_HINT);
        if (atom->op == OP_DIV || atom->op == OP_SELECT) {
            Expr fixed = atom->args[atom->op == OP_DIV];
            is_monotonic = !depends_on(fixed, variable) && fixed->facts.range.min >= 0;
        }
        if (!is_monotonic || --*budget < 0) return false;
        for (int k = atom->op == OP_SELECT; k < atom->count; k++)
            if (!keeps_direction(atom->args[k], direction, variable, budget)) return false;
    }
    return true;
}

bool never_falls(Expr e, int64_t sign, Expr variable) {
    return keeps_direction(e, sign, variable, &(int){256});
}
