// Scheduling a pipeline: planning, without the lock, and applying the plan's directives, with it.
#include "driver/autoschedule.h"

#include <string.h>

#include "arith/range.h"
#include "autosched/directives.h"
#include "base/text.h"
#include "device/device.h"
#include "driver/attend.h"
#include "driver/schedule_text.h"
#include "interp/simulation.h"
#include "runtime/run.h"

static void estimate(int32_t *value, Term *term, const HlcArgument *arguments) {
    if (term) *value = (int32_t)evaluate_fixed_term(term, arguments);
}

HlcArgument *with_estimates(Arena *arena, const Snapshot *snapshot, const HlcArgument *given) {
    int count = snapshot->parameters.count;
    HlcArgument *arguments = arena_copy(arena, given, sizeof *given * (size_t)count);
    HlcBuffer *buffers = NEW_ARRAY(arena, HlcBuffer, count);
    for (int i = 0; i < count; i++) {
        const Parameter *parameter = snapshot->parameters.items[i];
        if (parameter->estimate) arguments[i].scalar = parameter->estimate->bits;
        if (!parameter->is_buffer) continue;
        buffers[i] = *given[i].buffer;
        arguments[i].buffer = &buffers[i];
    }
    for (int i = 0; i < count; i++)
        for (int d = 0; d < snapshot->parameters.items[i]->rank; d++) {
            const Constraint *constraint = &snapshot->parameters.items[i]->constraints[d];
            estimate(&buffers[i].dimensions[d].min, constraint->min_estimate, arguments);
            estimate(&buffers[i].dimensions[d].extent, constraint->extent_estimate, arguments);
        }
    FOR_EACH (output, snapshot->outputs)
        FOR_EACH (buffer, (*output)->output_buffers)
            for (int d = 0; d < (*output)->rank; d++) {
                HlcDimension *dimension = &buffers[(*buffer)->object.index].dimensions[d];
                estimate(&dimension->min, (*output)->dimensions[d].min_estimate, arguments);
                estimate(&dimension->extent, (*output)->dimensions[d].extent_estimate, arguments);
            }
    return arguments;
}

// A schedule for one thread would be stale as soon as the pool grew.
int threads_to_plan_for(const Tuning *tuning) {
    return (int)greater(tuning->threads ? tuning->threads : hlc_get_num_threads(), 2);
}

// More of either would leave too few groups on each unit to hide the waits for memory.
GroupLimits group_limits(const Target *target, const Call *call) {
    enum { MOST_ITEMS = 256, MOST_BYTES = 28 << 10 };
    const HlcLimits *limits = &simulator_limits;
    HlcComplaint ignored; // Running will report that there is no device.
    const HlcDevice *device =
        target_has(target, FEATURE_OPENCL) ? hlc_current_device(&ignored) : NULL;
    if (device) limits = &hlc_device_info(device)->limits;
    if (target_has(target, FEATURE_SIMULATOR) && call->simulation)
        limits = &call->simulation->limits;
    int64_t items =
        lesser(limits->threads, lesser(limits->threads_along[0], limits->threads_along[1]));
    return (GroupLimits){(int)lesser(items, MOST_ITEMS),
                         (int)lesser(limits->local_bytes * 7 / 8, MOST_BYTES)};
}

typedef struct Job {
    Pipeline *pipeline;
    ParameterList inputs;
    Call *call;
    Arena *arena;
    Request request;
    Map roles; // By Func.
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

static void work(Job *job, void (*body)(void *)) {
    Attendant attendant = ATTENDANT(job->call);
    job->request.poll = attendant_poll;
    job->request.poll_data = &attendant;
    if (work_attended(&attendant, stack_for_snapshot(job->request.snapshot), body, job)) return;
    Error error = job->call->error;
    fail_again(&error);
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
    text_print(&job->text, "%s", schedule_text(job->arena, job->request.snapshot));
}

// Returns whether it has only added Funcs.
static bool plan_and_apply(Job *job) {
    FuncList funcs = pipeline_funcs(job->pipeline);
    job->request.roles = NEW_ARRAY(scratch_arena(), Role, funcs.count);
    for (int i = 0; i < funcs.count; i++) {
        const Role *role = map_get(&job->roles, KEY(funcs.items[i]));
        job->request.roles[i] = role ? *role : ROLE_NONE;
        clear_schedule(funcs.items[i]);
    }
    job->request.freedoms = find_freedoms(funcs, job->request.target);
    take(job);
    work(job, make_plan);
    FOR_EACH (rewrite, job->plan.rewrites)
        apply_rewrite(rewrite, funcs, job->inputs, &job->roles);
    if (job->plan.funcs) apply_plan(&job->plan, funcs);
    return !job->plan.funcs;
}

Scheduled schedule_funcs(Pipeline *pipeline, ParameterList inputs, const Target *target,
                         const Tuning *tuning, Call *call) {
    Arena *arena = scratch_arena();
    Job job = {pipeline, inputs, call, arena, .roles = {.arena = arena}, .text = {.arena = arena}};
    job.request = (Request){.target = target,
                            .arguments = call->arguments,
                            .threads = threads_to_plan_for(tuning),
                            .group = group_limits(target, call)};
    for (int i = 0; i < KNOB_COUNT; i++)
        job.request.knobs[i] =
            (int)greater(lesser(tuning->knobs[i], FURTHEST_TURN), -FURTHEST_TURN);
    while (plan_and_apply(&job))
        job.request.round += job.plan.rewrites.items[0].kind != REWRITE_SPLIT_SUM;
    Snapshot **snapshot = take(&job);
    work(&job, write_schedule);
    return (Scheduled){snapshot, text_string(&job.text)};
}

const char *schedule_pipeline(Pipeline *pipeline, const Snapshot *snapshot, const Target *target,
                              const Tuning *tuning, Call *call) {
    ParameterList inputs;
    Snapshot *again = snapshot_take(pipeline, NULL, &inputs);
    bool is_same = memcmp(again->key, snapshot->key, sizeof again->key) == 0;
    snapshot_free(again);
    if (!is_same) fail(ERROR_HALIDE, "The Pipeline was changed while it was being scheduled.");
    inputs.count = snapshot->input_count;
    call->arguments = with_estimates(scratch_arena(), snapshot, call->arguments);
    return schedule_funcs(pipeline, inputs, target, tuning, call).text;
}
