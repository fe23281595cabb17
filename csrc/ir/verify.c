// Verification, in one walk. A node's types are checked once; its symbols are checked again
// whenever something has gone out of scope since they last were.
#include "ir/verify.h"

#include "base/stack.h"
#include "ir/print.h"

typedef struct Verifier {
    uint32_t epoch;       // Counts the symbols that have gone out of scope, from 1.
    uint32_t *checked_in; // For each node, the epoch of its latest check, or 0.
    bool *in_scope;       // For each symbol.
    int depth;            // Of the innermost loop's variable.
} Verifier;

static void expect(bool condition, Expr e, const char *complaint) {
    if (!condition)
        fail(ERROR_INTERNAL, "Malformed code, which is a bug in halide_c: %s: %s (%s of %sx%d).",
             complaint, expr_text(e), op_table[e->op].name, type_name(e->type), e->type.lanes);
}

static bool is_mask(Expr e, Type of) {
    return same_type(e->type, with_lanes(BOOL, of.lanes));
}

static void verify_access(Expr memory, Expr offset, Expr mask, Expr value) {
    expect(is_memory_symbol(memory), memory, "not a memory");
    expect(type_bytes(memory->symbol->element) == type_bytes(value->type), value,
           "not the size of the memory's elements");
    expect(is_signed(offset->type), offset, "not an offset");
    expect(offset->type.lanes == 1 || offset->type.lanes == value->type.lanes, offset,
           "an offset with the wrong lanes");
    if (mask) expect(is_mask(mask, value->type), mask, "not a mask of the right lanes");
}

static void verify_shuffle(Expr e) {
    int available = 0;
    for (int i = 0; i < e->count; i++) {
        expect(same_type(element_of(e->args[i]->type), element_of(e->type)), e, "mixed types");
        available += e->args[i]->type.lanes;
    }
    for (int i = 0; i < e->type.lanes; i++)
        expect(e->lanes[i] >= 0 && e->lanes[i] < available, e, "a lane that does not exist");
}

// Whether a pure operation is defined on operands of this type.
static bool accepts(Op op, Type type) {
    if (op_is(op, OP_IS_MATH)) return is_float(type);
    switch (op) {
    case OP_NEG:
    case OP_FMA:
    case OP_SQRT:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_TRUNC:
    case OP_RAW_FMOD:
    case OP_RAW_CAST: return is_float(type);
    case OP_MOD:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_NOT:
    case OP_SHL:
    case OP_SHR:
    case OP_MUL_HIGH:
    case OP_POPCOUNT:
    case OP_LEADING_ZEROS:
    case OP_TRAILING_ZEROS:
    case OP_RAW_DIV:
    case OP_RAW_MOD:
    case OP_RAW_SHL:
    case OP_RAW_SHR: return is_integer(type);
    case OP_ABS: return is_float(type) || is_signed(type);
    case OP_SCALE: return is_index(type);
    default: return true;
    }
}

static void verify_pure(Expr e) {
    bool is_choice = e->op == OP_SELECT || e->op == OP_RARELY;
    if (is_choice) expect(is_mask(e->args[0], e->type), e, "a condition of the wrong type");
    Type operand = e->args[is_choice]->type, result = operand;
    for (int i = is_choice; i < e->count; i++)
        expect(same_type(e->args[i]->type, operand), e, "operands of different types");
    expect(accepts(e->op, operand), e, "operands of the wrong kind");

    if (op_is(e->op, OP_IS_COMPARISON)) result = with_lanes(BOOL, operand.lanes);
    if (e->op == OP_ABS && operand.code == TYPE_INT) result.code = TYPE_UINT;
    if (e->op == OP_REINTERPRET) result.code = e->type.code;
    if (e->op == OP_CAST || e->op == OP_RAW_CAST) result = with_lanes(e->type, operand.lanes);
    expect(same_type(e->type, result), e, "a result of the wrong type");
}

static void verify_types(Expr e) {
    int operands = op_table[e->op].operands;
    expect(operands == VARIADIC || e->count == operands, e, "the wrong number of operands");
    expect(e->type.lanes > 0, e, "no lanes");
    switch (e->op) {
    case OP_CONST:
        expect(e->payload == wrap_bits(e->type, e->payload), e, "a constant outside its type");
        break;
    case OP_SYMBOL: break;
    case OP_LOAD:
        expect(e->count == 2 || e->count == 3, e, "the wrong number of operands");
        verify_access(e->args[0], e->args[1], e->count == 3 ? e->args[2] : NULL, e);
        break;
    case OP_REPORT:
        expect(e->count >= 2 && same_type(e->args[0]->type, e->type) && is_bool(e->args[1]->type),
               e, "a report without a value and a condition");
        break;
    case OP_IMAGE: expect(is_memory_symbol(e->args[0]), e, "not a view of a memory"); break;
    case OP_READ_IMAGE:
    case OP_WRITE_IMAGE:
        expect(e->args[e->op == OP_WRITE_IMAGE]->op == OP_IMAGE, e, "an access without an image");
        break;
    case OP_BROADCAST:
        expect(same_type(e->args[0]->type, element_of(e->type)), e, "not of its element type");
        break;
    case OP_TABLE: expect(is_integer(e->type), e, "not of integers"); break;
    case OP_SHUFFLE: verify_shuffle(e); break;
    case OP_REDUCE:
        expect(same_type(element_of(e->args[0]->type), element_of(e->type)) &&
                   e->args[0]->type.lanes % e->type.lanes == 0 && e->payload < OP_COUNT &&
                   op_is((Op)e->payload, OP_IS_COMMUTATIVE),
               e, "an impossible reduction");
        break;
    default:
        expect(op_is(e->op, OP_IS_PURE), e, "an operation that statements cannot hold");
        verify_pure(e);
    }
}

static void verify_expr(Expr e, void *data) {
    Verifier *verifier = data;
    uint32_t checked_in = verifier->checked_in[e->id];
    if (checked_in == verifier->epoch || (checked_in && e->depth == 0)) return;
    take_step();
    verifier->checked_in[e->id] = verifier->epoch;
    for (int i = 0; i < e->count; i++)
        verify_expr(e->args[i], verifier);
    if (!checked_in) verify_types(e);
    if (e->op != OP_SYMBOL) return;
    if (e->depth == 0) expect(e->symbol->kind != SYMBOL_VARIABLE, e, "a variable of depth 0");
    expect(e->depth == 0 || verifier->in_scope[e->symbol->id], e, "out of scope");
}

static void declare(Verifier *verifier, Expr e, SymbolKind kind) {
    expect(e->op == OP_SYMBOL && e->symbol->kind == kind, e, "not the kind of symbol declared");
    expect(!verifier->in_scope[e->symbol->id], e, "declared again in its own scope");
    expect(e->depth > verifier->depth, e, "no deeper than the loop around it");
    verifier->in_scope[e->symbol->id] = true;
}

static void undeclare(Verifier *verifier, Expr e) {
    verifier->in_scope[e->symbol->id] = false;
    verifier->epoch++;
}

static void verify_tree(const Stmt *stmt, void *data);

static void verify_loop(Verifier *verifier, const Stmt *stmt) {
    Expr variable = stmt->loop.variable;
    expect(is_scalar_index(stmt->loop.min), stmt->loop.min, "a loop bound that is not an index");
    expect(is_scalar_index(stmt->loop.max), stmt->loop.max, "a loop bound that is not an index");
    expect(is_scalar_index(variable), variable, "a loop variable that is not an index");
    declare(verifier, variable, SYMBOL_VARIABLE);
    int outer_depth = verifier->depth;
    verifier->depth = variable->depth;
    visit_children(stmt, verify_tree, verifier);
    verifier->depth = outer_depth;
    undeclare(verifier, variable);
}

static void verify_block(Verifier *verifier, const Stmt *block) {
    Map allocated = {.arena = scratch_arena()};
    FOR_EACH (child, block->block) {
        StmtKind kind = (*child)->kind;
        if (kind != STMT_ALLOCATE && kind != STMT_FREE) {
            verify_tree(*child, verifier);
            continue;
        }
        Expr memory = (*child)->allocation.memory, count = (*child)->allocation.count;
        if (kind == STMT_FREE) {
            expect(map_get(&allocated, KEY(memory)) && verifier->in_scope[memory->symbol->id],
                   memory, "freed, but not live in that block");
            undeclare(verifier, memory);
            continue;
        }
        verify_expr(count, verifier);
        expect(is_scalar_index(count), count, "a size that is not an index");
        expect(is_const(count) || !(*child)->allocation.on_stack, count, "a variable stack size");
        declare(verifier, memory, SYMBOL_MEMORY);
        map_put(&allocated, KEY(memory), memory);
    }
    FOR_EACH (child, block->block) {
        if ((*child)->kind != STMT_ALLOCATE) continue;
        Expr memory = (*child)->allocation.memory;
        expect(!verifier->in_scope[memory->symbol->id], memory, "never freed");
    }
}

static void verify_tree(const Stmt *stmt, void *data) {
    Verifier *verifier = data;
    take_step();
    visit_operands(stmt, verify_expr, verifier);
    switch (stmt->kind) {
    case STMT_BLOCK: verify_block(verifier, stmt); return;
    case STMT_FOR: verify_loop(verifier, stmt); return;
    case STMT_IF:
        expect(same_type(stmt->branch.condition->type, BOOL), stmt->branch.condition,
               "a branch on what is not one bool");
        break;
    case STMT_STORE:
        FOR_EACH (write, stmt->store.writes)
            verify_access(write->memory, write->offset, write->mask, write->value);
        break;
    case STMT_ALLOCATE:
    case STMT_FREE: expect(false, stmt->allocation.memory, "allocated or freed alone"); break;
    case STMT_PREFETCH:
        expect(is_memory_symbol(stmt->prefetch.memory), stmt->prefetch.memory, "not a memory");
        expect(is_scalar_index(stmt->prefetch.offset), stmt->prefetch.offset, "not an offset");
        break;
    case STMT_CALL:
        FOR_EACH (argument, stmt->call.arguments)
            expect((*argument)->type.lanes == 1, *argument, "a vector given to a service");
        FOR_EACH (memory, stmt->call.written)
            expect(is_memory_symbol(*memory), *memory, "not a memory");
        break;
    default: break;
    }
    visit_children(stmt, verify_tree, verifier);
}

static void note_graph(Expr e, void *data) {
    *(Graph **)data = e->graph;
}

static void find_graph(const Stmt *stmt, void *data) {
    if (stmt->kind == STMT_FREE) note_graph(stmt->allocation.memory, data);
    visit_operands(stmt, note_graph, data);
    if (!*(Graph **)data) visit_children(stmt, find_graph, data);
}

void verify_stmt(const Stmt *stmt) {
    Graph *graph = NULL;
    if (stmt) find_graph(stmt, (void *)&graph);
    if (!graph) return;
    Verifier verifier = {.epoch = 1,
                         .checked_in = NEW_ARRAY(scratch_arena(), uint32_t, graph->node_count),
                         .in_scope = NEW_ARRAY(scratch_arena(), bool, graph->symbol_count)};
    verify_tree(stmt, &verifier);
}
