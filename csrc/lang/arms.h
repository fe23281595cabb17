// What a message about bounds needs to know of a definition's selects.
#pragma once

#include "lang/model.h"

// Whether a value that one of its selects chooses reads a Func or an image.
bool reads_in_an_arm(const Stage *stage);
