// A device's memory: blocks, and the mirrors that use them.
#include "device/driver.h"

enum { GRANULE = 256 };

bool hlc_take_block(HlcDevice *device, size_t bytes, const char *name, HlcBlock *block,
                    HlcComplaint *complaint) {
    int64_t needed = bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes;
    if (!hlc_check_allocation(&device->info.limits, name, needed, complaint)) return false;
    HlcBlock taken = {NULL, bytes ? (bytes + GRANULE - 1) / GRANULE * GRANULE : GRANULE};
    if (!device->driver->take_block(device, &taken, name, complaint)) return false;
    device->usage.bytes_in_use += (int64_t)taken.bytes;
    *block = taken;
    return true;
}

void hlc_return_block(HlcDevice *device, HlcBlock *block) {
    if (!block->memory) return;
    device->usage.bytes_in_use -= (int64_t)block->bytes;
    device->driver->return_block(device, *block);
    block->memory = NULL;
}

// For what has nobody to complain to.
static bool lock_quietly(HlcDevice *device) {
    HlcComplaint ignored;
    return hlc_lock_device(device, NULL, &ignored);
}

HlcDeviceUsage hlc_device_usage(HlcDevice *device) {
    if (!lock_quietly(device)) return (HlcDeviceUsage){0};
    HlcDeviceUsage usage = device->usage;
    usage.bytes_pooled = device->driver->trim_pool(device, INT64_MAX);
    hlc_unlock_device(device);
    return usage;
}

void hlc_empty_pool(HlcDevice *device) {
    if (!lock_quietly(device)) return;
    device->driver->trim_pool(device, 0);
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
    mirror->block.memory = device->driver->borrow(mirror, complaint);
    if (!mirror->block.memory) return false;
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
    } else if (side == HLC_HOST && writes && mirror->borrows &&
               !mirror->device->driver->finish(mirror->device,
                                               complaint)) { // Kernels may be reading it.
        return false;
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
        succeeded = mirror->device->driver->finish(mirror->device, complaint);
        succeeded &= mirror->device->driver->give_back(mirror->block.memory, complaint);
    } else if (!mirror->is_foreign) {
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
    if (side == HLC_HOST && mirror->newer != HLC_DEVICE &&
        !hlc_can_call(mirror->device->driver, NULL))
        return true;
    if (!hlc_lock_device(mirror->device, NULL, complaint)) return false;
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
