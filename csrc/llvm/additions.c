// Past a kernel's first few hundred, or at the end of a long chain, `a + b` becomes `a - -b`.
// Strength reduction passes over that, and instruction selection turns it back.
#include "llvm/additions.h"

// The first addition of two variables in a block, from this instruction on; NULL if there is none.
static LLVMValueRef find_addition(LLVMValueRef at) {
    while (at && (LLVMGetInstructionOpcode(at) != LLVMAdd || LLVMIsConstant(LLVMGetOperand(at, 1))))
        at = LLVMGetNextInstruction(at);
    return at;
}

// Counts down the arithmetic that leads to a value, as a tree, and stops at none.
static int operations_left(LLVMValueRef value, int left) {
    if (!LLVMIsAInstruction(value) || LLVMIsALoadInst(value) || LLVMIsAPHINode(value)) return left;
    left--;
    for (int i = 0; i < LLVMGetNumOperands(value) && left > 0; i++)
        left = operations_left(LLVMGetOperand(value, (unsigned)i), left);
    return left;
}

static void disguise_in(LLVMValueRef function, LLVMBuilderRef builder) {
    enum { PLAIN_ADDITIONS = 512, LONG_CHAIN = 1024 };
    int count = 0;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (LLVMValueRef sum = find_addition(LLVMGetFirstInstruction(block)), next; sum;
             sum = next) {
            next = find_addition(LLVMGetNextInstruction(sum));
            if (++count <= PLAIN_ADDITIONS && operations_left(sum, LONG_CHAIN) > 0) continue;
            LLVMPositionBuilderBefore(builder, sum);
            LLVMValueRef negated = LLVMBuildNeg(builder, LLVMGetOperand(sum, 1), "");
            LLVMReplaceAllUsesWith(sum, LLVMBuildSub(builder, LLVMGetOperand(sum, 0), negated, ""));
            LLVMInstructionEraseFromParent(sum);
        }
    }
}

void disguise_additions(LLVMModuleRef module) {
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function))
        if (LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv)
            disguise_in(function, builder);
    LLVMDisposeBuilder(builder);
}
