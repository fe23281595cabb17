// An integer has the range of its mathematical result if that fits its type. If not it may wrap,
// and so be anything. An index also has an alignment, and a float has bounds and may be NaN.
#include "arith/facts.h"

#include "ir/math.h"
#include <math.h>

static Range range_of(const Node *node, int operand) {
    return node->args[operand]->facts.range;
}

bool range_fits(Range range, Type type) {
    return is_index(type) || (is_bounded(range) && range_within(range, facts_of_type(type).range));
}

// Integers.

static Range powers_of_two(Range exponent) {
    if (exponent.min < 0 || exponent.max > 62) return UNBOUNDED;
    return (Range){(int64_t)1 << exponent.min, (int64_t)1 << exponent.max};
}

static Range bitwise_range(Op op, Range a, Range b) {
    if (op == OP_AND && (a.min >= 0 || b.min >= 0))
        return (Range){0, lesser(a.min >= 0 ? a.max : INT64_MAX, b.min >= 0 ? b.max : INT64_MAX)};
    if (a.min < 0 || b.min < 0) return UNBOUNDED;
    int64_t ones = greater(a.max, b.max);
    for (int shift = 1; shift < 64; shift *= 2)
        ones |= ones >> shift;
    return (Range){op == OP_OR ? greater(a.min, b.min) : 0, ones};
}

static int64_t truncate_bound(double value, Range limits) {
    if (value <= (double)limits.min) return limits.min;
    return value >= (double)limits.max ? limits.max : (int64_t)value;
}

static Range range_from_float(Type type, const Facts *from) {
    Range limits = facts_of_type(type).range;
    if (is_bool(type)) return limits;
    Range range = {truncate_bound(from->least, limits), truncate_bound(from->greatest, limits)};
    return from->maybe_nan ? range_union(range, (Range){0, 0}) : range;
}

static Range range_of_lanes(const Node *node) {
    Range range = {INT64_MAX, INT64_MIN};
    for (int i = 0; node->op == OP_TABLE && i < node->type.lanes; i++)
        range = range_union(range, (Range){node->lanes[i], node->lanes[i]});
    for (int i = 0; i < node->count; i++)
        range = range_union(range, range_of(node, i));
    return range;
}

// The range of the mathematical result, before it wraps.
static Range exact_range(const Node *node) {
    Range a = node->count > 0 ? range_of(node, 0) : UNBOUNDED;
    Range b = node->count > 1 ? range_of(node, 1) : UNBOUNDED;
    switch (node->op) {
    case OP_CAST:
        if (!is_float(node->args[0]->type)) return a;
        return range_from_float(node->type, &node->args[0]->facts);
    case OP_ADD: return range_add(a, b);
    case OP_SUB: return range_add(a, range_negate(b));
    case OP_MUL:
    case OP_SCALE: return range_multiply(a, b);
    case OP_DIV: return range_divide(a, b);
    case OP_MOD: return range_modulo(a, b);
    case OP_RAW_DIV: return a.min >= 0 && b.min > 0 ? range_divide(a, b) : UNBOUNDED;
    case OP_RAW_MOD: return a.min >= 0 && b.min > 0 ? range_modulo(a, b) : UNBOUNDED;
    case OP_MIN: return (Range){lesser(a.min, b.min), lesser(a.max, b.max)};
    case OP_MAX: return (Range){greater(a.min, b.min), greater(a.max, b.max)};
    case OP_AND:
    case OP_OR:
    case OP_XOR: return bitwise_range(node->op, a, b);
    case OP_SHL:
    case OP_RAW_SHL: return range_multiply(a, powers_of_two(b));
    case OP_SHR:
    case OP_RAW_SHR:
        return range_divide(a, is_bounded(powers_of_two(b)) ? powers_of_two(b)
                                                            : (Range){0, INT64_MAX});
    case OP_MUL_HIGH:
        if (node->type.bits > 32) return UNBOUNDED;
        return range_divide(range_multiply(a, b),
                            powers_of_two((Range){node->type.bits, node->type.bits}));
    case OP_SELECT:
    case OP_RARELY: return range_union(b, range_of(node, 2));
    case OP_ABS: return (Range){greater(a.min, 0), greater(a.max, range_negate(a).max)};
    case OP_POPCOUNT:
    case OP_LEADING_ZEROS:
    case OP_TRAILING_ZEROS: return (Range){0, node->type.bits};
    case OP_PROMISE: {
        Range promised = {greater(a.min, b.min), lesser(a.max, range_of(node, 2).max)};
        return promised.min < promised.max ? promised : a;
    }
    case OP_PLACE:
    case OP_LIKELY:
    case OP_LIKELY_IF_INNERMOST:
    case OP_REPORT:
    case OP_BROADCAST: return a;
    case OP_TABLE:
    case OP_SHUFFLE: return range_of_lanes(node);
    default: return UNBOUNDED;
    }
}

// A uint64 may lie beyond any Range, so nothing is deduced from one that has no upper bound.
static bool has_huge_operand(const Node *node) {
    for (int i = 0; i < node->count; i++)
        if (is_unsigned(node->args[i]->type) && !is_bound(range_of(node, i).max)) return true;
    return false;
}

bool is_exact(Expr e) {
    return !has_huge_operand(e) && range_fits(exact_range(e), e->type);
}

static Range integer_range(const Node *node) {
    Range range = exact_range(node);
    bool only_shrinks = node->op == OP_MIN || node->op == OP_MOD || node->op == OP_AND;
    if (has_huge_operand(node) && !only_shrinks) range = UNBOUNDED;
    return range_fits(range, node->type) ? range : facts_of_type(node->type).range;
}

// Alignment.

typedef struct Alignment {
    int64_t modulus, remainder;
} Alignment;

// Larger alignments are of no use, and keeping to small ones rules out overflow.
enum { LARGEST_ALIGNMENT = 1 << 30 };

static Alignment alignment_of(Expr e) {
    int64_t remainder = e->facts.remainder;
    if (remainder < -LARGEST_ALIGNMENT || remainder > LARGEST_ALIGNMENT) return (Alignment){1, 0};
    return (Alignment){e->facts.modulus, remainder};
}

static Alignment either_alignment(Alignment a, Alignment b) {
    return (Alignment){gcd(gcd(a.modulus, b.modulus), a.remainder - b.remainder), a.remainder};
}

static Alignment index_alignment(const Node *node) {
    Alignment a = node->count > 0 ? alignment_of(node->args[0]) : (Alignment){1, 0};
    Alignment b = node->count > 1 ? alignment_of(node->args[1]) : (Alignment){1, 0};
    switch (node->op) {
    case OP_ADD: return (Alignment){gcd(a.modulus, b.modulus), a.remainder + b.remainder};
    case OP_SUB: return (Alignment){gcd(a.modulus, b.modulus), a.remainder - b.remainder};
    case OP_MUL:
    case OP_SCALE:
        return (Alignment){
            gcd(a.modulus * b.modulus, gcd(a.modulus * b.remainder, b.modulus * a.remainder)),
            a.remainder * b.remainder};
    case OP_DIV:
        if (b.modulus != 0 || b.remainder <= 0 || a.modulus % b.remainder != 0) break;
        return (Alignment){a.modulus / b.remainder, floor_div(a.remainder, b.remainder)};
    case OP_MIN:
    case OP_MAX: return either_alignment(a, b);
    case OP_SELECT: return either_alignment(b, alignment_of(node->args[2]));
    case OP_PLACE:
    case OP_LIKELY:
    case OP_LIKELY_IF_INNERMOST:
    case OP_PROMISE: return a;
    default: break;
    }
    return (Alignment){1, 0};
}

// Floats. Rounding is monotonic, so the operation on the bounds gives bounds on the result.

static double rounded(Type type, double value) {
    return bits_to_double(type, float_bits(type, value));
}

static bool is_finite(const Facts *facts) {
    return isfinite(facts->least) && isfinite(facts->greatest);
}

static Facts float_bounds(double least, double greatest, bool maybe_nan) {
    Facts facts = facts_of_type(FLOAT(64));
    facts.least = least;
    facts.greatest = greatest;
    facts.maybe_nan = maybe_nan;
    return facts;
}

static Facts float_union(const Facts *a, const Facts *b) {
    return float_bounds(fmin(a->least, b->least), fmax(a->greatest, b->greatest),
                        a->maybe_nan || b->maybe_nan);
}

static double arithmetic(Op op, Type type, double a, double b, double c) {
    if (op == OP_FLOOR_DIV)
        return bits_to_double(type,
                              evaluate_math(op, element_of(type),
                                            (Bits[]){float_bits(type, a), float_bits(type, b)}));
    if (op == OP_FMA) return type.bits == 32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    return rounded(type, op == OP_ADD   ? a + b
                         : op == OP_SUB ? a - b
                         : op == OP_MUL ? a * b
                                        : a / b);
}

// These operations take their extremes at the corners of their operands' bounds.
static Facts corner_facts(const Node *node) {
    const Facts *a = &node->args[0]->facts, *b = &node->args[1]->facts;
    const Facts *c = &node->args[node->count - 1]->facts;
    bool divides_by_zero =
        (node->op == OP_DIV || node->op == OP_FLOOR_DIV) && b->least <= 0 && b->greatest >= 0;
    if (!is_finite(a) || !is_finite(b) || !is_finite(c) || divides_by_zero || node->type.bits < 32)
        return facts_of_type(node->type);
    Facts facts = float_bounds(INFINITY, -INFINITY, a->maybe_nan || b->maybe_nan || c->maybe_nan);
    for (int corner = 0; corner < 1 << node->count; corner++) {
        double value =
            arithmetic(node->op, node->type, corner & 1 ? a->greatest : a->least,
                       corner & 2 ? b->greatest : b->least, corner & 4 ? c->greatest : c->least);
        facts.least = fmin(facts.least, value);
        facts.greatest = fmax(facts.greatest, value);
    }
    return facts;
}

static Facts remainder_facts(const Facts *a, const Facts *b) {
    bool may_be_zero = b->least <= 0 && b->greatest >= 0;
    return float_bounds(fmin(b->least, 0), fmax(b->greatest, 0),
                        a->maybe_nan || b->maybe_nan || !is_finite(a) || may_be_zero);
}

static Facts length_facts(Type type, const Facts *a, const Facts *b) {
    double most = fmax(-a->least, a->greatest) + fmax(-b->least, b->greatest);
    return float_bounds(0, rounded(type, 1.01 * most), a->maybe_nan || b->maybe_nan);
}

// A NaN on the left gives the right operand, whatever that is.
static Facts extremum_facts(Op op, const Facts *a, const Facts *b) {
    double (*pick)(double, double) = op == OP_MIN ? fmin : fmax;
    Facts facts =
        float_bounds(pick(a->least, b->least), pick(a->greatest, b->greatest), b->maybe_nan);
    return a->maybe_nan ? float_union(&facts, b) : facts;
}

static Facts converted_facts(Type type, Expr from) {
    const Facts *a = &from->facts;
    if (is_float(from->type))
        return float_bounds(rounded(type, a->least), rounded(type, a->greatest), a->maybe_nan);
    const Range exact = {-((int64_t)1 << 53), (int64_t)1 << 53};
    if (!range_within(a->range, exact))
        return float_bounds(rounded(type, -0x1p64), rounded(type, 0x1p64), false);
    return float_bounds(rounded(type, (double)a->range.min), rounded(type, (double)a->range.max),
                        false);
}

static Facts float_facts(const Node *node) {
    const Facts *a = &node->args[0]->facts;
    switch (node->op) {
    case OP_CAST: return converted_facts(node->type, node->args[0]);
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_DIV:
    case OP_FLOOR_DIV:
    case OP_FMA: return corner_facts(node);
    case OP_FLOAT_MOD: return remainder_facts(a, &node->args[1]->facts);
    case OP_HYPOT: return length_facts(node->type, a, &node->args[1]->facts);
    case OP_MIN:
    case OP_MAX: return extremum_facts(node->op, a, &node->args[1]->facts);
    case OP_SELECT:
    case OP_RARELY: return float_union(&node->args[1]->facts, &node->args[2]->facts);
    case OP_NEG: return float_bounds(-a->greatest, -a->least, a->maybe_nan);
    case OP_ABS: return float_bounds(fmax(a->least, 0), fmax(-a->least, a->greatest), a->maybe_nan);
    case OP_SQRT:
        return float_bounds(0, rounded(node->type, sqrt(fmax(a->greatest, 0))),
                            a->maybe_nan || a->least < 0);
    case OP_FLOOR: return float_bounds(floor(a->least), floor(a->greatest), a->maybe_nan);
    case OP_CEIL: return float_bounds(ceil(a->least), ceil(a->greatest), a->maybe_nan);
    case OP_ROUND: return float_bounds(nearbyint(a->least), nearbyint(a->greatest), a->maybe_nan);
    case OP_TRUNC: return float_bounds(trunc(a->least), trunc(a->greatest), a->maybe_nan);
    case OP_SIN:
    case OP_COS: {
        // An approximation may overshoot by a few ulp.
        double most = rounded(node->type, 1.0001);
        return float_bounds(-most, most, a->maybe_nan || !is_finite(a));
    }
    case OP_LIKELY:
    case OP_LIKELY_IF_INNERMOST:
    case OP_REPORT:
    case OP_BROADCAST: return *a;
    case OP_SHUFFLE: {
        Facts facts = *a;
        for (int i = 1; i < node->count; i++)
            facts = float_union(&facts, &node->args[i]->facts);
        return facts;
    }
    default: return facts_of_type(node->type);
    }
}

static bool any_has_effect(const Node *node) {
    for (int i = 0; i < node->count; i++)
        if (node->args[i]->flags & HAS_EFFECT) return true;
    return node->op == OP_REPORT;
}

Expr with_facts(Graph *graph, Node prototype) {
    Facts *facts = &prototype.facts;
    *facts = is_float(prototype.type) ? float_facts(&prototype) : facts_of_type(prototype.type);
    if (is_integer(prototype.type)) {
        facts->range = integer_range(&prototype);
        if (facts->range.min == facts->range.max && is_bounded(facts->range) &&
            !any_has_effect(&prototype))
            return constant(graph, prototype.type, (Bits)facts->range.min);
    }
    if (is_scalar_index(&prototype)) {
        Alignment alignment = index_alignment(&prototype);
        if (alignment.modulus > 1 && alignment.modulus <= LARGEST_ALIGNMENT) {
            facts->modulus = alignment.modulus;
            facts->remainder = floor_mod(alignment.remainder, alignment.modulus);
        }
    }
    return intern(graph, &prototype);
}

Expr plain_node(Op op, Type type, Expr a, Expr b) {
    const Expr args[] = {a, b};
    return with_facts(a->graph, (Node){.op = op, .type = type, .count = b ? 2 : 1, .args = args});
}

// Narrower floats are held as integers.
static bool is_float_zero(Expr e) {
    return is_float(e->type) && e->type.bits >= 32 && e->facts.least == 0 && e->facts.greatest == 0;
}

bool is_zero_to_hide(Expr choice, Expr operand) {
    if (!is_float_zero(operand)) return false;
    if (choice->op != OP_SELECT) return choice->op == OP_MIN || choice->op == OP_MAX;
    Expr test = choice->args[0]->op == OP_NOT ? choice->args[0]->args[0] : choice->args[0];
    return (test->op == OP_LT || test->op == OP_LE) &&
           (is_float_zero(test->args[0]) || is_float_zero(test->args[1]));
}
