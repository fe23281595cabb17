// Images as the driver sees them. An image is an ndarray, read with a layout, or a Buffer.
//
// This is the only part of the extension that uses NumPy's C API. Nothing here runs Python code.
#pragma once

#include "buffer.h"

// Raises.
int import_numpy(void);

bool is_array(PyObject *value);

// The state of a Buffer. The rest of it is in Python.
typedef struct BufferObject {
    PyObject ob_base;
    PyObject *view; // An ndarray whose axis d is dimension d, or NULL while it is undefined.
    PyObject *name;
    PyObject *mirror; // NULL, or what the view has on a device: see devices.c.
    int32_t mins[MAX_DIMENSIONS];
    bool is_query; // Its view only shows its shape: see halide_c/_run/bounds_query.py.
} BufferObject;

// The type of an ndarray's elements, if it is one of ours, whatever its byte order.
bool array_type(PyObject *array, Type *type);
int array_rank(PyObject *array);

// Describes `image` for a run, and returns the ndarray that holds its memory, borrowed. Returns
// NULL, without raising, unless it is an image of this type and rank that can be used as it is.
PyObject *describe_image(PyObject *image, const Layout *layout, Type type, int rank,
                         bool is_written, HlcBuffer *buffer);

// The `mmap` that has its memory, borrowed, or NULL.
PyObject *memory_map_of(PyObject *array);

// A new dense ndarray with the extents of `region`, which then describes it. Raises.
PyObject *new_image(const Layout *layout, Type type, int rank, HlcBuffer *region);
// A new dense ndarray of that many bytes. Raises.
PyObject *new_bytes(PyObject *module, PyObject *count);
// Calls `args[0](*args[1:])`. The arrays that it makes own their memory, as NumPy's do, but that
// memory is aligned and pooled as a result's is. Raises.
PyObject *call_with_pool(PyObject *module, PyObject *args);
// The address of an ndarray's first element. Raises.
PyObject *view_of(PyObject *module, PyObject *args);
PyObject *array_address(PyObject *module, PyObject *array);

// The type of a NumPy integer, or of an array of one with no axes. False for anything else.
bool integer_scalar_type(PyObject *value, Type *type);
