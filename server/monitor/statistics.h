/* Counts for each version of a model, since the server started. Any thread may call. */
#pragma once

#include "engine/base/lru.h"
#include "server/monitor/metrics.h"

#include <pthread.h>
#include <stdint.h>

typedef enum { SPAN_SUCCESS, SPAN_FAIL, SPAN_INPUT, SPAN_INFER, SPAN_OUTPUT, SPAN_COUNT } SpanKind;

typedef struct {
    int64_t count;
    double seconds;
} TimeSpent;

typedef struct {
    /* Of the Open Inference Protocol's own calls: */
    TimeSpent spans[SPAN_COUNT];
    int64_t rows;
    int64_t latest_ms; /* since the epoch */
    /* Of the requests that run it, by any route: */
    int64_t requests, client_faults, server_faults;
    Times durations;
} Tally;

typedef struct {
    pthread_mutex_t lock;
    Lru *tallies;
} Statistics;

/* It remembers twice as many models as can be loaded, so only some that are long gone are lost.
 * Returns false when out of memory. */
bool statistics_init(Statistics *statistics, int most_models);
/* Adds the spans and rows, as of now. */
void statistics_add(Statistics *statistics, const char *name, long version, const Tally *more);
/* Adds a request that ended with this HTTP status. */
void statistics_count(Statistics *statistics, const char *name, long version, int status,
                      double seconds);
Tally statistics_of(Statistics *statistics, const char *name, long version);
void statistics_free(Statistics *statistics);
