// OpenCL's images.
#include "device/opencl/api.h"

#ifdef HLC_HAS_OPENCL
#include <string.h>

enum { MOST_FORMATS = 512 };

static cl_image_format format_of(const HlcImage *image) {
    static const cl_channel_type types[][3] = {
        [HLC_TEXEL_UNSIGNED] = {CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32},
        [HLC_TEXEL_SIGNED] = {CL_SIGNED_INT8, CL_SIGNED_INT16, CL_SIGNED_INT32},
        [HLC_TEXEL_FLOAT] = {0, CL_HALF_FLOAT, CL_FLOAT},
        [HLC_TEXEL_UNORM] = {CL_UNORM_INT8, CL_UNORM_INT16},
        [HLC_TEXEL_SNORM] = {CL_SNORM_INT8, CL_SNORM_INT16},
    };
    return (cl_image_format){image->channels == 1 ? CL_R : CL_RGBA,
                             types[image->view.texel][image->bytes / 2]};
}

static bool check_format(const HlcOpenCLDevice *device, const char *name, cl_mem_object_type type,
                         cl_image_format format, HlcComplaint *complaint) {
    cl_image_format formats[MOST_FORMATS];
    cl_uint count;
    if (!CL(complaint, GetSupportedImageFormats, device->context, CL_MEM_READ_WRITE, type,
            MOST_FORMATS, formats, &count))
        return false;
    for (cl_uint i = 0; i < count && i < MOST_FORMATS; i++)
        if (memcmp(&formats[i], &format, sizeof format) == 0) return true;
    return hlc_complain(complaint,
                        "%s needs the image format %s with channel type 0x%X, which %s does not "
                        "have. Leave out hardware=True and MemoryType.GPUTexture.",
                        name, format.image_channel_order == CL_R ? "CL_R" : "CL_RGBA",
                        format.image_channel_data_type, device->name);
}

bool hlc_opencl_make_image(HlcDevice *common, HlcImage *image, const char *name,
                           HlcComplaint *complaint) {
    static const cl_mem_object_type types[] = {0, CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D,
                                               CL_MEM_OBJECT_IMAGE3D};
    const HlcOpenCLDevice *device = hlc_as_opencl(common);
    const HlcView *view = &image->view;
    cl_image_format format = format_of(image);
    cl_image_desc shape = {.image_type = types[view->rank],
                           .image_width = (size_t)view->extents[0],
                           .image_height = (size_t)view->extents[1],
                           .image_depth = (size_t)view->extents[2]};
    if (!check_format(device, name, shape.image_type, format, complaint)) return false;
    cl_int code;
    image->handle =
        hlc_cl.CreateImage(device->context, CL_MEM_READ_WRITE, &format, &shape, NULL, &code);
    return hlc_succeeds(code, "CreateImage", complaint);
}

// The driver keeps what is still queued alive.
void hlc_opencl_drop_image(HlcDevice *device, void *handle) {
    (void)device;
    hlc_cl.ReleaseMemObject(handle);
}

bool hlc_opencl_copy_image(HlcDevice *device, const HlcImage *image, void *memory, size_t offset,
                           bool to_image, HlcComplaint *complaint) {
    cl_command_queue queue = hlc_as_opencl(device)->queue;
    const int64_t *extents = image->view.extents;
    const size_t corner[3] = {0},
                 region[3] = {(size_t)extents[0], (size_t)extents[1], (size_t)extents[2]};
    return to_image ? CL(complaint, EnqueueCopyBufferToImage, queue, memory, image->handle, offset,
                         corner, region, 0, NULL, NULL)
                    : CL(complaint, EnqueueCopyImageToBuffer, queue, image->handle, memory, corner,
                         region, offset, 0, NULL, NULL);
}

const char hlc_opencl_mover[] =
    "kernel void kernel_0(global uchar *array, global uchar *texels, long origin, long width,\n"
    "                     long height, long depth, long channels, long x_stride, long y_stride,\n"
    "                     long z_stride, long c_stride, long padded, long bytes, long to_image) {\n"
    "    long i = get_global_id(0), row = i / width;\n"
    "    if (row >= height * depth) return;\n"
    "    origin += i % width * x_stride + row % height * y_stride + row / height * z_stride;\n"
    "    for (int k = 0; k < padded * bytes; k++) {\n"
    "        int channel = k / (int)bytes, part = k % (int)bytes;\n"
    "        global uchar *texel = texels + i * padded * bytes + k;\n"
    "        global uchar *element = array + (origin + channel * c_stride) * bytes + part;\n"
    "        if (to_image) *texel = channel < channels ? *element : 0;\n"
    "        else if (channel < channels) *element = *texel;\n"
    "    }\n"
    "}\n";

#endif
