// A launch's grid and limits. Drivers answer an excess with anything from a vague code to an abort,
// so nothing reaches one unchecked; and the simulator refuses just what a device would.
#include "runtime/module.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/images.h"
#include "runtime/services.h"

// Several times what a compute unit holds at once, so that units which finish early find more work.
enum { THREADS_PER_UNIT = 1 << 14 };

#define FORWARD(name)                                                                              \
    int32_t hlc_device_##name(HlcRun *run, const uint64_t *slots) {                                \
        HlcDeviceServices *services = hlc_context(run, HLC_DEVICE_CONTEXT);                        \
        return services->name(services, run, slots);                                               \
    }
FORWARD(allocate)
FORWARD(release)
FORWARD(fetch)
FORWARD(launch)

bool hlc_complain(HlcComplaint *complaint, const char *format, ...) {
    va_list values;
    va_start(values, format);
    (void)vsnprintf(complaint->text, sizeof complaint->text, format, values);
    va_end(values);
    return false;
}

// Of numbers that are not negative. It saturates.
static int64_t product(int64_t a, int64_t b) {
    int64_t result;
    return __builtin_mul_overflow(a, b, &result) ? INT64_MAX : result;
}

bool hlc_check_types(const HlcLimits *limits, const HlcKernel *kernel, HlcComplaint *complaint) {
    if (kernel->uses_float64 && !limits->has_float64)
        return hlc_complain(complaint,
                            "%s needs float64, which %s does not have. Compute it in float32, or "
                            "take away its gpu_tile, gpu_blocks and gpu_threads.",
                            kernel->stage, limits->name);
    if (kernel->uses_atomics64 && !limits->has_atomics64)
        return hlc_complain(complaint,
                            "%s needs 64-bit atomics, which %s does not have. Use a narrower type, "
                            "or rfactor instead of atomic.",
                            kernel->stage, limits->name);
    return hlc_check_image_support(limits, kernel, complaint);
}

bool hlc_check_allocation(const HlcLimits *limits, const char *name, int64_t bytes,
                          HlcComplaint *complaint) {
    return bytes <= limits->allocation_bytes ||
           hlc_complain(complaint,
                        "%s needs an allocation of %" PRId64 " bytes, but %s allows %" PRId64
                        ". Compute it a tile at a time, with compute_at, or use smaller arrays.",
                        name, bytes, limits->name, limits->allocation_bytes);
}

static bool check_threads(const HlcLimits *limits, const HlcKernel *kernel, const int64_t *threads,
                          HlcComplaint *complaint) {
    static const char *const advice =
        "Use smaller sizes in gpu_tile, gpu_threads or gpu_grid_stride, for it and for the Funcs "
        "that are computed at its blocks.";
    int64_t count = product(product(threads[0], threads[1]), threads[2]);
    if (count > limits->threads)
        return hlc_complain(complaint,
                            "%s needs %" PRId64 " threads in a work-group (%" PRId64 " x %" PRId64
                            " x %" PRId64 "), but %s allows %" PRId64 ". %s",
                            kernel->stage, count, threads[0], threads[1], threads[2], limits->name,
                            limits->threads, advice);
    for (int d = 0; d < 3; d++)
        if (threads[d] > limits->threads_along[d])
            return hlc_complain(complaint,
                                "%s needs %" PRId64 " threads along dimension %d of a work-group, "
                                "but %s allows %" PRId64 ". %s",
                                kernel->stage, threads[d], d, limits->name,
                                limits->threads_along[d], advice);
    return true;
}

// A dimension that is left to the device gets a number of groups that all take as many steps.
static void choose_groups(const HlcLimits *limits, const HlcKernel *kernel, const uint64_t *blocks,
                          HlcGrid *grid) {
    int64_t wanted = product(limits->compute_units, THREADS_PER_UNIT) /
                     (grid->threads[0] * grid->threads[1] * grid->threads[2]);
    grid->group_count = 1;
    for (int d = 0; d < 3; d++) {
        if (kernel->groups[d] == HLC_DEVICE_DECIDES) continue;
        grid->groups[d] = kernel->groups[d] ? kernel->groups[d] : (int64_t)blocks[d];
        grid->group_count = product(grid->group_count, grid->groups[d]);
    }
    for (int d = 0; d < 3; d++) {
        if (kernel->groups[d] != HLC_DEVICE_DECIDES) continue;
        int64_t room = wanted > grid->group_count ? wanted / grid->group_count : 1;
        int64_t last = (int64_t)blocks[d] - 1, steps = last / room + 1;
        grid->groups[d] = last / steps + 1;
        grid->group_count = product(grid->group_count, grid->groups[d]);
    }
}

static bool check_memory(const HlcLimits *limits, const HlcKernel *kernel, const uint64_t *values,
                         const HlcGrid *grid, HlcComplaint *complaint) {
    int64_t local_bytes = kernel->local_bytes;
    for (int i = 0; i < kernel->parameter_count; i++) {
        HlcParameter parameter = kernel->parameters[i];
        if (parameter.role != HLC_ROLE_LOCAL && parameter.role != HLC_ROLE_SCRATCH) continue;
        int64_t bytes = product((int64_t)values[i], parameter.bytes);
        if (parameter.role == HLC_ROLE_LOCAL) {
            if (__builtin_add_overflow(local_bytes, bytes, &local_bytes)) local_bytes = INT64_MAX;
            continue;
        }
        // The offsets into it may have 32 bits.
        HlcLimits addressable = *limits;
        if (addressable.allocation_bytes > product(INT32_MAX, parameter.bytes))
            addressable.allocation_bytes = product(INT32_MAX, parameter.bytes);
        if (!hlc_check_allocation(&addressable, kernel->stage, product(bytes, grid->group_count),
                                  complaint))
            return false;
    }
    return local_bytes <= limits->local_bytes ||
           hlc_complain(complaint,
                        "%s needs %" PRId64 " bytes of local memory, for %s, but %s has %" PRId64
                        ". Use smaller tiles in gpu_tile, move a compute_at further in, or use "
                        "store_in(hl.MemoryType.Heap).",
                        kernel->stage, local_bytes, kernel->residents, limits->name,
                        limits->local_bytes);
}

bool hlc_plan_launch(const HlcLimits *limits, const HlcKernel *kernel, const uint64_t *slots,
                     HlcGrid *grid, HlcComplaint *complaint) {
    for (int d = 0; d < 3; d++)
        grid->threads[d] = (int64_t)slots[HLC_THREAD_SLOTS + d];
    if (!hlc_check_types(limits, kernel, complaint) ||
        !check_threads(limits, kernel, grid->threads, complaint))
        return false;
    choose_groups(limits, kernel, slots + HLC_BLOCK_SLOTS, grid);
    return check_memory(limits, kernel, slots + HLC_PARAMETER_SLOTS, grid, complaint);
}
