// Checking that a schedule's GPU loops make kernels.
//
// A kernel begins at a GPU loop with no other around it, and holds all that is computed inside.
// Block loops come first and belong to one stage. Thread loops follow, and may be any stage's.
#include "arith/build.h"
#include "base/text.h"
#include "lang/contextual.h"
#include "lower/gpu/gpu.h"
#include "lower/gpu/textures.h"
#include "lower/messages.h"
#include "runtime/module.h"

static const char *stage_name(const Stage *stage) {
    if (stage->index == 0) return stage->func->name;
    return arena_print(scratch_arena(), "%s.update(%d)", stage->func->name, stage->index - 1);
}

static const char *describe_stage(Lowering *lw, const Nest *nest) {
    return arena_print(lw->arena, "Func %s (defined at %s)", stage_name(nest->schedule),
                       nest->schedule->place);
}

// The innermost level that passes the test, from `level` outward.
static const Level *find_level(const Level *level, bool (*test)(LoopKind kind)) {
    while (level->nest && !test(level->loop->kind))
        level = level->outer;
    return level->nest ? level : NULL;
}

static bool is_vectorized(LoopKind kind) {
    return kind == LOOP_VECTORIZED;
}

static bool is_lane_loop(LoopKind kind) {
    return kind == LOOP_GPU_LANE;
}

static void refuse_inside(Lowering *lw, const Level *level, bool (*test)(LoopKind kind),
                          const char *rule) {
    const Level *around = find_level(level->outer, test);
    if (!around) return;
    fail(ERROR_SCHEDULE, "%s has the %s loop over %s inside the %s loop over %s of %s. %s",
         describe_stage(lw, level->nest), loop_word(level->loop->kind), level->name,
         loop_word(around->loop->kind), around->name, stage_name(around->nest->schedule), rule);
}

// Counts outward from `level`. A stage's outermost loop has one iteration, and takes no dimension.
static void check_dimensions(Lowering *lw, const Level *level, bool (*test)(LoopKind kind)) {
    int count = 0;
    for (const Level *at = find_level(level, test); at; at = find_level(at->outer, test))
        count += at != at->nest->outermost;
    if (count > GPU_DIMENSIONS)
        fail(ERROR_SCHEDULE,
             "The loop over %s of %s is the fourth %s loop in a nest, but a GPU has three "
             "dimensions. Fuse two of them.",
             level->name, describe_stage(lw, level->nest), loop_word(level->loop->kind));
}

static void check_block_loop(Lowering *lw, const Level *level) {
    refuse_inside(lw, level, is_thread_loop, "Use reorder to put blocks outside threads.");
    if (find_level(level->nest->production->level, is_gpu_loop))
        refuse_inside(lw, level, is_gpu_loop,
                      "A Func that is computed in another's blocks can have only gpu_threads.");
    check_dimensions(lw, level, is_block_loop);
    for (const Level *at = level->outer; find_level(at, is_gpu_loop); at = at->outer)
        if (at->productions.count)
            fail(ERROR_SCHEDULE,
                 "%s is computed between the block loops of %s, where work-groups would have to "
                 "share it. Compute it at the innermost of them, as in compute_at(%s, %s).",
                 describe_array(lw, at->productions.items[0]->array),
                 describe_stage(lw, level->nest), level->nest->definition->array->name,
                 level->name);
}

static Offload *new_offload(Lowering *lw) {
    Offload *offload = NEW(lw->arena, Offload);
    offload->shapes.arena = offload->strides.arena = offload->kept_outputs.arena = lw->arena;
    offload->input_count = lw->snapshot->input_count;
    return offload;
}

static void check_level(Lowering *lw, const Level *level) {
    LoopKind kind = level->loop->kind;
    if (kind == LOOP_PARALLEL)
        refuse_inside(lw, level, is_gpu_loop, "In a kernel, use gpu_threads instead of parallel.");
    if (!is_gpu_loop(kind)) return;
    const Target *target = lw->options->target;
    if (!target_has_gpu(target))
        fail(ERROR_SCHEDULE,
             "%s has the %s loop over %s, but the target %s has no GPU. Pass "
             "target=\"host-cuda\", target=\"host-opencl\" or target=\"host-simulator\".",
             describe_stage(lw, level->nest), loop_word(kind), level->name,
             target_string(scratch_arena(), target));
    refuse_inside(lw, level, is_vectorized, "Use reorder to put vectorized loops innermost.");
    refuse_inside(lw, level, is_lane_loop, "gpu_lanes must be the innermost GPU loop.");
    if (is_block_loop(kind))
        check_block_loop(lw, level);
    else
        check_dimensions(lw, level, is_thread_loop);
    if (!lw->program->offload) lw->program->offload = new_offload(lw);
}

static void record_shape(Lowering *lw, const Storage *storage) {
    ExprList *extents = NEW(lw->arena, ExprList);
    for (int i = storage->array->rank - 1; i >= 0; i--)
        PUSH(lw->arena, *extents,
             storage->planes.items[0].axes[storage->array->func->storage_order[i]].extent);
    FOR_EACH (plane, storage->planes)
        map_put(&lw->program->offload->shapes, KEY(plane->memory), extents);
}

static void record_strides(Lowering *lw, const Storage *storage) {
    FOR_EACH (plane, storage->planes) {
        ExprList *strides = NEW(lw->arena, ExprList);
        for (int d = 0; d < storage->array->rank; d++)
            PUSH(lw->arena, *strides, plane->axes[d].stride);
        map_put(&lw->program->offload->strides, KEY(plane->memory), strides);
    }
}

void check_gpu_loops(Lowering *lw) {
    if (lw->options->bounds_only) return;
    FOR_EACH (nest, lw->nests)
        for (const Level *level = (*nest)->outermost; level; level = level->inner)
            check_level(lw, level);
}

static void note_vectors(Nest *nest, void *has_vectors) {
    FOR_EACH (loop, nest->schedule->loops)
        *(bool *)has_vectors |= loop->kind == LOOP_VECTORIZED;
}

// Rows in global memory start where wide accesses can, and long ones where a warp's would. Local
// memory is scarce, so its rows are padded only for a kernel's vectors, and only a little.
Expr gpu_row_length(const Storage *storage, Expr extent) {
    enum { SHORT_ROW = 4, LONG_ROW = 256, SEGMENT_BYTES = 128 };
    if (extent->facts.range.max <= SHORT_ROW) return extent;
    if (find_level(storage->allocated_at, is_gpu_loop)) {
        bool has_vectors = false;
        visit_nests_within(storage->allocated_at, note_vectors, &has_vectors);
        return rounded_up(extent, int_like(extent, has_vectors ? SHORT_ROW : 1));
    }
    int bytes = type_bytes(storage->array->func->types.items[0]);
    return choose(less(extent, int_like(extent, LONG_ROW)),
                  rounded_up(extent, int_like(extent, HLC_DEVICE_ALIGNMENT / bytes)),
                  rounded_up(extent, int_like(extent, SEGMENT_BYTES / bytes)));
}

void check_gpu_storage(Lowering *lw) {
    if (lw->options->bounds_only) return;
    if (lw->program->offload) check_textures(lw);
    FOR_EACH (storage, lw->storages) {
        const Func *func = (*storage)->array->func;
        if (lw->program->offload && func && may_keep_old_values(func))
            FOR_EACH (plane, (*storage)->planes)
                map_put(&lw->program->offload->kept_outputs, KEY(plane->memory), func);
        if (lw->program->offload && func) record_strides(lw, *storage);
        if (find_level((*storage)->allocated_at, is_gpu_loop))
            record_shape(lw, *storage);
        else if (func && func->memory_type == MEMORY_GPU_SHARED)
            fail(ERROR_SCHEDULE,
                 "%s is stored in MemoryType.GPUShared, but outside every GPU loop. Compute it at "
                 "a loop of its consumer's gpu_blocks.",
                 describe_array(lw, (*storage)->array));
    }
}

const Stmt *mark_kernel(Lowering *lw, const Level *level, const Stmt *stmt) {
    if (!stmt || !is_gpu_loop(level->loop->kind) || find_level(level->outer, is_gpu_loop))
        return stmt;
    return stmt_new(lw->graph,
                    (Stmt){STMT_PRODUCE, stmt, .produced = describe_stage(lw, level->nest),
                           .kernel_depth = level->depth});
}
