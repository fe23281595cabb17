#include "lower/definitions/coordinates.h"

#include <limits.h>
#include <stdlib.h>

#include "arith/build.h"
#include "arith/facts.h"
#include "arith/linear.h"
#include "base/stack.h"

// A second rewriter, for what lies beneath casts.
typedef struct Deep {
    Rewriter rewriter;
    struct Coordinates *owner;
} Deep;

typedef struct Coordinates {
    Rewriter rewriter;
    Lowering *lw;
    Scope data; // Only what is read from memory ranges in it.
    ExprList *must_fit;
    Map noted, with_variables, with_opaque_terms;
    Rewriter small, small_indices;
    Deep deep;
} Coordinates;

static bool may_be_extreme(Expr bound) {
    enum { USUAL = INT32_MAX - (1 << 16) - 1 };
    return !bound || !range_within(bound->facts.range, (Range){-USUAL, USUAL});
}

bool is_extreme(Expr bound) {
    return !bound || (is_const(bound) && may_be_extreme(bound));
}

bool is_unbounded(Interval interval) {
    return is_extreme(interval.min) || is_extreme(interval.max);
}

// Conditions stay open, so that both arms of a select count.
static Expr at_small_values(Rewriter *rewriter, Expr e) {
    if (is_bool(e->type)) return e;
    bool is_number = e->op == OP_SYMBOL && e->type.code != TYPE_HANDLE;
    return is_number ? int_like(e, 1) : rewrite_operands(rewriter, e);
}

// Whether it uses an int32 that changes in the loops and whose bounds may be lost, such as `x ^ y`.
static bool has_opaque_term(Coordinates *self, Expr index) {
    enum { SMALL = 1 << 16 };
    if (index->depth == 0 || !is_index(index->type)) return false;
    if (index->op == OP_CAST) return !range_within(index->facts.range, (Range){-SMALL, SMALL});
    const void *known = map_get(&self->with_opaque_terms, KEY(index));
    if (known) return known == index;
    take_step();
    bool found = false;
    for (int i = 0; i < index->count && !found; i++)
        found = has_opaque_term(self, index->args[i]);
    map_put(&self->with_opaque_terms, KEY(index), found ? (const void *)index : self);
    return found;
}

// Leaves open what changes in the loops and is known only by its type.
static Expr at_small_indices(Rewriter *rewriter, Expr e) {
    if (!is_index(e->type) || (e->op == OP_CAST && e->depth > 0)) return e;
    if (e->op == OP_PROMISE) return rewrite(rewriter, e->args[0]);
    return e->op == OP_SYMBOL || e->op == OP_CAST ? int_like(e, 1) : rewrite_operands(rewriter, e);
}

// Whether such terms could overflow it at any size, as in `i16(x) * 100000`.
static bool overflows_by_types(Coordinates *self, Expr index) {
    Expr rest = rewrite(&self->small_indices, index);
    return rest->depth > 0 && !range_fits(rest->facts.range, INT(32));
}

// Whether arithmetic on an index can be checked for overflow before the run, with some hope of
// passing. There is none if the data alone can make it anything, as in `int32(float_data * x)`.
static bool is_tame(Coordinates *self, Expr index) {
    bool reads_data = index->flags & READS_MEMORY;
    if (is_cautious(self->lw, WRAP_VALUES) &&
        (reads_data || has_opaque_term(self, index) || overflows_by_types(self, index)))
        return index->facts.range.min > INT32_MIN && index->facts.range.max < INT32_MAX;
    if (!reads_data) return true;
    Interval bounds = interval_of(&self->data, index);
    // `int32_data / 7` is on its way to a clamp, and is no reason to give every index wide lanes.
    if (!is_cautious(self->lw, WIDE_INDICES) && bounds.min && bounds.max &&
        (bounds.min->facts.range.max < -NARROW_TERM ||
         bounds.max->facts.range.min > 8 * NARROW_TERM))
        return false;
    return !is_unbounded(bounds) && !may_be_extreme(rewrite(&self->small, bounds.min)) &&
           !may_be_extreme(rewrite(&self->small, bounds.max));
}

// Arithmetic that no entry check will vouch for must be left to wrap.
static Expr if_tame(Coordinates *self, Expr index) {
    return is_tame(self, index) ? index : NULL;
}

// Has an entry check vouch for it, if one can.
static Expr checked(Coordinates *self, Expr index) {
    if (is_tame(self, index) && !map_get(&self->noted, KEY(index))) {
        map_put(&self->noted, KEY(index), index);
        ExprList *list = index->depth == 0 ? &self->lw->must_fit : self->must_fit;
        PUSH(self->lw->arena, *list, index);
    }
    return index;
}

// As in `(x * 1103515245 + 12345) % 256`, which is meant to wrap: it would overflow at all but the
// smallest sizes. Lesser factors may be strides or fixed point, and are better bounded as indices.
static bool is_like_a_hash(Expr index) {
    enum { VAST_FACTOR = 1 << 28, VAST_OFFSET = INT32_MAX - (1 << 16) };
    Linear sum = linear_of(index);
    bool is_vast = sum.count > 0 && llabs(sum.constant) >= VAST_OFFSET;
    for (int i = 0; i < sum.count; i++)
        is_vast |= llabs(sum.items[i].factor) >= VAST_FACTOR;
    return is_vast;
}

// Converts an operand whose exact value matters, where a sum's would only matter modulo 2^32.
static Expr convert_whole(Coordinates *self, Expr e) {
    Expr index = rewrite(&self->rewriter, e);
    bool may_wrap = is_cautious(self->lw, WRAP_VALUES) && is_like_a_hash(index);
    return checked(self, may_wrap ? cast(INDEX, e) : index);
}

static Expr magnitude_of(Expr a) {
    return maximum(maximum(a, times(a, -1)), int_like(a, 0));
}

// The `absd` of two int32s is their max less their min, which intervals would take to be unrelated.
static Expr convert_distance(Coordinates *self, Expr e) {
    Expr a = convert_whole(self, cast(INT(32), e->args[0]));
    Expr b = convert_whole(self, cast(INT(32), e->args[1]));
    if (!is_tame(self, a) || !is_tame(self, b)) return NULL;
    Linear sum = linear_difference(a, b);
    for (int i = 0; sum.count == 2 && sum.constant == 0 && i < 2; i++) {
        Expr high = sum.items[i].atom, low = sum.items[1 - i].atom;
        if (high->op == OP_MAX && sum.items[i].factor == 1 && sum.items[1 - i].factor == -1 &&
            low == minimum(high->args[0], high->args[1]))
            return if_tame(self, magnitude_of(sub(high->args[0], high->args[1])));
    }
    return if_tame(self, sub(a, b));
}

static bool is_from_signed(Expr e) {
    return is_const(e) ? value_of(e) <= INT32_MAX : e->op == OP_CAST && is_signed(e->args[0]->type);
}

static Expr convert_cast(Coordinates *self, Expr e) {
    Expr source = e->args[0];
    if (is_index(source->type)) return source;
    if (!same_type(source->type, UINT(32))) return NULL;
    if (source->op == OP_SUB && is_from_signed(source->args[0]) && is_from_signed(source->args[1]))
        return convert_distance(self, source);
    Expr a = source->op == OP_ABS ? convert_whole(self, source->args[0]) : NULL;
    return a && is_tame(self, a) ? if_tame(self, magnitude_of(a)) : NULL;
}

// Shifts and masks by constants are arithmetic in disguise.
static Expr convert_bitwise(Coordinates *self, Expr e) {
    int64_t b = is_const(e->args[1]) ? value_of(e->args[1]) : -1;
    if (b < 0 || (e->op == OP_AND ? b & (b + 1) : b > 30)) return NULL;
    Expr a = convert_whole(self, e->args[0]);
    if (e->op == OP_AND) return b < INT32_MAX ? modulo(a, int_like(a, b + 1)) : NULL;
    if (e->op == OP_SHR) return divide(a, int_like(a, (int64_t)1 << b));
    return is_tame(self, a) ? if_tame(self, times(a, (int64_t)1 << b)) : NULL;
}

// A promise's constant limit, however large, never reaches a lane.
static Expr convert_limit(Coordinates *self, Expr e) {
    return is_const(e) ? cast(INDEX, e) : convert_whole(self, e);
}

static Expr convert_operation(Coordinates *self, Expr e) {
    Rewriter *rewriter = &self->rewriter;
    const Expr *args = e->args;
    switch (e->op) {
    case OP_CAST: return convert_cast(self, e);
    case OP_ADD:
    case OP_SUB:
    case OP_MUL: {
        Expr a = rewrite(rewriter, args[0]), b = rewrite(rewriter, args[1]);
        return is_tame(self, a) && is_tame(self, b) ? if_tame(self, binary(e->op, a, b)) : NULL;
    }
    case OP_DIV:
    case OP_MOD:
    case OP_MIN:
    case OP_MAX: {
        Expr a = convert_whole(self, args[0]), b = convert_whole(self, args[1]);
        bool may_wrap = e->op == OP_DIV && b->facts.range.min < 0; // As INT32_MIN / -1 does.
        if (!may_wrap) return binary(e->op, a, b);
        return is_tame(self, a) ? if_tame(self, divide(a, b)) : NULL;
    }
    case OP_NOT: {
        Expr a = rewrite(rewriter, args[0]);
        return is_tame(self, a) ? if_tame(self, sub(int_like(a, -1), a)) : NULL;
    }
    case OP_SHL:
    case OP_SHR:
    case OP_AND: return convert_bitwise(self, e);
    case OP_SELECT: {
        Expr a = convert_whole(self, args[1]), b = convert_whole(self, args[2]);
        return choose(args[0], a, b);
    }
    case OP_LIKELY:
    case OP_LIKELY_IF_INNERMOST: return unary(e->op, convert_whole(self, args[0]));
    case OP_PROMISE:
        return promise(convert_whole(self, args[0]), convert_limit(self, args[1]),
                       convert_limit(self, args[2]));
    default: return NULL;
    }
}

static Expr convert(Rewriter *rewriter, Expr e) {
    Expr index = convert_operation((Coordinates *)rewriter, e);
    return index ? index : cast(INDEX, e);
}

// Other than in the coordinates of what it reads.
static bool has_variable(Coordinates *self, Expr e) {
    if (e->depth == 0 || e->op == OP_ELEMENT || e->op == OP_SAMPLE) return false;
    const void *known = map_get(&self->with_variables, KEY(e));
    if (known) return known == e;
    take_step();
    bool found = e->op == OP_SYMBOL;
    for (int i = 0; i < e->count && !found; i++)
        found = has_variable(self, e->args[i]);
    map_put(&self->with_variables, KEY(e), found ? (const void *)e : self);
    return found;
}

// As in `(2 * x) ^ 1`.
static Expr convert_masked(Coordinates *self, Expr e) {
    Masking masking = masking_of(e);
    if (!masking.block || !same_type(e->type, INT(32)) || (e->flags & READS_MEMORY)) return e;
    return binary(e->op, cast(INT(32), convert_whole(self, masking.value)), masking.mask);
}

// Arithmetic that is cast to a float, as in `f32(x + 1)`, seldom wraps. If it does, as a hash
// would, an entry check asks for a program with WRAP_VALUES.
static Expr convert_beneath(Rewriter *rewriter, Expr e) {
    if (e->depth == 0 || e->op == OP_ELEMENT || e->op == OP_SAMPLE) return e;
    e = rewrite_operands(rewriter, e);
    Coordinates *self = ((Deep *)rewriter)->owner;
    if (e->op == OP_AND || e->op == OP_OR || e->op == OP_XOR) return convert_masked(self, e);
    if (e->op != OP_CAST || (!is_float(e->type) && !same_type(e->type, INT(64)))) return e;
    Expr source = e->args[0];
    bool is_magnitude = source->op == OP_ABS && same_type(source->type, UINT(32));
    if ((!same_type(source->type, INT(32)) && !is_magnitude) || source->op == OP_CAST ||
        ((source->flags & READS_MEMORY) && (is_magnitude || !has_variable(self, source))))
        return e;
    return cast(e->type, convert_whole(self, cast(INT(32), source)));
}

void begin_coordinates(Lowering *lw) {
    Coordinates *self = lw->coordinates = NEW(lw->arena, Coordinates);
    Map empty = {.arena = scratch_arena()};
    *self = (Coordinates){{convert, empty}, lw, scope_new(INT_MAX), .must_fit = &lw->must_fit};
    self->small = (Rewriter){at_small_values, empty};
    self->small_indices = (Rewriter){at_small_indices, empty};
    self->deep = (Deep){{convert_beneath, empty}, self};
    self->noted = self->with_variables = self->with_opaque_terms = empty;
}

void note_indices_in(Lowering *lw, ExprList *must_fit) {
    lw->coordinates->must_fit = must_fit;
}

Expr as_coordinate(Lowering *lw, Expr e) {
    return checked(lw->coordinates, rewrite(&lw->coordinates->rewriter, e));
}

Expr with_inner_coordinates(Lowering *lw, Expr e) {
    return is_cautious(lw, WRAP_VALUES) ? e : rewrite(&lw->coordinates->deep.rewriter, e);
}

bool is_from_index(Expr e) {
    return e->op == OP_CAST && is_index(e->args[0]->type) && same_type(e->type, INT(32));
}

// A cautious program converts only what involves no new arithmetic, so that values can wrap.
static bool is_worth_converting(const Lowering *lw, Expr a, Expr b) {
    if (!same_type(a->type, INT(32)) || ((a->flags | b->flags) & (READS_MEMORY | HAS_EFFECT)))
        return false;
    if (a->op == OP_PROMISE && b->depth == 0) return true; // It is promised not to wrap.
    bool is_plain = (is_from_index(a) || a->count == 0) && (is_from_index(b) || b->count == 0);
    if (is_plain) return is_from_index(a) || is_from_index(b);
    return (a->depth > 0 || b->depth > 0) && !is_cautious(lw, WIDE_INDICES | WRAP_VALUES);
}

Expr make_on_coordinates(Lowering *lw, Op op, Type type, int count, const Expr *args) {
    bool is_comparison = op_is(op, OP_IS_COMPARISON);
    bool is_eligible =
        is_comparison || op == OP_MIN || op == OP_MAX ||
        ((op == OP_DIV || op == OP_MOD) && is_const(args[1]) && !is_value(args[1], -1));
    if (!is_eligible || !is_worth_converting(lw, args[0], args[1]))
        return make(op, type, count, args);
    Expr a = as_coordinate(lw, args[0]), b = as_coordinate(lw, args[1]);
    return is_comparison ? binary(op, a, b) : cast(INT(32), binary(op, a, b));
}
