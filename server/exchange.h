/* One request and its reply, as the routes see them. Routes know nothing of the HTTP library. */
#pragma once

#include "engine/engine.h"

typedef struct Exchange {
    Scope *scope;
    Engine *engine;
    const char *body; /* followed by SCANNER_PADDING NUL bytes */
    size_t body_length;
    Text reply;
    /* A route that needs the device sets these. Once the job has succeeded, `finish` replies. */
    Job *job;
    void (*finish)(struct Exchange *exchange);
} Exchange;

/* A route writes a JSON reply, or leaves a job, or fails the scope. */
typedef void Route(Exchange *exchange);

Route route_run, route_health, route_ready, route_ops, route_devices;

/* Fails the scope if there is no such route. On a wrong method, sets *allowed. */
Route *route_find(Scope *scope, const char *method, const char *url, const char **allowed);

/* Writes the error's body and returns its HTTP status. */
int error_reply(Text *json, const Error *error);
