// A lowered pipeline: what must be checked before it runs, and the statement that it runs.
#pragma once

#include "base/error.h"
#include "ir/stmt.h"

// In bytes, of all the allocations that a thread has on its stack at once.
enum { MOST_STACK_ALLOCATED = 1 << 20 };

// Text with holes, filled in with values when it is reported.
typedef struct MessagePart {
    const char *text; // NULL for a hole.
    Type type;        // Of a hole's value.
} MessagePart;

// Why a call failed, where the ErrorKind does not say. Code that is compiled ahead of time returns
// these numbers, which are Halide's.
typedef enum Fault {
    FAULT_BOUND_TOO_SMALL = -2,
    FAULT_ALLOCATION_TOO_LARGE = -5,
    FAULT_EXTENTS_TOO_LARGE = -6,
    FAULT_CONSTRAINT = -8,
    FAULT_PARAM_TOO_SMALL = -9,
    FAULT_PARAM_TOO_LARGE = -10,
    FAULT_FOLD_TOO_SMALL = -26,
    FAULT_NO_SPECIALIZATION = -31,
    FAULT_STORAGE_TOO_SMALL = -45,
    FAULT_SPLIT_FACTOR = -46,
    FAULT_UNSPECIFIED = 0,
} Fault;

typedef struct Message {
    ErrorKind kind;  // ERROR_NONE for something printed, after which the run goes on.
    bool is_warning; // Given once, rather than printed. Only the simulator meets these.
    VECTOR(MessagePart) parts;
    Fault fault;
} Message;

// Ways to lower a pipeline that serve unusual calls, at some cost in speed.
enum Cautions {
    GUARD_TAILS = 1 << 0,  // Splits with the default tail strategy compute no extra points.
    WIDE_INDICES = 1 << 1, // Vectors of indices have 64-bit lanes, where 32 would otherwise do.
    LONG_LOOPS = 1 << 2,   // Innermost loops may be too long to go without polling.
    // Int32 arithmetic may overflow, and wrap, unless it is on Vars, is written in a coordinate and
    // is nothing like a hash.
    WRAP_VALUES = 1 << 3,
    CLAMP_READS = 1 << 4,     // Coordinates in the caller's buffers are clamped: see lower/needs.c.
    ANY_SUMS = 1 << 5,        // Nothing is assumed about the extents of sums: see lang/sums.h.
    NARROW_ACCESSES = 1 << 6, // A GPU's arrays may be aligned only to their elements.
    SCARCE_LOCAL_MEMORY = 1 << 7, // A kernel takes none that it can do without.
    // Those of a bounds query. A call takes them all before it is refused for what its loops reach,
    // so a buffer that a query has sized is accepted.
    QUERY_CAUTIONS = GUARD_TAILS | WIDE_INDICES | WRAP_VALUES | CLAMP_READS,
};

// A condition on a call's arguments. Its expressions are scalar, of depth 0, and read no memory.
typedef struct Check {
    Expr condition;
    // If not 0, a call that fails this check should be given to a Program with these cautions
    // added. Otherwise it is refused, with the message.
    unsigned cautions;
    Message message;
    ExprList holes;
    bool is_about_buffers; // Requirements and Param ranges are not, and come first.
    int parameter;         // The Param whose value and limit are the first two holes, or -1.
} Check;

// One dimension of the buffer that a call should be given: what is touched of it, widened to meet
// the user's constraints.
typedef struct Need {
    Expr min, extent;
    Expr stride; // NULL if any will do.
} Need;

// What to ask an extern stage's function, before the checks are made. Its answers are scalar
// arguments that follow the snapshot's own.
typedef struct Query {
    int func, first_answer;
    ExprList slots; // As for `hlc_extern`, with no memories. Empty if there is nothing to ask.
} Query;

// An element of an image that is read before the checks are made, since coordinates are offset by
// it. Two answers bound its value as an int32: see `peeks` in lang/snapshot.h.
typedef struct Peek {
    int parameter, first_answer;
    Expr is_inside, offset;
} Peek;

typedef struct Program {
    Graph *graph;
    unsigned cautions;

    // In order; each may rely on those before it. If index arithmetic overflows 64 bits while one
    // is evaluated, the call is refused. A call with no element in any output stops, with success,
    // at the first that is about buffers.
    VECTOR(Check) checks;
    // For each parameter, one Need for each dimension; NULL for a scalar or an unread buffer.
    const Need **needs;
    Expr work; // An index: roughly how many operations a run takes. It never overflows.

    VECTOR(Query) queries; // Producers first.
    VECTOR(Peek) peeks;

    const Stmt *body;
    struct Offload *offload;  // NULL unless it has GPU loops: see ir/kernel.h.
    VECTOR(Message) messages; // Numbered by REPORT nodes.
    VECTOR(const char *) warnings;
    const char *loop_nest; // For print_loop_nest.
} Program;

// A Program in a library, whose body becomes a task of this name.
typedef struct NamedProgram {
    const char *name;
    const Program *program;
} NamedProgram;
typedef VECTOR(NamedProgram) ProgramList;
