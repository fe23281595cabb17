// Stands in for libc's allocators in the extension's own objects, and fails on request.
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

#define EXPORTED __attribute__((visibility("default")))

// NOLINTBEGIN(misc-use-internal-linkage): the linker and ctypes find these by name.

// The allocation that takes this from 1 to 0 fails.
EXPORTED _Atomic long calls_left;

static bool fails(void) {
    return atomic_fetch_sub(&calls_left, 1) == 1;
}

void *failing_malloc(size_t bytes) {
    return fails() ? NULL : malloc(bytes);
}

void *failing_calloc(size_t count, size_t size) {
    return fails() ? NULL : calloc(count, size);
}

void *failing_realloc(void *old, size_t bytes) {
    return fails() ? NULL : realloc(old, bytes);
}

void *failing_aligned_alloc(size_t alignment, size_t bytes) {
    return fails() ? NULL : aligned_alloc(alignment, bytes);
}

void *failing_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset) {
    return fails() ? MAP_FAILED : mmap(at, bytes, protection, flags, file, offset);
}

// NOLINTEND(misc-use-internal-linkage)
