// Readable text for values, expressions, statements and programs.
#pragma once

#include "base/text.h"
#include "ir/program.h"

// One line in the graph's arena, cut short with "..." if it is long.
const char *expr_text(Expr e);
// The same in `arena`, for a graph that other threads may be reading.
const char *expr_line(Arena *arena, Expr e);

// In full: a shared node is named by a `let`, and no two symbols have one name.
const char *stmt_text(Arena *arena, const Stmt *stmt);
const char *program_text(Arena *arena, const Program *program);

// A value with the fewest digits that tell it from its neighbours: "0.1", "-3", "true".
const char *value_text(Arena *arena, Type type, Bits bits);
// A value as `hl.print` shows it: "0.100000" for a float32, "1.000000e-01" for a float64.
const char *printed_text(Arena *arena, Type type, Bits bits);
// A message with its holes filled in: by `printed_text` if it is printed, else by `value_text`.
const char *message_text(Arena *arena, const Message *message, const Bits *holes);
