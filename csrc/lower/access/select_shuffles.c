// Turning gathers and scatters into dense accesses and shuffles.
//
// It works on one run of consecutive stores at a time, because unrolled channels and rows touch
// neighbouring elements, and can share their accesses.

#include "arith/build.h"
#include "arith/linear.h"
#include "lower/access/patterns.h"
#include "lower/passes.h"

static RunStep *const steps[] = {interleave_stores, arrange_lanes, make_loads_dense, merge_gathers};

bool find_any_pattern(Expr memory, Expr offset, Pattern *pattern) {
    int lanes = offset->type.lanes;
    if (lanes == 1) return false;
    Expr base = index_constant(offset->graph, 0), table = NULL;
    for (int i = 0; i < (offset->op == OP_ADD ? 2 : 1); i++) {
        Expr part = offset->op == OP_ADD ? offset->args[i] : offset;
        if (part->op == OP_TABLE && !table)
            table = part;
        else if (part->op == OP_BROADCAST || is_const(part))
            base = add(base, slice(part, 0, 1, 1));
        else
            return false;
    }
    int64_t start;
    *pattern =
        (Pattern){memory, without_constant(base, &start), lanes,
                  NEW_ARRAY(scratch_arena(), int64_t, lanes), .span = {INT64_MAX, INT64_MIN}};
    for (int i = 0; i < lanes; i++) {
        int64_t step = pattern->steps[i] = start + (table ? table->lanes[i] : 0);
        pattern->span = range_union(pattern->span, (Range){step, step});
        if (i == 1) pattern->stride = step - pattern->steps[0];
        if (i > 1 && step - pattern->steps[i - 1] != pattern->stride) pattern->stride = 0;
    }
    return true;
}

bool find_pattern(Expr memory, Expr offset, Pattern *pattern) {
    return find_any_pattern(memory, offset, pattern) &&
           pattern->span.max - pattern->span.min < (int64_t)SPARSEST * pattern->lanes;
}

bool is_regular_load(Expr e, Pattern *pattern) {
    return e->op == OP_LOAD && e->count == 2 && find_pattern(e->args[0], e->args[1], pattern);
}

StmtList rewrite_run(Rewriter *rewriter, Graph *graph, StmtList run) {
    StmtList result = {0};
    FOR_EACH (stmt, run)
        append_stmt(graph, &result, rewrite_own_operands(rewriter, graph, *stmt));
    return result;
}

typedef struct RunVisit {
    Map seen;
    bool (*visit)(Expr node, void *data);
    void *data;
} RunVisit;

static void visit_operand(Expr operand, void *data) {
    RunVisit *self = data;
    visit_nodes(operand, &self->seen, self->visit, self->data);
}

void visit_run_nodes(StmtList run, bool (*visit)(Expr, void *), void *data) {
    RunVisit self = {{.arena = scratch_arena()}, visit, data};
    FOR_EACH (stmt, run)
        visit_operands(*stmt, visit_operand, &self);
}

typedef struct Selector {
    Graph *graph;
    const Target *target;
} Selector;

static bool find_vector(Expr e, void *found) {
    *(bool *)found |= e->type.lanes > 1;
    return !*(bool *)found && (e->flags & READS_MEMORY);
}

static void select_in_run(const Selector *self, StmtList run, StmtList *into) {
    bool has_vectors = false;
    visit_run_nodes(run, find_vector, &has_vectors);
    for (int i = 0; has_vectors && i < COUNT_OF(steps); i++)
        run = steps[i](self->graph, self->target, run);
    FOR_EACH (stmt, run)
        append_stmt(self->graph, into, *stmt);
}

static const Stmt *select_in(const Stmt *stmt, void *data) {
    const Selector *self = data;
    StmtList stmts = {0}, result = {0};
    append_stmt(self->graph, &stmts, stmt);
    for (int start = 0, end = 1; start < stmts.count; start = end++) {
        const Stmt **first = &stmts.items[start];
        while ((*first)->kind == STMT_STORE && end < stmts.count &&
               stmts.items[end]->kind == STMT_STORE)
            end++;
        *first = map_children(self->graph, *first, select_in, data);
        if (*first) select_in_run(self, (StmtList){first, end - start, end - start}, &result);
    }
    return block_of(self->graph, result);
}

const Stmt *select_shuffles(Program *program, const Target *target, const Stmt *body) {
    return select_in(body, &(Selector){program->graph, target});
}
