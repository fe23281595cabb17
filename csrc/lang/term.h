// Making, walking and printing terms. The typed operations are in lang/operators.h.
#pragma once

#include "base/map.h"
#include "lang/model.h"

// A TermList of the arguments, valid in the enclosing block.
#define TERMS(...)                                                                                 \
    ((TermList){(Term *[]){__VA_ARGS__}, (int)(sizeof((Term *[]){__VA_ARGS__}) / sizeof(Term *)),  \
                0})

// A literal is a number as the host wrote it. By itself it is an int32 (an int64 or a uint64 if it
// needs to be), a bool or a float32, but beside an operator an integer takes the other operand's
// type, and a float that becomes a float64 has all its precision. Every function accepts literals,
// and none returns one.
Term *literal_int(int64_t value);
Term *literal_uint(uint64_t value);
Term *literal_bool(bool value);
Term *literal_float(double value);
// For an integer that has a type in the host, as NumPy's do. It widens a narrower integer beside
// an operator, up to 32 bits, and is otherwise like any other literal.
Term *literal_typed(Term *literal, Type own_type);
// The same value with its type fixed, as `Expr(3)` gives.
Term *term_settled(Term *term);

Term *term_constant(Type type, Bits bits);
// `value` wrapped or rounded into `type`.
Term *term_integer(Type type, int64_t value);
Term *term_real(Type type, double value);
Term *term_var(const char *name);
// Only for the parts of a message. Its type is HANDLE.
Term *term_string(const char *text);

// Whether `term` is built from constants alone, and if so its value.
bool term_fold(Term *term, Bits *value);
// Whether it is such a term of an integer type, whose value is also an int64.
bool term_fold_integer(Term *term, int64_t *value);
// Whether `term` is a constant that `type` holds exactly, and if so what it is there.
bool term_fits(Term *term, Type type, Bits *value);

// As it might be written in Python, cut short with "..." after about `limit` bytes.
const char *term_text(const Term *term, int limit);
// With a limit that suits an error message.
const char *term_brief(const Term *term);

// The rest is for this folder.

// Fails unless terms may have this type: a scalar bool, integer or float of a usual width, or a
// handle.
void check_type(Type type);

// One node, unchecked. `target` is the Domain, Parameter or Func that `op` refers to, or NULL.
Term *term_node(Op op, Type type, TermList args);
Term *term_reference(Op op, Type type, void *target, int slot, TermList args);
Object *term_target(const Term *term);
static inline TermList term_args(const Term *term) {
    return (TermList){(Term **)term->args, term->count, 0};
}
// What `Term.mentions` is, given the other fields.
unsigned term_mentions(const Term *term);

// Appends to `order`, operands first, each term under `root` that is not yet in `seen`. With a
// `filter` other than 0, it leaves out those that mention none of it.
void term_postorder(Term *root, unsigned filter, Map *seen, TermList *order);
// The same for several roots, of which some may be NULL.
TermList terms_under(TermList roots, unsigned filter);

// Rebuilds terms from the leaves up, sharing the work among all that it is given.
typedef struct Rewriter {
    unsigned filter;                         // As above.
    Term *(*change)(Term *term, void *data); // Sees each term after its operands are replaced.
    void *data;
    Map seen, results;
} Rewriter;
// NULL gives NULL.
Term *term_rewrite(Rewriter *rewriter, Term *root);
TermList terms_rewrite(Rewriter *rewriter, TermList roots);

// Whether they are the same operations on the same leaves.
bool terms_equal(const Term *a, const Term *b);
