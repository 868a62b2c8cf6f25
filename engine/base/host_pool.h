/* Threads for slow work on the host, such as planning a graph or loading a model. */
#pragma once

#include "engine/base/queue.h"

#include <stdint.h>

typedef struct HostTask {
    Ticket ticket;
    void (*perform)(struct HostTask *task); /* which may free the task */
    uint64_t key; /* unless it is 0, tasks with the same run one at a time, in order */
} HostTask;

typedef struct HostPool {
    Queue queue; /* whose lock guards the rest */
    struct HostThread *threads;
    int count, most, idle;
    bool yields;
} HostPool;

/* Starts `least` threads, and later more as tasks need them. Whether or not it succeeds, end with
 * host_pool_stop(). */
bool host_pool_start(HostPool *pool, int least, int most, QueueLoad limit);
/* The same with threads that give way to others. */
bool host_pool_start_yielding(HostPool *pool, int threads, QueueLoad limit);
/* The task is either performed or refused. */
void host_pool_submit(HostPool *pool, HostTask *task);
/* Finishes the tasks first. */
void host_pool_stop(HostPool *pool);
