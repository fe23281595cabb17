// Float sums in the reference evaluator, in the order of lang/sums.h.
#pragma once

#include "ir/type.h"
#include "runtime/buffer.h"

// Gives the term at a point of the domain, or false if the predicate excludes it.
typedef bool TermReader(const int32_t *point, Bits *term, void *data);

Bits evaluate_sum(Type type, const HlcDimension *domain, int rank, TermReader *read, void *data);
