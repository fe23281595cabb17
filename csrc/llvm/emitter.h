// Emitting LLVM IR: the part that is the same for every machine. A back end embeds an Emitter in
// its own state, and supplies the rest through a Backend.
//
// An index has 32 bits in a vector or on a GPU, unless WIDE_INDICES, and otherwise 64. Bools are i1
// in registers and i8 in memory. 16-bit floats are i16 everywhere. A memory is an i8 pointer, in
// any address space.
#pragma once

#include <llvm-c/Core.h>

#include "ir/program.h"
#include "ir/target.h"

typedef LLVMValueRef Value;
typedef LLVMBasicBlockRef Block;

// What a node was last emitted as.
typedef struct Written {
    Expr memory;
    uint64_t time;
    const struct Written *earlier;
} Written;

typedef struct Emitted {
    Value value;
    uint64_t time;
} Emitted;

typedef struct Shadowed {
    uint32_t node;
    Emitted emitted;
} Shadowed;

typedef struct Emitter Emitter;

// What a back end supplies. It emits loads, stores, reports, allocations and calls itself, and may
// hand any other node or statement to `emit_common_node` or `emit_common_stmt`.
typedef struct Backend {
    Value (*emit_node)(Emitter *em, Expr e); // It also caches the value, with `bind_value`.
    void (*emit_stmt)(Emitter *em, const Stmt *stmt);
    void (*emit_poll)(Emitter *em); // At the top of each loop that checks for Ctrl-C.
} Backend;

struct Emitter {
    const Backend *backend;
    const Target *target;
    bool has_wide_indices, is_gpu;

    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef i8, i32, i64, pointer;
    Map alias_tags; // By memory.

    // The value cache. Time advances with each statement and each write.
    Emitted *emitted; // By node id.
    VECTOR(Shadowed) shadowed;
    uint64_t time, statement_time;
    const Written *written[64]; // The latest, by the bit in `Node.symbols` that many symbols share.

    // The function being written.
    Value function;
    int block_length; // Of the current block: roughly, in instructions.
};

// A count and an array, for the functions that take them.
#define VALUES(...) COUNT_OF(((Value[]){__VA_ARGS__})), ((Value[]){__VA_ARGS__})
#define TYPES(...) COUNT_OF(((LLVMTypeRef[]){__VA_ARGS__})), ((LLVMTypeRef[]){__VA_ARGS__})

// It adds to `module` until the current attempt ends. With no `program`, it emits no expressions.
Emitter new_emitter(LLVMModuleRef module, const Backend *backend, const Target *target,
                    const Program *program);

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
// An instruction with no side effects, whose operands and result have one type.
Value pure_assembly(Emitter *em, const char *code, const char *constraints, int count, Value *args);
// An intrinsic that is overloaded in the type of its first operand alone.
Value call_intrinsic(Emitter *em, const char *name, int count, Value *args);
// A function that is linked in later. A NULL `result` stands for void.
Value call_import(Emitter *em, const char *name, LLVMTypeRef result, int count, Value *args);
LLVMAttributeRef attribute(const Emitter *em, const char *name, uint64_t value);
Value metadata_string(const Emitter *em, const char *text);
Value metadata_node(const Emitter *em, int count, Value *items);
void set_metadata(const Emitter *em, Value instruction, const char *kind, Value node);

// Control flow and the stack (emitter.c).

// Starts on the body of a function. Its entry block is left for `stack_space`.
void begin_function(Emitter *em, Value function);
Block new_block(Emitter *em, const char *name);
void move_to(Emitter *em, Block block);
Block current_block(const Emitter *em);
void branch_rarely(Emitter *em, Value condition, Block rare, Block usual);
Value stack_space(Emitter *em, LLVMTypeRef type, int alignment);
Value pointer_to(Emitter *em, LLVMTypeRef type, Value address);
Value offset_by(Emitter *em, Value address, LLVMTypeRef element, Value offset);
Value load_from(Emitter *em, LLVMTypeRef type, Value address, int alignment);
Value store_to(Emitter *em, Value value, Value address, int alignment);

// Expressions (expressions.c).

// The value of `e` here, emitted unless it is cached.
Value emit(Emitter *em, Expr e);
// Any operation but a load or a report. The result is not cached.
Value emit_common_node(Emitter *em, Expr e);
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
// The same value, behind a fence that LLVM does not optimize across. `floats` is a type of the same
// size.
Value fenced(Emitter *em, Value value, Type floats);
// Whether any lane of a condition is true.
Value any_lane(Emitter *em, Value condition);
// These take a scalar as a vector of one lane, and give one likewise.
Value lane_of(Emitter *em, Value vector, int lane);
Value take_lanes(Emitter *em, Value vector, int first, int step, int count);
Value join(Emitter *em, int count, const Value *parts);
Value emit_shuffle(Emitter *em, Expr e);
// `partial` is NULL, or partial results that stand for the operand.
Value emit_reduce(Emitter *em, Expr e, Value partial);

// Arithmetic (arithmetic.c).

// An operation whose operands all have the type `type`.
Value apply(Emitter *em, Op op, Type type, Value *args);
Value emit_conversion(Emitter *em, Expr e);
// Whether the facts of a vector of integers put it within a type of under 64 bits.
bool always_fits(Expr e, Type type);

// Memory (memory.c).

// Tells LLVM that accesses to different memories never overlap. NULL stands for the runtime's own.
void tag_access(Emitter *em, Value access, Expr memory);
Value element_address(Emitter *em, Expr memory, Value offset);
// Convert between a type's forms in memory and in registers.
Value from_memory(Emitter *em, Value value, Type type);
Value to_memory(Emitter *em, Value value, Type type);

// Atomic updates (atomics.c).

// The loads from `memory` in `e`.
ExprList loads_from(Expr e, Expr memory);
// Returns the old value.
Value update_atomically(Emitter *em, LLVMAtomicRMWBinOp operation, Value address, Value operand);
// For a value that reads no other element of its memory. False if there is no such instruction.
bool update_by_instruction(Emitter *em, const Write *write, Value address);
// An element of under `least_bytes` is swapped along with the rest of its word.
void update_by_swapping(Emitter *em, const Write *write, Value address, int least_bytes);

// Statements (statements.c).

// Code that runs only if a condition holds. NULL always does.
typedef struct Guard {
    Block skipping, after;
    int scope;
} Guard;

Guard begin_guard(Emitter *em, Value condition);
void end_guard(Emitter *em, Guard guard);

// Accepts NULL.
void emit_stmt(Emitter *em, const Stmt *stmt);
// A block, a serial loop, a branch, a PRODUCE or an EVALUATE.
void emit_common_stmt(Emitter *em, const Stmt *stmt);
// Runs a loop's body from `first` to `last` inclusive. `step` is positive, or NULL for 1.
void emit_iterations(Emitter *em, const Stmt *loop, Value first, Value last, Value step);
// `forget_reads`, for each memory that the statement writes. It can be given to `visit_children`.
void forget_writes(const Stmt *stmt, void *em);
