// The C printer: expressions and stores as text, for OpenCL kernels and for portable C tasks. Types
// and built-in functions have OpenCL's names, which standalone/prelude.h defines for plain C.
//
// An expression is written as text that can stand anywhere as an operand, and has exactly its own
// type. One that is used twice, or is long, first becomes a variable, which later statements reuse
// while its braces are open and the memory that it read cannot have changed.
#pragma once

#include "base/text.h"
#include "ir/kernel.h"
#include "ir/program.h"
#include "runtime/module.h"

typedef struct Writer {
    const Program *program;
    const Kernel *kernel;
    const HlcKernel *description; // NULL when writing portable C.
    Text *text;
    int indent, name_count;

    Map use_counts, variables, is_changeable; // By node.
    Map written, is_private;                  // Sets of memories.
    VECTOR(bool) is_open;                     // For each pair of braces so far.
    int scope;                                // The innermost of those that are open.
    int statement;                            // Advances whenever memory may change.
    bool may_see_others_writes;               // Those of other threads, while it runs.
    const char *on_failure; // The statement that abandons the work-item's present work.
    // Writes what reports the message, if its condition holds.
    void (*write_report)(struct Writer *writer, Expr report);
    // The call that does an OP_READ_IMAGE or an OP_WRITE_IMAGE.
    const char *(*access_image)(struct Writer *writer, Expr e);
} Writer;

// lines.c

#define FORMAT(...) arena_print(scratch_arena(), __VA_ARGS__)

// With no braces open, and no way to report yet.
Writer new_writer(const Program *program, const Kernel *kernel, Text *text);
void put_line(Writer *writer, const char *line);
// Writes "heading {", and returns what `close_braces` needs to write "} ending".
int open_braces(Writer *writer, const char *heading);
void close_braces(Writer *writer, int outer, const char *ending);
// An identifier that resembles any text, and is no keyword, built-in or other identifier.
const char *new_name(Writer *writer, const char *hint);
// Any text, made safe for a // comment.
const char *comment_text(const char *text);
// Without the parentheses that make it an operand.
const char *bare(const char *operand);

// expressions.c

// A 16-bit float is its bits. In memory and as a parameter, a bool is a byte.
const char *value_type(const Writer *writer, Type type);
const char *stored_type(const Writer *writer, Type type);
const char *unsigned_type(const Writer *writer, Type type);

// Adds those in the statement to the Writer's `use_counts`.
void count_uses(const Stmt *stmt, void *writer);
// From now on, until the present braces close, `e` is this variable.
void bind_variable(Writer *writer, Expr e, const char *name);
const char *operand(Writer *writer, Expr e);
// The same, but a variable or a constant, which may be repeated or used after a store.
const char *named(Writer *writer, Expr e);

// memory.c

// "global", "local" or "private".
const char *address_space(const Writer *writer, Expr memory);
// "restrict", unless that would let a load move across a barrier, a lock or an atomic update.
const char *restriction(const Writer *writer, Expr memory);
// Of an allocation of constant size, with its semicolon. It is zeroed, because a tail may read what
// nobody wrote, and a C compiler may take any code that does so to be unreachable.
const char *array_declaration(const Writer *writer, const Stmt *allocation, const char *name);
// What a load reads or a store writes, as an lvalue.
const char *element(Writer *writer, Expr memory, Expr offset, Type type);
// As an integer, since it may be outside its array.
const char *prefetched_address(Writer *writer, const Stmt *prefetch);
// An ordinary store, even if the statement is atomic.
void write_store(Writer *writer, const Stmt *stmt);
