// Python functions as extern stages, and the writing of debug files. Both are called on whichever
// thread reaches them, which takes the GIL for the purpose. halide_c/_lang/extern.py makes the
// arrays.
#include "executable.h"

#include <pthread.h>

#include "driver/externs.h"
#include "native.h"
#include "runtime/run.h"

typedef struct PythonExterns {
    Externs externs;
    PyObject *functions;
    const Image *images;    // By parameter.
    PyObject *exception[3]; // The first that was raised.
} PythonExterns;

static void let_go_of_scratch(PyObject *capsule) {
    hlc_let_go_of_scratch(PyCapsule_GetPointer(capsule, NULL));
}

static PyObject *owner_object(const PythonExterns *self, Owner owner) {
    if (owner.parameter >= 0) return self->images[owner.parameter].array;
    if (!owner.scratch) return Py_None;
    PyObject *capsule = temporary(PyCapsule_New(owner.scratch, NULL, let_go_of_scratch));
    hlc_hold_scratch(owner.scratch);
    return capsule;
}

static PyObject *buffer_object(const HlcBuffer *buffer, PyObject *owner) {
    PyObject *region = temporary_list();
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension at = buffer->dimensions[d];
        PyObject *item = temporary(Py_BuildValue("iiL", at.min, at.extent, (long long)at.stride));
        append(region, item);
    }
    PyObject *type = temporary(type_object((Type){buffer->type_code, buffer->type_bits, 1}));
    return Py_BuildValue("KOOO", (unsigned long long)(uintptr_t)buffer->host, type, region, owner);
}

typedef struct Invocation {
    const PythonExterns *self;
    const Handover *handover;
} Invocation;

static void invoke(void *data) {
    const PythonExterns *self = ((Invocation *)data)->self;
    const Handover *handover = ((Invocation *)data)->handover;
    const Func *func = handover->func;
    TermList arguments = handover->is_dump ? (TermList){0} : extern_arguments(func);
    PyObject *inputs = temporary_list(), *outputs = temporary_list();
    for (int i = 0; i < handover->count; i++) {
        HlcArgument value = handover->values[i];
        bool is_scalar = i < arguments.count && arguments.items[i]->op != OP_REGION;
        PyObject *item = is_scalar
                             ? scalar_object(arguments.items[i]->type, value.scalar)
                             : buffer_object(value.buffer, owner_object(self, handover->owners[i]));
        append(i < arguments.count ? inputs : outputs, temporary(item));
    }
    if (handover->is_dump) {
        PyObject *dump = temporary(package_attribute("halide_c._lang.debug_files", "dump"));
        temporary(PyObject_CallFunction(dump, "yO", func->requests.debug_file->text, outputs));
    } else {
        PyObject *function = PyDict_GetItemString(self->functions, extern_name(func));
        temporary(PyObject_CallFunctionObjArgs(function, inputs, outputs, NULL));
    }
}

static bool call_python(Externs *externs, const Handover *handover) {
    PythonExterns *self = (PythonExterns *)externs;
    bool succeeded;
    pthread_cleanup_push(sleep_for_good, NULL);
    PyGILState_STATE state = PyGILState_Ensure();
    succeeded = !self->exception[0] && guarded(invoke, &(Invocation){self, handover});
    if (!succeeded && !self->exception[0])
        PyErr_Fetch(&self->exception[0], &self->exception[1], &self->exception[2]);
    PyErr_Clear();
    PyGILState_Release(state);
    pthread_cleanup_pop(false);
    return succeeded;
}

bool run_calling_out(Executable *executable, PyObject *functions, PythonCall *call,
                     const Image *images) {
    PythonExterns self = {{.call_host = call_python}, functions, .images = images};
    bool succeeded = executable_run_calling_out(executable, &call->call, &self.externs);
    if (!self.exception[0]) return succeeded;
    PyErr_Restore(self.exception[0], self.exception[1], self.exception[2]);
    call->call.error.kind = ERROR_HOST;
    return false;
}

PyObject *find_host_functions(const Snapshot *snapshot) {
    PyObject *find = temporary(package_attribute("halide_c._lang.extern", "find_function"));
    PyObject *functions = temporary(PyDict_New());
    FOR_EACH (func, snapshot->funcs) {
        if (!func_is_extern(*func) || !((*func)->requests.flags & CALLS_THE_HOST)) continue;
        const char *name = extern_name(*func);
        check(PyDict_SetItemString(functions, name,
                                   temporary(PyObject_CallFunction(find, "s", name))) == 0);
    }
    return Py_NewRef(functions);
}
