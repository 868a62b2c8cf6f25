/* Worker threads, each with a context on one device, that take tasks from one queue. */
#pragma once

#include "engine/device/residents.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct Pool Pool;

typedef struct {
    Pool *pool;
    pthread_t thread;
    struct Task *unfinished; /* to perform after starting another, or when there is none */
    struct Task *own;        /* for this worker alone */
    const Device *device;
    Context *contexts[2];    /* on the device, and on its light twin if it has one */
    Residents *residents[2]; /* shared with the device's other workers */
    atomic_ullong runs, dispatched, compiled, uploaded, batched;
} Worker;

typedef struct Task {
    struct Task *next;
    void (*perform)(struct Task *task, Worker *worker);
    const void *kin; /* if set, tasks with the same may be performed together */
    bool for_all;
} Task;

struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t work, reports;
    Task *first, *last;
    Worker *workers;
    Residents residents[MAX_DEVICES][2];
    int device_count;
    Worker caller; /* stands for any other thread, on a device that allows it */
    int worker_count, reported;
    bool stopping;
    Error error;
};

/* Deals the workers out over the devices, and waits until each has its context. Whether or not it
 * succeeds, end with pool_stop(). */
bool pool_start(Pool *pool, const Device *devices, int device_count, int workers, Error *error);
/* Finishes the queued tasks first. */
void pool_stop(Pool *pool);
void pool_submit(Pool *pool, Task *task);

/* Takes up to `most` waiting tasks of the same kin, unless there are fewer than `least`. */
int pool_take_alike(Pool *pool, const Task *task, Task **taken, int least, int most);
/* Has every worker perform the task, and waits for them. One thread at a time may call it. */
void pool_broadcast(Pool *pool, Task *task);
/* A worker that the calling thread may act as, if the program is too small to hand over. */
Worker *pool_shortcut(Pool *pool, const Program *program);
/* Frees a model's tensors on each device, when that is next used. */
void pool_forget(Pool *pool, uint64_t model);

/* Fails the scope if the run does. */
void worker_run(Worker *worker, Scope *scope, Run *run);
/* Reads the results of a deferred run. */
bool worker_collect(Worker *worker, Run *run);
/* Performs the unfinished task, if there is one. */
void worker_settle(Worker *worker);
