// What can be proved of an update, which decides how its loops may be rearranged.
#pragma once

#include "lang/term.h"

// Whether iterations that differ in `stage->variables[variable]` never touch an element that the
// other writes, so that they may run in any order.
bool variable_is_independent(const Stage *stage, int variable);

typedef enum FoldKind {
    FOLD_PLAIN,          // f op e, for op one of + * min max minimum maximum & | ^; f - e adds.
    FOLD_SATURATING_ADD, // Of unsigned integers.
    FOLD_COMPANION,      // Replaced whenever the element `key`, a min or a max, is: as in argmin.
    FOLD_REAL_PART,      // Of a complex product, whose imaginary part is the element `key`...
    FOLD_IMAGINARY_PART, // ...and the reverse.
    FOLD_OVERWRITE,      // It does not read the old value.
} FoldKind;

// How one tuple element combines its old value with a new one.
typedef struct Fold {
    FoldKind kind;
    Op op;
    Term *operand; // The new value, if it stands in one piece.
    int key;
    bool takes_ties; // A companion is replaced when the keys are equal, too.
    bool keeps_nan;  // In a search, the first NaN beats every other value.
} Fold;

typedef struct Algebra {
    // Floats count as real numbers, and ties between float keys as rare: whoever rearranges a float
    // reduction has accepted that.
    bool is_associative, is_commutative;
    Fold *folds; // One for each element, if it is associative.
} Algebra;

Algebra stage_algebra(const Stage *stage);
// Whether it is a search that records where each key was found, and in which the first tie wins.
// Then `rfactor` may take its steps in any order, and give the same answer.
bool can_break_ties(const Stage *stage, const Algebra *algebra);
