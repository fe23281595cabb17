// Images: copies of parts of a mirror, in the layout that texture units want.
//
// A mirror keeps its images, and any write to it makes them stale. After a kernel has written one,
// that image alone is up to date until the mirror's own memory is next needed. Elements that are
// not in texel order, or need padding to four channels, pass through a kernel that moves them.
#include "device/runs.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_KEPT = 4, MOVER_THREADS = 64 };

// NVIDIA has no format of three channels. PoCL has none of two, and misreads one float16.
static int padded_channels(const HlcImage *image) {
    bool is_half = image->view.texel == HLC_TEXEL_FLOAT && image->bytes == 2;
    return image->view.extents[HLC_CHANNEL_AXIS] == 1 && !is_half ? 1 : HLC_MOST_CHANNELS;
}

static int64_t texel_count(const HlcView *view) {
    return view->extents[0] * view->extents[1] * view->extents[2];
}

size_t hlc_image_bytes(const HlcImage *image) {
    return (size_t)(texel_count(&image->view) * image->channels * image->bytes);
}

// Making them.

static bool create_image(const HlcMirror *mirror, HlcImage *image, HlcComplaint *complaint) {
    HlcDevice *device = mirror->device;
    image->channels = padded_channels(image);
    int64_t bytes = (int64_t)hlc_image_bytes(image);
    if (!hlc_check_allocation(&device->info.limits, mirror->name, bytes, complaint) ||
        !device->driver->make_image(device, image, mirror->name, complaint))
        return false;
    device->usage.bytes_in_use += bytes;
    return true;
}

static void drop_image(HlcDevice *device, HlcImage **link) {
    HlcImage *image = *link;
    *link = image->next;
    device->usage.bytes_in_use -= (int64_t)hlc_image_bytes(image);
    device->driver->drop_image(device, image->handle);
    free(image);
}

void hlc_drop_images(HlcMirror *mirror) {
    while (mirror->images)
        drop_image(mirror->device, &mirror->images);
    mirror->newest_image = NULL;
}

// Those that the present launch uses are kept, however many there are.
static HlcImage *find_image(HlcMirror *mirror, const HlcView *view) {
    HlcImage *found = NULL;
    int count = 0;
    for (HlcImage **link = &mirror->images, *image; (image = *link);) {
        if (memcmp(&image->view, view, sizeof *view) == 0) {
            found = image;
            *link = image->next;
        } else if (++count >= MOST_KEPT && image != mirror->newest_image &&
                   image->last_launch != mirror->device->usage.launches) {
            drop_image(mirror->device, link);
        } else {
            link = &image->next;
        }
    }
    return found;
}

static HlcImage *obtain_image(HlcMirror *mirror, const HlcView *view, int bytes,
                              HlcComplaint *complaint) {
    HlcImage *image = find_image(mirror, view);
    if (!image) {
        image = hlc_host_memory(sizeof *image, complaint);
        if (!image) return NULL;
        *image = (HlcImage){.view = *view, .bytes = bytes, .is_stale = true};
        if (!create_image(mirror, image, complaint)) {
            free(image);
            return NULL;
        }
    }
    image->next = mirror->images;
    image->last_launch = mirror->device->usage.launches;
    return mirror->images = image;
}

// Copying.

// The driver's mover has a work-item for each texel. It takes the array and the dense texels; and
// as 64-bit integers the view's origin, extents and strides, the channels, an element's bytes, and
// whether to fill the texels.
static bool move_elements(HlcMirror *mirror, const HlcImage *image, void *texels, bool to_image,
                          HlcComplaint *complaint) {
    static const HlcKernel description = {.stage = "copying to and from images"};
    static const HlcModule module = {.kernels = &description, .kernel_count = 1};
    HlcDevice *device = mirror->device;
    const char *source = device->driver->mover;
    if (!device->mover)
        device->mover =
            hlc_build_program(device, &module, source, strlen(source), false, complaint);
    if (!device->mover) return false;
    const HlcView *view = &image->view;
    const int64_t *extents = view->extents, *strides = view->strides;
    const int64_t numbers[] = {view->origin, extents[0],      extents[1],   extents[2],
                               extents[3],   strides[0],      strides[1],   strides[2],
                               strides[3],   image->channels, image->bytes, to_image};
    enum { ARRAYS = 2, COUNT = ARRAYS + sizeof numbers / sizeof *numbers };
    HlcOperand operands[COUNT] = {{HLC_ROLE_WRITTEN, .handle = mirror->block.memory},
                                  {HLC_ROLE_WRITTEN, .handle = texels}};
    for (int i = ARRAYS; i < COUNT; i++)
        operands[i] =
            (HlcOperand){HLC_ROLE_SCALAR, sizeof *numbers, .bits = (uint64_t)numbers[i - ARRAYS]};
    int64_t groups = (texel_count(view) + MOVER_THREADS - 1) / MOVER_THREADS;
    HlcLaunch launch = {
        device->mover, 0, {{groups, 1, 1}, {MOVER_THREADS, 1, 1}, groups}, operands, COUNT};
    return device->driver->launch(device, &launch, complaint);
}

static bool is_in_texel_order(const HlcImage *image) {
    static const int innermost_first[] = {HLC_CHANNEL_AXIS, 0, 1, 2};
    const HlcView *view = &image->view;
    int64_t stride = 1;
    for (int i = 0; i < HLC_IMAGE_AXES; stride *= view->extents[innermost_first[i++]])
        if (view->extents[innermost_first[i]] > 1 && view->strides[innermost_first[i]] != stride)
            return false;
    return view->extents[HLC_CHANNEL_AXIS] == image->channels &&
           view->origin % image->channels == 0;
}

static bool copy(HlcMirror *mirror, const HlcImage *image, bool to_image, HlcComplaint *complaint) {
    HlcDevice *device = mirror->device;
    HlcBlock dense = {0};
    if (!is_in_texel_order(image) &&
        !hlc_take_block(device, hlc_image_bytes(image), mirror->name, &dense, complaint))
        return false;
    void *texels = dense.memory ? dense.memory : mirror->block.memory;
    size_t start = dense.memory ? 0 : (size_t)(image->view.origin * image->bytes);
    const HlcDriver *driver = device->driver;
    bool succeeded = to_image || driver->copy_image(device, image, texels, start, false, complaint);
    if (dense.memory)
        succeeded = succeeded && move_elements(mirror, image, texels, to_image, complaint);
    if (to_image)
        succeeded = succeeded && driver->copy_image(device, image, texels, start, true, complaint);
    hlc_return_block(device, &dense);
    device->usage.image_copies++;
    return succeeded;
}

bool hlc_leave_images(HlcMirror *mirror, bool writes, HlcComplaint *complaint) {
    if (mirror->newest_image && !copy(mirror, mirror->newest_image, false, complaint)) return false;
    mirror->newest_image = NULL;
    for (HlcImage *image = mirror->images; image && writes; image = image->next)
        image->is_stale = true;
    return true;
}

// An array that has never been written has nothing to copy. An empty one, which nothing reads, has
// an image all the same.
void *hlc_use_image(HlcBinding *binding, HlcView view, int bytes, HlcComplaint *complaint) {
    HlcMirror *mirror = binding->mirror;
    bool writes = view.is_written, is_blank = !mirror->block.memory && mirror->newer == HLC_NEITHER;
    view.array = view.sampler = view.is_written = 0;
    view.origin += binding->origin;
    for (int d = 0; d < HLC_IMAGE_AXES; d++) {
        is_blank |= view.extents[d] < 1;
        if (view.extents[d] < 1) view.extents[d] = 1;
    }
    HlcImage *image = obtain_image(mirror, &view, bytes, complaint);
    if (!image) return NULL;
    if (image->is_stale && !is_blank &&
        !(hlc_update_mirror(mirror, HLC_DEVICE, false, complaint) &&
          copy(mirror, image, true, complaint)))
        return NULL;
    if (writes && mirror->newest_image != image) {
        if (!hlc_update_mirror(mirror, HLC_DEVICE, true, complaint)) return NULL;
        mirror->newest_image = image;
    }
    image->is_stale = is_blank && !writes;
    return image->handle;
}
