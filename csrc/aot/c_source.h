// Programs as portable C.
#pragma once

#include "base/text.h"
#include "ir/program.h"

// A static HlcTask for each. They were lowered with `keeps_scalars`, and the text must follow that
// of standalone/prelude.h.
void write_c_tasks(Text *text, ProgramList tasks);
