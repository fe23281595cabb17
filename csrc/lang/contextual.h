// Terms that have a meaning only as part of a definition: random numbers, which depend on its
// variables; `undef`, which keeps it from storing; and `gather`, which makes it store several
// times.
#pragma once

#include "lang/model.h"

// Of type uint32, int32 or float32. `seed` may be NULL.
Term *term_random(Type type, Term *seed);
Term *term_undef(Type type);
Term *term_gather(TermList choices);
// `value`, of which a memoized Func is to assume that it changes only when the keys do.
Term *term_memoize_tag(Term *value, TermList keys);

// How many stores the stage makes at each point: 1, unless it gathers.
int count_choices(const Stage *stage);
// Whether a first definition's value is UNDEF, or `select(condition, value, UNDEF)`. No other
// UNDEF is left in a definition.
static inline bool may_be_undefined(const Term *value) {
    return (value->op == OP_SELECT ? value->args[2] : value)->op == OP_UNDEF;
}
// Whether the Func's first definition may leave a point as it was.
static inline bool may_keep_old_values(const Func *func) {
    FOR_EACH (value, func->stages.items[0]->values)
        if (may_be_undefined(*value)) return true;
    return false;
}

// The rest is for this folder.

// A definition on its way to being a Stage.
typedef struct Proposal {
    Func *func;
    TermList args, values;
    Domain *domain;
    Term *predicate;
} Proposal;

// For one that has been decoded.
bool contextual_term_is_well_typed(const Term *term);
// Checks the proposal's contextual terms, and replaces those that a Stage does not hold.
void settle_contextual_terms(Proposal *proposal);
// `random` as a hash of the proposal's variables. Proposals are numbered as they are made.
Term *hashed_random(const Term *random, const Proposal *proposal, uint32_t proposal_number);
