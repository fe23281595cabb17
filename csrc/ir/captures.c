// Finding captures: one walk collects what the statement declares, and another stops at the first
// expressions that mention none of it.
#include "ir/captures.h"

#include "base/error.h"
#include "base/stack.h"

typedef struct Search {
    Arena *arena;
    Map is_local, is_plain; // For each node that has been asked about, `&yes` or `&no`.
    int shallowest_local;
    ExprList captures;
} Search;

static const bool yes = true, no = false;

static void declare(Search *search, Expr symbol) {
    map_put(&search->is_local, KEY(symbol), &yes);
    if (symbol->depth < search->shallowest_local) search->shallowest_local = symbol->depth;
}

static void find_declarations(const Stmt *stmt, void *search) {
    take_step();
    if (stmt->kind == STMT_FOR) declare(search, stmt->loop.variable);
    if (stmt->kind == STMT_ALLOCATE) declare(search, stmt->allocation.memory);
    visit_children(stmt, find_declarations, search);
}

static bool mentions_local(Search *search, Expr e) {
    if (e->depth < search->shallowest_local) return false;
    const bool *known = map_get(&search->is_local, KEY(e));
    if (known) return *known;
    take_step();
    bool mentions = false;
    for (int i = 0; i < e->count && !mentions; i++)
        mentions = mentions_local(search, e->args[i]);
    map_put(&search->is_local, KEY(e), mentions ? &yes : &no);
    return mentions;
}

// Whether it is scalar all the way down, and so could be evaluated without a back end.
static bool is_plain_scalar(Search *search, Expr e) {
    if (e->type.lanes != 1) return false;
    if (e->op == OP_CONST || e->op == OP_SYMBOL) return true;
    if (!op_is(e->op, OP_IS_PURE) && e->op != OP_IMAGE) return false;
    const bool *known = map_get(&search->is_plain, KEY(e));
    if (known) return *known;
    take_step();
    bool is_plain = true;
    for (int i = 0; i < e->count && is_plain; i++)
        is_plain = is_plain_scalar(search, e->args[i]);
    map_put(&search->is_plain, KEY(e), is_plain ? &yes : &no);
    return is_plain;
}

static bool capture(Expr e, void *data) {
    Search *search = data;
    if (is_const(e)) return false;
    // An offset is free in an address, and neighbouring accesses then share one register.
    if (e->op == OP_ADD && is_index(e->type) && is_const(e->args[1])) return true;
    if (mentions_local(search, e) || !is_plain_scalar(search, e)) return true;
    PUSH(search->arena, search->captures, e);
    return false;
}

ExprList find_captures(Arena *arena, const Stmt *stmt) {
    Search search = {.arena = arena,
                     .is_local = {.arena = scratch_arena()},
                     .is_plain = {.arena = scratch_arena()},
                     .shallowest_local = INT32_MAX};
    if (!stmt) return search.captures;
    find_declarations(stmt, &search);
    Map seen = {.arena = scratch_arena()};
    visit_stmt_nodes(stmt, &seen, capture, &search);
    return search.captures;
}
