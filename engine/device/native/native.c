/* Runs programs on the host's cores, each kernel as compiled C or else interpreted. A lone request
 * shares its large kernels with the idle cores; under load each keeps to its own. */
#include "engine/base/budget.h"
#include "engine/base/system.h"
#include "engine/base/weight_memory.h"
#include "engine/device/interpreter/interpreter.h"
#include "engine/device/lapack/routines.h"
#include "engine/device/native/libraries.h"
#include "engine/device/native/parallel_for.h"
#include "engine/device/paired/paired.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = WEIGHT_ALIGNMENT };

typedef void Entry(void *const *tensors, const int32_t *parameters, int begin, int end);

typedef struct {
    Compiler compiler;
    const Blocks *blocks;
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
    /* Of the kernel under way: */
    const Kernel *kernel;
    Entry *entry;             /* NULL if it is interpreted */
    const OpenBlas *openblas; /* for one that calls a routine */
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

static void run_piece(void *argument, const Piece *piece)
{
    const NativeRun *n = argument;
    void *tensors[MAX_LOOP_BINDINGS + 1];
    memcpy(tensors, n->tensors, sizeof tensors);
    tensors[n->kernel->binding_count] = (void *)piece;
    n->entry(tensors, n->kernel->parameters, 0, 0);
}

static void run_items(void *argument, int begin, int end)
{
    const NativeRun *n = argument;
    if (n->entry && n->kernel->layout.skeleton == SKELETON_PAIRED)
        paired_multiply(&n->kernel->layout, n->tensors, begin, end, run_piece, argument, 1);
    else if (n->entry)
        n->entry(n->tensors, n->kernel->parameters, begin, end);
    else
        interpret(n->native->blocks, n->kernel, n->tensors, begin, end);
}

static void run_routine(void *argument, int begin, int end)
{
    const NativeRun *n = argument;
    if (n->kernel->call.routine == ROUTINE_BALANCE)
        paired_balance(&n->kernel->call, n->tensors, begin, end);
    else if (n->kernel->bindings->dtype == DT_FLOAT64)
        routine_run_float64(&n->openblas->float64, n->kernel, n->tensors, begin, end);
    else
        routine_run_float32(&n->openblas->float32, n->kernel, n->tensors, begin, end);
}

/* A call cannot be interrupted, so one that would end too late at any speed is not begun. */
static bool prepare_routine(NativeRun *n)
{
    const double peak = 4e11, brief = 1e-3; /* operations a second on one core, and seconds */
    Run *run = n->run;
    double seconds = n->kernel->flops / peak / MIN(n->kernel->groups, n->native->cores);
    if (seconds > brief && run->deadline.at > 0 && system_seconds() + seconds > run->deadline.at) {
        error_set(&run->error, ERR_DEADLINE,
                  "matrices of %d rows would take the request past its deadline (timeoutMs or "
                  "--timeout)",
                  n->kernel->call.side);
        return false;
    }
    return n->kernel->call.routine == ROUTINE_BALANCE || (n->openblas = openblas_load(&run->error));
}

static void choose_entry(NativeRun *n, int index)
{
    const Compiled *compiled = n->run->compiled ? n->run->compiled[n->kernel->number] : NULL;
    n->entry = compiled ? (Entry *)compiled->entry : NULL;
    n->run->counts.interpreted += !n->entry;
    if (n->run->kernel_times)
        n->run->kernel_times[index].interpreted |= !n->entry;
}

static bool dispatch(void *self, int index, const size_t *shifts)
{
    const double worth_a_thread = 4e5; /* operations and bytes: some ten microseconds */
    NativeRun *n = self;
    const Kernel *kernel = &n->run->program->kernels.at[index];
    for (int slot = 0; slot < kernel->binding_count; slot++) {
        const Binding *binding = &kernel->bindings[slot];
        n->tensors[slot] = binding->resident ? n->run->residents[binding->resident - 1]
                                             : n->memory + binding->place.span.offset +
                                                   shifts[binding->place.cursor];
    }
    n->kernel = kernel;
    if (kernel->definition)
        choose_entry(n, index);
    else if (!prepare_routine(n))
        return false;
    double threads = MIN((kernel->flops + kernel->traffic) / worth_a_thread, n->native->cores);
    int idle = n->native->cores - MAX(n->native->running, n->run->busy ? *n->run->busy : 0);
    parallel_for(n->native->threads, MIN((int)threads - 1, idle), kernel->groups,
                 kernel->definition ? run_items : run_routine, n);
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
    size_t bytes = n->run->program->bytes + ALIGNMENT + 2 * (size_t)READ_MARGIN;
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
    return memory + READ_MARGIN + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT);
}

typedef struct {
    NativeRun *native_run;
    Context *context;
} Start;

static void get_ready(void *argument)
{
    NativeRun *n = ((Start *)argument)->native_run;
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
    if (run->only_compile)
        return true;
    Scope scope = {0};
    NativeRun n = {&scope, device->handle, run};
    if (!scope_try(&scope, get_ready, &(Start){&n, context}))
        run->error = scope.error;
    else
        execute(&n);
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
    if (!native || !(native->threads = thread_pool_create(cores - 1, prepare_helper))) {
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
