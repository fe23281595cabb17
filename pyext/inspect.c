// What the tools that display, profile and divide an Executable's work are told of it, and of us.
#include "executable.h"

#include "driver/code.h"
#include "driver/disk.h"
#include "lang/term.h"
#include "native.h"
#include "runtime/profile.h"

static void note_reads(const Stage *stage, PyObject *funcs, PyObject *images) {
    TermList roots = {0};
    FOR_EACH (term, stage->args)
        PUSH(scratch_arena(), roots, *term);
    FOR_EACH (term, stage->values)
        PUSH(scratch_arena(), roots, *term);
    PUSH(scratch_arena(), roots, stage->predicate);
    TermList terms = terms_under(roots, MENTIONS_FUNC | MENTIONS_IMAGE);
    FOR_EACH (term, terms) {
        if ((*term)->op != OP_CALL_FUNC && (*term)->op != OP_CALL_IMAGE) continue;
        PyObject *index = temporary(PyLong_FromLong(term_target(*term)->index));
        check(PySet_Add((*term)->op == OP_CALL_FUNC ? funcs : images, index) == 0);
    }
}

static PyObject *describe_func(const Func *func) {
    PyObject *funcs = temporary(PySet_New(NULL)), *images = temporary(PySet_New(NULL));
    FOR_EACH (stage, func->stages)
        note_reads(*stage, funcs, images);
    LoopLevel level = func->computed_at;
    bool is_output = func->output_buffers.count > 0, is_in_loop = level.kind == LEVEL_LOOP;
    return temporary(Py_BuildValue(
        "ssiNNzzOO", func->name, func->place, func->stages.count, PyBool_FromLong(is_output),
        PyBool_FromLong(level.kind == LEVEL_INLINE && !is_output),
        is_in_loop ? level.func->name : NULL, is_in_loop ? level.variable : NULL, funcs, images));
}

GUARDED(describe_funcs, module, executable) {
    PyObject *list = temporary_list();
    FOR_EACH (func, to_executable(executable)->snapshot->funcs)
        append(list, describe_func(*func));
    return Py_NewRef(list);
}

static PyObject *limit_object(const Term *limit) {
    return limit ? temporary(scalar_object(limit->type, limit->bits)) : Py_None;
}

GUARDED(describe_ranges, module, executable) {
    PyObject *list = temporary_list();
    FOR_EACH (parameter, to_executable(executable)->snapshot->parameters) {
        PyObject *least = limit_object((*parameter)->min);
        PyObject *greatest = limit_object((*parameter)->max);
        append(list, temporary(PyTuple_Pack(2, least, greatest)));
    }
    return Py_NewRef(list);
}

GUARDED(use_windows, module, args) {
    PyObject *executable, *shapes;
    check(PyArg_ParseTuple(args, "OO", &executable, &shapes));
    ExecutableObject *self = to_executable(executable);
    Wrapping *wrappings = NEW_ARRAY(scratch_arena(), Wrapping, self->snapshot->input_count);
    executable_use_windows(self->executable, to_shapes(self, shapes), wrappings);
    PyObject *list = temporary_list();
    for (int i = 0; i < self->snapshot->input_count; i++)
        append(list, temporary(PyLong_FromLong(wrappings[i])));
    return Py_NewRef(list);
}

// The profile that this thread is taking, and whose.
typedef struct Profiling {
    const ExecutableObject *executable;
    HlcProfile *profile;
} Profiling;

static _Thread_local Profiling profiling;

HlcProfile *profile_of(const ExecutableObject *executable) {
    return profiling.executable == executable ? profiling.profile : NULL;
}

GUARDED(take_profile, module, args) {
    PyObject *executable, *work;
    check(PyArg_ParseTuple(args, "OO", &executable, &work));
    const ExecutableObject *self = to_executable(executable);
    int count = self->snapshot->funcs.count;
    HlcFuncProfile *results = NEW_ARRAY(scratch_arena(), HlcFuncProfile, count);
    HlcProfile *profile = hlc_begin_profile(count);
    if (!profile) fail(ERROR_MEMORY, "Could not start the profiler's thread.");
    Profiling outer = profiling;
    profiling = (Profiling){self, profile};
    PyObject *outcome = PyObject_CallNoArgs(work);
    profiling = outer;
    hlc_end_profile(profile, results);
    temporary(outcome);

    PyObject *list = temporary_list();
    for (const HlcFuncProfile *each = results; each < results + count; each++) {
        PyObject *row = Py_BuildValue("ddKKK", each->samples, each->thread_samples, each->points,
                                      each->distinct, each->bytes);
        append(list, temporary(row));
    }
    return Py_NewRef(list);
}

GUARDED(cache_folder, module, unused) {
    CacheSetting setting;
    read_cache_setting(&setting);
    return PyUnicode_DecodeFSDefault(setting.folder);
}

GUARDED(get_llvm_version, module, unused) {
    return PyUnicode_FromString(llvm_version());
}

static PyMethodDef functions[] = {
    {"describe_funcs", describe_funcs, METH_O, "The fields of _graph.Node, for each Func."},
    {"describe_ranges", describe_ranges, METH_O, "Each slot's least and greatest value, or None."},
    {"use_windows", use_windows, METH_VARARGS,
     "Makes a new Executable take parts of images of these shapes. Gives each input's wrapping."},
    {"take_profile", take_profile, METH_VARARGS,
     "Calls a function, and gives each Func's counts over the Executable's runs in it."},
    {"cache_folder", cache_folder, METH_NOARGS, "Where compiled code is kept. Empty if nowhere."},
    {"llvm_version", get_llvm_version, METH_NOARGS, "That of the LLVM that is linked in."},
    {0},
};

int add_inspection_functions(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
