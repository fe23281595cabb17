// A hash table of pages, each a short run along the first dimension, so that a whole image takes
// little more memory than its values do.
#include "interp/sparse.h"

#include <string.h>

#include "base/error.h"

enum { PAGE_POINTS = 16 };

typedef struct Page {
    struct Page *same_hash;
    const int32_t *point; // Any one that it covers.
    uint32_t is_present;  // A bit for each point.
    Bits values[];
} Page;

static uint32_t slot_of(const SparseArray *array, const int32_t *point) {
    return array->rank ? (uint32_t)point[0] % PAGE_POINTS : 0;
}

static uint32_t page_coordinate(const int32_t *point, int dimension) {
    return (uint32_t)point[dimension] / (dimension == 0 ? PAGE_POINTS : 1);
}

static uint64_t hash_of(const SparseArray *array, const int32_t *point) {
    uint64_t hash = 1;
    for (int d = 0; d < array->rank; d++)
        hash = hash_mix(hash, page_coordinate(point, d));
    return hash;
}

static Page *find_page(const SparseArray *array, const int32_t *point) {
    for (Page *page = map_get(&array->pages, hash_of(array, point)); page; page = page->same_hash) {
        int d = 0;
        while (d < array->rank && page_coordinate(point, d) == page_coordinate(page->point, d))
            d++;
        if (d == array->rank) return page;
    }
    return NULL;
}

SparseArray sparse_new(int rank, int width) {
    return (SparseArray){rank, width, {.arena = scratch_arena()}};
}

const Bits *sparse_get(const SparseArray *array, const int32_t *point) {
    const Page *page = find_page(array, point);
    size_t slot = slot_of(array, point);
    return page && page->is_present >> slot & 1 ? &page->values[slot * (size_t)array->width] : NULL;
}

const Bits *sparse_put(SparseArray *array, const int32_t *point, const Bits *tuple) {
    size_t tuple_bytes = (size_t)array->width * sizeof(Bits);
    Page *page = find_page(array, point);
    if (!page) {
        Arena *arena = array->pages.arena;
        uint64_t hash = hash_of(array, point);
        page = arena_allocate(arena, sizeof(Page) + PAGE_POINTS * tuple_bytes);
        page->point = arena_copy(arena, point, (size_t)array->rank * sizeof *point);
        page->same_hash = map_get(&array->pages, hash);
        map_put(&array->pages, hash, page);
    }
    size_t slot = slot_of(array, point);
    page->is_present |= 1U << slot;
    return memcpy(&page->values[slot * (size_t)array->width], tuple, tuple_bytes);
}
