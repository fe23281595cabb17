// Legalizing: the operations that no machine has become ones that every machine has.
//
// Transcendental functions become polynomials, arithmetic on 16-bit floats goes through float32,
// and shifts and float-to-integer casts become their RAW forms, with whatever guards the facts do
// not show to be needless.
#include <math.h>

#include "arith/build.h"
#include "arith/facts.h"
#include "arith/rewrite.h"
#include "ir/math.h"
#include "lower/instructions/half.h"
#include "lower/passes.h"

typedef struct Legalizer {
    Rewriter rewriter;
    const Target *target;
    bool has_narrow_indices;
} Legalizer;

static bool is_half(Type type) {
    return is_float(type) && type.bits == 16;
}

static Expr widened(const Legalizer *legalizer, Expr e) {
    return is_half(e->type) ? widen_half(legalizer->target, e) : e;
}

// Shifts.

static Expr guarded_shift(Op op, Expr a, Expr count) {
    int bits = a->type.bits;
    Op raw = op == OP_SHL ? OP_RAW_SHL : OP_RAW_SHR;
    if (range_within(count->facts.range, (Range){0, bits - 1})) return binary(raw, a, count);
    Expr size = cast(UINT(bits), count), last = int_like(size, bits - 1);
    if (op == OP_SHR && is_signed(a->type))
        return binary(raw, a, cast(a->type, minimum(size, last)));
    Expr shifted = binary(raw, a, cast(a->type, both(size, last)));
    return choose(at_most(size, last), shifted, int_like(a, 0));
}

// Casts from floats to integers.

static bool holds_exactly(Type real, int64_t value) {
    int64_t limit = (int64_t)1 << (real.bits == 32 ? 24 : 53);
    return value >= -limit && value <= limit;
}

// `x`, truncated, where it is known to give a value in the range.
static Expr truncated(Type type, Expr x, Range range) {
    Type whole = with_lanes(range_fits(range, INT(32)) ? INT(32) : type, x->type.lanes);
    Node node = {OP_RAW_CAST, whole, 1, &x, .facts = facts_of_type(whole)};
    node.facts.range = range;
    return cast(type, is_const(x) ? cast(whole, x) : intern(x->graph, &node));
}

// `clamp(cast(type, x), limits.min, limits.max)`. The least limit is exactly a float.
static Expr saturated(Type type, Expr x, Range limits) {
    const Facts facts = x->facts;
    // Where the greatest limit is not a float, this is the power of two just above it.
    Expr least = float_like(x, (double)limits.min);
    Expr greatest = float_like(x, same_type(type, UINT(64)) ? 0x1p64 : (double)limits.max);
    bool may_be_high = facts.greatest >= greatest->facts.least;

    Expr kept = x;
    if (facts.maybe_nan && limits.min < 0) kept = choose(equal(x, x), x, float_like(x, 0));
    if (facts.least < (double)limits.min || (facts.maybe_nan && limits.min >= 0))
        kept = maximum(kept, least);
    if (!may_be_high) {
        if (facts.greatest < INT32_MAX)
            limits.max = greater(greater(limits.min, 0), (int64_t)fmax(facts.greatest, 0));
        if (facts.least > INT32_MIN)
            limits.min = greater(limits.min, (int64_t)fmin(facts.least, 0));
        return truncated(type, kept, limits);
    }
    if (holds_exactly(x->type, limits.max)) return truncated(type, minimum(kept, greatest), limits);
    Expr raw = make(OP_RAW_CAST, type, 1, &kept);
    return choose(at_most(greatest, x), constant(x->graph, raw->type, type_max(type)), raw);
}

static Expr float_to_integer(Type type, Expr x) {
    if (is_bool(type)) return binary(OP_NE, x, float_like(x, 0));
    Type whole = is_index(type) ? INT(64) : element_of(type);
    return cast(type, saturated(whole, x, facts_of_type(whole).range));
}

// A cast that is then clamped to constants needs no other guard. NULL if `e` is not one.
static Expr clamped_cast(Legalizer *legalizer, Expr e) {
    Expr inner = e->args[0];
    if (!is_integer(e->type) || !is_const(e->args[1]) ||
        inner->op != (e->op == OP_MIN ? OP_MAX : OP_MIN) || !is_const(inner->args[1]))
        return NULL;
    Expr conversion = inner->args[0];
    if (conversion->op == OP_CAST && is_index(e->type)) conversion = conversion->args[0];
    int64_t outer_limit = value_of(e->args[1]), inner_limit = value_of(inner->args[1]);
    Range limits =
        e->op == OP_MIN ? (Range){inner_limit, outer_limit} : (Range){outer_limit, inner_limit};
    if (conversion->op != OP_CAST || conversion->type.bits != 32 || !is_integer(conversion->type) ||
        !is_float(conversion->args[0]->type) || !range_fits(limits, conversion->type) ||
        limits.min > limits.max || limits.max < 0 || !holds_exactly(FLOAT(32), limits.min) ||
        !holds_exactly(FLOAT(32), limits.max))
        return NULL;
    Expr x = widened(legalizer, rewrite(&legalizer->rewriter, conversion->args[0]));
    return cast(e->type, saturated(element_of(conversion->type), x, limits));
}

// Casts to floats.

// Vector units convert int32s, and other integers only at length.
static Expr integer_to_float(Type type, Expr a) {
    bool is_awkward = a->type.lanes > 1 && a->type.bits >= 32 && !is_index(a->type);
    if (!is_awkward || !range_fits(a->facts.range, INT(32))) return cast(type, a);
    return plain_node(OP_CAST, with_lanes(type, a->type.lanes), cast(INT(32), a), NULL);
}

// Rounds a 64-bit integer to odd, within float64's precision, so that only one rounding counts.
static Expr exact_in_float64(Expr a) {
    Expr low = int_like(a, 0x7FF), odd = both(either(a, add(both(a, low), low)), invert(low));
    Expr size = is_signed(a->type) ? unary(OP_ABS, a) : a;
    return choose(less(size, int_like(size, (int64_t)1 << 53)), a, odd);
}

static Expr legal_cast(const Legalizer *legalizer, Type type, Expr a) {
    a = widened(legalizer, a);
    if (!is_float(type)) return is_float(a->type) ? float_to_integer(type, a) : cast(type, a);
    if (!is_half(type)) return is_float(a->type) ? cast(type, a) : integer_to_float(type, a);
    // An integer that float32 rounds is beyond the range of float16, though not of bfloat16.
    bool needs_double = type.code == TYPE_BFLOAT && a->type.bits >= 32;
    if (needs_double && is_integer(a->type) && a->type.bits == 64)
        a = exact_in_float64(is_index(a->type) ? cast(INT(64), a) : a);
    if (!is_float(a->type)) a = integer_to_float(FLOAT(needs_double ? 64 : 32), a);
    return round_to_half(legalizer->target, type, a);
}

// Arithmetic on floats.

// A division whose payload lets a back end estimate it.
static Expr rough_inverse(Expr a) {
    const Expr args[] = {float_like(a, 1), a};
    return intern(a->graph, &(Node){OP_DIV, a->type, 2, args, 1, .facts = facts_of_type(a->type)});
}

static Expr legal_math(Legalizer *legalizer, Expr e, const Expr *args) {
    if (e->op == OP_FAST_INVERSE) return rough_inverse(args[0]);
    if (e->op == OP_FAST_INVERSE_SQRT) return rough_inverse(unary(OP_SQRT, args[0]));
    for (int i = 0; i < e->count; i++)
        map_put(&legalizer->rewriter.done, KEY(args[i]), args[i]);
    return rewrite(&legalizer->rewriter, expand_math(e->op, args, e->payload == 1, make));
}

// Float32 has bits enough that rounding twice is harmless, except in a fused multiply-add.
static Expr half_arithmetic(Legalizer *legalizer, Expr e, Expr *args) {
    if (e->op == OP_NEG || e->op == OP_ABS) {
        Expr bits = reinterpret(UINT(16), args[0]), sign = int_like(bits, 0x8000);
        return reinterpret(e->type,
                           e->op == OP_NEG ? binary(OP_XOR, bits, sign) : both(bits, invert(sign)));
    }
    Type wide = FLOAT(e->op == OP_FMA ? 64 : 32);
    for (int i = 0; i < e->count; i++)
        args[i] = cast(wide, widened(legalizer, args[i]));
    if (op_is(e->op, OP_IS_COMPARISON)) return binary(e->op, args[0], args[1]);
    Expr result = op_is(e->op, OP_IS_MATH) ? legal_math(legalizer, e, args)
                                           : make(e->op, wide, e->count, args);
    return round_to_half(legalizer->target, e->type, result);
}

static Expr spelled_out_reduction(Expr e) {
    int lanes = e->type.lanes, factor = e->args[0]->type.lanes / lanes;
    Expr total = slice(e->args[0], 0, factor, lanes);
    for (int i = 1; i < factor; i++)
        total = binary((Op)e->payload, total, slice(e->args[0], i, factor, lanes));
    return total;
}

static bool needs_legalizing(Expr e) {
    if (!op_is(e->op, OP_IS_PURE) || e->op == OP_REINTERPRET) return false;
    Type operand = e->args[0]->type;
    if (e->op == OP_CAST) return is_float(operand) || is_float(e->type);
    return e->op == OP_SHL || e->op == OP_SHR || op_is(e->op, OP_IS_MATH) || is_half(operand);
}

// A bound such as INT32_MIN - 3 would wrap in 32-bit lanes. NULL unless `e` is ordered against one.
static Expr with_narrow_limit(Expr e) {
    if (e->op != OP_MIN && e->op != OP_MAX && !op_is(e->op, OP_IS_COMPARISON)) return NULL;
    for (int i = 0; i < 2; i++) {
        Expr args[] = {e->args[0], e->args[1]};
        if (!is_index(args[i]->type) || e->type.lanes == 1 || !is_const(args[i])) continue;
        int64_t limit = value_of(args[i]);
        args[i] = int_like(args[i], greater(lesser(limit, INT32_MAX), INT32_MIN));
        if (limit != (int32_t)limit) return plain_node(e->op, e->type, args[0], args[1]);
    }
    return NULL;
}

static Expr legalize_node(Rewriter *rewriter, Expr e) {
    Legalizer *legalizer = (Legalizer *)rewriter;
    Expr clamped = e->op == OP_MIN || e->op == OP_MAX ? clamped_cast(legalizer, e) : NULL;
    if (clamped) return clamped;
    Expr narrowed = legalizer->has_narrow_indices ? with_narrow_limit(e) : NULL;
    if (narrowed) return rewrite_operands(rewriter, narrowed);
    if (e->op == OP_REDUCE && is_half(e->type)) return rewrite(rewriter, spelled_out_reduction(e));
    if (!needs_legalizing(e)) return rewrite_operands(rewriter, e);

    Expr args[3] = {0};
    for (int i = 0; i < e->count; i++)
        args[i] = rewrite(rewriter, e->args[i]);
    if (e->op == OP_CAST) return legal_cast(legalizer, e->type, args[0]);
    if (is_half(e->args[0]->type)) return half_arithmetic(legalizer, e, args);
    if (op_is(e->op, OP_IS_MATH)) return legal_math(legalizer, e, args);
    Type type = is_index(e->type) ? INT(64) : e->type;
    return cast(e->type, guarded_shift(e->op, cast(type, args[0]), cast(type, args[1])));
}

const Stmt *legalize(Program *program, const Target *target, const Stmt *body) {
    Legalizer legalizer = {
        {legalize_node, {.arena = scratch_arena()}}, target, !(program->cautions & WIDE_INDICES)};
    return rewrite_stmt(&legalizer.rewriter, program->graph, body);
}
