/* Jobs as the engine's callers see them: prepared, submitted and perhaps refused. */
#include "engine/base/system.h"
#include "engine/run/batch.h"
#include "engine/run/placement.h"

static void leave(void *engine)
{
    ((Engine *)engine)->busy--;
}

Deadline engine_deadline(const Engine *engine, const Deadline *callers, double now)
{
    Deadline deadline = callers ? *callers : (Deadline){0};
    deadline.began = deadline.began > 0 ? deadline.began : now;
    deadline.at = deadline.began + engine->config.timeout;
    deadline.compile_limit = engine->config.max_compile_time;
    return deadline;
}

static Job *create_job(Engine *engine, DeviceGroup *group, Scope *scope, const Request *request,
                       Plan *plan, double began)
{
    Execution *e =
        scope_copy(scope,
                   &(Execution){.job.began = began,
                                .scope = scope,
                                .engine = engine,
                                .group = group,
                                .request = *request,
                                .phase_start = began,
                                .first_plan = plan,
                                .deadline = engine_deadline(engine, scope->deadline, began)},
                   sizeof *e);
    double unique[] = {(double)engine->requests++, began};
    e->entropy.bits = (uint32_t)hash_bytes(unique, sizeof unique);
    execution_take_plan(e, plan);
    if (e->job.complete)
        return &e->job;
    engine->busy++;
    scope_defer(scope, leave, engine);
    /* Handing over to a worker and back costs more than a small program. */
    Worker *caller = plan->stage ? NULL : pool_shortcut(&group->pool, &plan->program);
    if (caller)
        execution_run_here(e, caller);
    return &e->job;
}

Job *engine_prepare_cached(Engine *engine, Scope *scope, const Request *request)
{
    double now = system_seconds();
    DeviceGroup *group = engine->groups;
    Plan *plan = placement_best_plan(&group, scope, request, NULL);
    return plan ? create_job(engine, group, scope, request, plan, now) : NULL;
}

Job *engine_prepare(Engine *engine, Scope *scope, const Request *request)
{
    double now = system_seconds();
    DeviceGroup *group = engine->groups;
    Deadline deadline = engine_deadline(engine, scope->deadline, now);
    Plan *plan = placement_best_plan(&group, scope, request, &deadline);
    return create_job(engine, group, scope, request, plan, now);
}

/* Until a plan has been timed, it is assumed to run at the device's peak. */
static double estimate(const Ticket *ticket)
{
    const Execution *e = execution_of(ticket);
    double measured = e->plan->seconds, peak = e->group->devices[0].software ? 1e11 : 1e14;
    return (measured > 0 ? measured : e->plan->program.least_flops / peak) +
           (e->cold ? e->group->pool.queue.usual : 0);
}

static void refuse(Ticket *ticket, const Error *why)
{
    Execution *e = execution_of(ticket);
    execution_leave_queue(e);
    if (e->cold)
        e->plan->queued = false;
    e->job.error = *why;
    e->job.done(&e->job);
}

void engine_submit(Job *job)
{
    Execution *e = (Execution *)job;
    e->cold = execution_may_wait(e) && !e->plan->queued && !atomic_exchange(&e->plan->queued, true);
    e->task = (WorkerTask){{refuse, estimate, &e->deadline}, execution_perform};
    batch_offer(e);
    queue_offer(&e->group->pool.queue, &e->task.ticket);
}
