/* Compiles a model before its first request. */
#include "engine/base/system.h"
#include "engine/model/model.h"
#include "engine/run/placement.h"

#include <semaphore.h>

/* Between steps of so many shaders, a worker can serve requests and other models. */
enum { SHADERS_PER_STEP = 4 };
/* Where the host can answer meanwhile, the shaders are only ordered, as if for so many runs. */
enum { LIKELY_RUNS = 1000000 };

typedef struct {
    Scope *scope;
    const Model *model;
    DeviceGroup *group;
    const Plan *plan;
    sem_t finished; /* once for each share */
} WarmUp;

/* What one worker has to do. */
typedef struct {
    WorkerTask task;
    Scope scope;
    WarmUp *warm_up;
    Worker *worker;
    Deadline deadline;
    int next, left; /* kernels */
} Share;

static void compile_step(void *argument)
{
    Share *share = argument;
    Run run = {.program = &share->warm_up->plan->program,
               .only_compile = true,
               .compile_from = share->next,
               .compile_count = MIN(share->left, SHADERS_PER_STEP),
               .deadline = share->deadline};
    worker_run(share->worker, &share->scope, &run);
    share->next += run.compile_count;
    share->left -= run.compile_count;
}

static void perform(WorkerTask *task, Worker *worker)
{
    Share *share = (Share *)task;
    worker_settle(worker);
    bool worked = scope_try(&share->scope, compile_step, share);
    scope_free(&share->scope);
    if (worked && share->left)
        pool_assign(worker, task);
    else
        sem_post(&share->warm_up->finished);
}

/* Workers start at different kernels, so each finds the others' in the driver's cache on disk. */
static void compile_on_workers(WarmUp *w, Engine *engine, int first, int count)
{
    Pool *pool = &w->group->pool;
    int kernels = w->plan->program.kernels.count;
    Share *shares = NEW(w->scope, Share, count);
    for (int i = 0; i < count; i++) {
        shares[i] = (Share){{.perform = perform},
                            .warm_up = w,
                            .worker = &pool->workers[first + i],
                            .deadline = engine_deadline(engine, NULL, system_seconds()),
                            .next = kernels / pool->worker_count * (first + i),
                            .left = kernels};
        pool_assign(shares[i].worker, &shares[i].task);
    }
    for (int i = 0; i < count; i++)
        while (sem_wait(&w->finished))
            continue;
}

/* Native kernels need no worker, and are waited for only under COMPILE_WAIT. Once there are
 * requests, workers take turns, so that the others go on serving at full speed. */
static void compile_everywhere(WarmUp *w, Engine *engine)
{
    Pool *pool = &w->group->pool;
    if (w->group->devices[0].contextless) {
        Run run = {.program = &w->plan->program,
                   .only_compile = true,
                   .deadline = engine_deadline(engine, NULL, system_seconds())};
        worker_run(&pool->caller, w->scope, &run);
        return;
    }
    int together = engine->requests ? 1 : pool->worker_count;
    for (int first = 0; first < pool->worker_count; first += together)
        compile_on_workers(w, engine, first, together);
}

static void plan_and_compile(void *argument)
{
    WarmUp *w = argument;
    const ModelInfo *info = &w->model->info;
    Engine *engine = w->model->engine;
    Input *inputs = NEW(w->scope, Input, info->inputs.count);
    for (int i = 0; i < info->inputs.count; i++) {
        const TensorSpec *spec = &info->inputs.at[i];
        Shape shape = spec->shape;
        shape.dim[0] = shape.dim[0] < 0 ? 1 : shape.dim[0];
        for (int axis = 0; axis < MAX_RANK; axis++)
            if (shape.rank < 0 || shape.dim[axis] < 0)
                return;
        inputs[i] = (Input){{spec->dtype, shape}, .name = spec->name};
    }
    Deadline deadline = engine_deadline(engine, NULL, system_seconds());
    w->plan =
        placement_plan(&w->group, w->scope,
                       &(Request){inputs, info->inputs.count, w->model, &EMPTY_QUERY}, &deadline);
    plan_check_cost(w->plan, w->scope, &engine->config);
    plan_check_kernels(w->plan, w->scope, &engine->config);
    if (w->group->stand_in)
        compile_service_ask(w->group->pool.compiler, &w->plan->program, LIKELY_RUNS);
    else
        compile_everywhere(w, engine);
}

/* Whatever fails here fails again in a request, which has someone to tell. */
void model_warm_up(const Model *model)
{
    Scope scope = {0};
    WarmUp w = {&scope, model, model->engine->groups};
    sem_init(&w.finished, 0, 0);
    scope_try(&scope, plan_and_compile, &w);
    sem_destroy(&w.finished);
    scope_free(&scope);
}
