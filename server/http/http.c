/* Starts and stops the HTTP library, and the threads around it. */
#include "server/http/http.h"

#include "engine/base/buffers.h"
#include "engine/base/system.h"
#include "server/http/call.h"
#include "server/http/routes.h"
#include "server/monitor/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* A body arrives in pieces of half this, with two system calls each. But the library clears
     * all of it after every request. */
    CONNECTION_BYTES = 96 << 10,
    SPARE_CONNECTIONS = 256, /* past the limit, to be told of it */
    OTHER_FILES = 128 + MOST_LINGERING,
    FEWEST_HOST_THREADS = 4,
    SPARE_BUFFER_SECONDS = 3,
    BALANCER_SECONDS = 5,
    SLOW_CLIENT_SECONDS = 10,
};

static const double WATCH_SECONDS = 0.05, LAST_CALL_SECONDS = 0.25;

static void *watch(void *argument)
{
    Server *server = argument;
    while (server->watching) {
        connections_watch(&server->connections, WATCH_SECONDS);
        engine_sweep(server->services.engine);
        queue_sweep(&server->host_pool.queue);
        queue_sweep(&server->planners.queue);
        queue_sweep(store_queue(server->services.store));
        buffers_release(SPARE_BUFFER_SECONDS);
        Error error;
        if (engine_take_compile_failure(server->services.engine, &error))
            log_line(LOG_WARNING, "a kernel was not compiled: %s", error.message);
    }
    return NULL;
}

static void note_connection(void *argument, struct MHD_Connection *library, void **state,
                            enum MHD_ConnectionNotificationCode event)
{
    Server *server = argument;
    Connection *connection = *state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        tls_greet(&server->tls, library);
        *state = connections_add(
            &server->connections,
            MHD_get_connection_info(library, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            MHD_get_connection_info(library, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
        return;
    }
    if (connection)
        connections_remove(&server->connections, connection);
    server->acceptor.open--;
}

static _Thread_local char library_complaint[200];

/* Of the library's messages, only those about requests that it refused itself tell anything new. */
static void note_message(void *unused, const char *format, va_list args)
{
    (void)unused;
    if (strstr(format, "HTTP response code is %u"))
        log_line(LOG_WARNING, "a request was not valid HTTP, and got %u", va_arg(args, unsigned));
    else if (!*library_complaint)
        vsnprintf(library_complaint, sizeof library_complaint, format, args);
}

/* Raises the limit on open files as far as it goes, and returns the connections that fit in it. */
static int fit_connections(int wanted)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files))
        return wanted;
    if (!setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}))
        files.rlim_cur = files.rlim_max;
    int open = (int)MIN(files.rlim_cur, INT32_MAX),
        room = MAX(open - SPARE_CONNECTIONS - OTHER_FILES, open / 4);
    if (room < wanted)
        log_line(LOG_WARNING, "only %d files may be open, so --max-connections is %d", open, room);
    return MIN(wanted, room);
}

/* Poll, because the epoll mode of libmicrohttpd 0.9.75 stalls when exactly 128 sockets are ready at
 * once. */
static void start_daemon(Server *server, int threads)
{
    const HttpConfig *config = server->config;
    Scope *scope = &server->scope;
    // clang-format off
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
            MHD_USE_NO_LISTEN_SOCKET | (config->tls_cert ? MHD_USE_TLS : 0),
        0, NULL, NULL, call_handle, server,
        MHD_OPTION_EXTERNAL_LOGGER, note_message, NULL,
        MHD_OPTION_THREAD_POOL_SIZE, threads > 1 ? (unsigned)threads : 0,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT32_MAX, /* the acceptor keeps ours */
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, note_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, call_completed, server,
        MHD_OPTION_ARRAY, tls_options(&server->tls, scope),
        MHD_OPTION_END);
    // clang-format on
    library_complaint[strcspn(library_complaint, "\n")] = '\0';
    if (!server->daemon)
        scope_fail(scope, ERR_UNAVAILABLE, "cannot start the HTTP server: %s", library_complaint);
}

static void announce(const Server *server)
{
    const HttpConfig *config = server->config;
    const char *scheme = config->tls_cert ? "https" : "http";
    bool ipv6 = strchr(config->host, ':');
    const Access *access = &server->access;
    const char *key = access->keys->full;
    char url[400], header[100] = "";
    if (access->made_up)
        log_line(MAX(LOG_WARNING, log_least_level()), "no --api-key is set, so the key is %s", key);
    snprintf(url, sizeof url, "%s://%s%.300s%s:%d", scheme, ipv6 ? "[" : "", config->host,
             ipv6 ? "]" : "", server->listener.port);
    log_line(LOG_INFO, "listening on %s", url);
    if (server->listener.everywhere)
        snprintf(url, sizeof url, "%s://localhost:%d", scheme, server->listener.port);
    if (key)
        snprintf(header, sizeof header, " -H \"Authorization: Bearer %s\"",
                 access->made_up ? key : "$GRADSERVE_API_KEY");
    log_line(LOG_INFO, "the playground is at %s/", url);
    log_line(
        LOG_INFO,
        "try: curl %s/v1/run%s -d '{\"inputs\":{\"x\":[1,2,3]},\"nodes\":[{\"name\":\"y\","
        "\"op\":\"Square\",\"inputs\":[\"x\"]}],\"gradients\":{\"of\":\"y\",\"wrt\":[\"x\"]}}'",
        url, header);
}

static Metrics *create_metrics(Server *server, int threads)
{
    Scope *scope = &server->scope;
    LIST(const char *) labels = {0};
    for (const Route *route = ROUTES; route->pattern; route++, server->route_count++)
        PUSH(scope, labels,
             scope_printf(scope, "method=\"%s\",route=\"%s\"", route->method, route->pattern));
    PUSH(scope, labels, "method=\"other\",route=\"other\"");
    return metrics_create(threads, labels.at, labels.count);
}

static void start(void *argument)
{
    Server *server = argument;
    const HttpConfig *config = server->config;
    int cores = system_cores(), threads = MAX(cores, FEWEST_HOST_THREADS);
    bool started = host_pool_start(&server->host_pool, threads, threads, config->max_queue);
    started &= host_pool_start_yielding(&server->planners, threads, config->max_queue);
    server->metrics = create_metrics(server, cores);
    if (!started || !server->metrics || !statistics_init(&server->statistics, config->max_models))
        scope_fail(&server->scope, ERR_UNAVAILABLE, "the HTTP server lacks threads or memory");
    access_init(&server->access, &server->scope, config, server->listener.loopback);
    tls_reload(&server->tls, &server->scope, &server->scope);
    if (config->access_log)
        server->access_log = log_sink_open(&server->scope, config->access_log, log_loss);
    start_daemon(server, cores);
    server->watching = true;
    if (!acceptor_start(&server->acceptor, server->listener.fd, server->daemon,
                        server->connections.limits.most + SPARE_CONNECTIONS) ||
        pthread_create(&server->watcher, NULL, watch, server)) {
        server->watching = false;
        scope_fail(&server->scope, ERR_UNAVAILABLE, "the HTTP server lacks threads");
    }
}

static void free_server(Server *server)
{
    if (atomic_exchange(&server->watching, false))
        pthread_join(server->watcher, NULL);
    acceptor_stop(&server->acceptor);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    host_pool_stop(&server->host_pool);
    host_pool_stop(&server->planners);
    connections_destroy(&server->connections);
    close(server->listener.fd);
    statistics_free(&server->statistics);
    free(server->metrics);
    scope_free(&server->scope);
    free(server);
}

Server *http_start(const HttpConfig *config, Engine *engine, Store *store, Error *error)
{
    Server *server = malloc(sizeof *server);
    if (!server) {
        error_set(error, ERR_UNAVAILABLE, "out of memory");
        return NULL;
    }
    *server = (Server){config,
                       {engine, store, &server->host_pool, &server->planners, &server->statistics,
                        &server->bodies, ROUTES, server},
                       .tls = {config},
                       .started = time(NULL),
                       .bodies = {(size_t)config->max_body, (size_t)config->max_bodies}};
    if (!listener_open(&server->listener, config->host, config->port, error)) {
        free(server);
        return NULL;
    }
    connections_init(&server->connections,
                     (ConnectionLimits){fit_connections(config->max_connections),
                                        config->idle_timeout, config->transfer_timeout});
    if (!scope_try(&server->scope, start, server)) {
        *error = server->scope.error;
        free_server(server);
        return NULL;
    }
    announce(server);
    return server;
}

int http_port(const Server *server)
{
    return server->listener.port;
}

typedef struct {
    Scope scratch;
    Server *server;
} Reload;

static void reload_keys(void *argument)
{
    Reload *reload = argument;
    access_reload(&reload->server->access, &reload->scratch, &reload->server->scope);
}

static void reload_certificate(void *argument)
{
    Reload *reload = argument;
    tls_reload(&reload->server->tls, &reload->scratch, &reload->server->scope);
}

static void reopen_access_log(void *argument)
{
    Reload *reload = argument;
    if (reload->server->access_log)
        log_sink_reopen(reload->server->access_log, &reload->scratch);
}

/* Each part stands alone, so that a bad certificate does not keep a leaked key alive. */
void http_reload(Server *server)
{
    static const struct {
        void (*work)(void *);
        const char *kept;
    } parts[] = {{reload_keys, "the keys stay"},
                 {reload_certificate, "the certificate stays"},
                 {reopen_access_log, "the access log stays"}};
    bool whole = true;
    for (int i = 0; i < COUNT_OF(parts); i++) {
        Reload reload = {.server = server};
        server->scope.parent = &reload.scratch; /* which so takes a failure to allocate there */
        if (!scope_try(&reload.scratch, parts[i].work, &reload)) {
            log_line(LOG_ERROR, "%s as before: %s", parts[i].kept, reload.scratch.error.message);
            whole = false;
        }
        server->scope.parent = NULL;
        scope_free(&reload.scratch);
    }
    log_line(LOG_INFO, whole ? "reloaded" : "reloaded the rest");
}

double http_begin_stopping(Server *server)
{
    double delay = server->config->drain_delay;
    server->stopping = true;
    return delay >= 0 ? delay : server->listener.loopback ? 0 : BALANCER_SECONDS;
}

/* The kernel has already told the clients in its backlog that they are connected. Later ones are
 * refused, where they would otherwise hang. */
static void close_port(Server *server)
{
    acceptor_stop(&server->acceptor);
    shutdown(server->listener.fd, SHUT_RDWR);
}

/* An idle connection may have a request on its way, so it gets a moment. Jobs take as long as they
 * need, but slow clients may not. Stopping the daemon while a connection is suspended would abort
 * the process. */
static void drain(Server *server)
{
    enum { TICK_MICROSECONDS = 5000 };
    double closed = system_seconds(), worked = closed;
    for (;;) {
        usleep(TICK_MICROSECONDS);
        double now = system_seconds();
        worked = server->suspended > 0 ? now : worked;
        bool quiet = server->acceptor.open == 0 ||
                     (now > closed + LAST_CALL_SECONDS && !connections_busy(&server->connections));
        if ((quiet || now > worked + SLOW_CLIENT_SECONDS) &&
            atomic_compare_exchange_strong(&server->suspended, &(int){0}, INT32_MIN))
            return;
    }
}

void http_stop(Server *server)
{
    close_port(server);
    drain(server);
    free_server(server);
}
