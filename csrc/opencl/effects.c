// What work-items write to memory that they share: atomic updates and reports.
#include <inttypes.h>

#include "arith/linear.h"
#include "base/error.h"
#include "opencl/effects.h"

// Atomic updates.

typedef struct OldValue {
    const Write *write;
    Expr load; // Of the element that is written, or NULL.
} OldValue;

static bool find_old_value(Expr e, void *data) {
    OldValue *old = data;
    if (e->op == OP_LOAD && e->args[0] == old->write->memory && e->args[1] == old->write->offset)
        old->load = e;
    return e->flags & READS_MEMORY;
}

static bool enters_every_node(Expr e, void *unused) {
    (void)e, (void)unused;
    return true;
}

// Threads may share the graph here, so it is not for `depends_on` to write to.
static bool reads_from(Expr e, Expr memory) {
    Map seen = {.arena = scratch_arena()};
    visit_nodes(e, &seen, enters_every_node, NULL);
    return map_get(&seen, KEY(memory));
}

static bool write_single_instruction(Writer *writer, const Write *write, Expr old) {
    static const char *const names[OP_COUNT] = {
        [OP_ADD] = "add", [OP_SUB] = "sub", [OP_MIN] = "min", [OP_MAX] = "max",
        [OP_AND] = "and", [OP_OR] = "or",   [OP_XOR] = "xor",
    };
    Expr value = write->value;
    bool is_sum = value->op == OP_ADD || value->op == OP_SUB;
    if (!names[value->op] || !is_integer(value->type) ||
        (value->type.bits != 32 && !(value->type.bits == 64 && is_sum)))
        return false;
    Expr other = value->args[0] == old                          ? value->args[1]
                 : value->args[1] == old && value->op != OP_SUB ? value->args[0]
                                                                : NULL;
    if (!other || reads_from(other, write->memory)) return false;
    const char *place = element(writer, write->memory, write->offset, value->type);
    put_line(writer, FORMAT("%s_%s(&%s, %s);", value->type.bits == 32 ? "atomic" : "atom",
                            names[value->op], place, bare(operand(writer, other))));
    return true;
}

// A narrow element is replaced along with the rest of its word, which is within the allocation.
static void write_exchange_loop(Writer *writer, const Write *write, Expr old) {
    Type type = write->value->type;
    int bits = 8 * type_bytes(type), last = bits < 32 ? 32 / bits - 1 : 0;
    const char *word_type = bits == 64 ? "ulong" : "uint", *prefix = bits == 64 ? "atom" : "atomic";
    const char *pointer =
        FORMAT("volatile %s %s *", address_space(writer, write->memory), word_type);
    const char *offset = named(writer, write->offset), *pattern = unsigned_type(writer, type);
    int outer = open_braces(writer, "");
    put_line(writer, FORMAT("%sword = (%s)&%s[%s & ~%d];", pointer, pointer,
                            operand(writer, write->memory), offset, last));
    put_line(writer, FORMAT("const int shift = (%s & %d) * %d;", offset, last, bits));
    put_line(writer, FORMAT("%s seen = %s_add(word, 0), expected;", word_type, prefix));
    int block = open_braces(writer, "do");
    writer->statement++;
    put_line(writer, "expected = seen;");
    put_line(writer, FORMAT("const %s before = (%s)(seen >> shift);", pattern, pattern));
    put_line(writer, FORMAT("const %s old = as_%s(before);", value_type(writer, type),
                            stored_type(writer, type)));
    if (old) bind_variable(writer, old, "old");
    put_line(writer, FORMAT("const %s after = as_%s((%s)%s);", pattern, pattern,
                            stored_type(writer, type), operand(writer, write->value)));
    put_line(writer,
             FORMAT("seen = %s_cmpxchg(word, seen, seen ^ ((%s)(before ^ after) << shift));",
                    prefix, word_type));
    close_braces(writer, block, "while (seen != expected);");
    close_braces(writer, outer, "");
}

static void write_atomic(Writer *writer, const Write *write) {
    OldValue old = {write, NULL};
    visit_nodes(write->value, &(Map){.arena = scratch_arena()}, find_old_value, &old);
    int outer = 0;
    if (write->mask)
        outer = open_braces(writer, FORMAT("if (%s)", bare(operand(writer, write->mask))));
    if (!write_single_instruction(writer, write, old.load))
        write_exchange_loop(writer, write, old.load);
    if (write->mask) close_braces(writer, outer, "");
}

void write_device_store(Writer *writer, const Stmt *stmt) {
    const Write *first = stmt->store.writes.items;
    if (stmt->store.is_atomic && !map_get(&writer->is_private, KEY(first->memory)))
        write_atomic(writer, first);
    else
        write_store(writer, stmt);
}

// Reports: see runtime/module.h.

static const char *as_bits(Writer *writer, Expr e) {
    const char *text = operand(writer, e);
    return is_float(e->type) ? FORMAT("as_%s(%s)", unsigned_type(writer, e->type), bare(text))
                             : text;
}

void write_device_report(Writer *writer, Expr report) {
    bool is_fatal = writer->program->messages.items[report->payload].kind != ERROR_NONE;
    // The value comes first, so that reports beneath it are made in their order.
    named(writer, report->args[0]);
    const char **holes = NEW_ARRAY(scratch_arena(), const char *, report->count);
    for (int i = 2; i < report->count; i++)
        holes[i] = as_bits(writer, report->args[i]);
    int outer = open_braces(writer, FORMAT("if (%s)", bare(operand(writer, report->args[1]))));
    put_line(writer,
             FORMAT("const uint turn = atomic_inc((global uint *)reports + %d);", is_fatal));
    int inner = open_braces(writer, FORMAT("if (turn < %d)", is_fatal ? 1 : HLC_MOST_PRINTS));
    put_line(writer, FORMAT("global ulong *record = reports + 1 + (turn + %d) * %d;", !is_fatal,
                            writer->description->record_words));
    put_line(writer, FORMAT("record[0] = %" PRIu64 ";", report->payload));
    for (int i = 2; i < report->count; i++)
        put_line(writer, FORMAT("record[%d] = %s;", i - 1, bare(holes[i])));
    close_braces(writer, inner, "");
    if (is_fatal) put_line(writer, writer->on_failure);
    close_braces(writer, outer, "");
}
