// Parameters: a pipeline's scalar inputs and its buffers, with what is promised about them.
#pragma once

#include "lang/term.h"

// A NULL or empty name asks for an automatic one, here and throughout this folder.
Parameter *parameter_new_scalar(Type type, const char *name);
Parameter *parameter_new_buffer(Type type, int rank, const char *name);

// Scalars.
Term *parameter_term(Parameter *scalar);
// The constant `value` in the scalar's type. A float is rounded to a float type; any other loss is
// refused.
Bits parameter_convert(const Parameter *scalar, Term *value);
void parameter_set(Parameter *scalar, Term *value);
// Each limit is a constant, or NULL for none.
void parameter_set_range(Parameter *scalar, Term *min, Term *max);
void parameter_set_estimate(Parameter *scalar, Term *value);

// Makes the host's `handle` the buffer's bound value, or unbinds it for NULL. `release` is called
// once, when it is replaced or the parameter is freed. `bytes` is about how much memory it keeps
// alive. It needs no attempt, and cannot fail.
void parameter_bind(Parameter *buffer, void *handle, void (*release)(void *handle), size_t bytes);
// A Buffer that definitions read directly, to be bound at once. It is an input that no caller
// lists, and whose shape is read on each call.
Parameter *parameter_new_embedded(Type type, int rank, const char *name);

// `op` is OP_BUFFER_MIN, OP_BUFFER_EXTENT or OP_BUFFER_STRIDE.
Term *buffer_field(Parameter *buffer, Op op, int dimension);
Term *buffer_max(Parameter *buffer, int dimension);
// A NULL `value` removes the constraint.
void buffer_constrain(Parameter *buffer, Op op, int dimension, Term *value);
void buffer_set_bounds(Parameter *buffer, int dimension, Term *min, Term *extent);
void buffer_set_estimate(Parameter *buffer, int dimension, Term *min, Term *extent);
void buffer_set_host_alignment(Parameter *buffer, int bytes);
void buffer_store_in(Parameter *buffer, MemoryType memory_type);
// `layout[d]` is the array axis of dimension d. It must be a permutation.
void buffer_set_layout(Parameter *buffer, IntList layout);
// Fails unless the buffer has such a dimension.
void buffer_check_dimension(const Parameter *buffer, int dimension);

// For this folder: `value` as an int32 that mentions only parameters. `role` and `owner` name it in
// a failure, which is of `kind`.
Term *fixed_integer(Term *value, ErrorKind kind, const char *role, const char *owner);
