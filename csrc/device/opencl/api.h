// What the files of the OpenCL driver share. Without OpenCL's headers they are all empty, and
// absent.c stands in for them.
#pragma once

#include "device/driver.h"

#if __has_include(<CL/cl.h>) && !defined(HLC_WITHOUT_OPENCL)
#define HLC_HAS_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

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
// Whether `code` is CL_SUCCESS.
bool hlc_succeeds(cl_int code, const char *function, HlcComplaint *complaint);
#define CL(complaint, function, ...)                                                               \
    hlc_succeeds(hlc_cl.function(__VA_ARGS__), #function, complaint)

// devices.c

enum { HLC_POOL_SIZE = 256, HLC_LONGEST_TEXT = 256 };

typedef struct HlcOpenCLDevice {
    HlcDevice common;
    char name[HLC_LONGEST_TEXT], platform[HLC_LONGEST_TEXT], version[HLC_LONGEST_TEXT];
    cl_device_id id;
    bool rounds_division;
    bool is_nvidia; // Its driver has workarounds: see the preamble in csrc/opencl/kernels.c.
    cl_command_queue adopted_queue; // The caller's, or NULL.
    struct HlcOpenCLDevice *next_adopted;

    cl_context context; // These two are NULL until the device is opened.
    cl_command_queue queue;
    HlcBlock pool[HLC_POOL_SIZE]; // Oldest first.
    int pool_count;
    int64_t bytes_pooled;
} HlcOpenCLDevice;

static inline HlcOpenCLDevice *hlc_as_opencl(const HlcDevice *device) {
    return (HlcOpenCLDevice *)device;
}

// The rest of HlcDriver, from memory.c, kernels.c and images.c.

#define HLC_OPENCL(member) __typeof__(*hlc_opencl.member) hlc_opencl_##member
HLC_OPENCL(take_block);
HLC_OPENCL(return_block);
HLC_OPENCL(trim_pool);
HLC_OPENCL(borrow);
HLC_OPENCL(give_back);
HLC_OPENCL(transfer);
HLC_OPENCL(make_stage);
HLC_OPENCL(wait_for_stage);
HLC_OPENCL(build);
HLC_OPENCL(binary);
HLC_OPENCL(unload);
HLC_OPENCL(launch);
HLC_OPENCL(make_image);
HLC_OPENCL(drop_image);
HLC_OPENCL(copy_image);
extern const char hlc_opencl_mover[];

// samplers.c

// It needs the device's lock, and lasts until the device has been unlocked and has finished.
cl_sampler hlc_use_sampler(HlcDevice *device, int modes, HlcComplaint *complaint);

#endif
