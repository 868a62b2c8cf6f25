#include "engine/run/placement.h"

void placement_fall_back(DeviceGroup **group, Scope *scope, const char *reason)
{
    scope->at = NULL;
    require_in(scope, (*group)->fallback, ERR_DTYPE_MISMATCH,
               "%s, and GLES computes in 32 bits; with a C compiler, --device auto or cpu runs it",
               reason);
    *group = (*group)->fallback;
}

Plan *placement_plan(DeviceGroup **group, Scope *scope, const Request *request,
                     const Deadline *deadline)
{
    for (;;) {
        PlanCache *cache = &(*group)->plans;
        Plan *plan = deadline ? plan_cache_get(cache, scope, request, *deadline)
                              : plan_cache_find(cache, scope, request);
        if (!plan || !plan->needs_64_bits)
            return plan;
        placement_fall_back(group, scope, plan->needs_64_bits);
    }
}
