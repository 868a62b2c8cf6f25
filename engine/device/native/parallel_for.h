/* A parallel for loop, whose helper threads serve one caller at a time. */
#pragma once

#include <stdbool.h>

typedef struct ThreadPool ThreadPool;

/* `prepare` runs on each helper as it starts. Returns NULL when out of resources. */
ThreadPool *thread_pool_create(int helpers, void (*prepare)(void));
void thread_pool_destroy(ThreadPool *pool);

/* Calls work(argument, begin, end) over all the items, on this thread and on up to `helpers`
 * others. If the pool is busy, this thread does it all. */
void parallel_for(ThreadPool *pool, int helpers, int shares_each, int items,
                  void (*work)(void *, int, int), void *argument);
