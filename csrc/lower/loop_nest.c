// What the loop tree has to tell the user: its outline, and any work that it repeats unawares.

#include "arith/build.h"
#include "base/stack.h"
#include "base/text.h"
#include "ir/print.h"
#include "lower/messages.h"
#include "lower/passes.h"

// A long chain of consumers would otherwise take quadratic space.
enum { DEEPEST_INDENT = 100 };

static void indent(Text *text, int depth) {
    text_print(text, "%*s", 2 * (depth < DEEPEST_INDENT ? depth : DEEPEST_INDENT), "");
}

static void describe_from(Lowering *lw, Text *text, const Level *level, int depth);

static void describe_nest(Lowering *lw, Text *text, const Nest *nest, int depth) {
    take_step();
    FOR_EACH (special, nest->alternatives) {
        indent(text, depth);
        text_print(text, "%s %s:\n", special == nest->alternatives.items ? "if" : "elif",
                   expr_text(special->condition));
        if (special->nest) {
            describe_nest(lw, text, special->nest, depth + 1);
        } else {
            indent(text, depth + 1);
            text_print(text, "fail\n");
        }
    }
    if (nest->alternatives.count > 0) {
        indent(text, depth++);
        text_print(text, "else:\n");
    }
    describe_from(lw, text, nest->outermost, depth);
}

static void describe_loop(Text *text, const Level *level) {
    text_print(text, "%s %s", loop_word(level->loop->kind), level->name);
    if (is_const(level->range.min) && is_const(level->range.max))
        text_print(text, " in [%s, %s]", expr_text(level->range.min), expr_text(level->range.max));
    const Nest *nest = level->nest;
    if (level->depth < nest->outermost->depth + DEPTH_STEP * nest->shared_loops)
        text_print(text, " (with %s)", nest->leader->definition->array->name);
    text_print(text, ":\n");
}

static int describe_stores(Text *text, const Level *level, int step, int depth) {
    FOR_EACH (storage, level->lifetimes[step].starting) {
        if ((*storage)->production->level == level) continue;
        indent(text, depth++);
        text_print(text, "store %s:\n", (*storage)->array->name);
    }
    return depth;
}

static void describe_from(Lowering *lw, Text *text, const Level *level, int depth) {
    if (level->nest && level != level->nest->outermost) {
        indent(text, depth++);
        describe_loop(text, level);
    }
    FOR_EACH (item, level->productions) {
        const Production *production = *item;
        FOR_EACH (stage, production->stages)
            if (!(*stage)->leader) depth = describe_stores(text, level, (*stage)->step, depth);
        indent(text, depth);
        text_print(text, "produce %s:\n", production->array->name);
        FOR_EACH (stage, production->stages)
            describe_nest(lw, text, *stage, depth + 1);
        if (!level->nest && item == &LAST(level->productions)) return;
        indent(text, depth++);
        text_print(text, "consume %s:\n", production->array->name);
    }
    depth = describe_stores(text, level, level->steps.count, depth);
    if (level->inner) {
        describe_from(lw, text, level->inner, depth);
    } else {
        indent(text, depth);
        text_print(text, "%s(...) = ...\n", level->nest->definition->array->name);
    }
}

const char *describe_loop_nest(Lowering *lw) {
    Text text = {.arena = lw->arena};
    describe_from(lw, &text, lw->root, 0);
    return text_string(&text);
}

// An update with no pure Var does the same work wherever it is computed.
static bool is_redone(const Nest *nest) {
    enum { TRIVIAL_POINTS = 64 };
    const Definition *definition = nest->definition;
    const Array *array = definition->array;
    if (array->func->computed_at.kind != LEVEL_INLINE || array->external || !definition->domain)
        return false;
    double points = 1;
    for (int i = 0; i < definition->variables.count; i++) {
        if (i < array->rank && definition->variables.items[i]) return false;
        if (i >= array->rank)
            points *= (double)interval_extent(definition->domain[i - array->rank])->facts.range.max;
    }
    const Level *level = nest->production->level;
    while (level->nest && !iterates(level))
        level = level->outer;
    return level->nest && points > TRIVIAL_POINTS;
}

void warn_of_recomputation(Lowering *lw) {
    Map warned = {.arena = scratch_arena()};
    FOR_EACH (nest, lw->nests) {
        const Array *array = (*nest)->definition->array;
        if (!is_redone(*nest) || map_get(&warned, KEY(array))) continue;
        map_put(&warned, KEY(array), array);
        WARN(lw,
             "%s has no schedule, so its whole reduction is redone at every point of %s. Add "
             "%s.compute_root() to compute it once.",
             describe_array(lw, array), (*nest)->production->level->nest->definition->array->name,
             array->name);
    }
}

static bool is_vectorized(const Stage *stage, int variable) {
    FOR_EACH (loop, stage->loops)
        if (loop->variable == variable) return loop->kind == LOOP_VECTORIZED;
    return false;
}

// `vectorize(x, 8)` twice is legal, and makes 64 lanes. It is mostly a notebook's cell run twice.
static bool repeats(const Stage *stage, const Split *first, const Split *second) {
    return !first->is_fuse && !second->is_fuse && second->whole == first->outer &&
           second->factor == first->factor && is_vectorized(stage, first->inner) &&
           is_vectorized(stage, second->inner);
}

static void warn_if_repeated(Lowering *lw, const Array *array, const Stage *stage) {
    FOR_EACH (second, stage->splits)
        for (const Split *first = stage->splits.items; first < second; first++) {
            if (!repeats(stage, first, second)) continue;
            WARN(lw,
                 "%s is vectorized twice alike along %s, which multiplies its lanes. If a cell was "
                 "run again, make the Func anew with hl.Func and define it again.",
                 describe_array(lw, array), stage->variables.items[first->whole].name);
            return;
        }
}

void warn_of_repeated_directives(Lowering *lw) {
    for (const Array *array = lw->funcs; array < lw->funcs + lw->snapshot->funcs.count; array++)
        FOR_EACH (stage, array->func->stages)
            warn_if_repeated(lw, array, *stage);
}
