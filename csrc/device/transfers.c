// Copying a mirror from one side to the other.
//
// A discrete device reads and writes pinned memory several times as fast as any other. So a
// transfer goes through two pinned stages in turn: the thread pool copies to or from one, while the
// device does the other.
#include "device/driver.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/run.h"

enum { STAGE_BYTES = 8 << 20, PIECE_BYTES = 256 << 10 };

static size_t at_most(size_t a, size_t b) {
    return a < b ? a : b;
}

static int32_t copy_pieces(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    (void)run;
    size_t start = (size_t)first * PIECE_BYTES;
    size_t end = at_most((size_t)(last + 1) * PIECE_BYTES, closure[2]);
    memcpy((char *)(uintptr_t)closure[0] + start, (const char *)(uintptr_t)closure[1] + start,
           end - start);
    return HLC_OK;
}

static void copy_in_parallel(void *to, const void *from, size_t bytes) {
    const uint64_t closure[] = {(uintptr_t)to, (uintptr_t)from, bytes};
    HlcRun run;
    hlc_begin_run(&run, &(HlcHost){0});
    hlc_end_run(&run, hlc_parallel_for(&run, copy_pieces, closure, 0,
                                       (int64_t)((bytes - 1) / PIECE_BYTES)));
}

// The next stage, which is made if need be, once the device is done with it.
static HlcStage *take_stage(HlcDevice *device, HlcComplaint *complaint) {
    HlcStage *stage = &device->stages[device->next_stage];
    device->next_stage = (device->next_stage + 1) % HLC_STAGE_COUNT;
    bool is_ready = stage->bytes
                        ? device->driver->wait_for_stage(stage, complaint)
                        : device->driver->make_stage(device, stage, STAGE_BYTES, complaint);
    return is_ready ? stage : NULL;
}

// For memory that the device borrows, the driver has nothing to copy.
static bool needs_stages(const HlcMirror *mirror) {
    return !mirror->borrows && !hlc_shares_memory(mirror->device) &&
           mirror->bytes > mirror->device->driver->unstaged_bytes;
}

// From `start` on: a stage's worth, or with no stage, all of it.
static bool transfer(const HlcMirror *mirror, HlcSide destination, size_t start, char *host,
                     HlcStage *stage, HlcComplaint *complaint) {
    size_t bytes = at_most(mirror->bytes - start, stage ? STAGE_BYTES : SIZE_MAX);
    HlcTransfer each = {destination, mirror->block.memory, mirror->lead + start, bytes, host,
                        stage};
    return mirror->device->driver->transfer(mirror->device, each, complaint);
}

bool hlc_upload(HlcMirror *mirror, HlcComplaint *complaint) {
    HlcDevice *device = mirror->device;
    if (!mirror->borrows) device->usage.bytes_uploaded += (int64_t)mirror->bytes;
    if (!needs_stages(mirror))
        return transfer(mirror, HLC_DEVICE, 0, mirror->host, NULL, complaint);
    for (size_t done = 0; done < mirror->bytes; done += STAGE_BYTES) {
        HlcStage *stage = take_stage(device, complaint);
        if (!stage) return false;
        copy_in_parallel(stage->bytes, mirror->host + done,
                         at_most(mirror->bytes - done, STAGE_BYTES));
        if (!transfer(mirror, HLC_DEVICE, done, stage->bytes, stage, complaint)) return false;
    }
    return true;
}

static bool download_to(const HlcMirror *mirror, char *to, HlcComplaint *complaint) {
    HlcDevice *device = mirror->device;
    if (!needs_stages(mirror)) return transfer(mirror, HLC_HOST, 0, to, NULL, complaint);
    HlcStage *filled = NULL;
    for (size_t asked = 0; asked < mirror->bytes || filled; asked += STAGE_BYTES) {
        HlcStage *filling = NULL;
        if (asked < mirror->bytes) {
            filling = take_stage(device, complaint);
            if (!filling || !transfer(mirror, HLC_HOST, asked, filling->bytes, filling, complaint))
                return false;
        }
        if (filled) {
            if (!device->driver->wait_for_stage(filled, complaint)) return false;
            size_t done = asked - STAGE_BYTES;
            copy_in_parallel(to + done, filled->bytes, at_most(mirror->bytes - done, STAGE_BYTES));
        }
        filled = filling;
    }
    return true;
}

// Of the first `rank` dimensions.
static void copy_elements(const HlcBuffer *buffer, int rank, char *to, const char *from) {
    int64_t bytes = (buffer->type_bits + 7) / 8;
    if (rank == 0 || (rank == 1 && buffer->dimensions[0].stride == 1)) {
        memcpy(to, from, (size_t)(bytes * (rank ? buffer->dimensions[0].extent : 1)));
        return;
    }
    HlcDimension dimension = buffer->dimensions[rank - 1];
    for (int64_t i = 0; i < dimension.extent; i++)
        copy_elements(buffer, rank - 1, to + i * dimension.stride * bytes,
                      from + i * dimension.stride * bytes);
}

bool hlc_download(HlcMirror *mirror, HlcComplaint *complaint) {
    if (!mirror->borrows) mirror->device->usage.bytes_downloaded += (int64_t)mirror->bytes;
    const HlcBuffer *buffer = mirror->elements;
    if (!buffer) return download_to(mirror, mirror->host, complaint);
    char *span = malloc(mirror->bytes);
    if (!span)
        return hlc_complain(complaint, "Ran out of memory while copying %s to the host.",
                            mirror->name);
    bool succeeded = download_to(mirror, span, complaint);
    if (succeeded)
        copy_elements(buffer, buffer->rank, buffer->host,
                      span + ((char *)buffer->host - mirror->host));
    free(span);
    return succeeded;
}
