// Recognises updates that are folds: each tuple element combines the old value at the point being
// written with new values that do not depend on the Func, by an operation known to be associative.
#include "lang/analysis.h"
#include "lang/contextual.h"
#include "lang/func.h"

typedef struct Matcher {
    const Stage *stage;
    Map readers; // The terms that contain a call of the stage's own Func.
} Matcher;

static bool reads_old(const Matcher *matcher, const Term *term) {
    return term && map_get(&matcher->readers, KEY(term));
}

static bool is_old(const Matcher *matcher, const Term *term, int element) {
    return term->op == OP_CALL_FUNC && term->func == matcher->stage->func && term->slot == element;
}

// False if the Func is read anywhere but in the values, at the point that is written.
static bool find_readers(Matcher *matcher) {
    const Stage *stage = matcher->stage;
    TermList under = terms_under(stage_terms(stage), MENTIONS_FUNC);
    FOR_EACH (item, under) {
        const Term *term = *item;
        bool is_own_call = is_old(matcher, term, term->slot), reads = is_own_call;
        for (int i = 0; i < term->count; i++) {
            if (is_own_call && !terms_equal(term->args[i], stage->args.items[i])) return false;
            reads |= reads_old(matcher, term->args[i]);
        }
        if (reads) map_put(&matcher->readers, KEY(term), term);
    }
    FOR_EACH (arg, stage->args)
        if (reads_old(matcher, *arg)) return false;
    return !reads_old(matcher, stage->predicate);
}

// The operand of a binary `term` that alone reads the old value, or -1.
static int old_side(const Matcher *matcher, const Term *term) {
    if (term->count != 2) return -1;
    bool left = reads_old(matcher, term->args[0]), right = reads_old(matcher, term->args[1]);
    return left == right ? -1 : right;
}

// The other operand, if `term` is `op` of that element's old value and a new one.
static Term *beside_old(const Matcher *matcher, const Term *term, Op op, int element) {
    int side = term->op == op ? old_side(matcher, term) : -1;
    return side >= 0 && is_old(matcher, term->args[side], element) ? term->args[!side] : NULL;
}

static bool tests_for_nan(const Term *test, const Term *a) {
    if (test->op == OP_STRICT) test = test->args[0];
    return test->op == OP_NE && terms_equal(test->args[0], a) && terms_equal(test->args[1], a);
}

// A chain of one operation, such as (f + a) - b, parts of which a select may skip. Arithmetic that
// wraps may be done in a wider type.
static bool match_plain(const Matcher *matcher, Term *value, int element, Fold *fold) {
    Type type = value->type;
    Op family = OP_CONST;
    bool is_widened = false;
    for (const Term *term = value; !is_old(matcher, term, element);) {
        if (!reads_old(matcher, term)) return false;
        if (term->op == OP_CAST) {
            term = term->args[0];
            if (!is_integer(type) || !is_integer(term->type) || term->type.bits < type.bits)
                return false;
            is_widened = true;
            continue;
        }
        if (term->op == OP_SELECT && !reads_old(matcher, term->args[0])) {
            bool keeps_if_true = is_old(matcher, term->args[1], element);
            if (!keeps_if_true && !is_old(matcher, term->args[2], element)) return false;
            term = term->args[keeps_if_true ? 2 : 1];
            continue;
        }
        int side = old_side(matcher, term);
        Op op = term->op == OP_SUB && side == 0 ? OP_ADD : term->op;
        bool is_known = op == OP_ADD || op == OP_MUL || op == OP_MIN || op == OP_MAX ||
                        op == OP_MINIMUM || op == OP_MAXIMUM || op == OP_AND || op == OP_OR ||
                        op == OP_XOR;
        if (side < 0 || !is_known || (family != OP_CONST && op != family)) return false;
        family = op;
        term = term->args[side];
    }
    if (family == OP_CONST) family = OP_ADD;
    *fold = (Fold){FOLD_PLAIN, family, .operand = beside_old(matcher, value, family, element)};
    return !is_widened || (family != OP_MIN && family != OP_MAX);
}

// The comparison in `comparison | (is_nan(new) & ~is_nan(old))`, as `argmin` makes; or NULL.
static const Term *beside_nan_test(const Term *condition) {
    if (condition->op != OP_OR || condition->args[0]->op != OP_LT ||
        condition->args[1]->op != OP_AND || condition->args[1]->args[1]->op != OP_NOT)
        return NULL;
    const Term *comparison = condition->args[0], *is_new = condition->args[1]->args[0],
               *is_old = condition->args[1]->args[1]->args[0];
    for (int old = 0; old < 2; old++)
        if (comparison->args[old]->op == OP_CALL_FUNC &&
            tests_for_nan(is_old, comparison->args[old]) &&
            tests_for_nan(is_new, comparison->args[!old]))
            return comparison;
    return NULL;
}

static bool is_constant(const Term *term, Bits bits) {
    return term->op == OP_CONST && term->bits == bits;
}

// narrow(min(wide(f) + wide(e), greatest)), or a + min(b, ~a).
static bool is_saturating_add(const Matcher *matcher, Term *value, int element) {
    Type type = value->type;
    if (!is_unsigned(type)) return false;
    if (value->op == OP_ADD) {
        const Term *a = value->args[0], *limited = value->args[1];
        if (limited->op != OP_MIN || limited->args[1]->op != OP_NOT) return false;
        const Term *b = limited->args[0];
        return terms_equal(limited->args[1]->args[0], a) &&
               reads_old(matcher, a) != reads_old(matcher, b) &&
               (is_old(matcher, a, element) || is_old(matcher, b, element));
    }
    if (value->op != OP_CAST) return false;
    const Term *wide = value->args[0];
    if (!is_integer(wide->type) || wide->type.bits <= type.bits) return false;
    if (wide->op == OP_MAX && is_constant(wide->args[1], 0)) wide = wide->args[0];
    if (wide->op != OP_MIN || !is_constant(wide->args[1], type_max(type))) return false;
    const Term *sum = wide->args[0];
    int side = sum->op == OP_ADD ? old_side(matcher, sum) : -1;
    if (side < 0) return false;
    const Term *old = sum->args[side], *added = sum->args[!side];
    if (old->op != OP_CAST || !is_old(matcher, old->args[0], element)) return false;
    if (added->op == OP_CONST) return added->bits <= type_max(type);
    return added->op == OP_CAST && is_unsigned(added->args[0]->type) &&
           added->args[0]->type.bits <= type.bits;
}

// select(new key beats old key, new, old), written any way round. `contender` is the new key.
static bool match_choice(const Matcher *matcher, Term *value, int element, Fold *fold,
                         Term **contender) {
    if (value->op != OP_SELECT) return false;
    const Term *condition = value->args[0];
    bool keeps_if_true = is_old(matcher, value->args[1], element);
    Term *taken = value->args[keeps_if_true ? 2 : 1];
    if (reads_old(matcher, taken) || !is_old(matcher, value->args[keeps_if_true ? 1 : 2], element))
        return false;
    const Term *comparison = keeps_if_true ? NULL : beside_nan_test(condition);
    if (comparison) condition = comparison;
    int side = condition->op == OP_LT || condition->op == OP_LE ? old_side(matcher, condition) : -1;
    if (side < 0 || !is_old(matcher, condition->args[side], condition->args[side]->slot))
        return false;
    *contender = condition->args[!side];
    *fold = (Fold){FOLD_COMPANION,
                   (side == 1) != keeps_if_true ? OP_MIN : OP_MAX,
                   taken,
                   condition->args[side]->slot,
                   (condition->op == OP_LE) != keeps_if_true,
                   .keeps_nan = comparison != NULL};
    if (fold->key == element) fold->kind = FOLD_PLAIN;
    return fold->key != element || terms_equal(taken, *contender);
}

// (re * a - im * b, re * b + im * a), where `re` is this element.
static bool match_complex_product(const Matcher *matcher, int real, Fold *folds) {
    TermList values = matcher->stage->values;
    const Term *value = values.items[real];
    Term *a = value->op == OP_SUB ? beside_old(matcher, value->args[0], OP_MUL, real) : NULL;
    for (int imaginary = 0; a && imaginary < values.count; imaginary++) {
        Term *b = beside_old(matcher, value->args[1], OP_MUL, imaginary);
        const Term *sum = values.items[imaginary];
        for (int side = 0; b && sum->op == OP_ADD && side < 2; side++) {
            Term *b_again = beside_old(matcher, sum->args[side], OP_MUL, real);
            Term *a_again = beside_old(matcher, sum->args[!side], OP_MUL, imaginary);
            if (!a_again || !b_again || !terms_equal(a, a_again) || !terms_equal(b, b_again))
                continue;
            folds[real] = (Fold){FOLD_REAL_PART, OP_MUL, a, .key = imaginary};
            folds[imaginary] = (Fold){FOLD_IMAGINARY_PART, OP_MUL, b, .key = real};
            return true;
        }
    }
    return false;
}

static bool match_element(const Matcher *matcher, int element, Fold *fold, Term **contender) {
    Term *value = matcher->stage->values.items[element];
    if (fold->kind == FOLD_REAL_PART || fold->kind == FOLD_IMAGINARY_PART) return true;
    if (!reads_old(matcher, value)) {
        *fold = (Fold){FOLD_OVERWRITE, .operand = value};
        return true;
    }
    if (is_saturating_add(matcher, value, element)) {
        *fold = (Fold){FOLD_SATURATING_ADD, .op = OP_ADD};
        return true;
    }
    return match_plain(matcher, value, element, fold) ||
           match_choice(matcher, value, element, fold, contender);
}

static bool commutes(const Stage *stage, const Fold *fold) {
    if (fold->kind == FOLD_COMPANION) return is_float(stage->values.items[fold->key]->type);
    return fold->kind != FOLD_OVERWRITE || !(fold->operand->mentions & MENTIONS_RVAR);
}

Algebra stage_algebra(const Stage *stage) {
    Arena *arena = scratch_arena();
    Matcher matcher = {stage, {.arena = arena}};
    int count = stage->values.count;
    Algebra algebra = {true, true, NEW_ARRAY(arena, Fold, count)};
    Term **contenders = NEW_ARRAY(arena, Term *, count);
    if (count_choices(stage) > 1 || !find_readers(&matcher)) return (Algebra){0};
    for (int i = 0; i < count; i++)
        match_complex_product(&matcher, i, algebra.folds);
    for (int i = 0; i < count; i++)
        if (!match_element(&matcher, i, &algebra.folds[i], &contenders[i])) return (Algebra){0};
    for (int i = 0; i < count; i++) {
        const Fold *fold = &algebra.folds[i], *key = &algebra.folds[fold->key];
        algebra.is_commutative &= commutes(stage, fold);
        if (fold->kind != FOLD_COMPANION) continue;
        if (key->kind != FOLD_PLAIN || key->op != fold->op || !key->operand ||
            !terms_equal(key->operand, contenders[i]))
            return (Algebra){0};
    }
    return algebra;
}
