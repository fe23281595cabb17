// Images: the nodes through which a kernel uses a device's texture units.
//
//   IMAGE(memory, the fields of an HlcView after its array)   A handle, which the host evaluates.
//   READ_IMAGE(image, channel, coordinates...)   Float32 coordinates if the view has a sampler, and
//       otherwise indices. In a finished kernel the channel is ALL_CHANNELS, and it has four lanes.
//   WRITE_IMAGE(value, image, coordinates...)    The value, as what a store stores. A device writes
//       it to the image instead, at the place that stands for the store's element.
//
// Texels are float32, int32 or uint32, whatever the size of the memory's elements.
#pragma once

#include <stddef.h>

#include "ir/expr.h"
#include "runtime/images.h"

enum { ALL_CHANNELS = -1, FIRST_IMAGE_COORDINATE = 2 };

// The operand of an IMAGE that stands for a field of HlcView.
#define VIEW_OPERAND(field) (offsetof(HlcView, field) / sizeof(int64_t))
// The value of one that is always constant: rank, texel, sampler or is_written.
#define VIEW_CONSTANT(image, field) value_of((image)->args[VIEW_OPERAND(field)])

// The memory that a kernel's capture is, or is a view of; else NULL.
static inline Expr memory_behind(Expr capture) {
    if (capture->op == OP_IMAGE) return capture->args[0];
    return is_memory_symbol(capture) ? capture : NULL;
}
