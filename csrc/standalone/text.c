// The text of messages, and where it goes: to handlers that the program may replace.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "standalone/function.h"

static double half_value(uint64_t bits) {
    int exponent = (int)(bits >> 10) & 31;
    double fraction = (double)(bits & 1023);
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits & 0x8000 ? -size : size;
}

static double float_value(char letter, uint64_t bits) {
    if (letter == 'h') return half_value(bits);
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } value = {letter == 'B' ? bits << 16 : bits};
    return letter == 'd' ? value.wide : value.narrow;
}

static int format_hole(char *text, size_t room, char letter, uint64_t bits, bool is_printed) {
    switch (letter) {
    case 'i': return snprintf(text, room, "%" PRId64, (int64_t)bits);
    case 'u': return snprintf(text, room, "%" PRIu64, bits);
    case 'p': return snprintf(text, room, "0x%" PRIx64, bits);
    case 'b': return snprintf(text, room, "%s", bits ? "true" : "false");
    default: break;
    }
    double value = float_value(letter, bits);
    if (isnan(value)) return snprintf(text, room, "nan");
    return snprintf(text, room, !is_printed ? "%g" : letter == 'd' ? "%e" : "%f", value);
}

void hlc_format_message(char text[HLC_MESSAGE_BYTES], const HlcMessage *message,
                        const uint64_t *holes) {
    size_t length = 0;
    for (const char *next = message->format; *next && length < HLC_MESSAGE_BYTES - 1; next++) {
        bool is_hole = *next == '%' && next[1] != '%';
        next += *next == '%';
        if (is_hole)
            length += (size_t)format_hole(text + length, HLC_MESSAGE_BYTES - length, *next,
                                          *holes++, message->code == HLC_PRINT);
        else
            text[length++] = *next;
    }
    text[length < HLC_MESSAGE_BYTES ? length : HLC_MESSAGE_BYTES - 1] = '\0';
}

static void write_error(void *user_context, const char *message) {
    (void)user_context;
    (void)fprintf(stderr, "Error: %s\n", message);
}

static void write_text(void *user_context, const char *text) {
    (void)user_context;
    (void)fputs(text, stderr);
}

static _Atomic halide_error_handler_t error_handler = write_error;
static _Atomic halide_print_t print_handler = write_text;

__attribute__((weak)) void halide_error(void *user_context, const char *message) {
    atomic_load (&error_handler)(user_context, message);
}

__attribute__((weak)) void halide_print(void *user_context, const char *text) {
    atomic_load (&print_handler)(user_context, text);
}

halide_error_handler_t halide_set_error_handler(halide_error_handler_t handler) {
    return atomic_exchange(&error_handler, handler ? handler : write_error);
}

halide_print_t halide_set_custom_print(halide_print_t print) {
    return atomic_exchange(&print_handler, print ? print : write_text);
}
