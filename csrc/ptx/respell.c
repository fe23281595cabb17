// NVIDIA's assembler forgets that the magnitude and the negation of the least integer wrap: see
// tests/gpu/driver_faults. LLVM makes those instructions out of other arithmetic, as late as when
// it selects instructions, so they are replaced in the finished text.
#include <string.h>

#include "ptx/emitter.h"

static const struct Spelling {
    const char *faulty, *sound, *further_operands;
} SPELLINGS[] = {
    {"\tabs.s", "\tsad.s", ", 0, 0"},
    {"\tneg.s16", "\tmul.lo.s16", ", -1"},
};

static Text respell(const Text *given, const struct Spelling *spelling) {
    Text result = {.arena = given->arena};
    const char *rest = text_string(given), *found;
    while ((found = strstr(rest, spelling->faulty))) {
        const char *operands = found + strlen(spelling->faulty), *end = strchr(operands, ';');
        text_append(&result, rest, (size_t)(found - rest));
        text_print(&result, "%s%.*s%s", spelling->sound, (int)(end - operands), operands,
                   spelling->further_operands);
        rest = end;
    }
    text_append(&result, rest, strlen(rest));
    return result;
}

Text respell_ptx(Text ptx) {
    for (int i = 0; i < COUNT_OF(SPELLINGS); i++)
        ptx = respell(&ptx, &SPELLINGS[i]);
    return ptx;
}
