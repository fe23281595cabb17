// Terms: their leaves and nodes, constants, and the one walker that serves this folder. It keeps
// its own stack, because terms may be very deep and the host's stack may be small.
#include "lang/term.h"

#include <math.h>
#include <string.h>

#include "ir/evaluate.h"

void check_type(Type type) {
    bool is_whole = type.bits == 8 || type.bits == 16 || type.bits == 32 || type.bits == 64;
    bool exists = (type.code == TYPE_INT && is_whole) ||
                  (type.code == TYPE_UINT && (is_whole || type.bits == 1)) ||
                  (type.code == TYPE_FLOAT && is_whole && type.bits > 8) ||
                  (type.code == TYPE_BFLOAT && type.bits == 16) ||
                  (type.code == TYPE_HANDLE && type.bits == 64);
    if (!exists)
        fail(ERROR_HALIDE,
             "No value has this %d-bit type. Use bool, an integer of 8, 16, 32 or 64 bits, a float "
             "of 16, 32 or 64 bits, or bfloat16.",
             type.bits);
    if (type.lanes != 1)
        fail(ERROR_HALIDE,
             "Expressions are scalar, but this type has %d lanes. Use vectorize in the schedule.",
             type.lanes);
}

Object *term_target(const Term *term) {
    switch (term->op) {
    case OP_RVAR: return &term->domain->object;
    case OP_CALL_FUNC: return &term->func->object;
    case OP_PARAM:
    case OP_BUFFER_MIN:
    case OP_BUFFER_EXTENT:
    case OP_BUFFER_STRIDE:
    case OP_CALL_IMAGE: return &term->parameter->object;
    default: return NULL;
    }
}

unsigned term_mentions(const Term *term) {
    static const uint8_t own[OP_COUNT] = {
        [OP_VAR] = MENTIONS_VAR,        [OP_RVAR] = MENTIONS_RVAR,
        [OP_CALL_FUNC] = MENTIONS_FUNC, [OP_CALL_IMAGE] = MENTIONS_IMAGE,
        [OP_PRINT] = MENTIONS_EFFECT,   [OP_REQUIRE] = MENTIONS_EFFECT,
        [OP_RANDOM] = MENTIONS_CONTEXT, [OP_UNDEF] = MENTIONS_CONTEXT,
        [OP_GATHER] = MENTIONS_CONTEXT, [OP_MEMOIZE_TAG] = MENTIONS_CONTEXT,
        [OP_EXTERN] = MENTIONS_CONTEXT, [OP_REGION] = MENTIONS_CONTEXT,
    };
    unsigned mentions = own[term->op];
    for (int i = 0; i < term->count; i++)
        mentions |= term->args[i]->mentions;
    return mentions;
}

Term *term_reference(Op op, Type type, void *target, int slot, TermList args) {
    Term *term = object_new(OBJECT_TERM, sizeof(Term) + (size_t)args.count * sizeof(Term *));
    term->op = op;
    term->type = type;
    term->func = object_retain(target);
    term->slot = slot;
    term->count = args.count;
    for (int i = 0; i < args.count; i++)
        term->args[i] = object_retain(args.items[i]);
    term->mentions = (uint8_t)term_mentions(term);
    return term;
}

Term *term_node(Op op, Type type, TermList args) {
    return term_reference(op, type, NULL, 0, args);
}

static Term *text_leaf(Op op, Type type, const char *text) {
    size_t size = strlen(text) + 1;
    Term *term = object_new(OBJECT_TERM, sizeof(Term) + size);
    term->op = op;
    term->type = type;
    term->text = memcpy(term->args, text, size);
    term->mentions = (uint8_t)term_mentions(term);
    return term;
}

Term *term_var(const char *name) {
    return text_leaf(OP_VAR, INT(32), name);
}

Term *term_string(const char *text) {
    return text_leaf(OP_STRING, HANDLE, text);
}

Term *term_constant(Type type, Bits bits) {
    check_type(type);
    Term *term = term_node(OP_CONST, type, (TermList){0});
    term->bits = bits;
    return term;
}

static Bits converted(Type to, Type from, Bits bits) {
    check_type(to);
    return to.code == TYPE_HANDLE ? bits : evaluate_op(OP_CAST, to, from, &bits);
}

Term *term_integer(Type type, int64_t value) {
    return term_constant(type, converted(type, INT(64), (Bits)value));
}

Term *term_real(Type type, double value) {
    return term_constant(type, converted(type, FLOAT(64), float_bits(FLOAT(64), value)));
}

static Term *literal(Type type, Bits bits) {
    Term *term = term_constant(type, bits);
    term->is_literal = true;
    return term;
}

Term *literal_int(int64_t value) {
    return literal(INT(value >= INT32_MIN && value <= INT32_MAX ? 32 : 64), (Bits)value);
}

Term *literal_uint(uint64_t value) {
    return value <= INT64_MAX ? literal_int((int64_t)value) : literal(UINT(64), value);
}

Term *literal_bool(bool value) {
    return literal(BOOL, value);
}

Term *literal_float(double value) {
    Term *term = literal(FLOAT(32), float_bits(FLOAT(32), value));
    term->exact = value;
    return term;
}

Term *literal_typed(Term *literal, Type own_type) {
    literal->own_type = own_type;
    return literal;
}

Term *term_settled(Term *term) {
    return term && term->is_literal ? term_constant(term->type, term->bits) : term;
}

bool term_fold(Term *term, Bits *value) {
    if (term->op == OP_CONST) {
        *value = term->bits;
        return true;
    }
    if (term->mentions || !op_is(term->op, OP_IS_PURE)) return false;
    Map values = {.arena = scratch_arena()};
    TermList order = terms_under(TERMS(term), 0);
    FOR_EACH (item, order) {
        const Term *node = *item;
        if (node->op == OP_TARGET || (node->op != OP_CONST && !op_is(node->op, OP_IS_PURE)))
            return false;
        Bits args[3] = {0};
        for (int i = 0; i < node->count; i++)
            args[i] = *(Bits *)map_get(&values, KEY(node->args[i]));
        *value = node->op == OP_CONST
                     ? node->bits
                     : evaluate_op(node->op, node->type, node->args[0]->type, args);
        map_put(&values, KEY(node), arena_copy(values.arena, value, sizeof *value));
    }
    return true;
}

bool term_fold_integer(Term *term, int64_t *value) {
    Bits bits = 0;
    if (!is_integer(term->type) || !term_fold(term, &bits)) return false;
    *value = (int64_t)bits;
    return is_signed(term->type) || *value >= 0;
}

// A long double holds every value of every type.
static long double exact_value(Type type, Bits bits) {
    if (is_float(type)) return bits_to_double(type, bits);
    return is_signed(type) ? (long double)(int64_t)bits : (long double)bits;
}

bool term_fits(Term *term, Type type, Bits *value) {
    Type from = term->type;
    Bits bits = 0;
    if (!term_fold(term, &bits)) return false;
    if (term->is_literal && is_float(from) && (!is_float(type) || type.bits == 64)) {
        from = FLOAT(64);
        bits = float_bits(from, term->exact);
    }
    *value = converted(type, from, bits);
    long double before = exact_value(from, bits), after = exact_value(type, *value);
    return before == after || (isnan(before) && isnan(after));
}

void term_postorder(Term *root, unsigned filter, Map *seen, TermList *order) {
    typedef struct Visit {
        Term *term;
        int next;
    } Visit;
    VECTOR(Visit) stack = {0};
    Arena *arena = scratch_arena();
    for (Term *term = root; term || stack.count;) {
        if (term && (!filter || (term->mentions & filter)) && !map_get(seen, KEY(term))) {
            map_put(seen, KEY(term), term);
            PUSH(arena, stack, (Visit){term, 0});
        }
        term = NULL;
        if (!stack.count) break;
        Visit *top = &LAST(stack);
        if (top->next < top->term->count) {
            term = top->term->args[top->next++];
        } else {
            PUSH(arena, *order, top->term);
            stack.count--;
        }
    }
}

TermList terms_under(TermList roots, unsigned filter) {
    Map seen = {.arena = scratch_arena()};
    TermList order = {0};
    FOR_EACH (root, roots)
        term_postorder(*root, filter, &seen, &order);
    return order;
}

static Term *result_for(const Rewriter *rewriter, Term *term) {
    Term *result = map_get(&rewriter->results, KEY(term));
    return result ? result : term;
}

static Term *with_new_operands(const Rewriter *rewriter, Term *term) {
    bool is_changed = false;
    for (int i = 0; i < term->count; i++)
        is_changed |= result_for(rewriter, term->args[i]) != term->args[i];
    if (!is_changed) return term;
    TermList args = {0};
    for (int i = 0; i < term->count; i++)
        PUSH(scratch_arena(), args, result_for(rewriter, term->args[i]));
    return term_reference(term->op, term->type, term_target(term), term->slot, args);
}

Term *term_rewrite(Rewriter *rewriter, Term *root) {
    rewriter->seen.arena = rewriter->results.arena = scratch_arena();
    TermList order = {0};
    term_postorder(root, rewriter->filter, &rewriter->seen, &order);
    FOR_EACH (term, order) {
        Term *result = rewriter->change(with_new_operands(rewriter, *term), rewriter->data);
        if (result != *term) map_put(&rewriter->results, KEY(*term), result);
    }
    return result_for(rewriter, root);
}

TermList terms_rewrite(Rewriter *rewriter, TermList roots) {
    TermList results = {0};
    FOR_EACH (root, roots)
        PUSH(scratch_arena(), results, term_rewrite(rewriter, *root));
    return results;
}

static bool nodes_equal(const Term *a, const Term *b) {
    if (a->op != b->op || !same_type(a->type, b->type)) return false;
    if (a->op == OP_VAR || a->op == OP_STRING) return !strcmp(a->text, b->text);
    if (a->op == OP_CONST) return a->bits == b->bits;
    return a->slot == b->slot && a->count == b->count && term_target(a) == term_target(b);
}

bool terms_equal(const Term *a, const Term *b) {
    if (a == b) return true;
    if (!nodes_equal(a, b)) return false;
    typedef struct Pair {
        const Term *a, *b;
    } Pair;
    VECTOR(Pair) work = {0};
    Map paired = {.arena = scratch_arena()};
    for (Pair pair = {a, b};; pair = work.items[--work.count]) {
        if (pair.a != pair.b && map_get(&paired, KEY(pair.a)) != pair.b) {
            if (!nodes_equal(pair.a, pair.b)) return false;
            if (pair.a->count) map_put(&paired, KEY(pair.a), pair.b);
            for (int i = 0; i < pair.a->count; i++)
                PUSH(paired.arena, work, (Pair){pair.a->args[i], pair.b->args[i]});
        }
        if (!work.count) return true;
    }
}
