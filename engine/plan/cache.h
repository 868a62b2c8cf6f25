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
    uint64_t hits, misses;
    atomic_ullong compiled;
} PlanCache;

bool plan_cache_init(PlanCache *cache, const EngineConfig *config, const Target *target);
void plan_cache_destroy(PlanCache *cache);
void plan_cache_report(PlanCache *cache, EngineStatus *status);

/* The plan stays valid until the scope is freed. Building a new one heeds the deadline. */
Plan *plan_cache_get(PlanCache *cache, Scope *scope, const Request *request, Deadline deadline);
