// Targets between C and Python. The class hl.Target is in halide_c/_target.py. Both raise.
#pragma once

#include <Python.h>

#include "ir/target.h"

// Reads an hl.Target or a target string. None, or NULL, gives the unknown target, which is zeroed.
bool parse_target_object(PyObject *value, Target *target);
// A new hl.Target.
PyObject *target_object(const Target *target);
