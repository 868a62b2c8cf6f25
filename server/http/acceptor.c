#include "server/http/acceptor.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { RETRY_MILLISECONDS = 5 };

/* Returns false, with errno, if it took none. */
static bool accept_one(Acceptor *acceptor)
{
    struct sockaddr_storage peer;
    socklen_t length = sizeof peer;
    int fd = accept4(acceptor->listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC);
    if (fd < 0)
        return false;
    acceptor->open++;
    if (MHD_add_connection(acceptor->daemon, fd, (struct sockaddr *)&peer, length) != MHD_YES)
        acceptor->open--;
    return true;
}

/* While there is no room or no file for a client, the listener stays ready, and so is not polled.
 */
static void *accept_clients(void *argument)
{
    Acceptor *acceptor = argument;
    struct pollfd events[] = {{acceptor->stop_event, POLLIN}, {acceptor->listener, POLLIN}};
    while (acceptor->running) {
        bool has_room = acceptor->open < acceptor->limit;
        if (has_room && accept_one(acceptor))
            continue;
        bool is_empty = has_room && errno == EAGAIN;
        poll(events, is_empty ? 2 : 1, is_empty ? -1 : RETRY_MILLISECONDS);
    }
    return NULL;
}

bool acceptor_start(Acceptor *acceptor, int listener, struct MHD_Daemon *daemon, int limit)
{
    *acceptor =
        (Acceptor){listener, limit, daemon, .running = true, .stop_event = eventfd(0, EFD_CLOEXEC)};
    if (acceptor->stop_event >= 0 &&
        !pthread_create(&acceptor->thread, NULL, accept_clients, acceptor))
        return true;
    if (acceptor->stop_event >= 0)
        close(acceptor->stop_event);
    acceptor->running = false;
    return false;
}

void acceptor_stop(Acceptor *acceptor)
{
    if (!atomic_exchange(&acceptor->running, false))
        return;
    eventfd_write(acceptor->stop_event, 1);
    pthread_join(acceptor->thread, NULL);
    close(acceptor->stop_event);
    for (int taken = 0; taken < SOMAXCONN && accept_one(acceptor); taken++)
        continue;
}
