#include "ir/type.h"

#include <math.h>
#include <string.h>

const char *type_name(Type type) {
    static const char *const names[][4] = {
        [TYPE_INT] = {"int8", "int16", "int32", "int64"},
        [TYPE_UINT] = {"uint8", "uint16", "uint32", "uint64"},
        [TYPE_FLOAT] = {"float8", "float16", "float32", "float64"},
        [TYPE_HANDLE] = {"handle", "handle", "handle", "handle"},
        [TYPE_BFLOAT] = {"bfloat8", "bfloat16", "bfloat32", "bfloat64"},
        [TYPE_INDEX] = {"index", "index", "index", "index"},
    };
    if (is_bool(type)) return "bool";
    return names[type.code][(type.bits > 8) + (type.bits > 16) + (type.bits > 32)];
}

Bits type_min(Type type) {
    if (is_float(type)) return float_bits(type, -INFINITY);
    return is_signed(type) ? ~type_max(type) : 0;
}

Bits type_max(Type type) {
    if (is_float(type)) return float_bits(type, INFINITY);
    return UINT64_MAX >> (64 - type.bits + is_signed(type));
}

Bits wrap_bits(Type type, uint64_t raw) {
    int spare = 64 - type.bits;
    return is_signed(type) ? (Bits)((int64_t)(raw << spare) >> spare) : raw << spare >> spare;
}

// Float16 and bfloat16 differ only in where the fraction ends and the exponent begins.
typedef struct HalfFormat {
    int fraction_bits, bias;
    Bits infinity;
} HalfFormat;

static HalfFormat half_format(Type type) {
    return type.code == TYPE_BFLOAT ? (HalfFormat){7, 127, 0x7F80} : (HalfFormat){10, 15, 0x7C00};
}

static Bits half_bits(HalfFormat format, double value) {
    Bits sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value)) return sign | format.infinity | 1U << (format.fraction_bits - 1);
    if (isinf(value)) return sign | format.infinity;
    int exponent = value == 0 ? 1 - format.bias : ilogb(value);
    if (exponent < 1 - format.bias) exponent = 1 - format.bias;
    // The significand's leading one, or a carry out of it, lands in the exponent field.
    Bits significand = (Bits)nearbyint(ldexp(fabs(value), format.fraction_bits - exponent));
    Bits magnitude = ((Bits)(exponent + format.bias - 1) << format.fraction_bits) + significand;
    return sign | (magnitude < format.infinity ? magnitude : format.infinity);
}

static double half_value(HalfFormat format, Bits bits) {
    Bits magnitude = bits & 0x7FFF, one = 1U << format.fraction_bits;
    int field = (int)(magnitude >> format.fraction_bits);
    double value = ldexp((double)(magnitude % one + (field ? one : 0)),
                         (field ? field : 1) - format.bias - format.fraction_bits);
    if (magnitude >= format.infinity) value = magnitude == format.infinity ? INFINITY : NAN;
    return bits & 0x8000 ? -value : value;
}

Bits float_bits(Type type, double value) {
    if (type.bits == 16) return half_bits(half_format(type), value);
    float single = (float)value;
    Bits bits = 0;
    memcpy(&bits, type.bits == 32 ? (void *)&single : (void *)&value, type.bits / 8);
    return bits;
}

double bits_to_double(Type type, Bits bits) {
    if (!is_float(type)) return is_signed(type) ? (double)(int64_t)bits : (double)bits;
    if (type.bits == 16) return half_value(half_format(type), bits);
    float single;
    double value;
    memcpy(&single, &bits, sizeof single);
    memcpy(&value, &bits, sizeof value);
    return type.bits == 32 ? single : value;
}
