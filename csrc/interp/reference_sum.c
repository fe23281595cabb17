// A total is found by recursion: each level adds up the totals of the boxes of the level below.
#include "interp/reference_sum.h"

#include <math.h>

#include "interp/box.h"
#include "ir/evaluate.h"
#include "lang/sums.h"

enum { MOST_LEVELS = 4, FIRST_WITH_ERRORS = 2 };

// Along each axis, a level takes `count` parts that start `step` points of the domain apart.
typedef struct Level {
    int64_t step[MAX_DIMENSIONS], count[MAX_DIMENSIONS];
} Level;

typedef struct Summing {
    Type term_type, type;
    const HlcDimension *domain;
    int rank;
    TermReader *read;
    void *data;
    Level levels[MOST_LEVELS];
    int level_count;
    bool is_huge;
    int64_t spans[MAX_DIMENSIONS]; // Of one total of the latest level.
} Summing;

static void add_level(Summing *self, int64_t size) {
    Level *level = &self->levels[self->level_count++];
    for (int d = 0; d < self->rank; d++) {
        int64_t parts = (self->domain[d].extent + self->spans[d] - 1) / self->spans[d];
        level->step[d] = self->spans[d];
        level->count[d] = parts < size ? parts : size;
        self->spans[d] *= level->count[d];
        if (size != INT64_MAX) size /= level->count[d];
    }
}

static void plan_long_sum(Summing *self) {
    Level lanes;
    bool is_dealt = !self->is_huge;
    for (int d = 0; d < self->rank; d++) {
        bool deals = !is_dealt && d < LANE_AXES && self->domain[d].extent >= SUM_LANES;
        is_dealt |= deals;
        lanes.step[d] = 1;
        self->spans[d] = lanes.count[d] = deals ? SUM_LANES : 1;
    }
    add_level(self, RUN_TILE);
    self->levels[self->level_count++] = lanes;
    add_level(self, self->is_huge ? HUGE_TILE : LONG_TILE);
}

static Bits apply(const Summing *self, Op op, Bits a, Bits b) {
    return evaluate_op(op, self->type, self->type, (Bits[]){a, b});
}

static Bits rounding_error(const Summing *self, Bits a, Bits b) {
    Bits total = apply(self, OP_ADD, a, b), of_b = apply(self, OP_SUB, total, a);
    return apply(self, OP_ADD, apply(self, OP_SUB, a, apply(self, OP_SUB, total, of_b)),
                 apply(self, OP_SUB, b, of_b));
}

// `start` is counted from the domain's first point.
static Bits total_at(const Summing *self, int height, const int64_t *start) {
    const Level *level = &self->levels[height];
    HlcDimension parts[MAX_DIMENSIONS];
    for (int d = 0; d < self->rank; d++) {
        int64_t left = (self->domain[d].extent - start[d] + level->step[d] - 1) / level->step[d];
        parts[d] =
            (HlcDimension){.extent = (int32_t)(left < level->count[d] ? left : level->count[d])};
    }
    Bits total = 0, errors = 0;
    int32_t part[MAX_DIMENSIONS], point[MAX_DIMENSIONS];
    FOR_EACH_POINT (part, parts, self->rank) {
        int64_t place[MAX_DIMENSIONS];
        for (int d = 0; d < self->rank; d++) {
            place[d] = start[d] + part[d] * level->step[d];
            point[d] = (int32_t)(self->domain[d].min + place[d]);
        }
        Bits addend;
        if (height > 0)
            addend = total_at(self, height - 1, place);
        else if (self->read(point, &addend, self->data))
            addend = evaluate_op(OP_CAST, self->type, self->term_type, &addend);
        else
            continue;
        if (self->is_huge && height >= FIRST_WITH_ERRORS)
            errors = apply(self, OP_ADD, errors, rounding_error(self, total, addend));
        total = apply(self, OP_ADD, total, addend);
    }
    return isfinite(bits_to_double(self->type, errors)) ? apply(self, OP_ADD, total, errors)
                                                        : total;
}

Bits evaluate_sum(Type type, const HlcDimension *domain, int rank, TermReader *read, void *data) {
    Summing self = {type, type, domain, rank, read, .data = data};
    double count = 1;
    for (int d = 0; d < rank; d++) {
        if (domain[d].extent <= 0) return 0;
        count *= domain[d].extent;
        self.spans[d] = 1;
    }
    if (count > SHORT_SUM) {
        if (type.bits < 32) self.type = FLOAT(32);
        self.is_huge = count > LONG_SUM;
        plan_long_sum(&self);
    }
    add_level(&self, INT64_MAX);
    Bits total = total_at(&self, self.level_count - 1, (int64_t[MAX_DIMENSIONS]){0});
    return evaluate_op(OP_CAST, type, self.type, &total);
}
