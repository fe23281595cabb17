#include "lang/revival.h"

#include "base/text.h"
#include "lang/term.h"

// It is as if other definitions used each Func and domain. A Func's rank is -1 until it is read.
void *revived_object(Revival *revival, ObjectKind kind, size_t size) {
    void *object = object_hold(revival->pipeline, object_new(kind, size));
    object_hold(object, revival->pipeline);
    if (kind == OBJECT_DOMAIN) ((Domain *)object)->is_frozen = true;
    if (kind == OBJECT_FUNC) {
        ((Func *)object)->is_frozen = true;
        ((Func *)object)->rank = -1;
    }
    return object;
}

static Term *counted_copy(const Term *term) {
    switch (term->op) {
    case OP_CONST: return term_constant(term->type, term->bits);
    case OP_VAR: return term_var(term->text);
    case OP_STRING: return term_string(term->text);
    default:
        return term_reference(term->op, term->type, term_target(term), term->slot, term_args(term));
    }
}

// NULL unless the term is about an image that has a producer.
static Term *produced(const Revival *revival, const Term *term) {
    for (int i = 0; revival->producers && i < revival->inputs_met; i++) {
        const Producer *producer = &revival->producers[i];
        if (!producer->func || term_target(term) != &revival->inputs.items[i]->object) continue;
        if (term->op == OP_CALL_IMAGE)
            return term_reference(OP_CALL_FUNC, term->type, producer->func, 0, term_args(term));
        return term->op == OP_BUFFER_MIN ? term_integer(INT(32), 0)
                                         : producer->extents.items[term->slot];
    }
    return NULL;
}

Term *revived_term(Revival *revival, const Term *decoded) {
    Term *term = produced(revival, decoded);
    return object_hold(revival->pipeline, term ? term : counted_copy(decoded));
}

static const char *describe(const Parameter *parameter) {
    if (parameter->is_sampler) return "a SamplerParam";
    if (!parameter->is_buffer)
        return arena_print(scratch_arena(), "a Param of %s", type_name(parameter->type));
    return arena_print(scratch_arena(), "%s of %s with %d dimensions",
                       parameter->is_output ? "an output" : "an image", type_name(parameter->type),
                       parameter->rank);
}

Parameter *revived_parameter(Revival *revival, Parameter *decoded) {
    if (decoded->is_output) return decoded;
    ENSURE(revival->inputs_met < revival->inputs.count);
    Parameter **slot = &revival->inputs.items[revival->inputs_met++];
    Func *producer = revival->producers ? revival->producers[revival->inputs_met - 1].func : NULL;
    decoded->is_embedded &= !producer;
    if (!*slot && decoded->is_embedded && !revival->is_never_run)
        fail(ERROR_HALIDE, "The saved pipeline lacks the contents of the Buffer %s.",
             decoded->name);
    const Parameter *given = *slot ? *slot : decoded;
    if (!same_type(given->type, decoded->type) || given->rank != decoded->rank ||
        given->is_buffer != decoded->is_buffer || given->is_sampler != decoded->is_sampler ||
        given->is_output)
        fail(ERROR_HALIDE, "In the saved pipeline %s is %s, but it was given %s.", decoded->name,
             describe(decoded), describe(given));
    if (producer) {
        ENSURE(producer->rank == decoded->rank && producer->types.count == 1 &&
               same_type(producer->types.items[0], decoded->type));
        producer->is_frozen = true;
        producer->object.index = -1; // The decoder wants it to come before all that call it.
    }
    if (*slot && given->is_embedded)
        (*slot)->place = arena_string(object_arena(*slot), decoded->place);
    return *slot = object_hold(revival->pipeline, *slot ? *slot : decoded);
}

void revive_pipeline(Revival *revival, const uint8_t *bytes, size_t size) {
    Pipeline *pipeline = revival->pipeline = pipeline_new((FuncList){0});
    Snapshot snapshot = {.encoding = bytes, .encoding_size = size};
    decode_reviving(&snapshot, revival);
    pipeline->outputs = snapshot.outputs;
    FOR_EACH (requirement, snapshot.requirements)
        PUSH(object_arena(pipeline), pipeline->requirements, *requirement);
    if (!revival->producers) return;
    FOR_EACH (func, snapshot.funcs) {
        (*func)->wrapping = WRAP_NONE;
        for (int d = 0; (*func)->output_buffers.count && d < (*func)->rank; d++)
            (*func)->dimensions[d] = (DimensionSchedule){0};
    }
}

bool can_be_spliced(const Snapshot *snapshot) {
    for (int i = 0; i < snapshot->term_count; i++) {
        const Term *term = snapshot->terms[i];
        bool is_shape = term->op == OP_BUFFER_MIN || term->op == OP_BUFFER_EXTENT;
        if ((term->mentions & (MENTIONS_EFFECT | MENTIONS_CONTEXT)) ||
            term->op == OP_BUFFER_STRIDE || (is_shape && term->parameter->is_output))
            return false;
    }
    FOR_EACH (func, snapshot->funcs)
        if ((*func)->requests.flags) return false;
    FOR_EACH (parameter, snapshot->parameters)
        if ((*parameter)->is_traced) return false;
    return !snapshot->calls_out && !snapshot->peeks.count;
}

static void free_snapshot(void *snapshot) {
    snapshot_free(snapshot);
}

// It is encoded afresh, since the driver puts what it knows of a target or a window in its terms.
Revival revive_snapshot(const Snapshot *snapshot) {
    int count = snapshot->input_count;
    Pipeline whole = {.outputs = snapshot->outputs,
                      .requirements = {snapshot->requirements.items, snapshot->requirements.count}};
    ParameterList inputs = {snapshot->parameters.items, count, 0};
    Snapshot *current = snapshot_take(&whole, &inputs, &(ParameterList){0});
    defer(free_snapshot, current);
    Revival copy = {.inputs = {NEW_ARRAY(scratch_arena(), Parameter *, count), count, count},
                    .is_never_run = true};
    revive_pipeline(&copy, current->encoding, current->encoding_size);
    return copy;
}
