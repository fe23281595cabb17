// The verifier: what every pass may assume of a statement, and must leave true.
#pragma once

#include "ir/stmt.h"

// Checks types, lanes, scopes and the depths of symbols, and fails with ERROR_INTERNAL. `stmt` is a
// whole body, or NULL: it declares every symbol in it that the caller does not supply.
void verify_stmt(const Stmt *stmt);
