// A bfloat16 is the top half of a float32. A float16 also has a smaller exponent, so its
// conversions move the bias, and treat infinities and denormals apart.
#include "lower/instructions/half.h"

#include "arith/build.h"

enum {
    SINGLE_INFINITY = 0x7F800000,
    EXTRA_MANTISSA_BITS = 13,      // That a float32 has over a float16.
    BIAS_DIFFERENCE = 112 << 23,   // Between their exponents, in a float32's bits.
    LEAST_NORMAL_HALF = 113 << 23, // 2^-14, likewise.
    BEYOND_HALF = 143 << 23,       // 2^16, likewise.
    HALF_INFINITY = 0x7C00,
    HALF_NAN = 0x7E00,
    BFLOAT_QUIET_BIT = 0x40,
};

static Expr with_constant(Op op, Expr a, int64_t b) {
    return binary(op, a, int_like(a, b));
}

static bool converts_natively(const Target *target, Type type) {
    return type.code == TYPE_FLOAT &&
           (target->arch == ARCH_ARM || target_implies(target, FEATURE_F16C));
}

Expr widen_half(const Target *target, Expr half) {
    if (is_const(half) || converts_natively(target, half->type)) return cast(FLOAT(32), half);
    Expr bits = cast(INT(32), reinterpret(UINT(16), half));
    if (half->type.code == TYPE_BFLOAT)
        return reinterpret(FLOAT(32), with_constant(OP_RAW_SHL, bits, 16));
    Expr sign = with_constant(OP_RAW_SHL, with_constant(OP_AND, bits, 0x8000), 16);
    Expr size = with_constant(OP_AND, bits, 0x7FFF);
    Expr placed = with_constant(OP_RAW_SHL, size, EXTRA_MANTISSA_BITS);
    Expr scaled = reinterpret(FLOAT(32), placed);
    scaled = reinterpret(INT(32), mul(scaled, float_like(scaled, 0x1p112)));
    Expr result = choose(with_constant(OP_LT, size, HALF_INFINITY), scaled,
                         with_constant(OP_OR, placed, SINGLE_INFINITY));
    return reinterpret(FLOAT(32), either(result, sign));
}

// Drops the low `count` bits, rounding to nearest even.
static Expr round_off(Expr bits, int count) {
    Expr is_odd = with_constant(OP_AND, with_constant(OP_RAW_SHR, bits, count), 1);
    return with_constant(OP_RAW_SHR, plus(add(bits, is_odd), (1 << (count - 1)) - 1), count);
}

static Expr bfloat_bits(Expr single) {
    Expr bits = reinterpret(UINT(32), single);
    Expr nan = with_constant(OP_OR, with_constant(OP_RAW_SHR, bits, 16), BFLOAT_QUIET_BIT);
    return choose(equal(single, single), round_off(bits, 16), nan);
}

static Expr float16_bits(Expr single) {
    Expr bits = reinterpret(INT(32), single), size = with_constant(OP_AND, bits, INT32_MAX);
    Expr normal = round_off(plus(size, -BIAS_DIFFERENCE), EXTRA_MANTISSA_BITS);
    // Beside 0.5, a float32's last bit is worth a float16 denormal's, so the addition rounds.
    Expr offset = float_like(single, 0.5);
    Expr denormal =
        sub(reinterpret(INT(32), add(unary(OP_ABS, single), offset)), reinterpret(INT(32), offset));
    Expr huge = choose(with_constant(OP_LE, size, SINGLE_INFINITY), int_like(bits, HALF_INFINITY),
                       int_like(bits, HALF_NAN));
    Expr result = choose(with_constant(OP_LT, size, LEAST_NORMAL_HALF), denormal,
                         choose(with_constant(OP_LT, size, BEYOND_HALF), normal, huge));
    return either(result, with_constant(OP_AND, with_constant(OP_RAW_SHR, bits, 16), 0x8000));
}

// To float32, toward zero, with the last bit set if anything was lost. Rounding that again to fewer
// bits gives what rounding once would have.
static Expr round_to_odd(Expr value) {
    Expr nearest = cast(FLOAT(32), value), back = cast(FLOAT(64), nearest);
    Expr went_outward = less(unary(OP_ABS, value), unary(OP_ABS, back));
    Expr bits = sub(reinterpret(INT(32), nearest), cast(INT(32), went_outward));
    return reinterpret(FLOAT(32), either(bits, cast(INT(32), binary(OP_NE, value, back))));
}

Expr round_to_half(const Target *target, Type type, Expr value) {
    Expr single = value->type.bits == 64 ? round_to_odd(value) : value;
    if (converts_natively(target, type)) return cast(type, single);
    Expr bits = type.code == TYPE_BFLOAT ? bfloat_bits(single) : float16_bits(single);
    return reinterpret(type, cast(UINT(16), bits));
}
