// Looking inside terms and rebuilding them, for halide_c._gradients.
#include "primitives.h"

#include "lang/extents.h"
#include "lang/func.h"
#include "lang/sample.h"

// What a leaf or a call stands for: a number, a name, the address of an RDom, or an object.
static PyObject *subject_of(const Term *term) {
    Object *target = term_target(term);
    if (term->op == OP_CONST) return scalar_object(term->type, term->bits);
    if (term->op == OP_VAR || term->op == OP_STRING) return text_object(term->text);
    if (!target) return Py_NewRef(Py_None);
    if (target->kind == OBJECT_DOMAIN) return PyLong_FromVoidPtr(target);
    return target->kind == OBJECT_FUNC ? func_object(term->func)
                                       : parameter_object(term->parameter);
}

// A sample's one operand is its formula, if it has just one. Strings are left out.
static PyObject *term_parts(const Term *term) {
    TermList operands = {0};
    bool has_formula = term->op == OP_SAMPLE && sample_of(term).sampler->op == OP_CONST;
    if (has_formula) PUSH(scratch_arena(), operands, sample_spelled_out(term));
    for (int i = 0; !has_formula && i < term->count; i++)
        if (term->args[i]->op != OP_STRING) PUSH(scratch_arena(), operands, term->args[i]);
    return Py_BuildValue("sOOi", op_table[term->op].name,
                         temporary(terms_object(CLASS_EXPR, operands)), temporary(subject_of(term)),
                         term->slot);
}

typedef struct Replacements {
    TermList from, to;
} Replacements;

static Term *replace(Term *term, void *data) {
    const Replacements *pairs = data;
    for (int i = 0; i < pairs->from.count; i++)
        if (terms_equal(term, pairs->from.items[i])) return pairs->to.items[i];
    return term;
}

// What is replaced are variables and calls of Funcs, all at once.
static TermList substitute(TermList terms, Replacements pairs) {
    ENSURE(pairs.from.count == pairs.to.count);
    for (int i = 0; i < pairs.to.count; i++) {
        pairs.to.items[i] = term_settled(pairs.to.items[i]);
        ENSURE(same_type(pairs.from.items[i]->type, pairs.to.items[i]->type));
    }
    Rewriter rewriter = {MENTIONS_VAR | MENTIONS_RVAR | MENTIONS_FUNC, replace, .data = &pairs};
    return terms_rewrite(&rewriter, terms);
}

// It loops over the RDom, which may be None, whether or not it mentions it.
static void define_over(Func *func, TermList args, TermList values, PyObject *rdom) {
    func_define_over(func, args, values,
                     rdom == Py_None ? NULL : to_object(rdom, OBJECT_DOMAIN, "an RDom"));
}

// clang-format off
#define FOR_EACH_ACTION(X)                                                                         \
    X(define_over, define_over(FUNC(0), LIST(1), LIST(2), ARG(3)))                                 \
    X(take_extents_from,                                                                           \
      func_take_extents_from(FUNC(0), SOURCE(1), to_terms(ARG(2), to_optional_term)))              \
    /* As a default, which does not count as a schedule. */                                        \
    X(prefer_root, FUNC(0)->computed_at.kind = LEVEL_ROOT)

#define FOR_EACH_QUERY(X)                                                                          \
    X(term_address, PyLong_FromVoidPtr(TERM(0)))                                                   \
    X(term_parts, term_parts(TERM(0)))                                                             \
    X(substitute, terms_object(CLASS_EXPR, substitute(LIST(0), (Replacements){LIST(1), LIST(2)}))) \
    X(stage_predicate, expr_object(STAGE(0)->predicate))

DEFINE_PRIMITIVES(add_term_primitives)
// clang-format on
