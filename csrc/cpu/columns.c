// Transposing: a column is a vector that takes the same lane of each of many rows.
//
// LLVM would build each column alone. Here rows are laid out so that a few rounds of "even lanes"
// and "odd lanes", within 16-byte blocks, isolate any column; and columns share those rounds.
#include "cpu/emitter.h"

enum { BLOCK_BITS = 128, UNIT_BITS = 32 };

static bool is_power_of_two(int value) {
    return (value & (value - 1)) == 0;
}

static bool has_only_columns(Expr e) {
    Type row = e->args[0]->type;
    if (e->count < 4 || e->count % 4 != 0 || e->type.lanes % e->count != 0 || row.lanes < 2 ||
        !is_power_of_two(row.lanes) || is_bool(row) || is_index(row))
        return false;
    // Many short columns are an interleaving of a few long rows, which LLVM does well.
    if (e->type.lanes > e->count && row.lanes > e->count) return false;
    for (int i = 0; i < e->type.lanes; i++)
        if (e->args[i % e->count]->type.lanes != row.lanes ||
            e->lanes[i] != e->lanes[i - i % e->count] + (int64_t)(i % e->count) * row.lanes)
            return false;
    return true;
}

static Value as_integers(Emitter *em, Value value, int bits, int lanes) {
    return LLVMBuildBitCast(em->builder, value, register_type(em, with_lanes(UINT(bits), lanes)),
                            "");
}

// With AVX-512, LLVM would merge a column's rounds into shuffles that no other column shares.
static Value kept_whole(Emitter *em, Value value, int bits) {
    int total = bits * lanes_of(value);
    if (total % BLOCK_BITS != 0 || !target_implies(em->target, FEATURE_AVX512)) return value;
    return fenced(em, value, with_lanes(FLOAT(32), total / 32));
}

// In each block: the even units of `a`'s and then of `b`'s, or the odd ones.
static Value alternate_units(Emitter *em, Value a, Value b, int per_block, int phase) {
    int lanes = lanes_of(a), half = per_block / 2;
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i - i % per_block + i % half * 2 + phase + (i % per_block < half ? 0 : lanes);
    return pick_lanes(em, a, b, lanes, picks);
}

// Unit `wanted` of each row. A row has `units` of `bits` each, and is no longer than a block.
static Value column_of_units(Emitter *em, const Value *rows, int count, int units, int bits,
                             int wanted) {
    int per_block = BLOCK_BITS / bits, together = units == 1 ? count : per_block / units;
    Value *vectors = NEW_ARRAY(scratch_arena(), Value, units);
    Value *parts = NEW_ARRAY(scratch_arena(), Value, count);
    for (int v = 0; v < units; v++) {
        for (int i = 0; i < count / units; i++) {
            Value row = rows[i / together * per_block + v * together + i % together];
            parts[i] = units * bits < BLOCK_BITS ? as_integers(em, row, units * bits, 1)
                                                 : as_integers(em, row, bits, units);
        }
        vectors[v] =
            kept_whole(em, as_integers(em, join(em, count / units, parts), bits, count), bits);
    }
    for (; units > 1; units /= 2, wanted /= 2)
        for (int64_t v = 0; v < units / 2; v++)
            vectors[v] = kept_whole(
                em, alternate_units(em, vectors[2 * v], vectors[2 * v + 1], per_block, wanted % 2),
                bits);
    return vectors[0];
}

static Value emit_column(Emitter *em, Expr e, int lane) {
    Type row = e->args[0]->type;
    int length = row.lanes * row.bits > BLOCK_BITS ? BLOCK_BITS / row.bits : row.lanes;
    Value *rows = NEW_ARRAY(scratch_arena(), Value, e->count);
    for (int i = 0; i < e->count; i++)
        rows[i] = take_lanes(em, emit(em, e->args[i]), lane - lane % length, 1, length);
    int bits = row.bits > UNIT_BITS ? row.bits : UNIT_BITS, start = lane % length * row.bits;
    if (bits > length * row.bits) bits = length * row.bits;
    Value units = column_of_units(em, rows, e->count, length * row.bits / bits, bits, start / bits);
    units =
        LLVMBuildLShr(em->builder, units, integer_constant(LLVMTypeOf(units), start % bits), "");
    units = resize(em, units, register_type(em, with_lanes(UINT(row.bits), e->count)), false);
    return LLVMBuildBitCast(em->builder, units, register_type(em, with_lanes(row, e->count)), "");
}

Value emit_columns(Emitter *em, Expr e) {
    if (!has_only_columns(e)) return NULL;
    int count = e->type.lanes / e->count;
    Value *columns = NEW_ARRAY(scratch_arena(), Value, count);
    for (int64_t i = 0; i < count; i++)
        columns[i] = emit_column(em, e, (int)e->lanes[i * e->count]);
    return join(em, count, columns);
}
