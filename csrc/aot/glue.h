// A library's glue, in a form that can be emitted either as LLVM IR or as C.
//
// Its tables are the runtime's own structs, filled in here. Every target lays them out as the host
// does. For each field that is a pointer, the Global that it points to is noted separately.
#pragma once

#include <llvm-c/Types.h>

#include "aot/aot.h"

typedef enum GlobalKind {
    GLOBAL_BYTES,
    GLOBAL_TABLE, // Words, of which some are pointers.
    GLOBAL_TASK,  // One of the library's, or the runtime's.
    GLOBAL_ARGV,  // The `_argv` function of a Version.
    GLOBAL_THUNK, // It calls an extern stage's function: see cpu/thunks.h.
} GlobalKind;

typedef struct Global {
    GlobalKind kind;
    const char *name;
    const void *bytes; // Data's...
    size_t size;
    const char *callee; // ...or a thunk's.
    TypeList operands;
} Global;

// The function passes `table` and the addresses of its arguments to `callee`, in the runtime.
typedef struct Export {
    const Function *function;
    const char *callee;
    const Global *table, *metadata;
} Export;

// All of it is in the scratch arena.
typedef struct Glue {
    const Library *library;
    ProgramList tasks;
    VECTOR(const Global *) globals; // Each points only to earlier ones.
    VECTOR(Export) exports;
    Map pointers;   // Globals, by the address of the field that points to them.
    Map by_content; // Bytes, by their digest.
} Glue;

// tables.c

Glue new_glue(const Library *library);
void add_function(Glue *glue, const Function *function, Blueprint blueprint);
void add_dispatcher(Glue *glue, const Function *function);
// What a table's word points to; or NULL, and then it is the number left in `word`.
const Global *read_word(const Glue *glue, const Global *table, size_t index, int64_t *word);

static inline bool has_argv(const Function *function) {
    return function->linkage == LINK_WITH_ARGV || function->linkage == LINK_WITH_METADATA;
}
// Else it is passed as a pointer.
static inline bool is_number(const Argument *argument) {
    const Parameter *parameter = argument->parameter;
    return parameter && !parameter->is_buffer && parameter->type.code != TYPE_HANDLE;
}
static inline bool is_buffer(const Argument *argument) {
    return argument->parameter && argument->parameter->is_buffer;
}

// llvm_glue.c and c_glue.c. The tasks are already there.

void emit_glue(LLVMModuleRef module, const Glue *glue);
void write_c_glue(Text *text, const Glue *glue);
