// Statements: the tree of loops and stores that a pipeline is lowered to.
//
// Statements are immutable once built, and one may stand in several places. Every pass from the
// first statement on leaves a tree that can be verified, printed and interpreted. NULL is the
// statement that does nothing.
#pragma once

#include "ir/expr.h"

typedef enum StmtKind {
    STMT_BLOCK,
    STMT_FOR,
    STMT_IF,
    STMT_STORE,
    STMT_ALLOCATE, // Its memory is uninitialised, and in scope until the STMT_FREE in its block.
    STMT_FREE,
    STMT_PRODUCE,  // Names the Func that its body computes; it has no effect of its own.
    STMT_EVALUATE, // For the sake of a REPORT.
    STMT_PREFETCH, // Of one cache line. The offset may be out of bounds.
    STMT_CALL,     // Of one of the services in runtime/services.h.
    STMT_BARRIER,  // In a kernel: waits for the whole work-group, and for what it has written.
} StmtKind;

// Back ends see only the first two, and kernels the last. Until then the others mean the same as a
// serial loop.
typedef enum LoopKind {
    LOOP_SERIAL,
    LOOP_PARALLEL,
    LOOP_VECTORIZED,
    LOOP_UNROLLED,
    LOOP_GPU_THREAD,
    LOOP_GPU_LANE, // A thread loop with no other inside it.
    LOOP_GPU_BLOCK,
    LOOP_GPU_GRID, // A block loop whose iterations a fixed number of work-groups take in turn.
} LoopKind;

enum { GPU_DIMENSIONS = 3 };

static inline bool is_gpu_loop(LoopKind kind) {
    return kind >= LOOP_GPU_THREAD;
}
static inline bool is_block_loop(LoopKind kind) {
    return kind >= LOOP_GPU_BLOCK;
}
static inline bool is_thread_loop(LoopKind kind) {
    return is_gpu_loop(kind) && !is_block_loop(kind);
}
// Whether different threads run its iterations.
static inline bool is_threaded(LoopKind kind) {
    return kind == LOOP_PARALLEL || is_gpu_loop(kind);
}
// As listings and messages put it: "for", "parallel", "gpu_block".
const char *loop_word(LoopKind kind);

typedef enum Partition { PARTITION_AUTO, PARTITION_NEVER, PARTITION_ALWAYS } Partition;

// Where the schedule would like an allocation to be.
typedef enum Placement { PLACE_ANYWHERE, PLACE_ON_HEAP, PLACE_ON_STACK, PLACE_IN_GROUP } Placement;

// One value stored, addressed as a LOAD is. Lanes that hit one element store in order.
typedef struct Write {
    Expr memory, offset, value;
    Expr mask; // NULL, or which lanes are stored.
} Write;

typedef struct Stmt Stmt;
typedef VECTOR(const Stmt *) StmtList;

struct Stmt {
    StmtKind kind;
    const Stmt *body; // FOR, PRODUCE, and IF when its condition holds.
    union {
        StmtList block;
        struct {
            Expr variable, min, max; // Inclusive, and evaluated once. The loop may be empty.
            LoopKind kind;
            Partition partition;
            bool is_reduction; // Its iterations may depend on each other.
            bool polls;        // Before each iteration, it asks whether the run is cancelled.
            int groups;        // GPU_GRID: how many, or 0 for the device to decide.
            int dimension;     // GPU_GRID, in a kernel: along which they lie.
        } loop;
        struct {
            Expr condition; // Scalar.
            const Stmt *otherwise;
        } branch;
        struct {
            VECTOR(Write) writes; // Everything is evaluated before anything is written.
            // The values may load the elements written, with no other thread's atomic store in
            // between. An atomic store that reaches a back end is scalar.
            bool is_atomic;
            bool is_streaming; // Better kept out of the caches.
        } store;
        struct {
            Expr memory, count; // Of elements, never negative. The memory is 64-byte aligned.
            bool on_stack;      // Then the count is a constant.
            Placement placement;
        } allocation; // ALLOCATE and FREE.
        struct {
            const char *produced;
            int kernel_depth; // If not 0, the body is a kernel, whose loops are at least this deep.
        };
        Expr evaluated;
        struct {
            Expr memory, offset;
        } prefetch;
        struct {
            const char *service;
            // Scalars and memories. In a vectorized loop, the call is made for each lane in turn.
            ExprList arguments;
            ExprList written; // The memories that it may write.
        } call;
    };
};

const Stmt *stmt_new(Graph *graph, Stmt stmt);
// The lists are copied.
const Stmt *service_call(Graph *graph, const char *service, ExprList arguments, ExprList written);

// Appends `stmt`, or the statements of a block, or nothing for NULL.
void append_stmt(Graph *graph, StmtList *list, const Stmt *stmt);
// These give the simplest statement with the same effect.
const Stmt *block_of(Graph *graph, StmtList list);
const Stmt *sequence(Graph *graph, const Stmt *first, const Stmt *second);
const Stmt *branch(Expr condition, const Stmt *body, const Stmt *otherwise);

// Call `visit` on each statement directly inside `stmt`, or each expression that it evaluates
// itself (which includes the memories that it writes, but not a variable or memory it declares).
void visit_children(const Stmt *stmt, void (*visit)(const Stmt *child, void *data), void *data);
void visit_operands(const Stmt *stmt, void (*visit)(Expr operand, void *data), void *data);
// `visit_nodes` on every expression in the tree.
void visit_stmt_nodes(const Stmt *stmt, Map *seen, bool (*visit)(Expr node, void *data),
                      void *data);

// Whether `stmt`, which may be NULL, or any statement inside it passes the test.
bool contains_stmt(const Stmt *stmt, bool (*test)(const Stmt *stmt));
static inline bool is_loop(const Stmt *stmt) {
    return stmt->kind == STMT_FOR;
}
static inline const Stmt *as_serial_loop(Graph *graph, const Stmt *loop) {
    Stmt serial = *loop;
    serial.loop.kind = LOOP_SERIAL;
    return stmt_new(graph, serial);
}
// Adds each memory that the statement, or one inside it, may write.
void find_written(const Stmt *stmt, Map *written);

// A copy of `stmt` with each child, or each of its own operands, replaced. Branches on constants
// and statements left with nothing to do are removed.
const Stmt *map_children(Graph *graph, const Stmt *stmt,
                         const Stmt *(*change)(const Stmt *child, void *data), void *data);
const Stmt *map_operands(Graph *graph, const Stmt *stmt, Expr (*change)(Expr operand, void *data),
                         void *data);
