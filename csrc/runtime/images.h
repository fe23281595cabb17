// Images: how a kernel asks to see part of an array through a device's texture units.
//
// An image is a view. The array keeps its ordinary memory, and the runtime makes the image from it
// when a kernel needs that, and the reverse after a kernel has written the image.
#pragma once

#include "runtime/module.h"

// What a kernel gets for an element, or gives.
typedef enum HlcTexel {
    HLC_TEXEL_UNSIGNED,
    HLC_TEXEL_SIGNED,
    HLC_TEXEL_FLOAT,
    HLC_TEXEL_UNORM, // A float from 0 to 1...
    HLC_TEXEL_SNORM, // ...or from -1 to 1.
} HlcTexel;

// A sampler is a number, whose lowest bits are its addressing mode: 0 to 4, in OpenCL's order.
enum { HLC_ADDRESSING = 7, HLC_LINEAR = 1 << 3, HLC_NORMALIZED = 1 << 5, HLC_NO_SAMPLER = -1 };

enum { HLC_CHANNEL_AXIS = 3, HLC_IMAGE_AXES = 4, HLC_MOST_CHANNELS = 4 };

// The slot of a parameter whose role is an image's says at which later slot one of these begins.
typedef struct HlcView {
    int64_t array;
    int64_t rank, texel, sampler; // With no sampler, coordinates are integers.
    int64_t is_written;
    int64_t origin; // The offset of its first element. It and the strides are in elements.
    int64_t extents[HLC_IMAGE_AXES], strides[HLC_IMAGE_AXES];
} HlcView;

enum { HLC_VIEW_SLOTS = sizeof(HlcView) / sizeof(uint64_t) };

HlcView hlc_view_in(const uint64_t *slots, int parameter);

// These return false, having complained, if the device cannot do what is asked.
bool hlc_check_image_support(const HlcLimits *limits, const HlcKernel *kernel,
                             HlcComplaint *complaint);
bool hlc_check_views(const HlcLimits *limits, const HlcModule *module, const uint64_t *slots,
                     HlcComplaint *complaint);
