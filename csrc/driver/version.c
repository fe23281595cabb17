// The build's identity, alone in a file because it changes whenever any other file does.
#include "driver/code.h"

const char *const build_id = HALIDE_C_BUILD_ID;
