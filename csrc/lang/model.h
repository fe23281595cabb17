// What the user builds, as plain data: terms, parameters, reduction domains, Funcs and schedules.
//
// Everything is kept as it was written, unsimplified, and is valid: the functions that build it
// check types and legality, as far as one Func alone can show them. The compiler reads these
// structures from a Snapshot, and calls nothing that changes them.
#pragma once

#include "base/vector.h"
#include "ir/op.h"
#include "ir/stmt.h"
#include "lang/object.h"
#include "runtime/buffer.h"

typedef struct Term Term;
typedef struct Parameter Parameter;
typedef struct Domain Domain;
typedef struct Stage Stage;
typedef struct Func Func;
typedef VECTOR(Type) TypeList;
typedef VECTOR(Term *) TermList;
typedef VECTOR(Func *) FuncList;
typedef VECTOR(Parameter *) ParameterList;

// What occurs somewhere in a term. One that has none of these "mentions only parameters".
enum Mentions {
    MENTIONS_VAR = 1 << 0,
    MENTIONS_RVAR = 1 << 1,
    MENTIONS_FUNC = 1 << 2,
    MENTIONS_IMAGE = 1 << 3,   // An element of one, not its shape.
    MENTIONS_EFFECT = 1 << 4,  // PRINT or REQUIRE.
    MENTIONS_CONTEXT = 1 << 5, // A term of lang/contextual.h or lang/extern.h.
};

// An immutable scalar expression. Operands are already converted to the types that ir/op.h asks
// for. Vars, RVars, coordinates, and a buffer's mins, extents and strides are all int32.
// The parts of a PRINT or a REQUIRE are shown with spaces between them.
struct Term {
    Object object;
    Op op;
    Type type;
    union {
        Bits bits;            // CONST
        const char *text;     // VAR's name, which is its identity; STRING
        Domain *domain;       // RVAR
        Parameter *parameter; // PARAM, BUFFER_*, CALL_IMAGE
        Func *func;           // CALL_FUNC
    };
    double exact;    // A float literal's value before it was rounded.
    Type own_type;   // Of an integer literal that the host gave one. Otherwise it has 0 bits.
    bool is_literal; // See lang/term.h. Never in a Snapshot.
    uint8_t mentions;
    int slot; // The dimension of an RVAR or a BUFFER_*; the tuple element of a CALL_FUNC.
    int count;
    Term *args[];
};

// Each is NULL, or what the caller's buffer must have. They mention only parameters.
typedef struct Constraint {
    Term *min, *extent, *stride;
    Term *min_estimate, *extent_estimate; // Only hints.
} Constraint;

// `consumer` calls `func` instead of what lists this. A Snapshot has none: its calls are
// redirected.
typedef struct Wrapper {
    Func *consumer; // NULL for every Func that has no wrapper of its own.
    Func *func;
    bool is_clone;
} Wrapper;
typedef VECTOR(Wrapper) WrapperList;

// A Param, an ImageParam, a Buffer that a definition reads, or a Func's output buffer.
struct Parameter {
    Object object;
    const char *name;
    const char *place; // Where the user made it: "file.py:12".
    Type type;
    bool is_buffer;
    bool is_sampler;             // A scalar that is a SamplerParam: see lang/sample.h.
    bool is_embedded, is_output; // A Buffer that is read directly; an output buffer.

    Term *min, *max; // A scalar's range: each NULL, or a CONST of its type.
    Term *estimate;  // Likewise.

    int rank;
    Constraint *constraints; // One for each dimension.
    int host_alignment;      // In bytes, or 0.
    bool is_traced;
    bool is_texture; // It is stored in MemoryType.GPUTexture.

    // The rest is not in a Snapshot.
    int *layout; // NULL, or each dimension's axis in the host's arrays.
    WrapperList wrappers;
    bool has_value; // A scalar's bound value, which is 0 until it is set.
    Bits value;
    void *handle; // A buffer's or a SamplerParam's bound value, or NULL.
    void (*release_handle)(void *handle);
};

typedef struct DomainAxis {
    const char *name;
    Term *min, *extent; // They mention only parameters.
} DomainAxis;

// An RDom. The first axis is the innermost.
struct Domain {
    Object object;
    VECTOR(DomainAxis) axes;
    Term *predicate; // NULL, or what `where` has gathered. The compiler reads the Stage's.
    const char *name;
    bool is_frozen; // A definition uses it.
};

typedef enum TailStrategy {
    TAIL_ROUND_UP,
    TAIL_GUARD_WITH_IF,
    TAIL_PREDICATE,
    TAIL_PREDICATE_LOADS,
    TAIL_PREDICATE_STORES,
    TAIL_SHIFT_INWARDS,
    TAIL_SHIFT_INWARDS_AND_BLEND,
    TAIL_ROUND_UP_AND_BLEND,
    TAIL_AUTO, // Stays so until lowering, which chooses for each call.
} TailStrategy;

typedef enum VariableKind {
    VARIABLE_PURE,      // The Var of dimension `slot`.
    VARIABLE_REDUCTION, // The RVar of the domain's axis `slot`.
    VARIABLE_DERIVED,   // Made by a split or a fuse.
    VARIABLE_OUTERMOST, // `Var.outermost()`: one iteration, around all the other loops.
} VariableKind;

// Names may repeat, as after `split(x, x, xi, 8)`, but not among a stage's current loops.
typedef struct Variable {
    const char *name;
    VariableKind kind;
    int slot;
    bool is_reduction; // An RVar, or derived from one.
} Variable;

// whole = outer * factor + inner, numbered as in `Stage.variables`. A split replaces the loop over
// `whole` by loops over the other two, and a fuse does the reverse.
typedef struct Split {
    bool is_fuse;
    int whole, outer, inner;
    Term *factor; // Int32, mentioning only parameters. NULL for a fuse.
    TailStrategy tail;
} Split;

typedef struct Loop {
    int variable;
    LoopKind kind;
    Partition partition;
    int groups; // For LOOP_GPU_GRID: how many, or 0 for the device to decide.
} Loop;

typedef enum LevelKind { LEVEL_INLINE, LEVEL_ROOT, LEVEL_LOOP } LevelKind;

typedef struct SharedLevel SharedLevel;

// A place in the loop nest. Whether it exists and is legal is known only when lowering.
typedef struct LoopLevel {
    LevelKind kind;
    Func *func;
    const char *variable;
    int stage;           // -1 for every stage that has such a loop.
    SharedLevel *shared; // If not NULL, its level is meant instead. Never in a Snapshot.
} LoopLevel;

struct SharedLevel {
    Object object;
    bool is_set;
    LoopLevel level; // Not itself shared.
};

typedef enum PrefetchStrategy {
    PREFETCH_CLAMP,
    PREFETCH_GUARD_WITH_IF,
    PREFETCH_NON_FAULTING,
} PrefetchStrategy;

// In each iteration of loop `at`, fetch what it will read `offset` iterations of `from` later.
typedef struct Prefetch {
    Func *func; // One of these two is NULL.
    Parameter *image;
    const char *at, *from;
    Term *offset;
    PrefetchStrategy strategy;
} Prefetch;

typedef enum LoopAlignment { ALIGN_START, ALIGN_END, ALIGN_NONE, ALIGN_AUTO } LoopAlignment;

typedef struct FusedLoop {
    const char *variable;
    LoopAlignment alignment;
} FusedLoop;

typedef VECTOR(FusedLoop) FusedLoopList;

// The first whose condition holds is used instead of the stage that lists it.
typedef struct Specialization {
    Term *condition;     // Mentions only parameters.
    Stage *stage;        // The same definition with a schedule of its own, or NULL...
    const char *failure; // ...for specialize_fail.
} Specialization;

// One definition of a Func, with the loops that compute it.
struct Stage {
    Func *func;
    int index; // Among its Func's stages. A specialization has its parent's.
    int depth; // How many specializations deep it is.
    bool is_scheduled;
    bool is_separated; // See `stage_separate`. Users do not count it. Not in a Snapshot.
    const char *place;
    TermList args, values; // In a first definition the args are distinct VARs.
    Domain *domain;        // Or NULL.
    Term *predicate;       // The domain's, or NULL.
    bool is_tiled_sum;     // It adds in the order of lang/sums.h, and not in the domain's.

    // A VAR or an RVAR in the definition is the variable of that kind and slot. A VAR's slot is the
    // position at which it stands bare in `args`.
    VECTOR(Variable) variables;
    VECTOR(Split) splits; // In the order written.
    VECTOR(Loop) loops;   // Innermost first, and the VARIABLE_OUTERMOST last.

    // If `is_atomic`, its RVars may be parallel or vectorized. Lanes that update one element may be
    // combined first if it is an associative and commutative `f[...] = f[...] op e`.
    bool is_atomic, allows_races;
    bool is_said_associative; // The user has overridden the test. Not in a Snapshot.
    VECTOR(Prefetch) prefetches;
    VECTOR(Specialization) specializations;
    LoopLevel computed_with;  // LEVEL_INLINE if none; else its stage is not -1.
    FusedLoopList alignments; // For compute_with. Loops not listed are ALIGN_AUTO.
};

typedef enum MemoryType {
    MEMORY_AUTO,
    MEMORY_HEAP,
    MEMORY_STACK,
    MEMORY_REGISTER,
    MEMORY_GPU_SHARED,
    MEMORY_GPU_TEXTURE,
} MemoryType;

// What the schedule says of one dimension. Each term is NULL, or int32 mentioning only parameters.
typedef struct DimensionSchedule {
    Term *min, *extent;        // bound; bound_extent sets the second alone.
    Term *modulus, *remainder; // align_bounds; align_extent sets the first alone.
    Term *storage_alignment, *storage_bound, *fold_factor;
    bool folds_backward;
    Term *min_estimate, *extent_estimate;
} DimensionSchedule;

// How a Func extends the whole of an image, if it does so with elements from beyond the edge's own.
typedef enum Wrapping { WRAP_NONE, WRAP_REPEAT, WRAP_MIRROR, WRAP_MIRROR_INTERIOR } Wrapping;

enum RequestFlags {
    TRACES_LOADS = 1 << 0,
    TRACES_STORES = 1 << 1,
    TRACES_REALIZATIONS = 1 << 2,
    TRACES_ANYTHING = TRACES_LOADS | TRACES_STORES | TRACES_REALIZATIONS,
    IS_MEMOIZED = 1 << 3,
    IS_ASYNC = 1 << 4,
    CALLS_THE_HOST = 1 << 5, // It is an extern stage, whose function is not a C symbol.
};

// What a Func asks of the runtime. Each term is NULL, or mentions only parameters.
typedef struct Requests {
    unsigned flags;
    Term *ring_size, *eviction_key; // An int32 and a uint64.
    Term *debug_file;               // A STRING, as the tags are.
    TermList trace_tags;
} Requests;

// The extent that a gradient takes from what it is the gradient of: see lang/extents.h.
typedef struct GivenExtent {
    int dimension;
    Term *extent; // It mentions only parameters.
} GivenExtent;

struct Func {
    Object object;
    const char *name, *place;
    int rank;               // -1 until it is defined or declared.
    VECTOR(Type) types;     // One for each tuple element.
    VECTOR(Stage *) stages; // The first definition, then the updates. Empty while undefined.
    // In a Snapshot, how the host knows it: by its index, or by that of the sum it was split from.
    int number;
    Wrapping wrapping; // Its first definition says the same, for all but driver/windows.c.

    VECTOR(GivenExtent) given_extents; // For each dimension, the best comes first.

    LoopLevel computed_at;
    LoopLevel stored_at, hoisted_to; // LEVEL_INLINE if not given.
    MemoryType memory_type;
    Requests requests;
    bool is_exposed; // Only in a Snapshot: an extern function or a debug file is given its memory.
    DimensionSchedule *dimensions; // `rank` of them, once it is defined.
    int *storage_order;            // Its dimensions, innermost first.

    ParameterList output_buffers; // One for each tuple element, if it is an output.
    bool is_scheduled;            // By any directive but `bound`, `bound_extent` and the estimates.

    // The rest is not in a Snapshot.
    bool is_frozen; // Another Func calls it, so it takes no more updates.
    WrapperList wrappers;
};
