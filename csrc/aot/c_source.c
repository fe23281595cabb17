// Expressions are written just as for OpenCL, whose spellings the prelude defines for C. What is
// here is what a host has and a kernel lacks: tasks, heap memory, locks and calls of the runtime.
#include "aot/c_source.h"

#include <inttypes.h>

#include "base/stack.h"
#include "c_text/writer.h"
#include "ir/captures.h"

typedef struct TaskWriter {
    Writer writer;
    Text *file; // Tasks are added as they are finished, so each comes before its caller.
    const char *name;
    int loop_count;
} TaskWriter;

static const char *const RETURN_STATUS = "return status;";

static void write_task(Text *file, const Program *program, const char *name, const Stmt *stmt,
                       ExprList captures, bool is_loop);

static const char *as_slot(Writer *writer, Expr e) {
    const char *text = named(writer, e);
    return is_float(e->type) ? FORMAT("as_%s(%s)", unsigned_type(writer, e->type), bare(text))
                             : FORMAT("(ulong)%s", text);
}

static const char *as_slots(Writer *writer, int count, const Expr *values) {
    Text text = {.arena = scratch_arena()};
    for (int i = 0; i < count; i++) {
        const char *slot = as_slot(writer, values[i]);
        text_print(&text, "%s%s", i ? ", " : "", slot);
    }
    return count ? FORMAT("(const ulong[]){%s}", text_string(&text)) : "0";
}

static void write_call(Writer *writer, const char *call) {
    put_line(writer, FORMAT("if ((status = %s)) %s", call, writer->on_failure));
}

static void write_host_report(Writer *writer, Expr report) {
    named(writer, report->args[0]);
    const char *condition = named(writer, report->args[1]);
    const char *holes = as_slots(writer, report->count - 2, report->args + 2);
    int outer = open_braces(writer, FORMAT("if (%s)", bare(condition)));
    write_call(writer, FORMAT("hlc_report(run, %" PRIu64 ", %s)", report->payload, holes));
    close_braces(writer, outer, "");
}

static void write_stmt(const Stmt *stmt, void *data);

static void write_block(TaskWriter *self, const char *heading, const Stmt *body) {
    int outer = open_braces(&self->writer, heading);
    write_stmt(body, self);
    close_braces(&self->writer, outer, "");
}

static void write_iterations(TaskWriter *self, const Stmt *loop, const char *first,
                             const char *last) {
    Writer *writer = &self->writer;
    const char *name = new_name(writer, loop->loop.variable->symbol->name);
    int outer = open_braces(
        writer, FORMAT("for (long %s = %s; %s <= %s; %s++)", name, bare(first), name, last, name));
    bind_variable(writer, loop->loop.variable, name);
    write_stmt(loop->body, self);
    close_braces(writer, outer, "");
}

static void write_loop(TaskWriter *self, const Stmt *loop) {
    Writer *writer = &self->writer;
    const char *first = named(writer, loop->loop.min), *last = named(writer, loop->loop.max);
    if (loop->loop.kind != LOOP_PARALLEL) {
        write_iterations(self, loop, first, last);
        return;
    }
    Stmt unbounded = *loop;
    unbounded.loop.min = unbounded.loop.max = constant(loop->loop.min->graph, INDEX, 0);
    ExprList captures = find_captures(scratch_arena(), &unbounded);
    const char *name = FORMAT("%s_loop%d", self->name, self->loop_count++);
    write_task(self->file, writer->program, name, loop, captures, true);
    write_call(writer, FORMAT("hlc_parallel_for(run, %s, %s, %s, %s)", name,
                              as_slots(writer, captures.count, captures.items), first, last));
}

static void write_allocation(Writer *writer, const Stmt *stmt) {
    Expr memory = stmt->allocation.memory, count = stmt->allocation.count;
    const char *name = new_name(writer, memory->symbol->name);
    const char *type = stored_type(writer, memory->symbol->element);
    if (stmt->allocation.on_stack) {
        put_line(writer, FORMAT("_Alignas(64) %s", array_declaration(writer, stmt, name)));
    } else {
        put_line(writer,
                 FORMAT("%s *%s%s = hlc_allocate(run, %s, sizeof(%s));", type,
                        restriction(writer, memory), name, bare(operand(writer, count)), type));
        put_line(writer, FORMAT("if (!%s) return %d;", name, HLC_OUT_OF_MEMORY));
    }
    bind_variable(writer, memory, name);
    map_put(&writer->written, KEY(memory), memory);
}

static const char *address_of(Writer *writer, Expr memory, Expr offset) {
    return FORMAT("%s + %s", operand(writer, memory), named(writer, offset));
}

// A lock serves for every type, and for tuples.
static void write_atomic_store(Writer *writer, const Stmt *stmt) {
    const Write *first = stmt->store.writes.items;
    const char *address = address_of(writer, first->memory, first->offset);
    Stmt plain = *stmt;
    plain.store.is_atomic = false;
    put_line(writer, FORMAT("hlc_lock(%s);", address));
    writer->on_failure = FORMAT("return hlc_unlock(%s), status;", address);
    write_store(writer, &plain);
    writer->on_failure = RETURN_STATUS;
    put_line(writer, FORMAT("hlc_unlock(%s);", address));
}

static void write_service_call(Writer *writer, const Stmt *stmt) {
    const char *slots = as_slots(writer, stmt->call.arguments.count, stmt->call.arguments.items);
    put_line(writer, FORMAT("extern int %s(struct HlcRun *, const ulong *);", stmt->call.service));
    write_call(writer, FORMAT("%s(run, %s)", stmt->call.service, slots));
}

static void write_stmt(const Stmt *stmt, void *data) {
    TaskWriter *self = data;
    Writer *writer = &self->writer;
    if (!stmt) return;
    take_step();
    writer->statement++;
    switch (stmt->kind) {
    case STMT_PRODUCE:
        put_line(writer, FORMAT("// Produce %s.", comment_text(stmt->produced)));
        write_stmt(stmt->body, self);
        break;
    case STMT_BLOCK: visit_children(stmt, write_stmt, self); break;
    case STMT_FOR: write_loop(self, stmt); break;
    case STMT_IF:
        write_block(self, FORMAT("if (%s)", bare(operand(writer, stmt->branch.condition))),
                    stmt->body);
        if (stmt->branch.otherwise) write_block(self, "else", stmt->branch.otherwise);
        break;
    case STMT_STORE:
        (stmt->store.is_atomic ? write_atomic_store : write_store)(writer, stmt);
        break;
    case STMT_ALLOCATE: write_allocation(writer, stmt); break;
    case STMT_FREE:
        if (stmt->allocation.on_stack) break;
        put_line(writer, FORMAT("hlc_release(run, %s);", operand(writer, stmt->allocation.memory)));
        break;
    case STMT_EVALUATE: operand(writer, stmt->evaluated); break;
    case STMT_PREFETCH:
        put_line(writer,
                 FORMAT("__builtin_prefetch((void *)%s);", prefetched_address(writer, stmt)));
        break;
    case STMT_CALL: write_service_call(writer, stmt); break;
    default: UNREACHABLE();
    }
}

static void read_slot(Writer *writer, Expr e, int slot) {
    const char *name = new_name(writer, e->op == OP_SYMBOL ? e->symbol->name : "given");
    bind_variable(writer, e, name);
    const char *type = value_type(writer, e->type), *word = FORMAT("closure[%d]", slot);
    if (is_memory_symbol(e))
        put_line(writer, FORMAT("%s *%s%s = (void *)%s;", stored_type(writer, e->symbol->element),
                                restriction(writer, e), name, word));
    else
        put_line(writer, FORMAT("const %s %s = %s;", type, name,
                                is_float(e->type) ? FORMAT("as_%s(%s)", type, word) : word));
}

static void write_task(Text *file, const Program *program, const char *name, const Stmt *stmt,
                       ExprList captures, bool is_loop) {
    Text text = {.arena = scratch_arena()};
    Kernel whole = {.body = stmt, .captures = captures};
    TaskWriter self = {new_writer(program, &whole, &text), file, name, 0};
    Writer *writer = &self.writer;
    writer->write_report = write_host_report;
    writer->on_failure = RETURN_STATUS;
    int outer = open_braces(writer, FORMAT("\nstatic int %s(struct HlcRun *run, const ulong "
                                           "*closure, long first, long last)",
                                           name));
    put_line(writer, "int status = 0;");
    for (int slot = 0; slot < captures.count; slot++)
        read_slot(writer, captures.items[slot], slot);
    if (is_loop)
        write_iterations(&self, stmt, "first", "last");
    else
        write_stmt(stmt, &self);
    put_line(writer, RETURN_STATUS);
    close_braces(writer, outer, "");
    text_append(file, text.bytes, text.length);
}

void write_c_tasks(Text *text, ProgramList tasks) {
    FOR_EACH (task, tasks) {
        Program program = *task->program;
        program.cautions |= WIDE_INDICES; // As scalar indices always are on the host.
        write_task(text, &program, task->name, program.body,
                   find_captures(scratch_arena(), program.body), false);
    }
}
