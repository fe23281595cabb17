// The state of the checking interpreter, which the work-group simulator shares.
#pragma once

#include "interp/checker.h"
#include "interp/memory.h"

typedef struct Slot {
    Lane *lanes;
    uint64_t time; // When they were computed.
} Slot;

// An iteration in progress.
typedef struct Iteration {
    Expr variable;
    uint64_t time; // When it began.
    struct Iteration *outer;
} Iteration;

typedef struct Simulator Simulator;

typedef struct Checker {
    const Program *program;
    const Snapshot *snapshot;
    const HlcArgument *arguments;
    const InterpreterHost *host;
    Slot *slots;      // For each node.
    Memory *memories; // For each parameter, then for each symbol.
    int memory_count;
    Iteration *iteration; // The innermost.
    const char *producing;
    uint64_t time;        // Advances with each statement and each iteration.
    bool is_in_doubt;     // Whether this runs depends on poison.
    bool is_atomic;       // The present statement is.
    Simulator *simulator; // NULL unless the Program has kernels.
} Checker;

// checker.c

_Noreturn void fault(const Checker *checker, Expr e, const char *complaint);
Memory *memory_of(const Checker *checker, Expr e);
Slot *slot_of(const Checker *checker, Expr e);
// A scalar that decides what runs.
int64_t index_value(Checker *checker, Expr e);
// `data` is the Checker.
void execute_stmt(const Stmt *stmt, void *data);

// simulator.c, for a Program with kernels.

Simulator *simulator_new(Checker *checker);
// Makes the call and returns true, if it is to one of the device's services.
bool simulate_service(Checker *checker, const Stmt *call);
// NULL unless the memory is in a pool of the kernel that is running.
Memory *pooled_memory(const Simulator *simulator, Expr memory);
// Whether a work-item computes `e`, rather than the host.
bool runs_on_device(const Simulator *simulator, Expr e);

// images.c, for nodes whose operands have been evaluated.

Lane read_image_lane(const Checker *checker, Expr e, int lane);
Lane write_image_lane(const Checker *checker, Expr e);

// races.c. Each is told of an access that is about to be made, and fails if it is a fault.

void watch_load(const Checker *checker, Expr load, int lane, int64_t offset);
// Returns what the element is to hold.
Lane watch_store(Checker *checker, const Write *write, int lane, int64_t offset, Lane value);
// What is known of where an output's uninitialised values came from; perhaps "".
const char *origin_of_poison(const Simulator *simulator);
