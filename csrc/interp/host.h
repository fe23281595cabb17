// What the interpreters ask of whoever runs them.
#pragma once

#include "lang/model.h"

// The first function may be NULL. All are called on the interpreter's thread, and may `fail`.
typedef struct InterpreterHost {
    void (*print)(const char *text, void *data); // The text of one `hl.print`, newline included.
    void *data;
    // Calls a service, on behalf of a program that uses any, and fails if it does.
    void (*serve)(const char *service, const uint64_t *slots, void *data);
    void (*warn)(const char *text, void *data); // May be NULL. Only a run's first need be kept.
    // Calls an extern stage's function with a value for each argument and output, and fails if it
    // does. A query changes the shapes of the buffers that are asked about.
    void (*call_extern)(const Func *func, const HlcArgument *values, bool is_query, void *data);
    const struct Simulation *simulation; // NULL for the default: see interp/simulation.h.
} InterpreterHost;
