// Inline reductions: a hidden Func of the Vars that the value mentions, with one update.
#include "lang/domain.h"
#include "lang/func.h"
#include "lang/names.h"
#include "lang/sums.h"
#include "lang/typing.h"

static const struct {
    const char *name;
    Op op;
} reductions[] = {
    [REDUCTION_SUM] = {"sum", OP_ADD},         [REDUCTION_PRODUCT] = {"product", OP_MUL},
    [REDUCTION_MINIMUM] = {"minimum", OP_MIN}, [REDUCTION_MAXIMUM] = {"maximum", OP_MAX},
    [REDUCTION_ARGMIN] = {"argmin", OP_MIN},   [REDUCTION_ARGMAX] = {"argmax", OP_MAX},
};

// What the hidden Func is a function of: the Vars, and the RVars of other domains.
typedef struct FreeVariables {
    const Domain *domain;
    const char *user;
    TermList outside, inside; // Each as the caller has it, and as the Func does.
} FreeVariables;

static Term *capture(Term *term, void *data) {
    FreeVariables *free = data;
    if (term->op != OP_VAR && (term->op != OP_RVAR || term->domain == free->domain)) return term;
    for (int i = 0; i < free->outside.count; i++)
        if (terms_equal(free->outside.items[i], term)) return free->inside.items[i];
    if (free->outside.count == MAX_DIMENSIONS)
        fail(ERROR_HALIDE, "%s can depend on at most %d variables.", free->user, MAX_DIMENSIONS);
    Term *var = term->op == OP_VAR ? term : term_var(fresh_name('v'));
    PUSH(scratch_arena(), free->outside, term);
    PUSH(scratch_arena(), free->inside, var);
    return var;
}

static Term *starting_value(Op op, Type type) {
    if (op == OP_ADD || op == OP_MUL) return term_integer(type, op == OP_MUL);
    return term_constant(type, op == OP_MIN ? type_max(type) : type_min(type));
}

// The update mentions `domain` even if `value` does not.
static void define_fold(Func *func, TermList vars, Domain *domain, Op op, Term *value) {
    func_define(func, vars, TERMS(starting_value(op, value->type)));
    Term *so_far = source_call(&func->object, vars).items[0];
    if (is_float(value->type) && (op == OP_MIN || op == OP_MAX))
        op = op == OP_MIN ? OP_MINIMUM : OP_MAXIMUM;
    Stage *update = func_define_over(func, vars, TERMS(term_binary(op, so_far, value)), domain);
    update->is_tiled_sum = has_form_of_sum(update);
}

// The first NaN beats everything.
static Term *beats(Op op, Term *value, Term *best) {
    Term *wins = op == OP_MIN ? term_binary(OP_LT, value, best) : term_binary(OP_LT, best, value);
    if (!is_float(value->type)) return wins;
    return term_binary(OP_OR, wins,
                       term_binary(OP_AND, term_is_nan(value), term_invert(term_is_nan(best))));
}

// If no value beats the starting one, the answer is the first point. Where a predicate may exclude
// that, a further element says whether any point has been met.
static void define_search(Func *func, TermList vars, Domain *domain, Op op, Term *value) {
    Arena *arena = scratch_arena();
    TermList first = {0}, next = {0};
    int rank = domain->axes.count;
    FOR_EACH (axis, domain->axes)
        PUSH(arena, first, axis->min);
    PUSH(arena, first, starting_value(op, value->type));
    if (domain->predicate) PUSH(arena, first, term_constant(BOOL, false));
    func_define(func, vars, first);
    TermList best = source_call(&func->object, vars);
    Term *is_better = beats(op, value, best.items[rank]);
    if (domain->predicate) is_better = term_binary(OP_OR, is_better, term_invert(LAST(best)));
    for (int i = 0; i < rank; i++)
        PUSH(arena, next, term_choice(is_better, domain_variable(domain, i), best.items[i]));
    PUSH(arena, next, term_choice(is_better, value, best.items[rank]));
    if (domain->predicate) PUSH(arena, next, term_constant(BOOL, true));
    func_define_over(func, vars, next, domain);
}

TermList reduce_inline(Reduction reduction, Domain *domain, Term *value, Func *func,
                       const char *name) {
    const char *user = reductions[reduction].name;
    expect_number(user, value);
    if (!domain) domain = domain_of(TERMS(value), user);
    if (!domain)
        fail(ERROR_HALIDE,
             "%s needs a value that mentions an RDom, but %s does not. Make one of just the axes "
             "to reduce: hl.%s(image[r.x, r.y]) with r = hl.RDom(image), or hl.%s(image[r.x, y]) "
             "with r = hl.RDom(0, image.width()).",
             user, term_brief(value), user, user);
    if (func && func_is_defined(func))
        fail(ERROR_HALIDE, "%s cannot use %s (%s), which is already defined.", user, func->name,
             func->place);
    if (reduction == REDUCTION_SUM && is_bool(value->type)) value = term_cast(INT(32), value);
    FreeVariables free = {.domain = domain, .user = user};
    Rewriter rewriter = {.filter = MENTIONS_VAR | MENTIONS_RVAR, .change = capture, .data = &free};
    value = term_rewrite(&rewriter, term_settled(value));
    term_rewrite(&rewriter, domain->predicate);

    if (!func) func = func_new(name && *name ? name : user);
    bool is_search = reduction == REDUCTION_ARGMIN || reduction == REDUCTION_ARGMAX;
    (is_search ? define_search : define_fold)(func, free.inside, domain, reductions[reduction].op,
                                              value);
    TermList results = source_call(&func->object, free.outside);
    results.count = is_search ? domain->axes.count + 1 : 1;
    return results;
}
