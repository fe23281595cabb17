// Errors. `fail` unwinds to the innermost `attempt` on this thread, which runs the cleanups that
// were deferred inside it and frees its scratch arena. So code between the two owns nothing, and
// must never have a frame of LLVM, OpenCL or Python on the stack when it fails.
#pragma once

#include <stdbool.h>

#include "base/arena.h"

// Each kind is one Python exception class.
typedef enum ErrorKind {
    ERROR_NONE,
    ERROR_HALIDE,
    ERROR_PARAM,
    ERROR_BOUNDS,
    ERROR_SCHEDULE,
    ERROR_DEVICE,
    ERROR_INTERNAL,
    ERROR_TYPE,
    ERROR_VALUE,
    ERROR_INDEX,
    ERROR_MEMORY,
    ERROR_HOST, // The host language already holds the exception: Ctrl-C, or a callback's.
} ErrorKind;

enum { ERROR_MESSAGE_SIZE = 4096 };

typedef struct Error {
    ErrorKind kind;
    char message[ERROR_MESSAGE_SIZE]; // UTF-8; a long one is cut, perhaps inside a character.
} Error;

// Runs `body(data)`. Returns false, with `error` filled in, if it failed. Attempts nest. Each
// has the default floating-point mode, and restores the caller's.
bool attempt(void (*body)(void *data), void *data, Error *error);

_Noreturn void fail(ErrorKind kind, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void fail_again(const Error *error);

// Calls `cleanup(resource)` when the current attempt ends, either way, latest first. If it cannot
// be recorded it is called at once. A cleanup must not fail.
void defer(void (*cleanup)(void *resource), void *resource);

// An arena that lives as long as the current attempt.
Arena *scratch_arena(void);

// An invariant of ours, checked in every build. Breaking it raises instead of crashing.
#define ENSURE(condition) ((condition) ? (void)0 : fail_internally(#condition, __FILE__, __LINE__))
#define UNREACHABLE() fail_internally("unreachable", __FILE__, __LINE__)
_Noreturn void fail_internally(const char *condition, const char *file, int line);
