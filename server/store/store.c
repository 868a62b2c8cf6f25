#include "server/store/store.h"

#include "engine/base/system.h"
#include "engine/base/table.h"
#include "server/monitor/log.h"
#include "server/store/changes.h"
#include "server/store/refresh.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SECONDS_BETWEEN_SCANS = 1,
    MOST_THREADS = 16,
    MOST_SCANNED_AT_ONCE = 4, /* which leaves the other threads to requests */
};

/* A scan's task for one name. */
typedef struct {
    HostTask task;
    Store *store;
    bool busy;
    char name[NAME_MAX + 1];
} ScanTask;

struct Store {
    Engine *engine;
    const char *folder;
    Catalog catalog;
    SpoolSpace spools;
    HostPool pool;
    atomic_bool settled;

    pthread_t scanner;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    ScanTask scans[MOST_SCANNED_AT_ONCE];
    bool stopping;
};

void store_submit(Store *store, const char *name, HostTask *task)
{
    task->key = hash_bytes(name, strlen(name)) | 1;
    host_pool_submit(&store->pool, task);
}

static Refresh refresh_of(Store *store, const char *name)
{
    return (Refresh){&store->catalog, store->engine, store->folder, name};
}

static void refresh_or_fail(Scope *scope, Refresh refresh)
{
    Error error;
    refresh.waits = true;
    refresh.deadline = scope->deadline;
    if (!refresh_name(refresh, &error))
        scope_fail_with(scope, &error);
}

void store_refresh(Store *store, Scope *scope, const char *name, bool forced)
{
    Refresh refresh = refresh_of(store, name);
    refresh.forced = forced;
    refresh_or_fail(scope, refresh);
}

void store_unload(Store *store, const char *name)
{
    for (Entry *entry = catalog_next(&store->catalog, name, NO_VERSION); entry;
         entry = catalog_next(&store->catalog, name, entry->version)) {
        catalog_set(&store->catalog, entry, MODEL_UNLOADED, NULL, (Error){0});
        entry->retry = INFINITY;
    }
}

typedef struct {
    Scope *scope;
    Entry *entry;
    long version;
    FileContents file;
    Refresh refresh;
} Put;

static void write_model(void *argument)
{
    Put *put = argument;
    Refresh *r = &put->refresh;
    Error error;
    if (!catalog_reserve(r->catalog, put->entry, model_bytes(r->stored), &error))
        scope_fail_with(put->scope, &error);
    r->stored_stamp = change_write(put->scope, r->root, r->name, put->version, put->file);
}

bool store_put(Store *store, Scope *scope, const char *name, long version, Model *model,
               FileContents file)
{
    long number = version == NO_VERSION ? 1 : version;
    change_check_name(scope, name);
    require_in(scope, snprintf(NULL, 0, "%ld", number) <= MOST_VERSION_DIGITS, ERR_INVALID_REQUEST,
               "a version's number may have at most %d digits", MOST_VERSION_DIGITS);
    bool replaced = folder_version(folder_versions(scope, store->folder, name), number);
    Entry *known = catalog_next(&store->catalog, name, number - 1),
          *entry = catalog_entry(&store->catalog, scope, name, number);
    Put put = {scope, entry, version, file, refresh_of(store, name)};
    put.refresh.stored = model;
    put.refresh.stored_version = number;
    if (!scope_try(scope, write_model, &put)) {
        if (entry == known)
            catalog_set(&store->catalog, entry, entry->state, entry->model, entry->error);
        else
            catalog_remove(&store->catalog, entry);
        scope_fail_with(scope, &scope->error);
    }
    refresh_or_fail(scope, put.refresh);
    return replaced;
}

bool store_delete(Store *store, Scope *scope, const char *name, long version)
{
    bool existed = change_remove(scope, store->folder, name, version);
    store_refresh(store, scope, name, false);
    return existed;
}

bool store_label(Store *store, Scope *scope, const char *name, VersionLabel label)
{
    bool existed = label.version == NO_VERSION
                       ? change_remove_label(scope, store->folder, name, label.name)
                       : change_label(scope, store->folder, name, label);
    store_refresh(store, scope, name, false);
    return existed;
}

/* If it fails, the next scan tries again. */
static void scan_name(HostTask *task)
{
    ScanTask *scan = (ScanTask *)task;
    Store *store = scan->store;
    Refresh refresh = refresh_of(store, scan->name);
    refresh.scanning = true;
    refresh.waits = !store->settled;
    refresh_name(refresh, &(Error){0});
    pthread_mutex_lock(&store->lock);
    scan->busy = false;
    pthread_cond_signal(&store->changed);
    pthread_mutex_unlock(&store->lock);
}

/* Waits for a change. Returns false once that time has come or the store is stopping. Call it with
 * the lock. */
static bool wait_until(Store *store, double time)
{
    struct timespec until = system_timespec(MIN(time, INT32_MAX));
    return !store->stopping &&
           !pthread_cond_clockwait(&store->changed, &store->lock, CLOCK_MONOTONIC, &until);
}

/* NULL if the name is still being scanned, or the store is stopping. Call it with the lock. */
static ScanTask *task_for(Store *store, const char *name)
{
    do {
        ScanTask *spare = NULL;
        for (ScanTask *scan = store->scans; scan < store->scans + MOST_SCANNED_AT_ONCE; scan++) {
            if (scan->busy && !strcmp(scan->name, name))
                return NULL;
            spare = scan->busy ? spare : scan;
        }
        if (spare && !store->stopping)
            return spare;
    } while (wait_until(store, INFINITY));
    return NULL;
}

/* At the start models load one by one, which takes the least memory. Later a slow one is left to go
 * on by itself, so that changes to the others are noticed. */
static void scan_and_wait(Store *store, const char *name)
{
    pthread_mutex_lock(&store->lock);
    ScanTask *scan = task_for(store, name);
    if (scan) {
        *scan = (ScanTask){{.perform = scan_name}, store, .busy = true};
        snprintf(scan->name, sizeof scan->name, "%s", name);
        store_submit(store, name, &scan->task);
        double until = store->settled ? system_seconds() + SECONDS_BETWEEN_SCANS : INFINITY;
        while (scan->busy && wait_until(store, until))
            continue;
    }
    pthread_mutex_unlock(&store->lock);
}

typedef struct {
    Scope scope;
    Store *store;
    NameList names;
    int versions;
} Scan;

/* Those in the folder, and those that have gone from it. */
static void list_names(void *argument)
{
    Scan *scan = argument;
    Scope *scope = &scan->scope;
    scan->names = folder_names(scope, scan->store->folder);
    Table listed = {.scope = scope};
    for (int i = 0; i < scan->names.count; i++)
        table_put(&listed, scan->names.at[i], scan);
    NameList known = catalog_names(&scan->store->catalog, scope);
    for (int i = 0; i < known.count; i++)
        if (!table_named(&listed, known.at[i]))
            PUSH(scope, scan->names, known.at[i]);
}

static void *watch(void *argument)
{
    Store *store = argument;
    for (bool stopping = false; !stopping;) {
        Scan scan = {.store = store};
        scope_try(&scan.scope, list_names, &scan);
        for (int i = 0; i < scan.names.count; i++)
            scan_and_wait(store, scan.names.at[i]);
        scope_free(&scan.scope);

        pthread_mutex_lock(&store->lock);
        if (!store->stopping && !atomic_exchange(&store->settled, true))
            log_line(LOG_INFO, "each model has loaded or failed, so the server is ready");
        for (double until = system_seconds() + SECONDS_BETWEEN_SCANS; wait_until(store, until);)
            continue;
        stopping = store->stopping;
        pthread_mutex_unlock(&store->lock);
    }
    return NULL;
}

static void list_as_loading(void *argument)
{
    Scan *scan = argument;
    list_names(scan);
    for (int i = 0; i < scan->names.count; i++) {
        ModelFolders found = folder_versions(&scan->scope, scan->store->folder, scan->names.at[i]);
        for (int k = 0; k < found.count; k++, scan->versions++)
            catalog_entry(&scan->store->catalog, &scan->scope, scan->names.at[i],
                          found.at[k].version);
    }
}

static void free_store(Store *store)
{
    host_pool_stop(&store->pool);
    while (store->catalog.entries)
        catalog_remove(&store->catalog, store->catalog.entries);
    free(store);
}

Store *store_start(Engine *engine, const char *folder, StoreLimits limits)
{
    Store *store = malloc(sizeof *store);
    if (!store)
        return NULL;
    *store = (Store){engine,
                     folder,
                     {limits.models, limits.bytes, PTHREAD_MUTEX_INITIALIZER},
                     {folder, limits.bytes},
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    Scan scan = {.store = store};
    scope_try(&scan.scope, list_as_loading, &scan);
    scope_free(&scan.scope);
    store->settled = !scan.versions;
    if (scan.versions)
        log_line(LOG_INFO, "loading %d model%s from %s", scan.versions,
                 scan.versions == 1 ? "" : "s", folder);
    /* A request waits for its model however long that takes to load. */
    if (host_pool_start(&store->pool, 1, MOST_THREADS, (QueueLoad){limits.tasks, INFINITY}) &&
        pthread_create(&store->scanner, NULL, watch, store) == 0)
        return store;
    free_store(store);
    return NULL;
}

void store_stop(Store *store)
{
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    pthread_cond_signal(&store->changed);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->scanner, NULL);
    free_store(store);
}

bool store_settled(Store *store)
{
    return store->settled;
}

bool store_all_ready(Store *store)
{
    return catalog_all_ready(&store->catalog);
}

Spool *store_open_spool(Store *store, Scope *scope, const char *name, size_t announced)
{
    change_check_name(scope, name);
    return spool_open(scope, &store->spools, announced);
}

Queue *store_queue(Store *store)
{
    return &store->pool.queue;
}

ModelStatusList store_list(Store *store, Scope *scope, const char *name)
{
    return catalog_list(&store->catalog, scope, name);
}
