/* The inside of an Engine. */
#pragma once

#include "engine/plan/cache.h"
#include "engine/run/pool.h"

/* Devices that share their plans and a queue. */
typedef struct DeviceGroup {
    Device devices[MAX_DEVICES];
    int device_count;
    Target target; /* what every device can do, so that any worker can run any plan */
    PlanCache plans;
    Pool pool;
    struct DeviceGroup *fallback; /* if set, it runs what needs 64 bits */
    struct DeviceGroup *stand_in; /* if set, it answers while shaders are compiled */
} DeviceGroup;

struct Engine {
    EngineConfig config;
    DeviceGroup groups[2]; /* the chosen devices, and the cpu if it helps them */
    int group_count;
    char reason[256]; /* why "auto" did not take a GPU */
    atomic_int busy;  /* requests from their planning until their scope is freed */
    atomic_ullong requests, models;
};

/* Adds the engine's limits to a caller's deadline, which may be NULL. */
Deadline engine_deadline(const Engine *engine, const Deadline *callers, double now);
DeviceOptions engine_device_options(const EngineConfig *config);
