// The lifetime of what the user builds.
//
// Objects are reference counted, and are used by one thread at a time: the host holds a lock. A new
// object belongs to the current `attempt`, which releases it when it ends, so constructors compose
// with no counting and a failure leaks nothing. Retain what must outlive the attempt. Every
// function in this folder borrows its arguments, must be called inside an attempt unless it says
// otherwise, and puts any list or text that it returns in the scratch arena.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

typedef enum ObjectKind {
    OBJECT_TERM,
    OBJECT_PARAMETER,
    OBJECT_DOMAIN,
    OBJECT_FUNC,
    OBJECT_LEVEL,
    OBJECT_PIPELINE,
} ObjectKind;

typedef struct Holdings Holdings;

// The first member of every object. A Snapshot's objects are not counted, and use only `index` and
// `kind`.
typedef struct Object {
    // In a Snapshot: the position among its Funcs, its parameters, its domains or its terms.
    int index;
    uint8_t kind, mark;
    int references;
    int inner_references; // While collecting: how many come from other objects.
    struct Object *next;  // In a list of work, so that freeing needs no memory and no recursion.
    Holdings *holdings;   // NULL in a term.
} Object;

// These three need no attempt, and the first two accept NULL. The last two may call the host's
// release callbacks, which may come back in.
void *object_retain(void *object);
void object_release(void *object);
// Frees the objects that only cycles keep alive, in time linear in all that exist. It also happens
// by itself as objects are made, so the host need call it only for a full collection of its own.
void collect_cycles(void);

// One of the objects that it has a reference to, or NULL just past the last. It needs no attempt.
Object *object_child(const Object *object, int index);

// How many objects exist, outside snapshots. It needs no attempt.
int64_t live_object_count(void);

// Grows whenever anything changes that an existing snapshot may have read; bound values are not
// such things. It needs no attempt.
uint64_t edit_count(void);

// `locate` writes where the user's program is, as "file.py:12". It must not fail or come back in.
void set_place_finder(void (*locate)(char *place, size_t capacity));

// The rest is for this folder.

// A zeroed object of `size` bytes. Any but a term has an arena, and may hold other objects.
void *object_new(ObjectKind kind, size_t size);
Arena *object_arena(void *owner);
// Keeps `object`, which may be NULL, alive for as long as `owner` is. Returns it.
void *object_hold(void *owner, void *object);
// Brings the next collection nearer, because some object now keeps `bytes` of the host's alive.
void note_host_memory(size_t bytes);
void note_edit(void);
const char *current_place(Arena *arena);
