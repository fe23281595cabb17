// A function is called through a thunk that LLVM makes for its signature. Thunks are small, and
// signatures few, so each is kept for the life of the process.
#include "driver/c_functions.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/stack.h"
#include "cpu/cpu.h"
#include "os/libraries.h"
#include "standalone/abi.h"

typedef struct Thunk {
    Type types[MAX_EXTERN_ARGUMENTS]; // The unused are zeroed.
    int count;
    CpuCode *code;
    struct Thunk *next;
} Thunk;

// It takes no lock, so that a fork cannot strand one. Threads that race may each add the same
// thunk.
static Thunk *_Atomic thunks;

static void compile_thunk(void *data) {
    Thunk *thunk = data;
    Text object = cpu_compile_thunk(scratch_arena(), thunk->count, thunk->types);
    thunk->code = cpu_load(object.bytes, object.length);
}

static const CpuCode *thunk_for(TypeList signature) {
    Thunk wanted = {.count = signature.count};
    memcpy(wanted.types, signature.items, (size_t)signature.count * sizeof(Type));
    for (const Thunk *known = thunks; known; known = known->next)
        if (memcmp(known->types, wanted.types, sizeof wanted.types) == 0) return known->code;
    Error error;
    if (!attempt_on_large_stack(stack_bytes_for(0), compile_thunk, &wanted, &error, NULL, NULL))
        fail_again(&error);
    Thunk *kept = malloc(sizeof *kept);
    if (!kept) {
        cpu_unload(wanted.code);
        fail(ERROR_MEMORY, "Ran out of memory.");
    }
    *kept = wanted;
    while (!atomic_compare_exchange_weak(&thunks, &kept->next, kept)) {
    }
    return kept->code;
}

CFunction find_c_function(const Func *func) {
    void *address = hlc_find_symbol(NULL, extern_name(func));
    if (!address)
        fail(ERROR_HALIDE,
             "The extern stage %s (%s) calls %s, but the process has no such symbol. Load its "
             "library with ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL).",
             func->name, func->place, extern_name(func));
    void (*thunk)(void) = (void (*)(void))cpu_entry(thunk_for(extern_signature(func)));
    return (CFunction){address, (int32_t (*)(const uint64_t *))thunk};
}

static halide_buffer_t *describe(const Func *func, const HlcBuffer *buffer) {
    halide_buffer_t *described = NEW(scratch_arena(), halide_buffer_t);
    *described =
        (halide_buffer_t){.host = buffer->host,
                          .type = {buffer->type_code, buffer->type_bits, 1},
                          .dimensions = buffer->rank,
                          .dim = NEW_ARRAY(scratch_arena(), halide_dimension_t, buffer->rank)};
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension own = buffer->dimensions[d];
        if (own.stride != (int32_t)own.stride)
            fail(ERROR_BOUNDS,
                 "A buffer of the extern stage %s (%s) has a stride that does not fit the 32 bits "
                 "of a halide_buffer_t.",
                 func->name, func->place);
        described->dim[d] = (halide_dimension_t){own.min, own.extent, (int32_t)own.stride, 0};
    }
    return described;
}

static void take_answer(const Func *func, const halide_buffer_t *answer, HlcBuffer *buffer,
                        bool is_output) {
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension *own = &buffer->dimensions[d];
        halide_dimension_t wanted = answer->dim[d];
        if (is_output && (wanted.min != own->min || wanted.extent != own->extent))
            fail(ERROR_BOUNDS,
                 "Asked about %d points from %d in dimension %d, the extern stage %s (%s) wants to "
                 "compute %d from %d instead. Schedule that with bound or align_bounds.",
                 own->extent, own->min, d, func->name, func->place, wanted.extent, wanted.min);
        if (wanted.extent < 0 || (int64_t)wanted.min + wanted.extent - 1 > INT32_MAX)
            fail(ERROR_BOUNDS, "The extern stage %s (%s) asks for %d points from %d of an input.",
                 func->name, func->place, wanted.extent, wanted.min);
        *own = (HlcDimension){wanted.min, wanted.extent, 0};
    }
}

void call_c_function(CFunction function, const Func *func, const HlcArgument *values,
                     bool is_query) {
    TermList arguments = extern_arguments(func);
    int count = arguments.count + func->types.count;
    halide_buffer_t *buffers[MAX_EXTERN_ARGUMENTS] = {0};
    uint64_t slots[MAX_EXTERN_ARGUMENTS + 1];
    for (int i = 0; i < count; i++) {
        bool is_scalar = i < arguments.count && arguments.items[i]->op != OP_REGION;
        if (!is_scalar) buffers[i] = describe(func, values[i].buffer);
        slots[i] = is_scalar ? values[i].scalar : (uintptr_t)buffers[i];
    }
    slots[count] = (uintptr_t)function.address;
    int status = function.thunk(slots);
    if (status != 0)
        fail(ERROR_HALIDE, "The extern stage %s (%s) failed: %s returned %d%s.", func->name,
             func->place, extern_name(func), status, is_query ? " from a bounds query" : "");
    for (int i = 0; is_query && i < count; i++)
        if (i >= arguments.count || is_asked_for(arguments.items[i]))
            take_answer(func, buffers[i], (HlcBuffer *)values[i].buffer, i >= arguments.count);
}
