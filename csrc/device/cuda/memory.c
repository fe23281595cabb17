// CUDA's memory, and transfers to and from it.
//
// Blocks are taken and returned in the order of a stream, from a pool that the driver keeps. So
// runs on different streams never share one too soon, and a graph can capture them.
#include <string.h>

#include "device/cuda/api.h"

bool hlc_cuda_take_block(HlcDevice *device, HlcBlock *block, const char *name,
                         HlcComplaint *complaint) {
    int code = hlc_cu.MemAllocFromPoolAsync(&block->memory, block->bytes, hlc_as_cuda(device)->pool,
                                            device->queue);
    if (code != CUDA_OUT_OF_MEMORY)
        return hlc_cuda_succeeds(code, "MemAllocFromPoolAsync", complaint);
    return hlc_complain(
        complaint,
        "%s needs %zu bytes, which %s does not have free. Drop other arrays, have "
        "their library give back its spare memory (torch.cuda.empty_cache), or compute "
        "it a tile at a time, with compute_at.",
        name, block->bytes, device->info.limits.name);
}

void hlc_cuda_return_block(HlcDevice *device, HlcBlock block) {
    hlc_cu.MemFreeAsync(block.memory, device->queue);
}

// A block is spare only once its stream is known to have passed its return.
int64_t hlc_cuda_trim_pool(HlcDevice *common, int64_t most) {
    HlcCudaDevice *device = hlc_as_cuda(common);
    if (most < INT64_MAX) {
        hlc_cu.CtxSynchronize();
        hlc_sweep_images(device);
        hlc_cu.MemPoolTrimTo(device->pool, (size_t)most);
    }
    uint64_t reserved = 0;
    hlc_cu.MemPoolGetAttribute(device->pool, CUDA_POOL_RESERVED, &reserved);
    int64_t spare = (int64_t)reserved - common->usage.bytes_in_use;
    return spare > 0 ? spare : 0;
}

// The driver has read ordinary memory by the time that it returns. But the caller's may be pinned,
// and would then be read only once the stream came to it, so the driver is given a copy.
static bool upload(void *place, HlcTransfer transfer, void *stream, HlcComplaint *complaint) {
    if (transfer.stage || !transfer.bytes)
        return CU(complaint, MemcpyHtoDAsync, place, transfer.host, transfer.bytes, stream);
    void *copy = hlc_host_memory(transfer.bytes, complaint);
    if (!copy) return false;
    memcpy(copy, transfer.host, transfer.bytes);
    bool succeeded = CU(complaint, MemcpyHtoDAsync, place, copy, transfer.bytes, stream);
    free(copy);
    return succeeded;
}

bool hlc_cuda_transfer(HlcDevice *device, HlcTransfer transfer, HlcComplaint *complaint) {
    char *place = (char *)transfer.memory + transfer.offset;
    void *stream = device->queue;
    bool is_upload = transfer.destination == HLC_DEVICE;
    if (!hlc_check_not_capturing(
            device,
            "a copy from or to the host, which a host array, a Buffer that the "
            "pipeline holds, print and require all need",
            complaint) ||
        !(is_upload ? upload(place, transfer, stream, complaint)
                    : CU(complaint, MemcpyDtoHAsync, transfer.host, place, transfer.bytes, stream)))
        return false;
    if (transfer.stage) return CU(complaint, EventRecord, transfer.stage->event, stream);
    return is_upload || CU(complaint, StreamSynchronize, stream);
}

bool hlc_cuda_make_stage(HlcDevice *device, HlcStage *stage, size_t bytes,
                         HlcComplaint *complaint) {
    (void)device;
    return (stage->event || CU(complaint, EventCreate, &stage->event, CUDA_EVENT_UNTIMED)) &&
           CU(complaint, MemHostAlloc, (void **)&stage->bytes, bytes, 0);
}

bool hlc_cuda_wait_for_stage(HlcStage *stage, HlcComplaint *complaint) {
    return CU(complaint, EventSynchronize, stage->event);
}
