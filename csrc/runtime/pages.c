// Large blocks of memory. The first touch of a page costs more than most stages spend on it, so
// blocks ask for huge pages, and those that are returned stay mapped for the next stage or run.
//
// Spare ranges are split and merged freely. Before more is mapped, enough of them are unmapped that
// the total stays within a sixteenth of the most that has ever been in use at once.
#include <pthread.h>

#include "os/mapping.h"
#include "runtime/internal.h"

enum {
    PAGE_BYTES = 64 << 10, // Every page size divides it.
    MOST_SPARE_BYTES = 256 << 20,
    MOST_SPARES = 64,
    // Blocks start at differing offsets, lest equal indices compete for one cache set.
    STAGGER_STEP = 9 * 64,
    STAGGER_COUNT = 7,
};

typedef struct Range {
    char *start;
    size_t bytes;
} Range;

static struct {
    pthread_mutex_t lock;
    Range spares[MOST_SPARES];
    int spare_count, stagger;
    size_t spare_bytes, used_bytes, peak_used_bytes;
} pages = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_pages(void) {
    pthread_mutex_lock(&pages.lock);
}

static void unlock_pages(void) {
    pthread_mutex_unlock(&pages.lock);
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(lock_pages, unlock_pages, unlock_pages);
}

static Range *smallest_spare(size_t at_least) {
    Range *best = NULL;
    for (Range *spare = pages.spares; spare < pages.spares + pages.spare_count; spare++)
        if (spare->bytes >= at_least && (!best || spare->bytes < best->bytes)) best = spare;
    return best;
}

// Removes the front of a spare range, or all of it, and returns that.
static char *take_from(Range *spare, size_t bytes) {
    char *start = spare->start;
    spare->start += bytes;
    spare->bytes -= bytes;
    pages.spare_bytes -= bytes;
    if (spare->bytes == 0) *spare = pages.spares[--pages.spare_count];
    return start;
}

static void keep_spares_within(size_t limit) {
    while (pages.spare_bytes > limit) {
        Range *spare = smallest_spare(0);
        size_t excess = (pages.spare_bytes - limit + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
        size_t bytes = excess < spare->bytes ? excess : spare->bytes;
        hlc_unmap(take_from(spare, bytes), bytes);
    }
}

// It does not depend on the block's own stagger, so the next run fits the same pages.
static size_t room_for(size_t bytes) {
    return (bytes + (size_t)STAGGER_STEP * STAGGER_COUNT + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
}

void *hlc_take_pages(size_t bytes) {
    bytes = room_for(bytes);
    lock_pages();
    size_t used = pages.used_bytes + bytes;
    size_t peak = used > pages.peak_used_bytes ? used : pages.peak_used_bytes;
    Range *spare = smallest_spare(bytes);
    if (!spare) keep_spares_within(peak - used + peak / 16);
    char *start = spare ? take_from(spare, bytes) : hlc_map_huge(bytes);
    if (start) {
        pages.used_bytes = used;
        pages.peak_used_bytes = peak;
        pages.stagger = (pages.stagger + 1) % STAGGER_COUNT;
        start += (size_t)pages.stagger * STAGGER_STEP;
    }
    unlock_pages();
    return start;
}

void hlc_return_pages(void *start, size_t bytes) {
    Range merged = {(char *)start - (uintptr_t)start % PAGE_BYTES, room_for(bytes)};
    lock_pages();
    pages.used_bytes -= merged.bytes;
    for (int i = pages.spare_count - 1; i >= 0; i--) {
        Range spare = pages.spares[i];
        bool is_before = spare.start + spare.bytes == merged.start;
        if (!is_before && spare.start != merged.start + merged.bytes) continue;
        take_from(&pages.spares[i], spare.bytes);
        merged = (Range){is_before ? spare.start : merged.start, merged.bytes + spare.bytes};
    }
    if (pages.spare_count == MOST_SPARES)
        keep_spares_within(pages.spare_bytes - smallest_spare(0)->bytes);
    pages.spares[pages.spare_count++] = merged;
    pages.spare_bytes += merged.bytes;
    keep_spares_within(MOST_SPARE_BYTES);
    unlock_pages();
}
