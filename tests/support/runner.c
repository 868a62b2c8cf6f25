#include "tests/support/runner.h"

#include "server/request_read.h"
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

Engine *use_engine(Variant variant)
{
    stop_engine(NULL);
    EngineConfig config = engine_defaults();
    config.device = variant == NATIVE ? "cpu" : "gl";
    config.workers = 1;
    config.minimum_limits = variant == MINIMUM_LIMITS;
    config.shared_tiles = variant == SHARED_TILES;
    config.unfused = variant == UNFUSED;
    config.distant = variant == DISTANT;
    Error error;
    engine = engine_start(&config, &error);
    ck_assert_msg(engine, "%s", error.message);
    current = variant;
    scope_defer(test_scope, stop_engine, NULL);
    return engine;
}

const char *engine_label(void)
{
    static const char *const labels[] = {"default",      "native",  "minimum limits",
                                         "shared tiles", "unfused", "distant"};
    return labels[current];
}

DeviceStatus device_status(void)
{
    DeviceStatus status;
    ck_assert(engine_device(engine, 0, &status));
    return status;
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

Job *prepare_job(Model *model, const char *json)
{
    Exchange exchange = {test_scope, engine, .body = requote(json), .body_length = strlen(json)};
    return engine_prepare(engine, test_scope, request_read(&exchange, model, false));
}

static sem_t finished, queued;

static void report(Job *job)
{
    (void)job;
    sem_post(&finished);
}

static void hold_worker(Job *job)
{
    report(job);
    sem_wait(&queued);
}

static void submit(Job *job, void (*done)(Job *))
{
    job->done = done;
    engine_submit(engine, job);
}

void run_together(Job *const *jobs, int count)
{
    sem_init(&finished, 0, 0);
    sem_init(&queued, 0, 0);
    if (count > 1) {
        submit(prepare_job(NULL, "{'inputs': {'x': 1}, 'outputs': ['x']}"), hold_worker);
        sem_wait(&finished);
    }
    for (int i = 0; i < count; i++)
        submit(jobs[i], report);
    sem_post(&queued);
    for (int i = 0; i < count; i++)
        sem_wait(&finished);
}

typedef struct {
    const char *json;
    Job *job;
} Attempt;

static void prepare(void *argument)
{
    Attempt *attempt = argument;
    attempt->job = prepare_job(NULL, attempt->json);
}

const Reply *try_request(const char *json)
{
    Attempt attempt = {json};
    test_scope->error = (Error){0};
    if (!scope_try(test_scope, prepare, &attempt))
        return NULL;
    Job *job = attempt.job;
    if (!job->complete)
        run_together(&job, 1);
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
