// The directives that give loops to a GPU. How they nest is checked when lowering.
#pragma once

#include "lang/schedule.h"

enum { MAX_ILP = 256 };

// Either list may be empty.
void stage_gpu(Stage *stage, LoopNames blocks, LoopNames threads);
void stage_gpu_lanes(Stage *stage, LoopName lanes);
void stage_gpu_single_thread(Stage *stage);
void stage_gpu_tile(Stage *stage, LoopNames wholes, LoopNames blocks, LoopNames threads,
                    TermList sizes, TailStrategy tail);
// `groups` is 0 to let the device decide.
void stage_gpu_grid(Stage *stage, LoopName loop, int groups);
// `threads` and `groups` have a number for each loop.
void stage_gpu_grid_stride(Stage *stage, LoopNames loops, IntList threads, IntList groups, int ilp);
