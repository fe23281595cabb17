// How much of the machine this process may use.
#pragma once

#include <stddef.h>

// The CPUs that it may run on, or fewer if its control group has a quota.
int hlc_count_cpus(void);
// That quota, rounded up, or 0 if there is none. It reads the system's files beneath `root`.
int hlc_cpu_quota(const char *root);

// How much more it may map under `ulimit -v` and `ulimit -d`. SIZE_MAX if neither is set.
size_t hlc_address_space_left(void);

// In bytes, for the first CPU. A level that it lacks, or that the system does not describe, is 0.
typedef struct HlcCacheSizes {
    size_t l1, l2, l3;
} HlcCacheSizes;

// Its data caches, from the system's files beneath `root`, which is "" but for tests. Each call
// reads a dozen files, so keep the result.
HlcCacheSizes hlc_cache_sizes(const char *root);
