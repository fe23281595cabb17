// Describing a pipeline's Funcs and images, as the compiler's own front end translates them.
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

// Each candidate has its own regions, and may share the rest.
static void adopt(Planner *planner, Lowering *lw) {
    Binder *binder = NEW(planner->arena, Binder);
    *binder = (Binder){{bind_argument, {.arena = planner->arena}},
                       planner->request->arguments,
                       planner->snapshot->parameters.count};
    planner->binder = &binder->rewriter;
    planner->lw = lw;
    for (int i = 0; i < planner->source_count; i++) {
        Source *source = &planner->sources[i];
        bool is_func = i < planner->func_count;
        source->array = is_func ? &lw->funcs[i] : &lw->images[i - planner->func_count];
        source->region = is_func && source->buffer ? region_of(planner, source->buffer) : NULL;
        source->utmost = is_func && planner->is_gpu ? empty_box(planner, source->rank) : NULL;
    }
}

static void translate(Planner *planner, LowerOptions options) {
    adopt(planner, lower_definitions(planner->arena, planner->snapshot, options));
}

static void describe_func(const Planner *planner, Source *source, Func *func) {
    const Request *request = planner->request;
    func->computed_at.kind = LEVEL_ROOT;
    source->rank = func->rank;
    source->role = request->roles[source->index];
    source->is_extern = func->stages.items[0]->values.items[0]->op == OP_EXTERN;
    source->is_pinned = func->is_exposed || (func->requests.flags & IS_MEMOIZED);
    FOR_EACH (type, func->types)
        source->bytes += type_bytes(*type);
    if (func->output_buffers.count > 0)
        source->buffer = request->arguments[func->output_buffers.items[0]->object.index].buffer;
}

static void describe_image(const Planner *planner, Source *source, const Parameter *image) {
    source->rank = image->rank;
    source->bytes = type_bytes(image->type);
    if (image->is_buffer) source->buffer = planner->request->arguments[image->object.index].buffer;
}

// A device's texture units read only what is whole before the kernel starts.
static void pin_textures(Planner *planner) {
    if (!target_has_device(planner->request->target)) return;
    for (int i = 0; i < planner->snapshot->term_count; i++) {
        if (planner->snapshot->terms[i]->op != OP_SAMPLE) continue;
        Sample sample = sample_of(planner->snapshot->terms[i]);
        const Term *sampler = sample.sampler;
        bool may_be_hardware = sampler->op != OP_CONST || sampler_from(sampler->bits).is_hardware;
        if (sample.texel->op == OP_CALL_FUNC && may_be_hardware)
            planner->sources[sample.texel->func->object.index].is_pinned = true;
    }
}

void add_sources(Planner *planner) {
    const Snapshot *snapshot = planner->snapshot;
    planner->func_count = snapshot->funcs.count;
    planner->source_count = snapshot->funcs.count + snapshot->input_count;
    planner->sources = NEW_ARRAY(planner->arena, Source, planner->source_count);
    for (int i = 0; i < planner->source_count; i++) {
        Source *source = &planner->sources[i];
        *source = (Source){.index = i, .lanes = NONE, .layout = {NONE, NONE}};
        if (i < planner->func_count)
            describe_func(planner, source, snapshot->funcs.items[i]);
        else
            describe_image(planner, source, snapshot->parameters.items[i - planner->func_count]);
        if (source->buffer) learn_shape(source->buffer, &source->known);
    }
    pin_textures(planner);
    translate(planner, (LowerOptions){.target = planner->request->target});
}

void copy_sources(Planner *planner, const Planner *model) {
    size_t bytes = sizeof(Source) * (size_t)model->source_count;
    planner->sources = arena_copy(planner->arena, model->sources, bytes);
    adopt(planner, model->lw);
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

void inline_sources(Planner *planner) {
    for (int i = 0; i < planner->func_count; i++)
        planner->snapshot->funcs.items[i]->computed_at.kind =
            planner->sources[i].is_stored ? LEVEL_ROOT : LEVEL_INLINE;
    count_possible_readers(planner);
    translate(planner, (LowerOptions){.target = planner->request->target});
}
