// Routines: the division of a Program's body into functions, each of them an HlcTask.
#pragma once

#include "ir/program.h"

typedef struct Routine {
    const char *name;
    // A parallel loop, of which the task runs the iterations that it is asked for; or else a
    // statement that it runs once.
    const Stmt *stmt;
    bool is_loop;
    bool is_piece;       // A loop that was taken out only to share the compiling: see halves.c.
    ExprList parameters; // What each slot of the closure holds.
    int weight;          // Roughly how many nodes it has...
    int64_t effort;      // ...and how many instructions they become.
    bool only_calls;     // It stores nothing itself, and so is not worth optimizing.
} Routine;
typedef VECTOR(const Routine *) RoutineList;

typedef struct Call {
    const Routine *routine;
    ExprList arguments;
} Call;

typedef struct Outline {
    VECTOR(Routine *) routines; // The first is the root.
    Map calls;                  // The Call that stands for each statement that has been taken out.
} Outline;

// The result is in the scratch arena.
Outline outline_program(const Program *program);
