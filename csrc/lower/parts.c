#include "lower/parts.h"

#include "arith/range.h"

Interval starting_at(Expr min, Expr extent) {
    return between(min, plus(add(min, extent), -1));
}

Expr rounded_up(Expr e, Expr multiple) {
    return mul(divide(plus(add(e, multiple), -1), multiple), multiple);
}

Expr new_loop_variable(Graph *graph, const char *name, int depth, Interval range) {
    Facts facts = facts_of_type(INDEX);
    facts.range.min = range.min->facts.range.min;
    facts.range.max = greater(range.max->facts.range.max, facts.range.min);
    Symbol symbol = {SYMBOL_VARIABLE, name, .depth = depth, .min = range.min, .max = range.max};
    return symbol_new(graph, INDEX, symbol, facts);
}

const Stmt *loop_over(Expr variable, LoopKind kind, Partition partition, const Stmt *body) {
    const Symbol *symbol = variable->symbol;
    Stmt loop = {STMT_FOR, body, .loop = {variable, symbol->min, symbol->max, kind, partition}};
    return body ? stmt_new(variable->graph, loop) : NULL;
}

Expr new_memory(Graph *graph, const char *name, int depth, Type element) {
    Symbol symbol = {SYMBOL_MEMORY, name, .depth = depth, .element = element};
    return symbol_new(graph, HANDLE, symbol, facts_of_type(HANDLE));
}

const Stmt *lifetime(StmtKind kind, Expr memory, Expr count, Placement placement) {
    return stmt_new(memory->graph, (Stmt){kind, .allocation = {memory, count, false, placement}});
}

const Stmt *single_store(Expr memory, Expr offset, Expr value) {
    Stmt store = {.kind = STMT_STORE};
    PUSH(memory->graph->arena, store.store.writes, (Write){memory, offset, value, NULL});
    return stmt_new(memory->graph, store);
}

static Expr rewrite_operand(Expr operand, void *rewriter) {
    return rewrite(rewriter, operand);
}

const Stmt *rewrite_own_operands(Rewriter *rewriter, Graph *graph, const Stmt *stmt) {
    return map_operands(graph, stmt, rewrite_operand, rewriter);
}
