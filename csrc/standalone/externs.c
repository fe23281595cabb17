// Extern stages: from the slots that driver/externs.h describes to a C function's arguments.
#include "runtime/buffer.h"
#include "runtime/peek.h"
#include "standalone/invocation.h"

typedef struct Described {
    halide_buffer_t buffer;
    halide_dimension_t dimensions[MAX_DIMENSIONS];
} Described;

static int64_t slot_count(const HlcExternOperand *operand) {
    return operand->rank < 0 ? 1 : 3 + 3 * operand->rank;
}

// Returns false if the shape does not fit 32 bits.
static bool describe_slots(const HlcExternOperand *operand, const uint64_t *slots,
                           Described *self) {
    self->buffer = (halide_buffer_t){
        .host = hlc_address(slots[0] + slots[1] * (uint64_t)((operand->type_bits + 7) / 8)),
        .type = {(uint8_t)operand->type_code, (uint8_t)operand->type_bits, 1},
        .dimensions = (int32_t)operand->rank,
        .dim = self->dimensions,
    };
    bool fits = true;
    for (int i = 3; i < slot_count(operand); i++)
        fits &= (int64_t)slots[i] == (int32_t)slots[i];
    for (int d = 0; d < operand->rank; d++) {
        slots += 3;
        self->dimensions[d] = (halide_dimension_t){
            .min = (int32_t)slots[0], .extent = (int32_t)slots[1], .stride = (int32_t)slots[2]};
    }
    return fits;
}

// There is always an output, but an analyzer cannot tell.
static int64_t room_for(const HlcExtern *stage) {
    return stage->operand_count > 0 ? stage->operand_count : 1;
}

static bool call_stage(HlcInvocation *call, const HlcExtern *stage, const uint64_t *slots,
                       Described *described) {
    uint64_t arguments[room_for(stage)];
    slots += 2; // Past the Func's index, and the flag for debug_to_file.
    for (int i = 0; i < stage->operand_count; i++) {
        const HlcExternOperand *operand = &stage->operands[i];
        arguments[i] = operand->rank < 0 ? *slots : (uintptr_t)&described[i].buffer;
        if (operand->rank >= 0 && !describe_slots(operand, slots, &described[i]))
            return hlc_reject(call, halide_error_code_buffer_extents_too_large,
                              "A buffer for %s does not fit a halide_buffer_t.", stage->name);
        slots += slot_count(operand);
    }
    int32_t code = stage->call(arguments);
    return code == 0 ||
           hlc_reject(call, code, "The extern stage %s returned %d.", stage->name, code);
}

int32_t hlc_run_extern(HlcHandler *invocation, const uint64_t *slots) {
    HlcInvocation *call = (HlcInvocation *)invocation;
    const HlcExtern *stage = call->function->externs[slots[0]];
    Described described[room_for(stage)];
    return call_stage(call, stage, slots, described) ? HLC_OK : HLC_REPORTED;
}

// `shape` is the slots of the last output's dimensions.
static bool accepts_region(const halide_buffer_t *output, const uint64_t *shape) {
    for (int d = 0; d < output->dimensions; d++, shape += 3)
        if (output->dim[d].min != (int32_t)shape[0] || output->dim[d].extent != (int32_t)shape[1])
            return false;
    return true;
}

int32_t hlc_ask_extern(HlcRun *run, const uint64_t *slots) {
    HlcInvocation *call = hlc_context(run, HLC_EXTERN_CONTEXT);
    int64_t *answer = (int64_t *)hlc_address(slots[0]) + slots[1];
    const HlcExtern *stage = call->function->externs[slots[2]];
    int64_t count = stage->operand_count, rank = stage->operands[count - 1].rank;
    const uint64_t *end = slots + 4;
    for (int i = 0; i < count; i++)
        end += slot_count(&stage->operands[i]);
    const uint64_t *shape = end - 3 * rank; // The last output's. Nothing is asked if it is empty.
    for (int d = 0; d < rank; d++)
        if ((int64_t)shape[3 * d + 1] <= 0) return HLC_OK;

    Described described[room_for(stage)];
    if (!call_stage(call, stage, slots + 2, described)) return HLC_REPORTED;
    if (!accepts_region(&described[count - 1].buffer, shape)) {
        hlc_reject(call, halide_error_code_constraint_violated,
                   "The extern stage %s wants to compute another region than the one that it was "
                   "asked about. Schedule that with bound or align_bounds.",
                   stage->name);
        return HLC_REPORTED;
    }
    for (int i = 0; i < count; i++)
        for (int d = 0; stage->operands[i].is_asked_about && d < stage->operands[i].rank; d++) {
            halide_dimension_t wanted = described[i].dimensions[d];
            int64_t max = (int64_t)wanted.min + (wanted.extent > 0 ? wanted.extent - 1 : 0);
            *answer++ = wanted.min;
            *answer++ = max < INT32_MAX ? max : INT32_MAX;
        }
    return HLC_OK;
}

int32_t hlc_peek(HlcRun *run, const uint64_t *slots) {
    (void)run;
    hlc_bound_element(hlc_address(slots[2]), (int)slots[3], slots[4],
                      (int64_t *)hlc_address(slots[0]) + slots[1]);
    return HLC_OK;
}
