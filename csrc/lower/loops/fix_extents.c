// Giving each vectorized or unrolled loop a constant extent and a start of 0.
//
//   unrolled x in [a, min(a + 3, b)]   becomes   unrolled i in [0, 3]: if likely(a + i <= b)
//
// Loops of one iteration or none go, and each loop's variable is told its final bounds.

#include "arith/build.h"
#include "arith/prove.h"
#include "lower/passes.h"

enum { MAX_LANES = 1024, MAX_COPIES = 1 << 14, MAX_OPERATIONS = 1 << 19 };

typedef struct Context {
    Graph *graph;
    bool takes_any_sums;
    int64_t lanes, copies; // Of the loops around...
    const Stmt *innermost; // ...which are unrolled or vectorized.
} Context;

static void check_extent(const Stmt *loop, int64_t extent, Context *context) {
    bool is_vector = loop->loop.kind == LOOP_VECTORIZED;
    const char *verb = is_vector ? "vectorize" : "unroll";
    const char *name = loop->loop.variable->symbol->name;
    int64_t *total = is_vector ? &context->lanes : &context->copies;
    int limit = is_vector ? MAX_LANES : MAX_COPIES;
    if (extent > limit && !is_const(sub(loop->loop.max, loop->loop.min)))
        fail(ERROR_SCHEDULE,
             "Cannot %s the loop over %s, because its extent is not a constant. Give a factor, as "
             "in %s(x, 8), or fix the extent with bound(x, min, extent).",
             verb, name, verb);
    if (extent > limit / *total)
        fail(ERROR_SCHEDULE,
             "Cannot %s the loop over %s by %lld: with the loops around it, that is more than the "
             "limit of %d. Use a smaller factor.",
             verb, name, (long long)extent, limit);
    *total *= extent;
    context->innermost = loop;
}

// What depends on the arguments alone is shared by all the copies.
static bool count_node(Expr e, void *count) {
    if (e->depth == 0 && !(e->flags & (READS_MEMORY | HAS_EFFECT))) return false;
    *(int64_t *)count += e->count > 0;
    return true;
}

static void check_size(const Stmt *store, const Context *context) {
    enum { LANES_AT_ONCE = 8 };
    int64_t copies = context->copies * (1 + (context->lanes - 1) / LANES_AT_ONCE), count = 1;
    if (copies == 1) return;
    visit_stmt_nodes(store, &(Map){.arena = scratch_arena()}, count_node, &count);
    long long operations = count * copies;
    if (operations > MAX_OPERATIONS)
        fail(ERROR_SCHEDULE,
             "Unrolling and vectorizing the loop over %s, with those around it, would make %lld "
             "operations, which is more than the limit of %d. Use smaller factors.",
             context->innermost->loop.variable->symbol->name, operations, MAX_OPERATIONS);
}

// A level of a sum may be unrolled for the few steps that are expected of it, and have many more in
// the variant that expects nothing.
static bool outgrows_unrolling(const Stmt *loop, Expr last, const Context *context) {
    enum { FEW_COPIES = 64 };
    return context->takes_any_sums && loop->loop.kind == LOOP_UNROLLED && loop->loop.is_reduction &&
           !is_const(last) && constant_upper_bound(last) >= FEW_COPIES / context->copies;
}

static const Stmt *fix(const Stmt *stmt, void *data) {
    Context context = *(Context *)data;
    if (stmt->kind == STMT_STORE) check_size(stmt, &context);
    if (stmt->kind != STMT_FOR) return map_children(context.graph, stmt, fix, data);
    Expr variable = stmt->loop.variable, min = stmt->loop.min, last = sub(stmt->loop.max, min);
    if (last->facts.range.max < 0) return NULL;
    if (is_value(last, 0)) {
        const Stmt *body = substitute_stmt(stmt->body, variable, min);
        return body ? fix(body, data) : NULL;
    }
    if (outgrows_unrolling(stmt, last, &context)) stmt = as_serial_loop(context.graph, stmt);
    if (stmt->loop.kind != LOOP_VECTORIZED && stmt->loop.kind != LOOP_UNROLLED) {
        variable->symbol->min = min;
        variable->symbol->max = stmt->loop.max;
        return map_children(context.graph, stmt, fix, data);
    }

    int64_t most = greater(lesser(constant_upper_bound(last), INT32_MAX), 0);
    check_extent(stmt, most + 1, &context);
    Stmt fixed = *stmt;
    if (!is_value(min, 0) || !is_const(last) || variable->facts.range.max != most) {
        fixed.loop.min = int_like(min, 0);
        fixed.loop.max = int_like(min, most);
        fixed.loop.variable =
            new_loop_variable(context.graph, variable->symbol->name, variable->depth,
                              between(fixed.loop.min, fixed.loop.max));
        Expr is_inside = at_most(fixed.loop.variable, last);
        fixed.body =
            branch(is_const(is_inside) ? is_inside : unary(OP_LIKELY, is_inside),
                   substitute_stmt(stmt->body, variable, add(min, fixed.loop.variable)), NULL);
    }
    return fixed.body ? map_children(context.graph, stmt_new(context.graph, fixed), fix, &context)
                      : NULL;
}

const Stmt *fix_extents(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return fix(body, &(Context){program->graph, program->cautions & ANY_SUMS, 1, 1, NULL});
}
