// One of a Func's definitions, and how an adjoint passes back through it.
#pragma once

#include "gradients/partials.h"

typedef struct Definition {
    Bridge *bridge;
    Type element; // Of adjoints.
    Func *func;
    Func *
        *results; // For each of the Func's stages: NULL, or a Func with the values that it leaves.

    int index;
    TermList args, values;
    Domain *domain;
    Term *predicate;
    Spans rvars;
    Reads reads, own_reads; // The second are those of its own Func.
    bool only_adds;         // Each value is the old one, plus what does not depend on the Func.
    bool writes_once;       // The point that it stores tells which iteration it is in.
    const char *obstacle;   // NULL, or why adjoints cannot pass through it.
    Func *writer;           // Made when first needed: see `writer_at`.
} Definition;

Definition definition_of(Bridge *bridge, Type element, const Stage *stage, Func **results);
// If it is a reduction that does more than add, makes it read the end of a scan that keeps every
// step, and returns that. The scan starts from `results[index - 1]`.
Func *keep_steps(Definition *definition);

// The last iteration that stores the point, or -1.
Term *writer_at(Definition *definition, TermList point);
// The adjoint of each value that an iteration stores, given those of the result. NULL is zero.
TermList stored_adjoints(Definition *definition, Func *const *after);
// What a read passes back in one iteration, or NULL. For a read of the Func itself, that is to the
// previous definition.
Term *share_of(Definition *definition, const Read *read, TermList stored);
// The variables that a read's share depends on, other than by way of an adjoint.
TermList variables_in_share(const Definition *definition, const Read *read);
