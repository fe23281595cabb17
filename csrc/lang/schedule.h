// Scheduling directives. Each records itself in lang/model.h's structures, or fails and changes
// nothing. What one Stage can show to be illegal is refused here; placement is checked when
// lowering.
#pragma once

#include "lang/term.h"

// A Var or an RVar, as a schedule names it.
typedef struct LoopName {
    const char *name;
    bool is_reduction;
} LoopName;
typedef VECTOR(LoopName) LoopNames;

enum { MAX_LOOPS = 64, MAX_SPECIALIZATION_DEPTH = 32 };

// The stage that a Func's own loop directives apply to: its first.
Stage *func_first_stage(Func *func);
// "f", or "f.update(0)".
const char *stage_name(const Stage *stage);
// "x, y, __outermost".
const char *stage_loop_names(const Stage *stage);

// Loops.
void stage_split(Stage *stage, LoopName whole, LoopName outer, LoopName inner, Term *factor,
                 TailStrategy tail);
void stage_fuse(Stage *stage, LoopName inner, LoopName outer, LoopName fused);
// For the forms with no outer names, `outers` is `wholes`.
void stage_tile(Stage *stage, LoopNames wholes, LoopNames outers, LoopNames inners,
                TermList factors, TailStrategy tail);
void stage_reorder(Stage *stage, LoopNames innermost_first);
void stage_rename(Stage *stage, LoopName old_name, LoopName new_name);
// serial, parallel, vectorize and unroll. Unless `factor` is NULL, it splits first.
void stage_set_loop_kind(Stage *stage, LoopName loop, LoopKind kind, Term *factor,
                         TailStrategy tail);
// `loops` is NULL for all of them.
void stage_partition(Stage *stage, const LoopNames *loops, Partition partition);
void stage_atomic(Stage *stage, bool override_associativity_test);
void stage_allow_race_conditions(Stage *stage);
// Declares that an update is meant to have no schedule. It fails if it has one.
void stage_unscheduled(Stage *stage);
void stage_prefetch(Stage *stage, Object *source, LoopName at, LoopName from, Term *offset,
                    PrefetchStrategy strategy);
// Loops that are not among the `count` listed get `others`.
void stage_compute_with(Stage *stage, LoopLevel level, const FusedLoop *alignments, int count,
                        LoopAlignment others);
// The result lives as long as the Func.
Stage *stage_specialize(Stage *stage, Term *condition);
void stage_specialize_fail(Stage *stage, const char *message);
// Returns the intermediate Func, in which each of `rvars` has become the matching one of `vars`.
// Makes a branch of a specialized update a stage of its own, so that its definition can change.
// Returns when the branch is taken, or NULL if it is the whole of its update already.
Term *stage_separate(Stage *stage);
Func *stage_rfactor(Stage *stage, LoopNames rvars, LoopNames vars);

// Placement. A LoopLevel argument is borrowed, name and all. `(LoopLevel){.kind = LEVEL_ROOT}` is
// the root, and `{LEVEL_LOOP, func, "x", -1}` a loop.
void func_compute_at(Func *func, LoopLevel level);
void func_store_at(Func *func, LoopLevel level);
void func_hoist_storage(Func *func, LoopLevel level);
void func_store_in(Func *func, MemoryType memory_type);

// The user's LoopLevel, which may be set after a schedule has used it: pass `{.shared = it}`.
SharedLevel *shared_level_new(void);
void shared_level_set(SharedLevel *shared, LoopLevel level);

// Dimensions, each named by a Var of the first definition. `bound` may leave either term NULL,
// which is how `bound_extent` is said; `align_extent` is a NULL remainder.
void func_bound(Func *func, const char *var, Term *min, Term *extent);
void func_align_bounds(Func *func, const char *var, Term *modulus, Term *remainder);
void func_align_storage(Func *func, const char *var, Term *alignment);
void func_bound_storage(Func *func, const char *var, Term *bound);
void func_fold_storage(Func *func, const char *var, Term *factor, bool forward);
void func_reorder_storage(Func *func, LoopNames innermost_first);
void func_set_estimate(Func *func, const char *var, Term *min, Term *extent);
// (min, extent, min, extent, ...) for every dimension.
void func_set_estimates(Func *func, TermList ranges);

// The Func that `consumers` call instead of `source`, made on first use. With no consumers, the one
// that all others call.
Func *source_in(Object *source, FuncList consumers);
Func *func_clone_in(Func *func, FuncList consumers);

// The rest is for this folder.

// Where the named loop is in `stage->loops`. It fails if there is none, naming `directive`.
int stage_find_loop(const Stage *stage, const char *name, const char *directive);
// Fails if two loops have one name.
void stage_check_names(const Stage *stage);
// Call it once a directive has changed `stage`.
void stage_note_directive(Stage *stage);
// A copy of `stage` that belongs to `func`, with the same terms.
Stage *stage_copy(const Stage *stage, Func *func);
// A copy of `level` that lives as long as `owner`.
LoopLevel level_keep(void *owner, LoopLevel level);
WrapperList *source_wrappers(Object *source);
// The one listed for exactly this consumer, which may be NULL; or NULL.
const Wrapper *source_wrapper_for(Object *source, const Func *consumer);
