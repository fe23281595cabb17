// Arenas: memory that is handed out piece by piece and freed all at once.
#pragma once

#include <stddef.h>

typedef struct ArenaChunk ArenaChunk;

// A zeroed Arena is empty and ready for use. It may be moved, but not copied.
typedef struct Arena {
    ArenaChunk *newest;
    char *next, *end;
    size_t total; // Bytes taken from the system.
} Arena;

// Zeroed memory, aligned for any scalar. Fails with ERROR_MEMORY rather than return NULL.
void *arena_allocate(Arena *arena, size_t bytes);
void *arena_copy(Arena *arena, const void *source, size_t bytes);
char *arena_string(Arena *arena, const char *text);
void arena_free(Arena *arena);

#define NEW(arena, T) ((T *)arena_allocate(arena, sizeof(T)))
#define NEW_ARRAY(arena, T, count) ((T *)arena_allocate(arena, sizeof(T) * (size_t)(count)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
