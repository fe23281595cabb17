// Choosing variants in advance. The driver makes one for each kind of call as it comes; here three
// must serve for all:
//
//   1. for the likely strides, with no caution;
//   2. for the same strides, with guarded tails, unless that is the same code;
//   3. for any strides, with every caution.
//
// Where the length of a sum is not known, a fourth is like the second, but for sums of any length.
#include <string.h>

#include "aot/c_source.h"
#include "aot/glue.h"
#include "base/stack.h"
#include "cpu/library.h"
#include "driver/attend.h"
#include "driver/shapes.h"
#include "ir/kernel.h"
#include "ir/print.h"
#include "opencl/opencl.h"

typedef struct Job {
    const Library *library;
    Attendant attendant;
    Text *result;
} Job;

Source source_for(const char *name, const Snapshot *snapshot, const int *innermost) {
    SumRegime *regimes = NEW_ARRAY(scratch_arena(), SumRegime, snapshot->funcs.count);
    learn_sums(snapshot, NULL, regimes);
    Snapshot **likely = new_snapshot_slot(), **any = new_snapshot_slot();
    *likely = snapshot_with_split_sums(snapshot, regimes);
    *any = snapshot_with_split_sums(snapshot, NULL);
    return (Source){name, *likely, *any, innermost};
}

static KnownShape *likely_shapes(Arena *arena, const Source *source, bool has_round_sizes) {
    const ParameterList *parameters = &source->snapshot->parameters;
    HlcBuffer *buffers = NEW_ARRAY(arena, HlcBuffer, parameters->count);
    HlcArgument *arguments = NEW_ARRAY(arena, HlcArgument, parameters->count);
    for (int i = 0; i < parameters->count; i++) {
        buffers[i] = typical_buffer(parameters->items[i], source->innermost[i]);
        arguments[i].buffer = &buffers[i];
    }
    KnownShape *shapes = NEW_ARRAY(arena, KnownShape, parameters->count);
    learn_shapes(source->snapshot, arguments, KNOW_WHAT_PAYS, shapes);
    // A crop should not cost a call its speed.
    for (int i = 0; i < parameters->count; i++)
        for (int d = 0; d < MAX_DIMENSIONS; d++) {
            KnownDimension *known = &shapes[i].dimensions[d];
            known->has_min = false;
            if (!has_round_sizes) known->extent_factor = known->stride_factor = 0;
        }
    return shapes;
}

// C has no way to name an instruction, so it is lowered for a machine with the fewest.
static const Target *lowering_target(const Library *library) {
    if (library->kind != LIBRARY_C) return library->target;
    static const Feature kept[] = {FEATURE_FAST_MATH,     FEATURE_STRICT_FLOAT,
                                   FEATURE_OPENCL,        FEATURE_TRACE_LOADS,
                                   FEATURE_TRACE_STORES,  FEATURE_TRACE_REALIZATIONS,
                                   FEATURE_TRACE_PIPELINE};
    Target *plain = NEW(library->arena, Target);
    *plain = (Target){.os = OS_LINUX, .arch = ARCH_X86, .bits = 64};
    for (int i = 0; i < COUNT_OF(kept); i++)
        target_set(plain, kept[i], target_has(library->target, kept[i]));
    return plain;
}

static Draft draw(Job *job, const Source *source, int number, const KnownShape *shapes,
                  unsigned cautions) {
    Arena *arena = job->library->arena;
    LowerOptions options = {.target = lowering_target(job->library),
                            .keeps_scalars = job->library->kind == LIBRARY_C,
                            .cautions = cautions,
                            .shapes = shapes,
                            .bounds_only = !shapes,
                            .is_query = !shapes,
                            .ignores_schedule =
                                !shapes && !schedule_affects_needs(source->snapshot)};
    const Snapshot *snapshot = cautions & ANY_SUMS ? source->for_any_sums : source->snapshot;
    const Program *program = lower(arena, snapshot, &options);
    Draft draft = {make_prologue(arena, snapshot, &options, program),
                   .prologue_name = arena_print(arena, "%s_check%d", source->name, number)};
    if (!shapes) return draft;
    draft.body = program;
    draft.body_name = arena_print(arena, "%s_run%d", source->name, number);
    draft.module = program->offload ? program->offload->module : NULL;
    draft.kernels = draft.module ? opencl_source(arena, program) : "";
    return draft;
}

static bool has_same_body(const Draft *a, const Draft *b) {
    Arena *arena = scratch_arena();
    return strcmp(stmt_text(arena, a->body->body), stmt_text(arena, b->body->body)) == 0 &&
           strcmp(a->kernels, b->kernels) == 0;
}

static bool assumes_sums(const Program *program) {
    FOR_EACH (check, program->checks)
        if (check->cautions & ANY_SUMS) return true;
    return false;
}

static Blueprint draw_blueprint(Job *job, const Source *source) {
    Arena *arena = job->library->arena;
    const KnownShape *any = NEW_ARRAY(arena, KnownShape, source->snapshot->parameters.count);
    const KnownShape *likely = likely_shapes(arena, source, false);
    Draft fastest = draw(job, source, 1, likely_shapes(arena, source, true), 0);
    Draft guarded = draw(job, source, 2, likely, GUARD_TAILS);
    Blueprint blueprint = {0};
    if (!has_same_body(&fastest, &guarded)) PUSH(arena, blueprint, fastest);
    PUSH(arena, blueprint, guarded);
    if (assumes_sums(guarded.body))
        PUSH(arena, blueprint, draw(job, source, 4, likely, GUARD_TAILS | ANY_SUMS));
    PUSH(arena, blueprint, draw(job, source, 3, any, QUERY_CAUTIONS | ANY_SUMS));
    PUSH(arena, blueprint, draw(job, source, 0, NULL, QUERY_CAUTIONS));
    return blueprint;
}

static size_t stack_for_library(const Library *library) {
    size_t most = stack_bytes_for(0);
    FOR_EACH (function, library->functions) {
        size_t bytes = stack_for_snapshot(function->source.for_any_sums);
        if (bytes > most) most = bytes;
    }
    return most;
}

static void compile_all(void *data) {
    Job *job = data;
    const Library *library = job->library;
    Text *result = job->result;
    *result = (Text){.arena = library->arena};
    if (target_has(library->target, FEATURE_CUDA))
        fail(ERROR_HALIDE,
             "CUDA is only compiled for just in time. Ahead of time, use \"host-opencl\".");
    Glue glue = new_glue(library);
    FOR_EACH (function, library->functions) {
        if (function->versions.count) {
            add_dispatcher(&glue, function);
            continue;
        }
        Blueprint blueprint = draw_blueprint(job, &function->source);
        if (library->kind == LIBRARY_KERNELS)
            text_print(result, "%s%s", result->length ? "\n" : "", blueprint.items[0].kernels);
        else
            add_function(&glue, function, blueprint);
    }
    if (library->kind == LIBRARY_C) {
        write_c_tasks(result, glue.tasks);
        text_print(result, "%s", library->interlude);
        write_c_glue(result, &glue);
    } else if (library->kind != LIBRARY_KERNELS) {
        static const LlvmOutput outputs[] = {OUTPUT_OBJECT, OUTPUT_ASSEMBLY, OUTPUT_LLVM_IR,
                                             OUTPUT_BITCODE};
        Unit *unit = open_library(glue.tasks, library->target, outputs[library->kind]);
        emit_glue(unit->module, &glue);
        start_unit(unit);
        *result = unit_result(library->arena, unit);
    }
}

bool compile_library(const Library *library, Call *call, Text *result) {
    Job job = {library, ATTENDANT(call), result};
    return work_attended(&job.attendant, stack_for_library(library), compile_all, &job);
}
