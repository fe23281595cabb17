// Each round takes a snapshot and plans it. A plan that adds Funcs is applied, and the pipeline is
// planned again; the first that adds none is the schedule.
#include "autosched/rounds.h"

#include "autosched/completion.h"
#include "autosched/directives.h"
#include "autosched/schedule_text.h"
#include "base/text.h"

typedef struct Job {
    Pipeline *pipeline;
    ParameterList inputs;
    Worker *worker;
    void *context;
    Arena *arena;
    Request request;
    Map roles, givens; // By Func.
    SchedulePlan plan;
    Text text;
} Job;

// Gives the request a snapshot of the pipeline as it now is.
static Snapshot **take(Job *job) {
    Snapshot **slot = new_snapshot_slot();
    ParameterList originals;
    *slot = snapshot_take(job->pipeline, &job->inputs, &originals);
    job->request.snapshot = *slot;
    return slot;
}

static void make_plan(void *data) {
    Job *job = data;
    job->plan = plan_schedule(job->arena, &job->request);
    const Rewrite *rewrites = job->plan.rewrites.items;
    if (rewrites)
        text_print(
            &job->text, "%s\n",
            rewrites_text(job->arena, job->request.snapshot, rewrites, job->plan.rewrites.count));
}

static void write_schedule(void *data) {
    Job *job = data;
    text_print(&job->text, "%s", schedule_text(job->arena, job->request.snapshot, job->plan.funcs));
}

// Returns whether it has only added Funcs.
static bool plan_and_apply(Job *job) {
    FuncList funcs = pipeline_funcs(job->pipeline);
    job->request.roles = NEW_ARRAY(scratch_arena(), Role, funcs.count);
    job->request.givens = NEW_ARRAY(scratch_arena(), Given, funcs.count);
    for (int i = 0; i < funcs.count; i++) {
        const Given *given = map_get(&job->givens, KEY(funcs.items[i]));
        job->request.givens[i] = given ? *given : GIVEN_NOTHING;
        const Role *role = map_get(&job->roles, KEY(funcs.items[i]));
        job->request.roles[i] = role ? *role : ROLE_NONE;
        if (job->request.givens[i] != GIVEN_LOOPS) clear_schedule(funcs.items[i]);
    }
    job->request.freedoms = find_freedoms(funcs, job->request.target);
    take(job);
    job->worker(job->context, &job->request, make_plan, job);
    FOR_EACH (rewrite, job->plan.rewrites)
        apply_rewrite(rewrite, funcs, job->inputs, &job->roles);
    if (job->plan.funcs) apply_plan(&job->plan, funcs);
    return !job->plan.funcs;
}

Scheduled schedule_in_rounds(Pipeline *pipeline, ParameterList inputs, Request request,
                             Worker *worker, void *context) {
    Arena *arena = scratch_arena();
    Job job = {pipeline,
               inputs,
               worker,
               context,
               arena,
               request,
               .roles = {.arena = arena},
               .givens = {.arena = arena},
               .text = {.arena = arena}};
    FuncList funcs = pipeline_funcs(pipeline);
    for (int i = 0; request.keeps_directives && i < funcs.count; i++) {
        Given given = given_by_directives(funcs.items[i]);
        map_put(&job.givens, KEY(funcs.items[i]), arena_copy(arena, &given, sizeof given));
    }
    // A gradient's Funcs are at the root with no directive, so it takes one to inline them.
    FuncList adjoints = {0};
    FOR_EACH (func, funcs)
        if (!(*func)->is_scheduled && (*func)->computed_at.kind == LEVEL_ROOT)
            PUSH(arena, adjoints, *func);
    while (plan_and_apply(&job))
        job.request.round = job.plan.next_round;
    FOR_EACH (func, adjoints)
        (*func)->is_scheduled |= (*func)->computed_at.kind == LEVEL_INLINE;
    Snapshot **snapshot = take(&job);
    worker(context, &job.request, write_schedule, &job);
    return (Scheduled){snapshot, text_string(&job.text)};
}
