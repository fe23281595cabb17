// Reads the form of lang/encoding.h into a Snapshot. Nothing in it is trusted: every number is
// checked against what it indexes, and every count against the bytes that remain.
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "lang/encoding.h"
#include "lang/extern.h"
#include "lang/func.h"
#include "lang/revival.h"
#include "lang/schedule.h"
#include "lang/sums.h"

typedef struct Reader {
    const uint8_t *next, *end;
} Reader;

typedef struct Decoder {
    Snapshot *snapshot;
    Arena *arena;
    Revival *revival; // NULL unless the objects are to be the user's.
    Reader structure, labels;
    VECTOR(const char *) names;
    ParameterList declared, parameters; // As they are read, and as they are referred to.
    VECTOR(Domain *) domains;
    FuncList funcs; // The snapshot's, then those that only schedules mention.
    TermList terms;
} Decoder;

static void expect(bool holds) {
    if (!holds) fail(ERROR_HALIDE, "These bytes are not a saved pipeline, or they are damaged.");
}

static uint64_t read_number(Reader *reader) {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
        expect(reader->next < reader->end && shift < 64);
        uint8_t byte = *reader->next++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return number;
    }
}

// Of things that each take at least a byte of `room`.
static int read_size(Reader *reader, const Reader *room) {
    uint64_t size = read_number(reader);
    expect(size <= (uint64_t)(room->end - room->next) && size <= INT32_MAX);
    return (int)size;
}

static const char *read_text(Decoder *decoder, Reader *reader) {
    size_t length = (size_t)read_size(reader, reader);
    char *text = memcpy(arena_allocate(decoder->arena, length + 1), reader->next, length);
    reader->next += length;
    return text;
}

static const char *get_label(Decoder *decoder) {
    return read_text(decoder, &decoder->labels);
}

static int get_count(Decoder *decoder) {
    return read_size(&decoder->structure, &decoder->structure);
}

static int get_below(Decoder *decoder, int64_t limit) {
    uint64_t number = read_number(&decoder->structure);
    expect(number < (uint64_t)limit);
    return (int)number;
}

static bool get_flag(Decoder *decoder) {
    return get_below(decoder, 2);
}

#define GET(decoder, list) ((decoder)->list.items[get_below(decoder, (decoder)->list.count)])

// Any of the lists of pointers.
static void *get_optional(Decoder *decoder, const void *items, int count) {
    int number = get_below(decoder, (int64_t)count + 1);
    void *item = NULL;
    if (number)
        memcpy((void *)&item, (const char *)items + (size_t)(number - 1) * sizeof item,
               sizeof item);
    return item;
}

#define GET_OPTIONAL(decoder, list)                                                                \
    get_optional(decoder, (const void *)(decoder)->list.items, (decoder)->list.count)

static Type get_type(Decoder *decoder) {
    Type type = {.code = (uint8_t)get_below(decoder, TYPE_INDEX), .lanes = 1};
    type.bits = (uint8_t)get_below(decoder, 65);
    check_type(type);
    return type;
}

static Term *present(Term *term) {
    expect(term != NULL);
    return term;
}

static Term *get_term(Decoder *decoder) {
    return present(GET_OPTIONAL(decoder, terms));
}

// NULL, or a term of this type that mentions only parameters.
static Term *get_fixed(Decoder *decoder, Type type) {
    Term *term = GET_OPTIONAL(decoder, terms);
    expect(!term || (same_type(term->type, type) && !term->mentions));
    return term;
}

static void *new_object(Decoder *decoder, ObjectKind kind, size_t size, int index) {
    Object *object = decoder->revival ? revived_object(decoder->revival, kind, size)
                                      : arena_allocate(decoder->arena, size);
    object->kind = kind;
    object->index = index;
    return object;
}

static void get_parameter_head(Decoder *decoder) {
    Parameter *parameter = new_object(decoder, OBJECT_PARAMETER, sizeof(Parameter), -1);
    Role role = (Role)get_below(decoder, ROLE_SAMPLER + 1);
    parameter->is_sampler = role == ROLE_SAMPLER;
    parameter->is_buffer = role != ROLE_SCALAR && role != ROLE_SAMPLER;
    parameter->is_embedded = role == ROLE_EMBEDDED;
    parameter->is_output = role == ROLE_OUTPUT;
    parameter->type = get_type(decoder);
    expect(!parameter->is_sampler || same_type(parameter->type, HANDLE));
    parameter->rank = get_below(decoder, parameter->is_buffer ? MAX_DIMENSIONS + 1 : 1);
    parameter->host_alignment = get_below(decoder, INT32_MAX);
    expect((parameter->host_alignment & (parameter->host_alignment - 1)) == 0);
    int flags = get_below(decoder, parameter->is_buffer ? 4 : 1);
    parameter->is_traced = flags & 1;
    parameter->is_texture = flags & 2;
    parameter->constraints = NEW_ARRAY(decoder->arena, Constraint, parameter->rank);
    parameter->name = get_label(decoder);
    parameter->place = get_label(decoder);
    PUSH(scratch_arena(), decoder->declared, parameter);
    if (decoder->revival) parameter = revived_parameter(decoder->revival, parameter);
    PUSH(scratch_arena(), decoder->parameters, parameter);
}

static void get_domain_head(Decoder *decoder) {
    Domain *domain = new_object(decoder, OBJECT_DOMAIN, sizeof(Domain), decoder->domains.count);
    domain->axes.count = get_below(decoder, MAX_DIMENSIONS + 1);
    expect(domain->axes.count > 0);
    domain->axes.items = NEW_ARRAY(decoder->arena, DomainAxis, domain->axes.count);
    domain->name = get_label(decoder);
    PUSH(scratch_arena(), decoder->domains, domain);
}

static Func *add_func(Decoder *decoder, int index) {
    Func *func = new_object(decoder, OBJECT_FUNC, sizeof(Func), index);
    func->number = index;
    PUSH(decoder->arena, decoder->funcs, func);
    return func;
}

static void get_heads(Decoder *decoder) {
    for (int count = read_size(&decoder->structure, &decoder->labels); count > 0; count--)
        PUSH(scratch_arena(), decoder->names, get_label(decoder));
    for (int count = get_count(decoder); count > 0; count--)
        get_parameter_head(decoder);
    for (int count = get_count(decoder); count > 0; count--)
        get_domain_head(decoder);
    for (int i = 0, count = get_count(decoder); i < count; i++) {
        Func *func = add_func(decoder, i);
        func->rank = get_below(decoder, MAX_DIMENSIONS + 1);
        for (int types = get_below(decoder, MAX_TUPLE_SIZE + 1); types > 0; types--)
            PUSH(decoder->arena, func->types, get_type(decoder));
        expect(func->types.count > 0);
        PUSH(decoder->arena, decoder->snapshot->funcs, func);
    }
    for (int count = get_count(decoder); count > 0; count--)
        add_func(decoder, -1);
}

static void get_payload(Decoder *decoder, Term *term) {
    switch (term->op) {
    case OP_CONST: term->bits = read_number(&decoder->structure); return;
    case OP_VAR: term->text = GET(decoder, names); return;
    case OP_STRING: term->text = read_text(decoder, &decoder->structure); return;
    case OP_RVAR: term->domain = GET(decoder, domains); break;
    case OP_CALL_FUNC: term->func = GET(decoder, funcs); break;
    case OP_PARAM:
    case OP_BUFFER_MIN:
    case OP_BUFFER_EXTENT:
    case OP_BUFFER_STRIDE:
    case OP_CALL_IMAGE: term->parameter = GET(decoder, parameters); break;
    default: return;
    }
    term->slot = get_below(decoder, MAX_TUPLE_SIZE);
}

static void get_terms(Decoder *decoder) {
    for (int index = 0, count = get_count(decoder); index < count; index++) {
        Term head = {.object = {.index = index, .kind = OBJECT_TERM}};
        head.op = encoded_ops[get_below(decoder, COUNT_OF(encoded_ops))];
        head.type = get_type(decoder);
        get_payload(decoder, &head);
        head.count = get_count(decoder);
        Term *term =
            arena_allocate(decoder->arena, sizeof head + (size_t)head.count * sizeof(Term *));
        *term = head;
        for (int i = 0; i < term->count; i++)
            term->args[i] = GET(decoder, terms);
        term->mentions = (uint8_t)term_mentions(term);
        expect(term_is_well_typed(term));
        if (decoder->revival) term = revived_term(decoder->revival, term);
        PUSH(decoder->arena, decoder->terms, term);
    }
    decoder->snapshot->terms = decoder->terms.items;
    decoder->snapshot->term_count = decoder->terms.count;
}

static LoopLevel get_level(Decoder *decoder) {
    LoopLevel level = {.kind = (LevelKind)get_below(decoder, LEVEL_LOOP + 1), .stage = -1};
    if (level.kind != LEVEL_LOOP) return level;
    level.func = GET(decoder, funcs);
    level.variable = GET(decoder, names);
    level.stage = get_below(decoder, (int64_t)INT32_MAX + 1) - 1;
    return level;
}

// The definition says what each is: the domain's axes, the bare Vars, the outermost, then the rest.
static void get_variables(Decoder *decoder, Stage *stage) {
    Arena *arena = decoder->arena;
    for (int i = 0; stage->domain && i < stage->domain->axes.count; i++)
        PUSH(arena, stage->variables, (Variable){NULL, VARIABLE_REDUCTION, i, true});
    for (int i = 0; i < stage->args.count; i++)
        if (stage->args.items[i]->op == OP_VAR)
            PUSH(arena, stage->variables, (Variable){NULL, VARIABLE_PURE, i, false});
    PUSH(arena, stage->variables, (Variable){.kind = VARIABLE_OUTERMOST});
    int count = get_count(decoder);
    expect(count >= stage->variables.count);
    while (stage->variables.count < count)
        PUSH(arena, stage->variables, (Variable){.kind = VARIABLE_DERIVED});
    FOR_EACH (variable, stage->variables)
        variable->name = GET(decoder, names);
}

static void get_loops(Decoder *decoder, Stage *stage) {
    get_variables(decoder, stage);
    Variable *variables = stage->variables.items;
    for (int count = get_count(decoder); count > 0; count--) {
        Split split = {.is_fuse = get_flag(decoder)};
        split.whole = get_below(decoder, stage->variables.count);
        split.outer = get_below(decoder, stage->variables.count);
        split.inner = get_below(decoder, stage->variables.count);
        split.factor = get_fixed(decoder, INT(32));
        split.tail = (TailStrategy)get_below(decoder, TAIL_AUTO + 1);
        Variable *whole = &variables[split.whole], *outer = &variables[split.outer],
                 *inner = &variables[split.inner];
        if (split.is_fuse)
            whole->is_reduction = outer->is_reduction || inner->is_reduction;
        else
            outer->is_reduction = inner->is_reduction = whole->is_reduction;
        PUSH(decoder->arena, stage->splits, split);
    }
    for (int count = get_below(decoder, MAX_LOOPS + 1); count > 0; count--) {
        Loop loop = {.variable = get_below(decoder, stage->variables.count)};
        loop.kind = (LoopKind)get_below(decoder, LOOP_GPU_GRID + 1);
        loop.partition = (Partition)get_below(decoder, PARTITION_ALWAYS + 1);
        if (loop.kind == LOOP_GPU_GRID) loop.groups = get_below(decoder, INT32_MAX);
        PUSH(decoder->arena, stage->loops, loop);
    }
    expect(loops_are_valid(stage));
}

static Prefetch get_prefetch(Decoder *decoder) {
    Prefetch prefetch = {.func = GET_OPTIONAL(decoder, funcs)};
    prefetch.image = GET_OPTIONAL(decoder, parameters);
    expect(prefetch.image ? prefetch.image->is_buffer && !prefetch.func : prefetch.func != NULL);
    prefetch.at = GET(decoder, names);
    prefetch.from = GET(decoder, names);
    prefetch.offset = present(get_fixed(decoder, INT(32)));
    prefetch.strategy = (PrefetchStrategy)get_below(decoder, PREFETCH_NON_FAULTING + 1);
    return prefetch;
}

// A Stage with the definition of `definition`, and the schedule that comes next.
static Stage *get_schedule(Decoder *decoder, const Stage *definition, int depth) {
    Arena *arena = decoder->arena;
    Stage *stage = arena_copy(arena, definition, sizeof *definition);
    expect(depth <= MAX_SPECIALIZATION_DEPTH);
    stage->depth = depth;
    int flags = get_below(decoder, 4);
    stage->is_scheduled = flags & STAGE_IS_SCHEDULED;
    stage->is_tiled_sum = flags & STAGE_IS_TILED_SUM;
    stage->is_atomic = get_flag(decoder);
    stage->allows_races = get_flag(decoder);
    get_loops(decoder, stage);
    for (int count = get_count(decoder); count > 0; count--)
        PUSH(arena, stage->prefetches, get_prefetch(decoder));
    LoopLevel *partner = &stage->computed_with;
    *partner = get_level(decoder);
    expect(partner->kind != LEVEL_ROOT && partner->func != stage->func);
    if (partner->kind == LEVEL_LOOP && partner->stage < 0) partner->stage = 0;
    for (int count = get_count(decoder); count > 0; count--) {
        FusedLoop loop = {.variable = GET(decoder, names)};
        loop.alignment = (LoopAlignment)get_below(decoder, ALIGN_AUTO + 1);
        PUSH(arena, stage->alignments, loop);
    }
    for (int count = get_count(decoder); count > 0; count--) {
        Specialization made = {.condition = present(get_fixed(decoder, BOOL))};
        if (get_flag(decoder))
            made.failure = read_text(decoder, &decoder->structure);
        else
            made.stage = get_schedule(decoder, definition, depth + 1);
        PUSH(arena, stage->specializations, made);
    }
    return stage;
}

static Stage *get_stage(Decoder *decoder, Func *func) {
    Stage definition = {.func = func, .index = func->stages.count, .place = get_label(decoder)};
    definition.domain = GET_OPTIONAL(decoder, domains);
    for (int i = 0; i < func->rank; i++)
        PUSH(decoder->arena, definition.args, get_term(decoder));
    for (int i = 0; i < func->types.count; i++)
        PUSH(decoder->arena, definition.values, get_term(decoder));
    definition.predicate = GET_OPTIONAL(decoder, terms);
    expect(definition_is_valid(&definition) && extern_terms_are_valid(&definition));
    if (definition.domain) definition.domain->predicate = definition.predicate;
    return get_schedule(decoder, &definition, 0);
}

static Term *get_string(Decoder *decoder) {
    Term *term = GET_OPTIONAL(decoder, terms);
    expect(!term || term->op == OP_STRING);
    return term;
}

static Requests get_requests(Decoder *decoder) {
    Requests requests = {.flags = (unsigned)get_below(decoder, CALLS_THE_HOST << 1)};
    requests.ring_size = get_fixed(decoder, INT(32));
    requests.eviction_key = get_fixed(decoder, UINT(64));
    requests.debug_file = get_string(decoder);
    for (int count = get_count(decoder); count > 0; count--)
        PUSH(decoder->arena, requests.trace_tags, present(get_string(decoder)));
    return requests;
}

static void get_func(Decoder *decoder, Func *func) {
    func->name = get_label(decoder);
    func->place = get_label(decoder);
    if (func->object.index < 0) return;
    func->wrapping = (Wrapping)get_below(decoder, WRAP_MIRROR_INTERIOR + 1);
    func->is_scheduled = get_flag(decoder);
    decoder->snapshot->is_scheduled |= func->is_scheduled;
    func->computed_at = get_level(decoder);
    func->stored_at = get_level(decoder);
    func->hoisted_to = get_level(decoder);
    func->memory_type = (MemoryType)get_below(decoder, MEMORY_GPU_TEXTURE + 1);
    func->dimensions = NEW_ARRAY(decoder->arena, DimensionSchedule, func->rank);
    func->storage_order = NEW_ARRAY(decoder->arena, int, func->rank);
    unsigned ordered = 0;
    for (int i = 0; i < func->rank; i++) {
        DimensionSchedule *dimension = &func->dimensions[i];
        func->storage_order[i] = get_below(decoder, func->rank);
        ordered |= 1U << func->storage_order[i];
        dimension->folds_backward = get_flag(decoder);
        for (int field = 0; field < COUNT_OF(dimension_terms); field++)
            *term_at(dimension, dimension_terms[field]) = get_fixed(decoder, INT(32));
        expect(dimension->modulus || !dimension->remainder);
    }
    func->requests = get_requests(decoder);
    for (int count = get_count(decoder); count > 0; count--)
        PUSH(decoder->arena, func->stages, get_stage(decoder, func));
    expect(ordered == (1U << func->rank) - 1 && func->stages.count > 0);
    FOR_EACH (stage, func->stages)
        expect(!(*stage)->is_tiled_sum || has_form_of_sum(*stage));
    expose_buffers(decoder->snapshot, func);
}

static void add_parameter(Decoder *decoder, Parameter *parameter) {
    expect(parameter->object.index < 0);
    parameter->object.index = decoder->snapshot->parameters.count;
    PUSH(decoder->arena, decoder->snapshot->parameters, parameter);
}

static void get_outputs(Decoder *decoder) {
    Snapshot *snapshot = decoder->snapshot;
    FOR_EACH (parameter, decoder->declared)
        if (!(*parameter)->is_output) add_parameter(decoder, *parameter);
    snapshot->input_count = snapshot->parameters.count;
    for (int count = get_count(decoder); count > 0; count--) {
        Func *func = GET(decoder, funcs);
        expect(func->object.index >= 0 && !func->output_buffers.count);
        FOR_EACH (type, func->types) {
            Parameter *buffer = GET(decoder, parameters);
            expect(buffer->is_output && buffer->rank == func->rank &&
                   same_type(buffer->type, *type));
            add_parameter(decoder, buffer);
            PUSH(decoder->arena, func->output_buffers, buffer);
        }
        PUSH(decoder->arena, snapshot->outputs, func);
    }
    expect(snapshot->outputs.count && snapshot->parameters.count == decoder->parameters.count);
}

static void get_requirements(Decoder *decoder) {
    for (int count = get_count(decoder); count > 0; count--) {
        Requirement requirement = {.condition = present(get_fixed(decoder, BOOL))};
        for (int parts = get_count(decoder); parts > 0; parts--) {
            PUSH(decoder->arena, requirement.parts, get_term(decoder));
            expect(!LAST(requirement.parts)->mentions);
        }
        requirement.place = get_label(decoder);
        PUSH(decoder->arena, decoder->snapshot->requirements, requirement);
    }
}

static Term *get_constant(Decoder *decoder, const Parameter *parameter) {
    Term *term = get_fixed(decoder, parameter->type);
    expect(!term || (term->op == OP_CONST && !parameter->is_buffer));
    return term;
}

static void get_domains_and_parameters(Decoder *decoder) {
    FOR_EACH (domain, decoder->domains)
        FOR_EACH (axis, (*domain)->axes) {
            axis->name = GET(decoder, names);
            axis->min = present(get_fixed(decoder, INT(32)));
            axis->extent = present(get_fixed(decoder, INT(32)));
        }
    FOR_EACH (item, decoder->declared) {
        Parameter *parameter = *item;
        parameter->min = get_constant(decoder, parameter);
        parameter->max = get_constant(decoder, parameter);
        parameter->estimate = get_constant(decoder, parameter);
        for (int i = 0; i < parameter->rank; i++)
            for (int field = 0; field < COUNT_OF(constraint_terms); field++)
                *term_at(&parameter->constraints[i], constraint_terms[field]) =
                    get_fixed(decoder, INT(32));
    }
}

static void get_given_extents(Decoder *decoder) {
    while (decoder->structure.next < decoder->structure.end) {
        Func *func = GET(decoder, snapshot->funcs);
        GivenExtent given = {.dimension = get_below(decoder, func->rank)};
        given.extent = present(get_fixed(decoder, INT(32)));
        PUSH(decoder->arena, func->given_extents, given);
    }
}

static void find_sections(Decoder *decoder) {
    Snapshot *snapshot = decoder->snapshot;
    const uint8_t *start = snapshot->encoding;
    expect(snapshot->encoding_size > MAGIC_SIZE && !memcmp(start, ENCODING_MAGIC, MAGIC_SIZE));
    Reader file = {start + MAGIC_SIZE, start + snapshot->encoding_size};
    if (read_number(&file) != ENCODING_VERSION)
        fail(ERROR_HALIDE,
             "This pipeline was saved by a version of halide_c that this one cannot read.");
    int size = read_size(&file, &file);
    decoder->structure = (Reader){file.next, file.next + size};
    decoder->labels = (Reader){file.next + size, file.end};
    digest(start, (size_t)(decoder->labels.next - start), snapshot->key);
}

static bool is_fixed_element(const Term *term) {
    if (term->op == OP_CAST && is_integer(term->args[0]->type)) term = term->args[0];
    for (int d = 0; d < term->count; d++)
        if (term->args[d]->mentions) return false;
    return term->op == OP_CALL_IMAGE;
}

static void find_peeks(Snapshot *snapshot) {
    bool *is_in_coordinate = NEW_ARRAY(scratch_arena(), bool, snapshot->term_count);
    for (int i = snapshot->term_count - 1; i >= 0; i--) {
        Term *term = snapshot->terms[i];
        Op op = term->op;
        if (is_in_coordinate[i] && is_fixed_element(term))
            PUSH(&snapshot->arena, snapshot->peeks, term);
        bool is_arithmetic = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_DIV;
        if (op == OP_CALL_FUNC || op == OP_CALL_IMAGE || (is_in_coordinate[i] && is_arithmetic))
            for (int k = 0; k < term->count; k++)
                is_in_coordinate[term->args[k]->object.index] = true;
    }
    snapshot->answer_count += 2 * snapshot->peeks.count;
}

static void get_everything(Decoder *decoder) {
    find_sections(decoder);
    get_heads(decoder);
    get_terms(decoder);
    FOR_EACH (func, decoder->funcs)
        get_func(decoder, *func);
    get_outputs(decoder);
    get_requirements(decoder);
    get_domains_and_parameters(decoder);
    get_given_extents(decoder);
    expect(decoder->labels.next == decoder->labels.end);
}

void decode_reviving(Snapshot *snapshot, Revival *revival) {
    get_everything(&(Decoder){
        .snapshot = snapshot, .arena = object_arena(revival->pipeline), .revival = revival});
}

static void free_slot(void *slot) {
    snapshot_free(*(Snapshot **)slot);
}

Snapshot **new_snapshot_slot(void) {
    Snapshot **slot = NEW(scratch_arena(), Snapshot *);
    defer(free_slot, (void *)slot);
    return slot;
}

void snapshot_free(Snapshot *snapshot) {
    if (snapshot) arena_free(&snapshot->arena);
    free(snapshot);
}

static void free_unfinished(void *slot) {
    snapshot_free(*(Snapshot **)slot);
}

Snapshot *snapshot_decode(const uint8_t *bytes, size_t size) {
    Snapshot **unfinished = NEW(scratch_arena(), Snapshot *);
    defer(free_unfinished, (void *)unfinished);
    Snapshot *snapshot = *unfinished = calloc(1, sizeof(Snapshot));
    if (!snapshot) fail(ERROR_MEMORY, "Out of memory while copying a pipeline.");
    snapshot->encoding = arena_copy(&snapshot->arena, bytes, size);
    snapshot->encoding_size = size;
    Decoder decoder = {.snapshot = snapshot, .arena = &snapshot->arena};
    get_everything(&decoder);
    find_peeks(snapshot);
    *unfinished = NULL;
    return snapshot;
}
