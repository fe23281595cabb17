// The simulator's texture units. They follow the formulas exactly, where hardware may round its
// weights, and they read an image's texels from the array that it is a view of.
#include "base/text.h"
#include "interp/sampling.h"
#include "interp/simulator.h"
#include "ir/evaluate.h"
#include "ir/image.h"

typedef struct Fetch {
    const Checker *checker;
    Expr read;
    int64_t view[HLC_VIEW_SLOTS];
    int channel;
    Type element;
    bool is_poison;
} Fetch;

// A float that is moved as an integer is its bits.
static Type as_texel(Type element, Type texel) {
    return is_float(element) && !is_float(texel) ? UINT(element.bits) : element;
}

static Bits fetch_element(const int32_t *point, void *data) {
    Fetch *self = data;
    const int64_t *strides = &self->view[VIEW_OPERAND(strides)];
    int64_t offset = self->view[VIEW_OPERAND(origin)] + self->channel * strides[HLC_CHANNEL_AXIS];
    for (int d = 0; d < self->view[VIEW_OPERAND(rank)]; d++)
        offset += point[d] * strides[d];
    Expr memory = self->read->args[0]->args[0];
    Lane element;
    const char *reason =
        memory_load(memory_of(self->checker, memory), self->element, offset, &element);
    if (reason) fault(self->checker, self->read, reason);
    self->is_poison |= element.is_poison;
    return element.bits;
}

Lane read_image_lane(const Checker *checker, Expr e, int lane) {
    Expr image = e->args[0];
    Fetch fetch = {checker, e, .channel = lane,
                   .element = as_texel(image->args[0]->symbol->element, e->type)};
    for (int i = 1; i < HLC_VIEW_SLOTS; i++)
        fetch.view[i] = (int64_t)slot_of(checker, image->args[i])->lanes->bits;
    const int64_t *extents = &fetch.view[VIEW_OPERAND(extents)];
    if (lane >= extents[HLC_CHANNEL_AXIS]) return poison(e->type, (uint64_t)lane);

    int64_t modes = VIEW_CONSTANT(image, sampler);
    Sampling sampling = {
        sampler_from(modes == HLC_NO_SAMPLER ? ADDRESS_CLAMP_TO_EDGE : (Bits)modes),
        fetch.element,
        element_of(e->type),
        .is_unorm = VIEW_CONSTANT(image, texel) >= HLC_TEXEL_UNORM,
        .axis_count = e->count - FIRST_IMAGE_COORDINATE,
        .read = fetch_element,
        .data = &fetch};
    for (int d = 0; d < sampling.axis_count; d++) {
        Expr coordinate = e->args[FIRST_IMAGE_COORDINATE + d];
        Lane value = *slot_of(checker, coordinate)->lanes;
        fetch.is_poison |= value.is_poison;
        sampling.axes[d].coordinate = (float)bits_to_double(coordinate->type, value.bits);
        sampling.axes[d].extent = (int32_t)extents[d];
    }
    bool strays = false;
    Bits bits = evaluate_sample(&sampling, &strays);
    if (strays && checker->host->warn)
        checker->host->warn(
            arena_print(scratch_arena(),
                        "%s samples %s beyond its edge with \"none\" addressing, which "
                        "OpenCL leaves undefined. The edge was read instead.",
                        checker->producing, image->args[0]->symbol->name),
            checker->host->data);
    return (Lane){bits, fetch.is_poison};
}

// An integer that is too large for the format saturates.
Lane write_image_lane(const Checker *checker, Expr e) {
    Type from = e->args[0]->type, to = as_texel(e->type, from);
    Lane texel = *slot_of(checker, e->args[0])->lanes;
    if (is_integer(from)) {
        texel.bits = evaluate_op(OP_MIN, from, from, (Bits[]){texel.bits, type_max(to)});
        texel.bits = evaluate_op(OP_MAX, from, from, (Bits[]){texel.bits, type_min(to)});
    }
    return (Lane){evaluate_op(OP_CAST, to, from, &texel.bits), texel.is_poison};
}
