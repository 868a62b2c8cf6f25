/* Compiles a model before its first request. */
#include "engine/base/system.h"
#include "engine/model/model.h"
#include "engine/run/state.h"

typedef struct {
    WorkerTask task;
    Scope *scope;
    const Model *model;
    const Plan *plan;
} WarmUp;

typedef struct {
    Scope scope;
    const WarmUp *warm_up;
    Worker *worker;
} Share;

static void compile_share(void *argument)
{
    Share *share = argument;
    const WarmUp *w = share->warm_up;
    const Pool *pool = &w->model->engine->pool;
    Run run = {.program = &w->plan->program,
               .only_compile = true,
               .deadline = engine_deadline(w->model->engine, NULL, system_seconds())};
    /* Workers start at different kernels, so each finds the others' in the driver's cache on disk.
     */
    if (share->worker != &pool->caller)
        run.first_share = (double)(share->worker - pool->workers) / pool->worker_count;
    worker_run(share->worker, &share->scope, &run);
}

static void perform(WorkerTask *task, Worker *worker)
{
    worker_settle(worker);
    Share share = {.warm_up = (WarmUp *)task, .worker = worker};
    scope_try(&share.scope, compile_share, &share);
    scope_free(&share.scope);
}

/* Native kernels are shared, and need no worker. Once there are requests, workers take turns, so
 * that the others go on serving. */
static void compile_everywhere(WarmUp *w, Engine *engine)
{
    Pool *pool = &engine->pool;
    if (engine->devices[0].contextless) {
        perform(&w->task, &pool->caller);
        return;
    }
    int together = engine->requests ? 1 : pool->worker_count;
    for (int first = 0; first < pool->worker_count; first += together)
        pool_assign(pool, &w->task, first, together);
}

static void plan_and_compile(void *argument)
{
    WarmUp *w = argument;
    const ModelInfo *info = &w->model->info;
    Engine *engine = w->model->engine;
    Input *inputs = NEW(w->scope, Input, info->inputs.count);
    Text skeleton = {.scope = w->scope};
    text_add(&skeleton, "{\"inputs\":{");
    for (int i = 0; i < info->inputs.count; i++) {
        const TensorSpec *spec = &info->inputs.at[i];
        Shape shape = spec->shape;
        shape.dim[0] = shape.dim[0] < 0 ? 1 : shape.dim[0];
        for (int axis = 0; axis < MAX_RANK; axis++)
            if (shape.rank < 0 || shape.dim[axis] < 0)
                return;
        inputs[i].tensor = (Tensor){spec->dtype, shape, NULL};
        text_add(&skeleton, i ? "," : "");
        text_quote(&skeleton, spec->name);
        text_add(&skeleton, ":0");
    }
    text_add(&skeleton, "}}");
    w->plan =
        plan_cache_get(&engine->plans, w->scope,
                       &(Request){text_string(&skeleton), inputs, info->inputs.count, w->model},
                       engine_deadline(engine, NULL, system_seconds()));
    plan_check_cost(w->plan, w->scope, &engine->config);
    compile_everywhere(w, engine);
}

/* Whatever fails here fails again in a request, which has someone to tell. */
void model_warm_up(const Model *model)
{
    Scope scope = {0};
    scope_try(&scope, plan_and_compile, &(WarmUp){{.perform = perform}, &scope, model});
    scope_free(&scope);
}
