// Hash maps from an address or a number to a pointer, in an arena. They cannot be iterated, so
// that no result depends on where something was allocated.
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct MapEntry MapEntry;

// `(Map){.arena = arena}` is empty.
typedef struct Map {
    Arena *arena;
    MapEntry *entries;
    uint32_t count, capacity;
} Map;

#define KEY(pointer) ((uint64_t)(uintptr_t)(pointer))

// NULL if the key is absent.
void *map_get(const Map *map, uint64_t key);
// `value` is not NULL.
void map_put(Map *map, uint64_t key, const void *value);

static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 32);
}
