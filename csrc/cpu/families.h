// Merging equivalent stages. A family is stages that differ only in the values that they take from
// outside, and so can be calls of one function.
#pragma once

#include "ir/stmt.h"

typedef struct Member {
    const Stmt *stmt;
    ExprList arguments;
} Member;

// Running `pattern`, with a member's arguments in place of the parameters, runs that member.
// Of the facts of the pattern's nodes, only those of vectors of data hold for every member.
typedef struct Family {
    const Stmt *pattern;
    ExprList parameters;
    VECTOR(Member) members;
} Family;

typedef VECTOR(Family) FamilyList;

// Puts each of the PRODUCE statements in one family. The result is in the scratch arena.
FamilyList find_families(Graph *graph, StmtList stages);
