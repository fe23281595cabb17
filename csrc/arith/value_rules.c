// Simplifying arithmetic on data. Integers wrap and floats round, so few rules are true of them;
// the ones here clear away what inlining, unrolling and known ranges leave behind.

#include <math.h>

#include "arith/build.h"
#include "arith/facts.h"
#include "arith/rules.h"

typedef enum Domain { INTEGERS = 1, FLOATS = 2 } Domain;
typedef enum Operand { ZERO, NEGATIVE_ZERO, ONE, ALL_ONES, LEFT } Operand;

// `left op right` is `result`. A commutative operation already has its constant on the right.
typedef struct Identity {
    Op op;
    Operand right, result;
    unsigned domains;
} Identity;

static const Identity identities[] = {
    {OP_ADD, ZERO, LEFT, INTEGERS},          {OP_ADD, NEGATIVE_ZERO, LEFT, FLOATS},
    {OP_SUB, ZERO, LEFT, INTEGERS | FLOATS}, {OP_SUB, LEFT, ZERO, INTEGERS},
    {OP_MUL, ONE, LEFT, INTEGERS | FLOATS},  {OP_MUL, ZERO, ZERO, INTEGERS},
    {OP_SCALE, ONE, LEFT, INTEGERS},         {OP_DIV, ONE, LEFT, INTEGERS | FLOATS},
    {OP_DIV, ZERO, ZERO, INTEGERS},          {OP_MOD, ONE, ZERO, INTEGERS},
    {OP_MOD, ZERO, ZERO, INTEGERS},          {OP_MIN, LEFT, LEFT, INTEGERS | FLOATS},
    {OP_MAX, LEFT, LEFT, INTEGERS | FLOATS}, {OP_AND, ALL_ONES, LEFT, INTEGERS},
    {OP_AND, ZERO, ZERO, INTEGERS},          {OP_AND, LEFT, LEFT, INTEGERS},
    {OP_OR, ALL_ONES, ALL_ONES, INTEGERS},   {OP_OR, ZERO, LEFT, INTEGERS},
    {OP_OR, LEFT, LEFT, INTEGERS},           {OP_XOR, ZERO, LEFT, INTEGERS},
    {OP_XOR, LEFT, ZERO, INTEGERS},          {OP_SHL, ZERO, LEFT, INTEGERS},
    {OP_SHR, ZERO, LEFT, INTEGERS},          {OP_RAW_SHL, ZERO, LEFT, INTEGERS},
    {OP_RAW_SHR, ZERO, LEFT, INTEGERS},
};

static Bits operand_bits(Operand operand, Type type) {
    static const double values[] = {[ZERO] = 0, [NEGATIVE_ZERO] = -0.0, [ONE] = 1, [ALL_ONES] = -1};
    if (is_float(type)) return float_bits(type, values[operand]);
    return wrap_bits(type, (uint64_t)(int64_t)values[operand]);
}

static Expr by_identity(Op op, Expr a, Expr b) {
    if (a != b && !is_const(b)) return NULL;
    for (const Identity *rule = identities; rule < identities + COUNT_OF(identities); rule++) {
        if (rule->op != op || !(rule->domains & (is_float(a->type) ? FLOATS : INTEGERS))) continue;
        if (rule->right == LEFT ? a != b
                                : !is_const(b) || b->payload != operand_bits(rule->right, b->type))
            continue;
        if (rule->result == LEFT) return a;
        if (a->flags & HAS_EFFECT) return NULL;
        return constant(a->graph, a->type, operand_bits(rule->result, a->type));
    }
    return NULL;
}

// Whether a < b in every lane, or a <= b, going by their facts.
static bool always_ordered(Expr a, Expr b, bool strictly) {
    const Facts *x = &a->facts, *y = &b->facts;
    if ((a->flags | b->flags) & HAS_EFFECT) return false;
    if (is_float(a->type))
        return !x->maybe_nan && !y->maybe_nan &&
               (strictly ? x->greatest < y->least : x->greatest <= y->least);
    if (a == b) return !strictly;
    return is_bound(x->range.max) && x->range.max + strictly <= y->range.min;
}

static Expr comparison(Op op, Type type, Expr a, Expr b) {
    Expr yes = constant(a->graph, type, 1), no = constant(a->graph, type, 0);
    if (op == OP_LT || op == OP_LE) {
        if (always_ordered(a, b, op == OP_LT)) return yes;
        return always_ordered(b, a, op == OP_LE) ? no : NULL;
    }
    if (always_ordered(a, b, true) || always_ordered(b, a, true)) return op == OP_NE ? yes : no;
    if (a == b && !a->facts.maybe_nan) return op == OP_EQ ? yes : no;
    if (is_bool(a->type) && is_const(b)) return (op == OP_EQ) == (b->payload != 0) ? a : invert(a);
    return NULL;
}

// Equal floats may differ in sign, and then the result is `b`.
static Expr extremum(Op op, Expr a, Expr b) {
    Expr low = op == OP_MIN ? a : b, high = op == OP_MIN ? b : a;
    bool may_tie_at_zero = is_float(a->type) && b->facts.least <= 0 && b->facts.greatest >= 0;
    if (always_ordered(low, high, may_tie_at_zero)) return a;
    return always_ordered(high, low, false) ? b : NULL;
}

static Expr inverted(Expr a) {
    if (a->op == OP_NOT) return a->args[0];
    if (!op_is(a->op, OP_IS_COMPARISON)) return NULL;
    if (a->op == OP_EQ || a->op == OP_NE)
        return binary(a->op == OP_EQ ? OP_NE : OP_EQ, a->args[0], a->args[1]);
    if (is_float(a->args[0]->type)) return NULL;
    return binary(a->op == OP_LT ? OP_LE : OP_LT, a->args[1], a->args[0]);
}

static Expr logic(Op op, Expr a, Expr b) {
    if (b->op == op && (b->args[0] == a || b->args[1] == a)) return b;
    if (a->op == op && (a->args[0] == b || a->args[1] == b)) return a;
    bool opposite = inverted(a) == b || inverted(b) == a;
    return is_bool(a->type) && opposite ? int_like(a, op == OP_OR) : NULL;
}

static Expr selection(Op op, Expr condition, Expr a, Expr b) {
    if (is_const(condition)) return condition->payload ? a : b;
    if (a == b) return a;
    if (op == OP_RARELY) return NULL;
    if (condition->op == OP_NOT) return choose(condition->args[0], b, a);
    if (a->op == OP_SELECT && a->args[0] == condition) return choose(condition, a->args[1], b);
    if (b->op == OP_SELECT && b->args[0] == condition) return choose(condition, a, b->args[2]);
    if (!is_bool(a->type)) return NULL;
    if (is_const(a)) return a->payload ? either(condition, b) : both(invert(condition), b);
    if (is_const(b)) return b->payload ? either(invert(condition), a) : both(condition, a);
    return NULL;
}

static Expr conversion(Type type, Expr a) {
    if (same_type(type, a->type)) return a;
    if (a->op != OP_CAST) return NULL;
    Expr source = a->args[0];
    if (is_float(source->type)) {
        bool widened = is_float(a->type) && a->type.bits > source->type.bits;
        return widened && same_type(type, source->type) ? source : NULL;
    }
    if (!is_integer(a->type)) return NULL;
    // Indices are known to fit only 32 bits, and are not known to wrap.
    if (is_index(source->type) && !is_index(type) && (type.bits > 32 || is_float(type)))
        return NULL;
    if (is_index(a->type) && !range_fits(source->facts.range, INT(32))) return NULL;
    bool truncates_further = is_integer(type) && type.bits <= a->type.bits;
    return truncates_further || range_fits(source->facts.range, a->type) ? cast(type, source)
                                                                         : NULL;
}

// Wrapping addition and multiplication are associative, so their constants can be gathered.
static Expr regrouped(Op op, Expr a, Expr b) {
    if (!is_integer(a->type) || !is_const(b)) return NULL;
    if (op == OP_SUB && is_signed(a->type)) return add(a, sub(int_like(b, 0), b));
    if (op == OP_SUB || a->op != op || !is_const(a->args[1])) return NULL;
    Expr gathered = binary(op, a->args[1], b); // Indices that would overflow are not folded.
    return is_const(gathered) ? binary(op, a->args[0], gathered) : NULL;
}

static Expr division(Op op, Expr a, Expr b) {
    if (is_float(a->type)) {
        int exponent;
        bool has_exact_inverse = is_const(b) && fabs(frexp(b->facts.least, &exponent)) == 0.5 &&
                                 exponent > -14 && exponent < 14;
        return has_exact_inverse ? mul(a, float_like(a, 1 / b->facts.least)) : NULL;
    }
    return op == OP_MOD && a->facts.range.min >= 0 && always_ordered(a, b, true) ? a : NULL;
}

Expr simplify_value(Op op, Type type, const Expr *args) {
    Expr a = args[0], b = op_table[op].operands == 2 ? args[1] : NULL;
    Expr simpler = b ? by_identity(op, a, b) : NULL;
    if (simpler) return simpler;
    switch (op) {
    case OP_CAST: return conversion(type, a);
    case OP_REINTERPRET:
        if (same_type(type, a->type)) return a;
        if (is_integer(type) && is_integer(a->type)) return cast(type, a);
        return a->op == OP_REINTERPRET ? reinterpret(type, a->args[0]) : NULL;
    case OP_ADD:
    case OP_SUB:
    case OP_MUL: return regrouped(op, a, args[1]);
    case OP_DIV:
    case OP_MOD: return division(op, a, args[1]);
    case OP_MIN:
    case OP_MAX: return extremum(op, a, args[1]);
    case OP_EQ:
    case OP_NE:
    case OP_LT:
    case OP_LE: return comparison(op, type, a, args[1]);
    case OP_AND:
    case OP_OR: return logic(op, a, args[1]);
    case OP_NOT: return inverted(a);
    case OP_SELECT:
    case OP_RARELY: return selection(op, a, args[1], args[2]);
    case OP_NEG: return a->op == OP_NEG ? a->args[0] : NULL;
    case OP_ABS: return is_signed(a->type) && a->facts.range.min >= 0 ? cast(type, a) : NULL;
    case OP_LIKELY: return a->op == OP_LIKELY ? a : NULL;
    default: return NULL;
    }
}
