// How Buffers and ndarrays meet the language: bound to an ImageParam, or read by a definition.
//
// A Buffer that is read directly is embedded in a parameter of its own, which keeps it alive. All
// reads of one Buffer share that parameter, so that the compiler sees one input.
#include "language.h"

#include "lang/func.h"
#include "lang/parameter.h"

typedef struct Embedding {
    PyObject *buffer;
    Parameter *parameter;
    struct Embedding *next;
} Embedding;

// Every live embedding, latest first. It owns neither the Buffers nor the parameters.
static Embedding *embeddings;

// A Buffer whose rank has changed has several embeddings, and this cannot tell which has ended. So
// it forgets them all, and the next read makes another.
static void release_embedded(void *buffer) {
    for (Embedding **link = &embeddings; *link;) {
        Embedding *embedding = *link;
        if (embedding->buffer == buffer) {
            *link = embedding->next;
            PyMem_Free(embedding);
        } else {
            link = &embedding->next;
        }
    }
    drop_object(buffer);
}

static size_t bytes_of(PyObject *buffer) {
    size_t bytes = PyLong_AsSize_t(temporary(PyObject_CallMethod(buffer, "size_in_bytes", NULL)));
    check(!PyErr_Occurred());
    return bytes;
}

static Parameter *find_embedded(PyObject *buffer, Type type, int rank) {
    for (Embedding *embedding = embeddings; embedding; embedding = embedding->next) {
        Parameter *parameter = embedding->parameter;
        // With no references it is waiting its turn to be freed.
        if (embedding->buffer == buffer && parameter->object.references > 0 &&
            parameter->rank == rank && same_type(parameter->type, type)) {
            defer(object_release, object_retain(parameter));
            return parameter;
        }
    }
    return NULL;
}

static Parameter *embed(PyObject *buffer) {
    Type type;
    int rank;
    check(buffer_signature(buffer, &type, &rank));
    Parameter *parameter = find_embedded(buffer, type, rank);
    if (parameter) return parameter;

    size_t bytes = bytes_of(buffer);
    parameter = parameter_new_embedded(type, rank, buffer_name(buffer));
    Embedding *embedding = PyMem_Malloc(sizeof *embedding);
    if (!embedding) fail(ERROR_MEMORY, "Out of memory.");
    *embedding = (Embedding){buffer, parameter, embeddings};
    embeddings = embedding;
    parameter_bind(parameter, Py_NewRef(buffer), release_embedded, bytes);
    return parameter;
}

static Parameter *image_if_any(PyObject *value) {
    if (is_image(value)) return embed(temporary(buffer_from_image(value, &(Layout){0})));
    Parameter *parameter = as_parameter(value);
    return parameter && parameter->is_buffer ? parameter : NULL;
}

Parameter *to_image(PyObject *value) {
    Parameter *image = image_if_any(value);
    if (!image) fail_expecting("an ImageParam, a Buffer or an ndarray", value);
    return image;
}

Object *to_source(PyObject *value) {
    if (as_func(value)) return &as_func(value)->object;
    Parameter *image = image_if_any(value);
    if (!image) fail_expecting("a Func, an ImageParam, a Buffer or an ndarray", value);
    return &image->object;
}

PyObject *call_buffer(PyObject *buffer, PyObject *index) {
    return expr_object(source_call(to_source(buffer), to_terms(index, to_term)).items[0]);
}

Layout layout_of(const Parameter *image) {
    Layout layout = {.rank = (int8_t)(image->layout ? image->rank : 0)};
    for (int d = 0; d < layout.rank; d++)
        layout.axes[d] = (int8_t)image->layout[d];
    return layout;
}

void set_image_layout(Parameter *image, PyObject *value) {
    Layout layout;
    check(parse_layout(value, image->rank, &layout));
    IntList axes = {0};
    for (int d = 0; d < layout.rank; d++)
        PUSH(scratch_arena(), axes, (uint8_t)layout.axes[d]);
    if (axes.count) buffer_set_layout(image, axes);
}

void bind_image(Parameter *image, PyObject *value) {
    if (value == Py_None) {
        parameter_bind(image, NULL, NULL, 0);
        return;
    }
    if (!is_image(value)) fail_expecting("a Buffer or an ndarray", value);
    Layout layout = layout_of(image);
    PyObject *buffer = temporary(buffer_from_image(value, &layout));
    Type type;
    int rank;
    check(buffer_signature(buffer, &type, &rank));
    if (!same_type(type, image->type))
        fail(ERROR_BOUNDS,
             "ImageParam %s (%s) has type %s, but was given an image of %s. Convert the array with "
             ".astype(np.%s), or change the ImageParam's type.",
             image->name, image->place, type_name(image->type), type_name(type),
             is_bool(image->type) ? "bool_" : type_name(image->type));
    size_t bytes = bytes_of(buffer);
    parameter_bind(image, Py_NewRef(buffer), drop_object, bytes);
}
