// Unrolling: a copy of the body for each iteration, simplified with its variable known.
//
// Besides the loops that the schedule names, a serial loop of a few light iterations is unrolled:
// counting would be much of its work, and its iterations can then share loads and stores.

#include "arith/build.h"
#include "arith/solve.h"
#include "base/error.h"
#include "lower/passes.h"

enum { FEW_ITERATIONS = 9, FEW_OPERATIONS = 160, LONG_OPERATION = 24 };

typedef struct Weight {
    Map seen;
    int depth;
    int64_t operations; // That the loop repeats.
} Weight;

static bool weigh_node(Expr e, void *data) {
    Weight *weight = data;
    bool is_repeated = e->depth >= weight->depth && e->op != OP_SYMBOL;
    bool is_long = op_is_costly(e->op) || (e->op == OP_LOAD && (e->args[1]->flags & READS_MEMORY));
    if (is_repeated && !is_index(e->type)) weight->operations += is_long ? LONG_OPERATION : 1;
    return is_repeated;
}

static void weigh_operand(Expr operand, void *data) {
    visit_nodes(operand, &((Weight *)data)->seen, weigh_node, data);
}

static void weigh(const Stmt *stmt, void *data) {
    Weight *weight = data;
    bool is_loop = stmt->kind == STMT_FOR && stmt->loop.kind != LOOP_VECTORIZED;
    weight->operations += is_loop || stmt->kind == STMT_CALL ? FEW_OPERATIONS : 1;
    if (weight->operations > FEW_OPERATIONS) return;
    visit_operands(stmt, weigh_operand, weight);
    visit_children(stmt, weigh, weight);
}

bool is_light(const Stmt *loop, int64_t copies) {
    Weight weight = {{.arena = scratch_arena()}, loop->loop.variable->depth, 0};
    weigh(loop->body, &weight);
    return weight.operations * copies <= FEW_OPERATIONS;
}

// A loop that is never to be partitioned is one whose code should stay small.
static bool is_worth_unrolling(const Stmt *loop, Expr last) {
    return loop->loop.kind == LOOP_SERIAL && loop->loop.partition != PARTITION_NEVER &&
           is_const(last) && value_of(last) < FEW_ITERATIONS && !loop->loop.min->flags &&
           is_light(loop, value_of(last) + 1);
}

static void count_loops(const Stmt *stmt, void *count) {
    *(int *)count += stmt->kind == STMT_FOR && stmt->loop.kind != LOOP_VECTORIZED;
    visit_children(stmt, count_loops, count);
}

// LLVM's time grows faster than the square of the number of loops in a function.
static void limit_loops(const Stmt *loop, StmtList copies) {
    enum { MAX_COPIED_LOOPS = 1024 };
    int count = 0;
    FOR_EACH (copy, copies)
        count_loops(*copy, &count);
    if (count > MAX_COPIED_LOOPS)
        fail(ERROR_SCHEDULE,
             "Cannot unroll the loop over %s: its copies hold %d loops, which is more than the "
             "limit of %d. Use a smaller factor.",
             loop->loop.variable->symbol->name, count, MAX_COPIED_LOOPS);
}

// Whether it is the tail of a long reduction. Each copy would have its own test, so they would
// share nothing.
static bool is_long_tail(const Stmt *loop, Expr last) {
    if (!loop->loop.is_reduction || value_of(last) < FEW_ITERATIONS || loop->body->kind != STMT_IF)
        return false;
    Expr guard = loop->body->branch.condition;
    Expr at_end = substitute(guard, loop->loop.variable, loop->loop.max);
    return at_end != guard && !is_const(at_end) && !(guard->flags & READS_MEMORY);
}

// With no test in it, the loop can keep its total in a register.
static const Stmt *ending_at_guard(const Program *program, const Stmt *tail) {
    Graph *graph = program->graph;
    Stmt loop = *as_serial_loop(graph, tail);
    IndexWidth width = width_of_bounds(program);
    Solution where;
    while (loop.body->kind == STMT_IF && !loop.body->branch.otherwise &&
           !loop.body->branch.condition->flags &&
           solve(loop.body->branch.condition, loop.loop.variable, width, &where) &&
           where.is_exact && is_value(where.given, 1)) {
        Interval range =
            overlap_of_intervals(between(loop.loop.min, loop.loop.max), where.interval);
        loop.loop.min = range.min;
        loop.loop.max = range.max;
        loop.body = loop.body->body;
    }
    return stmt_new(graph, loop);
}

static const Stmt *unroll(const Stmt *stmt, void *data) {
    const Program *program = data;
    Graph *graph = program->graph;
    bool is_loop = stmt->kind == STMT_FOR;
    stmt = map_children(graph, stmt, unroll, data);
    if (!stmt || !is_loop) return stmt;
    Expr last = sub(stmt->loop.max, stmt->loop.min);
    if (stmt->loop.kind != LOOP_UNROLLED && !is_worth_unrolling(stmt, last)) return stmt;
    if (is_long_tail(stmt, last)) return ending_at_guard(program, stmt);
    StmtList copies = {0};
    for (int64_t i = 0; i <= value_of(last); i++)
        append_stmt(graph, &copies,
                    substitute_stmt(stmt->body, stmt->loop.variable, plus(stmt->loop.min, i)));
    if (value_of(last) > 0) limit_loops(stmt, copies);
    return block_of(graph, copies);
}

const Stmt *unroll_loops(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return unroll(body, program);
}
