// Compiling ahead of time, for halide_c/_aot. A library is given as a target, a kind, and a list of
// (name, Executable, the likely innermost dimension of each parameter).
#include "executable.h"

#include <string.h>

#include "aot/aot.h"
#include "lang/extern.h"
#include "language.h"

static Source to_aot_source(PyObject *item) {
    const char *name;
    PyObject *executable, *dimensions;
    check(PyArg_ParseTuple(item, "sOO!", &name, &executable, &PyTuple_Type, &dimensions));
    const Snapshot *snapshot = to_executable(executable)->snapshot;
    int count = snapshot->parameters.count;
    int *innermost = NEW_ARRAY(scratch_arena(), int, count);
    ENSURE(PyTuple_Size(dimensions) == count);
    for (int i = 0; i < count; i++)
        check(PyArg_Parse(PyTuple_GetItem(dimensions, i), "i", &innermost[i]));
    return source_for(name, snapshot, innermost);
}

// The tuple keeps the sources alive while the GIL is released.
static Library to_library(PyObject *args, const char **glue) {
    PyObject *choice, *sources;
    int kind;
    check(PyArg_ParseTuple(args, "OiO!|s", &choice, &kind, &PyTuple_Type, &sources, glue));
    ENSURE(kind >= 0 && kind <= LIBRARY_C);
    Target *target = NEW(scratch_arena(), Target);
    *target = to_target(choice);
    Library library = {scratch_arena(), target, (LibraryKind)kind, {0}};
    for (Py_ssize_t i = 0; i < PyTuple_Size(sources); i++)
        PUSH(scratch_arena(), library.sources, to_aot_source(PyTuple_GetItem(sources, i)));
    return library;
}

// Data goes to Python as a list of words, in which a pointer is bytes or another list.

static PyObject *words_of(const void *data, size_t bytes) {
    PyObject *words = temporary_list();
    for (size_t start = 0; start < bytes; start += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + start, sizeof word);
        append(words, temporary(PyLong_FromUnsignedLongLong(word)));
    }
    return words;
}

static void point(PyObject *words, size_t offset, PyObject *target) {
    check(PyList_SetItem(words, (Py_ssize_t)(offset / sizeof(uint64_t)), Py_NewRef(target)) == 0);
}

static void point_at_text(PyObject *words, size_t offset, const char *text) {
    if (text) point(words, offset, temporary(PyBytes_FromString(text)));
}

static PyObject *module_words(const HlcModule *module) {
    PyObject *kernels = words_of(module->kernels, (size_t)module->kernel_count * sizeof(HlcKernel));
    for (size_t i = 0; i < (size_t)module->kernel_count; i++) {
        const HlcKernel *kernel = &module->kernels[i];
        size_t start = i * sizeof *kernel,
               bytes = (size_t)kernel->parameter_count * sizeof(HlcParameter);
        point_at_text(kernels, start + offsetof(HlcKernel, stage), kernel->stage);
        point_at_text(kernels, start + offsetof(HlcKernel, residents), kernel->residents);
        point(kernels, start + offsetof(HlcKernel, parameters),
              temporary(
                  PyBytes_FromStringAndSize((const char *)kernel->parameters, (Py_ssize_t)bytes)));
    }
    PyObject *arrays = words_of(module->arrays, (size_t)module->array_count * sizeof(HlcArray));
    for (size_t i = 0; i < (size_t)module->array_count; i++)
        point_at_text(arrays, i * sizeof(HlcArray) + offsetof(HlcArray, name),
                      module->arrays[i].name);
    PyObject *words = words_of(module, sizeof *module);
    point(words, offsetof(HlcModule, kernels), kernels);
    point(words, offsetof(HlcModule, arrays), arrays);
    return words;
}

static PyObject *draft_object(const Draft *draft) {
    PyObject *messages = temporary_list();
    for (int i = 0, code = 0; i < draft->prologue.program->messages.count; i++) {
        const char *format = message_format(scratch_arena(), draft, i, &code);
        append(messages, temporary(Py_BuildValue("iy", code, format)));
    }
    return temporary(Py_BuildValue("sziiOOz", draft->prologue_name, draft->body_name,
                                   draft->prologue.value_words, draft->prologue.result_words,
                                   messages, draft->module ? module_words(draft->module) : Py_None,
                                   draft->kernels));
}

GUARDED(blueprints, module, args) {
    const char *unused;
    Library library = to_library(args, &unused);
    Blueprint *drawn = NEW_ARRAY(scratch_arena(), Blueprint, library.sources.count);
    PythonCall call;
    begin_call(&call, NULL);
    check(end_call(&call, draw_blueprints(&library, &call.call, drawn)));
    PyObject *all = temporary_list();
    for (int i = 0; i < library.sources.count; i++) {
        PyObject *drafts = temporary_list();
        FOR_EACH (draft, drawn[i])
            append(drafts, draft_object(draft));
        append(all, drafts);
    }
    return Py_NewRef(all);
}

GUARDED(compile, module, args) {
    const char *glue = "";
    Library library = to_library(args, &glue);
    Text result;
    PythonCall call;
    begin_call(&call, NULL);
    check(end_call(&call, compile_library(&library, &call.call, glue, &result)));
    return PyBytes_FromStringAndSize(result.bytes, (Py_ssize_t)result.length);
}

static void add_operand(PyObject *operands, Type type, int rank, bool is_asked_about) {
    PyObject *operand = Py_BuildValue("Nii", type_object(type), rank, is_asked_about);
    append(operands, temporary(operand));
}

static PyObject *extern_object(const Func *func) {
    if (func->requests.debug_file || (func->requests.flags & CALLS_THE_HOST))
        fail(ERROR_HALIDE, "%s (%s) cannot be compiled ahead of time, because %s needs Python.",
             func->name, func->place,
             func->requests.debug_file ? "debug_to_file" : "its extern function");
    if (!func_is_extern(func)) return Py_None;
    PyObject *operands = temporary_list();
    TermList arguments = extern_arguments(func);
    FOR_EACH (item, arguments) {
        const Term *argument = *item;
        if (argument->op == OP_REGION)
            add_operand(operands, argument->args[0]->type, region_rank(argument),
                        is_asked_for(argument));
        else
            add_operand(operands, argument->type, -1, false);
    }
    FOR_EACH (type, func->types)
        add_operand(operands, *type, func->rank, false);
    return temporary(Py_BuildValue("sO", extern_name(func), operands));
}

GUARDED(extern_stages, module, executable) {
    PyObject *stages = temporary_list();
    FOR_EACH (func, to_executable(executable)->snapshot->funcs)
        append(stages, extern_object(*func));
    return Py_NewRef(stages);
}

GUARDED(instruction_sets, module, choice) {
    Target target = to_target(choice);
    return PyLong_FromUnsignedLongLong(target_instruction_sets(&target));
}

static PyMethodDef functions[] = {
    {"draw_blueprints", blueprints, METH_VARARGS,
     "For each source, the fields of each of its Drafts: see halide_c/_aot/tables.py."},
    {"compile_library", compile, METH_VARARGS, "The library's bytes, given also its glue."},
    {"extern_stages", extern_stages, METH_O,
     "For each Func, None or its C function: (name, [(type, rank or -1, is asked about)])."},
    {"instruction_sets", instruction_sets, METH_O, "What a target needs, as dispatch tests it."},
    {0},
};

int add_ahead_functions(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
