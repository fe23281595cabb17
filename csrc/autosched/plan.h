// The automatic scheduler: what it is asked, and what it answers. Both are plain data.
//
// Planning reads a snapshot and needs no lock. It may first ask for Funcs to be added, with
// `split_sum`, `rfactor`, `in_` or `clone_in`; the pipeline is then planned again.
// autosched/directives.h carries plans out.
#pragma once

#include "autosched/machine.h"
#include "lang/snapshot.h"

// Ways to lean on the model, for tuning. Each is turned by 0 by default. A step halves or doubles
// an amount, or moves to the next of a few choices.
typedef enum Knob {
    KNOB_STORING, // What a stored value is worth, against computing it again.
    KNOB_FUSING,  // The cost of a trip through main memory.
    KNOB_CACHE,   // The size of the caches.
    KNOB_WIDTH,   // Vectors in each step of an innermost loop.
    KNOB_ROWS,    // Rows in each such step.
    KNOB_STRIP,   // Rows in a task.
    KNOB_TILE,    // Columns in a task.
    KNOB_LEVEL,   // How much further out a Func is computed.
    KNOB_LANES,   // Which dimension is vectorized.
    KNOB_PACKING, // Whether channels share a vector with pixels: never, or wherever they can.
    KNOB_COUNT,
} Knob;

enum { FURTHEST_TURN = 3, MOST_OWN_TURNS = 18 };

// A turn that is for one Func alone: the one whose index this is, modulo how many there are.
typedef struct OwnTurn {
    int func, knob, turn;
} OwnTurn;

typedef struct Knobs {
    int turns[KNOB_COUNT];
    OwnTurn own[MOST_OWN_TURNS];
} Knobs;

// What the user's own directives have settled of a Func.
typedef enum Given {
    GIVEN_NOTHING,
    GIVEN_ROOT,  // It is at the root, with any loops.
    GIVEN_LOOPS, // Its directives stay as they are, and may only be added to.
} Given;

// How the steps of an update may be rearranged without changing its answer.
typedef struct Freedom {
    unsigned independent; // The RVars whose iterations touch separate elements.
    bool may_regroup, may_reorder;
    bool may_deal;       // Into lanes, each of which takes every so many steps.
    bool starts_at_zero; // It is a sum, and the only update of a Func that begins as 0.
} Freedom;

// Why a rewrite added a Func.
typedef enum Role {
    ROLE_NONE,
    ROLE_TRANSPOSE, // It transposes, a square at a time, in registers.
    ROLE_PANEL,     // It is a dense copy of what a tile of a matrix product reads again and again.
    ROLE_BUFFER,    // It receives from registers what is transposed, or the sums of a product.
    ROLE_TALLY,     // It receives from local memory what a scatter has counted there.
    ROLE_KERNEL,    // It is a kernel that receives a reduction's results from registers.
} Role;

// Reductions are factored in round 0, and on a GPU again in round 1. The last round adds no Funcs.
enum { LAST_ROUND = 2 };

typedef struct Request {
    const Snapshot *snapshot; // With no schedule, but for what is given.
    const Target *target;
    const HlcArgument *arguments; // Typical ones. Buffers need no memory.
    Machine machine;
    Knobs knobs;
    bool keeps_directives;
    Given *givens;      // By Func.
    Freedom **freedoms; // By Func, then by stage.
    Role *roles;        // By Func.
    int round;
} Request;

typedef enum RewriteKind {
    REWRITE_WRAP,
    REWRITE_FACTOR,
    REWRITE_CLONE,
    REWRITE_SPLIT_SUM
} RewriteKind;

typedef struct Rewrite {
    RewriteKind kind;
    int func, image; // One is -1.

    Role role;     // Of the wrapper, which an intermediate has only if this is not ROLE_NONE...
    bool is_twice; // ...which may have a wrapper of its own, as its buffer.

    int consumer; // The Func that is given a clone.

    // With neither lanes nor strips, the intermediate takes over the whole reduction.
    int stage;
    int lane_axis, lanes;  // So many partial results along one RVar, unless that is 0...
    int strip_axis, strip; // ...and one for each `strip` values of another, unless that is.

    IntList extents; // Of a sum that is split.
} Rewrite;

// A group's work-items, which take turns at a loop.
typedef struct Team {
    int width, height;
    int unrolled; // Turns.
} Team;

typedef struct PlannedLoop {
    int variable; // A dimension; or the Func's rank, plus an axis of the RDom.
    int count;    // Of iterations. 0 in the loop that covers the rest of its variable.
    LoopKind kind;
    bool is_guarded;  // A last, partial run of it is cut short rather than moved back.
    bool is_fused;    // With the loop inside it.
    bool is_together; // A group takes each step of it as one, outside the thread loops.
    Team team;        // For a thread loop that covers the rest of its variables.
} PlannedLoop;

typedef VECTOR(PlannedLoop) PlannedLoops; // Innermost first.

typedef struct PlannedLevel {
    LevelKind kind;
    int func, stage, loop; // One past the last loop is `Var.outermost()`.
} PlannedLevel;

typedef struct PlannedStage {
    PlannedLoops loops;
    double tasks;

    // To be added to loops that were given.
    int lanes;
    unsigned threadable; // The dimensions that have enough work for threads.
} PlannedStage;

typedef struct PlannedFunc {
    PlannedLevel computed_at, stored_at;
    int innermost, packed; // The dimensions that are dense in storage: see `Layout` in model.h.
    int alignment;         // For `align_bounds` of the first, or 0.
    MemoryType memory;
    PlannedStage *stages; // NULL to keep the default loops.
    int stage_count;
    bool is_given;  // Its directives are the user's, and its stages say what to add to them.
    bool is_kernel; // Each stage is, even one that has no GPU loop.
} PlannedFunc;

// It has either rewrites, and the round that follows them, or Funcs.
typedef struct SchedulePlan {
    VECTOR(Rewrite) rewrites;
    int next_round;
    PlannedFunc *funcs;
} SchedulePlan;

// The plan lives in `arena`. Call it on the large stack.
SchedulePlan plan_schedule(Arena *arena, const Request *request);
