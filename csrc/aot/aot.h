// Compiling ahead of time: every variant that a call could need, with its checks as code.
//
// This folder makes tasks. The tables and exported functions that tie them together, as
// standalone/function.h describes, are the *glue*, which the caller writes from a Blueprint.
#pragma once

#include "aot/prologue.h"
#include "base/text.h"
#include "driver/driver.h"
#include "runtime/module.h"

typedef struct Source {
    const char *name;             // A C identifier, with which the names of its tasks begin.
    const Snapshot *snapshot;     // With the sums split that are certainly long...
    const Snapshot *for_any_sums; // ...and with all that may be.
    const int *innermost;         // For each parameter, the dimension that is likely to be dense.
} Source;

typedef struct Draft {
    Prologue prologue;
    const Program *body; // NULL for the one that answers bounds queries.
    const char *prologue_name, *body_name;
    const HlcModule *module; // NULL unless the body launches kernels...
    const char *kernels;     // ...which are these, in OpenCL C.
} Draft;

// Fastest first, and last the one for bounds queries. Equal sources give equal blueprints.
typedef VECTOR(Draft) Blueprint;

typedef enum LibraryKind {
    LIBRARY_OBJECT,
    LIBRARY_ASSEMBLY,
    LIBRARY_LLVM_IR,
    LIBRARY_BITCODE,
    LIBRARY_C, // Its glue is C, and the others' is LLVM IR.
} LibraryKind;

typedef struct Library {
    Arena *arena; // Holds the results.
    const Target *target;
    LibraryKind kind;
    VECTOR(Source) sources;
} Library;

// Call it inside an `attempt`, with which it ends.
Source source_for(const char *name, const Snapshot *snapshot, const int *innermost);

// As in driver/driver.h, these let go of the lock and report through the call.

// One for each source.
bool draw_blueprints(const Library *library, Call *call, Blueprint *blueprints);
bool compile_library(const Library *library, Call *call, const char *glue, Text *result);

// Message `number` of the draft's prologue as an HlcMessage: its format, and its code.
const char *message_format(Arena *arena, const Draft *draft, int number, int *code);
