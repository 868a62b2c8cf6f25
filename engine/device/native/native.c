/* The host's cores as a device: its compiler, its memory and its capabilities. */
#include "engine/base/budget.h"
#include "engine/base/system.h"
#include "engine/base/weight_memory.h"
#include "engine/device/native/libraries.h"
#include "engine/device/native/native_run.h"
#include "engine/device/paired/paired.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = WEIGHT_ALIGNMENT };

struct Context {
    char *memory;
    size_t bytes;
};

/* Huge pages spare the processor from looking up a page for each 4 KiB that it streams through. */
static void *allocate(size_t bytes)
{
    const size_t huge = 2 << 20;
    void *memory = NULL;
    if (posix_memalign(&memory, bytes < huge ? ALIGNMENT : huge, bytes))
        return NULL;
    if (bytes >= huge)
        madvise(memory, bytes / huge * huge, MADV_HUGEPAGE);
    return memory;
}

static void free_memory(Context *context)
{
    free(context->memory);
    budget_give(context->bytes);
    *context = (Context){0};
}

/* The working memory of a run and its companions. */
typedef struct {
    Scope scope;
    Context *context;
    Run *run;
    char *memory;
} Start;

static void find_memory(void *argument)
{
    Start *start = argument;
    Context *context = start->context;
    size_t bytes = ALIGNMENT + native_run_bytes(start->run);
    for (const Run *run = start->run->companion; run; run = run->companion)
        bytes += native_run_bytes(run);
    if (context && context->bytes < bytes) {
        free_memory(context);
        Error error;
        if (!budget_take(bytes, start->run->held_bytes, &error))
            scope_fail_with(&start->scope, &error);
        *context = (Context){allocate(bytes), bytes};
        if (!context->memory) {
            free_memory(context);
            scope_fail(&start->scope, ERR_UNAVAILABLE, "the server could not allocate %zu MiB",
                       bytes >> 20);
        }
    }
    char *memory = context ? context->memory : scope_reserve(&start->scope, bytes);
    start->memory = memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT);
}

static bool run_program(const Device *device, Context *context, Run *run)
{
    if (run->only_compile)
        return true;
    Start start = {.context = context, .run = run};
    bool worked = scope_try(&start.scope, find_memory, &start);
    if (worked)
        worked = native_run(device->handle, run, start.memory);
    else
        run->error = start.scope.error;
    if (context && context->bytes > device->options.idle_bytes)
        free_memory(context);
    scope_free(&start.scope);
    return worked;
}

static void *keep(Context *context, const Word *data, size_t bytes)
{
    (void)context;
    void *kept = allocate(bytes);
    return kept ? memcpy(kept, data, bytes) : NULL;
}

static void discard(Context *context, void *kept)
{
    (void)context;
    free(kept);
}

static Context *open_context(const Device *device, Error *error)
{
    (void)device;
    Context *context = calloc(1, sizeof *context);
    if (!context)
        error_set(error, ERR_UNAVAILABLE, "out of memory");
    return context;
}

static size_t working_bytes(const Context *context)
{
    return context->bytes;
}

static void close_context(Context *context)
{
    free_memory(context);
    free(context);
}

static void shut_down(Device *device)
{
    Native *native = device->handle;
    thread_pool_destroy(native->threads);
    compiler_close(&native->compiler);
    free(native);
    *device = (Device){0};
}

static int build(const Device *device, Context *context, Compiled *const *kernels, int count,
                 const Deadline *deadline, Error *error)
{
    (void)context;
    return libraries_build(&((Native *)device->handle)->compiler, kernels, count, deadline, error);
}

bool native_find_device(Device *device, const DeviceOptions *options, Error *error)
{
    int cores = system_cores();
    Native *native = calloc(1, sizeof *native);
    if (!native || !(native->threads = thread_pool_create(cores - 1, native_prepare_thread))) {
        error_set(error, ERR_UNAVAILABLE, "out of memory");
        free(native);
        return false;
    }
    native->cores = cores;
    *error = (Error){0};
    *device = (Device){.software = true,
                       .contextless = true,
                       .reads_in_place = true,
                       .options = *options,
                       .target = {.language = LANGUAGE_C,
                                  .vectorises_loops = true,
                                  .packs_products = true,
                                  .packs_masks = true,
                                  .bindings = MAX_BINDINGS,
                                  .alignment = ALIGNMENT,
                                  .tensor_bytes = (int64_t)MAX_ELEMENTS * (int64_t)sizeof(Word),
                                  .invocations = 1,
                                  .has_64_bits = true,
                                  .has_routines = true,
                                  .exact_division = true},
                       .handle = native,
                       .open = open_context,
                       .run = run_program,
                       .unload = libraries_unload,
                       .keep = keep,
                       .discard = discard,
                       .working_bytes = working_bytes,
                       .free_working_memory = free_memory,
                       .close = close_context,
                       .shut_down = shut_down};
    Target *target = &device->target;
    if (options->compile != COMPILE_NEVER &&
        libraries_find_compiler(&native->compiler, options->files, target, error))
        device->build = build;
    else
        interpreter_describe(interpreter_blocks(INT32_MAX), target);
    target->pairs_products = target->vector_lanes == 16 && paired_products_pay();
    native->blocks = interpreter_blocks(target->vector_lanes);
    snprintf(device->name, sizeof device->name, "cpu (%d cores, %d-bit vectors)", cores,
             32 * target->vector_lanes);
    snprintf(device->driver, sizeof device->driver, "%s",
             device->build ? native->compiler.version : "interpreter");
    if (device->build || options->compile != COMPILE_WAIT)
        return true;
    shut_down(device);
    return false;
}
