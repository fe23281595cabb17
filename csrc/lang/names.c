#include "lang/names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"

const char *fresh_name(char prefix) {
    static uint64_t counts[256];
    return arena_print(scratch_arena(), "%c%" PRIu64, prefix, counts[(uint8_t)prefix]++);
}

// A name that shares a slot with a later one is forgotten, which keeps the memory bounded.
const char *distinct_name(const char *name) {
    static struct {
        uint32_t hash, uses;
    } slots[1 << 14];
    uint64_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = hash_mix(hash, (uint8_t)*letter);
    uint32_t index = (uint32_t)(hash >> 32) % COUNT_OF(slots);
    if (slots[index].hash != (uint32_t)hash) slots[index].uses = 0;
    slots[index].hash = (uint32_t)hash;
    uint32_t earlier = slots[index].uses++;
    return earlier ? arena_print(scratch_arena(), "%s$%" PRIu32, name, earlier) : name;
}

const char *given_name(const char *name) {
    return arena_print(scratch_arena(), "%.*s", (int)strcspn(name, "$"), name);
}

const char *implicit_name(int index) {
    return arena_print(scratch_arena(), "_%d", index);
}

int implicit_index(const char *name) {
    if (name[0] != '_') return -1;
    size_t digits = strspn(name + 1, "0123456789");
    if (digits == 0 || digits > 9 || name[1 + digits]) return -1;
    return (int)strtol(name + 1, NULL, 10);
}
