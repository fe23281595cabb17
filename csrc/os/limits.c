// Linux describes a container's limits, and the processor's caches, only through files.
#define _GNU_SOURCE
#include "os/limits.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static FILE *open_within(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

// Any that the file lacks, or that is a word such as "max", is 0.
static void read_numbers(const char *folder, const char *name, long *numbers, int count) {
    char line[256] = "", *next = line;
    FILE *file = open_within(folder, name);
    if (file && !fgets(line, sizeof line, file)) *line = 0;
    if (file) (void)fclose(file);
    for (int i = 0; i < count; i++)
        numbers[i] = strtol(next, &next, 10);
}

// Control groups of version 2 have one file for it, and those of version 1 have two.
static long quota_of_group(const char *folder) {
    long time[2];
    read_numbers(folder, "cpu.max", time, 2);
    if (time[0] <= 0) {
        read_numbers(folder, "cpu.cfs_quota_us", &time[0], 1);
        read_numbers(folder, "cpu.cfs_period_us", &time[1], 1);
    }
    return time[0] > 0 && time[1] > 0 ? (time[0] - 1) / time[1] + 1 : INT_MAX;
}

// A group is bound by those around it. In a container, the mount may be the group itself.
static long least_quota_along(const char *root, const char *controllers, char *group) {
    long least = INT_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = 0;
        (void)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, group);
        long quota = quota_of_group(folder);
        if (quota < least) least = quota;
    }
    return least;
}

int hlc_cpu_quota(const char *root) {
    long least = INT_MAX;
    char line[PATH_MAX];
    FILE *groups = open_within(root, "proc/self/cgroup");
    while (groups && fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (!rest || (*controllers && !strstr(controllers, "cpu"))) continue;
        long quota = least_quota_along(root, controllers, strsep(&rest, "\n"));
        if (quota < least) least = quota;
    }
    if (groups) (void)fclose(groups);
    return least < INT_MAX ? (int)least : 0;
}

int hlc_count_cpus(void) {
    cpu_set_t allowed;
    // It fails only on a machine with more CPUs than the set can hold.
    int count = sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
    int quota = hlc_cpu_quota("");
    return quota && quota < count ? quota : count;
}

size_t hlc_address_space_left(void) {
    static const struct {
        int resource, column; // Of /proc/self/statm.
    } limits[] = {{RLIMIT_AS, 0}, {RLIMIT_DATA, 5}};
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) || limit.rlim_cur == RLIM_INFINITY) continue;
        long pages[6];
        read_numbers("/proc/self", "statm", pages, 6);
        size_t used = (size_t)pages[limits[i].column] * (size_t)sysconf(_SC_PAGESIZE);
        size_t left = used < limit.rlim_cur ? limit.rlim_cur - used : 0;
        if (left < least) least = left;
    }
    return least;
}

static bool holds_only_code(const char *cache) {
    FILE *file = open_within(cache, "type");
    bool is_instruction_cache = file && fgetc(file) == 'I';
    if (file) (void)fclose(file);
    return is_instruction_cache;
}

HlcCacheSizes hlc_cache_sizes(const char *root) {
    size_t bytes[3] = {0};
    for (int index = 0;; index++) {
        char cache[PATH_MAX];
        (void)snprintf(cache, sizeof cache, "%s/sys/devices/system/cpu/cpu0/cache/index%d", root,
                       index);
        long level, kibibytes;
        read_numbers(cache, "level", &level, 1);
        if (level <= 0) return (HlcCacheSizes){bytes[0], bytes[1], bytes[2]};
        read_numbers(cache, "size", &kibibytes, 1);
        if (level <= 3 && !holds_only_code(cache)) bytes[level - 1] = (size_t)kibibytes << 10;
    }
}
