#include "lang/target_query.h"

#include "lang/term.h"

// A loaded term may ask anything.
static int64_t answer(const Target *target, Bits question, Bits subject) {
    Type type = {(uint8_t)subject, (uint8_t)(subject >> 8), 1};
    switch (question) {
    case ASK_ARCH: return target->arch == subject;
    case ASK_OS: return target->os == subject;
    case ASK_FEATURE: return subject < FEATURE_COUNT && target_has(target, (Feature)subject);
    case ASK_BITS: return target->bits;
    default: check_type(type); return target_vector_lanes(target, type);
    }
}

Term *term_target_query(Question question, int subject) {
    Target plainest = {.os = OS_LINUX, .arch = ARCH_X86, .bits = 64};
    int64_t stand_in = answer(&plainest, question, (Bits)subject);
    return term_node(OP_TARGET, INT(32),
                     TERMS(term_integer(INT(32), stand_in), term_integer(INT(32), question),
                           term_integer(INT(32), subject)));
}

void answer_target_queries(Snapshot *snapshot, const Target *target) {
    for (int i = 0; i < snapshot->term_count; i++) {
        Term *term = snapshot->terms[i];
        if (term->op != OP_TARGET || term->mentions) continue;
        term->bits = (Bits)answer(target, term->args[1]->bits, term->args[2]->bits);
        term->op = OP_CONST;
        term->count = 0;
    }
}
