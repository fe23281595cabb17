#include "lower/definitions/translate.h"

#include <string.h>

#include "arith/build.h"
#include "arith/solve.h"
#include "base/stack.h"
#include "lang/contextual.h"
#include "lang/extern.h"
#include "lower/definitions/coordinates.h"
#include "lower/definitions/sample.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

// One use of a definition: the int32 values of its Vars, and what its terms have become.
typedef struct Frame {
    const Stage *stage;
    const Expr *vars, *rvars;
    bool is_unchecked;
    Map done;
    Expr choice; // NULL where a gather is its last value.
} Frame;

typedef struct Translation {
    Rewriter bounder; // See `bound_elements`.
    Lowering *lw;
    Frame given, checked;
    Map peeked;
    Map inlined; // Each Func's frame, by the ELEMENT that it stands for.
} Translation;

static Expr translate(Lowering *lw, Frame *frame, const Term *term, bool is_strict);

bool is_inlined(const Lowering *lw, const Func *func) {
    return func && !func->output_buffers.count && func->stages.count == 1 &&
           !func_is_extern(func) && func->computed_at.kind == LEVEL_INLINE &&
           !lw->options->ignores_schedule;
}

// A handle's `parameter` numbers the Funcs and then the parameters.
Array *array_read_by(const Lowering *lw, Expr element) {
    int number = element->args[0]->symbol->parameter, funcs = lw->snapshot->funcs.count;
    return number < funcs ? &lw->funcs[number] : &lw->images[number - funcs];
}

int slot_read_by(Expr element) {
    return element->args[0]->symbol->dimension;
}

Expr element_at(const Array *array, int slot, const Expr *coordinates) {
    Expr args[1 + MAX_DIMENSIONS] = {array->handles.items[slot]};
    for (int d = 0; d < array->rank; d++)
        args[1 + d] = coordinates[d];
    return make(OP_ELEMENT, args[0]->symbol->element, 1 + array->rank, args);
}

static Interval value_bounds(Translation *self, Array *array, int slot) {
    if (!array->value_bounds)
        array->value_bounds = NEW_ARRAY(self->lw->arena, Interval, array->handles.count);
    if (!array->value_bounds[slot].min) {
        Expr value = array->definitions.items[0]->values.items[slot];
        if (is_from_index(value)) value = value->args[0]; // Which is checked to fit.
        Scope everywhere = scope_new(PLACEHOLDER_DEPTH);
        array->value_bounds[slot] = interval_of(&everywhere, rewrite(&self->bounder, value));
    }
    return array->value_bounds[slot];
}

static bool is_clamp(Expr e) {
    return (e->op == OP_MAX && e->args[0]->op == OP_MIN) ||
           (e->op == OP_MIN && e->args[0]->op == OP_MAX);
}

bool has_one_formula(const Func *func) {
    return func->stages.count == 1 && !func_is_extern(func) && !may_keep_old_values(func);
}

// A coordinate may be bounded only because a Func's values are. Stating that as a clamp shows it to
// interval analysis, and keeps it true where a tail reads elements that were never computed.
static Expr bound_elements(Rewriter *rewriter, Expr e) {
    if (!(e->flags & READS_MEMORY) || is_clamp(e) || e->op == OP_SAMPLE) return e;
    if (e->op != OP_ELEMENT) return rewrite_operands(rewriter, e);
    Translation *self = (Translation *)rewriter;
    Array *array = array_read_by(self->lw, e);
    if (!array->func || !has_one_formula(array->func) || is_bool(e->type)) return e;
    Interval bounds = value_bounds(self, array, slot_read_by(e));
    bool is_real = is_float(e->type);
    if (is_real && !is_value(bounds.wild, 0)) return e;
    if (is_real || !is_extreme(bounds.max)) e = minimum(e, cast(e->type, bounds.max));
    return is_real || !is_extreme(bounds.min) ? maximum(e, cast(e->type, bounds.min)) : e;
}

static Expr coordinate_from(Lowering *lw, Expr e) {
    return as_coordinate(lw, rewrite(&lw->translation->bounder, with_inner_coordinates(lw, e)));
}

static Frame new_frame(const Stage *stage, const Expr *vars, const Expr *rvars) {
    return (Frame){stage, vars, rvars, .done = {.arena = scratch_arena()}};
}

// Calls with equal coordinates share one frame, so an inlined stencil of stencils grows with the
// number of distinct points and not with the number of paths to them.
static Expr inline_call(Lowering *lw, const Array *array, int slot, Expr *args) {
    for (int d = 0; d < array->rank; d++)
        if (!(args[d]->flags & READS_MEMORY)) args[d] = cast(INT(32), coordinate_from(lw, args[d]));
    Expr call = element_at(array, 0, args);
    Frame *frame = map_get(&lw->translation->inlined, KEY(call));
    if (!frame) {
        frame = NEW(scratch_arena(), Frame);
        *frame = new_frame(array->func->stages.items[0], call->args + 1, NULL);
        map_put(&lw->translation->inlined, KEY(call), frame);
    }
    Expr value = translate(lw, frame, frame->stage->values.items[slot], false);
    // The hint keeps it from becoming part of a coordinate's arithmetic, which must not wrap.
    bool may_wrap = is_cautious(lw, WRAP_VALUES) && same_type(value->type, INT(32));
    return may_wrap ? unary(OP_STRICT, value) : value;
}

Expr translate_read(Lowering *lw, const Term *term, Expr *args) {
    bool is_func = term->op == OP_CALL_FUNC;
    const Array *array =
        is_func ? &lw->funcs[term->func->object.index] : &lw->images[term->parameter->object.index];
    int slot = is_func ? term->slot : 0;
    if (is_inlined(lw, array->func)) return inline_call(lw, array, slot, args);
    for (int d = 0; d < array->rank; d++)
        args[d] = coordinate_from(lw, args[d]);
    return element_at(array, slot, args);
}

static Expr translate_call(Lowering *lw, Frame *frame, const Term *term, bool is_strict) {
    Expr args[MAX_DIMENSIONS];
    for (int d = 0; d < term->count; d++)
        args[d] = translate(lw, frame, term->args[d], is_strict);
    return translate_read(lw, term, args);
}

static Expr translate_sample(Lowering *lw, Frame *frame, const Term *term, bool is_strict) {
    Sample sample = sample_of(term);
    SampleOperands operands = {sample, frame->stage, is_strict,
                               .border = translate(lw, frame, sample.border, is_strict)};
    for (int d = 0; d < sample.texel->count; d++) {
        const Term *coordinate =
            d < sample.axis_count ? sample.axes[d].coordinate : sample.texel->args[d];
        operands.coordinates[d] =
            with_inner_coordinates(lw, translate(lw, frame, coordinate, is_strict));
    }
    return expand_sample(lw, &operands);
}

static Expr translate_report(Lowering *lw, Frame *frame, const Term *term, bool is_strict) {
    Expr value = translate(lw, frame, term->args[0], is_strict);
    Expr condition = translate(lw, frame, term->args[1], is_strict);
    Check check =
        term->op == OP_PRINT
            ? new_check(lw, condition, ERROR_NONE, "")
            : new_check(lw, invert(condition), ERROR_PARAM, "A requirement in %s failed: ",
                        frame->stage ? frame->stage->func->name : "a bound");
    for (int i = 2; i < term->count; i++) {
        if (term->args[i]->op == OP_STRING)
            extend_message(lw, &check, "%s", term->args[i]->text);
        else
            extend_message(lw, &check, "%e", translate(lw, frame, term->args[i], is_strict));
    }
    return report_if(lw, check, value);
}

static Expr translate_gather(Lowering *lw, Frame *frame, const Term *term, bool is_strict) {
    Expr e = translate(lw, frame, term->args[term->count - 1], is_strict);
    for (int i = term->count - 2; frame->choice && i >= 0; i--)
        e = choose(equal(frame->choice, int_like(frame->choice, i)),
                   translate(lw, frame, term->args[i], is_strict), e);
    return e;
}

static Expr translate_var(const Frame *frame, const Term *var) {
    for (int d = 0; frame->stage && d < frame->stage->args.count; d++) {
        const Term *arg = frame->stage->args.items[d];
        if (arg->op == OP_VAR && strcmp(arg->text, var->text) == 0) return frame->vars[d];
    }
    UNREACHABLE();
}

static Expr translate_argument(Lowering *lw, const Frame *frame, const Term *term) {
    int parameter = term->parameter->object.index;
    if (term->op == OP_PARAM)
        return (frame->is_unchecked ? lw->given : lw->checked)[parameter].value;
    ArgumentField field = term->op == OP_BUFFER_MIN      ? FIELD_MIN
                          : term->op == OP_BUFFER_EXTENT ? FIELD_EXTENT
                                                         : FIELD_STRIDE;
    return cast(INT(32), shape_field(lw, parameter, term->slot, field, !frame->is_unchecked));
}

// A promise is about values that matter. Loops may also compute others, from elements that were
// never computed or from clamped reads.
static bool may_be_broken(const Lowering *lw, const Term *promise) {
    int doubtful = MENTIONS_FUNC | (is_cautious(lw, CLAMP_READS) ? MENTIONS_IMAGE : 0);
    return !is_float(promise->type) && (promise->args[0]->mentions & doubtful);
}

// Under fast_math, each strict operation is wrapped so that `relax_floats` leaves it alone.
static Expr translate_operation(Lowering *lw, Frame *frame, const Term *term, bool is_strict) {
    if (term->op == OP_STRICT) return translate(lw, frame, term->args[0], wants_fast_math(lw));
    Expr args[3] = {0};
    ENSURE(op_is(term->op, OP_IS_PURE) && term->count <= COUNT_OF(args));
    for (int i = 0; i < term->count; i++)
        args[i] = translate(lw, frame, term->args[i], is_strict);
    if (term->op == OP_PROMISE && may_be_broken(lw, term)) return clamp(args[0], args[1], args[2]);
    Expr e = frame->is_unchecked ? make(term->op, term->type, term->count, args)
                                 : make_on_coordinates(lw, term->op, term->type, term->count, args);
    bool needs_mark = is_strict && frame->stage && is_float(e->type) && e->op == term->op;
    return needs_mark ? unary(OP_STRICT, e) : e;
}

static Expr translate_expectation(Lowering *lw, const Term *condition) {
    Expr e = translate_checked(lw, condition);
    if (is_cautious(lw, ANY_SUMS) || is_const(e)) return e;
    FOR_EACH (earlier, lw->expected)
        if (*earlier == e) return bool_constant(lw->graph, true);
    PUSH(lw->arena, lw->expected, e);
    return bool_constant(lw->graph, true);
}

// What a sum needs must not depend on its tiles. Taken whole, a place keeps what `32 * t + r`
// would lose: that `select(place < 9, place / 2, 0)` is at most 4.
static Expr translate_place(Lowering *lw, Frame *frame, const Term *term, bool is_strict) {
    Expr place = translate(lw, frame, term->args[0], is_strict);
    if (!lw->options->ignores_schedule) return place;
    return cast(INT(32), unary(OP_PLACE, as_coordinate(lw, place)));
}

static Expr translate_anew(Lowering *lw, Frame *frame, const Term *term, bool is_strict) {
    switch (term->op) {
    case OP_CONST: return constant(lw->graph, term->type, term->bits);
    case OP_UNDEF: return constant(lw->graph, term->type, 0);
    case OP_MEMOIZE_TAG: return translate(lw, frame, term->args[0], is_strict);
    case OP_EXPECT: return translate_expectation(lw, term->args[0]);
    case OP_PLACE: return translate_place(lw, frame, term, is_strict);
    case OP_GATHER: return translate_gather(lw, frame, term, is_strict);
    case OP_VAR: return translate_var(frame, term);
    case OP_RVAR: return frame->rvars[term->slot];
    case OP_PARAM:
    case OP_BUFFER_MIN:
    case OP_BUFFER_EXTENT:
    case OP_BUFFER_STRIDE: return translate_argument(lw, frame, term);
    case OP_CALL_FUNC:
    case OP_CALL_IMAGE: return translate_call(lw, frame, term, is_strict);
    case OP_SAMPLE: return translate_sample(lw, frame, term, is_strict);
    case OP_PRINT:
    case OP_REQUIRE: return translate_report(lw, frame, term, is_strict);
    default: return translate_operation(lw, frame, term, is_strict);
    }
}

static Expr answer(Lowering *lw, const char *name, int number) {
    Symbol symbol = {SYMBOL_ARGUMENT, name, .parameter = lw->snapshot->parameters.count + number};
    return symbol_new(lw->graph, INT(32), symbol, facts_of_type(INT(32)));
}

// The clamp changes nothing, unless another thread changes the image.
static Expr as_peeked(Lowering *lw, const Term *term, Expr e) {
    const Snapshot *snapshot = lw->snapshot;
    for (int i = 0; term->mentions == MENTIONS_IMAGE && i < snapshot->peeks.count; i++) {
        if (snapshot->peeks.items[i] != term) continue;
        Expr bounded = map_get(&lw->translation->peeked, KEY(term));
        if (bounded) return bounded;
        const Term *read = term->op == OP_CAST ? term->args[0] : term;
        Peek peek = {read->parameter->object.index, snapshot->answer_count - 2 * (i + 1),
                     bool_constant(lw->graph, true), index_constant(lw->graph, 0)};
        for (int d = 0; d < read->count; d++) {
            Axis axis = lw->given[peek.parameter].axes[d];
            Expr place = sub(cast(INDEX, translate_given(lw, read->args[d])), axis.min);
            peek.is_inside = both(
                peek.is_inside, both(at_most(int_like(place, 0), place), less(place, axis.extent)));
            peek.offset = add(peek.offset, mul(place, axis.stride));
        }
        if (lw->options->ignores_schedule) PUSH(lw->arena, lw->program->peeks, peek);
        bounded = clamp(e, answer(lw, "least", peek.first_answer),
                        answer(lw, "greatest", peek.first_answer + 1));
        map_put(&lw->translation->peeked, KEY(term), bounded);
        return bounded;
    }
    return e;
}

static Expr translate(Lowering *lw, Frame *frame, const Term *term, bool is_strict) {
    if (term->count == 0 && term->op != OP_CALL_IMAGE)
        return translate_anew(lw, frame, term, is_strict);
    uint64_t key = KEY(term) | is_strict;
    Expr e = map_get(&frame->done, key);
    if (e) return e;
    take_step();
    e = as_peeked(lw, term, translate_anew(lw, frame, term, is_strict));
    map_put(&frame->done, key, e);
    return e;
}

void begin_translation(Lowering *lw) {
    Translation *self = lw->translation = NEW(lw->arena, Translation);
    Map empty = {.arena = scratch_arena()};
    Frame frame = new_frame(NULL, NULL, NULL);
    *self = (Translation){{bound_elements, empty}, lw, frame, frame, empty, empty};
    self->given.is_unchecked = true;
    begin_coordinates(lw);
}

Expr translate_given(Lowering *lw, const Term *term) {
    return translate(lw, &lw->translation->given, term, false);
}

Expr translate_checked(Lowering *lw, const Term *term) {
    return translate(lw, &lw->translation->checked, term, false);
}

Expr translate_index(Lowering *lw, const Term *term) {
    return term ? as_coordinate(lw, translate_checked(lw, term)) : NULL;
}

// What is undefined keeps the value that it has.
static Expr translate_value(Lowering *lw, Frame *frame, const Definition *definition,
                            const Term *term) {
    if (!may_be_undefined(term) || frame->stage->index > 0)
        return translate(lw, frame, term, false);
    Expr old =
        element_at(definition->array, definition->values.count, definition->coordinates.items);
    if (term->op == OP_UNDEF) return old;
    return choose(translate(lw, frame, term->args[0], false),
                  translate(lw, frame, term->args[1], false), old);
}

void translate_definition(Lowering *lw, Definition *definition) {
    const Stage *stage = definition->stage;
    Expr *variables = NEW_ARRAY(lw->arena, Expr, definition->variables.count);
    for (int i = 0; i < definition->variables.count; i++)
        if (definition->variables.items[i])
            variables[i] = cast(INT(32), definition->variables.items[i]);
    Frame frame = new_frame(stage, variables, variables + stage->args.count);
    frame.choice = definition->choice;

    note_indices_in(lw, &definition->must_fit);
    FOR_EACH (arg, stage->args) {
        Expr coordinate = coordinate_from(lw, translate(lw, &frame, *arg, false));
        PUSH(lw->arena, definition->coordinates, coordinate);
    }
    TermList values = func_is_extern(stage->func) ? extern_operands(stage->func) : stage->values;
    FOR_EACH (term, values) {
        Expr value = translate_value(lw, &frame, definition, *term);
        PUSH(lw->arena, definition->values, value);
    }
    if (stage->predicate)
        split_conjunction(translate(lw, &frame, stage->predicate, false), &definition->conditions);
}
