// Python as the driver's host: the GIL, Ctrl-C, printing, warnings and exceptions.
#include "executable.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/stack.h"
#include "native.h"

// Only this thread handles signals, so no other need take the GIL in the middle of a run.
static unsigned long main_thread;

static void become_main_thread(void) {
    main_thread = PyThread_get_thread_ident();
}

static void release_gil(void *context) {
    ((PythonCall *)context)->suspended = PyEval_SaveThread();
}

static void take_gil(void *context) {
    PythonCall *call = context;
    PyEval_RestoreThread(call->suspended);
    call->suspended = NULL;
}

static bool handle_signals(void *context) {
    if (PyThread_get_thread_ident() != main_thread) return true;
    take_gil(context);
    bool may_continue = PyErr_CheckSignals() == 0;
    release_gil(context);
    return may_continue;
}

// Calls a function of halide_c._run.running with the text.
static bool hand_over(const char *function_name, const char *text, size_t length) {
    PyObject *function = package_attribute("halide_c._run.running", function_name);
    if (!function) return false;
    PyObject *string = PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace");
    PyObject *result = PyObject_CallFunction(function, "N", string);
    Py_DECREF(function);
    Py_XDECREF(result);
    return result != NULL;
}

void sleep_for_good(void *unused) {
    (void)unused;
    for (;;)
        pause();
}

static bool print_text(void *context, const char *text, size_t length) {
    bool was_suspended = ((PythonCall *)context)->suspended != NULL, succeeded;
    pthread_cleanup_push(sleep_for_good, NULL);
    if (was_suspended) take_gil(context);
    succeeded = hand_over("show", text, length);
    if (was_suspended) release_gil(context);
    pthread_cleanup_pop(false);
    return succeeded;
}

static bool give_warning(void *context, const char *text) {
    (void)context;
    return hand_over("warn", text, strlen(text));
}

// Field by field, since clearing the error's long message would cost every call.
void begin_call(PythonCall *call, HlcArgument *arguments) {
    static const Host python = {release_gil, take_gil, handle_signals, print_text, give_warning};
    call->call.arguments = arguments;
    call->call.host = &python;
    call->call.context = call;
    memset((void *)call->call.contexts, 0, sizeof call->call.contexts);
    call->call.mirrors = NULL;
    call->call.device = NULL;
    call->call.stream = NULL;
    call->call.needs_host = false;
    call->call.simulation = NULL;
    call->call.out_of_range = NULL;
    call->suspended = NULL;
}

bool end_call(const PythonCall *python_call, bool succeeded) {
    if (succeeded) return true;
    const Call *call = &python_call->call;
    const Parameter *parameter = call->out_of_range;
    if (!parameter || call->error.kind != ERROR_PARAM) return raise_error(&call->error) != NULL;
    PyObject *name = PyUnicode_FromString(parameter->name);
    PyObject *value = name ? scalar_object(parameter->type, call->value) : NULL;
    PyObject *limit = value ? scalar_object(parameter->type, call->limit) : NULL;
    if (limit) raise_param_error(call->error.message, name, value, limit);
    Py_XDECREF(name);
    Py_XDECREF(value);
    Py_XDECREF(limit);
    return false;
}

GUARDED(set_num_threads, module, count) {
    Py_ssize_t value = PyNumber_AsSsize_t(count, NULL);
    check(!PyErr_Occurred());
    return PyLong_FromLong(set_thread_count(value));
}

GUARDED(compilation_count, module, unused) {
    return PyLong_FromUnsignedLongLong(count_compilations());
}

GUARDED(step_count, module, unused) {
    return PyLong_FromUnsignedLongLong(count_steps());
}

static PyMethodDef functions[] = {
    {"set_num_threads", set_num_threads, METH_O,
     "set_num_threads(count, /)\n--\n\n"
     "Sets how many threads share each parallel loop, and returns the old number.\n\n"
     "0 restores the default: HL_NUM_THREADS, OMP_NUM_THREADS, or the CPUs that it may use."},
    {"compilation_count", compilation_count, METH_NOARGS,
     "How many times this process has run LLVM to make machine code."},
    {"step_count", step_count, METH_NOARGS,
     "How many steps the compiler's own passes and the interpreters have taken in this process."},
    {0},
};

// Until `threading` is imported, there is no other thread.
static void find_main_thread(void *unused) {
    (void)unused;
    become_main_thread();
    PyObject *threading = PyDict_GetItemString(PyImport_GetModuleDict(), "threading");
    if (threading) {
        PyObject *thread = temporary(PyObject_CallMethod(threading, "main_thread", NULL));
        main_thread = PyLong_AsUnsignedLong(temporary(PyObject_GetAttrString(thread, "ident")));
        check(!PyErr_Occurred());
    }
    pthread_atfork(NULL, NULL, become_main_thread);
}

int add_host_functions(PyObject *module) {
    return guarded(find_main_thread, NULL) ? PyModule_AddFunctions(module, functions) : -1;
}
