// What the CUDA back end adds to llvm/emitter.h: address spaces, ids, textures and reports.
#pragma once

#include "base/text.h"
#include "ir/kernel.h"
#include "runtime/module.h"
#include "llvm/emitter.h"

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3 };

typedef struct PtxEmitter {
    Emitter common;
    const Kernel *kernel;
    const HlcKernel *description;
    Map written, is_private; // Sets of memories.
    Map textures;            // By IMAGE.
    Value reports;           // NULL if it makes none.
    Value hidden_zero;       // An i32 that no compiler can know to be 0.
} PtxEmitter;

// Every Emitter in this folder is the start of a PtxEmitter.
static inline PtxEmitter *ptx(Emitter *em) {
    return (PtxEmitter *)em;
}

// expressions.c

Value emit_ptx_node(Emitter *em, Expr e);

// memory.c

Value emit_ptx_load(Emitter *em, Expr e);
void emit_ptx_store(Emitter *em, const Stmt *store);
Value emit_texture_read(Emitter *em, Expr e);
Value emit_ptx_report(Emitter *em, Expr report);

// remainder.c

// Gives a body to each of the float remainders that the module imports.
void define_remainders(Emitter *em);

// respell.c

Text respell_ptx(Text ptx);
