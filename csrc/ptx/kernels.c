// Kernels as LLVM functions, and a module of them as PTX.
#include <llvm-c/Target.h>
#include <pthread.h>
#include <string.h>

#include "arith/build.h"
#include "arith/range.h"
#include "base/error.h"
#include "ir/image.h"
#include "ptx/emitter.h"
#include "ptx/ptx.h"
#include "llvm/unit.h"
#include "llvm/versions.h"

// Statements.

// It is the end of a phase, so other work-items' writes may now be seen.
static void emit_barrier(Emitter *em) {
    bool is_numbered;
    Value barrier = intrinsic(em, llvm_barrier(&is_numbered), 0, NULL);
    call(em, barrier, is_numbered, (Value[]){i32_constant(em, 0)});
    forget_writes(ptx(em)->kernel->body, em);
}

static void emit_grid_loop(Emitter *em, const Stmt *loop) {
    const Kernel *kernel = ptx(em)->kernel;
    int d = loop->loop.dimension;
    Value group = emit(em, kernel->group_ids[d]);
    Value first = LLVMBuildAdd(em->builder, emit(em, loop->loop.min), group, "");
    Value last = emit(em, loop->loop.max);
    emit_iterations(em, loop, first, last, emit(em, kernel->group_counts[d]));
}

static void emit_allocation(Emitter *em, const Stmt *stmt) {
    Expr memory = stmt->allocation.memory;
    Type element = memory->symbol->element;
    unsigned count = (unsigned)greater(value_of(stmt->allocation.count), 1);
    LLVMTypeRef type = LLVMArrayType(memory_type(em, element), count);
    bind_value(em, memory, stack_space(em, type, type_bytes(element)));
    map_put(&ptx(em)->is_private, KEY(memory), memory);
}

static void emit_ptx_stmt(Emitter *em, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_STORE: emit_ptx_store(em, stmt); break;
    case STMT_ALLOCATE: emit_allocation(em, stmt); break;
    case STMT_BARRIER: emit_barrier(em); break;
    case STMT_FREE:
    case STMT_PREFETCH: break;
    case STMT_FOR:
        (stmt->loop.kind == LOOP_GPU_GRID ? emit_grid_loop : emit_common_stmt)(em, stmt);
        break;
    default: emit_common_stmt(em, stmt);
    }
}

// Parameters.

static LLVMTypeRef parameter_type(const Emitter *em, HlcParameter parameter) {
    switch (parameter.role) {
    case HLC_ROLE_SCALAR: return parameter.bytes > 4 ? em->i64 : em->i32;
    case HLC_ROLE_LOCAL: return em->i32;
    case HLC_ROLE_IMAGE: return em->i64;
    default: return LLVMPointerType(em->i8, GLOBAL_SPACE);
    }
}

static void limit_parameters(Emitter *em, const LLVMTypeRef *types, int count) {
    enum { MOST_BYTES = 4096 };
    int bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += types[i] == em->i32 ? 4 : 8 + bytes % 8;
    if (bytes > MOST_BYTES)
        fail(ERROR_DEVICE,
             "%s needs %d bytes of arguments, but a CUDA kernel may have %d. Unroll or vectorize "
             "less, or pass Params in an array.",
             ptx(em)->description->stage, bytes, MOST_BYTES);
}

static Value declare_kernel(Emitter *em, int number) {
    const HlcKernel *description = ptx(em)->description;
    VECTOR(LLVMTypeRef) types = {0};
    for (int i = 0; i < description->parameter_count; i++)
        PUSH(scratch_arena(), types, parameter_type(em, description->parameters[i]));
    if (description->record_words)
        PUSH(scratch_arena(), types, LLVMPointerType(em->i8, GLOBAL_SPACE));
    for (int i = 0; i < 2 * GPU_DIMENSIONS; i++)
        PUSH(scratch_arena(), types, em->i32);
    limit_parameters(em, types.items, types.count);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(em->context), types.items,
                                        (unsigned)types.count, false);
    Value function =
        LLVMAddFunction(em->module, arena_print(scratch_arena(), "kernel_%d", number), type);
    LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(em, "convergent", 0));
    return function;
}

// The assembler then leaves registers enough for the largest work-group. LLVM reads the attribute
// since version 21, and read the annotation before it.
static void limit_threads(Emitter *em) {
    enum { MOST_THREADS = 1024 };
    int64_t count = 1;
    for (int d = 0; d < GPU_DIMENSIONS; d++) {
        int64_t most = lesser(ptx(em)->kernel->threads[d]->facts.range.max, MOST_THREADS);
        count = lesser(count * greater(most, 1), MOST_THREADS);
    }
    LLVMAddTargetDependentFunctionAttr(em->function, "nvvm.maxntid",
                                       arena_print(scratch_arena(), "%d", (int)count));
    Value words[] = {em->function, metadata_string(em, "maxntidx"), i32_constant(em, count)};
    LLVMAddNamedMetadataOperand(em->module, "nvvm.annotations",
                                metadata_node(em, COUNT_OF(words), words));
}

static void bind_capture(Emitter *em, Expr e, Value given) {
    if (e->op == OP_IMAGE) {
        map_put(&ptx(em)->textures, KEY(e), given);
        return;
    }
    if (!is_memory_symbol(e)) {
        given = resize(em, given, register_type(em, UINT(lane_bits(em, e->type))), false);
        given = LLVMBuildBitCast(em->builder, given, register_type(em, e->type), "");
    }
    bind_value(em, e, given);
}

// Its size is given at the launch, by when it has been checked against the device's limit.
static Value local_memory(Emitter *em, Value offset) {
    Value all = LLVMGetNamedGlobal(em->module, "local_memory");
    if (!all) {
        all = LLVMAddGlobalInAddressSpace(em->module, LLVMArrayType(em->i8, 0), "local_memory",
                                          SHARED_SPACE);
        LLVMSetAlignment(all, HLC_DEVICE_ALIGNMENT);
    }
    return offset_by(em, all, em->i8, offset);
}

// Returns the parameter after theirs.
static Value bind_pools(Emitter *em, Value parameter) {
    const Kernel *kernel = ptx(em)->kernel;
    int64_t taken = 0;
    for (int i = 0; i < kernel->pools.count; i++) {
        const Pool *pool = &kernel->pools.items[i];
        Value start = pool->is_parameter ? parameter : i32_constant(em, taken);
        if (pool->is_parameter)
            parameter = LLVMGetNextParam(parameter);
        else
            taken += declared_bytes(pool);
        if (!pool->is_global) start = local_memory(em, start);
        FOR_EACH (tenant, kernel->tenants) {
            if (tenant->pool != i) continue;
            bind_value(em, tenant->memory, start);
            map_put(&ptx(em)->written, KEY(tenant->memory), tenant->memory);
        }
    }
    return parameter;
}

static Value special_register(Emitter *em, const char *name, int d) {
    name = arena_print(scratch_arena(), "llvm.nvvm.read.ptx.sreg.%s.%c", name, 'x' + d);
    return call(em, intrinsic(em, name, 0, NULL), 0, NULL);
}

// A grid that is too tall for one launch takes several, so each is told its first group, and how
// many there are in all. None is too wide.
static void bind_ids(Emitter *em, Value parameter) {
    const Kernel *kernel = ptx(em)->kernel;
    LLVMTypeRef index = register_type(em, INDEX);
    ptx(em)->hidden_zero = parameter;
    for (int d = 0; d < GPU_DIMENSIONS; d++, parameter = LLVMGetNextParam(parameter)) {
        Value group = special_register(em, "ctaid", d);
        if (d > 0) group = LLVMBuildNSWAdd(em->builder, group, parameter, "");
        bind_value(em, kernel->group_ids[d], resize(em, group, index, false));
        bind_value(em, kernel->local_ids[d],
                   resize(em, special_register(em, "tid", d), index, false));
    }
    for (int d = 0; d < GPU_DIMENSIONS; d++, parameter = LLVMGetNextParam(parameter))
        bind_value(em, kernel->group_counts[d], resize(em, parameter, index, false));
}

static void emit_kernel(PtxEmitter *self, const Offload *offload, int number) {
    Emitter *em = &self->common;
    self->kernel = offload->kernels.items[number];
    self->description = &offload->module->kernels[number];
    self->written = self->is_private = self->textures = (Map){.arena = scratch_arena()};
    find_written(self->kernel->body, &self->written);
    begin_function(em, declare_kernel(em, number));
    limit_threads(em);

    int scope = begin_scope(em);
    Value parameter = LLVMGetFirstParam(em->function);
    FOR_EACH (capture, self->kernel->captures) {
        bind_capture(em, *capture, parameter);
        parameter = LLVMGetNextParam(parameter);
    }
    parameter = bind_pools(em, parameter);
    self->reports = self->description->record_words ? parameter : NULL;
    bind_ids(em, self->reports ? LLVMGetNextParam(parameter) : parameter);
    emit_stmt(em, self->kernel->body);
    end_scope(em, scope);
    LLVMBuildRetVoid(em->builder);
}

// Modules.

static void set_up_llvm(void) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

typedef struct Job {
    Arena *arena;
    const Program *program;
    const Target *target;
    Text result;
} Job;

// The driver compiles PTX for Volta for any later device.
static void run_job(void *data) {
    static const Machine volta = {"nvptx64", "nvptx64-nvidia-cuda", "sm_70", "+ptx65"};
    static const Backend backend = {emit_ptx_node, emit_ptx_stmt, NULL};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Job *job = data;
    const Offload *offload = job->program->offload;
    enter_llvm(job->program->graph->node_count);
    pthread_once(&once, set_up_llvm);
    Unit *unit = open_unit(&volta, OUTPUT_ASSEMBLY);
    PtxEmitter self = {.common = new_emitter(unit->module, &backend, job->target, job->program)};
    self.common.is_gpu = true;
    for (int i = 0; i < offload->kernels.count; i++)
        emit_kernel(&self, offload, i);
    define_remainders(&self.common);
    unit->nodes = job->program->graph->node_count;
    start_unit(unit);
    job->result = respell_ptx(unit_result(job->arena, unit));
}

const char *ptx_source(Arena *arena, const Program *program, const Target *target) {
    if (!program->offload || !program->offload->module)
        return "// Nothing is scheduled on the GPU.\n";
    // In an attempt of its own, so that LLVM's memory is released as soon as it is done with.
    Job job = {.arena = arena, .program = program, .target = target};
    Error error;
    if (!attempt(run_job, &job, &error)) fail_again(&error);
    return text_string(&job.result);
}
