// Compiling ahead of time: every variant that a call could need, with its checks as code.
//
// Each variant becomes two tasks. The tables and exported functions that tie them together, as
// standalone/function.h describes, are the *glue*.
#pragma once

#include "aot/prologue.h"
#include "base/text.h"
#include "driver/driver.h"
#include "runtime/module.h"
#include "standalone/abi.h"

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

// Fastest first, and last the one for bounds queries.
typedef VECTOR(Draft) Blueprint;

// Numbered as hl.LinkageType is.
typedef enum Linkage { LINK_EXTERNAL, LINK_WITH_METADATA, LINK_WITH_ARGV, LINK_INTERNAL } Linkage;

typedef struct Argument {
    const char *name;
    const Parameter *parameter; // NULL for the user context.
    const Bits *default_value;  // Or NULL.
} Argument;

typedef struct EmbeddedImage {
    const char *bytes; // With a 0 after them.
    size_t size;
    halide_dimension_t dimensions[MAX_DIMENSIONS];
} EmbeddedImage;

// Where a parameter's value comes from.
typedef struct Binding {
    int position;               // Among the arguments, unless it is...
    const EmbeddedImage *image; // ...compiled in.
} Binding;

// A function in another library, which does the same work for one target.
typedef struct Version {
    const char *symbol;
    uint64_t instruction_sets;
} Version;

// An exported C function. The name of its source is its symbol.
typedef struct Function {
    Source source;
    const char *name, *targets; // For its metadata.
    Linkage linkage;
    bool answers_queries;
    VECTOR(Argument) arguments;
    Binding *bindings;        // One for each parameter.
    VECTOR(Version) versions; // If there are any, it only calls the first that can run.
} Function;

typedef enum LibraryKind {
    LIBRARY_OBJECT,
    LIBRARY_ASSEMBLY,
    LIBRARY_LLVM_IR,
    LIBRARY_BITCODE,
    LIBRARY_C,
    LIBRARY_KERNELS, // The OpenCL C of each function's fastest variant.
} LibraryKind;

typedef struct Library {
    Arena *arena; // Holds the results.
    const Target *target;
    LibraryKind kind;
    VECTOR(Function) functions;
    const char *interlude; // For LIBRARY_C: what goes between the tasks and the glue.
} Library;

// Call it inside an `attempt`, with which it ends.
Source source_for(const char *name, const Snapshot *snapshot, const int *innermost);

// As in driver/driver.h, it lets go of the lock and reports through the call.
bool compile_library(const Library *library, Call *call, Text *result);
