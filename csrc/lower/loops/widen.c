#include "lower/loops/widen.h"

#include "arith/build.h"
#include "arith/linear.h"
#include "base/error.h"

// An upsampled access has a few bases, such as x / 2 and (x + 1) / 2. More than this is a gather.
enum { MAX_BASES = 4, MAX_QUOTIENTS = 64 };

bool varies_by_lane(const Lanes *lanes, Expr e) {
    FOR_EACH (loop, lanes->loops)
        if (depends_on(e, loop->variable)) return true;
    return false;
}

static int64_t value_in_lane(const Lanes *lanes, const LaneLoop *loop, int lane) {
    lane += lanes->first;
    for (const LaneLoop *faster = &LAST(lanes->loops); faster != loop; faster--)
        lane /= faster->extent;
    return lane % loop->extent;
}

Expr in_lane(const Lanes *lanes, Expr e, int lane) {
    Substitution substitution = substitution_new();
    FOR_EACH (loop, lanes->loops)
        substitution_add(&substitution, loop->variable,
                         index_constant(e->graph, value_in_lane(lanes, loop, lane)));
    return rewrite(&substitution.rewriter, e);
}

// The scalar atoms are summed as a scalar, and the constant lanes as a table.
static Expr widen_sum(Widener *self, Expr e) {
    Linear sum = linear_of(e);
    if (sum.count == 1 && sum.items[0].atom == e) return rewrite_operands(&self->rewriter, e);
    Expr scalar = int_like(e, 0), steps = int_like(e, sum.constant), vector = scalar;
    for (int i = 0; i < sum.count; i++) {
        Expr term = times(widen(self, sum.items[i].atom), sum.items[i].factor);
        Expr *part = term->op == OP_TABLE || is_const(term) ? &steps
                     : term->type.lanes == 1                ? &scalar
                                                            : &vector;
        *part = add(*part, term);
    }
    return add(vector, add(scalar, steps));
}

// Whether the lanes may be constant distances apart, but for a few rounded quotients. Each quotient
// is counted once for each path to it, and must be within the budget.
static bool is_regular(const Widener *self, Expr e, int *budget) {
    Linear sum = linear_of(e);
    for (int i = 0; i < sum.count; i++) {
        Expr atom = sum.items[i].atom;
        if (atom->op == OP_SYMBOL || !varies_by_lane(self->lanes, atom)) continue;
        if ((atom->op != OP_DIV && atom->op != OP_MOD) || !is_const(atom->args[1]) ||
            --*budget < 0 || !is_regular(self, atom->args[0], budget))
            return false;
    }
    return true;
}

// The lanes of an access that are at constant distances from one base.
typedef struct Group {
    Expr base;
    int count;
    int64_t *steps;
} Group;

typedef struct Grouping {
    Group groups[MAX_BASES];
    int count;
    int *group_of, *place_in_group; // For each lane.
} Grouping;

static bool group_lanes(Widener *self, Expr offset, Grouping *grouping) {
    Arena *arena = scratch_arena();
    *grouping = (Grouping){.group_of = NEW_ARRAY(arena, int, self->count),
                           .place_in_group = NEW_ARRAY(arena, int, self->count)};
    for (int lane = 0; lane < self->count; lane++) {
        int64_t step;
        Expr base = without_constant(in_lane(self->lanes, offset, lane), &step);
        int g = 0;
        while (g < grouping->count && grouping->groups[g].base != base)
            g++;
        if (g == MAX_BASES) return false;
        if (g == grouping->count)
            grouping->groups[grouping->count++] =
                (Group){base, 0, NEW_ARRAY(arena, int64_t, self->count)};
        grouping->group_of[lane] = g;
        grouping->place_in_group[lane] = grouping->groups[g].count;
        grouping->groups[g].steps[grouping->groups[g].count++] = step;
    }
    return true;
}

static Expr offset_of(const Group *group) {
    return add(group->base,
               table(group->base->graph, with_lanes(INDEX, group->count), group->steps));
}

// Only quotients need to be worked out lane by lane.
static bool needs_grouping(Widener *self, Expr offset) {
    Linear sum = linear_of(offset);
    for (int i = 0; i < sum.count; i++) {
        Expr wide = widen(self, sum.items[i].atom);
        if (wide->type.lanes > 1 && wide->op != OP_TABLE)
            return is_regular(self, offset, &(int){MAX_QUOTIENTS});
    }
    return false;
}

Expr widen_offset(Widener *self, Expr offset) {
    Grouping grouping;
    bool has_one_base =
        needs_grouping(self, offset) && group_lanes(self, offset, &grouping) && grouping.count == 1;
    return broadcast(has_one_base ? offset_of(&grouping.groups[0]) : widen(self, offset),
                     self->count);
}

static Expr load_by_groups(const Widener *self, Expr e, const Grouping *grouping) {
    Expr loads[MAX_BASES];
    int starts[MAX_BASES] = {0};
    for (int g = 0, start = 0; g < grouping->count; g++) {
        const Group *group = &grouping->groups[g];
        loads[g] = load(with_lanes(e->type, group->count), e->args[0], offset_of(group), NULL);
        starts[g] = start;
        start += group->count;
    }
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, self->count);
    for (int lane = 0; lane < self->count; lane++)
        picks[lane] = starts[grouping->group_of[lane]] + grouping->place_in_group[lane];
    return shuffle(grouping->count, loads, self->count, picks);
}

static Expr widen_load(Widener *self, Expr e) {
    Expr offset = e->args[1];
    if (widen(self, offset)->type.lanes == 1)
        return load(e->type, e->args[0], widen(self, offset), NULL);
    Grouping grouping;
    if (!self->mask && needs_grouping(self, offset) && group_lanes(self, offset, &grouping))
        return load_by_groups(self, e, &grouping);
    return load(with_lanes(e->type, self->count), e->args[0], widen_offset(self, offset),
                self->mask);
}

static Expr widen_report(Widener *self, Expr e) {
    Expr *args = NEW_ARRAY(scratch_arena(), Expr, e->count);
    for (int i = 0; i < e->count; i++)
        args[i] = widen(self, e->args[i]);
    args[1] = self->mask ? both(self->mask, args[1]) : broadcast(args[1], self->count);
    return remake(e, args);
}

// In nested vectorized loops, a value that some of them do not change is computed without their
// lanes, and then repeated. NULL if it needs them all.
static Expr widen_in_fewer_lanes(Widener *self, Expr e) {
    if (self->lanes->loops.count != 2 || self->mask || is_index(e->type) || is_bool(e->type) ||
        (e->flags & (READS_MEMORY | HAS_EFFECT)) != READS_MEMORY)
        return NULL;
    // This reads for every lane of one loop, and a condition may fail in those that are not meant.
    if (self->lanes->count && self->lanes->conditions.count) return NULL;
    const LaneLoop *loops = self->lanes->loops.items;
    int which = depends_on(e, loops[1].variable);
    if (which == depends_on(e, loops[0].variable)) return NULL;
    if (!self->of_one_loop[which]) {
        Lanes *fewer = NEW(scratch_arena(), Lanes);
        PUSH(scratch_arena(), fewer->loops, loops[which]);
        *(self->of_one_loop[which] = NEW(scratch_arena(), Widener)) = widener_new(fewer);
    }
    Expr few = broadcast(widen(self->of_one_loop[which], e), loops[which].extent);
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, self->count);
    for (int lane = 0; lane < self->count; lane++)
        picks[lane] = value_in_lane(self->lanes, &loops[which], lane);
    return shuffle(1, &few, self->count, picks);
}

static Expr widen_node(Rewriter *rewriter, Expr e) {
    Widener *self = (Widener *)rewriter;
    if (!(e->symbols & self->symbols) && !(e->flags & HAS_EFFECT)) return e;
    Expr repeated = widen_in_fewer_lanes(self, e);
    if (repeated) return repeated;
    if (e->op == OP_LOAD) return widen_load(self, e);
    if (e->op == OP_REPORT) return widen_report(self, e);
    return is_scalar_index(e) ? widen_sum(self, e) : rewrite_operands(rewriter, e);
}

Expr widen(Widener *widener, Expr e) {
    return rewrite(&widener->rewriter, e);
}

static void forget_all_but_variables(Widener *self) {
    self->rewriter.done = (Map){.arena = scratch_arena()};
    int64_t *values = NEW_ARRAY(scratch_arena(), int64_t, self->count);
    FOR_EACH (loop, self->lanes->loops) {
        for (int lane = 0; lane < self->count; lane++)
            values[lane] = value_in_lane(self->lanes, loop, lane);
        Expr lanes = table(loop->variable->graph, with_lanes(INDEX, self->count), values);
        map_put(&self->rewriter.done, KEY(loop->variable), lanes);
    }
}

Widener widener_new(const Lanes *lanes) {
    Widener self = {.rewriter.rule = widen_node, .lanes = lanes, .count = 1};
    FOR_EACH (loop, lanes->loops) {
        self.count *= loop->extent;
        self.symbols |= loop->variable->symbols;
    }
    if (lanes->count) self.count = lanes->count;
    forget_all_but_variables(&self);
    // Each condition's own loads are masked by those before it.
    FOR_EACH (condition, lanes->conditions) {
        Expr holds = broadcast(widen(&self, *condition), self.count);
        self.mask = self.mask ? both(self.mask, holds) : holds;
        if (is_value(self.mask, 1)) self.mask = NULL;
        if ((*condition)->flags & READS_MEMORY) forget_all_but_variables(&self);
    }
    return self;
}
