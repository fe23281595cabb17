// The device runtime, for halide_c/_data/devices.py. A device is its address, since it lasts for
// ever. A mirror is a capsule, which keeps the array that is its side on the host alive.
#include "devices.h"

#include <pthread.h>
#include <string.h>

#include "arrays.h"
#include "driver/devices.h"
#include "native.h"

static const char mirror_name[] = "halide_c mirror";

static void check_device(bool succeeded, const HlcComplaint *complaint) {
    if (!succeeded) fail(ERROR_DEVICE, "%s", complaint->text);
}

// Evaluates an expression that may wait for a device, without the GIL.
#define UNLOCKED(result, expression)                                                               \
    do {                                                                                           \
        PyThreadState *suspended = PyEval_SaveThread();                                            \
        (result) = (expression);                                                                   \
        PyEval_RestoreThread(suspended);                                                           \
    } while (0)

static void *to_address(PyObject *number) {
    void *address = PyLong_AsVoidPtr(number);
    check(!PyErr_Occurred());
    return address;
}

static HlcMirror *to_mirror(PyObject *capsule) {
    HlcMirror *mirror = PyCapsule_GetPointer(capsule, mirror_name);
    check(mirror);
    return mirror;
}

// Devices.

static HlcDriver *to_driver(PyObject *is_cuda) {
    return is_cuda == Py_True ? &hlc_cuda : &hlc_opencl;
}

GUARDED(list_devices, module, is_cuda) {
    HlcComplaint complaint;
    HlcDevice *const *devices;
    UNLOCKED(devices, hlc_devices(to_driver(is_cuda), &complaint));
    check_device(devices, &complaint);
    PyObject *list = temporary_list();
    for (; *devices; devices++)
        append(list, temporary(PyLong_FromVoidPtr(*devices)));
    return Py_NewRef(list);
}

GUARDED(current_device, module, is_cuda) {
    HlcComplaint complaint;
    HlcDevice *device = hlc_current_device(to_driver(is_cuda), &complaint);
    check_device(device, &complaint);
    return PyLong_FromVoidPtr(device);
}

GUARDED(choose_device, module, address) {
    HlcDevice *device = to_address(address);
    if (device) hlc_choose_device(hlc_driver_of(device), device);
    if (!device) hlc_choose_device(&hlc_opencl, NULL);
    if (!device) hlc_choose_device(&hlc_cuda, NULL);
    Py_RETURN_NONE;
}

GUARDED(adopt_device, module, args) {
    PyObject *context, *queue;
    check(PyArg_ParseTuple(args, "OO", &context, &queue));
    HlcComplaint complaint;
    HlcDevice *device = hlc_adopt_device(to_address(context), to_address(queue), &complaint);
    check_device(device, &complaint);
    return PyLong_FromVoidPtr(device);
}

static PyObject *limits_object(const HlcLimits *limits) {
    return Py_BuildValue(
        "L(LLL)LLLNNLLN", (long long)limits->threads, (long long)limits->threads_along[0],
        (long long)limits->threads_along[1], (long long)limits->threads_along[2],
        (long long)limits->local_bytes, (long long)limits->allocation_bytes,
        (long long)limits->compute_units, PyBool_FromLong(limits->has_float64),
        PyBool_FromLong(limits->has_atomics64), (long long)limits->image_side,
        (long long)limits->image_side_3d, PyBool_FromLong(limits->has_3d_image_writes));
}

GUARDED(describe_device, module, device) {
    const HlcDeviceInfo *info = hlc_device_info(to_address(device));
    return Py_BuildValue("yyyyyLNN", info->limits.name, info->kind, info->platform, info->api,
                         info->driver, (long long)info->memory_bytes,
                         PyBool_FromLong(info->shares_host_memory), limits_object(&info->limits));
}

GUARDED(default_limits, module, unused) {
    return limits_object(&simulator_limits);
}

GUARDED(device_usage, module, address) {
    HlcDevice *device = to_address(address);
    HlcDeviceUsage usage;
    UNLOCKED(usage, hlc_device_usage(device));
    return Py_BuildValue("LLLLLL", (long long)usage.bytes_in_use, (long long)usage.bytes_pooled,
                         (long long)usage.bytes_uploaded, (long long)usage.bytes_downloaded,
                         (long long)usage.launches, (long long)usage.image_copies);
}

GUARDED(finish_device, module, address) {
    HlcDevice *device = to_address(address);
    HlcComplaint complaint;
    bool succeeded;
    UNLOCKED(succeeded, hlc_finish(device, &complaint));
    check_device(succeeded, &complaint);
    Py_RETURN_NONE;
}

GUARDED(empty_device_pool, module, device) {
    hlc_empty_pool(to_address(device));
    Py_RETURN_NONE;
}

GUARDED(force_copies, module, args) {
    PyObject *device;
    int forces;
    check(PyArg_ParseTuple(args, "Op", &device, &forces));
    hlc_force_copies(to_address(device), forces);
    Py_RETURN_NONE;
}

// Mirrors.

static void free_mirror(PyObject *capsule) {
    hlc_mirror_free(PyCapsule_GetPointer(capsule, mirror_name));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

GUARDED(new_mirror, module, args) {
    PyObject *device, *owner, *address;
    Py_ssize_t bytes;
    int is_exposed;
    check(PyArg_ParseTuple(args, "OOOnp", &device, &owner, &address, &bytes, &is_exposed));
    HlcComplaint complaint;
    HlcMirror *mirror = hlc_mirror_new(to_address(device), to_address(address), (size_t)bytes,
                                       is_exposed, &complaint);
    check_device(mirror, &complaint);
    PyObject *capsule = PyCapsule_New(mirror, mirror_name, free_mirror);
    if (!capsule) hlc_mirror_free(mirror);
    PyCapsule_SetContext(checked(capsule), Py_NewRef(owner));
    return capsule;
}

// The capsule is held, since its Buffer may drop it once the GIL is released.
static bool use(PyObject *capsule, HlcSide side, bool writes) {
    HlcMirror *mirror = PyCapsule_GetPointer(capsule, mirror_name);
    if (!mirror) return false;
    HlcComplaint complaint;
    bool succeeded;
    Py_INCREF(capsule);
    UNLOCKED(succeeded, hlc_mirror_use(mirror, side, writes, &complaint));
    Py_DECREF(capsule);
    if (!succeeded) PyErr_Format(exception_class(ERROR_DEVICE), "%s", complaint.text);
    return succeeded;
}

bool claim_for_host(PyObject *buffer) {
    PyObject *capsule = ((BufferObject *)buffer)->mirror;
    return !capsule || use(capsule, HLC_HOST, true);
}

GUARDED(use_mirror, module, args) {
    PyObject *capsule;
    int on_device, writes;
    check(PyArg_ParseTuple(args, "Opp", &capsule, &on_device, &writes));
    check(use(capsule, on_device ? HLC_DEVICE : HLC_HOST, writes));
    Py_RETURN_NONE;
}

GUARDED(is_newer_on_device, module, capsule) {
    return PyBool_FromLong(hlc_mirror_newer(to_mirror(capsule)) == HLC_DEVICE);
}

GUARDED(mirror_device, module, capsule) {
    return PyLong_FromVoidPtr(hlc_mirror_device(to_mirror(capsule)));
}

// The simulator.

typedef struct Watcher {
    PyObject *callback;
    PyObject *raised[3]; // What it raised, on the interpreter's thread.
} Watcher;

static PyObject *arrays_object(const BarrierStop *stop) {
    PyObject *list = temporary_list();
    for (const LocalArray *array = stop->arrays; array < stop->arrays + stop->array_count;
         array++) {
        PyObject *extents = temporary_list();
        for (int d = 0; d < array->rank; d++)
            append(extents, temporary(PyLong_FromLongLong(array->extents[d])));
        PyObject *elements = temporary(
            PyBytes_FromStringAndSize(array->elements, array->count * type_bytes(array->type)));
        PyObject *marks =
            temporary(PyBytes_FromStringAndSize((const char *)array->is_defined, array->count));
        PyObject *item = Py_BuildValue("yOOOO", array->name, temporary(type_object(array->type)),
                                       extents, elements, marks);
        append(list, temporary(item));
    }
    return list;
}

static PyObject *triple_object(const int64_t *values) {
    return temporary(
        Py_BuildValue("LLL", (long long)values[0], (long long)values[1], (long long)values[2]));
}

typedef struct Showing {
    const BarrierStop *stop;
    PyObject *callback;
} Showing;

static void show_stop(void *data) {
    const BarrierStop *stop = ((Showing *)data)->stop;
    temporary(PyObject_CallFunction(((Showing *)data)->callback, "yiOOOO", stop->stage,
                                    stop->number, triple_object(stop->group),
                                    triple_object(stop->groups), triple_object(stop->threads),
                                    arrays_object(stop)));
}

static void at_barrier(const BarrierStop *stop, void *data) {
    Watcher *watcher = data;
    bool succeeded;
    pthread_cleanup_push(sleep_for_good, NULL);
    PyGILState_STATE state = PyGILState_Ensure();
    succeeded = guarded(show_stop, &(Showing){stop, watcher->callback});
    if (!succeeded) PyErr_Fetch(&watcher->raised[0], &watcher->raised[1], &watcher->raised[2]);
    PyGILState_Release(state);
    pthread_cleanup_pop(false);
    if (!succeeded) fail(ERROR_HOST, "The callback raised.");
}

static void read_settings(Simulation *simulation, Watcher *watcher) {
    PyObject *ask = temporary(package_attribute("halide_c._data.simulator", "settings"));
    long long numbers[9];
    int has_float64, has_atomics64, has_3d_image_writes;
    check(PyArg_ParseTuple(temporary(PyObject_CallNoArgs(ask)), "(L(LLL)LLLppLLp)O", &numbers[0],
                           &numbers[1], &numbers[2], &numbers[3], &numbers[4], &numbers[5],
                           &numbers[6], &has_float64, &has_atomics64, &numbers[7], &numbers[8],
                           &has_3d_image_writes, &watcher->callback));
    *simulation = (Simulation){{simulator_limits.name,
                                numbers[0],
                                {numbers[1], numbers[2], numbers[3]},
                                numbers[4],
                                numbers[5],
                                numbers[6],
                                has_float64,
                                has_atomics64,
                                numbers[7],
                                numbers[8],
                                has_3d_image_writes},
                               watcher->callback == Py_None ? NULL : at_barrier,
                               watcher};
}

const Simulation *simulation_for(const Target *target) {
    if (!target_has(target, FEATURE_SIMULATOR)) return NULL;
    Simulation *simulation = NEW(scratch_arena(), Simulation);
    read_settings(simulation, NEW(scratch_arena(), Watcher));
    return simulation;
}

// Runs.

struct DeviceCall {
    Simulation simulation;
    Watcher watcher;
    PyObject *capsules; // A list, which keeps the mirrors alive.
    HlcMirror *mirrors[];
};

static void read_settings_of(void *data) {
    DeviceCall *self = data;
    read_settings(&self->simulation, &self->watcher);
}

DeviceCall *begin_device_call(const ExecutableObject *executable, PyObject *const *values,
                              Call *call) {
    const ParameterList *parameters = &executable->snapshot->parameters;
    DeviceCall *self =
        PyMem_Calloc(1, sizeof *self + (size_t)parameters->count * sizeof(HlcMirror *));
    if (!self) return (DeviceCall *)PyErr_NoMemory();
    self->capsules = PyList_New(0);
    bool succeeded = self->capsules;
    for (int i = 0; succeeded && i < parameters->count; i++) {
        PyObject *capsule = parameters->items[i]->is_buffer && is_buffer(values[i])
                                ? ((BufferObject *)values[i])->mirror
                                : NULL;
        if (!capsule) continue;
        self->mirrors[i] = PyCapsule_GetPointer(capsule, mirror_name);
        succeeded = self->mirrors[i] && PyList_Append(self->capsules, capsule) == 0;
    }
    call->mirrors = self->mirrors;
    if (succeeded && target_has(&executable->target, FEATURE_SIMULATOR)) {
        succeeded = guarded(read_settings_of, self);
        call->simulation = &self->simulation;
    }
    if (succeeded) return self;
    end_device_call(self);
    return NULL;
}

void end_device_call(DeviceCall *self) {
    PyObject **raised = self->watcher.raised;
    Py_XDECREF(self->capsules);
    if (raised[0]) PyErr_Restore(raised[0], raised[1], raised[2]);
    PyMem_Free(self);
}

static PyMethodDef functions[] = {
    {"list_devices", list_devices, METH_O, NULL},
    {"current_device", current_device, METH_O, NULL},
    {"choose_device", choose_device, METH_O, NULL},
    {"adopt_device", adopt_device, METH_VARARGS, NULL},
    {"describe_device", describe_device, METH_O, NULL},
    {"default_limits", default_limits, METH_NOARGS, NULL},
    {"device_usage", device_usage, METH_O, NULL},
    {"finish_device", finish_device, METH_O, NULL},
    {"empty_device_pool", empty_device_pool, METH_O, NULL},
    {"force_copies", force_copies, METH_VARARGS, NULL},
    {"new_mirror", new_mirror, METH_VARARGS, NULL},
    {"use_mirror", use_mirror, METH_VARARGS, NULL},
    {"is_newer_on_device", is_newer_on_device, METH_O, NULL},
    {"mirror_device", mirror_device, METH_O, NULL},
    {0},
};

int add_device_functions(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
