// Which function defines each operation, and how Values are operated on.
#include "ir/math.h"

#include "ir/evaluate.h"
#include "ir/math_value.h"

static Value settled(Value a, Type type) {
    if (a.type.bits) return a;
    if (is_float(type)) return real_like((Value){.type = type}, bits_to_double(FLOAT(64), a.bits));
    return (Value){.bits = wrap_bits(type, a.bits), .type = type};
}

Value operate(Op op, Type type, int count, const Value *operands) {
    Type beside = {0};
    for (int i = 0; i < count; i++)
        if (operands[i].type.bits) beside = operands[i].type;
    if (!type.bits) type = beside;

    Value args[3] = {0};
    const Value *built = NULL;
    Bits numbers[3] = {0};
    for (int i = 0; i < count; i++) {
        args[i] = settled(operands[i], beside);
        if (args[i].node)
            built = &args[i];
        else
            numbers[i] = args[i].bits;
    }
    if (!built) return (Value){.bits = evaluate_op(op, type, args[0].type, numbers), .type = type};

    Graph *graph = built->node->graph;
    int lanes = built->node->type.lanes;
    Expr nodes[3];
    for (int i = 0; i < count; i++)
        nodes[i] = args[i].node ? args[i].node
                                : constant(graph, with_lanes(args[i].type, lanes), numbers[i]);
    return (Value){
        built->make(op, with_lanes(type, lanes), count, nodes), {.make = built->make}, type};
}

// Horner's rule, on every `step`th term from `first`.
static Value horner(Value x, Series series, int first, int step) {
    Value term = real(series.terms[first]);
    if (first + step >= series.count) return term;
    return mul_add(horner(x, series, first + step, step), x, term);
}

// Float64's are long, so their odd and even terms are summed apart, which halves the wait. Those
// two sums may cancel, which the first terms are too large for.
Value polynomial(Value x, Series series) {
    if (!is_double(x)) return horner(x, series, 0, 1);
    Value square = mul(x, x);
    Value rest = mul_add(horner(square, series, 3, 2), x, horner(square, series, 2, 2));
    return mul_add(mul_add(rest, x, real(series.terms[1])), x, real(series.terms[0]));
}

// The processors' reciprocal estimates differ from one another, so these are computed in full.
static Value inverse(Value x) {
    return divide(real(1), x);
}

static Value inverse_sqrt(Value x) {
    return inverse(square_root(x));
}

// The second of each pair, if there is one, is for `fast_math` on float32.
static const struct {
    Value (*unary[2])(Value);
    Value (*binary[2])(Value, Value);
    bool is_rough; // With or without `fast_math`.
} definitions[OP_COUNT] = {
    [OP_EXP] = {.unary = {math_exp, quick_exp}},
    [OP_LOG] = {.unary = {math_log}},
    [OP_POW] = {.binary = {math_pow, quick_pow}},
    [OP_SIN] = {.unary = {math_sin}},
    [OP_COS] = {.unary = {math_cos}},
    [OP_TAN] = {.unary = {math_tan}},
    [OP_ASIN] = {.unary = {math_asin}},
    [OP_ACOS] = {.unary = {math_acos}},
    [OP_ATAN] = {.unary = {math_atan}},
    [OP_ATAN2] = {.binary = {math_atan2}},
    [OP_SINH] = {.unary = {math_sinh}},
    [OP_COSH] = {.unary = {math_cosh}},
    [OP_TANH] = {.unary = {math_tanh}},
    [OP_ASINH] = {.unary = {math_asinh}},
    [OP_ACOSH] = {.unary = {math_acosh}},
    [OP_ATANH] = {.unary = {math_atanh}},
    [OP_ERF] = {.unary = {math_erf}},
    [OP_FLOAT_MOD] = {.binary = {math_mod}},
    [OP_FLOOR_DIV] = {.binary = {math_floor_divide}},
    [OP_HYPOT] = {.binary = {math_hypot}},
    [OP_MINIMUM] = {.binary = {math_minimum}},
    [OP_MAXIMUM] = {.binary = {math_maximum}},
    [OP_FAST_EXP] = {.unary = {math_exp, quick_exp}, .is_rough = true},
    [OP_FAST_LOG] = {.unary = {math_log, rough_log}, .is_rough = true},
    [OP_FAST_POW] = {.binary = {math_pow, rough_pow}, .is_rough = true},
    [OP_FAST_SIN] = {.unary = {math_sin, rough_sin}, .is_rough = true},
    [OP_FAST_COS] = {.unary = {math_cos, rough_cos}, .is_rough = true},
    [OP_FAST_INVERSE] = {.unary = {inverse}},
    [OP_FAST_INVERSE_SQRT] = {.unary = {inverse_sqrt}},
};

static Value call(Op op, const Value *args, bool fast_math) {
    bool is_quick = (fast_math || definitions[op].is_rough) && !is_double(args[0]);
    if (op_table[op].operands == 1)
        return definitions[op].unary[is_quick && definitions[op].unary[1]](args[0]);
    return definitions[op].binary[is_quick && definitions[op].binary[1]](args[0], args[1]);
}

Expr expand_math(Op op, const Expr *args, bool fast_math, NodeMaker make) {
    Value values[2] = {0};
    for (int i = 0; i < op_table[op].operands; i++)
        values[i] = (Value){args[i], {.make = make}, element_of(args[i]->type)};
    return call(op, values, fast_math).node;
}

Bits evaluate_math(Op op, Type type, const Bits *args) {
    Value values[2] = {0};
    for (int i = 0; i < op_table[op].operands; i++)
        values[i] = (Value){.bits = args[i], .type = type};
    return call(op, values, false).bits;
}
