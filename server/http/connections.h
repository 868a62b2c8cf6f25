/* The open connections, and what the HTTP library cannot tell about them: that a client is too slow
 * as a whole, or has gone while its request was with another thread. */
#pragma once

#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

/* A connection is idle until a request's headers are complete. Once cut, it stays so. */
typedef enum { LINK_IDLE, LINK_RECEIVING, LINK_WORKING, LINK_REPLYING, LINK_CUT } LinkState;

typedef struct Connection {
    LIST_ENTRY(Connection) others;
    int fd;
    struct sockaddr_in6 peer; /* or a shorter kind */
    atomic_ullong state;      /* with the time that it began, so that both change at once */
    atomic_bool surplus;      /* it came when there were too many */
    atomic_bool gone;
} Connection;

enum { MOST_LINGERING = 256 };

typedef struct {
    int most;
    double idle_seconds, transfer_seconds;
} ConnectionLimits;

typedef struct {
    ConnectionLimits limits;
    atomic_int count;
    pthread_mutex_t lock; /* for the lists */
    int admitted;         /* those that are not surplus */
    LIST_HEAD(, Connection) all;
    struct Lingering {
        int fd;
        double since, last_read;
    } lingering[MOST_LINGERING];
    int lingering_count;
} Connections;

void connections_init(Connections *connections, ConnectionLimits limits);
void connections_destroy(Connections *connections);

/* Returns NULL when out of memory. Remove a connection before its socket is closed. */
Connection *connections_add(Connections *connections, int fd, const struct sockaddr *peer);
void connections_remove(Connections *connections, Connection *connection);
/* Whether the limit on their number leaves room for this one. */
bool connections_admit(Connections *connections, Connection *connection);
/* Those that are reading, working on or answering a request. */
int connections_busy(Connections *connections);

/* Returns false if the connection was cut. It takes no lock. */
bool connection_enter(Connection *connection, LinkState state, double now);
bool connection_is_cut(const Connection *connection);
void connection_peer(const Connection *connection, char text[INET6_ADDRSTRLEN]);

/* Goes on reading for a while after the socket is closed. Otherwise a client that is still sending
 * would meet a reset, and never see its refusal. */
void connections_linger(Connections *connections, const Connection *connection);
/* For one thread, again and again: takes that long, then cuts slow connections and marks those
 * whose clients have gone. */
void connections_watch(Connections *connections, double seconds);
