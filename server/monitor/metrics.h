/* Counts and times of the requests that have ended. Each thread adds to a shard of its own, so
 * they share no lock and no cache line. */
#pragma once

#include "engine/base/text.h"

#include <stdint.h>

typedef enum {
    PHASE_RECEIVE,
    PHASE_PARSE,
    PHASE_PLAN,
    PHASE_QUEUE,
    PHASE_COMPILE,
    PHASE_DEVICE,
    PHASE_ENCODE,
    PHASE_COUNT
} Phase;

typedef struct {
    int route; /* its place among the labels */
    int status;
    ErrorCode error;
    double seconds;
    const double *phases; /* NULL unless it ran a graph */
} Outcome;

typedef struct Metrics Metrics;

/* Returns NULL when out of memory. End with free(). The labels, one set for each route, must
 * outlive it. */
Metrics *metrics_create(int threads, const char *const *route_labels, int routes);
void metrics_count(Metrics *metrics, const Outcome *outcome);
/* In Prometheus's text format, as are the following. Names get the prefix "gradserve_". */
void metrics_write(const Metrics *metrics, Text *page);

void metrics_heading(Text *page, const char *name, const char *type, const char *help);
/* `labels` have no braces, and may be empty. */
void metrics_sample(Text *page, const char *name, const char *labels, double value);
/* `counts` has one more than `bounds`, for what lies above them all. */
void metrics_histogram(Text *page, const char *name, const char *labels, const double *bounds,
                       int bound_count, const uint64_t *counts, double sum);
