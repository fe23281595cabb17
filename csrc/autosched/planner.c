// The whole of planning, in order.
#include "arith/build.h"
#include "autosched/model.h"
#include "lang/sample.h"
#include "lower/passes.h"

typedef struct Binder {
    Rewriter rewriter;
    const HlcArgument *arguments;
    int count;
} Binder;

static Expr bind_argument(Rewriter *rewriter, Expr e) {
    if (e->op != OP_SYMBOL || e->symbol->kind != SYMBOL_ARGUMENT)
        return rewrite_operands(rewriter, e);
    const Symbol *symbol = e->symbol;
    if (symbol->parameter >= ((Binder *)rewriter)->count) return e; // An extern stage's answer.
    HlcArgument argument = ((Binder *)rewriter)->arguments[symbol->parameter];
    if (symbol->field == FIELD_VALUE) return constant(e->graph, e->type, argument.scalar);
    HlcDimension dimension = argument.buffer->dimensions[symbol->dimension];
    if (symbol->field == FIELD_STRIDE) return index_constant(e->graph, dimension.stride);
    return index_constant(e->graph, symbol->field == FIELD_MIN ? dimension.min : dimension.extent);
}

static Span *region_of(Planner *planner, const HlcBuffer *buffer) {
    Span *region = NEW_ARRAY(planner->arena, Span, buffer->rank);
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension dimension = buffer->dimensions[d];
        region[d] = (Span){dimension.min, dimension.min + fmax(dimension.extent, 1) - 1};
    }
    return region;
}

static Span *empty_box(Planner *planner, int rank) {
    Span *box = NEW_ARRAY(planner->arena, Span, rank);
    for (int d = 0; d < rank; d++)
        box[d] = (Span){INFINITY, -INFINITY};
    return box;
}

static bool is_for_gpu(const Target *target) {
    return target_has(target, FEATURE_OPENCL) || target_has(target, FEATURE_SIMULATOR);
}

// Runs the compiler's front end, with the Funcs inlined that the copy of the snapshot says are.
static void translate(Planner *planner, LowerOptions wanted) {
    Arena *arena = planner->arena;
    LowerOptions *options = arena_copy(arena, &wanted, sizeof wanted);
    options->bounds_only = true;
    Program *program = NEW(arena, Program);
    program->graph = graph_new(arena);
    Lowering *lw = planner->lw = NEW(arena, Lowering);
    *lw = (Lowering){arena, program->graph, planner->snapshot, options, .program = program};
    declare_arguments(lw);
    define_arrays(lw);

    Binder *binder = NEW(arena, Binder);
    *binder = (Binder){{bind_argument, {.arena = arena}},
                       planner->request->arguments,
                       planner->snapshot->parameters.count};
    planner->binder = &binder->rewriter;
    for (int i = 0; i < planner->source_count; i++) {
        Source *source = &planner->sources[i];
        bool is_func = i < planner->func_count;
        source->array = is_func ? &lw->funcs[i] : &lw->images[i - planner->func_count];
        source->region = is_func && source->buffer ? region_of(planner, source->buffer) : NULL;
        source->utmost =
            is_func && is_for_gpu(wanted.target) ? empty_box(planner, source->rank) : NULL;
    }
}

static void describe_sources(Planner *planner) {
    const Request *request = planner->request;
    for (int i = 0; i < planner->source_count; i++) {
        Source *source = &planner->sources[i];
        *source = (Source){
            .index = i, .is_regretted = source->is_regretted, .lanes = NONE, .innermost = NONE};
        if (i >= planner->func_count) {
            const Parameter *image = planner->snapshot->parameters.items[i - planner->func_count];
            source->rank = image->rank;
            source->bytes = type_bytes(image->type);
            if (image->is_buffer) source->buffer = request->arguments[image->object.index].buffer;
            continue;
        }
        Func *func = planner->snapshot->funcs.items[i];
        func->computed_at.kind = LEVEL_ROOT;
        source->rank = func->rank;
        source->role = request->roles[i];
        source->is_extern = func->stages.items[0]->values.items[0]->op == OP_EXTERN;
        source->is_pinned = func->is_exposed || (func->requests.flags & IS_MEMOIZED);
        FOR_EACH (type, func->types)
            source->bytes += type_bytes(*type);
        if (func->output_buffers.count > 0)
            source->buffer = request->arguments[func->output_buffers.items[0]->object.index].buffer;
    }
}

// A device's texture units read only what is whole before the kernel starts.
static void pin_textures(Planner *planner) {
    if (!target_has(planner->request->target, FEATURE_OPENCL)) return;
    for (int i = 0; i < planner->snapshot->term_count; i++) {
        if (planner->snapshot->terms[i]->op != OP_SAMPLE) continue;
        Sample sample = sample_of(planner->snapshot->terms[i]);
        const Term *sampler = sample.sampler;
        bool may_be_hardware = sampler->op != OP_CONST || sampler_from(sampler->bits).is_hardware;
        if (sample.texel->op == OP_CALL_FUNC && may_be_hardware)
            planner->sources[sample.texel->func->object.index].is_pinned = true;
    }
}

// A variant may read what the usual one does not: less is simplified where arithmetic may wrap, and
// where the simulator watches a sample that has no addressing.
static void count_possible_readers(Planner *planner) {
    Target *watched = arena_copy(planner->arena, planner->request->target, sizeof *watched);
    target_set(watched, FEATURE_SIMULATOR, true);
    int count = planner->snapshot->parameters.count;
    uint8_t *samplers = NEW_ARRAY(planner->arena, uint8_t, count);
    for (int i = 0; i < count; i++)
        samplers[i] = sampler_word((Sampler){ADDRESS_NONE, .filtering = FILTER_LINEAR}, 0) &
                      SAMPLER_MODE_MASK;
    translate(planner, (LowerOptions){.target = watched,
                                      .cautions = WIDE_INDICES | WRAP_VALUES,
                                      .samplers = samplers});
    for (int i = 0; i < planner->func_count; i++)
        FOR_EACH (definition, planner->sources[i].array->definitions)
            FOR_EACH (access, (*definition)->reads)
                source_of(planner, access->array)->possible_readers +=
                    access->array != (*definition)->array;
}

static void make_plan(Planner *planner) {
    LowerOptions usual = {.target = planner->request->target};
    planner->plan = (SchedulePlan){0};
    describe_sources(planner);
    pin_textures(planner);
    translate(planner, usual);
    find_hazards(planner);
    // Only the host can print or call out. A GPU merges partial results in two steps.
    planner->is_gpu = is_for_gpu(planner->request->target) && !planner->has_effects &&
                      !planner->snapshot->calls_out;
    planner->may_rewrite = planner->request->round < (planner->is_gpu ? 2 : 1);
    choose_inlining(planner);
    keep_only_split_sums(&planner->plan);
    if (planner->plan.rewrites.count > 0) return;

    for (int i = 0; i < planner->func_count; i++)
        if (!planner->sources[i].is_stored)
            planner->snapshot->funcs.items[i]->computed_at.kind = LEVEL_INLINE;
    count_possible_readers(planner);
    translate(planner, usual);
    find_footprints(planner);
    shape_bodies(planner);
    (planner->is_gpu ? place_kernels : place_funcs)(planner);
}

static void free_snapshot(void *snapshot) {
    snapshot_free(snapshot);
}

SchedulePlan plan_schedule(Arena *arena, const Request *request) {
    const Target *target = request->target;
    Snapshot *snapshot =
        snapshot_decode(request->snapshot->encoding, request->snapshot->encoding_size);
    defer(free_snapshot, snapshot);
    int count = snapshot->funcs.count + snapshot->input_count, bytes = target_vector_bytes(target);
    Planner planner = {arena,
                       request,
                       snapshot,
                       .sources = NEW_ARRAY(arena, Source, count),
                       .func_count = snapshot->funcs.count,
                       .source_count = count,
                       .vector_bytes = bytes,
                       .registers = target->arch == ARCH_X86 && bytes < 64 ? 16 : 32};
    make_plan(&planner);
    if (planner.plan.funcs && find_regrets(&planner)) make_plan(&planner);
    return planner.plan;
}
