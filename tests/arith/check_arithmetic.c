// Holds csrc/arith to plain evaluation. Each expression is built twice, once exactly as drawn and
// once through the simplifier, and whatever is claimed of the second must be true of the first.
//
//   check_arithmetic SCENARIO SEED COUNT
//
// It prints how many claims of each kind were tested, or the first that is false.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arith/build.h"
#include "arith/prove.h"
#include "arith/solve.h"
#include "base/stack.h"
#include "base/text.h"
#include "ir/evaluate.h"
#include "ir/print.h"

typedef struct Pair {
    Expr plain, simplified;
} Pair;

// Two arguments, and two loops inside which they are fixed.
enum { FIRST, SECOND, OUTER, INNER, SYMBOL_COUNT };

static Graph *graph;
static Expr symbols[SYMBOL_COUNT];
static Bits values[SYMBOL_COUNT];
static uint64_t random_state;
static struct Claims {
    long rewrites, proofs, bounds, intervals, solutions, directions;
} claims;

static int draw(int least, int greatest) {
    random_state = hash_mix(random_state + 0x632BE59BD9B4E019U, 1);
    return least + (int)(random_state % (uint64_t)(greatest - least + 1));
}

#define PICK(array) ((array)[draw(0, COUNT_OF(array) - 1)])

static void expect(bool holds, const char *claim, Expr plain, Expr claimed) {
    if (holds) return;
    Text at = {.arena = scratch_arena()};
    for (int i = 0; i < SYMBOL_COUNT; i++)
        if (symbols[i])
            text_print(&at, " %s=%s", symbols[i]->symbol->name,
                       value_text(at.arena, symbols[i]->type, values[i]));
    fail(ERROR_VALUE, "Wrong %s at%s:\n  %s\n  %s", claim, text_string(&at), expr_text(plain),
         expr_text(claimed));
}

// Evaluation.

static bool meets_facts(Expr e, Bits bits) {
    const Facts *facts = &e->facts;
    if (is_float(e->type)) {
        double value = bits_to_double(e->type, bits);
        return isnan(value) ? facts->maybe_nan : value >= facts->least && value <= facts->greatest;
    }
    int64_t value = (int64_t)bits;
    if (is_unsigned(e->type) && value < 0) return facts->range.max == INT64_MAX;
    return range_within((Range){value, value}, facts->range) &&
           (facts->modulus <= 1 || floor_mod(value, facts->modulus) == facts->remainder);
}

static Bits evaluate(Expr e) {
    if (is_const(e)) return e->payload;
    if (e->op == OP_SYMBOL) return values[e->symbol->parameter];
    Bits args[3] = {0};
    for (int i = 0; i < e->count; i++)
        args[i] = evaluate(e->args[i]);
    Bits bits = evaluate_op(e->op, e->type, e->args[0]->type, args);
    expect(meets_facts(e, bits), "facts", e, e);
    return bits;
}

static int64_t integer(Expr e) {
    return (int64_t)evaluate(e);
}

static double real(Expr e) {
    return bits_to_double(e->type, evaluate(e));
}

static void check_value(Pair e) {
    bool is_same = evaluate(e.plain) == evaluate(e.simplified) ||
                   (is_float(e.plain->type) && isnan(real(e.plain)) && isnan(real(e.simplified)));
    expect(is_same, "value", e.plain, e.simplified);
}

static void check_interval(Pair e, Interval bounds) {
    if (is_float(e.plain->type)) {
        double value = real(e.plain);
        if (evaluate(bounds.wild)) return;
        expect(real(bounds.min) <= value, "least value", e.plain, bounds.min);
        expect(value <= real(bounds.max), "greatest value", e.plain, bounds.max);
        return;
    }
    __int128 value = is_signed(e.plain->type) ? (__int128)integer(e.plain) : evaluate(e.plain);
    if (bounds.min) expect(integer(bounds.min) <= value, "least value", e.plain, bounds.min);
    if (bounds.max) expect(value <= integer(bounds.max), "greatest value", e.plain, bounds.max);
}

// Building.

static Pair leaf(Expr e) {
    return (Pair){e, e};
}

static Pair number(Type type, double value) {
    Bits bits = is_float(type) ? float_bits(type, value) : wrap_bits(type, (Bits)(int64_t)value);
    return leaf(constant(graph, type, bits));
}

// Equal nodes are one, facts and all, so the payload keeps the plain ones apart.
static Pair apply(Op op, Type type, int count, const Pair *args) {
    enum { PLAIN = 99 };
    Expr plain[3], simplified[3];
    for (int i = 0; i < count; i++) {
        plain[i] = args[i].plain;
        simplified[i] = args[i].simplified;
    }
    Node node = {op, type, count, plain, .payload = PLAIN, .facts = facts_of_type(type)};
    Pair result = {intern(graph, &node), make(op, type, count, simplified)};
    claims.rewrites += result.simplified->op != op;
    return result;
}

static Pair operate(Op op, Pair a, Pair b) {
    return apply(op, op_is(op, OP_IS_COMPARISON) ? BOOL : a.plain->type, 2, (Pair[]){a, b});
}

static void declare_argument(int which, Type type, Facts facts) {
    Symbol symbol = {SYMBOL_ARGUMENT, which == FIRST ? "a" : "b", .parameter = which};
    symbols[which] = symbol_new(graph, type, symbol, facts);
}

static void declare_loop(int which, Expr min, Expr max) {
    Facts facts = facts_of_type(INDEX);
    facts.range =
        (Range){min->facts.range.min, greater(max->facts.range.max, min->facts.range.min)};
    Symbol symbol = {SYMBOL_VARIABLE, which == OUTER ? "y" : "x",
                     .depth = which,  .parameter = which,
                     .min = min,      .max = max};
    symbols[which] = symbol_new(graph, INDEX, symbol, facts);
}

static void start_afresh(Arena *arena) {
    arena_free(arena);
    graph = graph_new(arena);
    memset((void *)symbols, 0, sizeof symbols);
}

static const Op integer_ops[] = {OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MOD, OP_MIN,     OP_MAX,
                                 OP_AND, OP_OR,  OP_XOR, OP_SHL, OP_SHR, OP_MUL_HIGH};
static const Op comparisons[] = {OP_LT, OP_LE, OP_EQ, OP_NE};

// Every pair of operations on bytes, at every value.

static const int edges[] = {0, 1, 3, 8, 127, 128, 255};

static void check_at_every_byte(Pair e, int second_values) {
    Type type = symbols[FIRST]->type;
    for (int i = 0; i < 256 * second_values; i++) {
        values[FIRST] = wrap_bits(type, (Bits)i);
        values[SECOND] = wrap_bits(type, (Bits)i >> 8);
        check_value(e);
    }
}

static void check_operations_on(Pair inner) {
    Type type = inner.plain->type;
    for (int i = 0; i < COUNT_OF(integer_ops) + COUNT_OF(comparisons); i++) {
        Op op = i < COUNT_OF(comparisons) ? comparisons[i] : integer_ops[i - COUNT_OF(comparisons)];
        for (int k = 0; k <= COUNT_OF(edges); k++) {
            Pair other = k < COUNT_OF(edges) ? number(type, edges[k]) : leaf(symbols[FIRST]);
            check_at_every_byte(operate(op, inner, other), 1);
            check_at_every_byte(operate(op, other, inner), 1);
        }
    }
}

static void bytes(int round) {
    Type type = round % 2 ? INT(8) : UINT(8);
    Op op = integer_ops[round / 2 % COUNT_OF(integer_ops)];
    declare_argument(FIRST, type, facts_of_type(type));
    declare_argument(SECOND, type, facts_of_type(type));
    Pair a = leaf(symbols[FIRST]);
    check_at_every_byte(operate(op, a, leaf(symbols[SECOND])), 256);
    check_operations_on(operate(op, a, a));
    for (int k = 0; k < COUNT_OF(edges); k++) {
        check_operations_on(operate(op, a, number(type, edges[k])));
        if (!op_is(op, OP_IS_COMMUTATIVE))
            check_operations_on(operate(op, number(type, edges[k]), a));
    }
}

// Random expressions inside two loops.

static Pair draw_index(int depth, int last_symbol);

static Pair draw_test(int depth, int last_symbol) {
    static const Op logic[] = {OP_AND, OP_AND, OP_OR};
    bool is_compound = depth > 0 && draw(0, 4) == 0;
    Pair (*part)(int, int) = is_compound ? draw_test : draw_index;
    Pair a = part(depth - is_compound, last_symbol), b = part(depth - 1, last_symbol);
    return operate(is_compound ? PICK(logic) : PICK(comparisons), a, b);
}

static Pair draw_index(int depth, int last_symbol) {
    static const Op by_constants[] = {OP_ADD, OP_MUL, OP_MUL, OP_DIV,
                                      OP_DIV, OP_MOD, OP_MIN, OP_MAX};
    static const Op by_anything[] = {OP_ADD, OP_ADD, OP_ADD, OP_SUB, OP_SUB, OP_MIN,  OP_MIN,
                                     OP_MAX, OP_MAX, OP_MUL, OP_DIV, OP_MOD, OP_SCALE};
    static const int constants[] = {-4, -2, -1, 0, 1, 2, 2, 3, 4, 4, 6, 8};
    if (depth <= 0)
        return draw(0, 5) ? leaf(symbols[draw(0, last_symbol)]) : number(INDEX, draw(-9, 9));
    Pair a = draw_index(depth - 1, last_symbol);
    int form = draw(0, 15);
    if (form < 7) {
        Pair b = number(INDEX, PICK(constants));
        return operate(PICK(by_constants), a, b);
    }
    if (form == 7) return apply(OP_LIKELY, INDEX, 1, &a);
    Pair b = draw_index(draw(0, depth - 1), last_symbol);
    if (form > 8) return operate(PICK(by_anything), a, b);
    return apply(OP_SELECT, INDEX, 3, (Pair[]){draw_test(1, last_symbol), a, b});
}

static void declare_loops(void) {
    for (int which = FIRST; which <= SECOND; which++) {
        Facts facts = facts_of_type(INDEX);
        facts.range.min = draw(0, 2) ? draw(-20, 5) : INT32_MIN;
        facts.range.max = draw(0, 2) ? draw(6, 40) : INT32_MAX;
        declare_argument(which, INDEX, facts);
    }
    for (int which = OUTER; which <= INNER; which++) {
        Expr min = draw(0, 1) ? draw_index(1, which - 1).simplified : index_constant(graph, 0);
        Expr max = draw(0, 1) ? draw_index(1, which - 1).simplified : plus(min, draw(1, 7));
        declare_loop(which, min, max);
    }
}

// Gives the symbols values that they can have together. False if a loop is empty.
static bool draw_point(void) {
    for (int i = 0; i < SYMBOL_COUNT; i++) {
        const Symbol *symbol = symbols[i]->symbol;
        Range range = symbols[i]->facts.range;
        range = symbol->min ? (Range){integer(symbol->min), integer(symbol->max)}
                            : (Range){greater(range.min, -25), lesser(range.max, 45)};
        if (range.min > range.max) return false;
        int64_t choices[] = {range.min, range.max, draw((int)range.min, (int)range.max)};
        values[i] = (Bits)choices[draw(0, 1) ? 2 : draw(0, 1)];
    }
    return true;
}

enum { POINTS = 40 };

static void check_in_loops(Pair e) {
    Scope inner = scope_new(INNER), outer = scope_new(OUTER);
    Interval in_inner = interval_of(&inner, e.simplified);
    Interval in_outer = interval_of(&outer, e.simplified);
    claims.intervals += in_outer.min && in_outer.max && !is_const(in_outer.max);
    if (in_outer.max) expect(in_outer.max->depth < OUTER, "scope", e.plain, in_outer.max);
    for (int i = 0; i < POINTS; i++) {
        if (!draw_point()) continue;
        check_value(e);
        check_interval(e, in_inner);
        check_interval(e, in_outer);
    }
}

static void indices(int round) {
    declare_loops();
    check_in_loops(round % 4 ? draw_index(draw(2, 4), INNER) : draw_test(2, INNER));
}

static void proofs(int round) {
    declare_loops();
    Pair a = draw_index(draw(1, 3), INNER), b = draw_index(draw(0, 2), INNER);
    if (round % 2) b = operate(round % 4 == 1 ? OP_MAX : OP_ADD, b, a);
    Pair difference = operate(OP_SUB, a, b);
    bool is_proved = prove_at_most(a.simplified, b.simplified);
    int64_t most = constant_upper_bound(difference.simplified);
    claims.proofs += is_proved;
    claims.bounds += most < difference.simplified->facts.range.max;
    for (int i = 0; i < POINTS; i++) {
        if (!draw_point()) continue;
        expect(!is_proved || integer(difference.plain) <= 0, "proof", a.plain, b.plain);
        expect(integer(difference.plain) <= most, "bound", difference.plain,
               int_like(a.plain, most));
    }
}

static void directions(int round) {
    declare_loops();
    Pair e = draw_index(1 + round % 4, INNER);
    int sign = draw(0, 1) ? 1 : -1;
    if (!depends_on(e.simplified, symbols[INNER]) ||
        !never_falls(e.simplified, sign, symbols[INNER]))
        return;
    claims.directions++;
    for (int i = 0; i < POINTS; i++) {
        if (!draw_point() || (int64_t)values[INNER] == integer(symbols[INNER]->symbol->max))
            continue;
        int64_t before = sign * integer(e.plain);
        values[INNER]++;
        expect(before <= sign * integer(e.plain), "direction", e.plain, e.simplified);
    }
}

static void solutions(int round) {
    declare_loops();
    Pair test = draw_test(1 + round % 3, INNER);
    Solution found;
    if (!solve(test.simplified, symbols[INNER], INDEX_64, &found)) return;
    Interval run = found.interval;
    claims.solutions += run.min || run.max;
    for (int i = 0; i < POINTS; i++) {
        if (!draw_point()) continue;
        int64_t x = (int64_t)values[INNER];
        bool is_inside = evaluate(found.given) && (!run.min || integer(run.min) <= x) &&
                         (!run.max || x <= integer(run.max));
        bool holds = evaluate(test.plain);
        expect(is_inside ? holds : !(holds && found.is_exact), "solution", test.plain, found.given);
    }
}

// Random data of every type, made from the loops' variables.

static Pair draw_data(Type type, int depth);

static Type draw_type(void) {
    const Type types[] = {UINT(8), INT(8),   UINT(16),  INT(16),   UINT(32),  INT(32),  INT(32),
                          INT(64), UINT(64), FLOAT(16), FLOAT(32), FLOAT(32), FLOAT(64)};
    return PICK(types);
}

static Pair draw_float(Type type, int depth) {
    static const Op unaries[] = {OP_NEG, OP_ABS, OP_SQRT, OP_FLOOR, OP_CEIL, OP_ROUND, OP_TRUNC};
    static const Op binaries[] = {OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MIN, OP_MAX};
    Pair args[3];
    int count = draw(0, 3) ? 2 : type.bits > 16 && draw(0, 2) == 0 ? 3 : 1;
    for (int i = 0; i < count; i++)
        args[i] = draw_data(type, i ? draw(0, depth - 1) : depth - 1);
    return apply(count == 3   ? OP_FMA
                 : count == 2 ? PICK(binaries)
                              : PICK(unaries),
                 type, count, args);
}

static Pair draw_data(Type type, int depth) {
    static const double whole[] = {0, 1, -1, 2, 3, 7, 16, 127, 255, -128, 65535, 0x1p31, 0x1p62};
    static const double reals[] = {0, -0.0, 1,    -1,       0.5,       0.1,
                                   4, 3e4,  1e38, INFINITY, -INFINITY, NAN};
    if (depth <= 0 && draw(0, 1)) return number(type, is_float(type) ? PICK(reals) : PICK(whole));
    if (depth <= 0) {
        Pair coordinate = apply(OP_CAST, INT(32), 1, (Pair[]){leaf(symbols[draw(SECOND, INNER)])});
        return apply(OP_CAST, type, 1, &coordinate);
    }
    int form = draw(0, 9);
    if (form < 3) return apply(OP_CAST, type, 1, (Pair[]){draw_data(draw_type(), depth - 1)});
    if (form > 3 && is_float(type)) return draw_float(type, depth);
    Pair a = draw_data(type, depth - 1), b = draw_data(type, draw(0, depth - 1));
    if (form > 3) return operate(PICK(integer_ops), a, b);
    Pair other = draw_data(type, 0);
    return apply(OP_SELECT, type, 3, (Pair[]){operate(PICK(comparisons), a, other), a, b});
}

static void data(int round) {
    declare_loops();
    check_in_loops(draw_data(draw_type(), 2 + round % 3));
}

static const struct {
    const char *name;
    void (*run)(int round);
} scenarios[] = {{"bytes", bytes},   {"indices", indices},     {"data", data},
                 {"proofs", proofs}, {"solutions", solutions}, {"directions", directions}};

static void run(void *arguments) {
    char **words = (char **)arguments;
    static Arena arena;
    int seed = (int)strtol(words[2], NULL, 10), count = (int)strtol(words[3], NULL, 10);
    for (int i = 0; i < COUNT_OF(scenarios); i++) {
        if (strcmp(scenarios[i].name, words[1]) != 0) continue;
        for (int round = seed; round < seed + count; round++) {
            random_state = (uint64_t)round;
            start_afresh(&arena);
            scenarios[i].run(round);
        }
    }
}

int main(int count, char **words) {
    Error error;
    if (count != 4) return 2;
    if (!attempt_on_large_stack(stack_bytes_for(0), run, (void *)words, &error, NULL, NULL)) {
        puts(error.message);
        return 1;
    }
    printf("rewrites %ld proofs %ld bounds %ld intervals %ld solutions %ld directions %ld\n",
           claims.rewrites, claims.proofs, claims.bounds, claims.intervals, claims.solutions,
           claims.directions);
    return 0;
}
