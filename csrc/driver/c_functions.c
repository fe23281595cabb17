// On both of our architectures, the first few integers and pointers go in one set of registers, the
// first eight floats in another, and the rest in order on the stack, eight bytes each. A function
// ignores what it has no parameter for, so one wide signature can call any.
#include "driver/c_functions.h"

#include <string.h>

#include "os/libraries.h"
#include "standalone/abi.h"

#ifdef __x86_64__
#define INTEGER_REGISTERS(X) X(0), X(1), X(2), X(3), X(4), X(5)
#else
#define INTEGER_REGISTERS(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7)
#endif
#define EIGHT(X, n) X(n), X(n + 1), X(n + 2), X(n + 3), X(n + 4), X(n + 5), X(n + 6), X(n + 7)
#define STACK_WORDS(X)                                                                             \
    EIGHT(X, 0), EIGHT(X, 8), EIGHT(X, 16), EIGHT(X, 24), EIGHT(X, 32), EIGHT(X, 40),              \
        EIGHT(X, 48), EIGHT(X, 56)

#define WORD_TYPE(i) uint64_t
#define FLOAT_TYPE(i) double
#define NUMBER(i) i
typedef int (*WideFunction)(INTEGER_REGISTERS(WORD_TYPE), EIGHT(FLOAT_TYPE, 0),
                            STACK_WORDS(WORD_TYPE));

_Static_assert(MAX_EXTERN_ARGUMENTS == 64, "STACK_WORDS must pass every word of a Frame.");

typedef struct Frame {
    uint64_t integers[COUNT_OF(((int[]){INTEGER_REGISTERS(NUMBER)}))], stack[MAX_EXTERN_ARGUMENTS];
    double floats[8];
    int integer_count, float_count, stack_count;
} Frame;

static void pass(Frame *frame, uint64_t word, bool is_real) {
    if (is_real && frame->float_count < COUNT_OF(frame->floats))
        memcpy(&frame->floats[frame->float_count++], &word, sizeof word);
    else if (!is_real && frame->integer_count < COUNT_OF(frame->integers))
        frame->integers[frame->integer_count++] = word;
    else
        frame->stack[frame->stack_count++] = word;
}

static int invoke(CFunction function, const Frame *frame) {
#define INTEGER(i) frame->integers[i]
#define REAL(i) frame->floats[i]
#define STACKED(i) frame->stack[i]
    return ((WideFunction)function)(INTEGER_REGISTERS(INTEGER), EIGHT(REAL, 0),
                                    STACK_WORDS(STACKED));
}

CFunction find_c_function(const Func *func) {
    CFunction function = (CFunction)hlc_find_symbol(NULL, extern_name(func));
    if (!function)
        fail(ERROR_HALIDE,
             "The extern stage %s (%s) calls %s, but the process has no such symbol. Load its "
             "library with ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL).",
             func->name, func->place, extern_name(func));
    return function;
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
    Frame frame = {0};
    for (int i = 0; i < count; i++) {
        if (i < arguments.count && arguments.items[i]->op != OP_REGION) {
            pass(&frame, values[i].scalar, is_float(arguments.items[i]->type));
        } else {
            buffers[i] = describe(func, values[i].buffer);
            pass(&frame, (uintptr_t)buffers[i], false);
        }
    }
    int status = invoke(function, &frame);
    if (status != 0)
        fail(ERROR_HALIDE, "The extern stage %s (%s) failed: %s returned %d%s.", func->name,
             func->place, extern_name(func), status, is_query ? " from a bounds query" : "");
    for (int i = 0; is_query && i < count; i++)
        if (i >= arguments.count || is_asked_for(arguments.items[i]))
            take_answer(func, buffers[i], (HlcBuffer *)values[i].buffer, i >= arguments.count);
}
