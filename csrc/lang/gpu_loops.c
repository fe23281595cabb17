// Each of these is ordinary splits and reorders, after which some loops have a GPU's kinds.
#include "lang/gpu_loops.h"

#include "lang/draft.h"
#include "lang/names.h"

static Loop *set_kind(Stage *draft, LoopName name, LoopKind kind, const char *directive) {
    Loop *loop = &draft->loops.items[stage_find_loop(draft, name.name, directive)];
    loop->kind = kind;
    loop->groups = 0;
    return loop;
}

static void map_loops(Stage *draft, LoopNames blocks, LoopNames threads) {
    FOR_EACH (block, blocks)
        set_kind(draft, *block, LOOP_GPU_BLOCK, "gpu_blocks");
    FOR_EACH (thread, threads)
        set_kind(draft, *thread, LOOP_GPU_THREAD, "gpu_threads");
}

void stage_gpu(Stage *stage, LoopNames blocks, LoopNames threads) {
    Stage draft = draft_of(stage);
    map_loops(&draft, blocks, threads);
    commit_draft(stage, &draft);
}

void stage_gpu_lanes(Stage *stage, LoopName lanes) {
    Stage draft = draft_of(stage);
    set_kind(&draft, lanes, LOOP_GPU_LANE, "gpu_lanes");
    commit_draft(stage, &draft);
}

// The outermost loop has one iteration.
void stage_gpu_single_thread(Stage *stage) {
    Stage draft = draft_of(stage);
    LAST(draft.loops).kind = LOOP_GPU_THREAD;
    commit_draft(stage, &draft);
}

void stage_gpu_tile(Stage *stage, LoopNames wholes, LoopNames blocks, LoopNames threads,
                    TermList sizes, TailStrategy tail) {
    Stage draft = draft_of(stage);
    tile_loops(&draft, wholes, blocks, threads, sizes, tail);
    map_loops(&draft, blocks, threads);
    commit_draft(stage, &draft);
}

static void set_grid(Stage *draft, LoopName name, int groups) {
    if (groups < 0 || groups == INT32_MAX)
        REFUSE(draft, "%s cannot be shared among %d blocks.", name.name, groups);
    set_kind(draft, name, LOOP_GPU_GRID, "gpu_grid")->groups = groups;
}

void stage_gpu_grid(Stage *stage, LoopName loop, int groups) {
    Stage draft = draft_of(stage);
    set_grid(&draft, loop, groups);
    commit_draft(stage, &draft);
}

// Leaves `name` as the outer loop, and returns the inner one.
static LoopName split_off(Stage *draft, LoopName name, int factor, LoopKind kind) {
    LoopName inner = {fresh_name(name.is_reduction ? 'r' : 'v'), name.is_reduction};
    split_loop(draft, name, name, inner, literal_int(factor), TAIL_GUARD_WITH_IF);
    set_kind(draft, inner, kind, "gpu_grid_stride");
    return inner;
}

// In one dimension a work-item's copies lie a group apart, so that each access is coalesced. In
// more they are adjacent along the last, where a stencil's copies share what they read.
void stage_gpu_grid_stride(Stage *stage, LoopNames loops, IntList threads, IntList groups,
                           int ilp) {
    if (loops.count < 1 || loops.count > GPU_DIMENSIONS || threads.count != loops.count ||
        groups.count != loops.count)
        REFUSE(stage,
               "gpu_grid_stride takes one to three loops, with a number of threads and perhaps of "
               "blocks for each, but was given %d, %d and %d of those.",
               loops.count, threads.count, groups.count);
    if (ilp < 1 || ilp > MAX_ILP) REFUSE(stage, "ilp must be from 1 to %d, not %d.", MAX_ILP, ilp);
    Stage draft = draft_of(stage);
    LoopNames order = {0};
    if (ilp > 1 && loops.count > 1)
        PUSH(scratch_arena(), order, split_off(&draft, LAST(loops), ilp, LOOP_UNROLLED));
    for (int i = 0; i < loops.count; i++)
        PUSH(scratch_arena(), order,
             split_off(&draft, loops.items[i], threads.items[i], LOOP_GPU_THREAD));
    if (ilp > 1 && loops.count == 1) {
        LoopName thread = order.items[0];
        order.items[0] = split_off(&draft, loops.items[0], ilp, LOOP_UNROLLED);
        PUSH(scratch_arena(), order, thread);
    }
    for (int i = 0; i < loops.count; i++) {
        set_grid(&draft, loops.items[i], groups.items[i]);
        PUSH(scratch_arena(), order, loops.items[i]);
    }
    reorder_loops(&draft, order);
    commit_draft(stage, &draft);
}
