// Compiling a Program: its routines are divided among modules, which are translated at the same
// time, each on its own thread, and linked into one image.
#include <stdlib.h>

#include "cpu/cpu.h"
#include "cpu/emitter.h"
#include "cpu/image.h"
#include "cpu/machine.h"
#include "runtime/run.h"

enum {
    MAX_UNITS = 8,
    UNIT_EFFORT = 100, // With less to do, a thread and a module cost more than they save.
    HUGE_WEIGHT = 20000,
};

typedef struct Share {
    RoutineList routines;
    int weight;
    int64_t effort;
    Unit *unit;
} Share;

typedef struct Job {
    Arena *arena;
    const Program *program;
    const Target *target;
    LlvmOutput output;
    Text result;
} Job;

static int heavier_first(const void *a, const void *b) {
    int64_t first = (*(Routine *const *)a)->effort, second = (*(Routine *const *)b)->effort;
    return (second > first) - (second < first);
}

// Gives each routine to the lightest share so far. Returns the number of shares.
static int divide_routines(const Outline *outline, Share *shares, int most) {
    size_t count = (size_t)outline->routines.count;
    Routine **routines =
        arena_copy(scratch_arena(), outline->routines.items, count * sizeof(void *));
    if (most > 1) qsort((void *)routines, count, sizeof(void *), heavier_first);
    int64_t remaining = 0;
    int used = 1;
    for (size_t i = 0; i < count; i++)
        remaining += routines[i]->effort;
    for (size_t i = 0; i < count; i++) {
        Share *lightest = shares;
        for (int k = 1; k < used; k++)
            if (shares[k].effort < lightest->effort) lightest = &shares[k];
        if (used < most && lightest->effort >= UNIT_EFFORT && remaining >= UNIT_EFFORT)
            lightest = &shares[used++];
        PUSH(scratch_arena(), lightest->routines, routines[i]);
        lightest->weight += routines[i]->weight;
        lightest->effort += routines[i]->effort;
        remaining -= routines[i]->effort;
    }
    return used;
}

static void run_job(void *data) {
    Job *job = data;
    Outline outline = outline_program(job->program);
    Share shares[MAX_UNITS] = {0};
    int threads = job->output == OUTPUT_OBJECT ? hlc_get_num_threads() : 1;
    int count = divide_routines(&outline, shares, threads < MAX_UNITS ? threads : MAX_UNITS);

    enter_llvm(job->program->graph->node_count);
    for (int i = 0; i < count; i++) {
        shares[i].unit = open_cpu_unit(job->target, job->output);
        FOR_EACH (routine, shares[i].routines)
            shares[i].unit->is_huge |= (*routine)->weight > HUGE_WEIGHT;
        emit_routines(shares[i].unit->module, job->target, job->program, &outline,
                      shares[i].routines);
        shares[i].unit->nodes = (size_t)shares[i].weight;
        start_unit(shares[i].unit);
    }

    if (job->output != OUTPUT_OBJECT) {
        job->result = unit_result(job->arena, shares[0].unit);
        return;
    }
    Text objects[MAX_UNITS];
    for (int i = 0; i < count; i++)
        objects[i] = unit_result(scratch_arena(), shares[i].unit);
    job->result = link_image(job->arena, objects, count, outline.routines.items[0]->name);
}

Text cpu_compile(Arena *arena, const Program *program, const Target *target, LlvmOutput output) {
    if (!target_is_supported(target))
        fail(ERROR_HALIDE,
             "Code cannot be generated for the target %s: only for x86-64-linux and arm-64-linux.",
             target_string(scratch_arena(), target));
    // In an attempt of its own, so that LLVM's memory is released as soon as it is done with.
    Job job = {.arena = arena, .program = program, .target = target, .output = output};
    Error error;
    if (!attempt(run_job, &job, &error)) fail_again(&error);
    return job.result;
}
