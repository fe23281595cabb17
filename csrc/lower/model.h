// What the passes before statements share: the pipeline's arrays and definitions, and the tree of
// loops in which they are computed and stored.
//
//   Level (the root)
//     Production of f            one place where a Func is computed
//       Nest, for each stage     the loops of one definition
//         Level for y            one loop, and what is stored and computed in each iteration
//           Production of g ...
//           Level for x
//
// Each pass fills in the fields under its name.
#pragma once

#include "lower/lower.h"
#include "lower/parts.h"

typedef struct Array Array;
typedef struct Level Level;
typedef struct Nest Nest;
typedef struct Production Production;
typedef struct Storage Storage;
typedef VECTOR(Array *) ArrayList;
typedef VECTOR(Nest *) NestList;
typedef VECTOR(Storage *) StorageList;

// Loops are this far apart in depth, which leaves room for those that later passes add. A
// definition's variables are placeholders, deeper than any loop.
enum { DEPTH_STEP = 8, PLACEHOLDER_DEPTH = 1 << 24 };

// One interval for each dimension of an array, or for each variable of a definition.
typedef Interval *Box;

// All the elements of one array that a definition reads.
typedef struct Access {
    Array *array;
    ExprList *coordinates; // The distinct ones, for each dimension.
    Expr is_used;          // False where a select discards all that is read.
} Access;

// A stage's definition, with the Funcs that it calls inlined.
typedef struct Definition {
    Array *array;
    const Stage *stage;
    // Placeholders: one for each dimension (NULL unless it is a pure Var), then each RVar.
    ExprList variables;
    Box domain; // Of the RVars.
    // It stores once for each value of this placeholder, which is NULL if there is only one.
    Expr choice;
    int choices;
    ExprList coordinates, values;
    ExprList conditions; // The conjuncts of the RDom's predicate.
    VECTOR(Access) reads;
    ExprList must_fit; // Indices that stand for int32 arithmetic, and so must not overflow it.
    ExprList limits;   // To which confine.c has clamped its coordinates.
    int size;          // In nodes.
} Definition;

// Element (x, y, ...) is at the sum of (x - min) * stride, or of (x % fold) * stride.
typedef struct Axis {
    Expr min, extent, stride;
    Expr fold; // Or NULL.
} Axis;

// What the definitions alone need of an array.
typedef struct Needed {
    Box box;   // NULL if nothing reads it. A Func's may lack bounds.
    Expr when; // The call needs none of it unless this holds.
    // An explicit tail has a say in what is read of it, or an extern stage is given it. So
    // a buffer must hold all that the loops reach too.
    bool is_strict;
    VECTOR(const Definition *) readers;
} Needed;

// A Func or an input image.
struct Array {
    const char *name, *place;
    int rank;
    const Func *func;  // NULL for an image.
    ExprList handles;  // What ELEMENT nodes name: one placeholder memory for each tuple element.
    Storage *external; // The caller's buffers, for an image or an output.
    VECTOR(Definition *) definitions; // Empty for an image, and for a Func that is inlined.
    Interval *value_bounds;           // Of each tuple element, once asked for.
    NestList readers;
    const Needed *needed; // needs.c, once asked for.
    // The dimensions in which a predicate's promise holds only where it is needed, as that of a
    // level of a sum does. A tail must not compute more.
    unsigned promised;
};

// One buffer for each tuple element.
typedef struct Plane {
    Expr memory;
    Axis *axes;
    const Parameter *parameter; // If it is the caller's.
    Expr origin;                // In a ring_buffer, the offset of the copy in use. Otherwise NULL.
} Plane;

struct Storage {
    Array *array;
    Level *level; // What it holds lasts for one iteration of this.
    Level *allocated_at;
    // NULL if it is the caller's. No two share a storage, so none spoils another's.
    Production *production;

    Expr is_recalled; // memoize.c: the memory of a bool, or NULL.
    Expr copies;      // async.c: how many are in its ring, or NULL.

    // storage.c
    Box touched;
    VECTOR(Plane) planes;
    Expr count;
    int first_step, last_step; // In `allocated_at`; the step after the last is the inner loop.
};

struct Production {
    Array *array;
    Level *level;
    Storage *storage;
    NestList stages;

    // regions.c
    Box region;
    Expr is_needed;

    // slide.c
    Level *slides_along; // The outermost loop whose earlier iterations it relies on, or NULL.
    unsigned slid_dimensions;
    int window_dimension; // Along which it slides in that loop...
    Expr window_extent;   // ...and how much of that must be kept.
    // If not NULL, those iterations compute each coordinate along it from this one up, once and in
    // order.
    Expr start;
};

typedef struct Alternative {
    Expr condition;
    Nest *nest; // NULL for specialize_fail.
    const char *failure;
} Alternative;

struct Nest {
    Production *production;
    Definition *definition;
    const Stage *schedule;
    Level *outermost, *innermost;
    VECTOR(Alternative) alternatives;
    Expr when; // The conditions of the specializations that lead to it, and to the nests around it.

    // order.c
    int step;
    Nest *leader;     // The nest that it is computed with, or NULL...
    int shared_loops; // ...and how many of its outer loops are that one's.
    bool is_fused;

    // splits.c
    Box whole;   // Of the definition's variables, over all the loops.
    Expr is_new; // False at the points where a blending tail keeps the old value.

    // storage.c
    Box ever; // `whole`, over all the loops around the nest too.
};

// The storage that is first used in a step, and that which is last used in it.
typedef struct Lifetimes {
    StorageList starting, ending;
} Lifetimes;

struct Level {
    Level *outer, *inner;
    Nest *nest; // NULL at the root.
    const Loop *loop;
    const char *name;
    int depth;
    VECTOR(Production *) productions; // Producers first.

    // order.c
    VECTOR(NestList) steps; // The productions' stages, in the order in which they run.
    Lifetimes *lifetimes;   // For each step and for the inner loop. storage.c fills them in.

    // fusion.c: the leader's level, which computes for this one; or those that this computes for.
    Level *host;
    VECTOR(Level *) guests;
    Expr shift; // If the loop is shared: from the nest's own value to the loop's variable.

    // splits.c
    Interval range;
    Expr variable;   // A symbol, or the loop's only value.
    ExprList guards; // An iteration does nothing unless these hold.
    Box box;         // Of the nest's variables, within one iteration.
    Scope scope;     // In which this loop ranges.

    Map served; // regions.c: see `served_at`.

    // slide.c: if not NULL, the loop runs over this instead, starting early to fill the windows.
    Expr warm_up;

    bool memoizes;                   // memoize.c
    struct Concurrency *concurrency; // async.c: NULL unless it computes an async Func.

    StmtList assertions; // Made before the productions, in each iteration.
};

// The expressions for one of the snapshot's parameters.
typedef struct Argument {
    Expr value; // A scalar, or a buffer's memory.
    Axis *axes;
} Argument;

typedef struct Lowering {
    Arena *arena;
    Graph *graph;
    const Snapshot *snapshot;
    const LowerOptions *options;
    Program *program;

    // As the caller gave them, for the entry checks; and with all that those establish.
    Argument *given, *checked;
    Array *funcs, *images; // By their index in the snapshot.
    struct Needs *needs;
    struct Translation *translation;
    struct Coordinates *coordinates;
    ExprList must_fit; // As a Definition's, for what mentions only parameters.
    ExprList expected; // The conditions of the EXPECT terms, which have been taken to be true.

    bool is_traced;
    int answer_count;            // To the queries of extern stages so far.
    struct Memoizing *memoizing; // NULL unless some Func is memoized.
    bool has_effects;            // Some definition prints or requires.

    Level *root;
    NestList nests;
    StorageList storages;
    VECTOR(Check) schedule_checks; // They follow the checks on the buffers.
} Lowering;

static inline bool is_cautious(const Lowering *lw, unsigned caution) {
    return (lw->options->cautions & caution) != 0;
}

static inline int func_index(const Array *array) {
    return array->func->object.index;
}

// Whether the level is a loop with a variable of its own.
static inline bool iterates(const Level *level) {
    return level->nest && level->variable != level->range.min;
}

// Whether a loop's iterations are lanes or threads.
static inline bool runs_at_once(const Level *level) {
    return level->loop->kind == LOOP_VECTORIZED || is_threaded(level->loop->kind);
}

// The variable that names dimension `d` of a Func.
static inline const char *dimension_name(const Func *func, int d) {
    return func->stages.items[0]->args.items[d]->text;
}
