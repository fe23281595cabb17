// Each stage is described by a list of words that holds everything that its code depends on, with
// captures and nodes numbered in order of appearance. Twins have equal descriptions.
#include "cpu/twins.h"

#include <string.h>

#include "base/error.h"
#include "base/stack.h"
#include "ir/captures.h"

typedef struct Description {
    VECTOR(uint64_t) words;
    uint64_t hash;
    Map numbers; // Of the nodes seen so far, from 1.
    ExprList captures;
    int family; // Once it has founded one.
} Description;

static void say(Description *description, uint64_t word) {
    PUSH(scratch_arena(), description->words, word);
    description->hash = hash_mix(description->hash, word);
}

static void say_type(Description *description, Type type) {
    say(description, type.code | type.bits << 8 | (uint64_t)type.lanes << 16);
}

static void introduce(Description *description, Expr e) {
    uintptr_t number = description->numbers.count + 1;
    map_put(&description->numbers, KEY(e), (const void *)number);
    say_type(description, e->type);
    if (e->symbol && e->symbol->kind == SYMBOL_MEMORY) say_type(description, e->symbol->element);
}

static void describe_node(Expr e, void *data) {
    Description *description = data;
    uintptr_t number = (uintptr_t)map_get(&description->numbers, KEY(e));
    say(description, number);
    if (number) return;
    check_stack();
    say(description, e->op | (uint64_t)e->count << 16);
    say(description, e->payload);
    introduce(description, e);
    if (e->type.lanes > 1 && is_integer(e->type) && !is_index(e->type)) {
        say(description, (uint64_t)e->facts.range.min);
        say(description, (uint64_t)e->facts.range.max);
    }
    for (int i = 0; e->lanes && i < e->type.lanes; i++)
        say(description, (uint64_t)e->lanes[i]);
    for (int i = 0; i < e->count; i++)
        describe_node(e->args[i], description);
}

static void describe_stmt(const Stmt *stmt, void *data) {
    enum { END = -1 };
    Description *description = data;
    say(description, stmt->kind);
    switch (stmt->kind) {
    case STMT_FOR:
        say(description, stmt->loop.kind * 2 + stmt->loop.polls);
        describe_node(stmt->loop.variable, description);
        break;
    case STMT_IF: say(description, stmt->body != NULL); break;
    case STMT_STORE:
        say(description, stmt->store.is_atomic * 2 + stmt->store.is_streaming);
        say(description, (uint64_t)stmt->store.writes.count);
        FOR_EACH (write, stmt->store.writes)
            say(description, write->mask != NULL);
        break;
    case STMT_ALLOCATE:
    case STMT_FREE:
        say(description, stmt->allocation.on_stack);
        describe_node(stmt->allocation.memory, description);
        break;
    default: break;
    }
    visit_operands(stmt, describe_node, description);
    visit_children(stmt, describe_stmt, description);
    say(description, (uint64_t)END);
}

static Description *describe(const Stmt *stage) {
    Description *description = NEW(scratch_arena(), Description);
    description->numbers.arena = scratch_arena();
    description->captures = find_captures(scratch_arena(), stage);
    say(description, (uint64_t)description->captures.count);
    FOR_EACH (capture, description->captures)
        introduce(description, *capture);
    describe_stmt(stage, description);
    return description;
}

static bool are_alike(const Description *a, const Description *b) {
    return a->words.count == b->words.count &&
           memcmp(a->words.items, b->words.items, (size_t)a->words.count * sizeof(uint64_t)) == 0;
}

FamilyList find_twins(StmtList stages) {
    FamilyList families = {0};
    Map founders = {.arena = scratch_arena()};
    FOR_EACH (stage, stages) {
        Description *description = describe(*stage);
        const Description *founder = map_get(&founders, description->hash);
        if (!founder || !are_alike(founder, description)) {
            founder = description;
            description->family = families.count;
            map_put(&founders, description->hash, description);
            PUSH(scratch_arena(), families,
                 (Family){.pattern = (*stage)->body, .parameters = description->captures});
        }
        PUSH(scratch_arena(), families.items[founder->family].members,
             (Twin){*stage, description->captures});
    }
    return families;
}
