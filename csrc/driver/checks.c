// Entry checks and bounds queries: what a call's arguments say, before anything runs.
#include <string.h>

#include "driver/offload.h"
#include "interp/simulation.h"
#include "ir/evaluate.h"
#include "ir/kernel.h"
#include "ir/print.h"
#include "lang/term.h"
#include "runtime/peek.h"

// Constraints may tie each buffer's shape to others', so a query is repeated until it settles.
enum { MAX_QUERY_ROUNDS = 16 };

static bool refuse_overflow(const Executable *executable, Call *call) {
    const Func *output = executable->snapshot->outputs.items[0];
    return refuse(call, ERROR_BOUNDS,
                  "The coordinates that %s (defined at %s) needs for this call overflow. Use "
                  "smaller sizes, offsets and factors, or clamp the coordinates.",
                  output->name, output->place);
}

static Bits value_on_tape(const Variant *variant, Expr e) {
    return variant->tape.values[tape_find(&variant->tape, e)];
}

typedef struct Refusal {
    const Snapshot *snapshot;
    const Variant *variant;
    const Check *check;
    Call *call;
} Refusal;

static void explain_refusal(void *data) {
    const Refusal *refusal = data;
    const Check *check = refusal->check;
    Bits *holes = NEW_ARRAY(scratch_arena(), Bits, check->holes.count);
    for (int i = 0; i < check->holes.count; i++)
        holes[i] = value_on_tape(refusal->variant, check->holes.items[i]);
    if (check->parameter >= 0) {
        refusal->call->out_of_range = refusal->snapshot->parameters.items[check->parameter];
        refusal->call->value = holes[0];
        refusal->call->limit = holes[1];
    }
    fail(check->message.kind, "%s", message_text(scratch_arena(), &check->message, holes));
}

typedef enum Scope { EVERY_CHECK, ALL_BUT_BUFFERS, RANGES_ALONE } Scope;

static bool peek_at_images(const Executable *executable, Variant *variant, Call *call) {
    const Snapshot *snapshot = executable->snapshot;
    HlcArgument *answers = call->arguments + snapshot->parameters.count;
    memset(answers, 0, sizeof *answers * (size_t)snapshot->answer_count);
    FOR_EACH (peek, variant->program->peeks)
        if (call->mirrors && !fetch_mirror(call, peek->parameter, false)) return false;
    tape_run(&variant->tape, call->arguments);
    FOR_EACH (peek, variant->program->peeks) {
        Type type = snapshot->parameters.items[peek->parameter]->type;
        const char *host = call->arguments[peek->parameter].buffer->host;
        bool is_known = host && value_on_tape(variant, peek->is_inside);
        int64_t offset = (int64_t)value_on_tape(variant, peek->offset), bounds[2];
        hlc_bound_element(is_known ? host + offset * type_bytes(type) : NULL, type.bits,
                          is_signed(type), bounds);
        for (int i = 0; i < 2; i++)
            answers[peek->first_answer + i].scalar = (Bits)bounds[i];
    }
    return true;
}

static bool holds(const Tape *tape, int position) {
    return tape->values[position] && !tape->overflowed[position];
}

bool needs_more_caution(const Program *program, Tape *tape, const HlcArgument *arguments) {
    if (program->peeks.count || program->queries.count) return false;
    FOR_EACH (check, program->checks)
        tape_add(tape, check->condition);
    tape_finish(tape);
    tape_run(tape, arguments);
    FOR_EACH (check, program->checks)
        if (!holds(tape, tape_find(tape, check->condition)))
            return check->cautions & ~program->cautions;
    return false;
}

// Runs the tape. Returns false if the call is refused; otherwise it may add to `cautions`.
static bool pass_checks(const Executable *executable, Variant *variant, Call *call, Scope scope,
                        unsigned *cautions) {
    if (variant->program->peeks.count && !peek_at_images(executable, variant, call)) return false;
    if (variant->program->queries.count && scope != ALL_BUT_BUFFERS &&
        !ask_externs(executable, variant, call))
        return false;
    tape_run(&variant->tape, call->arguments);
    for (int i = 0; i < variant->conditions.count; i++) {
        const Check *check = &variant->program->checks.items[i];
        int position = variant->conditions.items[i];
        if (scope == ALL_BUT_BUFFERS && check->is_about_buffers) break;
        if (scope == RANGES_ALONE && check->parameter < 0) continue;
        if (holds(&variant->tape, position)) continue;
        if (check->cautions & ~variant->options.cautions) {
            *cautions = variant->options.cautions | check->cautions;
            break;
        }
        if (variant->tape.overflowed[position]) return refuse_overflow(executable, call);
        Refusal refusal = {executable->snapshot, variant, check, call};
        return attempt(explain_refusal, &refusal, &call->error);
    }
    return true;
}

bool has_nothing_to_compute(const Snapshot *snapshot, const HlcArgument *arguments) {
    for (int i = snapshot->input_count; i < snapshot->parameters.count; i++) {
        bool is_empty = false;
        for (int d = 0; d < arguments[i].buffer->rank; d++)
            is_empty |= arguments[i].buffer->dimensions[d].extent == 0;
        if (!is_empty) return false;
    }
    return true;
}

unsigned cautions_for_addresses(const Snapshot *snapshot, const HlcArgument *arguments) {
    for (int i = 0; i < snapshot->parameters.count; i++)
        if (snapshot->parameters.items[i]->is_buffer && arguments[i].buffer->is_on_device &&
            (uintptr_t)arguments[i].buffer->host % HLC_DEVICE_ALIGNMENT)
            return NARROW_ACCESSES;
    return 0;
}

static unsigned cautions_for_device(const Executable *executable, const Call *call) {
    if (executable->engine == ENGINE_SIMULATOR && call->simulation &&
        call->simulation->limits.local_bytes < MOST_DECLARED_BYTES)
        return SCARCE_LOCAL_MEMORY;
    return call->device ? cautions_for_addresses(executable->snapshot, call->arguments) : 0;
}

// `find` gives the variant for some cautions.
static Variant *add_cautions_until_accepted(Executable *executable, Call *call, Scope scope,
                                            Variant *(*find)(Executable *, Call *, unsigned)) {
    for (unsigned cautions = cautions_for_device(executable, call);;) {
        Variant *variant = find(executable, call, cautions);
        unsigned before = cautions;
        if (!variant || !pass_checks(executable, variant, call, scope, &cautions)) return NULL;
        if (cautions != before) continue;
        if (!variant->is_draft) return variant;
        find = shaped_variant;
    }
}

Variant *accepting_variant(Executable *executable, Call *call) {
    bool is_empty = has_nothing_to_compute(executable->snapshot, call->arguments);
    Scope scope = is_empty ? ALL_BUT_BUFFERS : EVERY_CHECK;
    return add_cautions_until_accepted(executable, call, scope, shaped_variant_or_draft);
}

bool executable_check(Executable *executable, Call *call) {
    return accepting_variant(executable, call) != NULL;
}

bool executable_check_parameters(Executable *executable, Call *call) {
    return add_cautions_until_accepted(executable, call, ALL_BUT_BUFFERS, bounds_variant);
}

static bool read_need(const Variant *variant, Need need, HlcDimension *dimension) {
    Expr parts[] = {need.min, need.extent, need.stride};
    for (int i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] && variant->tape.overflowed[tape_find(&variant->tape, parts[i])]) return false;
    int64_t min = (int64_t)value_on_tape(variant, need.min);
    int64_t extent = (int64_t)value_on_tape(variant, need.extent);
    if (extent < 0) extent = 0;
    if (min != (int32_t)min || extent > INT32_MAX || min + extent - 1 > INT32_MAX) return false;
    dimension->min = (int32_t)min;
    dimension->extent = (int32_t)extent;
    if (need.stride) dimension->stride = (int64_t)value_on_tape(variant, need.stride);
    return true;
}

// A free stride is made dense meanwhile, because constraints on the others may mention it.
static bool adopt_needs(const Variant *variant, const Need *needs, HlcBuffer *buffer) {
    uint64_t dense = 1;
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension *dimension = &buffer->dimensions[d];
        dimension->stride = (int64_t)dense;
        if (!read_need(variant, needs[d], dimension)) return false;
        dense = (uint64_t)dimension->stride * (uint64_t)dimension->extent;
    }
    return true;
}

static void mark_free_strides(const Variant *variant, const Snapshot *snapshot,
                              HlcBuffer *const *open) {
    for (int i = 0; i < snapshot->parameters.count; i++) {
        const Need *needs = variant->program->needs[i];
        for (int d = 0; open[i] && d < open[i]->rank; d++)
            if (!needs || !needs[d].stride) open[i]->dimensions[d].stride = ANY_STRIDE;
    }
}

bool executable_query_bounds(Executable *executable, Call *call, HlcBuffer *const *open) {
    const Snapshot *snapshot = executable->snapshot;
    for (int i = 0; i < snapshot->parameters.count; i++)
        if (open[i]) open[i]->host = NULL; // It is about to have another shape than its memory.
    for (int round = 0; round < MAX_QUERY_ROUNDS; round++) {
        const Variant *variant =
            add_cautions_until_accepted(executable, call, RANGES_ALONE, bounds_variant);
        if (!variant) return false;
        bool has_changed = false;
        for (int i = 0; i < snapshot->parameters.count; i++) {
            if (!open[i] || !variant->program->needs[i]) continue;
            HlcBuffer before = *open[i];
            if (!adopt_needs(variant, variant->program->needs[i], open[i]))
                return refuse_overflow(executable, call);
            has_changed |= memcmp(before.dimensions, open[i]->dimensions,
                                  sizeof(HlcDimension) * (size_t)before.rank) != 0;
        }
        if (has_changed) continue;
        mark_free_strides(variant, snapshot, open);
        return true;
    }
    const Func *output = snapshot->outputs.items[0];
    return refuse(call, ERROR_BOUNDS,
                  "The regions that %s (defined at %s) needs of its buffers were still growing "
                  "after %d rounds, because they depend on those buffers' own shapes. Give it "
                  "buffers of the sizes that you mean.",
                  output->name, output->place, MAX_QUERY_ROUNDS);
}

Bits evaluate_leaf(const Term *term, const HlcArgument *arguments) {
    if (term->op == OP_CONST) return term->bits;
    HlcArgument argument = arguments[term->parameter->object.index];
    if (term->op == OP_PARAM) return argument.scalar;
    HlcDimension dimension = argument.buffer->dimensions[term->slot];
    if (term->op == OP_BUFFER_STRIDE) return wrap_bits(term->type, (uint64_t)dimension.stride);
    return (Bits)(int64_t)(term->op == OP_BUFFER_MIN ? dimension.min : dimension.extent);
}

Bits evaluate_fixed_term(Term *term, const HlcArgument *arguments) {
    TermList order = terms_under(TERMS(term), 0);
    Map known = {.arena = scratch_arena()};
    Bits *values = NEW_ARRAY(scratch_arena(), Bits, order.count);
    for (int i = 0; i < order.count; i++) {
        const Term *next = order.items[i];
        Bits operands[3] = {0};
        ENSURE(next->count <= COUNT_OF(operands));
        for (int j = 0; j < next->count; j++)
            operands[j] = *(Bits *)map_get(&known, KEY(next->args[j]));
        values[i] = next->count ? evaluate_op(next->op, next->type, next->args[0]->type, operands)
                                : evaluate_leaf(next, arguments);
        map_put(&known, KEY(next), &values[i]);
    }
    return values[order.count - 1];
}
