// Text that is built by appending, in an arena. Floats have a point, whatever the host's locale.
#pragma once

#include "base/arena.h"

// `(Text){.arena = arena}` is empty.
typedef struct Text {
    Arena *arena;
    char *bytes;
    size_t length, capacity;
} Text;

void text_append(Text *text, const void *bytes, size_t length);
void text_print(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
// What has been written so far, terminated.
const char *text_string(const Text *text);

const char *arena_print(Arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// Reads back a float that was printed here.
double parse_double(const char *digits);
