// The inside of the work-group simulator, for its own files.
#pragma once

#include "interp/checking.h"
#include "interp/simulation.h"
#include "ir/kernel.h"

// One access to an element. Work-items are numbered through the whole grid, from 1.
typedef struct Touch {
    uint64_t item; // 0 if there has been none.
    uint32_t epoch;
    bool is_atomic;
} Touch;

// What a later access to an element might race with.
typedef struct History {
    Touch write, read;
    Touch rival_write, rival_read; // Earlier ones, by work-items that ran alongside those.
} History;

// Where an array's values are up to date.
typedef enum Custody { WITH_HOST, WITH_BOTH, WITH_DEVICE } Custody;

// What the simulator knows of a memory.
typedef struct Watch {
    History *histories; // For each element, while a kernel that writes it is running.
    Custody custody;
    bool is_device_only;
    Expr tenant; // In a pool: the last to write it.
} Watch;

// One of the running kernel's pools.
typedef struct PoolState {
    Memory memory;
    Watch watch;
} PoolState;

struct Simulator {
    Checker *checker;
    const Offload *offload;
    const Simulation *simulation;
    Watch *watches; // For each of the checker's memories.

    // The launch in progress.
    const Kernel *kernel; // NULL if there is none.
    HlcGrid grid;
    int64_t group_size;
    PoolState *pools;
    Iteration *host_iteration;
    int64_t group, thread; // Numbered with x fastest.
    uint32_t epoch;        // How many barriers the group has passed.

    // The latest read of an element that nothing had written; and what had been the latest when an
    // output was last given a value that was computed from such an element.
    struct BlankRead {
        const char *stage, *memory;
        int64_t offset;
        int64_t thread[GPU_DIMENSIONS], group[GPU_DIMENSIONS];
    } latest_blank, blamed_blank;
};

// Splits a number, counted with x fastest, into its place along each dimension.
static inline void split_number(int64_t number, const int64_t *sizes, int64_t *places) {
    for (int d = 0; d < GPU_DIMENSIONS; d++) {
        places[d] = number % sizes[d];
        number /= sizes[d];
    }
}

// races.c
// "work-item (3, 0, 0) of group (1, 0, 0)"
const char *describe_item(const Simulator *simulator, int64_t group, int64_t thread);
Watch *watch_of(const Simulator *simulator, Expr memory);

// inspection.c
void stop_at_barrier(Simulator *simulator);
