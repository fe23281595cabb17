// Pages of memory, straight from the system.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Zeroed, readable and writable; or NULL.
void *hlc_map(size_t bytes);
// The same, but in huge pages as far as it fills them. `bytes` is a whole number of small pages.
void *hlc_map_huge(size_t bytes);
// Any whole pages of what was mapped.
void hlc_unmap(void *start, size_t bytes);

// Turns mapped pages into code, which can no longer be written. False if the system refuses.
bool hlc_make_executable(void *start, size_t bytes);
