#include "engine/base/queue.h"
#include "engine/base/system.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <math.h>

typedef struct {
    Ticket ticket;
    double seconds;
    atomic_bool gone;
    Deadline deadline;
    int endings; /* times that it was taken or refused */
    Error refusal;
} Waiter;

static void refuse(Ticket *ticket, const Error *why)
{
    ((Waiter *)ticket)->refusal = *why;
    ((Waiter *)ticket)->endings++;
}

static double estimate(const Ticket *ticket)
{
    return ((const Waiter *)ticket)->seconds;
}

static Waiter *offer(Queue *queue, double seconds, const void *batch_key)
{
    Waiter *w = NEW(test_scope, Waiter, 1);
    *w = (Waiter){
        {refuse, estimate, &w->deadline, batch_key}, seconds, .deadline.abandoned = &w->gone};
    queue_offer(queue, &w->ticket);
    return w;
}

TEST(each_taker_may_have_one_waiting_however_long_that_takes)
{
    Queue queue;
    queue_init(&queue, 2, (QueueLoad){100, 1000});
    ck_assert(!offer(&queue, 1e6, NULL)->endings && !offer(&queue, 1e6, NULL)->endings);
    expect_error("third", &offer(&queue, 0, NULL)->refusal, ERR_UNAVAILABLE, "", "--max-wait");
    ck_assert(queue_load(&queue).wait == 1e6);
}

TEST(a_sweep_drops_the_tail_once_the_estimates_have_grown)
{
    enum { COUNT = 300 };
    Queue queue;
    queue_init(&queue, 1, (QueueLoad){COUNT, 1000});
    Waiter *all[COUNT];
    for (int i = 0; i < COUNT; i++)
        (all[i] = offer(&queue, 0, NULL))->seconds = 290;
    for (int i = 0; i < COUNT; i++) /* young, however slow the machine */
        all[i]->ticket.since = system_seconds();
    queue_sweep(&queue);
    for (int i = 0; i < COUNT; i++)
        EXPECT(all[i]->endings == (i > 10), "ticket %d", i);
}

TEST(a_ticket_that_has_waited_goes_only_if_it_could_not_start_in_time)
{
    Queue queue;
    queue_init(&queue, 1, (QueueLoad){100, 1000});
    Waiter *all[] = {offer(&queue, 0, NULL), offer(&queue, 0, NULL), offer(&queue, 0, NULL)};
    for (int i = 0; i < COUNT_OF(all); i++) {
        all[i]->ticket.since -= 2;
        all[i]->deadline.at = system_seconds() + 15000;
        all[i]->seconds = 10000;
    }
    queue_sweep(&queue);
    ck_assert(!all[0]->endings && !all[1]->endings);
    expect_error("last", &all[2]->refusal, ERR_UNAVAILABLE, "", "--max-wait");
}

TEST(whatever_happens_each_ticket_ends_once_and_the_bounds_hold)
{
    enum { STEPS = 5000, LIMIT = 20 };
    static const char kinds[2];
    Queue queue;
    queue_init(&queue, 2, (QueueLoad){LIMIT, 1e6});
    LIST(Waiter *) all = {0};
    for (int step = 0; step < STEPS; step++) {
        int action = random_int(0, 9), count = 0;
        Ticket *taken[4];
        if (action < 6 || !all.count)
            PUSH(test_scope, all, offer(&queue, random_int(0, 9), &kinds[random_int(0, 1)]));
        else if (action == 6)
            all.at[random_int(MAX(all.count - LIMIT, 0), all.count - 1)]->gone = true;
        else if (action == 7)
            queue_sweep(&queue);
        else if (action == 8)
            count = queue_take_batch(&queue, kinds, taken, 2, COUNT_OF(taken));
        else
            count = (taken[0] = queue_pop_locked(&queue, NULL, NULL)) != NULL;
        for (int i = 0; i < count; i++) {
            ((Waiter *)taken[i])->endings++;
            EXPECT(action != 8 || (taken[i]->batch_key == kinds && count >= 2), "step %d", step);
        }
        QueueLoad wanted = {0}, load = queue_load(&queue);
        for (int i = 0; i < all.count; i++) {
            wanted.length += !all.at[i]->endings;
            wanted.wait += all.at[i]->endings ? 0 : all.at[i]->seconds / 2;
        }
        EXPECT(load.length == wanted.length && load.wait == wanted.wait && load.length <= LIMIT,
               "step %d", step);
    }
    queue_close(&queue);
    for (Ticket *ticket; (ticket = queue_pop_locked(&queue, NULL, NULL));)
        ((Waiter *)ticket)->endings++;
    for (int i = 0; i < all.count; i++)
        EXPECT(all.at[i]->endings == 1, "ticket %d ended %d times", i, all.at[i]->endings);
}
