// A Kernel's automatic schedules. Each is right for every call, so another is made only for a call
// of a very different size or layout, or on a smaller device, and only a few times.
#include "driver/automatic.h"

#include <stdlib.h>
#include <string.h>

#include "arith/range.h"
#include "driver/executable.h"
#include "lang/revival.h"

enum {
    MOST_SCHEDULES = 8,
    CHANNELS = 4,       // Extents and strides up to this shape the innermost loop.
    SIZE_RATIO = 4,     // Other extents may differ by so much.
    TINY_BUFFER = 1024, // Elements. With no more than this, any schedule is quick enough.
    UNUSABLE = 1 << 20, // Differences: the schedule is for a larger device.
};

typedef struct Choice {
    Executable *executable;
    const HlcArgument *first; // The call that it was made for.
    GroupLimits group;
    const char *text;
} Choice;

struct Automatic {
    const Executable *model;
    Tuning tuning;
    uint16_t *estimated; // For each parameter, the dimensions that have an estimate.
    Choice choices[MOST_SCHEDULES];
    int count;
    const Choice *latest;
};

Automatic *automatic_new(Executable *model, const Tuning *tuning) {
    if (model->engine == ENGINE_REFERENCE) return NULL;
    Snapshot *snapshot = model->snapshot;
    Automatic *self = NEW(&snapshot->arena, Automatic);
    *self =
        (Automatic){model, *tuning,
                    .estimated = NEW_ARRAY(&snapshot->arena, uint16_t, snapshot->parameters.count)};
    FOR_EACH (parameter, snapshot->parameters)
        for (int d = 0; d < (*parameter)->rank; d++)
            if ((*parameter)->constraints[d].extent_estimate)
                self->estimated[(*parameter)->object.index] |= 1U << d;
    FOR_EACH (output, snapshot->outputs)
        FOR_EACH (buffer, (*output)->output_buffers)
            for (int d = 0; d < (*output)->rank; d++)
                if ((*output)->dimensions[d].extent_estimate)
                    self->estimated[(*buffer)->object.index] |= 1U << d;
    return self;
}

void automatic_free(Automatic *self) {
    for (int i = 0; self && i < self->count; i++)
        executable_free(self->choices[i].executable);
}

// Kinds of call.

static int64_t stride_class(HlcDimension dimension) {
    return dimension.extent < 2 ? 0 : lesser(llabs(dimension.stride), CHANNELS + 1);
}

static bool are_alike(HlcDimension a, HlcDimension b, bool is_estimated) {
    int64_t least = lesser(a.extent, b.extent), most = greater(a.extent, b.extent);
    if (stride_class(a) != stride_class(b)) return false;
    return is_estimated || (least <= CHANNELS ? least == most : most <= SIZE_RATIO * least);
}

static int count_differences(const Automatic *self, const Choice *choice, const HlcArgument *given,
                             GroupLimits group) {
    if (choice->group.items > group.items || choice->group.local_bytes > group.local_bytes)
        return UNUSABLE;
    const ParameterList *parameters = &self->model->snapshot->parameters;
    int differences = 0;
    for (int i = 0; i < parameters->count; i++)
        for (int d = 0; d < parameters->items[i]->rank; d++)
            differences += !are_alike(choice->first[i].buffer->dimensions[d],
                                      given[i].buffer->dimensions[d], self->estimated[i] >> d & 1);
    return differences;
}

static bool is_tiny(const Snapshot *snapshot, const HlcArgument *arguments) {
    for (int i = 0; i < snapshot->parameters.count; i++) {
        double elements = 1;
        for (int d = 0; d < snapshot->parameters.items[i]->rank; d++)
            elements *= arguments[i].buffer->dimensions[d].extent;
        if (elements > TINY_BUFFER) return false;
    }
    return true;
}

// NULL if the call deserves a schedule of its own.
static const Choice *find_choice(const Automatic *self, const Call *call) {
    if (!self->latest) return NULL;
    GroupLimits group = group_limits(&self->model->target, call);
    const Choice *nearest = self->latest;
    int fewest = count_differences(self, nearest, call->arguments, group);
    for (int i = 0; i < self->count && fewest > 0; i++) {
        int differences = count_differences(self, &self->choices[i], call->arguments, group);
        if (differences >= fewest) continue;
        fewest = differences;
        nearest = &self->choices[i];
    }
    bool will_do = fewest == 0 || self->count == MOST_SCHEDULES ||
                   (fewest < UNUSABLE && is_tiny(self->model->snapshot, call->arguments));
    return will_do ? nearest : NULL;
}

// Making a schedule.

typedef struct Choosing {
    Automatic *self;
    Call *call;
} Choosing;

static void add_choice(void *data) {
    Automatic *self = ((Choosing *)data)->self;
    Call *call = ((Choosing *)data)->call;
    const Executable *model = self->model;
    HlcArgument *given = call->arguments;
    Call planning = *call;
    planning.arguments = with_estimates(scratch_arena(), model->snapshot, given);
    Revival copy = revive_snapshot(model->snapshot);
    Scheduled scheduled =
        schedule_funcs(copy.pipeline, copy.inputs, &model->target, &self->tuning, &planning);

    // Another thread may have made one meanwhile.
    const Choice *rival = find_choice(self, call);
    if (rival) {
        self->latest = rival;
        return;
    }
    Snapshot *snapshot = *scheduled.snapshot;
    Choice *choice = &self->choices[self->count];
    HlcArgument *first = NEW_ARRAY(&snapshot->arena, HlcArgument, snapshot->parameters.count);
    for (int i = 0; i < snapshot->parameters.count; i++)
        if (snapshot->parameters.items[i]->is_buffer)
            first[i].buffer = arena_copy(&snapshot->arena, given[i].buffer, sizeof(HlcBuffer));
    choice->first = first;
    choice->group = group_limits(&model->target, call);
    choice->text = arena_string(&snapshot->arena, scheduled.text);
    choice->executable = executable_new(snapshot, &model->target, &model->probe);
    *scheduled.snapshot = NULL;
    self->latest = &self->choices[self->count++];
}

Executable *automatic_executable(Automatic *self, Call *call) {
    const Choice *choice = call->arguments ? find_choice(self, call) : self->latest;
    if (choice) return (self->latest = choice)->executable;
    if (!attempt(add_choice, &(Choosing){self, call}, &call->error)) return NULL;
    // What is released as an attempt ends may run the host's code, and so other calls.
    return automatic_executable(self, call);
}

const char *automatic_schedule(const Automatic *self) {
    return self->latest ? self->latest->text : NULL;
}

const Snapshot *automatic_snapshot(const Automatic *self) {
    return self->latest ? self->latest->executable->snapshot : NULL;
}

// Tuning's results.

static void make_key(const Executable *model, const HlcArgument *arguments, uint8_t *key) {
    const Snapshot *snapshot = model->snapshot;
    Text text = {.arena = scratch_arena()};
    text_print(&text, "%s, tuned for %d threads:", build_id, threads_to_plan_for(&(Tuning){0}));
    text_append(&text, &model->target, sizeof model->target);
    text_append(&text, snapshot->key, sizeof snapshot->key);
    for (int i = 0; i < snapshot->parameters.count; i++)
        for (int d = 0; d < snapshot->parameters.items[i]->rank; d++) {
            HlcDimension dimension = arguments[i].buffer->dimensions[d];
            int size = dimension.extent <= CHANNELS ? dimension.extent
                                                    : -__builtin_clz((unsigned)dimension.extent);
            text_print(&text, " %d by %d", size, (int)stride_class(dimension));
        }
    digest(text.bytes, text.length, key);
}

bool recall_knobs(const Executable *model, const HlcArgument *arguments, int *knobs) {
    CacheSetting cache;
    uint8_t key[DIGEST_BYTES];
    read_cache_setting(&cache);
    make_key(model, arguments, key);
    Text entry = read_cache_entry(scratch_arena(), &cache, key);
    if (entry.length != KNOB_COUNT * sizeof *knobs) return false;
    memcpy(knobs, entry.bytes, entry.length);
    return true;
}

void remember_knobs(const Executable *model, const HlcArgument *arguments, const int *knobs) {
    CacheSetting cache;
    uint8_t key[DIGEST_BYTES];
    read_cache_setting(&cache);
    make_key(model, arguments, key);
    Text entry = {.arena = scratch_arena()};
    text_append(&entry, knobs, KNOB_COUNT * sizeof *knobs);
    write_cache_entry(&cache, key, entry);
}
