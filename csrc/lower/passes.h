// The passes, in the order in which lower.c runs them, and the little that they lend each other.
#pragma once

#include "arith/solve.h"
#include "lower/model.h"

enum { CACHE_LINE_BYTES = 64 };

// lower.c: goes only as far as each Array's definitions, with what is inlined put into them.
Lowering *lower_definitions(Arena *arena, const Snapshot *snapshot, LowerOptions options);

// arguments.c
void declare_arguments(Lowering *lw);
extern const char *const field_names[]; // For each ArgumentField.
// A buffer's min, extent or stride, as it was given or as the entry checks leave it.
Expr shape_field(Lowering *lw, int parameter, int dimension, ArgumentField field, bool is_checked);
const Term *constraint_on(const Parameter *buffer, int dimension, ArgumentField field);

// narrow_bounds.c
Expr bounds_fit_narrow_lanes(Lowering *lw);         // A condition on the arguments.
IndexWidth width_of_bounds(const Program *program); // Of loops, which a GPU may compute.

// definitions/aliases.c: for each Func and then each input, the number of the one whose values it
// has. That is its own, or an earlier Func's, or an input's. NULL if each has its own.
int *find_originals(const Snapshot *snapshot);

// needs.c
void find_needs(Lowering *lw);
const Needed *needed_of(Lowering *lw, Array *array);
// An interval that adds nothing to a union unless the condition holds.
Interval only_when(Expr condition, Interval interval);

// widening.c: whether the schedule has more of it computed than is needed.
bool widens_region(const Func *func);

// specializations.c
Expr given_that(Expr condition, Expr e);
const Stmt *stmt_given_that(Expr condition, const Stmt *stmt);

// definitions/
void declare_arrays(Lowering *lw);
void define_arrays(Lowering *lw); // It declares them first.
void rewrite_definition(Definition *definition, Rewriter *rewriter);
// Every node of the definition, operands before what uses them.
ExprList nodes_of(const Definition *definition);
bool wants_fast_math(const Lowering *lw);
void relax_floats(Lowering *lw, Definition *definition);
void confine_coordinates(Lowering *lw, Definition *definition);
bool is_always_clamped(Lowering *lw, Array *array);
// For each node's address, the condition under which its value can matter.
Map find_usage(const Definition *definition, ExprList nodes);

// placement/tree.c, with errors.c
void build_loop_tree(Lowering *lw);
// Calls `visit` on each nest that runs inside an iteration of `level`, the level's own included.
void visit_nests_within(Level *level, void (*visit)(Nest *nest, void *data), void *data);
// Likewise for all of a nest, and for its specializations.
void visit_nest(Nest *nest, void (*visit)(Nest *nest, void *data), void *data);
bool level_matches(const Level *level, LoopLevel wanted);
const char *describe_level(Lowering *lw, LoopLevel level);
void check_inlined_schedule(Lowering *lw, const Array *array);
_Noreturn void refuse_compute_level(Lowering *lw, const Array *array);
_Noreturn void refuse_storage_level(Lowering *lw, const Production *production,
                                    const char *directive, LoopLevel wanted);

// placement/order.c
void order_stages(Lowering *lw);

// placement/regions.c, with splits.c and slide.c
void infer_regions(Lowering *lw);
// What `bound` and `align_bounds` make of a need.
Interval region_to_compute(Lowering *lw, const DimensionSchedule *schedule, Interval needed);
// Sets the regions of the productions at `level` that have none, given what its own nest computes
// in one iteration. `visit`, unless NULL, is told what is needed of each of them.
void sweep(Lowering *lw, Level *level, Box own,
           void (*visit)(Production *production, Box needed, void *data), void *data);
// What a level's productions are computed for, of a Func further in. A tail or a bound_extent may
// take that Func beyond it, and its values there are wrong. NULL if they serve none of it.
typedef struct Served {
    Box box;
    Expr is_needed;
} Served;
const Served *served_at(const Level *level, const Array *array);
Scope scope_of(const Definition *definition, Box variables);
// What is read or written while the variables range. `into` may be NULL, and is not changed.
Box add_footprint(Lowering *lw, Box into, Scope *scope, const Definition *definition,
                  const Access *access);
_Noreturn void refuse_unbounded(Lowering *lw, const Definition *definition, const Array *array,
                                Expr coordinate, int d);
Access writes_of(Lowering *lw, const Definition *definition);
void apply_splits(Lowering *lw, Nest *nest, Box variables);
void slide_windows(Lowering *lw, Level *level);

// placement/storage.c
void lay_out_storage(Lowering *lw);
// The storage that holds the array, for what runs at `level`.
Storage *storage_at(const Level *level, const Array *array);
// What a nest touches through `access` in one iteration of `level`, which is around or within it.
Box add_touched(Lowering *lw, Box into, const Nest *nest, const Access *access, const Level *level);
// An interval of what varies at `from`, over one iteration of the level `to` around it.
Interval widen_to(Interval interval, Level *from, const Level *to);

// checks.c
void add_entry_checks(Lowering *lw);

// loop_nest.c
const char *describe_loop_nest(Lowering *lw);
void warn_of_recomputation(Lowering *lw);
void warn_of_repeated_directives(Lowering *lw);

// emit.c, with prefetch.c and profile.c
const Stmt *emit_statements(Lowering *lw);
Expr offset_in(const Plane *plane, int rank, const Expr *coordinates);
const Stmt *emit_prefetches(Lowering *lw, Level *level);
// Unless the target has Profile, these give the statement back.
const Stmt *profile_nests(Lowering *lw, NestList nests, const Stmt *body);
const Stmt *profile_loop(Lowering *lw, const Level *level, const Stmt *loop);

// The rest change statements, each in the file that has its name. None is given an empty body.
typedef const Stmt *Pass(Program *program, const Target *target, const Stmt *body);
// loops/
Pass fix_extents, partition_loops, unroll_loops, keep_scalars, vectorize_loops, carry_values,
    place_allocations, place_polls;
// access/
Pass stage_gathers, select_shuffles, stream_stores, overlap_fetches;
// Bytes written and read by a loop nest, from which its stores may bypass the caches.
enum { STREAMED_TRAFFIC = 40 << 20 };

// instructions/: these rewrite expressions into the operations that machines have, keeping every
// bit, once hints, ELEMENT nodes and vectorized and unrolled loops are gone.
Pass narrow_types;    // Does vector integer arithmetic in the narrowest lanes that its facts allow.
Pass expand_division; // Leaves no DIV or MOD of integers.
// Leaves no SHL, SHR or CAST from float to integer, no arithmetic on 16-bit floats, and no
// OP_IS_MATH operation.
Pass legalize;

// loops/hints.c
bool is_likely(Expr e);
// As `visit_stmt_nodes`, but of a select with a likely arm it visits only that.
void visit_usual_nodes(const Stmt *stmt, bool (*visit)(Expr node, void *data), void *data);
// What an expression usually is, going by its hints. Fit only for decisions about speed.
Rewriter likely_assumer(void);
Rewriter hint_remover(void);
Rewriter promise_remover(void);
Pass remove_hints;

// loops/unroll_loops.c: whether `copies` of a loop's body are few enough operations to be worth
// having.
bool is_light(const Stmt *loop, int64_t copies);

// How many iterations an innermost loop may run without polling.
enum { LONGEST_UNPOLLED_LOOP = 1 << 18 };
