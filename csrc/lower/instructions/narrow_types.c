// Narrowing: vector integer arithmetic is done in the narrowest lanes that give the same result.
//
//   u8((i32(a) + i32(b) + 1) / 2)   becomes   u8((u16(a) + u16(b) + 1) / 2), for uint8 a and b
//
// The low bits of a sum or a product depend only on the low bits of its operands, while a division
// or a comparison needs lanes that hold its operands whole. Packing lanes costs as much as it
// saves, so a value is never computed narrower than the values that it is made from.
#include "arith/build.h"
#include "arith/facts.h"
#include "arith/rewrite.h"
#include "base/stack.h"
#include "lower/passes.h"

typedef struct Narrowing {
    Rewriter rewriter;
    Map floors;   // By node: see `floor_bits`.
    Map low_bits; // By node and width.
} Narrowing;

// What an operation needs of its operands.
typedef enum Demand {
    OPAQUE,       // Their own types.
    NOTHING,      // It is a constant or a broadcast, which is as cheap at any width.
    CONVERSION,   // It is a cast between integers.
    LOW_BITS,     // As many bits as are wanted of it.
    WHOLE_VALUES, // Their exact values.
    HIGH_PRODUCT, // It is the top half of a product of two 16-bit values, or less.
} Demand;

static bool is_data_vector(Expr e) {
    return e->type.lanes > 1 && is_integer(e->type) && !is_index(e->type) && !is_bool(e->type);
}

static int bits_for(Range range) {
    int bits = 8;
    while (bits < 64 && !range_fits(range, INT(bits)) && !range_fits(range, UINT(bits)))
        bits *= 2;
    return bits;
}

// A type of that width that holds the range, if there is one. Signed comparisons are the cheaper.
static Type holder(Range range, int bits) {
    return range_fits(range, INT(bits)) || range.min < 0 ? INT(bits) : UINT(bits);
}

// The k of `x >> k` or `x / 2^k`, or -1.
static int right_shift_of(Expr e) {
    if ((e->op != OP_SHR && e->op != OP_DIV) || !is_const(e->args[1])) return -1;
    int64_t value = value_of(e->args[1]);
    if (e->op == OP_SHR) return value >= 0 && value < e->type.bits ? (int)value : -1;
    return value > 0 && (value & (value - 1)) == 0 ? __builtin_ctzll((uint64_t)value) : -1;
}

static Range range_of_operands(Expr e) {
    Range range = e->args[0]->facts.range;
    return e->count > 1 ? range_union(range, e->args[1]->facts.range) : range;
}

static Demand demand_of(Expr e) {
    if (right_shift_of(e) >= 16 && e->args[0]->op == OP_MUL && is_exact(e->args[0]) &&
        bits_for(range_of_operands(e->args[0])) <= 16)
        return HIGH_PRODUCT;
    switch (e->op) {
    case OP_CONST:
    case OP_TABLE:
    case OP_BROADCAST: return NOTHING;
    case OP_CAST:
        return is_data_vector(e->args[0]) || is_bool(e->args[0]->type) ? CONVERSION : OPAQUE;
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_NOT:
    case OP_SELECT: return LOW_BITS;
    case OP_SHL:
        return is_const(e->args[1]) && e->args[1]->payload < e->type.bits ? LOW_BITS : OPAQUE;
    case OP_SHR: return right_shift_of(e) >= 0 ? WHOLE_VALUES : OPAQUE;
    case OP_ABS: return e->args[0]->facts.range.min < 0 ? WHOLE_VALUES : OPAQUE;
    case OP_MIN:
    case OP_MAX:
    case OP_DIV:
    case OP_MOD: return WHOLE_VALUES;
    default: return OPAQUE;
    }
}

// What lanes must hold for an operation on whole values. A quotient may exceed its operands.
static Range whole_range(Expr e) {
    Range range = range_of_operands(e);
    return e->op == OP_DIV ? range_union(range, e->facts.range) : range;
}

static int floor_bits(Narrowing *narrowing, Expr e);

static int floor_of_operands(Narrowing *narrowing, Expr e) {
    // x86 cannot multiply or shift bytes.
    bool shuns_bytes =
        e->op == OP_MUL || e->op == OP_DIV || e->op == OP_MOD || e->op == OP_SHL || e->op == OP_SHR;
    int64_t bits = shuns_bytes ? 16 : 8;
    for (int i = 0; i < e->count; i++)
        if (is_data_vector(e->args[i])) bits = greater(bits, floor_bits(narrowing, e->args[i]));
    return (int)bits;
}

// The narrowest lanes in which `e` can be computed without packing anything.
static int floor_bits(Narrowing *narrowing, Expr e) {
    int64_t bits = (intptr_t)map_get(&narrowing->floors, KEY(e));
    if (bits) return (int)bits;
    take_step();
    switch (demand_of(e)) {
    case OPAQUE: bits = e->type.bits; break;
    case NOTHING: bits = 8; break;
    case CONVERSION:
    case LOW_BITS: bits = floor_of_operands(narrowing, e); break;
    case WHOLE_VALUES:
        bits = greater(floor_of_operands(narrowing, e), bits_for(whole_range(e)));
        break;
    case HIGH_PRODUCT: bits = floor_of_operands(narrowing, e->args[0]); break;
    }
    bits = lesser(bits, e->type.bits);
    map_put(&narrowing->floors, KEY(e), (const void *)(intptr_t)bits);
    return (int)bits;
}

static Expr low_bits(Narrowing *narrowing, Expr e, int bits);

// `cast(type, e)`, computed as narrowly as pays.
static Expr narrowed(Narrowing *narrowing, Expr e, Type type) {
    if (!is_data_vector(e)) return cast(type, rewrite(&narrowing->rewriter, e));
    Range range = e->facts.range;
    int bits = (int)greater(floor_bits(narrowing, e), lesser(type.bits, bits_for(range)));
    Expr value = low_bits(narrowing, e, bits);
    return cast(type, bits < type.bits ? cast(holder(range, bits), value) : value);
}

static Expr operate_in(Narrowing *narrowing, Expr e, Type type) {
    Expr args[3];
    for (int i = 0; i < e->count; i++) {
        bool is_condition = e->op == OP_SELECT && i == 0;
        args[i] = narrowed(narrowing, e->args[i], is_condition ? BOOL : type);
    }
    if (e->op == OP_SELECT) return choose(args[0], args[1], args[2]);
    return e->count == 1 ? unary(e->op, args[0]) : binary(e->op, args[0], args[1]);
}

static Expr operate_on_whole_values(Narrowing *narrowing, Expr e, int bits) {
    Range range = whole_range(e);
    bool divides = e->op == OP_DIV || e->op == OP_MOD || e->op == OP_SHR;
    if (divides && range.min >= 0) return operate_in(narrowing, e, UINT(bits));
    Type own = e->args[0]->type;
    return operate_in(narrowing, e, bits == own.bits ? own : holder(range, bits));
}

static Expr high_product(Narrowing *narrowing, Expr e, int bits) {
    Expr product = e->args[0];
    Type half = holder(range_of_operands(product), 16);
    Expr a = narrowed(narrowing, product->args[0], half);
    Expr high = binary(OP_MUL_HIGH, a, narrowed(narrowing, product->args[1], half));
    return cast(INT(bits), binary(OP_SHR, high, int_like(high, right_shift_of(e) - 16)));
}

// A value of that width, of either signedness, with the low bits of `e`.
static Expr low_bits(Narrowing *narrowing, Expr e, int bits) {
    uint64_t key = (uint64_t)e->id << 8 | (uint64_t)bits;
    Expr value = map_get(&narrowing->low_bits, key);
    if (value) return value;
    take_step();
    Type type = bits == e->type.bits ? e->type : holder(e->facts.range, bits);
    switch (demand_of(e)) {
    case OPAQUE:
    case NOTHING: value = cast(type, rewrite(&narrowing->rewriter, e)); break;
    case CONVERSION: value = narrowed(narrowing, e->args[0], type); break;
    case LOW_BITS: value = operate_in(narrowing, e, type); break;
    case WHOLE_VALUES: value = operate_on_whole_values(narrowing, e, bits); break;
    case HIGH_PRODUCT: value = high_product(narrowing, e, bits); break;
    }
    map_put(&narrowing->low_bits, key, value);
    return value;
}

// The back end has instructions that multiply and sum at once, so the product is left wide.
static bool is_dot_product(Expr e) {
    return e->op == OP_REDUCE && e->payload == OP_ADD && e->args[0]->op == OP_MUL &&
           is_integer(e->type) && e->type.bits == 32;
}

static Expr narrow(Rewriter *rewriter, Expr e) {
    Narrowing *narrowing = (Narrowing *)rewriter;
    if (is_dot_product(e))
        return reduce(OP_ADD, rewrite_operands(rewriter, e->args[0]), e->type.lanes);
    if (op_is(e->op, OP_IS_COMPARISON) && is_data_vector(e->args[0])) {
        int64_t bits = greater(floor_of_operands(narrowing, e), bits_for(whole_range(e)));
        return operate_on_whole_values(narrowing, e, (int)bits);
    }
    if (!is_data_vector(e) || demand_of(e) == OPAQUE || demand_of(e) == NOTHING)
        return rewrite_operands(rewriter, e);
    return narrowed(narrowing, e, e->type);
}

const Stmt *narrow_types(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    Map empty = {.arena = scratch_arena()};
    Narrowing narrowing = {{narrow, empty}, empty, empty};
    return rewrite_stmt(&narrowing.rewriter, program->graph, body);
}
