// The state and the tools that the files which write LLVM IR share.
//
// A scalar index is an i64, and a vector of indices has i32 lanes unless WIDE_INDICES. Bools are i1
// in registers and i8 in memory. 16-bit floats are i16 everywhere. A memory is an i8 pointer.
#pragma once

#include <llvm-c/Core.h>

#include "cpu/routines.h"
#include "ir/target.h"

typedef LLVMValueRef Value;
typedef LLVMBasicBlockRef Block;

// What a node was last emitted as.
typedef struct Emitted {
    Value value;
    uint64_t time;
} Emitted;

typedef struct Shadowed {
    uint32_t node;
    Emitted emitted;
} Shadowed;

// Stack space through which values are handed to the runtime. Each is reused by every call.
typedef enum Staging { STAGE_LANES, STAGE_OFFSETS, STAGE_SLOTS, STAGING_COUNT } Staging;

typedef struct StagingArea {
    Value address;
    int bytes;
} StagingArea;

typedef struct Emitter {
    const Target *target;
    const Outline *outline;
    bool has_wide_indices;

    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef i8, i32, i64, pointer;
    Map alias_tags; // By memory.
    Map on_stack;   // A set of memories.

    // The value cache. Time advances with each statement and each write.
    Emitted *emitted; // By node id.
    VECTOR(Shadowed) shadowed;
    uint64_t time, statement_time;
    uint64_t written_at[64]; // By a memory's bit in `Node.symbols`.

    // The function being written.
    Value function, run;
    Map unread_slots; // From 1, for the parameters that are read from the closure at each use.
    Map steering;
    Value status;    // The phi in the block that returns failures, once there is one.
    Value held_lock; // The address that is locked here, or NULL.
    bool has_streamed;
    int block_length; // Of the current one: roughly, in instructions.
    StagingArea staging[STAGING_COUNT];
} Emitter;

// A count and an array, for the functions that take them.
#define VALUES(...) COUNT_OF(((Value[]){__VA_ARGS__})), ((Value[]){__VA_ARGS__})
#define TYPES(...) COUNT_OF(((LLVMTypeRef[]){__VA_ARGS__})), ((LLVMTypeRef[]){__VA_ARGS__})

// Types and constants (emitter.c).

int lane_bits(const Emitter *em, Type type);
LLVMTypeRef register_type(const Emitter *em, Type type);
LLVMTypeRef memory_type(const Emitter *em, Type type);
// 1 for a scalar.
int lanes_of(Value value);
// Of a scalar or vector type of integers.
Value integer_constant(LLVMTypeRef type, int64_t value);
Value i32_constant(const Emitter *em, int64_t value);
Value i64_constant(const Emitter *em, int64_t value);

// Calls and metadata (emitter.c).

// `types` are those in which the intrinsic is overloaded.
Value intrinsic(Emitter *em, const char *name, int type_count, LLVMTypeRef *types);
Value call(Emitter *em, Value function, int count, Value *args);
// An intrinsic that is overloaded in the type of its first operand alone.
Value call_intrinsic(Emitter *em, const char *name, int count, Value *args);
// One of the imports in load.c. A NULL `result` stands for void.
Value call_import(Emitter *em, const char *name, LLVMTypeRef result, int count, Value *args);
LLVMAttributeRef attribute(const Emitter *em, const char *name, uint64_t value);
Value metadata_string(const Emitter *em, const char *text);
Value metadata_node(const Emitter *em, int count, Value *items);
void set_metadata(const Emitter *em, Value instruction, const char *kind, Value node);

// Control flow and the stack (emitter.c).

Block new_block(Emitter *em, const char *name);
void move_to(Emitter *em, Block block);
Block current_block(const Emitter *em);
void branch_rarely(Emitter *em, Value condition, Block rare, Block usual);
// Whether the run has failed, or is due to look for Ctrl-C.
Value wants_attention(Emitter *em);
// Returns `status` from the function if `condition` holds.
void return_if(Emitter *em, Value condition, Value status);
void return_unless_ok(Emitter *em, Value status);
Value stack_space(Emitter *em, LLVMTypeRef type, int alignment);
Value staging_area(Emitter *em, Staging which, int bytes);
Value offset_by(Emitter *em, Value address, LLVMTypeRef element, Value offset);
Value load_from(Emitter *em, LLVMTypeRef type, Value address, int alignment);
Value store_to(Emitter *em, Value value, Value address, int alignment);

// Expressions (expressions.c).

// The value of `e` here, emitted unless it is cached.
Value emit(Emitter *em, Expr e);
// NULL unless `e` can be had without emitting it.
Value cached_value(const Emitter *em, Expr e);
// Caches a value until the scope ends.
void bind_value(Emitter *em, Expr e, Value value);
// A scope is code that does not dominate what follows it.
int begin_scope(const Emitter *em);
void end_scope(Emitter *em, int scope);
// Drops the cached values that may have been read from `memory`.
void forget_reads(Emitter *em, Expr memory);
// Converts between integers of any widths.
Value resize(Emitter *em, Value value, LLVMTypeRef type, bool is_signed);
// Each lane of a value as Bits.
Value widen_to_bits(Emitter *em, Value value, Type type);

// Vectors (vectors.c).

Value splat(Emitter *em, Value scalar, int lanes);
// From two equally long vectors end to end; `b` may be NULL.
Value pick_lanes(Emitter *em, Value a, Value b, int count, const int64_t *picks);
// The same value, which LLVM will not take apart. `floats` is a type of the same size.
Value fenced(Emitter *em, Value value, Type floats);
// These take a scalar as a vector of one lane, and give one likewise.
Value lane_of(Emitter *em, Value vector, int lane);
Value take_lanes(Emitter *em, Value vector, int first, int step, int count);
Value join(Emitter *em, int count, const Value *parts);
Value emit_shuffle(Emitter *em, Expr e);
Value emit_reduce(Emitter *em, Expr e);
// A shuffle that transposes its sources, or else NULL (columns.c).
Value emit_columns(Emitter *em, Expr e);

// Arithmetic (arithmetic.c).

// An operation whose operands all have the type `type`.
Value apply(Emitter *em, Op op, Type type, Value *args);
Value emit_conversion(Emitter *em, Expr e);

// Idioms (idioms.c).

// Whether the facts of a vector of integers put it within a type of under 64 bits.
bool always_fits(Expr e, Type type);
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

// What tells LLVM that accesses to different memories never overlap. NULL stands for the run.
void tag_access(Emitter *em, Value access, Expr memory);
Value element_address(Emitter *em, Expr memory, Value offset);
Value from_memory(Emitter *em, Value value, Type type);
Value to_memory(Emitter *em, Value value, Type type);
Value emit_load(Emitter *em, Expr e);
void emit_store(Emitter *em, const Stmt *store);
void emit_atomic_store(Emitter *em, const Stmt *store);

// Statements (statements.c).

Value read_closure(Emitter *em, Expr parameter, int slot);
// Adds some of a Program's routines to the module, with an Emitter of their own.
void emit_routines(LLVMModuleRef module, const Target *target, const Program *program,
                   const Outline *outline, RoutineList routines);
