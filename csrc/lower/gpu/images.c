// Finishing a kernel's use of images: one read fetches every channel, and a store to an image no
// longer needs the array's ordinary memory.
#include "arith/build.h"
#include "ir/image.h"
#include "lower/gpu/gpu.h"

static Expr read_all_channels(Rewriter *rewriter, Expr e) {
    if (!(e->flags & READS_MEMORY) && e->op != OP_WRITE_IMAGE) return e;
    e = rewrite_operands(rewriter, e);
    if (e->op != OP_READ_IMAGE && e->op != OP_WRITE_IMAGE) return e;
    Expr args[FIRST_IMAGE_COORDINATE + HLC_CHANNEL_AXIS] = {0};
    for (int i = 0; i < e->count; i++)
        args[i] = e->args[i];
    if (e->op == OP_WRITE_IMAGE) {
        if (is_float(e->type)) args[0] = reinterpret(UINT(e->type.bits), args[0]);
        args[0] = cast(with_bits(args[0]->type, 32), args[0]);
        return make(OP_WRITE_IMAGE, e->type, e->count, args);
    }
    Expr channel = args[1];
    args[1] = int_like(channel, ALL_CHANNELS);
    Expr texel = make(OP_READ_IMAGE, with_lanes(e->type, HLC_MOST_CHANNELS), e->count, args);
    Expr value = slice(texel, HLC_MOST_CHANNELS - 1, 1, 1);
    for (int c = HLC_MOST_CHANNELS - 2; c >= 0; c--)
        value = choose(equal(channel, int_like(channel, c)), slice(texel, c, 1, 1), value);
    return value;
}

void widen_texels(Kernel *kernel, Graph *graph) {
    kernel->body = rewrite_stmt(&(Rewriter){read_all_channels, {.arena = scratch_arena()}}, graph,
                                kernel->body);
}

bool is_written_as_image(ExprList captures, Expr memory) {
    FOR_EACH (capture, captures)
        if ((*capture)->op == OP_IMAGE && VIEW_CONSTANT(*capture, is_written) &&
            (*capture)->args[0] == memory)
            return true;
    return false;
}
