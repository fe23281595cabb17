// The primitives: one Python function for each thing that the package's classes ask of csrc/lang.
//
// They take their arguments by position, and check every one. Each is a row of one of two tables:
// the actions, which return None, and the queries. halide_c/_native.pyi lists them for Python.
#include "primitives.h"

#include <string.h>

#include "lang/boundary.h"
#include "lang/domain.h"
#include "lang/func.h"
#include "lang/gpu_loops.h"
#include "lang/names.h"
#include "lang/operators.h"
#include "lang/parameter.h"
#include "lang/sums.h"

#define ROOT ((LoopLevel){.kind = LEVEL_ROOT})
#define INLINE ((LoopLevel){.kind = LEVEL_INLINE})

static PyObject *stage_object(Stage *stage) {
    PyObject *object = checked(new_reference(CLASS_STAGE, stage->func));
    ((Reference *)object)->stage = stage;
    return object;
}

static PyObject *optional_object(Import class, void *object) {
    return object ? new_reference(class, object) : Py_NewRef(Py_None);
}

static bool is_initialized(PyObject *value) {
    return PyObject_TypeCheck(value, reference_type) && ((Reference *)value)->object;
}

static Term *type_limit(Type type, bool is_greatest) {
    check_type(type);
    return term_constant(type, is_greatest ? type_max(type) : type_min(type));
}

static DomainAxis domain_axis_of(const Term *rvar) {
    if (rvar->op != OP_RVAR) fail(ERROR_TYPE, "Expected an RVar.");
    return rvar->domain->axes.items[rvar->slot];
}

static Func *declare_func(PyObject *type_objects, int rank, const char *name) {
    TypeList types = to_types(type_objects);
    return func_new_declared(name, types.items, types.count, rank);
}

// A FuncRef, or None unless the Func is defined and has one value.
static PyObject *simple_call(Func *func, PyObject *index) {
    if (!func_is_defined(func) || func->types.count != 1) return Py_NewRef(Py_None);
    Term *call = source_call(&func->object, to_terms(index, to_term)).items[0];
    return new_reference(CLASS_FUNC_REF, call);
}

// func[args] = func[read] `symbol` values.
static void accumulate(Func *func, TermList args, TermList read, const char *symbol,
                       TermList values) {
    bool is_same_point = args.count == read.count;
    for (int i = 0; is_same_point && i < args.count; i++)
        is_same_point = terms_equal(args.items[i], read.items[i]);
    if (!is_same_point) func_check_defined(func, ERROR_HALIDE, "call");
    Op op = OP_ADD;
    while (op < OP_DIV && strcmp(op_table[op].spelling, symbol) != 0)
        op++;
    func_accumulate(func, args, op, values);
}

static int rank_of(const Func *func) {
    if (func->rank < 0) func_check_defined(func, ERROR_HALIDE, "count the dimensions of");
    return func->rank;
}

static PyObject *types_of(const Func *func) {
    if (!func->types.count) func_check_defined(func, ERROR_HALIDE, "ask for the type of");
    PyObject *list = temporary_list();
    FOR_EACH (type, func->types)
        append(list, temporary(type_object(*type)));
    return Py_NewRef(list);
}

static PyObject *funcs_object(FuncList funcs) {
    PyObject *list = temporary_list();
    FOR_EACH (func, funcs)
        append(list, temporary(func_object(*func)));
    return Py_NewRef(list);
}

static PyObject *output_buffers_of(Func *func) {
    func_make_output_buffers(func);
    PyObject *list = temporary_list();
    FOR_EACH (buffer, func->output_buffers)
        append(list, temporary(parameter_object(*buffer)));
    return Py_NewRef(list);
}

static void partition(Stage *stage, PyObject *vars, Partition policy) {
    LoopNames loops = vars == Py_None ? (LoopNames){0} : to_loops(vars);
    stage_partition(stage, vars == Py_None ? NULL : &loops, policy);
}

static void compute_with(Stage *stage, LoopLevel level, LoopNames loops, PyObject *strategies,
                         LoopAlignment others) {
    FusedLoop *alignments = NEW_ARRAY(scratch_arena(), FusedLoop, loops.count);
    for (int i = 0; i < loops.count; i++) {
        PyObject *strategy = checked(PyTuple_GetItem(strategies, i));
        alignments[i] =
            (FusedLoop){loops.items[i].name, to_choice(strategy, CLASS_LOOP_ALIGN_STRATEGY)};
    }
    stage_compute_with(stage, level, alignments, loops.count, others);
}

static Func *extend(Boundary kind, Object *source, PyObject *bounds, TermList exterior) {
    if (bounds == Py_None) return boundary_condition(kind, source, NULL, exterior);
    TermList terms = to_terms(bounds, to_optional_term);
    return boundary_condition(kind, source, &terms, exterior);
}

static PyObject *reduce(Reduction reduction, PyObject *rdom, Term *value, const char *name) {
    Domain *domain = rdom == Py_None ? NULL : to_object(rdom, OBJECT_DOMAIN, "an RDom");
    return terms_object(CLASS_EXPR, reduce_inline(reduction, domain, value, NULL, name));
}

static PyObject *bound_image(const Parameter *image) {
    return Py_NewRef(image->handle ? (PyObject *)image->handle : Py_None);
}

// clang-format off
#define FOR_EACH_ACTION(X)                                                                         \
    X(new_expr, BECOME(term_settled(TERM(1))))                                                     \
    X(new_var, BECOME(term_var(*TEXT(1) ? TEXT(1) : fresh_name('v'))))                             \
    X(new_rvar, BECOME(term_string(*TEXT(1) ? TEXT(1) : fresh_name('r'))))                         \
    X(new_rdom, BECOME(domain_new(LIST(1), TEXT(2))))                                              \
    X(new_rdom_over, BECOME(domain_over(IMAGE(1))))                                                \
    X(new_func, BECOME(func_new(TEXT(1))))                                                         \
    X(new_declared_func, BECOME(declare_func(ARG(1), NUMBER(2), TEXT(3))))                         \
    X(new_func_of_expr, BECOME(func_of_term(TERM(1))))                                             \
    X(new_func_of_image, BECOME(func_of_source(&IMAGE(1)->object, NULL)))                          \
    X(new_stage, refer_to(ARG(0), FUNC(1), STAGE(1)))                                              \
    X(new_level, BECOME(shared_level_new()))                                                       \
    X(new_param, BECOME(parameter_new_scalar(TYPE(1), TEXT(2))))                                   \
    X(new_image, BECOME(parameter_new_buffer(TYPE(1), NUMBER(2), TEXT(3))))                        \
    X(new_loop_name, BECOME((LOOP(1).is_reduction ? term_string : term_var)(LOOP(1).name)))        \
                                                                                                   \
    X(where, domain_where(RDOM(0), TERM(1)))                                                       \
    X(define, func_define(FUNC(0), LIST(1), LIST(2)))                                              \
    X(accumulate, accumulate(FUNC(0), LIST(1), LIST(2), TEXT(3), LIST(4)))                         \
                                                                                                   \
    X(set_value, parameter_set(PARAM(0), TERM(1)))                                                 \
    X(set_range, parameter_set_range(PARAM(0), MAYBE(1), MAYBE(2)))                                \
    X(set_value_estimate, parameter_set_estimate(PARAM(0), TERM(1)))                               \
    X(set_image, bind_image(IMAGE(0), ARG(1)))                                                     \
    X(set_layout, set_image_layout(IMAGE(0), ARG(1)))                                              \
    X(store_image_in, buffer_store_in(IMAGE(0), CHOICE(1, MEMORY_TYPE)))                           \
    X(set_host_alignment, buffer_set_host_alignment(IMAGE(0), NUMBER(1)))                          \
    X(check_dimension, buffer_check_dimension(IMAGE(0), NUMBER(1)))                                \
    X(set_min, buffer_constrain(IMAGE(0), OP_BUFFER_MIN, NUMBER(1), MAYBE(2)))                     \
    X(set_extent, buffer_constrain(IMAGE(0), OP_BUFFER_EXTENT, NUMBER(1), MAYBE(2)))               \
    X(set_stride, buffer_constrain(IMAGE(0), OP_BUFFER_STRIDE, NUMBER(1), MAYBE(2)))               \
    X(set_bounds, buffer_set_bounds(IMAGE(0), NUMBER(1), MAYBE(2), MAYBE(3)))                      \
    X(set_bounds_estimate, buffer_set_estimate(IMAGE(0), NUMBER(1), MAYBE(2), MAYBE(3)))             \
                                                                                                   \
    X(split, stage_split(STAGE(0), LOOP(1), LOOP(2), LOOP(3), TERM(4), TAIL(5)))                   \
    X(fuse, stage_fuse(STAGE(0), LOOP(1), LOOP(2), LOOP(3)))                                       \
    X(tile, stage_tile(STAGE(0), LOOPS(1), LOOPS(2), LOOPS(3), LIST(4), TAIL(5)))                  \
    X(reorder, stage_reorder(STAGE(0), LOOPS(1)))                                                  \
    X(rename, stage_rename(STAGE(0), LOOP(1), LOOP(2)))                                            \
    X(serial, stage_set_loop_kind(STAGE(0), LOOP(1), LOOP_SERIAL, NULL, TAIL_AUTO))                \
    X(parallel, stage_set_loop_kind(STAGE(0), LOOP(1), LOOP_PARALLEL, MAYBE(2), TAIL(3)))          \
    X(vectorize, stage_set_loop_kind(STAGE(0), LOOP(1), LOOP_VECTORIZED, MAYBE(2), TAIL(3)))       \
    X(unroll, stage_set_loop_kind(STAGE(0), LOOP(1), LOOP_UNROLLED, MAYBE(2), TAIL(3)))            \
    X(gpu, stage_gpu(STAGE(0), LOOPS(1), LOOPS(2)))                                                \
    X(gpu_lanes, stage_gpu_lanes(STAGE(0), LOOP(1)))                                               \
    X(gpu_single_thread, stage_gpu_single_thread(STAGE(0)))                                        \
    X(gpu_tile, stage_gpu_tile(STAGE(0), LOOPS(1), LOOPS(2), LOOPS(3), LIST(4), TAIL(5)))          \
    X(gpu_grid, stage_gpu_grid(STAGE(0), LOOP(1), NUMBER(2)))                                      \
    X(gpu_grid_stride,                                                                             \
      stage_gpu_grid_stride(STAGE(0), LOOPS(1), NUMBERS(2), NUMBERS(3), NUMBER(4)))                \
    X(partition, partition(STAGE(0), ARG(1), CHOICE(2, PARTITION)))                                \
    X(atomic, stage_atomic(STAGE(0), FLAG(1)))                                                     \
    X(allow_race_conditions, stage_allow_race_conditions(STAGE(0)))                                \
    X(unscheduled, stage_unscheduled(STAGE(0)))                                                    \
    X(prefetch, stage_prefetch(STAGE(0), SOURCE(1), LOOP(2), LOOP(3), TERM(4),                     \
                               CHOICE(5, PREFETCH_BOUND_STRATEGY)))                                \
    X(compute_with, compute_with(STAGE(0), LEVEL(1), LOOPS(2), ARG(3),                             \
                                 CHOICE(4, LOOP_ALIGN_STRATEGY)))                                  \
    X(specialize_fail, stage_specialize_fail(STAGE(0), TEXT(1)))                                   \
                                                                                                   \
    X(set_level, shared_level_set(SHARED(0), LEVEL(1)))                                            \
    X(set_level_root, shared_level_set(SHARED(0), ROOT))                                           \
    X(set_level_inline, shared_level_set(SHARED(0), INLINE))                                       \
    X(compute_at, func_compute_at(FUNC(0), LEVEL(1)))                                              \
    X(compute_root, func_compute_at(FUNC(0), ROOT))                                                \
    X(compute_inline, func_compute_at(FUNC(0), INLINE))                                            \
    X(store_at, func_store_at(FUNC(0), LEVEL(1)))                                                  \
    X(store_root, func_store_at(FUNC(0), ROOT))                                                    \
    X(hoist_storage, func_hoist_storage(FUNC(0), LEVEL(1)))                                        \
    X(hoist_storage_root, func_hoist_storage(FUNC(0), ROOT))                                       \
    X(store_in, func_store_in(FUNC(0), CHOICE(1, MEMORY_TYPE)))                                    \
    X(bound, func_bound(FUNC(0), VAR(1), MAYBE(2), MAYBE(3)))                                      \
    X(align_bounds, func_align_bounds(FUNC(0), VAR(1), TERM(2), MAYBE(3)))                         \
    X(align_storage, func_align_storage(FUNC(0), VAR(1), TERM(2)))                                 \
    X(bound_storage, func_bound_storage(FUNC(0), VAR(1), TERM(2)))                                 \
    X(fold_storage, func_fold_storage(FUNC(0), VAR(1), TERM(2), FLAG(3)))                          \
    X(reorder_storage, func_reorder_storage(FUNC(0), LOOPS(1)))                                    \
    X(set_estimate, func_set_estimate(FUNC(0), VAR(1), TERM(2), TERM(3)))                          \
    X(set_estimates, func_set_estimates(FUNC(0), LIST(1)))

#define FOR_EACH_QUERY(X)                                                                          \
    X(live_object_count, PyLong_FromLongLong(live_object_count()))                                 \
    X(is_initialized, PyBool_FromLong(is_initialized(ARG(0))))                                     \
    X(is_image, PyBool_FromLong(is_image(ARG(0))))                                                 \
    X(type_limit, expr_object(type_limit(TYPE(0), FLAG(1))))                                       \
    X(expr_type, type_object(TERM(0)->type))                                                       \
    X(expr_text, text_object(term_text(TERM(0), NUMBER(1))))                                       \
    X(loop_name, text_object(LOOP(0).name))                                                        \
    X(is_reduction_loop, PyBool_FromLong(LOOP(0).is_reduction))                                    \
    X(implicit_index, PyLong_FromLong(implicit_index(TEXT(0))))                                    \
    X(tuple_index, PyLong_FromLong(TERM(0)->slot))                                                 \
                                                                                                   \
    X(cast, expr_object(term_cast(TYPE(0), TERM(1))))                                              \
    X(saturating_cast, expr_object(term_saturating_cast(TYPE(0), TERM(1))))                        \
    X(reinterpret, expr_object(term_reinterpret(TYPE(0), TERM(1))))                                \
    X(extract_bits, expr_object(term_extract_bits(TYPE(0), TERM(1), TERM(2))))                     \
    X(concat_bits, expr_object(term_concat_bits(LIST(0))))                                         \
    X(select, expr_object(term_select(LIST(0))))                                                   \
    X(mux, expr_object(term_mux(TERM(0), LIST(1))))                                                \
    X(print, expr_object(term_print(NULL, MESSAGE(0))))                                            \
    X(print_when, expr_object(term_print(TERM(0), MESSAGE(1))))                                    \
    X(require, expr_object(term_require(TERM(0), TERM(1), MESSAGE(2))))                            \
    X(reduce, reduce(NUMBER(0), ARG(1), TERM(2), TEXT(3)))                                         \
    X(extend, func_object(extend(NUMBER(0), SOURCE(1), ARG(2), LIST(3))))                          \
                                                                                                   \
    X(rdom_name, text_object(RDOM(0)->name))                                                       \
    X(rdom_rank, PyLong_FromLong(RDOM(0)->axes.count))                                             \
    X(rdom_variable, new_reference(CLASS_RVAR, domain_variable(RDOM(0), NUMBER(1))))               \
    X(is_same_rdom, PyBool_FromLong(RDOM(0) == RDOM(1)))                                           \
    X(rvar_min, expr_object(domain_axis_of(TERM(0)).min))                                                 \
    X(rvar_extent, expr_object(domain_axis_of(TERM(0)).extent))                                           \
                                                                                                   \
    X(simple_call, simple_call(FUNC(0), ARG(1)))                                                   \
    X(call_elements, terms_object(CLASS_FUNC_TUPLE_ELEMENT_REF, source_call(SOURCE(0), LIST(1))))  \
    X(call_image, expr_object(source_call(&IMAGE(0)->object, LIST(1)).items[0]))                   \
    X(func_name, text_object(FUNC(0)->name))                                                       \
    X(func_place, text_object(FUNC(0)->place))                                                     \
    X(func_rank, PyLong_FromLong(rank_of(FUNC(0))))                                                \
    X(func_types, types_of(FUNC(0)))                                                               \
    X(stage_count, PyLong_FromLong(func_stage_count(FUNC(0))))                                         \
    X(output_buffers, output_buffers_of(FUNC(0)))                                                  \
    X(wrapper, func_object(source_in(SOURCE(0), to_funcs(ARG(1)))))                                \
    X(clone, func_object(func_clone_in(FUNC(0), to_funcs(ARG(1)))))                                \
                                                                                                   \
    X(update, stage_object(func_update(FUNC(0), NUMBER(1))))                                       \
    X(specialize, stage_object(stage_specialize(STAGE(0), TERM(1))))                               \
    X(split_sum, funcs_object(stage_split_sum(STAGE(0), NUMBERS(1))))                              \
    X(rfactor, func_object(stage_rfactor(STAGE(0), LOOPS(1), LOOPS(2))))                           \
    X(stage_name, text_object(stage_name(STAGE(0))))                                               \
    X(stage_index, PyLong_FromLong(STAGE(0)->index))                                               \
    X(stage_loops, text_object(stage_loop_names(STAGE(0))))                                        \
    X(stage_args, terms_object(CLASS_EXPR, STAGE(0)->args))                                        \
    X(stage_values, terms_object(CLASS_EXPR, STAGE(0)->values))                                    \
    X(stage_rdom, optional_object(CLASS_RDOM, STAGE(0)->domain))                                   \
    X(level_stage, PyLong_FromLong(SHARED(0)->level.func ? SHARED(0)->level.stage : -1))           \
                                                                                                   \
    X(parameter_name, text_object(PARAM(0)->name))                                                 \
    X(parameter_type, type_object(PARAM(0)->type))                                                 \
    X(range_min, expr_object(PARAM(0)->min))                                                       \
    X(range_max, expr_object(PARAM(0)->max))                                                       \
    X(image_rank, PyLong_FromLong(IMAGE(0)->rank))                                                 \
    X(host_alignment, PyLong_FromLong(IMAGE(0)->host_alignment))                                   \
    X(bound_image, bound_image(IMAGE(0)))                                                          \
    X(image_min, expr_object(buffer_field(IMAGE(0), OP_BUFFER_MIN, NUMBER(1))))                    \
    X(image_max, expr_object(buffer_max(IMAGE(0), NUMBER(1))))                                     \
    X(image_extent, expr_object(buffer_field(IMAGE(0), OP_BUFFER_EXTENT, NUMBER(1))))              \
    X(image_stride, expr_object(buffer_field(IMAGE(0), OP_BUFFER_STRIDE, NUMBER(1))))

DEFINE_PRIMITIVES(add_primitives)
// clang-format on
