// The automatic scheduler: for an Executable that a Kernel calls, and for a Pipeline's own Funcs.
#include "executable.h"

#include "devices.h"
#include "native.h"

static Tuning to_tuning(PyObject *knobs, int threads) {
    Tuning tuning = {.threads = threads};
    ENSURE(PyTuple_Check(knobs) && PyTuple_Size(knobs) <= KNOB_COUNT);
    for (Py_ssize_t i = 0; i < PyTuple_Size(knobs); i++)
        check(PyArg_Parse(PyTuple_GetItem(knobs, i), "i", &tuning.knobs[i]));
    return tuning;
}

GUARDED(automate, module, args) {
    PyObject *executable, *knobs;
    check(PyArg_ParseTuple(args, "OO", &executable, &knobs));
    ExecutableObject *self = to_executable(executable);
    Tuning tuning = to_tuning(knobs, 0);
    ENSURE(!self->automatic);
    self->automatic = automatic_new(self->executable, &tuning);
    Py_RETURN_NONE;
}

GUARDED(has_schedule, module, executable) {
    return PyBool_FromLong(to_executable(executable)->snapshot->is_scheduled);
}

Executable *chosen_executable(const ExecutableObject *self, HlcArgument *arguments) {
    if (!arguments && self->automatic && !automatic_snapshot(self->automatic)) {
        PyObject *unknowns = temporary_list();
        for (int i = 0; i < self->snapshot->parameters.count; i++)
            append(unknowns, Py_None);
        arguments = to_shapes(self, unknowns);
    }
    PythonCall call;
    begin_call(&call, arguments);
    call.call.simulation = simulation_for(&self->target);
    Executable *executable = executable_for(self, &call);
    check(end_call(&call, executable != NULL));
    return executable;
}

GUARDED(scheduled_encoding, module, args) {
    PyObject *executable, *shapes;
    check(PyArg_ParseTuple(args, "OO", &executable, &shapes));
    ExecutableObject *self = to_executable(executable);
    chosen_executable(self, shapes == Py_None ? NULL : to_shapes(self, shapes));
    const Snapshot *snapshot =
        self->automatic ? automatic_snapshot(self->automatic) : self->snapshot;
    return PyBytes_FromStringAndSize((const char *)snapshot->encoding,
                                     (Py_ssize_t)snapshot->encoding_size);
}

GUARDED(tuned_knobs, module, args) {
    PyObject *executable, *shapes, *winner;
    check(PyArg_ParseTuple(args, "OOO", &executable, &shapes, &winner));
    ExecutableObject *self = to_executable(executable);
    const HlcArgument *arguments = to_shapes(self, shapes);
    if (winner != Py_None) remember_knobs(self->executable, arguments, to_tuning(winner, 0).knobs);
    int knobs[KNOB_COUNT];
    if (!recall_knobs(self->executable, arguments, knobs)) Py_RETURN_NONE;
    PyObject *list = temporary_list();
    for (int i = 0; i < KNOB_COUNT; i++)
        append(list, temporary(PyLong_FromLong(knobs[i])));
    return PyList_AsTuple(list);
}

GUARDED(schedule_in_place, module, args) {
    PyObject *pipeline, *executable, *shapes, *choice;
    int threads;
    check(PyArg_ParseTuple(args, "OOOOi", &pipeline, &executable, &shapes, &choice, &threads));
    ExecutableObject *self = to_executable(executable);
    Target target = to_target(choice);
    PythonCall call;
    begin_call(&call, to_shapes(self, shapes));
    call.call.simulation = simulation_for(&target);
    const char *text = schedule_pipeline(defined_pipeline(pipeline), self->snapshot, &target,
                                         &(Tuning){.threads = threads}, &call.call);
    return text_object(text);
}

static PyMethodDef functions[] = {
    {"automate", automate, METH_VARARGS,
     "Makes an Executable choose its own schedules, with these knobs."},
    {"has_schedule", has_schedule, METH_O, "Whether an Executable's Funcs have any directive."},
    {"scheduled_encoding", scheduled_encoding, METH_VARARGS,
     "The snapshot with the schedule that these shapes would be given, or the latest call was."},
    {"tuned_knobs", tuned_knobs, METH_VARARGS,
     "The knobs in the disk cache for these shapes, or None. Any that are given go there first."},
    {"schedule_in_place", schedule_in_place, METH_VARARGS,
     "Schedules a Pipeline for shapes of its Executable, a target and some threads."},
    {0},
};

int add_automatic_functions(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
