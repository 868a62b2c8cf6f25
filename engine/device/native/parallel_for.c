#include "engine/device/native/parallel_for.h"

#include "engine/base/system.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SHARES_PER_THREAD = 4 };

/* Waking a thread takes as long as many a kernel, so a helper first waits this long for the next.
 */
static const double SPIN_SECONDS = 60e-6;

struct Team {
    pthread_mutex_t owner, lock;
    pthread_cond_t wake;
    void (*prepare)(void);
    atomic_int seats;   /* that helpers may still take at the current work */
    atomic_int working; /* helpers that have taken one, or are about to try */
    atomic_int asleep;
    atomic_bool stopping;

    void (*work)(void *, int, int);
    void *argument;
    int items, share;
    atomic_long next;

    int helpers;
    pthread_t threads[];
};

static void take_shares(Team *team)
{
    for (long begin; (begin = atomic_fetch_add(&team->next, team->share)) < team->items;)
        team->work(team->argument, (int)begin, (int)MIN(begin + team->share, team->items));
}

static void await_seat(Team *team)
{
    for (double until = system_seconds() + SPIN_SECONDS;
         team->seats <= 0 && system_seconds() < until;)
        continue;
    if (team->seats > 0)
        return;
    pthread_mutex_lock(&team->lock);
    team->asleep++;
    while (team->seats <= 0 && !team->stopping)
        pthread_cond_wait(&team->wake, &team->lock);
    team->asleep--;
    pthread_mutex_unlock(&team->lock);
}

static void *help(void *argument)
{
    Team *team = argument;
    team->prepare();
    while (await_seat(team), !team->stopping) {
        team->working++;
        int seats = team->seats;
        if (seats > 0 && atomic_compare_exchange_strong(&team->seats, &seats, seats - 1))
            take_shares(team);
        team->working--;
    }
    return NULL;
}

static void wake_all(Team *team)
{
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->wake);
    pthread_mutex_unlock(&team->lock);
}

Team *team_create(int helpers, void (*prepare)(void))
{
    Team *team = calloc(1, sizeof *team + (size_t)helpers * sizeof(pthread_t));
    if (!team)
        return NULL;
    *team = (Team){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                   prepare};
    while (team->helpers < helpers &&
           !pthread_create(&team->threads[team->helpers], NULL, help, team))
        team->helpers++;
    return team;
}

void team_destroy(Team *team)
{
    if (!team)
        return;
    team->stopping = true;
    wake_all(team);
    for (int i = 0; i < team->helpers; i++)
        pthread_join(team->threads[i], NULL);
    free(team);
}

void team_share(Team *team, int helpers, int items, void (*work)(void *, int, int), void *argument)
{
    helpers = MIN(MIN(helpers, team->helpers), items - 1);
    if (helpers <= 0 || pthread_mutex_trylock(&team->owner)) {
        work(argument, 0, items);
        return;
    }
    team->work = work;
    team->argument = argument;
    team->items = items;
    team->share = CEIL_DIV(items, SHARES_PER_THREAD * (helpers + 1));
    team->next = 0;
    team->seats = helpers;
    if (team->asleep)
        wake_all(team);
    take_shares(team);
    team->seats = 0;
    while (team->working)
        sched_yield();
    pthread_mutex_unlock(&team->owner);
}
