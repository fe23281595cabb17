// Defining and calling Funcs. A definition that fails leaves its Func as it was.
//
// A *source* is what can be called: a Func, or a Parameter that is a buffer. Wherever there are
// `args`, one may be the placeholder of lang/names.h.
#pragma once

#include "lang/term.h"

enum { MAX_TUPLE_SIZE = 256 };

Func *func_new(const char *name);
// Fixes what its definition must have: `rank` unless that is -1, and the types unless there are
// none.
Func *func_new_declared(const char *name, const Type *types, int type_count, int rank);
// A new Func of implicit Vars, as `Func(expr)` and `Func(buffer)` give.
Func *func_of_term(Term *value);
Func *func_of_source(Object *source, const char *name);

static inline bool func_is_defined(const Func *func) {
    return func->stages.count > 0;
}
// Fails with `kind` unless it is defined, saying that one cannot `action` it: "schedule".
void func_check_defined(const Func *func, ErrorKind kind, const char *action);

// func[args] = values: the first definition, or an update.
Stage *func_define(Func *func, TermList args, TermList values);
// func[args] op= values, for OP_ADD, OP_SUB, OP_MUL and OP_DIV. An undefined Func starts from 0
// or 1.
Stage *func_accumulate(Func *func, TermList args, Op op, TermList values);

// One term for each tuple element.
TermList source_call(Object *source, TermList args);
const char *source_name(const Object *source);
int source_rank(const Object *source);

// A Stage lives as long as its Func. Update 0 is stage 1.
// These count the stages that the user wrote.
int func_stage_count(const Func *func);
Stage *func_update(Func *func, int update);
// Makes `func->output_buffers`, if they are not there yet.
void func_make_output_buffers(Func *func);

// The rest is for this folder.

// An update that loops over `domain`, whether or not it mentions it.
Stage *func_define_over(Func *func, TermList args, TermList values, Domain *domain);
// A first definition whose contextual terms are to be kept as they are.
Stage *func_define_settled(Func *func, TermList args, TermList values);
// A copy of the list in the Func's arena, whose terms the Func holds.
TermList func_keep(Func *func, TermList terms);
// Gives `stage` the definition, which is already checked, and the loops that it has by default.
// It reads the stage's `func` and `index`, and clears the rest.
void stage_initialize(Stage *stage, TermList args, TermList values, Domain *domain);
// Where the Var of that name stands bare in `args`, or -1.
int bare_var_position(TermList args, const char *name);
// Its args, its values, and its predicate if it has one.
TermList stage_terms(const Stage *stage);
// The one domain that `terms` mention, or NULL. `owner` is named if there are several.
Domain *domain_of(TermList terms, const char *owner);
