// As much of CUDA's driver interface as we use, so that building needs no toolkit; and what the
// files of the CUDA driver share. tests/cuda checks these declarations against cuda.h, where there
// is one.
#pragma once

#include "device/driver.h"

// Contexts, streams and other objects are pointers. So, here, is an address on a device.

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NO_DEVICE = 100,

    CUDA_MOST_THREADS = 1,
    CUDA_MOST_THREADS_X = 2, // And then y and z.
    CUDA_MULTIPROCESSORS = 16,
    CUDA_TEXTURE_2D_HEIGHT = 23,
    CUDA_TEXTURE_3D_DEPTH = 26,
    CUDA_CAPABILITY_MAJOR = 75,
    CUDA_MOST_SHARED_BYTES = 97,

    CUDA_KERNEL_SHARED_BYTES = 8,
    CUDA_POOL_THRESHOLD = 4,
    CUDA_POOL_RESERVED = 5,
    CUDA_EVENT_BLOCKS = 1,
    CUDA_EVENT_UNTIMED = 2,
    CUDA_ERROR_LOG = 5,
    CUDA_ERROR_LOG_BYTES = 6,
    CUDA_INPUT_PTX = 1,

    CUDA_IN_DEVICE = 2,
    CUDA_IN_ARRAY = 3,
    CUDA_READ_AS_INTEGER = 1,
    CUDA_NORMALIZED = 2,
};

typedef enum CudaFormat {
    CUDA_UINT8 = 1,
    CUDA_UINT16,
    CUDA_UINT32,
    CUDA_INT8 = 8,
    CUDA_INT16,
    CUDA_INT32,
    CUDA_FLOAT16 = 16,
    CUDA_FLOAT32 = 32,
} CudaFormat;

typedef enum CudaAddressing { CUDA_WRAP, CUDA_CLAMP, CUDA_MIRROR, CUDA_BORDER } CudaAddressing;

typedef struct CudaPoolSettings {
    int is_pinned, handle_types, is_on_device, device;
    char reserved[72];
} CudaPoolSettings;

typedef struct CudaArrayShape {
    size_t extents[3]; // 0 for a dimension that it lacks.
    CudaFormat format;
    unsigned channels, flags;
} CudaArrayShape;

typedef struct CudaCopySide {
    size_t corner[3], level;
    int place;
    void *host, *device, *array, *reserved;
    size_t row_bytes, rows;
} CudaCopySide;

typedef struct CudaCopy {
    CudaCopySide from, to;
    size_t row_bytes, rows, layers;
} CudaCopy;

typedef struct CudaResource {
    int kind; // 0 for an array.
    void *array;
    char reserved[120];
    unsigned flags;
} CudaResource;

typedef struct CudaTexture {
    CudaAddressing addressing[3];
    int is_linear;
    unsigned flags;
    char reserved[84];
} CudaTexture;

// Each one's name, the suffix of the version that we mean, and its parameters.
// clang-format off
#define FOR_EACH_CUDA_FUNCTION(X)                                                                  \
    X(Init, , unsigned)                                                                            \
    X(GetErrorName, , int, const char **)                                                          \
    X(DriverGetVersion, , int *)                                                                   \
    X(DeviceGetCount, , int *)                                                                     \
    X(DeviceGet, , int *, int)                                                                     \
    X(DeviceGetName, , char *, int, int)                                                           \
    X(DeviceGetAttribute, , int *, int, int)                                                       \
    X(DeviceTotalMem, _v2, size_t *, int)                                                          \
    X(DevicePrimaryCtxRetain, , void **, int)                                                      \
    X(CtxPushCurrent, _v2, void *)                                                                 \
    X(CtxPopCurrent, _v2, void **)                                                                 \
    X(CtxSynchronize, , void)                                                                      \
    X(StreamSynchronize, , void *)                                                                 \
    X(StreamIsCapturing, , void *, int *)                                                          \
    X(StreamWaitEvent, , void *, void *, unsigned)                                                 \
    X(EventCreate, , void **, unsigned)                                                            \
    X(EventRecord, , void *, void *)                                                               \
    X(EventQuery, , void *)                                                                        \
    X(EventSynchronize, , void *)                                                                  \
    X(EventDestroy, _v2, void *)                                                                   \
    X(MemPoolCreate, , void **, const CudaPoolSettings *)                                          \
    X(MemPoolSetAttribute, , void *, int, uint64_t *)                                              \
    X(MemPoolGetAttribute, , void *, int, uint64_t *)                                              \
    X(MemPoolTrimTo, , void *, size_t)                                                             \
    X(MemAllocFromPoolAsync, , void **, size_t, void *, void *)                                    \
    X(MemFreeAsync, , void *, void *)                                                              \
    X(MemHostAlloc, , void **, size_t, unsigned)                                                   \
    X(MemcpyHtoDAsync, _v2, void *, const void *, size_t, void *)                                  \
    X(MemcpyDtoHAsync, _v2, void *, void *, size_t, void *)                                        \
    X(LinkCreate, _v2, unsigned, int *, void **, void **)                                          \
    X(LinkAddData, _v2, void *, int, const void *, size_t, const char *, unsigned, int *, void **) \
    X(LinkComplete, , void *, void **, size_t *)                                                   \
    X(LinkDestroy, , void *)                                                                       \
    X(ModuleLoadData, , void **, const void *)                                                     \
    X(ModuleGetFunction, , void **, void *, const char *)                                          \
    X(ModuleUnload, , void *)                                                                      \
    X(FuncSetAttribute, , void *, int, int)                                                        \
    X(LaunchKernel, , void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, void *, void **, void **)                                                          \
    X(Array3DCreate, _v2, void **, const CudaArrayShape *)                                         \
    X(ArrayDestroy, , void *)                                                                      \
    X(Memcpy3DAsync, _v2, const CudaCopy *, void *)                                                \
    X(TexObjectCreate, , uint64_t *, const CudaResource *, const CudaTexture *, const void *)      \
    X(TexObjectDestroy, , uint64_t)
// clang-format on

typedef struct HlcCuda {
#define X(name, version, ...) int (*(name))(__VA_ARGS__);
    FOR_EACH_CUDA_FUNCTION(X)
#undef X
} HlcCuda;

// devices.c

// Filled in when the devices are listed.
extern HlcCuda hlc_cu;

// Whether `code` is 0.
bool hlc_cuda_succeeds(int code, const char *function, HlcComplaint *complaint);
#define CU(complaint, function, ...)                                                               \
    hlc_cuda_succeeds(hlc_cu.function(__VA_ARGS__), #function, complaint)

typedef struct HlcCudaDevice {
    HlcDevice common;
    char name[256], version[32];
    int id, generation;

    void *context, *pool;
    void *event;                  // For ordering streams, which take its state at the time.
    struct HlcCudaImage *dropped; // Those that may still be in use.
} HlcCudaDevice;

static inline HlcCudaDevice *hlc_as_cuda(const HlcDevice *device) {
    return (HlcCudaDevice *)device;
}

// False, having complained, if the device's queue is being captured in a graph.
bool hlc_check_not_capturing(HlcDevice *device, const char *action, HlcComplaint *complaint);

// The rest of HlcDriver, from memory.c, kernels.c and textures.c.

#define HLC_CUDA(member) __typeof__(*hlc_cuda.member) hlc_cuda_##member
HLC_CUDA(take_block);
HLC_CUDA(return_block);
HLC_CUDA(trim_pool);
HLC_CUDA(transfer);
HLC_CUDA(make_stage);
HLC_CUDA(wait_for_stage);
HLC_CUDA(build);
HLC_CUDA(binary);
HLC_CUDA(unload);
HLC_CUDA(launch);
HLC_CUDA(make_image);
HLC_CUDA(drop_image);
HLC_CUDA(copy_image);
extern const char hlc_cuda_mover[];

// textures.c

// Of an image, with a sampler's modes or HLC_NO_SAMPLER.
bool hlc_use_texture(void *handle, int modes, uint64_t *texture, HlcComplaint *complaint);
// Frees the images that have been dropped and are no longer in use.
void hlc_sweep_images(HlcCudaDevice *device);
