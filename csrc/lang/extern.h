// Extern stages: Funcs that a C function, or one of the host's, computes a box at a time.
//
// Such a Func has one definition, each of whose values is EXTERN(name, arguments...). An argument
// mentions only parameters, or else is a buffer:
//
//   REGION(g[x - 1], g[x + 1])   each point needs the box between these corners
//   REGION(g[0])                 the C function is asked what it needs, by a bounds query
#pragma once

#include "lang/snapshot.h"

enum { MAX_EXTERN_ARGUMENTS = 64 }; // Outputs included.

// `corners` is one call or two.
Term *term_region(TermList corners);
// `host_function` is NULL for a C symbol. Otherwise it is a parameter whose `handle` keeps the
// function alive, and the Func holds it.
void func_define_extern(Func *func, const char *name, TermList arguments, const Type *types,
                        int type_count, TermList vars, Parameter *host_function);

static inline bool func_is_extern(const Func *func) {
    return func->stages.count > 0 && func->stages.items[0]->values.items[0]->op == OP_EXTERN;
}
const char *extern_name(const Func *func);
TermList extern_arguments(const Func *func);
// The types of a C function's parameters, in the scratch arena. A buffer is a HANDLE, and anything
// under 32 bits is promoted to an int32.
TypeList extern_signature(const Func *func);

static inline bool is_asked_for(const Term *argument) {
    return argument->op == OP_REGION && argument->count == 1;
}
// The rank of a REGION's buffer.
static inline int region_rank(const Term *region) {
    return region->args[0]->count;
}

// The rest is for this folder.

// Whether a decoded definition has EXTERN and REGION only where they belong.
bool extern_terms_are_valid(const Stage *stage);
// Gives a decoded Func, and those whose memory it hands out, the storage that this needs.
void expose_buffers(Snapshot *snapshot, Func *func);
