// Scheduling a pipeline: planning it, and applying the plan's directives to its Funcs.
#pragma once

#include "autosched/plan.h"
#include "lang/pipeline.h"

// Both last as long as the attempt. Whoever wants the snapshot for longer empties its slot.
typedef struct Scheduled {
    Snapshot **snapshot;
    const char *text;
} Scheduled;

// Runs `body`, which reads only the request, on the large stack.
typedef void Worker(void *context, Request *request, void (*body)(void *data), void *data);

// Replaces the schedule of the pipeline's Funcs. The request needs only its target, arguments,
// machine, knobs and `keeps_directives`. Call it inside an `attempt`, with the lock on the user's
// objects.
Scheduled schedule_in_rounds(Pipeline *pipeline, ParameterList inputs, Request request,
                             Worker *worker, void *context);
