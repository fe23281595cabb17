// The evaluator knows no regions, so it asks an extern function for as little as it may: in each
// dimension the `bound` if there is one, else all of the output buffer, else the one point.
#include "interp/reference_extern.h"

#include "interp/box.h"
#include "ir/evaluate.h"

static HlcDimension dimension_around(const ExternEvaluator *self, const int32_t *point, int d) {
    const Func *func = self->func;
    const DimensionSchedule *schedule = &func->dimensions[d];
    HlcDimension wide = {0};
    if (schedule->min && schedule->extent)
        wide = (HlcDimension){(int32_t)self->evaluate(self, schedule->min, point),
                              (int32_t)self->evaluate(self, schedule->extent, point), 0};
    else if (func->output_buffers.count)
        wide = self->arguments[func->output_buffers.items[0]->object.index].buffer->dimensions[d];
    bool is_usable = spans(wide, point[d]) && (int64_t)wide.min + wide.extent - 1 <= INT32_MAX;
    return (HlcDimension){is_usable ? wide.min : point[d], is_usable ? wide.extent : 1, 0};
}

static HlcBuffer *new_buffer(Type type, int rank) {
    HlcBuffer *buffer = NEW(scratch_arena(), HlcBuffer);
    *buffer = (HlcBuffer){.type_code = type.code, .type_bits = type.bits, .rank = rank};
    return buffer;
}

static void give_memory(const ExternEvaluator *self, HlcBuffer *buffer, Type type) {
    int64_t count = 1;
    for (int d = 0; d < buffer->rank; d++) {
        buffer->dimensions[d].stride = count;
        count *= buffer->dimensions[d].extent;
        if (count > INT32_MAX)
            fail(ERROR_MEMORY, "A buffer of the extern stage %s (%s) is too large to evaluate.",
                 self->func->name, self->func->place);
    }
    buffer->host = arena_allocate(scratch_arena(), (size_t)(count + 1) * type_bytes(type));
}

// The least box that holds the corners of every point's region.
static void cover_corners(const ExternEvaluator *self, const Term *region, const HlcBuffer *output,
                          HlcBuffer *input) {
    int32_t point[MAX_DIMENSIONS];
    for (int d = 0; d < input->rank; d++) {
        int64_t min = INT32_MAX, max = INT32_MIN;
        FOR_EACH_POINT (point, output->dimensions, output->rank) {
            for (int corner = 0; corner < region->count; corner++) {
                int32_t at = (int32_t)self->evaluate(self, region->args[corner]->args[d], point);
                min = at < min ? at : min;
                max = at > max ? at : max;
            }
        }
        input->dimensions[d].min = (int32_t)min;
        input->dimensions[d].extent = max - min < INT32_MAX ? (int32_t)(max - min + 1) : INT32_MAX;
    }
}

// A function that is asked what it needs is given the whole of an image, both times.
static void take_whole_images(const ExternEvaluator *self, TermList arguments,
                              HlcBuffer **buffers) {
    for (int i = 0; i < arguments.count; i++) {
        const Term *region = arguments.items[i];
        if (!is_asked_for(region) || region->args[0]->op != OP_CALL_IMAGE) continue;
        *buffers[i] = *self->arguments[region->args[0]->parameter->object.index].buffer;
        buffers[i]->host = NULL;
    }
}

// The function may be about to read all that it asked for.
static void read_corners(const ExternEvaluator *self, const Term *call, const HlcBuffer *asked) {
    int32_t first[MAX_DIMENSIONS], last[MAX_DIMENSIONS];
    if (!begin_box(first, asked->dimensions, asked->rank)) return;
    for (int d = 0; d < asked->rank; d++)
        last[d] = first[d] + (asked->dimensions[d].extent - 1);
    self->read(self, call, first);
    self->read(self, call, last);
}

static void find_regions(const ExternEvaluator *self, TermList arguments, HlcArgument *values,
                         HlcBuffer **buffers) {
    bool asks = false;
    for (int i = 0; i < arguments.count; i++) {
        asks |= is_asked_for(arguments.items[i]);
        if (buffers[i] && !is_asked_for(arguments.items[i]))
            cover_corners(self, arguments.items[i], buffers[arguments.count], buffers[i]);
    }
    if (!asks) return;
    take_whole_images(self, arguments, buffers);
    self->host->call_extern(self->func, values, true, self->host->data);
    for (int i = 0; i < arguments.count; i++)
        if (is_asked_for(arguments.items[i]))
            read_corners(self, arguments.items[i]->args[0], buffers[i]);
    take_whole_images(self, arguments, buffers);
}

static void fill_input(const ExternEvaluator *self, const Term *call, HlcBuffer *buffer) {
    int32_t point[MAX_DIMENSIONS];
    give_memory(self, buffer, call->type);
    FOR_EACH_POINT (point, buffer->dimensions, buffer->rank) {
        Bits value = self->read(self, call, point);
        store_bits(call->type, address_in(buffer, call->type, point), value);
    }
}

void evaluate_extern(const ExternEvaluator *self, const int32_t *point, SparseArray *results) {
    const Func *func = self->func;
    const Type *types = func->types.items;
    TermList arguments = extern_arguments(func);
    HlcArgument values[MAX_EXTERN_ARGUMENTS];
    HlcBuffer *buffers[MAX_EXTERN_ARGUMENTS] = {0}, **outputs = buffers + arguments.count;
    for (int i = 0; i < arguments.count; i++) {
        const Term *argument = arguments.items[i];
        if (argument->op == OP_REGION)
            values[i].buffer = buffers[i] =
                new_buffer(argument->args[0]->type, region_rank(argument));
        else
            values[i].scalar = self->evaluate(self, argument, point);
    }
    for (int slot = 0; slot < func->types.count; slot++) {
        values[arguments.count + slot].buffer = outputs[slot] = new_buffer(types[slot], func->rank);
        for (int d = 0; d < func->rank; d++)
            outputs[slot]->dimensions[d] = dimension_around(self, point, d);
    }
    find_regions(self, arguments, values, buffers);
    for (int i = 0; i < arguments.count; i++)
        if (buffers[i]) fill_input(self, arguments.items[i]->args[0], buffers[i]);
    for (int slot = 0; slot < func->types.count; slot++)
        give_memory(self, outputs[slot], types[slot]);
    self->host->call_extern(func, values, false, self->host->data);

    int32_t at[MAX_DIMENSIONS] = {0};
    Bits tuple[MAX_EXTERN_ARGUMENTS];
    FOR_EACH_POINT (at, outputs[0]->dimensions, func->rank) {
        for (int slot = 0; slot < func->types.count; slot++)
            tuple[slot] = load_bits(types[slot], address_in(outputs[slot], types[slot], at));
        sparse_put(results, at, tuple);
    }
}
