#include "server/statistics.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct ModelTally {
    struct ModelTally *next;
    Tally tally;
    long version;
    char name[];
} ModelTally;

/* The link to the model's entry, or the empty one at the end. */
static ModelTally **link_to(Statistics *statistics, const ModelStatus *model)
{
    ModelTally **link = &statistics->first;
    while (*link && ((*link)->version != model->version || strcmp((*link)->name, model->name) != 0))
        link = &(*link)->next;
    return link;
}

static ModelTally *create(const ModelStatus *model)
{
    size_t bytes = strlen(model->name) + 1;
    ModelTally *entry = calloc(1, sizeof *entry + bytes);
    if (entry) {
        entry->version = model->version;
        memcpy(entry->name, model->name, bytes);
    }
    return entry;
}

void statistics_add(Statistics *statistics, const ModelStatus *model, const Tally *more)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    pthread_mutex_lock(&statistics->lock);
    ModelTally **link = link_to(statistics, model);
    *link = *link ? *link : create(model);
    if (*link) {
        Tally *tally = &(*link)->tally;
        for (int i = 0; i < SPAN_COUNT; i++) {
            tally->spans[i].count += more->spans[i].count;
            tally->spans[i].seconds += more->spans[i].seconds;
        }
        tally->rows += more->rows;
        tally->latest_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    }
    pthread_mutex_unlock(&statistics->lock);
}

Tally statistics_of(Statistics *statistics, const ModelStatus *model)
{
    pthread_mutex_lock(&statistics->lock);
    const ModelTally *entry = *link_to(statistics, model);
    Tally tally = entry ? entry->tally : (Tally){0};
    pthread_mutex_unlock(&statistics->lock);
    return tally;
}

void statistics_free(Statistics *statistics)
{
    for (ModelTally *entry = statistics->first, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
}
