// Reading an ndarray's type and strides in place, and making new arrays that are well aligned.
#include "arrays.h"

#include <stdlib.h>
#include <string.h>

#include "native.h"
#include "runtime/run.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

enum { ALIGNMENT = 64 };

// A type that NumPy lacks is a record of one field, as in halide_c/_base/arrays.py.
static struct {
    Type type;
    const char *field, *format;
    PyArray_Descr *dtype;
} records[] = {
    {{TYPE_BFLOAT, 16, 1}, "bfloat16", "u2", NULL},
    {{TYPE_HANDLE, 64, 1}, "handle", "u8", NULL},
};
static PyObject *mmap_type;

int import_numpy(void) {
    if (PyArray_ImportNumPyAPI() < 0 || !(mmap_type = package_attribute("mmap", "mmap"))) return -1;
    for (int i = 0; i < COUNT_OF(records); i++) {
        PyObject *fields = Py_BuildValue("[(ss)]", records[i].field, records[i].format);
        bool is_made = fields && PyArray_DescrConverter(fields, &records[i].dtype);
        Py_XDECREF(fields);
        if (!is_made) return -1;
    }
    return 0;
}

bool is_array(PyObject *value) {
    return PyArray_Check(value);
}

int array_rank(PyObject *array) {
    return PyArray_NDIM((PyArrayObject *)array);
}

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

// A new reference. Raises.
static PyArray_Descr *dtype_of(Type type) {
    for (int i = 0; i < COUNT_OF(records); i++)
        if (records[i].type.code == type.code)
            return (PyArray_Descr *)Py_NewRef((PyObject *)records[i].dtype);
    for (int number = 0; number <= NPY_HALF; number++)
        if (types[number].code == type.code && types[number].bits == type.bits)
            return PyArray_DescrFromType(number);
    PyErr_SetString(PyExc_ValueError, "An array cannot hold this type.");
    return NULL;
}

bool array_type(PyObject *array, Type *type) {
    int number = PyArray_TYPE((PyArrayObject *)array);
    for (int i = 0; number == NPY_VOID && i < COUNT_OF(records); i++) {
        if (!PyArray_EquivTypes(PyArray_DESCR((PyArrayObject *)array), records[i].dtype)) continue;
        *type = records[i].type;
        return true;
    }
    if (number < 0 || number > NPY_HALF || !types[number].bits) return false;
    *type = (Type){types[number].code, types[number].bits, 1};
    return true;
}

bool integer_scalar_type(PyObject *value, Type *type) {
    if (PyArray_Check(value))
        return array_rank(value) == 0 && array_type(value, type) && is_integer(*type) &&
               !is_bool(*type);
    if (!PyArray_IsScalar(value, Integer) || PyArray_IsScalar(value, Timedelta)) return false;
    PyArray_Descr *dtype = PyArray_DescrFromScalar(value);
    if (!dtype) {
        PyErr_Clear();
        return false;
    }
    int bits = 8 * (int)PyDataType_ELSIZE(dtype);
    *type = PyArray_IsScalar(value, SignedInteger) ? INT(bits) : UINT(bits);
    Py_DECREF(dtype);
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
        image = owner->is_query ? NULL : owner->view;
    }
    PyArrayObject *array = (PyArrayObject *)image;
    if (array && !PyArray_CheckExact(image)) return NULL; // It may have a mask.
    if (!array || !is_usable(array, type, rank, is_written)) return NULL;

    int shift = __builtin_ctz((unsigned)type_bytes(type));
    uintptr_t offsets = (uintptr_t)PyArray_DATA(array);
    for (int d = 0; d < rank; d++) {
        int axis = owner ? d : axis_of(layout, rank, d);
        npy_intp extent = PyArray_DIM(array, axis), stride = PyArray_STRIDE(array, axis);
        int32_t min = owner ? owner->mins[d] : 0;
        if (extent > INT32_MAX || min + extent - 1 > INT32_MAX) return NULL;
        buffer->dimensions[d] = (HlcDimension){min, (int32_t)extent, stride >> shift};
        offsets |= (uintptr_t)stride;
    }
    buffer->host = PyArray_DATA(array);
    buffer->type_code = type.code;
    buffer->type_bits = type.bits;
    buffer->is_on_device = false;
    buffer->rank = rank;
    return offsets & ((1U << shift) - 1) ? NULL : image;
}

PyObject *memory_map_of(PyObject *array) {
    for (PyObject *owner = array; owner;) {
        if (PyArray_Check(owner)) {
            owner = PyArray_BASE((PyArrayObject *)owner);
        } else if (PyMemoryView_Check(owner)) {
            owner = PyObject_GetAttrString(owner, "obj");
            Py_XDECREF(owner); // The view keeps it alive.
            PyErr_Clear();
        } else if (is_buffer(owner)) {
            owner = ((BufferObject *)owner)->view;
        } else {
            return PyObject_TypeCheck(owner, (PyTypeObject *)mmap_type) ? owner : NULL;
        }
    }
    return NULL;
}

static void return_pages(PyObject *capsule) {
    hlc_return_pages(PyCapsule_GetPointer(capsule, NULL), (size_t)PyCapsule_GetContext(capsule));
}

// Touching fresh pages takes longer than many pipelines do, so a result reuses those of the
// results and intermediates that came before it.
static PyObject *new_pages(size_t bytes, char **memory) {
    *memory = hlc_take_pages(bytes);
    if (!*memory) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(*memory, NULL, return_pages);
    if (capsule)
        PyCapsule_SetContext(capsule, (void *)bytes);
    else
        hlc_return_pages(*memory, bytes);
    return capsule;
}

// NumPy aligns to 16 bytes, which would leave vector stores straddling cache lines.
static PyObject *new_aligned_bytes(size_t bytes, char **memory) {
    npy_intp count = (npy_intp)bytes + ALIGNMENT;
    PyObject *block = PyArray_SimpleNew(1, &count, NPY_UBYTE);
    if (!block) return NULL;
    *memory = PyArray_BYTES((PyArrayObject *)block);
    *memory += -(uintptr_t)*memory % ALIGNMENT;
    return block;
}

// Takes over the reference to `dtype`.
static PyObject *new_array(PyArray_Descr *dtype, int rank, const npy_intp *shape, npy_intp count) {
    enum { LARGE_COUNT = 1 << 14, HUGE_BYTES = 4 << 20, WIDEST_ELEMENT = 8 };
    if (count < LARGE_COUNT) return PyArray_Empty(rank, shape, dtype, false);
    size_t bytes = (size_t)count * (size_t)PyDataType_ELSIZE(dtype);
    char *memory = NULL;
    PyObject *block = count > NPY_MAX_INTP / 2 / WIDEST_ELEMENT ? PyErr_NoMemory()
                      : bytes < HUGE_BYTES                      ? new_aligned_bytes(bytes, &memory)
                                                                : new_pages(bytes, &memory);
    if (!block) {
        Py_DECREF(dtype);
        return NULL;
    }
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape, NULL, memory,
                                           NPY_ARRAY_CARRAY, NULL);
    if (!array)
        Py_DECREF(block);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, block) < 0)
        Py_CLEAR(array);
    return array;
}

PyObject *new_image(const Layout *layout, Type type, int rank, HlcBuffer *region) {
    npy_intp shape[MAX_DIMENSIONS], count = 1;
    for (int d = 0; d < rank; d++) {
        npy_intp extent = shape[axis_of(layout, rank, d)] = region->dimensions[d].extent;
        if (__builtin_mul_overflow(count, extent, &count)) count = NPY_MAX_INTP;
    }
    PyArray_Descr *dtype = dtype_of(type);
    PyArrayObject *array = (PyArrayObject *)(dtype ? new_array(dtype, rank, shape, count) : NULL);
    if (!array) return NULL;
    for (int d = 0; d < rank; d++)
        region->dimensions[d].stride =
            PyArray_STRIDE(array, axis_of(layout, rank, d)) >> __builtin_ctz(type_bytes(type));
    region->host = PyArray_DATA(array);
    region->type_code = type.code;
    region->type_bits = type.bits;
    region->is_on_device = false;
    region->rank = rank;
    return (PyObject *)array;
}

PyObject *new_bytes(PyObject *module, PyObject *count) {
    (void)module;
    npy_intp length = PyLong_AsSsize_t(count);
    if (length == -1 && PyErr_Occurred()) return NULL;
    return new_array(PyArray_DescrFromType(NPY_UBYTE), 1, &length, length);
}

// An allocator for NumPy. A block starts with its own size, one alignment before its data. A time
// loop frees and allocates at each step, and malloc would hand those pages back in between.
enum { POOLED_BYTES = 512 << 10 };

static size_t *header_of(void *data) {
    return (size_t *)((char *)data - ALIGNMENT);
}

static void *pool_malloc(void *context, size_t bytes) {
    (void)context;
    if (bytes > PTRDIFF_MAX / 2) return NULL;
    bytes = (bytes + ALIGNMENT + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    size_t *block = bytes >= POOLED_BYTES ? hlc_take_pages(bytes) : aligned_alloc(ALIGNMENT, bytes);
    if (!block) return NULL;
    *block = bytes;
    return (char *)block + ALIGNMENT;
}

static void pool_free(void *context, void *data, size_t bytes) {
    (void)context;
    (void)bytes;
    if (!data) return;
    size_t *block = header_of(data);
    if (*block >= POOLED_BYTES)
        hlc_return_pages(block, *block);
    else
        free(block);
}

static void *pool_calloc(void *context, size_t count, size_t size) {
    size_t bytes;
    void *data = __builtin_mul_overflow(count, size, &bytes) ? NULL : pool_malloc(context, bytes);
    return data ? memset(data, 0, bytes) : NULL;
}

static void *pool_realloc(void *context, void *old, size_t bytes) {
    void *data = pool_malloc(context, bytes);
    if (!data || !old) return data;
    size_t old_bytes = *header_of(old) - ALIGNMENT;
    memcpy(data, old, old_bytes < bytes ? old_bytes : bytes);
    pool_free(context, old, old_bytes);
    return data;
}

PyObject *call_with_pool(PyObject *module, PyObject *args) {
    (void)module;
    static PyDataMem_Handler pool = {
        "halide_c", 1, {NULL, pool_malloc, pool_calloc, pool_realloc, pool_free}};
    PyObject *function = PyTuple_GetItem(args, 0);
    PyObject *rest = function ? PyTuple_GetSlice(args, 1, PyTuple_Size(args)) : NULL;
    PyObject *handler = rest ? PyCapsule_New(&pool, "mem_handler", NULL) : NULL;
    PyObject *usual = handler ? PyDataMem_SetHandler(handler) : NULL; // Only for this thread.
    PyObject *result = usual ? PyObject_CallObject(function, rest) : NULL;
    if (usual) {
        PyObject *type, *error, *traceback;
        PyErr_Fetch(&type, &error, &traceback);
        Py_XDECREF(PyDataMem_SetHandler(usual));
        PyErr_Restore(type, error, traceback);
    }
    Py_XDECREF(usual);
    Py_XDECREF(handler);
    Py_XDECREF(rest);
    return result;
}

static bool parse_sizes(PyObject *tuple, npy_intp *sizes) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple) && i < NPY_MAXDIMS; i++)
        sizes[i] = PyLong_AsSsize_t(PyTuple_GetItem(tuple, i));
    return !PyErr_Occurred();
}

PyObject *view_of(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *array, *shape, *strides;
    PyArray_Descr *dtype;
    Py_ssize_t offset;
    int is_writeable;
    npy_intp extents[NPY_MAXDIMS] = {0}, steps[NPY_MAXDIMS] = {0};
    if (!PyArg_ParseTuple(args, "O!nO!O!O!p", &PyArray_Type, &array, &offset, &PyTuple_Type, &shape,
                          &PyTuple_Type, &strides, &PyArrayDescr_Type, &dtype, &is_writeable) ||
        !parse_sizes(shape, extents) || !parse_sizes(strides, steps))
        return NULL;
    Py_INCREF((PyObject *)dtype);
    PyObject *view = PyArray_NewFromDescr(&PyArray_Type, dtype, (int)PyTuple_Size(shape), extents,
                                          steps, PyArray_BYTES((PyArrayObject *)array) + offset,
                                          is_writeable ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(array)) < 0) Py_CLEAR(view);
    return view;
}

PyObject *array_address(PyObject *module, PyObject *array) {
    (void)module;
    if (!PyArray_Check(array)) return PyErr_Format(PyExc_TypeError, "%R is no ndarray.", array);
    return PyLong_FromVoidPtr(PyArray_DATA((PyArrayObject *)array));
}
