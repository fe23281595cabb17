#include "lang/arms.h"

#include "lang/term.h"

bool reads_in_an_arm(const Stage *stage) {
    const unsigned reads = MENTIONS_FUNC | MENTIONS_IMAGE;
    TermList terms = terms_under(stage->values, reads);
    FOR_EACH (term, terms) {
        Term *const *args = (*term)->args;
        if ((*term)->op == OP_SELECT && (args[1]->mentions | args[2]->mentions) & reads)
            return true;
    }
    return false;
}
