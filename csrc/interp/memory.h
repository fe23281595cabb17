// The checking interpreter's memories, which know their bounds and which elements mean something.
//
// A pipeline may compute more points than it needs, from memory that was never written. So reading
// such memory is no fault: it gives poison, a value that taints what is computed from it.
#pragma once

#include "ir/type.h"
#include "runtime/buffer.h"

// One lane of a value.
typedef struct Lane {
    Bits bits;
    bool is_poison;
} Lane;

typedef enum MemoryRole { MEMORY_DEAD, MEMORY_INPUT, MEMORY_OUTPUT, MEMORY_ALLOCATED } MemoryRole;

// A zeroed Memory is dead.
typedef struct Memory {
    MemoryRole role;
    Type element;
    char *origin;            // The element at offset 0.
    int64_t first, last;     // The offsets that it spans.
    uint8_t *states;         // For each of those, unless it is an input.
    const HlcBuffer *buffer; // The caller's.
} Memory;

// An output starts as poison. Closing is always safe, even after these fail.
void memory_open(Memory *memory, MemoryRole role, Type element, const HlcBuffer *buffer);
void memory_allocate(Memory *memory, Type element, int64_t count);
void memory_close(Memory *memory);

// These return NULL, or what is wrong with the access. A load may fall between an array's elements.
const char *memory_load(const Memory *memory, Type type, int64_t offset, Lane *lane);
const char *memory_store(Memory *memory, Type type, int64_t offset, Lane lane);

// For a memory that something outside the interpreter has written.
void memory_define(Memory *memory);

// Makes every element of an allocation uninitialised.
void memory_forget(Memory *memory);
// Whether the element is an allocation's or an output's, and has no meaning.
bool memory_is_blank(const Memory *memory, int64_t offset);

// NULL, or the coordinates of an output's element that is still poison.
const char *memory_find_poison(const Memory *memory);

// Poison whose bits depend on `seed`, and are often extreme, so that relying on them shows.
Lane poison(Type type, uint64_t seed);
