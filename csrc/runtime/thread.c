// Starts the runtime's own threads. They are never joined and own nothing that needs closing, so
// the process may exit whatever they are doing.
#include <pthread.h>
#include <signal.h>

#include "runtime/internal.h"

// Only the pages that are touched cost memory.
enum { STACK_BYTES = 16 << 20 };

bool hlc_start_thread(void *(*body)(void *)) {
    // Blocking a fault would end the process without running the host's handler for it.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, original;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &original);
    bool started = pthread_create(&thread, &attributes, body, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}
