#include "server/http/backlog.h"

#include <sys/socket.h>

enum { MARGIN = 16 }; /* for what the threads accept by themselves meanwhile */

void backlog_init(Backlog *backlog, Scope *scope, int threads, int limit)
{
    *backlog = (Backlog){threads, limit / threads, NEW(scope, atomic_int, threads)};
}

atomic_int *backlog_note_opened(Backlog *backlog)
{
    static _Thread_local atomic_int *open;
    if (!open)
        open = &backlog->open[backlog->threads_seen++ % backlog->threads];
    ++*open;
    for (int now = backlog->arriving;
         now > 0 && !atomic_compare_exchange_weak(&backlog->arriving, &now, now - 1);)
        continue;
    return open;
}

static bool has_room(const Backlog *backlog)
{
    for (int i = 0; i < backlog->threads; i++)
        if (backlog->open[i] + backlog->arriving + MARGIN >= backlog->thread_limit)
            return false;
    return true;
}

bool backlog_accept(Backlog *backlog, int listener, struct MHD_Daemon *daemon, bool all)
{
    int taken = 0;
    for (; taken < SOMAXCONN && (all || has_room(backlog)); taken++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof peer;
        int fd = accept4(listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC);
        if (fd < 0)
            break;
        backlog->arriving++;
        MHD_add_connection(daemon, fd, (struct sockaddr *)&peer, length);
    }
    return taken;
}
