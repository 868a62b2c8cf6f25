/* Counts of inferences for each version of a model, since the server started. Any thread may call.
 */
#pragma once

#include "server/store.h"

#include <pthread.h>

typedef enum { SPAN_SUCCESS, SPAN_FAIL, SPAN_INPUT, SPAN_INFER, SPAN_OUTPUT, SPAN_COUNT } SpanKind;

typedef struct {
    int64_t count;
    double seconds;
} Span;

typedef struct {
    Span spans[SPAN_COUNT];
    int64_t rows;
    int64_t latest_ms; /* since the epoch */
} Tally;

typedef struct {
    pthread_mutex_t lock;
    struct ModelTally *first;
} Statistics;

/* Adds the spans and rows, as of now. */
void statistics_add(Statistics *statistics, const ModelStatus *model, const Tally *more);
Tally statistics_of(Statistics *statistics, const ModelStatus *model);
void statistics_free(Statistics *statistics);
