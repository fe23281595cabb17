// Growable arrays in an arena. A zeroed vector is empty. Pushing may move the items.
#pragma once

#include "base/arena.h"

#define VECTOR(T)                                                                                  \
    struct {                                                                                       \
        T *items;                                                                                  \
        int count, capacity;                                                                       \
    }

typedef VECTOR(int) IntList;

// `vector` is an lvalue without side effects, and computing the item must not push to it.
#define PUSH(arena, vector, ...)                                                                   \
    ((vector).items = vector_reserve(arena, (vector).items, (vector).count, &(vector).capacity,    \
                                     sizeof *(vector).items),                                      \
     (vector).items[(vector).count] = (__VA_ARGS__), (void)(vector).count++)

#define LAST(vector) ((vector).items[(vector).count - 1])

// Points `item` at each item in turn. The body must not push to the vector.
#define FOR_EACH(item, vector)                                                                     \
    for (__typeof__(&*(vector).items) item = (vector).items;                                       \
         item && item < (vector).items + (vector).count; item++)

// Returns storage that holds the `count` items and has room for one more.
void *vector_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size);
