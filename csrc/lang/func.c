// Definitions and calls. Everything is checked before the Func is touched.
#include "lang/func.h"

#include <string.h>

#include "base/text.h"
#include "lang/contextual.h"
#include "lang/extern.h"
#include "lang/names.h"
#include "lang/parameter.h"
#include "lang/typing.h"

// A notebook's cell that defines a Func, and is run twice, gives it an update.
static const char how_to_start_again[] =
    " To replace its definition instead, as when running a cell again, first make it anew with "
    "hl.Func.";

Func *func_new(const char *name) {
    Func *func = object_new(OBJECT_FUNC, sizeof(Func));
    Arena *arena = object_arena(func);
    func->name = arena_string(arena, distinct_name(name && *name ? name : fresh_name('f')));
    func->place = current_place(arena);
    func->rank = -1;
    return func;
}

static void check_size(const Func *func, int rank, int tuple_size) {
    if (rank > MAX_DIMENSIONS)
        fail(ERROR_HALIDE, "%s (%s) cannot have %d dimensions: the most is %d.", func->name,
             func->place, rank, MAX_DIMENSIONS);
    if (tuple_size > MAX_TUPLE_SIZE)
        fail(ERROR_HALIDE, "%s (%s) cannot have %d values: the most is %d.", func->name,
             func->place, tuple_size, MAX_TUPLE_SIZE);
}

Func *func_new_declared(const char *name, const Type *types, int type_count, int rank) {
    Func *func = func_new(name);
    check_size(func, rank, type_count);
    if (rank < -1) fail(ERROR_HALIDE, "%s cannot have %d dimensions.", func->name, rank);
    func->rank = rank;
    for (int i = 0; i < type_count; i++) {
        check_type(types[i]);
        PUSH(object_arena(func), func->types, types[i]);
    }
    return func;
}

Func *func_of_term(Term *value) {
    Func *func = func_new(NULL);
    func_define(func, TERMS(term_var(PLACEHOLDER_NAME)), TERMS(value));
    return func;
}

Func *func_of_source(Object *source, const char *name) {
    Func *func = func_new(name);
    Term *placeholder = term_var(PLACEHOLDER_NAME);
    func_define(func, TERMS(placeholder), source_call(source, TERMS(placeholder)));
    return func;
}

void func_check_defined(const Func *func, ErrorKind kind, const char *action) {
    if (!func_is_defined(func))
        fail(kind, "Cannot %s the Func %s (%s), because it has not been defined yet.", action,
             func->name, func->place);
}

const char *source_name(const Object *source) {
    return source->kind == OBJECT_FUNC ? ((Func *)source)->name : ((Parameter *)source)->name;
}

int source_rank(const Object *source) {
    return source->kind == OBJECT_FUNC ? ((Func *)source)->rank : ((Parameter *)source)->rank;
}

static bool is_placeholder(const Term *term) {
    return term->op == OP_VAR && !strcmp(term->text, PLACEHOLDER_NAME);
}

// The args as int32 coordinates, with `implicit_count` implicit Vars for the placeholder.
static TermList coordinates(TermList args, int implicit_count, const char *owner) {
    TermList result = {0};
    bool has_placeholder = false;
    FOR_EACH (item, args) {
        Term *arg = *item;
        if (is_placeholder(arg)) {
            if (has_placeholder) fail(ERROR_HALIDE, "%s[...] can have only one hl._.", owner);
            has_placeholder = true;
            for (int i = 0; i < implicit_count; i++)
                PUSH(scratch_arena(), result, term_var(implicit_name(i)));
            continue;
        }
        if (!is_integer(arg->type) || arg->type.bits + is_unsigned(arg->type) > 32)
            fail(ERROR_HALIDE,
                 "A coordinate of %s must be an int32 or narrower, but %s is %s. Convert it with "
                 "hl.i32.",
                 owner, term_brief(arg), type_name(arg->type));
        PUSH(scratch_arena(), result, term_cast(INT(32), arg));
    }
    return result;
}

static TermList coordinates_of(const Object *source, TermList args) {
    int rank = source_rank(source);
    args = coordinates(args, rank - args.count + 1, source_name(source));
    if (args.count != rank)
        fail(ERROR_HALIDE, "%s (%s) has %d dimension%s, but was given %d coordinate%s.",
             source_name(source),
             source->kind == OBJECT_FUNC ? ((Func *)source)->place : ((Parameter *)source)->place,
             rank, rank == 1 ? "" : "s", args.count, args.count == 1 ? "" : "s");
    return args;
}

TermList source_call(Object *source, TermList args) {
    TermList calls = {0};
    if (source->kind == OBJECT_PARAMETER) {
        Type type = ((Parameter *)source)->type;
        args = coordinates_of(source, args);
        PUSH(scratch_arena(), calls, term_reference(OP_CALL_IMAGE, type, source, 0, args));
        return calls;
    }
    Func *func = (Func *)source;
    func_check_defined(func, ERROR_HALIDE, "call");
    args = coordinates_of(source, args);
    for (int i = 0; i < func->types.count; i++)
        PUSH(scratch_arena(), calls,
             term_reference(OP_CALL_FUNC, func->types.items[i], func, i, args));
    return calls;
}

Domain *domain_of(TermList terms, const char *owner) {
    Domain *domain = NULL;
    TermList under = terms_under(terms, MENTIONS_RVAR);
    FOR_EACH (term, under) {
        if ((*term)->op != OP_RVAR) continue;
        if (domain && domain != (*term)->domain)
            fail(ERROR_HALIDE,
                 "%s mentions two RDoms, %s and %s, but may use only one. Make one RDom with all "
                 "the dimensions.",
                 owner, domain->name, (*term)->domain->name);
        domain = (*term)->domain;
    }
    return domain;
}

static TermList joined_terms(TermList args, TermList values, Term *predicate) {
    TermList all = {0};
    FOR_EACH (arg, args)
        PUSH(scratch_arena(), all, *arg);
    FOR_EACH (value, values)
        PUSH(scratch_arena(), all, *value);
    if (predicate) PUSH(scratch_arena(), all, predicate);
    return all;
}

TermList stage_terms(const Stage *stage) {
    return joined_terms(stage->args, stage->values, stage->predicate);
}

// One more than the highest implicit Var that is mentioned.
static int count_implicit_vars(TermList terms) {
    int count = 0;
    TermList under = terms_under(terms, MENTIONS_VAR);
    FOR_EACH (term, under) {
        int index = (*term)->op == OP_VAR ? implicit_index((*term)->text) : -1;
        if (index >= count) count = index < MAX_DIMENSIONS ? index + 1 : MAX_DIMENSIONS + 1;
    }
    return count;
}

int bare_var_position(TermList args, const char *name) {
    for (int i = 0; i < args.count; i++)
        if (args.items[i]->op == OP_VAR && !strcmp(args.items[i]->text, name)) return i;
    return -1;
}

static void check_values(const Func *func, TermList values) {
    if (!values.count) fail(ERROR_HALIDE, "A definition of %s needs a value.", func->name);
    FOR_EACH (value, values)
        expect_operand((*value)->op != OP_STRING, func->name, "a value", *value);
    if (!func->types.count) return;
    if (values.count != func->types.count)
        fail(ERROR_HALIDE, "%s (%s) has %d value%s at each point, but this definition gives %d.",
             func->name, func->place, func->types.count, func->types.count == 1 ? "" : "s",
             values.count);
    for (int i = 0; i < values.count; i++)
        if (!same_type(values.items[i]->type, func->types.items[i]))
            fail(ERROR_HALIDE,
                 "%s (%s) is %s%s, but this definition gives %s, which is %s. Cast it, or give the "
                 "first definition that type.%s",
                 func->name, func->place, type_name(func->types.items[i]),
                 values.count > 1 ? arena_print(scratch_arena(), " in element %d", i) : "",
                 term_brief(values.items[i]), type_name(values.items[i]->type),
                 func_is_defined(func) ? how_to_start_again : "");
}

static void check_first_args(const Proposal *definition) {
    const Func *func = definition->func;
    TermList args = definition->args;
    if (func->rank >= 0 && func->rank != args.count)
        fail(ERROR_HALIDE, "%s (%s) was declared with %d dimensions, but this definition has %d.",
             func->name, func->place, func->rank, args.count);
    for (int i = 0; i < args.count; i++) {
        if (args.items[i]->op != OP_VAR)
            fail(ERROR_HALIDE,
                 "The first definition of %s (%s) must have only Vars on the left, not %s. Define "
                 "it everywhere first, then update it.",
                 func->name, func->place, term_brief(args.items[i]));
        if (bare_var_position(args, args.items[i]->text) != i)
            fail(ERROR_HALIDE, "The first definition of %s (%s) has the Var %s on the left twice.",
                 func->name, func->place, args.items[i]->text);
    }
    if (definition->domain)
        fail(ERROR_HALIDE,
             "The first definition of %s (%s) cannot use the RDom %s. Use hl.sum or the like, or "
             "give it a starting value and then an update.",
             func->name, func->place, definition->domain->name);
}

static void check_update_args(const Proposal *definition) {
    const Func *func = definition->func;
    if (func_is_extern(func))
        fail(ERROR_HALIDE, "%s (%s) is an extern stage, so it takes no updates.", func->name,
             func->place);
    if (func->is_frozen)
        fail(ERROR_HALIDE,
             "%s (%s) cannot be given another update, because a different Func already calls it. "
             "Finish defining it before it is used, or copy it into a new Func.%s",
             func->name, func->place, how_to_start_again);
    for (int i = 0; i < definition->args.count; i++) {
        const Term *arg = definition->args.items[i], *first = func->stages.items[0]->args.items[i];
        if (arg->op == OP_VAR && !terms_equal(arg, first))
            fail(ERROR_HALIDE,
                 "This update of %s (%s) has the Var %s in dimension %d, where the first "
                 "definition has %s. A Var must keep its place.",
                 func->name, func->place, arg->text, i, first->text);
    }
}

// Each Var is on the left, and each call of the Func itself stays within that Var's slice.
static void check_variables(const Proposal *definition, TermList under) {
    const Func *func = definition->func;
    TermList args = definition->args;
    FOR_EACH (item, under) {
        const Term *term = *item;
        if (term->op == OP_VAR && bare_var_position(args, term->text) < 0)
            fail(ERROR_HALIDE,
                 "This definition of %s (%s) uses the Var %s, which does not stand alone on the "
                 "left. Put %s there%s.",
                 func->name, func->place, term->text,
                 implicit_index(term->text) < 0 ? "it" : "hl._",
                 func_is_defined(func) ? ", or use an RDom instead" : "");
        if (term->op != OP_CALL_FUNC || term->func != func) continue;
        for (int i = 0; i < args.count; i++)
            if (args.items[i]->op == OP_VAR && !terms_equal(args.items[i], term->args[i]))
                fail(ERROR_HALIDE,
                     "This update of %s (%s) has %s in dimension %d on the left, so it must in "
                     "%s too. To read other points, loop over an RDom instead.",
                     func->name, func->place, args.items[i]->text, i, term_brief(term));
    }
}

TermList func_keep(Func *func, TermList terms) {
    TermList kept = {NEW_ARRAY(object_arena(func), Term *, terms.count), terms.count, terms.count};
    for (int i = 0; i < terms.count; i++)
        kept.items[i] = object_hold(func, term_settled(terms.items[i]));
    return kept;
}

static void add_loop(Stage *stage, const char *name, VariableKind kind, int slot) {
    Arena *arena = object_arena(stage->func);
    PUSH(arena, stage->loops, (Loop){.variable = stage->variables.count});
    PUSH(arena, stage->variables, (Variable){name, kind, slot, kind == VARIABLE_REDUCTION});
}

void stage_initialize(Stage *stage, TermList args, TermList values, Domain *domain) {
    Func *func = stage->func;
    Stage made = {.func = func, .index = stage->index, .place = current_place(object_arena(func))};
    made.args = func_keep(func, args);
    made.values = func_keep(func, values);
    made.domain = object_hold(func, domain);
    made.predicate = domain ? domain->predicate : NULL;
    for (int i = 0; domain && i < domain->axes.count; i++)
        add_loop(&made, domain->axes.items[i].name, VARIABLE_REDUCTION, i);
    for (int i = 0; i < args.count; i++)
        if (args.items[i]->op == OP_VAR)
            add_loop(&made, made.args.items[i]->text, VARIABLE_PURE, i);
    add_loop(&made, OUTERMOST_NAME, VARIABLE_OUTERMOST, 0);
    if (domain) domain->is_frozen = true;
    *stage = made;
}

static void give_shape(Func *func, const Stage *first) {
    Arena *arena = object_arena(func);
    func->dimensions = NEW_ARRAY(arena, DimensionSchedule, first->args.count);
    func->storage_order = NEW_ARRAY(arena, int, first->args.count);
    for (int i = 0; i < first->args.count; i++)
        func->storage_order[i] = i;
    for (int i = func->types.count; i < first->values.count; i++)
        PUSH(arena, func->types, first->values.items[i]->type);
    func->rank = first->args.count;
    func->place = first->place;
}

static Stage *add_stage(const Proposal *definition) {
    Func *func = definition->func;
    Domain *domain = definition->domain;
    check_size(func, definition->args.count, definition->values.count);
    (func_is_defined(func) ? check_update_args : check_first_args)(definition);
    check_values(func, definition->values);
    TermList under = terms_under(
        joined_terms(definition->args, definition->values, domain ? domain->predicate : NULL),
        MENTIONS_VAR | MENTIONS_FUNC);
    check_variables(definition, under);

    Stage *stage = NEW(object_arena(func), Stage);
    *stage = (Stage){.func = func, .index = func->stages.count};
    stage_initialize(stage, definition->args, definition->values, domain);
    stage->predicate = object_hold(func, definition->predicate);
    if (!func_is_defined(func)) give_shape(func, stage);
    PUSH(object_arena(func), func->stages, stage);
    // This is what keeps the graph of calls free of cycles.
    FOR_EACH (term, under)
        if ((*term)->op == OP_CALL_FUNC && (*term)->func != func) (*term)->func->is_frozen = true;
    if (stage->index > 0) note_edit();
    return stage;
}

static TermList left_side(Func *func, TermList args, TermList values) {
    if (func_is_defined(func)) return coordinates_of(&func->object, args);
    return coordinates(args, count_implicit_vars(joined_terms(args, values, NULL)), func->name);
}

// A number that is given for a float64 value keeps its precision.
static TermList right_side(const Func *func, TermList values) {
    TermList result = {0};
    for (int i = 0; i < values.count; i++) {
        Term *value = values.items[i];
        if (i < func->types.count)
            value = term_beside(value, term_constant(func->types.items[i], 0));
        PUSH(scratch_arena(), result, value);
    }
    return result;
}

Stage *func_define_over(Func *func, TermList args, TermList values, Domain *domain) {
    Proposal proposal = {func, args, values, domain, domain ? domain->predicate : NULL};
    settle_contextual_terms(&proposal);
    return add_stage(&proposal);
}

Stage *func_define_settled(Func *func, TermList args, TermList values) {
    const char *owner = arena_print(scratch_arena(), "This definition of %s", func->name);
    return add_stage(&(Proposal){func, args, values, domain_of(values, owner), NULL});
}

Stage *func_define(Func *func, TermList args, TermList values) {
    args = left_side(func, args, values);
    const char *owner = arena_print(scratch_arena(), "This definition of %s", func->name);
    Domain *domain = domain_of(joined_terms(args, values, NULL), owner);
    return func_define_over(func, args, right_side(func, values), domain);
}

static Stage *accumulate(Func *func, TermList args, Op op, TermList values) {
    static const Operator operators[] = {[OP_ADD] = OPERATOR_ADD,
                                         [OP_SUB] = OPERATOR_SUBTRACT,
                                         [OP_MUL] = OPERATOR_MULTIPLY,
                                         [OP_DIV] = OPERATOR_DIVIDE};
    if (values.count != func->types.count) check_values(func, values);
    TermList results = source_call(&func->object, args);
    for (int i = 0; i < results.count; i++) {
        values.items[i]->own_type.bits = 0; // The Func keeps its type.
        results.items[i] = term_operate(operators[op], results.items[i], values.items[i]);
    }
    return func_define(func, args, results);
}

// Only the Vars on the left keep their names, so that nothing but the update's points are touched.
static void define_starting_point(Func *func, TermList args, Op op, TermList values) {
    TermList vars = {0}, starts = {0};
    FOR_EACH (arg, args)
        PUSH(scratch_arena(), vars, (*arg)->op == OP_VAR ? *arg : term_var(fresh_name('v')));
    for (int i = 0; i < values.count; i++) {
        Type type = i < func->types.count ? func->types.items[i] : values.items[i]->type;
        PUSH(scratch_arena(), starts, term_integer(type, op == OP_MUL || op == OP_DIV));
    }
    func_define(func, vars, starts);
}

typedef struct Backup {
    Func *func;
    Func before;
} Backup;

// Takes back a first definition whose update was refused.
static void restore_unless_updated(void *data) {
    Backup *backup = data;
    if (backup->func->stages.count > 1) return;
    backup->before.object = backup->func->object;
    *backup->func = backup->before;
}

Stage *func_accumulate(Func *func, TermList args, Op op, TermList values) {
    if (func_is_defined(func)) return accumulate(func, args, op, values);
    Backup backup = {func, *func};
    defer(object_release, object_retain(func));
    defer(restore_unless_updated, arena_copy(scratch_arena(), &backup, sizeof backup));
    args = left_side(func, args, values);
    define_starting_point(func, args, op, values);
    return accumulate(func, args, op, values);
}

int func_stage_count(const Func *func) {
    int count = 0;
    FOR_EACH (stage, func->stages)
        count += !(*stage)->is_separated;
    return count;
}

Stage *func_update(Func *func, int update) {
    int count = 0;
    for (int i = 1; i < func->stages.count; i++)
        if (!func->stages.items[i]->is_separated && count++ == update) return func->stages.items[i];
    fail(ERROR_HALIDE, "%s (%s) has %d update%s, so there is no update(%d).", func->name,
         func->place, count, count == 1 ? "" : "s", update);
}

void func_make_output_buffers(Func *func) {
    if (func->rank < 0 || !func->types.count)
        func_check_defined(func, ERROR_HALIDE, "get the output buffer of");
    for (int i = func->output_buffers.count; i < func->types.count; i++) {
        const char *name = func->types.count == 1
                               ? func->name
                               : arena_print(scratch_arena(), "%s.%d", func->name, i);
        Parameter *buffer = parameter_new_buffer(func->types.items[i], func->rank, name);
        buffer->is_output = true;
        buffer->place = arena_string(object_arena(buffer), func->place);
        object_hold(func, buffer);
        PUSH(object_arena(func), func->output_buffers, buffer);
    }
}
