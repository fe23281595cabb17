// Emitting expressions. A node is emitted where it is first used, and its value is reused for as
// long as that place dominates, no memory that it read has been written, and, if it has an effect,
// the statement is the same. LLVM moves loop invariants out.
#include "arith/facts.h"
#include "base/stack.h"
#include "llvm/emitter.h"

void bind_value(Emitter *em, Expr e, Value value) {
    PUSH(scratch_arena(), em->shadowed, (Shadowed){e->id, em->emitted[e->id]});
    em->emitted[e->id] = (Emitted){value, em->time};
}

int begin_scope(const Emitter *em) {
    return em->shadowed.count;
}

void end_scope(Emitter *em, int scope) {
    for (; em->shadowed.count > scope; em->shadowed.count--)
        em->emitted[LAST(em->shadowed).node] = LAST(em->shadowed).emitted;
}

void forget_reads(Emitter *em, Expr memory) {
    const Written **latest = &em->written[memory->symbol->id % 64];
    const Written *earlier = *latest && (*latest)->memory == memory ? (*latest)->earlier : *latest;
    *latest = arena_copy(scratch_arena(), &(Written){memory, ++em->time, earlier}, sizeof(Written));
}

Value cached_value(const Emitter *em, Expr e) {
    Emitted emitted = em->emitted[e->id];
    if (!emitted.value || ((e->flags & HAS_EFFECT) && emitted.time < em->statement_time))
        return NULL;
    for (uint64_t bits = e->flags & READS_MEMORY ? e->symbols : 0; bits; bits &= bits - 1)
        for (const Written *write = em->written[__builtin_ctzll(bits)];
             write && emitted.time < write->time; write = write->earlier)
            if (depends_on(e, write->memory)) return NULL;
    return emitted.value;
}

Value resize(Emitter *em, Value value, LLVMTypeRef type, bool is_signed) {
    return LLVMBuildIntCast2(em->builder, value, type, is_signed, "");
}

static Value emit_constant(Emitter *em, Expr e) {
    Type pattern = with_lanes(UINT(lane_bits(em, e->type)), e->type.lanes);
    Value bits = integer_constant(register_type(em, pattern), (int64_t)e->payload);
    return LLVMBuildBitCast(em->builder, bits, register_type(em, e->type), "");
}

static Value emit_table(Emitter *em, Expr e) {
    LLVMTypeRef type = register_type(em, e->type);
    if (e->type.lanes == 1) return integer_constant(type, e->lanes[0]);
    Value *lanes = NEW_ARRAY(scratch_arena(), Value, e->type.lanes);
    for (int i = 0; i < e->type.lanes; i++)
        lanes[i] = integer_constant(LLVMGetElementType(type), e->lanes[i]);
    return LLVMConstVector(lanes, e->type.lanes);
}

static Value emit_broadcast(Emitter *em, Expr e) {
    Value scalar = emit(em, e->args[0]);
    if (is_index(e->type) && e->type.lanes > 1)
        scalar = resize(em, scalar, LLVMGetElementType(register_type(em, e->type)), true);
    return splat(em, scalar, e->type.lanes);
}

Value any_lane(Emitter *em, Value condition) {
    if (lanes_of(condition) == 1) return condition;
    return call_intrinsic(em, "llvm.vector.reduce.or", VALUES(condition));
}

static Value emit_rarely(Emitter *em, Expr e) {
    Value condition = emit(em, e->args[0]);
    Value values[2] = {emit(em, e->args[2])};
    Block from[2] = {current_block(em)};
    Block rare = new_block(em, "rare"), after = new_block(em, "");
    branch_rarely(em, any_lane(em, condition), rare, after);

    move_to(em, rare);
    int scope = begin_scope(em);
    values[1] = emit(em, e->args[1]);
    if (lanes_of(condition) > 1)
        values[1] = LLVMBuildSelect(em->builder, condition, values[1], values[0], "");
    end_scope(em, scope);
    from[1] = current_block(em);
    LLVMBuildBr(em->builder, after);

    move_to(em, after);
    Value result = LLVMBuildPhi(em->builder, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(result, values, from, 2);
    return result;
}

Value widen_to_bits(Emitter *em, Value value, Type type) {
    Type pattern = with_lanes(UINT(lane_bits(em, type)), type.lanes);
    value = LLVMBuildBitCast(em->builder, value, register_type(em, pattern), "");
    return resize(em, value, register_type(em, with_bits(pattern, 64)), is_signed(type));
}

static Value emit_on_operands(Emitter *em, Expr e) {
    Value *args = NEW_ARRAY(scratch_arena(), Value, e->count);
    for (int i = 0; i < e->count; i++) {
        args[i] = emit(em, e->args[i]);
        if (is_zero_to_hide(e, e->args[i])) args[i] = fenced(em, args[i], e->args[i]->type);
    }
    switch (e->op) {
    case OP_SELECT:
    case OP_RARELY: return LLVMBuildSelect(em->builder, args[0], args[1], args[2], "");
    default: return apply(em, e->op, e->args[0]->type, args);
    }
}

Value emit_common_node(Emitter *em, Expr e) {
    switch (e->op) {
    case OP_CONST: return emit_constant(em, e);
    case OP_TABLE: return emit_table(em, e);
    case OP_BROADCAST: return emit_broadcast(em, e);
    case OP_SHUFFLE: return emit_shuffle(em, e);
    case OP_REDUCE: return emit_reduce(em, e, NULL);
    case OP_CAST:
    case OP_RAW_CAST:
    case OP_REINTERPRET: return emit_conversion(em, e);
    case OP_RARELY: return e->flags & HAS_EFFECT ? emit_on_operands(em, e) : emit_rarely(em, e);
    case OP_SYMBOL: fail(ERROR_INTERNAL, "%s is used outside its scope.", e->symbol->name);
    default: return emit_on_operands(em, e);
    }
}

Value emit(Emitter *em, Expr e) {
    Value value = cached_value(em, e);
    if (value) return value;
    take_step();
    return em->backend->emit_node(em, e);
}
