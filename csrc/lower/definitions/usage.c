// Finding when a value can matter, so that a stage whose every use a select discards is skipped.
//
//   select(use_blur, blur[x], photo[x])   uses   blur if use_blur, and photo otherwise
//
// Both arms are still evaluated, so a skipped stage is allocated, and only its computation is
// saved.

#include "arith/build.h"
#include "lower/passes.h"

// Conditions on many selects are seldom false for a whole region, and are costly to carry along.
static bool is_simple(Expr condition, int *budget) {
    if (condition->op != OP_AND && condition->op != OP_OR) return true;
    return --*budget >= 0 && is_simple(condition->args[0], budget) &&
           is_simple(condition->args[1], budget);
}

static void add_usage(Map *usage, Expr e, Expr condition) {
    Expr earlier = map_get(usage, KEY(e));
    if (earlier) condition = either(earlier, condition);
    int budget = 6;
    bool is_kept = is_simple(condition, &budget) && !(e->flags & HAS_EFFECT);
    map_put(usage, KEY(e), is_kept ? condition : int_like(condition, 1));
}

// A select with a likely arm is a boundary condition, whose other arm is cheap.
static bool can_skip_arms(Expr e) {
    return e->op == OP_SELECT && !(e->args[0]->flags & (READS_MEMORY | HAS_EFFECT)) &&
           e->args[1]->op != OP_LIKELY && e->args[2]->op != OP_LIKELY;
}

Map find_usage(const Definition *definition, ExprList nodes) {
    Map usage = {.arena = scratch_arena()};
    Expr always = bool_constant(definition->values.items[0]->graph, true);
    const ExprList *roots[] = {&definition->coordinates, &definition->values,
                               &definition->conditions};
    for (int i = 0; i < COUNT_OF(roots); i++)
        FOR_EACH (root, *roots[i])
            add_usage(&usage, *root, always);

    for (int i = nodes.count - 1; i >= 0; i--) {
        Expr e = nodes.items[i], used = map_get(&usage, KEY(e));
        if (!(e->flags & READS_MEMORY)) continue;
        for (int k = 0; k < e->count; k++) {
            if (!(e->args[k]->flags & READS_MEMORY)) continue;
            bool is_arm = k > 0 && can_skip_arms(e);
            add_usage(&usage, e->args[k],
                      is_arm ? both(used, k == 1 ? e->args[0] : invert(e->args[0])) : used);
        }
    }
    return usage;
}
