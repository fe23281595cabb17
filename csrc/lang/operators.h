// The language's operators and functions, with Halide's rules for types. Whatever is not an
// operation of ir/op.h is expanded into them here.
#pragma once

#include "lang/term.h"

typedef enum Operator {
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_MODULO,
    OPERATOR_POWER,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_AND,
    OPERATOR_OR,
    OPERATOR_XOR,
    OPERATOR_LESS,
    OPERATOR_LESS_EQUAL,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_EQUAL,
} Operator;

Term *term_operate(Operator which, Term *a, Term *b);
Term *term_negate(Term *a);
Term *term_invert(Term *a);

Term *term_cast(Type type, Term *a);
Term *term_saturating_cast(Type type, Term *a);
Term *term_reinterpret(Type type, Term *a);
Term *term_extract_bits(Type type, Term *a, Term *lowest);
// The first is the least significant.
Term *term_concat_bits(TermList pieces);

// (condition, value, condition, value, ..., default). For tuples, call it once for each element.
Term *term_select(TermList args);
Term *term_mux(Term *index, TermList values);
Term *term_clamp(Term *a, Term *least, Term *greatest);

// `parts` are values and STRINGs. The result is the first part, printed with the others, spaces
// between them and a newline; `condition` is NULL to print always.
Term *term_print(Term *condition, TermList parts);
Term *term_require(Term *condition, Term *value, TermList parts);

// Every other function: those that take terms and give a term, such as min, clamp, lerp, sqrt, fma,
// u8, u8_sat, f64, widening_mul, likely and logical_not.
typedef struct Function Function;
struct Function {
    const char *name;
    const char *parameters; // "a, b"; a last one that begins with * stands for any number more.
    const char *summary;
    Term *(*build)(const Function *self, TermList args);
    int variant; // What `build` needs to tell its functions apart.
};

// These two need no attempt. The second gives NULL past the last.
const Function *function_named(const char *name);
const Function *function_at(int index);
// It checks the number of arguments.
Term *function_apply(const Function *function, TermList args);
