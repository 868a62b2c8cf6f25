#include "tests/support/runner.h"

#include "server/api/request_read.h"
#include "server/codec/pictures.h"
#include "tests/support/test.h"

#include <math.h>
#include <semaphore.h>
#include <stdlib.h>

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
    config.device = variant == NATIVE || variant == CAREFUL || variant >= ANY_SIZE_NATIVE ? "cpu"
                    : variant == GPU_AND_CPU                                              ? "auto"
                                                                                          : "gl";
    const char *way = variant < ANY_SIZE_GLES ? getenv("WAY") : NULL;
    bool interprets = variant == ANY_SIZE_INTERPRETER ||
                      (way && !strcmp(way, "interpreted") && !strcmp(config.device, "cpu"));
    config.compile = variant == INTERPRETER ? COMPILE_NEVER
                     : interprets           ? COMPILE_AUTO
                                            : COMPILE_WAIT;
    config.max_kernels = interprets ? 0 : config.max_kernels;
    config.specialise_after = variant >= ANY_SIZE_GLES || way ? INFINITY : 0;
    config.workers = 1;
    config.minimum_limits = variant == MINIMUM_LIMITS;
    config.shared_tiles = variant == SHARED_TILES;
    config.unfused = variant == UNFUSED;
    config.discrete = variant == DISCRETE || variant == GPU_AND_CPU;
    Error error;
    engine = engine_start(&config, &error);
    ck_assert_msg(engine, "%s", error.message);
    current = variant;
    scope_defer(test_scope, stop_engine, NULL);
    return engine;
}

bool has_exact_sizes(void)
{
    return current < ANY_SIZE_GLES && !getenv("WAY");
}

const char *engine_label(void)
{
    static const char *const labels[] = {"default",
                                         "native",
                                         "minimum limits",
                                         "shared tiles",
                                         "careful",
                                         "unfused",
                                         "discrete",
                                         "GPU and cpu",
                                         "any size",
                                         "native, any size",
                                         "interpreted, any size",
                                         "interpreted"};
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

static Job *prepare_in(Scope *scope, Model *model, const char *json)
{
    Exchange exchange = {scope, .body = requote(json), .body_length = strlen(json)};
    Request *request = request_read(&exchange, model, false);
    request_decode_pictures(scope, request);
    request->careful = current == CAREFUL;
    return engine_prepare(engine, scope, request);
}

Job *prepare_job(Model *model, const char *json)
{
    return prepare_in(test_scope, model, json);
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
    engine_submit(job);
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
    Scope scope;
    const char *json;
    Job *job;
} Attempt;

static void prepare(void *argument)
{
    Attempt *attempt = argument;
    attempt->job = prepare_in(&attempt->scope, NULL, attempt->json);
}

static const Reply *copy_reply(const Reply *reply)
{
    Reply *copy = scope_copy(test_scope, reply, sizeof *reply);
    copy->profile = NULL;
    copy->results = NEW(test_scope, Result, reply->result_count);
    for (int i = 0; i < reply->result_count; i++) {
        Result result = reply->results[i];
        result.name = FORMAT("%s", result.name);
        if (result.tensor.data)
            result.tensor.data = scope_copy(test_scope, result.tensor.data,
                                            tensor_words(&result.tensor) * sizeof(Word));
        copy->results[i] = result;
    }
    return copy;
}

/* Until its scope is freed, a job counts as keeping a core busy, and needs its engine. */
const Reply *try_request(const char *json)
{
    Attempt attempt = {.json = json};
    bool prepared = scope_try(&attempt.scope, prepare, &attempt);
    if (prepared && !attempt.job->complete)
        run_together(&attempt.job, 1);
    test_scope->error = prepared ? attempt.job->error : attempt.scope.error;
    const Reply *reply =
        prepared && !attempt.job->error.code ? copy_reply(&attempt.job->reply) : NULL;
    scope_free(&attempt.scope);
    return reply;
}

const Result *run_request(const char *json)
{
    const Reply *reply = try_request(json);
    ck_assert_msg(reply, "%s, at \"%s\" of %.1000s", test_scope->error.message,
                  test_scope->error.path, json);
    return reply->results;
}
