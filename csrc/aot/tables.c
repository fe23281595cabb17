// The constant data that describes functions to the runtime (standalone/function.h), and to their
// callers (the metadata of standalone/abi.h).
#include <string.h>

#include "aot/glue.h"
#include "lang/extern.h"
#include "lang/term.h"
#include "standalone/function.h"

#define NEW_ROWS(T, count) NEW_ARRAY(scratch_arena(), T, count)
#define TABLE(glue, rows, count) add_table(glue, rows, sizeof *(rows) * (size_t)(count))
#define POINT(glue, field, global) point(glue, (const void *)&(field), global)

Glue new_glue(const Library *library) {
    Map empty = {.arena = scratch_arena()};
    return (Glue){library, .pointers = empty, .by_content = empty};
}

static void point(Glue *glue, const void *field, const Global *global) {
    if (global) map_put(&glue->pointers, KEY(field), global);
}

const Global *read_word(const Glue *glue, const Global *table, size_t index, int64_t *word) {
    const char *field = (const char *)table->bytes + index * sizeof *word;
    memcpy(word, field, sizeof *word);
    return map_get(&glue->pointers, KEY(field));
}

static const Global *add_global(Glue *glue, Global global) {
    if (!global.name) global.name = arena_print(scratch_arena(), "hlc_glue%d", glue->globals.count);
    const Global *added = arena_copy(scratch_arena(), &global, sizeof global);
    PUSH(scratch_arena(), glue->globals, added);
    return added;
}

// C has no empty arrays, so a table with no rows has one word.
static const Global *add_table(Glue *glue, const void *rows, size_t size) {
    static const int64_t zero = 0;
    Global empty = {GLOBAL_TABLE, .bytes = &zero, .size = sizeof zero};
    return add_global(glue, size ? (Global){GLOBAL_TABLE, .bytes = rows, .size = size} : empty);
}

// Variants have most of their messages in common, so equal contents are stored once.
static const Global *add_bytes(Glue *glue, const void *bytes, size_t size) {
    uint64_t hash[DIGEST_BYTES / sizeof(uint64_t)];
    digest(bytes, size, (uint8_t *)hash);
    const Global *global = map_get(&glue->by_content, hash[0]);
    if (global && global->size == size && memcmp(global->bytes, bytes, size) == 0) return global;
    global = add_global(glue, (Global){GLOBAL_BYTES, .bytes = bytes, .size = size});
    map_put(&glue->by_content, hash[0], global);
    return global;
}

static const Global *add_text(Glue *glue, const char *text) {
    return text ? add_bytes(glue, text, strlen(text) + 1) : NULL;
}

static const Global *add_task(Glue *glue, const char *name, const Program *program) {
    if (program) PUSH(scratch_arena(), glue->tasks, (NamedProgram){name, program});
    return name ? add_global(glue, (Global){GLOBAL_TASK, .name = name}) : NULL;
}

// Messages.

static char hole_letter(Type type) {
    if (is_bool(type)) return 'b';
    if (is_integer(type)) return is_signed(type) ? 'i' : 'u';
    if (!is_float(type)) return 'p';
    if (type.bits == 16) return type.code == TYPE_BFLOAT ? 'B' : 'h';
    return type.bits == 32 ? 'f' : 'd';
}

static int error_code(const Message *message) {
    if (message->fault) return message->fault;
    return message->kind == ERROR_PARAM    ? halide_error_code_requirement_failed
           : message->kind == ERROR_BOUNDS ? halide_error_code_access_out_of_bounds
                                           : halide_error_code_generic_error;
}

static const char *message_format(const Draft *draft, int number, int64_t *code) {
    const Message *message = &draft->prologue.program->messages.items[number];
    bool is_bodys = draft->body && number < draft->body->messages.count;
    *code = message->kind ? error_code(message) : is_bodys ? HLC_PRINT : HLC_TRY_NEXT_VARIANT;
    Text format = {.arena = scratch_arena()};
    FOR_EACH (part, message->parts) {
        if (!part->text) text_print(&format, "%%%c", hole_letter(part->type));
        for (const char *letter = part->text; letter && *letter; letter++)
            text_append(&format, *letter == '%' ? "%%" : letter, *letter == '%' ? 2 : 1);
    }
    return text_string(&format);
}

static const Global *add_messages(Glue *glue, const Draft *draft) {
    int count = draft->prologue.program->messages.count;
    HlcMessage *rows = NEW_ROWS(HlcMessage, count);
    for (int i = 0; i < count; i++)
        POINT(glue, rows[i].format, add_text(glue, message_format(draft, i, &rows[i].code)));
    return TABLE(glue, rows, count);
}

// Extern stages.

static void check_callable(const Library *library, const Func *func) {
    if (func->requests.debug_file || (func->requests.flags & CALLS_THE_HOST))
        fail(ERROR_HALIDE, "%s (%s) cannot be compiled ahead of time, because %s needs Python.",
             func->name, func->place,
             func->requests.debug_file ? "debug_to_file" : "its extern function");
    if (!func_is_extern(func)) return;
    const char *name = extern_name(func);
    static const char letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (!*name || (*name >= '0' && *name <= '9') || name[strspn(name, letters)])
        fail(ERROR_HALIDE, "An extern stage calls '%s', which is not a C identifier.", name);
    FOR_EACH (function, library->functions)
        if (strcmp(function->source.name, name) == 0)
            fail(ERROR_HALIDE, "An extern stage calls %s, so compile that in another Module.",
                 name);
}

static const Global *add_extern(Glue *glue, const Func *func) {
    TermList arguments = extern_arguments(func);
    int count = arguments.count + func->types.count;
    HlcExternOperand *operands = NEW_ROWS(HlcExternOperand, count), *next = operands;
    FOR_EACH (item, arguments) {
        bool is_region = (*item)->op == OP_REGION;
        Type type = is_region ? (*item)->args[0]->type : (*item)->type;
        *next++ = (HlcExternOperand){type.code, type.bits, is_region ? region_rank(*item) : -1,
                                     is_asked_for(*item)};
    }
    FOR_EACH (type, func->types)
        *next++ = (HlcExternOperand){type->code, type->bits, func->rank, false};
    HlcExtern *stage = NEW_ROWS(HlcExtern, 1);
    stage->operand_count = count;
    Global thunk = {GLOBAL_THUNK, .callee = extern_name(func), .operands = extern_signature(func)};
    POINT(glue, stage->name, add_text(glue, thunk.callee));
    POINT(glue, stage->call, add_global(glue, thunk));
    POINT(glue, stage->operands, TABLE(glue, operands, count));
    return TABLE(glue, stage, 1);
}

static const Global *add_externs(Glue *glue, const Snapshot *snapshot) {
    if (!snapshot->calls_out) return NULL;
    uint64_t *rows = NEW_ROWS(uint64_t, snapshot->funcs.count);
    FOR_EACH (func, snapshot->funcs)
        if (func_is_extern(*func)) POINT(glue, rows[(*func)->number], add_extern(glue, *func));
    return TABLE(glue, rows, snapshot->funcs.count);
}

// Variants.

static const Global *add_module(Glue *glue, const HlcModule *module) {
    for (const HlcKernel *kernel = module->kernels; kernel < module->kernels + module->kernel_count;
         kernel++) {
        POINT(glue, kernel->stage, add_text(glue, kernel->stage));
        POINT(glue, kernel->residents, add_text(glue, kernel->residents));
        POINT(glue, kernel->parameters, TABLE(glue, kernel->parameters, kernel->parameter_count));
    }
    for (const HlcArray *array = module->arrays; array < module->arrays + module->array_count;
         array++)
        POINT(glue, array->name, add_text(glue, array->name));
    POINT(glue, module->kernels, TABLE(glue, module->kernels, module->kernel_count));
    POINT(glue, module->arrays, TABLE(glue, module->arrays, module->array_count));
    return TABLE(glue, module, 1);
}

static void fill_variant(Glue *glue, HlcVariant *variant, const Draft *draft) {
    POINT(glue, variant->prologue, add_task(glue, draft->prologue_name, draft->prologue.program));
    const Global *body = add_task(glue, draft->body_name, draft->body);
    if (draft->module) {
        HlcOffload *offload = NEW_ROWS(HlcOffload, 1);
        POINT(glue, offload->host_part, body);
        POINT(glue, offload->module, add_module(glue, draft->module));
        POINT(glue, offload->source, add_text(glue, draft->kernels));
        POINT(glue, variant->offload, TABLE(glue, offload, 1));
        body = add_task(glue, "hlc_run_on_opencl", NULL);
    }
    POINT(glue, variant->body, body);
    POINT(glue, variant->messages, add_messages(glue, draft));
}

// Parameters and metadata.

static int kind_of(const Parameter *parameter) {
    if (!parameter || !parameter->is_buffer) return halide_argument_kind_input_scalar;
    return parameter->is_output ? halide_argument_kind_output_buffer
                                : halide_argument_kind_input_buffer;
}

// Without the "$2" that made it distinct.
static const char *plain_name(const char *name) {
    Text text = {.arena = scratch_arena()};
    while (*name) {
        size_t digits = *name == '$' ? strspn(name + 1, "0123456789") : 0;
        if (!digits) text_append(&text, name, 1);
        name += 1 + digits;
    }
    return text_string(&text);
}

static const Global *add_image(Glue *glue, const Parameter *parameter, const EmbeddedImage *image) {
    halide_buffer_t *buffer = NEW_ROWS(halide_buffer_t, 1);
    buffer->type = (struct halide_type_t){parameter->type.code, parameter->type.bits, 1};
    buffer->dimensions = parameter->rank;
    // The byte after it gives even an empty image an address.
    POINT(glue, buffer->host, add_bytes(glue, image->bytes, image->size + 1));
    POINT(glue, buffer->dim, TABLE(glue, image->dimensions, parameter->rank));
    return TABLE(glue, buffer, 1);
}

static const Global *add_formals(Glue *glue, const Function *function) {
    ParameterList parameters = function->source.snapshot->parameters;
    HlcFormal *rows = NEW_ROWS(HlcFormal, parameters.count);
    for (int i = 0; i < parameters.count; i++) {
        const Parameter *parameter = parameters.items[i];
        const Binding *binding = &function->bindings[i];
        int bytes = type_bytes(parameter->type), alignment = parameter->host_alignment;
        rows[i] = (HlcFormal){.position = binding->position,
                              .kind = kind_of(parameter),
                              parameter->type.code,
                              parameter->type.bits,
                              parameter->rank,
                              alignment > bytes ? alignment : bytes};
        POINT(glue, rows[i].name, add_text(glue, plain_name(parameter->name)));
        if (binding->image)
            POINT(glue, rows[i].embedded, add_image(glue, parameter, binding->image));
    }
    return TABLE(glue, rows, parameters.count);
}

// NULL unless there is a term, and it is a constant.
static const Global *add_constant(Glue *glue, Term *term) {
    Bits *bits = NEW_ROWS(Bits, 1);
    return term && term_fold(term, bits) ? TABLE(glue, bits, 1) : NULL;
}

static const Global *add_estimates(Glue *glue, const Parameter *buffer) {
    uint64_t *rows = NEW_ROWS(uint64_t, 2 * buffer->rank), *next = rows;
    int before = glue->globals.count;
    for (const Constraint *constraint = buffer->constraints;
         constraint < buffer->constraints + buffer->rank; constraint++) {
        point(glue, next++, add_constant(glue, constraint->min_estimate));
        point(glue, next++, add_constant(glue, constraint->extent_estimate));
    }
    return glue->globals.count > before ? TABLE(glue, rows, 2 * buffer->rank) : NULL;
}

static void fill_argument(Glue *glue, struct halide_filter_argument_t *row,
                          const Argument *argument) {
    const Parameter *parameter = argument->parameter;
    Type type = parameter ? parameter->type : HANDLE;
    row->kind = kind_of(parameter);
    row->dimensions = parameter ? parameter->rank : 0;
    row->type = (struct halide_type_t){type.code, type.bits, 1};
    POINT(glue, row->name, add_text(glue, argument->name));
    if (is_buffer(argument)) POINT(glue, row->buffer_estimates, add_estimates(glue, parameter));
    if (!is_number(argument)) return;
    if (argument->default_value)
        POINT(glue, row->scalar_def, TABLE(glue, argument->default_value, 1));
    POINT(glue, row->scalar_min, add_constant(glue, parameter->min));
    POINT(glue, row->scalar_max, add_constant(glue, parameter->max));
    POINT(glue, row->scalar_estimate, add_constant(glue, parameter->estimate));
}

static void add_export(Glue *glue, const Function *function, const char *callee,
                       const Global *table) {
    int count = function->arguments.count;
    struct halide_filter_argument_t *rows = NEW_ROWS(struct halide_filter_argument_t, count);
    for (int i = 0; i < count; i++)
        fill_argument(glue, &rows[i], &function->arguments.items[i]);
    struct halide_filter_metadata_t *metadata = NEW_ROWS(struct halide_filter_metadata_t, 1);
    *metadata = (struct halide_filter_metadata_t){.version = 1, .num_arguments = count};
    POINT(glue, metadata->arguments, TABLE(glue, rows, count));
    POINT(glue, metadata->target, add_text(glue, function->targets));
    POINT(glue, metadata->name, add_text(glue, function->name));
    PUSH(scratch_arena(), glue->exports,
         (Export){function, callee, table, TABLE(glue, metadata, 1)});
}

void add_function(Glue *glue, const Function *function, Blueprint blueprint) {
    const Snapshot *snapshot = function->source.snapshot;
    FOR_EACH (func, snapshot->funcs)
        check_callable(glue->library, *func);
    HlcFunction *table = NEW_ROWS(HlcFunction, 1);
    *table = (HlcFunction){.has_user_context = !function->arguments.items[0].parameter,
                           .parameter_count = snapshot->parameters.count,
                           .value_words = blueprint.items[0].prologue.value_words};
    HlcVariant *variants = NEW_ROWS(HlcVariant, blueprint.count);
    for (int i = 0; i < blueprint.count; i++) {
        fill_variant(glue, &variants[i], &blueprint.items[i]);
        int64_t words = table->value_words + blueprint.items[i].prologue.result_words;
        if (words > table->frame_words) table->frame_words = words;
    }
    int query = blueprint.count - 1;
    POINT(glue, table->parameters, add_formals(glue, function));
    POINT(glue, table->externs, add_externs(glue, snapshot));
    POINT(glue, table->variants, TABLE(glue, variants, query));
    if (function->answers_queries) POINT(glue, table->query, TABLE(glue, &variants[query], 1));
    add_export(glue, function, "hlc_call_function", TABLE(glue, table, 1));
}

void add_dispatcher(Glue *glue, const Function *function) {
    int count = function->versions.count;
    HlcVersion *rows = NEW_ROWS(HlcVersion, count);
    for (int i = 0; i < count; i++) {
        const Version *version = &function->versions.items[i];
        const char *name = arena_print(scratch_arena(), "%s_argv", version->symbol);
        rows[i].instruction_sets = i < count - 1 ? version->instruction_sets : 0;
        POINT(glue, rows[i].call, add_global(glue, (Global){GLOBAL_ARGV, .name = name}));
    }
    add_export(glue, function, "hlc_call_version", TABLE(glue, rows, count));
}
