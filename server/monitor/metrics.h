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
/* Text as it may stand between a label's quotes. Controls, bytes that are not UTF-8 and % become
 * %XX, so that different texts stay different. */
const char *metrics_label_value(Scope *scope, const char *text);

enum { TIME_BUCKETS = 20 };

/* A histogram of durations. */
typedef struct {
    uint64_t counts[TIME_BUCKETS];
    double seconds; /* their sum */
} Times;

int metrics_bucket(double seconds);
void metrics_times(Text *page, const char *name, const char *labels, const Times *times);
