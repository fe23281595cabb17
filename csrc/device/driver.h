// What the device runtime needs of a driver, and what its own files share. The folders opencl and
// cuda each fill in an HlcDriver.
#pragma once

#include <pthread.h>
#include <stdlib.h>

#include "device/device.h"
#include "runtime/images.h"

// Zeroed memory on the host, to be freed by the caller; or NULL, having complained.
static inline void *hlc_host_memory(size_t bytes, HlcComplaint *complaint) {
    void *memory = calloc(1, bytes);
    if (!memory) hlc_complain(complaint, "Ran out of memory on the host.");
    return memory;
}

typedef struct HlcBlock {
    void *memory; // The driver's name for it. NULL for none.
    size_t bytes;
} HlcBlock;

// Pinned memory that a transfer passes through, and the driver's record of its last use.
typedef struct HlcStage {
    char *bytes;
    void *event;
} HlcStage;

typedef struct HlcTransfer {
    HlcSide destination;
    void *memory; // A block's.
    size_t offset, bytes;
    char *host;
    HlcStage *stage; // If `host` is one's, the transfer may end later. Otherwise NULL.
} HlcTransfer;

// A copy of part of a mirror, in the layout that texture units want.
typedef struct HlcImage {
    struct HlcImage *next; // Most recently used first.
    void *handle;
    HlcView view; // Its origin is within the mirror's block, and it names no array or sampler.
    int bytes, channels; // Of an element; and of a texel, with any padding.
    bool is_stale;
    int64_t last_launch;
} HlcImage;

// What a launch gives for one of a kernel's parameters.
typedef struct HlcOperand {
    HlcRole role;
    size_t bytes;    // Of a scalar or an element; or all the local memory that it needs.
    uint64_t bits;   // A scalar's value, or an image's sampler.
    void *handle;    // A block's memory, or an image's.
    bool has_origin; // As the caller's arrays have.
    int64_t origin;  // Where in the block element 0 is, in elements.
} HlcOperand;

typedef struct HlcLaunch {
    const HlcProgram *program;
    int kernel;
    HlcGrid grid;
    HlcOperand *operands; // One for each parameter, and then one for the reports, if it makes any.
    int operand_count;
} HlcLaunch;

enum { HLC_MOST_DEVICES = 64, HLC_STAGE_COUNT = 2 };

// Commands go in order on the device's `queue`, so memory may be reused as soon as its last command
// is queued.
struct HlcDriver {
    // Opens the library, and fills in `devices`.
    bool (*list)(HlcComplaint *complaint);
    const char *name, *if_none; // The second is the complaint when there is no device.

    // The first call for a device. It and the rest come with the device's lock, but where noted.
    bool (*open)(HlcDevice *device, HlcComplaint *complaint);
    // NULL, or what must go around a thread's calls. These and `finish` need no lock.
    bool (*enter)(HlcDevice *device, HlcComplaint *complaint);
    void (*leave)(void);
    bool (*finish)(HlcDevice *device, HlcComplaint *complaint);
    bool (*flush)(HlcDevice *device, HlcComplaint *complaint); // NULL if nothing is held back.
    // NULL if there are no queues but the device's own.
    bool (*order)(HlcDevice *device, void *earlier, void *later, HlcComplaint *complaint);

    // `block->bytes` is the least that will do. `name` is that of what needs it.
    bool (*take_block)(HlcDevice *device, HlcBlock *block, const char *name,
                       HlcComplaint *complaint);
    void (*return_block)(HlcDevice *device, HlcBlock block);
    // Gives the driver the pooled memory beyond `most` bytes, and returns how many are left.
    int64_t (*trim_pool)(HlcDevice *device, int64_t most);
    // For a device that shares the host's memory: a block that is the mirror's own side there.
    void *(*borrow)(const HlcMirror *mirror, HlcComplaint *complaint);
    bool (*give_back)(void *borrowed, HlcComplaint *complaint);

    bool (*transfer)(HlcDevice *device, HlcTransfer transfer, HlcComplaint *complaint);
    bool (*make_stage)(HlcDevice *device, HlcStage *stage, size_t bytes, HlcComplaint *complaint);
    bool (*wait_for_stage)(HlcStage *stage, HlcComplaint *complaint);
    size_t unstaged_bytes; // The most that are better sent with no stage.

    // These three come with no lock. The second gives memory that the caller frees, or NULL.
    bool (*build)(HlcProgram *program, const void *code, size_t size, bool is_binary,
                  HlcComplaint *complaint);
    void *(*binary)(const HlcProgram *program, size_t *size);
    void (*unload)(HlcProgram *program);
    bool (*launch)(HlcDevice *device, const HlcLaunch *launch, HlcComplaint *complaint);

    bool (*make_image)(HlcDevice *device, HlcImage *image, const char *name,
                       HlcComplaint *complaint);
    void (*drop_image)(HlcDevice *device, void *handle); // Though commands that use it are queued.
    // From or to dense texels, which begin `offset` bytes into a block.
    bool (*copy_image)(HlcDevice *device, const HlcImage *image, void *memory, size_t offset,
                       bool to_image, HlcComplaint *complaint);
    const char *mover; // The source of a kernel: see images.c.

    // Kept by devices.c.
    HlcDevice *devices[HLC_MOST_DEVICES + 1];
    HlcDevice *_Atomic chosen;
    bool is_listed;
    bool is_forked; // Set by the driver, in the child of a process that had opened it.
};

// Each driver's own record of a device begins with this.
struct HlcDevice {
    HlcDriver *driver;
    HlcDeviceInfo info;

    pthread_mutex_t mutex; // It guards the rest, the device's mirrors, and its kernels' arguments.
    bool is_open;
    void *queue; // While it is locked: the stream that commands go on, or NULL for its own.
    bool forces_copies;
    int next_stage;
    HlcStage stages[HLC_STAGE_COUNT];
    HlcDeviceUsage usage;
    HlcMirror *borrowers;
    HlcProgram *mover; // For images.c, once it has been needed.
};

struct HlcProgram {
    HlcDevice *device;
    const HlcModule *module;
    void *handle;
    void *kernels[];
};

// devices.c

// False in the child of a fork, where any call into the driver may hang. `complaint` may be NULL.
bool hlc_can_call(const HlcDriver *driver, HlcComplaint *complaint);
bool hlc_lock_device(HlcDevice *device, void *queue, HlcComplaint *complaint);
void hlc_unlock_device(HlcDevice *device);
// Likewise, but other threads may use the device meanwhile.
bool hlc_enter_device(HlcDevice *device, HlcComplaint *complaint);
void hlc_leave_device(HlcDevice *device);

static inline bool hlc_shares_memory(const HlcDevice *device) {
    return device->info.shares_host_memory && !device->forces_copies;
}

// The rest need the device's lock.

// memory.c. `name` is that of what needs the memory.

bool hlc_take_block(HlcDevice *device, size_t bytes, const char *name, HlcBlock *block,
                    HlcComplaint *complaint);
void hlc_return_block(HlcDevice *device, HlcBlock *block);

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
    bool is_foreign; // The block is another library's.
    _Atomic HlcSide newer;
    HlcImage *images, *newest_image; // The second is NULL unless it is newer than the block.
};

// As `hlc_mirror_use`. It gets its block when the device first needs it.
bool hlc_update_mirror(HlcMirror *mirror, HlcSide side, bool writes, HlcComplaint *complaint);
bool hlc_close_mirror(HlcMirror *mirror, HlcComplaint *complaint);

// transfers.c. The host's side is free for other uses as soon as they return.

bool hlc_upload(HlcMirror *mirror, HlcComplaint *complaint);
bool hlc_download(HlcMirror *mirror, HlcComplaint *complaint);

// images.c

// Before the mirror's own memory is used.
bool hlc_leave_images(HlcMirror *mirror, bool writes, HlcComplaint *complaint);
void hlc_drop_images(HlcMirror *mirror);
size_t hlc_image_bytes(const HlcImage *image);

// programs.c

// `hlc_program_new`, for a device that has been entered or locked.
HlcProgram *hlc_build_program(HlcDevice *device, const HlcModule *module, const void *code,
                              size_t size, bool is_binary, HlcComplaint *complaint);
