/* The inside of an Engine. */
#pragma once

#include "engine/plan/cache.h"
#include "engine/run/pool.h"

struct Engine {
    EngineConfig config;
    Device devices[MAX_DEVICES];
    int device_count;
    char reason[256]; /* why "auto" did not take a GPU */
    Target target;    /* what every device can do, so that any worker can run any plan */
    PlanCache plans;
    Pool pool;
    atomic_int busy; /* requests from their planning until their scope is freed */
    atomic_ullong requests, models;
};

/* Adds the engine's limits to a caller's deadline, which may be NULL. */
Deadline engine_deadline(const Engine *engine, const Deadline *callers, double now);
DeviceOptions engine_device_options(const EngineConfig *config);
