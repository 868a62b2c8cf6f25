/* One request and its reply, as the routes see them. Routes know nothing of the HTTP library.
 *
 * A route is a chain of steps, and each step runs once. It writes the reply, or fails the scope, or
 * ends by naming the next step and what that needs. From what is known by then, the exchange either
 * takes the next step at once or passes to another thread:
 *
 *     the host pool   slow work: a large body or reply, an image, a graph that has no plan yet
 *     the store       loading or changing a model
 *     a worker        a job, unless it is tiny and its kernels are loaded */
#pragma once

#include "engine/engine.h"
#include "server/api/body.h"
#include "server/monitor/statistics.h"
#include "server/store/store.h"

typedef struct Exchange Exchange;
typedef void Step(Exchange *exchange);

typedef enum { PROTOCOL_OWN, PROTOCOL_TF_SERVING, PROTOCOL_OIP, PROTOCOL_UM_BRIDGE } Protocol;

/* What a caller's key allows, from the most to the least. */
typedef enum {
    ROLE_FULL,    /* the main key, or any caller of a server without one */
    ROLE_EXPLAIN, /* the predicting key, with --predict-explain */
    ROLE_PREDICT,
    ROLE_NONE,
} Role;

typedef struct {
    const char *method;
    /* "{model}" and "{label}" match a name, and "{number}" a version's. "{version}" matches
     * "/versions/N", "/labels/L" or nothing. "{file}" matches a file's name up to the rest of the
     * pattern, and "{rest}" matches all that is left. */
    const char *pattern;
    Step *start;
    Protocol protocol;
    Role open_to;     /* the least that may call it, which unless a row says so is ROLE_FULL */
    bool needs_model; /* it starts once the model in the URL is in exchange->model */
    bool runs;        /* a model, in whose figures it counts */
    bool readiness;   /* gets 503 while the server stops */
    bool writes;      /* gets 403 from a read-only server */
    bool asks;        /* whether a model is there, and its clients take a 400 for "no" */
    bool spools;      /* its body is a model, which goes to disk as it arrives */
} Route;

/* A model as a request names it. With neither a version nor a label, it is the latest. */
typedef struct {
    const char *name;
    long version; /* or NO_VERSION */
    const char *label;
} ModelName;

typedef struct {
    const char *name, *value;
} Header;

/* What all of a server's exchanges share. */
typedef struct {
    Engine *engine;
    Store *store;
    HostPool *host_pool;
    HostPool *planners; /* which give way, so that new graphs cost known ones little */
    Statistics *statistics;
    BodyLimits *bodies;
    const Route *routes;   /* the last has no pattern */
    struct Server *server; /* for /metrics alone */
} Services;

struct Exchange {
    Scope *scope;
    const Services *services;
    Deadline deadline;

    const Route *route;
    Protocol protocol; /* decides the form of errors, even without a route */
    Role role;
    ModelName named;  /* in the URL */
    const char *rest; /* what "{rest}" matched, or NULL */
    const char *body; /* followed by SCANNER_PADDING NUL bytes, unless it was spooled */
    size_t body_length;
    LIST(Header) request_headers;
    LIST(Header) arguments; /* of the query string, decoded */

    int status; /* 200 unless a step sets it */
    Text reply;
    const char *content_type; /* NULL for JSON */
    LIST(Header) headers;     /* an error drops these and the content type */

    const ModelStatus *model; /* ready, and held by the scope */
    Job *job;
    void *state;    /* the route's own, from one step to the next */
    Step *answered; /* once the reply or the error is written; it must not fail */

    /* For exchange.c, and for whoever drives the exchange: */
    Step *next;
    enum {
        WAIT_FOR_NOTHING,
        WAIT_FOR_HOST,
        WAIT_FOR_PLANNER,
        WAIT_FOR_STORE,
        WAIT_FOR_WORKER
    } wait;
    bool may_be_slow; /* no other request waits for the current thread */
    int connections;  /* that were open when the request came */
    HostTask task;
    const char *store_name;
    struct {
        ModelName name;
        Step *then;
    } model_wanted;
    struct {
        const Request *request;
        Step *then, *finish;
        bool began; /* the engine has the request */
    } planning;
    /* Called on another thread, which then leaves the exchange alone. */
    void (*resume)(Exchange *exchange);
};

/* For the driver. */

/* Takes the next step, unless that needs another thread. Returns whether the exchange has its reply
 * or its error. If not, hand it over. */
bool exchange_advance(Exchange *exchange);
/* Passes the exchange from thread to thread, until one calls `resume`. Then advance it again. */
void exchange_hand_over(Exchange *exchange);

/* For steps. Each of these names the next step, so a step calls at most one, and does so last. */

void exchange_then_slowly(Exchange *exchange, Step *step);
/* The step reads or writes about so many bytes of JSON. */
void exchange_then(Exchange *exchange, size_t bytes, Step *step);
/* The step is a task of the store for this name. */
void exchange_then_in_store(Exchange *exchange, const char *name, Step *step);
/* The step finds the model in exchange->model. One that is unknown is looked for on the disk. */
void exchange_with_model(Exchange *exchange, ModelName name, Step *step);
/* The step finds exchange->job prepared, and complete only if that took no worker. */
void exchange_plan(Exchange *exchange, const Request *request, Step *step);
/* Decodes any pictures first. The step finds exchange->job->reply filled in. */
void exchange_run(Exchange *exchange, const Request *request, Step *finish);

/* As store_list(), but only ROLE_FULL is told why a model did not load. */
ModelStatusList exchange_list_models(const Exchange *exchange, const char *name);
/* A ready model, held by the scope. It fails if there is none now. */
const ModelStatus *exchange_require_model(Exchange *exchange, ModelName name);
/* Fails, and names the part that does not exist: the model, its version or its label. */
_Noreturn void exchange_refuse_unknown(Exchange *exchange, ModelName name);
/* A header of the request, or NULL. */
const char *exchange_header(const Exchange *exchange, const char *name);
/* Whether the URL names this version, as one without a version or a label names them all. */
bool exchange_names_version(const Exchange *exchange, const ModelStatus *status);
