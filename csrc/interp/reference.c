// Evaluation on demand. Nothing here works out which region of a Func is needed: a value is
// computed when it is first asked for, and remembered.
//
// An update stands apart for each setting of its Vars, called a slice, since it reads and writes
// only points with those same coordinates. When any point of a slice is first asked for, the update
// runs over its whole RDom for that slice. A point that it did not write keeps the previous stage's
// value. The update's reads of its own Func take that same path, and so see its writes so far.
#include "interp/reference.h"

#include <inttypes.h>
#include <string.h>

#include "base/stack.h"
#include "interp/box.h"
#include "interp/reference_extern.h"
#include "interp/reference_sum.h"
#include "interp/sampling.h"
#include "interp/sparse.h"
#include "ir/evaluate.h"
#include "ir/print.h"
#include "lang/contextual.h"
#include "lang/sample.h"

typedef struct StageValues {
    SparseArray written;
    SparseArray started; // For an update: the slices, as points that are 0 where it has no Var.
    // Room for each of its stores at one site. Computing a stage never re-enters it.
    int choices;
    Bits *tuple;
    int32_t (*points)[MAX_DIMENSIONS];
} StageValues;

// Terms are shared, so each remembers its value at the site where it was last evaluated.
typedef struct Memo {
    uint64_t site;
    Bits value;
} Memo;

typedef struct Reference {
    const Snapshot *snapshot;
    const HlcArgument *arguments;
    const InterpreterHost *host;
    StageValues **stages; // For each Func, for each stage.
    Memo *memos;
    uint64_t site_count;
    bool has_warned;
} Reference;

// One setting of a definition's variables. Terms that mention only parameters need just the number.
typedef struct Site {
    uint64_t number;
    const Func *func;
    int stage;
    const int32_t *vars, *rvars;
    int choice; // Of each gather.
} Site;

static Bits evaluate(Reference *run, const Site *site, const Term *term);
static const Bits *value_at(Reference *run, const Func *func, int stage, const int32_t *point);

static Bits evaluate_alone(Reference *run, const Term *term) {
    return evaluate(run, &(Site){.number = ++run->site_count}, term);
}

static const HlcBuffer *buffer_of(const Reference *run, const Parameter *parameter) {
    return run->arguments[parameter->object.index].buffer;
}

static Bits var_value(const Site *site, const char *name) {
    ENSURE(site->func);
    const TermList *args = &site->func->stages.items[site->stage]->args;
    for (int d = 0; d < args->count; d++)
        if (args->items[d]->op == OP_VAR && strcmp(args->items[d]->text, name) == 0)
            return (Bits)site->vars[d];
    UNREACHABLE();
}

static void evaluate_point(Reference *run, const Site *site, Term *const *coordinates, int rank,
                           int32_t *point) {
    ENSURE(rank <= MAX_DIMENSIONS);
    for (int d = 0; d < rank; d++)
        point[d] = (int32_t)evaluate(run, site, coordinates[d]);
}

static Bits read_image(Reference *run, const Site *site, const Term *call, const int32_t *point) {
    const Parameter *image = call->parameter;
    const HlcBuffer *buffer = buffer_of(run, image);
    for (int d = 0; d < buffer->rank; d++) {
        int64_t min = buffer->dimensions[d].min, max = min + buffer->dimensions[d].extent - 1;
        if (point[d] >= min && point[d] <= max) continue;
        ENSURE(site->func);
        fail(
            ERROR_BOUNDS,
            "The input %s (%s) is read at %d in dimension %d by %s (%s), but it covers only "
            "%" PRId64 " to %" PRId64 ". Give a larger input, ask for a smaller output, or clamp "
            "the coordinates, as BoundaryConditions.repeat_edge does. Both arms of a select count.",
            image->name, image->place, point[d], d, site->func->name,
            site->func->stages.items[site->stage]->place, min, max);
    }
    return load_bits(call->type, address_in(buffer, call->type, point));
}

static Bits read_at(Reference *run, const Site *site, const Term *call, const int32_t *point) {
    if (call->op == OP_CALL_IMAGE) return read_image(run, site, call, point);
    int stage = call->func == site->func ? site->stage : call->func->stages.count - 1;
    return value_at(run, call->func, stage, point)[call->slot];
}

static Bits read_call(Reference *run, const Site *site, const Term *call) {
    int32_t point[MAX_DIMENSIONS] = {0};
    evaluate_point(run, site, call->args, call->count, point);
    return read_at(run, site, call, point);
}

typedef struct TexelReader {
    Reference *run;
    const Site *site;
    Sample sample;
    int32_t point[MAX_DIMENSIONS];
} TexelReader;

static Bits read_texel(const int32_t *point, void *data) {
    TexelReader *reader = data;
    memcpy(reader->point, point, sizeof *point * (size_t)reader->sample.axis_count);
    return read_at(reader->run, reader->site, reader->sample.texel, reader->point);
}

static Bits read_sample(Reference *run, const Site *site, const Term *term) {
    TexelReader reader = {run, site, sample_of(term), {0}};
    const Sample *sample = &reader.sample;
    int count = sample->axis_count;
    Sampling sampling = {sampler_from(evaluate(run, site, sample->sampler)),
                         sample->texel->type,
                         term->type,
                         sample->is_unorm,
                         evaluate(run, site, sample->border),
                         count,
                         .read = read_texel,
                         .data = &reader};
    for (int d = 0; d < count; d++) {
        Bits coordinate = evaluate(run, site, sample->axes[d].coordinate);
        sampling.axes[d].coordinate = (float)bits_to_double(FLOAT(32), coordinate);
        sampling.axes[d].min = (int32_t)evaluate(run, site, sample->axes[d].min);
        sampling.axes[d].extent = (int32_t)evaluate(run, site, sample->axes[d].extent);
    }
    evaluate_point(run, site, sample->texel->args + count, sample->texel->count - count,
                   reader.point + count);
    bool strays = false;
    Bits value = evaluate_sample(&sampling, &strays);
    ENSURE(site->func);
    if (strays && !run->has_warned && run->host->warn)
        run->host->warn(stray_sample_warning(sample, site->func->stages.items[site->stage]),
                        run->host->data);
    run->has_warned |= strays;
    return value;
}

static const char *join_parts(Reference *run, const Site *site, Term *const *parts, int count,
                              const char *(*format)(Arena *, Type, Bits)) {
    Text text = {.arena = scratch_arena()};
    for (int i = 0; i < count; i++) {
        const Term *part = parts[i];
        text_print(&text, "%s",
                   part->op == OP_STRING
                       ? part->text
                       : format(text.arena, part->type, evaluate(run, site, part)));
    }
    return text_string(&text);
}

static Bits report(Reference *run, const Site *site, const Term *term) {
    for (int i = 0; i < term->count; i++)
        evaluate(run, site, term->args[i]);
    bool holds = evaluate(run, site, term->args[1]);
    if (term->op == OP_PRINT && holds && run->host->print) {
        const char *line = join_parts(run, site, term->args + 2, term->count - 2, printed_text);
        run->host->print(line, run->host->data);
    }
    if (term->op == OP_REQUIRE && !holds)
        fail(ERROR_PARAM, "A requirement in %s failed: %s",
             site->func ? site->func->name : "a bound",
             join_parts(run, site, term->args + 2, term->count - 2, value_text));
    return evaluate(run, site, term->args[0]);
}

static Bits shape_value(const Reference *run, const Term *term) {
    HlcDimension dimension = buffer_of(run, term->parameter)->dimensions[term->slot];
    if (term->op == OP_BUFFER_STRIDE) return wrap_bits(term->type, (Bits)dimension.stride);
    return (Bits)(term->op == OP_BUFFER_MIN ? dimension.min : dimension.extent);
}

static Bits compute(Reference *run, const Site *site, const Term *term) {
    switch (term->op) {
    case OP_STRING:
    case OP_UNDEF: return 0;
    case OP_MEMOIZE_TAG: return evaluate(run, site, term->args[0]);
    case OP_GATHER:
        return evaluate(run, site,
                        term->args[site->choice < term->count ? site->choice : term->count - 1]);
    case OP_VAR: return var_value(site, term->text);
    case OP_RVAR: ENSURE(site->rvars); return (Bits)site->rvars[term->slot];
    case OP_PARAM: return run->arguments[term->parameter->object.index].scalar;
    case OP_BUFFER_MIN:
    case OP_BUFFER_EXTENT:
    case OP_BUFFER_STRIDE: return shape_value(run, term);
    case OP_CALL_FUNC:
    case OP_CALL_IMAGE: return read_call(run, site, term);
    case OP_SAMPLE: return read_sample(run, site, term);
    case OP_PRINT:
    case OP_REQUIRE: return report(run, site, term);
    default: break;
    }
    Bits operands[3];
    ENSURE(op_is(term->op, OP_IS_PURE) && term->count <= COUNT_OF(operands));
    for (int i = 0; i < term->count; i++)
        operands[i] = evaluate(run, site, term->args[i]);
    return evaluate_op(term->op, term->type, term->args[0]->type, operands);
}

static Bits evaluate(Reference *run, const Site *site, const Term *term) {
    if (term->op == OP_CONST) return term->bits;
    Memo *memo = &run->memos[term->object.index];
    if (memo->site == site->number) return memo->value;
    take_step();
    Bits value = compute(run, site, term);
    *memo = (Memo){site->number, value};
    return value;
}

// Each `where` guards those after it, as nested ifs would.
static bool passes(Reference *run, const Site *site, const Term *predicate) {
    if (predicate->op != OP_AND) return evaluate(run, site, predicate);
    Memo *memo = &run->memos[predicate->object.index];
    if (memo->site != site->number) {
        take_step();
        bool holds = passes(run, site, predicate->args[0]) && passes(run, site, predicate->args[1]);
        *memo = (Memo){site->number, holds};
    }
    return memo->value;
}

// An undefined point of an output keeps what its buffer holds. Anywhere else it is 0.
static Bits stored_value(Reference *run, const Site *site, const Term *value, int slot) {
    if (site->stage > 0 || !may_be_undefined(value) || !site->func->output_buffers.count)
        return evaluate(run, site, value);
    Bits computed = evaluate(run, site, value);
    if (value->op == OP_SELECT && evaluate(run, site, value->args[0])) return computed;
    const HlcBuffer *buffer = buffer_of(run, site->func->output_buffers.items[slot]);
    for (int d = 0; d < buffer->rank; d++)
        if (!spans(buffer->dimensions[d], site->vars[d])) return computed;
    return load_bits(value->type, address_in(buffer, value->type, site->vars));
}

// Carries out a definition once. Returns what it stored, if anything.
static const Bits *perform(Reference *run, Site site) {
    const Stage *stage = site.func->stages.items[site.stage];
    StageValues *values = &run->stages[site.func->object.index][site.stage];
    site.number = ++run->site_count;
    take_step();
    if (stage->predicate && !passes(run, &site, stage->predicate)) return NULL;
    Bits *tuple = values->tuple;
    for (; site.choice < values->choices; site.choice++, site.number = ++run->site_count) {
        evaluate_point(run, &site, stage->args.items, stage->args.count,
                       values->points[site.choice]);
        for (int slot = 0; slot < stage->values.count; slot++)
            *tuple++ = stored_value(run, &site, stage->values.items[slot], slot);
    }
    const Bits *stored = NULL;
    tuple = values->tuple;
    for (int choice = 0; choice < values->choices; choice++, tuple += stage->values.count)
        stored = sparse_put(&values->written, values->points[choice], tuple);
    return stored;
}

static Bits evaluate_for_extern(const ExternEvaluator *self, const Term *term,
                                const int32_t *point) {
    Reference *run = self->run;
    return evaluate(run, &(Site){++run->site_count, self->func, .vars = point}, term);
}

static Bits read_for_extern(const ExternEvaluator *self, const Term *call, const int32_t *at) {
    take_step();
    return read_at(self->run, &(Site){.func = self->func}, call, at);
}

static const Bits *perform_extern(Reference *run, const Func *func, const int32_t *point) {
    SparseArray *written = &run->stages[func->object.index][0].written;
    evaluate_extern(&(ExternEvaluator){func, run->arguments, run->host, run, evaluate_for_extern,
                                       read_for_extern},
                    point, written);
    return sparse_get(written, point);
}

typedef struct Summand {
    Reference *run;
    Site site;
} Summand;

static bool read_summand(const int32_t *point, Bits *term, void *data) {
    Reference *run = ((Summand *)data)->run;
    Site site = ((Summand *)data)->site;
    const Stage *stage = site.func->stages.items[site.stage];
    site.number = ++run->site_count;
    site.rvars = point;
    take_step();
    if (stage->predicate && !passes(run, &site, stage->predicate)) return false;
    *term = evaluate(run, &site, stage->values.items[0]->args[1]);
    return true;
}

static void run_slice(Reference *run, const Func *func, int stage, const int32_t *slice) {
    const Domain *domain = func->stages.items[stage]->domain;
    int rank = domain ? domain->axes.count : 0;
    HlcDimension box[MAX_DIMENSIONS];
    ENSURE(rank <= MAX_DIMENSIONS);
    for (int d = 0; d < rank; d++) {
        const DomainAxis *axis = &domain->axes.items[d];
        box[d].min = (int32_t)evaluate_alone(run, axis->min);
        box[d].extent = (int32_t)evaluate_alone(run, axis->extent);
        if ((int64_t)box[d].min + box[d].extent - 1 > INT32_MAX)
            fail(ERROR_BOUNDS,
                 "The RVar %s in %s (%s) starts at %d and has extent %d, so it "
                 "overflows int32. Use a smaller domain.",
                 axis->name, func->name, func->stages.items[stage]->place, box[d].min,
                 box[d].extent);
    }
    if (func->stages.items[stage]->is_tiled_sum) {
        Summand summand = {run, {.func = func, .stage = stage, .vars = slice}};
        Bits total = evaluate_sum(func->types.items[0], box, rank, read_summand, &summand);
        sparse_put(&run->stages[func->object.index][stage].written, slice, &total);
        return;
    }
    int32_t rvars[MAX_DIMENSIONS];
    FOR_EACH_POINT (rvars, box, rank)
        perform(run, (Site){.func = func, .stage = stage, .vars = slice, .rvars = rvars});
}

static const Bits *value_at(Reference *run, const Func *func, int stage, const int32_t *point) {
    StageValues *stages = run->stages[func->object.index];
    for (; stage > 0; stage--) {
        int32_t slice[MAX_DIMENSIONS];
        for (int d = 0; d < func->rank; d++)
            slice[d] = func->stages.items[stage]->args.items[d]->op == OP_VAR ? point[d] : 0;
        if (!sparse_get(&stages[stage].started, slice)) {
            sparse_put(&stages[stage].started, slice, stages[stage].tuple);
            run_slice(run, func, stage, slice);
        }
        const Bits *updated = sparse_get(&stages[stage].written, point);
        if (updated) return updated;
    }
    const Bits *known = sparse_get(&stages[0].written, point);
    if (!known && func_is_extern(func)) return perform_extern(run, func, point);
    return known ? known : perform(run, (Site){.func = func, .vars = point});
}

static void check_requirements(Reference *run) {
    FOR_EACH (requirement, run->snapshot->requirements) {
        if (evaluate_alone(run, requirement->condition)) continue;
        fail(ERROR_PARAM, "The requirement added at %s failed: %s", requirement->place,
             join_parts(run, &(Site){.number = ++run->site_count}, requirement->parts.items,
                        requirement->parts.count, value_text));
    }
}

static void check_limit(Reference *run, const Parameter *param, bool is_max, RangeFault *fault) {
    const Term *limit = is_max ? param->max : param->min;
    if (!limit) return;
    Bits value = run->arguments[param->object.index].scalar;
    Bits ordered[2] = {is_max ? value : limit->bits, is_max ? limit->bits : value};
    if (evaluate_op(OP_LE, BOOL, param->type, ordered)) return;
    *fault = (RangeFault){param->object.index, value, limit->bits};
    fail(ERROR_PARAM,
         "The Param %s (%s) is %s, but must be at %s %s. Give a value in its range, or widen the "
         "range with set_range.",
         param->name, param->place, value_text(scratch_arena(), param->type, value),
         is_max ? "most" : "least", value_text(scratch_arena(), param->type, limit->bits));
}

static void check_constraint(Reference *run, const Parameter *image, int dimension,
                             const char *field, int64_t given, const Term *constraint) {
    int64_t wanted = constraint ? (int64_t)evaluate_alone(run, constraint) : given;
    if (given == wanted) return;
    fail(ERROR_BOUNDS,
         "The buffer for %s (%s) has %s %" PRId64 " in dimension %d, but set_%s asks for %" PRId64
         ". Give a buffer that meets the constraint, or remove it.",
         image->name, image->place, field, given, dimension, field, wanted);
}

static void check_buffer(Reference *run, const Parameter *image) {
    const HlcBuffer *buffer = buffer_of(run, image);
    for (int d = 0; d < image->rank; d++) {
        HlcDimension given = buffer->dimensions[d];
        const Constraint *wanted = &image->constraints[d];
        if ((int64_t)given.min + given.extent - 1 > INT32_MAX)
            fail(ERROR_BOUNDS, "The coordinates of %s (%s) overflow int32 in dimension %d.",
                 image->name, image->place, d);
        check_constraint(run, image, d, "min", given.min, wanted->min);
        check_constraint(run, image, d, "extent", given.extent, wanted->extent);
        if (given.extent > 1)
            check_constraint(run, image, d, "stride", given.stride, wanted->stride);
    }
    if (image->host_alignment && (uintptr_t)buffer->host % (unsigned)image->host_alignment)
        fail(ERROR_BOUNDS,
             "The buffer for %s (%s) is not aligned to %d bytes, as "
             "set_host_alignment asks.",
             image->name, image->place, image->host_alignment);
}

static bool has_work(const Reference *run) {
    int32_t point[MAX_DIMENSIONS];
    for (int i = run->snapshot->input_count; i < run->snapshot->parameters.count; i++)
        if (begin_box(point, run->arguments[i].buffer->dimensions, run->arguments[i].buffer->rank))
            return true;
    return false;
}

static void realize(Reference *run, const Func *func, int slot, bool writes) {
    const HlcBuffer *buffer = buffer_of(run, func->output_buffers.items[slot]);
    Type type = func->types.items[slot];
    int32_t point[MAX_DIMENSIONS] = {0};
    FOR_EACH_POINT (point, buffer->dimensions, buffer->rank) {
        take_step();
        Bits value = value_at(run, func, func->stages.count - 1, point)[slot];
        if (writes) store_bits(type, address_in(buffer, type, point), value);
    }
}

static StageValues *no_values(const Func *func) {
    StageValues *stages = NEW_ARRAY(scratch_arena(), StageValues, func->stages.count);
    for (int i = 0; i < func->stages.count; i++) {
        int choices = count_choices(func->stages.items[i]);
        stages[i] = (StageValues){sparse_new(func->rank, func->types.count),
                                  sparse_new(func->rank, 0), .choices = choices};
        stages[i].tuple = NEW_ARRAY(scratch_arena(), Bits, (size_t)choices * func->types.count);
        stages[i].points = arena_allocate(scratch_arena(), choices * sizeof *stages[i].points);
    }
    return stages;
}

void run_reference(const Snapshot *snapshot, const HlcArgument *arguments,
                   const InterpreterHost *host, RangeFault *fault) {
    *fault = (RangeFault){.parameter = -1};
    Reference run = {.snapshot = snapshot, .arguments = arguments, .host = host};
    run.memos = NEW_ARRAY(scratch_arena(), Memo, snapshot->term_count);
    run.stages = NEW_ARRAY(scratch_arena(), StageValues *, snapshot->funcs.count);
    for (int i = 0; i < snapshot->funcs.count; i++)
        run.stages[i] = no_values(snapshot->funcs.items[i]);

    check_requirements(&run);
    FOR_EACH (parameter, snapshot->parameters) {
        check_limit(&run, *parameter, false, fault);
        check_limit(&run, *parameter, true, fault);
    }
    if (!has_work(&run)) return;
    FOR_EACH (parameter, snapshot->parameters)
        if ((*parameter)->is_buffer) check_buffer(&run, *parameter);

    for (int writes = 0; writes <= 1; writes++)
        FOR_EACH (output, snapshot->outputs)
            for (int slot = 0; slot < (*output)->types.count; slot++)
                realize(&run, *output, slot, writes);
}
