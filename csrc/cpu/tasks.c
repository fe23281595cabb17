// Emitting tasks: the functions of the CPU back end, and the nodes and statements that it handles
// itself. llvm/ emits the others.
#include <string.h>

#include "cpu/emitter.h"
#include "ir/kernel.h"
#include "runtime/runtime.h"
#include "llvm/steering.h"
#include "llvm/versions.h"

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
        map_put(&cpu(em)->on_stack, KEY(memory), memory);
    } else {
        Value args[] = {cpu(em)->run, emit(em, count), i64_constant(em, type_bytes(element))};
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
        call_import(em, "hlc_release", NULL, VALUES(cpu(em)->run, address));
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
    if (cpu(em)->has_streamed && em->target->arch == ARCH_X86)
        call(em, intrinsic(em, "llvm.x86.sse.sfence", 0, NULL), 0, NULL);
}

static bool is_streaming(const Stmt *stmt) {
    return stmt->kind == STMT_STORE && stmt->store.is_streaming;
}

// A piece is not called for an empty loop, and leaves its streams for its caller to finish.
static void emit_call(Emitter *em, const Stmt *stmt, const Call *site) {
    Value is_wanted = NULL;
    if (site->routine->is_piece) {
        Value first = emit(em, stmt->loop.min);
        is_wanted = LLVMBuildICmp(em->builder, LLVMIntSLE, first, emit(em, stmt->loop.max), "");
        cpu(em)->has_streamed |= contains_stmt(stmt, is_streaming);
    }
    Guard guard = begin_guard(em, is_wanted);
    Value closure = staging_area(em, STAGE_SLOTS, 8 * site->arguments.count);
    for (int i = 0; i < site->arguments.count; i++) {
        Expr argument = site->arguments.items[i];
        Value value = to_memory(em, emit(em, argument), argument->type);
        store_to(em, value, slot_address(em, closure, i), 8);
    }
    if (!site->routine->is_piece) finish_streaming(em);
    Value task = declare_routine(em, site->routine), zero = i64_constant(em, 0);
    if (site->routine->is_loop) {
        Value first = emit(em, stmt->loop.min), last = emit(em, stmt->loop.max);
        return_unless_ok(em, call_import(em, "hlc_parallel_for", em->i32,
                                         VALUES(cpu(em)->run, task, closure, first, last)));
    } else {
        return_unless_ok(em, call(em, task, VALUES(cpu(em)->run, closure, zero, zero)));
    }
    end_guard(em, guard);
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
    return_unless_ok(em, call_import(em, stmt->call.service, em->i32, VALUES(cpu(em)->run, slots)));
    forget_writes(stmt, em);
}

static void emit_cpu_stmt(Emitter *em, const Stmt *stmt) {
    const Call *site = map_get(&cpu(em)->outline->calls, KEY(stmt));
    if (site) {
        emit_call(em, stmt, site);
        return;
    }
    switch (stmt->kind) {
    case STMT_STORE: (stmt->store.is_atomic ? emit_atomic_store : emit_store)(em, stmt); break;
    case STMT_ALLOCATE: emit_allocate(em, stmt); break;
    case STMT_FREE: emit_free(em, stmt); break;
    case STMT_PREFETCH: emit_prefetch(em, stmt); break;
    case STMT_CALL: emit_service_call(em, stmt); break;
    default: emit_common_stmt(em, stmt);
    }
}

// A value is in the low bytes of its slot, and the rest may be anything.
static Value read_closure(Emitter *em, Expr parameter, int slot) {
    Value address = slot_address(em, LLVMGetParam(em->function, 1), slot);
    if (is_memory_symbol(parameter)) return load_from(em, em->pointer, address, 8);
    Value value = load_from(em, memory_type(em, parameter->type), address, 8);
    return from_memory(em, value, parameter->type);
}

// LLVM takes time that is quadratic in the length of a block, and joins blocks that follow one
// another. So a long one is ended by a branch around a volatile load, which it cannot remove.
static void bound_block_length(Emitter *em, Expr e) {
    enum { LONGEST_BLOCK = 1500, LANES_AT_ONCE = 16 };
    bool is_gather = e->op == OP_LOAD && e->args[1]->type.lanes > 1;
    em->block_length += is_gather ? e->type.lanes : 1 + e->type.lanes / LANES_AT_ONCE;
    if (em->block_length < LONGEST_BLOCK) return;
    Block aside = new_block(em, "aside"), after = new_block(em, "");
    branch_rarely(em, wants_attention(em), aside, after);
    move_to(em, aside);
    wants_attention(em);
    LLVMBuildBr(em->builder, after);
    move_to(em, after);
}

// NULL for a node that the CPU has no way of its own to compute.
static Value emit_special_node(Emitter *em, Expr e) {
    switch (e->op) {
    case OP_LOAD: return emit_load(em, e);
    case OP_REPORT: return emit_report(em, e);
    case OP_CAST:
        return (e->type.bits > e->args[0]->type.bits ? emit_spread : emit_narrowing_idiom)(em, e);
    case OP_SHUFFLE: return e->type.lanes > 1 ? emit_columns(em, e) : NULL;
    case OP_SELECT: return emit_wide_select(em, e);
    case OP_REDUCE: return emit_reduce(em, e, emit_dot_product(em, e));
    default: return emit_binary_idiom(em, e);
    }
}

static Value emit_cpu_node(Emitter *em, Expr e) {
    intptr_t slot = (intptr_t)map_get(&cpu(em)->unread_slots, KEY(e));
    if (slot) return read_closure(em, e, (int)slot - 1);
    Value value = emit_special_node(em, e);
    if (!value) value = emit_common_node(em, e);
    bound_block_length(em, e);
    bind_value(em, e, value);
    return value;
}

// The root of a long pipeline has thousands of parameters, which would all be live from its start.
// So a routine that only makes calls reads each where it is used.
static void unpack_closure(Emitter *em, const Routine *routine) {
    cpu(em)->unread_slots = (Map){.arena = scratch_arena()};
    for (int i = 0; i < routine->parameters.count; i++) {
        Expr parameter = routine->parameters.items[i];
        if (routine->only_calls)
            map_put(&cpu(em)->unread_slots, KEY(parameter), (const void *)(intptr_t)(i + 1));
        else
            bind_value(em, parameter, read_closure(em, parameter, i));
    }
}

static void begin_task(Emitter *em, const Routine *routine) {
    Value function = declare_routine(em, routine);
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", llvm_tuning(em->target));
    if (routine->only_calls) {
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(em, "optnone", 0));
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(em, "noinline", 0));
    }
    cpu(em)->run = LLVMGetParam(function, 0);
    cpu(em)->steering = find_steering(routine->stmt);
    cpu(em)->status = NULL;
    cpu(em)->has_streamed = false;
    memset(cpu(em)->staging, 0, sizeof cpu(em)->staging);
    begin_function(em, function);
}

static void emit_routine(Emitter *em, const Routine *routine) {
    begin_task(em, routine);
    int scope = begin_scope(em);
    unpack_closure(em, routine);
    if (routine->is_loop)
        emit_iterations(em, routine->stmt, LLVMGetParam(em->function, 2),
                        LLVMGetParam(em->function, 3), NULL);
    else
        emit_stmt(em, routine->stmt);
    end_scope(em, scope);
    if (!routine->is_piece) finish_streaming(em);
    LLVMBuildRet(em->builder, i32_constant(em, HLC_OK));
}

void emit_routines(LLVMModuleRef module, const Target *target, const Program *program,
                   const Outline *outline, RoutineList routines) {
    static const Backend backend = {emit_cpu_node, emit_cpu_stmt, emit_poll};
    CpuEmitter self = {new_emitter(module, &backend, target, program), outline,
                       .on_stack = {.arena = scratch_arena()}};
    FOR_EACH (routine, routines)
        emit_routine(&self.common, *routine);
}
