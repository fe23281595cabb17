// Images: copies of parts of a mirror, in the layout that texture units want.
//
// A mirror keeps its images, and any write to it makes them stale. After a kernel has written one,
// that image alone is up to date until the mirror's own memory is next needed. Elements that are
// not in texel order, or need padding to four channels, pass through a kernel that moves them.
#include "device/runs.h"

#ifdef HLC_HAS_OPENCL
#include <stdlib.h>
#include <string.h>

enum { MOST_KEPT = 4, MOVER_THREADS = 64, MOST_FORMATS = 512 };

struct HlcImage {
    HlcImage *next; // Most recently used first.
    cl_mem memory;
    HlcView view; // Its origin is within the mirror's block, and it names no array or sampler.
    int bytes;    // Of an element.
    bool is_stale;
    int64_t last_launch;
};

// NVIDIA has no format of three channels. PoCL has none of two, and misreads one float16.
static int64_t padded_channels(const HlcImage *image) {
    bool is_half = image->view.texel == HLC_TEXEL_FLOAT && image->bytes == 2;
    return image->view.extents[HLC_CHANNEL_AXIS] == 1 && !is_half ? 1 : HLC_MOST_CHANNELS;
}

static int64_t texel_count(const HlcView *view) {
    return view->extents[0] * view->extents[1] * view->extents[2];
}

static size_t image_bytes(const HlcImage *image) {
    return (size_t)(texel_count(&image->view) * padded_channels(image) * image->bytes);
}

// Making them.

static cl_image_format format_of(const HlcImage *image) {
    static const cl_channel_type types[][3] = {
        [HLC_TEXEL_UNSIGNED] = {CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32},
        [HLC_TEXEL_SIGNED] = {CL_SIGNED_INT8, CL_SIGNED_INT16, CL_SIGNED_INT32},
        [HLC_TEXEL_FLOAT] = {0, CL_HALF_FLOAT, CL_FLOAT},
        [HLC_TEXEL_UNORM] = {CL_UNORM_INT8, CL_UNORM_INT16},
        [HLC_TEXEL_SNORM] = {CL_SNORM_INT8, CL_SNORM_INT16},
    };
    return (cl_image_format){padded_channels(image) == 1 ? CL_R : CL_RGBA,
                             types[image->view.texel][image->bytes / 2]};
}

static bool check_format(const HlcMirror *mirror, cl_mem_object_type type, cl_image_format format,
                         HlcComplaint *complaint) {
    cl_image_format formats[MOST_FORMATS];
    cl_uint count;
    if (!CL(complaint, GetSupportedImageFormats, mirror->device->context, CL_MEM_READ_WRITE, type,
            MOST_FORMATS, formats, &count))
        return false;
    for (cl_uint i = 0; i < count && i < MOST_FORMATS; i++)
        if (memcmp(&formats[i], &format, sizeof format) == 0) return true;
    return hlc_complain(complaint,
                        "%s needs the image format %s with channel type 0x%X, which %s does not "
                        "have. Leave out hardware=True and MemoryType.GPUTexture.",
                        mirror->name, format.image_channel_order == CL_R ? "CL_R" : "CL_RGBA",
                        format.image_channel_data_type, mirror->device->info.limits.name);
}

static bool create_image(const HlcMirror *mirror, HlcImage *image, HlcComplaint *complaint) {
    static const cl_mem_object_type types[] = {0, CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D,
                                               CL_MEM_OBJECT_IMAGE3D};
    HlcDevice *device = mirror->device;
    const HlcView *view = &image->view;
    cl_image_format format = format_of(image);
    cl_image_desc shape = {.image_type = types[view->rank],
                           .image_width = (size_t)view->extents[0],
                           .image_height = (size_t)view->extents[1],
                           .image_depth = (size_t)view->extents[2]};
    if (!check_format(mirror, shape.image_type, format, complaint) ||
        !hlc_check_allocation(&device->info.limits, mirror->name, (int64_t)image_bytes(image),
                              complaint))
        return false;
    cl_int code;
    image->memory =
        hlc_cl.CreateImage(device->context, CL_MEM_READ_WRITE, &format, &shape, NULL, &code);
    if (code == CL_SUCCESS) device->usage.bytes_in_use += (int64_t)image_bytes(image);
    return hlc_succeeds(code, "CreateImage", complaint);
}

// The driver keeps what is still queued alive.
static void drop_image(HlcDevice *device, HlcImage **link) {
    HlcImage *image = *link;
    *link = image->next;
    device->usage.bytes_in_use -= (int64_t)image_bytes(image);
    hlc_cl.ReleaseMemObject(image->memory);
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

static const char mover_source[] =
    "kernel void kernel_0(global uchar *array, global uchar *texels, long origin, long4 extents,\n"
    "                     long4 strides, int padded, int bytes, int to_image) {\n"
    "    long i = get_global_id(0), row = i / extents.x;\n"
    "    if (row >= extents.y * extents.z) return;\n"
    "    origin += i % extents.x * strides.x + row % extents.y * strides.y;\n"
    "    origin += row / extents.y * strides.z;\n"
    "    for (int k = 0; k < padded * bytes; k++) {\n"
    "        global uchar *texel = texels + i * padded * bytes + k;\n"
    "        global uchar *element = "
    "array + (origin + k / bytes * strides.w) * bytes + k % bytes;\n"
    "        bool is_padding = k / bytes >= extents.w;\n"
    "        if (to_image) *texel = is_padding ? 0 : *element;\n"
    "        else if (!is_padding) *element = *texel;\n"
    "    }\n"
    "}\n";

static bool move_elements(HlcMirror *mirror, const HlcImage *image, cl_mem texels, cl_int to_image,
                          HlcComplaint *complaint) {
    static const HlcKernel description = {.stage = "copying to and from images"};
    static const HlcModule module = {.kernels = &description, .kernel_count = 1};
    HlcDevice *device = mirror->device;
    if (!device->mover)
        device->mover = hlc_build_program(device, &module, mover_source, sizeof mover_source - 1,
                                          false, complaint);
    if (!device->mover) return false;
    const HlcView *view = &image->view;
    cl_kernel kernel = device->mover->kernels[0];
    cl_int padded = (cl_int)padded_channels(image);
    const struct {
        size_t size;
        const void *value;
    } arguments[] = {{sizeof(cl_mem), (const void *)&mirror->block.memory},
                     {sizeof(cl_mem), (const void *)&texels},
                     {sizeof view->origin, &view->origin},
                     {sizeof view->extents, view->extents},
                     {sizeof view->strides, view->strides},
                     {sizeof padded, &padded},
                     {sizeof image->bytes, &image->bytes},
                     {sizeof to_image, &to_image}};
    for (cl_uint i = 0; i < sizeof arguments / sizeof *arguments; i++)
        if (!CL(complaint, SetKernelArg, kernel, i, arguments[i].size, arguments[i].value))
            return false;
    size_t local = MOVER_THREADS, global = ((size_t)texel_count(view) + local - 1) / local * local;
    return CL(complaint, EnqueueNDRangeKernel, device->queue, kernel, 1, NULL, &global, &local, 0,
              NULL, NULL);
}

static bool is_in_texel_order(const HlcImage *image) {
    static const int innermost_first[] = {HLC_CHANNEL_AXIS, 0, 1, 2};
    const HlcView *view = &image->view;
    int64_t stride = 1;
    for (int i = 0; i < HLC_IMAGE_AXES; stride *= view->extents[innermost_first[i++]])
        if (view->extents[innermost_first[i]] > 1 && view->strides[innermost_first[i]] != stride)
            return false;
    return view->extents[HLC_CHANNEL_AXIS] == padded_channels(image) &&
           view->origin % padded_channels(image) == 0;
}

static bool copy(HlcMirror *mirror, const HlcImage *image, bool to_image, HlcComplaint *complaint) {
    HlcDevice *device = mirror->device;
    const int64_t *extents = image->view.extents;
    const size_t corner[3] = {0},
                 region[3] = {(size_t)extents[0], (size_t)extents[1], (size_t)extents[2]};
    HlcBlock dense = {0};
    if (!is_in_texel_order(image) &&
        !hlc_take_block(device, image_bytes(image), mirror->name, &dense, complaint))
        return false;
    cl_mem texels = dense.memory ? dense.memory : mirror->block.memory;
    size_t start = dense.memory ? 0 : (size_t)(image->view.origin * image->bytes);
    bool succeeded = to_image || CL(complaint, EnqueueCopyImageToBuffer, device->queue,
                                    image->memory, texels, corner, region, start, 0, NULL, NULL);
    if (dense.memory)
        succeeded = succeeded && move_elements(mirror, image, texels, to_image, complaint);
    if (to_image)
        succeeded = succeeded && CL(complaint, EnqueueCopyBufferToImage, device->queue, texels,
                                    image->memory, start, corner, region, 0, NULL, NULL);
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
cl_mem hlc_use_image(HlcBinding *binding, HlcView view, int bytes, HlcComplaint *complaint) {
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
    return image->memory;
}

#endif
