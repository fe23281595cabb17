// An Executable's life, and its table of variants.
#include "driver/executable.h"

#include <stdlib.h>
#include <string.h>

#include "driver/offload.h"
#include "driver/shapes.h"
#include "ir/captures.h"
#include "ir/sampler.h"
#include "lang/target_query.h"

// Past this many known shapes, calls share two variants that know next to nothing.
enum { MAX_SHAPES = 16 };

// Features that ask for a device, or for instrumentation, that we do not generate code for.
static const Feature foreign_features[] = {
    FEATURE_METAL,
    FEATURE_D3D12COMPUTE,
    FEATURE_VULKAN,
    FEATURE_WEBGPU,
    FEATURE_HVX,
    FEATURE_HEXAGON_DMA,
    FEATURE_PROFILE_BY_TIMER,
    FEATURE_ASAN,
    FEATURE_MSAN,
    FEATURE_TSAN,
    FEATURE_SANITIZER_COVERAGE,
    FEATURE_FUZZ_FLOAT_STORES,
};

static Engine choose_engine(const Target *target) {
    bool is_ours = target_is_supported(target);
    for (int i = 0; i < COUNT_OF(foreign_features); i++)
        is_ours &= !target_has(target, foreign_features[i]);
    if (!is_ours)
        fail(ERROR_HALIDE,
             "halide_c cannot compile for the target %s. Its targets are \"host\" (Linux on x86-64 "
             "or AArch64, with no other device or sanitizer), \"host-cuda\", \"host-opencl\", "
             "\"host-simulator\" "
             "and \"host-reference\".",
             target_string(scratch_arena(), target));
    if (target_has(target, FEATURE_REFERENCE)) return ENGINE_REFERENCE;
    return target_has(target, FEATURE_SIMULATOR) ? ENGINE_SIMULATOR : ENGINE_CPU;
}

Executable *executable_new(Snapshot *snapshot, const Target *target, const Probe *probe) {
    Arena *arena = &snapshot->arena;
    Executable *executable = NEW(arena, Executable);
    *executable = (Executable){.snapshot = snapshot, .target = *target, .probe = *probe};
    executable->engine = choose_engine(target);
    answer_target_queries(snapshot, target);
    executable->signature_length = 1;
    FOR_EACH (parameter, snapshot->parameters)
        executable->signature_length += (*parameter)->is_buffer ? 2 * (*parameter)->rank : 1;
    executable->signature = NEW_ARRAY(arena, uint64_t, executable->signature_length);
    executable->shapes = NEW_ARRAY(arena, KnownShape, snapshot->parameters.count);
    FOR_EACH (func, snapshot->funcs)
        if (!executable->regimes && may_be_long_sum(LAST((*func)->stages)))
            executable->regimes = NEW_ARRAY(arena, SumRegime, snapshot->funcs.count);
    return executable;
}

static void free_variant(const Executable *executable, Variant *variant) {
    if (variant->snapshot != executable->snapshot) snapshot_free(variant->snapshot);
    release_code(variant->code);
    free_device_programs(variant);
    arena_free(&variant->arena);
    free(variant);
}

void executable_free(Executable *executable) {
    if (!executable) return;
    for (Variant *variant = executable->variants, *next; variant; variant = next) {
        next = variant->next;
        free_variant(executable, variant);
    }
    for (int i = 0; i < PLAN_COUNT; i++)
        free(executable->plans[i].signature);
    snapshot_free(executable->snapshot); // The executable lives in its arena.
}

static void record_needs(Variant *variant, const Snapshot *snapshot) {
    for (int i = 0; i < snapshot->parameters.count; i++) {
        const Need *needs = variant->program->needs[i];
        for (int d = 0; needs && d < snapshot->parameters.items[i]->rank; d++) {
            tape_add(&variant->tape, needs[d].min);
            tape_add(&variant->tape, needs[d].extent);
            if (needs[d].stride) tape_add(&variant->tape, needs[d].stride);
        }
    }
}

static void record_closure(Variant *variant) {
    Arena *arena = &variant->arena;
    ExprList captures = find_captures(scratch_arena(),
                                      record_direct_calls(variant) ? NULL : variant->program->body);
    for (int slot = 0; slot < captures.count; slot++) {
        Expr capture = captures.items[slot];
        PUSH(arena, variant->captures, tape_add(&variant->tape, capture));
        if (capture->op == OP_SYMBOL && capture->symbol->kind == SYMBOL_MEMORY)
            PUSH(arena, variant->addresses, (AddressSlot){slot, capture->symbol->parameter});
    }
    variant->work = tape_add(&variant->tape, variant->program->work);
}

typedef struct Lowering {
    Executable *executable;
    Variant *variant;
    Attendant attendant;
    const HlcArgument *arguments; // NULL unless a draft will do.
} Lowering;

static void choose_snapshot(void *data) {
    const Executable *executable = ((Lowering *)data)->executable;
    Variant *variant = ((Lowering *)data)->variant;
    bool splits = variant->regimes || (executable->regimes && variant->options.cautions & ANY_SUMS);
    variant->snapshot = splits ? snapshot_with_split_sums(executable->snapshot, variant->regimes)
                               : executable->snapshot;
}

static bool wants_body(const Program *program, void *data) {
    const Lowering *job = data;
    Variant *variant = job->variant;
    variant->is_draft =
        job->arguments && needs_more_caution(program, &variant->tape, job->arguments);
    return !variant->is_draft;
}

static void lower_variant(void *data) {
    Lowering *job = data;
    Variant *variant = job->variant;
    Arena *arena = &variant->arena;
    variant->tape = (Tape){.arena = arena, .positions = {.arena = arena}};
    variant->program =
        lower_if_wanted(arena, variant->snapshot, &variant->options, wants_body, job);
    FOR_EACH (check, variant->program->checks) {
        PUSH(arena, variant->conditions, tape_add(&variant->tape, check->condition));
        FOR_EACH (hole, check->holes)
            tape_add(&variant->tape, *hole);
    }
    FOR_EACH (query, variant->program->queries)
        FOR_EACH (slot, query->slots)
            tape_add(&variant->tape, *slot);
    FOR_EACH (peek, variant->program->peeks) {
        tape_add(&variant->tape, peek->is_inside);
        tape_add(&variant->tape, peek->offset);
    }
    if (variant->options.bounds_only)
        record_needs(variant, job->executable->snapshot);
    else if (!variant->is_draft)
        record_closure(variant);
    tape_finish(&variant->tape);
}

static size_t shapes_size(const Executable *executable) {
    return sizeof(KnownShape) * (size_t)executable->snapshot->parameters.count;
}

static bool has_shapes(const Executable *executable, const Variant *variant,
                       const KnownShape *shapes) {
    const KnownShape *own = variant->options.shapes;
    return own && shapes ? memcmp(own, shapes, shapes_size(executable)) == 0 : own == shapes;
}

static bool knows_shapes(const Executable *executable, const KnownShape *shapes) {
    for (const Variant *variant = executable->variants; variant; variant = variant->next)
        if (has_shapes(executable, variant, shapes)) return true;
    return false;
}

// What a variant knows of parameter i, if that is a SamplerParam.
static uint8_t modes_given(const Executable *executable, const Call *call, int i) {
    bool is_sampler = executable->snapshot->parameters.items[i]->is_sampler;
    return is_sampler ? call->arguments[i].scalar & SAMPLER_MODE_MASK : 0;
}

static bool has_samplers(const Executable *executable, const Variant *variant, const Call *call) {
    for (int i = 0; i < executable->snapshot->input_count; i++)
        if (variant->options.samplers[i] != modes_given(executable, call, i)) return false;
    return true;
}

// What tells variants apart, besides the call's samplers.
typedef struct VariantKey {
    const KnownShape *shapes;
    const SumRegime *regimes;
    unsigned cautions;
    bool takes_draft;
} VariantKey;

static bool has_regimes(const Executable *executable, const Variant *variant,
                        const SumRegime *regimes) {
    if (!regimes || !variant->regimes) return regimes == variant->regimes;
    return memcmp(regimes, variant->regimes, (size_t)executable->snapshot->funcs.count) == 0;
}

static Variant *find_variant(const Executable *executable, const Call *call, VariantKey key) {
    for (Variant *variant = executable->variants; variant; variant = variant->next)
        if (variant->options.cautions == key.cautions && (key.takes_draft || !variant->is_draft) &&
            has_shapes(executable, variant, key.shapes) &&
            has_regimes(executable, variant, key.regimes) &&
            has_samplers(executable, variant, call))
            return variant;
    return NULL;
}

static bool was_warned_of(const Variant *variants, const char *text) {
    for (const Variant *variant = variants; variant; variant = variant->next)
        FOR_EACH (warning, variant->program->warnings)
            if (strcmp(*warning, text) == 0) return true;
    return false;
}

static bool give_new_warnings(const Variant *variant, Call *call) {
    FOR_EACH (warning, variant->program->warnings)
        if (!was_warned_of(variant->next, *warning) && !warn_host(call, *warning)) return false;
    return true;
}

bool executable_needs_schedule(const Executable *executable) {
    const Snapshot *snapshot = executable->snapshot; // An extern stage is asked about its loops.
    return executable->engine == ENGINE_REFERENCE ? snapshot->calls_out
                                                  : schedule_affects_needs(snapshot);
}

bool executable_constrains_outputs(const Executable *executable) {
    return constrains_outputs(executable->snapshot);
}

// The variant is followed in memory by its own copies of the shapes, samplers and regimes.
static Variant *new_variant(const Executable *executable, const Call *call, VariantKey key) {
    const KnownShape *shapes = key.shapes;
    int count = executable->snapshot->parameters.count;
    size_t sums = key.regimes ? (size_t)executable->snapshot->funcs.count : 0;
    Variant *variant = calloc(1, sizeof *variant + shapes_size(executable) + (size_t)count + sums);
    if (!variant) return NULL;
    uint8_t *samplers = (uint8_t *)(variant + 1) + shapes_size(executable);
    for (int i = 0; i < count; i++)
        samplers[i] = modes_given(executable, call, i);
    if (sums) variant->regimes = memcpy(samplers + count, key.regimes, sums);
    variant->options = (LowerOptions){
        .target = &executable->target,
        .cautions = key.cautions,
        .shapes = shapes ? memcpy(variant + 1, shapes, shapes_size(executable)) : NULL,
        .samplers = samplers,
        .bounds_only = !shapes,
        .is_query = !shapes,
        .ignores_schedule = !shapes && !executable_needs_schedule(executable),
        .last_pass = shapes && *executable->probe.last_pass ? executable->probe.last_pass : NULL,
    };
    return variant;
}

static Variant *obtain_variant(Executable *executable, Call *call, VariantKey key) {
    Variant *variant = find_variant(executable, call, key);
    if (variant) return variant;
    variant = new_variant(executable, call, key);
    if (!variant) {
        refuse(call, ERROR_MEMORY, "Ran out of memory while compiling.");
        return NULL;
    }
    key = (VariantKey){variant->options.shapes, variant->regimes, key.cautions, key.takes_draft};
    Lowering job = {executable, variant, ATTENDANT(call), key.takes_draft ? call->arguments : NULL};
    bool succeeded =
        attempt(choose_snapshot, &job, &call->error) &&
        work_attended(&job.attendant, stack_for_snapshot(variant->snapshot), lower_variant, &job);
    // Another thread may have made the same variant meanwhile.
    Variant *rival = succeeded ? find_variant(executable, call, key) : NULL;
    if (!succeeded || rival) {
        free_variant(executable, variant);
        return rival;
    }
    executable->shape_count += key.shapes && !knows_shapes(executable, key.shapes);
    variant->next = executable->variants;
    executable->variants = variant;
    return give_new_warnings(variant, call) ? variant : NULL;
}

Variant *bounds_variant(Executable *executable, Call *call, unsigned cautions) {
    return obtain_variant(executable, call, (VariantKey){.cautions = cautions | QUERY_CAUTIONS});
}

typedef struct Measurement {
    Executable *executable;
    const HlcArgument *arguments;
    bool has_long_sum;
} Measurement;

static void measure_sums(void *data) {
    Measurement *job = data;
    job->has_long_sum =
        learn_sums(job->executable->snapshot, job->arguments, job->executable->regimes);
}

// The last resort knows no more of the shapes than a bounds query does, so that what it touches of
// a strict buffer is what the query asks for.
static Variant *variant_for_shapes(Executable *executable, Call *call, unsigned cautions,
                                   bool takes_draft) {
    Knowledge knowledge = cautions & CLAMP_READS ? KNOW_IF_DENSE : KNOW_WHAT_PAYS;
    Measurement sums = {executable, call->arguments, false};
    cautions |= executable->probe.cautions;
    if (executable->regimes && !(cautions & ANY_SUMS) &&
        !attempt(measure_sums, &sums, &call->error))
        return NULL;
    KnownShape *shapes = executable->shapes;
    learn_shapes(executable->snapshot, call->arguments, knowledge, shapes);
    if (executable->shape_count >= MAX_SHAPES && !knows_shapes(executable, shapes))
        learn_shapes(executable->snapshot, call->arguments, KNOW_IF_DENSE, shapes);
    if (cautions & CLAMP_READS) learn_emptiness(executable->snapshot, call->arguments, shapes);
    return obtain_variant(executable, call,
                          (VariantKey){shapes, sums.has_long_sum ? executable->regimes : NULL,
                                       cautions, takes_draft});
}

Variant *shaped_variant(Executable *executable, Call *call, unsigned cautions) {
    return variant_for_shapes(executable, call, cautions, false);
}

Variant *shaped_variant_or_draft(Executable *executable, Call *call, unsigned cautions) {
    return variant_for_shapes(executable, call, cautions, true);
}

typedef struct Compilation {
    CodeRequest request;
    Code *_Atomic *slot;
} Compilation;

static void compile_variant(void *data) {
    Compilation *job = data;
    require_runnable_target(job->request.options->target);
    obtain_code(&job->request, job->slot);
}

bool give_code(Variant *variant, Call *call) {
    if (module_of(variant) && !device_program(variant, call)) return false;
    if (variant->code || variant->direct_calls.count) return true;
    CacheSetting cache;
    read_cache_setting(&cache);
    Compilation job = {{variant->snapshot, &variant->options, variant->program, &cache},
                       &variant->code};
    Attendant attendant = ATTENDANT(call);
    return work_attended(&attendant, stack_for_snapshot(variant->snapshot), compile_variant, &job);
}

bool executable_prepare(Executable *executable, Call *call, bool makes_code) {
    if (executable->engine == ENGINE_REFERENCE) return true;
    Variant *variant = shaped_variant(executable, call, 0);
    if (!variant) return false;
    if (!executable->latest) executable->latest = variant;
    return !makes_code || executable->engine != ENGINE_CPU || give_code(variant, call);
}
