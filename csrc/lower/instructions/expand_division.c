// Integer division, which is Euclidean and gives 0 for a zero divisor, in operations that machines
// have. Every case comes down to dividing one magnitude by another:
//
//   a / b   is   sign(b) * (a < 0 ? ~(~a / |b|) : a / |b|)       a % b   is   a - (a / |b|) * |b|
//
// Machines divide scalars, so only vectors need more: a multiplication if every lane has the same
// divisor, and otherwise a division of floats, which is exact when they are wide enough.
#include "arith/build.h"
#include "arith/facts.h"
#include "arith/rewrite.h"
#include "base/stack.h"
#include "lower/passes.h"

typedef unsigned __int128 Wide;

typedef struct Expansion {
    Rewriter rewriter;
    int index_lane_bits;
    Map skips; // For an expanded node: the most branches on any path beneath it.
} Expansion;

static Expr shift_right(Expr a, int count) {
    return binary(OP_RAW_SHR, a, int_like(a, count));
}

// For a multiplier of one bit more than the lanes, whose top bit is left out of `multiplier`.
static Expr by_long_multiplier(Expr a, Expr multiplier, Expr first_shift, Expr second_shift) {
    Expr high = binary(OP_MUL_HIGH, a, multiplier);
    return binary(OP_RAW_SHR, add(high, binary(OP_RAW_SHR, sub(a, high), first_shift)),
                  second_shift);
}

// With m = ceil(2^k / d), (a * m) >> k is a / d as long as a * (m * d - 2^k) is less than 2^k. The
// first such k is taken at which the product fits in a lane, or the shift drops a whole one.
static Expr by_constant(Expr a, uint64_t greatest, uint64_t divisor) {
    int bits = a->type.bits, log = 64 - __builtin_clzll(divisor - 1);
    for (int k = bits == 32 ? log : bits; k < bits + log; k++) {
        Wide power = (Wide)1 << k, multiplier = (power + divisor - 1) / divisor;
        if ((multiplier * divisor - power) * greatest >= power) continue;
        Expr factor = int_like(a, (int64_t)multiplier);
        if (k >= bits) return shift_right(binary(OP_MUL_HIGH, a, factor), k - bits);
        if ((multiplier * greatest) >> bits == 0) return shift_right(mul(a, factor), k);
    }
    Wide multiplier = ((((Wide)1 << log) - divisor) << bits) / divisor + 1;
    return by_long_multiplier(a, int_like(a, (int64_t)multiplier), int_like(a, 1),
                              int_like(a, log - 1));
}

// The same, with the multiplier worked out at run time, outside the loops that it is invariant in.
static Expr by_scalar(Expr a, Expr divisor) {
    int bits = a->type.bits;
    Expr d = cast(UINT(64), divisor), one = int_like(d, 1);
    Expr log = sub(int_like(d, 64), unary(OP_LEADING_ZEROS, sub(d, one)));
    Expr excess = sub(binary(OP_RAW_SHL, one, log), d);
    Expr multiplier =
        add(binary(OP_RAW_DIV, binary(OP_RAW_SHL, excess, int_like(d, bits)), d), one);
    Expr first_shift = minimum(log, one);
    return by_long_multiplier(a, cast(a->type, multiplier), cast(a->type, first_shift),
                              cast(a->type, sub(log, first_shift)));
}

// A quotient that is not whole is at least 1 / b short of the next, which rounding cannot make up.
static Expr by_floats(Expr a, uint64_t greatest, Expr b) {
    Type real = greatest < 1 << 23 ? FLOAT(32) : FLOAT(64);
    Type whole = with_lanes(greatest <= INT32_MAX ? INT(32) : UINT(32), a->type.lanes);
    return cast(a->type,
                plain_node(OP_RAW_CAST, whole, divide(cast(real, a), cast(real, b)), NULL));
}

// Both are unsigned, `a` is at most `greatest`, and `b` is not 0.
static Expr divide_magnitudes(Expr a, uint64_t greatest, Expr b) {
    if (is_const(b) && (b->payload & (b->payload - 1)) == 0)
        return shift_right(a, __builtin_ctzll(b->payload));
    if (a->type.lanes == 1 || a->type.bits == 64) return binary(OP_RAW_DIV, a, b);
    if (is_const(b)) return by_constant(a, greatest, b->payload);
    return b->op == OP_BROADCAST ? by_scalar(a, b->args[0]) : by_floats(a, greatest, b);
}

// All ones where `e`, which lies in the range, is negative.
static Expr sign_mask(Expr e, Range range) {
    return range.min >= 0 ? int_like(e, 0) : shift_right(e, e->type.bits - 1);
}

// The divisor's magnitude, or 1 for 0.
static Expr size_of(Expr b, Range divisors) {
    Expr size = cast(UINT(b->type.bits), divisors.min >= 0 ? b : unary(OP_ABS, b));
    return divisors.min <= 0 && divisors.max >= 0 ? maximum(size, int_like(size, 1)) : size;
}

// Rounded down.
static Expr quotient(Expr a, Range dividends, Expr size) {
    Expr sign = sign_mask(a, dividends);
    uint64_t greatest = (uint64_t)greater(dividends.max, ~dividends.min);
    if (greatest > type_max(a->type)) greatest = type_max(a->type);
    Expr magnitude = cast(UINT(a->type.bits), binary(OP_XOR, a, sign));
    return binary(OP_XOR, cast(a->type, divide_magnitudes(magnitude, greatest, size)), sign);
}

// `e`, on operands that are already expanded. Its own have the better facts.
static Expr expand_operation(const Expansion *expansion, Expr e, Expr a, Expr b) {
    if (is_bool(e->type)) return both(a, e->op == OP_DIV ? b : int_like(b, 0));
    Range dividends = e->args[0]->facts.range, divisors = e->args[1]->facts.range;
    Type type = e->type;
    if (is_index(type)) type = INT(type.lanes > 1 ? expansion->index_lane_bits : 64);

    if (is_const(b) && value_of(b) > 0 && (b->payload & (b->payload - 1)) == 0) {
        if (e->op == OP_MOD) return binary(OP_AND, a, int_like(a, value_of(b) - 1));
        return shift_right(a, (int)lesser(__builtin_ctzll(b->payload), type.bits - 1));
    }
    a = cast(type, a);
    b = cast(type, b);
    Expr size = size_of(b, divisors), result = quotient(a, dividends, size);
    if (e->op == OP_MOD) return cast(e->type, sub(a, mul(result, cast(type, size))));
    Expr sign = sign_mask(b, divisors);
    result = sub(binary(OP_XOR, result, sign), sign);
    if (divisors.min <= 0 && divisors.max >= 0)
        result = choose(equal(b, int_like(b, 0)), int_like(b, 0), result);
    return cast(e->type, result);
}

static bool divides_by_a_variable(Expr e, int levels) {
    if (!is_index(e->type) || e->depth == 0 || levels == 0) return false;
    bool divides = (e->op == OP_DIV || e->op == OP_MOD) && !is_const(e->args[1]);
    for (int i = e->op == OP_SELECT; i < e->count && !divides; i++)
        divides = divides_by_a_variable(e->args[i], levels - 1);
    return divides;
}

static int skips_in(Expansion *self, Expr e) {
    const int *known = map_get(&self->skips, KEY(e));
    if (known) return *known;
    take_step();
    int most = 0;
    for (int i = 0; i < e->count; i++)
        most = (int)greater(most, skips_in(self, e->args[i]));
    most += e->op == OP_RARELY;
    map_put(&self->skips, KEY(e), arena_copy(scratch_arena(), &most, sizeof most));
    return most;
}

// A coordinate that wraps or reflects is divided only if it is outside the image, which few are.
// NULL if `e` is no such choice. What a skipped arm computes is computed again by any other use, so
// the code doubles with each branch in a chain of them.
static Expr with_division_skipped(Rewriter *rewriter, Expr e) {
    enum { DEEPEST = 6, LONGEST_CHAIN = 4 };
    if (e->op != OP_SELECT || (e->flags & HAS_EFFECT)) return NULL;
    bool is_first = divides_by_a_variable(e->args[1], DEEPEST);
    if (is_first == divides_by_a_variable(e->args[2], DEEPEST)) return NULL;
    Expr args[] = {is_first ? e->args[0] : invert(e->args[0]), e->args[2 - is_first],
                   e->args[1 + is_first]};
    for (int i = 0; i < COUNT_OF(args); i++)
        args[i] = rewrite(rewriter, args[i]);
    if (skips_in((Expansion *)rewriter, args[1]) >= LONGEST_CHAIN) return NULL;
    return make(OP_RARELY, e->type, COUNT_OF(args), args);
}

static Expr expand(Rewriter *rewriter, Expr e) {
    Expr skipping = with_division_skipped(rewriter, e);
    if (skipping) return skipping;
    bool divides = (e->op == OP_DIV || e->op == OP_MOD) && is_integer(e->type);
    if (!divides) return rewrite_operands(rewriter, e);
    Expr a = rewrite(rewriter, e->args[0]), b = rewrite(rewriter, e->args[1]);
    return expand_operation((Expansion *)rewriter, e, a, b);
}

const Stmt *expand_division(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    Expansion expansion = {{expand, {.arena = scratch_arena()}},
                           program->cautions & WIDE_INDICES ? 64 : 32,
                           {.arena = scratch_arena()}};
    return rewrite_stmt(&expansion.rewriter, program->graph, body);
}
