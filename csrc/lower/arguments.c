// The symbols for what the caller supplies.
//
// Each argument has two forms. The entry checks test the given one, of which only the type is
// known. Everything else uses the checked one, which has a Param's range as its facts, and is a
// buffer's constraint, or the constant that a requirement fixes, wherever there is one.

#include <math.h>

#include "arith/build.h"
#include "base/text.h"
#include "lower/definitions/translate.h"
#include "lower/passes.h"

const char *const field_names[] = {"", "min", "extent", "stride"};

static Expr *field_in(Axis *axis, ArgumentField field) {
    return field == FIELD_MIN ? &axis->min : field == FIELD_EXTENT ? &axis->extent : &axis->stride;
}

const Term *constraint_on(const Parameter *buffer, int dimension, ArgumentField field) {
    const Constraint *constraint = &buffer->constraints[dimension];
    if (field == FIELD_MIN) return constraint->min;
    return field == FIELD_EXTENT ? constraint->extent : constraint->stride;
}

static Expr shape_symbol(Lowering *lw, const Parameter *buffer, int dimension, ArgumentField field,
                         int64_t least) {
    Symbol symbol = {
        SYMBOL_ARGUMENT,
        arena_print(lw->arena, "%s.%s.%d", buffer->name, field_names[field], dimension),
        .parameter = buffer->object.index, .dimension = dimension, .field = field};
    Facts facts = facts_of_type(INDEX);
    if (field != FIELD_STRIDE) facts.range = (Range){least, INT32_MAX};
    const KnownShape *shapes = lw->options->shapes;
    KnownDimension known =
        shapes ? shapes[buffer->object.index].dimensions[dimension] : (KnownDimension){0};
    int factor = field == FIELD_STRIDE   ? known.stride_factor
                 : field == FIELD_EXTENT ? known.extent_factor
                                         : 0;
    if (factor) facts.modulus = factor;
    return symbol_new(lw->graph, INDEX, symbol, facts);
}

static Axis given_axis(Lowering *lw, const Parameter *buffer, int d) {
    const KnownShape *shapes = lw->options->shapes;
    KnownDimension known =
        shapes ? shapes[buffer->object.index].dimensions[d] : (KnownDimension){0};
    Axis axis = {0};
    axis.min = known.has_min ? index_constant(lw->graph, known.min)
                             : shape_symbol(lw, buffer, d, FIELD_MIN, INT32_MIN);
    axis.extent = known.has_extent ? index_constant(lw->graph, known.extent)
                                   : shape_symbol(lw, buffer, d, FIELD_EXTENT, 0);
    axis.stride = known.has_stride ? index_constant(lw->graph, known.stride)
                                   : shape_symbol(lw, buffer, d, FIELD_STRIDE, 0);
    return axis;
}

// The constant that a requirement of the form `a == 4 & ...` fixes a Param or a field at, or NULL.
static const Term *fixed_by(const Term *condition, const Parameter *parameter, Op op, int slot,
                            int depth) {
    enum { DEEPEST = 16 }; // Conditions may share their parts.
    for (int i = 0; i < 2 && depth < DEEPEST && (condition->op == OP_AND || condition->op == OP_EQ);
         i++) {
        const Term *a = condition->args[i], *b = condition->args[1 - i];
        if (condition->op == OP_EQ && is_integer(a->type) && b->op == OP_CONST && a->op == op &&
            a->parameter == parameter && a->slot == slot)
            return b;
        const Term *found =
            condition->op == OP_AND ? fixed_by(a, parameter, op, slot, depth + 1) : NULL;
        if (found) return found;
    }
    return NULL;
}

static const Term *required_value(const Lowering *lw, const Parameter *parameter, Op op, int slot) {
    const Term *found = NULL;
    FOR_EACH (requirement, lw->snapshot->requirements)
        if (!found) found = fixed_by(requirement->condition, parameter, op, slot, 0);
    return found;
}

Expr shape_field(Lowering *lw, int parameter, int dimension, ArgumentField field, bool is_checked) {
    Expr given = *field_in(&lw->given[parameter].axes[dimension], field);
    Expr *checked = field_in(&lw->checked[parameter].axes[dimension], field);
    if (!is_checked || *checked) return is_checked ? *checked : given;

    // Set first, since a constraint may mention what it constrains.
    *checked = given;
    if (is_const(given)) return given;
    const Parameter *buffer = lw->snapshot->parameters.items[parameter];
    // Nothing runs if the only output is empty.
    if (field == FIELD_EXTENT && buffer->is_output && lw->snapshot->outputs.count == 1)
        *checked = shape_symbol(lw, buffer, dimension, field, 1);
    static const Op ops[] = {OP_PARAM, OP_BUFFER_MIN, OP_BUFFER_EXTENT, OP_BUFFER_STRIDE};
    const Term *constraint = required_value(lw, buffer, ops[field], dimension);
    if (!constraint) constraint = constraint_on(buffer, dimension, field);
    if (!constraint) return *checked;
    // A query starts from shapes that break their constraints, and applies those afterwards.
    Expr value = translate_index(lw, constraint);
    if (is_const(value) || !lw->options->is_query) *checked = value;
    return *checked;
}

static Facts facts_of_range(const Parameter *param) {
    Type type = param->type;
    Facts facts = facts_of_type(type);
    if (is_float(type)) {
        if (param->min) facts.least = bits_to_double(type, param->min->bits);
        if (param->max) facts.greatest = bits_to_double(type, param->max->bits);
        facts.maybe_nan = false;
        return facts.least <= facts.greatest ? facts : facts_of_type(type);
    }
    // A uint64 limit may be too large for a Range.
    if (param->min && (is_signed(type) || (int64_t)param->min->bits >= 0))
        facts.range.min = (int64_t)param->min->bits;
    if (param->max && (is_signed(type) || (int64_t)param->max->bits >= 0))
        facts.range.max = (int64_t)param->max->bits;
    return facts.range.min <= facts.range.max ? facts : facts_of_type(type);
}

static void declare_scalar(Lowering *lw, const Parameter *param) {
    int i = param->object.index;
    Symbol symbol = {SYMBOL_ARGUMENT, param->name, .parameter = i};
    lw->given[i].value = symbol_new(lw->graph, param->type, symbol, facts_of_type(param->type));
    lw->checked[i].value = param->min || param->max
                               ? symbol_new(lw->graph, param->type, symbol, facts_of_range(param))
                               : lw->given[i].value;
    const Term *fixed = required_value(lw, param, OP_PARAM, 0);
    if (fixed) lw->checked[i].value = constant(lw->graph, fixed->type, fixed->bits);
}

static void declare_buffer(Lowering *lw, const Parameter *buffer) {
    int i = buffer->object.index;
    Symbol symbol = {SYMBOL_MEMORY, buffer->name, .parameter = i, .element = buffer->type};
    Expr memory = symbol_new(lw->graph, HANDLE, symbol, facts_of_type(HANDLE));
    lw->given[i] = (Argument){memory, NEW_ARRAY(lw->arena, Axis, buffer->rank)};
    lw->checked[i] = (Argument){memory, NEW_ARRAY(lw->arena, Axis, buffer->rank)};
    memory->symbol->count = index_constant(lw->graph, 1);
    for (int d = 0; d < buffer->rank; d++) {
        lw->given[i].axes[d] = given_axis(lw, buffer, d);
        memory->symbol->count = mul(memory->symbol->count, lw->given[i].axes[d].extent);
    }
}

void declare_arguments(Lowering *lw) {
    const ParameterList *parameters = &lw->snapshot->parameters;
    lw->given = NEW_ARRAY(lw->arena, Argument, parameters->count);
    lw->checked = NEW_ARRAY(lw->arena, Argument, parameters->count);
    begin_translation(lw);
    FOR_EACH (parameter, *parameters)
        ((*parameter)->is_buffer ? declare_buffer : declare_scalar)(lw, *parameter);
    for (int i = 0; i < parameters->count; i++)
        for (int d = 0; parameters->items[i]->is_buffer && d < parameters->items[i]->rank; d++)
            for (ArgumentField field = FIELD_MIN; field <= FIELD_STRIDE; field++)
                shape_field(lw, i, d, field, true);
}
