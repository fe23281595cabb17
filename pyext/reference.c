// Reference: the base of every Python class that stands for an object of the language.
//
// A Func or a parameter has at most one Python object at a time, so that `is` and dictionaries work
// on those that a pipeline hands back, and a Func keeps its compiled code however it is reached.
#include "language.h"

PyTypeObject *reference_type;

static struct {
    const char *module, *name;
    PyObject *found;
} imports[IMPORT_COUNT] = {
    [CLASS_TYPE] = {"halide_c._base.type", "Type", NULL},
    [CLASS_EXPR] = {"halide_c._lang.expr", "Expr", NULL},
    [CLASS_RVAR] = {"halide_c._lang.variables", "RVar", NULL},
    [CLASS_RDOM] = {"halide_c._lang.variables", "RDom", NULL},
    [CLASS_FUNC_REF] = {"halide_c._lang.func_ref", "FuncRef", NULL},
    [CLASS_FUNC_TUPLE_ELEMENT_REF] = {"halide_c._lang.func_ref", "FuncTupleElementRef", NULL},
    [CLASS_FUNC] = {"halide_c._lang.func", "Func", NULL},
    [CLASS_STAGE] = {"halide_c._lang.stage", "Stage", NULL},
    [CLASS_PARAM] = {"halide_c._lang.param", "Param", NULL},
    [CLASS_SAMPLER_PARAM] = {"halide_c._lang.sampler", "SamplerParam", NULL},
    [CLASS_IMAGE_PARAM] = {"halide_c._lang.param", "ImageParam", NULL},
    [CLASS_OUTPUT_IMAGE_PARAM] = {"halide_c._lang.param", "OutputImageParam", NULL},
    [CLASS_TAIL_STRATEGY] = {"halide_c._base.enums", "TailStrategy", NULL},
    [CLASS_PARTITION] = {"halide_c._base.enums", "Partition", NULL},
    [CLASS_MEMORY_TYPE] = {"halide_c._base.enums", "MemoryType", NULL},
    [CLASS_LOOP_ALIGN_STRATEGY] = {"halide_c._base.enums", "LoopAlignStrategy", NULL},
    [CLASS_PREFETCH_BOUND_STRATEGY] = {"halide_c._base.enums", "PrefetchBoundStrategy", NULL},
    [FUNCTION_AS_TYPE] = {"halide_c._base.type", "as_type", NULL},
    [FUNCTION_NOT_AN_EXPR] = {"halide_c._base.advice", "not_an_expr", NULL},
    [FUNCTION_PLAIN_NUMBER] = {"halide_c._base.support", "plain_number", NULL},
    [FUNCTION_SPREAD] = {"halide_c._base.support", "spread", NULL},
    [TABLE_OWNERS] = {"halide_c._base.support", "owners", NULL},
};

PyObject *imported(Import which) {
    if (!imports[which].found)
        imports[which].found = package_attribute(imports[which].module, imports[which].name);
    return imports[which].found;
}

void *referent(PyObject *value, ObjectKind kind) {
    if (!PyObject_TypeCheck(value, reference_type)) return NULL;
    Object *object = ((Reference *)value)->object;
    return object && object->kind == kind ? object : NULL;
}

Func *as_func(PyObject *value) {
    Func *func = referent(value, OBJECT_FUNC);
    return func && !((Reference *)value)->stage ? func : NULL;
}

Parameter *as_parameter(PyObject *value) {
    return referent(value, OBJECT_PARAMETER);
}

PyObject *new_reference(Import class, void *object) {
    // Allocating may run Python code, which may let go of whatever else held the object.
    object_retain(object);
    PyObject *type = imported(class);
    PyObject *self = type ? PyType_GenericAlloc((PyTypeObject *)type, 0) : NULL;
    if (self)
        ((Reference *)self)->object = object;
    else
        object_release(object);
    return self;
}

// A new reference to the Python object that stands for `object`, which `candidate` becomes if there
// is none.
static PyObject *owner_of(void *object, PyObject *candidate) {
    PyObject *owners = imported(TABLE_OWNERS);
    if (!owners) return NULL;
    return PyObject_CallMethod(owners, "setdefault", "NO", PyLong_FromVoidPtr(object), candidate);
}

static PyObject *sole_reference(Import class, void *object) {
    PyObject *candidate = new_reference(class, object);
    PyObject *owner = candidate ? owner_of(object, candidate) : NULL;
    Py_XDECREF(candidate);
    return owner;
}

PyObject *func_object(Func *func) {
    return sole_reference(CLASS_FUNC, func);
}

PyObject *parameter_object(Parameter *parameter) {
    if (parameter->is_embedded) return Py_NewRef((PyObject *)parameter->handle);
    if (parameter->is_output) return sole_reference(CLASS_OUTPUT_IMAGE_PARAM, parameter);
    if (parameter->is_sampler) return sole_reference(CLASS_SAMPLER_PARAM, parameter);
    return sole_reference(parameter->is_buffer ? CLASS_IMAGE_PARAM : CLASS_PARAM, parameter);
}

void refer_to(PyObject *self, void *object, Stage *stage) {
    Reference *reference = (Reference *)self;
    if (!PyObject_TypeCheck(self, reference_type) || reference->object)
        fail(ERROR_TYPE, "This object cannot be initialized twice. Make a new one.");
    reference->object = object_retain(object);
    reference->stage = stage;
    if (as_func(self) || as_parameter(self)) temporary(owner_of(object, self));
}

int reference_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((Reference *)self)->lent);
    return 0;
}

void reference_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Reference last = *(Reference *)self;
    free_instance(self);
    object_release(last.object);
    Py_XDECREF(last.lent);
}

int add_reference_type(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Keeps an object of the language alive."},
        {Py_tp_dealloc, reference_dealloc},
        {Py_tp_traverse, reference_traverse},
        {0, NULL},
    };
    static PyType_Spec spec = {"halide_c._native.Reference", sizeof(Reference), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                               slots};
    reference_type = add_type(module, &spec, NULL);
    return reference_type ? 0 : -1;
}
