// The order in which `sum` adds floats. It depends on the domain's extents alone, and is part of
// the language: docs/reference/language.md states it, and interp/reference_sum.c follows it
// independently.
//
// Up to SHORT_SUM terms are added one after another. More are cut into tiles, each of which is
// added in order from zero; the tiles' totals are cut into tiles in turn, and so on. A tile takes
// as much of the first axis as its size allows, then as many of those rows as fit, and so on.
//
//   terms             sizes of the tiles, level by level
//   to LONG_SUM       32, 32, the rest
//   more              32, the 16 lanes, 128, the rest
//
// Contiguous tiles suit a matrix product, which keeps a block of sums in registers. Past LONG_SUM,
// the first of the first two axes that has SUM_LANES points is dealt into that many lanes, and a
// tile of the first level takes every sixteenth term, so that one sum can fill a vector. The last
// two levels then also add up their rounding errors, by Knuth's two-sum, and give them back.
#pragma once

#include "lang/pipeline.h"

enum { SHORT_SUM = 256, LONG_SUM = 1 << 14, SUM_LANES = 16, LANE_AXES = 2 };
enum { RUN_TILE = 32, LONG_TILE = 32, HUGE_TILE = 128 };

// Whether the stage is such a sum, and may have more than SHORT_SUM terms.
bool may_be_long_sum(const Stage *stage);

// All that the order depends on but the extents themselves, as bits. It is 0 for a short sum.
typedef uint8_t SumRegime;
SumRegime sum_regime(IntList extents);

// The directive. It gives each level a Func, and returns them from the first up. The stage is left
// to add the rest. They are right for any extents, and quickest for ones like `typical`.
FuncList stage_split_sum(Stage *stage, IntList typical);

// A new snapshot in which long sums are split, and keep their schedules. It is right for calls in
// which each Func's sum has the regime given or, for NULL, for any. The caller frees it.
Snapshot *snapshot_with_split_sums(const Snapshot *snapshot, const SumRegime *regimes);

// For this folder: whether it is the one update of a Func of floats, which starts at zero and adds
// a value at each point of a domain. Only such a stage may be a tiled sum.
bool has_form_of_sum(const Stage *stage);

// Spreads the schedule that a sum's update had over the levels that it is split
// into, and moves whichever of `funcs` were computed in its reduction loops to the first level.
void share_schedule(const Stage *original, FuncList levels, FuncList funcs);
