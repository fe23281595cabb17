// The cost model's coefficients, in cycles of one core. Only their ratios matter.
//
// Those of instructions are reciprocal throughputs that recent x86 and ARM cores roughly share. The
// rest were fitted on benchmarks/corpus. A GPU is costed as if the whole device were one core.
#pragma once

// clang-format off
static const double
    // For each register.
    SIMPLE          = 0.35,
    LOAD            = 0.5,
    STORE           = 1,
    SHUFFLE         = 0.7,
    MULTIPLY        = 0.5,
    DIVIDE          = 4,
    CONSTANT_DIVIDE = 1.5,
    POLYNOMIAL      = 12,     // Of a function such as exp.

    // From operands to result.
    MULTIPLY_WAIT   = 2,      // Of integers, and most often by a shift.
    FLOAT_WAIT      = 3.5,
    DIVIDE_WAIT     = 12,
    POLYNOMIAL_WAIT = 60,
    IN_FLIGHT       = 25,     // A processor looks so far ahead for work that need not wait.
    STALLING        = 4,      // A row waits for what is done once for it, so many times its cost.

    // For each lane.
    GATHER          = 1.3,
    NARROW_GATHER   = 2,      // Of 8 or 16 bits.
    FAR_LANE        = 0.7,    // Besides, if it is in a line of the cache of its own.
    MASKED_GATHER   = 6,
    BORDER_GATHER   = 2.5,    // With the clamps that a boundary condition adds.
    WRAPPED_GATHER  = 10,     // The same, for 8 or 16 bits that wrap, in longer vectors.
    LANE_DIVIDE     = 6,
    EXTRACTING      = 0.5,    // Taking an index out of a vector.
    WAITING         = 2,      // For the last step of a scalar sum or scan.

    // For each point of a stored Func.
    STORING         = 0.04,   // Finding and looping over its buffer.
    TRANSPOSING         = 0.6,    // A trip through registers, to transpose it.

    // Each time.
    ROW             = 20,     // Starting the innermost loop.
    NEST            = 12,     // Starting a loop nest.
    BOUNDING        = 20,     // Finding the bounds of a clamped coordinate.
    COLD_ROW        = 300,    // Starting on a row that is in main memory.
    ALLOCATING      = 40,
    TASK            = 100,    // Handing one out.
    WAKING          = 9000,   // The threads, for a parallel loop.

    // For each byte that moves, by where the working set fits.
    L1_BYTE         = 0.005,  // Almost in the first cache.
    L2_BYTE         = 0.008,
    L3_BYTE         = 0.035,
    FULL_L3_BYTE    = 0.07,
    MEMORY_BYTE     = 0.3,
    MEMORY_THREADS  = 4,      // So many use up main memory's bandwidth.

    // For each node of code: the time to compile it, shared among a few thousand calls.
    CODE            = 40,
    STAGE_NODES     = 100,    // What a stage's loops and bounds come to.
    SPILLING_NODES  = 2000,   // A body of so many takes twice as long, for want of registers.

    // On a GPU.
    GPU_LOAD        = 1.5,    // Where neighbouring work-items share a line of the cache...
    GPU_GATHER      = 3,      // ...may do...
    GPU_STRIDED     = 12,     // ...or cannot.
    GPU_LOCAL       = 4,      // For each point in local memory.
    GPU_STORING     = 6,      // For each point of a stored Func, apart from its bytes.
    GPU_CACHE_BYTE  = 1.5,
    GPU_MEMORY_BYTE = 3,
    GPU_BARRIER     = 20,     // For each work-item.
    GPU_LAUNCH      = 3e7,
    GPU_CODE        = 5000;
// clang-format on
