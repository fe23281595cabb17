// Boundary conditions. Each coordinate is the `likely` original inside the bounds and a clamped
// replacement outside, so that intervals bound it and loop partitioning removes it from the
// interior.
#include "lang/boundary.h"

#include "lang/func.h"
#include "lang/names.h"
#include "lang/parameter.h"
#include "lang/typing.h"

static const char *const names[] = {
    [BOUNDARY_CONSTANT_EXTERIOR] = "constant_exterior", [BOUNDARY_REPEAT_EDGE] = "repeat_edge",
    [BOUNDARY_REPEAT_IMAGE] = "repeat_image",           [BOUNDARY_MIRROR_IMAGE] = "mirror_image",
    [BOUNDARY_MIRROR_INTERIOR] = "mirror_interior",
};

static const Wrapping wrappings[] = {
    [BOUNDARY_REPEAT_IMAGE] = WRAP_REPEAT,
    [BOUNDARY_MIRROR_IMAGE] = WRAP_MIRROR,
    [BOUNDARY_MIRROR_INTERIOR] = WRAP_MIRROR_INTERIOR,
};

// One dimension. `min` is NULL if it is unbounded.
typedef struct Edges {
    Term *var, *min, *extent, *max;
} Edges;

static Term *is_outside(const Edges *edges) {
    return term_binary(OP_OR, term_binary(OP_LT, edges->var, edges->min),
                       term_binary(OP_LT, edges->max, edges->var));
}

// How far past the min a point outside is read.
static Term *wrapped_offset(Boundary kind, const Edges *edges) {
    Term *offset = term_binary(OP_SUB, edges->var, edges->min);
    if (kind == BOUNDARY_REPEAT_IMAGE) return term_binary(OP_MOD, offset, edges->extent);
    // Twice the extent may not fit in an int32, so every other copy is reversed instead. A single
    // point has a length of 0 without its edges, and anything modulo 0 is 0.
    bool has_edges = kind == BOUNDARY_MIRROR_IMAGE;
    Term *last = term_binary_with(OP_SUB, edges->extent, 1);
    Term *length = has_edges ? edges->extent : last;
    Term *phase = term_binary(OP_MOD, offset, length);
    Term *parity = term_binary_with(OP_MOD, term_binary(OP_DIV, offset, length), 2);
    return term_choice(term_binary_with(OP_EQ, parity, 0), phase, term_binary(OP_SUB, last, phase));
}

// A reflection is no further inside an edge than its point is outside. Saying so lets a tile need
// only its own neighbourhood of the source, and not all of it.
static Term *near_its_point(const Edges *edges, Term *reflection) {
    Term *last = term_binary_with(OP_SUB, edges->extent, 1);
    Term *low = term_clamp(edges->var, term_binary(OP_SUB, edges->min, last), edges->min);
    Term *before = term_binary(OP_SUB, edges->min, low);
    Term *after = term_binary(OP_SUB, term_binary(OP_MAX, edges->var, edges->max), edges->max);
    Term *least = term_binary(OP_SUB, edges->max, term_binary(OP_MIN, after, last));
    Term *greatest = term_binary(OP_ADD, edges->min, before);
    return term_node(OP_PROMISE, INT(32),
                     TERMS(reflection, term_binary(OP_MIN, edges->var, least),
                           term_binary(OP_MAX, edges->var, greatest)));
}

static Term *coordinate(Boundary kind, const Edges *edges) {
    if (!edges->min) return edges->var;
    Term *inside = term_clamp(term_unary(OP_LIKELY, edges->var), edges->min, edges->max);
    if (kind == BOUNDARY_REPEAT_EDGE || kind == BOUNDARY_CONSTANT_EXTERIOR) return inside;
    Term *outside = term_binary(OP_ADD, edges->min, wrapped_offset(kind, edges));
    if (kind != BOUNDARY_REPEAT_IMAGE) outside = near_its_point(edges, outside);
    return term_choice(is_outside(edges), term_clamp(outside, edges->min, edges->max),
                       term_unary(OP_LIKELY, inside));
}

static Term *bound_term(Term *term, const char *user) {
    expect_operand(is_integer(term->type), user, "integer bounds", term);
    return term_cast(INT(32), term);
}

static Edges edges_of(Object *source, const TermList *bounds, int dimension, const char *user) {
    Edges edges = {0};
    edges.var = source->kind == OBJECT_FUNC
                    ? ((Func *)source)->stages.items[0]->args.items[dimension]
                    : term_var(implicit_name(dimension));
    if (!bounds) {
        edges.min = buffer_field((Parameter *)source, OP_BUFFER_MIN, dimension);
        edges.extent = buffer_field((Parameter *)source, OP_BUFFER_EXTENT, dimension);
    } else if (2 * dimension < bounds->count) {
        edges.min = bounds->items[2 * dimension];
        edges.extent = bounds->items[2 * dimension + 1];
    }
    if (!edges.min != !edges.extent)
        fail(ERROR_VALUE, "%s of %s needs both a min and an extent in dimension %d, or neither.",
             user, source_name(source), dimension);
    if (!edges.min) return edges;
    edges.min = bound_term(edges.min, user);
    edges.extent = bound_term(edges.extent, user);
    edges.max = term_binary_with(OP_SUB, term_binary(OP_ADD, edges.min, edges.extent), 1);
    return edges;
}

static void check_source(Object *source, const TermList *bounds, const char *user) {
    if (source->kind == OBJECT_FUNC) {
        func_check_defined((Func *)source, ERROR_HALIDE, "put a boundary condition on");
        if (!bounds)
            fail(ERROR_TYPE,
                 "%s of the Func %s needs bounds: an image that has them, as in bounds=image, or a "
                 "list of (min, extent).",
                 user, source_name(source));
    }
    if (bounds && bounds->count > 2 * source_rank(source))
        fail(ERROR_VALUE, "%s was given %d bounds, but %s has %d dimensions.", user,
             bounds->count / 2, source_name(source), source_rank(source));
}

// A whole float, such as 0.0, serves for integers.
static Term *exterior_for(Object *source, Type type, Term *exterior) {
    if (!is_integer(type) || !is_float(exterior->type)) return exterior;
    Bits bits;
    if (!term_fits(exterior, type, &bits))
        fail(ERROR_HALIDE, "%s holds %s, so its exterior cannot be %s. Cast one of them.",
             source_name(source), type_name(type), term_brief(exterior));
    return term_constant(type, bits);
}

Func *boundary_condition(Boundary kind, Object *source, const TermList *bounds, TermList exterior) {
    const char *user = names[kind];
    check_source(source, bounds, user);
    TermList vars = {0}, coordinates = {0};
    Term *outside = NULL;
    for (int i = 0; i < source_rank(source); i++) {
        Edges edges = edges_of(source, bounds, i, user);
        PUSH(scratch_arena(), vars, edges.var);
        PUSH(scratch_arena(), coordinates, coordinate(kind, &edges));
        if (edges.min && kind == BOUNDARY_CONSTANT_EXTERIOR)
            outside =
                outside ? term_binary(OP_OR, outside, is_outside(&edges)) : is_outside(&edges);
    }
    TermList values = source_call(source, coordinates);
    if (kind == BOUNDARY_CONSTANT_EXTERIOR && exterior.count != values.count)
        fail(ERROR_HALIDE, "%s has %d values at each point, but its exterior has %d.",
             source_name(source), values.count, exterior.count);
    for (int i = 0; outside && i < values.count; i++)
        values.items[i] = term_select(
            TERMS(outside, exterior_for(source, values.items[i]->type, exterior.items[i]),
                  term_unary(OP_LIKELY, values.items[i])));
    Func *func = func_new(user);
    func_define(func, vars, values);
    if (!bounds) func->wrapping = wrappings[kind];
    return func;
}
