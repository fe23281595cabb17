// OpenCL's buffers, and transfers to and from them.
//
// Allocating takes a driver a hundred times as long as a launch, so blocks that are done with wait
// in a pool, up to a share of the device's memory.
#include "device/opencl/api.h"

#ifdef HLC_HAS_OPENCL
#include <inttypes.h>
#include <string.h>

enum { POOLED_SHARE = 4 };

static HlcBlock remove_from_pool(HlcOpenCLDevice *device, int position) {
    HlcBlock block = device->pool[position];
    memmove(&device->pool[position], &device->pool[position + 1],
            (size_t)(--device->pool_count - position) * sizeof block);
    device->bytes_pooled -= (int64_t)block.bytes;
    return block;
}

// Releasing fails only for an object that is not one.
static void shrink_pool(HlcOpenCLDevice *device, int64_t bytes, int count) {
    while (device->pool_count && (device->bytes_pooled > bytes || device->pool_count > count))
        hlc_cl.ReleaseMemObject(remove_from_pool(device, 0).memory);
}

// A driver may put off allocating, and then fail at a launch or abort, so the total is checked too.
static bool create_block(HlcDevice *device, const char *name, HlcBlock *block,
                         HlcComplaint *complaint) {
    int64_t spare = device->info.memory_bytes - device->usage.bytes_in_use - (int64_t)block->bytes;
    if (spare < 0)
        return hlc_complain(
            complaint,
            "%s needs %zu bytes, but %" PRId64 " of the %" PRId64 " that %s has are "
            "in use. Drop other Buffers, or compute it a tile at a time, with compute_at.",
            name, block->bytes, device->usage.bytes_in_use, device->info.memory_bytes,
            device->info.limits.name);
    shrink_pool(hlc_as_opencl(device), spare / 2, HLC_POOL_SIZE);
    cl_int code;
    block->memory = hlc_cl.CreateBuffer(hlc_as_opencl(device)->context, CL_MEM_READ_WRITE,
                                        block->bytes, NULL, &code);
    return hlc_succeeds(code, "CreateBuffer", complaint);
}

bool hlc_opencl_take_block(HlcDevice *common, HlcBlock *block, const char *name,
                           HlcComplaint *complaint) {
    HlcOpenCLDevice *device = hlc_as_opencl(common);
    size_t bytes = block->bytes;
    int best = -1;
    for (int i = 0; i < device->pool_count; i++) {
        size_t size = device->pool[i].bytes;
        if (size >= bytes && size <= bytes + bytes / 4 &&
            (best < 0 || size <= device->pool[best].bytes))
            best = i;
    }
    if (best < 0) return create_block(common, name, block, complaint);
    *block = remove_from_pool(device, best);
    return true;
}

void hlc_opencl_return_block(HlcDevice *common, HlcBlock block) {
    HlcOpenCLDevice *device = hlc_as_opencl(common);
    device->bytes_pooled += (int64_t)block.bytes;
    device->pool[device->pool_count++] = block;
    shrink_pool(device, common->info.memory_bytes / POOLED_SHARE, HLC_POOL_SIZE - 1);
}

int64_t hlc_opencl_trim_pool(HlcDevice *device, int64_t most) {
    shrink_pool(hlc_as_opencl(device), most, HLC_POOL_SIZE);
    return hlc_as_opencl(device)->bytes_pooled;
}

void *hlc_opencl_borrow(const HlcMirror *mirror, HlcComplaint *complaint) {
    cl_int code;
    cl_mem_flags access = mirror->is_read_only ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    cl_mem memory =
        hlc_cl.CreateBuffer(hlc_as_opencl(mirror->device)->context, access | CL_MEM_USE_HOST_PTR,
                            mirror->bytes, mirror->host, &code);
    return hlc_succeeds(code, "CreateBuffer", complaint) ? memory : NULL;
}

bool hlc_opencl_give_back(void *borrowed, HlcComplaint *complaint) {
    return CL(complaint, ReleaseMemObject, borrowed);
}

bool hlc_opencl_transfer(HlcDevice *device, HlcTransfer transfer, HlcComplaint *complaint) {
    cl_command_queue queue = hlc_as_opencl(device)->queue;
    cl_event event = NULL, *wanted = transfer.stage ? &event : NULL;
    bool succeeded = transfer.destination == HLC_DEVICE
                         ? CL(complaint, EnqueueWriteBuffer, queue, transfer.memory, !wanted,
                              transfer.offset, transfer.bytes, transfer.host, 0, NULL, wanted)
                         : CL(complaint, EnqueueReadBuffer, queue, transfer.memory, !wanted,
                              transfer.offset, transfer.bytes, transfer.host, 0, NULL, wanted);
    if (!succeeded || !wanted) return succeeded;
    transfer.stage->event = event;
    return CL(complaint, Flush, queue);
}

// It stays mapped.
bool hlc_opencl_make_stage(HlcDevice *common, HlcStage *stage, size_t bytes,
                           HlcComplaint *complaint) {
    HlcOpenCLDevice *device = hlc_as_opencl(common);
    cl_int code;
    cl_mem pinned = hlc_cl.CreateBuffer(device->context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &code);
    if (!hlc_succeeds(code, "CreateBuffer", complaint)) return false;
    stage->bytes = hlc_cl.EnqueueMapBuffer(
        device->queue, pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &code);
    if (hlc_succeeds(code, "EnqueueMapBuffer", complaint)) return true;
    hlc_cl.ReleaseMemObject(pinned);
    return false;
}

bool hlc_opencl_wait_for_stage(HlcStage *stage, HlcComplaint *complaint) {
    cl_event event = stage->event;
    if (!event) return true;
    stage->event = NULL;
    bool succeeded = CL(complaint, WaitForEvents, 1, &event);
    return CL(complaint, ReleaseEvent, event) && succeeded;
}

#endif
