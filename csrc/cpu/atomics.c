// Atomic stores: one instruction where there is one, else a compare-and-swap loop, else a lock.
#include "cpu/emitter.h"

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
    ExprList loads = loads_from(write->value, write->memory);
    bool is_one_element = store->store.writes.count == 1;
    FOR_EACH (load, loads)
        is_one_element &= (*load)->args[1] == write->offset && (*load)->type.lanes == 1;

    if (is_one_element && update_by_instruction(em, write, address)) return;
    // A swap may be tried many times, which an effect would show.
    if (is_one_element && !(write->value->flags & HAS_EFFECT))
        update_by_swapping(em, write, address, 1);
    else
        update_under_lock(em, store, address);
}

void emit_atomic_store(Emitter *em, const Stmt *store) {
    const Write *first = store->store.writes.items;
    ENSURE(first->value->type.lanes == 1);
    // Under a lock each write heeds its own mask.
    Expr mask = store->store.writes.count == 1 ? first->mask : NULL;
    Guard guard = begin_guard(em, mask ? emit(em, mask) : NULL);
    update(em, store);
    end_guard(em, guard);
    FOR_EACH (write, store->store.writes)
        forget_reads(em, write->memory);
}
