// Emitting loops and branches.
#include "base/stack.h"
#include "llvm/emitter.h"
#include "llvm/versions.h"

void forget_writes(const Stmt *stmt, void *em) {
    if (stmt->kind == STMT_STORE)
        FOR_EACH (write, stmt->store.writes)
            forget_reads(em, write->memory);
    if (stmt->kind == STMT_CALL)
        FOR_EACH (memory, stmt->call.written)
            forget_reads(em, *memory);
    visit_children(stmt, forget_writes, em);
}

typedef struct Hoister {
    Emitter *em;
    Map answers; // Maps a node to itself if it is available, and to the Hoister if not.
} Hoister;

static bool is_available(Hoister *hoister, Expr e) {
    if (cached_value(hoister->em, e)) return true;
    const void *known = map_get(&hoister->answers, KEY(e));
    if (known) return known == e;
    take_step();
    bool found = e->op != OP_SYMBOL;
    for (int i = 0; i < e->count && found; i++)
        found = is_available(hoister, e->args[i]);
    map_put(&hoister->answers, KEY(e), found ? (const void *)e : hoister);
    return found;
}

// LLVM will not hoist a branch; nor a division out of one, in case the divisor is zero. Ours never
// is.
static bool hoist(Expr e, void *data) {
    Hoister *hoister = data;
    if (cached_value(hoister->em, e)) return false;
    bool would_stay = e->op == OP_RARELY || e->op == OP_RAW_DIV || e->op == OP_RAW_MOD;
    if (!would_stay || e->flags || !is_available(hoister, e)) return true;
    emit(hoister->em, e);
    return false;
}

// LLVM's analysis of counters takes a fifth of its time, and far more in a long body. It pays for
// that with better addresses, but those of x86 have room for all that we put in them. So there a
// counter goes through an empty piece of assembly, which LLVM cannot see through.
static bool hides_counters(const Emitter *em) {
    return !em->is_gpu && em->target->arch == ARCH_X86;
}

static Value hidden(Emitter *em, Value value) {
    return pure_assembly(em, "", "=r,0", 1, &value);
}

// What a loop counts: its variable, or the multiple of it that the body uses.
typedef struct Counter {
    Expr variable, node;
    int64_t factor;
} Counter;

static bool find_multiple(Expr e, void *data) {
    Counter *counter = data;
    if (e->op == OP_MUL && e->args[0] == counter->variable && is_const(e->args[1])) {
        int64_t factor = value_of(e->args[1]);
        bool is_cheap = factor > 1 && factor <= UINT16_MAX && (factor & (factor - 1)) == 0;
        if (is_cheap && counter->factor == 1) *counter = (Counter){e->args[0], e, factor};
    }
    return e->depth >= counter->variable->depth;
}

static Counter choose_counter(const Emitter *em, const Stmt *loop) {
    Counter counter = {loop->loop.variable, loop->loop.variable, 1};
    if (hides_counters(em) && !contains_stmt(loop->body, is_loop))
        visit_stmt_nodes(loop->body, &(Map){.arena = scratch_arena()}, find_multiple, &counter);
    return counter;
}

// The test is at the bottom, so that LLVM needs no pass to rotate the loop.
void emit_iterations(Emitter *em, const Stmt *loop, Value first, Value last, Value step) {
    LLVMBuilderRef builder = em->builder;
    Block from[2] = {new_block(em, "")};
    Block top = new_block(em, "loop"), after = new_block(em, "");
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSGT, first, last, ""), after, from[0]);
    move_to(em, from[0]);
    int scope = begin_scope(em);
    Hoister hoister = {em, {.arena = scratch_arena()}};
    visit_stmt_nodes(loop->body, &(Map){.arena = scratch_arena()}, hoist, &hoister);
    Counter counter = choose_counter(em, loop);
    Value factor = integer_constant(LLVMTypeOf(first), counter.factor);
    if (counter.factor > 1) {
        first = LLVMBuildNSWMul(builder, first, factor, "");
        last = LLVMBuildNSWMul(builder, last, factor, "");
    }
    from[0] = current_block(em);
    LLVMBuildBr(builder, top);

    move_to(em, top);
    Value count = LLVMBuildPhi(builder, LLVMTypeOf(first), "");
    bind_value(em, counter.node, count);
    if (counter.factor > 1)
        bind_value(em, counter.variable, LLVMBuildExactSDiv(builder, count, factor, ""));
    forget_writes(loop, em);
    if (loop->loop.polls) em->backend->emit_poll(em);
    emit_stmt(em, loop->body);
    end_scope(em, scope);

    Value next = LLVMBuildNSWAdd(builder, count, step ? step : factor, ""), more;
    if (hides_counters(em))
        more = LLVMBuildICmp(builder, LLVMIntSLE, next = hidden(em, next), last, "");
    else if (step)
        more = LLVMBuildICmp(builder, LLVMIntUGE, LLVMBuildSub(builder, last, count, ""), step, "");
    else // NVIDIA's assembler may take a counter that is tested for equality to be unsigned.
        more = LLVMBuildICmp(builder, em->is_gpu ? LLVMIntSLT : LLVMIntNE, count, last, "");
    from[1] = current_block(em);
    LLVMAddIncoming(count, (Value[]){first, next}, from, 2);
    LLVMBuildCondBr(builder, more, top, after);
    move_to(em, after);
}

Guard begin_guard(Emitter *em, Value condition) {
    if (!condition) return (Guard){.scope = begin_scope(em)};
    Guard guard = {current_block(em), new_block(em, ""), begin_scope(em)};
    Block wanted = new_block(em, "guarded");
    LLVMBuildCondBr(em->builder, condition, wanted, guard.after);
    move_to(em, wanted);
    return guard;
}

void end_guard(Emitter *em, Guard guard) {
    end_scope(em, guard.scope);
    if (!guard.after) return;
    LLVMBuildBr(em->builder, guard.after);
    move_to(em, guard.after);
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

void emit_common_stmt(Emitter *em, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_BLOCK:
        FOR_EACH (child, stmt->block)
            emit_stmt(em, *child);
        break;
    case STMT_FOR: {
        Value first = emit(em, stmt->loop.min);
        emit_iterations(em, stmt, first, emit(em, stmt->loop.max), NULL);
        break;
    }
    case STMT_IF: emit_branch(em, stmt); break;
    case STMT_PRODUCE: emit_stmt(em, stmt->body); break;
    case STMT_EVALUATE: emit(em, stmt->evaluated); break;
    default: UNREACHABLE();
    }
}

void emit_stmt(Emitter *em, const Stmt *stmt) {
    if (!stmt) return;
    take_step();
    em->statement_time = ++em->time;
    em->backend->emit_stmt(em, stmt);
}
