// Simplifying index arithmetic. Nearly all of it is putting linear forms in canonical order, and
// asking the prover which operand of a min or a comparison is the greater.

#include "arith/build.h"
#include "arith/facts.h"
#include "arith/prove.h"
#include "arith/rules.h"

static Expr build_if_exact(const Linear *sum) {
    return sum->overflowed ? NULL : linear_build(sum);
}

// (a / c) * c + a % c is a.
static void rejoin_quotients(Linear *sum) {
    for (int i = 0; i < sum->count && sum->count > 1; i++) {
        Multiple item = sum->items[i];
        if (item.atom->op != OP_MOD || !is_const(item.atom->args[1])) continue;
        Expr dividend = item.atom->args[0], quotient = divide(dividend, item.atom->args[1]);
        int64_t factor = linear_factor(sum, quotient), divisor = value_of(item.atom->args[1]);
        if (factor == 0 || factor % divisor != 0 || factor / divisor != item.factor) continue;
        linear_take(sum, i);
        linear_add(sum, quotient, -factor);
        linear_add(sum, dividend, item.factor);
        i = -1;
    }
}

static Expr sum_of(Op op, Expr a, Expr b) {
    Linear sum = linear_of(a);
    linear_add(&sum, b, op == OP_SUB ? -1 : 1);
    rejoin_quotients(&sum);
    if (!sum.overflowed) return linear_build(&sum);
    // The payload makes it an atom, which linear forms do not look into.
    const Expr args[] = {a, b};
    return with_facts(a->graph, (Node){op, INDEX, 2, args, .payload = 1});
}

static Expr product_of(Expr a, Expr b) {
    if (!is_const(b)) return NULL;
    Linear product = linear_of(a);
    linear_scale(&product, value_of(b));
    return build_if_exact(&product);
}

static Expr scaled(Expr coordinate, Expr stride) {
    if (is_const(stride)) return mul(coordinate, stride);
    Linear sum = linear_of(coordinate);
    if (sum.count == 1 && sum.items[0].atom == coordinate) return NULL;
    Expr total = times(stride, sum.constant);
    for (int i = 0; i < sum.count; i++)
        total = add(total, times(binary(OP_SCALE, sum.items[i].atom, stride), sum.items[i].factor));
    return total;
}

// dividend = quotient * divisor + rest, with as much as possible in the quotient.
typedef struct Division {
    Expr quotient;
    Linear rest;
    bool is_remainder; // The rest is in [0, divisor).
} Division;

static Division split_dividend(Expr dividend, int64_t divisor) {
    Linear rest = linear_of(dividend), quotient = linear_zero(dividend->graph);
    for (int i = rest.count - 1; i >= 0; i--) {
        if (rest.items[i].factor % divisor != 0) continue;
        Multiple item = linear_take(&rest, i);
        linear_add(&quotient, item.atom, item.factor / divisor);
    }
    Range range = linear_range(&rest);
    bool is_remainder =
        is_bounded(range) && floor_div(range.min, divisor) == floor_div(range.max, divisor);
    int64_t whole = floor_div(is_remainder ? range.min : rest.constant, divisor);
    linear_add_constant(&quotient, whole);
    linear_add_constant(&rest, -whole * divisor);
    if (rest.overflowed || quotient.overflowed)
        return (Division){int_like(dividend, 0), linear_of(dividend), false};
    return (Division){linear_build(&quotient), rest, is_remainder};
}

static Expr quotient_of_rest(Linear rest, int64_t divisor) {
    int64_t common = gcd(linear_gcd(&rest), divisor);
    if (common > 1) {
        for (int i = 0; i < rest.count; i++)
            rest.items[i].factor /= common;
        rest.constant = floor_div(rest.constant, common);
        return divide(linear_build(&rest), index_constant(rest.graph, divisor / common));
    }
    Expr dividend = linear_build(&rest), by = index_constant(rest.graph, divisor);
    Expr inner = rest.items[0].atom;
    if (rest.count == 1 && rest.items[0].factor == 1 && inner->op == OP_DIV &&
        is_const(inner->args[1]) && value_of(inner->args[1]) > 0 &&
        value_of(inner->args[1]) <= NARROW_TERM / divisor)
        return divide(add(inner->args[0], times(inner->args[1], rest.constant)),
                      mul(inner->args[1], by));
    // What is known to be left over makes no difference, and without it neighbours share a node.
    if (dividend->facts.modulus % divisor == 0 && dividend->facts.remainder % divisor != 0)
        return divide(plus(dividend, -floor_mod(dividend->facts.remainder, divisor)), by);
    return plain_node(OP_DIV, INDEX, dividend, by);
}

// (16 * a + 5) % 64 is a % 4 * 16 + 5, so that the lanes of a vector share their remainder.
static Expr remainder_of_rest(Linear rest, int64_t divisor) {
    int64_t common = gcd(linear_gcd(&rest), divisor), low = floor_mod(rest.constant, common);
    Expr by = index_constant(rest.graph, divisor / common);
    if (common == 1) return plain_node(OP_MOD, INDEX, linear_build(&rest), by);
    for (int i = 0; i < rest.count; i++)
        rest.items[i].factor /= common;
    rest.constant = floor_div(rest.constant, common);
    return plus(times(modulo(linear_build(&rest), by), common), low);
}

static Expr quotient_or_remainder(Op op, Expr a, Expr b) {
    if (!is_const(b)) return is_value(a, 0) ? a : NULL;
    int64_t divisor = value_of(b);
    if (divisor == 0) return b;
    if (divisor > INT32_MAX || divisor < -INT32_MAX) return NULL;
    if (divisor < 0) return times(binary(op, a, times(b, -1)), op == OP_DIV ? -1 : 1);
    if (op == OP_MOD && a->facts.modulus % divisor == 0)
        return int_like(a, floor_mod(a->facts.remainder, divisor));
    Division division = split_dividend(a, divisor);
    if (division.is_remainder)
        return op == OP_DIV ? division.quotient : linear_build(&division.rest);
    if (op == OP_MOD) return remainder_of_rest(division.rest, divisor);
    return add(division.quotient, quotient_of_rest(division.rest, divisor));
}

// Whether a + offset <= b, by a quick proof.
static bool clearly_at_most(Expr a, int64_t offset, Expr b) {
    Linear difference = linear_difference(a, b);
    linear_add_constant(&difference, offset);
    return prove_nonpositive(&difference, QUICK_PROOF);
}

static Expr decided_extremum(Op op, Expr a, Expr b) {
    if (clearly_at_most(a, 0, b)) return op == OP_MIN ? a : b;
    if (clearly_at_most(b, 0, a)) return op == OP_MIN ? b : a;
    return NULL;
}

// min(min(x, y) + k, b) drops x or y, if b is no greater.
static Expr absorbed_extremum(Op op, Expr nested, Expr b) {
    int64_t offset;
    Expr inner = without_constant(nested, &offset);
    // Data may lie at the very end of a 32-bit lane's range.
    if (offset != 0 && (inner->flags & READS_MEMORY)) return NULL;
    for (int i = 0; inner->op == op && i < 2; i++)
        if (decided_extremum(op, b, plus(inner->args[i], offset)) == b)
            return binary(op, plus(inner->args[1 - i], offset), b);
    return NULL;
}

static Expr extremum(Op op, Expr a, Expr b) {
    Expr simpler = decided_extremum(op, a, b);
    if (!simpler) simpler = absorbed_extremum(op, a, b);
    return simpler ? simpler : absorbed_extremum(op, b, a);
}

// `difference op 0`, with the atoms that it adds on the left and the rest on the right.
static Expr balanced(Op op, Linear difference) {
    if (difference.overflowed) return NULL;
    int64_t common = linear_gcd(&difference);
    if (op != OP_LE && difference.constant % common != 0)
        return bool_constant(difference.graph, op == OP_NE);
    if (op != OP_LE && difference.items[difference.count - 1].factor < 0)
        linear_scale(&difference, -1);
    Linear left = linear_zero(difference.graph), right = left;
    for (int i = 0; i < difference.count; i++) {
        int64_t factor = difference.items[i].factor / common;
        linear_add(factor > 0 ? &left : &right, difference.items[i].atom,
                   factor > 0 ? factor : -factor);
    }
    int64_t limit = floor_div(-difference.constant, common);
    linear_add_constant(left.count ? &right : &left, left.count ? limit : -limit);
    if (left.overflowed || right.overflowed) return NULL;
    return plain_node(op, BOOL, linear_build(&left), linear_build(&right));
}

static Expr ordering(Op op, Expr a, Expr b) {
    int gap = op == OP_LT;
    if (clearly_at_most(a, gap, b)) return bool_constant(a->graph, true);
    if (clearly_at_most(b, 1 - gap, a)) return bool_constant(a->graph, false);
    Linear difference = linear_difference(a, b);
    linear_add_constant(&difference, gap);
    return balanced(OP_LE, difference);
}

static Expr equality(Op op, Expr a, Expr b) {
    if (a == b) return bool_constant(a->graph, op == OP_EQ);
    if (clearly_at_most(a, 1, b) || clearly_at_most(b, 1, a))
        return bool_constant(a->graph, op == OP_NE);
    Linear difference = linear_difference(a, b);
    return difference.count ? balanced(op, difference) : NULL;
}

Expr simplify_index(Op op, Expr a, Expr b) {
    switch (op) {
    case OP_ADD:
    case OP_SUB: return sum_of(op, a, b);
    case OP_MUL: return product_of(a, b);
    case OP_SCALE: return scaled(a, b);
    case OP_DIV:
    case OP_MOD: return quotient_or_remainder(op, a, b);
    case OP_MIN:
    case OP_MAX: return extremum(op, a, b);
    case OP_LT:
    case OP_LE: return ordering(op, a, b);
    case OP_EQ:
    case OP_NE: return equality(op, a, b);
    default: return NULL;
    }
}
