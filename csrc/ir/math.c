// Which function defines each operation, and how Values are operated on.
#include "ir/math.h"

#include "ir/evaluate.h"
#include "ir/math_value.h"

Value operate(Op op, Type type, int count, const Value *args) {
    const Value *built = NULL;
    Bits numbers[3] = {0};
    for (int i = 0; i < count; i++) {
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

Value horner(Value x, const float *terms, int count) {
    Value sum = real(terms[count - 1]);
    for (int i = count - 2; i >= 0; i--)
        sum = mul_add(sum, x, real(terms[i]));
    return sum;
}

// The processors' reciprocal estimates differ from one another, so these are computed in full.
static Value inverse(Value x) {
    return divide(real(1), x);
}

static Value inverse_sqrt(Value x) {
    return inverse(square_root(x));
}

// The second of each pair, if there is one, is for `fast_math`.
static const struct {
    Value (*unary[2])(Value);
    Value (*binary[2])(Value, Value);
    bool serves_float64;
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
    [OP_FLOAT_MOD] = {.binary = {math_mod}, .serves_float64 = true},
    [OP_FLOOR_DIV] = {.binary = {math_floor_divide}, .serves_float64 = true},
    [OP_HYPOT] = {.binary = {math_hypot}, .serves_float64 = true},
    [OP_FAST_EXP] = {.unary = {quick_exp}},
    [OP_FAST_LOG] = {.unary = {rough_log}},
    [OP_FAST_POW] = {.binary = {rough_pow}},
    [OP_FAST_SIN] = {.unary = {rough_sin}},
    [OP_FAST_COS] = {.unary = {rough_cos}},
    [OP_FAST_INVERSE] = {.unary = {inverse}},
    [OP_FAST_INVERSE_SQRT] = {.unary = {inverse_sqrt}},
};

static Value call(Op op, const Value *args, bool fast_math) {
    if (op_table[op].operands == 1)
        return definitions[op].unary[fast_math && definitions[op].unary[1]](args[0]);
    return definitions[op].binary[fast_math && definitions[op].binary[1]](args[0], args[1]);
}

bool has_own_math(Op op, Type type) {
    return op_is(op, OP_IS_MATH) && (type.bits < 64 || definitions[op].serves_float64);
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
