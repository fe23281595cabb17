// Deep recursion. The compiler and the interpreters recurse over expressions, so they run on a
// large stack of their own, whatever thread the user calls from. That thread stays free to cancel
// them.
#pragma once

#include <stdint.h>

#include "base/error.h"

// How long a waiting thread sleeps before it asks whether to go on.
enum { POLL_NANOSECONDS = 20 * 1000 * 1000 };

// Enough for work on so many terms or nodes. Only the pages that are touched cost memory, but all
// count against a limit on address space.
size_t stack_bytes_for(size_t terms);

// `attempt`, on a large stack. The calling thread waits, and meanwhile calls `attend`, unless that
// is NULL. Once that returns false, the work fails at its next step, with ERROR_HOST. Near a limit
// on address space the stack may be smaller than was asked, and it is an ERROR_MEMORY if the work
// would have too little room to allocate in.
bool attempt_on_large_stack(size_t bytes, void (*body)(void *data), void *data, Error *error,
                            bool (*attend)(void *data), void *attend_data);

// Sets address space aside until the attempt ends, for LLVM, which aborts if it runs out. It fails,
// or for `may_fail` false returns false, if the process has too little that is not set aside.
bool reserve_address_space(size_t bytes, bool may_fail);

// Fails if the work is cancelled, or this thread's stack is nearly used up. Every unbounded
// recursion and every long loop of the compiler calls this.
void take_step(void);
// All those that have been taken on large stacks: a measure of work that no clock disturbs.
uint64_t count_steps(void);
// Whether this thread's stack, whichever it is, has so much room left.
bool has_stack_for(size_t bytes);
