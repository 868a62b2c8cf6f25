/* One request on its way through the engine. */
#include "engine/state.h"

typedef struct {
    Job job;
    Task task;
    Scope *scope;
    Run run;
} Execution;

static void check_cost(Scope *scope, const EngineConfig *config, const Reply *reply)
{
    size_t returned = 0;
    for (int i = 0; i < reply->result_count; i++)
        returned += tensor_words(&reply->results[i].tensor) * sizeof(Word);
    size_t bytes = MAX(reply->bytes, returned);
    if (bytes > (size_t)config->max_memory)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "the request needs %zu MiB, and the limit (--max-memory) is %lld MiB",
                   bytes >> 20, (long long)(config->max_memory >> 20));
    if (reply->flops > config->max_flops)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "the request needs about %.3g operations, and the limit (--max-flops) is %.3g",
                   reply->flops, config->max_flops);
}

static void bind_tensors(Execution *execution, const Plan *plan, const Request *request)
{
    Scope *scope = execution->scope;
    const Word **inputs = NEW(scope, const Word *, plan->feeds.count);
    for (int i = 0; i < plan->feeds.count; i++) {
        Feed feed = plan->feeds.at[i];
        const Input *input = &request->inputs[feed.input];
        inputs[i] = feed.dtype == input->tensor.dtype ? input->tensor.data
                                                      : input->reread(scope, input, feed.dtype);
    }
    Reply *reply = &execution->job.reply;
    reply->results =
        scope_copy(scope, reply->results, (size_t)reply->result_count * sizeof(Result));
    Word **results = NEW(scope, Word *, reply->result_count);
    for (int i = 0; i < reply->result_count; i++)
        results[i] = reply->results[i].tensor.data =
            scope_reserve(scope, plan->program.results.at[i].bytes);
    execution->run = (Run){.program = &plan->program, .inputs = inputs, .results = results};
}

Job *engine_prepare(Engine *engine, Scope *scope, const Request *request)
{
    const Plan *plan = plan_cache_get(&engine->plans, scope, request);
    Execution *execution = NEW(scope, Execution, 1);
    execution->scope = scope;
    execution->job.reply = plan->reply;
    if (!plan->reply.dry_run) {
        check_cost(scope, &engine->config, &plan->reply);
        bind_tensors(execution, plan, request);
    }
    return &execution->job;
}

static void perform(Task *task, Worker *worker)
{
    Execution *execution = (Execution *)((char *)task - offsetof(Execution, task));
    if (!worker_run(worker, &execution->run))
        execution->job.error = execution->run.error;
    execution->job.done(&execution->job);
}

void engine_submit(Engine *engine, Job *job)
{
    Execution *execution = (Execution *)job;
    execution->task.perform = perform;
    pool_submit(&engine->pool, &execution->task);
}
