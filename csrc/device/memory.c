// A device's memory: the pool of blocks, and the mirrors that use them.
//
// Allocating takes a driver a hundred times as long as a launch, so blocks that are done with wait
// in a pool, up to a share of the device's memory.
#include "device/internal.h"

#ifdef HLC_HAS_OPENCL
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { GRANULE = 256, POOLED_SHARE = 4 };

static HlcBlock remove_from_pool(HlcDevice *device, int position) {
    HlcBlock block = device->pool[position];
    memmove(&device->pool[position], &device->pool[position + 1],
            (size_t)(--device->pool_count - position) * sizeof block);
    device->usage.bytes_pooled -= (int64_t)block.bytes;
    return block;
}

// Releasing fails only for an object that is not one.
static void shrink_pool(HlcDevice *device, int64_t bytes, int count) {
    while (device->pool_count && (device->usage.bytes_pooled > bytes || device->pool_count > count))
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
    shrink_pool(device, spare / 2, HLC_POOL_SIZE);
    cl_int code;
    block->memory =
        hlc_cl.CreateBuffer(device->context, CL_MEM_READ_WRITE, block->bytes, NULL, &code);
    return hlc_succeeds(code, "CreateBuffer", complaint);
}

bool hlc_take_block(HlcDevice *device, size_t bytes, const char *name, HlcBlock *block,
                    HlcComplaint *complaint) {
    int64_t needed = bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes;
    if (!hlc_check_allocation(&device->info.limits, name, needed, complaint)) return false;
    bytes = bytes ? (bytes + GRANULE - 1) / GRANULE * GRANULE : GRANULE;
    int best = -1;
    for (int i = 0; i < device->pool_count; i++) {
        size_t size = device->pool[i].bytes;
        if (size >= bytes && size <= bytes + bytes / 4 &&
            (best < 0 || size <= device->pool[best].bytes))
            best = i;
    }
    *block = best >= 0 ? remove_from_pool(device, best) : (HlcBlock){NULL, bytes};
    if (!block->memory && !create_block(device, name, block, complaint)) return false;
    device->usage.bytes_in_use += (int64_t)block->bytes;
    return true;
}

void hlc_return_block(HlcDevice *device, HlcBlock *block) {
    if (!block->memory) return;
    device->usage.bytes_in_use -= (int64_t)block->bytes;
    device->usage.bytes_pooled += (int64_t)block->bytes;
    device->pool[device->pool_count++] = *block;
    block->memory = NULL;
    shrink_pool(device, device->info.memory_bytes / POOLED_SHARE, HLC_POOL_SIZE - 1);
}

// For what has nobody to complain to.
static bool lock_quietly(HlcDevice *device) {
    HlcComplaint ignored;
    return hlc_lock_device(device, &ignored);
}

HlcDeviceUsage hlc_device_usage(HlcDevice *device) {
    if (!lock_quietly(device)) return (HlcDeviceUsage){0};
    HlcDeviceUsage usage = device->usage;
    hlc_unlock_device(device);
    return usage;
}

void hlc_empty_pool(HlcDevice *device) {
    if (!lock_quietly(device)) return;
    shrink_pool(device, 0, 0);
    hlc_unlock_device(device);
}

void hlc_force_copies(HlcDevice *device, bool forces) {
    if (!lock_quietly(device)) return;
    device->forces_copies = forces;
    hlc_unlock_device(device);
}

// Mirrors.

// An atomic update of a narrow element touches its whole word. OpenCL leaves it undefined what
// buffers over overlapping parts of the host's memory do.
static bool can_borrow(const HlcMirror *mirror) {
    if (!mirror->may_borrow || !mirror->host) return false;
    for (const HlcMirror *other = mirror->device->borrowers; other; other = other->next_borrower)
        if (other->host < mirror->host + mirror->bytes && mirror->host < other->host + other->bytes)
            return false;
    return mirror->bytes && !mirror->lead && !mirror->elements && mirror->bytes % 4 == 0 &&
           hlc_shares_memory(mirror->device) && (uintptr_t)mirror->host % HLC_DEVICE_ALIGNMENT == 0;
}

static bool give_block(HlcMirror *mirror, HlcComplaint *complaint) {
    HlcDevice *device = mirror->device;
    if (!can_borrow(mirror))
        return hlc_take_block(device, mirror->lead + mirror->bytes, mirror->name, &mirror->block,
                              complaint);
    if (!hlc_check_allocation(&device->info.limits, mirror->name, (int64_t)mirror->bytes,
                              complaint))
        return false;
    cl_int code;
    cl_mem_flags access = mirror->is_read_only ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    mirror->block.memory = hlc_cl.CreateBuffer(device->context, access | CL_MEM_USE_HOST_PTR,
                                               mirror->bytes, mirror->host, &code);
    if (!hlc_succeeds(code, "CreateBuffer", complaint)) return false;
    mirror->borrows = true;
    mirror->newer = HLC_NEITHER;
    mirror->next_borrower = device->borrowers;
    device->borrowers = mirror;
    return true;
}

bool hlc_update_mirror(HlcMirror *mirror, HlcSide side, bool writes, HlcComplaint *complaint) {
    if (!hlc_leave_images(mirror, writes, complaint)) return false;
    if (side == HLC_DEVICE && !mirror->block.memory && !give_block(mirror, complaint)) return false;
    if (mirror->newer != HLC_NEITHER && mirror->newer != side) {
        if (mirror->bytes && !(side == HLC_DEVICE ? hlc_upload : hlc_download)(mirror, complaint))
            return false;
        mirror->newer = HLC_NEITHER;
    } else if (side == HLC_HOST && writes && mirror->borrows) { // Kernels may still be reading it.
        if (!CL(complaint, Finish, mirror->device->queue)) return false;
    }
    if (writes) mirror->newer = side;
    return true;
}

bool hlc_close_mirror(HlcMirror *mirror, HlcComplaint *complaint) {
    bool succeeded = true;
    hlc_drop_images(mirror);
    if (mirror->borrows) {
        HlcMirror **link = &mirror->device->borrowers;
        while (*link != mirror)
            link = &(*link)->next_borrower;
        *link = mirror->next_borrower;
        succeeded = CL(complaint, Finish, mirror->device->queue);
        succeeded &= CL(complaint, ReleaseMemObject, mirror->block.memory);
    } else {
        hlc_return_block(mirror->device, &mirror->block);
    }
    *mirror = (HlcMirror){0};
    return succeeded;
}

HlcMirror *hlc_mirror_new(HlcDevice *device, void *host, size_t bytes, bool is_exposed,
                          HlcComplaint *complaint) {
    HlcMirror *mirror = hlc_host_memory(sizeof *mirror, complaint);
    if (!mirror) return NULL;
    *mirror =
        (HlcMirror){device, "A Buffer", .host = host, .bytes = bytes, .is_exposed = is_exposed};
    if (hlc_mirror_use(mirror, HLC_DEVICE, false, complaint)) return mirror;
    free(mirror);
    return NULL;
}

void hlc_mirror_free(HlcMirror *mirror) {
    HlcDevice *device = mirror->device;
    if (lock_quietly(device)) {
        hlc_drop_images(mirror);
        hlc_return_block(device, &mirror->block);
        hlc_unlock_device(device);
    }
    free(mirror);
}

// The host's side can be used without the driver, and so after a fork, if it is up to date.
bool hlc_mirror_use(HlcMirror *mirror, HlcSide side, bool writes, HlcComplaint *complaint) {
    if (side == HLC_HOST && mirror->newer != HLC_DEVICE && !hlc_can_call_driver(NULL)) return true;
    if (!hlc_lock_device(mirror->device, complaint)) return false;
    bool succeeded = hlc_update_mirror(mirror, side, writes, complaint);
    hlc_unlock_device(mirror->device);
    return succeeded;
}

HlcSide hlc_mirror_newer(const HlcMirror *mirror) {
    return mirror->newer;
}

HlcDevice *hlc_mirror_device(const HlcMirror *mirror) {
    return mirror->device;
}

#endif
