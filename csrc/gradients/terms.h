// Shorthand for the terms and Funcs that this folder builds.
#pragma once

#include "lang/func.h"
#include "lang/typing.h"

#define APPEND(vector, ...) PUSH(scratch_arena(), vector, __VA_ARGS__)
#define ADD(a, b) term_binary(OP_ADD, a, b)
#define SUB(a, b) term_binary(OP_SUB, a, b)
#define MUL(a, b) term_binary(OP_MUL, a, b)
#define DIV(a, b) term_binary(OP_DIV, a, b)
#define INTEGER(value) term_integer(INT(32), value)

static inline bool reads_data(const Term *term) {
    return term->mentions & (MENTIONS_FUNC | MENTIONS_IMAGE);
}
static inline bool is_invariant(const Term *term) {
    return !reads_data(term) && !(term->mentions & (MENTIONS_VAR | MENTIONS_RVAR));
}
static inline TermList call_func(Func *func, TermList point) {
    return source_call(&func->object, point);
}

// Without the hints, prints and requirements around it.
Term *without_hints(Term *term);
// `a op b`, or whichever is not NULL.
Term *combined(Op op, Term *a, Term *b);
// `value` where `condition` holds or is NULL, and 0 elsewhere.
Term *masked(Term *condition, Term *value);
// The same, for a condition that fails only near the borders.
Term *mostly(Term *condition, Term *value);

Term *fresh_var(void);
// The Vars and RVars in the terms, any of which may be NULL. One may be listed more than once.
TermList variables_under(TermList terms);
bool has_term(TermList list, const Term *term);

// Variables or calls, and what is to replace each, all at once.
typedef struct Bindings {
    TermList from, to;
} Bindings;
void add_binding(Bindings *bindings, Term *from, Term *to);
TermList replace_all(Bindings bindings, TermList terms);
// NULL gives NULL.
Term *replace(Bindings bindings, Term *term);

// A Func that is computed at the root by default, which does not count as a schedule.
Func *root_func(const char *name, TermList vars, TermList values);
