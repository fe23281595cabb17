#include "lang/parameter.h"

#include <math.h>

#include "lang/names.h"
#include "lang/operators.h"

Term *fixed_integer(Term *value, ErrorKind kind, const char *role, const char *owner) {
    if (!value) return NULL;
    if (value->mentions)
        fail(kind,
             "The %s of %s is %s, but it may mention only constants, Params and the shapes of "
             "buffers.",
             role, owner, term_brief(value));
    Bits bits;
    if (!is_integer(value->type) || (term_fold(value, &bits) && !term_fits(value, INT(32), &bits)))
        fail(kind, "The %s of %s must be an integer within int32, but %s is %s.", role, owner,
             term_brief(value), type_name(value->type));
    return term_cast(INT(32), value);
}

static Parameter *parameter_new(Type type, const char *name, char prefix) {
    check_type(type);
    Parameter *parameter = object_new(OBJECT_PARAMETER, sizeof(Parameter));
    Arena *arena = object_arena(parameter);
    parameter->name = arena_string(arena, name && *name ? name : fresh_name(prefix));
    parameter->place = current_place(arena);
    parameter->type = type;
    return parameter;
}

Parameter *parameter_new_scalar(Type type, const char *name) {
    return parameter_new(type, name, 'p');
}

static Parameter *buffer_new(Type type, int rank, const char *name, char prefix) {
    Parameter *buffer = parameter_new(type, name, prefix);
    if (rank < 0 || rank > MAX_DIMENSIONS)
        fail(ERROR_HALIDE, "%s cannot have %d dimensions: a buffer has from 0 to %d.", buffer->name,
             rank, MAX_DIMENSIONS);
    buffer->is_buffer = true;
    buffer->rank = rank;
    buffer->constraints = NEW_ARRAY(object_arena(buffer), Constraint, rank);
    return buffer;
}

Parameter *parameter_new_buffer(Type type, int rank, const char *name) {
    return buffer_new(type, rank, name, 'p');
}

Parameter *parameter_new_embedded(Type type, int rank, const char *name) {
    Parameter *buffer = buffer_new(type, rank, name, 'b');
    buffer->is_embedded = true;
    return buffer;
}

Term *parameter_term(Parameter *scalar) {
    ENSURE(!scalar->is_buffer);
    return term_reference(OP_PARAM, scalar->type, scalar, 0, (TermList){0});
}

Bits parameter_convert(const Parameter *scalar, Term *value) {
    Bits bits;
    if (!term_fold(value, &bits))
        fail(ERROR_HALIDE, "The Param %s (%s) needs a constant, not %s.", scalar->name,
             scalar->place, term_brief(value));
    if (is_float(scalar->type) && is_float(value->type))
        return float_bits(scalar->type,
                          value->is_literal ? value->exact : bits_to_double(value->type, bits));
    if (!term_fits(value, scalar->type, &bits))
        fail(ERROR_HALIDE, "The Param %s (%s) is %s, which cannot hold %s.", scalar->name,
             scalar->place, type_name(scalar->type), term_brief(value));
    return bits;
}

void parameter_set(Parameter *scalar, Term *value) {
    scalar->value = parameter_convert(scalar, value);
    scalar->has_value = true;
}

// Holds `value` in place of `old`, unless they are equal, so that saying a thing again costs
// nothing.
static Term *replacement(Parameter *parameter, Term *old, Term *value) {
    if (old == value || (old && value && terms_equal(old, value))) return old;
    note_edit();
    return object_hold(parameter, value);
}

static Term *range_limit(const Parameter *scalar, Term *limit) {
    if (!limit) return NULL;
    Bits bits = parameter_convert(scalar, limit);
    if (scalar->type.code == TYPE_HANDLE || isnan(bits_to_double(scalar->type, bits)))
        fail(ERROR_HALIDE, "%s cannot be a limit of the Param %s (%s), which is %s.",
             term_brief(limit), scalar->name, scalar->place, type_name(scalar->type));
    return term_constant(scalar->type, bits);
}

void parameter_set_range(Parameter *scalar, Term *min, Term *max) {
    min = replacement(scalar, scalar->min, range_limit(scalar, min));
    scalar->max = replacement(scalar, scalar->max, range_limit(scalar, max));
    scalar->min = min;
}

void parameter_set_estimate(Parameter *scalar, Term *value) {
    Term *estimate = term_constant(scalar->type, parameter_convert(scalar, value));
    scalar->estimate = replacement(scalar, scalar->estimate, estimate);
}

void parameter_bind(Parameter *buffer, void *handle, void (*release)(void *), size_t bytes) {
    void *old = buffer->handle;
    void (*release_old)(void *) = buffer->release_handle;
    buffer->handle = handle;
    buffer->release_handle = release;
    // Swapping one array for another leaves no more for a collection to free.
    if (old)
        release_old(old);
    else if (handle)
        note_host_memory(bytes);
}

void buffer_check_dimension(const Parameter *buffer, int dimension) {
    if (dimension < 0 || dimension >= buffer->rank)
        fail(ERROR_HALIDE, "%s (%s) has %d dimensions, so it has no dimension %d.", buffer->name,
             buffer->place, buffer->rank, dimension);
}

Term *buffer_field(Parameter *buffer, Op op, int dimension) {
    buffer_check_dimension(buffer, dimension);
    return term_reference(op, INT(32), buffer, dimension, (TermList){0});
}

Term *buffer_max(Parameter *buffer, int dimension) {
    Term *end = term_operate(OPERATOR_ADD, buffer_field(buffer, OP_BUFFER_MIN, dimension),
                             buffer_field(buffer, OP_BUFFER_EXTENT, dimension));
    return term_operate(OPERATOR_SUBTRACT, end, literal_int(1));
}

static Term *shape_term(Parameter *buffer, Term *old, Term *value, const char *role) {
    return replacement(buffer, old, fixed_integer(value, ERROR_HALIDE, role, buffer->name));
}

void buffer_constrain(Parameter *buffer, Op op, int dimension, Term *value) {
    buffer_check_dimension(buffer, dimension);
    Constraint *constraint = &buffer->constraints[dimension];
    Term **field = op == OP_BUFFER_MIN      ? &constraint->min
                   : op == OP_BUFFER_EXTENT ? &constraint->extent
                                            : &constraint->stride;
    *field = shape_term(buffer, *field, value, op_table[op].spelling);
}

void buffer_set_bounds(Parameter *buffer, int dimension, Term *min, Term *extent) {
    buffer_check_dimension(buffer, dimension);
    Constraint *constraint = &buffer->constraints[dimension];
    min = shape_term(buffer, constraint->min, min, "min");
    constraint->extent = shape_term(buffer, constraint->extent, extent, "extent");
    constraint->min = min;
}

void buffer_set_estimate(Parameter *buffer, int dimension, Term *min, Term *extent) {
    buffer_check_dimension(buffer, dimension);
    Constraint *constraint = &buffer->constraints[dimension];
    min = shape_term(buffer, constraint->min_estimate, min, "estimated min");
    constraint->extent_estimate =
        shape_term(buffer, constraint->extent_estimate, extent, "estimated extent");
    constraint->min_estimate = min;
}

void buffer_set_host_alignment(Parameter *buffer, int bytes) {
    if (bytes <= 0 || (bytes & (bytes - 1)))
        fail(ERROR_HALIDE, "The alignment of %s (%s) must be a power of two, not %d.", buffer->name,
             buffer->place, bytes);
    buffer->host_alignment = bytes;
    note_edit();
}

void buffer_store_in(Parameter *buffer, MemoryType memory_type) {
    if (memory_type != MEMORY_AUTO && memory_type != MEMORY_GPU_TEXTURE)
        fail(ERROR_SCHEDULE,
             "The caller provides the memory of %s (%s), so it can be stored only in "
             "MemoryType.Auto or MemoryType.GPUTexture.",
             buffer->name, buffer->place);
    buffer->is_texture = memory_type == MEMORY_GPU_TEXTURE;
    note_edit();
}

void buffer_set_layout(Parameter *buffer, IntList layout) {
    unsigned seen = 0;
    FOR_EACH (axis, layout)
        if (*axis >= 0 && *axis < buffer->rank) seen |= 1U << *axis;
    if (layout.count != buffer->rank || seen != (1U << buffer->rank) - 1)
        fail(ERROR_VALUE, "The layout of %s must name each of its %d array axes once.",
             buffer->name, buffer->rank);
    buffer->layout =
        arena_copy(object_arena(buffer), layout.items, sizeof(int) * (size_t)layout.count);
    note_edit();
}
