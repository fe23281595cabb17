// A library's glue as C. It follows standalone/abi.h.
#include <inttypes.h>

#include "aot/glue.h"

// A 16-bit float is its bits.
static const char *c_type(Type type) {
    if (type.code == TYPE_HANDLE) return "const void *";
    if (is_bool(type)) return "bool ";
    if (is_float(type) && type.bits > 16) return type.bits == 32 ? "float " : "double ";
    return arena_print(scratch_arena(), "%sint%d_t ", is_signed(type) ? "" : "u", type.bits);
}

// As lines of a string literal, whose terminator stands for the last byte.
static void write_bytes(Text *text, const Global *global) {
    enum { BYTES_PER_LINE = 80 };
    const uint8_t *bytes = global->bytes;
    text_print(text, "static const _Alignas(8) char %s[] = \"", global->name);
    for (size_t i = 0; i + 1 < global->size; i++) {
        uint8_t byte = bytes[i];
        if (i && i % BYTES_PER_LINE == 0) text_print(text, "\"\n    \"");
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?')
            text_append(text, &byte, 1);
        else
            text_print(text, "\\%03o", byte);
    }
    text_print(text, "\";\n");
}

static void write_table(Text *text, const Glue *glue, const Global *table) {
    text_print(text, "static const uintptr_t %s[] = {", table->name);
    for (size_t i = 0; i < table->size / sizeof(int64_t); i++) {
        int64_t word;
        const Global *pointee = read_word(glue, table, i, &word);
        if (pointee)
            text_print(text, "%s(uintptr_t)%s", i ? ", " : "", pointee->name);
        else
            text_print(text, "%s%" PRIu64 "U", i ? ", " : "", (uint64_t)word);
    }
    text_print(text, "};\n");
}

// The callee is declared under a name of ours, so that no other declaration can conflict with it.
static void write_thunk(Text *text, const Global *thunk) {
    Text types = {.arena = scratch_arena()}, values = types;
    for (int i = 0; i < thunk->operands.count; i++) {
        const char *type = c_type(thunk->operands.items[i]), *comma = i ? ", " : "";
        text_print(&types, "%s%s", comma, type);
        text_print(&values, "%s((union { uint64_t slot; %svalue; }){slots[%d]}).value", comma, type,
                   i);
    }
    text_print(text, "int %s_callee(%s) __asm__(\"%s\");\n", thunk->name, text_string(&types),
               thunk->callee);
    text_print(text, "static int %s(const uint64_t *slots) {\n    return %s_callee(%s);\n}\n",
               thunk->name, thunk->name, text_string(&values));
}

static void write_export(Text *text, const Export *export) {
    const Function *function = export->function;
    const char *name = function->source.name, *table = export->table->name;
    Text parameters = {.arena = scratch_arena()}, addresses = parameters;
    for (int i = 0; i < function->arguments.count; i++) {
        const Argument *argument = &function->arguments.items[i];
        const char *type = is_buffer(argument)
                               ? "struct halide_buffer_t *"
                               : c_type(argument->parameter ? argument->parameter->type : HANDLE);
        text_print(&parameters, "%s%s_%d", i ? ", " : "", type, i);
        text_print(&addresses, "%s%s_%d", i ? ", " : "", is_buffer(argument) ? "" : "&", i);
    }
    text_print(text, "\nint32_t %s(const void *table, void **arguments);\n", export->callee);
    text_print(text, "\n%sint %s(%s) {\n    return %s(%s, (void *[]){%s});\n}\n",
               function->linkage == LINK_INTERNAL ? "static " : "", name, text_string(&parameters),
               export->callee, table, text_string(&addresses));
    if (has_argv(function))
        text_print(text, "\nint %s_argv(void **args) {\n    return %s(%s, args);\n}\n", name,
                   export->callee, table);
    if (function->linkage == LINK_WITH_METADATA)
        text_print(text,
                   "\nconst struct halide_filter_metadata_t *%s_metadata(void) {\n"
                   "    return (const void *)%s;\n}\n",
                   name, export->metadata->name);
}

void write_c_glue(Text *text, const Glue *glue) {
    FOR_EACH (global, glue->globals) {
        if ((*global)->kind == GLOBAL_BYTES) write_bytes(text, *global);
        if ((*global)->kind == GLOBAL_TABLE) write_table(text, glue, *global);
        if ((*global)->kind == GLOBAL_THUNK) write_thunk(text, *global);
    }
    FOR_EACH (export, glue->exports)
        write_export(text, export);
}
