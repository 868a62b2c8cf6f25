#include "engine/base/queue.h"

#include "engine/base/macros.h"
#include "engine/base/system.h"

/* Estimates are noisy, and to refuse a ticket after a long wait is worse than to serve it late. So
 * in its first second a queued ticket is refused only if its wait has grown to several times the
 * limit, and after that only if it could not start before its deadline. */
enum { SECONDS_ON_TRIAL = 1, OVERRUN = 3 };

void queue_init(Queue *queue, int takers, QueueLoad limit)
{
    *queue = (Queue){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .end = &queue->first,
                     .takers = takers, .limit = limit};
}

static void append(Queue *queue, Ticket *ticket)
{
    ticket->seconds = ticket->estimate ? ticket->estimate(ticket) : queue->usual;
    ticket->next = NULL;
    *queue->end = ticket;
    queue->end = &ticket->next;
    queue->length++;
    queue->backlog += ticket->seconds;
}

static Ticket *unlink_at(Queue *queue, Ticket **link)
{
    Ticket *ticket = *link;
    *link = ticket->next;
    queue->end = ticket->next ? queue->end : link;
    queue->backlog = --queue->length ? queue->backlog - ticket->seconds : 0;
    return ticket;
}

static QueueLoad load_of(const Queue *queue)
{
    return (QueueLoad){queue->length, queue->backlog / queue->takers};
}

static bool waits_too_long(const Queue *queue, const Ticket *ticket, double wait, double now)
{
    double waited = now - ticket->since;
    if (waited < SECONDS_ON_TRIAL)
        return wait > (waited > 0 ? OVERRUN : 1) * queue->limit.wait;
    return wait > queue->limit.wait && ticket->deadline && ticket->deadline->at > 0 &&
           now + wait > ticket->deadline->at;
}

/* Whether a ticket may wait behind so much. */
static bool admits(const Queue *queue, const Ticket *ticket, QueueLoad ahead, double now,
                   Error *why)
{
    if (!ticket->refuse)
        return true;
    if (ticket->deadline && !deadline_holds(ticket->deadline, now, why))
        return false;
    if (ahead.length >= queue->limit.length)
        error_set(why, ERR_UNAVAILABLE,
                  "the server is overloaded: its queue is at the limit (--max-queue) of %d",
                  queue->limit.length);
    else if (ahead.length >= queue->takers && waits_too_long(queue, ticket, ahead.wait, now))
        error_set(why, ERR_UNAVAILABLE,
                  "the server is overloaded: the request would wait about %.3g s, and the limit "
                  "(--max-wait) is %g s",
                  ahead.wait, queue->limit.wait);
    else
        return true;
    return false;
}

void queue_offer(Queue *queue, Ticket *ticket)
{
    Error why;
    ticket->since = system_seconds();
    pthread_mutex_lock(&queue->lock);
    bool admitted = admits(queue, ticket, load_of(queue), ticket->since, &why);
    if (admitted)
        append(queue, ticket);
    pthread_mutex_unlock(&queue->lock);
    if (admitted)
        pthread_cond_signal(&queue->wake);
    else
        ticket->refuse(ticket, &why);
}

Ticket *queue_pop_locked(Queue *queue, bool (*suits)(const Ticket *, const void *),
                         const void *context)
{
    for (Ticket **link = &queue->first; *link; link = &(*link)->next)
        if (!suits || suits(*link, context))
            return unlink_at(queue, link);
    return NULL;
}

int queue_take_batch(Queue *queue, const void *batch_key, Ticket **taken, int least, int most)
{
    if (!batch_key)
        return 0;
    int count = 0;
    pthread_mutex_lock(&queue->lock);
    for (const Ticket *ticket = queue->first; ticket && count < most; ticket = ticket->next)
        count += ticket->batch_key == batch_key;
    count = count >= least ? count : 0;
    Ticket **link = &queue->first;
    for (int i = 0; i < count && *link;) {
        if ((*link)->batch_key == batch_key)
            taken[i++] = unlink_at(queue, link);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&queue->lock);
    return count;
}

/* A very long ticket says little about the next, so none counts as more than a second. */
void queue_note_time(Queue *queue, double seconds)
{
    double usual = queue->usual;
    queue->usual = usual + (MIN(seconds, 1) - usual) / 8;
}

void queue_sweep(Queue *queue)
{
    struct {
        Ticket *ticket;
        Error why;
    } refused[64];
    for (int count = COUNT_OF(refused); count == COUNT_OF(refused);) {
        count = 0;
        pthread_mutex_lock(&queue->lock);
        double now = system_seconds();
        Ticket *rest = queue->first;
        queue->first = NULL;
        queue->end = &queue->first;
        queue->backlog = queue->length = 0;
        for (Ticket *ticket; (ticket = rest);) {
            rest = ticket->next;
            if (count == COUNT_OF(refused) ||
                admits(queue, ticket, load_of(queue), now, &refused[count].why))
                append(queue, ticket);
            else
                refused[count++].ticket = ticket;
        }
        pthread_mutex_unlock(&queue->lock);
        for (int i = 0; i < count; i++)
            refused[i].ticket->refuse(refused[i].ticket, &refused[i].why);
    }
}

QueueLoad queue_load(Queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    QueueLoad load = load_of(queue);
    pthread_mutex_unlock(&queue->lock);
    return load;
}

void queue_close(Queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_cond_broadcast(&queue->wake);
    pthread_mutex_unlock(&queue->lock);
}
