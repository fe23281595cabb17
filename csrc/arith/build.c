// A pure operation is folded if its operands are known, and is then offered to arith/rules.h. What
// no rule simplifies becomes a node, with its facts.
#include "arith/build.h"

#include "arith/facts.h"
#include "arith/rules.h"
#include "base/stack.h"
#include "ir/evaluate.h"

enum { MAX_PURE_OPERANDS = 3 };

// Whether every operand is a constant or a table.
static bool all_known(int count, const Expr *args) {
    for (int i = 0; i < count; i++)
        if (args[i]->op != OP_CONST && args[i]->op != OP_TABLE) return false;
    return true;
}

static Bits evaluate_lane(Op op, Type type, int count, const Expr *args, int lane) {
    Bits values[MAX_PURE_OPERANDS] = {0};
    for (int i = 0; i < count; i++)
        values[i] = is_const(args[i]) ? args[i]->payload : (Bits)args[i]->lanes[lane];
    return evaluate_op(op, type, args[0]->type, values);
}

static Expr fold_constants(Op op, Type type, int count, const Expr *args) {
    Graph *graph = args[0]->graph;
    bool varies = false;
    for (int i = 0; i < count; i++)
        varies |= !is_const(args[i]);
    if (!varies) return constant(graph, type, evaluate_lane(op, type, count, args, 0));
    if (!is_integer(type)) return NULL;
    int64_t *values = NEW_ARRAY(graph->arena, int64_t, type.lanes);
    for (int lane = 0; lane < type.lanes; lane++)
        values[lane] = (int64_t)evaluate_lane(op, type, count, args, lane);
    return table(graph, type, values);
}

// What is the same in every lane is computed once.
static Expr fold_broadcasts(Op op, Type type, int count, const Expr *args) {
    Expr scalars[MAX_PURE_OPERANDS];
    for (int i = 0; i < count; i++) {
        if (args[i]->op != OP_BROADCAST && !is_const(args[i])) return NULL;
        scalars[i] = slice(args[i], 0, 1, 1);
    }
    return broadcast(make(op, element_of(type), count, scalars), type.lanes);
}

// Proofs are too slow to repeat, so their results are remembered.
static Expr index_operation(Op op, Type type, Expr a, Expr b) {
    Map *simplified = &a->graph->simplified;
    uint64_t key = (uint64_t)op << 56 | (uint64_t)a->id << 28 | b->id;
    Expr result = map_get(simplified, key);
    if (result) return result;
    result = simplify_index(op, a, b);
    if (!result) result = simplify_value(op, type, (Expr[]){a, b});
    if (!result) result = plain_node(op, type, a, b);
    map_put(simplified, key, result);
    return result;
}

// Constants go on the right. Indices go in one order, so that `a * b` is `b * a`. Data stays as it
// was written, which keeps like stages alike.
static bool should_swap(Op op, Expr a, Expr b) {
    if (!op_is(op, OP_IS_COMMUTATIVE) || (is_float(a->type) && (op == OP_MIN || op == OP_MAX)))
        return false;
    if (is_const(a) != is_const(b)) return is_const(a);
    return is_scalar_index(a) && a->id < b->id;
}

static Expr make_pure(Op op, Type type, int count, const Expr *given, Bits payload) {
    take_step();
    ENSURE(count >= 1 && count <= MAX_PURE_OPERANDS);
    Expr args[MAX_PURE_OPERANDS] = {0};
    for (int i = 0; i < count; i++)
        if (given[i]->type.lanes > type.lanes) type.lanes = given[i]->type.lanes;
    for (int i = 0; i < count; i++)
        args[i] = broadcast(given[i], type.lanes);
    if (count == 2 && should_swap(op, args[0], args[1])) {
        Expr first = args[0];
        args[0] = args[1];
        args[1] = first;
    }
    // Index sums and products are folded with a check for overflow.
    bool is_linear = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_SCALE;
    bool on_indices = count == 2 && is_scalar_index(args[0]);
    Expr simpler = NULL;
    if (all_known(count, args) && !(on_indices && is_linear))
        simpler = fold_constants(op, type, count, args);
    if (!simpler && on_indices) simpler = index_operation(op, type, args[0], args[1]);
    if (!simpler && type.lanes > 1 && !payload) simpler = fold_broadcasts(op, type, count, args);
    if (!simpler) simpler = simplify_value(op, type, args);
    if (simpler) return simpler;
    return with_facts(args[0]->graph, (Node){op, type, count, args, .payload = payload});
}

Expr make(Op op, Type type, int count, const Expr *args) {
    if (op_is(op, OP_IS_PURE)) return make_pure(op, type, count, args, 0);
    return with_facts(args[0]->graph, (Node){op, type, count, args, .payload = 0});
}

static Expr remake_report(Expr e, const Expr *args) {
    if (is_value(args[1], 0)) return args[0];
    int lanes = 1;
    for (int i = 0; i < e->count; i++)
        if (args[i]->type.lanes > lanes) lanes = args[i]->type.lanes;
    Expr *wide = NEW_ARRAY(e->graph->arena, Expr, e->count);
    for (int i = 0; i < e->count; i++)
        wide[i] = broadcast(args[i], lanes);
    return with_facts(e->graph,
                      (Node){e->op, wide[0]->type, e->count, wide, .payload = e->payload});
}

// Its operands may be scalars beside vectors.
static Expr remake_image_access(Expr e, const Expr *args) {
    Type type = e->type;
    for (int i = 0; i < e->count; i++)
        if (args[i]->type.lanes > type.lanes) type.lanes = args[i]->type.lanes;
    return make(e->op, type, e->count, args);
}

Expr remake(Expr e, const Expr *args) {
    if (op_is(e->op, OP_IS_PURE))
        return make_pure(e->op, element_of(e->type), e->count, args,
                         op_is(e->op, OP_IS_MATH) ? e->payload : 0);
    switch (e->op) {
    case OP_LOAD: return load(e->type, args[0], args[1], e->count > 2 ? args[2] : NULL);
    case OP_REPORT: return remake_report(e, args);
    case OP_READ_IMAGE:
    case OP_WRITE_IMAGE: return remake_image_access(e, args);
    case OP_BROADCAST: return broadcast(args[0], e->type.lanes);
    case OP_SHUFFLE: return shuffle(e->count, args, e->type.lanes, e->lanes);
    case OP_REDUCE: return reduce((Op)e->payload, args[0], e->type.lanes);
    default: return e->count ? make(e->op, e->type, e->count, args) : e;
    }
}

Expr unary(Op op, Expr a) {
    bool drops_sign = op == OP_ABS && is_signed(a->type);
    return make(op, drops_sign ? with_code(a->type, TYPE_UINT) : a->type, 1, &a);
}

Expr binary(Op op, Expr a, Expr b) {
    ENSURE(same_type(element_of(a->type), element_of(b->type)));
    return make(op, op_is(op, OP_IS_COMPARISON) ? BOOL : a->type, 2, (Expr[]){a, b});
}

Expr index_constant(Graph *graph, int64_t value) {
    return constant(graph, INDEX, (Bits)value);
}

Expr bool_constant(Graph *graph, bool value) {
    return constant(graph, BOOL, value);
}

Expr int_like(Expr e, int64_t value) {
    if (is_float(e->type)) return float_like(e, (double)value);
    return constant(e->graph, e->type, wrap_bits(e->type, (uint64_t)value));
}

Expr float_like(Expr e, double value) {
    return constant(e->graph, e->type, float_bits(e->type, value));
}

Expr cast(Type type, Expr e) {
    return make(OP_CAST, element_of(type), 1, &e);
}

Expr reinterpret(Type type, Expr e) {
    return make(OP_REINTERPRET, element_of(type), 1, &e);
}

Expr choose(Expr condition, Expr if_true, Expr if_false) {
    return make(OP_SELECT, if_true->type, 3, (Expr[]){condition, if_true, if_false});
}

#define NO_LIMIT (INT64_MAX - 1)

bool is_no_limit(Expr limit) {
    return is_value(limit, NO_LIMIT) || is_value(limit, -NO_LIMIT);
}

Expr promise(Expr index, Expr least, Expr greatest) {
    if (!least) least = int_like(index, -NO_LIMIT);
    if (!greatest) greatest = int_like(index, NO_LIMIT);
    return make(OP_PROMISE, INDEX, 3, (Expr[]){index, least, greatest});
}

Expr load(Type type, Expr memory, Expr offset, Expr mask) {
    if (mask && is_value(mask, 0)) return constant(memory->graph, type, 0);
    bool is_masked = mask && !is_const(mask);
    return make(OP_LOAD, type, is_masked ? 3 : 2,
                (Expr[]){memory, offset, is_masked ? broadcast(mask, type.lanes) : NULL});
}
