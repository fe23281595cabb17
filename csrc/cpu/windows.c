// Gathering short elements that lie close together, as they do where a boundary condition clamps or
// mirrors a dense load. A window is one dense vector load. A few of them cover all the lanes, the
// last shifted back so that it reads nothing beyond, and a byte shuffle picks from each. Whether
// the lanes are close enough for that is tested at run time.
#include "arith/range.h"
#include "cpu/emitter.h"

enum { WINDOW_BYTES = 16, LONGEST_SPAN = 256, DEEPEST = 24 };

// About how far apart the furthest lanes are, going by the ramp that they are made from. The first
// ramp ends the search, so a node that has been tried at this depth has none.
static int64_t usual_spread(Expr e, int depth, Map *tried) {
    if (e->op == OP_TABLE) return e->facts.range.max - e->facts.range.min;
    uint64_t key = (uint64_t)e->id * DEEPEST + (uint64_t)depth;
    if (e->type.lanes == 1 || is_bool(e->type) || depth == DEEPEST || map_get(tried, key)) return 0;
    map_put(tried, key, e);
    int64_t spread = 0, by = e->count == 2 && is_const(e->args[1]) ? value_of(e->args[1]) : 0;
    for (int i = 0; i < e->count && spread == 0; i++)
        spread = usual_spread(e->args[i], depth + 1, tried);
    if (spread == 0 || spread > LONGEST_SPAN) return spread;
    if (e->op == OP_MUL && by >= -LONGEST_SPAN && by <= LONGEST_SPAN && by != 0)
        return spread * (by < 0 ? -by : by);
    return e->op == OP_RAW_SHR && by > 0 && by < 8 ? (spread >> by) + 1 : spread;
}

// Adding a scalar moves the windows, and leaves the shuffles to be shared among rows and channels.
static Expr varying_part(Expr offset) {
    for (int i = 0; offset->op == OP_ADD && i < 2; i++)
        if (offset->args[i]->op == OP_BROADCAST || is_const(offset->args[i]))
            return offset->args[1 - i];
    return offset;
}

// For each byte of the result, how far into the span it is.
static Value byte_places(Emitter *em, Value places, Type type) {
    int bytes = type_bytes(type);
    LLVMTypeRef elements = register_type(em, with_lanes(UINT(8 * bytes), type.lanes));
    places = resize(em, places, elements, false);
    if (bytes == 2) {
        places = LLVMBuildMul(em->builder, places, integer_constant(elements, 0x0202), "");
        places = LLVMBuildAdd(em->builder, places, integer_constant(elements, 0x0100), "");
    }
    return LLVMBuildBitCast(em->builder, places,
                            LLVMVectorType(em->i8, (unsigned)(bytes * type.lanes)), "");
}

Windows plan_windows(Emitter *em, Expr load) {
    int bytes = type_bytes(load->type), total = bytes * load->type.lanes;
    Expr offset = load->args[1];
    if (load->count > 2 || offset->type.lanes == 1 || bytes > 2 || total % WINDOW_BYTES != 0 ||
        em->has_wide_indices || !target_implies(em->target, FEATURE_SSE41))
        return (Windows){0};
    int64_t longest = (usual_spread(offset, 0, &(Map){.arena = scratch_arena()}) + 1) * bytes;
    if (longest <= 4 || longest > 4 * greater(target_vector_bytes(em->target), 32))
        return (Windows){0};
    Windows windows = {.bytes = longest > 24 ? WINDOW_BYTES : longest > 12 ? 8 : 4};
    if (longest > 96 && total % 64 == 0 && target_implies(em->target, FEATURE_AVX512_CANNONLAKE))
        windows.bytes = 64;
    windows.count = ((int)longest + windows.bytes - 1) / windows.bytes;

    // Differences from the first lane are exact, even if the varying part alone has wrapped.
    Value lanes = emit(em, varying_part(offset));
    lanes =
        LLVMBuildSub(em->builder, lanes, splat(em, lane_of(em, lanes, 0), load->type.lanes), "");
    Value least = call_intrinsic(em, "llvm.vector.reduce.smin", VALUES(lanes));
    Value greatest = call_intrinsic(em, "llvm.vector.reduce.smax", VALUES(lanes));
    Value spread = LLVMBuildSub(em->builder, greatest, least, "");
    spread =
        LLVMBuildMul(em->builder, resize(em, spread, em->i64, false), i64_constant(em, bytes), "");
    windows.last = LLVMBuildAdd(em->builder, spread, i64_constant(em, bytes - windows.bytes), "");
    windows.fit = LLVMBuildICmp(em->builder, LLVMIntULE, windows.last,
                                i64_constant(em, (int64_t)(windows.count - 1) * windows.bytes), "");
    windows.places = byte_places(
        em, LLVMBuildSub(em->builder, lanes, splat(em, least, load->type.lanes), ""), load->type);
    windows.first = LLVMBuildAdd(em->builder, lane_of(em, emit(em, offset), 0), least, "");
    return windows;
}

// The window's bytes in every part of a vector.
static Value repeated(Emitter *em, Expr memory, Value address, int bytes, int total) {
    Value window = load_from(em, LLVMVectorType(em->i32, (unsigned)bytes / 4), address, 1);
    tag_access(em, window, memory);
    int64_t *picks = NEW_ARRAY(scratch_arena(), int64_t, total / 4);
    for (int i = 0; i < total / 4; i++)
        picks[i] = i % (bytes / 4);
    return LLVMBuildBitCast(em->builder, pick_lanes(em, window, NULL, total / 4, picks),
                            LLVMVectorType(em->i8, (unsigned)total), "");
}

// A place outside the window picks 0.
static Value pick_from_window(Emitter *em, Value window, int bytes, Value places) {
    LLVMTypeRef type = LLVMTypeOf(places);
    int total = lanes_of(places);
    if (bytes == 64) {
        Value permuter = intrinsic(em, "llvm.x86.avx512.permvar.qi.512", 0, NULL);
        Value is_inside =
            LLVMBuildICmp(em->builder, LLVMIntULT, places, integer_constant(type, bytes), "");
        return LLVMBuildSelect(em->builder, is_inside,
                               call_in_pieces(em, permuter, total / 64, window, places),
                               LLVMConstNull(type), "");
    }
    static const char *const names[] = {"llvm.x86.ssse3.pshuf.b.128", "llvm.x86.avx2.pshuf.b",
                                        "llvm.x86.avx512.pshuf.b.512"};
    int width = total % 64 == 0 && target_implies(em->target, FEATURE_AVX512_SKYLAKE) ? 64
                : total % 32 == 0 && target_implies(em->target, FEATURE_AVX2)         ? 32
                                                                                      : 16;
    places =
        call_intrinsic(em, "llvm.uadd.sat", VALUES(places, integer_constant(type, 0x80 - bytes)));
    return call_in_pieces(em, intrinsic(em, names[width / 32], 0, NULL), total / width, window,
                          places);
}

Value read_windows(Emitter *em, Expr load, const Windows *windows) {
    int total = lanes_of(windows->places);
    Value span = element_address(em, load->args[0], resize(em, windows->first, em->i64, true));
    Value result = LLVMConstNull(LLVMTypeOf(windows->places));
    for (int i = 0; i < windows->count; i++) {
        Value start = call_intrinsic(
            em, "llvm.umin", VALUES(i64_constant(em, (int64_t)i * windows->bytes), windows->last));
        Value window =
            repeated(em, load->args[0], offset_by(em, span, em->i8, start), windows->bytes, total);
        Value places = LLVMBuildSub(em->builder, windows->places,
                                    splat(em, resize(em, start, em->i8, false), total), "");
        result = LLVMBuildOr(em->builder, result,
                             pick_from_window(em, window, windows->bytes, places), "");
    }
    return LLVMBuildBitCast(em->builder, result, memory_type(em, load->type), "");
}
