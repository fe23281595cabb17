#include "gradients/terms.h"

#include "lang/names.h"

Term *without_hints(Term *term) {
    while ((op_is(term->op, OP_IS_HINT) && term->op != OP_TARGET) || term->op == OP_PRINT ||
           term->op == OP_REQUIRE || term->op == OP_MEMOIZE_TAG)
        term = term->args[0];
    return term;
}

Term *combined(Op op, Term *a, Term *b) {
    return a && b ? term_binary(op, a, b) : a ? a : b;
}

Term *masked(Term *condition, Term *value) {
    return condition ? term_choice(condition, value, term_integer(value->type, 0)) : value;
}

Term *mostly(Term *condition, Term *value) {
    return condition ? masked(condition, term_unary(OP_LIKELY, value)) : value;
}

Term *fresh_var(void) {
    return term_var(fresh_name('v'));
}

TermList variables_under(TermList terms) {
    TermList under = terms_under(terms, MENTIONS_VAR | MENTIONS_RVAR), found = {0};
    FOR_EACH (term, under)
        if (!(*term)->count) APPEND(found, *term);
    return found;
}

bool has_term(TermList list, const Term *term) {
    FOR_EACH (item, list)
        if (terms_equal(*item, term)) return true;
    return false;
}

void add_binding(Bindings *bindings, Term *from, Term *to) {
    APPEND(bindings->from, from);
    APPEND(bindings->to, to);
}

static Term *bound_value(Term *term, void *data) {
    const Bindings *bindings = data;
    for (int i = 0; i < bindings->from.count; i++)
        if (terms_equal(term, bindings->from.items[i])) return bindings->to.items[i];
    return term;
}

TermList replace_all(Bindings bindings, TermList terms) {
    unsigned filter = MENTIONS_VAR | MENTIONS_RVAR | MENTIONS_FUNC;
    return terms_rewrite(&(Rewriter){filter, bound_value, .data = &bindings}, terms);
}

Term *replace(Bindings bindings, Term *term) {
    return replace_all(bindings, TERMS(term)).items[0];
}

Func *root_func(const char *name, TermList vars, TermList values) {
    Func *func = func_new(name);
    func_define_over(func, vars, values, NULL);
    func->computed_at.kind = LEVEL_ROOT;
    return func;
}
