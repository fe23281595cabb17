#include "base/vector.h"

#include <string.h>

void *vector_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size) {
    if (count < *capacity) return items;
    int larger = count < 2 ? 4 : 2 * count;
    void *moved = arena_allocate(arena, (size_t)larger * item_size);
    if (count) memcpy(moved, items, (size_t)count * item_size);
    *capacity = larger;
    return moved;
}
