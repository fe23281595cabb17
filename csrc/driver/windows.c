// Windows: letting a part of each image stand for the whole of it.
//
// Definitions see a buffer's declared bounds, through boundary conditions, `width()` and the like,
// while addresses come from the part that is in memory. Usually these are the same. Here the former
// are pinned, as constants in the snapshot, so that no other call pays for the difference.
//
// Whatever in the schedule would make a window reach for more than its results need is dropped,
// which changes no result.
#include "base/digest.h"
#include "base/text.h"
#include "driver/executable.h"

// A dimension of a fixed extent up to this may be unrolled or vectorized whole, so it stays fixed.
enum { LONGEST_KEPT_BOUND = 256 };

static bool is_kept(const Term *extent) {
    return extent && extent->op == OP_CONST && (int64_t)extent->bits <= LONGEST_KEPT_BOUND;
}

static void free_constraints(Parameter *buffer) {
    for (int d = 0; d < buffer->rank; d++) {
        Constraint *constraint = &buffer->constraints[d];
        constraint->stride = NULL;
        if (!buffer->is_output || !is_kept(constraint->extent))
            constraint->min = constraint->extent = NULL;
    }
    buffer->host_alignment = 0;
}

static void free_tails(Stage *stage) {
    FOR_EACH (split, stage->splits)
        split->tail = TAIL_AUTO;
    FOR_EACH (special, stage->specializations)
        if (special->stage) free_tails(special->stage);
}

static void free_schedule(Func *func) {
    for (int d = 0; d < func->rank; d++) {
        DimensionSchedule *schedule = &func->dimensions[d];
        if (!is_kept(schedule->extent)) schedule->min = schedule->extent = NULL;
        if (!schedule->remainder) schedule->modulus = NULL;
    }
    FOR_EACH (stage, func->stages)
        free_tails(*stage);
}

// The read of an image that a Func tiles or mirrors, or NULL.
static Term *wrapped_read(const Func *func) {
    Term *value = func->stages.items[0]->values.items[0];
    return func->wrapping != WRAP_NONE && value->op == OP_CALL_IMAGE ? value : NULL;
}

// No one box holds both ends of an image and little else. So the window takes over the wrapping,
// and the read goes past the edge. An image's first wrapping is the one that its window has.
static void unwrap(Func *func, Wrapping *wrappings) {
    Term *read = wrapped_read(func);
    if (!read || read->count != func->rank) return;
    Wrapping *wrapping = &wrappings[read->parameter->object.index];
    if (*wrapping == WRAP_NONE) *wrapping = func->wrapping;
    for (int d = 0; *wrapping == func->wrapping && d < func->rank; d++)
        read->args[d] = func->stages.items[0]->args.items[d];
}

static void pin(Term *term, const HlcArgument *wholes, Text *key) {
    if (term->op != OP_BUFFER_MIN && term->op != OP_BUFFER_EXTENT) return;
    term->bits = evaluate_fixed_term(term, wholes);
    term->op = OP_CONST;
    term->slot = 0;
    text_append(key, &term->bits, sizeof term->bits);
}

void executable_use_windows(Executable *executable, const HlcArgument *wholes,
                            Wrapping *wrappings) {
    ENSURE(!executable->variants);
    Snapshot *snapshot = executable->snapshot;
    if (snapshot->calls_out)
        fail(ERROR_HALIDE,
             "%s (defined at %s) cannot be computed in chunks, because an extern stage or "
             "debug_to_file would take each for the whole image. Do that step apart.",
             snapshot->outputs.items[0]->name, snapshot->outputs.items[0]->place);
    FOR_EACH (parameter, snapshot->parameters)
        free_constraints(*parameter);
    // No window could take over the wrapping of a read that may be anywhere.
    bool *is_read_anywhere = NEW_ARRAY(scratch_arena(), bool, snapshot->funcs.count);
    lower(scratch_arena(), snapshot,
          &(LowerOptions){.target = NEW(scratch_arena(), Target),
                          .cautions = WIDE_INDICES,
                          .bounds_only = true,
                          .ignores_schedule = true,
                          .is_read_anywhere = is_read_anywhere});
    for (int i = 0; i < snapshot->funcs.count; i++) {
        free_schedule(snapshot->funcs.items[i]);
        if (!is_read_anywhere[i]) unwrap(snapshot->funcs.items[i], wrappings);
    }
    Text key = {.arena = scratch_arena()};
    text_append(&key, snapshot->key, sizeof snapshot->key);
    for (int i = 0; i < snapshot->term_count; i++)
        pin(snapshot->terms[i], wholes, &key);
    digest(key.bytes, key.length, snapshot->key);
}
