// Each stage is described by a list of words that holds everything that its code depends on, with
// captures and nodes numbered in order of appearance. Equal descriptions make a family.
//
// The stages of a chain of stencils differ in their offsets, since each starts a little further
// out than the next. So a description leaves offsets out. Those that vary within a family become
// parameters, and those that vary in step share one:
//
//   a[x + 7] + a[x + 8]   and   b[x + 4] + b[x + 5]   become   m[x + p + 7] + m[x + p + 8]
//
// Likewise it leaves out constants of the data that cost no more as parameters, such as weights.
#include "cpu/families.h"

#include <string.h>

#include "base/error.h"
#include "base/stack.h"
#include "ir/captures.h"
#include "ir/kernel.h"

// A constant that is left out: one operand of a node, or one bound of a loop.
typedef struct Offset {
    uint64_t place; // The address of the node or the loop, plus the operand's position.
    Expr constant;
} Offset;

typedef struct Description {
    const Stmt *stage;
    VECTOR(Offset) offsets;
    VECTOR(uint64_t) words;
    uint64_t hash;
    Map numbers; // Of the nodes and loops seen so far, from 1.
    ExprList captures;
    VECTOR(const struct Description *) members; // Its whole family, if it is the first.
} Description;

static void say(Description *description, uint64_t word) {
    PUSH(scratch_arena(), description->words, word);
    description->hash = hash_mix(description->hash, word);
}

static void say_type(Description *description, Type type) {
    say(description, type.code | type.bits << 8 | (uint64_t)type.lanes << 16);
}

// Whether it has been described already.
static bool recall(Description *description, const void *thing) {
    uintptr_t number = (uintptr_t)map_get(&description->numbers, KEY(thing));
    say(description, number);
    uintptr_t next = description->numbers.count + 1;
    if (!number) map_put(&description->numbers, KEY(thing), (const void *)next);
    return number != 0;
}

static void introduce(Description *description, Expr e) {
    say_type(description, e->type);
    if (is_memory_symbol(e)) say_type(description, e->symbol->element);
}

static void describe_node(Expr e, void *data);

static void describe_offset(Description *description, const void *user, int position, Expr e) {
    say(description, is_const(e));
    if (is_const(e)) {
        say_type(description, e->type);
        PUSH(scratch_arena(), description->offsets, (Offset){KEY(user) + position, e});
    } else {
        describe_node(e, description);
    }
}

static bool takes_offsets(Expr e) {
    Op op = e->op;
    if (e->count < 2) return false;
    if (is_index(e->args[0]->type))
        return op == OP_ADD || op == OP_MIN || op == OP_MAX || op_is(op, OP_IS_COMPARISON);
    if (is_float(e->type)) return op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_FMA;
    return is_integer(e->type) && (op == OP_ADD || op == OP_SUB || op == OP_XOR);
}

static void describe_node(Expr e, void *data) {
    Description *description = data;
    if (recall(description, e)) return;
    take_step();
    say(description, e->op | (uint64_t)e->count << 16);
    say(description, e->payload);
    introduce(description, e);
    if (e->type.lanes > 1 && is_integer(e->type) && !is_index(e->type)) {
        say(description, (uint64_t)e->facts.range.min);
        say(description, (uint64_t)e->facts.range.max);
    }
    for (int i = 0; e->lanes && i < e->type.lanes; i++)
        say(description, (uint64_t)e->lanes[i]);
    for (int i = 0; i < e->count; i++) {
        if (takes_offsets(e))
            describe_offset(description, e, i, e->args[i]);
        else
            describe_node(e->args[i], description);
    }
}

static void describe_stmt(const Stmt *stmt, void *data) {
    enum { END = -1 };
    Description *description = data;
    say(description, stmt->kind);
    switch (stmt->kind) {
    case STMT_FOR:
        if (recall(description, stmt)) return;
        say(description, stmt->loop.kind * 2 + stmt->loop.polls);
        describe_node(stmt->loop.variable, description);
        describe_offset(description, stmt, 0, stmt->loop.min);
        describe_offset(description, stmt, 1, stmt->loop.max);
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
    case STMT_CALL:
        say(description, (uint64_t)stmt->call.arguments.count);
        for (const char *letter = stmt->call.service; *letter; letter++)
            say(description, (uint64_t)*letter);
        break;
    default: break;
    }
    if (stmt->kind != STMT_FOR) visit_operands(stmt, describe_node, description);
    visit_children(stmt, describe_stmt, description);
    say(description, (uint64_t)END);
}

static Description *describe(const Stmt *stage) {
    Description *description = NEW(scratch_arena(), Description);
    description->stage = stage;
    description->numbers.arena = scratch_arena();
    description->captures = find_captures(scratch_arena(), stage);
    say(description, (uint64_t)description->captures.count);
    FOR_EACH (capture, description->captures) {
        recall(description, *capture);
        introduce(description, *capture);
    }
    describe_stmt(stage, description);
    return description;
}

static bool are_alike(const Description *a, const Description *b) {
    return a->words.count == b->words.count &&
           memcmp(a->words.items, b->words.items, (size_t)a->words.count * sizeof(uint64_t)) == 0;
}

// Rebuilding the first stage of a family, with a parameter added to each index that varies, and one
// in place of each other constant that does.
typedef struct Generalization {
    Graph *graph;
    Map shifts; // The parameter for each Offset's place.
    Map done;
} Generalization;

static Expr in_lanes(Expr scalar, Type type) {
    return type.lanes == 1 ? scalar : raw_node(OP_BROADCAST, type, 1, &scalar);
}

static Expr sum(Expr a, Expr scalar) {
    return raw_node(OP_ADD, a->type, 2, (Expr[]){a, in_lanes(scalar, a->type)});
}

static Expr generalize_node(Expr e, void *data) {
    Generalization *general = data;
    Expr result = e->count ? map_get(&general->done, KEY(e)) : e;
    if (result) return result;
    take_step();
    Expr *args = NEW_ARRAY(scratch_arena(), Expr, e->count);
    for (int i = 0; i < e->count; i++)
        args[i] = generalize_node(e->args[i], general);
    for (int i = 0; takes_offsets(e) && i < e->count; i++) {
        Expr shift = map_get(&general->shifts, KEY(e) + i);
        // Added before the constant, the parameter leaves neighbours a sum in common.
        int shifted = e->op == OP_ADD ? 1 - i : i;
        if (shift && is_index(shift->type))
            args[shifted] = sum(args[shifted], shift);
        else if (shift)
            args[i] = in_lanes(shift, e->type);
    }
    Node node = *e;
    node.args = args;
    result = intern(general->graph, &node);
    map_put(&general->done, KEY(e), result);
    return result;
}

static const Stmt *generalize_stmt(const Stmt *stmt, void *data) {
    Generalization *general = data;
    Stmt copy = *map_operands(general->graph, stmt, generalize_node, general);
    Expr *bounds[] = {&copy.loop.min, &copy.loop.max};
    for (int i = 0; stmt->kind == STMT_FOR && i < 2; i++) {
        Expr shift = map_get(&general->shifts, KEY(stmt) + i);
        if (shift) *bounds[i] = sum(shift, *bounds[i]);
    }
    return map_children(general->graph, stmt_new(general->graph, copy), generalize_stmt, general);
}

static Expr argument_for(const Description *first, int member, int offset) {
    Expr own = first->members.items[member]->offsets.items[offset].constant;
    Bits origin = is_index(own->type) ? first->offsets.items[offset].constant->payload : 0;
    return constant(own->graph, element_of(own->type), own->payload - origin);
}

// `other` may be -1, for an offset that does not vary.
static bool vary_in_step(const Description *first, int offset, int other) {
    for (int member = 0; member < first->members.count; member++)
        if (argument_for(first, member, offset) !=
            (other < 0 ? argument_for(first, 0, offset) : argument_for(first, member, other)))
            return false;
    return true;
}

static void add_shift_parameter(Graph *graph, Family *family, const Description *first,
                                int offset) {
    Symbol symbol = {.kind = SYMBOL_VARIABLE, .name = "shift"};
    Type type = argument_for(first, 0, offset)->type;
    PUSH(scratch_arena(), family->parameters, symbol_new(graph, type, symbol, facts_of_type(type)));
    for (int member = 0; member < family->members.count; member++)
        PUSH(scratch_arena(), family->members.items[member].arguments,
             argument_for(first, member, offset));
}

static Family make_family(Graph *graph, const Description *first) {
    Family family = {.pattern = first->stage->body};
    Generalization general = {graph, {.arena = scratch_arena()}, {.arena = scratch_arena()}};
    FOR_EACH (capture, first->captures) {
        PUSH(scratch_arena(), family.parameters, *capture);
        map_put(&general.done, KEY(*capture), *capture);
    }
    FOR_EACH (member, first->members)
        PUSH(scratch_arena(), family.members, (Member){(*member)->stage, (*member)->captures});

    IntList leaders = {0}; // The first offset that each added parameter shifts.
    for (int offset = 0; offset < first->offsets.count; offset++) {
        if (vary_in_step(first, offset, -1)) continue;
        int shift = 0;
        while (shift < leaders.count && !vary_in_step(first, offset, leaders.items[shift]))
            shift++;
        if (shift == leaders.count) {
            PUSH(scratch_arena(), leaders, offset);
            add_shift_parameter(graph, &family, first, offset);
        }
        map_put(&general.shifts, first->offsets.items[offset].place,
                family.parameters.items[first->captures.count + shift]);
    }
    if (leaders.count > 0) family.pattern = generalize_stmt(family.pattern, &general);
    return family;
}

FamilyList find_families(Graph *graph, StmtList stages) {
    VECTOR(Description *) firsts = {0};
    Map by_hash = {.arena = scratch_arena()};
    FOR_EACH (stage, stages) {
        Description *description = describe(*stage);
        Description *first = map_get(&by_hash, description->hash);
        if (!first || !are_alike(first, description)) {
            first = description;
            map_put(&by_hash, first->hash, first);
            PUSH(scratch_arena(), firsts, first);
        }
        PUSH(scratch_arena(), first->members, description);
    }
    FamilyList families = {0};
    FOR_EACH (first, firsts)
        PUSH(scratch_arena(), families, make_family(graph, *first));
    return families;
}
