// Widening the bytes of one channel of interleaved pixels.
//
// LLVM would pack them side by side, and then spread them out again. But a byte shuffle can put
// each where it belongs, among zeros. It stays within 16-byte blocks, so each half of a register is
// given the blocks that it draws on, and channels share those.
#include "arith/range.h"
#include "cpu/emitter.h"

enum { BLOCK = 16, REGISTER = 32, MOST_BLOCKS = 4, NO_BYTE = -128 };

typedef struct Spread {
    Expr shuffle;
    int bytes; // Of a wide lane.
    int unit;  // 2 if neighbouring channels are picked together, to be parted afterwards.
} Spread;

// The blocks of the sources, end to end, that a block of the result draws on.
static Range blocks_for(const Spread *self, int block) {
    int lanes = BLOCK / self->bytes;
    Range blocks = {INT64_MAX, INT64_MIN};
    for (int lane = block * lanes; lane < (block + 1) * lanes; lane++) {
        int64_t source = self->shuffle->lanes[lane] / BLOCK;
        blocks = range_union(blocks, (Range){source, source});
    }
    return blocks;
}

static Value source_block(Emitter *em, const Spread *self, int64_t block) {
    int per_source = self->shuffle->args[0]->type.lanes / BLOCK;
    Value source = emit(em, self->shuffle->args[block / per_source]);
    return take_lanes(em, source, (int)(block % per_source) * BLOCK, 1, BLOCK);
}

static Value spread_register(Emitter *em, const Spread *self, int number) {
    Range blocks[] = {blocks_for(self, 2 * number), blocks_for(self, 2 * number + 1)};
    Value shuffler = intrinsic(em, "llvm.x86.avx2.pshuf.b", 0, NULL), result = NULL;
    int64_t last = greater(blocks[0].max - blocks[0].min, blocks[1].max - blocks[1].min);
    for (int64_t turn = 0; turn <= last; turn++) {
        Value halves[2], picks[REGISTER];
        for (int half = 0; half < 2; half++)
            halves[half] =
                source_block(em, self, lesser(blocks[half].min + turn, blocks[half].max));
        for (int i = 0; i < REGISTER; i++) {
            int64_t byte = self->shuffle->lanes[(number * REGISTER + i) / self->bytes];
            bool is_here =
                byte / BLOCK == blocks[i / BLOCK].min + turn && i % self->bytes < self->unit;
            int64_t pick = byte % BLOCK - byte % self->unit + i % self->bytes;
            picks[i] = integer_constant(em->i8, is_here ? pick : NO_BYTE);
        }
        Value part =
            call(em, shuffler, VALUES(join(em, 2, halves), LLVMConstVector(picks, REGISTER)));
        // LLVM would spend a third of the compile looking for better shuffles.
        part = fenced(em, part, with_lanes(FLOAT(32), REGISTER / 4));
        result = result ? LLVMBuildOr(em->builder, result, part, "") : part;
    }
    return result;
}

// LLVM does steps of two and four well, with masks and shifts.
static bool is_sparse(const Spread *self) {
    Expr e = self->shuffle;
    for (int i = 0; i < e->count; i++)
        if (e->args[i]->type.lanes != e->args[0]->type.lanes || e->args[i]->op != OP_LOAD)
            return false;
    for (int block = 0; block < e->type.lanes * self->bytes / BLOCK; block++)
        if (blocks_for(self, block).max - blocks_for(self, block).min >= MOST_BLOCKS) return false;
    int64_t step = e->lanes[1] - e->lanes[0];
    return e->args[0]->type.lanes % BLOCK == 0 && step >= 3 && step != 4;
}

Value emit_spread(Emitter *em, Expr cast) {
    Spread self = {cast->args[0], type_bytes(cast->type), 1};
    Expr e = self.shuffle;
    int lanes = e->type.lanes, count = lanes * self.bytes / REGISTER;
    if (e->op != OP_SHUFFLE || !same_type(element_of(e->type), UINT(8)) ||
        (self.bytes != 4 && (self.bytes != 2 || is_float(cast->type))) ||
        lanes * self.bytes % REGISTER != 0 || !target_implies(em->target, FEATURE_AVX2) ||
        target_implies(em->target, FEATURE_AVX512_CANNONLAKE) || cached_value(em, e) ||
        !is_sparse(&self))
        return NULL;
    bool is_paired = true;
    for (int lane = 0; lane < lanes; lane++)
        is_paired &= e->lanes[lane] % 2 == e->lanes[0] % 2;
    self.unit += is_paired;
    Value *registers = NEW_ARRAY(scratch_arena(), Value, count);
    for (int i = 0; i < count; i++)
        registers[i] = spread_register(em, &self, i);
    LLVMTypeRef wide = register_type(em, with_lanes(UINT(8 * self.bytes), lanes));
    Value result = LLVMBuildBitCast(em->builder, join(em, count, registers), wide, "");
    if (is_paired && e->lanes[0] % 2)
        result = LLVMBuildLShr(em->builder, result, integer_constant(wide, 8), "");
    else if (is_paired)
        result = LLVMBuildAnd(em->builder, result, integer_constant(wide, UINT8_MAX), "");
    if (!is_float(cast->type)) return result;
    return LLVMBuildSIToFP(em->builder, result, register_type(em, cast->type), "");
}
