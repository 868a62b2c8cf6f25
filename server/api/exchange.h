/* One request and its reply, as the routes see them. Routes know nothing of the HTTP library. */
#pragma once

#include "engine/engine.h"
#include "server/api/body.h"
#include "server/monitor/statistics.h"
#include "server/store/store.h"

typedef struct Exchange Exchange;

/* A step writes the reply, or fails the scope, or leaves work for another thread and a next step.
 * A route's first step may be given up at any allocation and taken again on another thread, so it
 * leaves all changes to a chore. */
typedef void Step(Exchange *exchange);

typedef enum { PROTOCOL_OWN, PROTOCOL_TF_SERVING, PROTOCOL_OIP, PROTOCOL_UM_BRIDGE } Protocol;

typedef struct {
    const char *method;
    /* "{model}" matches a name, "{version}" matches "/versions/N" or nothing, and "{rest}" matches
     * all that is left. */
    const char *pattern;
    Step *start;
    Protocol protocol;
    bool open;      /* needs no key */
    bool readiness; /* gets 503 while the server stops */
    bool writes;    /* gets 403 from a read-only server */
} Route;

extern const Route ROUTES[];
extern const int ROUTE_COUNT;

typedef struct {
    const char *name, *value;
} Header;

struct Exchange {
    Scope *scope;
    Engine *engine;
    Store *store;
    Statistics *statistics;
    BodyLimits *bodies;
    struct Server *server; /* for /metrics alone */

    const Route *route;
    Protocol protocol; /* decides the form of errors, even without a route */
    const char *model_name;
    long model_version; /* -1 for the latest */
    const char *rest;   /* what "{rest}" matched, or NULL */
    const char *body;   /* followed by SCANNER_PADDING NUL bytes */
    size_t body_length;
    LIST(Header) request_headers;

    int status; /* 200 unless a step sets it */
    Text reply;
    const char *content_type; /* NULL for JSON */
    LIST(Header) headers;     /* an error drops these and the content type */

    Job *job;            /* for a worker */
    Step *chore;         /* for the store's thread */
    Step *next;          /* once either has succeeded */
    const char *awaited; /* the model that it has waited for */
    void *state;         /* the route's own, from one step to the next */
    Step *answered;      /* once the reply or the error is written; it must not fail */
};

/* Sets the protocol. Returns whether there is a route, and then sets it and the model's name and
 * version. */
bool route_find(Exchange *exchange, const char *method, const char *url);
/* Says why there is none. On a wrong method, sets *allowed. */
_Noreturn void route_refuse(Exchange *exchange, const char *method, const char *url,
                            const char **allowed);
/* Replaces the reply and its status with the scope's error. */
void error_reply(Exchange *exchange);
const char *error_name(ErrorCode code);

/* A header of the request, or NULL. */
const char *exchange_header(const Exchange *exchange, const char *name);
/* Undoes what the route's first step has done, and makes that the next. */
void exchange_restart(Exchange *exchange);
/* Runs a request and then calls `finish`, with exchange->job->reply filled in. */
void exchange_run(Exchange *exchange, const Request *request, Step *finish);
/* Runs the body as that of /v1/run, on a model unless that is NULL. It needs no store. */
void exchange_run_body(Exchange *exchange, const Model *model);
/* A ready model, held by the exchange's scope. If it returns NULL, return at once: the route will
 * start again when the model has loaded. */
const ModelStatus *exchange_model(Exchange *exchange, const char *name, long version);
/* The same for the model in the URL. */
const ModelStatus *exchange_named_model(Exchange *exchange);
/* Whether the URL names this version, as one without a version names them all. */
bool exchange_names_version(const Exchange *exchange, const ModelStatus *status);

Step route_run, route_health, route_ready, route_ops, route_devices, route_playground,
    route_openapi, route_metrics;
Step route_model_run, route_model_put, route_model_delete, route_model_graph, route_models;
Step tf_status, tf_metadata, tf_predict, tf_refuse_examples, tf_refuse_label;
Step oip_live, oip_ready, oip_server, oip_model_ready, oip_metadata, oip_config, oip_infer;
Step oip_index, oip_load, oip_unload, oip_statistics;
Step um_info, um_model_info, um_input_sizes, um_output_sizes, um_refuse_shared_memory;
Step um_evaluate, um_gradient, um_apply_jacobian, um_apply_hessian;
