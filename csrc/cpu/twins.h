// Twins: stages that differ only in the values that they take from outside, and so can share code.
#pragma once

#include "ir/stmt.h"

typedef struct Twin {
    const Stmt *stmt;
    ExprList arguments;
} Twin;

// Running `pattern`, with a member's arguments in place of the parameters, runs that member.
// Of the facts of the pattern's nodes, only those of vectors of data hold for every member.
typedef struct Family {
    const Stmt *pattern;
    ExprList parameters;
    VECTOR(Twin) members;
} Family;

typedef VECTOR(Family) FamilyList;

// Puts each of the PRODUCE statements in one family. The result is in the scratch arena.
FamilyList find_twins(Graph *graph, StmtList stages);
