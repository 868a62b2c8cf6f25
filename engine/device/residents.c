#include "engine/device/residents.h"

#include "engine/base/budget.h"
#include "engine/base/buffers.h"
#include "engine/base/mapping.h"

#include <stdlib.h>

enum { MOST_LEFT_SPARE = 32 << 20 };

/* An era ends with each reset of the GPU, which destroys the buffers that were made in it. */
typedef struct {
    Digest digest;
    uint64_t era;
} Key;

typedef struct {
    Residents *residents;
    uint64_t model, era;
    size_t counted; /* in the budget */
    int holders;    /* the cache and the runs that use it */
    void *handle;
    bool borrowed; /* from the model, which every run that can find its key holds */
} Kept;

typedef struct {
    Scope *scope;
    Residents *residents;
    Context *context;
    Run *run;
    Kept **held;
} Acquisition;

/* Call it with the lock. */
static void release(void *value)
{
    Kept *kept = value;
    if (kept && --kept->holders == 0) {
        if (!kept->borrowed)
            kept->residents->device->discard(kept->residents->context, kept->handle);
        budget_give(kept->counted);
        free(kept);
    }
}

static void lock(Residents *residents, Context *context)
{
    pthread_mutex_lock(&residents->lock);
    residents->context = context;
}

static void unlock(Residents *residents)
{
    pthread_mutex_unlock(&residents->lock);
}

void residents_init(Residents *residents, const Device *device, CompileService *compiler)
{
    *residents =
        (Residents){device, compiler, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
}

void residents_clear(Residents *residents, Context *context)
{
    lock(residents, context);
    lru_destroy(residents->kept);
    residents->kept = NULL;
    unlock(residents);
}

void residents_forget(Residents *residents, uint64_t model)
{
    lock(residents, NULL);
    if (residents->forgotten_count < MAX_FORGOTTEN)
        residents->forgotten[residents->forgotten_count] = model;
    residents->forgotten_count += residents->kept && residents->forgotten_count <= MAX_FORGOTTEN;
    unlock(residents);
}

static bool is_forgotten(const void *value, const void *context)
{
    const Residents *residents = context;
    bool found =
        residents->forgotten_count > MAX_FORGOTTEN || ((const Kept *)value)->era < residents->era;
    for (int i = 0; i < residents->forgotten_count && !found; i++)
        found = residents->forgotten[i] == ((const Kept *)value)->model;
    return found;
}

static void sweep(Residents *residents, Context *context, uint64_t era)
{
    lock(residents, context);
    residents->era = MAX(residents->era, era);
    if (residents->kept)
        lru_drop_if(residents->kept, is_forgotten, residents);
    residents->forgotten_count = 0;
    unlock(residents);
}

/* Call it with the lock. */
static Kept *find(Residents *residents, const Resident *resident, uint64_t era)
{
    Key key = {resident->key, era};
    return residents->kept ? lru_get(residents->kept, (LruKey){&key, sizeof key, key.digest.low})
                           : NULL;
}

bool residents_has(Residents *residents, const Program *program)
{
    if (program->residents.count == 0)
        return true;
    bool all = true;
    lock(residents, NULL);
    for (int i = 0; all && i < program->residents.count; i++)
        all = find(residents, &program->residents.at[i], residents->era);
    unlock(residents);
    return all;
}

/* Holds those that are there. Returns whether all are. */
static bool hold(Acquisition *a)
{
    const Program *program = a->run->program;
    bool all = true;
    lock(a->residents, a->context);
    for (int i = 0; i < program->residents.count; i++) {
        if (!a->held[i] &&
            (a->held[i] = find(a->residents, &program->residents.at[i], a->run->era)))
            a->held[i]->holders++;
        all &= a->held[i] != NULL;
    }
    unlock(a->residents);
    return all;
}

static Word **run_setup(Acquisition *a, Scope *scope, const Program *setup)
{
    Word **results = NEW(scope, Word *, setup->results.count);
    for (int i = 0; i < setup->results.count; i++)
        results[i] = scope_reserve(scope, setup->results.at[i].bytes);
    Run run = {.program = setup,
               .never_compiled = true,
               .results = results,
               .deadline = a->run->deadline,
               .era = a->run->era};
    bool worked =
        compile_service_run(a->residents->compiler, a->residents->device, a->context, &run);
    a->run->counts.compiled += run.counts.compiled;
    a->run->compile_seconds += run.compile_seconds;
    for (int i = 0; i < setup->uploads.count; i++)
        mapping_give_back(setup->uploads.at[i].data, setup->uploads.at[i].span.bytes);
    if (!worked)
        scope_fail_with(a->scope, &run.error);
    return results;
}

static Kept *make(Acquisition *a, const Resident *resident, const Word *data)
{
    Residents *residents = a->residents;
    bool borrowed = residents->device->reads_in_place && mapping_holds(data);
    size_t copied = borrowed ? 0 : resident->bytes,
           counted = residents->device->software ? copied : 0;
    Error error;
    if (!budget_take(counted, 0, &error))
        scope_fail_with(a->scope, &error);
    Kept *kept = malloc(sizeof *kept);
    void *handle = !kept      ? NULL
                   : borrowed ? (void *)data
                              : residents->device->keep(a->context, data, copied);
    if (!handle) {
        free(kept);
        budget_give(counted);
        fail(a, ERR_UNAVAILABLE, "the device has no memory left for the model's weights");
    }
    *kept = (Kept){residents, a->run->program->owner, a->run->era, counted, 1, handle, borrowed};
    if (!borrowed)
        mapping_give_back(data, copied);
    a->run->counts.resident_bytes += resident->bytes;
    lock(residents, a->context);
    residents->kept = residents->kept
                          ? residents->kept
                          : lru_create(residents->device->options.weight_bytes, release);
    LruKey key = {&(Key){resident->key, kept->era}, sizeof(Key), resident->key.low};
    kept->holders +=
        residents->kept && lru_put(residents->kept, key, kept, borrowed ? sizeof *kept : copied);
    unlock(residents);
    return kept;
}

static void make_missing(void *argument)
{
    Acquisition *a = argument;
    const Program *program = a->run->program;
    hold(a); /* another worker may have made them meanwhile */
    for (int i = 0; i < program->residents.count; i++) {
        const Resident *first = &program->residents.at[i];
        if (a->held[i] || first->data) {
            a->held[i] = a->held[i] ? a->held[i] : make(a, first, first->data);
            continue;
        }
        Scope *scope = scope_child(a->scope);
        const Program *setup = &program->setups.at[first->setup];
        Word **derived = run_setup(a, scope, setup);
        for (int k = i, left = setup->results.count - first->result; left > 0; k++) {
            const Resident *resident = &program->residents.at[k];
            if (resident->data || resident->setup != first->setup)
                continue;
            left--;
            if (!a->held[k])
                a->held[k] = make(a, resident, derived[resident->result]);
        }
        scope_free(scope);
    }
}

static bool acquire(Acquisition *a)
{
    if (hold(a))
        return true;
    Scope scope = {0};
    a->scope = &scope;
    pthread_mutex_lock(&a->residents->making);
    bool made = scope_try(&scope, make_missing, a);
    pthread_mutex_unlock(&a->residents->making);
    a->scope = NULL;
    a->run->error = scope.error;
    /* No request will want buffers of these sizes again. */
    bool took_much = a->run->counts.resident_bytes > MOST_LEFT_SPARE;
    scope_free(&scope);
    if (took_much)
        buffers_release(0);
    return made;
}

size_t residents_bytes(Residents *residents)
{
    lock(residents, NULL);
    size_t bytes = lru_spent(residents->kept);
    unlock(residents);
    return bytes;
}

/* Runs `first`, once the residents of this run and of its companions are held. */
static bool run_holding(Residents *residents, Context *context, Run *first, Run *run)
{
    if (!run)
        return compile_service_run(residents->compiler, residents->device, context, first);
    size_t count = (size_t)run->program->residents.count;
    if (count == 0)
        return run_holding(residents, context, first, run->companion);

    void **handles = calloc(2 * count, sizeof(void *));
    if (!handles) {
        error_set(&run->error, ERR_UNAVAILABLE, "the server is out of memory");
        return false;
    }
    Acquisition a = {NULL, residents, context, run, (Kept **)handles + count};
    bool worked = acquire(&a);
    for (size_t i = 0; worked && i < count; i++)
        handles[i] = a.held[i]->handle;
    run->residents = handles;
    worked = worked && run_holding(residents, context, first, run->companion);
    lock(residents, context);
    for (size_t i = 0; i < count; i++)
        release(a.held[i]);
    unlock(residents);
    free(handles);
    return worked;
}

bool residents_run(Residents *residents, Context *context, Run *run)
{
    if (residents->device->renew && !(run->era = residents->device->renew(context, &run->error)))
        return false;
    if (residents->forgotten_count || run->era > residents->era)
        sweep(residents, context, run->era);
    return run_holding(residents, context, run, run);
}
