// Conversions to and from float16 and bfloat16, in operations that every target has.
#pragma once

#include "ir/expr.h"
#include "ir/target.h"

// A 16-bit float as a float32.
Expr widen_half(const Target *target, Expr half);
// A float32 or a float64, rounded once to the 16-bit float type `type`.
Expr round_to_half(const Target *target, Type type, Expr value);
