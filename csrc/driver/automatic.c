// A Kernel's automatic schedules. Each is right for every call, so another is made only for a call
// of another kind, or on a smaller device. Kinds that come to the same schedule share its code.
#include "driver/automatic.h"

#include <string.h>

#include "driver/executable.h"
#include "driver/kept_schedules.h"
#include "driver/shapes.h"

enum { MOST_CHOICES = 256 }; // After so many, a call gets the nearest.
enum { UNUSABLE = 1 << 20 }; // Differences: the schedule is for a larger device.

typedef struct Choice {
    Executable *executable;
    bool owns_executable;
    const HlcArgument *first; // The call that it was made for.
    const double *sizes;
    int threads;
    GroupLimits group;
    const char *text;
    struct Choice *older;
    int channels; // The longest extent that it may have taken for channels.
} Choice;

struct Automatic {
    const Executable *model;
    Tuning tuning;
    CallKinds kinds;
    double *sizes;   // Of the call that was last looked at.
    Choice *choices; // Newest first.
    int count;
    const Choice *latest;
};

Automatic *automatic_new(Executable *model, const Tuning *tuning) {
    if (model->engine == ENGINE_REFERENCE) return NULL;
    Arena *arena = &model->snapshot->arena;
    Automatic *self = NEW(arena, Automatic);
    *self = (Automatic){model, *tuning, .kinds = find_call_kinds(arena, model->snapshot)};
    self->sizes = NEW_ARRAY(arena, double, self->kinds.sizes.count);
    return self;
}

void automatic_free(Automatic *self) {
    for (const Choice *choice = self ? self->choices : NULL; choice; choice = choice->older)
        if (choice->owns_executable) executable_free(choice->executable);
}

static int count_differences(const Automatic *self, const Choice *choice, const HlcArgument *given,
                             GroupLimits group) {
    if (choice->group.items > group.items || choice->group.local_bytes > group.local_bytes)
        return UNUSABLE;
    int shapes = compare_shapes(&self->kinds, choice->first, given, choice->channels);
    int others = !are_near(choice->threads, planned_threads(&self->tuning));
    for (int i = 0; i < self->kinds.sizes.count; i++)
        others += !are_near(choice->sizes[i], self->sizes[i]);
    return others + (shapes && is_tiny_call(&self->kinds, given) ? 0 : shapes);
}

// NULL if the call deserves a schedule of its own.
static const Choice *find_choice(const Automatic *self, const Call *call) {
    measure_sizes(&self->kinds, call->arguments, self->sizes);
    if (!self->latest) return NULL;
    GroupLimits group = group_limits(&self->model->target, call);
    const Choice *nearest = self->latest;
    int fewest = count_differences(self, nearest, call->arguments, group);
    for (const Choice *choice = self->choices; choice && fewest > 0; choice = choice->older) {
        int differences = count_differences(self, choice, call->arguments, group);
        if (differences >= fewest) continue;
        fewest = differences;
        nearest = choice;
    }
    return fewest == 0 || (self->count >= MOST_CHOICES && fewest < UNUSABLE) ? nearest : NULL;
}

static const HlcArgument *copy_of_arguments(Snapshot *snapshot, const HlcArgument *given) {
    size_t bytes = sizeof *given * (size_t)snapshot->parameters.count;
    HlcArgument *copy = arena_copy(&snapshot->arena, given, bytes);
    for (int i = 0; i < snapshot->parameters.count; i++)
        if (snapshot->parameters.items[i]->is_buffer)
            copy[i].buffer = arena_copy(&snapshot->arena, given[i].buffer, sizeof(HlcBuffer));
    return copy;
}

static Executable *executable_with(const Automatic *self, const Snapshot *snapshot) {
    for (const Choice *choice = self->choices; choice; choice = choice->older)
        if (memcmp(choice->executable->snapshot->key, snapshot->key, sizeof snapshot->key) == 0)
            return choice->executable;
    return NULL;
}

typedef struct Choosing {
    Automatic *self;
    Call *call;
} Choosing;

static void add_choice(void *data) {
    Automatic *self = ((Choosing *)data)->self;
    Call *call = ((Choosing *)data)->call;
    const Executable *model = self->model;
    Call planning = *call;
    planning.arguments = with_estimates(scratch_arena(), model->snapshot, call->arguments);
    Scheduled scheduled = recall_or_schedule(model, &self->kinds, &self->tuning, &planning);

    // Another thread may have made one meanwhile.
    const Choice *rival = find_choice(self, call);
    if (rival) {
        self->latest = rival;
        return;
    }
    Arena *arena = &model->snapshot->arena;
    Choice *choice = NEW(arena, Choice);
    *choice =
        (Choice){executable_with(self, *scheduled.snapshot),
                 .first = copy_of_arguments(model->snapshot, call->arguments),
                 arena_copy(arena, self->sizes, sizeof(double) * (size_t)self->kinds.sizes.count),
                 planned_threads(&self->tuning),
                 group_limits(&model->target, call),
                 arena_string(arena, scheduled.text),
                 self->choices,
                 longest_known_extent(*scheduled.snapshot)};
    if (!choice->executable) {
        choice->executable = executable_new(*scheduled.snapshot, &model->target, &model->probe);
        choice->owns_executable = true;
        *scheduled.snapshot = NULL;
    }
    self->latest = self->choices = choice;
    self->count++;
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
