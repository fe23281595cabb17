// What the scheduler's passes share. planner.c lists them.
//
// The pipeline is translated by the compiler's own front end, first with every Func stored, to
// choose what to inline, and then as it will be compiled, to choose loops and placement. Sizes are
// numbers, from the request's arguments. Costs are in cycles of one core.
#pragma once

#include <math.h>

#include "arith/range.h"
#include "autosched/coefficients.h"
#include "autosched/plan.h"
#include "lower/model.h"

enum { MAX_VARIABLES = 2 * MAX_DIMENSIONS };
enum { NONE = -1 };               // For a dimension or a variable.
enum { CHANNELS = FEW_CHANNELS }; // A dimension this short is unrolled, and never tiled.
enum { MOST_COPIES = 9 };         // Of a body, that unrolling short dimensions may make.
enum { SQUARE = 8 };              // The side of what is transposed at once.
enum { UNROLLED_SIZE = 400 };     // Nodes of code that unrolling RVars may make.
// Work-items that run in step, and that keep a large device busy.
enum { WARP = 32, BUSY_ITEMS = 1 << 16 };

typedef struct Span {
    double min, max;
} Span;

// Which dimensions are dense in storage. An image with interleaved channels has them `packed`
// inside its `innermost` long dimension, and a vector may then hold all the channels of a few
// pixels.
typedef struct Layout {
    int innermost, packed; // Either may be NONE.
} Layout;

typedef struct Source Source;
typedef struct Sweep Sweep;
typedef struct Site Site;

// A coordinate, as a sum of multiples of the variables and something in `offsets`.
typedef struct Affine {
    int dimension;
    double *slopes;
    Span offsets;
} Affine;

// All that one sweep reads of one source.
typedef struct Edge {
    Sweep *reader;
    Source *source;
    VECTOR(Affine) coordinates;
    unsigned varying; // Dimensions in which an argument may change what a tile of the reader needs.
    unsigned
        oscillating; // Those in which what it reads moves back and forth, so that nothing slides.
    double bounding; // The cost of finding the bounds of what it reads.
} Edge;

typedef VECTOR(Edge *) EdgeList;
typedef VECTOR(Sweep *) SweepList;

// Where the loops over RVars that must keep their order go.
typedef enum Reducing { INSIDE_BLOCK, AROUND_ROW, AROUND_TILE } Reducing;

// Who counts a scatter's bins in local memory, on a GPU.
typedef enum Tallying { IN_PLACE, BY_ITEM, BY_GROUP } Tallying;

// A stage that has loops.
struct Sweep {
    Source *source;
    Definition *definition;
    Freedom freedom;
    int count;         // Of variables. Those that it lacks span one point.
    Span *whole;       // What they range over.
    unsigned parallel; // The variables that may be split, reordered and run side by side.
    unsigned ordered;  // The others, which keep their order.
    int planes;        // NONE, or a variable that is unrolled as if it were short: see `Strategy`.
    EdgeList edges;

    // layouts.c
    int lanes;      // The variable that is vectorized, or NONE...
    int channels;   // ...and a short one, all of which is vectorized inside it, or NONE.
    int first_step; // The RVar that goes inside the others, or NONE if they keep their order.

    // inlining.c
    struct Meter *meter;

    // bodies.c
    int register_width, width; // In lanes: the fewest that waste nothing, and the best.
    int block[MAX_VARIABLES];  // How many copies of the body each variable is unrolled into.
    int rows;                  // The variable that is cut into strips, or NONE.
    int jam;                   // How many rows are best computed together...
    double jam_share;          // ...and how much of a point's cost is then left.
    int period;                // With which coordinates are divided along the lanes...
    int row_period;            // ...and an output's along the rows that it takes together.
    int size, bulk;            // Of one point's code: see `Trial`.
    Reducing reducing;
    bool rounds_up;         // It is an update, whose last vector in each row may overrun.
    bool has_narrow_access; // To elements of 8 or 16 bits.
    bool needs_slivers;     // Whole vectors at the ends of its rows would cost too much.
    bool is_product;        // It is one, or consumes one's sums.
    bool is_stacked;        // It is a short sum, with several rows in a block.
    // Of one point: as above, with nothing unrolled, and with no vectors.
    double cost, rolled_cost, scalar_cost;
    double row_cost; // Of what is lifted out of the innermost loop.
    double wait;     // Of each step of its RVars, for the one before.

    // bodies.c, on a GPU
    int layers;     // A third variable that a work-item may span, or NONE.
    bool is_narrow; // No value has more than 16 bits.
    bool gathers;
    bool ends_short; // Its predicate leaves out some of its points, most often the last.

    // placement.c and kernels.c
    double kernel_cost;
    const struct Trial *items[5][5]; // A work-item's body, by the logarithms of its lanes and rows.
    PlannedLoops loops;
    double tasks;
    Site *innermost;
};

// One place where a Func is read.
typedef struct Use {
    Sweep *reader;
    Expr element;
    double cost; // Of loading it, for each of the reader's blocks.
} Use;

// A Func or an input image.
struct Source {
    Array *array;
    int index; // Funcs, then images.
    int rank, bytes;
    Role role;
    bool is_extern;
    bool is_pinned;          // Something else sees its memory, so it stays at the root, as it is.
    const HlcBuffer *buffer; // For an image or an output...
    KnownShape known;        // ...and what the code will be told of it.
    Span *region;            // All that is needed of it.
    Span *utmost;            // Likewise, whatever the arguments are. Only for Funcs, on a GPU.
    SweepList sweeps;
    EdgeList readers;
    int possible_readers; // In any variant.

    // given.c
    bool must_be_stored, must_be_inlined;
    bool leads; // Another stage shares its loops.

    // exposure.c
    unsigned exposed;   // Dimensions whose extent decides how much input is needed.
    unsigned tabular;   // Those that would, if an input were smaller than its constant clamp.
    bool is_positional; // Its values are coordinates, whose bounds are lost if it is stored.
    bool has_effect;    // It or a producer prints or requires.

    // layouts.c
    int input_axis;    // The dimension along which its inputs are dense, or NONE...
    double input_size; // ...and the elements of the image that it comes from.
    int lanes;
    Layout layout;

    // inlining.c
    VECTOR(Use) uses;
    ExprList calls; // Its distinct ELEMENTs in readers that are unrolled, before they are.
    double lookups; // How often its values are the indices of a table.
    bool is_stored;
    double advantage;  // Of storing it, if its buffer stays in a cache.
    bool keeps_loops;  // It keeps the loops that it has.
    bool is_pointwise; // One pure stage reads it, at one point for each of its own.
    Tallying tallying;

    // placement.c and kernels.c
    int alignment;           // That its vectors want, in local memory.
    double upstream;         // The cost of what is likely to be fused into it.
    double dearest_producer; // The cost of its dearest producer or input.
    Site *site;              // NULL at the root.
    unsigned varying;        // Dimensions in which its tile there has no fixed size.
    MemoryType memory;
    bool slides;
    bool oscillates; // It is computed for each row, over a window that moves back and forth.
    bool is_in_step; // It slides, and is really computed one loop further in.
    Span **boxes;    // What is needed of it in one iteration of each site around it, by depth.
};

// A loop in which Funcs may be computed.
struct Site {
    Site *outer;
    Sweep *owner;
    int loop, depth;
    Span *variables;   // Of the owner, in one iteration.
    double iterations; // In the whole run.
    bool is_row, is_tile;
};

// What one candidate plan takes for granted.
typedef struct Strategy {
    bool packs;          // Channels may share a vector with pixels.
    bool is_plain;       // All that is read more than once is at the root.
    bool follows_inputs; // Funcs are vectorized as their inputs lie, whatever their readers want.
    bool unrolls;        // A dimension that a mux chooses by is unrolled, though it is not short.
    bool repeats_least;  // All that is used twice, and not sparsely, is stored: the code is small.
    int storing;         // A further turn of KNOB_STORING.
    bool *too_costly;    // NULL, or by Func: an earlier plan found it too dear to store.
} Strategy;

// One candidate plan, as it is made.
typedef struct Planner {
    Arena *arena;
    const Request *request;
    const Machine *machine;
    Strategy strategy;
    Snapshot *snapshot; // A copy, in which it marks what is stored.
    Lowering *lw;
    Rewriter *binder; // Replaces arguments by their values.
    Source *sources;
    int func_count, source_count;
    bool is_gpu, has_effects, may_rewrite;
    Map calls;   // Those of all the sources.
    double work; // Of all the stages' bodies, as inlining.c reckons it.
    double time; // Of the finished plan.
    SchedulePlan plan;
} Planner;

static inline double extent_of(Span span) {
    return fmax(span.max - span.min + 1, 1);
}
static inline bool has_bit(unsigned mask, int bit) {
    return bit >= 0 && (mask >> bit & 1);
}
static inline bool is_short_variable(const Sweep *sweep, int v) {
    return v == sweep->planes || extent_of(sweep->whole[v]) <= CHANNELS;
}
static inline bool is_vectorized(const Sweep *sweep, int v) {
    return v == sweep->lanes || v == sweep->channels;
}
static inline int power_of_two_below(double value) {
    return 1 << (int)floor(log2(fmin(fmax(value, 1), 1 << 30)));
}

// planner.c
// How far a knob is turned for a source, or for all of them if that is NULL; and 2 to that power.
int turn_of(const Planner *planner, const Source *source, Knob which);
double knob(const Planner *planner, const Source *source, Knob which);

// sources.c
// Describes the Funcs and images, with every Func stored.
void add_sources(Planner *planner);
// Starts again from those that `model` was given.
void copy_sources(Planner *planner, const Planner *model);
// Translates the pipeline anew, with the Funcs inlined that are not stored.
void inline_sources(Planner *planner);

// given.c
// Whether it reads a reduction at its own point and no other, as in `f[x, y] = hl.sum(...)`.
bool is_own_reduction(const Definition *reader, const Access *access);
void heed_directives(Planner *planner);
void record_additions(Planner *planner, const Source *source, PlannedFunc *func);

// footprints.c
Source *source_read_by(const Planner *planner, Expr element);
Source *source_of(const Planner *planner, const Array *array);
double volume_of(const Span *box, int count);
// Of the sweep's whole range in the variables whose bits are set.
double volume_along(const Sweep *sweep, unsigned variables);
double bytes_in(const Source *source, const Span *box);
// The numbers between which an integer expression lies while a sweep's variables range.
Span span_of(Planner *planner, Scope *scope, Expr e);
Scope scope_over(const Planner *planner, const Definition *definition, const Span *variables);
// To hold `other` too. A box that is NULL is empty.
void widen_box(Arena *arena, Span **box, const Span *other, int rank);
// Gives a stored Func its sweeps, once its region is known.
void add_sweeps(Planner *planner, Source *source);
// The ranges of a sweep's variables when `box` of its Func is computed.
Span *variables_for(Arena *arena, const Sweep *sweep, const Span *box);
// Whether it has RVars, and every step of them updates the same element.
bool accumulates(const Sweep *sweep);
// Whether data chooses the element that each step updates.
bool scatters(const Sweep *sweep);
// Whether it has RVars that step from element to element, in an order that matters.
bool scans(const Sweep *sweep);
// Whether every stage has a pure variable in this dimension.
bool is_pure_in(const Source *source, int d);
// Whether a bound or an update asks for all of a dimension, wherever the Func is computed.
bool is_computed_whole(const Source *source, int d);
// All that the reader's variables could be, in any call. Its reads share the work of bounding.
Scope utmost_scope(const Planner *planner, const Sweep *reader);
// By all that a coordinate could be in such a scope.
void widen_utmost(Source *source, Scope *scope, int d, Expr coordinate);
// Whether no arguments need more of a dimension than these do.
bool has_fixed_extent(const Source *source, int d);
// What the edge reads of its source while its reader's variables range so.
Span *footprint_of(Arena *arena, const Edge *edge, const Span *variables);
bool moves_with(const Edge *edge, int variable);
void find_footprints(Planner *planner);

// exposure.c
// A bit for each that `e` depends on.
unsigned variables_in(const Definition *definition, Expr e);
void find_exposure(Planner *planner);
// Whether it may be computed further along its lanes than is needed.
bool may_be_aligned(const Source *source);
// Whether computing a box around its uses has no effect that computing each alone would not.
bool may_be_boxed(const Source *source);

// layouts.c
// How a Func would best be stored, and the cost of computing it and loading it so.
typedef struct Storing {
    double cost;
    int lanes, packed;
    bool transposes; // It is transposed on the way to its readers.
} Storing;

void find_input_axes(Planner *planner);
Storing best_storing(Planner *planner, Source *source);
void lay_out(Planner *planner, Source *source, Storing storing);
// An image is transposed if that spares its readers enough gathers.
void consider_transposing(Planner *planner, Source *image);
// Of an image or an output: the long dimension with the least stride, or else the longest.
int densest_dimension(const Source *source);

// inlining.c
// Returns false if the plan must be begun again, with `repeats_least`.
bool choose_inlining(Planner *planner);
void find_region(Planner *planner, Source *source);
// Whether one pure stage reads it, and at one point for each of its own.
bool is_read_pointwise(const Source *source);
// What a finished plan shows would have been better inlined, by Func; or NULL if nothing would.
bool *find_costly_stores(Planner *planner);

// rewrites.c
typedef struct Product {
    int rows;           // The variable along which a block has rows. NONE if it is no product.
    const Array *panel; // What those rows share, unless the other operand is part of it.
} Product;

Product product_in(const Planner *planner, const Sweep *sweep);
void wrap_source(Planner *planner, const Source *source, Role role, bool is_twice);
// How many work-items share a row that is reduced and then read again.
int row_team(const Planner *planner, double length);
// Whether a group's work-items may share a scatter's first RVar, if they update atomically.
bool may_scatter_together(const Sweep *sweep);
// Of what one point of a scatter's pure dimensions updates, with its channels.
double bytes_of_bins(const Source *source);
void choose_tallying(const Planner *planner, Source *source);
void consider_rewrites(Planner *planner, Source *source);
// On a GPU, wraps the reductions that a finished plan has at the root, and says if there are any.
bool wrap_root_reductions(Planner *planner);
// Leaves those that must come before the others are chosen, and says which round is next.
void keep_urgent_rewrites(Planner *planner);

// bodies.c
void shape_bodies(Planner *planner);
// The variables that may be reordered, in the order of their strides. Returns how many there are.
int order_variables(const Sweep *sweep, int *order);
// Whether something stored is computed for each step of the RVars, over a neighbourhood.
bool has_producer_for_each_step(const Sweep *sweep);
// Whether it is computed a block at a time, in its consumer's innermost loop.
bool lives_in_registers(const Source *source);

// nests.c
// The variable that the innermost loop runs along, or NONE.
int column_variable(const Sweep *sweep);

// placement.c, and kernels.c for a GPU
void place_funcs(Planner *planner);
void place_kernels(Planner *planner);
