// C's fmod, for a machine that has no library. It is long division in binary: the divisor is
// doubled until it would pass the dividend, and then taken away wherever it fits as it is halved
// back. Every step is exact.
#include <math.h>

#include "ptx/emitter.h"

static Value is_at_most(Emitter *em, Value a, Value b) {
    return LLVMBuildFCmp(em->builder, LLVMRealOLE, a, b, "");
}

static Value scaled(Emitter *em, Value value, double factor) {
    return LLVMBuildFMul(em->builder, value, LLVMConstReal(LLVMTypeOf(value), factor), "");
}

static Value phi_from(Emitter *em, Value first, Block from) {
    Value phi = LLVMBuildPhi(em->builder, LLVMTypeOf(first), "");
    LLVMAddIncoming(phi, &first, &from, 1);
    return phi;
}

static void define_remainder(Emitter *em, Value function) {
    LLVMBuilderRef builder = em->builder;
    LLVMSetLinkage(function, LLVMInternalLinkage);
    begin_function(em, function);
    Value x = LLVMGetParam(function, 0);
    LLVMTypeRef type = LLVMTypeOf(x);
    Value dividend = call_intrinsic(em, "llvm.fabs", VALUES(x));
    Value divisor = call_intrinsic(em, "llvm.fabs", VALUES(LLVMGetParam(function, 1)));
    Value is_defined = LLVMBuildAnd(
        builder, LLVMBuildFCmp(builder, LLVMRealOLT, dividend, LLVMConstReal(type, INFINITY), ""),
        LLVMBuildFCmp(builder, LLVMRealOGT, divisor, LLVMConstNull(type), ""), "");
    Block start = current_block(em), undefined = new_block(em, "undefined");
    Block up = new_block(em, "up"), down = new_block(em, "down"), done = new_block(em, "done");
    LLVMBuildCondBr(builder, is_defined, up, undefined);
    move_to(em, undefined);
    LLVMBuildRet(builder, LLVMConstReal(type, NAN));

    move_to(em, up);
    Value greatest = phi_from(em, divisor, start), twice = scaled(em, greatest, 2);
    LLVMAddIncoming(greatest, &twice, &up, 1);
    LLVMBuildCondBr(builder, is_at_most(em, twice, dividend), up, down);

    move_to(em, down);
    Value multiple = phi_from(em, greatest, up), before = phi_from(em, dividend, up);
    Value rest = LLVMBuildSelect(builder, is_at_most(em, multiple, before),
                                 LLVMBuildFSub(builder, before, multiple, ""), before, "");
    Value half = scaled(em, multiple, 0.5);
    LLVMAddIncoming(multiple, &half, &down, 1);
    LLVMAddIncoming(before, &rest, &down, 1);
    LLVMBuildCondBr(builder, is_at_most(em, multiple, divisor), done, down);

    move_to(em, done);
    LLVMBuildRet(builder, call_intrinsic(em, "llvm.copysign", VALUES(rest, x)));
}

void define_remainders(Emitter *em) {
    static const char *const names[] = {"hlc_fmodf", "hlc_fmod"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        Value function = LLVMGetNamedFunction(em->module, names[i]);
        if (function) define_remainder(em, function);
    }
}
