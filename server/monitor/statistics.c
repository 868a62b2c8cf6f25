#include "server/monitor/statistics.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    long version;
    char name[NAME_MAX];
} Key;

static LruKey key_of(const char *name, long version, Key *key)
{
    size_t length = strnlen(name, sizeof key->name);
    key->version = version;
    memcpy(key->name, name, length);
    return lru_key(key, offsetof(Key, name) + length);
}

bool statistics_init(Statistics *statistics, int most_models)
{
    *statistics =
        (Statistics){PTHREAD_MUTEX_INITIALIZER, lru_create(2 * (size_t)most_models, free)};
    return statistics->tallies;
}

/* NULL when out of memory. */
static Tally *tally_for(Statistics *statistics, LruKey key)
{
    Tally *tally = lru_get(statistics->tallies, key);
    if (tally ||
        ((tally = calloc(1, sizeof *tally)) && lru_put(statistics->tallies, key, tally, 1)))
        return tally;
    free(tally);
    return NULL;
}

void statistics_add(Statistics *statistics, const char *name, long version, const Tally *more)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    Key key;
    pthread_mutex_lock(&statistics->lock);
    Tally *tally = tally_for(statistics, key_of(name, version, &key));
    if (tally) {
        for (int i = 0; i < SPAN_COUNT; i++) {
            tally->spans[i].count += more->spans[i].count;
            tally->spans[i].seconds += more->spans[i].seconds;
        }
        tally->rows += more->rows;
        tally->latest_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    }
    pthread_mutex_unlock(&statistics->lock);
}

void statistics_count(Statistics *statistics, const char *name, long version, int status,
                      double seconds)
{
    Key key;
    LruKey found = key_of(name, version, &key);
    pthread_mutex_lock(&statistics->lock);
    Tally *tally = tally_for(statistics, found);
    if (tally) {
        tally->requests++;
        tally->client_faults += status / 100 == 4;
        tally->server_faults += status / 100 == 5;
        tally->durations.counts[metrics_bucket(seconds)]++;
        tally->durations.seconds += seconds;
    }
    pthread_mutex_unlock(&statistics->lock);
}

Tally statistics_of(Statistics *statistics, const char *name, long version)
{
    Key key;
    pthread_mutex_lock(&statistics->lock);
    const Tally *found = lru_get(statistics->tallies, key_of(name, version, &key));
    Tally tally = found ? *found : (Tally){0};
    pthread_mutex_unlock(&statistics->lock);
    return tally;
}

void statistics_free(Statistics *statistics)
{
    lru_destroy(statistics->tallies);
}
