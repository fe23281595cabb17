// Anonymous mappings, and Linux's transparent huge pages.
#define _GNU_SOURCE
#include "os/mapping.h"

#include <stdint.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

void *hlc_map(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

// Maps a huge page too much, and trims that to start on a huge page's boundary.
void *hlc_map_huge(size_t bytes) {
    char *mapped = hlc_map(bytes + HUGE_PAGE_BYTES);
    if (!mapped) return NULL;
    size_t skipped = -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    if (skipped) munmap(mapped, skipped);
    munmap(mapped + skipped + bytes, HUGE_PAGE_BYTES - skipped);
    madvise(mapped + skipped, bytes, MADV_HUGEPAGE);
    return mapped + skipped;
}

void hlc_unmap(void *start, size_t bytes) {
    munmap(start, bytes);
}

bool hlc_make_executable(void *start, size_t bytes) {
    __builtin___clear_cache(start, (char *)start + bytes);
    return mprotect(start, bytes, PROT_READ | PROT_EXEC) == 0;
}
