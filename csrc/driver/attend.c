// Workers leave their text in a buffer and read a flag; the calling thread empties the one and sets
// the other.
#include "driver/attend.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/stack.h"

bool refuse(Call *call, ErrorKind kind, const char *format, ...) {
    va_list values;
    va_start(values, format);
    (void)vsnprintf(call->error.message, ERROR_MESSAGE_SIZE, format, values);
    va_end(values);
    call->error.kind = kind;
    return false;
}

bool warn_host(Call *call, const char *text) {
    return call->host->warn(call->context, text) || refuse(call, ERROR_HOST, "Warned.");
}

static bool make_room(Attendant *attendant, size_t length) {
    if (attendant->length + length <= attendant->capacity) return true;
    size_t capacity = 2 * (attendant->length + length);
    char *larger = realloc(attendant->printed, capacity);
    if (!larger) return false;
    attendant->printed = larger;
    attendant->capacity = capacity;
    return true;
}

void attendant_print(const char *text, void *data) {
    Attendant *attendant = data;
    size_t length = strlen(text);
    pthread_mutex_lock(&attendant->mutex);
    bool has_room = make_room(attendant, length + 1);
    if (has_room) {
        memcpy(attendant->printed + attendant->length, text, length + 1);
        attendant->length += length;
    }
    pthread_mutex_unlock(&attendant->mutex);
    if (!has_room) fail(ERROR_MEMORY, "Ran out of memory for the text that the pipeline prints.");
}

void attendant_warn(const char *text, void *data) {
    Attendant *attendant = data;
    pthread_mutex_lock(&attendant->mutex);
    if (!attendant->warning) attendant->warning = strdup(text);
    pthread_mutex_unlock(&attendant->mutex);
}

// The mutex is held throughout, so that threads cannot print faster than the host can write.
static void pass_on_text(Attendant *attendant) {
    const Call *call = attendant->call;
    pthread_mutex_lock(&attendant->mutex);
    if (attendant->length && !attendant->is_cancelled)
        attendant->is_cancelled =
            !call->host->print(call->context, attendant->printed, attendant->length);
    attendant->length = 0;
    pthread_mutex_unlock(&attendant->mutex);
}

bool attend(Attendant *attendant) {
    const Call *call = attendant->call;
    pass_on_text(attendant);
    if (!attendant->is_cancelled)
        attendant->is_cancelled = !call->host->may_continue(call->context);
    return !attendant->is_cancelled;
}

bool attendant_finish(Attendant *attendant, bool succeeded) {
    if (attendant->printed) {
        pass_on_text(attendant);
        free(attendant->printed);
    }
    if (attendant->warning) {
        const Call *call = attendant->call;
        if (!attendant->is_cancelled)
            attendant->is_cancelled = !call->host->warn(call->context, attendant->warning);
        free(attendant->warning);
    }
    if (!attendant->is_cancelled) return succeeded;
    attendant->call->error.kind = ERROR_HOST;
    return false;
}

static bool attend_while_waiting(void *attendant) {
    return attend(attendant);
}

// Each stage and each of its loops is a level of recursion too.
size_t stack_for_snapshot(const Snapshot *snapshot) {
    size_t terms = (size_t)snapshot->term_count;
    FOR_EACH (func, snapshot->funcs)
        FOR_EACH (stage, (*func)->stages)
            terms += (size_t)(*stage)->variables.count;
    return stack_bytes_for(terms);
}

bool work_attended(Attendant *attendant, size_t stack_bytes, void (*body)(void *), void *data) {
    Call *call = attendant->call;
    call->host->unlock(call->context);
    bool succeeded = attempt_on_large_stack(stack_bytes, body, data, &call->error,
                                            attend_while_waiting, attendant);
    call->host->lock(call->context);
    return attendant_finish(attendant, succeeded);
}
