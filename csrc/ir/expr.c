#include "ir/expr.h"

#include <math.h>
#include <string.h>

#include "base/stack.h"

// Far above any real pipeline; they stop runaway inlining within a second or so.
enum { MAX_NODES = 1 << 22, MAX_NODES_IN_A_STAGE = 1 << 18 };

void begin_budget(Graph *graph, const char *owner) {
    bool is_nearer = owner && graph->node_count < MAX_NODES - MAX_NODES_IN_A_STAGE;
    graph->budget_end = is_nearer ? graph->node_count + MAX_NODES_IN_A_STAGE : MAX_NODES;
    graph->budget_owner = is_nearer ? owner : NULL;
}

static _Noreturn void refuse_size(const Graph *graph) {
    const char *owner = graph->budget_owner;
    fail(ERROR_HALIDE,
         "%s expands to more than the limit of %d operations. Schedule some of the Funcs that it "
         "uses with compute_root, so that they are not inlined.",
         owner ? owner : "The pipeline", owner ? MAX_NODES_IN_A_STAGE : MAX_NODES);
}

Graph *graph_new(Arena *arena) {
    Graph *graph = NEW(arena, Graph);
    graph->arena = graph->simplified.arena = graph->dependences.arena = arena;
    begin_budget(graph, NULL);
    graph->bucket_count = 256;
    graph->buckets = NEW_ARRAY(arena, Node *, graph->bucket_count);
    return graph;
}

static uint64_t hash_of(const Node *node) {
    Type type = node->type;
    uint64_t hash = hash_mix(node->op, type.code | type.bits << 8 | (uint64_t)type.lanes << 16);
    hash = hash_mix(hash, node->symbol ? node->symbol->id : node->payload);
    for (int i = 0; i < node->count; i++)
        hash = hash_mix(hash, node->args[i]->id);
    for (int i = 0; node->lanes && i < type.lanes; i++)
        hash = hash_mix(hash, (uint64_t)node->lanes[i]);
    return hash;
}

static bool same_node(const Node *a, const Node *b) {
    if (a->op != b->op || !same_type(a->type, b->type) || a->count != b->count ||
        a->payload != b->payload || a->symbol != b->symbol)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->args[i] != b->args[i]) return false;
    return !a->lanes || memcmp(a->lanes, b->lanes, a->type.lanes * sizeof *a->lanes) == 0;
}

static void add_to_bucket(Graph *graph, Node *node) {
    Node **bucket = &graph->buckets[node->hash & (graph->bucket_count - 1)];
    node->next_in_bucket = *bucket;
    *bucket = node;
}

static void add_buckets(Graph *graph) {
    Graph old = *graph;
    graph->buckets = NEW_ARRAY(graph->arena, Node *, 4 * old.bucket_count);
    graph->bucket_count *= 4;
    for (uint32_t i = 0; i < old.bucket_count; i++) {
        for (Node *node = old.buckets[i], *next; node; node = next) {
            next = node->next_in_bucket;
            add_to_bucket(graph, node);
        }
    }
}

static unsigned own_flags(Op op) {
    if (op == OP_LOAD || op == OP_ELEMENT || op == OP_READ_IMAGE) return READS_MEMORY;
    if (op == OP_REPORT) return HAS_EFFECT;
    return op_is(op, OP_IS_HINT) ? HAS_HINT : 0;
}

static void summarize(Node *node) {
    node->flags = own_flags(node->op);
    node->depth = node->symbol ? node->symbol->depth : 0;
    node->symbols = node->symbol ? (uint64_t)1 << (node->symbol->id % 64) : 0;
    for (int i = 0; i < node->count; i++) {
        node->flags |= node->args[i]->flags;
        node->symbols |= node->args[i]->symbols;
        if (node->args[i]->depth > node->depth) node->depth = node->args[i]->depth;
    }
}

Expr intern(Graph *graph, const Node *prototype) {
    uint64_t hash = hash_of(prototype);
    for (Node *node = graph->buckets[hash & (graph->bucket_count - 1)]; node;
         node = node->next_in_bucket)
        if (node->hash == hash && same_node(node, prototype)) return node;

    if (graph->node_count >= graph->budget_end) refuse_size(graph);
    if (graph->node_count >= graph->bucket_count) add_buckets(graph);
    Node *node = arena_copy(graph->arena, prototype, sizeof(Node));
    node->args = arena_copy(graph->arena, prototype->args, (size_t)node->count * sizeof(Expr));
    if (node->lanes)
        node->lanes = arena_copy(graph->arena, node->lanes, node->type.lanes * sizeof *node->lanes);
    node->graph = graph;
    node->id = graph->node_count++;
    node->hash = hash;
    summarize(node);
    add_to_bucket(graph, node);
    return node;
}

Facts facts_of_type(Type type) {
    Facts facts = {{INT64_MIN, INT64_MAX}, 1, 0, -INFINITY, INFINITY, is_float(type)};
    if (is_integer(type)) facts.range.min = (int64_t)type_min(type);
    if (is_integer(type) && type.bits < 64) facts.range.max = (int64_t)type_max(type);
    return facts;
}

Expr raw_node(Op op, Type type, int count, const Expr *args) {
    Node node = {.op = op, .type = type, .count = count, .args = args};
    node.facts = facts_of_type(type);
    return intern(args[0]->graph, &node);
}

Expr constant(Graph *graph, Type type, Bits bits) {
    Node node = {.op = OP_CONST, .type = type, .payload = bits, .facts = facts_of_type(type)};
    int64_t value = (int64_t)bits;
    if (is_float(type) && !isnan(bits_to_double(type, bits))) {
        node.facts.least = node.facts.greatest = bits_to_double(type, bits);
        node.facts.maybe_nan = false;
    } else if (is_signed(type) || (is_unsigned(type) && value >= 0)) {
        node.facts.range = (Range){value, value};
        node.facts.modulus = 0;
        node.facts.remainder = value;
    }
    return intern(graph, &node);
}

Expr symbol_new(Graph *graph, Type type, Symbol symbol, Facts facts) {
    symbol.id = graph->symbol_count++;
    Node node = {.op = OP_SYMBOL, .type = type, .facts = facts};
    node.symbol = arena_copy(graph->arena, &symbol, sizeof symbol);
    return intern(graph, &node);
}

void visit_nodes(Expr e, Map *seen, bool (*visit)(Expr, void *), void *data) {
    if (map_get(seen, KEY(e))) return;
    take_step();
    map_put(seen, KEY(e), e);
    if (!visit(e, data)) return;
    for (int i = 0; i < e->count; i++)
        visit_nodes(e->args[i], seen, visit, data);
}

static bool may_depend_on(Expr e, Expr symbol) {
    return (e->symbols & symbol->symbols) && e->depth >= symbol->depth && e->id >= symbol->id;
}

bool depends_on(Expr e, Expr symbol) {
    if (!may_depend_on(e, symbol)) return false;
    Graph *graph = e->graph;
    if (e == symbol || graph->symbol_count <= 64) return true; // No two symbols share a bit.
    uint64_t pair = (uint64_t)e->id << 32 | symbol->id;
    const void *known = map_get(&graph->dependences, pair);
    if (known) return known == symbol;
    take_step();
    bool found = false;
    for (int i = 0; i < e->count && !found; i++)
        found = depends_on(e->args[i], symbol);
    map_put(&graph->dependences, pair, found ? symbol : e);
    return found;
}
