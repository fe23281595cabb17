// The disk cache: a folder of object files, each named for its key.
//
// It is a convenience alone, so nothing here fails for the sake of a file: a missing, damaged or
// foreign entry reads as absent, and one that cannot be written is dropped.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/digest.h"
#include "base/text.h"

enum { CACHE_PATH_SIZE = 4096 };

typedef struct CacheSetting {
    bool is_off;                  // Then no code is shared, even in memory.
    char folder[CACHE_PATH_SIZE]; // Empty if there is none.
} CacheSetting;

// From the environment, which only a holder of the host's lock may read.
void read_cache_setting(CacheSetting *setting);

// Empty if the entry is absent. Call both inside an `attempt`.
Text read_cache_entry(Arena *arena, const CacheSetting *cache, const uint8_t *key);
void write_cache_entry(const CacheSetting *cache, const uint8_t *key, Text object);
