#include "engine/device/native/parallel_for.h"

#include "engine/base/macros.h"
#include "engine/base/system.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_PARTS = 16 };

/* Waking a thread takes as long as many a kernel, so a helper first waits this long for the next.
 */
static const double SPIN_SECONDS = 60e-6;

struct ThreadPool {
    pthread_mutex_t owner, lock;
    pthread_cond_t wake;
    void (*prepare)(void);
    atomic_int openings; /* how many more helpers may join the current loop */
    atomic_int working;  /* helpers that have joined it, or are about to try */
    atomic_int asleep;
    atomic_bool stopping;

    void (*work)(void *, int, int);
    void *argument;
    int items, share, parts;
    struct {
        atomic_long next;
        char apart[56]; /* on cache lines of their own */
    } cursors[MOST_PARTS];

    int helpers;
    pthread_t threads[];
};

static long start_of(const ThreadPool *pool, int part)
{
    return (long)pool->items * part / pool->parts;
}

/* Each core starts on its own part of the items, whose data its caches are likely to hold from the
 * kernel or the request before. It then helps with the others. */
static void take_shares(ThreadPool *pool)
{
    for (int i = 0, core = MAX(sched_getcpu(), 0); i < pool->parts; i++) {
        int part = (core + i) % pool->parts;
        atomic_long *next = &pool->cursors[part].next;
        for (long begin, end = start_of(pool, part + 1);
             (begin = atomic_fetch_add(next, pool->share)) < end;)
            pool->work(pool->argument, (int)begin, (int)MIN(begin + pool->share, end));
    }
}

static void await_opening(ThreadPool *pool)
{
    for (double until = system_seconds() + SPIN_SECONDS;
         pool->openings <= 0 && system_seconds() < until;)
        continue;
    if (pool->openings > 0)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->asleep++;
    while (pool->openings <= 0 && !pool->stopping)
        pthread_cond_wait(&pool->wake, &pool->lock);
    pool->asleep--;
    pthread_mutex_unlock(&pool->lock);
}

static void *help(void *argument)
{
    ThreadPool *pool = argument;
    pool->prepare();
    while (await_opening(pool), !pool->stopping) {
        pool->working++;
        int openings = pool->openings;
        if (openings > 0 &&
            atomic_compare_exchange_strong(&pool->openings, &openings, openings - 1))
            take_shares(pool);
        pool->working--;
    }
    return NULL;
}

static void wake_all(ThreadPool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

ThreadPool *thread_pool_create(int helpers, void (*prepare)(void))
{
    ThreadPool *pool = calloc(1, sizeof *pool + (size_t)helpers * sizeof(pthread_t));
    if (!pool)
        return NULL;
    *pool = (ThreadPool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                         PTHREAD_COND_INITIALIZER, prepare};
    while (pool->helpers < helpers &&
           !pthread_create(&pool->threads[pool->helpers], NULL, help, pool))
        pool->helpers++;
    return pool;
}

void thread_pool_destroy(ThreadPool *pool)
{
    if (!pool)
        return;
    pool->stopping = true;
    wake_all(pool);
    for (int i = 0; i < pool->helpers; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}

void parallel_for(ThreadPool *pool, int helpers, int shares_each, int items,
                  void (*work)(void *, int, int), void *argument)
{
    helpers = MIN(MIN(helpers, pool->helpers), items - 1);
    if (helpers <= 0 || pthread_mutex_trylock(&pool->owner)) {
        work(argument, 0, items);
        return;
    }
    pool->work = work;
    pool->argument = argument;
    pool->items = items;
    pool->share = CEIL_DIV(items, shares_each * (helpers + 1));
    pool->parts = MIN(helpers + 1, MOST_PARTS);
    for (int part = 0; part < pool->parts; part++)
        pool->cursors[part].next = start_of(pool, part);
    pool->openings = helpers;
    if (pool->asleep)
        wake_all(pool);
    take_shares(pool);
    pool->openings = 0;
    while (pool->working)
        sched_yield();
    pthread_mutex_unlock(&pool->owner);
}
