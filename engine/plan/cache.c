#include "engine/plan/cache.h"

#include "engine/base/system.h"
#include "engine/plan/build.h"
#include "engine/plan/key.h"

#include <stdlib.h>

static void release(void *pointer)
{
    Plan *plan = pointer;
    if (atomic_fetch_sub(&plan->references, 1) == 1) {
        if (plan->exact)
            release(plan->exact);
        scope_free(&plan->scope);
        free(plan);
    }
}

bool plan_cache_init(PlanCache *cache, const EngineConfig *config, const Target *target)
{
    *cache = (PlanCache){config, target, PTHREAD_MUTEX_INITIALIZER,
                         lru_create((size_t)config->plan_cache, release)};
    return cache->plans;
}

void plan_cache_destroy(PlanCache *cache)
{
    lru_destroy(cache->plans);
}

void plan_cache_report(PlanCache *cache, EngineStatus *status)
{
    pthread_mutex_lock(&cache->lock);
    status->plan_hits += cache->hits;
    status->plan_misses += cache->misses;
    status->plan_bytes += lru_spent(cache->plans);
    pthread_mutex_unlock(&cache->lock);
}

static Plan *find(PlanCache *cache, Scope *scope, LruKey key)
{
    pthread_mutex_lock(&cache->lock);
    Plan *plan = lru_get(cache->plans, key);
    if (plan) {
        plan->references++;
        cache->hits++;
    }
    pthread_mutex_unlock(&cache->lock);
    if (plan)
        scope_defer(scope, release, plan);
    return plan;
}

/* Builds outside the lock. If two threads build the same plan at once, the first is kept. */
static Plan *build(PlanCache *cache, Scope *scope, const Request *request, LruKey key,
                   Deadline deadline)
{
    cache->misses++;
    Plan *plan = calloc(1, sizeof *plan);
    require_in(scope, plan, ERR_UNAVAILABLE, "the server is out of memory");
    plan->references = 1;
    scope_defer(scope, release, plan);

    Scope *work = scope_child(scope);
    deadline.compiling_since = system_seconds();
    work->deadline = scope_copy(scope, &deadline, sizeof deadline);
    plan->scope.parent = scope;
    plan_build(plan, work, request, cache->config, cache->target);
    plan->scope.parent = NULL;
    scope_free(work);
    cache->compiled++;

    size_t cost = sizeof *plan + key.length + plan->scope.bytes;
    pthread_mutex_lock(&cache->lock);
    if (cost <= (size_t)cache->config->plan_cache / 2 && !lru_get(cache->plans, key) &&
        lru_put(cache->plans, key, plan, cost))
        plan->references++;
    pthread_mutex_unlock(&cache->lock);
    return plan;
}

Plan *plan_cache_find(PlanCache *cache, Scope *scope, const Request *request)
{
    return find(cache, scope, plan_key(scope, request));
}

Plan *plan_cache_get(PlanCache *cache, Scope *scope, const Request *request, Deadline deadline)
{
    LruKey key = plan_key(scope, request);
    Plan *plan = find(cache, scope, key);
    return plan ? plan : build(cache, scope, request, key, deadline);
}
