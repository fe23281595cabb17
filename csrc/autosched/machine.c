#include "autosched/machine.h"

#include <pthread.h>

#include "arith/range.h"
#include "os/limits.h"

static HlcCacheSizes own_caches;

static void read_caches(void) {
    own_caches = hlc_cache_sizes("");
}

// A virtual machine may report none of a cache, or all of one that it shares with strangers.
static int plausible(size_t reported, int least, int typical, int most) {
    return reported ? (int)greater(lesser((int64_t)reported, most), least) : typical;
}

Machine describe_machine(const Target *target, int threads, GroupLimits group) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_caches);
    HlcCacheSizes caches = target_is_supported(target) ? own_caches : (HlcCacheSizes){0};
    int bytes = target_vector_bytes(target);
    Machine machine = {threads, bytes, target->arch == ARCH_X86 && bytes < 64 ? 16 : 32,
                       .group = group};
    machine.l1 = plausible(caches.l1, 16 << 10, 32 << 10, 128 << 10);
    machine.l2 = plausible(caches.l2, 4 * machine.l1, 512 << 10, 2 << 20);
    machine.l3 = plausible(caches.l3, 8 * machine.l2, 32 << 20, 48 << 20);
    return machine;
}

// More of either would leave too few groups on each compute unit to hide the latency of memory.
GroupLimits usable_group_limits(const HlcLimits *limits) {
    enum { MOST_ITEMS = 256, MOST_BYTES = 28 << 10 };
    int64_t items =
        lesser(limits->threads, lesser(limits->threads_along[0], limits->threads_along[1]));
    return (GroupLimits){(int)lesser(items, MOST_ITEMS),
                         (int)lesser(limits->local_bytes * 7 / 8, MOST_BYTES)};
}
