#include "lang/requests.h"

#include "lang/func.h"
#include "lang/parameter.h"
#include "lang/typing.h"

// Watching a Func is not scheduling it.
void func_trace(Func *func, unsigned events) {
    func->requests.flags |= events;
    note_edit();
}

void image_trace_loads(Parameter *image) {
    image->is_traced = true;
    note_edit();
}

void func_add_trace_tag(Func *func, const char *tag) {
    PUSH(object_arena(func), func->requests.trace_tags, object_hold(func, term_string(tag)));
    note_edit();
}

void func_debug_to_file(Func *func, const char *path) {
    func->requests.debug_file = *path ? object_hold(func, term_string(path)) : NULL;
    note_edit();
}

static void schedule(Func *func, unsigned flags) {
    func->requests.flags |= flags;
    func->is_scheduled = true;
    note_edit();
}

void func_memoize(Func *func, Term *eviction_key) {
    if (eviction_key) {
        expect_operand(is_integer(eviction_key->type) && !eviction_key->mentions, "memoize",
                       "an integer eviction key that mentions only constants and Params",
                       eviction_key);
        eviction_key = term_cast(UINT(64), term_settled(eviction_key));
    }
    func->requests.eviction_key = object_hold(func, eviction_key);
    schedule(func, IS_MEMOIZED);
}

void func_async(Func *func) {
    schedule(func, IS_ASYNC);
}

void func_ring_buffer(Func *func, Term *size) {
    int64_t value = 1;
    term_fold_integer(size, &value);
    if (!is_integer(size->type) || size->mentions || value < 1 || value > INT32_MAX)
        fail(ERROR_SCHEDULE,
             "The ring_buffer of %s (%s) needs a positive integer that mentions only constants and "
             "Params, not %s.",
             func->name, func->place, term_brief(size));
    func->requests.ring_size = object_hold(func, term_cast(INT(32), term_settled(size)));
    schedule(func, 0);
}

void copy_requests(Func *clone, const Func *original) {
    clone->requests = original->requests;
    clone->requests.trace_tags = func_keep(clone, original->requests.trace_tags);
    clone->requests.debug_file = NULL;
}
