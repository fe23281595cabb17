// Building the operations that move values between lanes. Shuffles of shuffles become one, and a
// shuffle that moves nothing disappears, so passes may slice and join vectors freely.

#include "arith/build.h"
#include "arith/facts.h"
#include "base/error.h"

Expr broadcast(Expr e, int lanes) {
    if (e->type.lanes == lanes) return e;
    ENSURE(e->type.lanes == 1);
    if (is_const(e)) return constant(e->graph, with_lanes(e->type, lanes), e->payload);
    return plain_node(OP_BROADCAST, with_lanes(e->type, lanes), e, NULL);
}

Expr table(Graph *graph, Type type, const int64_t *values) {
    for (int lane = 1; lane < type.lanes; lane++)
        if (values[lane] != values[0])
            return with_facts(graph, (Node){.op = OP_TABLE, .type = type, .lanes = values});
    return constant(graph, type, (Bits)values[0]);
}

typedef struct Lane {
    Expr source;
    int64_t position;
} Lane;

// Where lane `pick` of the sources, end to end, first comes from.
static Lane origin(const Expr *sources, int64_t pick) {
    for (; pick >= (*sources)->type.lanes; sources++)
        pick -= (*sources)->type.lanes;
    Expr source = *sources;
    switch (source->op) {
    case OP_SHUFFLE:
        // A vector that is gathered lane by lane is cheaper to shuffle than to gather again.
        if (source->count == source->type.lanes && source->count >= 4) return (Lane){source, pick};
        return origin(source->args, source->lanes[pick]);
    case OP_BROADCAST: return (Lane){source->args[0], 0};
    case OP_CONST:
        return (Lane){constant(source->graph, element_of(source->type), source->payload), 0};
    default: return (Lane){source, pick};
    }
}

// The position of `source`'s first lane, after adding it to the sources if need be.
static int64_t offset_among(ExprList *sources, Expr source) {
    int64_t offset = 0;
    FOR_EACH (known, *sources) {
        if (*known == source) return offset;
        offset += (*known)->type.lanes;
    }
    PUSH(source->graph->arena, *sources, source);
    return offset;
}

Expr shuffle(int source_count, const Expr *sources, int lanes, const int64_t *picks) {
    ENSURE(source_count > 0 && lanes > 0 && lanes <= UINT16_MAX);
    Graph *graph = sources[0]->graph;
    Type type = with_lanes(sources[0]->type, lanes);
    int64_t *positions = NEW_ARRAY(graph->arena, int64_t, 2 * lanes), *values = positions + lanes;
    ExprList used = {0};
    bool in_order = true, known = is_integer(type);
    for (int i = 0; i < lanes; i++) {
        Lane lane = origin(sources, picks[i]);
        positions[i] = offset_among(&used, lane.source) + lane.position;
        in_order &= positions[i] == i;
        known &= is_const(lane.source) || lane.source->op == OP_TABLE;
        values[i] =
            lane.source->op == OP_TABLE ? lane.source->lanes[lane.position] : value_of(lane.source);
    }
    Expr first = used.items[0];
    if (known) return table(graph, type, values);
    if (used.count == 1 && first->type.lanes == 1) return broadcast(first, lanes);
    if (used.count == 1 && first->type.lanes == lanes && in_order) return first;
    return with_facts(graph, (Node){OP_SHUFFLE, type, used.count, used.items, .lanes = positions});
}

Expr slice(Expr e, int first, int step, int lanes) {
    int64_t *picks = NEW_ARRAY(e->graph->arena, int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = first + (int64_t)i * step;
    return shuffle(1, &e, lanes, picks);
}

Expr reduce(Op op, Expr e, int lanes) {
    if (lanes == e->type.lanes) return e;
    return with_facts(e->graph,
                      (Node){OP_REDUCE, with_lanes(e->type, lanes), 1, &e, .payload = op});
}
