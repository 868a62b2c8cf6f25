/* Runs programs on the host's cores, each kernel as compiled C or else interpreted. A lone request
 * shares its large kernels with the idle cores; under load each keeps to its own. */
#include "engine/device/native/native_run.h"

#include "engine/base/system.h"
#include "engine/device/lapack/routines.h"
#include "engine/device/paired/paired.h"

#include <string.h>

typedef void Entry(void *const *tensors, const int32_t *parameters, int begin, int end);

typedef struct {
    Native *native;
    Run *run;
    char *memory;
    int step; /* the next */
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

void native_prepare_thread(void)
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
        paired_multiply(&n->kernel->layout, n->tensors[n->kernel->layout.product.b_slot], begin,
                        end, run_piece, argument, 1);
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

static Entry *entry_of(const Run *run, const Kernel *kernel)
{
    const Compiled *compiled = run->compiled ? run->compiled[kernel->number] : NULL;
    return compiled ? (Entry *)compiled->entry : NULL;
}

static void choose_entry(NativeRun *n, int index)
{
    n->entry = entry_of(n->run, n->kernel);
    n->run->counts.interpreted += !n->entry;
    if (n->run->kernel_times)
        n->run->kernel_times[index].interpreted |= !n->entry;
}

static void bind_operands(NativeRun *n, const Kernel *kernel, const size_t *shifts)
{
    for (int slot = 0; slot < kernel->binding_count; slot++) {
        const Binding *binding = &kernel->bindings[slot];
        n->tensors[slot] = binding->resident ? n->run->residents[binding->resident - 1]
                                             : n->memory + binding->place.span.offset +
                                                   shifts[binding->place.cursor];
    }
    n->kernel = kernel;
}

static int idle_cores(const NativeRun *n)
{
    return n->native->cores - MAX(n->native->running, n->run->busy ? *n->run->busy : 0);
}

/* Each share of a paired product copies its rows of a, so with few rows the shares are few. */
static int shares_per_thread(const Kernel *kernel)
{
    enum { USUAL = 4 };
    const Layout *layout = &kernel->layout;
    return layout->skeleton == SKELETON_PAIRED
               ? MIN(CEIL_DIV(layout->product.batches * layout->product.tiles, 2), USUAL)
               : USUAL;
}

/* Less work than this is done sooner than its operands reach another core's cache. */
static int threads_for(const Kernel *kernel)
{
    const double worth_a_thread = 1e6, product_speed = 4; /* operations and bytes */
    bool multiplies =
        kernel->layout.skeleton == SKELETON_PRODUCT || kernel->layout.skeleton == SKELETON_PAIRED;
    double work = kernel->flops / (multiplies ? product_speed : 1) + kernel->traffic;
    return (int)MIN(work / worth_a_thread, INT16_MAX);
}

static bool dispatch(void *self, int index, const size_t *shifts)
{
    NativeRun *n = self;
    const Kernel *kernel = &n->run->program->kernels.at[index];
    bind_operands(n, kernel, shifts);
    if (kernel->definition)
        choose_entry(n, index);
    else if (!prepare_routine(n))
        return false;
    parallel_for(n->native->threads, MIN(threads_for(kernel) - 1, idle_cores(n)),
                 shares_per_thread(kernel), kernel->groups,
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

static const Backend BACKEND = {dispatch, copy, read_back, wait_for_nothing};

static bool run_until(NativeRun *n, int end)
{
    int first = n->step;
    n->step = end;
    return run_some_steps(n->run, &BACKEND, n, first, end);
}

/* The weight that a step streams, or NULL. */
static const void *weight_at(const NativeRun *n, int step)
{
    const Program *program = n->run->program;
    const Binding *b =
        step < program->steps.count
            ? kernel_streamed_weight(&program->kernels.at[program->steps.at[step].kernel])
            : NULL;
    return b ? n->run->residents[b->resident - 1] : NULL;
}

static bool run_to_next_weight(NativeRun *n)
{
    int end = n->step;
    while (end < n->run->program->steps.count && !weight_at(n, end))
        end++;
    return run_until(n, end);
}

/* Adds the run's next kernel to the products, if it can be one of them. */
static bool join(JoinedProducts *joined, NativeRun *n, int *items)
{
    const Run *run = n->run;
    int index = run->program->steps.at[n->step].kernel;
    const Kernel *kernel = &run->program->kernels.at[index];
    if (kernel->layout.skeleton != SKELETON_PAIRED || !entry_of(run, kernel) ||
        (joined->count && !paired_can_join(&joined->layout, &kernel->layout)))
        return false;
    bind_operands(n, kernel, (size_t[]){0});
    choose_entry(n, index);
    n->run->counts.dispatched++;
    n->step++;
    *items = paired_join(joined, &kernel->layout, n);
    return true;
}

/* Paired products by this weight become one. Others follow each other, and find it in a cache. */
static bool multiply_by(const void *weight, NativeRun *runs, int count)
{
    JoinedProducts joined = {weight, run_piece};
    int items = 0;
    bool waits[MOST_COMPANIONS], worked = true;
    for (int i = 0; i < count && worked; i++)
        if ((waits[i] = weight_at(&runs[i], runs[i].step) == weight))
            worked = join(&joined, &runs[i], &items) || run_until(&runs[i], runs[i].step + 1);
    if (worked && items)
        parallel_for(runs->native->threads, idle_cores(runs), 1, items, paired_multiply_joined,
                     &joined);
    for (int i = 0; i < count && worked; i++)
        worked = !waits[i] || run_to_next_weight(&runs[i]);
    return worked;
}

/* Each goes on alone until it is to stream a weight. These programs have no loops. */
static bool run_in_step(NativeRun *runs, int count)
{
    bool worked = true;
    for (int i = 0; i < count && worked; i++)
        worked = run_to_next_weight(&runs[i]);
    for (int i = 0; i < count; i++)
        for (const void *weight; worked && (weight = weight_at(&runs[i], runs[i].step));)
            worked = multiply_by(weight, runs, count);
    return worked;
}

size_t native_run_bytes(const Run *run)
{
    return ROUND_UP(run->program->bytes, READ_MARGIN) + 2 * (size_t)READ_MARGIN;
}

bool native_run(Native *native, Run *run, char *memory)
{
    NativeRun runs[MOST_COMPANIONS];
    int count = 0;
    for (Run *each = run; each; memory += native_run_bytes(each), each = each->companion) {
        runs[count++] = (NativeRun){native, each, memory + READ_MARGIN};
        for (int i = 0; i < each->program->uploads.count; i++) {
            const Upload *upload = &each->program->uploads.at[i];
            memcpy(memory + READ_MARGIN + upload->span.offset,
                   upload->data ? upload->data : each->inputs[upload->input], upload->span.bytes);
        }
    }
    unsigned mode = flush_subnormals();
    native->running++;
    bool worked = count > 1 ? run_in_step(runs, count) : run_steps(run, &BACKEND, runs);
    native->running--;
    restore_mode(mode);
    return worked;
}
