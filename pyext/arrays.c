#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

int import_numpy(void) {
    return PyArray_ImportNumPyAPI();
}

bool is_array(PyObject *value) {
    return PyArray_Check(value);
}

int array_rank(PyObject *array) {
    return PyArray_NDIM((PyArrayObject *)array);
}

bool array_type(PyObject *array, Type *type) {
    static const struct {
        uint8_t code, bits;
    } types[NPY_HALF + 1] = {
        [NPY_BOOL] = {TYPE_UINT, 1},
        [NPY_BYTE] = {TYPE_INT, 8},
        [NPY_UBYTE] = {TYPE_UINT, 8},
        [NPY_SHORT] = {TYPE_INT, 16},
        [NPY_USHORT] = {TYPE_UINT, 16},
        [NPY_INT] = {TYPE_INT, 32},
        [NPY_UINT] = {TYPE_UINT, 32},
        [NPY_LONG] = {TYPE_INT, NPY_BITSOF_LONG},
        [NPY_ULONG] = {TYPE_UINT, NPY_BITSOF_LONG},
        [NPY_LONGLONG] = {TYPE_INT, 64},
        [NPY_ULONGLONG] = {TYPE_UINT, 64},
        [NPY_HALF] = {TYPE_FLOAT, 16},
        [NPY_FLOAT] = {TYPE_FLOAT, 32},
        [NPY_DOUBLE] = {TYPE_FLOAT, 64},
    };
    int number = PyArray_TYPE((PyArrayObject *)array);
    if (number < 0 || number > NPY_HALF || !types[number].bits) return false;
    *type = (Type){types[number].code, types[number].bits, 1};
    return true;
}

static bool is_usable(PyArrayObject *array, Type type, int rank, bool is_written) {
    Type found;
    return array_type((PyObject *)array, &found) && same_type(found, type) &&
           PyArray_NDIM(array) == rank && PyArray_ISNOTSWAPPED(array) &&
           (!is_written || PyArray_ISWRITEABLE(array));
}

PyObject *describe_image(PyObject *image, const Layout *layout, Type type, int rank,
                         bool is_written, HlcBuffer *buffer) {
    const BufferObject *owner = NULL;
    if (!PyArray_CheckExact(image) && is_buffer(image)) {
        owner = (const BufferObject *)image;
        image = owner->view;
    }
    PyArrayObject *array = (PyArrayObject *)image;
    if (!array || !PyArray_Check(image) || !is_usable(array, type, rank, is_written)) return NULL;

    int shift = __builtin_ctz((unsigned)type_bytes(type));
    uintptr_t offsets = (uintptr_t)PyArray_DATA(array);
    for (int d = 0; d < rank; d++) {
        int axis = owner ? d : layout->rank ? layout->axes[d] : rank - 1 - d;
        npy_intp extent = PyArray_DIM(array, axis), stride = PyArray_STRIDE(array, axis);
        int32_t min = owner ? owner->mins[d] : 0;
        if (extent > INT32_MAX || min + extent - 1 > INT32_MAX) return NULL;
        buffer->dimensions[d] = (HlcDimension){min, (int32_t)extent, stride >> shift};
        offsets |= (uintptr_t)stride;
    }
    buffer->host = PyArray_DATA(array);
    buffer->type_code = type.code;
    buffer->type_bits = type.bits;
    buffer->rank = rank;
    return offsets & ((1U << shift) - 1) ? NULL : image;
}

static PyArrayObject *new_array(PyArrayObject *model, PyObject *dtype, void *memory) {
    return (PyArrayObject *)PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype),
                                                 PyArray_NDIM(model), PyArray_DIMS(model), NULL,
                                                 memory, memory ? NPY_ARRAY_CARRAY : 0, NULL);
}

// NumPy aligns to 16 bytes, so a large result is cut from a larger block, to spare vector stores
// from straddling cache lines.
PyObject *new_array_like(PyObject *model, PyObject *dtype) {
    enum { LARGE = 1 << 14, ALIGNMENT = 64 };
    if (!PyArray_DescrCheck(dtype)) return PyErr_Format(PyExc_TypeError, "%R is no dtype.", dtype);
    npy_intp count = PyArray_SIZE((PyArrayObject *)model);
    if (count < LARGE) return (PyObject *)new_array((PyArrayObject *)model, dtype, NULL);
    if (count > NPY_MAX_INTP / ALIGNMENT) return PyErr_NoMemory();
    count += ALIGNMENT;
    PyObject *block = PyArray_SimpleNewFromDescr(1, &count, (PyArray_Descr *)Py_NewRef(dtype));
    if (!block) return NULL;
    char *memory = PyArray_BYTES((PyArrayObject *)block);
    PyArrayObject *array =
        new_array((PyArrayObject *)model, dtype, memory + -(uintptr_t)memory % ALIGNMENT);
    if (!array)
        Py_DECREF(block);
    else if (PyArray_SetBaseObject(array, block) < 0)
        Py_CLEAR(array);
    return (PyObject *)array;
}
