/* Engines on a device that only moves data, linked in place of the real ones. Compiling a kernel
 * takes a thousand times as long as planning it, so each kernel here just clears what it would
 * write. The sanitizers then check every span of the memory plan. */
#include "engine/device/device.h"
#include "tests/fuzz/fuzz.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

/* The native device, llvmpipe, a GPU, and the least that GLES 3.1 allows. */
static const Target DEVICES[FUZZ_ENGINES] = {
    {.language = LANGUAGE_C,
     .vectorises_loops = true,
     .packs_products = true,
     .packs_masks = true,
     .vector_lanes = 8,
     .vector_registers = 16,
     .bindings = MAX_BINDINGS,
     .alignment = 64,
     .tensor_bytes = 4LL * MAX_ELEMENTS,
     .invocations = 1,
     .has_64_bits = true,
     .has_routines = true,
     .exact_division = true},
    {.bindings = MAX_LOOP_BINDINGS,
     .alignment = 64,
     .tensor_bytes = 128 << 20,
     .row_kernel = true,
     .group_size = 8,
     .steps = 64,
     .invocations = 8,
     .texel_reads = true,
     .exact_division = true},
    {.bindings = MAX_LOOP_BINDINGS,
     .alignment = 64,
     .tensor_bytes = INT32_MAX,
     .row_kernel = true,
     .group_size = 128,
     .steps = 1,
     .invocations = 1 << 15,
     .shared_tiles = true},
    {.bindings = 4,
     .alignment = 256,
     .tensor_bytes = 128 << 20,
     .row_kernel = true,
     .group_size = 128,
     .steps = 1,
     .invocations = 1 << 15},
};

static const Target *starting;

struct Context {
    char unused;
};

typedef struct {
    const Target *target;
    const Program *program;
    char *memory;
} Pretence;

static bool dispatch(void *self, int index, const size_t *shifts)
{
    const Pretence *p = self;
    const Kernel *kernel = &p->program->kernels.at[index];
    if (kernel->binding_count > p->target->bindings || kernel->groups < 1)
        fuzz_fail("a %s kernel has %d bindings and %d groups", kernel->kind, kernel->binding_count,
                  kernel->groups);
    for (int i = 0; i < kernel->binding_count; i++) {
        const Binding *binding = &kernel->bindings[i];
        Span span = {binding->place.span.offset + shifts[binding->place.cursor],
                     binding->place.span.bytes};
        if (!binding->resident && span.offset + span.bytes > p->program->bytes)
            fuzz_fail("a %s kernel reaches past its program's memory", kernel->kind);
        if (binding->written)
            memset(p->memory + span.offset, 0, span.bytes);
    }
    return true;
}

static void copy(void *self, Span from, size_t to)
{
    const Pretence *p = self;
    memcpy(p->memory + to, p->memory + from.offset, from.bytes);
}

static bool read_back(void *self, const Span *spans, int count, Word *const *destinations)
{
    for (int i = 0; i < count; i++)
        memcpy(destinations[i], ((const Pretence *)self)->memory + spans[i].offset, spans[i].bytes);
    return true;
}

static void wait_for_nothing(void *self)
{
    (void)self;
}

static bool run_program(const Device *device, Context *context, Run *run)
{
    (void)context;
    static const Backend backend = {
        .dispatch = dispatch, .copy = copy, .read = read_back, .wait = wait_for_nothing};
    const Program *program = run->program;
    if (run->only_compile)
        return true;
    Pretence p = {&device->target, program, calloc(MAX(program->bytes, 1), 1)};
    for (int i = 0; i < program->uploads.count; i++) {
        const Upload *upload = &program->uploads.at[i];
        memcpy(p.memory + upload->span.offset,
               upload->data ? upload->data : run->inputs[upload->input], upload->span.bytes);
    }
    bool worked = run_steps(run, &backend, &p);
    free(p.memory);
    return worked;
}

static void *keep(Context *context, const Word *data, size_t bytes)
{
    (void)context;
    return memcpy(malloc(bytes), data, bytes);
}

static void discard(Context *context, void *kept)
{
    (void)context;
    free(kept);
}

static Context *open_context(const Device *device, Error *error)
{
    (void)device;
    (void)error;
    static Context context;
    return &context;
}

static void close_context(Context *context)
{
    (void)context;
}

bool native_find_device(Device *device, const DeviceOptions *options, Error *error)
{
    *error = (Error){0};
    *device = (Device){.name = "pretence",
                       .software = true,
                       .contextless = starting->language == LANGUAGE_C,
                       .options = *options,
                       .target = *starting,
                       .open = open_context,
                       .run = run_program,
                       .keep = keep,
                       .discard = discard,
                       .close = close_context};
    return true;
}

int egl_find_devices(Device devices[MAX_DEVICES], const DeviceOptions *options, bool software_too)
{
    (void)devices;
    (void)options;
    (void)software_too;
    return 0;
}

Engine *fuzz_engine(size_t choice)
{
    static Engine *engines[FUZZ_ENGINES];
    Engine **engine = &engines[choice % FUZZ_ENGINES];
    if (*engine)
        return *engine;
    EngineConfig config = engine_defaults();
    config.device = "cpu";
    config.workers = 1;
    config.max_nodes = FUZZ_MAX_NODES;
    config.max_memory = 16 << 20;
    config.max_result = 1 << 18;
    config.max_flops = 1e8;
    config.max_steps = 20;
    config.plan_cache = 4 << 20;
    starting = &DEVICES[choice % FUZZ_ENGINES];
    Error error;
    *engine = engine_start(&config, &error);
    if (!*engine)
        fuzz_fail("%s", error.message);
    return *engine;
}

static void post(Job *job)
{
    sem_post(job->owner);
}

void fuzz_finish(Scope *scope, Job *job)
{
    if (job->complete)
        return;
    sem_t done;
    sem_init(&done, 0, 0);
    job->done = post;
    job->owner = &done;
    engine_submit(job);
    while (sem_wait(&done)) /* libFuzzer's timer interrupts it */
        ;
    if (job->error.code)
        scope_fail_with(scope, &job->error);
}
