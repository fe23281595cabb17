// Tapes: expressions of a call's arguments, laid end to end so that one loop evaluates them all.
// Entry checks, root bounds and the root closure are computed this way, and never meet LLVM.
#pragma once

#include "ir/expr.h"
#include "runtime/buffer.h"

typedef struct Step Step;

// `(Tape){.arena = arena, .positions = {.arena = arena}}` is empty.
typedef struct Tape {
    Arena *arena;
    VECTOR(Step) steps;
    Map positions;

    // For each step, as of the last `tape_run`: its value, and whether index arithmetic that the
    // value depends on overflowed 64 bits. An address is not computed, and reads as 0.
    Bits *values;
    bool *overflowed;
} Tape;

// The position of `e`, which is added if need be. It is scalar, pure and of depth 0.
int tape_add(Tape *tape, Expr e);
// Makes room for the values of all that has been added.
void tape_finish(Tape *tape);

// The position of an expression that has been added.
int tape_find(const Tape *tape, Expr e);

// Never fails, whatever the arguments.
void tape_run(Tape *tape, const HlcArgument *arguments);
