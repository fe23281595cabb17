// CUDA's images: each is an array, with a texture object for each sampler that has read it. Kernels
// never write one.
#include "device/cuda/api.h"

typedef struct HlcCudaImage {
    void *array;
    int rank;
    bool gives_integers;
    uint64_t textures[2 * HLC_NORMALIZED]; // By modes. 0 until it is needed.
    void *last_use;                        // An event, once it has been dropped.
    struct HlcCudaImage *next;
} HlcCudaImage;

static void destroy_image(HlcCudaImage *image) {
    for (size_t i = 0; i < sizeof image->textures / sizeof *image->textures; i++)
        if (image->textures[i]) hlc_cu.TexObjectDestroy(image->textures[i]);
    hlc_cu.ArrayDestroy(image->array);
    if (image->last_use) hlc_cu.EventDestroy(image->last_use);
    free(image);
}

void hlc_sweep_images(HlcCudaDevice *device) {
    for (HlcCudaImage **link = &device->dropped, *image; (image = *link);) {
        if (hlc_cu.EventQuery(image->last_use) != 0) {
            link = &image->next;
            continue;
        }
        *link = image->next;
        destroy_image(image);
    }
}

bool hlc_cuda_make_image(HlcDevice *device, HlcImage *image, const char *name,
                         HlcComplaint *complaint) {
    static const CudaFormat formats[][3] = {
        [HLC_TEXEL_UNSIGNED] = {CUDA_UINT8, CUDA_UINT16, CUDA_UINT32},
        [HLC_TEXEL_SIGNED] = {CUDA_INT8, CUDA_INT16, CUDA_INT32},
        [HLC_TEXEL_FLOAT] = {0, CUDA_FLOAT16, CUDA_FLOAT32},
        [HLC_TEXEL_UNORM] = {CUDA_UINT8, CUDA_UINT16},
        [HLC_TEXEL_SNORM] = {CUDA_INT8, CUDA_INT16},
    };
    if (!hlc_check_not_capturing(device, "the making of a texture", complaint)) return false;
    hlc_sweep_images(hlc_as_cuda(device));
    HlcCudaImage *own = hlc_host_memory(sizeof *own, complaint);
    if (!own) return false;
    const HlcView *view = &image->view;
    own->rank = view->rank;
    own->gives_integers = view->texel == HLC_TEXEL_UNSIGNED || view->texel == HLC_TEXEL_SIGNED;
    CudaArrayShape shape = {.format = formats[view->texel][image->bytes / 2],
                            .channels = (unsigned)image->channels};
    for (int d = 0; d < view->rank; d++)
        shape.extents[d] = (size_t)view->extents[d];
    HlcComplaint failure;
    if (CU(&failure, Array3DCreate, &own->array, &shape)) return (image->handle = own);
    free(own);
    return hlc_complain(complaint, "%s could not make a texture of %s. %s",
                        device->info.limits.name, name, failure.text);
}

// The driver does not keep what is queued alive.
void hlc_cuda_drop_image(HlcDevice *common, void *handle) {
    HlcCudaDevice *device = hlc_as_cuda(common);
    HlcCudaImage *image = handle;
    if (hlc_cu.EventCreate(&image->last_use, CUDA_EVENT_UNTIMED) == 0 &&
        hlc_cu.EventRecord(image->last_use, common->queue) == 0) {
        image->next = device->dropped;
        device->dropped = image;
        return;
    }
    hlc_cu.CtxSynchronize();
    destroy_image(image);
}

bool hlc_cuda_copy_image(HlcDevice *device, const HlcImage *image, void *memory, size_t offset,
                         bool to_image, HlcComplaint *complaint) {
    const int64_t *extents = image->view.extents;
    size_t row_bytes = (size_t)(extents[0] * image->channels * image->bytes),
           rows = (size_t)extents[1];
    CudaCopySide dense = {.place = CUDA_IN_DEVICE,
                          .device = (char *)memory + offset,
                          .row_bytes = row_bytes,
                          .rows = rows};
    CudaCopySide array = {.place = CUDA_IN_ARRAY, .array = ((HlcCudaImage *)image->handle)->array};
    CudaCopy copy = {to_image ? dense : array, to_image ? array : dense, row_bytes, rows,
                     (size_t)extents[2]};
    return CU(complaint, Memcpy3DAsync, &copy, device->queue);
}

// Whole coordinates, and those of a sampler with no addressing, are clamped.
bool hlc_use_texture(void *handle, int modes, uint64_t *texture, HlcComplaint *complaint) {
    static const CudaAddressing addressings[] = {CUDA_CLAMP, CUDA_CLAMP, CUDA_BORDER, CUDA_WRAP,
                                                 CUDA_MIRROR};
    HlcCudaImage *image = handle;
    if (modes == HLC_NO_SAMPLER) modes = 0;
    // A 1-D texture is read along the edge of a 2-D one, where a border would be half the result.
    CudaAddressing each = addressings[modes & HLC_ADDRESSING];
    CudaTexture settings = {
        {each, image->rank > 1 ? each : CUDA_CLAMP, image->rank > 2 ? each : CUDA_CLAMP},
        (modes & HLC_LINEAR) != 0,
        .flags = (image->gives_integers ? CUDA_READ_AS_INTEGER : 0) |
                 (modes & HLC_NORMALIZED ? CUDA_NORMALIZED : 0)};
    bool succeeded =
        image->textures[modes] || CU(complaint, TexObjectCreate, &image->textures[modes],
                                     &(CudaResource){.array = image->array}, &settings, NULL);
    *texture = image->textures[modes];
    return succeeded;
}

// As in ../images.c, but it only fills texels, and leaves their padding as it is.
// clang-format off
const char hlc_cuda_mover[] =
    ".version 6.5\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".visible .entry kernel_0(.param .u64 array, .param .u64 texels, .param .u64 origin,\n"
    "    .param .u64 width, .param .u64 height, .param .u64 depth, .param .u64 channels,\n"
    "    .param .u64 x_stride, .param .u64 y_stride, .param .u64 z_stride, .param .u64 c_stride,\n"
    "    .param .u64 padded, .param .u64 bytes) {\n"
    "    .reg .b32 %group, %size, %item, %byte;\n"
    "    .reg .b64 %i, %rest, %at, %n, %t, %k, %c, %bytes, %from, %to;\n"
    "    .reg .pred %p;\n"
    "    mov.u32 %group, %ctaid.x; mov.u32 %size, %ntid.x; mov.u32 %item, %tid.x;\n"
    "    cvt.u64.u32 %t, %item; mad.wide.u32 %i, %group, %size, %t;\n"
    "    ld.param.u64 %at, [origin]; ld.param.u64 %bytes, [bytes];\n"
    "    ld.param.u64 %n, [width]; rem.u64 %k, %i, %n; div.u64 %rest, %i, %n;\n"
    "    ld.param.u64 %t, [x_stride]; mad.lo.s64 %at, %k, %t, %at;\n"
    "    ld.param.u64 %n, [height]; rem.u64 %k, %rest, %n; div.u64 %rest, %rest, %n;\n"
    "    ld.param.u64 %t, [y_stride]; mad.lo.s64 %at, %k, %t, %at;\n"
    "    ld.param.u64 %n, [depth]; setp.ge.u64 %p, %rest, %n; @%p bra done;\n"
    "    ld.param.u64 %t, [z_stride]; mad.lo.s64 %at, %rest, %t, %at;\n"
    "    ld.param.u64 %n, [padded]; mul.lo.s64 %n, %n, %bytes;\n"
    "    ld.param.u64 %to, [texels]; mad.lo.s64 %to, %i, %n, %to;\n"
    "    ld.param.u64 %c, [channels];\n"
    "channel:\n"
    "    ld.param.u64 %from, [array]; mad.lo.s64 %from, %at, %bytes, %from; mov.u64 %k, %bytes;\n"
    "part:\n"
    "    ld.global.u8 %byte, [%from]; st.global.u8 [%to], %byte;\n"
    "    add.s64 %from, %from, 1; add.s64 %to, %to, 1; add.s64 %k, %k, -1;\n"
    "    setp.gt.s64 %p, %k, 0; @%p bra part;\n"
    "    ld.param.u64 %t, [c_stride]; add.s64 %at, %at, %t; add.s64 %c, %c, -1;\n"
    "    setp.gt.s64 %p, %c, 0; @%p bra channel;\n"
    "done:\n"
    "    ret;\n"
    "}\n";
// clang-format on
