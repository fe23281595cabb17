// The whole of lowering, in order.

#include "lower/lower.h"

#include <string.h>

#include "base/stack.h"
#include "ir/verify.h"
#include "lower/gpu/gpu.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

// clang-format off

// These build the model of lower/model.h.
static void (*const planning[])(Lowering *) = {
    declare_arguments, // Symbols for the caller's values and shapes.
    find_needs,        // What the definitions need of the buffers, whatever the schedule.
    define_arrays,     // Inline, and find what each definition reads.
    build_loop_tree,   // Decide in which loops each Func is computed and stored.
    check_gpu_loops,
    order_stages,      // Put each level's stages in order.
    infer_regions,     // Find what must be computed there; slide windows; apply splits.
    plan_tracing,
    plan_memoizing,
    plan_concurrency,  // Find what may run side by side, or ahead.
    lay_out_storage,   // Find what is touched; fold and size each buffer.
    check_gpu_storage,
    add_entry_checks,  // Say what a call must satisfy.
    plan_externs,
    warn_of_recomputation,
    warn_of_repeated_directives,
};

static void (*const without_schedule[])(Lowering *) = {
    declare_arguments, find_needs, declare_arrays, add_entry_checks,
};

static bool lacks_vectors(const Lowering *lw) { return lw->options->keeps_scalars; }
static bool is_traced(const Lowering *lw) { return lw->is_traced; }

#define PASS(name, ...) {#name, .run = name, __VA_ARGS__}

// These change the statement that is emitted from it.
static const struct {
    const char *name;
    Pass *run;
    bool (*is_wanted)(const Lowering *lw); // NULL for always.
} passes[] = {
    PASS(fix_extents),
    PASS(partition_loops),
    PASS(remove_hints),
    PASS(unroll_loops),
    PASS(keep_scalars, .is_wanted = lacks_vectors),
    PASS(vectorize_loops),
    PASS(join_traced_lanes, .is_wanted = is_traced),
    PASS(offload_kernels),
    PASS(stage_gathers),
    PASS(select_shuffles),
    PASS(stream_stores),
    PASS(overlap_fetches),
    PASS(carry_values),
    PASS(narrow_types),
    PASS(expand_division),
    PASS(legalize),
    PASS(place_allocations),
    PASS(place_polls),
};

// clang-format on

static bool stops_after(const LowerOptions *options, const char *pass) {
    return options->last_pass && strcmp(options->last_pass, pass) == 0;
}

static Lowering lowering_new(Arena *arena, const Snapshot *snapshot, const LowerOptions *options) {
    Program *program = NEW(arena, Program);
    program->graph = graph_new(arena);
    program->cautions = options->cautions;
    return (Lowering){arena, program->graph, snapshot, options, .program = program};
}

Lowering *lower_definitions(Arena *arena, const Snapshot *snapshot, LowerOptions options) {
    Lowering *lw = NEW(arena, Lowering);
    options.bounds_only = true;
    *lw = lowering_new(arena, snapshot, arena_copy(arena, &options, sizeof options));
    declare_arguments(lw);
    define_arrays(lw);
    return lw;
}

Program *lower(Arena *arena, const Snapshot *snapshot, const LowerOptions *options) {
    return lower_if_wanted(arena, snapshot, options, NULL, NULL);
}

Program *lower_if_wanted(Arena *arena, const Snapshot *snapshot, const LowerOptions *options,
                         bool (*wants_body)(const Program *program, void *data), void *data) {
    Lowering lw = lowering_new(arena, snapshot, options);
    Program *program = lw.program;
    if (options->ignores_schedule) {
        for (int i = 0; i < COUNT_OF(without_schedule); i++)
            without_schedule[i](&lw);
        return program;
    }
    for (int i = 0; i < COUNT_OF(planning); i++) {
        take_step();
        planning[i](&lw);
    }
    program->loop_nest = describe_loop_nest(&lw);
    if (options->bounds_only || (wants_body && !wants_body(program, data))) return program;

    program->body = emit_statements(&lw);
    const char *latest = "emit";
    for (int i = 0; i < COUNT_OF(passes) && program->body && !stops_after(options, latest); i++) {
        take_step();
        if (passes[i].is_wanted && !passes[i].is_wanted(&lw)) continue;
        program->body = passes[i].run(program, options->target, program->body);
        latest = passes[i].name;
    }
    verify_stmt(program->body);
    return program;
}
