/* Threads for work on the host that would hold up an HTTP thread's other connections: planning a
 * new graph, reading a large body and writing a large reply. */
#pragma once

#include "engine/base/queue.h"
#include "engine/base/scope.h"

typedef struct HostTask {
    Ticket ticket;
    void (*perform)(struct HostTask *chore);
    Scope *scope; /* takes the failures of the store's functions that have no other; may be NULL */
} HostTask;

typedef struct {
    Queue queue; /* of chores */
    pthread_t *threads;
    int count;
} HostPool;

/* Whether or not it succeeds, end with host_pool_stop(). */
bool host_pool_start(HostPool *crew, int threads, QueueLoad limit);
/* Finishes the chores first. */
void host_pool_stop(HostPool *crew);
