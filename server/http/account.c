#include "server/http/account.h"

#include "server/monitor/error_codes.h"

#include <math.h>
#include <stdio.h>

/* A failure goes to the log, and every call to the access log if there is one. */
static void log_call(const Call *call, double seconds)
{
    static const char *const keys[] = {[ROLE_FULL] = "main",
                                       [ROLE_EXPLAIN] = "predicting",
                                       [ROLE_PREDICT] = "predicting",
                                       [ROLE_NONE] = "none"};
    const Server *server = call->server;
    const Exchange *exchange = &call->exchange;
    const Error *error = &call->scope.error;
    const ModelStatus *model = exchange->model;
    char peer[INET6_ADDRSTRLEN], version[24];
    connection_peer(call->connection, peer);
    snprintf(version, sizeof version, "%ld", model ? model->version : 0);
    LogField fields[] = {
        {"id", call->id},
        {"client", peer},
        {"method", call->method},
        {"url", call->url},
        {"status", NULL, exchange->status},
        {error->code ? "code" : NULL, error->code ? error_name(error->code) : ""},
        {"ms", NULL, round(1e5 * seconds) / 100},
        {"key", keys[server->access.keys->full ? exchange->role : ROLE_NONE]},
        {model ? "model" : NULL, model ? model->name : ""},
        {model ? "version" : NULL, version},
        {"received", NULL, (double)exchange->body_length},
        {"sent", NULL, (double)exchange->reply.length},
    };
    if (server->access_log)
        log_to(server->access_log, LOG_INFO, "request", fields, COUNT_OF(fields));
    if (!error->code)
        return;
    enum { SHARED = 7 }; /* of those fields, by both lines */
    fields[SHARED] = (LogField){"error", error->message};
    fields[SHARED + 1] = (LogField){*error->path ? "path" : NULL, error->path};
    log_event(exchange->status == MHD_HTTP_INTERNAL_SERVER_ERROR ? LOG_ERROR : LOG_WARNING,
              "request failed", fields, SHARED + 2);
}

void call_account(const Call *call, double now)
{
    const Exchange *exchange = &call->exchange;
    const Job *job = exchange->job;
    double phases[PHASE_COUNT];
    if (job) {
        const Profile *p = &job->profile;
        phases[PHASE_RECEIVE] = call->received - call->began;
        phases[PHASE_PARSE] = job->began - call->received;
        phases[PHASE_PLAN] = p->plan;
        phases[PHASE_QUEUE] = p->queue;
        phases[PHASE_COMPILE] = p->compile;
        phases[PHASE_DEVICE] = p->device;
        phases[PHASE_ENCODE] = now - job->began - p->plan - p->queue - p->compile - p->device;
    }
    Server *server = call->server;
    int route =
        exchange->route ? (int)(exchange->route - server->services.routes) : server->route_count;
    metrics_count(server->metrics,
                  &(Outcome){route, exchange->status, call->scope.error.code, now - call->began,
                             job && job->complete ? phases : NULL});
    if (exchange->route && exchange->route->runs && exchange->model)
        statistics_count(&server->statistics, exchange->model->name, exchange->model->version,
                         exchange->status, now - call->began);
    if (call->scope.error.code || server->access_log)
        log_call(call, now - call->began);
}
