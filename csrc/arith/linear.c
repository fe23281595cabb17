#include "arith/linear.h"

#include <string.h>

#include "arith/facts.h"
#include "base/error.h"

// Numbers this small can be negated and added without a further check.
static const int64_t LARGEST = (int64_t)1 << 61;

// a * b + c. If that is too large, it marks `sum` as overflowed.
static int64_t multiply_add(Linear *sum, int64_t a, int64_t b, int64_t c) {
    int64_t result;
    if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ||
        result > LARGEST || result < -LARGEST) {
        sum->overflowed = true;
        return 1;
    }
    return result;
}

Linear linear_zero(Graph *graph) {
    Linear sum; // Its items are left unset: this is the compiler's most frequent call.
    sum.graph = graph;
    sum.overflowed = false;
    sum.count = 0;
    sum.constant = 0;
    return sum;
}

static bool comes_before(Expr a, Expr b) {
    return a->depth != b->depth ? a->depth < b->depth : a->id < b->id;
}

Multiple linear_take(Linear *sum, int position) {
    Multiple taken = sum->items[position];
    sum->count--;
    memmove(&sum->items[position], &sum->items[position + 1],
            (size_t)(sum->count - position) * sizeof(Multiple));
    return taken;
}

static void add_atom(Linear *sum, Expr atom, int64_t factor) {
    int at = sum->count;
    while (at > 0 && comes_before(atom, sum->items[at - 1].atom))
        at--;
    if (at > 0 && sum->items[at - 1].atom == atom) {
        Multiple *item = &sum->items[at - 1];
        item->factor = multiply_add(sum, factor, 1, item->factor);
        if (item->factor == 0) linear_take(sum, at - 1);
    } else if (sum->count == MAX_ATOMS) {
        sum->overflowed = true;
    } else {
        memmove(&sum->items[at + 1], &sum->items[at], (size_t)(sum->count - at) * sizeof(Multiple));
        sum->items[at] = (Multiple){atom, multiply_add(sum, factor, 1, 0)};
        sum->count++;
    }
}

static void add_multiple(Linear *sum, Expr e, int64_t factor) {
    if (is_const(e)) {
        sum->constant = multiply_add(sum, value_of(e), factor, sum->constant);
    } else if (e->op == OP_MUL && is_const(e->args[1])) {
        add_atom(sum, e->args[0], multiply_add(sum, value_of(e->args[1]), factor, 0));
    } else {
        add_atom(sum, e, factor);
    }
}

// Only canonical chains are taken apart, which bounds the work by the length of one.
static bool is_sum(Expr e) {
    return (e->op == OP_ADD || e->op == OP_SUB) && e->payload == 0;
}

void linear_add(Linear *sum, Expr e, int64_t factor) {
    factor = multiply_add(sum, factor, 1, 0);
    if (factor == 0) return;
    for (; is_sum(e); e = e->args[0])
        add_multiple(sum, e->args[1], e->op == OP_SUB ? -factor : factor);
    add_multiple(sum, e, factor);
}

void linear_add_constant(Linear *sum, int64_t value) {
    sum->constant = multiply_add(sum, value, 1, sum->constant);
}

void linear_scale(Linear *sum, int64_t factor) {
    if (factor == 0) sum->count = 0;
    for (int i = 0; i < sum->count; i++)
        sum->items[i].factor = multiply_add(sum, sum->items[i].factor, factor, 0);
    sum->constant = multiply_add(sum, sum->constant, factor, 0);
}

Linear linear_of(Expr e) {
    Linear sum = linear_zero(e->graph);
    linear_add(&sum, e, 1);
    if (sum.overflowed) {
        sum = linear_zero(e->graph);
        add_atom(&sum, e, 1);
    }
    return sum;
}

Linear linear_difference(Expr a, Expr b) {
    Linear sum = linear_of(a);
    linear_add(&sum, b, -1);
    return sum;
}

int64_t linear_factor(const Linear *sum, Expr atom) {
    for (int i = 0; i < sum->count; i++)
        if (sum->items[i].atom == atom) return sum->items[i].factor;
    return 0;
}

int64_t linear_gcd(const Linear *sum) {
    int64_t divisor = 0;
    for (int i = 0; i < sum->count; i++)
        divisor = gcd(divisor, sum->items[i].factor);
    return divisor;
}

Range linear_range(const Linear *sum) {
    if (sum->overflowed) return UNBOUNDED;
    Range range = {sum->constant, sum->constant};
    for (int i = 0; i < sum->count; i++) {
        Range factor = {sum->items[i].factor, sum->items[i].factor};
        range = range_add(range, range_multiply(sum->items[i].atom->facts.range, factor));
    }
    return range;
}

static Expr multiple_of(Expr atom, int64_t factor) {
    if (factor == 1) return atom;
    return plain_node(OP_MUL, INDEX, atom, constant(atom->graph, INDEX, (Bits)factor));
}

Expr linear_build(const Linear *sum) {
    ENSURE(!sum->overflowed);
    Expr chain = NULL;
    for (int i = 0; i < sum->count; i++) {
        Multiple item = sum->items[i];
        if (!chain)
            chain = multiple_of(item.atom, item.factor);
        else if (item.factor > 0)
            chain = plain_node(OP_ADD, INDEX, chain, multiple_of(item.atom, item.factor));
        else
            chain = plain_node(OP_SUB, INDEX, chain, multiple_of(item.atom, -item.factor));
    }
    if (chain && sum->constant == 0) return chain;
    Expr last = constant(sum->graph, INDEX, (Bits)sum->constant);
    return chain ? plain_node(OP_ADD, INDEX, chain, last) : last;
}

Expr without_constant(Expr e, int64_t *constant_part) {
    Linear sum = linear_of(e);
    *constant_part = sum.constant;
    sum.constant = 0;
    return linear_build(&sum);
}
