// How compiled code deals with the runtime: polling for Ctrl-C, returning failures, and reporting.
#include "cpu/emitter.h"

// Volatile, so that the load stays in its loop. The tags leave other accesses free to move.
Value wants_attention(Emitter *em) {
    Value attention = load_from(em, em->i32, cpu(em)->run, 4);
    LLVMSetVolatile(attention, true);
    tag_access(em, attention, NULL);
    return LLVMBuildIsNotNull(em->builder, attention, "");
}

static Block failure_block(Emitter *em) {
    if (!cpu(em)->status) {
        Block here = current_block(em);
        LLVMPositionBuilderAtEnd(em->builder, new_block(em, "failed"));
        cpu(em)->status = LLVMBuildPhi(em->builder, em->i32, "status");
        LLVMBuildRet(em->builder, cpu(em)->status);
        LLVMPositionBuilderAtEnd(em->builder, here);
    }
    return LLVMGetInstructionParent(cpu(em)->status);
}

void return_if(Emitter *em, Value condition, Value status) {
    Block failed = failure_block(em), next = new_block(em, "");
    Block leaving = cpu(em)->held_lock ? new_block(em, "unlock") : current_block(em);
    branch_rarely(em, condition, cpu(em)->held_lock ? leaving : failed, next);
    if (cpu(em)->held_lock) {
        move_to(em, leaving);
        call_import(em, "hlc_unlock", NULL, VALUES(cpu(em)->held_lock));
        LLVMBuildBr(em->builder, failed);
    }
    LLVMAddIncoming(cpu(em)->status, &status, &leaving, 1);
    move_to(em, next);
}

void return_unless_ok(Emitter *em, Value status) {
    return_if(em, LLVMBuildIsNotNull(em->builder, status, ""), status);
}

Value staging_area(Emitter *em, Staging which, int bytes) {
    StagingArea *area = &cpu(em)->staging[which];
    if (!area->address || area->bytes < bytes) {
        area->bytes = bytes < 64 ? 128 : 2 * bytes;
        area->address = stack_space(em, LLVMArrayType(em->i8, (unsigned)area->bytes), 16);
    }
    return area->address;
}

void emit_poll(Emitter *em) {
    Block attend = new_block(em, "attend"), after = new_block(em, "");
    branch_rarely(em, wants_attention(em), attend, after);
    move_to(em, attend);
    Value status = call_import(em, "hlc_attend", em->i32, VALUES(cpu(em)->run));
    tag_access(em, status, NULL);
    return_unless_ok(em, status);
    LLVMBuildBr(em->builder, after);
    move_to(em, after);
}

static Value lane_at(Emitter *em, Value vector, Value lane) {
    return lanes_of(vector) == 1 ? vector : LLVMBuildExtractElement(em->builder, vector, lane, "");
}

static void report_lane(Emitter *em, Expr e, const Value *args, Value lane) {
    int holes = e->count - 2;
    Value slots = staging_area(em, STAGE_SLOTS, 8 * holes);
    for (int i = 0; i < holes; i++) {
        Value bits = lane_at(em, widen_to_bits(em, args[2 + i], e->args[2 + i]->type), lane);
        store_to(em, bits, offset_by(em, slots, em->i64, i64_constant(em, i)), 8);
    }
    Value message = i32_constant(em, (int64_t)e->payload);
    return_unless_ok(em,
                     call_import(em, "hlc_report", em->i32, VALUES(cpu(em)->run, message, slots)));
}

// The lanes are visited by a loop, so that the code is small at any width.
Value emit_report(Emitter *em, Expr e) {
    Value *args = NEW_ARRAY(scratch_arena(), Value, e->count);
    for (int i = 0; i < e->count; i++)
        args[i] = emit(em, e->args[i]);
    Block from[2] = {current_block(em)};
    Block loop = new_block(em, "lanes"), report = new_block(em, "report");
    Block next = new_block(em, ""), after = new_block(em, "");
    branch_rarely(em, any_lane(em, args[1]), loop, after);

    move_to(em, loop);
    Value lane = LLVMBuildPhi(em->builder, em->i32, "lane");
    // A lane of bools cannot be picked by a variable on every target.
    Value conditions = to_memory(em, args[1], e->args[1]->type);
    LLVMBuildCondBr(em->builder, from_memory(em, lane_at(em, conditions, lane), BOOL), report,
                    next);
    move_to(em, report);
    report_lane(em, e, args, lane);
    LLVMBuildBr(em->builder, next);

    move_to(em, next);
    from[1] = next;
    Value lanes[2] = {i32_constant(em, 0),
                      LLVMBuildAdd(em->builder, lane, i32_constant(em, 1), "")};
    LLVMAddIncoming(lane, lanes, from, 2);
    Value more =
        LLVMBuildICmp(em->builder, LLVMIntSLT, lanes[1], i32_constant(em, e->type.lanes), "");
    LLVMBuildCondBr(em->builder, more, loop, after);
    move_to(em, after);
    return args[0];
}
