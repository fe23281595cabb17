// Every operation, in one table that serves the user's terms and the compiler's expressions.
//
// Operands have the result's type unless a row says otherwise. Every operation is total, apart from
// the RAW ones and memory accesses, and acts on each lane alone, apart from the vector ones.
#pragma once

#include <stdbool.h>

enum OpTraits {
    OP_IS_COMMUTATIVE = 1 << 0, // For min and max, on integers only.
    OP_IS_INFIX = 1 << 1,
    OP_IS_COMPARISON = 1 << 2, // Two operands of one type give a bool.
    OP_IS_MATH = 1 << 3,       // Defined by ir/math.h.
    OP_IS_HINT = 1 << 4,       // Has the value of its first operand.
    OP_IS_PURE = 1 << 5,       // A function of its operands' values alone: see ir/evaluate.h.
};

enum { VARIADIC = -1 };

// clang-format off
#define PURE_ OP_IS_PURE
#define INFIX_ (OP_IS_PURE | OP_IS_INFIX)
#define MATH_ (OP_IS_PURE | OP_IS_MATH)
#define HINT_ (OP_IS_PURE | OP_IS_HINT)

// X(name, spelling, operands, traits)
#define FOR_EACH_OP(X)                                                                             \
    X(CONST, "const", 0, 0) /* The payload, in every lane. */                                      \
    /* Integers wrap, and keep the lowest bit as a bool. Floats round to nearest. A float becomes  \
       an integer by truncating and saturating, NaN as 0, and a bool by comparing with 0. */       \
    X(CAST, "cast", 1, PURE_)                                                                      \
    X(REINTERPRET, "reinterpret", 1, PURE_)                                                        \
    X(ADD, "+", 2, INFIX_ | OP_IS_COMMUTATIVE)                                                     \
    X(SUB, "-", 2, INFIX_)                                                                         \
    X(MUL, "*", 2, INFIX_ | OP_IS_COMMUTATIVE)                                                     \
    X(DIV, "/", 2, INFIX_) /* On integers Euclidean, and 0 for a zero divisor. */                  \
    X(MOD, "%", 2, INFIX_) /* Integers only, likewise. */                                          \
    X(MIN, "min", 2, PURE_ | OP_IS_COMMUTATIVE) /* a < b ? a : b */                                \
    X(MAX, "max", 2, PURE_ | OP_IS_COMMUTATIVE) /* a > b ? a : b */                                \
    X(EQ, "==", 2, INFIX_ | OP_IS_COMPARISON | OP_IS_COMMUTATIVE)                                  \
    X(NE, "!=", 2, INFIX_ | OP_IS_COMPARISON | OP_IS_COMMUTATIVE)                                  \
    X(LT, "<", 2, INFIX_ | OP_IS_COMPARISON)                                                       \
    X(LE, "<=", 2, INFIX_ | OP_IS_COMPARISON)                                                      \
    X(AND, "&", 2, INFIX_ | OP_IS_COMMUTATIVE) /* These four are bitwise, so logical on bools. */  \
    X(OR, "|", 2, INFIX_ | OP_IS_COMMUTATIVE)                                                      \
    X(XOR, "^", 2, INFIX_ | OP_IS_COMMUTATIVE)                                                     \
    X(NOT, "~", 1, PURE_)                                                                          \
    X(SHL, "<<", 2, INFIX_) /* The count is read as unsigned; the width or more gives 0... */      \
    X(SHR, ">>", 2, INFIX_) /* ...or the sign. */                                                  \
    X(SELECT, "select", 3, PURE_) /* (bool, if true, if false). Both arms are evaluated. */        \
    X(RARELY, "rarely", 3, PURE_) /* Select, whose true arm is worth skipping with a branch. */    \
    X(NEG, "-", 1, PURE_)   /* Floats only: flips the sign. */                                     \
    X(ABS, "abs", 1, PURE_) /* Of a float; or of a signed integer, giving the unsigned type. */    \
    X(MUL_HIGH, "mul_high", 2, PURE_ | OP_IS_COMMUTATIVE) /* The double-width product's top. */    \
    X(POPCOUNT, "popcount", 1, PURE_)                                                              \
    X(LEADING_ZEROS, "count_leading_zeros", 1, PURE_) /* The width for 0, as is the next. */       \
    X(TRAILING_ZEROS, "count_trailing_zeros", 1, PURE_)                                            \
    X(FMA, "fma", 3, PURE_)                                                                        \
    X(SQRT, "sqrt", 1, PURE_)                                                                      \
    X(FLOOR, "floor", 1, PURE_)                                                                    \
    X(CEIL, "ceil", 1, PURE_)                                                                      \
    X(ROUND, "round", 1, PURE_) /* Ties to even. */                                                \
    X(TRUNC, "trunc", 1, PURE_)                                                                    \
    X(EXP, "exp", 1, MATH_)                                                                        \
    X(LOG, "log", 1, MATH_)                                                                        \
    X(POW, "pow", 2, MATH_)                                                                        \
    X(SIN, "sin", 1, MATH_)                                                                        \
    X(COS, "cos", 1, MATH_)                                                                        \
    X(TAN, "tan", 1, MATH_)                                                                        \
    X(ASIN, "asin", 1, MATH_)                                                                      \
    X(ACOS, "acos", 1, MATH_)                                                                      \
    X(ATAN, "atan", 1, MATH_)                                                                      \
    X(ATAN2, "atan2", 2, MATH_)                                                                    \
    X(SINH, "sinh", 1, MATH_)                                                                      \
    X(COSH, "cosh", 1, MATH_)                                                                      \
    X(TANH, "tanh", 1, MATH_)                                                                      \
    X(ASINH, "asinh", 1, MATH_)                                                                    \
    X(ACOSH, "acosh", 1, MATH_)                                                                    \
    X(ATANH, "atanh", 1, MATH_)                                                                    \
    X(ERF, "erf", 1, MATH_)                                                                        \
    X(FLOAT_MOD, "%", 2, MATH_ | OP_IS_INFIX) /* These three are NumPy's. */                        \
    X(FLOOR_DIV, "//", 2, MATH_ | OP_IS_INFIX)                                                     \
    X(HYPOT, "hypot", 2, MATH_)                                                                    \
    X(MINIMUM, "minimum", 2, MATH_) /* These two keep NaN, and the order makes no difference. */    \
    X(MAXIMUM, "maximum", 2, MATH_)                                                                \
    X(FAST_EXP, "fast_exp", 1, MATH_)                                                              \
    X(FAST_LOG, "fast_log", 1, MATH_)                                                              \
    X(FAST_POW, "fast_pow", 2, MATH_)                                                              \
    X(FAST_SIN, "fast_sin", 1, MATH_)                                                              \
    X(FAST_COS, "fast_cos", 1, MATH_)                                                              \
    X(FAST_INVERSE, "fast_inverse", 1, MATH_)                                                      \
    X(FAST_INVERSE_SQRT, "fast_inverse_sqrt", 1, MATH_)                                            \
    X(LIKELY, "likely", 1, HINT_) /* Marks the usual arm of a min, max or select. */               \
    X(LIKELY_IF_INNERMOST, "likely_if_innermost", 1, HINT_)                                        \
    X(STRICT, "strict_float", 1, HINT_) /* Exempts the operations inside from fast_math. */        \
    X(PROMISE, "unsafe_promise_clamped", 3, HINT_) /* (value, least, greatest) */                  \
    /* A condition on parameters alone, which only a cautious Program lets be false. */            \
    X(EXPECT, "expect", 1, HINT_)                                                                  \
    /* Where a term of a split sum lies along an axis. The simplifier does not look inside. */     \
    X(PLACE, "place_in_sum", 1, HINT_)                                                             \
    X(TARGET, "target_query", 3, HINT_) /* See lang/target_query.h. */                             \
                                                                                                   \
    /* In the user's terms only: see lang/term.h. */                                               \
    X(VAR, "var", 0, 0)                                                                            \
    X(RVAR, "rvar", 0, 0)                                                                          \
    X(PARAM, "param", 0, 0)                                                                        \
    X(BUFFER_MIN, "min", 0, 0)                                                                     \
    X(BUFFER_EXTENT, "extent", 0, 0)                                                               \
    X(BUFFER_STRIDE, "stride", 0, 0)                                                               \
    X(STRING, "string", 0, 0)                                                                      \
    X(CALL_FUNC, "call", VARIADIC, 0)                                                              \
    X(CALL_IMAGE, "call", VARIADIC, 0)                                                             \
    X(SAMPLE, "sample", VARIADIC, 0)   /* See lang/sample.h and lower/gpu/textures.h. */           \
    X(PRINT, "print", VARIADIC, 0)     /* (value, print if this, parts...) */                      \
    X(REQUIRE, "require", VARIADIC, 0) /* (value, fail unless this, parts...) */                   \
    X(RANDOM, "random", VARIADIC, 0) /* These four: see lang/contextual.h. */                      \
    X(UNDEF, "undef", 0, 0)                                                                        \
    X(GATHER, "gather", VARIADIC, 0)                                                               \
    X(MEMOIZE_TAG, "memoize_tag", VARIADIC, 0)                                                     \
    X(EXTERN, "extern", VARIADIC, 0) /* These two: see lang/extern.h. */                           \
    X(REGION, "region", VARIADIC, 0)                                                               \
                                                                                                   \
    /* In the compiler's expressions only: see ir/expr.h. */                                       \
    X(SYMBOL, "symbol", 0, 0)                                                                      \
    X(ELEMENT, "element", VARIADIC, 0) /* (memory, coordinates...), until storage is laid out. */  \
    X(SCALE, "*", 2, INFIX_) /* Coordinate times stride: MUL, distributed over the first. */       \
    /* (memory, offset [, mask]): consecutive elements from a scalar offset, or a gather from a    \
       vector of offsets. A lane whose mask is false is not read, and is unspecified. */           \
    X(LOAD, "load", VARIADIC, 0)                                                                   \
    /* (value, condition, holes...): the value. For each lane whose condition holds, in order, it  \
       first reports the Program's message number `payload`, which may end the run. */             \
    X(REPORT, "report", VARIADIC, 0)                                                               \
    X(IMAGE, "image", VARIADIC, 0) /* See ir/image.h for these three. */                           \
    X(READ_IMAGE, "read_image", VARIADIC, 0)                                                       \
    X(WRITE_IMAGE, "write_image", VARIADIC, 0)                                                     \
    X(BROADCAST, "broadcast", 1, 0) /* A scalar in every lane. */                                  \
    X(TABLE, "table", 0, 0)         /* Integer constants: lane i is lanes[i]. */                   \
    X(SHUFFLE, "shuffle", VARIADIC, 0) /* Lane i is lane lanes[i] of the operands end to end. */   \
    /* Combines each run of adjacent lanes into one, in any order, with the op in the payload. */  \
    X(REDUCE, "reduce", 1, 0)                                                                      \
    X(RAW_DIV, "raw_div", 2, PURE_) /* C's division: the divisor is not 0, and nothing overflows. */\
    X(RAW_MOD, "raw_mod", 2, PURE_)                                                                \
    X(RAW_SHL, "raw_shl", 2, PURE_) /* The count is less than the width. */                        \
    X(RAW_SHR, "raw_shr", 2, PURE_)                                                                \
    X(RAW_FMOD, "fmod", 2, PURE_) /* C's, which is exact, and slow. */                             \
    X(RAW_CAST, "raw_cast", 1, PURE_) /* Float to integer: unspecified unless the value fits. */

typedef enum Op {
#define X(name, spelling, operands, traits) OP_##name,
    FOR_EACH_OP(X)
#undef X
    OP_COUNT
} Op;
// clang-format on

typedef struct OpInfo {
    const char *name, *spelling;
    int operands;
    unsigned traits;
} OpInfo;

extern const OpInfo op_table[OP_COUNT];

static inline bool op_is(Op op, unsigned traits) {
    return (op_table[op].traits & traits) != 0;
}

// Whether it takes dozens of instructions.
static inline bool op_is_costly(Op op) {
    return op_is(op, OP_IS_MATH) && op != OP_MINIMUM && op != OP_MAXIMUM;
}
