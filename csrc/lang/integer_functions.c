// Casts, bits and fixed-point arithmetic. Each function widens, computes, clamps and narrows, which
// is the form that LLVM knows the instructions by. At 64 bits there is nothing to widen to, so each
// has a second form that cannot overflow.
#include "lang/typing.h"

enum { LARGEST_FLOAT16 = 65504 };

static Type wider(Type type) {
    return is_float(type) ? FLOAT(2 * type.bits)
                          : with_bits(type, is_bool(type) ? 8 : 2 * type.bits);
}

static Term *widen(Term *a, const char *user) {
    expect_operand(a->type.bits < 64, user, "operands of fewer than 64 bits", a);
    return term_cast(wider(a->type), a);
}

// So that a difference keeps its sign.
static Term *widen_to_signed(Term *a, const char *user) {
    if (is_float(a->type) || a->type.bits == 64) return widen(a, user);
    return term_cast(with_code(wider(a->type), TYPE_INT), a);
}

static void promote_integers(Term **a, Term **b, const char *user) {
    expect_operand(is_integer((*a)->type), user, "integers", *a);
    expect_operand(is_integer((*b)->type), user, "integers", *b);
    term_promote(a, b, user);
}

Term *term_saturating_cast(Type type, Term *a) {
    check_type(type);
    if (same_type(type, FLOAT(16)) && !same_type(a->type, type)) {
        // The limits come first, so that NaN passes through.
        a = term_cast(FLOAT(a->type.bits == 64 ? 64 : 32), a);
        a = term_binary(OP_MIN, term_integer(a->type, LARGEST_FLOAT16), a);
        a = term_binary(OP_MAX, term_integer(a->type, -LARGEST_FLOAT16), a);
    }
    if (is_bool(type) && is_float(a->type)) a = term_cast(UINT(8), a);
    Type from = a->type;
    if (!is_integer(type) || !is_integer(from)) return term_cast(type, a);
    if (type_max(type) < type_max(from))
        a = term_binary(OP_MIN, a, term_constant(from, type_max(type)));
    if ((int64_t)type_min(type) > (int64_t)type_min(from))
        a = term_binary(OP_MAX, a, term_constant(from, type_min(type)));
    return term_cast(type, a);
}

Term *term_extract_bits(Type type, Term *a, Term *lowest) {
    check_type(type);
    Term *bits = term_reinterpret(UINT(a->type.bits), a);
    if (type.bits > a->type.bits) bits = term_cast(UINT(type.bits), bits);
    bits = term_shift(SHIFT_RIGHT, bits, lowest, "extract_bits");
    return term_reinterpret(type, term_cast(UINT(type.bits), bits));
}

Term *term_concat_bits(TermList pieces) {
    if (!pieces.count) fail(ERROR_HALIDE, "concat_bits needs at least one value.");
    Type piece_type = pieces.items[0]->type;
    int64_t width = (int64_t)piece_type.bits * pieces.count;
    if (width > 64 || (width & (width - 1)))
        fail(ERROR_HALIDE, "concat_bits must give 8, 16, 32 or 64 bits, but got %d of %s.",
             pieces.count, type_name(piece_type));
    Term *result = NULL;
    for (int i = 0; i < pieces.count; i++) {
        Term *piece = pieces.items[i];
        expect_operand(same_type(piece->type, piece_type), "concat_bits", "values of one type",
                       piece);
        piece = term_cast(UINT(width), term_reinterpret(UINT(piece_type.bits), piece));
        if (i) piece = term_binary_with(OP_SHL, piece, (int64_t)i * piece_type.bits);
        result = i ? term_binary(OP_OR, result, piece) : piece;
    }
    if (pieces.count > 1 && is_float(piece_type)) piece_type.code = TYPE_FLOAT;
    return term_reinterpret(with_bits(piece_type, (int)width), result);
}

#define PACKED_TYPE(code, bits) ((code) << 8 | (bits))

static Type unpacked_type(int packed) {
    return (Type){(uint8_t)(packed >> 8), (uint8_t)packed, 1};
}

static Term *build_cast(const Function *self, TermList args) {
    return term_cast(unpacked_type(self->variant), args.items[0]);
}

static Term *build_saturating_cast(const Function *self, TermList args) {
    return term_saturating_cast(unpacked_type(self->variant), args.items[0]);
}

static Term *build_count(const Function *self, TermList args) {
    Term *a = args.items[0];
    expect_operand(is_integer(a->type), self->name, "an integer", a);
    if (is_bool(a->type)) return self->variant == OP_POPCOUNT ? a : term_invert(a);
    return term_unary((Op)self->variant, a);
}

// Euclidean division rounds a negative dividend away from zero, unless it is exact.
static Term *build_round_to_zero(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1];
    promote_integers(&a, &b, self->name);
    Term *result = term_binary((Op)self->variant, a, b);
    if (is_unsigned(a->type)) return result;
    Term *is_inexact = term_binary_with(OP_NE, term_binary(OP_MOD, a, b), 0);
    Term *is_rounded = term_binary(OP_AND, term_binary_with(OP_LT, a, 0), is_inexact);
    Term *step = self->variant == OP_DIV ? term_integer(a->type, 1) : term_negate(b);
    step = term_choice(term_binary_with(OP_LT, b, 0), term_negate(step), step);
    return term_binary(OP_ADD, result, term_choice(is_rounded, step, term_integer(a->type, 0)));
}

static Term *saturating_64(Op op, Term *a, Term *b) {
    if (is_unsigned(a->type))
        return op == OP_ADD ? term_binary(op, a, term_binary(OP_MIN, b, term_invert(a)))
                            : term_binary(op, term_binary(OP_MAX, a, b), b);
    Term *down = term_binary_with(OP_MIN, b, 0), *up = term_binary_with(OP_MAX, b, 0);
    Op inverse = op == OP_ADD ? OP_SUB : OP_ADD;
    Term *least = term_binary(inverse, term_integer(a->type, INT64_MIN), op == OP_ADD ? down : up);
    Term *most = term_binary(inverse, term_integer(a->type, INT64_MAX), op == OP_ADD ? up : down);
    return term_binary(op, term_clamp(a, least, most), b);
}

static Term *widening(Op op, Term *a, Term *b, const char *user) {
    if (op == OP_SUB) return term_binary(op, widen_to_signed(a, user), widen_to_signed(b, user));
    return term_binary(op, widen(a, user), widen(b, user));
}

static Term *build_saturating(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1];
    Op op = (Op)self->variant;
    term_promote(&a, &b, self->name);
    if (is_float(a->type)) return term_binary(op, a, b);
    if (a->type.bits == 64) return saturating_64(op, a, b);
    return term_saturating_cast(a->type, widening(op, a, b, self->name));
}

static Term *build_widening(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1];
    term_promote(&a, &b, self->name);
    if (self->variant == OP_MUL && is_signed(a->type) && a->type.bits < 64) {
        // An unsigned factor keeps its value: the product of mixed signs always fits.
        Type wide = wider(a->type);
        return term_binary(OP_MUL, term_cast(wide, args.items[0]), term_cast(wide, args.items[1]));
    }
    return widening((Op)self->variant, a, b, self->name);
}

static Term *build_widen_right(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1];
    expect_operand(is_integer(b->type) && b->type.bits < 64, self->name,
                   "an integer of fewer than 64 bits on the right", b);
    expect_operand(same_type(a->type, wider(b->type)), self->name,
                   "the left operand to be the right's type at twice the width", a);
    return term_binary((Op)self->variant, a, term_cast(a->type, b));
}

static Term *build_widening_shift(const Function *self, TermList args) {
    Term *a = args.items[0], *count = args.items[1];
    expect_operand(is_integer(a->type), self->name, "integers", a);
    if (!count->is_literal && count->type.bits > a->type.bits)
        a = term_cast(with_bits(a->type, count->type.bits), a);
    return term_shift((unsigned)self->variant, widen(a, self->name), count, self->name);
}

static Term *build_rounding_shift(const Function *self, TermList args) {
    return term_shift((unsigned)self->variant, args.items[0], args.items[1], self->name);
}

typedef enum Halving { HALF_SUM, HALF_DIFFERENCE, ROUNDED_HALF_SUM } Halving;

static Term *halving_64(Halving kind, Term *a, Term *b) {
    Term *half_differing = term_binary_with(OP_SHR, term_binary(OP_XOR, a, b), 1);
    switch (kind) {
    case HALF_SUM: return term_binary(OP_ADD, term_binary(OP_AND, a, b), half_differing);
    case ROUNDED_HALF_SUM: return term_binary(OP_SUB, term_binary(OP_OR, a, b), half_differing);
    default: return term_binary(OP_SUB, half_differing, term_binary(OP_AND, term_invert(a), b));
    }
}

static Term *build_halving(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1];
    Halving kind = (Halving)self->variant;
    promote_integers(&a, &b, self->name);
    if (a->type.bits == 64) return halving_64(kind, a, b);
    Term *wide = widening(kind == HALF_DIFFERENCE ? OP_SUB : OP_ADD, a, b, self->name);
    if (kind == ROUNDED_HALF_SUM) wide = term_binary_with(OP_ADD, wide, 1);
    return term_cast(a->type, term_binary_with(OP_SHR, wide, 1));
}

// The low half of the 128-bit (high, low) shifted right by the uint64 `count`.
static Term *shift_128(Term *high, Term *low, Term *count) {
    Term *from_high = term_binary(OP_SHL, term_cast(UINT(64), high),
                                  term_binary(OP_SUB, term_integer(UINT(64), 64), count));
    Term *near =
        term_binary(OP_OR, term_binary(OP_SHR, term_cast(UINT(64), low), count), from_high);
    Term *far = term_shift(SHIFT_RIGHT, high, term_binary_with(OP_SUB, count, 64), "");
    return term_choice(term_binary_with(OP_LT, count, 64), term_cast(low->type, near), far);
}

static Term *multiply_and_shift_64(Term *a, Term *b, Term *count, bool rounds) {
    Type type = a->type;
    Term *high = term_binary(OP_MUL_HIGH, a, b), *low = term_binary(OP_MUL, a, b);
    Term *result = shift_128(high, low, count), *excess = term_shift(SHIFT_RIGHT, high, count, "");
    Term *sign = is_signed(type) ? term_binary_with(OP_SHR, result, 63) : term_integer(type, 0);
    if (rounds) {
        Term *last_out = shift_128(high, low, term_binary_with(OP_SUB, count, 1));
        Term *is_moved = term_cast(type, term_binary_with(OP_NE, count, 0));
        result = saturating_64(OP_ADD, result, term_binary(OP_AND, last_out, is_moved));
    }
    Term *limit = term_choice(term_binary_with(OP_LT, high, 0), term_constant(type, type_min(type)),
                              term_constant(type, type_max(type)));
    return term_choice(term_binary(OP_EQ, excess, sign), result, limit);
}

static Term *build_multiply_and_shift(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1], *count = args.items[2];
    promote_integers(&a, &b, self->name);
    bool is_plain_number = count->is_literal && is_signed(count->type) && (int64_t)count->bits >= 0;
    expect_operand(is_plain_number || is_unsigned(count->type), self->name, "an unsigned shift",
                   count);
    unsigned flags = (unsigned)self->variant;
    if (a->type.bits == 64)
        return multiply_and_shift_64(a, b, term_cast(UINT(64), count), flags & SHIFT_ROUNDS);
    Term *product = widening(OP_MUL, a, b, self->name);
    // Half of the product's last place can be added with no carry out of it.
    if ((flags & SHIFT_ROUNDS) && count->op == OP_CONST && count->bits - 1 < a->type.bits) {
        product = term_binary_with(OP_ADD, product, (int64_t)1 << (count->bits - 1));
        flags = SHIFT_RIGHT;
    }
    return term_saturating_cast(a->type, term_shift(flags, product, count, self->name));
}

// clang-format off
#define CASTS(prefix, code, noun, bits)                                                            \
    {prefix #bits, "a", "a cast to " noun #bits ".", build_cast, PACKED_TYPE(code, bits)},         \
    {prefix #bits "_sat", "a", "a clamped into " noun #bits ", and cast to it.",                   \
     build_saturating_cast, PACKED_TYPE(code, bits)}
// clang-format on

const Function integer_functions[] = {
    CASTS("u", TYPE_UINT, "uint", 8),
    CASTS("u", TYPE_UINT, "uint", 16),
    CASTS("u", TYPE_UINT, "uint", 32),
    CASTS("u", TYPE_UINT, "uint", 64),
    CASTS("i", TYPE_INT, "int", 8),
    CASTS("i", TYPE_INT, "int", 16),
    CASTS("i", TYPE_INT, "int", 32),
    CASTS("i", TYPE_INT, "int", 64),
    {"f32", "a", "a cast to float32.", build_cast, PACKED_TYPE(TYPE_FLOAT, 32)},
    {"f64", "a", "a cast to float64.", build_cast, PACKED_TYPE(TYPE_FLOAT, 64)},
    {"popcount", "a", "How many bits are set.", build_count, OP_POPCOUNT},
    {"count_leading_zeros", "a", "How many zeros stand above the highest set bit.", build_count,
     OP_LEADING_ZEROS},
    {"count_trailing_zeros", "a", "How many zeros stand below the lowest set bit.", build_count,
     OP_TRAILING_ZEROS},
    {"div_round_to_zero", "a, b", "Division that truncates, as C's does; 0 if b is 0.",
     build_round_to_zero, OP_DIV},
    {"mod_round_to_zero", "a, b", "The remainder with a's sign, as C's has; 0 if b is 0.",
     build_round_to_zero, OP_MOD},
    {"saturating_add", "a, b", "a + b, clamped into their type.", build_saturating, OP_ADD},
    {"saturating_sub", "a, b", "a - b, clamped into their type.", build_saturating, OP_SUB},
    {"widening_add", "a, b", "a + b at twice the width.", build_widening, OP_ADD},
    {"widening_sub", "a, b", "a - b, signed, at twice the width.", build_widening, OP_SUB},
    {"widening_mul", "a, b", "a * b at twice the width.", build_widening, OP_MUL},
    {"widening_shift_left", "a, b", "a << b at twice the width.", build_widening_shift, 0},
    {"widening_shift_right", "a, b", "a >> b at twice the width.", build_widening_shift,
     SHIFT_RIGHT},
    {"widen_right_add", "a, b", "a + b, where b is half as wide.", build_widen_right, OP_ADD},
    {"widen_right_sub", "a, b", "a - b, where b is half as wide.", build_widen_right, OP_SUB},
    {"widen_right_mul", "a, b", "a * b, where b is half as wide.", build_widen_right, OP_MUL},
    {"halving_add", "a, b", "(a + b) >> 1, with no overflow.", build_halving, HALF_SUM},
    {"halving_sub", "a, b", "(a - b) >> 1, with no overflow before the shift.", build_halving,
     HALF_DIFFERENCE},
    {"rounding_halving_add", "a, b", "(a + b + 1) >> 1, with no overflow.", build_halving,
     ROUNDED_HALF_SUM},
    {"rounding_shift_left", "a, b", "a << b, rounded to nearest if b is negative.",
     build_rounding_shift, SHIFT_ROUNDS},
    {"rounding_shift_right", "a, b", "a >> b, rounded to nearest with ties upward.",
     build_rounding_shift, SHIFT_RIGHT | SHIFT_ROUNDS},
    {"mul_shift_right", "a, b, q", "The exact a * b >> q, clamped into their type.",
     build_multiply_and_shift, SHIFT_RIGHT},
    {"rounding_mul_shift_right", "a, b, q", "As mul_shift_right, but rounded to nearest.",
     build_multiply_and_shift, SHIFT_RIGHT | SHIFT_ROUNDS},
    {0},
};
