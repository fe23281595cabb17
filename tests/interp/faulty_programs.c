// Programs that lowering should never make. For each, prints its name and what the verifier and the
// checking interpreter say of it, separated by tabs. Given an argument, prints one program's text.
#include <stdio.h>

#include "base/stack.h"
#include "interp/checker.h"
#include "ir/print.h"
#include "ir/verify.h"

enum { POINTS = 4 };

static Graph *graph;
static Expr out, scratch, i; // `out` is int32 with POINTS elements, at a stride of 2.

static Expr number(int64_t value) {
    return constant(graph, INDEX, (Bits)value);
}

static Expr data(int64_t value) {
    return constant(graph, INT(32), (Bits)value);
}

static Expr op(Op op, Expr a, Expr b) {
    Type type = op_is(op, OP_IS_COMPARISON) ? with_lanes(BOOL, a->type.lanes) : a->type;
    return raw_node(op, type, 2, (Expr[]){a, b});
}

static Expr to(Type type, Expr a) {
    return raw_node(OP_CAST, with_lanes(type, a->type.lanes), 1, &a);
}

static Expr load(Expr offset) {
    return raw_node(OP_LOAD, INT(32), 2, (Expr[]){scratch, offset});
}

static const Stmt *store(Expr memory, Expr offset, Expr value) {
    Stmt stmt = {.kind = STMT_STORE};
    PUSH(graph->arena, stmt.store.writes, (Write){memory, offset, value, NULL});
    return stmt_new(graph, stmt);
}

static const Stmt *loop(int count, const Stmt *body) {
    return stmt_new(graph, (Stmt){STMT_FOR, body, .loop = {i, number(0), number(count - 1)}});
}

static const Stmt *fill(Expr value) {
    return loop(POINTS, store(out, op(OP_MUL, i, number(2)), value));
}

// Runs `body` with a scratch memory whose first half is written.
static const Stmt *with_scratch(const Stmt *body) {
    Stmt allocate = {STMT_ALLOCATE, .allocation = {scratch, number(POINTS)}}, free = allocate;
    free.kind = STMT_FREE;
    body = sequence(graph, loop(POINTS / 2, store(scratch, i, data(7))), body);
    return sequence(graph, sequence(graph, stmt_new(graph, allocate), body), stmt_new(graph, free));
}

static const Stmt *discarded_poison(void) {
    Expr doubled = op(OP_ADD, load(i), load(i));
    Expr args[] = {op(OP_LT, i, number(POINTS / 2)), doubled, data(0)};
    return with_scratch(fill(raw_node(OP_SELECT, INT(32), 3, args)));
}

static const Stmt *poison_in_output(void) {
    return with_scratch(fill(op(OP_ADD, load(i), data(1))));
}

static const Stmt *poison_in_branch(void) {
    return with_scratch(branch(op(OP_LT, load(number(3)), data(0)), fill(data(0)), fill(data(1))));
}

static const Stmt *unwritten_output(void) {
    return store(out, number(0), data(0));
}

static const Stmt *load_out_of_bounds(void) {
    return with_scratch(fill(load(op(OP_ADD, i, number(1)))));
}

static const Stmt *store_between_elements(void) {
    return loop(POINTS, store(out, i, data(0)));
}

static const Stmt *use_after_free(void) {
    return sequence(graph, with_scratch(NULL), fill(load(number(0))));
}

static const Stmt *variable_outside_loop(void) {
    return sequence(graph, fill(data(0)), store(out, i, data(0)));
}

static const Stmt *mixed_types(void) {
    return fill(op(OP_ADD, data(1), i));
}

static const Stmt *false_facts(void) {
    Node node = {OP_ADD, INDEX, 2, (Expr[]){number(1), i}, .facts = facts_of_type(INDEX)};
    node.facts.range = (Range){1, POINTS - 1};
    return fill(to(INT(32), intern(graph, &node)));
}

static const Stmt *raw_division_by_zero(void) {
    return fill(op(OP_RAW_DIV, data(1), to(INT(32), i)));
}

static const Stmt *fill_by_vector(Expr value) {
    Node offsets = {OP_TABLE, with_lanes(INDEX, POINTS), .lanes = (int64_t[]){0, 2, 4, 6}};
    offsets.facts = facts_of_type(INDEX);
    return store(out, intern(graph, &offsets), to(INT(32), value));
}

static const Stmt *wide_lanes_that_may_wrap(void) {
    Expr large = constant(graph, with_lanes(INDEX, POINTS), 1 << 20);
    return fill_by_vector(op(OP_MUL, large, large));
}

static const Stmt *wide_lanes_compared(void) {
    Expr large = constant(graph, with_lanes(INDEX, POINTS), 1 << 20);
    return fill_by_vector(op(OP_MIN, op(OP_MUL, large, large), large));
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    const Stmt *(*build)(void);
} cases[] = {
    CASE(discarded_poison),    CASE(poison_in_output),      CASE(poison_in_branch),
    CASE(unwritten_output),    CASE(load_out_of_bounds),    CASE(store_between_elements),
    CASE(use_after_free),      CASE(variable_outside_loop), CASE(mixed_types),
    CASE(false_facts),         CASE(raw_division_by_zero),  CASE(wide_lanes_that_may_wrap),
    CASE(wide_lanes_compared),
};

static void verify(void *body) {
    verify_stmt(body);
}

static void check(void *body) {
    int32_t elements[2 * POINTS];
    HlcBuffer buffer = {.host = elements, .rank = 1, .dimensions = {{0, POINTS, 2}}};
    Parameter output = {.name = "out", .type = INT(32), .is_buffer = true};
    Snapshot snapshot = {0};
    PUSH(graph->arena, snapshot.parameters, &output);
    run_checked(&(Program){.graph = graph, .body = body}, &snapshot,
                &(HlcArgument){.buffer = &buffer}, &(InterpreterHost){0});
}

static void run_cases(void *prints_text) {
    graph = graph_new(scratch_arena());
    Symbol memory = {.kind = SYMBOL_MEMORY, .name = "out", .element = INT(32)};
    out = symbol_new(graph, HANDLE, memory, facts_of_type(HANDLE));
    memory.depth = 1;
    scratch = symbol_new(graph, HANDLE, memory, facts_of_type(HANDLE));
    Symbol variable = {.kind = SYMBOL_VARIABLE, .name = "i\n", .depth = 1};
    variable.name = prints_text ? variable.name : "i";
    i = symbol_new(graph, INDEX, variable, facts_of_type(INDEX));
    if (prints_text) {
        printf("%s", stmt_text(graph->arena, discarded_poison()));
        return;
    }
    for (int n = 0; n < COUNT_OF(cases); n++) {
        void *body = (void *)cases[n].build();
        Error error;
        printf("%s\t%s", cases[n].name, attempt(verify, body, &error) ? "ok" : error.message);
        printf("\t%s\n", attempt(check, body, &error) ? "ok" : error.message);
    }
}

int main(int argc, char **argv) {
    Error error;
    return !attempt_on_large_stack(stack_bytes_for(0), run_cases, argc > 1 ? argv[1] : NULL, &error,
                                   NULL, NULL);
}
