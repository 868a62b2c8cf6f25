/* Starts and stops the engine, and reports on it. */
#include "engine/base/budget.h"
#include "engine/base/system.h"
#include "engine/run/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

EngineConfig engine_defaults(void)
{
    return (EngineConfig){.device = "auto",
                          .max_nodes = 200000,
                          .max_result = (int64_t)256 << 20,
                          .max_memory = (int64_t)1536 << 20,
                          .max_flops = 1e13,
                          .max_kernels = 1000,
                          .max_steps = 1000000,
                          .max_tensor = (int64_t)MAX_ELEMENTS * (int64_t)sizeof(Word),
                          .timeout = 120,
                          .max_compile_time = 90,
                          .max_queue = {.length = 2048, .wait = 10},
                          .plan_cache = 64 << 20,
                          .weight_cache = (int64_t)4 << 30,
                          .kernel_cache = 4096,
                          .disk_cache = 16384};
}

/* Memory that one worker keeps cannot serve another's request, so each may keep only a little.
 * The budget does not count llvmpipe's shaders, in each of a worker's two contexts, so they must
 * fit in what it leaves. */
DeviceOptions engine_device_options(const EngineConfig *config)
{
    enum { MOST_SHADERS = 512 };
    size_t workers = (size_t)(config->workers ? config->workers : system_cores());
    int asked = config->shader_cache;
    return (DeviceOptions){.minimum_limits = config->minimum_limits,
                           .shaders = asked ? asked : MOST_SHADERS,
                           .shader_bytes = asked ? 0 : budget_limit() / 4 / (2 * workers),
                           .kernels = config->kernel_cache,
                           .files = config->disk_cache,
                           .weight_bytes = (size_t)config->weight_cache,
                           .idle_bytes = MIN(256 << 20, budget_limit() / 8 / workers)};
}

static bool is_gl_choice(const char *choice, long *index)
{
    char *end = NULL;
    *index = strncmp(choice, "gl:", 3) ? -1 : strtol(choice + 3, &end, 10);
    return end ? !*end && end > choice + 3 && *index >= 0 : !strcmp(choice, "gl");
}

/* Hardware GPUs first, then native code, then Mesa's software GPU. */
static bool choose_devices(Engine *engine, Error *error)
{
    const char *choice = engine->config.device;
    bool automatic = !strcmp(choice, "auto"), native = !strcmp(choice, "cpu");
    long index;
    if (!is_gl_choice(choice, &index) && !automatic && !native) {
        error_set(error, ERR_DEVICE, "the device must be auto, gl, gl:N or cpu, not \"%.40s\"",
                  choice);
        return false;
    }
    DeviceOptions options = engine_device_options(&engine->config);
    Device found[MAX_DEVICES];
    int count = native ? 0 : egl_find_devices(found, &options, !automatic);
    for (int i = 0; i < count; i++)
        if (index < 0 ? !found[i].software : i == index)
            engine->devices[engine->device_count++] = found[i];
    if (engine->device_count)
        return true;

    if (native || automatic) {
        engine->device_count = native_find_device(&engine->devices[0], &options, error);
        if (automatic)
            snprintf(engine->reason, sizeof engine->reason, "there is no GPU%s%.200s",
                     engine->device_count ? "" : ", and ",
                     engine->device_count ? "" : error->message);
        if (native || engine->device_count)
            return engine->device_count;
        count = egl_find_devices(found, &options, true);
    }
    if (index < 0 && count > 0)
        engine->devices[engine->device_count++] = found[0];
    else if (count == 0)
        error_set(error, ERR_DEVICE, "EGL offers no GLES 3.1 device; `make deps` installs Mesa's");
    else
        error_set(error, ERR_DEVICE,
                  "there is no device %.40s; --list-devices shows the %d there are", choice, count);
    return engine->device_count > 0;
}

static Target common_target(const Engine *engine)
{
    Target target = engine->devices[0].target;
    for (int i = 1; i < engine->device_count; i++) {
        const Target *other = &engine->devices[i].target;
        target.bindings = MIN(target.bindings, other->bindings);
        target.alignment = MAX(target.alignment, other->alignment);
        target.tensor_bytes = MIN(target.tensor_bytes, other->tensor_bytes);
        target.shared_tiles &= other->shared_tiles;
    }
    target.shared_tiles |= engine->config.shared_tiles;
    target.discrete |= engine->config.discrete && !engine->devices[0].contextless;
    return target;
}

Engine *engine_start(const EngineConfig *config, Error *error)
{
    Engine *engine = calloc(1, sizeof *engine);
    if (engine)
        engine->config = *config;
    if (!engine || !plan_cache_init(&engine->plans, &engine->config, &engine->target)) {
        error_set(error, ERR_UNAVAILABLE, "out of memory");
        free(engine);
        return NULL;
    }
    if (choose_devices(engine, error)) {
        engine->target = common_target(engine);
        /* A GPU takes some 200 us to switch contexts, so a second worker on one slows it. */
        int suited = engine->devices[0].software ? system_cores() : engine->device_count;
        if (pool_start(&engine->pool, engine->devices, engine->device_count,
                       config->workers ? config->workers : suited, config->max_queue, error))
            return engine;
    }
    engine_stop(engine);
    return NULL;
}

void engine_stop(Engine *engine)
{
    if (engine->device_count)
        pool_stop(&engine->pool);
    if (engine->devices[0].shut_down)
        engine->devices[0].shut_down(&engine->devices[0]);
    plan_cache_destroy(&engine->plans);
    free(engine);
}

static DeviceStatus status_of(const Device *device)
{
    return (DeviceStatus){
        .name = device->name, .driver = device->driver, .software = device->software};
}

bool engine_device(Engine *engine, int index, DeviceStatus *status)
{
    if (index >= engine->device_count)
        return false;
    *status = status_of(&engine->devices[index]);
    status->reason = engine->reason;
    for (int i = -1; i < engine->pool.worker_count; i++) {
        Worker *worker = i < 0 ? &engine->pool.caller : &engine->pool.workers[i];
        if (worker->device != &engine->devices[index])
            continue;
        status->workers += i >= 0;
        status->busy_workers += worker->busy;
        for (int size = 1; size <= LARGEST_BATCH; size++) {
            uint64_t runs = worker->runs[size];
            status->runs_of_size[size] += runs;
            status->jobs += runs;
            status->batched += size > 1 ? (uint64_t)size * runs : 0;
        }
        status->working_bytes += worker->working_bytes[0] + worker->working_bytes[1];
        status->dispatches += worker->dispatched;
        status->shaders_compiled += worker->compiled;
        status->weight_bytes_uploaded += worker->uploaded;
    }
    for (int twin = 0; twin < 2; twin++) {
        Residents *residents = &engine->pool.residents[index][twin];
        status->weight_bytes += residents_bytes(residents);
        status->resets += MAX(residents->era, 1) - 1;
    }
    return true;
}

EngineStatus engine_status(Engine *engine)
{
    EngineStatus status = {queue_load(&engine->pool.queue)};
    plan_cache_report(&engine->plans, &status);
    return status;
}

void engine_sweep(Engine *engine)
{
    queue_sweep(&engine->pool.queue);
}

uint64_t engine_plans_compiled(Engine *engine)
{
    return engine->plans.compiled;
}

void engine_list_devices(void (*found)(int index, const DeviceStatus *status))
{
    Device devices[MAX_DEVICES];
    int count = egl_find_devices(devices, &(DeviceOptions){0}, true);
    for (int i = 0; i < count; i++) {
        DeviceStatus status = status_of(&devices[i]);
        found(i, &status);
    }
}
