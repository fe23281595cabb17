#include "base/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Makes room for `length` more bytes and a terminator, and returns where they go.
static char *extend(Text *text, size_t length) {
    if (text->length + length >= text->capacity) {
        size_t capacity = 2 * text->length + length + 1;
        char *bytes = arena_allocate(text->arena, capacity);
        if (text->length) memcpy(bytes, text->bytes, text->length);
        text->bytes = bytes;
        text->capacity = capacity;
    }
    text->length += length;
    return text->bytes + text->length - length;
}

void text_append(Text *text, const void *bytes, size_t length) {
    if (length) memcpy(extend(text, length), bytes, length);
}

// For this thread alone. Nothing may fail before `leave_plain_locale` is given the result.
static locale_t enter_plain_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void leave_plain_locale(locale_t outer) {
    freelocale(uselocale(outer));
}

double parse_double(const char *digits) {
    locale_t outer = enter_plain_locale();
    double value = strtod(digits, NULL);
    leave_plain_locale(outer);
    return value;
}

__attribute__((format(printf, 3, 0))) static size_t
format_plainly(char *bytes, size_t room, const char *format, va_list values) {
    locale_t outer = enter_plain_locale();
    size_t length = (size_t)vsnprintf(bytes, room, format, values);
    leave_plain_locale(outer);
    return length;
}

__attribute__((format(printf, 2, 0))) static void print_values(Text *text, const char *format,
                                                               va_list values) {
    va_list again;
    va_copy(again, values);
    size_t length = format_plainly((char[1]){0}, 1, format, again);
    va_end(again);
    format_plainly(extend(text, length), length + 1, format, values);
}

void text_print(Text *text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_values(text, format, values);
    va_end(values);
}

const char *text_string(const Text *text) {
    return text->bytes ? text->bytes : "";
}

const char *arena_print(Arena *arena, const char *format, ...) {
    Text text = {.arena = arena};
    va_list values;
    va_start(values, format);
    print_values(&text, format, values);
    va_end(values);
    return text.bytes;
}
