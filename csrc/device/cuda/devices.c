// CUDA's library, its devices and its streams. We work in each device's primary context, which is
// the one that PyTorch, CuPy and JAX use.
#include <stdio.h>

#include "device/cuda/api.h"
#include "os/libraries.h"

HlcCuda hlc_cu;

bool hlc_cuda_succeeds(int code, const char *function, HlcComplaint *complaint) {
    if (code == 0) return true;
    const char *name = NULL;
    hlc_cu.GetErrorName(code, &name);
    return hlc_complain(complaint, "CUDA's cu%s failed with %s (%d).", function,
                        name ? name : "an unknown error", code);
}

static void note_fork(void) {
    hlc_cuda.is_forked = true;
}

static bool open_library(HlcComplaint *complaint) {
    const char *problem, *missing = NULL;
    void *library = hlc_open_library("libcuda.so.1", &problem);
    if (!library)
        return hlc_complain(
            complaint,
            "NVIDIA's driver is not installed (%s). The target \"host-cuda\" needs it, "
            "but no toolkit. The target \"host-simulator\" needs neither.",
            problem);
#define X(name, version, ...)                                                                      \
    if (!(hlc_cu.name = hlc_find_symbol(library, "cu" #name #version))) missing = #name;
    FOR_EACH_CUDA_FUNCTION(X)
#undef X
    return !missing ||
           hlc_complain(complaint,
                        "libcuda.so.1 has no cu%s. NVIDIA's driver 460 or later is needed.",
                        missing);
}

static bool describe(HlcCudaDevice *device, HlcComplaint *complaint) {
    HlcDeviceInfo *info = &device->common.info;
    *info = (HlcDeviceInfo){
        {device->name, .has_float64 = true, .has_atomics64 = true, .has_3d_image_writes = true},
        hlc_cuda.name,
        "gpu",
        "CUDA",
        device->version,
        .has_exact_floats = true};
    HlcLimits *limits = &info->limits;
    const struct {
        int attribute;
        int64_t *answer;
    } questions[] = {{CUDA_MOST_THREADS, &limits->threads},
                     {CUDA_MOST_THREADS_X, &limits->threads_along[0]},
                     {CUDA_MOST_THREADS_X + 1, &limits->threads_along[1]},
                     {CUDA_MOST_THREADS_X + 2, &limits->threads_along[2]},
                     {CUDA_MOST_SHARED_BYTES, &limits->local_bytes},
                     {CUDA_MULTIPROCESSORS, &limits->compute_units},
                     {CUDA_TEXTURE_2D_HEIGHT, &limits->image_side},
                     {CUDA_TEXTURE_3D_DEPTH, &limits->image_side_3d}};
    int answer, version;
    for (size_t i = 0; i < sizeof questions / sizeof *questions; i++) {
        if (!CU(complaint, DeviceGetAttribute, &answer, questions[i].attribute, device->id))
            return false;
        *questions[i].answer = answer;
    }
    size_t bytes;
    if (!CU(complaint, DeviceGetName, device->name, sizeof device->name, device->id) ||
        !CU(complaint, DeviceGetAttribute, &device->generation, CUDA_CAPABILITY_MAJOR,
            device->id) ||
        !CU(complaint, DeviceTotalMem, &bytes, device->id) ||
        !CU(complaint, DriverGetVersion, &version))
        return false;
    limits->allocation_bytes = info->memory_bytes = (int64_t)bytes;
    limits->local_bytes -= 256; // For what aligns each pool of a size that only the launch knows.
    (void)snprintf(device->version, sizeof device->version, "%d.%d", version / 1000,
                   version % 1000 / 10);
    return true;
}

static bool list_devices(HlcComplaint *complaint) {
    if (!open_library(complaint)) return false;
    int code = hlc_cu.Init(0), count;
    if (code == CUDA_NO_DEVICE) return true;
    if (!hlc_cuda_succeeds(code, "Init", complaint) || !CU(complaint, DeviceGetCount, &count))
        return false;
    pthread_atfork(NULL, NULL, note_fork);
    for (int i = 0; i < count && i < HLC_MOST_DEVICES; i++) {
        if (hlc_cuda.devices[i]) continue; // From a try that failed further on.
        HlcCudaDevice *device = hlc_host_memory(sizeof *device, complaint);
        if (!device || !CU(complaint, DeviceGet, &device->id, i) || !describe(device, complaint)) {
            free(device);
            return false;
        }
        device->common.driver = &hlc_cuda;
        pthread_mutex_init(&device->common.mutex, NULL);
        hlc_cuda.devices[i] = &device->common;
    }
    return true;
}

static bool enter(HlcDevice *device, HlcComplaint *complaint) {
    return CU(complaint, CtxPushCurrent, hlc_as_cuda(device)->context);
}

static void leave(void) {
    hlc_cu.CtxPopCurrent(&(void *){NULL});
}

// Past its threshold, a pool gives memory back whenever anything waits for the device. The driver
// also takes back what is unused in it if another library's allocation would otherwise fail.
static bool make_pool(HlcCudaDevice *device, HlcComplaint *complaint) {
    enum { POOLED_SHARE = 16 };
    CudaPoolSettings settings = {.is_pinned = true, .is_on_device = true, .device = device->id};
    uint64_t threshold = (uint64_t)device->common.info.memory_bytes / POOLED_SHARE;
    return (device->pool || CU(complaint, MemPoolCreate, &device->pool, &settings)) &&
           CU(complaint, MemPoolSetAttribute, device->pool, CUDA_POOL_THRESHOLD, &threshold);
}

static bool open_device(HlcDevice *common, HlcComplaint *complaint) {
    enum { VOLTA = 7 };
    HlcCudaDevice *device = hlc_as_cuda(common);
    if (device->generation < VOLTA)
        return hlc_complain(
            complaint,
            "%s is too old for the target \"host-cuda\", which needs compute capability "
            "7.0. Use \"host-opencl\".",
            device->name);
    if (!(device->context || CU(complaint, DevicePrimaryCtxRetain, &device->context, device->id)) ||
        !enter(common, complaint))
        return false;
    bool succeeded = make_pool(device, complaint) &&
                     CU(complaint, EventCreate, &device->event, CUDA_EVENT_UNTIMED);
    leave();
    return succeeded;
}

static bool finish(HlcDevice *device, HlcComplaint *complaint) {
    (void)device;
    return hlc_cuda_succeeds(hlc_cu.CtxSynchronize(), "CtxSynchronize", complaint);
}

static bool order(HlcDevice *device, void *earlier, void *later, HlcComplaint *complaint) {
    void *event = hlc_as_cuda(device)->event;
    return CU(complaint, EventRecord, event, earlier) &&
           CU(complaint, StreamWaitEvent, later, event, 0);
}

bool hlc_check_not_capturing(HlcDevice *device, const char *action, HlcComplaint *complaint) {
    int is_capturing;
    return CU(complaint, StreamIsCapturing, device->queue, &is_capturing) &&
           (!is_capturing || hlc_complain(complaint, "A CUDA graph cannot capture %s.", action));
}

HlcMark *hlc_mark_stream(HlcDevice *device, void *stream, HlcComplaint *complaint) {
    if (!hlc_enter_device(device, complaint)) return NULL;
    void *event = NULL;
    if (CU(complaint, EventCreate, &event, CUDA_EVENT_UNTIMED | CUDA_EVENT_BLOCKS) &&
        !CU(complaint, EventRecord, event, stream)) {
        hlc_cu.EventDestroy(event);
        event = NULL;
    }
    hlc_leave_device(device);
    return event;
}

// Waiting fails only once nothing more will run.
void hlc_wait_for_mark(HlcDevice *device, HlcMark *mark) {
    HlcComplaint ignored;
    if (!hlc_enter_device(device, &ignored)) return;
    hlc_cu.EventSynchronize(mark);
    hlc_cu.EventDestroy(mark);
    hlc_leave_device(device);
}

HlcDriver hlc_cuda = {
    .list = list_devices,
    .name = "CUDA",
    .if_none = "There is no CUDA device. Look at nvidia-smi, and at CUDA_VISIBLE_DEVICES.",
    .open = open_device,
    .enter = enter,
    .leave = leave,
    .finish = finish,
    .order = order,
    .unstaged_bytes = 64 << 10, // The driver puts so many in the stream itself, and does not wait.
    .take_block = hlc_cuda_take_block,
    .return_block = hlc_cuda_return_block,
    .trim_pool = hlc_cuda_trim_pool,
    .transfer = hlc_cuda_transfer,
    .make_stage = hlc_cuda_make_stage,
    .wait_for_stage = hlc_cuda_wait_for_stage,
    .build = hlc_cuda_build,
    .binary = hlc_cuda_binary,
    .unload = hlc_cuda_unload,
    .launch = hlc_cuda_launch,
    .make_image = hlc_cuda_make_image,
    .drop_image = hlc_cuda_drop_image,
    .copy_image = hlc_cuda_copy_image,
    .mover = hlc_cuda_mover,
};
