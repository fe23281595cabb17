// Builds a pipeline that uses every part of the encoding, for test_encoding.py to ask about.
//
//   key NAME CONSTANT   prints the key and the encoding of the pipeline with those names and
//   constant damage              decodes damaged copies, and prints how many were accepted and
//   refused
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "lang/boundary.h"
#include "lang/domain.h"
#include "lang/func.h"
#include "lang/operators.h"
#include "lang/parameter.h"
#include "lang/pipeline.h"
#include "lang/schedule.h"

static const char *prefix = "a";
static int addend = 3;
static Snapshot *snapshot;

static const char *named(const char *suffix) {
    return arena_print(scratch_arena(), "%s_%s", prefix, suffix);
}

static void locate(char *place, size_t capacity) {
    static int line;
    (void)snprintf(place, capacity, "%s.py:%d", prefix, line++ / (int)strlen(prefix));
}

static Term *call(void *source, TermList args) {
    return source_call(source, args).items[0];
}

static void schedule(Func *out, Func *partial, Parameter *image, Term *is_small) {
    LoopName x = {named("x"), false}, y = {named("y"), false}, inner = {named("xi"), false};
    Stage *stage = func_first_stage(out);
    stage_split(stage, x, x, inner, literal_int(8), TAIL_GUARD_WITH_IF);
    stage_set_loop_kind(stage, inner, LOOP_VECTORIZED, NULL, TAIL_AUTO);
    stage_prefetch(stage, &image->object, y, y, literal_int(2), PREFETCH_CLAMP);
    stage_fuse(stage_specialize(stage, is_small), x, y, y);
    stage_specialize_fail(stage, "too large");
    func_bound(out, y.name, literal_int(0), literal_int(4));
    func_compute_at(partial, (LoopLevel){LEVEL_LOOP, out, y.name, -1, NULL});
    func_store_at(partial, (LoopLevel){LEVEL_LOOP, func_new(named("absent")), y.name, 0, NULL});
    func_compute_at(source_in(&image->object, (FuncList){0}), (LoopLevel){.kind = LEVEL_ROOT});
}

static void build(void *unused) {
    (void)unused;
    Term *x = term_var(named("x")), *y = term_var(named("y"));
    Parameter *image = parameter_new_buffer(UINT(8), 2, named("image"));
    Parameter *size = parameter_new_scalar(INT(32), named("size"));
    parameter_set_range(size, literal_int(1), literal_int(9));
    parameter_set(size, literal_int((int64_t)strlen(prefix)));
    buffer_constrain(image, OP_BUFFER_STRIDE, 1, buffer_field(image, OP_BUFFER_EXTENT, 0));
    Func *edge = boundary_condition(BOUNDARY_MIRROR_IMAGE, &image->object, NULL, (TermList){0});

    Domain *domain = domain_new(TERMS(literal_int(0), parameter_term(size)), named("r"));
    Term *r = domain_variable(domain, 0);
    domain_where(domain, term_operate(OPERATOR_NOT_EQUAL, r, literal_int(addend)));
    Func *total = func_new(named("total")), *out = func_new(named("out"));
    Term *sample = term_cast(FLOAT(32), call(edge, TERMS(term_operate(OPERATOR_ADD, x, r), y)));
    Stage *update = func_accumulate(total, TERMS(x, y), OP_ADD, TERMS(sample));
    LoopName whole = {domain->axes.items[0].name, true}, inner = {named("ri"), true};
    LoopName lane = {named("u"), false};
    stage_split(update, whole, whole, inner, literal_int(4), TAIL_AUTO);
    Func *partial = stage_rfactor(update, (LoopNames){&inner, 1, 0}, (LoopNames){&lane, 1, 0});

    Term *root = function_apply(function_named("sqrt"), TERMS(call(total, TERMS(x, y))));
    func_define(out, TERMS(x, y), TERMS(term_print(NULL, TERMS(root, term_string("at"), x)), y));
    Term *is_small = term_operate(OPERATOR_LESS, parameter_term(size), literal_int(5));
    schedule(out, partial, image, is_small);
    Pipeline *pipeline = pipeline_new((FuncList){&out, 1, 0});
    pipeline_add_requirement(pipeline, is_small, TERMS(term_string("size"), parameter_term(size)));
    ParameterList originals;
    snapshot = snapshot_take(pipeline, NULL, &originals);
}

static void decode(void *text) {
    snapshot_free(snapshot_decode((const uint8_t *)((Text *)text)->bytes, ((Text *)text)->length));
}

// Counts by the kind of error. The copy has just its size, so that a read past it is seen.
static void try_damaged(size_t size, size_t at, int byte, int *counts) {
    Text copy = {.bytes = memcpy(malloc(size), snapshot->encoding, size), .length = size};
    if (at < size) copy.bytes[at] = (char)byte;
    Error error;
    attempt(decode, &copy, &error);
    counts[error.kind]++;
    free(copy.bytes);
}

static void damage(void) {
    int cut[ERROR_HOST + 1] = {0}, changed[ERROR_HOST + 1] = {0};
    size_t size = snapshot->encoding_size;
    for (size_t at = 0; at < size; at++) {
        int old = snapshot->encoding[at], bytes[] = {0, 1, old + 1, old - 1, 0x7F, 0xFF};
        if (at) try_damaged(at, size, 0, cut);
        for (int i = 0; i < COUNT_OF(bytes); i++)
            try_damaged(size, at, bytes[i], changed);
    }
    printf("%zu %d %d %d\n", size, cut[ERROR_HALIDE], changed[ERROR_NONE], changed[ERROR_HALIDE]);
}

static void print_hex(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        printf("%02x", bytes[i]);
    printf("\n");
}

int main(int count, char **args) {
    if (count == 4) {
        prefix = args[2];
        addend = (int)strtol(args[3], NULL, 10);
    }
    set_place_finder(locate);
    Error error;
    if (!attempt(build, NULL, &error)) return fprintf(stderr, "%s\n", error.message);
    collect_cycles();
    if (count == 4) {
        print_hex(snapshot->key, sizeof snapshot->key);
        print_hex(snapshot->encoding, snapshot->encoding_size);
    } else {
        damage();
    }
    snapshot_free(snapshot);
    return live_object_count() != 0;
}
