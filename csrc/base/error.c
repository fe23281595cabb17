#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/float_mode.h"

typedef struct Cleanup {
    void (*run)(void *resource);
    void *resource;
    struct Cleanup *earlier;
} Cleanup;

typedef struct Attempt {
    jmp_buf landing;
    Error *error;
    Arena scratch;
    Cleanup *cleanups;
    Cleanup unrecorded; // The one that `defer` is finding room for.
    struct Attempt *outer;
} Attempt;

static _Thread_local Attempt *current;

// Apart from `attempt`, so that no variable of the function that calls setjmp changes after it.
static bool run_body(Attempt *self, void (*body)(void *), void *data) {
    if (setjmp(self->landing)) return false;
    body(data);
    return true;
}

bool attempt(void (*body)(void *), void *data, Error *error) {
    Attempt self = {.error = error, .outer = current};
    error->kind = ERROR_NONE;
    current = &self;
    HlcFloatMode callers_mode = hlc_set_float_mode(HLC_DEFAULT_FLOAT_MODE);
    bool succeeded = run_body(&self, body, data);
    hlc_set_float_mode(callers_mode);
    current = self.outer;
    if (self.unrecorded.run) self.unrecorded.run(self.unrecorded.resource);
    for (Cleanup *cleanup = self.cleanups; cleanup; cleanup = cleanup->earlier)
        cleanup->run(cleanup->resource);
    arena_free(&self.scratch);
    return succeeded;
}

void fail(ErrorKind kind, const char *format, ...) {
    va_list values;
    va_start(values, format);
    (void)vsnprintf(current->error->message, ERROR_MESSAGE_SIZE, format, values);
    va_end(values);
    current->error->kind = kind;
    longjmp(current->landing, 1);
}

void fail_again(const Error *error) {
    if (error != current->error) *current->error = *error;
    longjmp(current->landing, 1);
}

void fail_internally(const char *condition, const char *file, int line) {
    fail(ERROR_INTERNAL, "Internal error at %s:%d (%s). This is a bug in halide_c.", file, line,
         condition);
}

void defer(void (*cleanup)(void *), void *resource) {
    current->unrecorded = (Cleanup){cleanup, resource, current->cleanups};
    current->cleanups = arena_copy(&current->scratch, &current->unrecorded, sizeof(Cleanup));
    current->unrecorded.run = NULL;
}

Arena *scratch_arena(void) {
    return &current->scratch;
}
