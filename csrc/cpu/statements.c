// Emitting statements, and the functions that hold them.
#include <string.h>

#include "base/stack.h"
#include "cpu/emitter.h"
#include "cpu/steering.h"
#include "cpu/versions.h"
#include "ir/kernel.h"
#include "runtime/runtime.h"

static void emit_stmt(Emitter *em, const Stmt *stmt);

static void forget_writes(const Stmt *stmt, void *em) {
    if (stmt->kind == STMT_STORE)
        FOR_EACH (write, stmt->store.writes)
            forget_reads(em, write->memory);
    if (stmt->kind == STMT_CALL)
        FOR_EACH (memory, stmt->call.written)
            forget_reads(em, *memory);
    visit_children(stmt, forget_writes, em);
}

static void emit_poll(Emitter *em) {
    Block attend = new_block(em, "attend"), after = new_block(em, "");
    branch_rarely(em, wants_attention(em), attend, after);
    move_to(em, attend);
    Value status = call_import(em, "hlc_attend", em->i32, VALUES(em->run));
    tag_access(em, status, NULL);
    return_unless_ok(em, status);
    LLVMBuildBr(em->builder, after);
    move_to(em, after);
}

typedef struct Hoister {
    Emitter *em;
    bool is_available;
} Hoister;

static bool check_available(Expr e, void *data) {
    Hoister *hoister = data;
    if (cached_value(hoister->em, e)) return false;
    hoister->is_available &= e->op != OP_SYMBOL;
    return hoister->is_available;
}

// LLVM will not hoist a division out of a branch, for fear of a zero that ours never have.
static bool hoist_division(Expr e, void *em) {
    if (cached_value(em, e)) return false;
    Hoister hoister = {em, (e->op == OP_RAW_DIV || e->op == OP_RAW_MOD) && !e->flags};
    if (hoister.is_available)
        visit_nodes(e, &(Map){.arena = scratch_arena()}, check_available, &hoister);
    if (hoister.is_available) emit(em, e);
    return !hoister.is_available;
}

// Tested at the bottom, which is the form that LLVM would otherwise spend a pass reaching.
static void emit_iterations(Emitter *em, const Stmt *loop, Value first, Value last) {
    Block from[2] = {new_block(em, "")};
    Block top = new_block(em, "loop"), after = new_block(em, "");
    Value is_empty = LLVMBuildICmp(em->builder, LLVMIntSGT, first, last, "");
    LLVMBuildCondBr(em->builder, is_empty, after, from[0]);
    move_to(em, from[0]);
    int scope = begin_scope(em);
    visit_stmt_nodes(loop->body, &(Map){.arena = scratch_arena()}, hoist_division, em);
    from[0] = current_block(em);
    LLVMBuildBr(em->builder, top);

    move_to(em, top);
    Value variable = LLVMBuildPhi(em->builder, em->i64, "");
    bind_value(em, loop->loop.variable, variable);
    forget_writes(loop, em);
    if (loop->loop.polls) emit_poll(em);
    emit_stmt(em, loop->body);
    end_scope(em, scope);

    Value values[2] = {first, LLVMBuildNSWAdd(em->builder, variable, i64_constant(em, 1), "")};
    from[1] = current_block(em);
    LLVMAddIncoming(variable, values, from, 2);
    Value more = LLVMBuildICmp(em->builder, LLVMIntNE, variable, last, "");
    LLVMBuildCondBr(em->builder, more, top, after);
    move_to(em, after);
}

static void emit_branch(Emitter *em, const Stmt *stmt) {
    const Stmt *arms[2] = {stmt->body, stmt->branch.otherwise};
    Value condition = emit(em, stmt->branch.condition);
    Block after = new_block(em, ""), blocks[2];
    for (int i = 0; i < 2; i++)
        blocks[i] = arms[i] ? new_block(em, i ? "else" : "then") : after;
    LLVMBuildCondBr(em->builder, condition, blocks[0], blocks[1]);
    for (int i = 0; i < 2; i++) {
        if (!arms[i]) continue;
        move_to(em, blocks[i]);
        int scope = begin_scope(em);
        emit_stmt(em, arms[i]);
        end_scope(em, scope);
        LLVMBuildBr(em->builder, after);
    }
    move_to(em, after);
}

// Stack allocations whose lifetimes are disjoint share their space.
static void mark_lifetime(Emitter *em, const char *name, Value address) {
    Value args[2] = {i64_constant(em, -1), address};
    int count = llvm_lifetimes_take_size() ? 2 : 1;
    call(em, intrinsic(em, name, TYPES(em->pointer)), count, args + 2 - count);
}

static void emit_allocate(Emitter *em, const Stmt *stmt) {
    Expr memory = stmt->allocation.memory, count = stmt->allocation.count;
    Type element = memory->symbol->element;
    Value address = NULL;
    if (stmt->allocation.on_stack) {
        LLVMTypeRef array = LLVMArrayType(memory_type(em, element), (unsigned)value_of(count));
        address = stack_space(em, array, 64);
        mark_lifetime(em, "llvm.lifetime.start", address);
        map_put(&em->on_stack, KEY(memory), memory);
    } else {
        Value args[] = {em->run, emit(em, count), i64_constant(em, type_bytes(element))};
        address = call_import(em, "hlc_allocate", em->pointer, COUNT_OF(args), args);
        return_if(em, LLVMBuildIsNull(em->builder, address, ""),
                  i32_constant(em, HLC_OUT_OF_MEMORY));
    }
    bind_value(em, memory, address);
    forget_reads(em, memory);
}

static void emit_free(Emitter *em, const Stmt *stmt) {
    Value address = emit(em, stmt->allocation.memory);
    if (stmt->allocation.on_stack)
        mark_lifetime(em, "llvm.lifetime.end", address);
    else
        call_import(em, "hlc_release", NULL, VALUES(em->run, address));
}

static void emit_prefetch(Emitter *em, const Stmt *stmt) {
    Value address = element_address(em, stmt->prefetch.memory, emit(em, stmt->prefetch.offset));
    address = LLVMBuildBitCast(em->builder, address, em->pointer, "");
    Value for_reading = i32_constant(em, 0), all_caches = i32_constant(em, 3);
    Value of_data = i32_constant(em, 1);
    call_intrinsic(em, "llvm.prefetch", VALUES(address, for_reading, all_caches, of_data));
}

static Value declare_routine(Emitter *em, const Routine *routine) {
    Value function = LLVMGetNamedFunction(em->module, routine->name);
    if (function) return function;
    LLVMTypeRef parameters[] = {em->pointer, em->pointer, em->i64, em->i64};
    function = LLVMAddFunction(em->module, routine->name,
                               LLVMFunctionType(em->i32, parameters, COUNT_OF(parameters), false));
    LLVMSetVisibility(function, LLVMHiddenVisibility);
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(em, "nounwind", 0));
    return function;
}

static Value slot_address(Emitter *em, Value closure, int slot) {
    return offset_by(em, closure, em->i64, i64_constant(em, slot));
}

// Streaming stores are not ordered with other stores, so another thread might miss them.
static void finish_streaming(Emitter *em) {
    if (em->has_streamed && em->target->arch == ARCH_X86)
        call(em, intrinsic(em, "llvm.x86.sse.sfence", 0, NULL), 0, NULL);
}

static void emit_call(Emitter *em, const Stmt *stmt, const Call *site) {
    Value closure = staging_area(em, STAGE_SLOTS, 8 * site->arguments.count);
    for (int i = 0; i < site->arguments.count; i++) {
        Expr argument = site->arguments.items[i];
        Value value = to_memory(em, emit(em, argument), argument->type);
        store_to(em, value, slot_address(em, closure, i), 8);
    }
    finish_streaming(em);
    Value task = declare_routine(em, site->routine), zero = i64_constant(em, 0);
    if (site->routine->is_loop) {
        Value first = emit(em, stmt->loop.min), last = emit(em, stmt->loop.max);
        return_unless_ok(em, call_import(em, "hlc_parallel_for", em->i32,
                                         VALUES(em->run, task, closure, first, last)));
    } else {
        return_unless_ok(em, call(em, task, VALUES(em->run, closure, zero, zero)));
    }
    forget_writes(stmt, em);
}

// The arguments are all evaluated first, since a report among them uses the same staging area.
static void emit_service_call(Emitter *em, const Stmt *stmt) {
    ExprList arguments = stmt->call.arguments;
    Value *values = NEW_ARRAY(scratch_arena(), Value, arguments.count);
    for (int i = 0; i < arguments.count; i++) {
        Expr argument = arguments.items[i];
        values[i] = emit(em, argument);
        if (!is_memory_symbol(argument)) values[i] = widen_to_bits(em, values[i], argument->type);
    }
    Value slots = staging_area(em, STAGE_SLOTS, 8 * arguments.count);
    for (int i = 0; i < arguments.count; i++)
        store_to(em, values[i], slot_address(em, slots, i), 8);
    finish_streaming(em);
    return_unless_ok(em, call_import(em, stmt->call.service, em->i32, VALUES(em->run, slots)));
    forget_writes(stmt, em);
}

static void emit_serial_loop(Emitter *em, const Stmt *loop) {
    Value first = emit(em, loop->loop.min);
    emit_iterations(em, loop, first, emit(em, loop->loop.max));
}

static void emit_stmt(Emitter *em, const Stmt *stmt) {
    if (!stmt) return;
    check_stack();
    em->statement_time = ++em->time;
    const Call *site = map_get(&em->outline->calls, KEY(stmt));
    if (site) {
        emit_call(em, stmt, site);
        return;
    }
    switch (stmt->kind) {
    case STMT_BLOCK:
        FOR_EACH (child, stmt->block)
            emit_stmt(em, *child);
        break;
    case STMT_FOR: emit_serial_loop(em, stmt); break;
    case STMT_IF: emit_branch(em, stmt); break;
    case STMT_STORE: (stmt->store.is_atomic ? emit_atomic_store : emit_store)(em, stmt); break;
    case STMT_ALLOCATE: emit_allocate(em, stmt); break;
    case STMT_FREE: emit_free(em, stmt); break;
    case STMT_PRODUCE: emit_stmt(em, stmt->body); break;
    case STMT_EVALUATE: emit(em, stmt->evaluated); break;
    case STMT_PREFETCH: emit_prefetch(em, stmt); break;
    case STMT_CALL: emit_service_call(em, stmt); break;
    case STMT_BARRIER: UNREACHABLE();
    }
}

// A value is in the low bytes of its slot, and the rest may be anything.
Value read_closure(Emitter *em, Expr parameter, int slot) {
    Value address = slot_address(em, LLVMGetParam(em->function, 1), slot);
    if (is_memory_symbol(parameter)) return load_from(em, em->pointer, address, 8);
    Value value = load_from(em, memory_type(em, parameter->type), address, 8);
    return from_memory(em, value, parameter->type);
}

// The root of a long pipeline has thousands of parameters, too many to keep alive from its start.
static void unpack_closure(Emitter *em, const Routine *routine) {
    em->unread_slots = (Map){.arena = scratch_arena()};
    for (int i = 0; i < routine->parameters.count; i++) {
        Expr parameter = routine->parameters.items[i];
        if (routine->only_calls)
            map_put(&em->unread_slots, KEY(parameter), (const void *)(intptr_t)(i + 1));
        else
            bind_value(em, parameter, read_closure(em, parameter, i));
    }
}

static void begin_function(Emitter *em, const Routine *routine) {
    Value function = em->function = declare_routine(em, routine);
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", llvm_tuning(em->target));
    if (routine->only_calls) {
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(em, "optnone", 0));
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(em, "noinline", 0));
    }
    em->run = LLVMGetParam(function, 0);
    em->steering = find_steering(routine->stmt);
    em->status = NULL;
    em->has_streamed = false;
    memset(em->staging, 0, sizeof em->staging);

    // The entry block holds nothing but stack space.
    LLVMPositionBuilderAtEnd(em->builder, new_block(em, "stack"));
    Block start = new_block(em, "start");
    LLVMBuildBr(em->builder, start);
    move_to(em, start);
}

static void emit_routine(Emitter *em, const Routine *routine) {
    begin_function(em, routine);
    int scope = begin_scope(em);
    unpack_closure(em, routine);
    if (routine->is_loop)
        emit_iterations(em, routine->stmt, LLVMGetParam(em->function, 2),
                        LLVMGetParam(em->function, 3));
    else
        emit_stmt(em, routine->stmt);
    end_scope(em, scope);
    finish_streaming(em);
    LLVMBuildRet(em->builder, i32_constant(em, HLC_OK));
}

static void dispose_builder(void *builder) {
    LLVMDisposeBuilder(builder);
}

void emit_routines(LLVMModuleRef module, const Target *target, const Program *program,
                   const Outline *outline, RoutineList routines) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    Emitter em = {
        .target = target,
        .outline = outline,
        .has_wide_indices = program->cautions & WIDE_INDICES,
        .context = context,
        .module = module,
        .builder = LLVMCreateBuilderInContext(context),
        .i8 = LLVMInt8TypeInContext(context),
        .i32 = LLVMInt32TypeInContext(context),
        .i64 = LLVMInt64TypeInContext(context),
        .pointer = LLVMPointerType(LLVMInt8TypeInContext(context), 0),
        .alias_tags = {.arena = scratch_arena()},
        .on_stack = {.arena = scratch_arena()},
        .emitted = NEW_ARRAY(scratch_arena(), Emitted, program->graph->node_count),
    };
    defer(dispose_builder, em.builder);
    FOR_EACH (routine, routines)
        emit_routine(&em, *routine);
}
