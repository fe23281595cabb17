// Small tools over LLVM's C interface.
#include "llvm/emitter.h"

#include <string.h>

#include "llvm/versions.h"

static void dispose_builder(void *builder) {
    LLVMDisposeBuilder(builder);
}

Emitter new_emitter(LLVMModuleRef module, const Backend *backend, const Target *target,
                    const Program *program) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    Emitter em = {
        .backend = backend,
        .target = target,
        .has_wide_indices = program && (program->cautions & WIDE_INDICES),
        .context = context,
        .module = module,
        .i8 = LLVMInt8TypeInContext(context),
        .i32 = LLVMInt32TypeInContext(context),
        .i64 = LLVMInt64TypeInContext(context),
        .pointer = LLVMPointerType(LLVMInt8TypeInContext(context), 0),
        .alias_tags = {.arena = scratch_arena()},
        .emitted = program ? NEW_ARRAY(scratch_arena(), Emitted, program->graph->node_count) : NULL,
    };
    em.builder = LLVMCreateBuilderInContext(context);
    defer(dispose_builder, em.builder);
    return em;
}

int lane_bits(const Emitter *em, Type type) {
    return is_index(type) && (type.lanes > 1 || em->is_gpu) && !em->has_wide_indices ? 32
                                                                                     : type.bits;
}

LLVMTypeRef register_type(const Emitter *em, Type type) {
    LLVMTypeRef lane = LLVMIntTypeInContext(em->context, (unsigned)lane_bits(em, type));
    if (is_float(type) && type.bits == 32) lane = LLVMFloatTypeInContext(em->context);
    if (is_float(type) && type.bits == 64) lane = LLVMDoubleTypeInContext(em->context);
    return type.lanes == 1 ? lane : LLVMVectorType(lane, type.lanes);
}

LLVMTypeRef memory_type(const Emitter *em, Type type) {
    if (is_index(type)) return register_type(em, with_code(type, TYPE_INT));
    return register_type(em, is_bool(type) ? with_bits(type, 8) : type);
}

static bool is_vector(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

int lanes_of(Value value) {
    return is_vector(LLVMTypeOf(value)) ? (int)LLVMGetVectorSize(LLVMTypeOf(value)) : 1;
}

Value integer_constant(LLVMTypeRef type, int64_t value) {
    if (!is_vector(type)) {
        unsigned bits = LLVMGetIntTypeWidth(type);
        return LLVMConstInt(type, bits < 64 ? wrap_bits(UINT(bits), (Bits)value) : (Bits)value, 0);
    }
    unsigned count = LLVMGetVectorSize(type);
    Value lane = integer_constant(LLVMGetElementType(type), value);
    Value *lanes = NEW_ARRAY(scratch_arena(), Value, count);
    for (unsigned i = 0; i < count; i++)
        lanes[i] = lane;
    return LLVMConstVector(lanes, count);
}

Value i32_constant(const Emitter *em, int64_t value) {
    return integer_constant(em->i32, value);
}

Value i64_constant(const Emitter *em, int64_t value) {
    return integer_constant(em->i64, value);
}

Value intrinsic(Emitter *em, const char *name, int type_count, LLVMTypeRef *types) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    ENSURE(id != 0);
    return LLVMGetIntrinsicDeclaration(em->module, id, types, (size_t)type_count);
}

Value call(Emitter *em, Value function, int count, Value *args) {
    LLVMTypeRef type = LLVMGlobalGetValueType(function);
    return LLVMBuildCall2(em->builder, type, function, args, (unsigned)count, "");
}

Value call_intrinsic(Emitter *em, const char *name, int count, Value *args) {
    return call(em, intrinsic(em, name, TYPES(LLVMTypeOf(args[0]))), count, args);
}

LLVMAttributeRef attribute(const Emitter *em, const char *name, uint64_t value) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    ENSURE(kind != 0);
    return LLVMCreateEnumAttribute(em->context, kind, value);
}

Value call_import(Emitter *em, const char *name, LLVMTypeRef result, int count, Value *args) {
    Value function = LLVMGetNamedFunction(em->module, name);
    if (!function) {
        LLVMTypeRef *types = NEW_ARRAY(scratch_arena(), LLVMTypeRef, count);
        for (int i = 0; i < count; i++)
            types[i] = LLVMTypeOf(args[i]);
        if (!result) result = LLVMVoidTypeInContext(em->context);
        function =
            LLVMAddFunction(em->module, name, LLVMFunctionType(result, types, (unsigned)count, 0));
        LLVMSetVisibility(function, LLVMHiddenVisibility);
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(em, "nounwind", 0));
    }
    return call(em, function, count, args);
}

Value metadata_string(const Emitter *em, const char *text) {
    return LLVMMDStringInContext(em->context, text, (unsigned)strlen(text));
}

Value metadata_node(const Emitter *em, int count, Value *items) {
    return LLVMMDNodeInContext(em->context, items, (unsigned)count);
}

void set_metadata(const Emitter *em, Value instruction, const char *kind, Value node) {
    LLVMSetMetadata(instruction,
                    LLVMGetMDKindIDInContext(em->context, kind, (unsigned)strlen(kind)), node);
}

Block new_block(Emitter *em, const char *name) {
    return LLVMAppendBasicBlockInContext(em->context, em->function, name);
}

Block current_block(const Emitter *em) {
    return LLVMGetInsertBlock(em->builder);
}

void move_to(Emitter *em, Block block) {
    em->block_length = 0;
    LLVMMoveBasicBlockAfter(block, current_block(em));
    LLVMPositionBuilderAtEnd(em->builder, block);
}

void begin_function(Emitter *em, Value function) {
    em->function = function;
    LLVMPositionBuilderAtEnd(em->builder, new_block(em, "stack"));
    Block start = new_block(em, "start");
    LLVMBuildBr(em->builder, start);
    move_to(em, start);
}

void branch_rarely(Emitter *em, Value condition, Block rare, Block usual) {
    Value weights[] = {metadata_string(em, "branch_weights"), i32_constant(em, 1),
                       i32_constant(em, 2000)};
    set_metadata(em, LLVMBuildCondBr(em->builder, condition, rare, usual), "prof",
                 metadata_node(em, COUNT_OF(weights), weights));
}

Value stack_space(Emitter *em, LLVMTypeRef type, int alignment) {
    Block here = current_block(em);
    Block entry = LLVMGetEntryBasicBlock(em->function);
    LLVMPositionBuilderBefore(em->builder, LLVMGetBasicBlockTerminator(entry));
    Value space = LLVMBuildAlloca(em->builder, type, "");
    LLVMSetAlignment(space, (unsigned)alignment);
    space = LLVMBuildBitCast(em->builder, space, em->pointer, "");
    LLVMPositionBuilderAtEnd(em->builder, here);
    return space;
}

// Pointers have types before LLVM 15. After it, this builds nothing.
Value pointer_to(Emitter *em, LLVMTypeRef type, Value address) {
    unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(address));
    return LLVMBuildBitCast(em->builder, address, LLVMPointerType(type, space), "");
}

Value offset_by(Emitter *em, Value address, LLVMTypeRef element, Value offset) {
    return LLVMBuildGEP2(em->builder, element, pointer_to(em, element, address), &offset, 1, "");
}

Value load_from(Emitter *em, LLVMTypeRef type, Value address, int alignment) {
    Value load = LLVMBuildLoad2(em->builder, type, pointer_to(em, type, address), "");
    LLVMSetAlignment(load, (unsigned)alignment);
    return load;
}

Value store_to(Emitter *em, Value value, Value address, int alignment) {
    Value store = LLVMBuildStore(em->builder, value, pointer_to(em, LLVMTypeOf(value), address));
    LLVMSetAlignment(store, (unsigned)alignment);
    return store;
}

Value pure_assembly(Emitter *em, const char *code, const char *constraints, int count,
                    Value *args) {
    LLVMTypeRef type = LLVMTypeOf(args[0]), types[] = {type, type, type};
    ENSURE(count <= COUNT_OF(types));
    LLVMTypeRef signature = LLVMFunctionType(type, types, (unsigned)count, false);
    Value assembly =
        LLVMGetInlineAsm(signature, (char *)code, strlen(code), (char *)constraints,
                         strlen(constraints), false, false, LLVMInlineAsmDialectATT, false);
    Value result = LLVMBuildCall2(em->builder, signature, assembly, args, (unsigned)count, "");
    const char *const promises[] = {"nounwind", "willreturn", llvm_touches_no_memory()};
    for (int i = 0; i < COUNT_OF(promises); i++)
        LLVMAddCallSiteAttribute(result, LLVMAttributeFunctionIndex, attribute(em, promises[i], 0));
    return result;
}
