// Automatic names. They are labels: only a Var's or an RVar's name has any effect on a result.
#pragma once

#include <stdbool.h>

// The prefix and a number that it has not had before: "v12".
const char *fresh_name(char prefix);
// `name` the first time, and then "name$1", "name$2"...
const char *distinct_name(const char *name);
// A distinct name as the user wrote it.
const char *given_name(const char *name);

// `hl._` stands for as many of the implicit Vars "_0", "_1"... as are needed.
#define PLACEHOLDER_NAME "_"
#define OUTERMOST_NAME "__outermost"
const char *implicit_name(int index);
// The n of "_n", or -1 for any other name. It needs no attempt.
int implicit_index(const char *name);
