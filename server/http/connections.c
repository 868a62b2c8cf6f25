#include "server/http/connections.h"

#include "engine/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STATES = 8, SURPLUS_SECONDS = 2, LINGER_SECONDS = 30, LINGER_SILENCE_SECONDS = 5 };

static unsigned long long pack(LinkState state, double since)
{
    return (unsigned long long)(1e3 * since) * STATES + state;
}

static double since_of(unsigned long long packed)
{
    unsigned long long milliseconds = packed / STATES;
    return 1e-3 * (double)milliseconds;
}

void connections_init(Connections *connections, ConnectionLimits limits)
{
    *connections = (Connections){limits, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void connections_destroy(Connections *connections)
{
    for (int i = 0; i < connections->lingering_count; i++)
        close(connections->lingering[i].fd);
}

/* Call it with the lock. */
static bool admit(Connections *connections, Connection *connection)
{
    if (connection->surplus && connections->admitted < connections->limits.most) {
        connections->admitted++;
        connection->surplus = false;
    }
    return !connection->surplus;
}

Connection *connections_add(Connections *connections, int fd, const struct sockaddr *peer)
{
    Connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection =
        (Connection){.fd = fd, .state = pack(LINK_IDLE, system_seconds()), .surplus = true};
    memcpy(&connection->peer, peer,
           peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in));
    pthread_mutex_lock(&connections->lock);
    connections->count++;
    admit(connections, connection);
    LIST_INSERT_HEAD(&connections->all, connection, others);
    pthread_mutex_unlock(&connections->lock);
    return connection;
}

void connections_remove(Connections *connections, Connection *connection)
{
    pthread_mutex_lock(&connections->lock);
    connections->count--;
    connections->admitted -= !connection->surplus;
    LIST_REMOVE(connection, others);
    pthread_mutex_unlock(&connections->lock);
    free(connection);
}

bool connections_admit(Connections *connections, Connection *connection)
{
    if (!connection->surplus)
        return true;
    pthread_mutex_lock(&connections->lock);
    bool admitted = admit(connections, connection);
    pthread_mutex_unlock(&connections->lock);
    return admitted;
}

int connections_busy(Connections *connections)
{
    int busy = 0;
    pthread_mutex_lock(&connections->lock);
    for (const Connection *c = LIST_FIRST(&connections->all); c; c = LIST_NEXT(c, others))
        busy += c->state % STATES != LINK_IDLE;
    pthread_mutex_unlock(&connections->lock);
    return busy;
}

bool connection_enter(Connection *connection, LinkState state, double now)
{
    unsigned long long before = connection->state;
    return before % STATES != LINK_CUT &&
           atomic_compare_exchange_strong(&connection->state, &before, pack(state, now));
}

bool connection_is_cut(const Connection *connection)
{
    return connection->state % STATES == LINK_CUT;
}

void connection_peer(const Connection *connection, char text[INET6_ADDRSTRLEN])
{
    if (getnameinfo((const struct sockaddr *)&connection->peer, sizeof connection->peer, text,
                    INET6_ADDRSTRLEN, NULL, 0, NI_NUMERICHOST))
        snprintf(text, INET6_ADDRSTRLEN, "unknown");
}

void connections_linger(Connections *connections, const Connection *connection)
{
    double now = system_seconds();
    pthread_mutex_lock(&connections->lock);
    int fd = connections->lingering_count < MOST_LINGERING
                 ? fcntl(connection->fd, F_DUPFD_CLOEXEC, 0)
                 : -1;
    if (fd >= 0)
        connections->lingering[connections->lingering_count++] = (struct Lingering){fd, now, now};
    pthread_mutex_unlock(&connections->lock);
}

/* Drops what has arrived. Returns whether to go on. */
static bool keeps_sending(struct Lingering *client, bool readable, double now)
{
    static char unread[1 << 20]; /* MSG_TRUNC leaves it untouched */
    if (readable) {
        ssize_t received = recv(client->fd, unread, sizeof unread, MSG_DONTWAIT | MSG_TRUNC);
        if (received == 0 || (received < 0 && errno != EAGAIN))
            return false;
        client->last_read = now;
    }
    return now < client->since + LINGER_SECONDS && now < client->last_read + LINGER_SILENCE_SECONDS;
}

/* Other threads only add to the end of the list. */
static void read_lingering(Connections *connections, double seconds)
{
    struct pollfd sockets[MOST_LINGERING];
    pthread_mutex_lock(&connections->lock);
    int count = connections->lingering_count;
    for (int i = 0; i < count; i++)
        sockets[i] = (struct pollfd){connections->lingering[i].fd, POLLIN};
    pthread_mutex_unlock(&connections->lock);
    poll(sockets, (nfds_t)count, 1 + (int)(1e3 * seconds));
    for (int i = count - 1; i >= 0; i--) {
        if (keeps_sending(&connections->lingering[i], sockets[i].revents, system_seconds()))
            continue;
        close(sockets[i].fd);
        pthread_mutex_lock(&connections->lock);
        connections->lingering[i] = connections->lingering[--connections->lingering_count];
        pthread_mutex_unlock(&connections->lock);
    }
}

/* Shutting the socket down makes the library close the connection. If the client was sending, only
 * that direction is shut, so that it can still get an error. */
static void cut_if_slow(Connections *connections, Connection *connection, unsigned long long packed,
                        double now)
{
    LinkState state = packed % STATES;
    double allowed = !admit(connections, connection) ? SURPLUS_SECONDS
                     : state == LINK_IDLE            ? connections->limits.idle_seconds
                                                     : connections->limits.transfer_seconds;
    if (state != LINK_CUT && now > since_of(packed) + allowed &&
        atomic_compare_exchange_strong(&connection->state, &packed, pack(LINK_CUT, now)))
        shutdown(connection->fd, state == LINK_RECEIVING ? SHUT_RD : SHUT_RDWR);
}

enum { POLLED_AT_ONCE = 512 };

typedef struct {
    Connection *connections[POLLED_AT_ONCE];
    struct pollfd sockets[POLLED_AT_ONCE];
    int count;
} PollSet;

static void mark_hung_up(PollSet *set)
{
    if (set->count && poll(set->sockets, (nfds_t)set->count, 0) > 0)
        for (int i = 0; i < set->count; i++)
            if (set->sockets[i].revents)
                set->connections[i]->gone = true;
    set->count = 0;
}

void connections_watch(Connections *connections, double seconds)
{
    double now = system_seconds();
    const double until = now + seconds;
    while (now < until) {
        read_lingering(connections, until - now);
        now = system_seconds();
    }
    PollSet set;
    set.count = 0;
    pthread_mutex_lock(&connections->lock);
    for (Connection *c = LIST_FIRST(&connections->all); c; c = LIST_NEXT(c, others)) {
        unsigned long long packed = c->state;
        if (packed % STATES != LINK_WORKING) {
            cut_if_slow(connections, c, packed, now);
            continue;
        }
        set.connections[set.count] = c;
        set.sockets[set.count] = (struct pollfd){c->fd, POLLRDHUP};
        if (++set.count == POLLED_AT_ONCE)
            mark_hung_up(&set);
    }
    mark_hung_up(&set);
    pthread_mutex_unlock(&connections->lock);
}
