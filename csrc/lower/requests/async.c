// async_ and ring_buffer: computing a Func at the same time as other work.
//
// Nothing ever waits for a signal. Work that may overlap becomes the iterations of a parallel loop,
// so it cannot deadlock, and on one thread it simply runs in turn. There are two kinds.
//
// Steps of one level that do not depend on each other run side by side, in waves.
//
// A producer that is stored outside its loop runs ahead of that loop, with all that it needs:
//
//   for y: { produce f;  consume f }      becomes, in batches of iterations,
//   for k: side by side { for y in batch k + 1: produce f  |  for y in batch k: consume f }
//
// What crosses from one side to the other needs room for two batches: a deeper window if it slides,
// and otherwise a ring of copies.

#include "arith/build.h"
#include "arith/prove.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

// Iterations between two meetings of the sides, where the schedule leaves the choice to us.
enum { USUAL_BATCH = 4, SYNCHRONOUS = -1, NOBODY = -2 };

typedef struct Step {
    IntList needs; // The earlier steps that write what it touches.
    bool is_async, is_ahead;
    int task; // The first step of the async Func that alone it serves, or SYNCHRONOUS.
    int wave, last_wave;
} Step;

typedef struct Concurrency {
    Step *steps; // The level's steps, and then its inner loop.
    int64_t batch;
} Concurrency;

// What the steps need of each other.

typedef struct Survey {
    Step *steps;
    int step;
    Map writers; // For each Storage, the list of steps that have written it so far.
} Survey;

static void note_access(Survey *self, const Storage *storage, bool is_write) {
    IntList *writers = map_get(&self->writers, KEY(storage));
    if (!writers) map_put(&self->writers, KEY(storage), writers = NEW(scratch_arena(), IntList));
    FOR_EACH (writer, *writers)
        if (*writer != self->step) PUSH(scratch_arena(), self->steps[self->step].needs, *writer);
    if (is_write && (!writers->count || LAST(*writers) != self->step))
        PUSH(scratch_arena(), *writers, self->step);
}

static void survey_nest(Nest *nest, void *survey) {
    note_access(survey, nest->production->storage, true);
    FOR_EACH (access, nest->definition->reads)
        note_access(survey, storage_at(nest->innermost, access->array), false);
}

static void visit_step(Level *level, int step, void (*visit)(Nest *, void *), void *data) {
    if (step < level->steps.count) {
        FOR_EACH (nest, level->steps.items[step])
            visit_nest(*nest, visit, data);
    } else if (level->inner) {
        visit_nests_within(level->inner, visit, data);
    } else if (level->nest) {
        visit(level->nest, data);
    }
}

static Step *survey_steps(Lowering *lw, Level *level) {
    int count = level->steps.count;
    Survey survey = {NEW_ARRAY(lw->arena, Step, count + 1), 0, {.arena = scratch_arena()}};
    for (; survey.step <= count; survey.step++)
        visit_step(level, survey.step, survey_nest, &survey);
    for (int i = 0; i < count; i++)
        FOR_EACH (nest, level->steps.items[i])
            survey.steps[i].is_async |= requests((*nest)->definition->array, IS_ASYNC);
    return survey.steps;
}

// Waves.

// A step belongs to an async Func's task if only that task needs it.
static void assign_tasks(const Level *level, Step *steps) {
    int count = level->steps.count;
    for (int i = 0; i < count; i++)
        steps[i].task = NOBODY;
    steps[count].task = SYNCHRONOUS;
    for (int i = count; i >= 0; i--) {
        if (steps[i].is_async)
            steps[i].task = level->steps.items[i].items[0]->production->stages.items[0]->step;
        if (steps[i].task == NOBODY) steps[i].task = SYNCHRONOUS;
        FOR_EACH (need, steps[i].needs) {
            int *task = &steps[*need].task;
            *task = *task == NOBODY || *task == steps[i].task ? steps[i].task : SYNCHRONOUS;
        }
    }
}

// Each step goes as early as it can. A synchronous one then waits, if it may, for company.
static void assign_waves(Step *steps, int count) {
    bool *has_async = NEW_ARRAY(scratch_arena(), bool, count);
    for (Step *step = steps; step < steps + count; step++) {
        FOR_EACH (need, step->needs)
            step->wave =
                (int)greater(step->wave, steps[*need].wave + (steps[*need].task != step->task));
        step->last_wave = count - 1;
        has_async[step->wave] |= step->task != SYNCHRONOUS;
    }
    for (int i = count - 1; i >= 0; i--) {
        Step *step = &steps[i];
        int wave = step->wave;
        while (wave <= step->last_wave && !has_async[wave])
            wave++;
        if (wave <= step->last_wave) step->wave = wave;
        FOR_EACH (need, step->needs)
            steps[*need].last_wave =
                (int)lesser(steps[*need].last_wave, step->wave - (steps[*need].task != step->task));
    }
}

static const Stmt *side_by_side(Graph *graph, StmtList tasks, int depth) {
    if (tasks.count < 2) return block_of(graph, tasks);
    Interval range = between(index_constant(graph, 0), index_constant(graph, tasks.count - 1));
    Expr task = new_loop_variable(graph, "task", depth, range);
    const Stmt *body = LAST(tasks);
    for (int i = tasks.count - 2; i >= 0; i--)
        body = branch(equal(task, index_constant(graph, i)), tasks.items[i], body);
    return loop_over(task, LOOP_PARALLEL, PARTITION_NEVER, body);
}

static const Stmt *emit_wave(Lowering *lw, const Level *level, IntList members, Expr is_active) {
    const Step *steps = level->concurrency->steps;
    StmtList *by_task = NEW_ARRAY(scratch_arena(), StmtList, level->steps.count + 1), tasks = {0};
    FOR_EACH (step, members)
        append_stmt(lw->graph, &by_task[steps[*step].task - SYNCHRONOUS],
                    emit_step(lw, level, *step, is_active));
    for (int i = 0; i <= level->steps.count; i++)
        if (by_task[i].count) PUSH(lw->arena, tasks, block_of(lw->graph, by_task[i]));
    return side_by_side(lw->graph, tasks, level->depth + 2);
}

// The steps no longer run in one order, so all their storage lives throughout.
const Stmt *emit_concurrent_steps(Lowering *lw, const Level *level, bool is_ahead, Expr is_active) {
    int count = level->steps.count;
    IntList *waves = NEW_ARRAY(scratch_arena(), IntList, count);
    StmtList list = {0}, frees = {0};
    for (int i = 0; i < count; i++) {
        const Step *step = &level->concurrency->steps[i];
        if (step->is_ahead != is_ahead) continue;
        PUSH(scratch_arena(), waves[step->wave], i);
        emit_lifetimes(lw, &list, level, i, STMT_ALLOCATE, is_active);
        emit_lifetimes(lw, &frees, level, i, STMT_FREE, is_active);
    }
    for (int wave = 0; wave < count; wave++)
        if (waves[wave].count)
            append_stmt(lw->graph, &list, emit_wave(lw, level, waves[wave], is_active));
    return sequence(lw->graph, block_of(lw->graph, list), block_of(lw->graph, frees));
}

// Running ahead.

// How much deeper a window is while two batches use it.
static Expr window_growth(const Production *production, int64_t batch) {
    const Level *loop = production->level;
    Expr variable = loop->warm_up ? loop->warm_up : loop->variable;
    Interval now = production->region[production->window_dimension];
    Expr later = plus(variable, 2 * batch - 1);
    Expr growth = maximum(sub(substitute(now.max, variable, later), now.max),
                          sub(now.min, substitute(now.min, variable, later)));
    return maximum(growth, int_like(growth, 0));
}

static bool has_room(const Production *production, int64_t batch) {
    const Func *func = production->array->func;
    const Term *limit = !production->slides_along ? func->requests.ring_size
                        : production->slides_along == production->level
                            ? func->dimensions[production->window_dimension].fold_factor
                            : NULL;
    if (!limit) return true;
    int64_t room = limit->op == OP_CONST ? (int64_t)limit->bits : 0;
    if (!production->slides_along) return batch == 1 || 2 * batch <= room;
    return constant_upper_bound(add(production->window_extent, window_growth(production, batch))) <=
           room;
}

static void make_room(Production *production, int64_t batch) {
    Storage *storage = production->storage;
    if (production->slides_along == production->level)
        production->window_extent =
            add(production->window_extent, window_growth(production, batch));
    if (production->slides_along) return;
    Expr needed = int_like(production->level->variable, 2 * batch);
    storage->copies = storage->copies ? maximum(storage->copies, needed) : needed;
    if (storage->allocated_at == production->level)
        storage->allocated_at = production->level->outer;
}

typedef VECTOR(Production *) ProductionList;

typedef struct Crossing {
    Map is_written_ahead; // By Storage.
    const Level *level;
    ProductionList productions;
    bool is_possible;
} Crossing;

static void note_written_ahead(Nest *nest, void *data) {
    map_put(&((Crossing *)data)->is_written_ahead, KEY(nest->production->storage), nest);
}

static void note_crossing(Crossing *self, const Storage *storage) {
    if (!map_get(&self->is_written_ahead, KEY(storage))) return;
    Production *production = storage->production;
    self->is_possible &= production->level == self->level;
    FOR_EACH (known, self->productions)
        if (*known == production) return;
    PUSH(scratch_arena(), self->productions, production);
}

static void note_touched_behind(Nest *nest, void *data) {
    Crossing *self = data;
    self->is_possible &= !map_get(&self->is_written_ahead, KEY(nest->production->storage));
    FOR_EACH (access, nest->definition->reads)
        note_crossing(self, storage_at(nest->innermost, access->array));
}

static Crossing find_crossing(Level *level, const Step *steps) {
    Crossing self = {{.arena = scratch_arena()}, level, .is_possible = true};
    for (int i = 0; i <= level->steps.count; i++)
        if (steps[i].is_ahead) visit_step(level, i, note_written_ahead, &self);
    for (int i = 0; i <= level->steps.count; i++)
        if (!steps[i].is_ahead) visit_step(level, i, note_touched_behind, &self);
    return self;
}

static bool mark_ahead(const Level *level, Step *steps) {
    bool any = false;
    for (int i = level->steps.count - 1; i >= 0; i--) {
        FOR_EACH (nest, level->steps.items[i]) {
            const Production *production = (*nest)->production;
            steps[i].is_ahead |=
                requests(production->array, IS_ASYNC) && production->storage->allocated_at != level;
        }
        any |= steps[i].is_ahead;
        FOR_EACH (need, steps[i].needs)
            steps[*need].is_ahead |= steps[i].is_ahead;
    }
    return any;
}

// The most iterations in a batch for which all have room, which may be none.
static int64_t choose_batch(ProductionList crossing) {
    for (int64_t batch = USUAL_BATCH; batch > 0; batch--) {
        bool fits = true;
        FOR_EACH (production, crossing)
            fits &= has_room(*production, batch);
        if (fits) return batch;
    }
    return 0;
}

static void plan_running_ahead(Level *level, Concurrency *plan) {
    if (!iterates(level) || level->loop->kind != LOOP_SERIAL || level->nest->is_fused ||
        level->memoizes || !mark_ahead(level, plan->steps))
        return;
    Crossing crossing = find_crossing(level, plan->steps);
    plan->batch = crossing.is_possible ? choose_batch(crossing.productions) : 0;
    for (int i = 0; !plan->batch && i < level->steps.count; i++)
        plan->steps[i].is_ahead = false;
    for (int i = 0; plan->batch && i < crossing.productions.count; i++)
        make_room(crossing.productions.items[i], plan->batch);
}

bool runs_ahead(const Level *level) {
    return level->concurrency && level->concurrency->batch > 0;
}

static const Stmt *batch_of(const Stmt *loop, Expr number, int64_t batch) {
    Stmt part = *loop;
    Expr start = add(loop->loop.min, times(number, batch));
    part.loop.min = maximum(start, loop->loop.min);
    part.loop.max = minimum(plus(start, batch - 1), loop->loop.max);
    return stmt_new(number->graph, part);
}

// The checking interpreter runs a parallel loop backwards, and so sees what the side ahead spoils.
const Stmt *overlap(const Level *level, const Stmt *loop, const Stmt *ahead) {
    if (!loop || !ahead) return loop ? loop : ahead;
    Graph *graph = loop->loop.min->graph;
    int64_t batch = level->concurrency->batch;
    Expr last = divide(sub(loop->loop.max, loop->loop.min), index_constant(graph, batch));
    Interval range = between(index_constant(graph, -1), last);
    Expr number = new_loop_variable(graph, "batch", level->depth - DEPTH_STEP / 2, range);
    const Stmt *sides[] = {batch_of(loop, number, batch), batch_of(ahead, plus(number, 1), batch)};
    const Stmt *body = side_by_side(graph, (StmtList){sides, 2, 2}, number->depth + 1);
    return loop_over(number, LOOP_SERIAL, PARTITION_NEVER, body);
}

// Rings.

static void plan_ring(Lowering *lw, Storage *storage) {
    const Term *size = storage->array->func->requests.ring_size;
    if (storage->allocated_at == storage->level)
        fail(ERROR_SCHEDULE,
             "%s has a ring_buffer, but is allocated anew each time that it is stored. Allocate it "
             "further out with hoist_storage.",
             describe_array(lw, storage->array));
    storage->copies = maximum(translate_index(lw, size), index_constant(lw->graph, 1));
}

void lay_out_ring(Storage *storage) {
    const Level *loop = storage->level;
    while (loop->depth > storage->allocated_at->depth && !iterates(loop))
        loop = loop->outer;
    if (loop->depth <= storage->allocated_at->depth) return;
    Expr copy = modulo(sub(loop->variable, loop->range.min), storage->copies);
    FOR_EACH (plane, storage->planes)
        plane->origin = binary(OP_SCALE, copy, storage->count);
    storage->count = mul(storage->count, storage->copies);
}

// Threads are not started from a vector's lanes, or on a device.
static bool can_fork(const Level *level) {
    for (; level->nest; level = level->outer)
        if (level->loop->kind > LOOP_PARALLEL && level->loop->kind != LOOP_UNROLLED) return false;
    return true;
}

void plan_concurrency(Lowering *lw) {
    FOR_EACH (storage, lw->storages)
        if ((*storage)->array->func && (*storage)->array->func->requests.ring_size)
            plan_ring(lw, *storage);
    FOR_EACH (nest, lw->nests) {
        Level *level = (*nest)->production->level;
        if (!requests((*nest)->definition->array, IS_ASYNC) || level->concurrency ||
            !can_fork(level))
            continue;
        level->concurrency = NEW(lw->arena, Concurrency);
        level->concurrency->steps = survey_steps(lw, level);
        assign_tasks(level, level->concurrency->steps);
        assign_waves(level->concurrency->steps, level->steps.count);
        plan_running_ahead(level, level->concurrency);
    }
}
