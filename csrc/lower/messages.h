// Composing the messages of checks that are made when a pipeline is called, or while it runs.
//
// In a format, %s takes text, %d an int, and %e an expression, whose value fills a hole.
#pragma once

#include "base/text.h"
#include "lower/model.h"

Check new_check(Lowering *lw, Expr condition, ErrorKind kind, const char *format, ...);
void extend_message(Lowering *lw, Check *check, const char *format, ...);

static inline Check because(Fault fault, Check check) {
    check.message.fault = fault;
    return check;
}

// `value`, after reporting the check's message wherever `check.condition` holds.
Expr report_if(Lowering *lw, Check check, Expr value);
// A statement that ends the run unless the check's condition holds.
const Stmt *assertion(Lowering *lw, Check check);
// Checks something that a schedule relies on in each iteration of `level`, or on entry if possible.
void require_at(Lowering *lw, Level *level, Check check);

// Adds to the program's warnings. The format is printf's.
#define WARN(lw, ...)                                                                              \
    PUSH((lw)->arena, (lw)->program->warnings, arena_print((lw)->arena, __VA_ARGS__))

// "Func blur (defined at demo.py:12)", or likewise for an input.
const char *describe_array(Lowering *lw, const Array *array);
