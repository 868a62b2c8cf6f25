/* A GPU answers a small request in less time than it takes to wake it. To keep it busy under load:
 *
 * - Waiting requests that share a plan run as one batch, with that plan under vmap.
 * - A worker submits the next batch before it collects the last, so transfers overlap kernels.
 *
 * On the host, a short request spends its time reading the model's weights. So waiting requests for
 * one model run in step, whatever their shapes, and read each weight together.
 *
 * A job is not delayed to fill a batch. If a batch fails, its requests run again one by one, so an
 * error is always a request's own. */
#include "engine/run/batch.h"

#include "engine/base/system.h"
#include "engine/run/specialise.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Each size of batch has shaders to compile, so there are two, for plans in steady use. */
    SMALL_BATCH = 4,
    STEADY_RUNS = 32,
    LARGEST_MEMBER = 1 << 20, /* bytes of inputs and results */
};

typedef struct {
    WorkerTask collection;
    Scope scope;
    Worker *worker;
    Execution *members[LARGEST_BATCH];
    int count, size;
    Run run;
    bool failed;
    double seconds; /* of the worker's time, but for compiling */
} Batch;

static bool batches_well(const Execution *e)
{
    const double busy_alone = 4e9; /* operations that fill a GPU without help */
    const Program *program = &e->plan->program;
    size_t moved = 0;
    for (int i = 0; i < program->uploads.count; i++)
        moved += program->uploads.at[i].span.bytes;
    for (int i = 0; i < program->results.count; i++)
        moved += program->results.at[i].bytes;
    return e->plan->runs >= STEADY_RUNS && !e->plan->unbatchable && moved <= LARGEST_MEMBER &&
           program->flops <= busy_alone &&
           program->bytes * LARGEST_BATCH <= (size_t)e->engine->config.max_memory;
}

/* Rows without a request repeat the first. */
static void stack_inputs(Batch *batch)
{
    Scope *scope = &batch->scope;
    Execution *first = batch->members[0];
    Request request = first->request;
    request.batch_size = batch->size;
    const Plan *plan = plan_cache_get(&first->group->plans, scope, &request, batch->run.deadline);
    const Program *program = batch->run.program = &plan->program;

    require_in(scope,
               !first->group->stand_in ||
                   compile_service_ask(first->group->pool.compiler, program, 1),
               ERR_UNAVAILABLE, "the shaders of this batch are not yet compiled");

    const Word **inputs = NEW(scope, const Word *, plan->feeds.count);
    for (int i = 0; i < program->uploads.count; i++) {
        const Upload *upload = &program->uploads.at[i];
        if (upload->data)
            continue;
        size_t bytes = upload->span.bytes / (size_t)batch->size;
        char *stacked = scope_reserve(scope, upload->span.bytes);
        for (int row = 0; row < batch->size; row++)
            memcpy(stacked + row * bytes,
                   batch->members[row < batch->count ? row : 0]->run.inputs[upload->input], bytes);
        inputs[upload->input] = (const Word *)stacked;
    }
    Word **results = NEW(scope, Word *, program->results.count);
    for (int i = 0; i < program->results.count; i++)
        results[i] = scope_reserve(scope, program->results.at[i].bytes);
    batch->run.inputs = inputs;
    batch->run.results = results;
}

static void submit(void *argument)
{
    Batch *batch = argument;
    batch->run = batch->members[0]->run;
    batch->run.deferred = true;
    batch->run.requests = batch->count;
    Deadline *deadline = &batch->run.deadline;
    for (int i = 1; i < batch->count; i++) {
        deadline->at = MIN(deadline->at, batch->members[i]->deadline.at);
        deadline->abandoned = NULL;
    }
    if (batch->size > 1)
        stack_inputs(batch);
    worker_run(batch->worker, &batch->scope, &batch->run);
}

static void collect(WorkerTask *task, Worker *worker)
{
    Batch *batch = (Batch *)task;
    double start = system_seconds();
    bool ran = !batch->failed && worker_collect(worker, &batch->run);
    double seconds = batch->seconds + system_seconds() - start;
    if (ran)
        execution_note_time(batch->members[0], seconds / batch->count);
    if (ran && batch->size == 1)
        specialise_note_run(batch->members[0]->plan, &batch->run, seconds, true);
    for (int row = 0; row < batch->count; row++) {
        Execution *e = batch->members[row];
        const Program *program = &e->plan->program;
        for (int i = 0; ran && batch->size > 1 && i < program->results.count; i++) {
            size_t bytes = program->results.at[i].bytes;
            memcpy(e->run.results[i], (const char *)batch->run.results[i] + row * bytes, bytes);
        }
        execution_finish(e, worker, ran);
    }
    scope_free(&batch->scope);
    free(batch);
}

static void run_batch(WorkerTask *task, Worker *worker)
{
    Execution *first = execution_of(task);
    Batch *batch = malloc(sizeof *batch);
    if (!batch) {
        worker_settle(worker);
        execution_finish(first, worker, false);
        return;
    }
    *batch = (Batch){{.perform = collect}, .worker = worker, .members = {first}};
    Ticket *others[LARGEST_BATCH - 1];
    int waiting = queue_take_batch(&worker->pool->queue, task->ticket.batch_key, others,
                                   SMALL_BATCH - 2, LARGEST_BATCH - 1);
    for (int i = 0; i < waiting; i++)
        batch->members[1 + i] = execution_of(others[i]);
    batch->count = 1 + waiting;
    batch->size = waiting == 0 ? 1 : batch->count <= SMALL_BATCH ? SMALL_BATCH : LARGEST_BATCH;
    for (int i = 0; i < batch->count; i++)
        execution_leave_queue(batch->members[i]);

    double start = system_seconds();
    batch->failed = !scope_try(&batch->scope, submit, batch);
    batch->seconds = system_seconds() - start - batch->run.compile_seconds;
    if (batch->failed && batch->size > 1 && !error_is_passing(batch->scope.error.code))
        first->plan->unbatchable = true;
    worker_settle(worker);
    worker->unfinished = &batch->collection;
}

typedef struct {
    Scope scope;
    Worker *worker;
    Run runs[MOST_COMPANIONS];
} Companions;

static void run_in_step(void *companions)
{
    Companions *c = companions;
    worker_run(c->worker, &c->scope, c->runs);
}

static void run_with_companions(WorkerTask *task, Worker *worker)
{
    Ticket *tickets[MOST_COMPANIONS] = {&task->ticket};
    int count = 1 + queue_take_batch(&worker->pool->queue, task->ticket.batch_key, tickets + 1, 1,
                                     pool_is_busy(worker->pool) ? MOST_COMPANIONS - 1 : 0);
    if (count == 1) {
        execution_perform(task, worker);
        return;
    }
    Companions c = {.worker = worker};
    double flops = 0, start = system_seconds();
    for (int i = 0; i < count; i++) {
        execution_leave_queue(execution_of(tickets[i]));
        c.runs[i] = execution_of(tickets[i])->run;
        c.runs[i].companion = i + 1 < count ? &c.runs[i + 1] : NULL;
        flops += c.runs[i].program->flops;
    }
    c.runs->requests = count;
    bool ran = scope_try(&c.scope, run_in_step, &c);
    double seconds = system_seconds() - start;
    for (int i = 0; i < count; i++) {
        Execution *e = execution_of(tickets[i]);
        if (ran) {
            double share = seconds * e->plan->program.flops / flops;
            execution_note_time(e, share);
            specialise_note_run(e->plan, &c.runs[i], share, false);
        }
        execution_finish(e, worker, ran);
    }
    scope_free(&c.scope);
}

/* Requests with and without derivatives are kept apart, since the second would wait for the first.
 */
static void offer_on_host(Execution *e)
{
    const Plan *plan = e->plan;
    if (!plan->streams_weights || e->replanning || e->cold || e->run.never_compiled ||
        plan->profiled || plan->program.loops ||
        plan->program.bytes * MOST_COMPANIONS > (size_t)e->engine->config.max_memory)
        return;
    e->task.perform = run_with_companions;
    e->task.ticket.batch_key = (const char *)e->request.model + (plan->derived != NULL);
}

void batch_offer(Execution *e)
{
    const Plan *plan = e->plan;
    offer_on_host(e);
    if (!e->group->target.discrete || e->replanning || !plan->runs || plan->stage ||
        plan->program.loops || plan->reply.steps || plan->profiled)
        return;
    e->task.perform = run_batch;
    e->task.ticket.batch_key = batches_well(e) ? plan : NULL;
}
