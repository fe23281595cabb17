// Reduction domains, and the inline reductions that are written with them.
#pragma once

#include "lang/term.h"

// `ranges` is (min, extent, min, extent, ...). The axes are named "name$x", "name$y"...
Domain *domain_new(TermList ranges, const char *name);
// Over all of a buffer.
Domain *domain_over(Parameter *buffer);
Term *domain_variable(Domain *domain, int axis);
// Narrows the domain. It fails once a definition has used it.
void domain_where(Domain *domain, Term *predicate);

// For this folder: one with the given axes, names and all.
Domain *domain_of_axes(const DomainAxis *axes, int count, const char *name);

typedef enum Reduction {
    REDUCTION_SUM,
    REDUCTION_PRODUCT,
    REDUCTION_MINIMUM,
    REDUCTION_MAXIMUM,
    REDUCTION_ARGMIN,
    REDUCTION_ARGMAX,
} Reduction;

// Reduces `value` over `domain`, or for NULL over the domain that it mentions. The result is one
// term, or for argmin and argmax the coordinates and then the value. `func` is an undefined Func to
// do it in, or NULL for a new one called `name`.
TermList reduce_inline(Reduction reduction, Domain *domain, Term *value, Func *func,
                       const char *name);
