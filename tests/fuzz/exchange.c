/* Takes a request through its route, as the HTTP server would. An input is a method and a path,
 * header lines, an empty line and the body. Whatever it holds, the reply is JSON and no 500. */
#include "engine/base/scanner.h"
#include "server/api/compression.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutate.h"

#include <semaphore.h>
#include <stdio.h>
#include <string.h>

/* The only model that an input may change. */
#define SCRATCH "/v1/models/scratch"

static const struct {
    const char *path, *body;
} MODELS[] = {
    {"/v1/models/linear",
     "{\"inputs\": {\"x\": {\"shape\": [-1, 2]}, \"w\": [[1, 2], [3, 4]], \"b\": [10, 20]},"
     "\"nodes\": [{\"name\": \"p\", \"op\": \"MatMul\", \"inputs\": [\"x\", \"w\"]},"
     "{\"name\": \"y\", \"op\": \"Add\", \"inputs\": [\"p\", \"b\"]}], \"labels\": [\"left\"]}"},
    {"/v1/models/mixed",
     "{\"inputs\": {\"a\": {\"shape\": [-1]}, \"n\": {\"dtype\": \"int32\", \"shape\": [-1, 2]},"
     "\"t\": {\"dtype\": \"bool\", \"shape\": [-1]}},"
     "\"nodes\": [{\"name\": \"y\", \"op\": \"Square\", \"inputs\": [\"a\"]}],"
     "\"outputs\": [\"y\", \"n\", \"t\"]}"},
    {"/v1/models/open", "{\"inputs\": {\"x\": {\"shape\": [-1, -1, -1]}}, \"outputs\": [\"x\"]}"},
    {"/v1/models/unique",
     "{\"inputs\": {\"x\": {\"shape\": [3]}},"
     "\"nodes\": [{\"name\": \"y\", \"op\": \"Unique\", \"inputs\": [\"x\"]}]}"},
};

typedef struct {
    Exchange exchange;
    const char *method, *url;
    Step *step;
    HostTask chore;
    sem_t chore_done;
} Call;

static void take_step(void *argument)
{
    Call *call = argument;
    call->step(&call->exchange);
}

static void advance(Call *call, Step **slot)
{
    call->step = *slot;
    *slot = NULL;
    if (!call->exchange.scope->error.code)
        scope_try(call->exchange.scope, take_step, call);
}

static void do_chore(HostTask *chore)
{
    Call *call = (Call *)((char *)chore - offsetof(Call, chore));
    advance(call, &call->exchange.chore);
    sem_post(&call->chore_done);
}

static void start(Exchange *exchange)
{
    const Call *call = (Call *)exchange;
    if (!route_find(exchange, call->method, call->url))
        route_refuse(exchange, call->method, call->url, &(const char *){NULL});
    compression_inflate_body(exchange);
    exchange->route->start(exchange);
}

static void finish_job(Exchange *exchange)
{
    fuzz_finish(exchange->engine, exchange->scope, exchange->job);
}

static void answer(Call *call)
{
    Exchange *exchange = &call->exchange;
    sem_init(&call->chore_done, 0, 0);
    call->chore.perform = do_chore;
    for (exchange->next = start; exchange->next;) {
        advance(call, &exchange->next);
        if (exchange->chore) {
            queue_offer(store_queue(exchange->store), &call->chore.ticket);
            while (sem_wait(&call->chore_done)) /* libFuzzer's timer interrupts it */
                ;
        } else if (exchange->next) {
            advance(call, &(Step *){finish_job});
        }
    }
    if (exchange->scope->error.code)
        error_reply(exchange);
    if (exchange->answered)
        exchange->answered(exchange);
}

static Call call_on(const Exchange *server, Scope *scope, const char *method, const char *url)
{
    Call call = {*server, method, url};
    call.exchange.scope = call.exchange.reply.scope = scope;
    return call;
}

static int request(const Exchange *server, Scope *scope, const char *method, const char *url,
                   const char *body)
{
    scope->error = (Error){0};
    Call call = call_on(server, scope, method, url);
    size_t length = call.exchange.body_length = strlen(body);
    call.exchange.body = memcpy(scope_alloc(scope, length + SCANNER_PADDING), body, length);
    answer(&call);
    return call.exchange.status;
}

/* What every exchange starts from. */
static const Exchange *server_for(Scope *scope, size_t choice)
{
    static Statistics statistics;
    static BodyLimits bodies = {1 << 20, 1 << 20};
    static struct {
        Exchange exchange;
        char folder[64];
    } servers[FUZZ_ENGINES];
    size_t i = choice % FUZZ_ENGINES;
    Exchange *server = &servers[i].exchange;
    if (server->store)
        return server;
    if (!statistics.tallies)
        statistics_init(&statistics, 100);
    snprintf(servers[i].folder, sizeof servers[i].folder, "%s/%zu", fuzz_folder(), i);
    *server = (Exchange){
        .engine = fuzz_engine(i),
        .store = store_start(fuzz_engine(i), servers[i].folder, (StoreLimits){100, 1 << 30}),
        .statistics = &statistics,
        .bodies = &bodies,
        .status = 200};
    for (int k = 0; k < COUNT_OF(MODELS); k++)
        if (request(server, scope, "PUT", MODELS[k].path, MODELS[k].body) != 201)
            fuzz_fail("cannot store %s: %s", MODELS[k].path, scope->error.message);
    return server;
}

static Call read_call(const Exchange *server, const Trial *trial)
{
    const char *gap = strstr(trial->bytes, "\n\n"), *end = trial->bytes + trial->length;
    char *head =
        scope_printf(trial->scope, "%.*s", gap ? (int)(gap - trial->bytes) : 0, trial->bytes);
    char *url = strsep(&head, "\n");
    const char *method = strsep(&url, " ");
    Call call = call_on(server, trial->scope, method, url ? url : "");
    for (char *value; (value = strsep(&head, "\n"));) {
        const char *name = strsep(&value, ":");
        PUSH(trial->scope, call.exchange.request_headers,
             (Header){name, value ? value + strspn(value, " ") : ""});
    }
    call.exchange.body = gap ? gap + 2 : end;
    call.exchange.body_length = (size_t)(end - call.exchange.body);

    /* So that binary tensors outlive a change to the JSON before them. */
    size_t json = json_prefix_length(call.exchange.body, call.exchange.body_length);
    if (json < call.exchange.body_length && !call.exchange.request_headers.count)
        PUSH(trial->scope, call.exchange.request_headers,
             (Header){"Inference-Header-Content-Length", scope_printf(trial->scope, "%zu", json)});
    return call;
}

static void fuzz_protocol(const Trial *trial, Protocol protocol)
{
    Scope *scope = trial->scope;
    const Exchange *server = server_for(scope, protocol == PROTOCOL_OWN ? trial->length : 0);
    Call call = read_call(server, trial);
    Exchange *exchange = &call.exchange;
    route_find(exchange, call.method, call.url);
    bool changes = !strcmp(call.method, "PUT") || !strcmp(call.method, "DELETE");
    bool needs_server = exchange->route && exchange->route->start == route_metrics;
    if (exchange->protocol != protocol || needs_server ||
        (changes && strcmp(call.url, SCRATCH) != 0))
        return;
    answer(&call);
    if (exchange->status == 500 || exchange->status == 503)
        fuzz_fail("the status is %d: %s", exchange->status, scope->error.message);
    if (!exchange->content_type && !exchange->headers.count)
        fuzz_require_json(exchange->reply.bytes, exchange->reply.length);

    /* The next input finds the models as this one did. */
    if (exchange->status == 201)
        request(server, scope, "DELETE", SCRATCH, "");
    if (exchange->status == 200 && exchange->route->start == oip_unload)
        request(server, scope, "POST",
                scope_printf(scope, "/v2/repository/models/%s/load", exchange->model_name), "");
}

void fuzz_request(const Trial *trial)
{
    fuzz_protocol(trial, PROTOCOL_OWN);
}

void fuzz_tf_serving(const Trial *trial)
{
    fuzz_protocol(trial, PROTOCOL_TF_SERVING);
}

void fuzz_open_inference(const Trial *trial)
{
    fuzz_protocol(trial, PROTOCOL_OIP);
}

void fuzz_um_bridge(const Trial *trial)
{
    fuzz_protocol(trial, PROTOCOL_UM_BRIDGE);
}
