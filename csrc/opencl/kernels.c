// Kernels and their statements.
#include <inttypes.h>

#include "arith/build.h"
#include "base/stack.h"
#include "opencl/effects.h"
#include "opencl/opencl.h"

// Statements.

#define BARRIER "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"

// Workarounds for the faults of particular drivers, which device/opencl/kernels.c names. Each has a
// kernel in tests/gpu/driver_faults that shows it.
static const char PREAMBLE[] =
    "// Each operation rounds once, as written.\n"
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "// Compilers built on LLVM can choose the wrong one of two zeros, so none is shown them.\n"
    "#define HIDDEN(type, bits) ((bits) + (type)get_global_offset(0))\n"
    "#ifdef ON_NVIDIA\n"
    "// It fuses integer minima and maxima wrongly with their neighbours, so it is shown none.\n"
    "#define CHOOSING(test) (!(test) != (get_global_offset(0) == 0))\n"
    "// It can negate after a shift by a constant what should be negated before it.\n"
    "#define PLACES(count) ((count) + (int)get_global_offset(0))\n"
    "// It mistakes the sign of what it splits from an index's constant, so it cannot split one.\n"
    "#define WHOLE(index) ((index) ^ (int)get_global_offset(0))\n"
    "// It can give a product the wrong power of two, so it is shown none of two variables.\n"
    "static inline uint hidden_product(uint a, uint b) {\n"
    "    uint zero = get_global_offset(0), product;\n"
    "    __asm__(\"mad.lo.s32 %0, %1, %2, %3;\" : \"=r\"(product) : \"r\"(a), \"r\"(b), "
    "\"r\"(zero));\n"
    "    return product;\n"
    "}\n"
    "#define PRODUCT(type, a, b) ((type)hidden_product(a, b))\n"
    "// It does not wrap a negation of 16 bits, so it is shown arithmetic in 32.\n"
    "static inline ushort LOW_HALF(uint whole) {\n"
    "    ushort low;\n"
    "    __asm__(\"cvt.u16.u32 %0, %1;\" : \"=h\"(low) : \"r\"(whole));\n"
    "    return low;\n"
    "}\n"
    "// It misplaces an argument of under four bytes that follows an image, so it is given none.\n"
    "#define NARROW(type) int\n"
    "#else\n"
    "#define NARROW(type) type\n"
    "#define LOW_HALF(whole) (whole)\n"
    "#define PRODUCT(type, a, b) (a * b)\n"
    "#define PLACES(count) (count)\n"
    "#define WHOLE(index) (index)\n"
    "#define CHOOSING(test) (test)\n"
    "#endif\n";

// PoCL loops over work-items between one barrier and the next. Version 3.1 can get that wrong when
// the stretch spans the end of an iteration, or when a barrier is not followed by another.
static const char BARRIER_PREAMBLE[] = "#ifdef ON_POCL\n"
                                       "#define BARRIER_ON_POCL " BARRIER "\n"
                                       "#else\n"
                                       "#define BARRIER_ON_POCL\n"
                                       "#endif\n";

static void write_stmt(const Stmt *stmt, void *data);

static void write_braces(Writer *writer, const char *heading, const Stmt *body) {
    int outer = open_braces(writer, heading);
    write_stmt(body, writer);
    close_braces(writer, outer, "");
}

static void write_loop(Writer *writer, const Stmt *stmt) {
    const Kernel *kernel = writer->kernel;
    const char *name = new_name(writer, stmt->loop.variable->symbol->name);
    const char *first = named(writer, stmt->loop.min);
    const char *last = named(writer, stmt->loop.max);
    const char *step = FORMAT("%s++", name);
    if (stmt->loop.kind == LOOP_GPU_GRID) {
        const char *group = operand(writer, kernel->group_ids[stmt->loop.dimension]);
        first = is_value(stmt->loop.min, 0) ? group : FORMAT("%s + %s", first, group);
        step =
            FORMAT("%s += %s", name, operand(writer, kernel->group_counts[stmt->loop.dimension]));
    }
    int outer =
        open_braces(writer, FORMAT("for (%s %s = %s; %s <= %s; %s)", value_type(writer, INDEX),
                                   name, bare(first), name, last, step));
    bind_variable(writer, stmt->loop.variable, name);
    write_stmt(stmt->body, writer);
    if (contains_stmt(stmt->body, is_barrier)) put_line(writer, "BARRIER_ON_POCL;");
    close_braces(writer, outer, "");
}

static void write_allocation(Writer *writer, const Stmt *stmt) {
    Expr memory = stmt->allocation.memory;
    const char *name = new_name(writer, memory->symbol->name);
    put_line(writer, array_declaration(writer, stmt, name));
    bind_variable(writer, memory, name);
    map_put(&writer->is_private, KEY(memory), memory);
    map_put(&writer->written, KEY(memory), memory);
}

static void write_prefetch(Writer *writer, const Stmt *stmt) {
    Expr memory = stmt->prefetch.memory;
    if (*address_space(writer, memory) != 'g') return; // Only global memory is slow.
    put_line(writer,
             FORMAT("prefetch((const global uchar *)%s, 1);", prefetched_address(writer, stmt)));
}

// A work-item that fails must still meet the others at each barrier, and do nothing else.
static void write_phase(Writer *writer, const Stmt *stmt) {
    const char *label = new_name(writer, "abandon");
    writer->on_failure = FORMAT("has_failed = true; goto %s;", label);
    write_braces(writer, "if (!has_failed)", stmt);
    writer->on_failure = NULL;
    put_line(writer, FORMAT("%s:;", label));
}

static void write_stmt(const Stmt *stmt, void *data) {
    Writer *writer = data;
    if (!stmt) return;
    take_step();
    writer->statement++;
    if (!writer->on_failure && !contains_stmt(stmt, is_barrier)) {
        write_phase(writer, stmt);
        return;
    }
    switch (stmt->kind) {
    case STMT_PRODUCE:
        put_line(writer, FORMAT("// Produce %s.", comment_text(stmt->produced)));
        write_stmt(stmt->body, writer);
        break;
    case STMT_BLOCK: visit_children(stmt, write_stmt, writer); break;
    case STMT_FOR: write_loop(writer, stmt); break;
    case STMT_IF:
        write_braces(writer, FORMAT("if (%s)", bare(operand(writer, stmt->branch.condition))),
                     stmt->body);
        if (stmt->branch.otherwise) write_braces(writer, "else", stmt->branch.otherwise);
        break;
    case STMT_STORE: write_device_store(writer, stmt); break;
    case STMT_ALLOCATE: write_allocation(writer, stmt); break;
    case STMT_FREE: break;
    case STMT_EVALUATE: operand(writer, stmt->evaluated); break;
    case STMT_PREFETCH: write_prefetch(writer, stmt); break;
    case STMT_BARRIER: put_line(writer, BARRIER "; BARRIER_ON_POCL;"); break;
    default: UNREACHABLE();
    }
}

// Kernels. The parameters, and the declarations that begin the body, are gathered together.

typedef struct Heading {
    Text parameters;
    VECTOR(const char *) declarations;
} Heading;

static void add_parameter(Heading *heading, const char *parameter) {
    text_print(&heading->parameters, "%s\n    %s", heading->parameters.length ? "," : "",
               parameter);
}

static void add_declaration(Heading *heading, const char *declaration) {
    PUSH(scratch_arena(), heading->declarations, declaration);
}

static void declare_scalar(Writer *writer, Heading *heading, Type type, const char *name) {
    const char *stored = stored_type(writer, type);
    if (type_bytes(type) >= 4) {
        add_parameter(heading, FORMAT("const %s %s", stored, name));
        return;
    }
    const char *word = new_name(writer, "word");
    add_parameter(heading, FORMAT("const NARROW(%s) %s", stored, word));
    add_declaration(heading, FORMAT("const %s %s = (%s)%s;", stored, name, stored, word));
}

static void declare_capture(Writer *writer, Heading *heading, Expr e) {
    Expr named_after = e->op == OP_IMAGE ? e->args[0] : e;
    const char *name =
        new_name(writer, named_after->op == OP_SYMBOL ? named_after->symbol->name : "given");
    bind_variable(writer, e, name);
    if (e->op == OP_IMAGE) {
        add_parameter(heading, image_parameters(e, name));
        return;
    }
    if (!is_memory_symbol(e)) {
        declare_scalar(writer, heading, e->type, name);
        return;
    }
    add_parameter(heading,
                  FORMAT("%sglobal %s *%s%s", map_get(&writer->written, KEY(e)) ? "" : "const ",
                         stored_type(writer, e->symbol->element), restriction(writer, e), name));
    if (e->depth > 0) return;
    const char *origin = new_name(writer, "origin");
    add_parameter(heading, FORMAT("const long %s", origin));
    add_declaration(heading, FORMAT("%s += %s;", name, origin));
}

static bool has_unwritten_reads(const Kernel *kernel, int pool) {
    FOR_EACH (tenant, kernel->tenants)
        if (tenant->pool == pool && tenant->memory->symbol->has_unwritten_reads) return true;
    return false;
}

// As for a private array: see `array_declaration`. A compiler knows nothing of what a parameter
// holds. PoCL 3.1 aborts on some kernels in which work-items loop unequally before a barrier.
static void zero_pool(Heading *heading, const char *name, int64_t count) {
    const char *item = "get_local_id(0) + get_local_size(0) * "
                       "(get_local_id(1) + get_local_size(1) * get_local_id(2))";
    add_declaration(heading, "#ifdef ON_POCL");
    add_declaration(heading,
                    FORMAT("__builtin_memset(%s, 0, %s ? 0 : sizeof %s);", name, item, name));
    add_declaration(heading, "#else");
    add_declaration(heading, FORMAT("for (size_t i = %s;", item));
    add_declaration(heading,
                    FORMAT("     i < %" PRId64
                           "; i += get_local_size(0) * get_local_size(1) * get_local_size(2))",
                           count));
    add_declaration(heading, FORMAT("    %s[i] = 0;", name));
    add_declaration(heading, "#endif");
    add_declaration(heading, BARRIER ";");
}

// Local memory is aligned for the widest access, and holds whole words for the sake of atomics.
static void declare_pool(Writer *writer, Heading *heading, int number) {
    const Pool *pool = &writer->kernel->pools.items[number];
    const char *name = new_name(writer, "pool"), *type = stored_type(writer, pool->element);
    const char *space = pool->is_global ? "global" : "local";
    if (pool->is_parameter)
        add_parameter(heading, FORMAT("%s uint4 *%s", space, name));
    else
        add_declaration(heading,
                        FORMAT("local %s %s[%" PRId64 "] __attribute__((aligned(%d)));", type, name,
                               (value_of(pool->count) + 3) / 4 * 4, HLC_DEVICE_ALIGNMENT));
    if (!pool->is_parameter && has_unwritten_reads(writer->kernel, number))
        zero_pool(heading, name, value_of(pool->count));
    FOR_EACH (tenant, writer->kernel->tenants) {
        if (tenant->pool != number) continue;
        const char *own = new_name(writer, tenant->memory->symbol->name);
        bind_variable(writer, tenant->memory, own);
        map_put(&writer->written, KEY(tenant->memory), tenant->memory);
        add_declaration(heading,
                        FORMAT("%s %s *%s = (%s %s *)%s;", space, type, own, space, type, name));
    }
}

static void declare_ids(Writer *writer, Heading *heading, const Expr *ids, const char *function) {
    for (int d = 0; d < GPU_DIMENSIONS; d++) {
        bool steers_a_loop = ids != writer->kernel->local_ids && writer->kernel->groups[d];
        if (!steers_a_loop && !map_get(&writer->use_counts, KEY(ids[d]))) continue;
        const char *name = new_name(writer, ids[d]->symbol->name);
        bind_variable(writer, ids[d], name);
        add_declaration(
            heading, FORMAT("const %s %s = %s(%d);", value_type(writer, INDEX), name, function, d));
    }
}

// It lets the compiler budget registers. A size that a device might refuse is left to the launch.
static const char *size_attribute(const Kernel *kernel) {
    enum { USUAL_LIMIT = 1024, USUAL_LAST_LIMIT = 64 };
    int64_t sizes[GPU_DIMENSIONS], count = 1;
    for (int d = 0; d < GPU_DIMENSIONS; d++) {
        sizes[d] = value_of(kernel->threads[d]);
        if (!is_const(kernel->threads[d]) || sizes[d] > USUAL_LIMIT / count) return "";
        count *= sizes[d];
    }
    if (sizes[2] > USUAL_LAST_LIMIT) return "";
    return FORMAT("__attribute__((reqd_work_group_size(%" PRId64 ", %" PRId64 ", %" PRId64 ")))\n",
                  sizes[0], sizes[1], sizes[2]);
}

static void write_kernel(Text *text, const Program *program, int number) {
    const Kernel *kernel = program->offload->kernels.items[number];
    const HlcKernel *description = &program->offload->module->kernels[number];
    Writer writer = new_writer(program, kernel, text);
    writer.description = description;
    writer.write_report = write_device_report;
    writer.access_image = access_image;

    Heading heading = {.parameters = {.arena = scratch_arena()}};
    FOR_EACH (capture, kernel->captures)
        declare_capture(&writer, &heading, *capture);
    for (int i = 0; i < kernel->pools.count; i++)
        declare_pool(&writer, &heading, i);
    declare_ids(&writer, &heading, kernel->local_ids, "get_local_id");
    declare_ids(&writer, &heading, kernel->group_ids, "get_group_id");
    declare_ids(&writer, &heading, kernel->group_counts, "get_num_groups");
    if (description->record_words) add_parameter(&heading, "global ulong *reports");
    if (description->record_words && contains_stmt(kernel->body, is_barrier))
        add_declaration(&heading, "bool has_failed = false;");
    else
        writer.on_failure = "return;";

    text_print(text, "\n// %s\n%s", comment_text(kernel->stage), size_attribute(kernel));
    int outer = open_braces(
        &writer, FORMAT("kernel void kernel_%d(%s)", number, text_string(&heading.parameters)));
    FOR_EACH (declaration, heading.declarations)
        put_line(&writer, *declaration);
    write_stmt(kernel->body, &writer);
    close_braces(&writer, outer, "");
}

const char *opencl_source(Arena *arena, const Program *program) {
    const HlcModule *module = program->offload ? program->offload->module : NULL;
    if (!module) return "// Nothing is scheduled on the GPU.\n";
    bool uses_float64 = false, uses_atomics64 = false, uses_barriers = false;
    for (int i = 0; i < module->kernel_count; i++) {
        uses_float64 |= module->kernels[i].uses_float64;
        uses_atomics64 |= module->kernels[i].uses_atomics64;
        uses_barriers |= contains_stmt(program->offload->kernels.items[i]->body, is_barrier);
    }
    Text text = {.arena = arena};
    text_print(&text, "%s", PREAMBLE);
    if (uses_float64) text_print(&text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    if (uses_atomics64)
        text_print(&text, "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n");
    text_print(&text, "%s%s", uses_barriers ? BARRIER_PREAMBLE : "", image_preamble(module));
    for (int i = 0; i < module->kernel_count; i++)
        write_kernel(&text, program, i);
    return text_string(&text);
}
