// Calls on other libraries' CUDA arrays, each of which comes as a DLPack capsule. The capsule is
// not consumed, so dropping it tells the library that we are done.
#pragma once

#include "executable.h"

typedef struct CudaCall {
    int ordinal;
    struct HlcDevice *device;
    void *stream;
    PyObject *make; // Takes a result's number and shape, and gives a capsule.
} CudaCall;

// As `describe_image`, for a capsule.
PyObject *describe_capsule(const CudaCall *cuda, PyObject *capsule, const Layout *layout, Type type,
                           int rank, HlcBuffer *buffer);
// As `new_image`, in a capsule.
PyObject *new_cuda_image(const CudaCall *cuda, int number, const Layout *layout, Type type,
                         int rank, HlcBuffer *region);

// call.c

// `shapes` is NULL if the outputs are among the values, and is otherwise as for
// `run_into_new_arrays`. Returns false, with no exception, if nothing has run because the call is
// not that plain.
bool run_with_capsules(ExecutableObject *self, PyObject **values, PyObject *const *shapes,
                       const CudaCall *cuda);
