// Each step follows its operands, and notes whether its value was lost to overflow.
#include "driver/tape.h"

#include "base/error.h"
#include "base/stack.h"
#include "ir/evaluate.h"

enum { MAX_OPERANDS = 3 };

struct Step {
    Expr node;
    int operands[MAX_OPERANDS]; // Positions. Those that it lacks repeat the first.
};

int tape_find(const Tape *tape, Expr e) {
    const int *position = map_get(&tape->positions, KEY(e));
    return position ? *position : -1;
}

int tape_add(Tape *tape, Expr e) {
    int position = tape_find(tape, e);
    if (position >= 0) return position;
    take_step();
    ENSURE(e->depth == 0 && e->type.lanes == 1 && e->count <= MAX_OPERANDS);
    ENSURE(e->op == OP_CONST || e->op == OP_SYMBOL || op_is(e->op, OP_IS_PURE));
    Step step = {.node = e};
    for (int i = 0; i < MAX_OPERANDS; i++)
        step.operands[i] = i < e->count ? tape_add(tape, e->args[i]) : step.operands[0];
    position = tape->steps.count;
    PUSH(tape->arena, tape->steps, step);
    map_put(&tape->positions, KEY(e), arena_copy(tape->arena, &position, sizeof position));
    return position;
}

void tape_finish(Tape *tape) {
    tape->values = NEW_ARRAY(tape->arena, Bits, tape->steps.count);
    tape->overflowed = NEW_ARRAY(tape->arena, bool, tape->steps.count);
}

static Bits read_argument(const Symbol *symbol, const HlcArgument *arguments) {
    if (symbol->kind == SYMBOL_MEMORY) return 0;
    HlcArgument argument = arguments[symbol->parameter];
    if (symbol->field == FIELD_VALUE) return argument.scalar;
    const HlcDimension *dimension = &argument.buffer->dimensions[symbol->dimension];
    if (symbol->field == FIELD_STRIDE) return (Bits)dimension->stride;
    return (Bits)(int64_t)(symbol->field == FIELD_MIN ? dimension->min : dimension->extent);
}

// Sets `value`, wrapped, and returns whether that lost anything.
static bool compute_index(Expr e, const Bits *args, Bits *value) {
    int64_t a = (int64_t)args[0], b = (int64_t)args[1], *result = (int64_t *)value;
    switch (e->op) {
    case OP_ADD: return __builtin_add_overflow(a, b, result);
    case OP_SUB: return __builtin_sub_overflow(a, b, result);
    case OP_MUL:
    case OP_SCALE: return __builtin_mul_overflow(a, b, result);
    case OP_MIN: *result = a < b ? a : b; return false;
    case OP_MAX: *result = a > b ? a : b; return false;
    default: break;
    }
    *value = evaluate_op(e->op, e->type, e->args[0]->type, args);
    if (e->op == OP_SHL || e->op == OP_RAW_SHL) return args[1] > 63 ? a != 0 : *result >> b != a;
    return (e->op == OP_DIV || e->op == OP_RAW_DIV) && a == INT64_MIN && b == -1;
}

// An operand that cannot change the result does not pass its overflow on.
static bool inherits_overflow(Expr e, const Bits *args, const bool *lost) {
    if (e->op == OP_SELECT || e->op == OP_RARELY) return lost[0] || lost[args[0] ? 1 : 2];
    if (is_bool(e->type) && (e->op == OP_AND || e->op == OP_OR)) {
        Bits decisive = e->op == OP_OR;
        return (lost[0] || args[0] != decisive) && (lost[1] || args[1] != decisive);
    }
    return true;
}

void tape_run(Tape *tape, const HlcArgument *arguments) {
    Bits *values = tape->values;
    bool *overflowed = tape->overflowed;
    for (int i = 0; i < tape->steps.count; i++) {
        Expr e = tape->steps.items[i].node;
        if (e->count == 0) {
            values[i] = e->op == OP_CONST ? e->payload : read_argument(e->symbol, arguments);
            continue;
        }
        const int *from = tape->steps.items[i].operands;
        Bits args[] = {values[from[0]], values[from[1]], values[from[2]]};
        bool lost[] = {overflowed[from[0]], overflowed[from[1]], overflowed[from[2]]};
        overflowed[i] = (lost[0] || lost[1] || lost[2]) && inherits_overflow(e, args, lost);
        if (is_index(e->type))
            overflowed[i] |= compute_index(e, args, &values[i]);
        else
            values[i] = evaluate_op(e->op, e->type, e->args[0]->type, args);
    }
}
