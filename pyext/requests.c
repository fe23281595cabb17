// The primitives for a Func's Requests, extern stages and contextual terms, in the manner of
// primitives.c.
#include "primitives.h"

#include "lang/contextual.h"
#include "lang/extern.h"
#include "lang/parameter.h"
#include "lang/requests.h"
#include "runtime/memo.h"

static void define_extern(Func *func, const char *name, TermList arguments, PyObject *type_objects,
                          TermList vars, PyObject *function) {
    TypeList types = to_types(type_objects);
    func_define_extern(func, name, arguments, types.items, types.count, vars,
                       function == Py_None ? NULL : holder_of_function(function));
}

static uint64_t to_word(PyObject *value) {
    uint64_t word = PyLong_AsUnsignedLongLong(value);
    check(!PyErr_Occurred());
    return word;
}

static const char *to_bytes(PyObject *value) {
    char *bytes;
    check(PyBytes_AsStringAndSize(value, &bytes, NULL) == 0);
    return bytes;
}

// clang-format off
#define FOR_EACH_ACTION(X)                                                                         \
    X(trace_loads, func_trace(FUNC(0), TRACES_LOADS))                                              \
    X(trace_stores, func_trace(FUNC(0), TRACES_STORES))                                            \
    X(trace_realizations, func_trace(FUNC(0), TRACES_REALIZATIONS))                                \
    X(trace_image, image_trace_loads(IMAGE(0)))                                                    \
    X(add_trace_tag, func_add_trace_tag(FUNC(0), TEXT(1)))                                         \
    X(debug_to_file, func_debug_to_file(FUNC(0), to_bytes(ARG(1))))                                \
    X(memoize, func_memoize(FUNC(0), MAYBE(1)))                                                    \
    X(evict_memos, hlc_evict_memos(to_word(ARG(0))))                                               \
    X(async_, func_async(FUNC(0)))                                                                 \
    X(ring_buffer, func_ring_buffer(FUNC(0), TERM(1)))                                             \
    X(define_extern, define_extern(FUNC(0), TEXT(1), LIST(2), ARG(3), LIST(4), ARG(5)))

#define FOR_EACH_QUERY(X)                                                                          \
    X(set_memo_size, PyLong_FromUnsignedLongLong(hlc_set_memo_size(to_word(ARG(0)))))              \
    X(random, expr_object(term_random(TYPE(0), MAYBE(1))))                                         \
    X(undef, expr_object(term_undef(TYPE(0))))                                                     \
    X(gather, expr_object(term_gather(LIST(0))))                                                   \
    X(memoize_tag, expr_object(term_memoize_tag(TERM(0), LIST(1))))                                \
    X(region, expr_object(term_region(LIST(0))))                                                   \
    X(extern_name, text_object(func_is_extern(FUNC(0)) ? extern_name(FUNC(0)) : ""))

DEFINE_PRIMITIVES(add_request_primitives)
// clang-format on
