// Operations on lanes. No instruction carries a fast-math flag, so LLVM keeps every rounding.
#include "llvm/emitter.h"
#include "llvm/versions.h"

typedef enum Kind { SIGNED, UNSIGNED, FLOATING, KIND_COUNT } Kind;

// How an operation is done on each Kind of operand; 0 or NULL where it is not done that way.
static const struct Recipe {
    LLVMOpcode opcode[KIND_COUNT];
    int predicate[KIND_COUNT];
    const char *intrinsic[KIND_COUNT];
} recipes[OP_COUNT] = {
    [OP_ADD] = {.opcode = {LLVMAdd, LLVMAdd, LLVMFAdd}},
    [OP_SUB] = {.opcode = {LLVMSub, LLVMSub, LLVMFSub}},
    [OP_MUL] = {.opcode = {LLVMMul, LLVMMul, LLVMFMul}},
    [OP_SCALE] = {.opcode = {LLVMMul, LLVMMul}},
    [OP_DIV] = {.opcode = {[FLOATING] = LLVMFDiv}},
    [OP_RAW_DIV] = {.opcode = {LLVMSDiv, LLVMUDiv}},
    [OP_RAW_MOD] = {.opcode = {LLVMSRem, LLVMURem}},
    [OP_AND] = {.opcode = {LLVMAnd, LLVMAnd}},
    [OP_OR] = {.opcode = {LLVMOr, LLVMOr}},
    [OP_XOR] = {.opcode = {LLVMXor, LLVMXor}},
    [OP_RAW_SHL] = {.opcode = {LLVMShl, LLVMShl}},
    [OP_RAW_SHR] = {.opcode = {LLVMAShr, LLVMLShr}},
    [OP_EQ] = {.predicate = {LLVMIntEQ, LLVMIntEQ, LLVMRealOEQ}},
    [OP_NE] = {.predicate = {LLVMIntNE, LLVMIntNE, LLVMRealUNE}},
    [OP_LT] = {.predicate = {LLVMIntSLT, LLVMIntULT, LLVMRealOLT}},
    [OP_LE] = {.predicate = {LLVMIntSLE, LLVMIntULE, LLVMRealOLE}},
    [OP_MIN] = {.intrinsic = {"llvm.smin", "llvm.umin"}},
    [OP_MAX] = {.intrinsic = {"llvm.smax", "llvm.umax"}},
    [OP_POPCOUNT] = {.intrinsic = {"llvm.ctpop", "llvm.ctpop"}},
    [OP_ABS] = {.intrinsic = {[FLOATING] = "llvm.fabs"}},
    [OP_FMA] = {.intrinsic = {[FLOATING] = "llvm.fma"}},
    [OP_SQRT] = {.intrinsic = {[FLOATING] = "llvm.sqrt"}},
    [OP_FLOOR] = {.intrinsic = {[FLOATING] = "llvm.floor"}},
    [OP_CEIL] = {.intrinsic = {[FLOATING] = "llvm.ceil"}},
    [OP_ROUND] = {.intrinsic = {[FLOATING] = "llvm.rint"}},
    [OP_TRUNC] = {.intrinsic = {[FLOATING] = "llvm.trunc"}},
};

// It is imported under a name that LLVM does not know, and so cannot approximate.
static Value float_remainder(Emitter *em, Type type, const Value *args) {
    const char *import = type.bits == 32 ? "hlc_fmodf" : "hlc_fmod";
    int lanes = lanes_of(args[0]);
    Value *results = NEW_ARRAY(scratch_arena(), Value, lanes);
    for (int lane = 0; lane < lanes; lane++) {
        Value scalars[2] = {lane_of(em, args[0], lane), lane_of(em, args[1], lane)};
        results[lane] = call_import(em, import, LLVMTypeOf(scalars[0]), 2, scalars);
    }
    return join(em, lanes, results);
}

static Value multiply_high(Emitter *em, Type type, const Value *args) {
    int bits = lane_bits(em, type);
    LLVMTypeRef wide = register_type(em, with_lanes(UINT(2 * bits), type.lanes));
    Value a = resize(em, args[0], wide, is_signed(type));
    Value b = resize(em, args[1], wide, is_signed(type));
    Value product = LLVMBuildMul(em->builder, a, b, "");
    Value high = LLVMBuildLShr(em->builder, product, integer_constant(wide, bits), "");
    return resize(em, high, register_type(em, type), false);
}

static Value pick_if_less(Emitter *em, Value left, Value right, const Value *args) {
    Value is_less = LLVMBuildFCmp(em->builder, LLVMRealOLT, left, right, "");
    return LLVMBuildSelect(em->builder, is_less, args[0], args[1], "");
}

static Value apply_irregular(Emitter *em, Op op, Type type, Value *args) {
    Value never_poison = integer_constant(register_type(em, BOOL), 0);
    switch (op) {
    case OP_NOT: return LLVMBuildNot(em->builder, args[0], "");
    case OP_NEG: return LLVMBuildFNeg(em->builder, args[0], "");
    case OP_MIN: return pick_if_less(em, args[0], args[1], args);
    case OP_MAX: return pick_if_less(em, args[1], args[0], args);
    case OP_MUL_HIGH: return multiply_high(em, type, args);
    case OP_RAW_FMOD: return float_remainder(em, type, args);
    case OP_ABS: return call_intrinsic(em, "llvm.abs", VALUES(args[0], never_poison));
    case OP_LEADING_ZEROS: return call_intrinsic(em, "llvm.ctlz", VALUES(args[0], never_poison));
    case OP_TRAILING_ZEROS: return call_intrinsic(em, "llvm.cttz", VALUES(args[0], never_poison));
    default:
        fail(ERROR_INTERNAL, "%s of %s reached the LLVM emitter.", op_table[op].name,
             type_name(type));
    }
}

Value apply(Emitter *em, Op op, Type type, Value *args) {
    const struct Recipe *recipe = &recipes[op];
    Kind kind = is_float(type) ? FLOATING : is_signed(type) ? SIGNED : UNSIGNED;
    LLVMOpcode opcode = recipe->opcode[kind];
    // A narrow index may overflow where it is masked off.
    if (is_index(type) && type.lanes == 1 && lane_bits(em, type) == 64) {
        if (opcode == LLVMAdd) return LLVMBuildNSWAdd(em->builder, args[0], args[1], "");
        if (opcode == LLVMSub) return LLVMBuildNSWSub(em->builder, args[0], args[1], "");
        if (opcode == LLVMMul) return LLVMBuildNSWMul(em->builder, args[0], args[1], "");
    }
    if (opcode) return LLVMBuildBinOp(em->builder, opcode, args[0], args[1], "");
    if (recipe->predicate[kind] && kind == FLOATING)
        return LLVMBuildFCmp(em->builder, recipe->predicate[kind], args[0], args[1], "");
    if (recipe->predicate[kind])
        return LLVMBuildICmp(em->builder, recipe->predicate[kind], args[0], args[1], "");
    if (recipe->intrinsic[kind])
        return call_intrinsic(em, recipe->intrinsic[kind], op_table[op].operands, args);
    return apply_irregular(em, op, type, args);
}

// Only float16 and float32 convert into each other here, and only where there is an instruction.
static Value convert_float(Emitter *em, Value value, Type from, Type to) {
    LLVMTypeRef half = LLVMHalfTypeInContext(em->context);
    if (to.lanes > 1) half = LLVMVectorType(half, to.lanes);
    if (from.bits == 16) value = LLVMBuildBitCast(em->builder, value, half, "");
    value = LLVMBuildFPCast(em->builder, value, to.bits == 16 ? half : register_type(em, to), "");
    return LLVMBuildBitCast(em->builder, value, register_type(em, to), "");
}

bool always_fits(Expr e, Type type) {
    if (e->type.lanes == 1 || !is_integer(e->type) || is_index(e->type)) return false;
    return e->facts.range.min >= (int64_t)type_min(type) &&
           e->facts.range.max <= (int64_t)type_max(type);
}

// A narrowing that is known to lose nothing can use the saturating instructions, which are quicker.
static Value convert_integer(Emitter *em, Value value, Expr from, Type to) {
    Value result = resize(em, value, register_type(em, to), is_signed(from->type));
    if (result == value || to.lanes == 1 || is_bool(to) || is_index(from->type) ||
        to.bits >= from->type.bits)
        return result;
    if (always_fits(from, UINT(to.bits)))
        llvm_mark_lossless(result, false);
    else if (always_fits(from, INT(to.bits)))
        llvm_mark_lossless(result, true);
    return result;
}

Value emit_conversion(Emitter *em, Expr e) {
    Type from = e->args[0]->type, to = e->type;
    LLVMTypeRef type = register_type(em, to);
    Value value = emit(em, e->args[0]);
    if (!is_float(from) && !is_float(to)) return convert_integer(em, value, e->args[0], to);
    if (e->op == OP_REINTERPRET) return LLVMBuildBitCast(em->builder, value, type, "");
    if (is_float(from) && is_float(to)) return convert_float(em, value, from, to);
    if (is_float(to))
        return LLVMBuildCast(em->builder, is_signed(from) ? LLVMSIToFP : LLVMUIToFP, value, type,
                             "");
    ENSURE(e->op == OP_RAW_CAST);
    // To LLVM a value that does not fit is poison, which would spread to whatever used it.
    value = LLVMBuildCast(em->builder, is_signed(to) ? LLVMFPToSI : LLVMFPToUI, value, type, "");
    return LLVMBuildFreeze(em->builder, value, "");
}
