#include "lang/extern.h"

#include "lang/func.h"
#include "lang/typing.h"

static bool is_call(const Term *term) {
    return term->op == OP_CALL_FUNC || term->op == OP_CALL_IMAGE;
}

static bool are_corners(TermList corners) {
    if (corners.count < 1 || corners.count > 2 || !is_call(corners.items[0])) return false;
    const Term *first = corners.items[0], *last = LAST(corners);
    return is_call(last) && term_target(first) == term_target(last) && first->slot == last->slot &&
           !((first->mentions | last->mentions) & (MENTIONS_CONTEXT | MENTIONS_EFFECT));
}

Term *term_region(TermList corners) {
    if (!are_corners(corners))
        fail(ERROR_HALIDE, "The region of an extern stage's input cannot print, gather, be random "
                           "or be undef.");
    return term_node(OP_REGION, corners.items[0]->type, corners);
}

static bool is_argument(const Term *term) {
    if (term->op == OP_REGION) return are_corners(term_args(term));
    return term->op != OP_STRING && !term->mentions;
}

void func_define_extern(Func *func, const char *name, TermList arguments, const Type *types,
                        int type_count, TermList vars, Parameter *host_function) {
    if (func_is_defined(func))
        fail(ERROR_HALIDE, "%s (%s) is already defined, so it cannot be made extern.", func->name,
             func->place);
    if (arguments.count + type_count > MAX_EXTERN_ARGUMENTS)
        fail(ERROR_HALIDE, "The extern stage %s has %d inputs and outputs, but the most is %d.",
             func->name, arguments.count + type_count, MAX_EXTERN_ARGUMENTS);
    TermList operands = {0}, values = {0};
    PUSH(scratch_arena(), operands, term_string(name));
    FOR_EACH (argument, arguments) {
        expect_operand(is_argument(*argument), "define_extern",
                       "scalars that mention only constants, Params and the shapes of buffers",
                       *argument);
        PUSH(scratch_arena(), operands, term_settled(*argument));
    }
    for (int i = 0; i < type_count; i++) {
        check_type(types[i]);
        PUSH(scratch_arena(), values, term_node(OP_EXTERN, types[i], operands));
    }
    func_define_settled(func, vars, values);
    if (object_hold(func, host_function)) func->requests.flags |= CALLS_THE_HOST;
}

const char *extern_name(const Func *func) {
    return func->stages.items[0]->values.items[0]->args[0]->text;
}

TermList extern_arguments(const Func *func) {
    Term *call = func->stages.items[0]->values.items[0];
    return (TermList){call->args + 1, call->count - 1, 0};
}

static bool is_extern_call(const Term *value, const Stage *stage) {
    const Term *first = stage->values.items[0];
    if (value->op != OP_EXTERN || value->count != first->count) return false;
    for (int i = 0; i < value->count; i++) {
        const Term *operand = value->args[i];
        if (operand != first->args[i] || !(i ? is_argument(operand) : operand->op == OP_STRING))
            return false;
        if (is_asked_for(operand) && stage->func->requests.flags & CALLS_THE_HOST) return false;
    }
    return value->count > 0 && value->count + stage->values.count <= MAX_EXTERN_ARGUMENTS + 1;
}

TypeList extern_signature(const Func *func) {
    TermList arguments = extern_arguments(func);
    TypeList types = {0};
    for (int i = 0; i < arguments.count + func->types.count; i++) {
        bool is_scalar = i < arguments.count && arguments.items[i]->op != OP_REGION;
        Type type = is_scalar ? arguments.items[i]->type : HANDLE;
        PUSH(scratch_arena(), types, type.bits < 32 ? INT(32) : type);
    }
    return types;
}

bool extern_terms_are_valid(const Stage *stage) {
    if (func_is_extern(stage->func)) return false; // It takes no updates.
    if (stage->index == 0 && stage->values.items[0]->op == OP_EXTERN) {
        FOR_EACH (value, stage->values)
            if (!is_extern_call(*value, stage)) return false;
        return true;
    }
    TermList under = terms_under(stage_terms(stage), MENTIONS_CONTEXT);
    FOR_EACH (term, under)
        if ((*term)->op == OP_EXTERN || (*term)->op == OP_REGION) return false;
    return true;
}

// What is handed out must be whole in memory; and on the heap, so that the host can keep it alive.
static void expose(Func *func) {
    func->is_exposed = true;
    func->memory_type = MEMORY_HEAP;
    if (func->computed_at.kind == LEVEL_INLINE) func->computed_at.kind = LEVEL_ROOT;
}

void expose_buffers(Snapshot *snapshot, Func *func) {
    if (!func_is_extern(func) && !func->requests.debug_file) return;
    snapshot->calls_out = true;
    expose(func);
    TermList arguments = func_is_extern(func) ? extern_arguments(func) : (TermList){0};
    FOR_EACH (item, arguments) {
        const Term *argument = *item;
        if (argument->op != OP_REGION) continue;
        if (argument->args[0]->op == OP_CALL_FUNC) expose(argument->args[0]->func);
        if (is_asked_for(argument)) snapshot->answer_count += 2 * region_rank(argument);
    }
}
