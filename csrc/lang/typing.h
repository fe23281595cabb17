// What the files that build operators and functions share: promotion, and nodes whose operands
// already agree.
#pragma once

#include "lang/operators.h"

// A node of two operands of one type.
Term *term_binary(Op op, Term *a, Term *b);
// The same with a constant of `a`'s type on the right.
Term *term_binary_with(Op op, Term *a, int64_t b);
Term *term_unary(Op op, Term *a);
Term *term_choice(Term *condition, Term *if_true, Term *if_false);
// Of a float; or of an integer, giving the unsigned type.
Term *term_abs(Term *a);
// Strict, because fast_math assumes that there is nothing to find.
Term *term_is_nan(Term *a);

// Converts both to the type that arithmetic on them has.
void term_promote(Term **a, Term **b, const char *user);
// A float literal beside a float64 is a float64. Any other term is returned as it is.
Term *term_beside(Term *a, const Term *other);
// An integer beside a literal whose own type is wider. Any other term is returned as it is.
Term *term_widened_by(Term *a, const Term *other);
// Fails unless `is_accepted`, saying that `user` needs `wanted` and not `a`.
void expect_operand(bool is_accepted, const char *user, const char *wanted, const Term *a);
// The same, for what is neither a handle nor a string.
void expect_number(const char *user, const Term *a);
// `condition` if it is a bool; a constant is converted.
Term *term_condition(Term *condition, const char *user);
// `a` converted, or a failure if that might change its value.
Term *term_lossless_cast(Type type, Term *a, const char *user);

enum ShiftFlags { SHIFT_RIGHT = 1 << 0, SHIFT_ROUNDS = 1 << 1 };
// A negative count shifts the other way. Rounding is to nearest, with ties upward.
Term *term_shift(unsigned flags, Term *a, Term *count, const char *user);
Term *term_power(Term *base, Term *exponent);

// Each table ends with a NULL name.
extern const Function general_functions[], float_functions[], integer_functions[];
