#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

// Chunks double in size, so that an arena can be as small as one Func or as large as a compile.
enum { SMALLEST_CHUNK = 512, LARGEST_CHUNK = 1 << 20, ALIGNMENT = alignof(max_align_t) };

// AddressSanitizer sees an overrun only if each allocation is a chunk of its own.
#ifdef __SANITIZE_ADDRESS__
enum { IS_SANITIZED = 1 };
#else
enum { IS_SANITIZED = 0 };
#endif

struct ArenaChunk {
    ArenaChunk *older;
    alignas(ALIGNMENT) char bytes[];
};

static void grow(Arena *arena, size_t needed) {
    size_t size = arena->total < SMALLEST_CHUNK ? SMALLEST_CHUNK : arena->total;
    if (size > LARGEST_CHUNK) size = LARGEST_CHUNK;
    if (size < needed || IS_SANITIZED) size = needed;
    ArenaChunk *chunk = malloc(sizeof(ArenaChunk) + size);
    if (!chunk) fail(ERROR_MEMORY, "Out of memory while asking for %zu bytes.", size);
    chunk->older = arena->newest;
    *arena = (Arena){chunk, chunk->bytes, chunk->bytes + size, arena->total + size};
}

void *arena_allocate(Arena *arena, size_t bytes) {
    size_t rounded = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->newest || rounded > (size_t)(arena->end - arena->next)) grow(arena, rounded);
    char *memory = arena->next;
    arena->next += rounded;
    return memset(memory, 0, bytes);
}

void *arena_copy(Arena *arena, const void *source, size_t bytes) {
    void *copy = arena_allocate(arena, bytes);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

char *arena_string(Arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text) + 1);
}

void arena_free(Arena *arena) {
    for (ArenaChunk *chunk = arena->newest, *older; chunk; chunk = older) {
        older = chunk->older;
        free(chunk);
    }
    *arena = (Arena){0};
}
