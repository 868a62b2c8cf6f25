/* Threads for work on the host that would hold up an HTTP thread's other connections: planning a
 * new graph, reading a large body and writing a large reply. */
#pragma once

#include "engine/base/queue.h"
#include "engine/base/scope.h"

typedef struct Chore {
    Ticket ticket;
    void (*perform)(struct Chore *chore);
    Scope *scope; /* takes the failures of the store's functions that have no other; may be NULL */
} Chore;

typedef struct {
    Queue queue; /* of chores */
    pthread_t *threads;
    int count;
} Crew;

/* Whether or not it succeeds, end with crew_stop(). */
bool crew_start(Crew *crew, int threads, QueueLoad limit);
/* Finishes the chores first. */
void crew_stop(Crew *crew);
