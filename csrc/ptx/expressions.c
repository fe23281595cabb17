// Where a kernel's expressions differ from a CPU's: 32-bit indices, short vectors that are only
// ever taken apart and put together, and what keeps clear of faults in NVIDIA's assembler.
#include "arith/build.h"
#include "arith/facts.h"
#include "arith/range.h"
#include "ptx/emitter.h"

static bool is_narrow_index(const Emitter *em, Expr e) {
    return is_index(e->type) && lane_bits(em, e->type) == 32;
}

// A constant beyond 32 bits is a limit that nothing reaches, unless it is in a sum or a product.
static Value emit_index_constant(Emitter *em, Expr e) {
    return i32_constant(em, lesser(greater(value_of(e), INT32_MIN), INT32_MAX));
}

// Terms may wrap on the way to a total that fits.
static Value emit_index_arithmetic(Emitter *em, Expr e) {
    Value args[2];
    bool fits = range_fits(e->facts.range, INT(32));
    for (int i = 0; i < 2; i++) {
        args[i] =
            is_const(e->args[i]) ? i32_constant(em, value_of(e->args[i])) : emit(em, e->args[i]);
        fits &= range_fits(e->args[i]->facts.range, INT(32));
    }
    if (!fits) return apply(em, e->op, e->type, args);
    if (e->op == OP_ADD) return LLVMBuildNSWAdd(em->builder, args[0], args[1], "");
    if (e->op == OP_SUB) return LLVMBuildNSWSub(em->builder, args[0], args[1], "");
    return LLVMBuildNSWMul(em->builder, args[0], args[1], "");
}

// The assembler may pick a byte out of a loaded word only after a select has reused its register.
// It cannot tell that this picks one, since the other bytes come from the hidden zero.
static Value emit_narrow_lane(Emitter *em, Expr e) {
    enum { WORD_BYTES = 4, ALL_ZEROS = 0x7777 }; // Each digit names a byte of the two operands.
    int bytes = type_bytes(e->type), total = bytes * e->args[0]->type.lanes;
    int first = bytes * (int)e->lanes[0], digits = ALL_ZEROS;
    for (int i = bytes - 1; i >= 0; i--)
        digits = (digits << 4 | (first + i) % WORD_BYTES) & UINT16_MAX;
    Type words = total < WORD_BYTES ? UINT(16) : with_lanes(UINT(32), total / WORD_BYTES);
    Value all = LLVMBuildBitCast(em->builder, emit(em, e->args[0]), register_type(em, words), "");
    Value args[] = {resize(em, lane_of(em, all, first / WORD_BYTES), em->i32, false),
                    ptx(em)->hidden_zero, i32_constant(em, digits)};
    Value lane = pure_assembly(em, "prmt.b32 $0, $1, $2, $3;", "=r,r,r,r", 3, args);
    return resize(em, lane, register_type(em, e->type), false);
}

static Value emit_lanes(Emitter *em, Expr e) {
    if (e->type.lanes == 1 && e->type.bits < 32 && !is_bool(e->type) && e->args[0]->op == OP_LOAD)
        return emit_narrow_lane(em, e);
    if (e->type.lanes == 1)
        return LLVMBuildExtractElement(em->builder, emit(em, e->args[0]),
                                       i32_constant(em, e->lanes[0]), "");
    Value vector = LLVMGetUndef(register_type(em, e->type));
    for (int i = 0; i < e->count; i++)
        vector = LLVMBuildInsertElement(em->builder, vector, emit(em, e->args[i]),
                                        i32_constant(em, i), "");
    return vector;
}

// The assembler of driver 580 fuses integer minima and maxima wrongly with their neighbours, so it
// is shown none: see tests/gpu/driver_faults. The extra test joins the comparison's instruction.
static Value emit_integer_choice(Emitter *em, Expr e) {
    Value condition = e->op == OP_SELECT ? emit(em, e->args[0]) : NULL;
    Value a = emit(em, e->args[e->count - 2]), b = emit(em, e->args[e->count - 1]);
    if (!condition)
        condition = apply(em, OP_LT, e->type, e->op == OP_MIN ? (Value[]){a, b} : (Value[]){b, a});
    Value never = LLVMBuildIsNotNull(em->builder, ptx(em)->hidden_zero, "");
    return LLVMBuildSelect(em->builder, LLVMBuildXor(em->builder, condition, never, ""), a, b, "");
}

// Likewise, it can negate after a shift by a constant what should be negated before it.
static Value emit_constant_shift(Emitter *em, Expr e) {
    Value value = emit(em, e->args[0]);
    Value zero = resize(em, ptx(em)->hidden_zero, LLVMTypeOf(value), false);
    Value places = LLVMBuildAdd(em->builder, emit(em, e->args[1]), zero, "");
    return apply(em, OP_RAW_SHR, e->type, (Value[]){value, places});
}

// Given a * b * 4 and a * c * 4, it takes a * d * 2 for a * d * 4. So it is shown no plain product
// of two variables, and LLVM, which moves constants out of products, is shown none at all.
static Value emit_integer_product(Emitter *em, Expr e) {
    Value args[] = {resize(em, emit(em, e->args[0]), em->i32, false),
                    resize(em, emit(em, e->args[1]), em->i32, false), ptx(em)->hidden_zero};
    Value product = pure_assembly(em, "mad.lo.s32 $0, $1, $2, $3;", "=r,r,r,r", 3, args);
    return resize(em, product, register_type(em, e->type), false);
}

static Value emit_anew(Emitter *em, Expr e) {
    switch (e->op) {
    case OP_LOAD: return emit_ptx_load(em, e);
    case OP_READ_IMAGE: return emit_texture_read(em, e);
    case OP_REPORT: return emit_ptx_report(em, e);
    case OP_SHUFFLE: return emit_lanes(em, e);
    case OP_CONST:
        if (is_narrow_index(em, e)) return emit_index_constant(em, e);
        break;
    case OP_MUL:
    case OP_SCALE:
        if (is_product_of_variables(e) && lane_bits(em, e->type) <= 32)
            return emit_integer_product(em, e);
        __attribute__((fallthrough));
    case OP_ADD:
    case OP_SUB:
        if (is_narrow_index(em, e)) return emit_index_arithmetic(em, e);
        break;
    case OP_MIN:
    case OP_MAX:
    case OP_SELECT:
        if (is_integer(e->type) && !is_bool(e->type)) return emit_integer_choice(em, e);
        break;
    case OP_RAW_SHR:
        if (is_const(e->args[1])) return emit_constant_shift(em, e);
        break;
    default: break;
    }
    return emit_common_node(em, e);
}

Value emit_ptx_node(Emitter *em, Expr e) {
    Value value = emit_anew(em, e);
    bind_value(em, e, value);
    return value;
}
