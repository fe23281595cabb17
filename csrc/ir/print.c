// Printing. An expression is a graph, so before a statement each node that it uses twice is named
// by a `let`. The name lasts to the end of the enclosing braces, unless the node reads memory or
// has an effect, when it means that statement's own evaluation.
#include "ir/print.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/stack.h"
#include "ir/kernel.h"

enum { LONGEST_LINE = 400, DEEPEST_INDENT = 40 };

static const char *float_text(Arena *arena, Type type, Bits bits) {
    double value = bits_to_double(type, bits);
    if (isnan(value)) return "nan";
    const char *text = "";
    for (int digits = 1; digits <= 17; digits++) {
        text = arena_print(arena, "%.*g", digits, value);
        if (float_bits(type, parse_double(text)) == bits) break;
    }
    if (value == trunc(value) && fabs(value) < 1e16) return arena_print(arena, "%.1f", value);
    return text;
}

const char *value_text(Arena *arena, Type type, Bits bits) {
    if (is_float(type)) return float_text(arena, type, bits);
    if (is_bool(type)) return bits ? "true" : "false";
    if (is_signed(type)) return arena_print(arena, "%" PRId64, (int64_t)bits);
    return arena_print(arena, is_unsigned(type) ? "%" PRIu64 : "0x%" PRIx64, bits);
}

const char *printed_text(Arena *arena, Type type, Bits bits) {
    if (!is_float(type)) return value_text(arena, type, bits);
    double value = bits_to_double(type, bits);
    return isnan(value) ? "nan" : arena_print(arena, type.bits == 64 ? "%e" : "%f", value);
}

const char *message_text(Arena *arena, const Message *message, const Bits *holes) {
    Text text = {.arena = arena};
    FOR_EACH (part, message->parts) {
        const char *piece = part->text;
        if (!piece)
            piece = (message->kind ? value_text : printed_text)(arena, part->type, *holes++);
        text_print(&text, "%s", piece);
    }
    return text_string(&text);
}

typedef struct Printer {
    Text text;
    size_t limit; // Nothing is printed once the text is this long.
    int indent;
    Map names;      // From a symbol, or a node with a `let`, to its name; "" once out of scope.
    Map name_uses;  // From the hash of a name to the number of times that it was asked for.
    ExprList lets;  // Those in scope, latest last.
    Map use_counts; // For the statement at hand: from a node to itself, or `lets` if used twice.
} Printer;

static Printer printer_new(Arena *arena, size_t limit) {
    return (Printer){.text = {.arena = arena},
                     .limit = limit,
                     .names = {.arena = scratch_arena()},
                     .name_uses = {.arena = scratch_arena()}};
}

static void put(Printer *printer, const char *text) {
    text_append(&printer->text, text, strlen(text));
}

// Users' text must not break a line, or pass for the end of a quotation.
static const char *on_one_line(const char *text) {
    Text line = {.arena = scratch_arena()};
    for (const char *c = text; *c; c++) {
        if (*c == '\n')
            text_print(&line, "\\n");
        else if (iscntrl((unsigned char)*c) || *c == '"' || *c == '\\' || *c == '#')
            text_print(&line, "\\x%02x", (unsigned)*c);
        else
            text_append(&line, c, 1);
    }
    return text_string(&line);
}

static const char *unique_name(Printer *printer, const char *wanted) {
    uint64_t hash = 1;
    for (const char *c = wanted; *c; c++)
        hash = hash_mix(hash, (unsigned char)*c);
    int *uses = map_get(&printer->name_uses, hash);
    if (!uses) {
        uses = NEW(scratch_arena(), int);
        map_put(&printer->name_uses, hash, uses);
    }
    const char *name = on_one_line(wanted);
    return ++*uses == 1 && *name ? name : arena_print(scratch_arena(), "%s#%d", name, *uses);
}

static const char *name_of(Printer *printer, Expr e) {
    const char *name = map_get(&printer->names, KEY(e));
    if (!name && e->op == OP_SYMBOL) {
        name = unique_name(printer, e->symbol->name ? e->symbol->name : "");
        map_put(&printer->names, KEY(e), name);
    }
    return name && *name ? name : NULL;
}

static void put_type(Printer *printer, Type type) {
    put(printer, type_name(type));
    if (type.lanes > 1) text_print(&printer->text, "x%d", type.lanes);
}

static void put_constant(Printer *printer, Expr e) {
    const char *text = value_text(scratch_arena(), e->type, e->payload);
    if (is_index(e->type) || is_bool(e->type)) {
        put(printer, text);
    } else if (same_type(element_of(e->type), FLOAT(32))) {
        text_print(&printer->text, "%sf", text);
    } else {
        text_print(&printer->text, "%s(%s)", type_name(e->type), text);
    }
}

static void put_lanes(Printer *printer, Expr e) {
    for (int i = 0; i < e->type.lanes; i++)
        text_print(&printer->text, "%s%" PRId64, i ? ", " : "<", e->lanes[i]);
    put(printer, ">");
}

// An infix operand needs no brackets if it binds more tightly than its parent. 0 always needs them.
static int precedence(Op op) {
    if (op == OP_MUL || op == OP_SCALE || op == OP_DIV || op == OP_MOD || op == OP_FLOAT_MOD ||
        op == OP_FLOOR_DIV)
        return 3;
    if (op == OP_ADD || op == OP_SUB) return 2;
    return op_is(op, OP_IS_COMPARISON);
}

static void put_expr(Printer *printer, Expr e);

static void put_operand(Printer *printer, Expr parent, int position) {
    Expr e = parent->args[position];
    int outer = precedence(parent->op), inner = precedence(e->op);
    bool is_tighter = op_is(parent->op, OP_IS_INFIX) && outer &&
                      (inner > outer || (inner == outer && inner > 1 && position == 0));
    bool is_bare = !op_is(e->op, OP_IS_INFIX) || name_of(printer, e) || is_tighter;
    put(printer, is_bare ? "" : "(");
    put_expr(printer, e);
    put(printer, is_bare ? "" : ")");
}

static void put_list(Printer *printer, const Expr *items, int count) {
    for (int i = 0; i < count; i++) {
        put(printer, i ? ", " : "");
        put_expr(printer, items[i]);
    }
}

static void put_access(Printer *printer, Expr memory, Expr offset, int lanes, Expr mask) {
    put_expr(printer, memory);
    put(printer, "[");
    put_expr(printer, offset);
    if (lanes > offset->type.lanes) text_print(&printer->text, " ..+%d", lanes);
    put(printer, mask ? " where " : "");
    if (mask) put_expr(printer, mask);
    put(printer, "]");
}

static void put_call(Printer *printer, Expr e) {
    if (e->op != OP_CAST && e->op != OP_BROADCAST) put(printer, op_table[e->op].spelling);
    if (e->op == OP_REINTERPRET || e->op == OP_RAW_CAST) put(printer, "_");
    switch (e->op) {
    case OP_CAST:
    case OP_REINTERPRET:
    case OP_RAW_CAST: put_type(printer, e->type); break;
    case OP_BROADCAST: text_print(&printer->text, "x%d", e->type.lanes); break;
    case OP_SHUFFLE: put_lanes(printer, e); break;
    case OP_REPORT: text_print(&printer->text, "<%" PRIu64 ">", e->payload); break;
    case OP_REDUCE:
        text_print(&printer->text, "<%s, %d>", op_table[e->payload].spelling, e->type.lanes);
        break;
    default: break;
    }
    put(printer, "(");
    put_list(printer, e->args, e->count);
    put(printer, ")");
}

static void put_expr(Printer *printer, Expr e) {
    if (printer->text.length >= printer->limit) return;
    take_step();
    const char *name = name_of(printer, e);
    if (name) {
        put(printer, name);
    } else if (is_const(e)) {
        put_constant(printer, e);
    } else if (e->op == OP_TABLE) {
        put_lanes(printer, e);
    } else if (e->op == OP_LOAD) {
        put_access(printer, e->args[0], e->args[1], e->type.lanes,
                   e->count > 2 ? e->args[2] : NULL);
    } else if (e->op == OP_ELEMENT) {
        put_expr(printer, e->args[0]);
        put(printer, "[");
        put_list(printer, e->args + 1, e->count - 1);
        put(printer, "]");
    } else if (op_is(e->op, OP_IS_INFIX)) {
        put_operand(printer, e, 0);
        text_print(&printer->text, " %s ", op_table[e->op].spelling);
        put_operand(printer, e, 1);
    } else {
        put_call(printer, e);
    }
}

const char *expr_line(Arena *arena, Expr e) {
    Printer printer = printer_new(arena, LONGEST_LINE);
    put_expr(&printer, e);
    const char *text = text_string(&printer.text);
    if (printer.text.length < LONGEST_LINE) return text;
    int length = LONGEST_LINE;
    while (length && (text[length] & 0xC0) == 0x80) // Inside a UTF-8 character.
        length--;
    return arena_print(arena, "%.*s...", length, text);
}

const char *expr_text(Expr e) {
    return expr_line(e->graph->arena, e);
}

static void start_line(Printer *printer) {
    int indent = printer->indent < DEEPEST_INDENT ? printer->indent : DEEPEST_INDENT;
    text_print(&printer->text, "%*s", 2 * indent, "");
}

static void count_uses(Expr e, void *data) {
    Printer *printer = data;
    if (!e->count || name_of(printer, e)) return;
    take_step();
    bool is_new = !map_get(&printer->use_counts, KEY(e));
    map_put(&printer->use_counts, KEY(e), is_new ? (const void *)e : &printer->lets);
    for (int i = 0; is_new && i < e->count; i++)
        count_uses(e->args[i], printer);
}

static void put_lets(Expr e, void *data) {
    Printer *printer = data;
    if (!e->count || name_of(printer, e)) return;
    take_step();
    for (int i = 0; i < e->count; i++)
        put_lets(e->args[i], printer);
    if (map_get(&printer->use_counts, KEY(e)) != &printer->lets) return;
    const char *name = unique_name(printer, "");
    start_line(printer);
    text_print(&printer->text, "let %s = ", name);
    put_expr(printer, e);
    put(printer, "\n");
    map_put(&printer->names, KEY(e), name);
    PUSH(scratch_arena(), printer->lets, e);
}

// Forgets the lets from `first` on that have any of the `flags`, or all of them for 0.
static void forget_lets(Printer *printer, int first, unsigned flags) {
    int kept = first;
    for (int i = first; i < printer->lets.count; i++) {
        Expr e = printer->lets.items[i];
        if (flags && !(e->flags & flags))
            printer->lets.items[kept++] = e;
        else
            map_put(&printer->names, KEY(e), "");
    }
    printer->lets.count = kept;
}

static void put_stmt(Printer *printer, const Stmt *stmt);

static void put_braces(Printer *printer, const Stmt *body) {
    int outer_lets = printer->lets.count;
    put(printer, " {\n");
    printer->indent++;
    put_stmt(printer, body);
    printer->indent--;
    forget_lets(printer, outer_lets, 0);
    start_line(printer);
    put(printer, "}");
}

static void put_store(Printer *printer, const Stmt *stmt) {
    put(printer, stmt->store.is_atomic ? "atomic " : "");
    put(printer, stmt->store.is_streaming ? "streaming " : "");
    FOR_EACH (write, stmt->store.writes) {
        put(printer, write == stmt->store.writes.items ? "" : ", ");
        put_access(printer, write->memory, write->offset, write->value->type.lanes, write->mask);
    }
    FOR_EACH (write, stmt->store.writes) {
        put(printer, write == stmt->store.writes.items ? " = " : ", ");
        put_expr(printer, write->value);
    }
}

static void put_service_call(Printer *printer, const Stmt *stmt) {
    text_print(&printer->text, "call %s(", stmt->call.service);
    FOR_EACH (argument, stmt->call.arguments) {
        put(printer, argument == stmt->call.arguments.items ? "" : ", ");
        put_expr(printer, *argument);
    }
    put(printer, ")");
    FOR_EACH (memory, stmt->call.written) {
        put(printer, memory == stmt->call.written.items ? " writing " : ", ");
        put_expr(printer, *memory);
    }
}

// All of a statement but the statements inside it.
static void put_heading(Printer *printer, const Stmt *stmt) {
    Text *text = &printer->text;
    switch (stmt->kind) {
    case STMT_FOR:
        text_print(text, "%s %s from ", loop_word(stmt->loop.kind),
                   name_of(printer, stmt->loop.variable));
        put_expr(printer, stmt->loop.min);
        put(printer, " to ");
        put_expr(printer, stmt->loop.max);
        put(printer, stmt->loop.polls ? ", polling" : "");
        break;
    case STMT_IF:
        put(printer, "if ");
        put_expr(printer, stmt->branch.condition);
        break;
    case STMT_STORE: put_store(printer, stmt); break;
    case STMT_ALLOCATE:
        text_print(text, "allocate %s: %s[", name_of(printer, stmt->allocation.memory),
                   type_name(stmt->allocation.memory->symbol->element));
        put_expr(printer, stmt->allocation.count);
        put(printer, stmt->allocation.on_stack ? "] on the stack" : "]");
        break;
    case STMT_FREE: text_print(text, "free %s", name_of(printer, stmt->allocation.memory)); break;
    case STMT_PRODUCE: text_print(text, "produce %s", on_one_line(stmt->produced)); break;
    case STMT_EVALUATE: put_expr(printer, stmt->evaluated); break;
    case STMT_PREFETCH:
        put(printer, "prefetch ");
        put_access(printer, stmt->prefetch.memory, stmt->prefetch.offset, 1, NULL);
        break;
    case STMT_CALL: put_service_call(printer, stmt); break;
    case STMT_BARRIER: put(printer, "barrier"); break;
    case STMT_BLOCK: UNREACHABLE();
    }
}

static void put_stmt(Printer *printer, const Stmt *stmt) {
    if (!stmt) return;
    take_step();
    if (stmt->kind == STMT_BLOCK) {
        FOR_EACH (child, stmt->block)
            put_stmt(printer, *child);
        return;
    }
    int earlier_lets = printer->lets.count;
    printer->use_counts = (Map){.arena = scratch_arena()};
    visit_operands(stmt, count_uses, printer);
    visit_operands(stmt, put_lets, printer);
    start_line(printer);
    put_heading(printer, stmt);
    forget_lets(printer, earlier_lets, READS_MEMORY | HAS_EFFECT);

    if (stmt->body || stmt->kind == STMT_IF) put_braces(printer, stmt->body);
    if (stmt->kind == STMT_IF && stmt->branch.otherwise) {
        put(printer, " else");
        put_braces(printer, stmt->branch.otherwise);
    }
    put(printer, "\n");
}

const char *stmt_text(Arena *arena, const Stmt *stmt) {
    Printer printer = printer_new(arena, SIZE_MAX);
    put_stmt(&printer, stmt);
    return text_string(&printer.text);
}

static void put_message(Printer *printer, const Message *message) {
    put(printer, "\"");
    FOR_EACH (part, message->parts)
        put(printer, part->text ? on_one_line(part->text) : "{}");
    put(printer, "\"\n");
}

static void put_check(Printer *printer, const Check *check) {
    printer->use_counts = (Map){.arena = scratch_arena()};
    count_uses(check->condition, printer);
    put_lets(check->condition, printer);
    put(printer, "check ");
    put_expr(printer, check->condition);
    if (check->cautions) {
        put(printer, " else use a more cautious variant\n");
    } else {
        put(printer, " else ");
        put_message(printer, &check->message);
    }
}

static void put_kernels(Printer *printer, const Offload *offload) {
    for (int i = 0; offload && i < offload->kernels.count; i++) {
        const Kernel *kernel = offload->kernels.items[i];
        text_print(&printer->text, "kernel %d, for %s", i, on_one_line(kernel->stage));
        put_braces(printer, kernel->body);
        put(printer, "\n");
    }
}

const char *program_text(Arena *arena, const Program *program) {
    Printer printer = printer_new(arena, SIZE_MAX);
    FOR_EACH (check, program->checks)
        put_check(&printer, check);
    for (int i = 0; i < program->messages.count; i++) {
        text_print(&printer.text, "message %d = ", i);
        put_message(&printer, &program->messages.items[i]);
    }
    put_stmt(&printer, program->body);
    put_kernels(&printer, program->offload);
    return text_string(&printer.text);
}
