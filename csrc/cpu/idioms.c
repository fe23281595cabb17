// Instructions that LLVM would not find, mostly because it does not know our facts: saturating
// sums, rounding multiplies, dot products and estimates. It finds averages for itself.
#include "cpu/emitter.h"

static Value emit_as(Emitter *em, Expr e, Type element) {
    return resize(em, emit(em, e), register_type(em, with_lanes(element, e->type.lanes)),
                  is_signed(e->type));
}

// The other operand, if `e` is `op` with that constant; else NULL.
static Expr operand_beside(Expr e, Op op, int64_t value) {
    return e && e->op == op && is_value(e->args[1], value) ? e->args[0] : NULL;
}

// A cast that keeps every value changes nothing that an idiom depends on.
static Expr without_cast(Expr e) {
    bool keeps = e->op == OP_CAST && e->type.bits < 64 && always_fits(e->args[0], e->type);
    return keeps ? without_cast(e->args[0]) : e;
}

// `x`, if `e` is x clamped to the type, less any side of the clamp that was needless; else NULL.
static Expr unclamped(Expr e, Type type) {
    if (!always_fits(e, type)) return NULL;
    Expr inner = NULL;
    for (int side = 0; side < 2; side++) {
        e = without_cast(e);
        Expr next = operand_beside(e, OP_MIN, (int64_t)type_max(type));
        if (!next) next = operand_beside(e, OP_MAX, (int64_t)type_min(type));
        if (!next) break;
        e = inner = next;
    }
    return inner ? without_cast(inner) : NULL;
}

static Value emit_saturating_sum(Emitter *em, Expr clamped, Type type) {
    static const char *const names[2][2] = {{"llvm.uadd.sat", "llvm.usub.sat"},
                                            {"llvm.sadd.sat", "llvm.ssub.sat"}};
    Expr sum = unclamped(clamped, type);
    if (!sum || (sum->op != OP_ADD && sum->op != OP_SUB) || sum->type.bits <= type.bits)
        return NULL;
    // An unsigned difference wraps around instead of going below zero.
    if (sum->op == OP_SUB && is_unsigned(sum->type)) return NULL;
    if (!always_fits(sum->args[0], type) || !always_fits(sum->args[1], type)) return NULL;
    if (is_signed(type) && is_unsigned(sum->type)) return NULL;
    Value a = emit_as(em, sum->args[0], type), b = emit_as(em, sum->args[1], type);
    return call_intrinsic(em, names[is_signed(type)][sum->op == OP_SUB], VALUES(a, b));
}

// A target's intrinsic for one width of register.
typedef struct Instruction {
    TargetArch arch;
    Feature feature; // Or FEATURE_COUNT, if every processor has it.
    int bytes;
    const char *name;
} Instruction;

static bool can_use(const Emitter *em, const Instruction *instruction, int operand_bytes) {
    Feature feature = instruction->feature;
    return em->target->arch == instruction->arch && operand_bytes % instruction->bytes == 0 &&
           (feature == FEATURE_COUNT || target_implies(em->target, feature));
}

// A third operand, which comes first, is an accumulator. The operands' declared types differ
// between versions of LLVM.
Value call_in_pieces(Emitter *em, Value function, int pieces, Value a, Value b) {
    int count = (int)LLVMCountParams(function), lanes = lanes_of(a) / pieces;
    Value *results = NEW_ARRAY(scratch_arena(), Value, pieces);
    for (int piece = 0; piece < pieces; piece++) {
        Value args[3] = {LLVMConstNull(LLVMTypeOf(LLVMGetParam(function, 0)))};
        for (int i = count - 2; i < count; i++) {
            Value part = take_lanes(em, i == count - 2 ? a : b, piece * lanes, 1, lanes);
            LLVMTypeRef declared = LLVMTypeOf(LLVMGetParam(function, (unsigned)i));
            args[i] = LLVMBuildBitCast(em->builder, part, declared, "");
        }
        results[piece] = call(em, function, count, args);
    }
    return join(em, pieces, results);
}

// (a * b + 2^14) >> 15, of int16s. Only -32768 squared overflows: x86 wraps it and ARM saturates.
static Value emit_rounding_multiply(Emitter *em, Expr e) {
    static const Instruction instructions[] = {
        {ARCH_X86, FEATURE_AVX512_SKYLAKE, 64, "llvm.x86.avx512.pmul.hr.sw.512"},
        {ARCH_X86, FEATURE_AVX2, 32, "llvm.x86.avx2.pmul.hr.sw"},
        {ARCH_X86, FEATURE_SSE41, 16, "llvm.x86.ssse3.pmul.hr.sw.128"},
        {ARCH_ARM, FEATURE_COUNT, 16, "llvm.aarch64.neon.sqrdmulh"},
    };
    Expr clamped = unclamped(e, INT(16)), shifted = clamped ? clamped : without_cast(e);
    Expr product = operand_beside(operand_beside(shifted, OP_RAW_SHR, 15), OP_ADD, 1 << 14);
    if (!product || product->op != OP_MUL || product->type.bits < 32 ||
        !always_fits(product->args[0], INT(16)) || !always_fits(product->args[1], INT(16)))
        return NULL;
    bool is_arm = em->target->arch == ARCH_ARM, may_overflow = !always_fits(shifted, INT(16));
    if (is_arm && may_overflow && !clamped) return NULL;
    for (const Instruction *it = instructions; it < instructions + COUNT_OF(instructions); it++) {
        if (!can_use(em, it, 2 * e->type.lanes)) continue;
        LLVMTypeRef piece = register_type(em, with_lanes(INT(16), it->bytes / 2));
        Value a = emit_as(em, product->args[0], INT(16));
        Value b = emit_as(em, product->args[1], INT(16));
        Value result = call_in_pieces(em, intrinsic(em, it->name, is_arm, &piece),
                                      2 * e->type.lanes / it->bytes, a, b);
        if (is_arm || !clamped) return result;
        Value wrapped = LLVMBuildICmp(em->builder, LLVMIntEQ, result,
                                      integer_constant(LLVMTypeOf(result), INT16_MIN), "");
        return LLVMBuildXor(em->builder, result, resize(em, wrapped, LLVMTypeOf(result), true), "");
    }
    return NULL;
}

Value emit_narrowing_idiom(Emitter *em, Expr cast) {
    Type to = cast->type;
    Expr wide = cast->args[0];
    if (to.lanes == 1 || !is_integer(to) || is_bool(to) || !is_integer(wide->type) ||
        to.bits >= wide->type.bits)
        return NULL;
    Value value = emit_saturating_sum(em, wide, UINT(to.bits));
    if (!value) value = emit_saturating_sum(em, wide, INT(to.bits));
    return value || to.bits != 16 ? value : emit_rounding_multiply(em, wide);
}

// Dot products.

// Each sums the products of the operands' lanes that lie within one 32-bit lane.
static const struct DotProduct {
    Instruction instruction;
    int bits;
    TypeCode first, second;
} dot_products[] = {
    {{ARCH_X86, FEATURE_AVX512_ZEN4, 64, "llvm.x86.avx512.vpdpbusd.512"}, 8, TYPE_UINT, TYPE_INT},
    {{ARCH_X86, FEATURE_AVX512_ZEN4, 32, "llvm.x86.avx512.vpdpbusd.256"}, 8, TYPE_UINT, TYPE_INT},
    {{ARCH_X86, FEATURE_AVXVNNI, 32, "llvm.x86.avx512.vpdpbusd.256"}, 8, TYPE_UINT, TYPE_INT},
    {{ARCH_X86, FEATURE_AVX512_SKYLAKE, 64, "llvm.x86.avx512.pmaddw.d.512"},
     16,
     TYPE_INT,
     TYPE_INT},
    {{ARCH_X86, FEATURE_AVX2, 32, "llvm.x86.avx2.pmadd.wd"}, 16, TYPE_INT, TYPE_INT},
    {{ARCH_X86, FEATURE_COUNT, 16, "llvm.x86.sse2.pmadd.wd"}, 16, TYPE_INT, TYPE_INT},
    {{ARCH_ARM, FEATURE_ARM_DOT_PROD, 16, "llvm.aarch64.neon.udot"}, 8, TYPE_UINT, TYPE_UINT},
    {{ARCH_ARM, FEATURE_ARM_DOT_PROD, 16, "llvm.aarch64.neon.sdot"}, 8, TYPE_INT, TYPE_INT},
};

static Value try_dot_product(Emitter *em, const struct DotProduct *dot, Expr a, Expr b) {
    Type first = with_code(INT(dot->bits), dot->first), second = with_code(first, dot->second);
    int bytes = a->type.lanes * dot->bits / 8;
    if (!can_use(em, &dot->instruction, bytes) || !always_fits(a, first) || !always_fits(b, second))
        return NULL;
    LLVMTypeRef neon[] = {LLVMVectorType(em->i32, 4), LLVMVectorType(em->i8, 16)};
    Value function =
        intrinsic(em, dot->instruction.name, em->target->arch == ARCH_ARM ? 2 : 0, neon);
    Value left = emit_as(em, a, first), right = emit_as(em, b, second);
    return call_in_pieces(em, function, bytes / dot->instruction.bytes, left, right);
}

Value emit_dot_product(Emitter *em, Expr reduce) {
    Expr product = reduce->args[0];
    if (reduce->payload != OP_ADD || product->op != OP_MUL || !is_integer(product->type) ||
        product->type.bits != 32 || (product->flags & HAS_EFFECT))
        return NULL;
    int factor = product->type.lanes / reduce->type.lanes;
    for (int i = 0; i < COUNT_OF(dot_products); i++) {
        const struct DotProduct *dot = &dot_products[i];
        if (factor % (32 / dot->bits) != 0) continue;
        Value sums = try_dot_product(em, dot, product->args[0], product->args[1]);
        if (!sums) sums = try_dot_product(em, dot, product->args[1], product->args[0]);
        if (sums) return sums;
    }
    return NULL;
}

// Sums of products of int16s.

typedef struct Addends {
    ExprList products, others;
} Addends;

// It is only faster if the factor is already in narrow lanes, or is a broadcast.
static bool is_short_factor(Expr e) {
    return always_fits(e, INT(16)) && (e->op == OP_BROADCAST || is_const(e) ||
                                       (e->op == OP_CAST && e->args[0]->type.bits <= 16));
}

static bool is_short_product(Expr e) {
    return e->op == OP_MUL && is_short_factor(e->args[0]) && is_short_factor(e->args[1]);
}

static void gather_addends(const Emitter *em, Expr e, Addends *addends, int depth) {
    enum { DEEPEST = 32, MOST_ADDENDS = 64 };
    bool has_room =
        depth < DEEPEST && addends->products.count + addends->others.count < MOST_ADDENDS;
    bool is_new = !cached_value(em, e);
    if (e->op == OP_ADD && is_new && has_room) {
        gather_addends(em, e->args[0], addends, depth + 1);
        gather_addends(em, e->args[1], addends, depth + 1);
        return;
    }
    ExprList *list = is_new && is_short_product(e) ? &addends->products : &addends->others;
    PUSH(scratch_arena(), *list, e);
}

// x86 interleaves within 16-byte blocks, so low and high halves are taken of each block.
static Value interleave_halves(Emitter *em, Value a, Value b, int half) {
    int lanes = lanes_of(a);
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i - i % 8 + half * 4 + i % 8 / 2 + i % 2 * lanes;
    return pick_lanes(em, a, b, lanes, picks);
}

static Value sum_pairs(Emitter *em, const Instruction *instruction, ExprList products, int half) {
    Value function = intrinsic(em, instruction->name, 0, NULL), total = NULL;
    for (int i = 0; i < products.count; i += 2) {
        Value sides[2];
        for (int k = 0; k < 2; k++) {
            Value first = emit_as(em, products.items[i]->args[k], INT(16));
            Value second = i + 1 < products.count
                               ? emit_as(em, products.items[i + 1]->args[k], INT(16))
                               : LLVMConstNull(LLVMTypeOf(first));
            sides[k] = interleave_halves(em, first, second, half);
        }
        Value sums = call_in_pieces(em, function, 2 * lanes_of(sides[0]) / instruction->bytes,
                                    sides[0], sides[1]);
        total = total ? LLVMBuildAdd(em->builder, total, sums, "") : sums;
    }
    return total;
}

static Value emit_sum_of_products(Emitter *em, Expr sum) {
    int lanes = sum->type.lanes;
    if (!is_integer(sum->type) || sum->type.bits != 32 || lanes % 8 != 0 ||
        (sum->flags & HAS_EFFECT))
        return NULL;
    const struct DotProduct *dot = dot_products, *end = dot + COUNT_OF(dot_products);
    while (dot < end && (dot->bits != 16 || !can_use(em, &dot->instruction, 2 * lanes)))
        dot++;
    Addends addends = {0};
    if (dot < end) gather_addends(em, sum, &addends, 0);
    if (addends.products.count < 2) return NULL;

    Value low = sum_pairs(em, &dot->instruction, addends.products, 0);
    Value high = sum_pairs(em, &dot->instruction, addends.products, 1);
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i / 8 * 4 + i % 4 + i / 4 % 2 * (lanes / 2);
    Value total = pick_lanes(em, low, high, lanes, picks);
    FOR_EACH (other, addends.others)
        total = LLVMBuildAdd(em->builder, total, emit(em, *other), "");
    return total;
}

// Single instructions.

// LLVM finds these only sometimes. If an operand is 0 it prefers a comparison and a mask to a
// minimum, beside a scalar it merges that comparison with others into a mask of bytes, and it may
// widen the operands of a high multiply.
static const struct Direct {
    Op op;
    TypeCode code;
    int bits;
    Instruction instruction;
} directs[] = {
    {OP_MIN, TYPE_FLOAT, 32, {ARCH_X86, FEATURE_AVX, 32, "llvm.x86.avx.min.ps.256"}},
    {OP_MIN, TYPE_FLOAT, 32, {ARCH_X86, FEATURE_COUNT, 16, "llvm.x86.sse.min.ps"}},
    {OP_MAX, TYPE_FLOAT, 32, {ARCH_X86, FEATURE_AVX, 32, "llvm.x86.avx.max.ps.256"}},
    {OP_MAX, TYPE_FLOAT, 32, {ARCH_X86, FEATURE_COUNT, 16, "llvm.x86.sse.max.ps"}},
    {OP_MIN, TYPE_FLOAT, 64, {ARCH_X86, FEATURE_AVX, 32, "llvm.x86.avx.min.pd.256"}},
    {OP_MAX, TYPE_FLOAT, 64, {ARCH_X86, FEATURE_AVX, 32, "llvm.x86.avx.max.pd.256"}},
    {OP_MUL_HIGH,
     TYPE_UINT,
     16,
     {ARCH_X86, FEATURE_AVX512_SKYLAKE, 64, "llvm.x86.avx512.pmulhu.w.512"}},
    {OP_MUL_HIGH, TYPE_UINT, 16, {ARCH_X86, FEATURE_AVX2, 32, "llvm.x86.avx2.pmulhu.w"}},
    {OP_MUL_HIGH, TYPE_UINT, 16, {ARCH_X86, FEATURE_COUNT, 16, "llvm.x86.sse2.pmulhu.w"}},
    {OP_MUL_HIGH,
     TYPE_INT,
     16,
     {ARCH_X86, FEATURE_AVX512_SKYLAKE, 64, "llvm.x86.avx512.pmulh.w.512"}},
    {OP_MUL_HIGH, TYPE_INT, 16, {ARCH_X86, FEATURE_AVX2, 32, "llvm.x86.avx2.pmulh.w"}},
    {OP_MUL_HIGH, TYPE_INT, 16, {ARCH_X86, FEATURE_COUNT, 16, "llvm.x86.sse2.pmulh.w"}},
};

// Twelve bits of 1 / x, or of 1 / sqrt(x).
static Value emit_estimate(Emitter *em, Expr divisor) {
    static const Instruction instructions[2][2] = {
        {{ARCH_X86, FEATURE_AVX, 32, "llvm.x86.avx.rcp.ps.256"},
         {ARCH_X86, FEATURE_COUNT, 16, "llvm.x86.sse.rcp.ps"}},
        {{ARCH_X86, FEATURE_AVX, 32, "llvm.x86.avx.rsqrt.ps.256"},
         {ARCH_X86, FEATURE_COUNT, 16, "llvm.x86.sse.rsqrt.ps"}},
    };
    bool is_root = divisor->op == OP_SQRT;
    const Instruction *it = &instructions[is_root][0];
    if (!can_use(em, it, 4 * divisor->type.lanes)) it++;
    if (divisor->type.bits != 32 || !can_use(em, it, 4 * divisor->type.lanes)) return NULL;
    int lanes = it->bytes / 4, pieces = divisor->type.lanes / lanes;
    Value operand = emit(em, is_root ? divisor->args[0] : divisor);
    Value *results = NEW_ARRAY(scratch_arena(), Value, pieces);
    for (int i = 0; i < pieces; i++) {
        Value piece = take_lanes(em, operand, i * lanes, 1, lanes);
        results[i] = call(em, intrinsic(em, it->name, 0, NULL), VALUES(piece));
    }
    return join(em, pieces, results);
}

Value emit_binary_idiom(Emitter *em, Expr e) {
    if (e->type.lanes == 1 || e->count != 2) return NULL;
    // A division has a payload if it is an inverse that may be estimated.
    if (e->op == OP_DIV && e->payload) return emit_estimate(em, e->args[1]);
    if (e->op == OP_ADD) return emit_sum_of_products(em, e);
    bool is_beside_zero = is_const(e->args[1]) && e->args[1]->payload == 0;
    bool has_scalar = e->args[0]->op == OP_BROADCAST || e->args[1]->op == OP_BROADCAST;
    if (is_float(e->type) &&
        (!(is_beside_zero || has_scalar) || target_vector_bytes(em->target) > 32))
        return NULL;
    int bytes = e->type.lanes * type_bytes(e->type);
    for (const struct Direct *it = directs; it < directs + COUNT_OF(directs); it++) {
        if (it->op != e->op || it->code != e->type.code || it->bits != e->type.bits ||
            !can_use(em, &it->instruction, bytes))
            continue;
        Value a = emit(em, e->args[0]), b = emit(em, e->args[1]);
        return call_in_pieces(em, intrinsic(em, it->instruction.name, 0, NULL),
                              bytes / it->instruction.bytes, a, b);
    }
    return NULL;
}
