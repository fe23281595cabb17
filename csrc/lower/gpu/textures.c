// Textures: deciding which accesses go through images, and describing those images.
//
// A kernel either reads an image or writes it, and the image is made before the kernel starts. So
// only an array that is computed outside the kernel can be read as one, and an update that reads
// its own Func uses ordinary memory. On the host everything does.
#include "lower/gpu/textures.h"

#include "arith/build.h"
#include "ir/image.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"

// The operands of a SAMPLE.
enum { SOFTWARE, SOURCE, FIRST, LAST_TEXEL, MODES, IS_UNORM, COORDINATES };

Expr hold_both_ways(const HardwareSample *sample) {
    Graph *graph = sample->first->graph;
    Expr args[COORDINATES + MAX_SAMPLED_AXES] = {
        [SOFTWARE] = sample->in_software,
        [SOURCE] = sample->source->handles.items[0],
        [FIRST] = sample->first,
        [LAST_TEXEL] = sample->last,
        [MODES] = index_constant(graph, sampler_modes(sample->sampler)),
        [IS_UNORM] = bool_constant(graph, sample->is_unorm),
    };
    for (int d = 0; d < sample->axis_count; d++)
        args[COORDINATES + d] = sample->coordinates[d];
    return make(OP_SAMPLE, args[SOFTWARE]->type, COORDINATES + sample->axis_count, args);
}

Expr in_software_if_empty(Expr sample) {
    return sample->args[FIRST]->op == OP_ELEMENT ? sample : sample->args[SOFTWARE];
}

static bool is_in_kernel(const Level *level) {
    while (level->nest && !is_gpu_loop(level->loop->kind))
        level = level->outer;
    return level->nest != NULL;
}

static bool is_made_in_kernel(const Storage *storage) {
    return storage->production && is_in_kernel(storage->production->level);
}

static bool reads_own_func(const Definition *definition) {
    FOR_EACH (access, definition->reads)
        if (access->array == definition->array) return true;
    return false;
}

static bool is_texture(const Storage *storage, const Plane *plane) {
    const Func *func = storage->array->func;
    return (func && func->memory_type == MEMORY_GPU_TEXTURE) ||
           (plane->parameter && plane->parameter->is_texture);
}

// Texels.

// A float that is not filtered travels as its bits, since an image of floats may flush denormals.
static HlcTexel exact_texel(Type type) {
    return is_signed(type) ? HLC_TEXEL_SIGNED : HLC_TEXEL_UNSIGNED;
}

static Type type_of_texel(HlcTexel texel) {
    return texel == HLC_TEXEL_UNSIGNED ? UINT(32) : texel == HLC_TEXEL_SIGNED ? INT(32) : FLOAT(32);
}

static Expr element_from(Type type, Expr texel) {
    if (is_float(type)) return reinterpret(type, cast(UINT(type.bits), texel));
    return is_bool(type) ? binary(OP_NE, texel, int_like(texel, 0)) : cast(type, texel);
}

// Views.

typedef struct View {
    Expr args[HLC_VIEW_SLOTS];
} View;

static View new_view(const Plane *plane, int rank, HlcTexel texel, int sampler, bool is_written) {
    Graph *graph = plane->memory->graph;
    View view = {{plane->memory}};
    view.args[VIEW_OPERAND(rank)] = index_constant(graph, rank);
    view.args[VIEW_OPERAND(texel)] = index_constant(graph, texel);
    view.args[VIEW_OPERAND(sampler)] = index_constant(graph, sampler);
    view.args[VIEW_OPERAND(is_written)] = index_constant(graph, is_written);
    view.args[VIEW_OPERAND(origin)] = plane->origin ? plane->origin : index_constant(graph, 0);
    for (int d = 0; d < HLC_IMAGE_AXES; d++) {
        view.args[VIEW_OPERAND(extents) + d] = index_constant(graph, 1);
        view.args[VIEW_OPERAND(strides) + d] = index_constant(graph, 0);
    }
    return view;
}

static void set_axis(View *view, int d, Expr extent, Expr stride) {
    view->args[VIEW_OPERAND(extents) + d] = extent;
    view->args[VIEW_OPERAND(strides) + d] = stride;
}

static Expr image_of(const View *view) {
    return make(OP_IMAGE, HANDLE, HLC_VIEW_SLOTS, view->args);
}

// Stored in a GPUTexture.

void check_textures(Lowering *lw) {
    FOR_EACH (storage, lw->storages)
        FOR_EACH (plane, (*storage)->planes) {
            const Array *array = (*storage)->array;
            Type type = plane->memory->symbol->element;
            if (!is_texture(*storage, plane)) continue;
            if (is_made_in_kernel(*storage))
                fail(ERROR_SCHEDULE,
                     "%s is stored in MemoryType.GPUTexture, but computed inside the kernel that "
                     "reads it. Compute it outside every GPU loop, as compute_root does.",
                     describe_array(lw, array));
            if (array->rank < 1 || array->rank > MAX_SAMPLED_AXES || type.bits > 32)
                fail(ERROR_DEVICE,
                     "%s has %d dimensions of %s, but MemoryType.GPUTexture holds one to three "
                     "dimensions of elements of up to 32 bits.",
                     describe_array(lw, array), array->rank, type_name(type));
        }
}

// Fills in the image and the coordinates of a READ_IMAGE or a WRITE_IMAGE, if it is to be one.
static bool address_texture(Lowering *lw, const Nest *nest, Rewriter *flattener, Expr element,
                            bool is_written, Expr *args) {
    const Array *array = array_read_by(lw, element);
    const Storage *storage = storage_at(nest->innermost, array);
    const Plane *plane = &storage->planes.items[slot_read_by(element)];
    bool is_own = array == nest->definition->array;
    if (!is_texture(storage, plane) || !is_in_kernel(nest->innermost) || is_own != is_written ||
        (is_own && reads_own_func(nest->definition)))
        return false;
    View view =
        new_view(plane, array->rank, exact_texel(element->type), HLC_NO_SAMPLER, is_written);
    for (int d = 0; d < array->rank; d++) {
        const Axis *axis = &plane->axes[d];
        Expr coordinate = rewrite(flattener, element->args[1 + d]);
        args[FIRST_IMAGE_COORDINATE + d] =
            axis->fold ? modulo(coordinate, axis->fold) : sub(coordinate, axis->min);
        set_axis(&view, d, axis->fold ? axis->fold : axis->extent, axis->stride);
    }
    args[is_written] = image_of(&view);
    return true;
}

static Expr read_texture(Lowering *lw, const Nest *nest, Rewriter *flattener, Expr element) {
    Expr args[FIRST_IMAGE_COORDINATE + MAX_SAMPLED_AXES] = {NULL, index_constant(lw->graph, 0)};
    if (!address_texture(lw, nest, flattener, element, false, args)) return NULL;
    Type type = type_of_texel(exact_texel(element->type));
    return element_from(element->type, make(OP_READ_IMAGE, type, element->count + 1, args));
}

// A blending tail reads back what it keeps, and so uses ordinary memory too. So does all of CUDA,
// whose textures are made from it when they are next read.
Expr texture_write(Lowering *lw, const Nest *nest, Rewriter *flattener, Expr element, Expr value) {
    Expr args[FIRST_IMAGE_COORDINATE + MAX_SAMPLED_AXES] = {value};
    if (target_has(lw->options->target, FEATURE_CUDA)) return value;
    if (!lw->program->offload || !is_value(nest->is_new, 1) || nest->schedule->is_atomic ||
        !address_texture(lw, nest, flattener, element, true, args))
        return value;
    return make(OP_WRITE_IMAGE, value->type, element->count + 1, args);
}

// Hardware samples.

static void check_source(Lowering *lw, const Nest *nest, Expr sample) {
    const Array *source = array_read_by(lw, raw_node(OP_ELEMENT, BOOL, 1, &sample->args[SOURCE]));
    int axes = sample->count - COORDINATES;
    const Storage *storage =
        is_inlined(lw, source->func) ? NULL : storage_at(nest->innermost, source);
    bool is_whole = storage && !is_made_in_kernel(storage) && source != nest->definition->array;
    for (int d = 0; is_whole && d < source->rank; d++)
        is_whole = !storage->planes.items[0].axes[d].fold;
    if (!is_whole)
        fail(ERROR_SCHEDULE,
             "%s samples %s in hardware, which needs all of it in memory before the kernel starts. "
             "Schedule it with compute_root, or leave out hardware=True.",
             describe_array(lw, nest->definition->array), describe_array(lw, source));
    if (source->rank > axes + 1)
        fail(ERROR_DEVICE,
             "%s samples %s with %d integer indices, but an image has only one, for its channels. "
             "Leave out hardware=True.",
             describe_array(lw, nest->definition->array), describe_array(lw, source),
             source->rank - axes);
}

// OpenCL filters only what it reads as floats.
static HlcTexel sampled_texel(Lowering *lw, Expr sample) {
    Type type = sample->args[FIRST]->type;
    bool is_linear = sampler_from(sample->args[MODES]->payload).filtering == FILTER_LINEAR;
    bool is_short = type.bits == 8 || type.bits == 16;
    if (type.bits <= 32 && !is_linear) return exact_texel(type);
    if (type.bits <= 32 && type.code == TYPE_FLOAT) return HLC_TEXEL_FLOAT;
    if (is_short && is_unsigned(type)) return HLC_TEXEL_UNORM;
    if (is_short && is_signed(type) && sample->args[IS_UNORM]->payload) return HLC_TEXEL_SNORM;
    fail(
        ERROR_DEVICE,
        "No image format can %s the %s of %s. Hardware filters float16, float32, uint8 and uint16, "
        "and with unorm=True int8 and int16. Leave out hardware=True.",
        is_linear ? "filter" : "hold", type_name(type),
        describe_array(lw, array_read_by(lw, sample->args[FIRST])));
}

// From a texel to the units that the sample has in software.
static Expr rescaled(Expr sample, HlcTexel texel, Expr value) {
    Type type = sample->args[FIRST]->type;
    bool is_scaled = texel == HLC_TEXEL_UNORM || texel == HLC_TEXEL_SNORM;
    value = cast(sample->type, is_float(value->type) ? value : element_from(type, value));
    if (is_scaled == (bool)sample->args[IS_UNORM]->payload) return value;
    Expr greatest = float_like(value, bits_to_double(type, type_max(type)));
    return is_scaled ? mul(value, greatest)
                     : maximum(divide(value, greatest), float_like(value, -1));
}

static Expr sample_in_hardware(Lowering *lw, const Nest *nest, Rewriter *flattener, Expr sample) {
    check_source(lw, nest, sample);
    Expr first = sample->args[FIRST], last = sample->args[LAST_TEXEL];
    const Array *source = array_read_by(lw, first);
    const Plane *plane = &storage_at(nest->innermost, source)->planes.items[slot_read_by(first)];
    int axes = sample->count - COORDINATES;
    HlcTexel texel = sampled_texel(lw, sample);
    int modes = (int)value_of(sample->args[MODES]) & (HLC_ADDRESSING | HLC_LINEAR | HLC_NORMALIZED);
    View view = new_view(plane, axes, texel, modes, false);
    Expr corner[MAX_SAMPLED_AXES + 1];
    Expr args[FIRST_IMAGE_COORDINATE + MAX_SAMPLED_AXES] = {NULL, index_constant(lw->graph, 0)};
    for (int d = 0; d < axes; d++) {
        corner[d] = first->args[1 + d];
        set_axis(&view, d, plus(sub(last->args[1 + d], corner[d]), 1), plane->axes[d].stride);
        args[FIRST_IMAGE_COORDINATE + d] = rewrite(flattener, sample->args[COORDINATES + d]);
    }
    if (source->rank > axes) {
        const Axis *channels = &plane->axes[axes];
        corner[axes] = channels->min;
        set_axis(&view, HLC_CHANNEL_AXIS, channels->extent, channels->stride);
        args[1] = sub(rewrite(flattener, first->args[1 + axes]), channels->min);
    }
    view.args[VIEW_OPERAND(origin)] = offset_in(plane, source->rank, corner);
    args[0] = image_of(&view);
    return rescaled(sample, texel,
                    make(OP_READ_IMAGE, type_of_texel(texel), FIRST_IMAGE_COORDINATE + axes, args));
}

Expr flatten_texture_read(Lowering *lw, const Nest *nest, Rewriter *flattener, Expr e) {
    if (e->op == OP_SAMPLE)
        return is_in_kernel(nest->innermost) ? sample_in_hardware(lw, nest, flattener, e)
                                             : rewrite(flattener, e->args[SOFTWARE]);
    return e->op == OP_ELEMENT && lw->program->offload ? read_texture(lw, nest, flattener, e)
                                                       : NULL;
}
