// Deep recursion. The compiler, the interpreters and LLVM recurse over expressions, so they run on
// a large stack of their own, whatever thread the user calls from.
#pragma once

#include "base/error.h"

// `attempt`, on a large stack. The calling thread waits.
bool attempt_on_large_stack(void (*body)(void *data), void *data, Error *error);
// Likewise, and while it waits it calls `attend`, which must not fail, about every 20 ms.
bool attempt_on_large_stack_attending(void (*body)(void *data), void *data, Error *error,
                                      void (*attend)(void *data), void *attend_data);

// Fails if the large stack is nearly used up. Every unbounded recursion calls this.
void check_stack(void);
// Whether this thread's stack, whichever it is, has so much room left.
bool has_stack_for(size_t bytes);
