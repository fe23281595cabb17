// Advice for a call that mistakes the order of an array's axes.
#pragma once

#include "executable.h"

// Adds to the message of a call that has failed, if that seems to be the cause. `values` holds its
// inputs, and all its arguments must have been described.
void explain_axis_order(const ExecutableObject *self, PyObject *const *values, Call *call);

// Whether its shape, with the axes reversed, is like (height, width, channels).
bool looks_like_colour(const HlcBuffer *image);
