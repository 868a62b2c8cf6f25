/* Plans by request, shared between threads. A repeated graph with new numbers is not parsed,
 * lowered or compiled again. */
#pragma once

#include "engine/plan/plan.h"

#include <pthread.h>

typedef struct {
    const EngineConfig *config;
    const Target *target;
    pthread_mutex_t lock;
    Lru *plans;
    uint64_t hits;
    atomic_ullong misses, compiled;
} PlanCache;

bool plan_cache_init(PlanCache *cache, const EngineConfig *config, const Target *target);
void plan_cache_destroy(PlanCache *cache);
/* Adds its figures to those in the status. */
void plan_cache_report(PlanCache *cache, EngineStatus *status);

/* Both return a plan that stays valid until the scope is freed. */

/* NULL if none is cached. */
Plan *plan_cache_find(PlanCache *cache, Scope *scope, const Request *request);
/* Builds it if need be, within the deadline. */
Plan *plan_cache_get(PlanCache *cache, Scope *scope, const Request *request, Deadline deadline);
