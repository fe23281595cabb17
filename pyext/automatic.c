// The automatic scheduler: for an Executable that a Kernel calls, and for a Pipeline's own Funcs.
#include "executable.h"

#include <string.h>

#include "devices.h"
#include "driver/kept_schedules.h"
#include "native.h"

// The turns for every Func, and then a Func, a knob and a turn for each that is one Func's own.
static Tuning to_tuning(PyObject *knobs, bool keeps_directives) {
    Tuning tuning = {.keeps_directives = keeps_directives};
    int numbers[sizeof tuning.knobs / sizeof(int)] = {0};
    ENSURE(PyTuple_Check(knobs) && PyTuple_Size(knobs) <= COUNT_OF(numbers));
    for (Py_ssize_t i = 0; i < PyTuple_Size(knobs); i++)
        check(PyArg_Parse(PyTuple_GetItem(knobs, i), "i", &numbers[i]));
    memcpy(&tuning.knobs, numbers, sizeof numbers);
    return tuning;
}

static PyObject *knobs_object(const Knobs *knobs) {
    int numbers[sizeof *knobs / sizeof(int)], count = KNOB_COUNT;
    memcpy(numbers, knobs, sizeof numbers);
    for (int i = 0; i < MOST_OWN_TURNS && knobs->own[i].turn; i++)
        count += sizeof(OwnTurn) / sizeof(int);
    PyObject *list = temporary_list();
    for (int i = 0; i < count; i++)
        append(list, temporary(PyLong_FromLong(numbers[i])));
    return PyList_AsTuple(list);
}

GUARDED(automate, module, args) {
    PyObject *executable, *knobs;
    int keeps_directives;
    check(PyArg_ParseTuple(args, "OOp", &executable, &knobs, &keeps_directives));
    ExecutableObject *self = to_executable(executable);
    Tuning tuning = to_tuning(knobs, keeps_directives);
    ENSURE(!self->automatic);
    self->automatic = automatic_new(self->executable, &tuning);
    Py_RETURN_NONE;
}

void automate_if_vast(ExecutableObject *self) {
    Tuning tuning = {.keeps_directives = self->snapshot->is_scheduled};
    if (inlines_too_much(self->snapshot))
        self->automatic = automatic_new(self->executable, &tuning);
}

GUARDED(automate_vast, module, executable) {
    automate_if_vast(to_executable(executable));
    Py_RETURN_NONE;
}

GUARDED(has_schedule, module, executable) {
    return PyBool_FromLong(to_executable(executable)->snapshot->is_scheduled);
}

GUARDED(is_only_placed, module, executable) {
    return PyBool_FromLong(only_places_funcs(to_executable(executable)->snapshot));
}

GUARDED(count_funcs, module, executable) {
    return PyLong_FromLong(to_executable(executable)->snapshot->funcs.count);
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
    int keeps_directives;
    double seconds = 0;
    check(PyArg_ParseTuple(args, "OOpO|d", &executable, &shapes, &keeps_directives, &winner,
                           &seconds));
    ExecutableObject *self = to_executable(executable);
    const HlcArgument *arguments = to_shapes(self, shapes);
    Tuning tuning = {.keeps_directives = keeps_directives};
    if (winner != Py_None) {
        tuning = to_tuning(winner, keeps_directives);
        remember_knobs(self->executable, arguments, &tuning, seconds);
    }
    seconds = recall_knobs(self->executable, arguments, &tuning);
    return Py_BuildValue("Nd", knobs_object(&tuning.knobs), seconds);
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

static PyObject *knob_limits(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return Py_BuildValue("iii(iiiiiiii)", KNOB_COUNT, FURTHEST_TURN, MOST_OWN_TURNS, KNOB_STORING,
                         KNOB_WIDTH, KNOB_ROWS, KNOB_STRIP, KNOB_TILE, KNOB_LEVEL, KNOB_LANES,
                         KNOB_PACKING);
}

static PyMethodDef functions[] = {
    {"knob_limits", knob_limits, METH_NOARGS,
     "How many knobs there are, how far they turn, how many turns may be for one Func alone, and "
     "which knobs may."},
    {"automate", automate, METH_VARARGS,
     "Makes an Executable choose its own schedules, with these knobs, keeping its directives or "
     "not."},
    {"automate_if_vast", automate_vast, METH_O,
     "Likewise, keeping its directives, if to inline its other Funcs would take long."},
    {"has_schedule", has_schedule, METH_O, "Whether an Executable's Funcs have any directive."},
    {"is_only_placed", is_only_placed, METH_O,
     "Whether an Executable's directives, if it has any, only say where Funcs go."},
    {"count_funcs", count_funcs, METH_O, "How many Funcs an Executable has."},
    {"scheduled_encoding", scheduled_encoding, METH_VARARGS,
     "The snapshot with the schedule that these shapes would be given, or the latest call was."},
    {"tuned_knobs", tuned_knobs, METH_VARARGS,
     "The knobs in the disk cache for these shapes, and the seconds that their search had. Any "
     "that "
     "are given go there first."},
    {"schedule_in_place", schedule_in_place, METH_VARARGS,
     "Schedules a Pipeline for shapes of its Executable, a target and some threads."},
    {0},
};

int add_automatic_functions(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
