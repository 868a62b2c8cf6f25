/* One request and its reply, as the routes see them. Routes know nothing of the HTTP library. */
#pragma once

#include "engine/engine.h"
#include "server/store.h"

typedef struct Exchange Exchange;

/* A step writes the reply, or fails the scope, or leaves work for another thread and a next step.
 */
typedef void Step(Exchange *exchange);

typedef struct {
    const char *method;
    /* "{model}" matches a name, and "{version}" matches "/versions/N" or nothing. */
    const char *pattern;
    Step *start;
    bool open; /* needs no key */
} Route;

struct Exchange {
    Scope *scope;
    Engine *engine;
    Store *store;
    const Route *route;
    const char *model_name;
    long model_version; /* -1 for the latest */
    const char *body;   /* followed by SCANNER_PADDING NUL bytes */
    size_t body_length;

    int status; /* 200 unless a step sets it */
    Text reply;

    Job *job;            /* for a worker */
    Step *chore;         /* for the store's thread */
    Step *next;          /* once either has succeeded */
    const char *awaited; /* the model that it has waited for */
};

/* Sets the route and the model's name and version, or fails. On a wrong method, sets *allowed. */
void route_find(Exchange *exchange, const char *method, const char *url, const char **allowed);
/* Writes the error's body and returns its HTTP status. */
int error_reply(Text *json, const Error *error);

/* Runs a request and then calls `finish`, with exchange->job->reply filled in. */
void exchange_run(Exchange *exchange, const Request *request, Step *finish);
/* A ready model, held by the exchange's scope. If it returns NULL, return at once: the route will
 * start again when the model has loaded. */
const ModelStatus *exchange_model(Exchange *exchange, const char *name, long version);

Step route_run, route_health, route_ready, route_ops, route_devices;
Step route_model_run, route_model_put, route_model_delete, route_model_graph, route_models;
