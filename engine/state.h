/* The inside of an Engine. */
#pragma once

#include "engine/plan_cache.h"
#include "engine/pool.h"

struct Engine {
    EngineConfig config;
    Device devices[MAX_DEVICES];
    int device_count;
    Target target; /* what every device can do, so that any worker can run any plan */
    PlanCache plans;
    Pool pool;
    atomic_ullong requests, models;
};
