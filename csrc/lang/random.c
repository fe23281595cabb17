// Random numbers are hashes, so that they are the same under every schedule. What is hashed is the
// seed, a number for the call, a number for the definition, and the definition's variables.
#include "lang/contextual.h"
#include "lang/domain.h"
#include "lang/typing.h"

Term *term_random(Type type, Term *seed) {
    static uint32_t calls;
    if (seed) {
        bool is_allowed =
            same_type(seed->type, INT(32)) || (same_type(seed->type, UINT(32)) && !is_float(type));
        expect_operand(is_allowed, "A random number",
                       is_float(type) ? "an int32 seed" : "an int32 or uint32 seed", seed);
    }
    Term *number = term_constant(UINT(32), calls++);
    return term_node(OP_RANDOM, type, seed ? TERMS(term_settled(seed), number) : TERMS(number));
}

// A quadratic that permutes the 32-bit integers.
static Term *mixed(Term *hash, Term *input) {
    Term *v = term_cast(UINT(32), input);
    if (hash) v = term_binary(OP_ADD, hash, v);
    Term *slope = term_binary_with(OP_ADD, term_binary_with(OP_MUL, v, 1040796640), 1121052041);
    return term_binary_with(OP_ADD, term_binary(OP_MUL, slope, v), 576942909);
}

Term *hashed_random(const Term *random, const Proposal *proposal, uint32_t proposal_number) {
    Term *hash = NULL;
    for (int i = 0; i < random->count; i++)
        hash = mixed(hash, random->args[i]);
    hash = mixed(hash, term_constant(UINT(32), proposal_number));
    for (int i = proposal->domain ? proposal->domain->axes.count - 1 : -1; i >= 0; i--)
        hash = mixed(hash, domain_variable(proposal->domain, i));
    for (int i = proposal->args.count - 1; i >= 0; i--)
        if (proposal->args.items[i]->op == OP_VAR) hash = mixed(hash, proposal->args.items[i]);
    hash = term_binary(OP_XOR, hash, term_binary_with(OP_SHR, hash, 16));
    if (!is_float(random->type)) return term_cast(random->type, hash);
    // The top 23 bits become a fraction, by arithmetic whose bounds can be seen.
    Term *whole = term_cast(FLOAT(32), term_binary_with(OP_SHR, hash, 9));
    return term_binary(OP_MUL, whole, term_constant(FLOAT(32), float_bits(FLOAT(32), 0x1p-23)));
}
