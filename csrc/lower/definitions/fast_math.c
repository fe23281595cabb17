// What fast_math allows: regrouping sums, fusing multiplies with adds, and reciprocals.
//
//   a * 2 + b * 2 + c * d + e / 4   becomes   fma(e, 0.25, fma(a + b, 2, c * d))
//
// It is done here, once, and back ends are never given leave to do more. So bounds are inferred
// from the very operations that will run, and hold even where a float decides a coordinate.

#include <math.h>

#include "arith/build.h"
#include "arith/facts.h"
#include "base/stack.h"
#include "lower/passes.h"

typedef struct Relaxer {
    Rewriter rewriter;
    Lowering *lw;
    const Definition *definition;
    Map used, shared; // The nodes that have one user or more, and two or more.
    bool has_fma;
} Relaxer;

// weight * factor * other, where `other` may be NULL.
typedef struct Addend {
    double weight;
    Expr factor, other;
} Addend;

typedef struct Sum {
    VECTOR(Addend) addends;
    double constant;
    Expr accumulator; // Added last, to keep the chain from one iteration to the next short.
} Sum;

bool wants_fast_math(const Lowering *lw) {
    const Target *target = lw->options->target;
    return target_has(target, FEATURE_FAST_MATH) && !target_has(target, FEATURE_STRICT_FLOAT);
}

// Constants are merged only while the result is far from overflow and underflow.
static bool is_moderate(double value) {
    return fabs(value) > 1e-30 && fabs(value) < 1e30;
}

static double constant_value(Expr e) {
    return is_const(e) ? bits_to_double(e->type, e->payload) : NAN;
}

static bool reads_own_func(const Relaxer *self, Expr e) {
    FOR_EACH (handle, self->definition->array->handles)
        if (e->op == OP_ELEMENT && e->args[0] == *handle) return true;
    return false;
}

static void gather(Relaxer *self, Sum *sum, Expr e, double weight, bool is_root);

static Addend product_of(Relaxer *self, Expr e, double weight) {
    Expr a = rewrite(&self->rewriter, e->args[0]), b = rewrite(&self->rewriter, e->args[1]);
    if (e->op == OP_MUL) return (Addend){weight, a, b};
    // A divisor that no loop changes is inverted once.
    if (b->depth == 0 && a->depth > 0 && !is_const(b))
        return (Addend){weight, a, divide(float_like(b, 1), b)};
    return (Addend){weight, divide(a, b), NULL};
}

// Whether `e` was taken apart.
static bool gather_operands(Relaxer *self, Sum *sum, Expr e, double weight) {
    if (e->op == OP_NEG) {
        gather(self, sum, e->args[0], -weight, false);
    } else if (e->op == OP_ADD || e->op == OP_SUB) {
        gather(self, sum, e->args[0], weight, false);
        gather(self, sum, e->args[1], e->op == OP_ADD ? weight : -weight, false);
    } else if (e->op == OP_MUL || e->op == OP_DIV) {
        double by = constant_value(e->args[1]),
               scaled = e->op == OP_MUL ? weight * by : weight / by;
        if (is_moderate(scaled)) {
            gather(self, sum, e->args[0], scaled, false);
        } else {
            Addend product = product_of(self, e, weight);
            PUSH(scratch_arena(), sum->addends, product);
        }
    } else {
        return false;
    }
    return true;
}

// What has other users is computed anyway, so it is not taken apart.
static void gather(Relaxer *self, Sum *sum, Expr e, double weight, bool is_root) {
    take_step();
    if ((is_root || !map_get(&self->shared, KEY(e))) && gather_operands(self, sum, e, weight))
        return;
    Expr relaxed = rewrite(&self->rewriter, e);
    if (is_const(e) && (constant_value(e) == 0 || is_moderate(weight * constant_value(e))))
        sum->constant += weight * constant_value(e);
    else if (weight == 1 && !sum->accumulator && reads_own_func(self, e))
        sum->accumulator = relaxed;
    else
        PUSH(scratch_arena(), sum->addends, (Addend){weight, relaxed, NULL});
}

// total + sign * factor * other, where `total` and `other` may be NULL.
static Expr accumulate(const Relaxer *self, Expr total, bool negate, Expr factor, Expr other) {
    if (other && negate) return accumulate(self, total, false, factor, unary(OP_NEG, other));
    if (other && total && self->has_fma)
        return make(OP_FMA, total->type, 3, (Expr[]){factor, other, total});
    Expr value = other ? mul(factor, other) : factor;
    if (!total) return negate ? unary(OP_NEG, value) : value;
    return negate ? sub(total, value) : add(total, value);
}

// Adds the addends whose weight is plus or minus `weight`, without it, and marks them as done.
// Plain and positive ones go first, so that every product can be fused and nothing is negated.
static Expr accumulate_group(const Relaxer *self, Sum *sum, double weight, Expr total) {
    for (int round = 0; round < 4; round++) {
        FOR_EACH (addend, sum->addends) {
            bool negate = addend->weight != weight;
            if (fabs(addend->weight) != fabs(weight) ||
                round != 2 * negate + (addend->other != NULL))
                continue;
            total = accumulate(self, total, negate, addend->factor, addend->other);
            addend->weight = 0;
        }
    }
    return total;
}

static Expr relax_sum(Relaxer *self, Expr e) {
    Sum sum = {0};
    gather(self, &sum, e, 1, true);
    Expr total = sum.constant != 0 ? float_like(e, sum.constant) : NULL;
    if (sum.addends.count == 1 && !total) {
        total = sum.accumulator;
        sum.accumulator = NULL;
    }
    total = accumulate_group(self, &sum, 1, total);
    FOR_EACH (addend, sum.addends) {
        double weight = addend->weight;
        if (weight == 0) continue;
        Expr group = accumulate_group(self, &sum, weight, NULL);
        total = accumulate(self, total, false, group, float_like(e, weight));
    }
    if (sum.accumulator) total = accumulate(self, total, false, sum.accumulator, NULL);
    return total ? total : float_like(e, 0);
}

static Expr relax(Rewriter *rewriter, Expr e) {
    if (e->op == OP_STRICT) return rewrite_operands(rewriter, e->args[0]);
    bool is_arithmetic = e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL || e->op == OP_DIV;
    if (is_arithmetic && is_float(e->type) && e->type.bits >= 32)
        return relax_sum((Relaxer *)rewriter, e);
    Expr relaxed = rewrite_operands(rewriter, e);
    if (!op_is(relaxed->op, OP_IS_MATH)) return relaxed;
    Node marked = *relaxed;
    marked.payload = 1;
    return with_facts(e->graph, marked);
}

static void count_use(Relaxer *self, Expr e) {
    map_put(map_get(&self->used, KEY(e)) ? &self->shared : &self->used, KEY(e), e);
}

void relax_floats(Lowering *lw, Definition *definition) {
    Map empty = {.arena = scratch_arena()};
    Relaxer self = {{relax, empty}, lw, definition, .has_fma = target_has_fma(lw->options->target)};
    self.used = self.shared = empty;
    ExprList nodes = nodes_of(definition);
    FOR_EACH (node, nodes)
        for (int i = 0; i < (*node)->count; i++)
            count_use(&self, (*node)->args[i]);
    FOR_EACH (value, definition->values)
        count_use(&self, *value);
    rewrite_definition(definition, &self.rewriter);
}
