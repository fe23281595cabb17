// Whether an RVar's iterations are independent.
//
// Take the store of one iteration and any access of the same Func in another. They meet only if
// they agree in every dimension. Coordinates that are linear in the RVars may show that this is
// impossible, or that it forces some RVars to be equal; and each RVar known equal can expose the
// next.
#include <stdlib.h>

#include "arith/range.h"
#include "lang/analysis.h"
#include "lang/func.h"

// Numbers stay small enough that sums of their products cannot overflow.
enum { MOST_STEPS = 64, LARGEST = 1 << 28 };

// Something with the same value in both iterations, times a number.
typedef struct Invariant {
    Term *term;
    int64_t coefficient;
} Invariant;

typedef struct Linear {
    int64_t coefficients[MAX_DIMENSIONS], constant;
    VECTOR(Invariant) invariants;
    int steps;
} Linear;

static bool small_constant(Term *term, int64_t *value) {
    return term_fold_integer(term, value) && *value <= LARGEST && *value >= -LARGEST;
}

static bool add_to(int64_t *total, int64_t amount) {
    *total += amount;
    return llabs(*total) <= LARGEST;
}

static bool add_invariant(Linear *sum, Term *term, int64_t scale) {
    FOR_EACH (invariant, sum->invariants)
        if (terms_equal(invariant->term, term)) return add_to(&invariant->coefficient, scale);
    PUSH(scratch_arena(), sum->invariants, (Invariant){term, scale});
    return true;
}

// Adds `scale * term`, unless it is not linear. Vars are invariant: every access shares them.
static bool add_term(Linear *sum, Term *term, int64_t scale, const Stage *stage) {
    int64_t value;
    if (++sum->steps > MOST_STEPS || llabs(scale) > LARGEST) return false;
    if (small_constant(term, &value)) return add_to(&sum->constant, scale * value);
    if (term->op == OP_RVAR) return add_to(&sum->coefficients[term->slot], scale);
    if (term->op == OP_LIKELY || term->op == OP_PROMISE)
        return add_term(sum, term->args[0], scale, stage);
    if (term->op == OP_ADD || term->op == OP_SUB)
        return add_term(sum, term->args[0], scale, stage) &&
               add_term(sum, term->args[1], term->op == OP_ADD ? scale : -scale, stage);
    for (int side = 0; term->op == OP_MUL && side < 2; side++)
        if (small_constant(term->args[side], &value))
            return add_term(sum, term->args[!side], scale * value, stage);
    TermList calls = terms_under(TERMS(term), MENTIONS_FUNC);
    FOR_EACH (call, calls)
        if ((*call)->op == OP_CALL_FUNC && (*call)->func == stage->func) return false;
    return !(term->mentions & (MENTIONS_RVAR | MENTIONS_CONTEXT)) &&
           add_invariant(sum, term, scale);
}

// In one dimension the store is at written . r and the other access at other . r' + gap.
typedef struct Meeting {
    int64_t written[MAX_DIMENSIONS], other[MAX_DIMENSIONS], gap;
} Meeting;

static bool find_meeting(const Stage *stage, Term *written, Term *other, Meeting *meeting) {
    Linear difference = {0};
    if (!add_term(&difference, written, -1, stage)) return false;
    for (int i = 0; i < MAX_DIMENSIONS; i++) {
        meeting->written[i] = -difference.coefficients[i];
        difference.coefficients[i] = 0;
    }
    if (!add_term(&difference, other, 1, stage)) return false;
    for (int i = 0; i < MAX_DIMENSIONS; i++)
        meeting->other[i] = difference.coefficients[i];
    meeting->gap = difference.constant;
    FOR_EACH (invariant, difference.invariants)
        if (invariant->coefficient) return false;
    return true;
}

// The greatest difference between two of the axis's values.
static bool find_span(const Domain *domain, int axis, int64_t *span) {
    if (!small_constant(domain->axes.items[axis].extent, span)) return false;
    *span = *span > 0 ? *span - 1 : 0;
    return true;
}

// By divisibility, or because the two ranges do not overlap.
static bool is_impossible(const Domain *domain, const Meeting *meeting) {
    int64_t divisor = 0, least = 0, greatest = 0, min, span;
    bool has_spans = true;
    for (int i = 0; i < domain->axes.count; i++) {
        int64_t a = meeting->written[i], b = -meeting->other[i];
        if (!a && !b) continue;
        divisor = gcd(divisor, gcd(a, b));
        has_spans = has_spans && find_span(domain, i, &span) &&
                    (a + b == 0 || small_constant(domain->axes.items[i].min, &min));
        if (!has_spans) continue;
        int64_t base = a + b ? (a + b) * min : 0;
        least += base + ((a < 0 ? a : 0) + (b < 0 ? b : 0)) * span;
        greatest += base + ((a > 0 ? a : 0) + (b > 0 ? b : 0)) * span;
    }
    if (divisor && meeting->gap % divisor) return true;
    return has_spans && (meeting->gap < least || meeting->gap > greatest);
}

// Whether no change in the axes that are not known `equal` can make up for a change in `axis`.
static bool forces_equal(const Domain *domain, const Meeting *meeting, int axis, unsigned equal) {
    int64_t step = llabs(meeting->written[axis]), divisor = 0, reach = 0, span = 0;
    bool has_spans = true;
    if (!step || meeting->gap) return false;
    for (int i = 0; i < domain->axes.count; i++) {
        if (meeting->written[i] != meeting->other[i]) return false;
        if (i == axis || (equal >> i & 1) || !meeting->written[i]) continue;
        divisor = gcd(divisor, meeting->written[i]);
        has_spans = has_spans && find_span(domain, i, &span);
        reach += has_spans ? llabs(meeting->written[i]) * span : 0;
    }
    if (has_spans && reach < step) return true;
    return find_span(domain, axis, &span) && step * span < divisor;
}

// The axes that must be equal in two iterations for the store of one to meet the other's access.
static unsigned axes_forced_equal(const Stage *stage, TermList access) {
    const Domain *domain = stage->domain;
    Meeting meetings[MAX_DIMENSIONS];
    int count = 0;
    for (int i = 0; i < access.count; i++) {
        if (!find_meeting(stage, stage->args.items[i], access.items[i], &meetings[count])) continue;
        if (is_impossible(domain, &meetings[count++])) return ~0U;
    }
    unsigned equal = 0;
    int64_t span;
    for (int round = 0; round < domain->axes.count; round++)
        for (int axis = 0; axis < domain->axes.count; axis++) {
            if (find_span(domain, axis, &span) && span == 0) equal |= 1U << axis;
            for (int i = 0; i < count; i++)
                if (forces_equal(domain, &meetings[i], axis, equal)) equal |= 1U << axis;
        }
    return equal;
}

// The domain's axes that a variable was made from.
static unsigned axes_behind(const Stage *stage, int variable) {
    unsigned *axes = NEW_ARRAY(scratch_arena(), unsigned, stage->variables.count);
    for (int i = 0; i < stage->variables.count; i++)
        if (stage->variables.items[i].kind == VARIABLE_REDUCTION)
            axes[i] = 1U << stage->variables.items[i].slot;
    FOR_EACH (split, stage->splits) {
        if (split->is_fuse)
            axes[split->whole] = axes[split->outer] | axes[split->inner];
        else
            axes[split->outer] = axes[split->inner] = axes[split->whole];
    }
    return axes[variable];
}

bool variable_is_independent(const Stage *stage, int variable) {
    if (!stage->variables.items[variable].is_reduction) return true;
    unsigned needed = axes_behind(stage, variable);
    if (needed & ~axes_forced_equal(stage, stage->args)) return false;
    TermList under = terms_under(stage_terms(stage), MENTIONS_FUNC);
    FOR_EACH (term, under) {
        if ((*term)->op != OP_CALL_FUNC || (*term)->func != stage->func) continue;
        if (needed & ~axes_forced_equal(stage, term_args(*term))) return false;
    }
    return true;
}
