// Extern stages, and debug_to_file: the two that hand a pipeline's buffers to someone else.
//
// To the other passes an extern stage is a definition that reads two corners of each input. Its
// innermost loops are then replaced by one call, for the box that they would have covered.
//
// Where the function must be asked for the corners, they are further arguments of the pipeline.
// The driver fills them in, having asked about all that the call will ever compute of the stage.

#include "arith/build.h"
#include "base/text.h"
#include "lang/extern.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

TermList extern_operands(const Func *func) {
    TermList arguments = extern_arguments(func), operands = {0};
    FOR_EACH (item, arguments) {
        Term *argument = *item;
        bool is_buffer = argument->op == OP_REGION;
        PUSH(scratch_arena(), operands, is_buffer ? argument->args[0] : argument);
        if (is_buffer) PUSH(scratch_arena(), operands, argument->args[argument->count - 1]);
    }
    return operands;
}

static Expr next_answer(Lowering *lw, const Array *input, const char *end, int d) {
    Symbol symbol = {SYMBOL_ARGUMENT, arena_print(lw->arena, "%s.asked_%s.%d", input->name, end, d),
                     .parameter = lw->snapshot->parameters.count + lw->answer_count++};
    Facts facts = facts_of_type(INDEX);
    facts.range = facts_of_type(INT(32)).range;
    return symbol_new(lw->graph, INDEX, symbol, facts);
}

void await_answers(Lowering *lw, Definition *definition) {
    TermList arguments = extern_arguments(definition->array->func);
    Expr *corners = definition->values.items;
    int first_answer = lw->answer_count;
    FOR_EACH (argument, arguments) {
        if (is_asked_for(*argument)) {
            const Array *input = array_read_by(lw, *corners);
            Expr mins[MAX_DIMENSIONS], maxes[MAX_DIMENSIONS];
            for (int d = 0; d < input->rank; d++) {
                mins[d] = next_answer(lw, input, "min", d);
                maxes[d] = next_answer(lw, input, "max", d);
            }
            corners[0] = element_at(input, slot_read_by(corners[0]), mins);
            corners[1] = element_at(input, slot_read_by(corners[1]), maxes);
        }
        corners += (*argument)->op == OP_REGION ? 2 : 1;
    }
    // Every definition has a value.
    if (!arguments.count) PUSH(lw->arena, definition->values, bool_constant(lw->graph, false));
    if (lw->answer_count > first_answer)
        PUSH(lw->arena, lw->program->queries,
             (Query){func_index(definition->array), .first_answer = first_answer});
}

// The slots of a call are laid out as driver/externs.h says.
typedef struct Packer {
    Lowering *lw;
    const Level *level; // Where the call is made. NULL for a query, whose buffers have no memory.
    ExprList slots, written;
} Packer;

static void pack_number(Packer *self, int64_t number) {
    PUSH(self->lw->arena, self->slots, index_constant(self->lw->graph, number));
}

static Packer begin_call(Lowering *lw, const Level *level, const Array *array, bool is_dump) {
    Packer self = {lw, .level = level};
    pack_number(&self, array->func->number);
    pack_number(&self, is_dump);
    return self;
}

// Returns the buffer's memory.
static Expr pack_buffer(Packer *self, const Array *array, int slot, Box box) {
    Arena *arena = self->lw->arena;
    const Plane *plane = self->level ? &storage_at(self->level, array)->planes.items[slot] : NULL;
    Expr mins[MAX_DIMENSIONS], zero = index_constant(self->lw->graph, 0);
    for (int d = 0; d < array->rank; d++)
        mins[d] = box[d].min;
    PUSH(arena, self->slots, plane ? plane->memory : zero);
    PUSH(arena, self->slots, plane ? offset_in(plane, array->rank, mins) : zero);
    pack_number(self, plane && plane->parameter ? plane->parameter->object.index : -1);
    for (int d = 0; d < array->rank; d++) {
        PUSH(arena, self->slots, box[d].min);
        PUSH(arena, self->slots, interval_extent(box[d]));
        PUSH(arena, self->slots, plane ? plane->axes[d].stride : zero);
    }
    return plane ? plane->memory : NULL;
}

// A function that is asked what it needs is given the whole of an image, both times.
static Box input_box(const Packer *self, const Term *region, const Expr *corners, Scope *scope) {
    const Array *input = array_read_by(self->lw, corners[0]);
    Box box = NEW_ARRAY(self->lw->arena, Interval, input->rank);
    Expr zero = index_constant(self->lw->graph, 0);
    for (int d = 0; d < input->rank; d++) {
        if (is_asked_for(region) && !input->func) {
            Axis axis = input->external->planes.items[0].axes[d];
            box[d] = starting_at(axis.min, axis.extent);
        } else if (is_asked_for(region) && !self->level) {
            box[d] = between(zero, plus(zero, -1));
        } else {
            box[d] = interval_union(interval_of(scope, corners[0]->args[1 + d]),
                                    interval_of(scope, corners[1]->args[1 + d]));
        }
    }
    return box;
}

static Packer pack_call(Lowering *lw, const Level *level, const Definition *definition, Box box) {
    const Array *array = definition->array;
    Packer self = begin_call(lw, level, array, false);
    Scope scope = scope_of(definition, box);
    TermList arguments = extern_arguments(array->func);
    const Expr *operand = definition->values.items;
    FOR_EACH (argument, arguments) {
        if ((*argument)->op != OP_REGION) {
            PUSH(lw->arena, self.slots, *operand++);
            continue;
        }
        pack_buffer(&self, array_read_by(lw, *operand), slot_read_by(*operand),
                    input_box(&self, *argument, operand, &scope));
        operand += 2;
    }
    for (int slot = 0; slot < array->handles.count; slot++) {
        Expr memory = pack_buffer(&self, array, slot, box);
        PUSH(lw->arena, self.written, memory);
    }
    return self;
}

static const Stmt *call_unless_empty(const Packer *self, Box box, int rank) {
    Expr is_empty = bool_constant(self->lw->graph, false);
    for (int d = 0; d < rank; d++)
        is_empty = either(is_empty, interval_is_empty(box[d]));
    return branch(invert(is_empty),
                  service_call(self->lw->graph, "hlc_extern", self->slots, self->written), NULL);
}

// Only a loop that a split has made the outer one steps from box to box.
static bool is_contiguous(const Stage *stage, int variable) {
    FOR_EACH (split, stage->splits) {
        if (split->is_fuse ? split->whole == variable : split->outer == variable) return false;
        if (!split->is_fuse && split->inner == variable) return is_contiguous(stage, split->whole);
    }
    return stage->variables.items[variable].kind == VARIABLE_PURE;
}

bool is_left_to_extern(const Nest *nest, const Level *level) {
    if (!func_is_extern(nest->schedule->func)) return false;
    for (; level; level = level->inner)
        if (level->loop->kind != LOOP_SERIAL || level->productions.count > 0 ||
            level->lifetimes[0].starting.count > 0 ||
            !is_contiguous(nest->schedule, level->loop->variable))
            return false;
    return true;
}

const Stmt *emit_extern(Lowering *lw, const Nest *nest, const Level *level) {
    level = level ? level->outer : nest->innermost;
    Packer call = pack_call(lw, level, nest->definition, level->box);
    return call_unless_empty(&call, level->box, nest->definition->array->rank);
}

// A sliding window has been computed whole only once its last step has been dumped.
const Stmt *emit_dumps(Lowering *lw, NestList nests) {
    const Stmt *dumps = NULL;
    FOR_EACH (nest, nests) {
        const Production *production = (*nest)->production;
        const Array *array = production->array;
        if (!array->func->requests.debug_file || !completes_production(*nest)) continue;
        Box box = production->slides_along ? production->storage->touched : production->region;
        Packer call = begin_call(lw, production->level, array, true);
        pack_buffer(&call, array, 0, box);
        dumps = sequence(lw->graph, dumps, call_unless_empty(&call, box, array->rank));
    }
    return dumps;
}

static void check_exposed(Lowering *lw, const Nest *nest) {
    const Array *array = nest->definition->array;
    const Func *func = array->func;
    for (int d = 0; d < func->rank; d++)
        if (func->dimensions[d].fold_factor)
            fail(ERROR_SCHEDULE,
                 "%s has fold_storage, but an extern stage or debug_to_file needs it laid out as "
                 "an ordinary array.",
                 describe_array(lw, array));
    const Level *loop =
        vector_loop_around(func_is_extern(func) ? nest->innermost : nest->production->level);
    if (loop)
        fail(ERROR_SCHEDULE,
             "%s is computed inside the vectorized loop over %s of %s, which an extern stage, its "
             "inputs and what has debug_to_file cannot be.",
             describe_array(lw, array), loop->name, loop->nest->definition->array->name);
}

static void pose_query(Lowering *lw, Query *query) {
    const Array *array = &lw->funcs[query->func];
    Box box = NEW_ARRAY(lw->arena, Interval, array->rank);
    FOR_EACH (nest, lw->nests)
        for (int d = 0; (*nest)->definition->array == array && d < array->rank; d++)
            box[d] = box[d].min ? interval_union(box[d], (*nest)->ever[d]) : (*nest)->ever[d];
    // Simplifying may have left no reader, and then there is nothing to ask.
    for (int d = 0; d < array->rank; d++)
        if (!box[d].min) return;
    query->slots = pack_call(lw, NULL, array->definitions.items[0], box).slots;
}

void plan_externs(Lowering *lw) {
    if (!lw->snapshot->calls_out) return;
    FOR_EACH (nest, lw->nests)
        if ((*nest)->schedule->func->is_exposed) check_exposed(lw, *nest);
    FOR_EACH (query, lw->program->queries)
        pose_query(lw, query);
    // Nothing is known of how long the functions take, so the run is never a brief one.
    lw->program->work = index_constant(lw->graph, INT32_MAX);
}
