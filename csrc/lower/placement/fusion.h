// compute_with: loops that several nests share, and the producers that are computed in them.
//
// Each nest keeps its own Levels. Those that stand for one shared loop have one variable, which
// ranges over what all the nests need, and each has a guard for the iterations that are its own.
#pragma once

#include "lower/model.h"

// The nest whose loop at this position, counting from the outermost, is also `nest`'s.
static inline const Nest *owner_of_loop(const Nest *nest, int position) {
    while (nest->shared_loops > position)
        nest = nest->leader;
    return nest;
}

// Whether the level's productions and storage serve several nests.
static inline bool is_pooled(const Level *level) {
    return level->host || level->guests.count > 0;
}

// Moves what the followers compute in shared loops to their leader, which is first in `group`, so
// that what several of them read is computed once.
void pool_producers(Lowering *lw, NestList group);

// Gives the shared loops their variables, once each Level's `range` is its own nest's.
void share_variables(Lowering *lw, NestList group);

// splits.c: sets those ranges, and nothing else.
void find_loop_ranges(Lowering *lw, Nest *nest, Box variables);
