#include "lower/known_shapes.h"

// A short axis has a small stride by accident as often as not, and nobody vectorizes along it. So
// tiny arrays share the variant of large ones.
static bool has_short_stride(const HlcBuffer *buffer, int d, int longest) {
    HlcDimension dimension = buffer->dimensions[d];
    if (d > 0 && dimension.extent <= FEW_CHANNELS) return false;
    return dimension.stride >= -1 && dimension.stride <= longest;
}

// Channels run, either way, within one step of an axis of pixels. Returns that axis, or -1.
static int pixels_around(const HlcBuffer *buffer, int d, int most) {
    HlcDimension channels = buffer->dimensions[d];
    if (channels.extent < 2 || (channels.stride != 1 && channels.stride != -1)) return -1;
    for (int other = 0; other < buffer->rank; other++)
        if (other != d && has_short_stride(buffer, other, most) &&
            buffer->dimensions[other].stride >= channels.extent)
            return other;
    return -1;
}

static void learn_stride(const HlcBuffer *buffer, int d, KnownShape *shape) {
    shape->dimensions[d].has_stride = true;
    shape->dimensions[d].stride = (int8_t)buffer->dimensions[d].stride;
}

void learn_shape(const HlcBuffer *buffer, KnownShape *shape) {
    enum { WORTH_A_COMPILE = 4096 }; // Elements.
    double elements = 1;
    for (int d = 0; d < buffer->rank; d++)
        elements *= buffer->dimensions[d].extent;
    for (int d = 0; d < buffer->rank; d++) {
        shape->dimensions[d].has_min = buffer->dimensions[d].min == 0;
        if (has_short_stride(buffer, d, FEW_CHANNELS)) learn_stride(buffer, d, shape);
        int pixels =
            pixels_around(buffer, d, elements < WORTH_A_COMPILE ? FEW_CHANNELS : MOST_CHANNELS);
        if (pixels < 0) continue;
        learn_stride(buffer, d, shape);
        learn_stride(buffer, pixels, shape);
        shape->dimensions[d].has_extent = true;
        shape->dimensions[d].extent = (int8_t)buffer->dimensions[d].extent;
    }
}
