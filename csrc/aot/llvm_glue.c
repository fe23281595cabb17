// A library's glue as LLVM IR.
#include "aot/glue.h"
#include "cpu/thunks.h"

typedef struct GlueEmitter {
    Emitter em;
    const Glue *glue;
    Map values; // By Global.
} GlueEmitter;

static Value address_of(const GlueEmitter *self, const Global *global) {
    return LLVMConstBitCast(map_get(&self->values, KEY(global)), self->em.pointer);
}

static Value table_contents(const GlueEmitter *self, const Global *table) {
    unsigned count = (unsigned)(table->size / sizeof(int64_t));
    Value *words = NEW_ARRAY(scratch_arena(), Value, count);
    for (unsigned i = 0; i < count; i++) {
        int64_t word;
        const Global *pointee = read_word(self->glue, table, i, &word);
        words[i] = pointee ? LLVMConstPtrToInt(address_of(self, pointee), self->em.i64)
                           : i64_constant(&self->em, word);
    }
    return LLVMConstArray(self->em.i64, words, count);
}

static Value add_constant(const Emitter *em, const char *name, Value contents) {
    Value global = LLVMAddGlobal(em->module, LLVMTypeOf(contents), name);
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, sizeof(int64_t));
    return global;
}

// Only its address is used, or it is called through a cast, so its parameters are left open.
static Value find_or_declare(const Emitter *em, const char *name) {
    Value function = LLVMGetNamedFunction(em->module, name);
    if (function) return function;
    function = LLVMAddFunction(em->module, name, LLVMFunctionType(em->i32, NULL, 0, true));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(em, "nobuiltin", 0));
    return function;
}

static Value emit_global(GlueEmitter *self, const Global *global) {
    Emitter *em = &self->em;
    switch (global->kind) {
    case GLOBAL_BYTES:
        ENSURE(global->size <= UINT32_MAX);
        return add_constant(
            em, global->name,
            LLVMConstStringInContext(em->context, global->bytes, (unsigned)global->size, true));
    case GLOBAL_TABLE: return add_constant(em, global->name, table_contents(self, global));
    case GLOBAL_THUNK:
        emit_thunk(em, global->name, global->operands.count, global->operands.items,
                   find_or_declare(em, global->callee));
        LLVMSetLinkage(em->function, LLVMInternalLinkage);
        return em->function;
    default: return find_or_declare(em, global->name);
    }
}

static void define(Emitter *em, const Export *export, const char *suffix, LLVMTypeRef result,
                   int count, LLVMTypeRef *parameters) {
    const char *name = arena_print(scratch_arena(), "%s%s", export->function->source.name, suffix);
    if (LLVMGetNamedFunction(em->module, name))
        fail(ERROR_HALIDE, "The library needs the name %s for two things. Rename the function %s.",
             name, export->function->name);
    LLVMTypeRef type = LLVMFunctionType(result, parameters, (unsigned)count, false);
    begin_function(em, LLVMAddFunction(em->module, name, type));
    LLVMAddAttributeAtIndex(em->function, LLVMAttributeFunctionIndex, attribute(em, "nounwind", 0));
}

static void return_call(GlueEmitter *self, const Export *export, Value addresses) {
    Emitter *em = &self->em;
    Value table = address_of(self, export->table);
    LLVMBuildRet(em->builder, call_import(em, export->callee, em->i32, VALUES(table, addresses)));
}

static void emit_plain_entry(GlueEmitter *self, const Export *export) {
    Emitter *em = &self->em;
    const Argument *arguments = export->function->arguments.items;
    int count = export->function->arguments.count;
    LLVMTypeRef *types = NEW_ARRAY(scratch_arena(), LLVMTypeRef, count);
    for (int i = 0; i < count; i++)
        types[i] =
            is_number(&arguments[i]) ? memory_type(em, arguments[i].parameter->type) : em->pointer;
    define(em, export, "", em->i32, count, types);
    if (export->function->linkage == LINK_INTERNAL)
        LLVMSetLinkage(em->function, LLVMInternalLinkage);
    Value addresses = stack_space(em, LLVMArrayType(em->pointer, (unsigned)count), 8);
    for (int i = 0; i < count; i++) {
        Value value = LLVMGetParam(em->function, (unsigned)i), address = value;
        if (!is_buffer(&arguments[i])) {
            address = stack_space(em, types[i], 8);
            store_to(em, value, address, 8);
        }
        store_to(em, address, offset_by(em, addresses, em->pointer, i64_constant(em, i)), 8);
    }
    return_call(self, export, addresses);
}

static void emit_export(GlueEmitter *self, const Export *export) {
    Emitter *em = &self->em;
    emit_plain_entry(self, export);
    if (has_argv(export->function)) {
        define(em, export, "_argv", em->i32, TYPES(em->pointer));
        return_call(self, export, LLVMGetParam(em->function, 0));
    }
    if (export->function->linkage == LINK_WITH_METADATA) {
        define(em, export, "_metadata", em->pointer, 0, NULL);
        LLVMBuildRet(em->builder, address_of(self, export->metadata));
    }
}

// Whoever compiles the IR later must also make it position-independent.
static void mark_as_pic(const Emitter *em) {
    enum { KEEP_THE_GREATEST = 7, BIG_PIC = 2 };
    Value flag[] = {i32_constant(em, KEEP_THE_GREATEST), metadata_string(em, "PIC Level"),
                    i32_constant(em, BIG_PIC)};
    LLVMAddNamedMetadataOperand(em->module, "llvm.module.flags",
                                metadata_node(em, COUNT_OF(flag), flag));
}

void emit_glue(LLVMModuleRef module, const Glue *glue) {
    GlueEmitter self = {
        new_emitter(module, NULL, glue->library->target, NULL), glue, {.arena = scratch_arena()}};
    FOR_EACH (global, glue->globals)
        map_put(&self.values, KEY(*global), emit_global(&self, *global));
    FOR_EACH (export, glue->exports)
        emit_export(&self, export);
    mark_as_pic(&self.em);
}
