// The Sampler type, and the primitives of SamplerParam and `sample`.
#include "sampler.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "driver/devices.h"
#include "lang/parameter.h"
#include "language.h"

static const char *const addressing_names[ADDRESSING_COUNT] = {"none", "clamp_to_edge", "clamp",
                                                               "repeat", "mirrored_repeat"};
static const char *const filtering_names[FILTERING_COUNT] = {"nearest", "linear", "cubic"};

static PyTypeObject *sampler_type;

static SamplerObject *as_sampler(PyObject *value) {
    return PyObject_TypeCheck(value, sampler_type) ? (SamplerObject *)value : NULL;
}

// Making one.

// `value` is a mode's name, or a member of its enumeration, which is a string too.
static int to_mode(PyObject *value, const char *role, const char *const *names, int count) {
    const char *name = to_text(value), *choices = names[0];
    if (names == addressing_names && strcmp(name, "clamp_to_border") == 0) return ADDRESS_CLAMP;
    for (int i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0) return i;
        if (i) choices = arena_print(scratch_arena(), "%s, %s", choices, names[i]);
    }
    fail(ERROR_VALUE, "A Sampler's %s cannot be \"%s\". The choices are %s.", role, name, choices);
}

static void check_hardware(Sampler sampler, double border) {
    const char *reason = NULL;
    if (border != 0) reason = "its only border is 0";
    if (repeats(sampler) && !sampler.is_normalized)
        reason = "it repeats only normalized coordinates";
    if (sampler.filtering == FILTER_CUBIC) reason = "it has no cubic filter";
    if (reason)
        fail(ERROR_VALUE, "Hardware cannot serve this Sampler: %s. Leave out hardware=True.",
             reason);
}

static int device_modes(Sampler sampler) {
    sampler.is_hardware = false;
    return sampler_modes(sampler);
}

static PyObject *sampler_object(Sampler sampler, double border) {
    if (sampler.is_hardware) check_hardware(sampler, border);
    SamplerObject *self = (SamplerObject *)checked(PyType_GenericAlloc(sampler_type, 0));
    self->sampler = sampler;
    // With one NaN and one zero, equal borders have equal bits.
    self->border = isnan(border) ? NAN : border + 0.0;
    if (sampler.is_hardware) hlc_hold_sampler(device_modes(sampler));
    return (PyObject *)self;
}

static void sampler_dealloc(PyObject *object) {
    SamplerObject *self = (SamplerObject *)object;
    if (self->sampler.is_hardware)
        hlc_let_go_of_sampler(device_modes(self->sampler), self->adopted);
    free_instance(object);
}

// The result owns the adopted sampler before its modes can be refused.
GUARDED(from_cl, unused, value) {
    PyObject *address = PyObject_HasAttrString(value, "int_ptr")
                            ? temporary(PyObject_GetAttrString(value, "int_ptr"))
                            : value;
    void *handle = PyLong_CheckExact(address) ? PyLong_AsVoidPtr(address) : NULL;
    check(!PyErr_Occurred());
    if (!handle) fail(ERROR_TYPE, "Expected a PyOpenCL Sampler, or the address of a cl_sampler.");
    SamplerObject *self = (SamplerObject *)temporary(sampler_object((Sampler){0}, 0));
    HlcComplaint complaint;
    int modes;
    self->adopted = hlc_adopt_sampler(handle, &modes, &complaint);
    if (!self->adopted) fail(ERROR_DEVICE, "%s", complaint.text);
    self->sampler = sampler_from((Bits)modes);
    self->sampler.is_hardware = true;
    hlc_hold_sampler(modes);
    check_hardware(self->sampler, 0);
    return Py_NewRef((PyObject *)self);
}

GUARDED(count_samplers, module, unused) {
    HlcSamplerCounts counts = hlc_count_samplers();
    return Py_BuildValue("LL", (long long)counts.made, (long long)counts.references);
}

GUARDED(make_sampler, args, keywords) {
    static char *names[] = {"addressing", "filtering", "normalized", "border", "hardware", NULL};
    PyObject *addressing = NULL, *filtering = NULL;
    int is_normalized = false, is_hardware = false;
    double border = 0;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "|OOp$dp:Sampler", names, &addressing,
                                      &filtering, &is_normalized, &border, &is_hardware));
    Sampler sampler = {ADDRESS_CLAMP_TO_EDGE, FILTER_LINEAR, is_normalized, is_hardware};
    if (addressing)
        sampler.addressing = to_mode(addressing, "addressing", addressing_names, ADDRESSING_COUNT);
    if (filtering)
        sampler.filtering = to_mode(filtering, "filtering", filtering_names, FILTERING_COUNT);
    return sampler_object(sampler, border);
}

static PyObject *sampler_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)type;
    return make_sampler(args, keywords);
}

// As a value.

static Bits border_bits(const SamplerObject *self) {
    return float_bits(FLOAT(64), self->border);
}

static Py_hash_t sampler_hash(PyObject *object) {
    const SamplerObject *self = as_sampler(object);
    return (Py_hash_t)(hash_mix(border_bits(self), sampler_modes(self->sampler)) >> 1);
}

static PyObject *sampler_compare(PyObject *left, PyObject *right, int comparison) {
    const SamplerObject *a = as_sampler(left), *b = as_sampler(right);
    if (!b || (comparison != Py_EQ && comparison != Py_NE)) return Py_NewRef(Py_NotImplemented);
    bool are_equal =
        sampler_modes(a->sampler) == sampler_modes(b->sampler) && border_bits(a) == border_bits(b);
    return PyBool_FromLong(are_equal == (comparison == Py_EQ));
}

static PyObject *flag(bool value) {
    return value ? Py_True : Py_False;
}

static PyObject *sampler_arguments(PyObject *object, PyObject *unused) {
    (void)unused;
    const SamplerObject *self = as_sampler(object);
    Sampler sampler = self->sampler;
    return Py_BuildValue("(ssO){sdsO}", addressing_names[sampler.addressing],
                         filtering_names[sampler.filtering], flag(sampler.is_normalized), "border",
                         self->border, "hardware", flag(sampler.is_hardware));
}

GUARDED(describe, object, unused) {
    const SamplerObject *self = as_sampler(object);
    Sampler sampler = self->sampler;
    return PyUnicode_FromFormat(
        "halide_c.Sampler('%s', '%s', normalized=%R, border=%R, hardware=%R)",
        addressing_names[sampler.addressing], filtering_names[sampler.filtering],
        flag(sampler.is_normalized), temporary(PyFloat_FromDouble(self->border)),
        flag(sampler.is_hardware));
}

static PyObject *sampler_repr(PyObject *self) {
    return describe(self, NULL);
}

static PyObject *enum_member(const char *class_name, const char *value) {
    PyObject *class = package_attribute("halide_c._lang.sampler", class_name);
    PyObject *member = class ? PyObject_CallFunction(class, "s", value) : NULL;
    Py_XDECREF(class);
    return member;
}

// clang-format off
#define FOR_EACH_ATTRIBUTE(X)                                                                      \
    X(addressing, "What is read beyond the edges: an AddressingMode.",                             \
      enum_member("AddressingMode", addressing_names[self->sampler.addressing]))                   \
    X(filtering, "What is read between texels: a FilteringMode.",                                  \
      enum_member("FilteringMode", filtering_names[self->sampler.filtering]))                      \
    X(normalized, "Whether coordinates from 0 to 1 span the source.",                              \
      PyBool_FromLong(self->sampler.is_normalized))                                                \
    X(border, "What \"clamp\" addressing reads beyond the edges.",                                 \
      PyFloat_FromDouble(self->border))                                                            \
    X(hardware, "Whether an OpenCL device uses its texture units.",                                \
      PyBool_FromLong(self->sampler.is_hardware))

#define DEFINE_GETTER(name, summary, value)                                                        \
    static PyObject *get_##name(PyObject *object, void *closure) {                                 \
        (void)closure;                                                                             \
        const SamplerObject *self = as_sampler(object);                                            \
        return value;                                                                              \
    }
#define PROPERTY(name, summary, value) {#name, get_##name, NULL, summary, NULL},

FOR_EACH_ATTRIBUTE(DEFINE_GETTER)
static PyGetSetDef properties[] = {FOR_EACH_ATTRIBUTE(PROPERTY) {0}};
// clang-format on

// SamplerParams and samples.

bool parse_sampler(PyObject *value, const Parameter *parameter, Bits *word) {
    const SamplerObject *given = as_sampler(value);
    if (given)
        *word = sampler_word(given->sampler, given->border);
    else
        PyErr_Format(PyExc_TypeError,
                     "The SamplerParam %s (defined at %s) needs a Sampler, not %R.",
                     parameter->name, parameter->place, value);
    return given != NULL;
}

static Parameter *to_sampler_param(PyObject *value, const char *wanted) {
    Parameter *parameter = to_object(value, OBJECT_PARAMETER, wanted);
    if (!parameter->is_sampler) fail_expecting(wanted, value);
    return parameter;
}

GUARDED(new_sampler_param, module, args) {
    PyObject *self, *name;
    check(PyArg_ParseTuple(args, "OO", &self, &name));
    refer_to(self, parameter_new_sampler(to_text(name)), NULL);
    Py_RETURN_NONE;
}

GUARDED(set_sampler, module, args) {
    PyObject *self, *value;
    check(PyArg_ParseTuple(args, "OO", &self, &value));
    Parameter *parameter = to_sampler_param(self, "a SamplerParam");
    check(parse_sampler(value, parameter, &parameter->value));
    parameter_bind(parameter, Py_NewRef(value), drop_object, 0);
    Py_RETURN_NONE;
}

GUARDED(sample, module, args) {
    PyObject *source, *sampler, *coordinates, *indices, *bounds;
    int is_unorm;
    check(PyArg_ParseTuple(args, "OOOOpO", &source, &sampler, &coordinates, &indices, &is_unorm,
                           &bounds));
    TermList limits = bounds == Py_None ? (TermList){0} : to_terms(bounds, to_term);
    SampleRequest request = {to_source(source), .coordinates = to_terms(coordinates, to_term),
                             .indices = to_terms(indices, to_term),
                             .bounds = bounds == Py_None ? NULL : &limits, .is_unorm = is_unorm};
    const SamplerObject *fixed = as_sampler(sampler);
    if (fixed) {
        request.sampler = fixed->sampler;
        request.border = fixed->border;
    } else {
        request.parameter = to_sampler_param(sampler, "a Sampler or a SamplerParam");
    }
    return terms_object(CLASS_EXPR, source_sample(&request));
}

static PyMethodDef methods[] = {
    {"from_cl", from_cl, METH_O | METH_STATIC,
     "from_cl(sampler, /)\n--\n\n"
     "The hardware Sampler with the modes of a PyOpenCL Sampler, or of the cl_sampler at an\n"
     "address. It retains that sampler for as long as it lives."},
    {"__getnewargs_ex__", sampler_arguments, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc,
     "Sampler(addressing='clamp_to_edge', filtering='linear', normalized=False, *, border=0, "
     "hardware=False)\n--\n\n"
     "How `sample` reads between and beyond an image's texels. An immutable, hashable value.\n\n"
     "`addressing` is an AddressingMode and `filtering` a FilteringMode, or their names. If\n"
     "`normalized`, coordinates from 0 to 1 span the image. `border` is what \"clamp\" reads\n"
     "outside. `hardware` lets an OpenCL device use its texture units, whose answers are less\n"
     "exact."},
    {Py_tp_new, sampler_new},
    {Py_tp_dealloc, sampler_dealloc},
    {Py_tp_repr, sampler_repr},
    {Py_tp_hash, sampler_hash},
    {Py_tp_richcompare, sampler_compare},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec spec = {"halide_c.Sampler", sizeof(SamplerObject), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};

static PyMethodDef functions[] = {
    {"new_sampler_param", new_sampler_param, METH_VARARGS, NULL},
    {"set_sampler", set_sampler, METH_VARARGS, NULL},
    {"count_samplers", count_samplers, METH_NOARGS, "The cl_samplers ever made, and now held."},
    {"sample", sample, METH_VARARGS, NULL},
    {0},
};

int add_sampler_type(PyObject *module) {
    sampler_type = add_type(module, &spec, NULL);
    return sampler_type ? PyModule_AddFunctions(module, functions) : -1;
}
