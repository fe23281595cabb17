#include "ir/op.h"

const OpInfo op_table[OP_COUNT] = {
#define X(name, spelling, operands, traits) {#name, spelling, operands, traits},
    FOR_EACH_OP(X)
#undef X
};
