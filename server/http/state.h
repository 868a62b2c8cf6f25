/* The inside of a Server. */
#pragma once

#include "server/api/body.h"
#include "server/api/exchange.h"
#include "server/http/acceptor.h"
#include "server/http/access.h"
#include "server/http/connections.h"
#include "server/http/listener.h"
#include "server/http/tls.h"
#include "server/monitor/log.h"
#include "server/monitor/metrics.h"

#include <time.h>

typedef struct Server {
    const HttpConfig *config;
    Services services;
    Scope scope; /* for what it reads at the start and on SIGHUP */
    Listener listener;
    Acceptor acceptor;
    Access access;
    Tls tls;
    LogSink *access_log; /* or NULL */
    Statistics statistics;
    Metrics *metrics;
    int route_count; /* the metrics of requests without a route come after these */
    HostPool host_pool, planners;
    Connections connections;
    BodyLimits bodies;
    time_t started;
    struct MHD_Daemon *daemon;
    pthread_t watcher;
    atomic_bool watching;
    atomic_bool stopping;
    /* Calls that are with other threads, or about to be. Negative once the daemon is going. */
    atomic_int suspended;
} Server;
