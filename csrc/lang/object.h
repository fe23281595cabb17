// The lifetime of what the user builds.
#pragma once

typedef struct Object {
    // In a Snapshot: the position among its Funcs, among its parameters, or among its terms.
    int index;
} Object;
