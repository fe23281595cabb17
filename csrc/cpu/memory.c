// Loads and stores. A dense, unmasked access is one instruction. The others use the processor's
// masks, gathers and scatters where it has good ones; are spelled out lane by lane where they are
// short or likely to be hot; and otherwise call runtime/lanes.h, which keeps border code small.
#include "cpu/emitter.h"
#include "llvm/versions.h"

typedef struct Access {
    Expr memory, offset;
    Type type;
    Value address;       // Of a dense access.
    Value offsets, mask; // The first for any other. The mask may be NULL.
    Value value;         // To be stored, as it is in memory; NULL for a load.
} Access;

typedef enum Method { PLAIN, BY_INTRINSIC, BY_LANE, BY_CALL } Method;

static bool is_dense(const Access *access) {
    return access->offset->type.lanes == 1;
}

static bool has_constant_part(Expr mask) {
    if (mask->op != OP_AND) return mask->op == OP_TABLE;
    return mask->args[0]->op == OP_TABLE || mask->args[1]->op == OP_TABLE;
}

// LLVM splits a wide load into registers, and may then read one whose constant mask is all off.
static bool may_overread(const Emitter *em, const Access *access, Expr mask) {
    int bytes = access->type.lanes * type_bytes(access->type);
    return mask && is_dense(access) && has_constant_part(mask) &&
           bytes > target_vector_bytes(em->target);
}

static bool has_instruction(const Emitter *em, const Access *access) {
    int lanes = access->type.lanes;
    bool is_wide = access->type.bits >= 32;
    if (lanes < 4 || (lanes & (lanes - 1)) != 0) return false;
    if (is_dense(access))
        return target_implies(em->target, is_wide ? FEATURE_AVX : FEATURE_AVX512_SKYLAKE);
    return is_wide &&
           target_implies(em->target, access->value ? FEATURE_AVX512_SKYLAKE : FEATURE_AVX2);
}

static Method choose_method(const Emitter *em, const Access *access) {
    enum { FEW_LANES = 8 };
    int lanes = access->type.lanes;
    if (lanes == 1 || (is_dense(access) && !access->mask)) return PLAIN;
    if (has_instruction(em, access)) return BY_INTRINSIC;
    if (access->mask || lanes > MOST_PLANNED_LANES) return BY_CALL;
    // Offsets that come from data are a table look-up, and the others most often a clamped border.
    return lanes <= FEW_LANES || (access->offset->flags & READS_MEMORY) ? BY_LANE : BY_CALL;
}

// The part of a sum that inner loops do not change is added first, so that it can be hoisted.
static Value address_of(Emitter *em, Expr memory, Expr offset, int parts) {
    if (parts == 1 || offset->op != OP_ADD || cached_value(em, offset) ||
        map_get(&cpu(em)->unread_slots, KEY(offset)))
        return element_address(em, memory, emit(em, offset));
    Value rest = address_of(em, memory, offset->args[0], parts - !is_const(offset->args[1]));
    return offset_by(em, rest, memory_type(em, memory->symbol->element), emit(em, offset->args[1]));
}

static void locate(Emitter *em, Access *access) {
    if (is_dense(access))
        access->address = address_of(em, access->memory, access->offset, 2);
    else
        access->offsets = emit(em, access->offset);
}

static Value access_address(Emitter *em, const Access *access, Value address, Value value) {
    int alignment = type_bytes(access->type);
    Type type = is_dense(access) ? access->type : element_of(access->type);
    Value result = value ? store_to(em, value, address, alignment)
                         : load_from(em, memory_type(em, type), address, alignment);
    tag_access(em, result, access->memory);
    return result;
}

// A scalar that is masked off goes to or from the stack instead.
static Value access_plainly(Emitter *em, const Access *access) {
    Value address = access->address;
    if (access->mask) {
        Value spare = staging_area(em, STAGE_LANES, 8);
        spare = LLVMBuildBitCast(em->builder, spare, LLVMTypeOf(address), "");
        address = LLVMBuildSelect(em->builder, access->mask, address, spare, "");
    }
    Value result = access_address(em, access, address, access->value);
    return access->mask && !access->value ? LLVMBuildFreeze(em->builder, result, "") : result;
}

// Hides a constant mask from LLVM, with a test that always passes: see `llvm_widens_lone_lanes`.
static Value disguise_mask(Emitter *em, Value mask) {
    enum { NO_ADDRESS = 64 };
    Value run = LLVMBuildPtrToInt(em->builder, cpu(em)->run, em->i64, "");
    Value is_on = LLVMBuildICmp(em->builder, LLVMIntNE, run, i64_constant(em, NO_ADDRESS), "");
    return LLVMBuildAnd(em->builder, mask, splat(em, is_on, lanes_of(mask)), "");
}

static Value access_by_intrinsic(Emitter *em, const Access *access) {
    static const char *const names[2][2] = {{"llvm.masked.gather", "llvm.masked.scatter"},
                                            {"llvm.masked.load", "llvm.masked.store"}};
    LLVMTypeRef type = memory_type(em, access->type);
    Value address = is_dense(access) ? LLVMBuildBitCast(em->builder, access->address,
                                                        LLVMPointerType(type, 0), "")
                                     : element_address(em, access->memory, access->offsets);
    LLVMTypeRef mask_type = register_type(em, with_lanes(BOOL, access->type.lanes));
    Value mask = access->mask ? access->mask : LLVMConstAllOnes(mask_type);
    if (access->value && is_dense(access) && target_implies(em->target, FEATURE_AVX512) &&
        llvm_widens_lone_lanes())
        mask = disguise_mask(em, mask);

    Value args[4];
    int count = 0;
    if (access->value) args[count++] = access->value;
    args[count++] = address;
    unsigned address_index = (unsigned)count;
    if (llvm_masks_take_alignment()) args[count++] = i32_constant(em, type_bytes(access->type));
    args[count++] = mask;
    if (!access->value) args[count++] = LLVMConstNull(type);

    const char *name = names[is_dense(access)][access->value != NULL];
    Value result = call(em, intrinsic(em, name, TYPES(type, LLVMTypeOf(address))), count, args);
    if (!llvm_masks_take_alignment())
        LLVMAddCallSiteAttribute(result, address_index,
                                 attribute(em, "align", (uint64_t)type_bytes(access->type)));
    tag_access(em, result, access->memory);
    return result;
}

static Value access_by_lane(Emitter *em, const Access *access) {
    Value *results = NEW_ARRAY(scratch_arena(), Value, access->type.lanes);
    for (int i = 0; i < access->type.lanes; i++) {
        Value address = element_address(em, access->memory, lane_of(em, access->offsets, i));
        Value value = access->value ? lane_of(em, access->value, i) : NULL;
        results[i] = access_address(em, access, address, value);
    }
    return access->value ? NULL : join(em, access->type.lanes, results);
}

static Value mask_bits(Emitter *em, Value mask, int first, int count) {
    LLVMTypeRef bits = LLVMIntTypeInContext(em->context, (unsigned)count);
    Value part = mask ? take_lanes(em, mask, first, 1, count) : LLVMConstAllOnes(bits);
    return resize(em, LLVMBuildBitCast(em->builder, part, bits, ""), em->i64, false);
}

static Value skip_bytes(Emitter *em, Value address, int bytes) {
    return offset_by(em, address, em->i8, i64_constant(em, bytes));
}

static Value access_by_call(Emitter *em, const Access *access) {
    enum { LANES_PER_CALL = 64 };
    int lanes = access->type.lanes, bytes = type_bytes(access->type);
    int offset_bytes = is_dense(access) ? 0 : lane_bits(em, access->offset->type) / 8;
    Value staged = staging_area(em, STAGE_LANES, lanes * bytes);
    if (access->value) store_to(em, access->value, staged, 16);
    Value memory = emit(em, access->memory), offsets = LLVMConstNull(em->pointer);
    if (is_dense(access)) {
        memory = access->address;
    } else {
        offsets = staging_area(em, STAGE_OFFSETS, lanes * offset_bytes);
        store_to(em, access->offsets, offsets, 16);
    }
    for (int first = 0; first < lanes; first += LANES_PER_CALL) {
        int count = lanes - first < LANES_PER_CALL ? lanes - first : LANES_PER_CALL;
        Value args[6] = {[4] = i32_constant(em, bytes), i32_constant(em, offset_bytes)};
        args[0] = skip_bytes(em, staged, first * bytes);
        args[1] = skip_bytes(em, memory, is_dense(access) ? first * bytes : 0);
        args[2] = skip_bytes(em, offsets, first * offset_bytes);
        args[3] = mask_bits(em, access->mask, first, count);
        call_import(em, access->value ? "hlc_write_lanes" : "hlc_read_lanes", NULL, 6, args);
    }
    return access->value ? NULL : load_from(em, memory_type(em, access->type), staged, 16);
}

static Value perform(Emitter *em, const Access *access) {
    static Value (*const methods[])(Emitter *, const Access *) = {
        [PLAIN] = access_plainly,
        [BY_INTRINSIC] = access_by_intrinsic,
        [BY_LANE] = access_by_lane,
        [BY_CALL] = access_by_call,
    };
    return methods[choose_method(em, access)](em, access);
}

static Value emit_mask(Emitter *em, Expr mask, int lanes) {
    if (!mask) return NULL;
    return mask->type.lanes == lanes ? emit(em, mask) : splat(em, emit(em, mask), lanes);
}

static Value load_by_windows(Emitter *em, Expr e, const Access *access, const Windows *windows) {
    Block from[2] = {new_block(em, "windows"), new_block(em, "")}, after = new_block(em, "");
    branch_rarely(em, LLVMBuildNot(em->builder, windows->fit, ""), from[1], from[0]);
    Value values[2];
    for (int i = 0; i < 2; i++) {
        move_to(em, from[i]);
        int scope = begin_scope(em);
        values[i] = i == 0 ? read_windows(em, e, windows) : access_by_call(em, access);
        end_scope(em, scope);
        LLVMBuildBr(em->builder, after);
    }
    move_to(em, after);
    Value result = LLVMBuildPhi(em->builder, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(result, values, from, 2);
    return result;
}

static Value load_by_best_method(Emitter *em, Expr e, const Access *access) {
    Windows windows = plan_windows(em, e);
    return windows.count ? load_by_windows(em, e, access, &windows) : perform(em, access);
}

Value emit_load(Emitter *em, Expr e) {
    Access access = {.memory = e->args[0], .offset = e->args[1], .type = e->type};
    locate(em, &access);
    Expr mask = e->count > 2 ? e->args[2] : NULL;
    access.mask = emit_mask(em, mask, e->type.lanes);
    Value value = may_overread(em, &access, mask) ? access_by_call(em, &access)
                                                  : load_by_best_method(em, e, &access);
    if (map_get(&cpu(em)->on_stack, KEY(access.memory)) && map_get(&cpu(em)->steering, KEY(e)))
        value = LLVMBuildFreeze(em->builder, value, "");
    return from_memory(em, value, e->type);
}

// Large NumPy arrays are aligned to no more than this.
enum { STREAMED_BYTES = 16 };

static bool can_stream(const Access *access) {
    return is_dense(access) && !access->mask &&
           access->type.lanes * type_bytes(access->type) % STREAMED_BYTES == 0;
}

static void stream_pieces(Emitter *em, const Access *access) {
    int lanes = STREAMED_BYTES / type_bytes(access->type);
    LLVMTypeRef element = memory_type(em, element_of(access->type));
    for (int first = 0; first < access->type.lanes; first += lanes) {
        Value address = offset_by(em, access->address, element, i64_constant(em, first));
        Value piece = take_lanes(em, access->value, first, 1, lanes), one = i32_constant(em, 1);
        Value store = access_address(em, access, address, piece);
        LLVMSetAlignment(store, STREAMED_BYTES);
        set_metadata(em, store, "nontemporal", metadata_node(em, VALUES(one)));
    }
}

static void stream_if_aligned(Emitter *em, const Access *access) {
    Value address = access->address;
    Value number = LLVMBuildPtrToInt(em->builder, address, em->i64, "");
    Value excess = LLVMBuildAnd(em->builder, number, i64_constant(em, STREAMED_BYTES - 1), "");
    Block aligned = new_block(em, "stream"), unaligned = new_block(em, "");
    Block after = new_block(em, "");
    LLVMBuildCondBr(em->builder, LLVMBuildIsNull(em->builder, excess, ""), aligned, unaligned);

    move_to(em, aligned);
    stream_pieces(em, access);
    LLVMBuildBr(em->builder, after);

    // Volatile, or LLVM would merge the two stores into an ordinary one.
    move_to(em, unaligned);
    LLVMSetVolatile(access_address(em, access, address, access->value), true);
    LLVMBuildBr(em->builder, after);
    move_to(em, after);
    cpu(em)->has_streamed = true;
}

// LLVM 22 makes a masked store of `f[x] = select(c, v, f[x])`. Without AVX-512 that takes AMD's
// processors ten times as long as a blend and a store.
static Value emit_stored_value(Emitter *em, const Write *write) {
    Expr e = write->value;
    Value value = to_memory(em, emit(em, e), e->type);
    int bits = e->type.lanes * e->type.bits;
    bool keeps_some = false;
    for (int i = 0; i < e->count && (e->op == OP_SELECT || e->op == OP_MIN || e->op == OP_MAX); i++)
        keeps_some |= e->args[i]->op == OP_LOAD && e->args[i]->args[0] == write->memory;
    if (!keeps_some || is_index(e->type) || e->type.bits < 32 || bits % 128 ||
        target_implies(em->target, FEATURE_AVX512))
        return value;
    return fenced(em, value, with_lanes(FLOAT(32), bits / 32));
}

void emit_store(Emitter *em, const Stmt *store) {
    int count = store->store.writes.count;
    Access *accesses = NEW_ARRAY(scratch_arena(), Access, count);
    for (int i = 0; i < count; i++) {
        const Write *write = &store->store.writes.items[i];
        Access *access = &accesses[i];
        *access = (Access){write->memory, write->offset, .type = write->value->type};
        locate(em, access);
        access->value = emit_stored_value(em, write);
        access->mask = emit_mask(em, write->mask, access->type.lanes);
    }
    for (const Access *access = accesses; access < accesses + count; access++) {
        if (store->store.is_streaming && can_stream(access))
            stream_if_aligned(em, access);
        else
            perform(em, access);
        forget_reads(em, access->memory);
    }
}
