// Writes the user's objects in the form of lang/encoding.h. Bodies are written first, which numbers
// the objects as they are met; the heads that must come before them are then put in front.
#include <string.h>

#include "base/text.h"
#include "lang/encoding.h"
#include "lang/func.h"
#include "lang/names.h"
#include "lang/schedule.h"

// Runs of bytes, numbered by first appearance.
typedef struct Table {
    Map by_hash;
    Text bytes; // All of them, end to end.
    int count;
} Table;

typedef struct TableEntry {
    size_t start, length;
    int number;
} TableEntry;

typedef struct Encoder {
    CallGraph graph; // Funcs that only schedules mention are appended to its list.
    int defined_count;
    ParameterList parameters;
    VECTOR(Domain *) domains;
    Map numbers; // From each object that has been met to its position.
    Map seen_terms;
    Table names, terms;
    Text body, piece;
} Encoder;

static void put(Text *out, uint64_t number) {
    uint8_t bytes[10];
    size_t count = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[count++] = (uint8_t)(number | 0x80);
    bytes[count++] = (uint8_t)number;
    text_append(out, bytes, count);
}

static void put_int(Text *out, int number) {
    put(out, (uint64_t)number);
}

static void put_text(Text *out, const char *text) {
    put(out, strlen(text));
    text_append(out, text, strlen(text));
}

static void put_type(Text *out, Type type) {
    put(out, type.code);
    put(out, type.bits);
}

static int number_in_table(Table *table, const Text *piece) {
    uint64_t hash = 0;
    for (size_t i = 0; i < piece->length; i++)
        hash = hash_mix(hash, (uint8_t)piece->bytes[i] + 1U);
    for (const TableEntry *entry; (entry = map_get(&table->by_hash, hash)); hash++)
        if (entry->length == piece->length &&
            !memcmp(table->bytes.bytes + entry->start, piece->bytes, piece->length))
            return entry->number;
    TableEntry entry = {table->bytes.length, piece->length, table->count};
    map_put(&table->by_hash, hash, arena_copy(scratch_arena(), &entry, sizeof entry));
    text_append(&table->bytes, piece->bytes, piece->length);
    return table->count++;
}

static void put_name(Encoder *encoder, Text *out, const char *name) {
    Text piece = {.arena = scratch_arena()};
    put_text(&piece, name);
    put_int(out, number_in_table(&encoder->names, &piece));
}

static void set_number(Encoder *encoder, const void *object, int number) {
    map_put(&encoder->numbers, KEY(object), arena_copy(scratch_arena(), &number, sizeof number));
}

// -1 if it has not been met.
static int known_number(const Encoder *encoder, const void *object) {
    const int *number = map_get(&encoder->numbers, KEY(object));
    return number ? *number : -1;
}

// -1 for NULL.
static int number_of(Encoder *encoder, void *pointer) {
    const Object *object = pointer;
    int number = known_number(encoder, object);
    if (!object || number >= 0) return number;
    if (object->kind == OBJECT_FUNC) {
        number = encoder->graph.funcs.count;
        PUSH(scratch_arena(), encoder->graph.funcs, pointer);
    } else if (object->kind == OBJECT_DOMAIN) {
        number = encoder->domains.count;
        PUSH(scratch_arena(), encoder->domains, pointer);
    } else {
        number = encoder->parameters.count;
        PUSH(scratch_arena(), encoder->parameters, pointer);
    }
    set_number(encoder, object, number);
    return number;
}

static void add_term(Encoder *encoder, const Term *term) {
    Text *out = &encoder->piece;
    int code = 0;
    while (encoded_ops[code] != term->op) {
        code++;
        ENSURE(code < COUNT_OF(encoded_ops));
    }
    out->length = 0;
    put_int(out, code);
    put_type(out, term->type);
    if (term->op == OP_CONST) put(out, term->bits);
    if (term->op == OP_VAR) put_name(encoder, out, term->text);
    if (term->op == OP_STRING) put_text(out, term->text);
    if (term_target(term)) {
        put_int(out, number_of(encoder, term_target(term)));
        put_int(out, term->slot);
    }
    put_int(out, term->count);
    for (int i = 0; i < term->count; i++)
        put_int(out, known_number(encoder, term->args[i]));
    set_number(encoder, term, number_in_table(&encoder->terms, out));
}

// Every term in a body is optional.
static void put_term(Encoder *encoder, Term *term) {
    TermList fresh = {0};
    term_postorder(term, 0, &encoder->seen_terms, &fresh);
    FOR_EACH (item, fresh)
        add_term(encoder, *item);
    put_int(&encoder->body, known_number(encoder, term) + 1);
}

static void put_level(Encoder *encoder, const Func *owner, LoopLevel level) {
    if (level.shared && !level.shared->is_set)
        fail(ERROR_SCHEDULE, "The schedule of %s (%s) uses a LoopLevel that has not been set.",
             owner->name, owner->place);
    if (level.shared) level = level.shared->level;
    put(&encoder->body, level.kind);
    if (level.kind != LEVEL_LOOP) return;
    put_int(&encoder->body, number_of(encoder, level.func));
    put_name(encoder, &encoder->body, level.variable);
    put_int(&encoder->body, level.stage < 0 ? 0 : level.stage + 1);
}

static void put_loops(Encoder *encoder, const Stage *stage) {
    Text *out = &encoder->body;
    put_int(out, stage->variables.count);
    FOR_EACH (variable, stage->variables)
        put_name(encoder, out, variable->name);
    put_int(out, stage->splits.count);
    FOR_EACH (split, stage->splits) {
        put(out, split->is_fuse);
        put_int(out, split->whole);
        put_int(out, split->outer);
        put_int(out, split->inner);
        put_term(encoder, split->factor);
        put(out, split->tail);
    }
    put_int(out, stage->loops.count);
    FOR_EACH (loop, stage->loops) {
        put_int(out, loop->variable);
        put(out, loop->kind);
        put(out, loop->partition);
        if (loop->kind == LOOP_GPU_GRID) put_int(out, loop->groups);
    }
}

static void put_schedule(Encoder *encoder, const Stage *stage) {
    Text *out = &encoder->body;
    put_int(out,
            stage->is_scheduled * STAGE_IS_SCHEDULED + stage->is_tiled_sum * STAGE_IS_TILED_SUM);
    put(out, stage->is_atomic);
    put(out, stage->allows_races);
    put_loops(encoder, stage);
    put_int(out, stage->prefetches.count);
    FOR_EACH (prefetch, stage->prefetches) {
        put_int(out, number_of(encoder, prefetch->func) + 1);
        put_int(out, number_of(encoder, prefetch->image) + 1);
        put_name(encoder, out, prefetch->at);
        put_name(encoder, out, prefetch->from);
        put_term(encoder, prefetch->offset);
        put(out, prefetch->strategy);
    }
    const SharedLevel *shared = stage->computed_with.shared;
    if (shared && (shared->level.kind == LEVEL_ROOT || shared->level.func == stage->func))
        fail(ERROR_SCHEDULE, "%s (%s) can be computed with only a loop of another Func.",
             stage_name(stage), stage->place);
    put_level(encoder, stage->func, stage->computed_with);
    put_int(out, stage->alignments.count);
    FOR_EACH (loop, stage->alignments) {
        put_name(encoder, out, loop->variable);
        put(out, loop->alignment);
    }
    put_int(out, stage->specializations.count);
    FOR_EACH (specialization, stage->specializations) {
        put_term(encoder, specialization->condition);
        put(out, !specialization->stage);
        if (specialization->stage)
            put_schedule(encoder, specialization->stage);
        else
            put_text(out, specialization->failure);
    }
}

static void put_requests(Encoder *encoder, const Requests *requests) {
    put(&encoder->body, requests->flags);
    put_term(encoder, requests->ring_size);
    put_term(encoder, requests->eviction_key);
    put_term(encoder, requests->debug_file);
    put_int(&encoder->body, requests->trace_tags.count);
    FOR_EACH (tag, requests->trace_tags)
        put_term(encoder, *tag);
}

static void put_func(Encoder *encoder, Func *func) {
    Text *out = &encoder->body;
    put(out, func->wrapping);
    put(out, func->is_scheduled);
    put_level(encoder, func, func->computed_at);
    put_level(encoder, func, func->stored_at);
    put_level(encoder, func, func->hoisted_to);
    put(out, func->memory_type);
    for (int i = 0; i < func->rank; i++) {
        put_int(out, func->storage_order[i]);
        put(out, func->dimensions[i].folds_backward);
        for (int field = 0; field < COUNT_OF(dimension_terms); field++)
            put_term(encoder, *term_at(&func->dimensions[i], dimension_terms[field]));
    }
    put_requests(encoder, &func->requests);
    put_int(out, func->stages.count);
    FOR_EACH (stage, func->stages) {
        const TermList *terms = map_get(&encoder->graph.definitions, KEY(*stage));
        put_int(out, number_of(encoder, (*stage)->domain) + 1);
        FOR_EACH (term, *terms)
            put_term(encoder, *term);
        if (!(*stage)->predicate) put_term(encoder, NULL);
        put_schedule(encoder, *stage);
    }
}

static void put_outputs(Encoder *encoder, const Pipeline *pipeline, Map *outputs) {
    put_int(&encoder->body, pipeline->outputs.count);
    FOR_EACH (item, pipeline->outputs) {
        Func *output = *item;
        if (map_get(outputs, KEY(output)))
            fail(ERROR_HALIDE, "%s (%s) is listed twice among the outputs.", output->name,
                 output->place);
        map_put(outputs, KEY(output), output);
        put_int(&encoder->body, number_of(encoder, output));
        func_make_output_buffers(output);
        FOR_EACH (buffer, output->output_buffers) {
            map_put(outputs, KEY(*buffer), *buffer);
            put_int(&encoder->body, number_of(encoder, *buffer));
        }
    }
}

static void put_requirements(Encoder *encoder, const Pipeline *pipeline) {
    put_int(&encoder->body, pipeline->requirements.count);
    FOR_EACH (requirement, pipeline->requirements) {
        put_term(encoder, requirement->condition);
        put_int(&encoder->body, requirement->parts.count);
        FOR_EACH (part, requirement->parts)
            put_term(encoder, *part);
    }
}

// A domain's limits may meet new parameters, and so may a parameter's constraints.
static void put_domains_and_parameters(Encoder *encoder) {
    FOR_EACH (domain, encoder->domains)
        FOR_EACH (axis, (*domain)->axes) {
            put_name(encoder, &encoder->body, axis->name);
            put_term(encoder, axis->min);
            put_term(encoder, axis->extent);
        }
    for (int next = 0; next < encoder->parameters.count; next++) {
        Parameter *parameter = encoder->parameters.items[next];
        put_term(encoder, parameter->min);
        put_term(encoder, parameter->max);
        put_term(encoder, parameter->estimate);
        for (int i = 0; i < parameter->rank; i++)
            for (int field = 0; field < COUNT_OF(constraint_terms); field++)
                put_term(encoder, *term_at(&parameter->constraints[i], constraint_terms[field]));
    }
}

static bool needs_new_parameter(const Encoder *encoder, Term *root) {
    TermList terms = terms_under(TERMS(root), 0);
    FOR_EACH (term, terms)
        if (term_target(*term) && known_number(encoder, term_target(*term)) < 0) return true;
    return false;
}

// An image is no input of a pipeline merely because a gradient is shaped like it.
static void put_given_extents(Encoder *encoder) {
    for (int i = 0; i < encoder->defined_count; i++)
        FOR_EACH (given, encoder->graph.funcs.items[i]->given_extents) {
            if (needs_new_parameter(encoder, given->extent)) continue;
            put_int(&encoder->body, i);
            put_int(&encoder->body, given->dimension);
            put_term(encoder, given->extent);
        }
}

static void put_heads(const Encoder *encoder, Text *out) {
    put_int(out, encoder->names.count);
    put_int(out, encoder->parameters.count);
    FOR_EACH (item, encoder->parameters) {
        const Parameter *parameter = *item;
        put(out, parameter->is_output     ? ROLE_OUTPUT
                 : parameter->is_embedded ? ROLE_EMBEDDED
                 : parameter->is_sampler  ? ROLE_SAMPLER
                 : parameter->is_buffer   ? ROLE_IMAGE
                                          : ROLE_SCALAR);
        put_type(out, parameter->type);
        put_int(out, parameter->rank);
        put_int(out, parameter->host_alignment);
        put_int(out, parameter->is_traced + 2 * parameter->is_texture);
    }
    put_int(out, encoder->domains.count);
    FOR_EACH (domain, encoder->domains)
        put_int(out, (*domain)->axes.count);
    put_int(out, encoder->defined_count);
    for (int i = 0; i < encoder->defined_count; i++) {
        const Func *func = encoder->graph.funcs.items[i];
        put_int(out, func->rank);
        put_int(out, func->types.count);
        FOR_EACH (type, func->types)
            put_type(out, *type);
    }
    put_int(out, encoder->graph.funcs.count - encoder->defined_count);
    put_int(out, encoder->terms.count);
}

static void put_labels(const Encoder *encoder, const Pipeline *pipeline, Text *out) {
    text_append(out, encoder->names.bytes.bytes, encoder->names.bytes.length);
    FOR_EACH (parameter, encoder->parameters) {
        put_text(out, (*parameter)->name);
        put_text(out, (*parameter)->place);
    }
    FOR_EACH (domain, encoder->domains)
        put_text(out, (*domain)->name);
    for (int i = 0; i < encoder->graph.funcs.count; i++) {
        const Func *func = encoder->graph.funcs.items[i];
        put_text(out, func->name);
        put_text(out, func->place);
        for (int stage = 0; i < encoder->defined_count && stage < func->stages.count; stage++)
            put_text(out, func->stages.items[stage]->place);
    }
    FOR_EACH (requirement, pipeline->requirements)
        put_text(out, requirement->place);
}

static Text whole_file(const Encoder *encoder, const Pipeline *pipeline) {
    Text heads = {.arena = scratch_arena()}, file = heads;
    put_heads(encoder, &heads);
    text_append(&file, ENCODING_MAGIC, MAGIC_SIZE);
    put(&file, ENCODING_VERSION);
    put(&file, heads.length + encoder->terms.bytes.length + encoder->body.length);
    text_append(&file, heads.bytes, heads.length);
    text_append(&file, encoder->terms.bytes.bytes, encoder->terms.bytes.length);
    text_append(&file, encoder->body.bytes, encoder->body.length);
    put_labels(encoder, pipeline, &file);
    return file;
}

static void number_inputs(Encoder *encoder, const ParameterList *inputs) {
    for (int i = 0; inputs && i < inputs->count; i++) {
        Parameter *input = inputs->items[i];
        if (input->is_output || number_of(encoder, input) != i)
            fail(ERROR_HALIDE, "%s (%s) is %s.", input->name, input->place,
                 input->is_output ? "an output's buffer, so it cannot be listed among the inputs"
                                  : "listed twice among the inputs");
    }
}

static _Noreturn void refuse_unlisted(const Parameter *parameter, const ParameterList *inputs) {
    const char *fix = "Add it to the list of inputs.";
    FOR_EACH (input, *inputs)
        if (!strcmp(given_name((*input)->name), given_name(parameter->name)))
            fix = arena_print(scratch_arena(),
                              "The list of inputs has another of that name (%s). After making a "
                              "parameter anew, make and define again the Funcs that use it.",
                              (*input)->place);
    fail(ERROR_HALIDE, "The pipeline uses the %s %s (%s). %s",
         parameter->is_buffer ? "ImageParam" : "Param", parameter->name, parameter->place, fix);
}

static ParameterList ordered_parameters(const Encoder *encoder, const Pipeline *pipeline,
                                        const ParameterList *inputs, const Map *outputs) {
    ParameterList ordered = {0};
    for (int i = 0; i < encoder->parameters.count; i++) {
        Parameter *parameter = encoder->parameters.items[i];
        if (parameter->is_output && !map_get(outputs, KEY(parameter)))
            fail(ERROR_HALIDE,
                 "The pipeline mentions the output buffer of %s (%s), which is not one of its "
                 "outputs.",
                 parameter->name, parameter->place);
        if (parameter->is_output) continue;
        if (inputs && i >= inputs->count && !parameter->is_embedded)
            refuse_unlisted(parameter, inputs);
        PUSH(scratch_arena(), ordered, parameter);
    }
    FOR_EACH (output, pipeline->outputs)
        FOR_EACH (buffer, (*output)->output_buffers)
            PUSH(scratch_arena(), ordered, *buffer);
    return ordered;
}

Snapshot *snapshot_take(Pipeline *pipeline, const ParameterList *inputs, ParameterList *originals) {
    Map map = {.arena = scratch_arena()}, outputs = map;
    Text text = {.arena = scratch_arena()};
    Encoder encoder = {.graph = pipeline_call_graph(pipeline),
                       .numbers = map,
                       .seen_terms = map,
                       .names = {map, text, 0},
                       .terms = {map, text, 0},
                       .body = text,
                       .piece = text};
    encoder.defined_count = encoder.graph.funcs.count;
    for (int i = 0; i < encoder.defined_count; i++)
        set_number(&encoder, encoder.graph.funcs.items[i], i);
    number_inputs(&encoder, inputs);
    for (int i = 0; i < encoder.defined_count; i++)
        put_func(&encoder, encoder.graph.funcs.items[i]);
    put_outputs(&encoder, pipeline, &outputs);
    put_requirements(&encoder, pipeline);
    put_domains_and_parameters(&encoder);
    put_given_extents(&encoder);
    *originals = ordered_parameters(&encoder, pipeline, inputs, &outputs);
    Text file = whole_file(&encoder, pipeline);
    return snapshot_decode((const uint8_t *)file.bytes, file.length);
}
