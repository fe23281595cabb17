// What the CPU back end adds to llvm/emitter.h: tasks and their closures, calls to the runtime,
// vector memory accesses, and the instructions of particular processors.
#pragma once

#include "cpu/routines.h"
#include "llvm/emitter.h"

// Stack space through which values are handed to the runtime. Each is reused by every call.
typedef enum Staging { STAGE_LANES, STAGE_OFFSETS, STAGE_SLOTS, STAGING_COUNT } Staging;

typedef struct StagingArea {
    Value address;
    int bytes;
} StagingArea;

typedef struct CpuEmitter {
    Emitter common;
    const Outline *outline;
    Map on_stack; // A set of memories.

    // The function being written.
    Value run;        // Its HlcRun.
    Map unread_slots; // From 1, for the parameters that are read from the closure at each use.
    Map steering;     // See llvm/steering.h.
    Value status;     // The phi in the block that returns failures, once there is one.
    Value held_lock;  // The address that is locked here, or NULL.
    bool has_streamed;
    StagingArea staging[STAGING_COUNT];
} CpuEmitter;

// Every Emitter in this folder is the start of a CpuEmitter.
static inline CpuEmitter *cpu(Emitter *em) {
    return (CpuEmitter *)em;
}

// Dealings with the runtime (runtime_calls.c).

// Whether the run has failed, or is due to look for Ctrl-C.
Value wants_attention(Emitter *em);
// Returns `status` from the function if `condition` holds.
void return_if(Emitter *em, Value condition, Value status);
void return_unless_ok(Emitter *em, Value status);
Value staging_area(Emitter *em, Staging which, int bytes);
void emit_poll(Emitter *em);
Value emit_report(Emitter *em, Expr e);

// Transposes (columns.c).

// NULL unless the shuffle transposes its sources.
Value emit_columns(Emitter *em, Expr e);

// masks.c: NULL unless the select is one that LLVM would do badly.
Value emit_wide_select(Emitter *em, Expr e);

// Widened channels (spreads.c).

// NULL unless it widens bytes that lie far apart.
Value emit_spread(Emitter *em, Expr cast);

// Idioms (idioms.c).

// Applies an intrinsic of two registers to vectors that fill `pieces` of them.
Value call_in_pieces(Emitter *em, Value function, int pieces, Value a, Value b);
// These give NULL if no special instruction applies.
Value emit_narrowing_idiom(Emitter *em, Expr cast);
Value emit_binary_idiom(Emitter *em, Expr e);
// Partial sums of the operand of a REDUCE, still to be combined.
Value emit_dot_product(Emitter *em, Expr reduce);

// Windows (windows.c).

typedef struct Windows {
    int count, bytes; // The count is 0 if the load cannot be done this way.
    Value fit;        // Whether it can this time.
    Value first;      // The least offset.
    Value last;       // Where the last window starts, in bytes from there.
    Value places;     // For each byte of the result, how far into the span it is.
} Windows;

Windows plan_windows(Emitter *em, Expr load);
// As it is in memory.
Value read_windows(Emitter *em, Expr load, const Windows *windows);

// Memory (memory.c, atomics.c).

Value emit_load(Emitter *em, Expr e);
void emit_store(Emitter *em, const Stmt *store);
void emit_atomic_store(Emitter *em, const Stmt *store);

// Tasks (tasks.c).

// Adds some of a Program's routines to the module, with an Emitter of their own.
void emit_routines(LLVMModuleRef module, const Target *target, const Program *program,
                   const Outline *outline, RoutineList routines);
