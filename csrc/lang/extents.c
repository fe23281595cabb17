// Follows each Var into the coordinates that move with it one for one, and on through the Funcs
// that it calls, down to the images.
#include "lang/extents.h"

#include "lang/func.h"
#include "lang/parameter.h"
#include "lang/sample.h"

typedef uint32_t Dimensions; // A set of those of the Func being defined.

typedef struct Tracer {
    const Stage *stage;
    ExtentSources *found;
    const Map *earlier;
    Map followed; // From a term to the Dimensions that it moves with, unless there are none.
} Tracer;

static Dimensions followed_by(const Tracer *tracer, const Term *term) {
    return (Dimensions)(uintptr_t)map_get(&tracer->followed, KEY(term));
}

// Offsets, reflections and boundary conditions keep a coordinate in step with a Var. Scaling it
// does not, and nor does adding the Var twice.
static Dimensions follows(const Tracer *tracer, const Term *term) {
    Term *const *args = term->args;
    switch (term->op) {
    case OP_VAR: return 1U << bare_var_position(tracer->stage->args, term->text);
    case OP_ADD:
    case OP_SUB: return followed_by(tracer, args[0]) ^ followed_by(tracer, args[1]);
    case OP_MIN:
    case OP_MAX: return followed_by(tracer, args[0]) | followed_by(tracer, args[1]);
    case OP_SELECT: return followed_by(tracer, args[1]) | followed_by(tracer, args[2]);
    case OP_MOD: return args[1]->op == OP_CONST ? 0 : followed_by(tracer, args[0]);
    case OP_CAST:
    case OP_NEG:
    case OP_ABS:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_TRUNC: return followed_by(tracer, args[0]);
    default: return op_is(term->op, OP_IS_HINT) ? followed_by(tracer, args[0]) : 0;
    }
}

static void add_source(ExtentSources *sources, ExtentSource added) {
    FOR_EACH (source, *sources)
        if (source->image == added.image && source->dimension == added.dimension &&
            source->extent == added.extent) {
            source->is_exact |= added.is_exact;
            source->overhangs |= added.overhangs;
            return;
        }
    PUSH(scratch_arena(), *sources, added);
}

// As a boundary condition's coordinates are.
static bool is_confined(const Term *coordinate) {
    Op op = coordinate->op;
    return op == OP_MIN || op == OP_MAX || op == OP_MOD || op == OP_SELECT;
}

static void note_coordinate(Tracer *tracer, const Term *call, int position,
                            const Term *coordinate) {
    ExtentSource own = {.image = call->parameter, .dimension = position, .is_exact = true};
    ExtentSources sources = {&own, 1, 0};
    if (call->op == OP_CALL_FUNC) {
        const ExtentSources *callee = map_get(tracer->earlier, KEY(call->func));
        if (!callee) return;
        sources = callee[position];
    }
    Dimensions dimensions = followed_by(tracer, coordinate);
    for (int d = 0; dimensions >> d; d++)
        for (int i = 0; dimensions >> d & 1 && i < sources.count; i++) {
            ExtentSource source = sources.items[i];
            if (coordinate->op != OP_VAR) {
                source.overhangs =
                    (source.overhangs || source.is_exact) && !is_confined(coordinate);
                source.is_exact = false;
            }
            add_source(&tracer->found[d], source);
        }
}

static void trace_stage(Tracer *tracer) {
    TermList terms = terms_under(stage_terms(tracer->stage), MENTIONS_VAR);
    FOR_EACH (item, terms) {
        const Term *term = *item;
        uintptr_t dimensions = follows(tracer, term);
        if (dimensions) map_put(&tracer->followed, KEY(term), (void *)dimensions);
        if (term->op == OP_CALL_FUNC || term->op == OP_CALL_IMAGE)
            for (int i = 0; i < term->count; i++)
                note_coordinate(tracer, term, i, term->args[i]);
        if (term->op != OP_SAMPLE) continue;
        Sample sample = sample_of(term);
        for (int i = 0; i < sample.axis_count; i++)
            note_coordinate(tracer, sample.texel, i, sample.axes[i].coordinate);
    }
}

static ExtentSource source_of_term(Term *extent) {
    if (extent->op != OP_BUFFER_EXTENT) return (ExtentSource){.extent = extent};
    return (ExtentSource){.image = extent->parameter, .dimension = extent->slot};
}

static ExtentSources *sources_of(const Func *func, const Map *earlier) {
    ExtentSources *found = NEW_ARRAY(scratch_arena(), ExtentSources, func->rank + 1);
    FOR_EACH (given, func->given_extents)
        if (!found[given->dimension].count)
            add_source(&found[given->dimension], source_of_term(given->extent));
    for (int i = 0; !func->given_extents.count && i < func->stages.count; i++)
        trace_stage(&(Tracer){func->stages.items[i], found, earlier, {.arena = scratch_arena()}});
    return found;
}

Map find_extent_sources(FuncList funcs) {
    Map sources = {.arena = scratch_arena()};
    FOR_EACH (func, funcs)
        map_put(&sources, KEY(*func), sources_of(*func, &sources));
    return sources;
}

static void give_extent(Func *func, int dimension, Term *extent) {
    if (!extent || extent->mentions) return;
    GivenExtent given = {dimension, object_hold(func, term_settled(extent))};
    PUSH(object_arena(func), func->given_extents, given);
}

static Term *term_of_source(ExtentSource source) {
    return source.image ? buffer_field(source.image, OP_BUFFER_EXTENT, source.dimension)
                        : source.extent;
}

void func_take_extents_from(Func *gradient, Object *subject, const Map *found, TermList otherwise) {
    const ExtentSources *sources = map_get(found, KEY(subject));
    for (int d = 0; d < gradient->rank; d++) {
        if (!sources)
            give_extent(gradient, d, buffer_field((Parameter *)subject, OP_BUFFER_EXTENT, d));
        for (int i = 0; sources && i < sources[d].count; i++)
            give_extent(gradient, d, term_of_source(sources[d].items[i]));
        give_extent(gradient, d, otherwise.items[d]);
    }
}
