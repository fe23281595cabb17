// Outlining. The body of each parallel loop must be a function. Each stage at the root is made one
// too: LLVM's time grows faster than a function's size, separate functions compile on separate
// threads, and equivalent stages can share one. So is each stage inside a very large function.
#include "cpu/routines.h"

#include "base/text.h"
#include "cpu/families.h"
#include "cpu/halves.h"
#include "ir/captures.h"

static Routine *add_routine(Outline *outline, const char *kind, const Stmt *stmt,
                            ExprList parameters) {
    Routine *routine = NEW(scratch_arena(), Routine);
    *routine = (Routine){.stmt = stmt, .parameters = parameters, .only_calls = true};
    routine->name = arena_print(scratch_arena(), "%s%d", kind, outline->routines.count);
    PUSH(scratch_arena(), outline->routines, routine);
    return routine;
}

static void add_call(Outline *outline, const Stmt *stmt, Call call) {
    map_put(&outline->calls, KEY(stmt), arena_copy(scratch_arena(), &call, sizeof call));
}

static void outline_parallel_loop(Outline *outline, const Stmt *loop) {
    Stmt unbounded = *loop;
    unbounded.loop.min = unbounded.loop.max = constant(loop->loop.min->graph, INDEX, 0);
    ExprList captures = find_captures(scratch_arena(), &unbounded);
    Routine *routine = add_routine(outline, "parallel", loop, captures);
    routine->is_loop = true;
    add_call(outline, loop, (Call){routine, captures});
}

static void find_stages(const Stmt *stmt, void *data) {
    StmtList *stages = data;
    if (stmt->kind == STMT_PRODUCE && stmt->body)
        PUSH(scratch_arena(), *stages, stmt);
    else if (stmt->kind != STMT_FOR)
        visit_children(stmt, find_stages, stages);
}

static void find_serial_store(const Stmt *stmt, void *found) {
    if (stmt->kind == STMT_STORE) *(bool *)found = true;
    if (stmt->kind != STMT_FOR || stmt->loop.kind != LOOP_PARALLEL)
        visit_children(stmt, find_serial_store, found);
}

static void outline_stages(Outline *outline, Graph *graph, StmtList stages) {
    FamilyList families = find_families(graph, stages);
    FOR_EACH (family, families) {
        bool stores = false;
        find_serial_store(family->pattern, &stores);
        if (!stores && family->members.count == 1) continue;
        Routine *routine = add_routine(outline, "stage", family->pattern, family->parameters);
        FOR_EACH (member, family->members)
            add_call(outline, member->stmt, (Call){routine, member->arguments});
    }
}

typedef struct Survey {
    Outline *outline;
    Routine *routine;
    Map seen;
    StmtList stages; // The outermost of those that stay in the routine.
    bool is_in_stage;
} Survey;

static bool weigh_node(Expr e, void *data) {
    ((Survey *)data)->routine->weight += e->type.lanes > 1 ? 2 : 1;
    return true;
}

static void weigh_operand(Expr operand, void *data) {
    visit_nodes(operand, &((Survey *)data)->seen, weigh_node, data);
}

// Weighs what stays in the routine, and takes its parallel loops out.
static void survey_stmt(const Stmt *stmt, void *data) {
    enum { CALL_WEIGHT = 5, LOOP_WEIGHT = 30 };
    Survey *survey = data;
    Routine *routine = survey->routine;
    bool is_own_loop = routine->is_loop && stmt == routine->stmt;
    bool is_parallel = stmt->kind == STMT_FOR && stmt->loop.kind == LOOP_PARALLEL;
    if (is_parallel && !map_get(&survey->outline->calls, KEY(stmt)))
        outline_parallel_loop(survey->outline, stmt);
    const Call *call = map_get(&survey->outline->calls, KEY(stmt));
    if (!is_own_loop && call) {
        routine->only_calls &= !call->routine->is_piece;
        routine->weight += CALL_WEIGHT;
        return;
    }
    if (stmt->kind == STMT_FOR) routine->weight += LOOP_WEIGHT;
    if (stmt->kind == STMT_FOR || stmt->kind == STMT_STORE) routine->only_calls = false;
    visit_operands(stmt, weigh_operand, survey);
    bool is_stage = stmt->kind == STMT_PRODUCE && stmt->body && !survey->is_in_stage;
    if (is_stage) PUSH(scratch_arena(), survey->stages, stmt);
    survey->is_in_stage ^= is_stage;
    visit_children(stmt, survey_stmt, survey);
    survey->is_in_stage ^= is_stage;
}

// Returns the outermost stages that stay in it.
static StmtList survey_routine(Outline *outline, Routine *routine) {
    Survey survey = {outline, routine, .seen = {.arena = scratch_arena()}};
    routine->weight = 0;
    if (routine->stmt) survey_stmt(routine->stmt, &survey);
    return survey.stages;
}

// If one routine is most of the program, enough of its loops are taken out to make it half.
static void halve_heaviest(Outline *outline, Graph *graph) {
    Routine *heaviest = NULL;
    int64_t most = 0, total = 0;
    FOR_EACH (routine, outline->routines) {
        int64_t effort = effort_of((*routine)->stmt, &outline->calls);
        total += (*routine)->effort = effort;
        if (effort <= most) continue;
        heaviest = *routine;
        most = effort;
    }
    if (2 * most <= total) return;
    StmtList loops = loops_to_move(heaviest->stmt, &outline->calls, most - total / 2);
    FOR_EACH (loop, loops) {
        if (map_get(&outline->calls, KEY(*loop))) continue;
        ExprList captures = find_captures(scratch_arena(), *loop);
        Routine *piece = add_routine(outline, "piece", stmt_new(graph, **loop), captures);
        piece->is_piece = true;
        survey_routine(outline, piece);
        heaviest->effort -= piece->effort = effort_of(piece->stmt, &outline->calls);
        add_call(outline, *loop, (Call){piece, captures});
    }
    survey_routine(outline, heaviest);
}

Outline outline_program(const Program *program) {
    enum { TOO_HEAVY = 50000 };
    Outline outline = {.calls = {.arena = scratch_arena()}};
    add_routine(&outline, "root", program->body, find_captures(scratch_arena(), program->body));
    if (!program->body) return outline;
    StmtList stages = {0};
    find_stages(program->body, &stages);
    if (stages.count > 1) outline_stages(&outline, program->graph, stages);
    for (int i = 0; i < outline.routines.count; i++) {
        Routine *routine = outline.routines.items[i];
        stages = survey_routine(&outline, routine);
        if (routine->weight <= TOO_HEAVY) continue;
        outline_stages(&outline, program->graph, stages);
        survey_routine(&outline, routine);
    }
    halve_heaviest(&outline, program->graph);
    return outline;
}
