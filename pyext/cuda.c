// Reading DLPack's tensors, and CUDA's streams, for halide_c/_run/cuda.py.
#include "cuda.h"

#include "driver/devices.h"
#include "native.h"

// DLPack's DLTensor, with which the contents of a capsule begin.
typedef struct Tensor {
    char *data;
    int32_t device_kind, ordinal, rank;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; // In elements. NULL strides are C's.
    uint64_t offset;
} Tensor;

enum { ON_CUDA = 2, MANAGED_BY_CUDA = 13 };
enum { DLPACK_INT, DLPACK_UINT, DLPACK_FLOAT, DLPACK_BFLOAT = 4, DLPACK_BOOL = 6 };

static bool holds(const Tensor *tensor, Type type) {
    int code = is_bool(type)              ? DLPACK_BOOL
               : type.code == TYPE_BFLOAT ? DLPACK_BFLOAT
               : is_float(type)           ? DLPACK_FLOAT
               : is_signed(type)          ? DLPACK_INT
                                          : DLPACK_UINT;
    return tensor->code == code && tensor->bits == 8 * type_bytes(type) && tensor->lanes == 1;
}

// CuPy divides a negative stride's bytes as if they were unsigned, which multiplying undoes.
static int64_t stride_along(const Tensor *tensor, int axis) {
    int bytes = tensor->bits / 8;
    if (tensor->strides)
        return (int64_t)((uint64_t)tensor->strides[axis] * (uint64_t)bytes) / bytes;
    int64_t stride = 1;
    for (int later = axis + 1; later < tensor->rank; later++)
        stride *= tensor->shape[later];
    return stride;
}

PyObject *describe_capsule(const CudaCall *cuda, PyObject *capsule, const Layout *layout, Type type,
                           int rank, HlcBuffer *buffer) {
    if (!PyCapsule_IsValid(capsule, "dltensor")) return NULL;
    const Tensor *tensor = PyCapsule_GetPointer(capsule, "dltensor");
    if ((tensor->device_kind != ON_CUDA && tensor->device_kind != MANAGED_BY_CUDA) ||
        tensor->ordinal != cuda->ordinal || tensor->rank != rank || !holds(tensor, type))
        return NULL;
    bool is_empty = false;
    for (int d = 0; d < rank; d++) {
        int axis = axis_of(layout, rank, d);
        if (tensor->shape[axis] > INT32_MAX) return NULL;
        is_empty |= tensor->shape[axis] == 0;
        buffer->dimensions[d] =
            (HlcDimension){0, (int32_t)tensor->shape[axis], stride_along(tensor, axis)};
    }
    // A tensor that only wraps others has no memory, and a fault on a device ends all its work.
    if (!tensor->data && !is_empty) return NULL;
    buffer->host = tensor->data ? tensor->data + tensor->offset : NULL;
    buffer->type_code = type.code;
    buffer->type_bits = type.bits;
    buffer->is_on_device = true;
    buffer->rank = rank;
    return (uintptr_t)buffer->host % (unsigned)type_bytes(type) ? NULL : capsule;
}

PyObject *new_cuda_image(const CudaCall *cuda, int number, const Layout *layout, Type type,
                         int rank, HlcBuffer *region) {
    PyObject *shape = PyTuple_New(rank);
    for (int d = 0; shape && d < rank; d++) {
        PyObject *extent = PyLong_FromLong(region->dimensions[d].extent);
        if (!extent || PyTuple_SetItem(shape, axis_of(layout, rank, d), extent) < 0)
            Py_CLEAR(shape);
    }
    PyObject *capsule = shape ? PyObject_CallFunction(cuda->make, "iN", number, shape) : NULL;
    HlcBuffer made;
    if (!capsule) return NULL;
    if (!describe_capsule(cuda, capsule, layout, type, rank, &made)) {
        Py_DECREF(capsule);
        return PyErr_Format(exception_class(ERROR_DEVICE),
                            "The arrays' library did not make a result of type %s on their device. "
                            "JAX has 64-bit types only with jax_enable_x64.",
                            type_name(type));
    }
    for (int d = 0; d < rank; d++)
        made.dimensions[d].min = region->dimensions[d].min;
    *region = made;
    return capsule;
}

// Raises.
static HlcDevice *device_numbered(int ordinal) {
    HlcComplaint complaint;
    HlcDevice *const *devices = hlc_devices(&hlc_cuda, &complaint);
    for (int i = 0; devices && devices[i]; i++)
        if (i == ordinal) return devices[i];
    if (devices) hlc_complain(&complaint, "There is no CUDA device %d.", ordinal);
    return (HlcDevice *)PyErr_Format(exception_class(ERROR_DEVICE), "%s", complaint.text);
}

static PyObject *run_on_cuda(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *executable, *given, *shapes;
    unsigned long long stream;
    CudaCall cuda;
    if (!PyArg_ParseTuple(args, "OO!OOiK", &executable, &PyTuple_Type, &given, &shapes, &cuda.make,
                          &cuda.ordinal, &stream) ||
        !(cuda.device = device_numbered(cuda.ordinal)))
        return NULL;
    cuda.stream = hlc_address(stream);
    ExecutableObject *self = (ExecutableObject *)executable;
    int count = self->snapshot->parameters.count, first = self->snapshot->input_count;
    PyObject *values[count], *wanted[count];
    for (int i = 0; i < count; i++) {
        values[i] = i < PyTuple_Size(given) ? PyTuple_GetItem(given, i) : NULL;
        PyObject *shape =
            i >= first && shapes != Py_None ? PyTuple_GetItem(shapes, i - first) : Py_None;
        wanted[i] = shape == Py_None ? NULL : shape;
    }
    bool has_run = run_with_capsules(self, values, values[first] ? NULL : wanted + first, &cuda);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(has_run);
}

static PyObject *order_streams(PyObject *module, PyObject *args) {
    (void)module;
    int ordinal;
    unsigned long long earlier, later;
    HlcDevice *device;
    HlcComplaint complaint;
    if (!PyArg_ParseTuple(args, "iKK", &ordinal, &earlier, &later) ||
        !(device = device_numbered(ordinal)))
        return NULL;
    if (hlc_order_streams(device, hlc_address(earlier), hlc_address(later), &complaint))
        Py_RETURN_NONE;
    return PyErr_Format(exception_class(ERROR_DEVICE), "%s", complaint.text);
}

static PyObject *mark_stream(PyObject *module, PyObject *args) {
    (void)module;
    int ordinal;
    unsigned long long stream;
    HlcDevice *device;
    HlcComplaint complaint;
    if (!PyArg_ParseTuple(args, "iK", &ordinal, &stream) || !(device = device_numbered(ordinal)))
        return NULL;
    HlcMark *mark = hlc_mark_stream(device, hlc_address(stream), &complaint);
    return mark ? PyLong_FromVoidPtr(mark)
                : PyErr_Format(exception_class(ERROR_DEVICE), "%s", complaint.text);
}

static PyObject *wait_for_mark(PyObject *module, PyObject *args) {
    (void)module;
    int ordinal;
    unsigned long long mark;
    PyObject *kept;
    HlcDevice *device;
    if (!PyArg_ParseTuple(args, "iKO", &ordinal, &mark, &kept) ||
        !(device = device_numbered(ordinal)))
        return NULL;
    PyThreadState *suspended = PyEval_SaveThread();
    hlc_wait_for_mark(device, hlc_address(mark));
    PyEval_RestoreThread(suspended);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"run_on_cuda", run_on_cuda, METH_VARARGS,
     "Runs an Executable on values, among which are capsules, unless the call is not that plain. "
     "If they lack the outputs, it has those made, in these shapes or None."},
    {"order_streams", order_streams, METH_VARARGS,
     "Makes the second stream of a device wait for the first."},
    {"mark_stream", mark_stream, METH_VARARGS, "How far a device's stream has been filled."},
    {"wait_for_mark", wait_for_mark, METH_VARARGS,
     "Waits for a mark, once, and holds an object meanwhile."},
    {0},
};

int add_cuda_functions(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
