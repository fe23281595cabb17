// Runs statements one at a time and vectors one lane at a time, with every loop as a serial one.
//
// Besides accesses (see interp/memory.h) it checks what the compiler believes: each node's facts,
// the domains of RAW operations, and that vectors of indices can do with 32-bit lanes. Poison is a
// fault only when it decides a loop's length or a report, or is left in an output; a store that it
// decides leaves poison, as in a tail that tests an RDom's predicate on points nobody needs.
#include "interp/checker.h"

#include <inttypes.h>
#include <math.h>

#include "base/stack.h"
#include "interp/checking.h"
#include "ir/evaluate.h"
#include "ir/kernel.h"
#include "ir/print.h"
#include "lang/contextual.h"

_Noreturn void fault(const Checker *checker, Expr e, const char *complaint) {
    Text place = {.arena = scratch_arena()};
    for (const Iteration *at = checker->iteration; at; at = at->outer)
        text_print(&place, ", %s = %" PRId64, at->variable->symbol->name,
                   (int64_t)checker->slots[at->variable->id].lanes->bits);
    fail(ERROR_DEVICE, "The simulator found a fault: %s. It is in %s, while computing %s%s.",
         complaint, expr_line(scratch_arena(), e), checker->producing, text_string(&place));
}

Memory *memory_of(const Checker *checker, Expr e) {
    const Symbol *symbol = e->symbol;
    if (symbol->depth == 0) return &checker->memories[symbol->parameter];
    Memory *pooled = checker->simulator ? pooled_memory(checker->simulator, e) : NULL;
    if (pooled) return pooled;
    return &checker->memories[(uint32_t)checker->snapshot->parameters.count + symbol->id];
}

static const Lane *evaluate(Checker *checker, Expr e);

// A lane of something already evaluated. A scalar stands for every lane.
static Lane lane_of(const Checker *checker, Expr e, int lane) {
    return checker->slots[e->id].lanes[e->type.lanes > 1 ? lane : 0];
}

static bool decides(const Checker *checker, Expr e, int lane) {
    Lane condition = lane_of(checker, e, lane);
    if (condition.is_poison) fault(checker, e, "uninitialised memory decides what runs");
    return condition.bits;
}

int64_t index_value(Checker *checker, Expr e) {
    Lane value = *evaluate(checker, e);
    decides(checker, e, 0);
    return (int64_t)value.bits;
}

static bool overflows(const Checker *checker, Expr user, Expr operand, int lane) {
    if (!is_index(operand->type) || checker->program->cautions & WIDE_INDICES) return false;
    if (operand->type.lanes == 1 &&
        (is_const(operand) || !runs_on_device(checker->simulator, user)))
        return false;
    int64_t value = (int64_t)lane_of(checker, operand, lane).bits;
    return value != (int32_t)value;
}

// For a use that depends on more of the operand than its low 32 bits.
static void check_narrow(const Checker *checker, Expr user, Expr operand, int lane) {
    if (!overflows(checker, user, operand, lane)) return;
    fault(checker, user,
          arena_print(scratch_arena(), "the index %" PRId64 " overflows a 32-bit lane",
                      (int64_t)lane_of(checker, operand, lane).bits));
}

// Whether the low 32 bits of the operands settle all that is kept of the result.
static bool tolerates_wrapping(Expr e) {
    switch (e->op) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_SCALE:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_NOT:
    case OP_SHL:
    case OP_RAW_SHL:
    case OP_SELECT:
    case OP_RARELY: return true;
    case OP_CAST: return is_integer(e->type) && e->type.bits <= 32;
    default: return op_is(e->op, OP_IS_HINT);
    }
}

static bool in_domain(Expr e, const Bits *args) {
    switch (e->op) {
    case OP_RAW_DIV:
    case OP_RAW_MOD:
        return args[1] && !(is_signed(e->type) && args[0] == type_min(e->type) && ~args[1] == 0);
    case OP_RAW_SHL:
    case OP_RAW_SHR: return args[1] < e->type.bits;
    case OP_RAW_CAST: {
        double whole = trunc(bits_to_double(e->args[0]->type, args[0]));
        return whole >= bits_to_double(e->type, type_min(e->type)) &&
               whole < ldexp(1, e->type.bits - is_signed(e->type));
    }
    default: return true;
    }
}

static bool is_poisoned(Expr e, const Lane *args) {
    if (e->op == OP_SELECT || e->op == OP_RARELY)
        return args[0].is_poison || args[args[0].bits ? 1 : 2].is_poison;
    if (op_is(e->op, OP_IS_HINT)) return args[0].is_poison;
    bool is_logical = is_bool(e->type) && (e->op == OP_AND || e->op == OP_OR), any = false;
    for (int i = 0; i < e->count; i++) {
        if (is_logical && !args[i].is_poison && args[i].bits == (e->op == OP_OR)) return false;
        any |= args[i].is_poison;
    }
    return any;
}

static Lane pure_lane(const Checker *checker, Expr e, int lane) {
    Lane args[3] = {0};
    Bits bits[3] = {0};
    ENSURE(op_is(e->op, OP_IS_PURE) && e->count <= COUNT_OF(args));
    for (int i = 0; i < e->count; i++) {
        args[i] = lane_of(checker, e->args[i], lane);
        // It wraps, as on a processor, which is harmless in a lane that nobody needs.
        if (!tolerates_wrapping(e) && overflows(checker, e, e->args[i], lane))
            args[i] = (Lane){wrap_bits(INT(32), args[i].bits), .is_poison = true};
        bits[i] = args[i].bits;
    }
    if (!in_domain(e, bits)) {
        if (e->op == OP_RAW_CAST) return poison(e->type, bits[0]);
        fault(checker, e,
              arena_print(scratch_arena(), "the operands %s and %s are outside the domain",
                          value_text(scratch_arena(), e->type, bits[0]),
                          value_text(scratch_arena(), e->type, bits[1])));
    }
    return (Lane){evaluate_op(e->op, e->type, e->args[0]->type, bits), is_poisoned(e, args)};
}

static Lane offset_lane(const Checker *checker, Expr offset, int lane) {
    check_narrow(checker, offset, offset, lane);
    Lane result = lane_of(checker, offset, lane);
    if (offset->type.lanes == 1) result.bits += (Bits)lane;
    return result;
}

static _Noreturn void access_fault(const Checker *checker, const char *verb, Expr memory,
                                   Expr offset, Lane at, const char *reason) {
    fault(checker, offset,
          arena_print(scratch_arena(), "%s is %s at offset %" PRId64 ", but %s",
                      memory->symbol->name, verb, (int64_t)at.bits, reason));
}

static Lane load_lane(const Checker *checker, Expr e, int lane) {
    Lane mask = e->count > 2 ? lane_of(checker, e->args[2], lane) : (Lane){.bits = true};
    if (!mask.bits) return poison(e->type, checker->time + (uint64_t)lane);
    Lane at = offset_lane(checker, e->args[1], lane), value;
    if (checker->simulator) watch_load(checker, e, lane, (int64_t)at.bits);
    const char *reason =
        memory_load(memory_of(checker, e->args[0]), e->type, (int64_t)at.bits, &value);
    if (reason) access_fault(checker, "read", e->args[0], e->args[1], at, reason);
    value.is_poison |= at.is_poison || mask.is_poison;
    return value;
}

static Lane report_lane(const Checker *checker, Expr e, int lane) {
    ENSURE(e->payload < (Bits)checker->program->messages.count);
    const Message *message = &checker->program->messages.items[e->payload];
    // Nobody needs a point that is computed from poison, so nobody needs a warning about it.
    bool is_moot = checker->is_in_doubt || lane_of(checker, e->args[1], lane).is_poison;
    if (!(message->is_warning && is_moot) && decides(checker, e->args[1], lane)) {
        if (checker->is_in_doubt) fault(checker, e, "uninitialised memory decides what runs");
        Bits *holes = NEW_ARRAY(scratch_arena(), Bits, e->count);
        for (int i = 2; i < e->count; i++)
            holes[i - 2] = lane_of(checker, e->args[i], lane).bits;
        const char *text = message_text(scratch_arena(), message, holes);
        if (message->kind) fail(message->kind, "%s", text);
        void (*show)(const char *, void *) =
            message->is_warning ? checker->host->warn : checker->host->print;
        if (show) show(text, checker->host->data);
    }
    return lane_of(checker, e->args[0], lane);
}

static Lane shuffle_lane(const Checker *checker, Expr e, int lane) {
    int pick = (int)e->lanes[lane];
    const Expr *source = e->args;
    for (; pick >= (*source)->type.lanes; source++)
        pick -= (*source)->type.lanes;
    if (e->type.lanes == 1) check_narrow(checker, e, *source, pick);
    return lane_of(checker, *source, pick);
}

static Lane reduce_lane(const Checker *checker, Expr e, int lane) {
    int run = e->args[0]->type.lanes / e->type.lanes;
    Lane total = lane_of(checker, e->args[0], lane * run);
    for (int i = 1; i < run; i++) {
        Lane next = lane_of(checker, e->args[0], lane * run + i);
        Node step = {.op = (Op)e->payload, .type = e->type, .count = 2};
        total = (Lane){evaluate_op(step.op, e->type, e->type, (Bits[]){total.bits, next.bits}),
                       is_poisoned(&step, (Lane[3]){total, next})};
    }
    // Whether all lanes may take a short cut is asked of a tail's too, and either answer is right.
    total.is_poison &= !(is_bool(e->type) && e->payload == OP_AND);
    return total;
}

static Bits supplied_value(const Checker *checker, Expr e) {
    const Symbol *symbol = e->symbol;
    if (symbol->kind == SYMBOL_MEMORY) return 0;
    if (symbol->kind == SYMBOL_VARIABLE) fault(checker, e, "a variable is used outside its loop");
    HlcArgument argument = checker->arguments[symbol->parameter];
    if (symbol->field == FIELD_VALUE) return argument.scalar;
    HlcDimension dimension = argument.buffer->dimensions[symbol->dimension];
    if (symbol->field == FIELD_STRIDE) return (Bits)dimension.stride;
    return (Bits)(symbol->field == FIELD_MIN ? dimension.min : dimension.extent);
}

static Lane compute_lane(const Checker *checker, Expr e, int lane) {
    switch (e->op) {
    case OP_CONST: return (Lane){.bits = e->payload};
    case OP_SYMBOL: return (Lane){.bits = supplied_value(checker, e)};
    case OP_TABLE: return (Lane){.bits = wrap_bits(e->type, (Bits)e->lanes[lane])};
    case OP_BROADCAST: return lane_of(checker, e->args[0], 0);
    case OP_LOAD: return load_lane(checker, e, lane);
    case OP_IMAGE: return (Lane){0};
    case OP_READ_IMAGE: return read_image_lane(checker, e, lane);
    case OP_WRITE_IMAGE: return write_image_lane(checker, e);
    case OP_REPORT: return report_lane(checker, e, lane);
    case OP_SHUFFLE: return shuffle_lane(checker, e, lane);
    case OP_REDUCE: return reduce_lane(checker, e, lane);
    default: return pure_lane(checker, e, lane);
    }
}

static bool meets_facts(Expr e, Bits bits) {
    const Facts *facts = &e->facts;
    if (is_float(e->type)) {
        double value = bits_to_double(e->type, bits);
        return isnan(value) ? facts->maybe_nan : value >= facts->least && value <= facts->greatest;
    }
    if (!is_integer(e->type)) return true;
    int64_t value = (int64_t)bits;
    if (is_unsigned(e->type) && value < 0) return facts->range.max == INT64_MAX;
    if (value < facts->range.min || value > facts->range.max) return false;
    if (!is_index(e->type) || facts->modulus == 1) return true;
    __int128 excess = (__int128)value - facts->remainder;
    return (facts->modulus ? excess % facts->modulus : excess) == 0;
}

static void check_facts(const Checker *checker, Expr e, Lane lane) {
    if (lane.is_poison || meets_facts(e, lane.bits)) return;
    const Facts *facts = &e->facts;
    const char *belief =
        is_float(e->type)
            ? arena_print(scratch_arena(), "%g to %g%s", facts->least, facts->greatest,
                          facts->maybe_nan ? " or NaN" : "")
            : arena_print(scratch_arena(),
                          "%" PRId64 " to %" PRId64 ", and %" PRId64 " modulo %" PRId64,
                          facts->range.min, facts->range.max, facts->remainder, facts->modulus);
    fault(checker, e,
          arena_print(scratch_arena(), "the value %s was believed to be %s",
                      value_text(scratch_arena(), e->type, lane.bits), belief));
}

// A node's value holds if it was computed at this time or later.
static uint64_t last_change(const Checker *checker, Expr e) {
    if (e->flags & (READS_MEMORY | HAS_EFFECT)) return checker->time;
    const Iteration *at = checker->iteration;
    while (at && at->variable->depth > e->depth)
        at = at->outer;
    return at ? at->time : 1;
}

Slot *slot_of(const Checker *checker, Expr e) {
    Slot *slot = &checker->slots[e->id];
    if (!slot->lanes) slot->lanes = NEW_ARRAY(scratch_arena(), Lane, e->type.lanes);
    return slot;
}

static const Lane *evaluate(Checker *checker, Expr e) {
    Slot *slot = slot_of(checker, e);
    if (slot->time >= last_change(checker, e)) return slot->lanes;
    take_step();
    for (int i = 0; i < e->count; i++)
        evaluate(checker, e->args[i]);
    for (int lane = 0; lane < e->type.lanes; lane++) {
        take_step();
        slot->lanes[lane] = compute_lane(checker, e, lane);
        check_facts(checker, e, slot->lanes[lane]);
    }
    slot->time = checker->time;
    return slot->lanes;
}

static void evaluate_operand(Expr e, void *checker) {
    evaluate(checker, e);
}

static void store(Checker *checker, const Write *write) {
    for (int lane = 0; lane < write->value->type.lanes; lane++) {
        Lane mask = write->mask ? lane_of(checker, write->mask, lane) : (Lane){.bits = true};
        if (!mask.bits && !mask.is_poison) continue;
        Lane at = offset_lane(checker, write->offset, lane);
        Lane value = lane_of(checker, write->value, lane);
        value.is_poison |= at.is_poison || mask.is_poison || checker->is_in_doubt;
        if (checker->simulator) value = watch_store(checker, write, lane, (int64_t)at.bits, value);
        const char *reason = memory_store(memory_of(checker, write->memory), write->value->type,
                                          (int64_t)at.bits, value);
        if (reason) access_fault(checker, "written", write->memory, write->offset, at, reason);
    }
}

static void execute_loop(Checker *checker, const Stmt *stmt) {
    Expr variable = stmt->loop.variable;
    int64_t min = index_value(checker, stmt->loop.min), max = index_value(checker, stmt->loop.max);
    Slot *slot = slot_of(checker, variable);
    Iteration iteration = {.variable = variable, .outer = checker->iteration};
    checker->iteration = &iteration;
    // Going backwards shows up parallel iterations that depend on one another.
    bool is_backward = is_threaded(stmt->loop.kind);
    for (int64_t i = min; i <= max; i++) {
        take_step();
        slot->lanes->bits = (Bits)(is_backward ? max - (i - min) : i);
        slot->time = iteration.time = ++checker->time;
        check_facts(checker, variable, *slot->lanes);
        execute_stmt(stmt->body, checker);
    }
    slot->time = 0;
    checker->iteration = iteration.outer;
}

static void execute_branch(Checker *checker, const Stmt *stmt) {
    Lane condition = lane_of(checker, stmt->branch.condition, 0);
    // Asking whether any lane is active only saves work: the body has a mask, which is as doubtful.
    if (condition.is_poison && stmt->branch.condition->op == OP_REDUCE)
        condition = (Lane){.bits = 1};
    bool was_in_doubt = checker->is_in_doubt;
    checker->is_in_doubt |= condition.is_poison;
    if (condition.bits || condition.is_poison) execute_stmt(stmt->body, checker);
    if (!condition.bits || condition.is_poison) execute_stmt(stmt->branch.otherwise, checker);
    checker->is_in_doubt = was_in_doubt;
}

static void execute_allocation(Checker *checker, const Stmt *stmt) {
    Expr name = stmt->allocation.memory;
    Memory *memory = memory_of(checker, name);
    if (memory->role != (stmt->kind == STMT_FREE ? MEMORY_ALLOCATED : MEMORY_DEAD))
        fault(checker, name, "allocations and frees do not alternate");
    if (stmt->kind == STMT_FREE) {
        memory_close(memory);
        return;
    }
    int64_t count = index_value(checker, stmt->allocation.count);
    if (count < 0) fault(checker, stmt->allocation.count, "the size of an allocation is negative");
    memory_allocate(memory, name->symbol->element, count);
}

// What a service does with a memory cannot be checked: all that it may write counts as written.
static void execute_call(Checker *checker, const Stmt *stmt) {
    if (checker->simulator && simulate_service(checker, stmt)) return;
    uint64_t slots[stmt->call.arguments.count + 1], *slot = slots;
    FOR_EACH (each, stmt->call.arguments) {
        Expr argument = *each;
        bool is_memory = is_memory_symbol(argument);
        if (is_memory && memory_of(checker, argument)->role == MEMORY_DEAD)
            fault(checker, argument, "a service is given memory that is not allocated");
        *slot++ = is_memory ? (uintptr_t)memory_of(checker, argument)->origin
                            : lane_of(checker, argument, 0).bits;
    }
    checker->host->serve(stmt->call.service, slots, checker->host->data);
    FOR_EACH (written, stmt->call.written) {
        Memory *memory = memory_of(checker, *written);
        if (!memory->states) fault(checker, *written, "a service writes what it may not");
        memory_define(memory);
    }
}

void execute_stmt(const Stmt *stmt, void *data) {
    Checker *checker = data;
    if (!stmt) return;
    take_step();
    checker->time++;
    checker->is_atomic = stmt->kind == STMT_STORE && stmt->store.is_atomic;
    visit_operands(stmt, evaluate_operand, checker);
    const char *outer_producing = checker->producing;
    switch (stmt->kind) {
    case STMT_BLOCK: visit_children(stmt, execute_stmt, checker); break;
    case STMT_FOR: execute_loop(checker, stmt); break;
    case STMT_IF: execute_branch(checker, stmt); break;
    case STMT_STORE:
        FOR_EACH (write, stmt->store.writes)
            store(checker, write);
        break;
    case STMT_ALLOCATE:
    case STMT_FREE: execute_allocation(checker, stmt); break;
    case STMT_PRODUCE:
        checker->producing = stmt->produced;
        execute_stmt(stmt->body, checker);
        checker->producing = outer_producing;
        break;
    case STMT_CALL: execute_call(checker, stmt); break;
    case STMT_BARRIER:
    case STMT_EVALUATE:
    case STMT_PREFETCH: break;
    }
}

static void close_memories(void *data) {
    Checker *checker = data;
    for (int i = 0; i < checker->memory_count; i++)
        memory_close(&checker->memories[i]);
}

void run_checked(const Program *program, const Snapshot *snapshot, const HlcArgument *arguments,
                 const InterpreterHost *host) {
    Arena *arena = scratch_arena();
    Checker *checker = NEW(arena, Checker);
    *checker =
        (Checker){program, snapshot, arguments, host, .producing = "the pipeline", .time = 1};
    checker->slots = NEW_ARRAY(arena, Slot, program->graph->node_count);
    checker->memory_count = snapshot->parameters.count + (int)program->graph->symbol_count;
    checker->memories = NEW_ARRAY(arena, Memory, checker->memory_count);
    defer(close_memories, checker);
    for (int i = 0; i < snapshot->parameters.count; i++) {
        const Parameter *parameter = snapshot->parameters.items[i];
        if (!parameter->is_buffer) continue;
        memory_open(&checker->memories[i], i < snapshot->input_count ? MEMORY_INPUT : MEMORY_OUTPUT,
                    parameter->type, arguments[i].buffer);
    }

    FOR_EACH (output, snapshot->outputs)
        FOR_EACH (buffer, (*output)->output_buffers)
            if (may_keep_old_values(*output))
                memory_define(&checker->memories[(*buffer)->object.index]);

    if (program->offload) checker->simulator = simulator_new(checker);
    execute_stmt(program->body, checker);

    for (int i = snapshot->input_count; i < snapshot->parameters.count; i++) {
        const char *point = memory_find_poison(&checker->memories[i]);
        if (point)
            fail(ERROR_DEVICE,
                 "The simulator found a fault: %s[%s] was never written, or was computed from "
                 "uninitialised memory.%s",
                 snapshot->parameters.items[i]->name, point, origin_of_poison(checker->simulator));
    }
}
