#include "base/map.h"

struct MapEntry {
    uint64_t key;
    const void *value; // NULL in a free slot.
};

static MapEntry *slot_for(const Map *map, uint64_t key) {
    uint32_t mask = map->capacity - 1;
    for (uint32_t i = (uint32_t)hash_mix(0, key) & mask;; i = (i + 1) & mask)
        if (!map->entries[i].value || map->entries[i].key == key) return &map->entries[i];
}

static void grow(Map *map) {
    Map old = *map;
    uint32_t capacity = old.capacity ? 4 * old.capacity : 16;
    map->entries = NEW_ARRAY(map->arena, MapEntry, capacity);
    map->capacity = capacity;
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value) *slot_for(map, old.entries[i].key) = old.entries[i];
}

void *map_get(const Map *map, uint64_t key) {
    return map->count ? (void *)slot_for(map, key)->value : NULL;
}

void map_put(Map *map, uint64_t key, const void *value) {
    if (4 * map->count >= 3 * map->capacity) grow(map);
    MapEntry *slot = slot_for(map, key);
    map->count += !slot->value;
    *slot = (MapEntry){key, value};
}
