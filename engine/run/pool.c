#include "engine/run/pool.h"

#include "engine/base/system.h"

#include <sched.h>
#include <stdlib.h>

enum { SECONDS_BEFORE_REST = 3 };

/* Gives back the working memory that the contexts kept for the next run. */
static void rest(Worker *worker)
{
    for (int twin = 0; twin < 2; twin++) {
        if (worker->working_bytes[twin])
            worker->device->free_working_memory(worker->contexts[twin]);
        worker->working_bytes[twin] = 0;
    }
}

/* Call it with the lock. */
static void await_work(Worker *worker)
{
    Queue *queue = &worker->pool->queue;
    struct timespec until = system_timespec(system_seconds() + SECONDS_BEFORE_REST);
    while (!worker->own && !queue->first && !queue->closed) {
        if (!worker->working_bytes[0] && !worker->working_bytes[1]) {
            pthread_cond_wait(&queue->wake, &queue->lock);
        } else if (pthread_cond_clockwait(&queue->wake, &queue->lock, CLOCK_MONOTONIC, &until)) {
            pthread_mutex_unlock(&queue->lock);
            rest(worker);
            pthread_mutex_lock(&queue->lock);
        }
    }
}

/* Returns NULL once the pool is stopping and the queue is empty. */
static WorkerTask *next_task(Worker *worker)
{
    Queue *queue = &worker->pool->queue;
    pthread_mutex_lock(&queue->lock);
    if (worker->unfinished && !queue->first) {
        pthread_mutex_unlock(&queue->lock);
        worker_settle(worker);
        pthread_mutex_lock(&queue->lock);
    }
    if (!queue->first)
        await_work(worker);
    Ticket *ticket = worker->own;
    if (!ticket || (queue->first && system_seconds() < worker->own_from)) {
        ticket = queue_pop_locked(queue, NULL, NULL);
    } else {
        worker->own = ticket->next;
        if (queue->first) /* the last signal may have been meant for that task */
            pthread_cond_signal(&queue->wake);
    }
    pthread_mutex_unlock(&queue->lock);
    return (WorkerTask *)ticket;
}

/* Tells the thread that waits for all workers that this one has started. */
static void report(Worker *worker, const Error *error)
{
    Pool *pool = worker->pool;
    pthread_mutex_lock(&pool->queue.lock);
    if (error->code)
        pool->error = *error;
    pool->reported++;
    pthread_cond_signal(&pool->reports);
    pthread_mutex_unlock(&pool->queue.lock);
}

static void await_reports(Pool *pool, int count)
{
    pthread_mutex_lock(&pool->queue.lock);
    while (pool->reported < count)
        pthread_cond_wait(&pool->reports, &pool->queue.lock);
    pthread_mutex_unlock(&pool->queue.lock);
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

    for (WorkerTask *task; !error.code && (task = next_task(worker));) {
        bool own = task->assigned;
        double start = own ? system_seconds() : 0;
        worker->busy = true;
        task->perform(task, worker);
        worker->busy = false;
        if (own)
            worker->own_from = 2 * system_seconds() - start;
    }
    for (int i = 0; i < 2 && devices[i] && worker->contexts[i]; i++) {
        residents_clear(worker->residents[i], worker->contexts[i]);
        devices[i]->close(worker->contexts[i]);
    }
    return NULL;
}

bool pool_start(Pool *pool, const Device *devices, int device_count, int workers, QueueLoad limit,
                Error *error)
{
    *pool = (Pool){.reports = PTHREAD_COND_INITIALIZER};
    queue_init(&pool->queue, workers, limit);
    pool->device_count = device_count;
    if (devices->build && !(pool->compiler = compile_service_start(devices)))
        error_set(&pool->error, ERR_UNAVAILABLE, "could not start the threads that compile");
    for (int i = 0; i < device_count; i++) {
        residents_init(&pool->residents[i][0], &devices[i], pool->compiler);
        residents_init(&pool->residents[i][1], devices[i].light, pool->compiler);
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
    await_reports(pool, pool->worker_count);
    if (pool->worker_count < workers)
        error_set(&pool->error, ERR_UNAVAILABLE, "could start only %d of %d workers",
                  pool->worker_count, workers);
    *error = pool->error;
    return !error->code;
}

void pool_stop(Pool *pool)
{
    queue_close(&pool->queue);
    for (int i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i].thread, NULL);
    compile_service_stop(pool->compiler);
    free(pool->workers);
}

void pool_assign(Worker *worker, WorkerTask *task)
{
    Queue *queue = &worker->pool->queue;
    task->assigned = true;
    task->ticket.next = NULL;
    pthread_mutex_lock(&queue->lock);
    Ticket **end = &worker->own;
    while (*end)
        end = &(*end)->next;
    *end = &task->ticket;
    pthread_cond_broadcast(&queue->wake);
    pthread_mutex_unlock(&queue->lock);
}

Worker *pool_shortcut(Pool *pool, const Program *program)
{
    const double small = 2e6; /* operations and bytes: some tens of microseconds */
    double cost = program->flops + program->traffic + 1000 * program->dispatches;
    Worker *caller = &pool->caller;
    const Device *device = caller->device;
    return device->contextless && cost <= small &&
                   (device->options.compile != COMPILE_WAIT ||
                    compile_service_ask(pool->compiler, program, 0)) &&
                   residents_has(caller->residents[0], program)
               ? caller
               : NULL;
}

bool pool_is_busy(const Pool *pool)
{
    for (int i = 0; i < pool->worker_count; i++)
        if (!pool->workers[i].busy)
            return false;
    return true;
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
           program->flops + program->traffic <= light_kernel * program->dispatches;
}

static void add_counts(Worker *worker, const RunCounts *counts)
{
    worker->dispatched += counts->dispatched;
    if (counts->interpreted)
        worker->interpreted += counts->interpreted;
    if (counts->compiled || counts->resident_bytes) {
        worker->compiled += counts->compiled;
        worker->uploaded += counts->resident_bytes;
    }
}

void worker_run(Worker *worker, Scope *scope, Run *run)
{
    int twin = twin_for(worker, run->program);
    bool worked = residents_run(worker->residents[twin], worker->contexts[twin], run);
    worker->runs[worked ? MAX(run->requests, 1) : 1] += !run->only_compile;
    for (const Run *each = run; each; each = each->companion)
        add_counts(worker, &each->counts);
    if (worker->contexts[twin] && worker->device->working_bytes)
        worker->working_bytes[twin] = worker->device->working_bytes(worker->contexts[twin]);
    if (!worked)
        scope_fail_with(scope, &run->error);
}

bool worker_collect(Worker *worker, Run *run)
{
    return worker->device->collect(worker->contexts[twin_for(worker, run->program)], run);
}

void worker_settle(Worker *worker)
{
    WorkerTask *task = worker->unfinished;
    worker->unfinished = NULL;
    if (task)
        task->perform(task, worker);
}
