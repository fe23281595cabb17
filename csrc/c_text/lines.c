// Lines, braces and names.
#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "c_text/writer.h"

enum { LONGEST_NAME = 32, LONGEST_COMMENT = 200, DEEPEST_INDENT = 24 };

static bool synchronizes(const Stmt *stmt) {
    return is_barrier(stmt) || stmt->kind == STMT_CALL ||
           (stmt->kind == STMT_STORE && stmt->store.is_atomic);
}

Writer new_writer(const Program *program, const Kernel *kernel, Text *text) {
    Map empty = {.arena = scratch_arena()};
    Writer writer = {program,
                     kernel,
                     .text = text,
                     .use_counts = empty,
                     .variables = empty,
                     .is_changeable = empty,
                     .written = empty,
                     .is_private = empty};
    PUSH(scratch_arena(), writer.is_open, true);
    if (!kernel->body) return writer;
    find_written(kernel->body, &writer.written);
    writer.may_see_others_writes = contains_stmt(kernel->body, synchronizes);
    count_uses(kernel->body, &writer);
    return writer;
}

void put_line(Writer *writer, const char *line) {
    int indent = writer->indent < DEEPEST_INDENT ? writer->indent : DEEPEST_INDENT;
    text_print(writer->text, "%*s%s\n", 4 * indent, "", line);
}

int open_braces(Writer *writer, const char *heading) {
    put_line(writer, FORMAT("%s%s{", heading, *heading ? " " : ""));
    int outer = writer->scope;
    writer->indent++;
    writer->scope = writer->is_open.count;
    PUSH(scratch_arena(), writer->is_open, true);
    return outer;
}

void close_braces(Writer *writer, int outer, const char *ending) {
    writer->is_open.items[writer->scope] = false;
    writer->scope = outer;
    writer->indent--;
    put_line(writer, FORMAT("}%s%s", *ending ? " " : "", ending));
}

// OpenCL has nothing in lower case that ends with an underscore and a number, but for extensions.
const char *new_name(Writer *writer, const char *hint) {
    char name[LONGEST_NAME + 1] = {0};
    int length = 0;
    for (const unsigned char *c = (const unsigned char *)hint; *c && length < LONGEST_NAME; c++) {
        if (isascii(*c) && (isalpha(*c) || (length && isdigit(*c))))
            name[length++] = (char)(isupper(*c) ? *c - 'A' + 'a' : *c);
        else if (length && name[length - 1] != '_')
            name[length++] = '_';
    }
    if (length && name[length - 1] == '_') name[--length] = 0;
    bool is_taken = strncmp(name, "cl", 2) == 0 && (name[2] == '_' || name[2] == 'e');
    bool needs_prefix = !length || is_taken || strcmp(name, "kernel") == 0;
    return FORMAT("%s%s_%d", needs_prefix ? "v" : "", name, writer->name_count++);
}

// A backslash, or the trigraph for one, would carry the comment on to the next line.
const char *comment_text(const char *text) {
    char *safe = arena_string(scratch_arena(), FORMAT("%.*s", LONGEST_COMMENT, text));
    for (char *c = safe; *c; c++)
        if (*c < ' ' || *c > '~' || *c == '\\' || *c == '?') *c = '_';
    return safe;
}

const char *bare(const char *operand) {
    size_t length = strlen(operand), end = 0;
    for (int depth = 0; end < length; end++) {
        depth += (operand[end] == '(') - (operand[end] == ')');
        if (depth == 0) break;
    }
    return end > 0 && end == length - 1 ? FORMAT("%.*s", (int)length - 2, operand + 1) : operand;
}
