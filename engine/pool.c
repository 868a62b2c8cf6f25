#include "engine/pool.h"

#include <sched.h>
#include <stdlib.h>

/* Returns NULL once the pool is stopping and the queue is empty. */
static Task *next_task(Worker *worker)
{
    Pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    if (worker->unfinished && !pool->first) {
        pthread_mutex_unlock(&pool->lock);
        worker_settle(worker);
        pthread_mutex_lock(&pool->lock);
    }
    while (!worker->own && !pool->first && !pool->stopping)
        pthread_cond_wait(&pool->work, &pool->lock);
    Task *task = worker->own ? worker->own : pool->first;
    if (task && !worker->own)
        pool->first = task->next;
    pthread_mutex_unlock(&pool->lock);
    return task;
}

/* Tells the thread that waits for all workers that this one is through. */
static void report(Worker *worker, const Error *error)
{
    Pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    if (error->code)
        pool->error = *error;
    worker->own = NULL;
    pool->reported++;
    pthread_cond_signal(&pool->reports);
    pthread_mutex_unlock(&pool->lock);
}

static void await_reports(Pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->reported < pool->worker_count)
        pthread_cond_wait(&pool->reports, &pool->lock);
    pool->reported = 0;
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument)
{
    Worker *worker = argument;
    /* A batch thread does not preempt the one that woke it. Under load it then finds several
     * tasks waiting, where it would have been switched in and out for each. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    const Device *devices[] = {worker->device, worker->device->light};
    Error error = {0};
    for (int i = 0; i < 2 && devices[i] && !error.code; i++)
        worker->contexts[i] = devices[i]->open(devices[i], &error);

    report(worker, &error);

    for (Task *task; !error.code && (task = next_task(worker));) {
        bool own = task->for_all;
        task->perform(task, worker);
        if (own)
            report(worker, &error);
    }
    for (int i = 0; i < 2 && devices[i] && worker->contexts[i]; i++) {
        residents_clear(worker->residents[i], worker->contexts[i]);
        devices[i]->close(worker->contexts[i]);
    }
    return NULL;
}

bool pool_start(Pool *pool, const Device *devices, int device_count, int workers, Error *error)
{
    *pool = (Pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
    pool->device_count = device_count;
    for (int i = 0; i < device_count; i++) {
        residents_init(&pool->residents[i][0], &devices[i]);
        residents_init(&pool->residents[i][1], devices[i].light);
    }
    pool->caller.device = devices;
    pool->caller.residents[0] = &pool->residents[0][0];
    pool->workers = calloc((size_t)workers, sizeof(Worker));
    for (int i = 0; pool->workers && i < workers; i++, pool->worker_count++) {
        Worker *worker = &pool->workers[i];
        worker->pool = pool;
        worker->device = &devices[i % device_count];
        for (int twin = 0; twin < 2; twin++)
            worker->residents[twin] = &pool->residents[i % device_count][twin];
        if (pthread_create(&worker->thread, NULL, work, worker))
            break;
    }
    await_reports(pool);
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

int pool_take_alike(Pool *pool, const Task *task, Task **taken, int least, int most)
{
    if (!task->kin)
        return 0;
    int count = 0;
    pthread_mutex_lock(&pool->lock);
    for (Task *other = pool->first; other && count < most; other = other->next)
        if (other->kin == task->kin)
            taken[count++] = other;
    count = count >= least ? count : 0;
    Task **link = &pool->first, *before = NULL;
    for (int i = 0; i < count; i++) {
        for (; *link != taken[i]; link = &before->next)
            before = *link;
        *link = taken[i]->next;
        pool->last = pool->last == taken[i] ? before : pool->last;
    }
    pthread_mutex_unlock(&pool->lock);
    return count;
}

void pool_broadcast(Pool *pool, Task *task)
{
    task->for_all = true;
    pthread_mutex_lock(&pool->lock);
    for (int i = 0; i < pool->worker_count; i++)
        pool->workers[i].own = task;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    await_reports(pool);
}

Worker *pool_shortcut(Pool *pool, const Program *program)
{
    const double small = 2e6; /* operations and bytes: some tens of microseconds */
    double cost = (program->flops + program->traffic + 1000.0 * program->kernels.count) *
                  MAX(program->loop.steps, 1);
    return pool->caller.device->target.native && cost <= small ? &pool->caller : NULL;
}

void pool_forget(Pool *pool, uint64_t model)
{
    for (int i = 0; i < pool->device_count; i++)
        for (int twin = 0; twin < 2; twin++)
            residents_forget(&pool->residents[i][twin], model);
}

static int twin_for(const Worker *worker, const Program *program)
{
    const double light_kernel = 1e6; /* operations and bytes: about 100 us */
    return worker->contexts[1] &&
           program->flops + program->traffic <= light_kernel * program->kernels.count;
}

void worker_run(Worker *worker, Scope *scope, Run *run)
{
    int twin = twin_for(worker, run->program);
    bool worked = residents_run(worker->residents[twin], worker->contexts[twin], run);
    worker->runs += !run->only_compile;
    worker->dispatched += run->counts.dispatched;
    worker->compiled += run->counts.compiled;
    worker->uploaded += run->counts.resident_bytes;
    if (!worked)
        scope_fail_with(scope, &run->error);
}

bool worker_collect(Worker *worker, Run *run)
{
    return worker->device->collect(worker->contexts[twin_for(worker, run->program)], run);
}

void worker_settle(Worker *worker)
{
    Task *task = worker->unfinished;
    worker->unfinished = NULL;
    if (task)
        task->perform(task, worker);
}
