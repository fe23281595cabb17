// Keeping `fork` waiting while a thread is in a library whose locks a child could not use.
#pragma once

// Many threads may hold it off at once, but none twice: the second call would wait behind a `fork`
// that waits for the first.
void hlc_hold_off_fork(void);
void hlc_allow_fork(void);
