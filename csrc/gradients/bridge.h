// Coordinates as expressions, for `arith` to compare, take apart and bound; and the way back.
#pragma once

#include "arith/build.h"
#include "arith/interval.h"
#include "gradients/terms.h"

// It lasts as long as the attempt.
typedef struct Bridge Bridge;
Bridge *bridge_new(void);

// The index that equals an int32 coordinate. A Var or an RVar is a symbol of depth above 0.
Expr coordinate_of(Bridge *bridge, Term *coordinate);
// One node for all reads of the same element, or of the same Param.
Expr identity_of(Bridge *bridge, Term *read);
// An index becomes an int32.
Term *term_of(Bridge *bridge, Expr e);
// The indices from `min` on.
Interval interval_from(Bridge *bridge, Term *min, Term *extent);

// A sample's formula, if it has just one. Any other term is returned as it is.
Term *spelled_out(Term *term, void *unused);

// The values that a Var or an RVar takes.
typedef struct Span {
    Term *variable;
    Interval range;  // Its bounds are NULL if it may be anything.
    bool needs_mask; // Otherwise what is added is 0 beyond the range, and can be computed there.
    Term *gate;      // Unless this is NULL or true, a loop over it is empty.
} Span;
typedef VECTOR(Span) Spans; // Innermost first.

// Bounds on each coordinate while the variables range: both NULL if it may be anything.
Interval *bounds_of(Bridge *bridge, TermList coordinates, Spans spans);

// How many values it has, or infinity if that is not a constant.
double constant_size(Interval range);
Term *extent_term(Bridge *bridge, Interval range);
Term *is_within(Bridge *bridge, Term *value, Interval range);
Term *clamped_to(Bridge *bridge, Term *value, Interval range);
// An RDom with an axis for each span, whose variable is bound to that axis.
Domain *domain_of_spans(Bridge *bridge, Spans spans, Bindings *bindings);
