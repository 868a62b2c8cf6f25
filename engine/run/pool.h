/* Worker threads, each with a context on one device, that take tasks from one queue. */
#pragma once

#include "engine/base/queue.h"
#include "engine/device/residents.h"
#include "engine/engine.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct Pool Pool;

typedef struct {
    Pool *pool;
    pthread_t thread;
    struct WorkerTask *unfinished; /* to perform after starting another, or when there is none */
    Ticket *own;                   /* the first of the tasks for this worker alone */
    double own_from; /* until then the queue goes first, so that it gets half of the time */
    const Device *device;
    Context *contexts[2];                  /* on the device, and on its light twin if it has one */
    Residents *residents[2];               /* shared with the device's other workers */
    atomic_ullong runs[LARGEST_BATCH + 1]; /* by the number of requests in them */
    atomic_ullong dispatched, interpreted, compiled, uploaded;
    atomic_bool busy;
    atomic_size_t working_bytes[2];
} Worker;

typedef struct WorkerTask {
    Ticket ticket;
    void (*perform)(struct WorkerTask *task, Worker *worker);
    bool assigned;
} WorkerTask;

struct Pool {
    Queue queue; /* whose lock also guards the workers' own tasks and their reports */
    pthread_cond_t reports;
    Worker *workers;
    Residents residents[MAX_DEVICES][2];
    int device_count;
    CompileService *compiler; /* NULL if the devices only interpret */
    Worker caller;            /* stands for any other thread, on a device that allows it */
    int worker_count, reported;
    Error error;
};

/* Deals the workers out over the devices, and waits until each has its context. Whether or not it
 * succeeds, end with pool_stop(). */
bool pool_start(Pool *pool, const Device *devices, int device_count, int workers, QueueLoad limit,
                Error *error);
/* Finishes the queued tasks first. */
void pool_stop(Pool *pool);

/* Gives a task to this one worker. */
void pool_assign(Worker *worker, WorkerTask *task);
/* A worker that the calling thread may act as, if the program is too small to hand over and
 * need not wait for a compiler or an upload. */
Worker *pool_shortcut(Pool *pool, const Program *program);
/* Whether every worker has a task. */
bool pool_is_busy(const Pool *pool);
/* Frees a model's tensors on each device, when that is next used. */
void pool_forget(Pool *pool, uint64_t model);

/* Fails the scope if the run does. */
void worker_run(Worker *worker, Scope *scope, Run *run);
/* Reads the results of a deferred run. */
bool worker_collect(Worker *worker, Run *run);
/* Performs the unfinished task, if there is one. */
void worker_settle(Worker *worker);
