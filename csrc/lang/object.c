// Reference counts, and a collector for the cycles that counts cannot free.
//
// A term refers only to older objects, so every cycle passes through a *holder*: an object with a
// list of what it holds. The collector counts the references that objects have to each other. An
// object with more than those is held from outside, and what it reaches is alive. Emptying the
// lists of the remaining holders breaks their cycles.
#include "lang/object.h"

#include <stdlib.h>

#include "lang/term.h"

struct Holdings {
    Arena arena;
    VECTOR(Object *) held;
    Object *owner;
    Holdings *newer, *older;
};

// Between collections every object is UNSEEN.
enum { UNSEEN, COUNTED };

// A collection is due when the objects made since the last outnumber those that it left, and
// LEAST_DEBT. The host's memory counts as one object for each BYTES_PER_OBJECT.
enum { LEAST_DEBT = 4096, BYTES_PER_OBJECT = 256, PLACE_SIZE = 256 };

static struct {
    Holdings *newest;
    int64_t live, survivors, debt;
    uint64_t edits;
    void (*locate)(char *place, size_t capacity);
} world;

// Runs the statement with `child` as each object that `object` has a reference to.
#define FOR_EACH_CHILD(child, object)                                                              \
    for (int at_ = 0; ((child) = object_child(object, at_)); at_++)

Object *object_child(const Object *object, int index) {
    const Holdings *holdings = object->holdings;
    if (holdings) return index < holdings->held.count ? holdings->held.items[index] : NULL;
    const Term *term = (const Term *)object;
    if (index < term->count) return &term->args[index]->object;
    return index == term->count ? term_target(term) : NULL;
}

static void push(Object **list, Object *object) {
    object->next = *list;
    *list = object;
}

static Object *pop(Object **list) {
    Object *object = *list;
    if (object) *list = object->next;
    return object;
}

void *object_retain(void *object) {
    if (object) ((Object *)object)->references++;
    return object;
}

// A holder leaves the collector's sight as soon as it is dead, because a release callback may
// collect before it is freed.
static void drop_reference(Object *object, Object **dead) {
    if (--object->references) return;
    Holdings *holdings = object->holdings;
    if (holdings) {
        if (holdings->older) holdings->older->newer = holdings->newer;
        *(holdings->newer ? &holdings->newer->older : &world.newest) = holdings->older;
    }
    push(dead, object);
}

static void free_dead(Object *dead) {
    for (Object *object, *child; (object = pop(&dead));) {
        FOR_EACH_CHILD (child, object)
            drop_reference(child, &dead);
        const Parameter *parameter = (const Parameter *)object;
        if (object->kind == OBJECT_PARAMETER && parameter->handle)
            parameter->release_handle(parameter->handle);
        if (object->holdings) arena_free(&object->holdings->arena);
        free(object);
        world.live--;
    }
}

void object_release(void *object) {
    Object *dead = NULL;
    if (object) drop_reference(object, &dead);
    free_dead(dead);
}

// Lists every holder and all that they reach, with their inner references counted.
static Object *count_inner_references(void) {
    Object *work = NULL, *counted = NULL;
    for (Holdings *holdings = world.newest; holdings; holdings = holdings->older) {
        holdings->owner->mark = COUNTED;
        push(&work, holdings->owner);
    }
    for (Object *object, *child; (object = pop(&work));) {
        push(&counted, object);
        FOR_EACH_CHILD (child, object) {
            child->inner_references++;
            if (child->mark == UNSEEN) push(&work, child);
            child->mark = COUNTED;
        }
    }
    return counted;
}

// Leaves only the garbage COUNTED.
static void mark_living(Object *counted) {
    Object *work = NULL;
    for (Object *object; (object = pop(&counted));) {
        if (object->references > object->inner_references) {
            object->mark = UNSEEN;
            push(&work, object);
        }
        object->inner_references = 0;
    }
    for (Object *object, *child; (object = pop(&work));) {
        FOR_EACH_CHILD (child, object) {
            if (child->mark == COUNTED) push(&work, child);
            child->mark = UNSEEN;
        }
    }
}

void collect_cycles(void) {
    mark_living(count_inner_references());
    Object *garbage = NULL, *dead = NULL;
    for (Holdings *holdings = world.newest; holdings; holdings = holdings->older)
        if (holdings->owner->mark == COUNTED) push(&garbage, object_retain(holdings->owner));
    for (Object *holder; (holder = pop(&garbage));) {
        FOR_EACH (held, holder->holdings->held)
            drop_reference(*held, &dead);
        holder->holdings->held.count = 0;
        drop_reference(holder, &dead);
    }
    world.debt = 0;
    free_dead(dead);
    world.survivors = world.live;
}

static void collect_if_due(void *unused) {
    (void)unused;
    if (world.debt > LEAST_DEBT && world.debt > world.survivors) collect_cycles();
}

void *object_new(ObjectKind kind, size_t size) {
    bool is_holder = kind != OBJECT_TERM;
    // Not at once: the caller may be relying on an object that only a cycle keeps.
    if (is_holder) defer(collect_if_due, NULL);
    Object *object = calloc(1, size + (is_holder ? sizeof(Holdings) : 0));
    if (!object) fail(ERROR_MEMORY, "Out of memory while asking for %zu bytes.", size);
    *object = (Object){.kind = (uint8_t)kind, .references = 1};
    if (is_holder) {
        object->holdings = (Holdings *)((char *)object + size);
        *object->holdings = (Holdings){.owner = object, .older = world.newest};
        if (world.newest) world.newest->newer = object->holdings;
        world.newest = object->holdings;
    }
    world.live++;
    world.debt++;
    defer(object_release, object);
    return object;
}

Arena *object_arena(void *owner) {
    return &((Object *)owner)->holdings->arena;
}

void *object_hold(void *owner, void *object) {
    Holdings *holdings = ((Object *)owner)->holdings;
    if (!object || object == owner) return object;
    if (holdings->held.count && LAST(holdings->held) == object) return object;
    PUSH(&holdings->arena, holdings->held, object);
    return object_retain(object);
}

int64_t live_object_count(void) {
    return world.live;
}

void note_host_memory(size_t bytes) {
    world.debt += (int64_t)(bytes / BYTES_PER_OBJECT);
}

uint64_t edit_count(void) {
    return world.edits;
}

void note_edit(void) {
    world.edits++;
}

void set_place_finder(void (*locate)(char *, size_t)) {
    world.locate = locate;
}

const char *current_place(Arena *arena) {
    char place[PLACE_SIZE] = "an unknown place";
    if (world.locate) world.locate(place, sizeof place);
    return arena_string(arena, place);
}
