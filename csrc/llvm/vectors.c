// Operations that move values between lanes.
#include "llvm/emitter.h"

enum { ANY_LANE = -1 };

Value pick_lanes(Emitter *em, Value a, Value b, int count, const int64_t *picks) {
    Value *mask = NEW_ARRAY(scratch_arena(), Value, count);
    for (int i = 0; i < count; i++)
        mask[i] = picks[i] == ANY_LANE ? LLVMGetUndef(em->i32) : i32_constant(em, picks[i]);
    return LLVMBuildShuffleVector(em->builder, a, b ? b : LLVMGetUndef(LLVMTypeOf(a)),
                                  LLVMConstVector(mask, (unsigned)count), "");
}

static Value with_lane(Emitter *em, Value vector, int lane, Value scalar) {
    return LLVMBuildInsertElement(em->builder, vector, scalar, i32_constant(em, lane), "");
}

static Value blank_vector(Value scalar, int lanes) {
    return LLVMGetUndef(LLVMVectorType(LLVMTypeOf(scalar), (unsigned)lanes));
}

Value splat(Emitter *em, Value scalar, int lanes) {
    if (lanes == 1) return scalar;
    Value first = with_lane(em, blank_vector(scalar, lanes), 0, scalar);
    return pick_lanes(em, first, NULL, lanes, NEW_ARRAY(scratch_arena(), int64_t, lanes));
}

Value lane_of(Emitter *em, Value vector, int lane) {
    if (lanes_of(vector) == 1) return vector;
    return LLVMBuildExtractElement(em->builder, vector, i32_constant(em, lane), "");
}

Value take_lanes(Emitter *em, Value vector, int first, int step, int count) {
    if (count == 1) return lane_of(em, vector, first);
    if (first == 0 && step == 1 && count == lanes_of(vector)) return vector;
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, count);
    for (int i = 0; i < count; i++)
        picks[i] = first + i * step < lanes_of(vector) ? first + i * step : ANY_LANE;
    return pick_lanes(em, vector, NULL, count, picks);
}

static Value pad(Emitter *em, Value value, int lanes) {
    if (lanes_of(value) == 1) return with_lane(em, blank_vector(value, lanes), 0, value);
    return take_lanes(em, value, 0, 1, lanes);
}

// Picks from `a` and `b` end to end. LLVM wants them equally long.
static Value pick_from_pair(Emitter *em, Value a, Value b, int count, const int64_t *picks) {
    int first = lanes_of(a), width = first > lanes_of(b) ? first : lanes_of(b);
    if (width == 1) width = 2;
    int64_t *padded = NEW_ARRAY(scratch_arena(), int64_t, count);
    for (int i = 0; i < count; i++) {
        int64_t pick = picks ? picks[i] : i;
        padded[i] = pick < first ? pick : pick - first + width;
    }
    a = pad(em, a, width);
    return pick_lanes(em, a, pad(em, b, width), count, padded);
}

// The parts are split at a power of two, which is the shape in which LLVM recognises interleaving.
static int first_half(int count) {
    return 1 << (31 - __builtin_clz((unsigned)count - 1));
}

Value join(Emitter *em, int count, const Value *parts) {
    if (count == 1) return parts[0];
    int lanes = 0;
    for (int i = 0; i < count; i++)
        lanes += lanes_of(parts[i]);
    if (lanes == count) {
        Value vector = blank_vector(parts[0], count);
        for (int i = 0; i < count; i++)
            vector = with_lane(em, vector, i, parts[i]);
        return vector;
    }
    int half = first_half(count);
    Value low = join(em, half, parts);
    return pick_from_pair(em, low, join(em, count - half, parts + half), lanes, NULL);
}

// A lane of a vector of indices may be narrower than a scalar index.
static Value as_lanes_of(Emitter *em, Value value, Type type) {
    if (!is_index(type)) return value;
    Type lanes = with_lanes(INT(lane_bits(em, type)), lanes_of(value));
    return resize(em, value, register_type(em, lanes), true);
}

// LLVM's fence accepts only floats.
Value fenced(Emitter *em, Value value, Type floats) {
    Value bits = LLVMBuildBitCast(em->builder, value, register_type(em, floats), "");
    bits = call_intrinsic(em, "llvm.arithmetic.fence", VALUES(bits));
    return LLVMBuildBitCast(em->builder, bits, LLVMTypeOf(value), "");
}

// Moving a lane to a scalar register is slow, so integers go 64 bits at a time. The fence keeps
// LLVM from undoing that, and from a fault of its own: see tests/cpu/low_half.ll.
static Value extract_integer(Emitter *em, Expr e) {
    Type from = e->args[0]->type;
    int bits = lane_bits(em, from), together = 64 / bits, lane = (int)e->lanes[0];
    if (!is_integer(from) || is_bool(from) || together == 1 || from.lanes % (2 * together) != 0)
        return NULL;
    LLVMTypeRef words = LLVMVectorType(em->i64, (unsigned)(from.lanes / together));
    Value word = LLVMBuildBitCast(em->builder, emit(em, e->args[0]), words, "");
    word = lane_of(em, word, lane / together);
    word = fenced(em, word, FLOAT(64));
    word =
        LLVMBuildLShr(em->builder, word, i64_constant(em, (int64_t)(lane % together) * bits), "");
    word = resize(em, word, register_type(em, INT(bits)), false);
    return resize(em, word, register_type(em, e->type), true);
}

Value emit_shuffle(Emitter *em, Expr e) {
    Value scalar = e->type.lanes == 1 ? extract_integer(em, e) : NULL;
    if (scalar) return scalar;
    Value *sources = NEW_ARRAY(scratch_arena(), Value, e->count);
    for (int i = 0; i < e->count; i++) {
        Expr source = e->args[i];
        sources[i] = as_lanes_of(em, emit(em, source), e->type);
        // Without a fence, LLVM would turn a shuffle of inserted lanes into more inserts, and
        // would undo the moves that lower/access/arrange_lanes.c made of shuffles of floats.
        int bits = source->type.lanes * source->type.bits;
        bool is_settled = source->op == OP_SHUFFLE || (is_float(e->type) && source->op != OP_LOAD);
        if (is_settled && !is_index(e->type) && !is_bool(e->type) && bits % 128 == 0)
            sources[i] = fenced(em, sources[i], with_lanes(FLOAT(32), bits / 32));
    }
    if (e->type.lanes == 1) return lane_of(em, join(em, e->count, sources), (int)e->lanes[0]);
    if (e->count == 1 && lanes_of(sources[0]) == 1) return splat(em, sources[0], e->type.lanes);
    if (e->count == 1 || lanes_of(sources[0]) == 1)
        return pick_lanes(em, join(em, e->count, sources), NULL, e->type.lanes, e->lanes);
    int half = first_half(e->count);
    Value low = join(em, half, sources);
    return pick_from_pair(em, low, join(em, e->count - half, sources + half), e->type.lanes,
                          e->lanes);
}

// Folds each run of `factor` adjacent lanes into one.
static Value fold_runs(Emitter *em, Op op, Type type, Value vector, int factor) {
    int lanes = lanes_of(vector) / factor;
    Value pair[2] = {take_lanes(em, vector, 0, factor, lanes)};
    for (int i = 1; i < factor; i++) {
        pair[1] = take_lanes(em, vector, i, factor, lanes);
        pair[0] = apply(em, op, with_lanes(type, lanes), pair);
    }
    return pair[0];
}

Value emit_reduce(Emitter *em, Expr e, Value partial) {
    Op op = (Op)e->payload;
    Type operand = e->args[0]->type;
    Type type = is_index(operand) ? INT(lane_bits(em, e->type)) : operand;
    Value vector = partial ? partial : as_lanes_of(em, emit(em, e->args[0]), e->type);
    if (e->type.lanes == 1 && lanes_of(vector) > 1) {
        if (is_bool(type) && (op == OP_AND || op == OP_OR))
            return call_intrinsic(em,
                                  op == OP_AND ? "llvm.vector.reduce.and" : "llvm.vector.reduce.or",
                                  VALUES(vector));
        if (op == OP_ADD && is_integer(type))
            return call_intrinsic(em, "llvm.vector.reduce.add", VALUES(vector));
        // With one result any lanes may be paired, and halves are the cheapest to take.
        for (int half = lanes_of(vector) / 2; lanes_of(vector) == 2 * half; half /= 2) {
            Value halves[2] = {take_lanes(em, vector, 0, 1, half)};
            halves[1] = take_lanes(em, vector, half, 1, half);
            vector = apply(em, op, with_lanes(type, half), halves);
        }
    }
    while (lanes_of(vector) > e->type.lanes) {
        int factor = lanes_of(vector) / e->type.lanes;
        vector = fold_runs(em, op, type, vector, factor % 2 == 0 ? 2 : factor);
    }
    return vector;
}
