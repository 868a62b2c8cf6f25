/* Sharing a kernel's items between threads. */
#include "engine/device/native/parallel_for.h"

#include "tests/support/test.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { HELPERS = 3, MOST_ITEMS = 67, ROUNDS = 2000 };

static _Thread_local bool prepared;

static void prepare(void)
{
    prepared = true;
}

static void visit(void *visits, int begin, int end)
{
    for (int item = begin; item < end; item++)
        ((atomic_int *)visits)[item]++;
}

/* Returns NULL if some item was not visited exactly once. */
static void *share_rounds(void *pool)
{
    for (int round = 0; round < ROUNDS; round++) {
        atomic_int visits[MOST_ITEMS] = {0};
        int items = round % MOST_ITEMS;
        parallel_for(pool, round % (HELPERS + 3) - 1, 1 + round % 4, items, visit, visits);
        for (int item = 0; item < MOST_ITEMS; item++)
            if (visits[item] != (item < items))
                return NULL;
    }
    return pool;
}

TEST(each_item_is_done_once_while_two_threads_compete_for_the_team)
{
    ThreadPool *pool = thread_pool_create(HELPERS, prepare);
    pthread_t rival;
    ck_assert_int_eq(pthread_create(&rival, NULL, share_rounds, pool), 0);
    void *ours = share_rounds(pool), *theirs;
    pthread_join(rival, &theirs);
    ck_assert(ours && theirs);
    thread_pool_destroy(pool);
}

typedef struct {
    atomic_int arrived, prepared;
} Meeting;

/* No thread leaves its item before every item has a thread. */
static void meet(void *argument, int begin, int end)
{
    Meeting *meeting = argument;
    meeting->prepared += prepared;
    meeting->arrived += end - begin;
    while (meeting->arrived <= HELPERS)
        sched_yield();
}

TEST(every_helper_joins_in_and_is_prepared)
{
    ThreadPool *pool = thread_pool_create(HELPERS, prepare);
    Meeting meeting = {0};
    parallel_for(pool, HELPERS, 1, HELPERS + 1, meet, &meeting);
    ck_assert_int_eq(meeting.prepared, HELPERS);
    thread_pool_destroy(pool);
}
