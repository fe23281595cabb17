// What the scheduler needs of a call: typical arguments, the machine's limits, and a way to plan
// without the host's lock.
#include "driver/autoschedule.h"

#include <string.h>

#include "arith/range.h"
#include "driver/offload.h"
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

GroupLimits group_limits(const Target *target, const Call *call) {
    const HlcLimits *limits = &simulator_limits;
    HlcComplaint ignored; // Running will report that there is no device.
    const HlcDevice *device = target_has_device(target) ? device_for(target, call, &ignored) : NULL;
    if (device) limits = &hlc_device_info(device)->limits;
    if (target_has(target, FEATURE_SIMULATOR) && call->simulation)
        limits = &call->simulation->limits;
    return usable_group_limits(limits);
}

// A schedule for one thread would be stale as soon as the pool grew.
int planned_threads(const Tuning *tuning) {
    return (int)greater(tuning->threads ? tuning->threads : hlc_get_num_threads(), 2);
}

Machine machine_for(const Target *target, const Tuning *tuning, const Call *call) {
    return describe_machine(target, planned_threads(tuning), group_limits(target, call));
}

static void work_unlocked(void *call, Request *request, void (*body)(void *), void *data) {
    Attendant attendant = ATTENDANT(call);
    if (work_attended(&attendant, stack_for_snapshot(request->snapshot), body, data)) return;
    Error error = ((Call *)call)->error;
    fail_again(&error);
}

Scheduled schedule_funcs(Pipeline *pipeline, ParameterList inputs, const Target *target,
                         const Tuning *tuning, Call *call) {
    Request request = {.target = target,
                       .arguments = call->arguments,
                       .machine = machine_for(target, tuning, call),
                       .knobs = tuning->knobs,
                       .keeps_directives = tuning->keeps_directives};
    return schedule_in_rounds(pipeline, inputs, request, work_unlocked, call);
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
