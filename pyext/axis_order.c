// A call that is refused for its bounds often has its axes in another order than its author thinks.
// The compiler knows nothing of arrays' axes, so that is added to its message here.
#include "axis_order.h"

#include <stdio.h>
#include <string.h>

enum { MOST_CHANNELS = 4 };

// How the compiler's advice begins, when it has found that an input is too small.
static const char USUAL_ADVICE[] = " Ask for a smaller result";

#define WRITE_AT(call, place, ...)                                                                 \
    (void)snprintf(place, ERROR_MESSAGE_SIZE - (size_t)((place) - (call)->error.message),          \
                   __VA_ARGS__)

static const HlcDimension *dimensions_of(const Call *call, int slot) {
    return call->arguments[slot].buffer->dimensions;
}

// With its axes reversed, an array of shape (h, w, 3) is three points wide and has h channels.
bool looks_like_colour(const HlcBuffer *image) {
    return image->rank == 3 && image->dimensions[0].extent <= MOST_CHANNELS &&
           image->dimensions[2].extent > MOST_CHANNELS;
}

static bool has_channels_first(const ExecutableObject *self, PyObject *const *values,
                               const Call *call, int slot) {
    const Parameter *image = self->snapshot->parameters.items[slot];
    bool is_input = slot < self->snapshot->input_count;
    if (!image->is_buffer || image->rank != 3 || (is_input && is_buffer(values[slot])))
        return false;
    bool is_reversed = !self->layouts[slot].rank || self->layouts[slot].axes[0] == 2;
    return is_reversed && looks_like_colour(call->arguments[slot].buffer);
}

static bool is_transpose_of_result(const Snapshot *snapshot, const Call *call, int slot) {
    const Parameter *image = snapshot->parameters.items[slot];
    if (!image->is_buffer || image->rank < 2 || LAST(snapshot->parameters)->rank < 2) return false;
    const HlcDimension *own = dimensions_of(call, slot);
    const HlcDimension *result = dimensions_of(call, snapshot->parameters.count - 1);
    return own[0].extent != own[1].extent && own[0].extent == result[1].extent &&
           own[1].extent == result[0].extent;
}

void explain_axis_order(const ExecutableObject *self, PyObject *const *values, Call *call) {
    if (call->error.kind != ERROR_BOUNDS) return;
    const Snapshot *snapshot = self->snapshot;
    char *end = strchr(call->error.message, 0), *advice = strstr(call->error.message, USUAL_ADVICE);
    for (int slot = 0; slot < snapshot->parameters.count; slot++) {
        bool is_input = slot < snapshot->input_count;
        if (!has_channels_first(self, values, call, slot) || !(is_input || advice)) continue;
        const HlcDimension *found = dimensions_of(call, slot);
        char *place = is_input ? end : advice;
        WRITE_AT(call, place,
                 " The array for %s has shape (%d, %d, %d), and its axes are read in reverse, so "
                 "it is %d wide. If it is (height, width, channels), make the %s with "
                 "layout=\"hwc\".",
                 snapshot->parameters.items[slot]->name, found[2].extent, found[1].extent,
                 found[0].extent, found[0].extent, is_input ? "ImageParam" : "Kernel");
        return;
    }
    for (int slot = 0; advice && slot < snapshot->input_count; slot++) {
        if (!is_transpose_of_result(snapshot, call, slot)) continue;
        const HlcDimension *found = dimensions_of(call, slot);
        WRITE_AT(call, end,
                 " %s is %d wide and %d high, and the result is the other way round: realize takes "
                 "[width, height], and shape= takes (height, width).",
                 snapshot->parameters.items[slot]->name, found[0].extent, found[1].extent);
        return;
    }
}
