// Text that shows what was compiled. The snapshot is lowered afresh for it, because printing and
// generating code may add to a Program's graph, which other threads are using.
#include "autosched/schedule_text.h"
#include "cpu/cpu.h"
#include "driver/executable.h"
#include "ir/print.h"
#include "opencl/opencl.h"
#include "ptx/ptx.h"

typedef struct Listing {
    const Snapshot *snapshot;
    LowerOptions options;
    SourceKind kind;
    Arena *arena;
    Attendant attendant;
    const char *text;
} Listing;

static const char *list_program(Listing *job) {
    Arena *scratch = scratch_arena();
    const Program *program = lower(scratch, job->snapshot, &job->options);
    if (job->kind == SOURCE_LOOP_NEST) return program->loop_nest;
    if (job->kind == SOURCE_OPENCL) return opencl_source(scratch_arena(), program);
    if (job->kind == SOURCE_PTX) return ptx_source(scratch, program, job->options.target);
    if (job->kind == SOURCE_STMT) return program_text(scratch, program);
    LlvmOutput output = job->kind == SOURCE_LLVM ? OUTPUT_LLVM_IR : OUTPUT_ASSEMBLY;
    Text text = cpu_compile(scratch, program, job->options.target, output);
    return text_string(&text);
}

static void list(void *data) {
    Listing *job = data;
    const char *text = job->kind == SOURCE_SCHEDULE
                           ? schedule_text(scratch_arena(), job->snapshot, NULL)
                           : list_program(job);
    job->text = arena_string(job->arena, text);
}

const char *executable_source(Executable *executable, Call *call, SourceKind kind, Arena *arena) {
    LowerOptions options = {.target = &executable->target, .bounds_only = kind == SOURCE_LOOP_NEST};
    const Snapshot *snapshot = executable->snapshot;
    if (kind != SOURCE_SCHEDULE && kind != SOURCE_LOOP_NEST) {
        const Variant *variant =
            call->arguments ? accepting_variant(executable, call) : executable->latest;
        if (call->arguments && !variant) return NULL;
        if (variant) options = variant->options;
        if (variant) snapshot = variant->snapshot;
    }
    Listing job = {snapshot, options, kind, arena, ATTENDANT(call), NULL};
    return work_attended(&job.attendant, stack_for_snapshot(snapshot), list, &job) ? job.text
                                                                                   : NULL;
}
