/* A queue between threads, bounded by its length and by how long its tickets should take.
 *
 * A ticket that is refused never reaches a taker. The first few, one for each taker, are never
 * refused for their wait, so work that is merely long can still keep every taker busy. */
#pragma once

#include "engine/base/deadline.h"

#include <pthread.h>

/* The first member of whatever waits. */
typedef struct Ticket {
    /* Called without the lock, on the thread that offers or sweeps. If NULL, it is never refused.
     */
    void (*refuse)(struct Ticket *ticket, const Error *why);
    /* The seconds that it should take. If NULL, as long as the recent ones did. */
    double (*estimate)(const struct Ticket *ticket);
    const Deadline *deadline; /* may be NULL */
    const void *batch_key;    /* if set, tickets with the same may be taken together */

    struct Ticket *next;
    double since, seconds;
} Ticket;

typedef struct {
    int length;
    double wait; /* seconds */
} QueueLoad;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    Ticket *first, **end;
    int length, takers;
    double backlog; /* the sum of the tickets' seconds */
    _Atomic double usual;
    QueueLoad limit;
    bool closed;
} Queue;

void queue_init(Queue *queue, int takers, QueueLoad limit);
void queue_offer(Queue *queue, Ticket *ticket);
/* A taker holds the lock, and waits on `wake`. This takes the first ticket that suits, or without
 * that test the first of all. NULL if there is none. */
Ticket *queue_pop_locked(Queue *queue, bool (*suits)(const Ticket *, const void *),
                         const void *context);
/* Takes up to `most` tickets of this batch_key, unless there are fewer than `least`. */
int queue_take_batch(Queue *queue, const void *batch_key, Ticket **taken, int least, int most);
/* Notes how long a ticket took, for those that have no estimate of their own. */
void queue_note_time(Queue *queue, double seconds);
/* Refuses the tickets that are late, abandoned, or by now expected to wait too long. */
void queue_sweep(Queue *queue);
QueueLoad queue_load(Queue *queue);
void queue_close(Queue *queue);
