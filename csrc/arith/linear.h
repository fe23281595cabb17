// Linear forms: a scalar index as a constant plus multiples of atoms, which are the nodes that are
// not themselves sums or multiples.
//
// A sum's node is a chain of additions in one canonical order, outer loops' atoms first and the
// constant last. So equal sums are one node, and the part that an inner loop does not change is a
// node of its own.
#pragma once

#include "arith/range.h"

// A sum none of whose terms is larger than NARROW_TERM fits in 32 bits, however it is regrouped.
enum { MAX_ATOMS = 24, NARROW_TERM = 1 << 26 };

typedef struct Multiple {
    Expr atom;
    int64_t factor; // Not 0.
} Multiple;

typedef struct Linear {
    Graph *graph;
    bool overflowed; // It grew too long or too large, and means nothing.
    int count;
    int64_t constant;
    Multiple items[MAX_ATOMS];
} Linear;

Linear linear_zero(Graph *graph);
// Never overflowed: if need be, `e` is its only atom.
Linear linear_of(Expr e);
Linear linear_difference(Expr a, Expr b);

// sum += e * factor
void linear_add(Linear *sum, Expr e, int64_t factor);
void linear_add_constant(Linear *sum, int64_t value);
void linear_scale(Linear *sum, int64_t factor);
// Removes one item, and returns it.
Multiple linear_take(Linear *sum, int position);

// 0 if the atom is absent.
int64_t linear_factor(const Linear *sum, Expr atom);
// The greatest common divisor of the factors; 0 if there are none.
int64_t linear_gcd(const Linear *sum);
Range linear_range(const Linear *sum);

// The canonical node. `sum` is not overflowed.
Expr linear_build(const Linear *sum);

// `e` less its constant, which goes in `*constant`.
Expr without_constant(Expr e, int64_t *constant);
