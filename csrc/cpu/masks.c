// Selecting by a mask that is made of several comparisons, on x86 before AVX-512.
//
// A comparison leaves a mask as wide as its operands, which is what a blend takes. Where a vector
// fills several registers, LLVM keeps two such masks wide, but packs three or more into bytes to
// combine them and then spreads them out again. So they are combined as integers, behind fences.
#include "cpu/emitter.h"

enum { FEWEST_TESTS = 3, MOST_TESTS = 16, TOO_MANY = 1 << 10 };

static bool is_logic(Expr e) {
    return e->op == OP_AND || e->op == OP_OR || e->op == OP_NOT;
}

// Adds the comparisons of this width, and the scalars. Anything else makes it too many.
static void count_tests(const Emitter *em, Expr e, int bits, int *count) {
    for (int i = 0; is_logic(e) && i < e->count && *count <= MOST_TESTS; i++)
        count_tests(em, e->args[i], bits, count);
    if (is_logic(e)) return;
    bool is_wide = op_is(e->op, OP_IS_COMPARISON) && lane_bits(em, e->args[0]->type) == bits;
    *count += e->op == OP_BROADCAST ? FEWEST_TESTS - 1 : is_wide ? 1 : TOO_MANY;
}

static Value wide_mask(Emitter *em, Expr e, Type floats) {
    Type integers = with_code(floats, TYPE_INT);
    if (!is_logic(e))
        return fenced(em, resize(em, emit(em, e), register_type(em, integers), true), floats);
    Value args[2] = {0};
    for (int i = 0; i < e->count; i++)
        args[i] = wide_mask(em, e->args[i], floats);
    return apply(em, e->op, integers, args);
}

Value emit_wide_select(Emitter *em, Expr e) {
    int bits = lane_bits(em, e->type), count = 0;
    if (em->target->arch != ARCH_X86 || target_implies(em->target, FEATURE_AVX512) || bits < 32 ||
        e->args[0]->type.lanes * bits <= 8 * target_vector_bytes(em->target))
        return NULL;
    count_tests(em, e->args[0], bits, &count);
    if (count < FEWEST_TESTS || count > MOST_TESTS) return NULL;
    Value mask = wide_mask(em, e->args[0], with_lanes(FLOAT(bits), e->type.lanes));
    mask = LLVMBuildICmp(em->builder, LLVMIntSLT, mask, LLVMConstNull(LLVMTypeOf(mask)), "");
    Value if_true = emit(em, e->args[1]);
    return LLVMBuildSelect(em->builder, mask, if_true, emit(em, e->args[2]), "");
}
