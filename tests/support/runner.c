#include "tests/support/runner.h"

#include "server/exchange.h"
#include "tests/support/test.h"

#include <semaphore.h>

static Engine *engine;
static Variant current;

static void stop_engine(void *unused)
{
    (void)unused;
    if (engine)
        engine_stop(engine);
    engine = NULL;
}

void use_engine(Variant variant)
{
    stop_engine(NULL);
    EngineConfig config = engine_defaults();
    config.device = "gl";
    config.workers = 1;
    config.minimum_limits = variant == MINIMUM_LIMITS;
    config.shared_tiles = variant == SHARED_TILES;
    config.unfused = variant == UNFUSED;
    Error error;
    engine = engine_start(&config, &error);
    ck_assert_msg(engine, "%s", error.message);
    current = variant;
    scope_defer(test_scope, stop_engine, NULL);
}

const char *engine_label(void)
{
    static const char *const labels[] = {"default", "minimum limits", "shared tiles", "unfused"};
    return labels[current];
}

Draft draft_create(void)
{
    return (Draft){{test_scope}, {test_scope}};
}

void draft_input(Draft *draft, const char *name, Tensor tensor)
{
    text_printf(&draft->inputs, "%s'%s': %s", draft->inputs.length ? ", " : "", name,
                tensor_json(&tensor, tensor_words(&tensor) > 100));
}

void draft_node(Draft *draft, const char *name, const char *op, const char *inputs,
                const char *attrs)
{
    text_printf(&draft->nodes, "%s{'name': '%s', 'op': '%s', 'inputs': [%s], 'attrs': {%s}}",
                draft->nodes.length ? ", " : "", name, op, inputs, attrs ? attrs : "");
}

const char *draft_json(Draft *draft, const char *fields)
{
    return FORMAT("{'inputs': {%s}, 'nodes': [%s], %s}", text_string(&draft->inputs),
                  text_string(&draft->nodes), fields);
}

static void prepare(void *exchange)
{
    route_run(exchange);
}

static void wake(Job *job)
{
    sem_post(job->owner);
}

const Reply *try_request(const char *json)
{
    Exchange exchange = {test_scope, engine, .body = requote(json), .body_length = strlen(json),
                         .reply = {test_scope}};
    test_scope->error = (Error){0};
    if (!scope_try(test_scope, prepare, &exchange))
        return NULL;
    Job *job = exchange.job;
    job->done = wake;
    job->owner = NEW(test_scope, sem_t, 1);
    sem_init(job->owner, 0, 0);
    engine_submit(engine, job);
    sem_wait(job->owner);
    test_scope->error = job->error;
    return job->error.code ? NULL : &job->reply;
}

const Result *run_request(const char *json)
{
    const Reply *reply = try_request(json);
    ck_assert_msg(reply, "%s, at \"%s\" of %.1000s", test_scope->error.message,
                  test_scope->error.path, json);
    return reply->results;
}
