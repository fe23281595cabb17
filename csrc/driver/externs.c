// Unpacking what compiled code hands over, and asking C functions what they need.
#include "driver/externs.h"

#include <stdlib.h>

#include "driver/executable.h"

typedef struct Unpacked {
    Handover handover;
    HlcArgument values[MAX_EXTERN_ARGUMENTS];
    Owner owners[MAX_EXTERN_ARGUMENTS];
} Unpacked;

static const uint64_t *unpack_buffer(Unpacked *self, const uint64_t *slots, Type type, int rank,
                                     bool is_native) {
    HlcBuffer *buffer = NEW(scratch_arena(), HlcBuffer);
    *buffer = (HlcBuffer){hlc_address(slots[0] + slots[1] * (uint64_t)type_bytes(type)), type.code,
                          type.bits, .rank = rank};
    int parameter = (int)slots[2], position = self->handover.count++;
    self->owners[position] =
        (Owner){parameter, parameter < 0 && is_native ? hlc_address(slots[0]) : NULL};
    self->values[position].buffer = buffer;
    slots += 3;
    for (int d = 0; d < rank; d++, slots += 3)
        buffer->dimensions[d] =
            (HlcDimension){(int32_t)slots[0], (int32_t)slots[1], (int64_t)slots[2]};
    return slots;
}

static void unpack(Unpacked *self, const Snapshot *snapshot, const uint64_t *slots,
                   bool is_native) {
    const Func *func = snapshot->funcs.items[slots[0]];
    bool is_dump = slots[1];
    self->handover = (Handover){func, is_dump, 0, self->values, self->owners};
    slots += 2;
    TermList arguments = is_dump ? (TermList){0} : extern_arguments(func);
    FOR_EACH (item, arguments) {
        const Term *argument = *item;
        if (argument->op == OP_REGION)
            slots = unpack_buffer(self, slots, argument->args[0]->type, region_rank(argument),
                                  is_native);
        else
            self->values[self->handover.count++].scalar = *slots++;
    }
    for (int slot = 0; slot < (is_dump ? 1 : func->types.count); slot++)
        slots = unpack_buffer(self, slots, func->types.items[slot], func->rank, is_native);
}

static void hand_over(Externs *externs, const Handover *handover) {
    CFunction function =
        handover->is_dump ? (CFunction){0} : externs->functions[handover->func->object.index];
    if (function.address)
        call_c_function(function, handover->func, handover->values, false);
    else if (!externs->call_host(externs, handover))
        fail(ERROR_HOST, "The host's function raised an exception.");
}

typedef struct Request {
    Externs *externs;
    const uint64_t *slots;
} Request;

static void serve_request(void *data) {
    const Request *request = data;
    Unpacked unpacked;
    unpack(&unpacked, request->externs->snapshot, request->slots, request->externs->is_native);
    hand_over(request->externs, &unpacked.handover);
}

static int32_t handle(HlcHandler *handler, const uint64_t *slots) {
    Externs *externs = (Externs *)handler;
    Error error;
    if (attempt(serve_request, &(Request){externs, slots}, &error)) return HLC_OK;
    if (!atomic_exchange(&externs->has_failed, true)) externs->error = error;
    return HLC_REPORTED;
}

void call_extern_for_reference(const Func *func, const HlcArgument *values, bool is_query,
                               void *attendant) {
    Externs *externs = ((Attendant *)attendant)->call->contexts[HLC_EXTERN_CONTEXT];
    if (is_query) {
        call_c_function(externs->functions[func->object.index], func, values, true);
        return;
    }
    Owner owners[MAX_EXTERN_ARGUMENTS];
    for (int i = 0; i < COUNT_OF(owners); i++)
        owners[i] = (Owner){-1, NULL};
    int count = extern_arguments(func).count + func->types.count;
    hand_over(externs, &(Handover){func, false, count, values, owners});
}

static void find_functions(void *data) {
    Externs *externs = data;
    FOR_EACH (func, externs->snapshot->funcs)
        if (func_is_extern(*func) && !((*func)->requests.flags & CALLS_THE_HOST))
            externs->functions[(*func)->object.index] = find_c_function(*func);
}

bool executable_run_calling_out(Executable *executable, Call *call, Externs *externs) {
    externs->handler.handle = handle;
    externs->snapshot = executable->snapshot;
    externs->is_native = executable->engine == ENGINE_CPU;
    externs->functions = calloc((size_t)executable->snapshot->funcs.count, sizeof(CFunction));
    if (!externs->functions) return refuse(call, ERROR_MEMORY, "Ran out of memory.");
    call->contexts[HLC_EXTERN_CONTEXT] = externs;
    bool succeeded =
        attempt(find_functions, externs, &call->error) && executable_run(executable, call);
    if (externs->has_failed && call->error.kind != ERROR_HOST) call->error = externs->error;
    free((void *)externs->functions);
    return succeeded;
}

// Bounds queries.

typedef struct Inquiry {
    const Snapshot *snapshot;
    Variant *variant;
    HlcArgument *arguments;
} Inquiry;

// Returns whether there is anything to ask, and it can be said in 32 bits.
static bool read_query(const Inquiry *inquiry, const Query *query, Unpacked *unpacked) {
    const Tape *tape = &inquiry->variant->tape;
    if (!query->slots.count) return false;
    uint64_t *slots = NEW_ARRAY(scratch_arena(), uint64_t, query->slots.count);
    for (int i = 0; i < query->slots.count; i++) {
        Expr slot = query->slots.items[i];
        int position = tape_find(tape, slot);
        slots[i] = tape->values[position];
        if (tape->overflowed[position]) return false;
        if (is_index(slot->type) && (int64_t)slots[i] != (int32_t)slots[i]) return false;
    }
    unpack(unpacked, inquiry->snapshot, slots, false);
    const HlcBuffer *output = unpacked->values[unpacked->handover.count - 1].buffer;
    for (int d = 0; d < output->rank; d++)
        if (output->dimensions[d].extent <= 0) return false;
    return true;
}

static void ask(const Inquiry *inquiry, const Query *query) {
    Unpacked unpacked;
    if (!read_query(inquiry, query, &unpacked)) return;
    const Func *func = unpacked.handover.func;
    call_c_function(find_c_function(func), func, unpacked.values, true);
    HlcArgument *answer =
        inquiry->arguments + inquiry->snapshot->parameters.count + query->first_answer;
    TermList arguments = extern_arguments(func);
    for (int i = 0; i < arguments.count; i++) {
        for (int d = 0; is_asked_for(arguments.items[i]) && d < region_rank(arguments.items[i]);
             d++) {
            HlcDimension asked = unpacked.values[i].buffer->dimensions[d];
            answer++->scalar = (uint64_t)(int64_t)asked.min;
            answer++->scalar =
                (uint64_t)((int64_t)asked.min + (asked.extent ? asked.extent - 1 : 0));
        }
    }
}

// Consumers go first, since their answers settle what is needed of their producers.
static void ask_all(void *data) {
    const Inquiry *inquiry = data;
    const Program *program = inquiry->variant->program;
    for (int i = 0; i < inquiry->snapshot->answer_count - 2 * inquiry->snapshot->peeks.count; i++)
        inquiry->arguments[inquiry->snapshot->parameters.count + i].scalar = 0;
    for (int i = program->queries.count - 1; i >= 0; i--) {
        tape_run(&inquiry->variant->tape, inquiry->arguments);
        ask(inquiry, &program->queries.items[i]);
    }
}

bool ask_externs(const Executable *executable, Variant *variant, Call *call) {
    return attempt(ask_all, &(Inquiry){executable->snapshot, variant, call->arguments},
                   &call->error);
}
