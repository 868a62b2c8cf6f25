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
                          .specialise_after = 0.03,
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
    return (DeviceOptions){.compile = config->compile,
                           .max_compile_time = config->max_compile_time,
                           .minimum_limits = config->minimum_limits,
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

/* Under "auto" the cpu runs what needs 64 bits. Otherwise it only stands in, and then it must
 * refuse what the GPUs would. */
static void add_host(Engine *engine, DeviceOptions options, bool automatic)
{
    DeviceGroup *chosen = engine->groups, *host = chosen + 1;
    bool stands_in = options.compile == COMPILE_AUTO;
    options.compile = automatic ? options.compile : COMPILE_NEVER;
    if (!(automatic || stands_in) || !native_find_device(host->devices, &options, &(Error){0}))
        return;
    host->device_count = 1;
    host->devices[0].target.has_64_bits = host->devices[0].target.has_routines = automatic;
    chosen->fallback = automatic ? host : NULL;
    chosen->stand_in = stands_in ? host : NULL;
}

/* Hardware GPUs first, then the host. Even interpreting, that is faster than Mesa's software GPU,
 * which is taken only if kernels must be compiled and there is no C compiler. */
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
    DeviceGroup *chosen = engine->groups;
    native |= options.compile == COMPILE_NEVER;
    Device found[MAX_DEVICES];
    bool any_gl = engine->config.discrete;
    int count = native ? 0 : egl_find_devices(found, &options, !automatic || any_gl);
    for (int i = 0; i < count; i++)
        if (index < 0 ? !found[i].software || (any_gl && i == 0) : i == index)
            chosen->devices[chosen->device_count++] = found[i];
    if (!chosen->device_count && (native || automatic)) {
        chosen->device_count = native_find_device(chosen->devices, &options, error);
        const char *cause = options.compile == COMPILE_NEVER ? "nothing may be compiled"
                            : automatic                      ? "there is no GPU"
                                                             : "";
        snprintf(engine->reason, sizeof engine->reason, "%s%s%.200s", cause,
                 *cause && error->code ? ", and " : "", error->code ? error->message : "");
        if (native || chosen->device_count)
            return chosen->device_count;
        count = egl_find_devices(found, &options, true);
    }
    if (!chosen->device_count && index < 0 && count > 0)
        chosen->devices[chosen->device_count++] = found[0];
    if (chosen->device_count)
        add_host(engine, options, automatic);
    else if (count == 0)
        error_set(error, ERR_DEVICE, "EGL offers no GLES 3.1 device; `make deps` installs Mesa's");
    else
        error_set(error, ERR_DEVICE,
                  "there is no device %.40s; --list-devices shows the %d there are", choice, count);
    return chosen->device_count > 0;
}

static Target common_target(const DeviceGroup *group, const EngineConfig *config)
{
    Target target = group->devices[0].target;
    for (int i = 1; i < group->device_count; i++) {
        const Target *other = &group->devices[i].target;
        target.bindings = MIN(target.bindings, other->bindings);
        target.alignment = MAX(target.alignment, other->alignment);
        target.tensor_bytes = MIN(target.tensor_bytes, other->tensor_bytes);
        target.shared_tiles &= other->shared_tiles;
    }
    target.any_size = group->devices[0].build && config->specialise_after > 0;
    target.shared_tiles |= config->shared_tiles;
    target.discrete |= config->discrete && !group->devices[0].contextless;
    return target;
}

/* Starts the next group. `workers` of 0 picks a number that suits its devices. */
static bool start_group(Engine *engine, int workers, Error *error)
{
    DeviceGroup *group = &engine->groups[engine->group_count];
    if (!plan_cache_init(&group->plans, &engine->config, &group->target)) {
        error_set(error, ERR_UNAVAILABLE, "out of memory");
        return false;
    }
    engine->group_count++;
    group->target = common_target(group, &engine->config);
    /* A GPU takes some 200 us to switch contexts, so a second worker on one slows it. */
    int suited = group->devices[0].software ? system_cores() : group->device_count;
    return pool_start(&group->pool, group->devices, group->device_count, workers ? workers : suited,
                      engine->config.max_queue, error);
}

Engine *engine_start(const EngineConfig *config, Error *error)
{
    Engine *engine = calloc(1, sizeof *engine);
    if (!engine) {
        error_set(error, ERR_UNAVAILABLE, "out of memory");
        return NULL;
    }
    engine->config = *config;
    if (choose_devices(engine, error) && start_group(engine, config->workers, error) &&
        (!engine->groups[1].device_count || start_group(engine, 0, error)))
        return engine;
    engine_stop(engine);
    return NULL;
}

/* The first group stops first, since it may pass jobs on to the second. */
void engine_stop(Engine *engine)
{
    for (int i = 0; i < COUNT_OF(engine->groups); i++) {
        DeviceGroup *group = &engine->groups[i];
        if (i < engine->group_count)
            pool_stop(&group->pool);
        if (group->devices[0].shut_down)
            group->devices[0].shut_down(group->devices);
        if (i < engine->group_count)
            plan_cache_destroy(&group->plans);
    }
    free(engine);
}

static DeviceStatus status_of(const Device *device)
{
    return (DeviceStatus){
        .name = device->name, .driver = device->driver, .software = device->software};
}

bool engine_device(Engine *engine, int index, DeviceStatus *status)
{
    DeviceGroup *group = engine->groups;
    if (index >= group->device_count)
        index -= group++->device_count;
    if (index >= group->device_count)
        return false;
    *status = status_of(&group->devices[index]);
    status->reason = engine->reason;
    CompileCounts counts = compile_service_counts(index ? NULL : group->pool.compiler);
    status->shaders_compiled = counts.compiled;
    status->compile_failures = counts.failed;
    status->compiling = counts.pending;
    for (int i = -1; i < group->pool.worker_count; i++) {
        Worker *worker = i < 0 ? &group->pool.caller : &group->pool.workers[i];
        if (worker->device != &group->devices[index])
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
        status->interpreted += worker->interpreted;
        status->dispatches += worker->dispatched;
        status->shaders_compiled += worker->compiled;
        status->weight_bytes_uploaded += worker->uploaded;
    }
    for (int twin = 0; twin < 2; twin++) {
        Residents *residents = &group->pool.residents[index][twin];
        status->weight_bytes += residents_bytes(residents);
        status->resets += MAX(residents->era, 1) - 1;
    }
    return true;
}

bool engine_take_compile_failure(Engine *engine, Error *error)
{
    for (int i = 0; i < engine->group_count; i++)
        if (compile_service_take_failure(engine->groups[i].pool.compiler, error))
            return true;
    return false;
}

EngineStatus engine_status(Engine *engine)
{
    EngineStatus status = {0};
    for (DeviceGroup *group = engine->groups; group < engine->groups + engine->group_count;
         group++) {
        QueueLoad load = queue_load(&group->pool.queue);
        status.queue =
            (QueueLoad){status.queue.length + load.length, MAX(status.queue.wait, load.wait)};
        plan_cache_report(&group->plans, &status);
    }
    return status;
}

void engine_sweep(Engine *engine)
{
    for (DeviceGroup *group = engine->groups; group < engine->groups + engine->group_count; group++)
        queue_sweep(&group->pool.queue);
}

uint64_t engine_plans_compiled(Engine *engine)
{
    return engine->groups[0].plans.compiled + engine->groups[1].plans.compiled;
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
