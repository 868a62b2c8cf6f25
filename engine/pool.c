#include "engine/pool.h"

#include <sched.h>
#include <stdlib.h>

/* Returns NULL once the pool is stopping and the queue is empty. */
static Task *next_task(Pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (!pool->first && !pool->stopping)
        pthread_cond_wait(&pool->work, &pool->lock);
    Task *task = pool->first;
    if (task)
        pool->first = task->next;
    pthread_mutex_unlock(&pool->lock);
    return task;
}

static void *work(void *argument)
{
    Worker *worker = argument;
    Pool *pool = worker->pool;
    /* A batch thread does not preempt the one that woke it. Under load it then finds several
     * tasks waiting, where it would have been switched in and out for each. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    Error error;
    worker->context = worker->device->open(worker->device, &error);

    pthread_mutex_lock(&pool->lock);
    if (!worker->context)
        pool->error = error;
    pool->reported++;
    pthread_cond_signal(&pool->started);
    pthread_mutex_unlock(&pool->lock);
    if (!worker->context)
        return NULL;

    for (Task *task; (task = next_task(pool));)
        task->perform(task, worker);
    worker->device->close(worker->context);
    return NULL;
}

bool pool_start(Pool *pool, const Device *devices, int device_count, int workers, Error *error)
{
    *pool = (Pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
    pool->workers = calloc((size_t)workers, sizeof(Worker));
    for (int i = 0; pool->workers && i < workers; i++, pool->worker_count++) {
        Worker *worker = &pool->workers[i];
        worker->pool = pool;
        worker->device = &devices[i % device_count];
        if (pthread_create(&worker->thread, NULL, work, worker))
            break;
    }
    pthread_mutex_lock(&pool->lock);
    while (pool->reported < pool->worker_count)
        pthread_cond_wait(&pool->started, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    if (pool->worker_count < workers)
        error_set(&pool->error, ERR_UNAVAILABLE, "could start only %d of %d workers",
                  pool->worker_count, workers);
    *error = pool->error;
    return !error->code;
}

void pool_stop(Pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i].thread, NULL);
    free(pool->workers);
}

void pool_submit(Pool *pool, Task *task)
{
    task->next = NULL;
    pthread_mutex_lock(&pool->lock);
    *(pool->first ? &pool->last->next : &pool->first) = task;
    pool->last = task;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->work);
}

bool worker_run(Worker *worker, Run *run)
{
    bool worked = worker->device->run(worker->context, run);
    worker->runs++;
    worker->dispatched += run->counts.dispatched;
    worker->compiled += run->counts.compiled;
    return worked;
}
