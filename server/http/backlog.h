/* Hands waiting clients to libmicrohttpd in bulk. Each of its threads accepts only one in a pass
 * over its connections, so under load a newcomer, such as a probe, would wait seconds behind the
 * others.
 *
 * The library closes a connection that is handed to a full thread, so this counts what each has. */
#pragma once

#include "engine/base/scope.h"

#include <microhttpd.h>

typedef struct {
    int threads, thread_limit;
    atomic_int *open; /* by thread */
    atomic_int threads_seen;
    atomic_int arriving; /* handed over, and perhaps not yet taken up */
} Backlog;

void backlog_init(Backlog *backlog, Scope *scope, int threads, int limit);
/* Call it on the library's thread. Returns the count to take one from when the connection closes.
 */
atomic_int *backlog_note_opened(Backlog *backlog);
/* Takes as many as are sure to find room, or with `all` every one. Returns whether there were any.
 */
bool backlog_accept(Backlog *backlog, int listener, struct MHD_Daemon *daemon, bool all);
