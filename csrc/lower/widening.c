// The few directives that have a say in what a call needs of its buffers: explicit tails, which
// compute more than is asked for, and whatever fixes the region of an output.

#include "lower/passes.h"

static bool has_widening_tail(const Stage *stage) {
    FOR_EACH (split, stage->splits)
        if (!split->is_fuse &&
            (split->tail == TAIL_ROUND_UP || split->tail == TAIL_ROUND_UP_AND_BLEND ||
             split->tail == TAIL_SHIFT_INWARDS || split->tail == TAIL_SHIFT_INWARDS_AND_BLEND))
            return true;
    FOR_EACH (special, stage->specializations)
        if (special->stage && has_widening_tail(special->stage)) return true;
    return false;
}

bool widens_region(const Func *func) {
    FOR_EACH (stage, func->stages)
        if (has_widening_tail(*stage)) return true;
    for (int d = 0; func->output_buffers.count && d < func->rank; d++)
        if (func->dimensions[d].modulus) return true;
    return false;
}

bool schedule_affects_needs(const Snapshot *snapshot) {
    FOR_EACH (func, snapshot->funcs)
        if (widens_region(*func)) return true;
    return snapshot->calls_out;
}

static bool may_outgrow_buffer(const Func *output) {
    for (int d = 0; d < output->rank; d++) {
        if (output->dimensions[d].min || output->dimensions[d].extent) return true;
        FOR_EACH (buffer, output->output_buffers)
            for (ArgumentField field = FIELD_MIN; field <= FIELD_STRIDE; field++)
                if (constraint_on(*buffer, d, field)) return true;
        FOR_EACH (stage, output->stages)
            if ((*stage)->args.items[d]->op != OP_VAR) return true;
    }
    return widens_region(output);
}

bool constrains_outputs(const Snapshot *snapshot) {
    FOR_EACH (output, snapshot->outputs)
        if (may_outgrow_buffer(*output)) return true;
    for (int i = 0; snapshot->outputs.count > 1 && i < snapshot->term_count; i++)
        if (snapshot->terms[i]->op == OP_CALL_FUNC &&
            snapshot->terms[i]->func->output_buffers.count)
            return true;
    return false;
}
