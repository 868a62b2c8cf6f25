#include "engine/run/placement.h"

#include "engine/run/specialise.h"

void placement_fall_back(DeviceGroup **group, Scope *scope, Lack lack)
{
    scope->at = NULL;
    require_in(scope, (*group)->fallback, lack.code, "%s; --device auto or cpu runs it",
               lack.reason);
    *group = (*group)->fallback;
}

Plan *placement_plan(DeviceGroup **group, Scope *scope, const Request *request,
                     const Deadline *deadline)
{
    for (;;) {
        PlanCache *cache = &(*group)->plans;
        Plan *plan = deadline ? plan_cache_get(cache, scope, request, *deadline)
                              : plan_cache_find(cache, scope, request);
        if (!plan || !plan->lack.reason)
            return plan;
        placement_fall_back(group, scope, plan->lack);
    }
}

/* The interpreter takes about twice the time that a program is reckoned at. */
static bool is_sooner_on_host(const Plan *plan, const EngineConfig *config)
{
    const double shader_seconds = 0.05;
    double seconds = 0;
    for (int i = 0; i < plan->program.definitions.count; i++)
        seconds += 2 * plan->program.definitions.at[i].seconds;
    return seconds < shader_seconds * plan->distinct_kernels ||
           plan->distinct_kernels > config->max_kernels;
}

static bool needs_stand_in(DeviceGroup *group, Plan *plan)
{
    const EngineConfig *config = group->plans.config;
    if (!group->stand_in || plan->compiled || (plan->reply.dry_run && !plan->stage))
        return false;
    if (plan->distinct_kernels <= config->max_kernels)
        plan->compiled = compile_service_ask(group->pool.compiler, &plan->program, 1);
    return !plan->compiled && is_sooner_on_host(plan, config);
}

Plan *placement_best_plan(DeviceGroup **group, Scope *scope, const Request *request,
                          const Deadline *deadline)
{
    Plan *plan = placement_plan(group, scope, request, deadline);
    if (plan && needs_stand_in(*group, plan)) {
        *group = (*group)->stand_in;
        plan = placement_plan(group, scope, request, deadline);
    }
    return plan ? specialised_plan(*group, plan, request, deadline) : NULL;
}
