// Letting an RDom's predicate bound what an update touches.
//
//   where r + x < w:  f[x] += g[r + x + 1]   reads   g[promise(r + x, ..., w - 1) + 1]
//
// Each linear conjunct bounds the sum of its variables, and each of its variables alone. Wherever a
// coordinate contains one of those, it is wrapped in a promise, which interval analysis honours.

#include "arith/build.h"
#include "arith/linear.h"
#include "lower/passes.h"

// part <= limit
typedef struct Bound {
    Linear part;
    Expr limit;
} Bound;

typedef struct Promiser {
    Rewriter rewriter;
    Bound bound;
} Promiser;

// How many times `sum` contains `part`, which may be negative.
static int64_t multiple_within(const Linear *sum, const Linear *part) {
    int64_t multiple = linear_factor(sum, part->items[0].atom) / part->items[0].factor;
    for (int i = 0; i < part->count; i++)
        if (linear_factor(sum, part->items[i].atom) != multiple * part->items[i].factor) return 0;
    return multiple;
}

static Expr promise_within(Rewriter *rewriter, Expr e) {
    const Bound *bound = &((Promiser *)rewriter)->bound;
    if (e->depth == 0) return e;
    if (!is_scalar_index(e)) return rewrite_operands(rewriter, e);
    Linear sum = linear_of(e);
    int64_t multiple = multiple_within(&sum, &bound->part);
    Expr part = linear_build(&bound->part), total = index_constant(e->graph, sum.constant);
    for (int i = 0; i < sum.count; i++) {
        Multiple item = sum.items[i];
        if (multiple && linear_factor(&bound->part, item.atom)) continue;
        total = add(total, times(rewrite_operands(rewriter, item.atom), item.factor));
    }
    if (!multiple) return total;
    // Stated for the positive of the two, so that further bounds find their variable beneath it.
    bool is_negative = bound->part.items[0].factor < 0;
    Expr lowest = int_like(e, INT32_MIN), highest = int_like(e, INT32_MAX);
    Expr promised = is_negative ? promise(times(part, -1), times(bound->limit, -1), highest)
                                : promise(part, lowest, bound->limit);
    return add(total, times(promised, is_negative ? -multiple : multiple));
}

// `excess` is at most 0, and contains `part`.
static void promise_part(Definition *definition, Expr excess, Linear part) {
    if (part.count == 0) return;
    Promiser self = {{promise_within, {.arena = scratch_arena()}},
                     {part, sub(linear_build(&part), excess)}};
    FOR_EACH (coordinate, definition->coordinates)
        *coordinate = rewrite(&self.rewriter, *coordinate);
    FOR_EACH (value, definition->values)
        *value = rewrite(&self.rewriter, *value);
    // These are tested after the others.
    FOR_EACH (condition, definition->conditions)
        if ((*condition)->flags & READS_MEMORY) *condition = rewrite(&self.rewriter, *condition);
}

static void promise_nonpositive(Definition *definition, Expr excess) {
    Linear sum = linear_of(excess), varying = linear_zero(excess->graph);
    for (int i = 0; i < sum.count; i++)
        if (sum.items[i].atom->depth > 0)
            linear_add(&varying, sum.items[i].atom, sum.items[i].factor);
    promise_part(definition, excess, varying);
    for (int i = 0; varying.count > 1 && i < varying.count; i++) {
        Linear alone = linear_zero(excess->graph);
        linear_add(&alone, varying.items[i].atom, varying.items[i].factor);
        promise_part(definition, excess, alone);
    }
}

void promise_predicate(Definition *definition) {
    for (int i = 0; i < definition->conditions.count; i++) {
        Expr condition = definition->conditions.items[i];
        if ((condition->op != OP_LE && condition->op != OP_EQ) ||
            (condition->flags & (READS_MEMORY | HAS_EFFECT)) || !is_index(condition->args[0]->type))
            continue;
        Expr excess = sub(condition->args[0], condition->args[1]);
        promise_nonpositive(definition, excess);
        if (condition->op == OP_EQ) promise_nonpositive(definition, times(excess, -1));
    }
}
