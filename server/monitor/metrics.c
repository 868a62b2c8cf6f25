#include "server/monitor/metrics.h"

#include "server/monitor/error_codes.h"

#include <stdlib.h>
#include <string.h>

static const double SECONDS[] = {25e-6, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.05,
                                 0.1,   0.25, 0.5,   1,    2.5,  5,     10,   30,   120};
/* The last stands for any other. */
static const int STATUSES[] = {200, 201, 204, 304, 400, 401, 403, 404, 405,
                               409, 413, 499, 500, 501, 503, 504, 0};

_Static_assert(COUNT_OF(SECONDS) + 1 == TIME_BUCKETS, "one bucket lies above the last bound");

enum { CACHE_LINE = 64 };

typedef struct {
    atomic_ullong counts[TIME_BUCKETS], nanoseconds;
} Histogram;

typedef struct {
    atomic_ullong statuses[COUNT_OF(STATUSES)];
    Histogram duration;
} RouteCounts;

/* Nothing but counters, so that shards can be added up as arrays. */
typedef struct {
    atomic_ullong errors[ERROR_CODE_COUNT];
    Histogram phases[PHASE_COUNT];
    RouteCounts routes[];
} Shard;

struct Metrics {
    const char *const *route_labels;
    int routes, shards;
    size_t stride; /* counters from one shard to the next */
    atomic_ullong counters[];
};

Metrics *metrics_create(int threads, const char *const *route_labels, int routes)
{
    size_t bytes = sizeof(Shard) + (size_t)routes * sizeof(RouteCounts) + CACHE_LINE;
    Metrics *metrics = calloc(1, sizeof *metrics + (size_t)threads * bytes);
    if (metrics) {
        metrics->route_labels = route_labels;
        metrics->routes = routes;
        metrics->shards = threads;
        metrics->stride = bytes / sizeof(atomic_ullong);
    }
    return metrics;
}

static Shard *own_shard(Metrics *metrics)
{
    static atomic_int threads;
    static _Thread_local int number;
    number = number ? number : ++threads;
    return (Shard *)&metrics->counters[(size_t)(number % metrics->shards) * metrics->stride];
}

int metrics_bucket(double seconds)
{
    int bucket = 0;
    while (bucket < COUNT_OF(SECONDS) && seconds > SECONDS[bucket])
        bucket++;
    return bucket;
}

static void observe(Histogram *histogram, double seconds)
{
    histogram->counts[metrics_bucket(seconds)]++;
    if (seconds > 0)
        histogram->nanoseconds += (unsigned long long)(1e9 * seconds);
}

void metrics_count(Metrics *metrics, const Outcome *outcome)
{
    Shard *shard = own_shard(metrics);
    RouteCounts *route = &shard->routes[outcome->route];
    int column = 0;
    while (STATUSES[column] && STATUSES[column] != outcome->status)
        column++;
    route->statuses[column]++;
    observe(&route->duration, outcome->seconds);
    if (outcome->error)
        shard->errors[error_as_told(outcome->error)]++;
    for (int phase = 0; outcome->phases && phase < PHASE_COUNT; phase++)
        observe(&shard->phases[phase], outcome->phases[phase]);
}

void metrics_heading(Text *page, const char *name, const char *type, const char *help)
{
    text_printf(page, "# HELP gradserve_%s %s\n# TYPE gradserve_%s %s\n", name, help, name, type);
}

void metrics_sample(Text *page, const char *name, const char *labels, double value)
{
    text_printf(page, "gradserve_%s%s%s%s %.15g\n", name, *labels ? "{" : "", labels,
                *labels ? "}" : "", value);
}

void metrics_histogram(Text *page, const char *name, const char *labels, const double *bounds,
                       int bound_count, const uint64_t *counts, double sum)
{
    Scope *scope = page->scope;
    const char *bucket = scope_printf(scope, "%s_bucket", name);
    double total = 0;
    for (int i = 0; i <= bound_count; i++) {
        total += (double)counts[i];
        const char *bound = i < bound_count ? scope_printf(scope, "%g", bounds[i]) : "+Inf";
        metrics_sample(page, bucket, scope_printf(scope, "%s,le=\"%s\"", labels, bound), total);
    }
    metrics_sample(page, scope_printf(scope, "%s_sum", name), labels, sum);
    metrics_sample(page, scope_printf(scope, "%s_count", name), labels, total);
}

void metrics_times(Text *page, const char *name, const char *labels, const Times *times)
{
    metrics_histogram(page, name, labels, SECONDS, COUNT_OF(SECONDS), times->counts,
                      times->seconds);
}

static void write_times(Text *page, const char *name, const char *labels, const Histogram *from)
{
    Times times = {.seconds = 1e-9 * (double)from->nanoseconds};
    for (int i = 0; i < TIME_BUCKETS; i++)
        times.counts[i] = from->counts[i];
    metrics_times(page, name, labels, &times);
}

const char *metrics_label_value(Scope *scope, const char *text)
{
    Text value = {scope};
    for (int length; *text; text += MAX(length, 1)) {
        length = utf8_length(text);
        if (!length || (unsigned char)*text < ' ' || *text == '%')
            text_printf(&value, "%%%02X", (unsigned char)*text);
        else
            text_printf(&value, "%s%.*s", strchr("\"\\", *text) ? "\\" : "", length, text);
    }
    return text_string(&value);
}

/* The first route is listed from the start, and the others once they have been used. */
static void write_routes(Text *page, const Metrics *metrics, const Shard *sum)
{
    Scope *scope = page->scope;
    bool *used = NEW(scope, bool, metrics->routes);
    metrics_heading(page, "requests_total", "counter", "Requests that have ended.");
    for (int route = 0; route < metrics->routes; route++) {
        for (int i = 0; i < COUNT_OF(STATUSES); i++) {
            double count = (double)sum->routes[route].statuses[i];
            if (count == 0 && route + i > 0)
                continue;
            used[route] = true;
            const char *status = STATUSES[i] ? scope_printf(scope, "%d", STATUSES[i]) : "other";
            metrics_sample(
                page, "requests_total",
                scope_printf(scope, "%s,status=\"%s\"", metrics->route_labels[route], status),
                count);
        }
    }
    metrics_heading(page, "request_duration_seconds", "histogram",
                    "Time from a request's headers until its reply is ready to send.");
    for (int route = 0; route < metrics->routes; route++)
        if (used[route])
            write_times(page, "request_duration_seconds", metrics->route_labels[route],
                        &sum->routes[route].duration);
}

void metrics_write(const Metrics *metrics, Text *page)
{
    static const char *const phases[PHASE_COUNT] = {"receive", "parse",  "plan",  "queue",
                                                    "compile", "device", "encode"};
    Scope *scope = page->scope;
    atomic_ullong *counters = NEW(scope, atomic_ullong, metrics->stride);
    for (size_t i = 0; i < (size_t)metrics->shards * metrics->stride; i++)
        counters[i % metrics->stride] += metrics->counters[i];
    const Shard *sum = (const Shard *)counters;

    write_routes(page, metrics, sum);
    metrics_heading(page, "errors_total", "counter",
                    "Requests that failed, by their error's code.");
    for (ErrorCode code = ERR_NONE + 1; code < ERROR_CODE_COUNT; code++)
        if (error_as_told(code) == code)
            metrics_sample(page, "errors_total",
                           scope_printf(scope, "code=\"%s\"", error_name(code)),
                           (double)sum->errors[code]);
    metrics_heading(page, "phase_duration_seconds", "histogram",
                    "Time in each phase of the requests that ran a graph.");
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        write_times(page, "phase_duration_seconds",
                    scope_printf(scope, "phase=\"%s\"", phases[phase]), &sum->phases[phase]);
}
