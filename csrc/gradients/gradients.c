// Sweeps from the output to the inputs. Each definition passes back to what it reads both a share
// of its adjoint and the region that it reads, so both are complete by the time they are needed.
//
// An adjoint is 0 wherever the output does not depend on the point. What cannot be differentiated
// passes back a refusal instead, which matters only to the gradients that it reaches.
#include "gradients/gradients.h"

#include "base/text.h"
#include "gradients/definition.h"
#include "gradients/edges.h"
#include "lang/extents.h"
#include "lang/names.h"
#include "lang/parameter.h"

// An image, a Param, a Func as one of its definitions leaves it, or an extension of one of those.
typedef struct Quantity {
    Object *subject;
    int size;      // How many values it has at each point.
    TermList vars; // Its adjoints'.
    Edges *edges;  // For an extension.
    VECTOR(struct Quantity *) extensions;
    Interval *box; // The part that the output depends on. NULL until something reads it.
    Sum *sums;     // For each value.
    Func **later;  // For each: NULL, or the adjoint after the next update, which only adds.
    Refusal refusal;
} Quantity;

typedef struct Sweep {
    Bridge *bridge;
    Type element;
    Map quantities; // By subject. A Func's is for its last definition.
    VECTOR(Quantity *) inputs;
    Map extent_sources;
    Gradients gradients;
} Sweep;

static Quantity *new_quantity(Sweep *sweep, Object *subject, Edges *edges) {
    Arena *arena = scratch_arena();
    const Func *func = subject->kind == OBJECT_FUNC ? (Func *)subject : NULL;
    Quantity *self = NEW(arena, Quantity);
    *self = (Quantity){subject, func ? func->types.count : 1, .edges = edges};
    for (int d = 0; d < source_rank(subject); d++)
        APPEND(self->vars,
               func ? func->stages.items[0]->args.items[d] : term_var(implicit_name(d)));
    const char *name = arena_print(arena, "d_%s%s", source_name(subject), edges ? "_extended" : "");
    self->sums = NEW_ARRAY(arena, Sum, self->size);
    self->later = NEW_ARRAY(arena, Func *, self->size);
    for (int slot = 0; slot < self->size; slot++)
        self->sums[slot] = sum_new(sweep->bridge, name, self->vars.count);
    return self;
}

static Quantity *quantity_of(Sweep *sweep, Object *subject) {
    Quantity *self = map_get(&sweep->quantities, KEY(subject));
    if (self) return self;
    map_put(&sweep->quantities, KEY(subject), self = new_quantity(sweep, subject, NULL));
    if (subject->kind == OBJECT_PARAMETER) APPEND(sweep->inputs, self);
    return self;
}

// The source, or the extension of it that the coordinates read, which become the extension's.
static Quantity *through_edges(Sweep *sweep, Quantity *source, TermList coordinates) {
    Edges *edges = NEW_ARRAY(scratch_arena(), Edges, coordinates.count + 1);
    bool has_edges = false;
    for (int d = 0; d < coordinates.count; d++) {
        edges[d] = split_edges(sweep->bridge, &coordinates.items[d]);
        has_edges |= edges[d].range.min != NULL;
    }
    if (!has_edges) return source;
    FOR_EACH (extension, source->extensions) {
        int d = 0;
        while (d < coordinates.count && same_edges(edges[d], (*extension)->edges[d]))
            d++;
        if (d == coordinates.count) return *extension;
    }
    APPEND(source->extensions, new_quantity(sweep, source->subject, edges));
    return LAST(source->extensions);
}

static void widen_box(Quantity *self, const Interval *read) {
    Interval *box = NEW_ARRAY(scratch_arena(), Interval, self->vars.count + 1);
    for (int d = 0; d < self->vars.count; d++)
        if (read[d].min && (!self->box || self->box[d].min))
            box[d] = self->box ? interval_union(self->box[d], read[d]) : read[d];
    self->box = box;
}

// False if there is nothing to refuse for.
static bool refuse(Quantity *self, Refusal refusal) {
    if (!self->refusal.message) self->refusal = refusal;
    return refusal.message;
}

static Refusal unless_bounded(const Quantity *self) {
    for (int d = 0; d < self->vars.count; d++)
        if (!self->box[d].min)
            return (Refusal){
                ERROR_BOUNDS,
                arena_print(scratch_arena(),
                            "Cannot differentiate through %s, because it is read at a "
                            "coordinate that could be anything, in dimension %d. Bound "
                            "that with hl.clamp(..., least, greatest).",
                            source_name(self->subject), d)};
    return (Refusal){0};
}

// `reason` is NULL if there is none.
static Refusal blocked_by(const Definition *definition, const char *reason) {
    if (!reason) return (Refusal){0};
    return (Refusal){
        ERROR_HALIDE,
        arena_print(scratch_arena(), "Cannot differentiate definition %d of %s (%s), because %s.",
                    definition->index, definition->func->name, definition->func->place, reason)};
}

// The adjoint of each value, once all readers have had their turn. NULL is zero.
static Func **finish_adjoints(Quantity *self) {
    FOR_EACH (item, self->extensions) {
        Quantity *extension = *item;
        Func **adjoints = finish_adjoints(extension);
        refuse(self, extension->refusal);
        for (int slot = 0; slot < self->size; slot++)
            if (adjoints[slot] && !refuse(self, unless_bounded(extension)))
                fold_back(&self->sums[slot], adjoints[slot], extension->box, extension->edges);
        for (int d = 0; d < self->vars.count; d++)
            extension->box[d] = confined_interval(extension->box[d], extension->edges[d]);
        widen_box(self, extension->box);
    }
    Func **adjoints = NEW_ARRAY(scratch_arena(), Func *, self->size);
    for (int slot = 0; slot < self->size && !self->refusal.message; slot++) {
        Sum *sum = &self->sums[slot];
        adjoints[slot] = self->later[slot];
        if (!sum->start && !sum->updates.count) continue;
        if (adjoints[slot])
            sum->start =
                combined(OP_ADD, sum->start, call_func(adjoints[slot], sum->point).items[0]);
        adjoints[slot] = sum_func(sum, self->vars);
    }
    return adjoints;
}

// Gives the user the adjoints as one Func, with the extents of what it is the gradient of.
static void publish(Sweep *sweep, const Quantity *self, int stage, Func **adjoints) {
    Func *func = adjoints[0];
    if (!self->refusal.message && (!func || self->size > 1)) {
        TermList values = {0};
        for (int slot = 0; slot < self->size; slot++)
            APPEND(values, adjoints[slot] ? call_func(adjoints[slot], self->vars).items[0]
                                          : term_real(sweep->element, 0));
        func_define_over(func = func_new(self->sums[0].name), self->vars, values, NULL);
    }
    APPEND(sweep->gradients, (Gradient){self->subject, stage, func, self->refusal});
    if (!func || func->given_extents.count) return;
    TermList ends = {0};
    for (int d = 0; d < self->vars.count; d++)
        APPEND(ends, self->box[d].max ? term_of(sweep->bridge, plus(self->box[d].max, 1)) : NULL);
    func_take_extents_from(func, self->subject, &sweep->extent_sources, ends);
}

// The definition's variables, when its Func is needed over `box`. Beyond that its adjoint is 0, but
// what else is read there may not exist, so the Vars that decide such reads need masks.
static Spans spans_of(const Definition *definition, const Read *read, const Interval *box) {
    TermList sensitive = variables_in_share(definition, read), lookups = {0};
    for (int d = 0; d < read->term->count; d++)
        if (reads_data(read->term->args[d])) APPEND(lookups, read->term->args[d]);
    lookups = variables_under(lookups);
    Spans spans = {0};
    FOR_EACH (span, definition->rvars)
        APPEND(spans, *span);
    for (int d = 0; d < definition->args.count; d++) {
        Term *var = definition->args.items[d];
        if (var->op == OP_VAR)
            APPEND(spans,
                   (Span){var, box[d], has_term(sensitive, var) || has_term(lookups, var), NULL});
    }
    return spans;
}

// `earlier` is the Func before this definition.
static void pass_to_reads(Sweep *sweep, Definition *definition, const Quantity *reader,
                          Func **adjoints, Quantity *earlier) {
    bool is_needed = false;
    for (int slot = 0; slot < reader->size; slot++)
        is_needed |= adjoints[slot] != NULL;
    TermList stored = {0};
    if (is_needed && !definition->obstacle) stored = stored_adjoints(definition, adjoints);
    FOR_EACH (item, definition->reads) {
        const Read *read = *item;
        Object *subject = term_target(read->term);
        Contribution part = {spans_of(definition, read, reader->box),
                             .predicate = definition->predicate};
        for (int d = 0; d < read->term->count; d++)
            APPEND(part.coordinates, read->term->args[d]);
        Quantity *source = subject == reader->subject ? earlier : quantity_of(sweep, subject);
        source = through_edges(sweep, source, part.coordinates);
        widen_box(source, bounds_of(sweep->bridge, part.coordinates, part.spans));

        refuse(source, reader->refusal);
        const char *obstacle = is_needed ? read->obstacle : NULL;
        for (int slot = 0; slot < reader->size && !obstacle; slot++)
            if (is_needed && read->partials[slot]) obstacle = definition->obstacle;
        if (refuse(source, blocked_by(definition, obstacle))) continue;
        part.value = share_of(definition, read, stored);
        if (part.value && !refuse(source, unless_bounded(reader)))
            sum_add(&source->sums[read->term->slot], part);
    }
}

// The points that an update adds to, or does not store, keep their adjoints.
static void pass_to_earlier(Definition *update, const Quantity *later, Func **adjoints,
                            Quantity *earlier) {
    widen_box(earlier, later->box);
    refuse(earlier, later->refusal);
    for (int slot = 0; slot < later->size; slot++) {
        if (!adjoints[slot] || refuse(earlier, blocked_by(update, update->obstacle))) continue;
        Sum *sum = &earlier->sums[slot];
        if (update->only_adds)
            earlier->later[slot] = adjoints[slot];
        else
            sum->start = masked(term_binary_with(OP_LT, writer_at(update, sum->point), 0),
                                call_func(adjoints[slot], sum->point).items[0]);
    }
}

// It recurses only into a scan of steps, which has no reduction of its own.
static void pass_through(Sweep *sweep, Func *func, bool is_users) {
    Quantity *self = map_get(&sweep->quantities, KEY(func));
    Func **results = NEW_ARRAY(scratch_arena(), Func *, func->stages.count);
    for (int index = func->stages.count - 1; self; index--) {
        Func **adjoints = finish_adjoints(self);
        if (is_users) publish(sweep, self, index, adjoints);
        Definition definition =
            definition_of(sweep->bridge, sweep->element, func->stages.items[index], results);
        Func *steps = keep_steps(&definition);
        Quantity *earlier = index ? new_quantity(sweep, &func->object, NULL) : NULL;
        if (earlier) pass_to_earlier(&definition, self, adjoints, earlier);
        pass_to_reads(sweep, &definition, self, adjoints, earlier);
        if (steps) {
            map_put(&sweep->quantities, KEY(results[index - 1]), earlier);
            pass_through(sweep, steps, false);
        }
        self = earlier;
    }
}

// As they are written, whatever wrappers and clones the schedule has.
static FuncList producers_first(Func *output) {
    Map entered = {.arena = scratch_arena()}, listed = entered;
    FuncList stack = {0}, order = {0};
    for (APPEND(stack, output); stack.count;) {
        Func *func = LAST(stack);
        if (map_get(&entered, KEY(func))) {
            if (!map_get(&listed, KEY(func))) APPEND(order, func);
            map_put(&listed, KEY(func), func);
            stack.count--;
            continue;
        }
        map_put(&entered, KEY(func), func);
        FOR_EACH (stage, func->stages) {
            TermList under = terms_under(stage_terms(*stage), MENTIONS_FUNC);
            FOR_EACH (term, under)
                if ((*term)->op == OP_CALL_FUNC && (*term)->func != func)
                    APPEND(stack, (*term)->func);
        }
    }
    return order;
}

static void seed_output(Sweep *sweep, Quantity *output, Func *seed, TermList region) {
    output->box = NEW_ARRAY(scratch_arena(), Interval, seed->rank + 1);
    for (int d = 0; d < seed->rank; d++, region.items += 2)
        output->box[d] = interval_from(sweep->bridge, term_cast(INT(32), region.items[0]),
                                       term_cast(INT(32), region.items[1]));
    for (int slot = 0; slot < output->size; slot++) {
        TermList nearest = {0};
        Term *mask = NULL;
        for (int d = 0; d < seed->rank; d++) {
            Term *at = output->sums[slot].point.items[d];
            APPEND(nearest, clamped_to(sweep->bridge, term_unary(OP_LIKELY, at), output->box[d]));
            mask = combined(OP_AND, mask, is_within(sweep->bridge, at, output->box[d]));
        }
        Term *value = term_cast(sweep->element, call_func(seed, nearest).items[slot]);
        output->sums[slot].start = mostly(mask, value);
    }
}

Gradients propagate_adjoints(Func *output, Func *seed, TermList region) {
    func_check_defined(output, ERROR_HALIDE, "differentiate");
    ENSURE(seed->rank == output->rank && region.count == 2 * seed->rank &&
           seed->types.count == output->types.count);
    FOR_EACH (bound, region)
        fixed_integer(*bound, ERROR_HALIDE, "bound", "an adjoint");
    FuncList funcs = producers_first(output);
    Sweep sweep = {bridge_new(),
                   FLOAT(32),
                   {.arena = scratch_arena()},
                   .extent_sources = find_extent_sources(funcs)};
    FOR_EACH (type, output->types)
        if (same_type(*type, FLOAT(64))) sweep.element = *type;
    seed_output(&sweep, quantity_of(&sweep, &output->object), seed, region);
    while (funcs.count)
        pass_through(&sweep, funcs.items[--funcs.count], true);
    FOR_EACH (input, sweep.inputs)
        publish(&sweep, *input, 0, finish_adjoints(*input));
    return sweep.gradients;
}
