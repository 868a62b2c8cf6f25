/* Keeps a GPU busy under load. It answers a small request in the time it takes to wake it, so:
 *
 * - Waiting requests that share a plan run as one, each in a lane of its own under vmap.
 * - A worker starts the next run before it reads back the last, so transfers overlap kernels.
 *
 * Nothing ever waits for company. If a flight fails, its requests run again one by one, so an
 * error is always a request's own. */
#include "engine/base/system.h"
#include "engine/run/execution.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Each number of lanes has shaders to compile, so there are two, for plans in steady use. */
    FEW_LANES = 4,
    MANY_LANES = LARGEST_BATCH,
    STEADY_RUNS = 32,
    LARGEST_LANE = 1 << 20, /* bytes of inputs and results */
};

typedef struct {
    WorkerTask landing;
    Scope scope;
    Worker *worker;
    Execution *members[MANY_LANES];
    int count, lanes;
    Run run;
    bool failed;
    double seconds; /* of the worker's time, but for compiling */
} Flight;

static bool batches_well(const Execution *e)
{
    const double busy_alone = 4e9; /* operations that fill a GPU without help */
    const Program *program = &e->plan->program;
    size_t moved = 0;
    for (int i = 0; i < program->uploads.count; i++)
        moved += program->uploads.at[i].span.bytes;
    for (int i = 0; i < program->results.count; i++)
        moved += program->results.at[i].bytes;
    return e->plan->runs >= STEADY_RUNS && !e->plan->unbatchable && moved <= LARGEST_LANE &&
           program->flops <= busy_alone &&
           program->bytes * MANY_LANES <= (size_t)e->engine->config.max_memory;
}

/* Lanes without a request repeat the first. */
static void board_lanes(Flight *flight)
{
    Scope *scope = &flight->scope;
    Execution *first = flight->members[0];
    Request request = first->request;
    request.batch_size = flight->lanes;
    const Plan *plan = plan_cache_get(&first->engine->plans, scope, &request, flight->run.deadline);
    const Program *program = flight->run.program = &plan->program;

    const Word **inputs = NEW(scope, const Word *, plan->feeds.count);
    for (int i = 0; i < program->uploads.count; i++) {
        const Upload *upload = &program->uploads.at[i];
        if (upload->data)
            continue;
        size_t bytes = upload->span.bytes / (size_t)flight->lanes;
        char *stacked = scope_reserve(scope, upload->span.bytes);
        for (int lane = 0; lane < flight->lanes; lane++)
            memcpy(stacked + lane * bytes,
                   flight->members[lane < flight->count ? lane : 0]->run.inputs[upload->input],
                   bytes);
        inputs[upload->input] = (const Word *)stacked;
    }
    Word **results = NEW(scope, Word *, program->results.count);
    for (int i = 0; i < program->results.count; i++)
        results[i] = scope_reserve(scope, program->results.at[i].bytes);
    flight->run.inputs = inputs;
    flight->run.results = results;
}

static void take_off(void *argument)
{
    Flight *flight = argument;
    flight->run = flight->members[0]->run;
    flight->run.deferred = true;
    flight->run.requests = flight->count;
    Deadline *deadline = &flight->run.deadline;
    for (int i = 1; i < flight->count; i++) {
        deadline->at = MIN(deadline->at, flight->members[i]->deadline.at);
        deadline->abandoned = NULL;
    }
    if (flight->lanes > 1)
        board_lanes(flight);
    worker_run(flight->worker, &flight->scope, &flight->run);
}

static void land(WorkerTask *task, Worker *worker)
{
    Flight *flight = (Flight *)task;
    double start = system_seconds();
    bool ran = !flight->failed && worker_collect(worker, &flight->run);
    if (ran)
        execution_note_time(flight->members[0],
                            (flight->seconds + system_seconds() - start) / flight->count);
    for (int lane = 0; lane < flight->count; lane++) {
        Execution *e = flight->members[lane];
        const Program *program = &e->plan->program;
        for (int i = 0; ran && flight->lanes > 1 && i < program->results.count; i++) {
            size_t bytes = program->results.at[i].bytes;
            memcpy(e->run.results[i], (const char *)flight->run.results[i] + lane * bytes, bytes);
        }
        execution_finish(e, worker, ran);
    }
    scope_free(&flight->scope);
    free(flight);
}

static void fly(WorkerTask *task, Worker *worker)
{
    Execution *first = execution_of(task);
    Flight *flight = malloc(sizeof *flight);
    if (!flight) {
        worker_settle(worker);
        execution_finish(first, worker, false);
        return;
    }
    *flight = (Flight){{.perform = land}, .worker = worker, .members = {first}};
    Ticket *others[MANY_LANES - 1];
    int waiting = queue_take_batch(&worker->pool->queue, task->ticket.batch_key, others,
                                   FEW_LANES - 2, MANY_LANES - 1);
    for (int i = 0; i < waiting; i++)
        flight->members[1 + i] = execution_of(others[i]);
    flight->count = 1 + waiting;
    flight->lanes = waiting == 0 ? 1 : flight->count <= FEW_LANES ? FEW_LANES : MANY_LANES;
    for (int i = 0; i < flight->count; i++)
        execution_leave_queue(flight->members[i]);

    double start = system_seconds();
    flight->failed = !scope_try(&flight->scope, take_off, flight);
    flight->seconds = system_seconds() - start - flight->run.compile_seconds;
    if (flight->failed && flight->lanes > 1 && !error_is_passing(flight->scope.error.code))
        first->plan->unbatchable = true;
    worker_settle(worker);
    worker->unfinished = &flight->landing;
}

void flight_offer(Execution *e)
{
    const Plan *plan = e->plan;
    if (!e->engine->target.discrete || !plan->runs || plan->stage || plan->program.loop.steps ||
        plan->profiled || plan->program.interpreted)
        return;
    e->task.perform = fly;
    e->task.ticket.batch_key = batches_well(e) ? plan : NULL;
}
