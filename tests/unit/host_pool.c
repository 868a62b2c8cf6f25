#include "engine/base/host_pool.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <math.h>
#include <sched.h>
#include <semaphore.h>

enum { KEYS = 5, TASKS = 2000 };

typedef struct {
    HostTask task;
    int place; /* among those of its key */
} Numbered;

static atomic_int finished[KEYS + 1], out_of_turn;

static void take_turn(HostTask *task)
{
    int before = finished[task->key];
    sched_yield();
    out_of_turn += before != ((Numbered *)task)->place || finished[task->key] != before;
    finished[task->key]++;
}

TEST(tasks_with_one_key_run_one_at_a_time_and_in_order)
{
    HostPool pool;
    ck_assert(host_pool_start(&pool, 1, 4, (QueueLoad){TASKS, INFINITY}));
    int submitted[KEYS + 1] = {0};
    for (int i = 0; i < TASKS; i++) {
        int key = random_int(1, KEYS);
        Numbered task = {{.perform = take_turn, .key = (uint64_t)key}, submitted[key]++};
        host_pool_submit(&pool, scope_copy(test_scope, &task, sizeof task));
    }
    host_pool_stop(&pool);
    ck_assert_int_eq(out_of_turn, 0);
    for (int key = 1; key <= KEYS; key++)
        ck_assert_int_eq(finished[key], submitted[key]);
}

static sem_t gate;

static void await_gate(HostTask *task)
{
    finished[task->key] += !sem_wait(&gate);
}

static void open_gate(HostTask *task)
{
    finished[task->key]++;
    sem_post(&gate);
    sem_post(&gate);
}

TEST(tasks_that_wait_for_their_key_hold_up_no_other)
{
    HostPool pool;
    sem_init(&gate, 0, 0);
    ck_assert(host_pool_start(&pool, 1, 2, (QueueLoad){TASKS, INFINITY}));
    HostTask tasks[] = {{.perform = await_gate, .key = 1},
                        {.perform = await_gate, .key = 1},
                        {.perform = open_gate, .key = 2}};
    for (int i = 0; i < COUNT_OF(tasks); i++)
        host_pool_submit(&pool, &tasks[i]);
    host_pool_stop(&pool);
    ck_assert(finished[1] == 2 && finished[2] == 1);
}
