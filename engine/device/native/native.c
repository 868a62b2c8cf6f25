/* Runs programs as C on the host's cores. A lone request shares its large kernels with the idle
 * cores; under load each keeps to its own. */
#include "engine/base/budget.h"
#include "engine/base/system.h"
#include "engine/base/weight_memory.h"
#include "engine/device/device.h"
#include "engine/device/native/compiler.h"
#include "engine/device/native/parallel_for.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = WEIGHT_ALIGNMENT };

typedef void Entry(void *const *tensors, const int32_t *parameters, int begin, int end);

typedef struct {
    atomic_int holders; /* the cache and the runs that use it */
    void *library;
    Entry *entry;
} Loaded;

typedef struct {
    Compiler compiler;
    pthread_mutex_t lock; /* for the cache */

    Lru *loaded;
    ThreadPool *threads;
    int cores;
    atomic_int running;
} Native;

struct Context {
    char *memory;
    size_t bytes;
};

typedef struct {
    Scope *scope;
    Native *native;
    Run *run;
    char *memory;
    Loaded **kernels;
    /* Of the kernel under way: */
    Entry *entry;
    const int32_t *parameters;
    void *tensors[MAX_BINDINGS];
} NativeRun;

/* Subnormals can take a hundred times as long as other numbers. Returns the mode before. */
static unsigned flush_subnormals(void)
{
#ifdef __x86_64__
    unsigned before = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(before | 0x8040);
    return before;
#else
    return 0;
#endif
}

static void restore_mode(unsigned mode)
{
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(mode);
#else
    (void)mode;
#endif
}

static void prepare_helper(void)
{
    flush_subnormals();
}

static void release(void *value)
{
    Loaded *loaded = value;
    if (loaded && atomic_fetch_sub(&loaded->holders, 1) == 1) {
        if (loaded->library)
            dlclose(loaded->library);
        free(loaded);
    }
}

/* Holds the kernels that are loaded. Returns whether all are. */
static bool hold(NativeRun *n)
{
    const Program *program = n->run->program;
    bool all = true;
    pthread_mutex_lock(&n->native->lock);
    for (int i = 0; i < program->kernels.count; i++) {
        if (!n->kernels[i] &&
            (n->kernels[i] = lru_get(n->native->loaded, program->kernels.at[i].source)))
            n->kernels[i]->holders++;
        all &= n->kernels[i] != NULL;
    }
    pthread_mutex_unlock(&n->native->lock);
    return all;
}

static bool has_kernels(const Device *device, const Program *program)
{
    Native *native = device->handle;
    bool all = true;
    pthread_mutex_lock(&native->lock);
    for (int i = 0; all && i < program->kernels.count; i++)
        all = lru_get(native->loaded, program->kernels.at[i].source);
    pthread_mutex_unlock(&native->lock);
    return all;
}

typedef struct {
    int count;
    void *at[];
} Libraries;

static void close_libraries(void *argument)
{
    Libraries *libraries = argument;
    for (int i = 0; i < libraries->count; i++)
        if (libraries->at[i])
            dlclose(libraries->at[i]);
}

/* Empty places for handles. Those that are left in them are closed with the scope. */
static Libraries *libraries_in(Scope *scope, int count)
{
    Libraries *libraries = scope_alloc(scope, sizeof *libraries + (size_t)count * sizeof(void *));
    libraries->count = count;
    scope_defer(scope, close_libraries, libraries);
    return libraries;
}

static void load_missing(void *argument)
{
    NativeRun *n = argument;
    const Program *program = n->run->program;
    Table firsts = {.scope = n->scope}; /* equal sources are one string */
    LIST(const char *) sources = {0};
    for (int i = 0; i < program->kernels.count; i++) {
        const void *source = program->kernels.at[i].source.bytes;
        if (!n->kernels[i] && !table_get(&firsts, &source, sizeof source)) {
            table_entry(&firsts, &source, sizeof source)->value = &n->kernels[i];
            PUSH(n->scope, sources, source);
        }
    }
    void **libraries = libraries_in(n->scope, sources.count)->at;
    n->run->counts.compiled += (uint64_t)compiler_load(&n->native->compiler, n->scope, sources.at,
                                                       sources.count, n->run->deadline, libraries);

    for (int i = 0, next = 0; i < program->kernels.count; i++) {
        LruKey source = program->kernels.at[i].source;
        if (n->kernels[i])
            continue;
        Loaded **first = table_get(&firsts, &source.bytes, sizeof source.bytes);
        if (*first) {
            (n->kernels[i] = *first)->holders++;
            continue;
        }
        Loaded *loaded = n->kernels[i] = malloc(sizeof *loaded);
        require(n, loaded, ERR_UNAVAILABLE, "the server is out of memory");
        *loaded = (Loaded){1, libraries[next], (Entry *)dlsym(libraries[next], "kernel")};
        libraries[next++] = NULL;
        pthread_mutex_lock(&n->native->lock);
        loaded->holders +=
            !lru_get(n->native->loaded, source) && lru_put(n->native->loaded, source, loaded, 1);
        pthread_mutex_unlock(&n->native->lock);
    }
}

static void run_items(void *argument, int begin, int end)
{
    const NativeRun *n = argument;
    n->entry(n->tensors, n->parameters, begin, end);
}

static bool dispatch(void *self, int index)
{
    const double worth_a_thread = 4e5; /* operations and bytes: some ten microseconds */
    NativeRun *n = self;
    const Kernel *kernel = &n->run->program->kernels.at[index];
    for (int slot = 0; slot < kernel->binding_count; slot++) {
        const Binding *binding = &kernel->bindings[slot];
        n->tensors[slot] = binding->resident ? n->run->residents[binding->resident - 1]
                                             : n->memory + binding->span.offset;
    }
    n->entry = n->kernels[index]->entry;
    n->parameters = kernel->parameters;
    double threads = MIN((kernel->flops + kernel->traffic) / worth_a_thread, n->native->cores);
    int idle = n->native->cores - MAX(n->native->running, n->run->busy ? *n->run->busy : 0);
    parallel_for(n->native->threads, MIN((int)threads - 1, idle), kernel->groups, run_items, n);
    return true;
}

static void copy(void *self, Span from, size_t to)
{
    const NativeRun *n = self;
    memcpy(n->memory + to, n->memory + from.offset, from.bytes);
}

static bool read_back(void *self, const Span *spans, int count, Word *const *destinations)
{
    for (int i = 0; i < count; i++)
        memcpy(destinations[i], ((const NativeRun *)self)->memory + spans[i].offset,
               spans[i].bytes);
    return true;
}

static void wait_for_nothing(void *self)
{
    (void)self;
}

static void free_memory(Context *context)
{
    free(context->memory);
    budget_give(context->bytes);
    *context = (Context){0};
}

static char *memory_for(NativeRun *n, Context *context)
{
    size_t bytes = n->run->program->bytes + ALIGNMENT;
    if (context && context->bytes < bytes) {
        free_memory(context);
        Error error;
        if (!budget_take(bytes, n->run->held_bytes, &error))
            scope_fail_with(n->scope, &error);
        *context = (Context){malloc(bytes), bytes};
        if (!context->memory) {
            free_memory(context);
            fail(n, ERR_UNAVAILABLE, "the server could not allocate %zu MiB", bytes >> 20);
        }
    }
    char *memory = context ? context->memory : scope_reserve(n->scope, bytes);
    return memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT);
}

typedef struct {
    NativeRun *native_run;
    Context *context;
} Start;

static void get_ready(void *argument)
{
    NativeRun *n = ((Start *)argument)->native_run;
    n->kernels = NEW(n->scope, Loaded *, n->run->program->kernels.count);
    if (!hold(n)) {
        double start = system_seconds();
        load_missing(n);
        n->run->compile_seconds += system_seconds() - start;
    }
    if (!n->run->only_compile)
        n->memory = memory_for(n, ((Start *)argument)->context);
}

static void execute(NativeRun *n)
{
    static const Backend backend = {dispatch, copy, read_back, wait_for_nothing};
    const Program *program = n->run->program;
    for (int i = 0; i < program->uploads.count; i++) {
        const Upload *upload = &program->uploads.at[i];
        memcpy(n->memory + upload->span.offset,
               upload->data ? upload->data : n->run->inputs[upload->input], upload->span.bytes);
    }
    unsigned mode = flush_subnormals();
    n->native->running++;
    run_steps(n->run, &backend, n);
    n->native->running--;
    restore_mode(mode);
}

static bool run_program(const Device *device, Context *context, Run *run)
{
    Scope scope = {0};
    NativeRun n = {&scope, device->handle, run};
    if (!scope_try(&scope, get_ready, &(Start){&n, context}))
        run->error = scope.error;
    else if (!run->only_compile)
        execute(&n);
    for (int i = 0; n.kernels && i < run->program->kernels.count; i++)
        release(n.kernels[i]);
    if (context && context->bytes > device->options.idle_bytes)
        free_memory(context);
    scope_free(&scope);
    return !run->error.code;
}

static void *keep(Context *context, const Word *data, size_t bytes)
{
    (void)context;
    void *kept = aligned_alloc(ALIGNMENT, ROUND_UP(bytes, ALIGNMENT));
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
    lru_destroy(native->loaded);
    compiler_close(&native->compiler);
    free(native);
    *device = (Device){0};
}

/* The compiler says how wide the vectors are, which also shows that it works. */
static const char PROBE[] = "#if defined __AVX512F__\n"
                            "const int shape[] = {16, 32};\n"
                            "#elif defined __AVX__\n"
                            "const int shape[] = {8, 16};\n"
                            "#elif defined __aarch64__\n"
                            "const int shape[] = {4, 32};\n"
                            "#else\n"
                            "const int shape[] = {4, 16};\n"
                            "#endif\n";

typedef struct {
    Scope *scope;
    Device *device;
} Search;

static void describe(void *argument)
{
    Search *search = argument;
    Device *device = search->device;
    Native *native = device->handle;
    require(search, native->loaded && native->threads, ERR_UNAVAILABLE, "out of memory");
    compiler_open(&native->compiler, search->scope, device->options.files);
    Libraries *probe = libraries_in(search->scope, 1);
    compiler_load(&native->compiler, search->scope, (const char *[]){PROBE}, 1,
                  (Deadline){.at = system_seconds() + COMPILER_START_SECONDS}, probe->at);
    const int *shape = dlsym(probe->at[0], "shape");
    require(search, shape, ERR_DEVICE, "the C compiler builds libraries that export nothing");
    device->target = (Target){.language = LANGUAGE_C,
                              .vectorises_loops = true,
                              .packs_products = true,
                              .packs_masks = true,
                              .vector_lanes = shape[0],
                              .vector_registers = shape[1],
                              .bindings = MAX_BINDINGS,
                              .alignment = ALIGNMENT,
                              .tensor_bytes = (int64_t)MAX_ELEMENTS * (int64_t)sizeof(Word),
                              .invocations = 1,
                              .has_64_bits = true,
                              .exact_division = true};
    snprintf(device->name, sizeof device->name, "cpu (%d cores, %d-bit vectors)", native->cores,
             32 * shape[0]);
    snprintf(device->driver, sizeof device->driver, "%s", native->compiler.version);
}

bool native_find_device(Device *device, const DeviceOptions *options, Error *error)
{
    Native *native = malloc(sizeof *native);
    error_set(error, ERR_UNAVAILABLE, "out of memory");
    if (!native)
        return false;
    int cores = system_cores();
    *native = (Native){.lock = PTHREAD_MUTEX_INITIALIZER,
                       .loaded = lru_create((size_t)options->kernels, release),
                       .threads = thread_pool_create(cores - 1, prepare_helper),
                       .cores = cores};
    *device = (Device){.software = true,
                       .contextless = true,
                       .reads_in_place = true,
                       .options = *options,
                       .handle = native,
                       .open = open_context,
                       .run = run_program,
                       .has_kernels = has_kernels,
                       .keep = keep,
                       .discard = discard,
                       .working_bytes = working_bytes,
                       .free_working_memory = free_memory,
                       .close = close_context,
                       .shut_down = shut_down};
    Scope scope = {0};
    bool found = scope_try(&scope, describe, &(Search){&scope, device});
    *error = scope.error;
    scope_free(&scope);
    if (!found)
        shut_down(device);
    return found;
}
