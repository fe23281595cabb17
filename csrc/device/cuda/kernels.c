// Building PTX for a device, and launching its kernels.
//
// A kernel takes a scalar in 32 or 64 bits, an array as the address of its element 0, local memory
// as an offset in what the launch reserves, and an image as a texture object. Six 32-bit integers
// follow: the first work-group of this launch along each dimension, and then how many there are in
// all.
#include <stdio.h>
#include <string.h>

#include "device/cuda/api.h"
#include "runtime/services.h"

enum { USUAL_LOCAL_BYTES = 48 << 10, MOST_GROUPS_PAST_X = 65535 };

typedef struct Loaded {
    void *module;
    size_t size;
    char binary[];
} Loaded;

static bool load(HlcProgram *program, const void *binary, size_t size, HlcComplaint *complaint) {
    Loaded *loaded = program->handle = hlc_host_memory(sizeof *loaded + size, complaint);
    if (!loaded) return false;
    loaded->size = size;
    memcpy(loaded->binary, binary, size);
    if (!CU(complaint, ModuleLoadData, &loaded->module, loaded->binary)) return false;
    for (int i = 0; i < program->module->kernel_count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "kernel_%d", i);
        if (!CU(complaint, ModuleGetFunction, &program->kernels[i], loaded->module, name))
            return false;
    }
    return true;
}

// The linker is the one way to be given the machine code.
bool hlc_cuda_build(HlcProgram *program, const void *code, size_t size, bool is_binary,
                    HlcComplaint *complaint) {
    if (is_binary) return load(program, code, size, complaint);
    char log[1024] = "";
    int options[] = {CUDA_ERROR_LOG, CUDA_ERROR_LOG_BYTES};
    void *values[] = {log, hlc_address(sizeof log - 1)}, *linker, *binary;
    if (!CU(complaint, LinkCreate, 2, options, values, &linker)) return false;
    HlcComplaint failure;
    bool is_built = CU(&failure, LinkAddData, linker, CUDA_INPUT_PTX, code, size + 1, "kernels", 0,
                       NULL, NULL) &&
                    CU(&failure, LinkComplete, linker, &binary, &size);
    bool succeeded =
        is_built ? load(program, binary, size, complaint)
                 : hlc_complain(complaint, "%s could not build the kernels for %s. %s\n%s",
                                program->device->info.limits.name,
                                program->module->kernels[program->module->kernel_count - 1].stage,
                                failure.text, log);
    hlc_cu.LinkDestroy(linker);
    return succeeded;
}

void *hlc_cuda_binary(const HlcProgram *program, size_t *size) {
    const Loaded *loaded = program->handle;
    void *copy = malloc(*size = loaded->size);
    return copy ? memcpy(copy, loaded->binary, *size) : NULL;
}

// The driver waits for the module's kernels.
void hlc_cuda_unload(HlcProgram *program) {
    Loaded *loaded = program->handle;
    if (loaded && loaded->module) hlc_cu.ModuleUnload(loaded->module);
    free(loaded);
}

// `local_bytes` are those that are spoken for so far.
static bool read_operand(const HlcOperand *operand, size_t *local_bytes, uint64_t *value,
                         HlcComplaint *complaint) {
    switch (operand->role) {
    case HLC_ROLE_SCALAR: *value = operand->bits; return true;
    case HLC_ROLE_LOCAL:
        *value = *local_bytes;
        *local_bytes += operand->bytes;
        return true;
    case HLC_ROLE_IMAGE:
        return hlc_use_texture(operand->handle, (int)operand->bits, value, complaint);
    default:
        *value = (uintptr_t)operand->handle + (uint64_t)operand->origin * operand->bytes;
        return true;
    }
}

static unsigned groups_from(uint64_t first, int64_t count) {
    uint64_t left = (uint64_t)count - first;
    return left < MOST_GROUPS_PAST_X ? (unsigned)left : MOST_GROUPS_PAST_X;
}

// The driver reads as many of a value's bytes as the kernel takes, and the host is little-endian.
bool hlc_cuda_launch(HlcDevice *device, const HlcLaunch *launch, HlcComplaint *complaint) {
    const HlcKernel *description = &launch->program->module->kernels[launch->kernel];
    const int64_t *groups = launch->grid.groups, *threads = launch->grid.threads;
    int count = launch->operand_count + 6;
    uint64_t values[count], *first = &values[launch->operand_count];
    void *places[count], *kernel = launch->program->kernels[launch->kernel];
    size_t local_bytes = (size_t)description->local_bytes;
    for (int i = 0; i < launch->operand_count; i++)
        if (!read_operand(&launch->operands[i], &local_bytes, &values[i], complaint)) return false;
    for (int d = 0; d < 3; d++) {
        first[d] = 0;
        first[3 + d] = (uint64_t)groups[d];
    }
    for (int i = 0; i < count; i++)
        places[i] = &values[i];
    HlcComplaint failure;
    bool succeeded =
        local_bytes <= USUAL_LOCAL_BYTES ||
        CU(&failure, FuncSetAttribute, kernel, CUDA_KERNEL_SHARED_BYTES, (int)local_bytes);
    for (; succeeded && first[2] < first[5]; first[2] += MOST_GROUPS_PAST_X)
        for (first[1] = 0; succeeded && first[1] < first[4]; first[1] += MOST_GROUPS_PAST_X)
            succeeded = CU(&failure, LaunchKernel, kernel, (unsigned)groups[0],
                           groups_from(first[1], groups[1]), groups_from(first[2], groups[2]),
                           (unsigned)threads[0], (unsigned)threads[1], (unsigned)threads[2],
                           (unsigned)local_bytes, device->queue, places, NULL);
    return succeeded || hlc_complain(complaint, "%s could not launch %s. %s",
                                     device->info.limits.name, description->stage, failure.text);
}
