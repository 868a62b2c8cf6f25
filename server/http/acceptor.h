/* A thread that accepts clients and hands them to libmicrohttpd, which deals them out among its own
 * threads. Left to those, whichever is awake would take a whole burst, and then answer all its
 * small requests on one core. Under load they would also accept only one client in each pass over
 * their connections, so that a probe could wait for seconds. */
#pragma once

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    int listener, limit;
    struct MHD_Daemon *daemon;
    atomic_int open; /* accepted, and not yet closed; take one off as each closes */
    atomic_bool running;
    int stop_event;
    pthread_t thread;
} Acceptor;

/* Past `limit` connections, clients wait in the kernel's backlog. */
bool acceptor_start(Acceptor *acceptor, int listener, struct MHD_Daemon *daemon, int limit);
/* Takes in those that are still waiting, whatever the limit, unless it has stopped already. */
void acceptor_stop(Acceptor *acceptor);
