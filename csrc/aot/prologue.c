// A prologue is a Program of its own, so that every back end can compile one unaided. Its
// expressions are the original's, with each argument read from the frame, and with int64 in place
// of indices, since it is here that overflow is found out.
#include "aot/prologue.h"

#include <math.h>

#include "arith/build.h"
#include "arith/facts.h"
#include "arith/rewrite.h"
#include "base/stack.h"
#include "ir/captures.h"
#include "lower/passes.h"

typedef struct Builder {
    Rewriter rewriter;
    const Snapshot *snapshot;
    Program *program;
    Graph *graph;
    Expr frame;
    int *first_words; // Of each parameter, and then of each of the extern stages' answers.
    int value_words;
    Map overflows;
    StmtList *stmts; // Where statements go.
    Stmt results;    // One store, so that nothing is read again after a write.
} Builder;

static Expr whole(const Builder *self, int64_t value) {
    return constant(self->graph, INT(64), (Bits)value);
}

static Expr frame_word(const Builder *self, int word) {
    return load(INT(64), self->frame, index_constant(self->graph, word), NULL);
}

static Expr given_field(const Builder *self, int parameter, int dimension, ArgumentField field) {
    Expr word = frame_word(self, self->first_words[parameter] + 3 * dimension + (int)field);
    return cast(INT(64), cast(INT(32), word));
}

static Expr given_argument(const Builder *self, Expr e) {
    const Symbol *symbol = e->symbol;
    ENSURE(symbol->depth == 0);
    if (symbol->field != FIELD_VALUE)
        return given_field(self, symbol->parameter, symbol->dimension, symbol->field);
    Expr word = frame_word(self, self->first_words[symbol->parameter]);
    if (symbol->kind == SYMBOL_MEMORY) return word;
    if (is_index(e->type)) return cast(INT(64), cast(INT(32), word));
    return reinterpret(e->type, cast(UINT(e->type.bits), word));
}

// A RAW operation may have stood under a branch, and here it is always evaluated.
static Op total_form(Expr e) {
    switch (e->op) {
    case OP_SCALE: return OP_MUL;
    case OP_RARELY: return OP_SELECT;
    case OP_RAW_DIV: return is_unsigned(e->type) ? OP_DIV : e->op;
    case OP_RAW_MOD: return is_unsigned(e->type) ? OP_MOD : e->op;
    case OP_RAW_SHL: return OP_SHL;
    case OP_RAW_SHR: return OP_SHR;
    case OP_RAW_CAST: return OP_CAST;
    default: return e->op;
    }
}

static Expr from_frame(Rewriter *rewriter, Expr e) {
    const Builder *self = (Builder *)rewriter;
    Type type = is_index(e->type) ? INT(64) : e->type;
    if (e->op == OP_CONST) return constant(self->graph, type, e->payload);
    if (e->op == OP_SYMBOL) return given_argument(self, e);
    if (op_is(e->op, OP_IS_HINT)) return rewrite(rewriter, e->args[0]);
    Expr args[3] = {0};
    ENSURE(op_is(e->op, OP_IS_PURE) && e->count <= COUNT_OF(args));
    for (int i = 0; i < e->count; i++)
        args[i] = rewrite(rewriter, e->args[i]);
    return make(total_form(e), type, e->count, args);
}

static Expr value(Builder *self, Expr e) {
    return rewrite(&self->rewriter, e);
}

// Overflow.

static double greatest_size(Expr e) {
    return fmax(fabs((double)e->facts.range.min), fabs((double)e->facts.range.max));
}

// Tested in float64, with a bit to spare for its rounding. Few operations can come so far.
static Expr overflows_itself(Builder *self, Expr e) {
    static const double limit = 0x1p62;
    Op op = total_form(e);
    Expr never = bool_constant(self->graph, false);
    if (!is_index(e->type) || (op != OP_ADD && op != OP_SUB && op != OP_MUL)) return never;
    Expr a = value(self, e->args[0]), b = value(self, e->args[1]);
    double most =
        op == OP_MUL ? greatest_size(a) * greatest_size(b) : greatest_size(a) + greatest_size(b);
    if (most <= limit) return never;
    Expr size = unary(OP_ABS, binary(op, cast(FLOAT(64), a), cast(FLOAT(64), b)));
    return less(float_like(size, limit), size);
}

static Expr overflows(Builder *self, Expr e);

// An operand that cannot change the result does not pass its overflow on.
static Expr inherits_overflow(Builder *self, Expr e) {
    if (total_form(e) == OP_SELECT)
        return either(overflows(self, e->args[0]),
                      choose(value(self, e->args[0]), overflows(self, e->args[1]),
                             overflows(self, e->args[2])));
    bool is_logical = is_bool(e->type) && (e->op == OP_AND || e->op == OP_OR);
    Expr any = bool_constant(self->graph, false), is_decided = any;
    for (int i = 0; i < e->count; i++) {
        Expr operand = value(self, e->args[i]), is_lost = overflows(self, e->args[i]);
        any = either(any, is_lost);
        if (is_logical)
            is_decided = either(is_decided,
                                both(invert(is_lost), e->op == OP_OR ? operand : invert(operand)));
    }
    return both(any, invert(is_decided));
}

// Whether index arithmetic that the value of `e` depends on has overflowed.
static Expr overflows(Builder *self, Expr e) {
    Expr result = map_get(&self->overflows, KEY(e));
    if (result) return result;
    take_step();
    result = either(inherits_overflow(self, e), overflows_itself(self, e));
    map_put(&self->overflows, KEY(e), result);
    return result;
}

// Checks.

static void stop_if(Builder *self, Expr condition, Message message, ExprList holes) {
    if (is_value(condition, 0)) return;
    Graph *graph = self->graph;
    ExprList args = {0};
    PUSH(graph->arena, args, bool_constant(graph, false));
    PUSH(graph->arena, args, bool_constant(graph, true));
    FOR_EACH (hole, holes)
        PUSH(graph->arena, args, value(self, *hole));
    Bits number = (Bits)self->program->messages.count;
    PUSH(graph->arena, self->program->messages, message);
    Expr report =
        with_facts(graph, (Node){OP_REPORT, BOOL, args.count, args.items, .payload = number});
    const Stmt *stop = stmt_new(graph, (Stmt){STMT_EVALUATE, .evaluated = report});
    append_stmt(graph, self->stmts, branch(condition, stop, NULL));
}

static void pass_on_if(Builder *self, Expr condition) {
    stop_if(self, condition, (Message){.kind = ERROR_NONE}, (ExprList){0});
}

static void refuse_overflow_if(Builder *self, Expr condition) {
    Message message = {.kind = ERROR_BOUNDS, .fault = FAULT_EXTENTS_TOO_LARGE};
    PUSH(self->graph->arena, message.parts,
         (MessagePart){.text = "The coordinates that this call needs overflow. Use smaller sizes, "
                               "offsets and factors, or clamp the coordinates."});
    stop_if(self, condition, message, (ExprList){0});
}

// Nothing interrupts these runs, so a long loop needs no polls.
static void add_check(Builder *self, const Check *check) {
    if (check->cautions == LONG_LOOPS) return;
    Expr fails = invert(value(self, check->condition)), is_lost = overflows(self, check->condition);
    if (check->cautions & ~self->program->cautions) {
        pass_on_if(self, either(fails, is_lost));
        return;
    }
    refuse_overflow_if(self, is_lost);
    stop_if(self, fails, check->message, check->holes);
}

static Expr differs_from_known(const Builder *self, int parameter, int d, KnownDimension known) {
    _Static_assert(sizeof known == 8, "All that a variant knows of a dimension must be tested.");
    const bool is_known[] = {false, known.has_min, known.has_extent, known.has_stride};
    const int values[] = {0, known.min, known.extent, known.stride};
    const int factors[] = {0, 0, known.extent_factor, known.stride_factor};
    Expr differs = bool_constant(self->graph, false);
    for (ArgumentField field = FIELD_MIN; field <= FIELD_STRIDE; field++) {
        Expr given = given_field(self, parameter, d, field);
        if (is_known[field])
            differs = either(differs, binary(OP_NE, given, whole(self, values[field])));
        if (factors[field])
            differs =
                either(differs, less(whole(self, 0), modulo(given, whole(self, factors[field]))));
    }
    return differs;
}

static void check_known_shapes(Builder *self, const KnownShape *shapes) {
    Expr differs = bool_constant(self->graph, false);
    for (int i = 0; i < self->snapshot->parameters.count; i++)
        for (int d = 0; d < self->snapshot->parameters.items[i]->rank; d++)
            differs = either(differs, differs_from_known(self, i, d, shapes[i].dimensions[d]));
    pass_on_if(self, differs);
}

static Expr has_output_element(const Builder *self) {
    Expr any = bool_constant(self->graph, false);
    for (int i = self->snapshot->input_count; i < self->snapshot->parameters.count; i++) {
        Expr all = bool_constant(self->graph, true);
        for (int d = 0; d < self->snapshot->parameters.items[i]->rank; d++)
            all = both(all, less(whole(self, 0), given_field(self, i, d, FIELD_EXTENT)));
        any = either(any, all);
    }
    return any;
}

static void peek(Builder *self, const Peek *peek) {
    Type type = self->snapshot->parameters.items[peek->parameter]->type;
    Expr host = frame_word(self, self->first_words[peek->parameter]), zero = whole(self, 0);
    Expr is_known = both(value(self, peek->is_inside), binary(OP_NE, host, zero));
    Expr slots[] = {
        self->frame,
        whole(self, self->first_words[self->snapshot->parameters.count + peek->first_answer]),
        choose(is_known, add(host, times(value(self, peek->offset), type_bytes(type))), zero),
        whole(self, type.bits), whole(self, is_signed(type))};
    append_stmt(self->graph, self->stmts,
                service_call(self->graph, "hlc_peek", (ExprList){slots, COUNT_OF(slots), 0},
                             (ExprList){&self->frame, 1, 0}));
}

// Consumers go first, since their answers settle what is needed of their producers.
static void find_answers(Builder *self, const Program *original) {
    Arena *arena = self->graph->arena;
    FOR_EACH (each, original->peeks)
        peek(self, each);
    for (int i = original->queries.count - 1; i >= 0; i--) {
        const Query *query = &original->queries.items[i];
        if (!query->slots.count) continue;
        ExprList slots = {0};
        PUSH(arena, slots, self->frame);
        PUSH(
            arena, slots,
            whole(self, self->first_words[self->snapshot->parameters.count + query->first_answer]));
        FOR_EACH (slot, query->slots) {
            refuse_overflow_if(self, overflows(self, *slot));
            PUSH(arena, slots, value(self, *slot));
        }
        append_stmt(
            self->graph, self->stmts,
            service_call(self->graph, "hlc_ask_extern", slots, (ExprList){&self->frame, 1, 0}));
    }
}

// Results.

static void add_result(Builder *self, Expr e) {
    Expr bits = cast(INT(64), is_integer(e->type) ? e : reinterpret(UINT(e->type.bits), e));
    Expr word = index_constant(self->graph, self->value_words + self->results.store.writes.count);
    PUSH(self->graph->arena, self->results.store.writes, (Write){self->frame, word, bits, NULL});
}

static void store_results(Builder *self) {
    if (self->results.store.writes.count)
        append_stmt(self->graph, self->stmts, stmt_new(self->graph, self->results));
}

static void prepare_run(Builder *self, const Program *original, const KnownShape *shapes) {
    check_known_shapes(self, shapes);
    StmtList *outer = self->stmts, for_buffers = {0};
    FOR_EACH (check, original->checks)
        if (!check->is_about_buffers) add_check(self, check);
    self->stmts = &for_buffers;
    find_answers(self, original);
    FOR_EACH (check, original->checks)
        if (check->is_about_buffers) add_check(self, check);
    ExprList captures = find_captures(scratch_arena(), original->body);
    FOR_EACH (capture, captures)
        add_result(self, value(self, *capture));
    store_results(self);
    self->stmts = outer;
    append_stmt(self->graph, outer,
                branch(has_output_element(self), block_of(self->graph, for_buffers), NULL));
}

// A buffer that nothing reads keeps its region, and a stride that is free becomes dense.
static void give_shape(Builder *self, int parameter, const Need *needs) {
    Expr dense = whole(self, 1), is_lost = bool_constant(self->graph, false);
    for (int d = 0; d < self->snapshot->parameters.items[parameter]->rank; d++) {
        Need need = needs ? needs[d] : (Need){0};
        Expr wanted[] = {need.min, need.extent, need.stride};
        Expr fields[] = {given_field(self, parameter, d, FIELD_MIN),
                         given_field(self, parameter, d, FIELD_EXTENT), dense};
        for (int i = 0; i < COUNT_OF(fields); i++) {
            if (wanted[i]) is_lost = either(is_lost, overflows(self, wanted[i]));
            if (wanted[i]) fields[i] = value(self, wanted[i]);
            if (i == 1) fields[i] = maximum(fields[i], whole(self, 0));
            is_lost =
                either(is_lost, binary(OP_NE, fields[i], cast(INT(64), cast(INT(32), fields[i]))));
            add_result(self, fields[i]);
        }
        dense = mul(fields[1], fields[2]);
    }
    Expr address = frame_word(self, self->first_words[parameter]);
    refuse_overflow_if(self, both(is_lost, equal(address, whole(self, 0))));
}

static void prepare_query(Builder *self, const Program *original) {
    FOR_EACH (check, original->checks)
        if (check->parameter >= 0) add_check(self, check);
    find_answers(self, original);
    for (int i = 0; i < self->snapshot->parameters.count; i++)
        give_shape(self, i, original->needs[i]);
    store_results(self);
}

Prologue make_prologue(Arena *arena, const Snapshot *snapshot, const LowerOptions *options,
                       const Program *original) {
    Graph *graph = graph_new(arena);
    Program *program = NEW(arena, Program);
    *program = (Program){.graph = graph, .cautions = original->cautions};
    FOR_EACH (message, original->messages)
        PUSH(arena, program->messages, *message);
    Map map = {.arena = scratch_arena()};
    Symbol frame = {SYMBOL_MEMORY, "frame", .element = INT(64)};
    StmtList stmts = {0};
    Builder self = {
        {from_frame, map},
        snapshot,
        program,
        graph,
        symbol_new(graph, HANDLE, frame, facts_of_type(HANDLE)),
        NEW_ARRAY(scratch_arena(), int, snapshot->parameters.count + snapshot->answer_count),
        .overflows = map,
        .stmts = &stmts,
        .results = {STMT_STORE}};
    for (int i = 0; i < snapshot->parameters.count; i++) {
        self.first_words[i] = self.value_words;
        self.value_words += 1 + 3 * snapshot->parameters.items[i]->rank;
    }
    for (int i = 0; i < snapshot->answer_count; i++)
        self.first_words[snapshot->parameters.count + i] = self.value_words++;
    if (options->bounds_only)
        prepare_query(&self, original);
    else
        prepare_run(&self, original, options->shapes);
    const Stmt *body = expand_division(program, options->target, block_of(graph, stmts));
    program->body = legalize(program, options->target, body);
    return (Prologue){program, self.value_words, self.results.store.writes.count};
}
