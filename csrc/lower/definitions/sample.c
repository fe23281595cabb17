// Samples: a read at float coordinates becomes a weighted sum of reads at whole ones.
//
//   sample(f, u)   becomes   (1 - a) * f[clamp(i)] + a * f[clamp(i + 1)],   where i + a = u - 0.5
//
// Every tap ends in a clamp to the source's bounds, which alone keeps it safe. The steps before
// that are spelled so that interval analysis loses nothing on the way, and a tile of an affine warp
// asks only for the texels that it blends. Samples that differ only in their channel share all but
// the reads and the sum, as any equal expressions do.
#include "lower/definitions/sample.h"

#include <math.h>

#include "arith/build.h"
#include "lower/definitions/coordinates.h"
#include "lower/definitions/translate.h"
#include "lower/gpu/textures.h"
#include "lower/messages.h"

// The greatest float that is an int32.
static const double LAST_INT32 = 0x1p31 - 128;

typedef struct Expansion {
    Lowering *lw;
    const SampleOperands *operands;
    Sampler sampler;
    Type type;
} Expansion;

// One texel, along one axis or several.
typedef struct Tap {
    Expr coordinate, is_inside, weight;
} Tap;

static Expr operate(const Expansion *self, Op op, Expr a, Expr b) {
    Expr e = binary(op, a, b);
    return self->operands->is_strict && e->op == op ? unary(OP_STRICT, e) : e;
}

static Expr operate_with(const Expansion *self, Op op, Expr a, double b) {
    return operate(self, op, a, float_like(a, b));
}

// Coordinates.

// Intervals can decide an ordering, though not `s == s`.
static Expr positioned(Sampler sampler, Expr s) {
    Expr infinity = float_like(s, INFINITY);
    Expr has_position = repeats(sampler) ? less(unary(OP_ABS, s), infinity) : at_most(s, infinity);
    return choose(has_position, s, float_like(s, 0));
}

// A normalized coordinate, in texels.
static Expr scaled(const Expansion *self, Expr s, Expr size) {
    if (self->sampler.addressing == ADDRESS_REPEAT)
        s = operate(self, OP_SUB, s, unary(OP_FLOOR, s));
    if (self->sampler.addressing == ADDRESS_MIRRORED_REPEAT) {
        Expr turns = unary(OP_ROUND, operate_with(self, OP_MUL, s, 0.5));
        s = operate(self, OP_SUB, s, operate_with(self, OP_MUL, turns, 2));
        s = maximum(unary(OP_NEG, s), s);
    }
    return operate(self, OP_MUL, s, cast(FLOAT(32), size));
}

// A float so far from `edge`, on the side of `direction`, that no tap around it is inside.
static Expr beyond(Expr edge, int direction) {
    Expr value = cast(FLOAT(32), edge);
    Expr rounding = mul(unary(OP_ABS, value), float_like(value, 0x1p-20));
    Expr margin = unary(OP_FLOOR, add(rounding, float_like(value, MAX_TAPS)));
    return clamp(direction > 0 ? add(value, margin) : sub(value, margin),
                 float_like(value, -0x1p31), float_like(value, LAST_INT32));
}

static Expr limited_index(Expr whole, Expr least, Expr greatest) {
    return cast(INDEX, cast(INT(32), clamp(whole, least, greatest)));
}

// The texel that the whole number names, counted from the min. In the repeating modes it is within
// a period, or a few texels of one.
static Expr index_of(const Expansion *self, Expr whole, Expr min, Expr size) {
    Sampler sampler = self->sampler;
    Expr origin = sampler.is_normalized ? int_like(min, 0) : min;
    if (sampler.is_normalized || !repeats(sampler))
        return sub(limited_index(whole, beyond(origin, -1), beyond(add(origin, size), 1)), origin);
    Expr index = sub(limited_index(whole, float_like(whole, -FARTHEST_REPEAT),
                                   float_like(whole, FARTHEST_REPEAT)),
                     origin);
    Expr period = times(size, sampler.addressing == ADDRESS_REPEAT ? 1 : 2);
    // Unlike a remainder, this has narrow bounds while the index stays within one period.
    return sub(index, mul(divide(index, period), period));
}

// Brings back an index that is less than a period outside.
static Expr wrapped(Sampler sampler, Expr index, Expr size) {
    if (sampler.addressing == ADDRESS_REPEAT) {
        Expr is_before = less(index, int_like(index, 0)), is_after = at_most(size, index);
        return add(index, mul(sub(cast(INDEX, is_before), cast(INDEX, is_after)), size));
    }
    // One texel past an edge, its mirror image is the edge itself.
    bool stays_near = sampler.is_normalized && sampler.filtering != FILTER_CUBIC;
    if (sampler.addressing != ADDRESS_MIRRORED_REPEAT || stays_near) return index;
    index = minimum(index, sub(plus(times(size, 2), -1), index));
    return maximum(index, sub(int_like(index, -1), index));
}

// Weights.

static Expr cubic_weight(const Expansion *self, int tap, Expr a) {
    Expr weight = float_like(a, catmull_rom[tap][0]);
    for (int i = 1; i < 4; i++) {
        double coefficient = catmull_rom[tap][i];
        weight = operate(self, OP_MUL, weight, a);
        if (coefficient != 0) weight = operate_with(self, OP_ADD, weight, coefficient);
    }
    return weight;
}

static Expr weight_of(const Expansion *self, int tap, Expr fraction) {
    if (self->sampler.filtering == FILTER_NEAREST) return float_like(fraction, 1);
    Expr a = cast(self->type, fraction);
    if (self->sampler.filtering == FILTER_CUBIC) return cubic_weight(self, tap, a);
    return tap ? a : operate(self, OP_SUB, float_like(a, 1), a);
}

static Axis bounds_of(const Expansion *self, int d) {
    const SampledAxis *axis = &self->operands->terms.axes[d];
    Expr min = translate_index(self->lw, axis->min);
    return (Axis){min,
                  .extent = maximum(translate_index(self->lw, axis->extent), int_like(min, 1))};
}

static void find_taps(const Expansion *self, int d, Tap *taps) {
    Sampler sampler = self->sampler;
    Axis bounds = bounds_of(self, d);
    Expr min = bounds.min, size = bounds.extent, zero = int_like(min, 0);
    Expr u = positioned(sampler, self->operands->coordinates[d]);
    if (sampler.is_normalized) u = scaled(self, u, size);
    if (sampler.filtering != FILTER_NEAREST) u = operate_with(self, OP_SUB, u, 0.5);
    Expr whole = unary(OP_FLOOR, u), first = index_of(self, whole, min, size);
    // Infinity less itself is NaN, which `max` drops.
    Expr fraction = maximum(operate(self, OP_SUB, u, whole), float_like(u, 0));
    for (int k = 0; k < tap_count(sampler); k++) {
        Expr index = wrapped(sampler, plus(first, first_tap(sampler) + k), size);
        Expr last = plus(size, -1), inside = clamp(index, zero, last);
        // A clamp that is proved needless is dropped, and intervals may not find the proof again.
        if (repeats(sampler)) inside = promise(inside, zero, last);
        // PoCL 3.1 aborts on the equality in three dimensions, where the processor has AVX-512.
        Expr is_inside = target_has(self->lw->options->target, FEATURE_OPENCL)
                             ? both(at_most(zero, index), at_most(index, last))
                             : equal(inside, index);
        taps[k] = (Tap){add(min, inside), is_inside, weight_of(self, k, fraction)};
    }
}

// Texels.

static Expr converted(const Expansion *self, Expr texel) {
    Expr value = cast(self->type, texel);
    if (!self->operands->terms.is_unorm) return value;
    Expr greatest = cast(self->type, constant(texel->graph, texel->type, type_max(texel->type)));
    value = operate(self, OP_DIV, value, greatest);
    return is_signed(texel->type) ? maximum(value, float_like(value, -1)) : value;
}

// The texel with this number, counting along the first axis fastest, times its weight.
static Expr weighted_texel(const Expansion *self, Tap (*taps)[MAX_TAPS], int number) {
    const SampleOperands *operands = self->operands;
    Expr point[MAX_DIMENSIONS], weight = NULL, is_inside = bool_constant(self->lw->graph, true);
    for (int d = 0; d < operands->terms.texel->count; d++)
        point[d] = operands->coordinates[d];
    for (int d = 0; d < operands->terms.axis_count; d++, number /= tap_count(self->sampler)) {
        const Tap *tap = &taps[d][number % tap_count(self->sampler)];
        point[d] = cast(INT(32), tap->coordinate);
        weight = weight ? operate(self, OP_MUL, weight, tap->weight) : tap->weight;
        is_inside = both(is_inside, tap->is_inside);
    }
    Expr value = converted(self, translate_read(self->lw, operands->terms.texel, point));
    if (self->sampler.addressing == ADDRESS_CLAMP)
        value = choose(is_inside, value, operands->border);
    return self->sampler.filtering == FILTER_NEAREST ? value : operate(self, OP_MUL, weight, value);
}

static Expr warned_of_strays(const Expansion *self, Tap (*taps)[MAX_TAPS], Expr value) {
    const Sample *sample = &self->operands->terms;
    Expr strays = bool_constant(value->graph, false);
    for (int d = 0; d < sample->axis_count; d++)
        for (const Tap *tap = taps[d]; tap < taps[d] + tap_count(self->sampler); tap++) {
            Expr counts = binary(OP_NE, tap->weight, float_like(tap->weight, 0));
            strays = either(strays, both(invert(tap->is_inside), counts));
        }
    Check check = new_check(self->lw, strays, ERROR_NONE, "%s",
                            stray_sample_warning(sample, self->operands->reader));
    check.message.is_warning = true;
    return report_if(self->lw, check, value);
}

// Drivers go wrong at coordinates that do not fit their integers.
static Expr hardware_coordinate(const Expansion *self, int d) {
    Axis bounds = bounds_of(self, d);
    Expr s = positioned(self->sampler, self->operands->coordinates[d]);
    if (!self->sampler.is_normalized) s = sub(s, cast(s->type, bounds.min));
    double limit = !self->sampler.is_normalized || repeats(self->sampler) ? 0x1p24 : 2;
    return clamp(s, float_like(s, -limit), float_like(s, limit));
}

static Expr extreme_texel(const Expansion *self, bool is_last) {
    const Sample *sample = &self->operands->terms;
    Expr point[MAX_DIMENSIONS];
    for (int d = 0; d < sample->texel->count; d++)
        point[d] = self->operands->coordinates[d];
    for (int d = 0; d < sample->axis_count; d++) {
        Axis bounds = bounds_of(self, d);
        point[d] = cast(INT(32), is_last ? plus(add(bounds.min, bounds.extent), -1) : bounds.min);
    }
    return translate_read(self->lw, sample->texel, point);
}

static Expr or_in_hardware(const Expansion *self, Expr in_software) {
    const Sample *terms = &self->operands->terms;
    const Term *texel = terms->texel;
    Array *source = texel->op == OP_CALL_FUNC ? &self->lw->funcs[texel->func->object.index]
                                              : &self->lw->images[texel->parameter->object.index];
    HardwareSample sample = {self->sampler,
                             terms->is_unorm,
                             in_software,
                             source,
                             extreme_texel(self, false),
                             extreme_texel(self, true),
                             .axis_count = terms->axis_count};
    for (int d = 0; d < terms->axis_count; d++)
        sample.coordinates[d] = hardware_coordinate(self, d);
    return hold_both_ways(&sample);
}

static Sampler sampler_for(const Lowering *lw, const Term *term) {
    if (term->op == OP_CONST) return sampler_from(term->bits);
    const LowerOptions *options = lw->options;
    if (options->samplers) return sampler_from(options->samplers[term->parameter->object.index]);
    if (!options->bounds_only)
        fail(ERROR_HALIDE,
             "Code is compiled for one Sampler at a time, and here the SamplerParam %s (%s) has "
             "none. Sample with a Sampler instead.",
             term->parameter->name, term->parameter->place);
    return (Sampler){.addressing = ADDRESS_CLAMP_TO_EDGE, .filtering = FILTER_LINEAR};
}

Expr expand_sample(Lowering *lw, const SampleOperands *sample) {
    Expansion self = {lw, sample, sampler_for(lw, sample->terms.sampler), sample->border->type};
    Tap taps[MAX_SAMPLED_AXES][MAX_TAPS];
    int count = 1;
    for (int d = 0; d < sample->terms.axis_count; d++, count *= tap_count(self.sampler))
        find_taps(&self, d, taps[d]);
    Expr sum = weighted_texel(&self, taps, 0);
    for (int number = 1; number < count; number++)
        sum = operate(&self, OP_ADD, sum, weighted_texel(&self, taps, number));
    bool is_simulated = target_has(lw->options->target, FEATURE_SIMULATOR);
    if (is_simulated && self.sampler.addressing == ADDRESS_NONE)
        sum = warned_of_strays(&self, taps, sum);
    bool has_device = is_simulated || target_has_device(lw->options->target);
    return has_device && self.sampler.is_hardware ? or_in_hardware(&self, sum) : sum;
}
