// The whole of planning, in order.
//
// Each pass is greedy, and what is best inlined depends on where the rest can go. So several whole
// plans are made, each under its own strategy, and the one that the model finds quickest is taken.
#include "autosched/model.h"
#include "base/map.h"

int turn_of(const Planner *planner, const Source *source, Knob which) {
    const Knobs *knobs = &planner->request->knobs;
    int64_t turn = knobs->turns[which];
    for (const OwnTurn *own = knobs->own; source && own < knobs->own + MOST_OWN_TURNS; own++)
        if (own->knob == (int)which &&
            (unsigned)own->func % (unsigned)planner->func_count == (unsigned)source->index)
            turn += own->turn;
    return (int)greater(lesser(turn, FURTHEST_TURN), -FURTHEST_TURN);
}

double knob(const Planner *planner, const Source *source, Knob which) {
    return exp2(turn_of(planner, source, which));
}

typedef struct Search {
    Planner start; // Before any choice is made.
    Map seen;      // The plans so far, by a hash of what they store and how.
    Planner *best;
} Search;

static Planner *begin_plan(const Search *search, Strategy strategy, bool may_rewrite) {
    Planner *planner = arena_copy(search->start.arena, &search->start, sizeof(Planner));
    planner->strategy = strategy;
    planner->calls = (Map){.arena = planner->arena};
    planner->may_rewrite &= may_rewrite;
    copy_sources(planner, &search->start);
    find_input_axes(planner);
    if (!choose_inlining(planner)) {
        strategy.repeats_least = true;
        return begin_plan(search, strategy, may_rewrite);
    }
    keep_urgent_rewrites(planner);
    return planner;
}

static bool is_new(Search *search, const Planner *planner) {
    uint64_t hash = 1 + planner->strategy.is_plain;
    for (const Source *each = planner->sources; each < planner->sources + planner->func_count;
         each++) {
        hash = hash_mix(hash_mix(hash, each->is_stored ? 2 + each->lanes : 0), each->layout.packed);
        if (each->is_stored) hash = hash_mix(hash, each->sweeps.items[0]->planes);
    }
    if (map_get(&search->seen, hash)) return false;
    map_put(&search->seen, hash, planner);
    return true;
}

// Plans for a GPU are not costed as a whole, so there a later one replaces an earlier.
static void finish_plan(Search *search, Planner *planner) {
    if (!is_new(search, planner)) return;
    inline_sources(planner);
    find_footprints(planner);
    shape_bodies(planner);
    (planner->is_gpu ? place_kernels : place_funcs)(planner);
    if (!search->best || planner->time <= search->best->time) search->best = planner;
}

static bool has_channels(const Planner *planner) {
    for (int i = 0; i < planner->source_count; i++)
        for (int d = 0; d < planner->sources[i].rank; d++)
            if (planner->sources[i].known.dimensions[d].has_extent) return true;
    return false;
}

// Returns the plan, if it asks for Funcs to be added.
static Planner *try_packing(Search *search) {
    int turn = turn_of(&search->start, NULL, KNOB_PACKING);
    bool may_pack = turn >= 0 && !search->start.is_gpu && has_channels(&search->start);
    Planner *first = begin_plan(search, (Strategy){.packs = may_pack}, true);
    Planner *second = may_pack && turn == 0 ? begin_plan(search, (Strategy){0}, true) : NULL;
    Planner *likelier = second && second->work < first->work ? second : first;
    if (likelier->plan.rewrites.count > 0) return likelier;
    finish_plan(search, likelier);
    Planner *other = likelier == first ? second : first;
    if (other && other->work < 2 * likelier->work) {
        other->plan.rewrites.count = 0;
        finish_plan(search, other);
    }
    return NULL;
}

// Inlines what the best plan so far could store only at the root. Returns as `try_packing` does.
static Planner *try_inlining_more(Search *search) {
    Strategy strategy = search->best->strategy;
    strategy.too_costly = find_costly_stores(search->best);
    if (!strategy.too_costly) return NULL;
    Planner *planner = begin_plan(search, strategy, true);
    if (planner->plan.rewrites.count > 0) return planner;
    finish_plan(search, planner);
    return NULL;
}

static bool has_choices(const Planner *planner) {
    for (int i = 0; i < planner->snapshot->term_count; i++)
        if (planner->snapshot->terms[i]->op == OP_EQ) return true;
    return false;
}

static void try_variations(Search *search) {
    if (search->start.is_gpu || turn_of(&search->start, NULL, KNOB_STORING)) return;
    Strategy usual = search->best->strategy;
    Strategy others[] = {usual, usual, usual, {.unrolls = true}, {usual.packs, .is_plain = true}};
    others[0].storing = 1;
    others[1].storing = -1;
    others[2].follows_inputs = true;
    for (int i = 0; i < COUNT_OF(others); i++)
        if (!others[i].unrolls || has_choices(&search->start))
            finish_plan(search, begin_plan(search, others[i], false));
}

static void free_snapshot(void *snapshot) {
    snapshot_free(snapshot);
}

SchedulePlan plan_schedule(Arena *arena, const Request *request) {
    Snapshot *snapshot =
        snapshot_decode(request->snapshot->encoding, request->snapshot->encoding_size);
    defer(free_snapshot, snapshot);
    Search search = {{arena, request, &request->machine, .snapshot = snapshot},
                     .seen = {.arena = arena}};
    Planner *start = &search.start;
    add_sources(start);
    heed_directives(start);
    find_exposure(start);
    // Only the host can print.
    start->is_gpu = !start->has_effects && target_has_gpu(request->target);
    start->may_rewrite = request->round < LAST_ROUND;

    Planner *rewriter = try_packing(&search);
    if (!rewriter) rewriter = try_inlining_more(&search);
    if (rewriter) return rewriter->plan;
    if (!wrap_root_reductions(search.best)) try_variations(&search);
    return search.best->plan;
}
