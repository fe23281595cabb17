// The functions that serve every type: choices, limits, interpolation, hints and messages. It also
// joins the three tables of functions into one.
#include <string.h>

#include "lang/typing.h"

static bool is_signed_constant(const Term *a) {
    return a->op == OP_CONST && is_signed(a->type);
}

Term *term_condition(Term *condition, const char *user) {
    if (is_signed_constant(condition)) return term_cast(BOOL, condition);
    expect_operand(is_bool(condition->type), user, "a bool condition", condition);
    return term_settled(condition);
}

// Values that are chosen between are not promoted, but a signed constant takes the other's type.
static void match_alternatives(Term **a, Term **b, const char *user) {
    expect_operand((*a)->op != OP_STRING, user, "values", *a);
    expect_operand((*b)->op != OP_STRING, user, "values", *b);
    bool is_wider_literal = (*a)->is_literal && (*a)->type.bits == 64 && is_signed_constant(*b);
    if (is_signed_constant(*a) && !is_wider_literal) *a = term_cast((*b)->type, *a);
    if (is_signed_constant(*b)) *b = term_cast((*a)->type, *b);
    *a = term_beside(*a, *b);
    *b = term_beside(*b, *a);
    if (!same_type((*a)->type, (*b)->type))
        fail(ERROR_HALIDE, "%s needs values of one type, but %s is %s and %s is %s. Cast one.",
             user, term_brief(*a), type_name((*a)->type), term_brief(*b), type_name((*b)->type));
}

// The first of every `step` terms that is a float64, or else the last of all.
static const Term *find_float64(TermList terms, int first, int step) {
    for (int i = first; i < terms.count; i += step)
        if (same_type(terms.items[i]->type, FLOAT(64))) return terms.items[i];
    return LAST(terms);
}

// One of each type of NumPy integer that is among every `step` terms, or is the last.
static TermList numpy_integers(TermList terms, int first, int step) {
    TermList found = {0};
    for (int i = first; i < terms.count + step - 1; i += step) {
        Term *term = i < terms.count ? terms.items[i] : LAST(terms);
        bool is_new = term->own_type.bits;
        FOR_EACH (other, found)
            is_new &= !same_type((*other)->own_type, term->own_type);
        if (is_new) PUSH(scratch_arena(), found, term);
    }
    return found;
}

static Term *widened_by_all(Term *a, TermList integers) {
    FOR_EACH (integer, integers)
        a = term_widened_by(a, *integer);
    return a;
}

Term *term_select(TermList args) {
    if (args.count < 3 || args.count % 2 == 0)
        fail(ERROR_VALUE,
             "select takes conditions and values in pairs, then a default, but got %d arguments.",
             args.count);
    const Term *widest = find_float64(args, 1, 2);
    TermList integers = numpy_integers(args, 1, 2);
    Term *result = term_beside(widened_by_all(LAST(args), integers), widest);
    for (int i = args.count - 3; i >= 0; i -= 2) {
        Term *value = term_beside(widened_by_all(args.items[i + 1], integers), widest);
        match_alternatives(&value, &result, "select");
        result = term_choice(term_condition(args.items[i], "select"), value, result);
    }
    return result;
}

Term *term_mux(Term *index, TermList values) {
    if (!values.count) fail(ERROR_HALIDE, "mux needs at least one value.");
    const Term *widest = find_float64(values, 0, 1);
    TermList integers = numpy_integers(values, 0, 1);
    Term *result = term_beside(widened_by_all(LAST(values), integers), widest);
    for (int i = values.count - 2; i >= 0; i--) {
        Term *value = term_beside(widened_by_all(values.items[i], integers), widest);
        match_alternatives(&value, &result, "mux");
        result = term_choice(term_operate(OPERATOR_EQUAL, index, literal_int(i)), value, result);
    }
    return term_settled(result);
}

Term *term_clamp(Term *a, Term *least, Term *greatest) {
    a = widened_by_all(term_beside(term_beside(a, least), greatest), TERMS(least, greatest));
    expect_number("clamp", a);
    Term *below = term_binary(OP_MIN, a, term_lossless_cast(a->type, greatest, "clamp"));
    return term_binary(OP_MAX, below, term_lossless_cast(a->type, least, "clamp"));
}

static Term *report(Op op, Term *value, Term *condition, TermList parts) {
    const char *user = op_table[op].spelling;
    if (value->op == OP_STRING)
        fail(ERROR_HALIDE, "%s gives back a value, so that must come before any string.", user);
    TermList args = {0};
    PUSH(scratch_arena(), args, value);
    PUSH(scratch_arena(), args, term_condition(condition, user));
    FOR_EACH (part, parts) {
        if (part != parts.items) PUSH(scratch_arena(), args, term_string(" "));
        PUSH(scratch_arena(), args, *part);
    }
    if (op == OP_PRINT) PUSH(scratch_arena(), args, term_string("\n"));
    return term_node(op, value->type, args);
}

Term *term_print(Term *condition, TermList parts) {
    if (!parts.count) fail(ERROR_HALIDE, "print needs a value to print.");
    return report(OP_PRINT, parts.items[0], condition ? condition : literal_bool(true), parts);
}

Term *term_require(Term *condition, Term *value, TermList parts) {
    return report(OP_REQUIRE, value, condition, parts);
}

static Term *build_extreme(const Function *self, TermList args) {
    const Term *widest = find_float64(args, 0, 1);
    Term *result = term_beside(LAST(args), widest);
    for (int i = args.count - 2; i >= 0; i--) {
        Term *a = term_beside(args.items[i], widest);
        term_promote(&a, &result, self->name);
        result = term_binary((Op)self->variant, a, result);
    }
    return result;
}

static Term *build_clamp(const Function *self, TermList args) {
    (void)self;
    return term_clamp(args.items[0], args.items[1], args.items[2]);
}

static Term *build_promise(const Function *self, TermList args) {
    Term *a = args.items[0];
    expect_number(self->name, a);
    return term_node(OP_PROMISE, a->type,
                     TERMS(a, term_lossless_cast(a->type, args.items[1], self->name),
                           term_lossless_cast(a->type, args.items[2], self->name)));
}

static Term *build_abs(const Function *self, TermList args) {
    (void)self;
    return term_abs(args.items[0]);
}

static Term *build_absd(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1];
    term_promote(&a, &b, self->name);
    if (is_float(a->type)) return term_abs(term_binary(OP_SUB, a, b));
    Type type = UINT(a->type.bits);
    return term_binary(OP_SUB, term_cast(type, term_binary(OP_MAX, a, b)),
                       term_cast(type, term_binary(OP_MIN, a, b)));
}

static Term *build_not(const Function *self, TermList args) {
    expect_operand(is_bool(args.items[0]->type), self->name, "a bool", args.items[0]);
    return term_invert(args.items[0]);
}

static Term *build_hint(const Function *self, TermList args) {
    expect_operand(args.items[0]->op != OP_STRING, self->name, "a value", args.items[0]);
    return term_unary((Op)self->variant, args.items[0]);
}

static Term *lerp_floats(Term *a, Term *b, Term *weight) {
    if (is_unsigned(weight->type)) {
        Type type = weight->type.bits >= 32 ? FLOAT(64) : a->type.bits == 16 ? FLOAT(32) : a->type;
        Term *whole = term_constant(weight->type, type_max(weight->type));
        weight = term_binary(OP_DIV, term_cast(type, weight), term_cast(type, whole));
    }
    weight = term_cast(a->type, weight);
    Term *rest = term_binary(OP_SUB, term_integer(a->type, 1), weight);
    return term_binary(OP_ADD, term_binary(OP_MUL, a, rest), term_binary(OP_MUL, b, weight));
}

// The weight as a fraction of the unsigned `type`'s maximum, truncated.
static Term *rescale_weight(Type type, Term *weight) {
    int64_t whole = (int64_t)type_max(type);
    if (is_float(weight->type)) {
        Type exact = FLOAT(type.bits == 32 || weight->type.bits == 64 ? 64 : 32);
        return term_cast(type, term_binary_with(OP_MUL, term_cast(exact, weight), whole));
    }
    int excess = weight->type.bits - type.bits;
    if (excess >= 0)
        return term_cast(type, excess ? term_binary_with(OP_SHR, weight, excess) : weight);
    return term_binary_with(OP_MUL, term_cast(type, weight),
                            whole / (int64_t)type_max(weight->type));
}

static Term *lerp_unsigned(Term *a, Term *b, Term *weight) {
    int bits = a->type.bits;
    Type wide = UINT(2 * bits);
    weight = rescale_weight(a->type, weight);
    Term *rest = term_binary(OP_SUB, term_constant(a->type, type_max(a->type)), weight);
    Term *sum = term_binary(OP_ADD, term_binary(OP_MUL, term_cast(wide, a), term_cast(wide, rest)),
                            term_binary(OP_MUL, term_cast(wide, b), term_cast(wide, weight)));
    // Division by 2^bits - 1, to nearest.
    sum = term_binary_with(OP_ADD, sum, (int64_t)1 << (bits - 1));
    sum = term_binary(OP_ADD, sum, term_binary_with(OP_SHR, sum, bits));
    return term_cast(a->type, term_binary_with(OP_SHR, sum, bits));
}

// Maps signed values to unsigned ones in the same order, or back.
static Term *flip_sign_bit(Term *a) {
    return term_binary(OP_XOR, a, term_constant(a->type, (Bits)1 << (a->type.bits - 1)));
}

static Term *build_lerp(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1], *weight = args.items[2];
    if (a->is_literal && b->is_literal) {
        a = term_beside(a, weight);
        b = term_beside(b, weight);
    }
    match_alternatives(&a, &b, self->name);
    Type type = a->type, plain = UINT(type.bits);
    expect_operand(is_float(weight->type) || is_unsigned(weight->type), self->name,
                   "a float or unsigned weight", weight);
    if (is_float(type)) return lerp_floats(a, b, weight);
    expect_operand(type.bits <= 32, self->name, "floats, or integers of at most 32 bits", a);
    if (weight->op == OP_CONST && is_float(weight->type)) {
        double fraction = bits_to_double(weight->type, weight->bits);
        if (fraction < 0 || fraction > 1)
            fail(ERROR_HALIDE, "lerp of integers needs a weight from 0 to 1, not %g.", fraction);
    }
    if (is_bool(type)) {
        Term *half = is_float(weight->type)
                         ? term_real(weight->type, 0.5)
                         : term_constant(weight->type, type_max(weight->type) / 2);
        return term_choice(term_binary(OP_LT, half, weight), b, a);
    }
    if (is_unsigned(type)) return lerp_unsigned(a, b, weight);
    a = flip_sign_bit(term_cast(plain, a));
    b = flip_sign_bit(term_cast(plain, b));
    return term_cast(type, flip_sign_bit(lerp_unsigned(a, b, weight)));
}

const Function general_functions[] = {
    {"min", "a, b, *more", "The least: a if a < b, else b.", build_extreme, OP_MIN},
    {"max", "a, b, *more", "The greatest: a if a > b, else b.", build_extreme, OP_MAX},
    {"clamp", "a, min_val, max_val", "max(min(a, max_val), min_val), in a's type.", build_clamp, 0},
    {"unsafe_promise_clamped", "a, min_val, max_val",
     "a, with an unchecked promise that it lies within the limits.", build_promise, 0},
    {"abs", "a", "The magnitude; unsigned for an integer.", build_abs, 0},
    {"absd", "a, b", "The distance between a and b; unsigned for integers.", build_absd, 0},
    {"logical_not", "a", "The opposite of a bool.", build_not, 0},
    {"lerp", "zero_val, one_val, weight",
     "Linear interpolation. An unsigned weight's maximum means 1.", build_lerp, 0},
    {"likely", "a", "a, marked as the usual arm of a min, max or select.", build_hint, OP_LIKELY},
    {"likely_if_innermost", "a", "As likely, but only for partitioning an innermost loop.",
     build_hint, OP_LIKELY_IF_INNERMOST},
    {"strict_float", "a", "a, with the operations inside it exempt from fast_math.", build_hint,
     OP_STRICT},
    {0},
};

const Function *function_at(int index) {
    const Function *const tables[] = {general_functions, float_functions, integer_functions};
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Function *function = tables[i]; function->name; function++)
            if (index-- == 0) return function;
    return NULL;
}

const Function *function_named(const char *name) {
    const Function *function = function_at(0);
    for (int i = 1; function && strcmp(function->name, name) != 0; i++)
        function = function_at(i);
    return function;
}

Term *function_apply(const Function *function, TermList args) {
    bool takes_more = strchr(function->parameters, '*') != NULL;
    int needed = !takes_more;
    for (const char *letter = function->parameters; *letter; letter++)
        needed += *letter == ',';
    if (function->build == build_extreme && args.count == 1)
        fail(ERROR_VALUE,
             "hl.%s compares two or more values. To reduce over an RDom, use hl.%simum.",
             function->name, function->name);
    if (args.count < needed || (args.count > needed && !takes_more))
        fail(takes_more ? ERROR_VALUE : ERROR_TYPE, "%s(%s) cannot take %d argument%s.",
             function->name, function->parameters, args.count, args.count == 1 ? "" : "s");
    return term_settled(function->build(function, args));
}
