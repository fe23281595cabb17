// Images: their parameters, and the calls that read and write them.
#include "ir/image.h"
#include "opencl/effects.h"

const char *image_parameters(Expr image, const char *name) {
    const char *access = VIEW_CONSTANT(image, is_written) ? "write_only" : "read_only";
    const char *text = FORMAT("%s image%dd_t %s", access, (int)VIEW_CONSTANT(image, rank), name);
    if (VIEW_CONSTANT(image, sampler) == HLC_NO_SAMPLER) return text;
    return FORMAT("%s, sampler_t %s_sampler", text, name);
}

static const char *suffix_for(Type texel) {
    return is_float(texel) ? "f" : is_signed(texel) ? "i" : "ui";
}

static const char *coordinate_text(Writer *writer, Expr e) {
    const char *text = operand(writer, e);
    return is_float(e->type) || is_const(e) ? text : FORMAT("WHOLE(%s)", bare(text));
}

static const char *coordinates_of(Writer *writer, Expr e) {
    const Expr *coordinates = e->args + FIRST_IMAGE_COORDINATE;
    const char *type = is_float(coordinates[0]->type) ? "float" : "int";
    const char *x = coordinate_text(writer, coordinates[0]);
    if (e->count == FIRST_IMAGE_COORDINATE + 1) return FORMAT("(%s)%s", type, x);
    const char *y = bare(coordinate_text(writer, coordinates[1]));
    if (e->count == FIRST_IMAGE_COORDINATE + 2) return FORMAT("(%s2)(%s, %s)", type, bare(x), y);
    return FORMAT("(%s4)(%s, %s, %s, 0)", type, bare(x), y,
                  bare(coordinate_text(writer, coordinates[2])));
}

// A lane that is masked off still reads, so even whole coordinates are clamped.
static const char *read_image(Writer *writer, Expr e) {
    const char *image = operand(writer, e->args[0]);
    bool has_sampler = VIEW_CONSTANT(e->args[0], sampler) != HLC_NO_SAMPLER;
    return FORMAT("read_image%s(%s, %s, %s)", suffix_for(e->type), image,
                  has_sampler ? FORMAT("%s_sampler", image) : "exactly", coordinates_of(writer, e));
}

static const char *write_image(Writer *writer, Expr e) {
    Type texel = with_lanes(e->args[0]->type, HLC_MOST_CHANNELS);
    const char *value = operand(writer, e->args[0]);
    return FORMAT("write_image%s(%s, %s, (%s)%s)", suffix_for(texel), operand(writer, e->args[1]),
                  coordinates_of(writer, e), stored_type(writer, texel), value);
}

const char *access_image(Writer *writer, Expr e) {
    return e->op == OP_READ_IMAGE ? read_image(writer, e) : write_image(writer, e);
}

const char *image_preamble(const HlcModule *module) {
    bool uses_images = false, writes_3d_images = false;
    for (int i = 0; i < module->kernel_count; i++) {
        uses_images |= module->kernels[i].uses_images;
        writes_3d_images |= module->kernels[i].writes_3d_images;
    }
    if (!uses_images) return "";
    return FORMAT("%sconstant sampler_t exactly =\n    CLK_NORMALIZED_COORDS_FALSE | "
                  "CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;\n",
                  writes_3d_images ? "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n"
                                   : "");
}
