#include "engine/base/host_pool.h"

#include "engine/base/system.h"

#include <math.h>
#include <stdlib.h>

static void *work(void *queue)
{
    for (HostTask *chore; (chore = (HostTask *)queue_take(queue, INFINITY));) {
        double start = system_seconds();
        chore->perform(chore);
        queue_note_time(queue, system_seconds() - start);
    }
    return NULL;
}

bool host_pool_start(HostPool *crew, int threads, QueueLoad limit)
{
    *crew = (HostPool){.threads = calloc((size_t)threads, sizeof(pthread_t))};
    queue_init(&crew->queue, threads, limit);
    while (crew->threads && crew->count < threads &&
           !pthread_create(&crew->threads[crew->count], NULL, work, &crew->queue))
        crew->count++;
    return crew->count == threads;
}

void host_pool_stop(HostPool *crew)
{
    queue_close(&crew->queue);
    for (int i = 0; i < crew->count; i++)
        pthread_join(crew->threads[i], NULL);
    free(crew->threads);
}
