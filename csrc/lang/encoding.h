// The encoding of a pipeline as bytes. It is portable, and says nothing of the compiler's own IR.
//
// Numbers are unsigned LEB128. A list is its length and then its items. Text is its length and then
// its bytes. A term in a body, or an optional object, is its position plus 1, or 0. Enumerations
// have the values of lang/model.h and the headers that it includes, to which new ones may only be
// appended.
//
//   file        "HLCP", version, the size of the structure, structure, labels
//   structure   the number of names, [parameter head], [axes of a domain], [Func head],
//               the number of Funcs that only schedules mention, [term], each Func's body,
//               [output], [requirement], each domain's body, each parameter's body,
//               and any number of (Func, dimension, given extent)
//   labels      each name, then each parameter's name and place, each domain's name, each Func's
//               name and place and its stages' places, and each requirement's place
//
//   type        code, bits
//   parameter   head: role, type, rank, alignment, is_traced + 2 * is_texture
//               body: min, max, estimate, and for each dimension the five terms of a Constraint
//   domain      body: for each axis, name, min, extent
//   term        position in `encoded_ops`, type, payload, [operand], all of them earlier terms.
//               The payload is a constant's bits, a Var's name, a string's text, or an object and
//               slot
//   Func        head: rank, [type]
//               body: wrapping, is_scheduled, three levels, memory type, for each dimension its
//               place in the storage order, folds_backward and its terms; then requests, [stage]
//   requests    flags, ring size, eviction key, debug file, [trace tag]
//   stage       domain, args, values, predicate, schedule
//   schedule    is_scheduled + 2 * is_tiled_sum, is_atomic, allows_races, [name of a variable],
//               [is_fuse, whole, outer, inner, factor, tail],
//               [variable, kind, partition, and for a grid its groups],
//               [Func, image, at, from, offset, strategy], level, [name, alignment],
//               [condition, and 0 and a schedule or 1 and the text of a failure]
//   level       kind, and for a loop: Func, name, stage plus 1
//   output      Func, and a parameter for each of its types
//   requirement condition, [part]
//
// A name is the position of a Var's or a loop's text among the labels, in order of first
// appearance. So the structure holds all that affects the compiled code and nothing else, and the
// key is the `digest` of everything before the labels. Funcs are in the order that they are
// computed, with calls already redirected to wrappers and clones. Equal terms are written once.
#pragma once

#include <stddef.h>

#include "lang/pipeline.h"

#define ENCODING_MAGIC "HLCP"
enum { ENCODING_VERSION = 1, MAGIC_SIZE = 4 };

typedef enum Role { ROLE_SCALAR, ROLE_IMAGE, ROLE_EMBEDDED, ROLE_OUTPUT, ROLE_SAMPLER } Role;

// New ones are appended.
static const Op encoded_ops[] = {
    OP_CONST,
    OP_VAR,
    OP_RVAR,
    OP_PARAM,
    OP_BUFFER_MIN,
    OP_BUFFER_EXTENT,
    OP_BUFFER_STRIDE,
    OP_STRING,
    OP_CALL_FUNC,
    OP_CALL_IMAGE,
    OP_PRINT,
    OP_REQUIRE,
    OP_CAST,
    OP_REINTERPRET,
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_DIV,
    OP_MOD,
    OP_MIN,
    OP_MAX,
    OP_EQ,
    OP_NE,
    OP_LT,
    OP_LE,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_NOT,
    OP_SHL,
    OP_SHR,
    OP_SELECT,
    OP_NEG,
    OP_ABS,
    OP_MUL_HIGH,
    OP_POPCOUNT,
    OP_LEADING_ZEROS,
    OP_TRAILING_ZEROS,
    OP_FMA,
    OP_SQRT,
    OP_FLOOR,
    OP_CEIL,
    OP_ROUND,
    OP_TRUNC,
    OP_EXP,
    OP_LOG,
    OP_POW,
    OP_SIN,
    OP_COS,
    OP_TAN,
    OP_ASIN,
    OP_ACOS,
    OP_ATAN,
    OP_ATAN2,
    OP_SINH,
    OP_COSH,
    OP_TANH,
    OP_ASINH,
    OP_ACOSH,
    OP_ATANH,
    OP_ERF,
    OP_FAST_EXP,
    OP_FAST_LOG,
    OP_FAST_POW,
    OP_FAST_SIN,
    OP_FAST_COS,
    OP_FAST_INVERSE,
    OP_FAST_INVERSE_SQRT,
    OP_LIKELY,
    OP_LIKELY_IF_INNERMOST,
    OP_STRICT,
    OP_PROMISE,
    OP_SAMPLE,
    OP_UNDEF,
    OP_GATHER,
    OP_MEMOIZE_TAG,
    OP_EXTERN,
    OP_REGION,
    OP_TARGET,
    OP_EXPECT,
    OP_FLOAT_MOD,
    OP_FLOOR_DIV,
    OP_HYPOT,
    OP_MINIMUM,
    OP_MAXIMUM,
    OP_PLACE,
};

// The terms of these two structures, in the order that they are written.
static const size_t constraint_terms[] = {
    offsetof(Constraint, min),
    offsetof(Constraint, extent),
    offsetof(Constraint, stride),
    offsetof(Constraint, min_estimate),
    offsetof(Constraint, extent_estimate),
};
static const size_t dimension_terms[] = {
    offsetof(DimensionSchedule, min),
    offsetof(DimensionSchedule, extent),
    offsetof(DimensionSchedule, modulus),
    offsetof(DimensionSchedule, remainder),
    offsetof(DimensionSchedule, storage_alignment),
    offsetof(DimensionSchedule, storage_bound),
    offsetof(DimensionSchedule, fold_factor),
    offsetof(DimensionSchedule, min_estimate),
    offsetof(DimensionSchedule, extent_estimate),
};
static inline Term **term_at(void *structure, size_t offset) {
    return (Term **)((char *)structure + offset);
}

// What a pipeline computes once its calls are redirected.
typedef struct CallGraph {
    FuncList funcs;  // Producers first.
    Map definitions; // From each of their Stages to a TermList like `stage_terms`.
} CallGraph;

CallGraph pipeline_call_graph(Pipeline *pipeline);

// Whether the operands of a decoded term, and what it refers to, suit its operation and its type.
bool term_is_well_typed(const Term *term);
// Whether a decoded stage's definition could have been written, and its loops made by directives.
bool definition_is_valid(const Stage *stage);
bool loops_are_valid(const Stage *stage);

enum { STAGE_IS_SCHEDULED = 1, STAGE_IS_TILED_SUM = 2 };
