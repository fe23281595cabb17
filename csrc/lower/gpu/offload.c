// Taking each kernel out of the body, and leaving a call that launches it.
#include <string.h>

#include "arith/build.h"
#include "arith/facts.h"
#include "base/text.h"
#include "ir/captures.h"
#include "ir/image.h"
#include "lower/gpu/gpu.h"
#include "lower/passes.h"
#include "runtime/module.h"

typedef struct Outliner {
    Program *program;
    Graph *graph;
    Offload *offload;
    Map numbers; // From an array's memory to its number, as a constant.
    VECTOR(HlcKernel) kernels;
    VECTOR(HlcArray) arrays;
} Outliner;

// Making a kernel.

// An index that is divided fits in 32 bits, and a GPU takes many times longer over 64.
static Expr narrow_division(Rewriter *rewriter, Expr e) {
    e = rewrite_operands(rewriter, e);
    if ((e->op != OP_DIV && e->op != OP_MOD) || !is_index(e->type) || e->depth == 0) return e;
    Expr divisor = e->args[1];
    if (is_const(divisor) && (divisor->payload & (divisor->payload - 1)) == 0) return e;
    Expr narrow = plain_node(e->op, INT(32), plain_node(OP_CAST, INT(32), e->args[0], NULL),
                             plain_node(OP_CAST, INT(32), divisor, NULL));
    return plain_node(OP_CAST, INDEX, narrow, NULL);
}

static void select_instructions(Program *program, Kernel *kernel) {
    const Target no_extensions = {0};
    if (!(program->cautions & WIDE_INDICES))
        kernel->body = rewrite_stmt(&(Rewriter){narrow_division, {.arena = scratch_arena()}},
                                    program->graph, kernel->body);
    kernel->body = expand_division(program, &no_extensions, kernel->body);
    kernel->body = legalize(program, &no_extensions, kernel->body);
}

static void find_parameters(Kernel *kernel, Graph *graph) {
    const Stmt *scope = kernel->body;
    Expr zero = index_constant(graph, 0);
    const Expr *ids[] = {kernel->local_ids, kernel->group_ids, kernel->group_counts};
    for (int i = 0; i < COUNT_OF(ids); i++)
        for (int d = 0; d < GPU_DIMENSIONS; d++)
            scope = stmt_new(graph, (Stmt){STMT_FOR, scope, .loop = {ids[i][d], zero, zero}});
    ExprList captures = find_captures(scratch_arena(), scope);
    FOR_EACH (capture, captures)
        if (!find_tenant(kernel, *capture) && !is_written_as_image(captures, *capture))
            PUSH(graph->arena, kernel->captures, *capture);
}

static bool is_call(const Stmt *stmt) {
    return stmt->kind == STMT_CALL;
}

static bool is_atomic_tuple(const Stmt *stmt) {
    return stmt->kind == STMT_STORE && stmt->store.is_atomic && stmt->store.writes.count > 1;
}

static void (*const steps[])(Kernel *, Graph *) = {
    scalarize_kernel, merge_stores,     transpose_scans,   size_grid,    assign_pools,
    place_barriers,   map_loops_to_ids, converge_barriers, widen_texels,
};

// NULL if it turns out to do nothing.
static Kernel *make_kernel(Program *program, const Stmt *marked) {
    Graph *graph = program->graph;
    if (contains_stmt(marked, is_call))
        fail(ERROR_SCHEDULE,
             "%s runs on the GPU, where nothing can be memoized or computed by an extern "
             "function. Compute such Funcs outside its GPU loops, with compute_root.",
             marked->produced);
    if (contains_stmt(marked, is_atomic_tuple))
        fail(ERROR_SCHEDULE,
             "%s updates a Tuple atomically, which a GPU cannot do. Use rfactor instead of atomic.",
             marked->produced);
    Kernel *kernel = NEW(graph->arena, Kernel);
    *kernel = (Kernel){marked->produced, marked->body, program, .depth = marked->kernel_depth - 2};
    for (int i = 0; i < COUNT_OF(steps) && kernel->body; i++)
        steps[i](kernel, graph);
    select_instructions(program, kernel);
    if (!kernel->body) return NULL;
    if (!(program->cautions & NARROW_ACCESSES)) coalesce_accesses(kernel, graph);
    find_parameters(kernel, graph);
    return kernel;
}

// Describing it to the runtime.

static Expr array_number(Outliner *self, Expr memory) {
    Expr number = map_get(&self->numbers, KEY(memory));
    if (number) return number;
    const Symbol *symbol = memory->symbol;
    int parameter = symbol->depth == 0 ? symbol->parameter : -1;
    bool is_output = parameter >= self->offload->input_count;
    number = index_constant(self->graph, self->arrays.count);
    map_put(&self->numbers, KEY(memory), number);
    PUSH(self->graph->arena, self->offload->arrays, memory);
    PUSH(self->graph->arena, self->arrays,
         (HlcArray){symbol->name, type_bytes(symbol->element), parameter, is_output,
                    parameter >= 0 &&
                        (!is_output || map_get(&self->offload->kept_outputs, KEY(memory)))});
    return number;
}

static bool note_needs(Expr e, void *data) {
    HlcKernel *description = data;
    description->uses_float64 |= is_float(e->type) && e->type.bits == 64;
    if (is_memory_symbol(e)) description->uses_float64 |= same_type(e->symbol->element, FLOAT(64));
    description->uses_images |= e->op == OP_IMAGE;
    description->writes_3d_images |=
        e->op == OP_WRITE_IMAGE && VIEW_CONSTANT(e->args[1], rank) == 3;
    if (e->op == OP_REPORT)
        description->record_words = (int32_t)greater(description->record_words, e->count - 1);
    return true;
}

static bool is_atomic64(const Stmt *stmt) {
    return stmt->kind == STMT_STORE && stmt->store.is_atomic &&
           stmt->store.writes.items[0].value->type.bits == 64;
}

static HlcKernel describe(const Kernel *kernel, Arena *arena) {
    HlcKernel description = {kernel->stage,
                             .uses_atomics64 = contains_stmt(kernel->body, is_atomic64)};
    memcpy(description.groups, kernel->groups, sizeof description.groups);
    Map seen = {.arena = scratch_arena()};
    FOR_EACH (capture, kernel->captures) { // The host computes what is beneath them.
        note_needs(*capture, &description);
        map_put(&seen, KEY(*capture), *capture);
    }
    visit_stmt_nodes(kernel->body, &seen, note_needs, &description);
    Text residents = {.arena = arena};
    FOR_EACH (tenant, kernel->tenants)
        if (!kernel->pools.items[tenant->pool].is_global)
            text_print(&residents, "%s%s", residents.length ? ", " : "",
                       tenant->memory->symbol->name);
    description.residents = text_string(&residents);
    FOR_EACH (pool, kernel->pools)
        if (!pool->is_parameter) description.local_bytes += declared_bytes(pool);
    return description;
}

// Each image's view follows the parameters, and its own slot says where.
static void add_views(Outliner *self, const Kernel *kernel, ExprList *slots) {
    for (int i = 0; i < kernel->captures.count; i++) {
        Expr image = kernel->captures.items[i];
        if (image->op != OP_IMAGE) continue;
        slots->items[HLC_PARAMETER_SLOTS + i] = index_constant(self->graph, slots->count);
        for (int k = 0; k < image->count; k++)
            PUSH(self->graph->arena, *slots,
                 k ? image->args[k] : array_number(self, image->args[0]));
    }
}

static const Stmt *launch(Outliner *self, Kernel *kernel) {
    Arena *arena = self->graph->arena;
    ExprList slots = {0};
    PUSH(arena, slots, index_constant(self->graph, self->kernels.count));
    for (int d = 0; d < 2 * GPU_DIMENSIONS; d++)
        PUSH(arena, slots,
             (d < GPU_DIMENSIONS ? kernel->blocks : kernel->threads)[d % GPU_DIMENSIONS]);

    VECTOR(HlcParameter) parameters = {0};
    Map written = {.arena = scratch_arena()};
    find_written(kernel->body, &written);
    FOR_EACH (capture, kernel->captures) {
        Expr e = *capture;
        HlcParameter parameter = {HLC_ROLE_SCALAR, type_bytes(e->type)};
        if (is_index(e->type) && !(self->program->cautions & WIDE_INDICES)) parameter.bytes = 4;
        if (is_memory_symbol(e))
            parameter = (HlcParameter){map_get(&written, KEY(e)) ? HLC_ROLE_WRITTEN : HLC_ROLE_READ,
                                       type_bytes(e->symbol->element)};
        if (e->op == OP_IMAGE)
            parameter = (HlcParameter){HLC_ROLE_IMAGE, type_bytes(e->args[0]->symbol->element)};
        PUSH(arena, parameters, parameter);
        PUSH(arena, slots, is_memory_symbol(e) ? array_number(self, e) : e);
    }
    FOR_EACH (pool, kernel->pools) {
        if (!pool->is_parameter) continue;
        PUSH(arena, parameters,
             (HlcParameter){pool->is_global ? HLC_ROLE_SCRATCH : HLC_ROLE_LOCAL,
                            type_bytes(pool->element)});
        PUSH(arena, slots, pool->count);
    }
    add_views(self, kernel, &slots);
    HlcKernel description = describe(kernel, arena);
    description.parameters = parameters.items;
    description.parameter_count = parameters.count;
    PUSH(arena, self->kernels, description);
    PUSH(arena, self->offload->kernels, kernel);
    return service_call(self->graph, "hlc_device_launch", slots, (ExprList){0});
}

bool is_launch(const Stmt *stmt) {
    return is_call(stmt) && strcmp(stmt->call.service, "hlc_device_launch") == 0;
}

// A device takes its launches one at a time, so a host loop around them is never parallel.
static const Stmt *outline(const Stmt *stmt, void *data) {
    Outliner *self = data;
    if (stmt->kind == STMT_PRODUCE && stmt->kernel_depth) {
        Kernel *kernel = make_kernel(self->program, stmt);
        return kernel ? launch(self, kernel) : NULL;
    }
    stmt = map_children(self->graph, stmt, outline, self);
    if (!stmt || stmt->kind != STMT_FOR || !contains_stmt(stmt, is_launch)) return stmt;
    return as_serial_loop(self->graph, stmt);
}

const Stmt *offload_kernels(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    Offload *offload = program->offload;
    if (!offload) return body;
    Outliner self = {program, program->graph, offload, .numbers = {.arena = scratch_arena()}};
    body = outline(body, &self);
    if (!self.kernels.count) return body;
    offload->module = NEW(self.graph->arena, HlcModule);
    *offload->module =
        (HlcModule){self.kernels.items, self.arrays.items, self.kernels.count, self.arrays.count};
    return place_copies(offload, self.graph, body);
}
