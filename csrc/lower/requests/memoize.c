// Memoizing: keeping a Func's storage in the runtime's cache, under a key made of all that its
// values depend on.
//
//   allocate f;  recall f;  if missed: produce g;  if missed: produce f, remember f
//
// The lookup comes before the level's first step, so that a hit also skips the producers that are
// there only for its sake. An image enters a key by a fingerprint of its contents, which is taken
// once in each run.

#include <string.h>

#include "arith/build.h"
#include "base/stack.h"
#include "lang/contextual.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

enum { FINGERPRINT_WORDS = 2 };

typedef struct Memoizing {
    Expr *fingerprints; // For each parameter: the memory that holds its fingerprint, or NULL.
    Map wanted;         // For each Production that has been asked about, when it is needed.
} Memoizing;

static const Stmt *small_lifetime(StmtKind kind, Expr memory, int count) {
    return lifetime(kind, memory, index_constant(memory->graph, count), PLACE_ANYWHERE);
}

static Expr element_of_memory(Expr memory, int offset) {
    return load(memory->symbol->element, memory, index_constant(memory->graph, offset), NULL);
}

_Noreturn static void refuse_memoizing(Lowering *lw, const Array *array, const char *reason) {
    fail(ERROR_SCHEDULE, "%s cannot be memoized, because %s.", describe_array(lw, array), reason);
}

static void plan_production(Lowering *lw, Production *production) {
    Storage *storage = production->storage;
    if (storage->allocated_at != production->level)
        refuse_memoizing(lw, production->array, "it is stored outside the loop that computes it");
    if (vector_loop_around(production->level))
        refuse_memoizing(lw, production->array, "it is computed inside a vectorized loop");
    FOR_EACH (stage, production->stages)
        if ((*stage)->is_fused)
            refuse_memoizing(lw, production->array, "it is computed with another Func");
    storage->is_recalled = new_memory(lw->graph, "is_recalled", production->level->depth + 1, BOOL);
    production->level->memoizes = true;
}

void plan_memoizing(Lowering *lw) {
    for (const Array *array = lw->funcs; array < lw->funcs + lw->snapshot->funcs.count; array++) {
        if (!requests(array, IS_MEMOIZED)) continue;
        if (array->external) refuse_memoizing(lw, array, "it is an output. Memoize its producer");
        if (array->func->computed_at.kind == LEVEL_INLINE)
            refuse_memoizing(lw, array, "it is inlined. Add compute_root() or compute_at(...)");
        if (lw->memoizing) continue;
        lw->memoizing = NEW(lw->arena, Memoizing);
        *lw->memoizing = (Memoizing){NEW_ARRAY(lw->arena, Expr, lw->snapshot->parameters.count),
                                     {.arena = scratch_arena()}};
    }
    if (!lw->memoizing) return;
    FOR_EACH (storage, lw->storages)
        if ((*storage)->production && requests((*storage)->array, IS_MEMOIZED))
            plan_production(lw, (*storage)->production);
}

// Keys.

typedef struct KeyMaker {
    Lowering *lw;
    ExprList words;
    Map seen;
} KeyMaker;

static void add_word(KeyMaker *self, Expr word) {
    PUSH(self->lw->arena, self->words, word);
}

static void add_number(KeyMaker *self, int64_t number) {
    add_word(self, constant(self->lw->graph, INT(64), (Bits)number));
}

static bool is_new(KeyMaker *self, const void *thing) {
    if (map_get(&self->seen, KEY(thing))) return false;
    map_put(&self->seen, KEY(thing), thing);
    return true;
}

static void add_image(KeyMaker *self, const Parameter *image) {
    Lowering *lw = self->lw;
    Expr *fingerprint = &lw->memoizing->fingerprints[image->object.index];
    if (!*fingerprint) *fingerprint = new_memory(lw->graph, "fingerprint", 1, UINT(64));
    for (int i = 0; i < FINGERPRINT_WORDS; i++)
        add_word(self, element_of_memory(*fingerprint, i));
}

static void add_func(KeyMaker *self, const Func *func);

static void add_term(KeyMaker *self, const Term *term) {
    if (!term || !is_new(self, term)) return;
    take_step();
    switch (term->op) {
    case OP_PARAM:
    case OP_BUFFER_MIN:
    case OP_BUFFER_EXTENT:
    case OP_BUFFER_STRIDE: add_word(self, translate_checked(self->lw, term)); break;
    case OP_CALL_FUNC: add_func(self, term->func); break;
    case OP_CALL_IMAGE:
        if (is_new(self, term->parameter)) add_image(self, term->parameter);
        break;
    default: break;
    }
    for (int i = term->op == OP_MEMOIZE_TAG; i < term->count; i++)
        add_term(self, term->args[i]);
}

static void add_func(KeyMaker *self, const Func *func) {
    if (!is_new(self, func)) return;
    if (func->output_buffers.count && may_keep_old_values(func))
        fail(ERROR_SCHEDULE,
             "Nothing that reads the output %s (%s) can be memoized, because undef keeps whatever "
             "its buffer holds.",
             func->name, func->place);
    // They decide the values that this call stores without needing them, and another may need.
    FOR_EACH (definition, self->lw->funcs[func->object.index].definitions)
        FOR_EACH (limit, (*definition)->limits)
            if (is_new(self, *limit)) add_word(self, *limit);
    FOR_EACH (item, func->stages) {
        const Stage *stage = *item;
        FOR_EACH (arg, stage->args)
            add_term(self, *arg);
        FOR_EACH (value, stage->values)
            add_term(self, *value);
        add_term(self, stage->predicate);
        for (int i = 0; stage->domain && i < stage->domain->axes.count; i++) {
            add_term(self, stage->domain->axes.items[i].min);
            add_term(self, stage->domain->axes.items[i].extent);
        }
    }
}

// Which Func of which pipeline, which of its points, and where in its storage they are.
static void add_identity(KeyMaker *self, const Production *production) {
    const Snapshot *snapshot = self->lw->snapshot;
    int64_t digest[sizeof snapshot->key / sizeof(int64_t)];
    memcpy(digest, snapshot->key, sizeof digest);
    for (int i = 0; i < COUNT_OF(digest); i++)
        add_number(self, digest[i]);
    add_number(self, func_index(production->array));
    add_number(self, 2 * wants_fast_math(self->lw) + (self->lw->program->offload != NULL));
    add_word(self, production->storage->count);
    for (int d = 0; d < production->array->rank; d++) {
        const Axis *axis = &production->storage->planes.items[0].axes[d];
        Expr words[] = {production->region[d].min, production->region[d].max, axis->min,
                        axis->stride};
        for (int i = 0; i < COUNT_OF(words); i++)
            add_word(self, words[i]);
    }
}

// The slots are as runtime/memo.h says.
static const Stmt *call_cache(Lowering *lw, const Storage *storage, bool is_recall) {
    const Func *func = storage->array->func;
    KeyMaker key = {lw, .seen = {.arena = scratch_arena()}}, slots = {.lw = lw};
    add_identity(&key, storage->production);
    add_func(&key, func);

    ExprList written = {0};
    add_word(&slots, storage->is_recalled);
    add_number(&slots, func->requests.eviction_key != NULL);
    if (func->requests.eviction_key)
        add_word(&slots, translate_checked(lw, func->requests.eviction_key));
    else
        add_number(&slots, 0);
    add_number(&slots, key.words.count);
    add_number(&slots, storage->planes.count);
    FOR_EACH (word, key.words)
        add_word(&slots, *word);
    FOR_EACH (plane, storage->planes) {
        add_word(&slots, plane->memory);
        add_word(&slots, times(storage->count, type_bytes(plane->memory->symbol->element)));
        PUSH(lw->arena, written, plane->memory);
    }
    PUSH(lw->arena, written, storage->is_recalled);
    return is_recall ? service_call(lw->graph, "hlc_recall", slots.words, written)
                     : service_call(lw->graph, "hlc_remember", slots.words, (ExprList){0});
}

// Statements.

// What is not needed counts as recalled.
const Stmt *emit_recall(Lowering *lw, const Storage *storage, StmtKind kind, Expr is_active) {
    const Stmt *flag = small_lifetime(kind, storage->is_recalled, 1);
    if (kind == STMT_FREE) return flag;
    const Stmt *skip = single_store(storage->is_recalled, index_constant(lw->graph, 0),
                                    bool_constant(lw->graph, true));
    Expr is_needed = both(is_active, storage->production->is_needed);
    return sequence(lw->graph, flag, branch(is_needed, call_cache(lw, storage, true), skip));
}

// The production at `level` that the nest is part of, or is computed inside; or NULL.
static const Production *production_around(const Level *level, const Nest *nest) {
    while (nest && nest->production->level != level)
        nest = nest->production->level->nest;
    return nest ? nest->production : NULL;
}

// A sliding window is never skipped: later iterations rely on it.
static Expr is_wanted(Lowering *lw, const Production *production) {
    Expr wanted = map_get(&lw->memoizing->wanted, KEY(production));
    if (wanted) return wanted;
    take_step();
    Expr always = bool_constant(lw->graph, true), flag = production->storage->is_recalled;
    wanted = bool_constant(lw->graph, production->array->external || production->slides_along);
    FOR_EACH (reader, production->array->readers) {
        const Production *consumer = production_around(production->level, *reader);
        wanted = either(wanted, consumer ? is_wanted(lw, consumer) : always);
    }
    FOR_EACH (stage, production->stages)
        if ((*stage)->is_fused) wanted = always;
    if (flag) wanted = both(wanted, invert(element_of_memory(flag, 0)));
    map_put(&lw->memoizing->wanted, KEY(production), wanted);
    return wanted;
}

// Wrong values must not be remembered.
static Expr is_all_served(Lowering *lw, const Production *production) {
    Expr is_served = bool_constant(lw->graph, true);
    for (const Level *level = production->level->outer; level; level = level->outer) {
        const Served *served = served_at(level, production->array);
        if (served) is_served = both(is_served, served->is_needed);
        for (int d = 0; served && d < production->array->rank; d++)
            is_served = both(is_served, interval_contains(served->box[d], production->region[d]));
    }
    return is_served;
}

const Stmt *unless_recalled(Lowering *lw, NestList nests, const Stmt *body) {
    const Production *production = nests.items[0]->production;
    if (production->storage->is_recalled && completes_production(nests.items[0]))
        body = sequence(lw->graph, body,
                        branch(is_all_served(lw, production),
                               call_cache(lw, production->storage, false), NULL));
    return branch(is_wanted(lw, production), body, NULL);
}

const Stmt *with_fingerprints(Lowering *lw, const Stmt *body) {
    FOR_EACH (image, lw->snapshot->parameters) {
        Expr memory = lw->memoizing->fingerprints[(*image)->object.index];
        if (!memory) continue;
        const Argument *argument = &lw->checked[(*image)->object.index];
        KeyMaker slots = {.lw = lw};
        add_word(&slots, memory);
        add_word(&slots, argument->value);
        add_number(&slots, type_bytes((*image)->type));
        add_number(&slots, (*image)->rank);
        for (int d = 0; d < (*image)->rank; d++) {
            add_word(&slots, argument->axes[d].min);
            add_word(&slots, argument->axes[d].extent);
            add_word(&slots, argument->axes[d].stride);
        }
        const Stmt *call =
            service_call(lw->graph, "hlc_fingerprint", slots.words, (ExprList){&memory, 1, 1});
        const Stmt *start =
            sequence(lw->graph, small_lifetime(STMT_ALLOCATE, memory, FINGERPRINT_WORDS), call);
        body = sequence(lw->graph, sequence(lw->graph, start, body),
                        small_lifetime(STMT_FREE, memory, FINGERPRINT_WORDS));
    }
    return body;
}
