#include "server/api/exchange.h"

#include "engine/base/system.h"
#include "server/api/restriction.h"
#include "server/codec/pictures.h"

#include <strings.h>

/* An HTTP thread's other connections wait while it takes a step. A mebibyte of JSON takes about a
 * millisecond, and the more connections there are, the less each may have. */
enum {
    MOST_QUICK_BYTES = 1 << 20,
    QUICK_BYTES_FOR_ALL = 32 << 20,
};
enum { BYTES_PER_ELEMENT = 32 }; /* that could be read in the time it takes to write one */

static bool is_slow(const Exchange *exchange, double bytes)
{
    return bytes > MOST_QUICK_BYTES || bytes * exchange->connections > QUICK_BYTES_FOR_ALL;
}

const char *exchange_header(const Exchange *exchange, const char *name)
{
    for (int i = 0; i < exchange->request_headers.count; i++)
        if (!strcasecmp(exchange->request_headers.at[i].name, name))
            return exchange->request_headers.at[i].value;
    return NULL;
}

static void take_step(void *argument)
{
    Exchange *exchange = argument;
    Step *step = exchange->next;
    exchange->next = NULL;
    exchange->wait = WAIT_FOR_NOTHING;
    step(exchange);
}

static bool is_over(const Exchange *exchange)
{
    return exchange->scope->error.code || !exchange->next;
}

bool exchange_advance(Exchange *exchange)
{
    if (!is_over(exchange) && exchange->wait == WAIT_FOR_NOTHING)
        scope_try(exchange->scope, take_step, exchange);
    return is_over(exchange);
}

static Exchange *exchange_of(void *task)
{
    return (Exchange *)((char *)task - offsetof(Exchange, task));
}

static void refuse(Ticket *ticket, const Error *why)
{
    Exchange *exchange = exchange_of(ticket);
    exchange->scope->error = *why;
    exchange->resume(exchange);
}

static void work_on_host(HostTask *task)
{
    Exchange *exchange = exchange_of(task);
    exchange->may_be_slow = true;
    if (deadline_holds(&exchange->deadline, system_seconds(), &exchange->scope->error))
        scope_try(exchange->scope, take_step, exchange);
    exchange->may_be_slow = false;
    exchange_hand_over(exchange);
}

/* The wait for a model to load does not count against the request's deadline. */
static void work_in_store(HostTask *task)
{
    Exchange *exchange = exchange_of(task);
    scope_try(exchange->scope, take_step, exchange);
    exchange->deadline.began = system_seconds();
    exchange_hand_over(exchange);
}

/* An empty tensor takes brackets for its other axes. */
static bool has_slow_reply(const Exchange *exchange)
{
    const Reply *reply = &exchange->job->reply;
    enum { ELEMENTS_PER_ENTRY = 8 }; /* that take as long as a result's name and shape */
    double elements =
        ELEMENTS_PER_ENTRY * (reply->result_count + (reply->profile ? reply->kernels : 0));
    for (int i = 0; i < reply->result_count && !reply->dry_run; i++) {
        const Shape *shape = &reply->results[i].tensor.shape;
        double count = 1;
        for (int axis = 0; axis < shape->rank; axis++)
            count *= MAX(shape->dim[axis], 1);
        elements += count;
    }
    return is_slow(exchange, BYTES_PER_ELEMENT * elements);
}

static void job_done(Job *job)
{
    Exchange *exchange = job->owner;
    exchange->scope->error = job->error;
    exchange->wait = !job->error.code && !exchange->may_be_slow && has_slow_reply(exchange)
                         ? WAIT_FOR_HOST
                         : WAIT_FOR_NOTHING;
    exchange_hand_over(exchange);
}

void exchange_hand_over(Exchange *exchange)
{
    const Services *services = exchange->services;
    switch (is_over(exchange) ? WAIT_FOR_NOTHING : exchange->wait) {
    case WAIT_FOR_NOTHING:
        exchange->resume(exchange);
        break;
    case WAIT_FOR_HOST:
    case WAIT_FOR_PLANNER:
        /* Results that have been computed are not thrown away for want of room in the queue. */
        exchange->task =
            (HostTask){{exchange->job ? NULL : refuse, NULL, &exchange->deadline}, work_on_host};
        host_pool_submit(exchange->wait == WAIT_FOR_HOST ? services->host_pool : services->planners,
                         &exchange->task);
        break;
    case WAIT_FOR_STORE:
        exchange->task = (HostTask){{refuse, NULL, &exchange->deadline}, work_in_store};
        store_submit(services->store, exchange->store_name, &exchange->task);
        break;
    case WAIT_FOR_WORKER:
        exchange->job->done = job_done;
        exchange->job->owner = exchange;
        engine_submit(exchange->job);
        break;
    }
}

static void continue_with(Exchange *exchange, bool slow, Step *step)
{
    if (!slow || exchange->may_be_slow) {
        step(exchange);
        return;
    }
    exchange->next = step;
    exchange->wait = WAIT_FOR_HOST;
}

void exchange_then_slowly(Exchange *exchange, Step *step)
{
    continue_with(exchange, true, step);
}

void exchange_then(Exchange *exchange, size_t bytes, Step *step)
{
    continue_with(exchange, is_slow(exchange, (double)bytes), step);
}

void exchange_then_in_store(Exchange *exchange, const char *name, Step *step)
{
    exchange->store_name = name;
    exchange->next = step;
    exchange->wait = WAIT_FOR_STORE;
}

static void make_plan(Exchange *exchange)
{
    exchange->job =
        engine_prepare(exchange->services->engine, exchange->scope, exchange->planning.request);
    exchange->planning.then(exchange);
}

void exchange_plan(Exchange *exchange, const Request *request, Step *step)
{
    if (exchange->role != ROLE_FULL)
        restriction_check(exchange->scope, request, exchange->role == ROLE_EXPLAIN);
    exchange->planning.request = request;
    exchange->planning.then = step;
    exchange->planning.began = true;
    exchange->job = engine_prepare_cached(exchange->services->engine, exchange->scope, request);
    if (exchange->job || exchange->may_be_slow) {
        (exchange->job ? step : make_plan)(exchange);
        return;
    }
    exchange->next = make_plan;
    exchange->wait = WAIT_FOR_PLANNER;
}

static void run_job(Exchange *exchange)
{
    if (exchange->job->complete) {
        continue_with(exchange, has_slow_reply(exchange), exchange->planning.finish);
        return;
    }
    exchange->next = exchange->planning.finish;
    exchange->wait = WAIT_FOR_WORKER;
}

static void decode_and_plan(Exchange *exchange)
{
    request_decode_pictures(exchange->scope, exchange->planning.request);
    exchange_plan(exchange, exchange->planning.request, run_job);
}

void exchange_run(Exchange *exchange, const Request *request, Step *finish)
{
    exchange->planning.request = request;
    exchange->planning.finish = finish;
    if (request_has_pictures(request))
        exchange_then_slowly(exchange, decode_and_plan);
    else
        exchange_plan(exchange, request, run_job);
}
