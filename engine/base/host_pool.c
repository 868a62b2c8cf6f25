#include "engine/base/host_pool.h"

#include "engine/base/system.h"

#include <stdlib.h>

typedef struct HostThread {
    HostPool *pool;
    pthread_t id;
    uint64_t key; /* of its task */
} HostThread;

static bool can_start(const Ticket *ticket, const void *context)
{
    const HostPool *pool = context;
    uint64_t key = ((const HostTask *)ticket)->key;
    for (int i = 0; key && i < pool->count; i++)
        if (pool->threads[i].key == key)
            return false;
    return true;
}

/* A task that waits for its key is taken, at the latest, by the thread that held the key. */
static void *work(void *argument)
{
    HostThread *self = argument;
    HostPool *pool = self->pool;
    Queue *queue = &pool->queue;
    if (pool->yields)
        system_lower_priority();
    pthread_mutex_lock(&queue->lock);
    for (;;) {
        HostTask *task = (HostTask *)queue_pop_locked(queue, can_start, pool);
        if (!task && queue->closed)
            break;
        if (!task) {
            pthread_cond_wait(&queue->wake, &queue->lock);
            continue;
        }
        self->key = task->key;
        pool->idle--;
        if (queue->first) /* this thread may have passed over another that can start */
            pthread_cond_signal(&queue->wake);
        pthread_mutex_unlock(&queue->lock);
        double began = system_seconds();
        task->perform(task);
        queue_note_time(queue, system_seconds() - began);
        pthread_mutex_lock(&queue->lock);
        self->key = 0;
        pool->idle++;
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

/* Until so many are idle, as far as it may and can. Call it with the lock. */
static void add_threads(HostPool *pool, int idle)
{
    while (pool->idle < idle && pool->count < pool->most && !pool->queue.closed) {
        HostThread *thread = &pool->threads[pool->count];
        thread->pool = pool;
        if (pthread_create(&thread->id, NULL, work, thread))
            return;
        pool->count++;
        pool->idle++;
    }
}

static bool start(HostPool *pool, int least, int most, QueueLoad limit, bool yields)
{
    *pool = (HostPool){.threads = calloc((size_t)most, sizeof(HostThread)), .yields = yields};
    pool->most = pool->threads ? most : 0;
    queue_init(&pool->queue, most, limit);
    pthread_mutex_lock(&pool->queue.lock);
    add_threads(pool, least);
    pthread_mutex_unlock(&pool->queue.lock);
    return pool->count == least;
}

bool host_pool_start(HostPool *pool, int least, int most, QueueLoad limit)
{
    return start(pool, least, most, limit, false);
}

bool host_pool_start_yielding(HostPool *pool, int threads, QueueLoad limit)
{
    return start(pool, threads, threads, limit, true);
}

void host_pool_submit(HostPool *pool, HostTask *task)
{
    queue_offer(&pool->queue, &task->ticket);
    pthread_mutex_lock(&pool->queue.lock);
    add_threads(pool, pool->queue.length);
    pthread_mutex_unlock(&pool->queue.lock);
}

void host_pool_stop(HostPool *pool)
{
    queue_close(&pool->queue);
    for (int i = 0; i < pool->count; i++)
        pthread_join(pool->threads[i].id, NULL);
    free(pool->threads);
}
