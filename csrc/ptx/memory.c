// A work-item's dealings with memory: loads, stores, atomic updates, textures and reports.
#include "arith/build.h"
#include "base/text.h"
#include "ir/image.h"
#include "ptx/emitter.h"

// An offset's constant is added after the rest has been widened, which lets it join the
// instruction. It is small enough that the rest fits in 32 bits whenever the whole does.
static Value address_of(Emitter *em, Expr memory, Expr offset) {
    enum { LARGEST_DISPLACEMENT = 1 << 20 };
    int64_t shift =
        offset->op == OP_ADD && is_const(offset->args[1]) ? value_of(offset->args[1]) : 0;
    if (shift > LARGEST_DISPLACEMENT || shift < -LARGEST_DISPLACEMENT) shift = 0;
    Value rest = resize(em, emit(em, shift ? offset->args[0] : offset), em->i64, true);
    return offset_by(em, element_address(em, memory, rest),
                     memory_type(em, memory->symbol->element), i64_constant(em, shift));
}

static int bytes_of(Type type) {
    return type_bytes(type) * type.lanes;
}

// LLVM takes a private element that nobody wrote to be undefined, unless it is frozen. What a
// kernel only reads goes through the read-only cache.
static Value load_element(Emitter *em, Expr e, Value address) {
    Expr memory = e->args[0];
    Value value = load_from(em, memory_type(em, e->type), address, bytes_of(e->type));
    tag_access(em, value, memory);
    if (map_get(&ptx(em)->is_private, KEY(memory)))
        value = LLVMBuildFreeze(em->builder, value, "");
    else if (!map_get(&ptx(em)->written, KEY(memory)))
        set_metadata(em, value, "invariant.load", metadata_node(em, 0, NULL));
    return from_memory(em, value, e->type);
}

Value emit_ptx_load(Emitter *em, Expr e) {
    Value address = address_of(em, e->args[0], e->args[1]);
    if (e->count == 2) return load_element(em, e, address);
    Guard guard = begin_guard(em, emit(em, e->args[2]));
    Value values[2] = {load_element(em, e, address), LLVMConstNull(register_type(em, e->type))};
    Block from[2] = {current_block(em), guard.skipping};
    end_guard(em, guard);
    Value result = LLVMBuildPhi(em->builder, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(result, values, from, 2);
    return result;
}

// The instruction for float32 flushes denormals.
static bool add_float(Emitter *em, const Write *write, Value address) {
    Expr sum = write->value;
    bool may_flush = sum->type.bits == 32 && target_has(em->target, FEATURE_FAST_MATH);
    if (sum->op != OP_ADD || !is_float(sum->type) || !(sum->type.bits == 64 || may_flush))
        return false;
    for (int side = 0; side < 2; side++) {
        Expr old = sum->args[side], change = sum->args[!side];
        if (old->op != OP_LOAD || old->args[0] != write->memory ||
            loads_from(change, write->memory).count > 0)
            continue;
        update_atomically(em, LLVMAtomicRMWBinOpFAdd, address, emit(em, change));
        return true;
    }
    return false;
}

static void update(Emitter *em, const Write *write) {
    enum { WORD_BYTES = 4 };
    Guard guard = begin_guard(em, write->mask ? emit(em, write->mask) : NULL);
    Value address = address_of(em, write->memory, write->offset);
    forget_reads(em, write->memory);
    bool is_simple = type_bytes(write->value->type) >= WORD_BYTES;
    ExprList loads = loads_from(write->value, write->memory);
    FOR_EACH (load, loads)
        is_simple &= (*load)->args[1] == write->offset;
    if (!is_simple || !(update_by_instruction(em, write, address) || add_float(em, write, address)))
        update_by_swapping(em, write, address, WORD_BYTES);
    end_guard(em, guard);
}

// All is evaluated before anything is stored.
static void store_together(Emitter *em, const Stmt *store) {
    int count = store->store.writes.count;
    const Write *writes = store->store.writes.items;
    struct {
        Value value, address, mask;
    } *parts = arena_allocate(scratch_arena(), sizeof *parts * (size_t)count);
    for (int i = 0; i < count; i++) {
        parts[i].value = to_memory(em, emit(em, writes[i].value), writes[i].value->type);
        parts[i].address = address_of(em, writes[i].memory, writes[i].offset);
        parts[i].mask = writes[i].mask ? emit(em, writes[i].mask) : NULL;
    }
    for (int i = 0; i < count; i++) {
        Guard guard = begin_guard(em, parts[i].mask);
        int alignment = bytes_of(writes[i].value->type);
        tag_access(em, store_to(em, parts[i].value, parts[i].address, alignment), writes[i].memory);
        end_guard(em, guard);
    }
}

void emit_ptx_store(Emitter *em, const Stmt *store) {
    const Write *first = store->store.writes.items;
    if (store->store.is_atomic && !map_get(&ptx(em)->is_private, KEY(first->memory)))
        update(em, first);
    else
        store_together(em, store);
    forget_writes(store, em);
}

// A whole coordinate is given as its texel's centre, so that it is clamped like any other.
static Value texture_coordinate(Emitter *em, Expr e) {
    if (is_float(e->type)) return emit(em, e);
    LLVMTypeRef real = register_type(em, FLOAT(32));
    Value corner = LLVMBuildSIToFP(em->builder, emit(em, e), real, "");
    return LLVMBuildFAdd(em->builder, corner, LLVMConstReal(real, 0.5), "");
}

Value emit_texture_read(Emitter *em, Expr e) {
    int rank = e->count - FIRST_IMAGE_COORDINATE;
    Value args[1 + HLC_CHANNEL_AXIS] = {map_get(&ptx(em)->textures, KEY(e->args[0]))};
    for (int d = 0; d < rank; d++)
        args[1 + d] = texture_coordinate(em, e->args[FIRST_IMAGE_COORDINATE + d]);
    const char *name = arena_print(scratch_arena(), "llvm.nvvm.tex.unified.%dd.v4%c32.f32", rank,
                                   is_float(e->type)    ? 'f'
                                   : is_signed(e->type) ? 's'
                                                        : 'u');
    Value channels = call(em, intrinsic(em, name, 0, NULL), 1 + rank, args);
    Value texel = LLVMGetUndef(register_type(em, e->type));
    for (int c = 0; c < HLC_MOST_CHANNELS; c++)
        texel = LLVMBuildInsertElement(
            em->builder, texel, LLVMBuildExtractValue(em->builder, channels, (unsigned)c, ""),
            i32_constant(em, c), "");
    return texel;
}

// As runtime/module.h lays reports out. A barrier does not wait for a work-item that has returned.
Value emit_ptx_report(Emitter *em, Expr report) {
    const PtxEmitter *self = ptx(em);
    bool is_fatal = self->kernel->program->messages.items[report->payload].kind != ERROR_NONE;
    Value result = emit(em, report->args[0]); // First, so that reports beneath it keep their order.
    Value *words = NEW_ARRAY(scratch_arena(), Value, report->count);
    words[0] = i64_constant(em, (int64_t)report->payload);
    for (int i = 2; i < report->count; i++)
        words[i - 1] = widen_to_bits(em, emit(em, report->args[i]), report->args[i]->type);

    Guard reporting = begin_guard(em, emit(em, report->args[1]));
    Value counter = offset_by(em, self->reports, em->i32, i64_constant(em, is_fatal));
    Value turn = update_atomically(em, LLVMAtomicRMWBinOpAdd, counter, i32_constant(em, 1));
    Value room = i32_constant(em, is_fatal ? 1 : HLC_MOST_PRINTS);
    Guard recording = begin_guard(em, LLVMBuildICmp(em->builder, LLVMIntULT, turn, room, ""));
    int length = self->description->record_words;
    Value first = LLVMBuildMul(em->builder, turn, i32_constant(em, length), "");
    Value record = offset_by(em, self->reports, em->i64, first);
    for (int i = 0; i < report->count - 1; i++) {
        Value place = i64_constant(em, 1 + (is_fatal ? 0 : length) + i);
        store_to(em, words[i], offset_by(em, record, em->i64, place), sizeof(uint64_t));
    }
    end_guard(em, recording);
    if (is_fatal) {
        LLVMBuildRetVoid(em->builder);
        move_to(em, new_block(em, "unreachable"));
    }
    end_guard(em, reporting);
    return result;
}
