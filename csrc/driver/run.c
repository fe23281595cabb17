// Running a call: in machine code by a remembered plan, or in one of the interpreters.
#include "runtime/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/stack.h"
#include "driver/offload.h"
#include "driver/shortage.h"
#include "interp/checker.h"
#include "interp/reference.h"
#include "ir/print.h"

enum {
    BRIEF_WORK = 1 << 15,     // Operations: some microseconds, which is not worth unlocking for.
    SMALL_CLOSURE_SLOTS = 128 // A closure of this size stays on the stack.
};

int set_thread_count(int64_t count) {
    if (count < 0 || count > HLC_MAX_THREADS)
        fail(ERROR_VALUE,
             "The number of threads must be from 1 to %d, or 0 for the default, but is %" PRId64
             ".",
             HLC_MAX_THREADS, count);
    return hlc_set_num_threads((int)count);
}

static void write_signature(const Executable *executable, const Call *call) {
    const HlcArgument *arguments = call->arguments;
    uint64_t *word = executable->signature;
    *word++ = call->device ? cautions_for_addresses(executable->snapshot, arguments) : 0;
    for (int i = 0; i < executable->snapshot->parameters.count; i++) {
        if (!executable->snapshot->parameters.items[i]->is_buffer) {
            *word++ = arguments[i].scalar;
            continue;
        }
        for (int d = 0; d < arguments[i].buffer->rank; d++) {
            const HlcDimension *dimension = &arguments[i].buffer->dimensions[d];
            *word++ = (uint64_t)(uint32_t)dimension->min << 32 | (uint32_t)dimension->extent;
            *word++ = (uint64_t)dimension->stride;
        }
    }
}

static const Plan *recall_plan(const Executable *executable, const Call *call) {
    if (executable->snapshot->peeks.count) return NULL; // The verdict depends on elements too.
    write_signature(executable, call);
    size_t bytes = sizeof(uint64_t) * (size_t)executable->signature_length;
    for (const Plan *plan = executable->plans; plan < executable->plans + PLAN_COUNT; plan++)
        if (plan->variant && memcmp(plan->signature, executable->signature, bytes) == 0)
            return plan;
    return NULL;
}

// The variant's tape holds the call's values. NULL if memory has run out.
static const Plan *make_plan(Executable *executable, Variant *variant, const Call *call) {
    Plan *plan = &executable->plans[executable->next_plan];
    executable->next_plan = (executable->next_plan + 1) % PLAN_COUNT;
    size_t length = (size_t)executable->signature_length;
    size_t words = length + (size_t)variant->captures.count;
    if (words >= plan->capacity) {
        uint64_t *larger = realloc(plan->signature, sizeof *larger * (words + 1));
        if (!larger) return NULL;
        plan->signature = larger;
        plan->capacity = words + 1;
    }
    write_signature(executable, call);
    memcpy(plan->signature, executable->signature, sizeof(uint64_t) * length);
    for (int slot = 0; slot < variant->captures.count; slot++)
        plan->signature[length + (size_t)slot] =
            variant->tape.values[variant->captures.items[slot]];
    plan->variant = variant;
    plan->is_brief = variant->tape.values[variant->work] <= BRIEF_WORK && !module_of(variant);
    return plan;
}

typedef struct Run {
    const Variant *variant;
    HlcProgram *kernels; // NULL unless it uses a device.
    const uint64_t *closure;
    Attendant attendant;
    HlcStatus (*attend)(void *run);
    _Atomic bool has_failed; // Whoever sets it writes the call's error.
    HlcStatus status;
    int64_t unmet_bytes;
} Run;

typedef struct Report {
    Run *run;
    const Message *message;
    const uint64_t *holes;
} Report;

static void deliver_report(void *data) {
    const Report *report = data;
    const char *text = message_text(scratch_arena(), report->message, report->holes);
    if (report->message->kind != ERROR_NONE) fail(report->message->kind, "%s", text);
    attendant_print(text, &report->run->attendant);
}

static HlcStatus hear_report(void *context, int32_t message, const uint64_t *holes) {
    Run *run = context;
    Error error;
    Report report = {run, &run->variant->program->messages.items[message], holes};
    if (attempt(deliver_report, &report, &error)) return HLC_OK;
    if (!atomic_exchange(&run->has_failed, true)) run->attendant.call->error = error;
    return HLC_REPORTED;
}

static HlcStatus attend_run(void *context) {
    return attend(&((Run *)context)->attendant) ? HLC_OK : HLC_CANCELLED;
}

// For a run on the large stack, while the calling thread attends.
static HlcStatus heed_attendant(void *context) {
    return ((Run *)context)->attendant.is_cancelled ? HLC_CANCELLED : HLC_OK;
}

static void execute(void *data) {
    Run *run = data;
    Call *call = run->attendant.call;
    HlcRun state;
    hlc_begin_run(&state, &(HlcHost){hear_report, run->attend, run, call->contexts});
    int32_t status = run->kernels
                         ? run_on_device(run->kernels, run->variant, run->closure, &state, call)
                         : code_entry(run->variant->code)(&state, run->closure, 0, 0);
    run->status = hlc_end_run(&state, status);
    run->unmet_bytes = state.unmet_bytes;
}

// More than the allocations that go on the stack, and a spilled register for each operation.
static size_t stack_needed(const Program *program) {
    return (size_t)2 * MOST_STACK_ALLOCATED + (size_t)64 * program->graph->node_count;
}

static bool run_code(const Executable *executable, Variant *variant, const uint64_t *closure,
                     bool is_brief, Call *call) {
    const HlcModule *module = module_of(variant);
    if (call->mirrors && !fetch_mirrors(executable, module, call)) return false;
    HlcProgram *kernels = module ? device_program(variant, call) : NULL;
    if (module && !kernels) return false;
    Run run = {variant, kernels, closure, ATTENDANT(call), .attend = is_brief ? NULL : attend_run};
    bool succeeded = false;
    if (has_stack_for(stack_needed(variant->program))) {
        if (!is_brief) call->host->unlock(call->context);
        execute(&run);
        if (!is_brief) call->host->lock(call->context);
        succeeded = attendant_finish(&run.attendant, true);
    } else {
        run.attend = heed_attendant;
        succeeded = work_attended(
            &run.attendant, stack_bytes_for(0) + stack_needed(variant->program), execute, &run);
    }
    if (succeeded && run.status == HLC_OUT_OF_MEMORY)
        refuse_memory(variant, closure, run.unmet_bytes, call);
    return succeeded && run.status == HLC_OK;
}

// The closure is copied, because the plan may be replaced as soon as the lock is let go.
static bool follow_plan(Executable *executable, const Plan *plan, Call *call) {
    Variant *variant = plan->variant;
    executable->latest = variant;
    for (int i = 0; call->device && i < variant->addresses.count; i++)
        call->needs_host |=
            call->arguments[variant->addresses.items[i].parameter].buffer->is_on_device;
    if (call->needs_host) return false;
    uint64_t small[SMALL_CLOSURE_SLOTS];
    size_t bytes = sizeof(uint64_t) * (size_t)variant->captures.count;
    uint64_t *closure = bytes <= sizeof small ? small : malloc(bytes);
    if (!closure) return refuse_memory(variant, NULL, 0, call);
    memcpy(closure, plan->signature + executable->signature_length, bytes);
    FOR_EACH (address, variant->addresses)
        closure[address->slot] = (uintptr_t)call->arguments[address->parameter].buffer->host;
    bool succeeded = run_code(executable, variant, closure, plan->is_brief, call);
    if (closure != small) free(closure);
    return succeeded;
}

typedef struct Interpretation {
    const Snapshot *snapshot;
    const Program *program; // NULL for the reference evaluator.
    Attendant attendant;
    RangeFault fault;
} Interpretation;

static HlcService *service_named(const char *name) {
#define X(service)                                                                                 \
    if (strcmp(name, #service) == 0) return service;
    FOR_EACH_SERVICE(X)
#undef X
    UNREACHABLE();
}

// Each call is a brief run of its own.
static void serve(const char *service, const uint64_t *slots, void *attendant) {
    Call *call = ((Attendant *)attendant)->call;
    HlcRun run;
    hlc_begin_run(&run, &(HlcHost){.contexts = call->contexts});
    HlcStatus status = hlc_end_run(&run, service_named(service)(&run, slots));
    if (status == HLC_OUT_OF_MEMORY) fail(ERROR_MEMORY, "Ran out of memory.");
    if (status == HLC_OK) return;
    Error error = call->error;
    fail_again(&error);
}

static void interpret(void *data) {
    Interpretation *job = data;
    const HlcArgument *arguments = job->attendant.call->arguments;
    InterpreterHost host = {
        attendant_print, &job->attendant,           serve,
        attendant_warn,  call_extern_for_reference, job->attendant.call->simulation};
    if (job->program)
        run_checked(job->program, job->snapshot, arguments, &host);
    else
        run_reference(job->snapshot, arguments, &host, &job->fault);
}

static bool run_interpreter(const Executable *executable, const Program *program, Call *call) {
    if (call->mirrors && !fetch_mirrors(executable, NULL, call)) return false;
    Interpretation job = {executable->snapshot, program, ATTENDANT(call), {.parameter = -1}};
    bool succeeded =
        work_attended(&job.attendant, stack_for_snapshot(job.snapshot), interpret, &job);
    if (job.fault.parameter < 0) return succeeded;
    call->out_of_range = executable->snapshot->parameters.items[job.fault.parameter];
    call->value = job.fault.value;
    call->limit = job.fault.limit;
    return succeeded;
}

bool executable_takes_device_buffers(const Executable *executable) {
    return executable->engine == ENGINE_CPU && target_has(&executable->target, FEATURE_CUDA) &&
           !executable->snapshot->peeks.count && !executable->snapshot->answer_count;
}

bool executable_run(Executable *executable, Call *call) {
    const Plan *plan = recall_plan(executable, call);
    if (plan) return follow_plan(executable, plan, call);
    if (executable->engine == ENGINE_REFERENCE) return run_interpreter(executable, NULL, call);

    Variant *variant = accepting_variant(executable, call);
    if (!variant) return false;
    executable->latest = variant;
    if (has_nothing_to_compute(executable->snapshot, call->arguments)) return true;
    if (executable->engine == ENGINE_SIMULATOR)
        return run_interpreter(executable, variant->program, call);
    if (!variant->code) {
        if (!give_code(variant, call)) return false;
        tape_run(&variant->tape, call->arguments); // Other calls may have used it meanwhile.
    }
    plan = make_plan(executable, variant, call);
    return plan ? follow_plan(executable, plan, call) : refuse_memory(variant, NULL, 0, call);
}
