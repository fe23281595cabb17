// Atomic stores: one instruction where there is one, else a compare-and-swap loop, else a lock.
// They need no ordering of their own, because the end of a parallel loop gives it.
#include "cpu/emitter.h"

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

static ExprList find_reads(Expr e, Expr memory) {
    Reads reads = {.memory = memory};
    visit_nodes(e, &(Map){.arena = scratch_arena()}, note_read, &reads);
    return reads.loads;
}

static bool update_by_instruction(Emitter *em, const Write *write, Value address) {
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
                find_reads(change, write->memory).count > 0)
                continue;
            LLVMAtomicRMWBinOp operation =
                is_signed(value->type) ? instructions[i].if_signed : instructions[i].if_unsigned;
            LLVMBuildAtomicRMW(em->builder, operation, address, emit(em, change), relaxed, false);
            return true;
        }
    }
    return false;
}

static void update_by_swapping(Emitter *em, const Write *write, ExprList loads, Value address) {
    Type type = write->value->type;
    LLVMTypeRef pattern = memory_type(em, UINT(type.bits));
    address = LLVMBuildBitCast(em->builder, address, LLVMPointerType(pattern, 0), "");
    Value seen[2] = {load_from(em, pattern, address, type_bytes(type))};
    LLVMSetOrdering(seen[0], relaxed);
    Block from[2] = {current_block(em)};
    Block retry = new_block(em, "swap"), after = new_block(em, "");
    LLVMBuildBr(em->builder, retry);

    move_to(em, retry);
    Value old = LLVMBuildPhi(em->builder, pattern, "");
    Value loaded = LLVMBuildBitCast(em->builder, old, memory_type(em, type), "");
    loaded = from_memory(em, loaded, type);
    FOR_EACH (load, loads)
        bind_value(em, *load, loaded);
    Value updated = to_memory(em, emit(em, write->value), type);
    updated = LLVMBuildBitCast(em->builder, updated, pattern, "");
    Value outcome =
        LLVMBuildAtomicCmpXchg(em->builder, address, old, updated, relaxed, relaxed, false);
    seen[1] = LLVMBuildExtractValue(em->builder, outcome, 0, "");
    from[1] = current_block(em);
    LLVMAddIncoming(old, seen, from, 2);
    LLVMBuildCondBr(em->builder, LLVMBuildExtractValue(em->builder, outcome, 1, ""), after, retry);
    move_to(em, after);
}

static void update_under_lock(Emitter *em, const Stmt *store, Value address) {
    cpu(em)->held_lock = LLVMBuildBitCast(em->builder, address, em->pointer, "");
    call_import(em, "hlc_lock", NULL, VALUES(cpu(em)->held_lock));
    emit_store(em, store);
    call_import(em, "hlc_unlock", NULL, VALUES(cpu(em)->held_lock));
    cpu(em)->held_lock = NULL;
}

static void update(Emitter *em, const Stmt *store) {
    const Write *write = store->store.writes.items;
    Value address = element_address(em, write->memory, emit(em, write->offset));
    FOR_EACH (each, store->store.writes)
        forget_reads(em, each->memory);
    ExprList loads = find_reads(write->value, write->memory);
    bool is_one_element = store->store.writes.count == 1;
    FOR_EACH (load, loads)
        is_one_element &= (*load)->args[1] == write->offset && (*load)->type.lanes == 1;

    if (is_one_element && update_by_instruction(em, write, address)) return;
    // A swap may be tried many times, which an effect would show.
    if (is_one_element && !(write->value->flags & HAS_EFFECT))
        update_by_swapping(em, write, loads, address);
    else
        update_under_lock(em, store, address);
}

void emit_atomic_store(Emitter *em, const Stmt *store) {
    const Write *first = store->store.writes.items;
    ENSURE(first->value->type.lanes == 1);
    // Under a lock each write heeds its own mask.
    Expr mask = store->store.writes.count == 1 ? first->mask : NULL;
    Block wanted = new_block(em, "atomic"), after = new_block(em, "");
    if (mask)
        LLVMBuildCondBr(em->builder, emit(em, mask), wanted, after);
    else
        LLVMBuildBr(em->builder, wanted);
    move_to(em, wanted);
    int scope = begin_scope(em);
    update(em, store);
    end_scope(em, scope);
    LLVMBuildBr(em->builder, after);
    move_to(em, after);
    FOR_EACH (write, store->store.writes)
        forget_reads(em, write->memory);
}
