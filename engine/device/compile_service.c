#include "engine/device/compile_service.h"

#include "engine/base/system.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    CANDIDATE_BYTES = 8 << 20, /* of definitions that are counted but not compiled */
    QUEUE_BYTES = 4 << 20,     /* twice that for hot ones */
    LARGEST_BATCH = 8,
    MOST_THREADS = 32,
    RETRY_SECONDS = 10,
};

/* Of the time that a kernel has lost for want of compiled code: when it joins the queue, and when
 * it is hot, which is about when compiling it would have paid. Until then it gets only idle cores.
 */
static const double WARM_SECONDS = 1e-3, HOT_SECONDS = 50e-3;

typedef enum { WARM, HOT, AWAITED } Urgency;

typedef struct Entry {
    Compiled compiled;
    CompileService *service;
    LruKey key;
    atomic_int holders; /* the caches, the queue and runs */
    /* The service's lock guards these. */
    enum { RESTING, QUEUED, BUILDING } state;
    TAILQ_ENTRY(Entry) in_queue;
    int runs, waiters;
    double heat, retry_at;
    Error *failure; /* of the latest attempt */
    _Alignas(KernelDefinition) char bytes[];
} Entry;

typedef struct {
    CompileService *service;
    pthread_t thread;
    Urgency least, most;  /* that it takes */
    atomic_bool recalled; /* from its batch */
} Builder;

struct CompileService {
    const Device *device;
    pthread_mutex_t lock;
    pthread_cond_t queued, built;
    Lru *ready, *candidates;
    TAILQ_HEAD(, Entry) queue;
    size_t queue_bytes;
    CompileCounts counts;
    Error latest_failure;
    bool failure_is_news;
    bool stopping;
    int builder_count;
    Builder builders[MOST_THREADS];
};

static void release(void *value)
{
    Entry *entry = value;
    if (!entry || atomic_fetch_sub(&entry->holders, 1) != 1)
        return;
    if (entry->compiled.library)
        entry->service->device->unload(entry->compiled.library);
    free(entry->failure);
    free(entry);
}

static Urgency urgency_of(const Entry *entry)
{
    return entry->waiters ? AWAITED : entry->heat >= HOT_SECONDS ? HOT : WARM;
}

/* The functions from here to build_batch() are called with the lock. This returns NULL when out of
 * memory. */
static Entry *entry_for(CompileService *s, LruKey key)
{
    Entry *entry = lru_get(s->ready, key);
    if (entry || (entry = lru_get(s->candidates, key)) ||
        !(entry = malloc(sizeof *entry + key.length)))
        return entry;
    *entry = (Entry){
        {(const KernelDefinition *)entry->bytes}, s, {entry->bytes, key.length, key.hash}, 1};
    memcpy(entry->bytes, key.bytes, key.length);
    if (lru_put(s->candidates, key, entry, sizeof *entry + 2 * key.length))
        return entry;
    free(entry);
    return NULL;
}

static void enqueue(CompileService *s, Entry *entry)
{
    Urgency urgency = urgency_of(entry);
    bool has_room = s->queue_bytes < (size_t)QUEUE_BYTES * (urgency == HOT ? 2 : 1);
    if (entry->state != RESTING || entry->compiled.entry ||
        (urgency != AWAITED &&
         (!has_room || (entry->failure && system_seconds() < entry->retry_at))))
        return;
    entry->state = QUEUED;
    entry->holders++;
    TAILQ_INSERT_TAIL(&s->queue, entry, in_queue);
    s->queue_bytes += entry->key.length;
    s->counts.pending++;
    pthread_cond_broadcast(&s->queued);
}

static void note_want(CompileService *s, Entry *entry, double seconds, bool at_once)
{
    Urgency before = urgency_of(entry);
    entry->heat += seconds;
    entry->runs += entry->runs < 2;
    if (at_once || entry->runs > 1 || entry->heat >= WARM_SECONDS)
        enqueue(s, entry);
    if (entry->state == QUEUED && urgency_of(entry) != before)
        pthread_cond_broadcast(&s->queued);
    /* The first builder may wait long for a core. */
    if (entry->state == BUILDING && before == WARM && urgency_of(entry) != WARM)
        s->builders[0].recalled = true;
}

static void keep_ready(CompileService *s, Entry *entry)
{
    entry->holders += !lru_get(s->ready, entry->key) && lru_put(s->ready, entry->key, entry, 1);
    lru_remove(s->candidates, entry->key);
}

/* Returns how many the builder could take, and in *hottest the first of them. */
static int find_work(const Builder *b, Entry **hottest)
{
    int count = 0;
    *hottest = NULL;
    for (Entry *entry = TAILQ_FIRST(&b->service->queue); entry;
         entry = TAILQ_NEXT(entry, in_queue)) {
        Urgency urgency = urgency_of(entry);
        if (urgency < b->least || urgency > b->most)
            continue;
        count++;
        if (!*hottest || (urgency == urgency_of(*hottest) ? entry->heat > (*hottest)->heat
                                                          : urgency > urgency_of(*hottest)))
            *hottest = entry;
    }
    return count;
}

/* Starting a compiler takes as long as a small kernel does, so several go through one run. What is
 * awaited is shared out over the cores. Returns 0 once the service stops. */
static int take_batch(const Builder *b, Entry **batch)
{
    CompileService *s = b->service;
    int waiting = 0, count = 0;
    while (!s->stopping && !(waiting = find_work(b, batch)))
        pthread_cond_wait(&s->queued, &s->lock);
    if (s->stopping)
        return 0;
    int most =
        urgency_of(*batch) == AWAITED ? CEIL_DIV(waiting, s->builder_count - 1) : LARGEST_BATCH / 2;
    do {
        Entry *entry = batch[count++];
        TAILQ_REMOVE(&s->queue, entry, in_queue);
        s->queue_bytes -= entry->key.length;
        entry->state = BUILDING;
    } while (count < MIN(most, LARGEST_BATCH) && find_work(b, batch + count));
    return count;
}

static void note_outcome(CompileService *s, Entry *entry, const Error *error)
{
    entry->state = RESTING;
    s->counts.pending--;
    if (entry->compiled.entry) {
        keep_ready(s, entry);
    } else if (error->code == ERR_ABANDONED) {
        enqueue(s, entry);
    } else {
        s->counts.failed++;
        s->failure_is_news |= strcmp(error->message, s->latest_failure.message) != 0;
        s->latest_failure = *error;
        entry->retry_at = system_seconds() + RETRY_SECONDS;
        if ((entry->failure = entry->failure ? entry->failure : malloc(sizeof *error)))
            *entry->failure = *error;
    }
    release(entry);
}

static int build_batch(const Builder *b, Context **context, Entry *const *batch, int count,
                       Error *error)
{
    const Device *device = b->service->device;
    Compiled *kernels[LARGEST_BATCH];
    for (int i = 0; i < count; i++)
        kernels[i] = &batch[i]->compiled;
    if (!device->contextless && !*context && !(*context = device->open(device, error)))
        return 0;
    Deadline deadline = {.compile_limit = device->options.max_compile_time,
                         .compiling_since = system_seconds(),
                         .abandoned = &b->recalled,
                         .in_spare_time = b->most == WARM};
    return device->build(device, *context, kernels, count, &deadline, error);
}

static void *work(void *argument)
{
    Builder *b = argument;
    CompileService *s = b->service;
    if (b->most == WARM)
        system_lower_priority();
    Context *context = NULL;
    Entry *batch[LARGEST_BATCH];
    pthread_mutex_lock(&s->lock);
    for (int count; (count = take_batch(b, batch));) {
        b->recalled = false;
        pthread_mutex_unlock(&s->lock);
        Error error = {0};
        int compiled = build_batch(b, &context, batch, count, &error);
        pthread_mutex_lock(&s->lock);
        s->counts.compiled += (uint64_t)compiled;
        for (int i = 0; i < count; i++)
            note_outcome(s, batch[i], &error);
        pthread_cond_broadcast(&s->built);
    }
    pthread_mutex_unlock(&s->lock);
    if (context)
        s->device->close(context);
    return NULL;
}

CompileService *compile_service_start(const Device *device)
{
    CompileService *s = malloc(sizeof *s);
    if (!s)
        return NULL;
    *s = (CompileService){device,
                          PTHREAD_MUTEX_INITIALIZER,
                          PTHREAD_COND_INITIALIZER,
                          PTHREAD_COND_INITIALIZER,
                          lru_create((size_t)device->options.kernels, release),
                          lru_create(CANDIDATE_BYTES, release)};
    TAILQ_INIT(&s->queue);
    int cores = MIN(system_cores(), MOST_THREADS - 1),
        hot = device->contextless ? MAX(cores / 2, 1) : 1;
    int threads =
        1 + (device->contextless && device->options.compile == COMPILE_WAIT ? cores : hot);
    while (s->ready && s->candidates && s->builder_count < threads) {
        Builder *b = &s->builders[s->builder_count];
        *b = (Builder){s,
                       .least = !s->builder_count         ? WARM
                                : s->builder_count <= hot ? HOT
                                                          : AWAITED,
                       .most = s->builder_count ? AWAITED : WARM};
        if (pthread_create(&b->thread, NULL, work, b))
            break;
        s->builder_count++;
    }
    if (s->builder_count == threads)
        return s;
    compile_service_stop(s);
    return NULL;
}

void compile_service_stop(CompileService *s)
{
    if (!s)
        return;
    pthread_mutex_lock(&s->lock);
    s->stopping = true;
    for (int i = 0; i < s->builder_count; i++)
        s->builders[i].recalled = true;
    pthread_cond_broadcast(&s->queued);
    pthread_mutex_unlock(&s->lock);
    for (int i = 0; i < s->builder_count; i++)
        pthread_join(s->builders[i].thread, NULL);
    for (Entry *entry = TAILQ_FIRST(&s->queue), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, in_queue);
        release(entry);
    }
    lru_destroy(s->ready);
    lru_destroy(s->candidates);
    free(s);
}

bool compile_service_ask(CompileService *s, const Program *program, double share)
{
    bool all = true;
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < program->definitions.count; i++) {
        const DistinctKernel *kernel = &program->definitions.at[i];
        Entry *entry = share > 0 ? entry_for(s, kernel->key) : lru_get(s->ready, kernel->key);
        all &= entry && entry->compiled.entry;
        if (entry && !entry->compiled.entry)
            note_want(s, entry, share * kernel->seconds, false);
    }
    pthread_mutex_unlock(&s->lock);
    return all;
}

CompileCounts compile_service_counts(CompileService *s)
{
    if (!s)
        return (CompileCounts){0};
    pthread_mutex_lock(&s->lock);
    CompileCounts counts = s->counts;
    pthread_mutex_unlock(&s->lock);
    return counts;
}

bool compile_service_take_failure(CompileService *s, Error *error)
{
    if (!s)
        return false;
    pthread_mutex_lock(&s->lock);
    bool is_news = s->failure_is_news;
    if (is_news)
        *error = s->latest_failure;
    s->failure_is_news = false;
    pthread_mutex_unlock(&s->lock);
    return is_news;
}

/* Call it with the lock. Returns false while the entry may yet be built. */
static bool is_settled(const Entry *entry, Error *error)
{
    if (entry && !entry->compiled.entry && entry->state != RESTING)
        return false;
    if (entry && !entry->compiled.entry && entry->failure)
        *error = *entry->failure;
    else if (!entry || !entry->compiled.entry)
        error_set(error, ERR_UNAVAILABLE, "the server is out of memory");
    return true;
}

/* Call it with the lock. A compiler outlives the deadline, since its kernels serve the next run. */
static void await_all(CompileService *s, Entry *const *held, Run *run)
{
    const double poll_seconds = 0.02;
    int count = run->program->definitions.count;
    Deadline deadline = run->deadline;
    deadline.compiling_since = system_seconds();
    for (int i = 0; i < count; i++) {
        if (held[i]) {
            held[i]->waiters++;
            enqueue(s, held[i]);
        }
    }
    pthread_cond_broadcast(&s->queued);
    for (int i = 0; i < count && !run->error.code;) {
        struct timespec until = system_timespec(system_seconds() + poll_seconds);
        if (is_settled(held[i], &run->error))
            i++;
        else if (deadline_holds(&deadline, system_seconds(), &run->error))
            pthread_cond_clockwait(&s->built, &s->lock, CLOCK_MONOTONIC, &until);
    }
    for (int i = 0; i < count; i++)
        if (held[i])
            held[i]->waiters--;
    pthread_cond_broadcast(&s->queued);
    run->compile_seconds += system_seconds() - deadline.compiling_since;
}

static void hold(CompileService *s, Entry **held, Run *run)
{
    const Program *program = run->program;
    bool all = true, waits = s->device->options.compile == COMPILE_WAIT;
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < program->definitions.count; i++) {
        Entry *entry = held[i] = entry_for(s, program->definitions.at[i].key);
        all &= entry && entry->compiled.entry;
        if (entry)
            entry->holders++;
        if (entry && !entry->compiled.entry && !waits)
            note_want(s, entry, run->only_compile ? 0 : program->definitions.at[i].lost_seconds,
                      run->only_compile);
    }
    if (waits && !all)
        await_all(s, held, run);
    pthread_mutex_unlock(&s->lock);
}

/* A context compiles what it lacks. The driver's own cache then has it for the others. */
static void note_compiled_in_context(CompileService *s, const Program *program)
{
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < program->definitions.count; i++) {
        Entry *entry = entry_for(s, program->definitions.at[i].key);
        if (entry && entry->state == RESTING) {
            entry->compiled.entry = entry;
            keep_ready(s, entry);
        }
    }
    pthread_mutex_unlock(&s->lock);
}

/* Runs `first`, once the kernels of this run and of its companions are held. */
static bool run_holding(CompileService *s, const Device *device, Context *context, Run *first,
                        Run *run)
{
    enum { FEW = 64 };
    if (!run)
        return device->run(device, context, first);
    int count = run->program->definitions.count;
    Entry *few[FEW], **held = count <= FEW ? few : malloc((size_t)count * sizeof(Entry *));
    if (!held) {
        error_set(&run->error, ERR_UNAVAILABLE, "the server is out of memory");
        return false;
    }
    hold(s, held, run);
    run->compiled = (Compiled *const *)held;
    bool worked = !run->error.code && run_holding(s, device, context, first, run->companion);
    run->compiled = NULL;
    for (int i = 0; i < count; i++)
        release(held[i]);
    if (held != few)
        free(held);
    return worked;
}

bool compile_service_run(CompileService *s, const Device *device, Context *context, Run *run)
{
    if (s && device->contextless &&
        (!run->never_compiled || device->options.compile == COMPILE_WAIT))
        return run_holding(s, device, context, run, run);
    bool worked = device->run(device, context, run);
    if (s && worked && run->counts.compiled)
        note_compiled_in_context(s, run->program);
    return worked;
}
