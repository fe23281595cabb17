// Finding the Funcs that are other names for a Func or an image, as `in_` and `clone_in` make.
//
// A Func is an alias of what it only copies, or of the first Func with the same definitions. To
// compare those, each is numbered as a sequence of words, through a tree of the prefixes seen.

#include "base/stack.h"
#include "lang/extern.h"
#include "lower/passes.h"

typedef struct Prefix {
    uint32_t number;
    const Func *first; // Whose definitions it spells, or NULL.
} Prefix;

typedef struct Aliases {
    const Snapshot *snapshot;
    int *originals;
    Map prefixes; // By the shorter one's number, and the last word.
    const Func *func;
    Map spelled; // The terms of that Func.
} Aliases;

enum { ABSENT = -1, ITSELF = -2, AS_WRITTEN = -3 };

static Prefix *extended(Aliases *self, const Prefix *prefix, int word) {
    uint64_t key = (uint64_t)(prefix ? prefix->number : 0) << 32 | (uint32_t)word;
    Prefix *longer = map_get(&self->prefixes, key);
    if (longer) return longer;
    longer = NEW(scratch_arena(), Prefix);
    longer->number = self->prefixes.count + 1;
    map_put(&self->prefixes, key, longer);
    return longer;
}

static bool is_call(const Term *term) {
    return term->op == OP_CALL_FUNC || term->op == OP_CALL_IMAGE;
}

static int original_called(const Aliases *self, const Term *call) {
    if (call->op == OP_CALL_IMAGE)
        return self->snapshot->funcs.count + call->parameter->object.index;
    return call->func == self->func ? ITSELF : self->originals[call->func->object.index];
}

static int number_of(Aliases *self, const Term *term) {
    if (!term) return ABSENT;
    Prefix *prefix = map_get(&self->spelled, KEY(term));
    if (prefix) return (int)prefix->number;
    take_step();
    if (!(term->mentions & (MENTIONS_FUNC | MENTIONS_IMAGE))) {
        prefix = extended(self, extended(self, NULL, AS_WRITTEN), term->object.index);
    } else {
        prefix = extended(self, NULL, is_call(term) ? OP_CALL_FUNC : (int)term->op);
        prefix = extended(self, extended(self, prefix, term->type.code), term->type.bits);
        prefix = extended(self, prefix, term->slot);
        // Hardware may sample an image, and not its copy.
        if (term->op == OP_SAMPLE) prefix = extended(self, prefix, term->object.index);
        if (is_call(term)) prefix = extended(self, prefix, original_called(self, term));
        for (int i = 0; i < term->count; i++)
            prefix = extended(self, prefix, number_of(self, term->args[i]));
    }
    map_put(&self->spelled, KEY(term), prefix);
    return (int)prefix->number;
}

static Prefix *with_terms(Aliases *self, const Prefix *prefix, TermList terms) {
    FOR_EACH (term, terms)
        prefix = extended(self, prefix, number_of(self, *term));
    return extended(self, prefix, ABSENT);
}

// A specialization may need less than the definition does, so it keeps a Func apart.
static const Func *first_like(Aliases *self, const Func *func) {
    self->spelled = (Map){.arena = scratch_arena()};
    Prefix *prefix = extended(self, NULL, ITSELF);
    FOR_EACH (item, func->stages) {
        const Stage *stage = *item;
        if (stage->specializations.count) return func;
        prefix = extended(self, prefix, stage->domain ? stage->domain->object.index : ABSENT);
        prefix = extended(self, prefix, number_of(self, stage->predicate));
        prefix = with_terms(self, with_terms(self, prefix, stage->args), stage->values);
    }
    if (!prefix->first) prefix->first = func;
    return prefix->first;
}

// The call whose source it copies whole, or NULL.
static const Term *copied_by(const Func *func) {
    const Stage *stage = func->stages.items[0];
    const Term *first = stage->values.items[0];
    if (func->stages.count > 1 || !is_call(first) || first->count != func->rank) return NULL;
    bool is_image = first->op == OP_CALL_IMAGE;
    if (stage->values.count != (is_image ? 1 : first->func->types.count)) return NULL;
    for (int i = 0; i < stage->values.count; i++) {
        const Term *call = stage->values.items[i];
        if (call->op != first->op || (!is_image && (call->func != first->func || call->slot != i)))
            return NULL;
        for (int d = 0; d < func->rank; d++)
            if (call->args[d] != stage->args.items[d]) return NULL;
    }
    return first;
}

int *find_originals(const Snapshot *snapshot) {
    Arena *arena = scratch_arena();
    bool has_alias = false;
    int count = snapshot->funcs.count + snapshot->input_count;
    Aliases self = {snapshot, NEW_ARRAY(arena, int, count), .prefixes = {.arena = arena}};
    for (int i = 0; i < count; i++)
        self.originals[i] = i;
    FOR_EACH (item, snapshot->funcs) {
        const Func *func = self.func = *item;
        if (func->output_buffers.count || func_is_extern(func)) continue;
        const Term *call = copied_by(func);
        self.originals[func->object.index] =
            call ? original_called(&self, call) : first_like(&self, func)->object.index;
        has_alias |= self.originals[func->object.index] != func->object.index;
    }
    return has_alias ? self.originals : NULL;
}
