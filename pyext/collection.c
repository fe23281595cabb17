// Working with Python's collector, which cannot see the references among the language's objects.
//
// Each of its full collections is followed by one of theirs. A cycle may also pass through both:
// a Func holds its extern function, whose closure holds the Func. So for the length of a
// collection, each such function is lent to the Python objects from which it can be reached.
#include "language.h"

#include "base/map.h"
#include "lang/parameter.h"

typedef struct Loan {
    Parameter *holder;
    PyObject *weak_function;
} Loan;

static struct {
    int holders; // That exist.
    Arena arena;
    VECTOR(Loan) loans;
} lending;

static void drop_function(void *function) {
    lending.holders--;
    Py_DECREF((PyObject *)function);
}

Parameter *holder_of_function(PyObject *function) {
    Parameter *holder = parameter_new_embedded(UINT(8), 0, "function");
    lending.holders++;
    parameter_bind(holder, Py_NewRef(function), drop_function, 0);
    return holder;
}

// What refers to one of the language's objects.
typedef struct Referrers {
    Object *object;
    VECTOR(struct Referrers *) objects;
    VECTOR(Reference *) references;
    const struct Referrers *reached; // The last holder from which it was found.
} Referrers;

typedef VECTOR(Referrers *) ReferrersList;

static Referrers *referrers_of(Object *object, Map *known, ReferrersList *all) {
    Referrers *referrers = map_get(known, KEY(object));
    if (referrers) return referrers;
    referrers = NEW(scratch_arena(), Referrers);
    referrers->object = object;
    map_put(known, KEY(object), referrers);
    PUSH(scratch_arena(), *all, referrers);
    return referrers;
}

static ReferrersList find_referrers(PyObject *everything) {
    Map known = {.arena = scratch_arena()};
    ReferrersList all = {0};
    for (Py_ssize_t i = 0; i < PyList_Size(everything); i++) {
        PyObject *item = PyList_GetItem(everything, i);
        if (!PyObject_TypeCheck(item, reference_type) || !((Reference *)item)->object) continue;
        Referrers *referrers = referrers_of(((Reference *)item)->object, &known, &all);
        PUSH(scratch_arena(), referrers->references, (Reference *)item);
    }
    for (int next = 0; next < all.count; next++) {
        Referrers *parent = all.items[next];
        Object *child;
        for (int i = 0; (child = object_child(parent->object, i)); i++) {
            Referrers *referrers = referrers_of(child, &known, &all);
            PUSH(scratch_arena(), referrers->objects, parent);
        }
    }
    return all;
}

static void lend(Referrers *of_holder) {
    Parameter *holder = (Parameter *)of_holder->object;
    PyObject *function = holder->handle;
    ReferrersList work = {0};
    for (Referrers *next = of_holder; next; next = work.count ? work.items[--work.count] : NULL) {
        FOR_EACH (reference, next->references) {
            if (!(*reference)->lent) (*reference)->lent = checked(PySet_New(NULL));
            check(PySet_Add((*reference)->lent, function) == 0);
        }
        FOR_EACH (parent, next->objects) {
            if ((*parent)->reached != of_holder) PUSH(scratch_arena(), work, *parent);
            (*parent)->reached = of_holder;
        }
    }
    PyObject *weak = temporary(PyWeakref_NewRef(function, NULL));
    PUSH(&lending.arena, lending.loans, (Loan){holder, weak});
    object_retain(holder);
    Py_INCREF(weak);
    holder->handle = NULL;
    drop_function(function);
}

static void begin_loans(void *list_objects) {
    ReferrersList all = find_referrers(temporary(PyObject_CallNoArgs(list_objects)));
    FOR_EACH (referrers, all) {
        const Parameter *holder = (Parameter *)(*referrers)->object;
        if (holder->object.kind == OBJECT_PARAMETER && holder->handle &&
            holder->release_handle == drop_function)
            lend(*referrers);
    }
}

// What was lent stays where it is: an object that has once reached a function always will.
static void end_loans(void) {
    while (lending.loans.count) {
        Loan loan = lending.loans.items[--lending.loans.count];
        PyObject *function = PyObject_CallNoArgs(loan.weak_function);
        if (function && function != Py_None) {
            loan.holder->handle = Py_NewRef(function);
            lending.holders++;
        }
        Py_XDECREF(function);
        Py_DECREF(loan.weak_function);
        object_release(loan.holder);
    }
}

// It is bound to gc.get_objects, since the frame that a collection interrupts may forbid imports.
static PyObject *around_collection(PyObject *list_objects, PyObject *args) {
    enum { OLDEST_GENERATION = 2 };
    PyObject *phase, *details;
    if (!PyArg_ParseTuple(args, "UO!", &phase, &PyDict_Type, &details)) return NULL;
    PyObject *generation = PyDict_GetItemString(details, "generation");
    if (!generation || PyLong_AsLong(generation) != OLDEST_GENERATION) Py_RETURN_NONE;
    if (PyUnicode_CompareWithASCIIString(phase, "stop") == 0) {
        end_loans();
        collect_cycles();
    } else if (lending.holders) {
        guarded(begin_loans, list_objects);
    }
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

int add_collection_callback(PyObject *module) {
    (void)module;
    static PyMethodDef definition = {"around_collection", around_collection, METH_VARARGS, NULL};
    PyObject *callbacks = package_attribute("gc", "callbacks");
    PyObject *list_objects = callbacks ? package_attribute("gc", "get_objects") : NULL;
    PyObject *callback = list_objects ? PyCFunction_New(&definition, list_objects) : NULL;
    int status = callback ? PyList_Append(callbacks, callback) : -1;
    Py_XDECREF(callback);
    Py_XDECREF(list_objects);
    Py_XDECREF(callbacks);
    return status;
}
