// Listing, describing and adopting OpenCL's devices.
#include "device/opencl/api.h"

#ifdef HLC_HAS_OPENCL
#include <string.h>

enum { MOST_PLATFORMS = 16, NO_PLATFORM = -1001 };

#define ASK(id, question, answer)                                                                  \
    CL(complaint, GetDeviceInfo, id, question, sizeof(answer), &(answer), NULL)

static bool ask_extensions(cl_device_id id, HlcLimits *limits, HlcComplaint *complaint) {
    size_t size;
    if (!CL(complaint, GetDeviceInfo, id, CL_DEVICE_EXTENSIONS, 0, NULL, &size)) return false;
    char *names = calloc(size + 1, 1);
    if (!names) return hlc_complain(complaint, "Ran out of memory while listing devices.");
    bool succeeded = CL(complaint, GetDeviceInfo, id, CL_DEVICE_EXTENSIONS, size, names, NULL);
    limits->has_float64 = strstr(names, "cl_khr_fp64");
    limits->has_atomics64 = strstr(names, "cl_khr_int64_base_atomics");
    limits->has_3d_image_writes = strstr(names, "cl_khr_3d_image_writes");
    free(names);
    return succeeded;
}

// The least of the limits along each dimension.
static bool ask_image_sides(cl_device_id id, HlcLimits *limits, HlcComplaint *complaint) {
    static const cl_device_info questions[] = {
        CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_WIDTH,
        CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH};
    cl_bool has_images;
    if (!ASK(id, CL_DEVICE_IMAGE_SUPPORT, has_images)) return false;
    for (size_t i = 0, side; has_images && i < sizeof questions / sizeof *questions; i++) {
        int64_t *least = i < 2 ? &limits->image_side : &limits->image_side_3d;
        if (!ASK(id, questions[i], side)) return false;
        if (*least == 0 || (int64_t)side < *least) *least = (int64_t)side;
    }
    return true;
}

static bool ask_limits(cl_device_id id, HlcLimits *limits, HlcComplaint *complaint) {
    size_t threads, along[16];
    cl_ulong local_bytes, allocation_bytes;
    cl_uint units;
    if (!ASK(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, threads) ||
        !ASK(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, along) ||
        !ASK(id, CL_DEVICE_LOCAL_MEM_SIZE, local_bytes) ||
        !ASK(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, allocation_bytes) ||
        !ASK(id, CL_DEVICE_MAX_COMPUTE_UNITS, units))
        return false;
    limits->threads = (int64_t)threads;
    for (int d = 0; d < 3; d++)
        limits->threads_along[d] = (int64_t)along[d];
    limits->local_bytes = (int64_t)local_bytes;
    limits->allocation_bytes = (int64_t)allocation_bytes;
    limits->compute_units = units;
    return ask_extensions(id, limits, complaint) && ask_image_sides(id, limits, complaint);
}

static bool describe(HlcOpenCLDevice *record, cl_device_id id, HlcComplaint *complaint) {
    HlcDeviceInfo *info = &record->common.info;
    cl_platform_id platform;
    cl_device_type type;
    cl_ulong memory_bytes;
    cl_bool is_unified;
    cl_device_fp_config floats;
    if (!ask_limits(id, &info->limits, complaint) || !ASK(id, CL_DEVICE_NAME, record->name) ||
        !ASK(id, CL_DRIVER_VERSION, record->version) || !ASK(id, CL_DEVICE_TYPE, type) ||
        !ASK(id, CL_DEVICE_GLOBAL_MEM_SIZE, memory_bytes) ||
        !ASK(id, CL_DEVICE_HOST_UNIFIED_MEMORY, is_unified) ||
        !ASK(id, CL_DEVICE_SINGLE_FP_CONFIG, floats) ||
        !CL(complaint, GetDeviceInfo, id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
            (void *)&platform, NULL) ||
        !CL(complaint, GetPlatformInfo, platform, CL_PLATFORM_NAME, HLC_LONGEST_TEXT,
            record->platform, NULL))
        return false;
    info->limits.name = record->name;
    info->api = hlc_opencl.name;
    info->platform = record->platform;
    record->is_nvidia = strstr(record->platform, "NVIDIA") != NULL;
    info->driver = record->version;
    info->kind = type & CL_DEVICE_TYPE_GPU ? "gpu" : type & CL_DEVICE_TYPE_CPU ? "cpu" : "other";
    info->memory_bytes = (int64_t)memory_bytes;
    info->shares_host_memory = is_unified;
    record->rounds_division = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    info->has_exact_floats = record->rounds_division && (floats & CL_FP_DENORM);
    return true;
}

static HlcOpenCLDevice *new_device(cl_device_id id, HlcComplaint *complaint) {
    HlcOpenCLDevice *record = calloc(1, sizeof *record);
    if (!record) hlc_complain(complaint, "Ran out of memory while listing devices.");
    if (!record || !describe(record, id, complaint)) {
        free(record);
        return NULL;
    }
    record->id = id;
    record->common.driver = &hlc_opencl;
    pthread_mutex_init(&record->common.mutex, NULL);
    return record;
}

// Khronos's loader cuts OCL_ICD_FILENAMES at each colon as it reads it, in the environment itself,
// so that processes started later would find only the first driver.
static cl_int list_platforms(cl_platform_id *platforms, cl_uint *count) {
    char *drivers = getenv("OCL_ICD_FILENAMES");
    size_t length = drivers ? strlen(drivers) : 0;
    cl_int code = hlc_cl.GetPlatformIDs(MOST_PLATFORMS, platforms, count);
    for (size_t i = 0; i < length; i++)
        if (!drivers[i]) drivers[i] = ':';
    return code;
}

// A platform that fails hides no other's devices, and is complained of only if there are none.
static bool list_devices(HlcComplaint *complaint) {
    if (!hlc_open_loader(complaint)) return false;
    HlcDevice **listed = hlc_opencl.devices;
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    cl_int code = list_platforms(platforms, &platform_count);
    if (code != NO_PLATFORM && !hlc_succeeds(code, "GetPlatformIDs", complaint)) return false;
    int count = 0, gpu_count = 0;
    bool is_sound = true;
    for (cl_uint p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
        cl_device_id ids[HLC_MOST_DEVICES];
        cl_uint id_count = 0;
        code =
            hlc_cl.GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, HLC_MOST_DEVICES, ids, &id_count);
        is_sound &= code == CL_DEVICE_NOT_FOUND || hlc_succeeds(code, "GetDeviceIDs", complaint);
        for (cl_uint i = 0; code == CL_SUCCESS && i < id_count && count < HLC_MOST_DEVICES; i++) {
            HlcOpenCLDevice *device = new_device(ids[i], complaint);
            is_sound &= device != NULL;
            if (!device) continue;
            int at = strcmp(device->common.info.kind, "gpu") == 0 ? gpu_count++ : count;
            for (int k = count++; k > at; k--)
                listed[k] = listed[k - 1];
            listed[at] = &device->common;
        }
    }
    return count > 0 || is_sound;
}

// Finds the queue's context and device; or with no queue, the context's first device.
static bool identify(cl_command_queue queue, cl_context *context, cl_device_id *id,
                     HlcComplaint *complaint) {
    if (!queue) {
        cl_device_id ids[HLC_MOST_DEVICES] = {0};
        bool succeeded = CL(complaint, GetContextInfo, *context, CL_CONTEXT_DEVICES, sizeof ids,
                            (void *)ids, NULL);
        *id = ids[0];
        return succeeded;
    }
    cl_command_queue_properties properties;
    if (!CL(complaint, GetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
            (void *)context, NULL) ||
        !CL(complaint, GetCommandQueueInfo, queue, CL_QUEUE_DEVICE, sizeof(cl_device_id),
            (void *)id, NULL) ||
        !CL(complaint, GetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, sizeof properties,
            &properties, NULL))
        return false;
    return !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) ||
           hlc_complain(complaint,
                        "An out-of-order queue cannot be adopted. Make an ordinary one.");
}

static HlcOpenCLDevice *adopt(cl_context context, cl_command_queue queue, HlcComplaint *complaint) {
    static HlcOpenCLDevice *adopted;
    for (HlcOpenCLDevice *device = adopted; device; device = device->next_adopted)
        if (queue ? device->adopted_queue == queue
                  : !device->adopted_queue && device->context == context)
            return device;
    cl_device_id id;
    if (!identify(queue, &context, &id, complaint) || !CL(complaint, RetainContext, context) ||
        (queue && !CL(complaint, RetainCommandQueue, queue)))
        return NULL;
    HlcOpenCLDevice *device = new_device(id, complaint);
    if (!device) return NULL;
    device->context = context;
    device->queue = device->adopted_queue = queue;
    device->next_adopted = adopted;
    return adopted = device;
}

HlcDevice *hlc_adopt_device(void *context, void *queue, HlcComplaint *complaint) {
    static pthread_mutex_t adopting = PTHREAD_MUTEX_INITIALIZER;
    if (!hlc_open_loader(complaint)) return NULL;
    pthread_mutex_lock(&adopting);
    HlcOpenCLDevice *device = adopt(context, queue, complaint);
    pthread_mutex_unlock(&adopting);
    return device ? &device->common : NULL;
}

static bool open_device(HlcDevice *common, HlcComplaint *complaint) {
    HlcOpenCLDevice *device = hlc_as_opencl(common);
    if (device->queue) return true;
    cl_int code = CL_SUCCESS;
    if (!device->context)
        device->context = hlc_cl.CreateContext(NULL, 1, &device->id, NULL, NULL, &code);
    if (!hlc_succeeds(code, "CreateContext", complaint)) return false;
    device->queue = hlc_cl.CreateCommandQueue(device->context, device->id, 0, &code);
    return hlc_succeeds(code, "CreateCommandQueue", complaint);
}

static bool finish(HlcDevice *device, HlcComplaint *complaint) {
    return CL(complaint, Finish, hlc_as_opencl(device)->queue);
}

static bool flush(HlcDevice *device, HlcComplaint *complaint) {
    return CL(complaint, Flush, hlc_as_opencl(device)->queue);
}

HlcDriver hlc_opencl = {
    .list = list_devices,
    .name = "OpenCL",
    .if_none =
        "There is no OpenCL device. Install your GPU's driver, or pocl-opencl-icd to use the "
        "CPU. The target \"host-simulator\" needs neither.",
    .open = open_device,
    .finish = finish,
    .flush = flush,
    .take_block = hlc_opencl_take_block,
    .return_block = hlc_opencl_return_block,
    .trim_pool = hlc_opencl_trim_pool,
    .borrow = hlc_opencl_borrow,
    .give_back = hlc_opencl_give_back,
    .transfer = hlc_opencl_transfer,
    .make_stage = hlc_opencl_make_stage,
    .wait_for_stage = hlc_opencl_wait_for_stage,
    .build = hlc_opencl_build,
    .binary = hlc_opencl_binary,
    .unload = hlc_opencl_unload,
    .launch = hlc_opencl_launch,
    .make_image = hlc_opencl_make_image,
    .drop_image = hlc_opencl_drop_image,
    .copy_image = hlc_opencl_copy_image,
    .mover = hlc_opencl_mover,
};

#endif
