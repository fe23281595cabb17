// Typical values: what a scalar might be in an ordinary call, on an image of a few megapixels, in
// the middle of every loop. They are fit only for decisions about speed.
#pragma once

#include "ir/stmt.h"

// `known` remembers the nodes that have been worked out. Give it an arena.
int64_t typical_value(Map *known, Expr index);
int64_t typical_iterations(Map *known, const Stmt *loop);
