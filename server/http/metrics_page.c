/* GET /metrics. No label takes its value from a request, so the number of series is bounded. */
#include "server/http/metrics_page.h"

#include "engine/base/budget.h"
#include "engine/base/system.h"
#include "server/http/state.h"

static void write_single(Text *page, const char *name, const char *type, const char *help,
                         double value)
{
    metrics_heading(page, name, type, help);
    metrics_sample(page, name, "", value);
}

static void write_queues(Text *page, Server *server, QueueLoad device)
{
    static const char *const labels[] = {"queue=\"device\"", "queue=\"host\"", "queue=\"planning\"",
                                         "queue=\"store\""};
    QueueLoad loads[] = {device, queue_load(&server->host_pool.queue),
                         queue_load(&server->planners.queue),
                         queue_load(store_queue(server->services.store))};
    metrics_heading(page, "queue_depth", "gauge", "Requests that are waiting.");
    for (int i = 0; i < COUNT_OF(loads); i++)
        metrics_sample(page, "queue_depth", labels[i], loads[i].length);
    metrics_heading(page, "queue_wait_seconds", "gauge", "The wait that a new request can expect.");
    for (int i = 0; i < COUNT_OF(loads); i++)
        metrics_sample(page, "queue_wait_seconds", labels[i], loads[i].wait);
}

static void write_batch_sizes(Text *page, const char *labels, const DeviceStatus *device)
{
    static const double bounds[] = {1, 4, 8, LARGEST_BATCH};
    uint64_t counts[COUNT_OF(bounds) + 1] = {0};
    for (int size = 1, bucket = 0; size <= LARGEST_BATCH; size++) {
        bucket += size > bounds[bucket];
        counts[bucket] += device->runs_of_size[size];
    }
    metrics_histogram(page, "batch_size", labels, bounds, COUNT_OF(bounds), counts,
                      (double)(device->runs_of_size[1] + device->batched));
}

static void write_devices(Text *page, Engine *engine)
{
    static const struct {
        const char *name, *type, *help;
    } series[] = {
        {"device_workers", "gauge", "Threads that run requests on the device."},
        {"device_busy_workers", "gauge", "Those of them that have work."},
        {"device_dispatches_total", "counter", "Kernels that were run."},
        {"device_kernels_compiled_total", "counter", "Kernels that were in no cache."},
        {"device_weight_upload_bytes_total", "counter", "Weights that were put on the device."},
        {"device_resets_total", "counter", "Times that the device's contexts were rebuilt."},
        {"device_working_memory_bytes", "gauge", "Buffers that workers keep between requests."},
        {"device_weight_memory_bytes", "gauge", "Weights that are kept on the device."},
        {"device_interpreted_total", "counter", "Of the dispatches, those that were interpreted."},
        {"device_kernels_compiling", "gauge", "Kernels that are queued or being compiled."},
        {"device_compile_failures_total", "counter", "Kernels that could not be compiled."},
    };
    Scope *scope = page->scope;
    LIST(DeviceStatus) devices = {0};
    LIST(const char *) labels = {0};
    for (DeviceStatus device; engine_device(engine, devices.count, &device);) {
        PUSH(scope, labels, scope_printf(scope, "device=\"%d\"", devices.count));
        PUSH(scope, devices, device);
    }
    for (int row = 0; row < COUNT_OF(series); row++) {
        metrics_heading(page, series[row].name, series[row].type, series[row].help);
        for (int i = 0; i < devices.count; i++) {
            const DeviceStatus *d = &devices.at[i];
            uint64_t values[COUNT_OF(series)] = {
                (uint64_t)d->workers,   (uint64_t)d->busy_workers, d->dispatches,
                d->shaders_compiled,    d->weight_bytes_uploaded,  d->resets,
                d->working_bytes,       d->weight_bytes,           d->interpreted,
                (uint64_t)d->compiling, d->compile_failures};
            metrics_sample(page, series[row].name, labels.at[i], (double)values[row]);
        }
    }
    metrics_heading(page, "batch_size", "histogram", "Requests in each run on the device.");
    for (int i = 0; i < devices.count; i++)
        write_batch_sizes(page, labels.at[i], &devices.at[i]);
}

/* The series are those of the versions that are listed now, and go with them. */
static void write_each_model(Text *page, Statistics *statistics, ModelStatusList all)
{
    Scope *scope = page->scope;
    const char **labels = NEW(scope, const char *, all.count);
    Tally *tallies = NEW(scope, Tally, all.count);
    metrics_heading(page, "model_ready", "gauge", "1 while the version is served.");
    for (int i = 0; i < all.count; i++) {
        labels[i] = scope_printf(scope, "model=\"%s\",version=\"%ld\"",
                                 metrics_label_value(scope, all.at[i].name), all.at[i].version);
        tallies[i] = statistics_of(statistics, all.at[i].name, all.at[i].version);
        metrics_sample(page, "model_ready", labels[i], all.at[i].state == MODEL_READY);
    }
    metrics_heading(page, "model_requests_total", "counter", "Requests to run the version.");
    for (int i = 0; i < all.count; i++)
        metrics_sample(page, "model_requests_total", labels[i], (double)tallies[i].requests);
    metrics_heading(page, "model_failures_total", "counter", "Those with a status of 4xx or 5xx.");
    for (int i = 0; i < all.count; i++) {
        metrics_sample(page, "model_failures_total",
                       scope_printf(scope, "%s,fault=\"client\"", labels[i]),
                       (double)tallies[i].client_faults);
        metrics_sample(page, "model_failures_total",
                       scope_printf(scope, "%s,fault=\"server\"", labels[i]),
                       (double)tallies[i].server_faults);
    }
    metrics_heading(page, "model_request_duration_seconds", "histogram",
                    "Time from such a request's headers until its reply is ready to send.");
    for (int i = 0; i < all.count; i++)
        if (tallies[i].requests)
            metrics_times(page, "model_request_duration_seconds", labels[i], &tallies[i].durations);
}

static void write_models(Text *page, ModelStatusList all)
{
    int counts[MODEL_UNLOADED + 1] = {0};
    size_t bytes = 0;
    for (int i = 0; i < all.count; i++) {
        counts[all.at[i].state]++;
        bytes += all.at[i].model ? model_bytes(all.at[i].model) : 0;
    }
    metrics_heading(page, "models", "gauge", "Versions of stored models.");
    for (ModelState state = MODEL_LOADING; state <= MODEL_UNLOADED; state++)
        metrics_sample(page, "models",
                       scope_printf(page->scope, "state=\"%s\"", model_state_name(state)),
                       counts[state]);
    write_single(page, "model_memory_bytes", "gauge", "Host memory of the loaded models.",
                 (double)bytes);
}

static void write_process(Text *page, Server *server)
{
    metrics_heading(page, "build_info", "gauge", "Always 1.");
    metrics_sample(page, "build_info", "version=\"" GRADSERVE_VERSION "\"", 1);
    write_single(page, "start_time_seconds", "gauge", "When the server started, since the epoch.",
                 (double)server->started);
    write_single(page, "ready", "gauge", "1 while /readyz answers 200.",
                 !server->stopping && store_settled(server->services.store));
    write_single(page, "connections", "gauge", "Open connections.", server->connections.count);
    write_single(page, "requests_in_flight", "gauge", "Requests under way, but for this one.",
                 connections_busy(&server->connections) - 1);
    write_single(page, "body_memory_bytes", "gauge", "What counts against --max-bodies.",
                 (double)server->bodies.held);
    write_single(page, "host_memory_bytes", "gauge", "What counts against --max-host-memory.",
                 (double)budget_used());
    write_single(page, "host_memory_limit_bytes", "gauge", "The value of --max-host-memory.",
                 (double)budget_limit());
    write_single(page, "resident_memory_bytes", "gauge", "The process's resident memory.",
                 (double)system_resident_bytes());
    write_single(page, "log_lines_dropped_total", "counter",
                 "Lines that a log lost, because it was read too slowly or could not be written.",
                 (double)(log_sink_dropped(log_sink_standard_error()) +
                          (server->access_log ? log_sink_dropped(server->access_log) : 0)));
}

static void write_page(Exchange *exchange)
{
    const ModelStatusList *models = exchange->state;
    Server *server = exchange->services->server;
    Text *page = &exchange->reply;
    exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
    EngineStatus engine = engine_status(server->services.engine);
    metrics_write(server->metrics, page);
    write_queues(page, server, engine.queue);
    write_single(page, "plan_cache_hits_total", "counter", "Graphs whose plan was found.",
                 (double)engine.plan_hits);
    write_single(page, "plan_cache_misses_total", "counter", "Graphs that had to be planned.",
                 (double)engine.plan_misses);
    write_single(page, "plan_cache_bytes", "gauge", "Size of the cached plans.",
                 (double)engine.plan_bytes);
    write_devices(page, server->services.engine);
    write_models(page, *models);
    write_each_model(page, &server->statistics, *models);
    write_process(page, server);
}

void route_metrics(Exchange *exchange)
{
    enum { BYTES_PER_VERSION = 10000 }; /* of JSON that take as long as its series */
    ModelStatusList all = exchange_list_models(exchange, NULL);
    exchange->state = scope_copy(exchange->scope, &all, sizeof all);
    exchange_then(exchange, (size_t)all.count * BYTES_PER_VERSION, write_page);
}
