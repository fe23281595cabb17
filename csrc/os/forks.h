// Keeping `fork` waiting while a thread is in a library whose locks a child could not use.
#pragma once

// Many threads may hold it off at once, but none twice: the second call would wait behind a `fork`
// that waits for the first.
void hlc_hold_off_fork(void);
// One more hold, by a thread that has one.
void hlc_hold_off_fork_again(void);
// Ends one hold, on any thread.
void hlc_allow_fork(void);
