// To what lower/known_shapes.h says of each buffer, a variant adds what its schedule can use.
#include "driver/shapes.h"

#include <string.h>

#include "driver/driver.h"
#include "lang/term.h"
#include "runtime/module.h"

// An output's channels may be unrolled by a split, which is right for any number of them. Selects
// on them fold away only if it is known to cover them exactly.
static void learn_channels(const Func *output, const HlcArgument *arguments, KnownShape *shapes) {
    FOR_EACH (stage, output->stages)
        FOR_EACH (split, (*stage)->splits) {
            const Variable *whole = &(*stage)->variables.items[split->whole];
            if (split->is_fuse || whole->kind != VARIABLE_PURE || split->factor->op != OP_CONST)
                continue;
            int i = output->output_buffers.items[0]->object.index;
            const HlcBuffer *buffer = arguments[i].buffer;
            int extent = buffer->dimensions[whole->slot].extent;
            bool is_unrolled = false;
            FOR_EACH (loop, (*stage)->loops)
                is_unrolled |= loop->variable == split->inner && loop->kind == LOOP_UNROLLED;
            if (!is_unrolled || extent > FEW_CHANNELS || (Bits)extent != split->factor->bits)
                continue;
            shapes[i].dimensions[whole->slot].has_extent = true;
            shapes[i].dimensions[whole->slot].extent = (int8_t)extent;
        }
}

// Whether a dimension is unrolled into more than a few copies, and has no other loop inside those.
static bool unrolls_many_channels(const Stage *stage) {
    FOR_EACH (split, stage->splits)
        if (!split->is_fuse && split->inner == stage->loops.items[0].variable &&
            stage->loops.items[0].kind == LOOP_UNROLLED && split->factor->op == OP_CONST &&
            split->factor->bits > FEW_CHANNELS)
            return stage->variables.items[split->whole].kind == VARIABLE_PURE;
    return false;
}

int longest_known_extent(const Snapshot *snapshot) {
    int longest = FEW_CHANNELS;
    FOR_EACH (func, snapshot->funcs)
        FOR_EACH (stage, (*func)->stages) {
            const Loop *loops = (*stage)->loops.items;
            if (unrolls_many_channels(*stage)) return MOST_PLANES;
            if (loops[0].kind == LOOP_VECTORIZED && loops[1].kind == LOOP_VECTORIZED)
                longest = MOST_CHANNELS;
        }
    return longest;
}

// Channels that share a vector with pixels are dense, and those that are unrolled are constants,
// only if it is known how many there are.
static void learn_short_extents(const HlcBuffer *buffer, int longest, KnownShape *shape) {
    for (int d = 0; d < buffer->rank; d++) {
        if (buffer->dimensions[d].extent < 2 || buffer->dimensions[d].extent > longest) continue;
        shape->dimensions[d].has_extent = true;
        shape->dimensions[d].extent = (int8_t)buffer->dimensions[d].extent;
    }
}

// A GPU's wide accesses must be known to be aligned, as rows of the usual sizes are.
static uint8_t factor_of(int64_t count) {
    int64_t factor = (count | HLC_DEVICE_ALIGNMENT) & -(count | HLC_DEVICE_ALIGNMENT);
    return factor > 1 ? (uint8_t)factor : 0;
}

static void learn_factors(const HlcBuffer *buffer, KnownShape *shape) {
    if (buffer->dimensions[0].extent)
        shape->dimensions[0].extent_factor = factor_of(buffer->dimensions[0].extent);
    for (int d = 0; d < buffer->rank; d++)
        if (!shape->dimensions[d].has_stride)
            shape->dimensions[d].stride_factor = factor_of(buffer->dimensions[d].stride);
}

static bool may_widen_accesses(const Snapshot *snapshot) {
    bool has_gpu_loop = false, has_copies = false;
    FOR_EACH (func, snapshot->funcs)
        FOR_EACH (stage, (*func)->stages)
            FOR_EACH (loop, (*stage)->loops) {
                has_gpu_loop |= is_gpu_loop(loop->kind);
                has_copies |= loop->kind == LOOP_VECTORIZED || loop->kind == LOOP_UNROLLED;
            }
    return has_gpu_loop && has_copies;
}

static bool has_dimensions(const Parameter *parameter) {
    return parameter->is_buffer && parameter->rank > 0;
}

static bool all_are_dense(const Snapshot *snapshot, const HlcArgument *arguments) {
    for (int i = 0; i < snapshot->parameters.count; i++)
        if (has_dimensions(snapshot->parameters.items[i]) &&
            arguments[i].buffer->dimensions[0].stride != 1)
            return false;
    return true;
}

void learn_shapes(const Snapshot *snapshot, const HlcArgument *arguments, Knowledge knowledge,
                  KnownShape *shapes) {
    memset(shapes, 0, sizeof *shapes * (size_t)snapshot->parameters.count);
    if (knowledge == KNOW_IF_DENSE && !all_are_dense(snapshot, arguments)) return;
    bool wants_factors = knowledge == KNOW_WHAT_PAYS && may_widen_accesses(snapshot);
    int longest = knowledge == KNOW_WHAT_PAYS ? longest_known_extent(snapshot) : 0;
    for (int i = 0; i < snapshot->parameters.count; i++) {
        if (!has_dimensions(snapshot->parameters.items[i])) continue;
        if (knowledge == KNOW_WHAT_PAYS)
            learn_shape(arguments[i].buffer, &shapes[i]);
        else
            shapes[i].dimensions[0] = (KnownDimension){.has_stride = true, .stride = 1};
        if (longest > FEW_CHANNELS) learn_short_extents(arguments[i].buffer, longest, &shapes[i]);
        if (wants_factors) learn_factors(arguments[i].buffer, &shapes[i]);
    }
    for (int i = 0; knowledge == KNOW_WHAT_PAYS && i < snapshot->outputs.count; i++)
        learn_channels(snapshot->outputs.items[i], arguments, shapes);
}

void learn_emptiness(const Snapshot *snapshot, const HlcArgument *arguments, KnownShape *shapes) {
    for (int i = 0; i < snapshot->input_count; i++)
        for (int d = 0; d < snapshot->parameters.items[i]->rank; d++)
            shapes[i].dimensions[d].has_extent |= arguments[i].buffer->dimensions[d].extent == 0;
}

bool learn_sums(const Snapshot *snapshot, const HlcArgument *arguments, SumRegime *regimes) {
    bool has_long_sum = false;
    for (int i = 0; i < snapshot->funcs.count; i++) {
        const Stage *stage = LAST(snapshot->funcs.items[i]->stages);
        if (!may_be_long_sum(stage)) continue;
        IntList extents = {0};
        FOR_EACH (axis, stage->domain->axes) {
            Bits extent = 0;
            if (arguments)
                extent = evaluate_fixed_term(axis->extent, arguments);
            else if (!term_fold(axis->extent, &extent))
                extent = 0;
            PUSH(scratch_arena(), extents, (int)extent);
        }
        regimes[i] = sum_regime(extents);
        has_long_sum |= regimes[i] != 0;
    }
    return has_long_sum;
}

static int32_t constant_or(const Term *term, int32_t otherwise) {
    return term && term->op == OP_CONST ? (int32_t)term->bits : otherwise;
}

HlcBuffer typical_buffer(const Parameter *parameter, int innermost) {
    enum { LONG = 1024, CHANNELS = 3 };
    const Constraint *constraints = parameter->constraints;
    HlcBuffer buffer = {.type_code = parameter->type.code,
                        .type_bits = parameter->type.bits,
                        .rank = parameter->rank};
    for (int d = 0; d < buffer.rank; d++)
        if (constant_or(constraints[d].stride, 0) == 1) innermost = d;
    for (int d = 0; d < buffer.rank; d++) {
        bool is_channels = d == innermost && d > 0;
        int32_t extent = is_channels ? constant_or(constraints[0].stride, CHANNELS) : LONG;
        buffer.dimensions[d].min = constant_or(constraints[d].min, 0);
        buffer.dimensions[d].extent = constant_or(constraints[d].extent, extent);
    }
    for (int d = 0; d < buffer.rank; d++) {
        int32_t stride = d == innermost ? 1 : d == 0 ? buffer.dimensions[innermost].extent : LONG;
        buffer.dimensions[d].stride = constant_or(constraints[d].stride, stride);
    }
    return buffer;
}
