#include "arith/typical.h"

#include "arith/range.h"
#include "base/stack.h"
#include "ir/evaluate.h"

// The strides are prime, so that different places seldom coincide.
enum { IMAGE_EXTENT = 2048, OTHER_EXTENT = 4, ROW_STRIDE = 8209, PLANE_STRIDE = 16831847 };

static Bits typical_symbol(Map *known, Expr e) {
    const Symbol *symbol = e->symbol;
    if (symbol->min)
        return (Bits)(typical_value(known, symbol->min) / 2 +
                      typical_value(known, symbol->max) / 2);
    if (symbol->kind != SYMBOL_ARGUMENT || symbol->field == FIELD_MIN) return 0;
    if (symbol->field == FIELD_EXTENT) return symbol->dimension < 2 ? IMAGE_EXTENT : OTHER_EXTENT;
    if (symbol->field == FIELD_STRIDE) return symbol->dimension < 2 ? ROW_STRIDE : PLANE_STRIDE;
    if (is_float(e->type)) return float_bits(e->type, 1);
    return (Bits)greater(lesser(OTHER_EXTENT, e->facts.range.max), e->facts.range.min);
}

static Bits typical_operation(Map *known, Expr e) {
    Bits operands[3] = {0};
    for (int i = 0; i < e->count; i++)
        operands[i] = (Bits)typical_value(known, e->args[i]);
    return evaluate_op(e->op, e->type, e->args[0]->type, operands);
}

int64_t typical_value(Map *known, Expr index) {
    if (is_const(index)) return value_of(index);
    if (index->type.lanes > 1 || (index->op != OP_SYMBOL && !op_is(index->op, OP_IS_PURE)))
        return 0;
    const Bits *found = map_get(known, KEY(index));
    if (found) return (int64_t)*found;
    take_step();
    Bits value = (index->op == OP_SYMBOL ? typical_symbol : typical_operation)(known, index);
    map_put(known, KEY(index), arena_copy(known->arena, &value, sizeof value));
    return (int64_t)value;
}

int64_t typical_iterations(Map *known, const Stmt *loop) {
    Bits last =
        (Bits)typical_value(known, loop->loop.max) - (Bits)typical_value(known, loop->loop.min);
    return greater(lesser((int64_t)last, INT32_MAX) + 1, 0);
}
