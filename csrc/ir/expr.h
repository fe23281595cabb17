// The compiler's expressions: an immutable graph in which equal expressions are one node.
//
// So `==` compares expressions, and sharing does the work of `let` and of common subexpression
// elimination. A node has no place of its own: it is evaluated by each statement that uses it, and
// a load sees memory as it is then. The constructors here build exactly what they are given; those
// in arith/build.h simplify.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "ir/op.h"
#include "ir/type.h"

typedef const struct Node *Expr;
typedef VECTOR(Expr) ExprList;

// Owns nodes, symbols and statements, through its arena.
typedef struct Graph {
    Arena *arena;
    struct Node **buckets;
    uint32_t bucket_count, node_count, symbol_count;
    uint32_t budget_end;      // The count of nodes that must not be reached, and...
    const char *budget_owner; // ...the stage that is being expanded, or NULL.
    Map simplified;           // What arith/build.h has made of operations on indices.
    Map dependences; // For a node and a symbol: the symbol if it is beneath, and else the node.
} Graph;

// Inclusive bounds, where INT64_MIN and INT64_MAX stand for "no bound".
typedef struct Range {
    int64_t min, max;
} Range;

// What is true of every lane of a node, wherever it is evaluated.
typedef struct Facts {
    Range range;                // Integers.
    int64_t modulus, remainder; // Indices: value = k * modulus + remainder. 0 for a constant.
    double least, greatest;     // Floats: bounds on the value when it is not NaN.
    bool maybe_nan;
} Facts;

typedef enum SymbolKind {
    SYMBOL_ARGUMENT, // A scalar that the caller supplies: a Param, or part of a buffer's shape.
    SYMBOL_MEMORY,   // The address of an array's element 0: the caller's, or an allocation.
    SYMBOL_VARIABLE, // A loop's variable, or a placeholder that is substituted before then.
} SymbolKind;

typedef enum ArgumentField {
    FIELD_VALUE, // A scalar's value, or the address of a buffer's element at its mins.
    FIELD_MIN,
    FIELD_EXTENT,
    FIELD_STRIDE,
} ArgumentField;

typedef struct Symbol {
    SymbolKind kind;
    const char *name; // For people only: any text, not unique.
    uint32_t id;      // Dense within the graph.
    // 0 for what the caller supplies. Otherwise greater than the depth of every loop variable in
    // whose scope it is declared, so an expression shallower than a loop is invariant in it.
    int depth;

    // What the caller supplies (depth 0): which of the snapshot's parameters, and which part of it.
    int parameter, dimension;
    ArgumentField field;

    Type element;             // Memory. Distinct memories never overlap, unless neither is written.
    bool has_unwritten_reads; // Memory: a tail, say, may read elements before anything writes them.
    Expr count;    // Of the elements in the caller's memory. Fit only for decisions about speed.
    Expr min, max; // A variable's bounds wherever it is in scope, or NULL.
} Symbol;

enum NodeFlags {
    READS_MEMORY = 1 << 0, // It, or something beneath it, is a LOAD, ELEMENT or READ_IMAGE...
    HAS_EFFECT = 1 << 1,   // ...or a REPORT, which happens once in each statement that uses it...
    HAS_HINT = 1 << 2,     // ...or a hint.
};

typedef struct Node {
    Op op;
    Type type;
    int count; // Of operands.
    const Expr *args;
    // A CONST's value, a REPORT's message or a REDUCE's op. Otherwise 0, or 1 to mark a math
    // function that fast_math has relaxed, or a sum of indices that is too long for a linear form.
    Bits payload;
    Symbol *symbol;       // SYMBOL.
    const int64_t *lanes; // TABLE and SHUFFLE: one for each lane of the result.
    Facts facts;

    // Filled in by `intern`.
    Graph *graph;
    uint32_t id; // Dense within the graph, and greater than the operands'.
    unsigned flags;
    int depth;        // The greatest among the symbols beneath it.
    uint64_t symbols; // Bit `id % 64` of each symbol beneath it, memories included.
    uint64_t hash;
    struct Node *next_in_bucket;
} Node;

Graph *graph_new(Arena *arena);
// Has `intern` fail once the stage that `owner` names has added too many nodes. NULL ends that.
void begin_budget(Graph *graph, const char *owner);

// The graph's node that equals `prototype`, made if need be. The arrays are copied.
Expr intern(Graph *graph, const Node *prototype);

// What holds for any value of a type.
Facts facts_of_type(Type type);

// A node of which nothing is known but its type. It has at least one operand.
Expr raw_node(Op op, Type type, int count, const Expr *args);
Expr constant(Graph *graph, Type type, Bits bits);
// The SYMBOL node of a new symbol, which is a copy of `symbol` with its id filled in.
Expr symbol_new(Graph *graph, Type type, Symbol symbol, Facts facts);

static inline bool is_const(Expr e) {
    return e->op == OP_CONST;
}
// Whether `e` is the integer `value`.
static inline bool is_value(Expr e, int64_t value) {
    return e->op == OP_CONST && is_integer(e->type) && (int64_t)e->payload == value;
}
static inline int64_t value_of(Expr integer_constant) {
    return (int64_t)integer_constant->payload;
}
static inline bool is_scalar_index(Expr e) {
    return is_index(e->type) && e->type.lanes == 1;
}
static inline bool is_product_of_variables(Expr e) {
    return (e->op == OP_MUL || e->op == OP_SCALE) && is_integer(e->type) && !is_bool(e->type) &&
           !is_const(e->args[0]) && !is_const(e->args[1]);
}
static inline bool is_memory_symbol(Expr e) {
    return e->op == OP_SYMBOL && e->symbol->kind == SYMBOL_MEMORY;
}

// Calls `visit` on `e` and what is beneath it, parents first, skipping the nodes in `seen` and
// adding the others to it. It goes beneath a node only if `visit` returns true.
void visit_nodes(Expr e, Map *seen, bool (*visit)(Expr node, void *data), void *data);

// Whether the SYMBOL node `symbol` is beneath `e`. Like `intern`, it may write to the graph.
bool depends_on(Expr e, Expr symbol);
