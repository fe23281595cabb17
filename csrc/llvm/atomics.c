// Atomic updates of one element. They need no ordering of their own, because the end of a parallel
// loop, or a barrier, gives it.
#include "arith/range.h"
#include "llvm/emitter.h"

static const LLVMAtomicOrdering relaxed = LLVMAtomicOrderingMonotonic;

// The loads from the memory that is being written.
typedef struct Reads {
    Expr memory;
    ExprList loads;
} Reads;

static bool note_read(Expr e, void *data) {
    Reads *reads = data;
    if (e->op == OP_LOAD && e->args[0] == reads->memory) PUSH(scratch_arena(), reads->loads, e);
    return e->flags & READS_MEMORY;
}

ExprList loads_from(Expr e, Expr memory) {
    Reads reads = {.memory = memory};
    visit_nodes(e, &(Map){.arena = scratch_arena()}, note_read, &reads);
    return reads.loads;
}

Value update_atomically(Emitter *em, LLVMAtomicRMWBinOp operation, Value address, Value operand) {
    address = pointer_to(em, LLVMTypeOf(operand), address);
    return LLVMBuildAtomicRMW(em->builder, operation, address, operand, relaxed, false);
}

bool update_by_instruction(Emitter *em, const Write *write, Value address) {
    static const struct {
        Op op;
        LLVMAtomicRMWBinOp if_signed, if_unsigned;
    } instructions[] = {
        {OP_ADD, LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpAdd},
        {OP_SUB, LLVMAtomicRMWBinOpSub, LLVMAtomicRMWBinOpSub},
        {OP_AND, LLVMAtomicRMWBinOpAnd, LLVMAtomicRMWBinOpAnd},
        {OP_OR, LLVMAtomicRMWBinOpOr, LLVMAtomicRMWBinOpOr},
        {OP_XOR, LLVMAtomicRMWBinOpXor, LLVMAtomicRMWBinOpXor},
        {OP_MIN, LLVMAtomicRMWBinOpMin, LLVMAtomicRMWBinOpUMin},
        {OP_MAX, LLVMAtomicRMWBinOpMax, LLVMAtomicRMWBinOpUMax},
    };
    Expr value = write->value;
    if (!is_integer(value->type) || is_bool(value->type)) return false;
    for (int i = 0; i < COUNT_OF(instructions); i++) {
        if (value->op != instructions[i].op) continue;
        for (int side = 0; side <= op_is(value->op, OP_IS_COMMUTATIVE); side++) {
            Expr old = value->args[side], change = value->args[!side];
            if (old->op != OP_LOAD || old->args[0] != write->memory ||
                loads_from(change, write->memory).count > 0)
                continue;
            LLVMAtomicRMWBinOp operation =
                is_signed(value->type) ? instructions[i].if_signed : instructions[i].if_unsigned;
            update_atomically(em, operation, address, emit(em, change));
            return true;
        }
    }
    return false;
}

// Moves `*address` back to the start of its word, and returns how many bits that is.
static Value align_to_word(Emitter *em, Value *address, LLVMTypeRef word) {
    Value number = LLVMBuildPtrToInt(em->builder, *address, em->i64, "");
    Value last = i64_constant(em, LLVMGetIntTypeWidth(word) / 8 - 1);
    Value bytes = LLVMBuildAnd(em->builder, number, last, "");
    *address = offset_by(em, *address, em->i8, LLVMBuildNeg(em->builder, bytes, ""));
    return resize(em, LLVMBuildMul(em->builder, bytes, i64_constant(em, 8), ""), word, false);
}

void update_by_swapping(Emitter *em, const Write *write, Value address, int least_bytes) {
    LLVMBuilderRef builder = em->builder;
    Type type = write->value->type;
    int bytes = (int)greater(type_bytes(type), least_bytes);
    LLVMTypeRef pattern = memory_type(em, UINT(8 * type_bytes(type)));
    LLVMTypeRef word = memory_type(em, UINT(8 * bytes));
    Value shift = word == pattern ? LLVMConstNull(word) : align_to_word(em, &address, word);
    address = pointer_to(em, word, address);
    Value seen[2] = {load_from(em, word, address, bytes)};
    LLVMSetOrdering(seen[0], relaxed);
    Block from[2] = {current_block(em)};
    Block retry = new_block(em, "swap"), after = new_block(em, "");
    LLVMBuildBr(builder, retry);

    move_to(em, retry);
    Value old = LLVMBuildPhi(builder, word, "");
    Value before = resize(em, LLVMBuildLShr(builder, old, shift, ""), pattern, false);
    Value loaded =
        from_memory(em, LLVMBuildBitCast(builder, before, memory_type(em, type), ""), type);
    ExprList loads = loads_from(write->value, write->memory);
    FOR_EACH (load, loads)
        if ((*load)->args[1] == write->offset) bind_value(em, *load, loaded);
    Value updated = to_memory(em, emit(em, write->value), type);
    Value flipped =
        LLVMBuildXor(builder, before, LLVMBuildBitCast(builder, updated, pattern, ""), "");
    flipped = LLVMBuildShl(builder, resize(em, flipped, word, false), shift, "");
    Value outcome = LLVMBuildAtomicCmpXchg(
        builder, address, old, LLVMBuildXor(builder, old, flipped, ""), relaxed, relaxed, false);
    seen[1] = LLVMBuildExtractValue(builder, outcome, 0, "");
    from[1] = current_block(em);
    LLVMAddIncoming(old, seen, from, 2);
    LLVMBuildCondBr(builder, LLVMBuildExtractValue(builder, outcome, 1, ""), after, retry);
    move_to(em, after);
}
