// Each argument is loaded from the low bytes of its slot.
#include "cpu/thunks.h"

#include "cpu/cpu.h"
#include "cpu/image.h"
#include "cpu/machine.h"

static Value read_slot(Emitter *em, LLVMTypeRef type, int slot) {
    Value slots = LLVMGetParam(em->function, 0);
    return load_from(em, type, offset_by(em, slots, em->i64, i64_constant(em, slot)), 8);
}

void emit_thunk(Emitter *em, const char *name, int count, const Type *types, Value callee) {
    LLVMTypeRef own_type = LLVMFunctionType(em->i32, &em->pointer, 1, false);
    begin_function(em, LLVMAddFunction(em->module, name, own_type));
    LLVMAddAttributeAtIndex(em->function, LLVMAttributeFunctionIndex, attribute(em, "nounwind", 0));
    LLVMTypeRef *parameters = NEW_ARRAY(scratch_arena(), LLVMTypeRef, count);
    Value *arguments = NEW_ARRAY(scratch_arena(), Value, count);
    for (int i = 0; i < count; i++) {
        parameters[i] = types[i].code == TYPE_HANDLE ? em->pointer : register_type(em, types[i]);
        arguments[i] = read_slot(em, parameters[i], i);
    }
    LLVMTypeRef type = LLVMFunctionType(em->i32, parameters, (unsigned)count, false);
    if (!callee) callee = read_slot(em, em->pointer, count);
    callee = LLVMBuildBitCast(em->builder, callee, LLVMPointerType(type, 0), "");
    LLVMBuildRet(em->builder,
                 LLVMBuildCall2(em->builder, type, callee, arguments, (unsigned)count, ""));
}

Text cpu_compile_thunk(Arena *arena, int count, const Type *types) {
    Target host = host_target();
    enter_llvm((size_t)count);
    Unit *unit = open_cpu_unit(&host, OUTPUT_OBJECT);
    Emitter em = new_emitter(unit->module, NULL, &host, NULL);
    emit_thunk(&em, "thunk", count, types, NULL);
    Text object = unit_result(scratch_arena(), unit);
    return link_image(arena, &object, 1, "thunk");
}
