// Drafts: a directive reshapes a copy of its stage's loops, which is checked as a whole and only
// then replaces them. So one that fails, at whichever step, changes nothing.
#pragma once

#include "lang/schedule.h"

#define REFUSE(stage, format, ...)                                                                 \
    fail(ERROR_SCHEDULE, "In the schedule of %s (%s): " format, stage_name(stage), (stage)->place, \
         __VA_ARGS__)

Stage draft_of(const Stage *stage);
void commit_draft(Stage *stage, Stage *draft);

// Both new loops inherit the old one's kind. Returns the inner one's position.
int split_loop(Stage *draft, LoopName whole, LoopName outer, LoopName inner, Term *factor,
               TailStrategy tail);
// The named loops trade places among themselves.
void reorder_loops(Stage *draft, LoopNames names);
void tile_loops(Stage *draft, LoopNames wholes, LoopNames outers, LoopNames inners,
                TermList factors, TailStrategy tail);
