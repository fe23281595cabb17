// Promotion, literals, casts and the operators.
#include <stdlib.h>

#include "ir/evaluate.h"
#include "lang/typing.h"

static bool is_number(const Term *a) {
    return a->type.code != TYPE_HANDLE;
}

void expect_operand(bool is_accepted, const char *user, const char *wanted, const Term *a) {
    if (!is_accepted)
        fail(ERROR_HALIDE, "%s needs %s, but %s is %s. Convert it with hl.cast.", user, wanted,
             term_brief(a), a->op == OP_STRING ? "a string" : type_name(a->type));
}

void expect_number(const char *user, const Term *a) {
    expect_operand(is_number(a), user, "a number", a);
}

Term *term_cast(Type type, Term *a) {
    check_type(type);
    if (same_type(a->type, type)) return term_settled(a);
    expect_number("cast", a);
    if (type.code == TYPE_HANDLE)
        fail(ERROR_HALIDE, "%s cannot be cast to a handle.", term_brief(a));
    if (a->is_literal && is_float(a->type) && same_type(type, FLOAT(64)))
        return term_real(type, a->exact);
    if (a->op == OP_CONST)
        return term_constant(type, evaluate_op(OP_CAST, type, a->type, &a->bits));
    return term_node(OP_CAST, type, TERMS(a));
}

Term *term_reinterpret(Type type, Term *a) {
    check_type(type);
    expect_operand(a->op != OP_STRING, "reinterpret", "a number", a);
    if (type.bits != a->type.bits)
        fail(ERROR_HALIDE, "reinterpret cannot change the width: %s is %s, and %s has %d bits.",
             term_brief(a), type_name(a->type), type_name(type), type.bits);
    if (same_type(type, a->type)) return term_settled(a);
    if (is_integer(type) && is_integer(a->type)) return term_cast(type, a);
    return term_node(OP_REINTERPRET, type, TERMS(a));
}

static int precision(Type type) {
    if (!is_float(type)) return type.bits - is_signed(type);
    return type.code == TYPE_BFLOAT ? 8 : type.bits == 16 ? 11 : type.bits == 32 ? 24 : 53;
}

static bool holds_all_of(Type type, Type other) {
    if (type.code == TYPE_HANDLE || other.code == TYPE_HANDLE) return same_type(type, other);
    if (is_float(other))
        return same_type(type, other) || (is_float(type) && type.bits > other.bits);
    return precision(type) >= precision(other) && !(is_unsigned(type) && is_signed(other));
}

Term *term_lossless_cast(Type type, Term *a, const char *user) {
    Term *inner = a;
    while (inner->op == OP_CAST && holds_all_of(inner->type, inner->args[0]->type))
        inner = inner->args[0];
    if (holds_all_of(type, a->type)) return term_cast(type, a);
    if (holds_all_of(type, inner->type)) return term_cast(type, inner);
    Bits bits;
    if (!term_fits(a, type, &bits))
        fail(ERROR_HALIDE,
             "%s needs limits that %s can hold, but %s is %s. Cast the limit, or widen the value.",
             user, type_name(type), term_brief(a), type_name(a->type));
    return term_constant(type, bits);
}

Term *term_beside(Term *a, const Term *other) {
    bool widens = a->is_literal && is_float(a->type) && same_type(other->type, FLOAT(64));
    return widens ? term_cast(FLOAT(64), a) : a;
}

static Type promoted_type(Type a, Type b) {
    if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
    if (is_float(a) || a.code == b.code) return a.bits > b.bits ? a : b;
    return INT(a.bits > b.bits ? a.bits : b.bits);
}

void term_promote(Term **a, Term **b, const char *user) {
    expect_operand(is_number(*a), user, "numbers", *a);
    expect_operand(is_number(*b), user, "numbers", *b);
    Type type = promoted_type((*a)->type, (*b)->type);
    *a = term_cast(type, *a);
    *b = term_cast(type, *b);
}

Term *term_unary(Op op, Term *a) {
    return term_node(op, a->type, TERMS(a));
}

// One-bit arithmetic is logic, or is done in a byte, so the compiler meets none.
static Term *bool_binary(Op op, Term *a, Term *b) {
    static const Op logic[OP_COUNT] = {
        [OP_ADD] = OP_XOR, [OP_SUB] = OP_XOR, [OP_XOR] = OP_XOR, [OP_MUL] = OP_AND,
        [OP_DIV] = OP_AND, [OP_MIN] = OP_AND, [OP_AND] = OP_AND, [OP_MAX] = OP_OR,
        [OP_OR] = OP_OR,   [OP_EQ] = OP_EQ,   [OP_NE] = OP_NE,
    };
    if (logic[op]) return term_node(logic[op], BOOL, TERMS(a, b));
    return term_cast(BOOL, term_binary(op, term_cast(UINT(8), a), term_cast(UINT(8), b)));
}

Term *term_binary(Op op, Term *a, Term *b) {
    ENSURE(same_type(a->type, b->type));
    if (is_bool(a->type)) return bool_binary(op, a, b);
    return term_node(op, op_is(op, OP_IS_COMPARISON) ? BOOL : a->type, TERMS(a, b));
}

Term *term_binary_with(Op op, Term *a, int64_t b) {
    return term_binary(op, a, term_integer(a->type, b));
}

Term *term_choice(Term *condition, Term *if_true, Term *if_false) {
    ENSURE(is_bool(condition->type) && same_type(if_true->type, if_false->type));
    return term_node(OP_SELECT, if_true->type, TERMS(condition, if_true, if_false));
}

Term *term_abs(Term *a) {
    expect_number("abs", a);
    if (is_unsigned(a->type)) return term_settled(a);
    return term_node(OP_ABS, is_signed(a->type) ? UINT(a->type.bits) : a->type, TERMS(a));
}

Term *term_is_nan(Term *a) {
    return term_unary(OP_STRICT, term_binary(OP_NE, a, a));
}

Term *term_negate(Term *a) {
    expect_number("-", a);
    if (is_float(a->type)) return term_unary(OP_NEG, a);
    return term_binary(OP_SUB, term_integer(a->type, 0), a);
}

Term *term_invert(Term *a) {
    expect_operand(is_integer(a->type), "~", "an integer or a bool", a);
    return term_unary(OP_NOT, a);
}

// `count` has `a`'s type, and is read as unsigned.
static Term *shift_one_way(unsigned flags, Term *a, Term *count) {
    if (!(flags & SHIFT_RIGHT)) return term_binary(OP_SHL, a, count);
    Term *shifted = term_binary(OP_SHR, a, count);
    if (!(flags & SHIFT_ROUNDS)) return shifted;
    Term *last_out = term_binary(OP_SHR, a, term_binary_with(OP_SUB, count, 1));
    Term *is_moved = term_cast(a->type, term_binary_with(OP_NE, count, 0));
    return term_binary(OP_ADD, shifted, term_binary(OP_AND, last_out, is_moved));
}

static Term *shift_by_constant(unsigned flags, Term *a, int64_t count) {
    Type type = a->type;
    if (count < 0) flags ^= SHIFT_RIGHT;
    // Past the width and the rounding bit, all counts are alike.
    count = count < -type.bits || count > type.bits ? type.bits + 1 : llabs(count);
    if (flags != (SHIFT_RIGHT | SHIFT_ROUNDS) || count == 0 || count > type.bits || type.bits == 64)
        return shift_one_way(flags, a, term_integer(type, count));
    Term *wide = term_cast(with_bits(type, 2 * type.bits), a);
    wide = term_binary_with(OP_ADD, wide, (int64_t)1 << (count - 1));
    return term_cast(type, term_binary_with(OP_SHR, wide, count));
}

Term *term_shift(unsigned flags, Term *a, Term *count, const char *user) {
    expect_operand(is_integer(a->type), user, "integers", a);
    expect_operand(is_integer(count->type), user, "integers", count);
    if (!count->is_literal && count->type.bits > a->type.bits)
        a = term_cast(with_bits(a->type, count->type.bits), a);
    if (is_bool(a->type))
        return term_cast(BOOL, term_shift(flags, term_cast(UINT(8), a), count, user));
    if (count->op == OP_CONST) {
        bool is_huge = is_unsigned(count->type) && count->bits > INT64_MAX;
        return shift_by_constant(flags, a, is_huge ? INT64_MAX : (int64_t)count->bits);
    }
    Term *forward = shift_one_way(flags, a, term_cast(a->type, count));
    if (is_unsigned(count->type)) return forward;
    Term *backward = shift_one_way(flags ^ SHIFT_RIGHT, a, term_cast(a->type, term_abs(count)));
    return term_choice(term_binary_with(OP_LT, count, 0), backward, forward);
}

// An integer literal takes the other operand's type. One that is past int32 and does not fit it
// stays an int64, and is promoted like any other.
static Term *adopt_type(Term *a, const Term *other, const char *user) {
    if (!a->is_literal || other->is_literal || is_float(a->type) || !is_number(other)) return a;
    Bits bits;
    if (term_fits(a, other->type, &bits)) return term_constant(other->type, bits);
    if (a->type.bits == 64 && (is_signed(a->type) || !is_signed(other->type))) return a;
    fail(ERROR_HALIDE,
         "Beside %s, the number %s takes the type of %s, but %s cannot hold it. Cast that operand "
         "to a wider type first.",
         user, term_brief(a), term_brief(other), type_name(other->type));
}

Term *term_widened_by(Term *a, const Term *other) {
    Type own = other->own_type;
    if (a->is_literal || !is_integer(a->type) || !own.bits || a->type.bits >= 32) return a;
    bool has_sign = is_signed(own) || is_signed(a->type);
    int wanted = own.bits << (has_sign && !is_signed(own));
    int needed = a->type.bits << (has_sign && !is_signed(a->type));
    int bits = wanted > needed ? wanted : needed;
    if (bits > 32) bits = 32;
    return term_cast(has_sign ? INT(bits) : UINT(bits), a);
}

static void check_bitwise(const Term *a, const Term *b, const char *user) {
    const Term *misfit = is_integer(a->type) ? b : a;
    if (is_float(misfit->type))
        fail(ERROR_HALIDE,
             "%s needs integers or bools, but %s is %s. Comparisons beside %s need parentheses, as "
             "in (a > 1) %s (a < 5).",
             user, term_brief(misfit), type_name(misfit->type), user, user);
    expect_operand(is_integer(misfit->type), user, "integers or bools", misfit);
    if (a->type.code != b->type.code)
        fail(ERROR_HALIDE,
             "%s needs two signed or two unsigned operands, but %s is %s and %s is %s. Cast one "
             "of them. Comparisons beside %s need parentheses.",
             user, term_brief(a), type_name(a->type), term_brief(b), type_name(b->type), user);
}

Term *term_operate(Operator which, Term *a, Term *b) {
    static const struct {
        const char *spelling;
        Op op;
        bool is_swapped;
    } operators[] = {
        [OPERATOR_ADD] = {"+", OP_ADD, false},
        [OPERATOR_SUBTRACT] = {"-", OP_SUB, false},
        [OPERATOR_MULTIPLY] = {"*", OP_MUL, false},
        [OPERATOR_DIVIDE] = {"/", OP_DIV, false},
        [OPERATOR_FLOOR_DIVIDE] = {"//", OP_DIV, false},
        [OPERATOR_MODULO] = {"%", OP_MOD, false},
        [OPERATOR_POWER] = {"**", OP_POW, false},
        [OPERATOR_SHIFT_LEFT] = {"<<", OP_SHL, false},
        [OPERATOR_SHIFT_RIGHT] = {">>", OP_SHR, false},
        [OPERATOR_AND] = {"&", OP_AND, false},
        [OPERATOR_OR] = {"|", OP_OR, false},
        [OPERATOR_XOR] = {"^", OP_XOR, false},
        [OPERATOR_LESS] = {"<", OP_LT, false},
        [OPERATOR_LESS_EQUAL] = {"<=", OP_LE, false},
        [OPERATOR_EQUAL] = {"==", OP_EQ, false},
        [OPERATOR_NOT_EQUAL] = {"!=", OP_NE, false},
        [OPERATOR_GREATER] = {">", OP_LT, true},
        [OPERATOR_GREATER_EQUAL] = {">=", OP_LE, true},
    };
    const char *user = operators[which].spelling;
    Op op = operators[which].op;
    a = term_widened_by(a, b);
    b = term_widened_by(b, a);
    if (op == OP_SHL || op == OP_SHR) return term_shift(op == OP_SHR ? SHIFT_RIGHT : 0, a, b, user);
    if (op == OP_POW) return term_power(is_float(b->type) ? adopt_type(a, b, user) : a, b);
    a = adopt_type(a, b, user);
    b = adopt_type(b, a, user);
    if (op == OP_AND || op == OP_OR || op == OP_XOR) check_bitwise(a, b, user);
    term_promote(&a, &b, user);
    if (is_float(a->type) && which == OPERATOR_FLOOR_DIVIDE) op = OP_FLOOR_DIV;
    if (is_float(a->type) && which == OPERATOR_MODULO) op = OP_FLOAT_MOD;
    return operators[which].is_swapped ? term_binary(op, b, a) : term_binary(op, a, b);
}
