// Types, and the one representation of a scalar value of any type.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The first five are numbered as in Halide's ABI.
typedef enum TypeCode {
    TYPE_INT,
    TYPE_UINT,
    TYPE_FLOAT,
    TYPE_HANDLE,
    TYPE_BFLOAT,
    // Coordinates and offsets, in lowered code only: a signed integer that is known never to
    // overflow, so that ordinary algebra holds. Every other integer type wraps.
    TYPE_INDEX,
} TypeCode;

typedef struct Type {
    uint8_t code, bits;
    uint16_t lanes;
} Type;

#define INT(bits) ((Type){TYPE_INT, (uint8_t)(bits), 1})
#define UINT(bits) ((Type){TYPE_UINT, (uint8_t)(bits), 1})
#define FLOAT(bits) ((Type){TYPE_FLOAT, (uint8_t)(bits), 1})
#define BOOL UINT(1)
#define HANDLE ((Type){TYPE_HANDLE, 64, 1})
#define INDEX ((Type){TYPE_INDEX, 64, 1})

// A scalar: a signed integer sign-extended, an unsigned one zero-extended, or a float's own bit
// pattern zero-extended. In memory a bool is one byte: 0 or 1 when written, true if not 0 when
// read.
typedef uint64_t Bits;

static inline bool same_type(Type a, Type b) {
    return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}
static inline bool is_float(Type type) {
    return type.code == TYPE_FLOAT || type.code == TYPE_BFLOAT;
}
static inline bool is_index(Type type) {
    return type.code == TYPE_INDEX;
}
static inline bool is_signed(Type type) {
    return type.code == TYPE_INT || type.code == TYPE_INDEX;
}
// Bool is the one-bit unsigned integer.
static inline bool is_unsigned(Type type) {
    return type.code == TYPE_UINT;
}
static inline bool is_integer(Type type) {
    return is_signed(type) || is_unsigned(type);
}
static inline bool is_bool(Type type) {
    return type.bits == 1;
}
static inline int type_bytes(Type type) {
    return (type.bits + 7) / 8;
}
static inline Type with_lanes(Type type, int lanes) {
    return (Type){type.code, type.bits, (uint16_t)lanes};
}
static inline Type with_bits(Type type, int bits) {
    return (Type){type.code, (uint8_t)bits, type.lanes};
}
static inline Type with_code(Type type, TypeCode code) {
    return (Type){(uint8_t)code, type.bits, type.lanes};
}
static inline Type element_of(Type type) {
    return with_lanes(type, 1);
}

// The element type as users spell it: "uint8", "float32", "bool".
const char *type_name(Type type);

// The least and greatest values; infinities for floats.
Bits type_min(Type type);
Bits type_max(Type type);

// `raw` wrapped into an integer type.
Bits wrap_bits(Type type, uint64_t raw);
// `value` rounded once, to nearest even, into a float type.
Bits float_bits(Type type, double value);
// The value of a float exactly, or of an integer rounded.
double bits_to_double(Type type, Bits bits);
