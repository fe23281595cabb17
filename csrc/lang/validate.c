// The invariants of lang/model.h, for objects that were decoded rather than built.
#include "lang/contextual.h"
#include "lang/encoding.h"
#include "lang/func.h"
#include "lang/sample.h"

static bool operands_are(const Term *term, int first, Type type) {
    for (int i = first; i < term->count; i++)
        if (!same_type(term->args[i]->type, type)) return false;
    return true;
}

// For any term but a pure operation. The last case is the three of BUFFER_*.
static bool reference_is_well_typed(const Term *term) {
    Type type = term->type;
    const Parameter *parameter = term->parameter;
    switch (term->op) {
    case OP_CONST: return term->bits == wrap_bits(type, term->bits);
    case OP_VAR: return same_type(type, INT(32));
    case OP_STRING: return same_type(type, HANDLE);
    case OP_RVAR: return same_type(type, INT(32)) && term->slot < term->domain->axes.count;
    case OP_PARAM: return !parameter->is_buffer && same_type(type, parameter->type) && !term->slot;
    case OP_CALL_FUNC:
        return term->slot < term->func->types.count && term->count == term->func->rank &&
               same_type(type, term->func->types.items[term->slot]) &&
               operands_are(term, 0, INT(32));
    case OP_CALL_IMAGE:
        return parameter->is_buffer && !parameter->is_output && term->count == parameter->rank &&
               same_type(type, parameter->type) && operands_are(term, 0, INT(32)) && !term->slot;
    case OP_SAMPLE: return sample_is_well_typed(term);
    case OP_UNDEF:
    case OP_GATHER:
    case OP_MEMOIZE_TAG: return contextual_term_is_well_typed(term);
    case OP_EXTERN:
    case OP_REGION: return term->count > 0; // The rest is checked with the definition.
    case OP_PRINT:
    case OP_REQUIRE:
        return term->count >= 2 && term->args[0]->op != OP_STRING &&
               same_type(term->args[0]->type, type) && is_bool(term->args[1]->type);
    default: return same_type(type, INT(32)) && term->slot < parameter->rank;
    }
}

// For an operation whose operands all have its type.
static bool accepts(Op op, Type type) {
    switch (op) {
    case OP_LIKELY:
    case OP_LIKELY_IF_INNERMOST:
    case OP_STRICT: return true;
    case OP_EXPECT: return is_bool(type);
    case OP_PLACE:
    case OP_TARGET: return same_type(type, INT(32));
    case OP_PROMISE: return type.code != TYPE_HANDLE;
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_NOT: return is_integer(type);
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_DIV:
    case OP_MIN:
    case OP_MAX: return type.code != TYPE_HANDLE && !is_bool(type);
    case OP_MOD:
    case OP_SHL:
    case OP_SHR:
    case OP_MUL_HIGH:
    case OP_POPCOUNT:
    case OP_LEADING_ZEROS:
    case OP_TRAILING_ZEROS: return is_integer(type) && !is_bool(type);
    default: return is_float(type);
    }
}

bool term_is_well_typed(const Term *term) {
    int operands = op_table[term->op].operands;
    if (operands != VARIADIC && term->count != operands) return false;
    if (!op_is(term->op, OP_IS_PURE)) return reference_is_well_typed(term);
    for (int i = 0; i < term->count; i++)
        if (term->args[i]->op == OP_STRING) return false;
    Type type = term->type, first = term->args[0]->type;
    if (op_is(term->op, OP_IS_COMPARISON))
        return is_bool(type) && first.code != TYPE_HANDLE && operands_are(term, 1, first);
    if (term->op == OP_EXPECT && term->mentions) return false;
    if (term->op == OP_CAST) return type.code != TYPE_HANDLE && first.code != TYPE_HANDLE;
    if (term->op == OP_REINTERPRET) return type.bits == first.bits;
    if (term->op == OP_SELECT) return is_bool(first) && operands_are(term, 1, type);
    if (term->op == OP_ABS && is_signed(first)) return same_type(type, UINT(first.bits));
    return operands_are(term, 0, type) && accepts(term->op, type);
}

static bool may_occur_in(const Stage *stage, const Term *term) {
    if (term->op == OP_VAR) return bare_var_position(stage->args, term->text) >= 0;
    if (term->op == OP_RVAR) return term->domain == stage->domain;
    if (term->op != OP_CALL_FUNC) return true;
    if (term->func != stage->func) return term->func->object.index < stage->func->object.index;
    for (int i = 0; i < term->count; i++)
        if (stage->args.items[i]->op == OP_VAR && !terms_equal(stage->args.items[i], term->args[i]))
            return false;
    return stage->index > 0;
}

bool definition_is_valid(const Stage *stage) {
    for (int i = 0; i < stage->args.count; i++) {
        const Term *arg = stage->args.items[i];
        if (!same_type(arg->type, INT(32))) return false;
        if (arg->op == OP_VAR ? bare_var_position(stage->args, arg->text) != i : stage->index == 0)
            return false;
    }
    for (int i = 0; i < stage->values.count; i++) {
        const Term *value = stage->values.items[i];
        if (value->op == OP_STRING || !same_type(value->type, stage->func->types.items[i]))
            return false;
    }
    if (stage->domain && stage->index == 0) return false;
    if (stage->predicate && (!stage->domain || !is_bool(stage->predicate->type))) return false;
    TermList under = terms_under(stage_terms(stage), MENTIONS_VAR | MENTIONS_RVAR | MENTIONS_FUNC);
    FOR_EACH (term, under)
        if (!may_occur_in(stage, *term)) return false;
    return true;
}

typedef enum Life { UNMADE, CURRENT, USED } Life;

static bool advance(Life *lives, int variable, Life from) {
    if (lives[variable] != from) return false;
    lives[variable] = from == UNMADE ? CURRENT : USED;
    return true;
}

static bool split_is_valid(const Stage *stage, const Split *split, Life *lives) {
    Life whole = split->is_fuse ? UNMADE : CURRENT, parts = split->is_fuse ? CURRENT : UNMADE;
    if (!advance(lives, split->whole, whole) || !advance(lives, split->outer, parts) ||
        !advance(lives, split->inner, parts))
        return false;
    if (split->is_fuse || !split->factor) return split->is_fuse && !split->factor;
    if (split->factor->op == OP_CONST && (int64_t)split->factor->bits <= 0) return false;
    TailStrategy tail = split->tail;
    if (stage->variables.items[split->whole].is_reduction)
        return tail == TAIL_AUTO || tail == TAIL_GUARD_WITH_IF || tail == TAIL_PREDICATE;
    return stage->index == 0 || tail != TAIL_SHIFT_INWARDS;
}

// Each variable is made once, and then is either split, fused or looped over, once.
bool loops_are_valid(const Stage *stage) {
    const Variable *variables = stage->variables.items;
    Life *lives = NEW_ARRAY(scratch_arena(), Life, stage->variables.count);
    for (int i = 0; i < stage->variables.count; i++)
        lives[i] = variables[i].kind == VARIABLE_DERIVED ? UNMADE : CURRENT;
    FOR_EACH (split, stage->splits)
        if (!split_is_valid(stage, split, lives)) return false;
    FOR_EACH (loop, stage->loops)
        if (!advance(lives, loop->variable, CURRENT)) return false;
    for (int i = 0; i < stage->variables.count; i++)
        if (lives[i] != USED) return false;
    return stage->loops.count && variables[LAST(stage->loops).variable].kind == VARIABLE_OUTERMOST;
}
