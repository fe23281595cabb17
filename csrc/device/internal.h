// What the files of the device runtime share. Without OpenCL's headers they are all empty, and
// absent.c stands in for them.
#pragma once

#include "device/device.h"
#include "runtime/images.h"

#if __has_include(<CL/cl.h>) && !defined(HLC_WITHOUT_OPENCL)
#define HLC_HAS_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdlib.h>

// Zeroed memory on the host, to be freed by the caller; or NULL, having complained.
static inline void *hlc_host_memory(size_t bytes, HlcComplaint *complaint) {
    void *memory = calloc(1, bytes);
    if (!memory) hlc_complain(complaint, "Ran out of memory on the host.");
    return memory;
}

// loader.c

// clang-format off
#define FOR_EACH_OPENCL_FUNCTION(X)                                                                \
    X(GetPlatformIDs) X(GetPlatformInfo) X(GetDeviceIDs) X(GetDeviceInfo) X(CreateContext)         \
    X(RetainContext) X(GetContextInfo) X(CreateCommandQueue) X(RetainCommandQueue)                 \
    X(GetCommandQueueInfo) X(Flush) X(Finish) X(CreateBuffer) X(ReleaseMemObject)                  \
    X(EnqueueReadBuffer) X(EnqueueWriteBuffer) X(EnqueueMapBuffer) X(WaitForEvents)                \
    X(ReleaseEvent) X(CreateProgramWithSource) X(CreateProgramWithBinary) X(BuildProgram)          \
    X(GetProgramInfo) X(GetProgramBuildInfo) X(ReleaseProgram) X(CreateKernel) X(SetKernelArg)     \
    X(CreateImage) X(GetSupportedImageFormats) X(EnqueueCopyBufferToImage) X(CreateSampler)        \
    X(EnqueueCopyImageToBuffer) X(GetSamplerInfo) X(RetainSampler) X(ReleaseSampler)               \
    X(ReleaseKernel) X(EnqueueNDRangeKernel)
// clang-format on

typedef struct HlcOpenCL {
#define X(name) __typeof__(cl##name) *(name);
    FOR_EACH_OPENCL_FUNCTION(X)
#undef X
} HlcOpenCL;

// Filled in by `hlc_open_loader`.
extern HlcOpenCL hlc_cl;

bool hlc_open_loader(HlcComplaint *complaint);
// False in the child of a fork, where any call into a driver may hang. `complaint` may be NULL.
bool hlc_can_call_driver(HlcComplaint *complaint);
// Whether `code` is CL_SUCCESS.
bool hlc_succeeds(cl_int code, const char *function, HlcComplaint *complaint);
#define CL(complaint, function, ...)                                                               \
    hlc_succeeds(hlc_cl.function(__VA_ARGS__), #function, complaint)

// devices.c

typedef struct HlcBlock {
    cl_mem memory; // NULL for none.
    size_t bytes;
} HlcBlock;

// Pinned memory that a transfer passes through, and the last command that used it, or NULL.
typedef struct HlcStage {
    char *bytes;
    cl_event event;
} HlcStage;

enum { HLC_POOL_SIZE = 256, HLC_STAGE_COUNT = 2 };

struct HlcDevice {
    HlcDeviceInfo info;
    cl_device_id id;
    bool rounds_division;
    cl_command_queue adopted_queue; // The caller's, or NULL.
    HlcDevice *next_adopted;

    // It guards the rest, the device's mirrors, and its kernels' arguments. The one queue runs
    // commands in order, so memory may be reused as soon as its last command is queued.
    pthread_mutex_t mutex;
    cl_context context; // These two are NULL until the device is first locked.
    cl_command_queue queue;
    bool forces_copies;
    HlcBlock pool[HLC_POOL_SIZE]; // Oldest first.
    int pool_count, next_stage;
    HlcStage stages[HLC_STAGE_COUNT];
    HlcDeviceUsage usage;
    HlcMirror *borrowers;
    HlcProgram *mover; // For images.c, once it has been needed.
};

bool hlc_lock_device(HlcDevice *device, HlcComplaint *complaint);
void hlc_unlock_device(HlcDevice *device);

static inline bool hlc_shares_memory(const HlcDevice *device) {
    return device->info.shares_host_memory && !device->forces_copies;
}

// The rest need the device's lock.

// memory.c. `name` is that of what needs the memory.

bool hlc_take_block(HlcDevice *device, size_t bytes, const char *name, HlcBlock *block,
                    HlcComplaint *complaint);
void hlc_return_block(HlcDevice *device, HlcBlock *block);

typedef struct HlcImage HlcImage;

struct HlcMirror {
    HlcDevice *device;
    const char *name;
    HlcBlock block;
    char *host; // NULL if it has no such side.
    size_t bytes;
    size_t lead;               // Where in the block they begin.
    const HlcBuffer *elements; // If not NULL, the bytes between these are others' on the host.
    bool may_borrow, borrows;  // The block may be, or is, the host's own memory.
    HlcMirror *next_borrower;
    bool is_exposed, is_read_only;
    _Atomic HlcSide newer;
    HlcImage *images, *newest_image; // The second is NULL unless it is newer than the block.
};

// As `hlc_mirror_use`. It gets its block when the device first needs it.
bool hlc_update_mirror(HlcMirror *mirror, HlcSide side, bool writes, HlcComplaint *complaint);
bool hlc_close_mirror(HlcMirror *mirror, HlcComplaint *complaint);

// transfers.c. The host's side is free for other uses as soon as they return.

bool hlc_upload(HlcMirror *mirror, HlcComplaint *complaint);
bool hlc_download(HlcMirror *mirror, HlcComplaint *complaint);

// images.c and samplers.c

// Before the mirror's own memory is used.
bool hlc_leave_images(HlcMirror *mirror, bool writes, HlcComplaint *complaint);
void hlc_drop_images(HlcMirror *mirror);
// It lasts until the device has been unlocked and has finished.
cl_sampler hlc_use_sampler(HlcDevice *device, int modes, HlcComplaint *complaint);

// programs.c

// `hlc_program_new`, for a device that has been locked, now or before.
HlcProgram *hlc_build_program(HlcDevice *device, const HlcModule *module, const void *code,
                              size_t size, bool is_binary, HlcComplaint *complaint);

struct HlcProgram {
    HlcDevice *device;
    const HlcModule *module;
    cl_program program;
    cl_kernel kernels[];
};

#endif
