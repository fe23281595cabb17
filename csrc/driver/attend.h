// The calling thread's duties while others work for it: passing on what they print, and asking the
// host whether to go on. Other threads enter the host language only to call the user's functions.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "driver/driver.h"

// Fails the call, and returns false.
bool refuse(Call *call, ErrorKind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Gives a warning now, while locked. Returns false if the host raises it, which fails the call.
bool warn_host(Call *call, const char *text);

typedef struct Attendant {
    Call *call;
    _Atomic bool is_cancelled; // The host holds an exception.
    pthread_mutex_t mutex;     // Guards what has been printed and not yet passed on.
    char *printed;
    size_t length, capacity;
    char *warning; // The run's first, or NULL. The mutex guards it too.
} Attendant;

#define ATTENDANT(the_call) {.call = (the_call), .mutex = PTHREAD_MUTEX_INITIALIZER}

// Any thread may call these, inside an `attempt`.
void attendant_print(const char *text, void *attendant);
void attendant_warn(const char *text, void *attendant);

// On the calling thread, while unlocked. Returns false if the call is cancelled.
bool attend(Attendant *attendant);
// Passes on the last of the text and frees it. Returns whether the call has succeeded, given
// whether its work did.
bool attendant_finish(Attendant *attendant, bool succeeded);

// For work on the snapshot, or on what it has been lowered to.
size_t stack_for_snapshot(const Snapshot *snapshot);
// Runs `body` on a large stack, unlocked, and finishes. It reports through the attendant's call.
bool work_attended(Attendant *attendant, size_t stack_bytes, void (*body)(void *data), void *data);
