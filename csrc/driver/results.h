// The regions of the results that a Kernel makes for a call.
#pragma once

#include "driver/driver.h"
#include "lang/extents.h"

// Where one dimension of a result has its extent from, unless the caller or `bound` says.
typedef struct ResultDimension {
    ExtentSource source;  // With neither an image nor a term if there is nothing to go by.
    ExtentSources equals; // The images that are read at exactly this coordinate.
} ResultDimension;

typedef struct Result {
    const Func *func;
    const Parameter *buffer;
    const Parameter *model; // The input whose layout it takes, or NULL.
    ResultDimension *dimensions;
} Result;

// One for each output buffer, in the snapshot's arena. `inputs` are the images in the order that
// the user would list them, which settles what the definitions leave open. It needs an attempt.
const Result *plan_results(Snapshot *snapshot, ParameterList inputs);

// Sets the mins of `region`, and its extents unless the caller has. Only the call's inputs are
// read.
bool find_result_region(const Result *result, Call *call, bool has_extents, HlcBuffer *region);
