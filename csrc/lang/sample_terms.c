// A sample in ordinary terms, for whatever must see inside one before it is lowered.
#include <math.h>

#include "lang/func.h"
#include "lang/sample.h"
#include "lang/typing.h"

typedef struct Tap {
    Term *coordinate, *is_inside, *weight;
} Tap;

static Term *with_real(Op op, Term *a, double b) {
    return term_binary(op, a, term_real(a->type, b));
}

static Term *in_texels(Sampler sampler, Term *s, Term *size) {
    Term *has_position =
        repeats(sampler) ? with_real(OP_LT, term_abs(s), INFINITY) : term_binary(OP_EQ, s, s);
    s = term_choice(has_position, s, term_real(s->type, 0));
    if (!sampler.is_normalized) return s;
    if (sampler.addressing == ADDRESS_REPEAT) s = term_binary(OP_SUB, s, term_unary(OP_FLOOR, s));
    if (sampler.addressing == ADDRESS_MIRRORED_REPEAT) {
        Term *turns = term_unary(OP_ROUND, with_real(OP_MUL, s, 0.5));
        s = term_abs(term_binary(OP_SUB, s, with_real(OP_MUL, turns, 2)));
    }
    return term_binary(OP_MUL, s, term_cast(s->type, size));
}

// In int64, where nothing overflows.
static Term *addressed(Addressing addressing, Term *index, Term *size) {
    if (addressing == ADDRESS_REPEAT) return term_binary(OP_MOD, index, size);
    if (addressing != ADDRESS_MIRRORED_REPEAT) return index;
    Term *period = term_binary_with(OP_MUL, size, 2), *phase = term_binary(OP_MOD, index, period);
    return term_binary(OP_MIN, phase,
                       term_binary(OP_SUB, term_binary_with(OP_SUB, period, 1), phase));
}

static Term *weight_of(Filtering filtering, int tap, Term *a) {
    if (filtering == FILTER_LINEAR) return tap ? a : term_binary(OP_SUB, term_real(a->type, 1), a);
    Term *weight = term_real(a->type, catmull_rom[tap][0]);
    for (int i = 1; i < 4; i++) {
        weight = term_binary(OP_MUL, weight, a);
        if (catmull_rom[tap][i] != 0) weight = with_real(OP_ADD, weight, catmull_rom[tap][i]);
    }
    return weight;
}

static void find_taps(Sampler sampler, SampledAxis axis, Type type, Tap *taps) {
    Term *size = term_binary_with(OP_MAX, axis.extent, 1);
    Term *max = term_binary(OP_ADD, axis.min, term_binary_with(OP_SUB, size, 1));
    Term *min = term_cast(INT(64), axis.min), *u = in_texels(sampler, axis.coordinate, size);
    if (sampler.filtering != FILTER_NEAREST) u = with_real(OP_SUB, u, 0.5);
    Term *whole = term_unary(OP_FLOOR, u), *fraction = term_binary(OP_SUB, u, whole);
    fraction = term_choice(term_binary(OP_EQ, fraction, fraction), fraction, term_real(u->type, 0));
    double limit = repeats(sampler) && !sampler.is_normalized ? FARTHEST_REPEAT : 0x1p40;
    Term *first = term_cast(INT(64), with_real(OP_MAX, with_real(OP_MIN, whole, limit), -limit));
    if (!sampler.is_normalized) first = term_binary(OP_SUB, first, min);
    for (int k = 0; k < tap_count(sampler); k++) {
        Term *index = term_binary_with(OP_ADD, first, first_tap(sampler) + k);
        index = addressed(sampler.addressing, index, term_cast(INT(64), size));
        index = term_binary(OP_ADD, index, min);
        taps[k].coordinate = term_clamp(term_saturating_cast(INT(32), index), axis.min, max);
        taps[k].is_inside = term_binary(OP_EQ, term_cast(INT(64), taps[k].coordinate), index);
        if (sampler.filtering != FILTER_NEAREST)
            taps[k].weight = weight_of(sampler.filtering, k, term_cast(type, fraction));
    }
}

static Term *texel_at(const Sample *sample, TermList point) {
    const Term *call = sample->texel;
    Term *texel = term_reference(call->op, call->type, term_target(call), call->slot, point);
    texel = term_cast(sample->border->type, texel);
    if (!sample->is_unorm) return texel;
    texel = with_real(OP_DIV, texel, bits_to_double(call->type, type_max(call->type)));
    return with_real(OP_MAX, texel, -1);
}

Term *sample_spelled_out(const Term *term) {
    Sample sample = sample_of(term);
    if (sample.sampler->op != OP_CONST)
        fail(ERROR_HALIDE,
             "The formula of a sample of %s depends on the SamplerParam %s. Use a Sampler here.",
             source_name(term_target(sample.texel)), sample.sampler->parameter->name);
    Sampler sampler = sampler_from(sample.sampler->bits);
    Tap taps[MAX_SAMPLED_AXES][MAX_TAPS] = {0};
    int count = 1;
    for (int d = 0; d < sample.axis_count; d++, count *= tap_count(sampler))
        find_taps(sampler, sample.axes[d], term->type, taps[d]);
    Term *sum = NULL;
    for (int number = 0; number < count; number++) {
        TermList point = {0};
        Term *weight = NULL, *is_inside = NULL;
        for (int d = 0, rest = number; d < sample.axis_count; d++, rest /= tap_count(sampler)) {
            const Tap *tap = &taps[d][rest % tap_count(sampler)];
            PUSH(scratch_arena(), point, tap->coordinate);
            weight = weight ? term_binary(OP_MUL, weight, tap->weight) : tap->weight;
            is_inside = d ? term_binary(OP_AND, is_inside, tap->is_inside) : tap->is_inside;
        }
        for (int d = sample.axis_count; d < sample.texel->count; d++)
            PUSH(scratch_arena(), point, sample.texel->args[d]);
        Term *value = texel_at(&sample, point);
        if (sampler.addressing == ADDRESS_CLAMP)
            value = term_choice(is_inside, value, sample.border);
        if (weight) value = term_binary(OP_MUL, weight, value);
        sum = sum ? term_binary(OP_ADD, sum, value) : value;
    }
    return sum;
}
