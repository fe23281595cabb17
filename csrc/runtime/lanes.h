// Vector loads and stores, lane by lane, for the kinds that the processor has no instruction for.
// Compiled code calls these rather than hold a branch for every lane, which is slow to compile.
#pragma once

#include <stdint.h>

// Each moves the lanes whose bits are set in `mask`, lowest first. Lane i is element `offsets[i]`
// of the memory, or element i if `offsets` is NULL. Offsets are signed, of 4 or 8 bytes.
void hlc_read_lanes(void *lanes, void *memory, const void *offsets, uint64_t mask,
                    int32_t element_bytes, int32_t offset_bytes);
void hlc_write_lanes(void *lanes, void *memory, const void *offsets, uint64_t mask,
                     int32_t element_bytes, int32_t offset_bytes);
