#include "engine/plan/cache.h"

#include "engine/base/system.h"
#include "engine/model/model.h"

#include <stdlib.h>
#include <string.h>

static void release(void *pointer)
{
    Plan *plan = pointer;
    if (plan && atomic_fetch_sub(&plan->references, 1) == 1) {
        scope_free(&plan->scope);
        free(plan);
    }
}

static void release_held(void *slot)
{
    release(*(Plan **)slot);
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
    status->plan_hits = cache->hits;
    status->plan_misses = cache->misses;
    status->plan_bytes = lru_spent(cache->plans);
    pthread_mutex_unlock(&cache->lock);
}

static LruKey key_of(Scope *scope, const Request *request)
{
    Text key = {.scope = scope};
    uint64_t setting[] = {request->model ? request->model->id : 0, (uint64_t)request->batch_size};
    text_append(&key, setting, sizeof setting);
    text_append(&key, request->skeleton, strlen(request->skeleton) + 1);
    for (int i = 0; i < request->input_count; i++) {
        const Tensor *tensor = &request->inputs[i].tensor;
        char traits[] = {(char)tensor->dtype, (char)(request->inputs[i].reread != NULL),
                         (char)tensor->shape.rank};
        text_append(&key, traits, sizeof traits);
        text_append(&key, tensor->shape.dim, (size_t)tensor->shape.rank * sizeof(int));
        if (request->inputs[i].keyed)
            text_append(&key, tensor->data, tensor_words(tensor) * sizeof(Word));
    }
    return lru_key(key.bytes, key.length);
}

/* Builds outside the lock. If two threads build the same plan at once, the first is kept. */
static void build(PlanCache *cache, Plan *plan, Scope *scope, const Request *request, LruKey key,
                  Deadline deadline)
{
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
}

Plan *plan_cache_get(PlanCache *cache, Scope *scope, const Request *request, Deadline deadline)
{
    LruKey key = key_of(scope, request);
    Plan **held = NEW(scope, Plan *, 1);
    scope_defer(scope, release_held, held);

    pthread_mutex_lock(&cache->lock);
    *held = lru_get(cache->plans, key);
    if (*held)
        (*held)->references++;
    cache->hits += *held != NULL;
    cache->misses += !*held && !deadline.hurried;
    pthread_mutex_unlock(&cache->lock);
    if (*held)
        return *held;
    if (deadline.hurried)
        scope_fail(scope, ERR_HURRIED, "the request has no plan yet");

    *held = calloc(1, sizeof(Plan));
    if (!*held)
        scope_fail(scope, ERR_UNAVAILABLE, "the server is out of memory");
    (*held)->references = 1;
    build(cache, *held, scope, request, key, deadline);
    return *held;
}
