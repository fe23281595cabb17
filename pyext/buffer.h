// Buffers and layouts, as the language's types see them.
//
// A Buffer is an ndarray with a name, mins and a layout. Everything here needs the GIL, and reports
// failure as Python does: NULL, false or -1, with an exception set.
#pragma once

#include <Python.h>

#include "ir/type.h"
#include "runtime/buffer.h"

// Which axis of an ndarray each dimension is. A zeroed Layout is Halide's: the axes reversed.
typedef struct Layout {
    int8_t rank; // 0 for the reversal, which suits any rank.
    int8_t axes[MAX_DIMENSIONS];
} Layout;

static inline int axis_of(const Layout *layout, int rank, int dimension) {
    return layout->rank ? layout->axes[dimension] : rank - 1 - dimension;
}

// From a `layout=` argument: None, "hwc" or a tuple of axes. `rank` is -1 if any will do.
bool parse_layout(PyObject *value, int rank, Layout *layout);

// A tuple of the array axis of each dimension.
PyObject *layout_object(const Layout *layout, int rank);

bool is_buffer(PyObject *value);
// A Buffer or an ndarray.
bool is_image(PyObject *value);

// A new reference to `image` if it is a Buffer, or to a Buffer that shares an ndarray's memory and
// reads it with `layout`.
PyObject *buffer_from_image(PyObject *image, const Layout *layout);

// These take a Buffer. The first fails if it is undefined.
bool buffer_signature(PyObject *buffer, Type *type, int *rank);
const char *buffer_name(PyObject *buffer);
