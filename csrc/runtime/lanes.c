// One loop over the mask, specialized for each direction and size. One run of lanes is one copy.
#include "runtime/lanes.h"

#include <stdbool.h>
#include <string.h>

// Inlined into callers that pass constants, so that each size gets a loop of plain moves.
#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED void move(bool writes, char *lane, char *element, int64_t bytes) {
    memcpy(writes ? element : lane, writes ? lane : element, (size_t)bytes);
}

SPECIALIZED void move_each(bool writes, char *lanes, char *memory, const void *offsets,
                           uint64_t mask, int64_t bytes, int offset_bytes) {
    for (; mask; mask &= mask - 1) {
        int64_t i = __builtin_ctzll(mask);
        int64_t offset = offset_bytes == 4 ? ((const int32_t *)offsets)[i]
                         : offsets         ? ((const int64_t *)offsets)[i]
                                           : i;
        move(writes, lanes + i * bytes, memory + offset * bytes, bytes);
    }
}

SPECIALIZED void move_sized(bool writes, char *lanes, char *memory, const void *offsets,
                            uint64_t mask, int64_t bytes, int offset_bytes) {
    if (offsets && offset_bytes == 4)
        move_each(writes, lanes, memory, offsets, mask, bytes, 4);
    else
        move_each(writes, lanes, memory, offsets, mask, bytes, 8);
}

SPECIALIZED void move_lanes(bool writes, char *lanes, char *memory, const void *offsets,
                            uint64_t mask, int64_t bytes, int offset_bytes) {
    bool is_one_run = mask && ((mask + (mask & -mask)) & mask) == 0;
    if (!offsets && is_one_run) {
        int64_t first = __builtin_ctzll(mask), end = 64 - __builtin_clzll(mask);
        move(writes, lanes + first * bytes, memory + first * bytes, (end - first) * bytes);
        return;
    }
    switch (bytes) {
    case 1: move_sized(writes, lanes, memory, offsets, mask, 1, offset_bytes); break;
    case 2: move_sized(writes, lanes, memory, offsets, mask, 2, offset_bytes); break;
    case 4: move_sized(writes, lanes, memory, offsets, mask, 4, offset_bytes); break;
    default: move_sized(writes, lanes, memory, offsets, mask, 8, offset_bytes); break;
    }
}

void hlc_read_lanes(void *lanes, void *memory, const void *offsets, uint64_t mask,
                    int32_t element_bytes, int32_t offset_bytes) {
    move_lanes(false, lanes, memory, offsets, mask, element_bytes, offset_bytes);
}

void hlc_write_lanes(void *lanes, void *memory, const void *offsets, uint64_t mask,
                     int32_t element_bytes, int32_t offset_bytes) {
    move_lanes(true, lanes, memory, offsets, mask, element_bytes, offset_bytes);
}
