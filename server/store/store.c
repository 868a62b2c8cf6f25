#include "server/store/store.h"

#include "engine/base/files.h"
#include "engine/base/system.h"
#include "server/monitor/log.h"
#include "server/store/folder.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { SECONDS_BETWEEN_SCANS = 1 };

typedef struct Entry {
    struct Entry *next;
    long version;
    ModelState state;
    Error error;
    Model *model;
    uint64_t stamp;
    double retry; /* when a scan should load it again though it is unchanged */
    char name[];
} Entry;

/* Only the store's thread changes the entries, so it reads them without the lock. */
struct Store {
    Engine *engine;
    const char *folder;
    StoreLimits limits;
    pthread_t thread;
    pthread_mutex_t lock;
    Entry *entries; /* by name, then version */
    Queue chores;
    Scope *chore_scope; /* of the one under way */
    atomic_bool settled;
};

typedef struct {
    Store *store;
    Scope *scope;
    const char *name;
    bool forced;
    bool scanning;  /* nobody waits for it */
    bool only_list; /* new versions are noted as loading, but not loaded */
    Model *ready;   /* the model whose file was just written */
} Refresh;

const char *model_state_name(ModelState state)
{
    static const char *const names[] = {"loading", "ready", "failed", "unloaded"};
    return names[state];
}

static Entry *entry_for(Refresh *r, long version)
{
    Entry **link = &r->store->entries;
    int order = -1;
    for (; *link; link = &(*link)->next) {
        order = strcmp((*link)->name, r->name);
        order = order ? order : ((*link)->version > version) - ((*link)->version < version);
        if (order >= 0)
            break;
    }
    if (order == 0)
        return *link;
    size_t bytes = strlen(r->name) + 1;
    Entry *entry = malloc(sizeof *entry + bytes);
    require(r, entry, ERR_UNAVAILABLE, "the server is out of memory");
    *entry = (Entry){.next = *link, .version = version};
    memcpy(entry->name, r->name, bytes);
    pthread_mutex_lock(&r->store->lock);
    *link = entry;
    pthread_mutex_unlock(&r->store->lock);
    return entry;
}

/* Checks a model of that size against the limits, without the one that it would replace. An
 * unloaded model keeps its place in the count, or PUT could fill the disk. */
static bool has_room(const Store *store, const char *name, long version, size_t bytes, Error *error)
{
    int count = 1;
    for (const Entry *entry = store->entries; entry; entry = entry->next) {
        if ((entry->model || entry->state == MODEL_UNLOADED) &&
            (entry->version != version || strcmp(entry->name, name) != 0)) {
            count++;
            bytes += entry->model ? model_bytes(entry->model) : 0;
        }
    }
    if (count > store->limits.models)
        error_set(error, ERR_LIMIT_EXCEEDED,
                  "the server has reached its limit (--max-models) of %d", store->limits.models);
    else if (bytes > store->limits.bytes)
        error_set(error, ERR_LIMIT_EXCEEDED,
                  "the models would take %zu MiB, and the limit (--max-model-memory) is %zu MiB",
                  CEIL_DIV(bytes, 1 << 20), store->limits.bytes >> 20);
    else
        return true;
    return false;
}

/* That may leave room for a model that had none. */
static void let_go(Store *store, Model *model)
{
    for (Entry *entry = store->entries; entry; entry = entry->next)
        entry->retry = entry->error.code == ERR_LIMIT_EXCEEDED ? 0 : entry->retry;
    model_release(model);
}

static void set_state(Store *store, Entry *entry, ModelState state, Model *model,
                      const Error *error)
{
    pthread_mutex_lock(&store->lock);
    Model *old = entry->model;
    entry->state = state;
    entry->model = model;
    entry->error = *error;
    pthread_mutex_unlock(&store->lock);
    entry->retry = INFINITY;
    if (old != model)
        let_go(store, old);
}

static Model *read_model(Store *store, const Entry *entry, const char *path, Error *error)
{
    if (!has_room(store, entry->name, entry->version, 0, error))
        return NULL;
    Model *model = model_load(store->engine, path, error);
    if (!model || has_room(store, entry->name, entry->version, model_bytes(model), error))
        return model;
    model_release(model);
    return NULL;
}

/* If the files do not load, perhaps because they are still being copied, the old model stays. */
static void load(Refresh *r, Entry *entry, const ModelFolder *folder)
{
    enum { PAUSE_FACTOR = 20 }; /* so that attempts which keep failing take little of the time */
    Error error = {0};
    double start = system_seconds();
    Model *model =
        r->ready ? model_retain(r->ready) : read_model(r->store, entry, folder->path, &error);
    if (model) {
        log_line(LOG_INFO, "model \"%s\" version %ld is compiling (%.1f MiB of weights)",
                 entry->name, entry->version, (double)model_info(model)->weight_bytes / (1 << 20));
        model_warm_up(model);
    }
    double seconds = system_seconds() - start;
    bool repeated = entry->stamp == folder->stamp && entry->error.code == error.code;
    entry->stamp = folder->stamp;
    set_state(r->store, entry, model || entry->model ? MODEL_READY : MODEL_FAILED,
              model ? model : entry->model, &error);
    if (error_is_passing(error.code))
        entry->retry = start + PAUSE_FACTOR * seconds;
    if (model)
        log_line(LOG_INFO, "model \"%s\" version %ld is ready, after %.2f s", entry->name,
                 entry->version, seconds);
    else if (!repeated)
        log_line(LOG_ERROR, "model \"%s\" version %ld did not load: %s", entry->name,
                 entry->version, error.message);
    if (error_is_passing(error.code) && !r->scanning)
        scope_fail_with(r->scope, &error);
}

static bool is_due(const Refresh *r, const Entry *entry, const ModelFolder *folder)
{
    return r->forced || entry->state == MODEL_LOADING || entry->stamp != folder->stamp ||
           (r->scanning ? system_seconds() > entry->retry : isfinite(entry->retry));
}

static void drop_missing(Refresh *r, ModelFolders found)
{
    for (Entry **link = &r->store->entries; *link;) {
        Entry *entry = *link;
        bool present = strcmp(entry->name, r->name) != 0;
        for (int i = 0; i < found.count; i++)
            present |= found.at[i].version == entry->version;
        if (present) {
            link = &entry->next;
            continue;
        }
        pthread_mutex_lock(&r->store->lock);
        *link = entry->next;
        pthread_mutex_unlock(&r->store->lock);
        let_go(r->store, entry->model);
        free(entry);
    }
}

static void refresh_versions(void *argument)
{
    Refresh *r = argument;
    ModelFolders found = folder_versions(r->scope, r->store->folder, r->name);
    for (int i = 0; i < found.count; i++) {
        Entry *entry = entry_for(r, found.at[i].version);
        if (!r->only_list && is_due(r, entry, &found.at[i]))
            load(r, entry, &found.at[i]);
    }
    if (!r->only_list)
        drop_missing(r, found);
}

static void refresh(Refresh r)
{
    Scope scope = {0};
    r.scope = &scope;
    bool worked = scope_try(&scope, refresh_versions, &r);
    scope_free(&scope);
    if (!worked && r.store->chore_scope) /* a scan just comes round again */
        scope_fail_with(r.store->chore_scope, &scope.error);
}

void store_refresh(Store *store, const char *name, bool forced)
{
    refresh((Refresh){store, .name = name, .forced = forced});
}

void store_unload(Store *store, const char *name)
{
    for (Entry *entry = store->entries; entry; entry = entry->next)
        if (!strcmp(entry->name, name))
            set_state(store, entry, MODEL_UNLOADED, NULL, &(Error){0});
}

bool store_put(Store *store, Scope *scope, const char *name, Model *model, const Text *file)
{
    Error error;
    if (!has_room(store, name, 1, model_bytes(model), &error))
        scope_fail_with(scope, &error);
    bool replaced = folder_versions(scope, store->folder, name).count;
    folder_write(scope, store->folder, name, file);
    refresh((Refresh){store, .name = name, .forced = true, .ready = model});
    return replaced;
}

void store_delete(Store *store, Scope *scope, const char *name)
{
    folder_remove(scope, store->folder, name);
    store_refresh(store, name, false);
}

/* Does the chores that come until then, or with 0 those that wait. Returns false when stopping. */
static bool do_chores(Store *store, double until)
{
    for (HostTask *chore; (chore = (HostTask *)queue_take(&store->chores, until));) {
        double start = system_seconds();
        store->chore_scope = chore->scope;
        chore->perform(chore);
        store->chore_scope = NULL;
        queue_note_time(&store->chores, system_seconds() - start);
    }
    return !queue_is_closed(&store->chores);
}

static void scan(void *argument)
{
    Refresh *r = argument;
    NameList names = files_list(r->scope, r->store->folder, NULL);
    for (const Entry *entry = r->store->entries; entry; entry = entry->next)
        if (folder_versions(r->scope, r->store->folder, entry->name).count == 0)
            PUSH(r->scope, names, scope_printf(r->scope, "%s", entry->name));
    for (int i = 0; i < names.count; i++)
        refresh((Refresh){r->store, .name = names.at[i], .only_list = true});
    for (int i = 0; i < names.count && !r->only_list && do_chores(r->store, 0); i++)
        refresh((Refresh){r->store, .name = names.at[i], .scanning = true});
}

static void scan_folder(Store *store, bool only_list)
{
    Scope scope = {0};
    scope_try(&scope, scan, &(Refresh){store, &scope, .only_list = only_list});
    scope_free(&scope);
}

static void *watch(void *argument)
{
    Store *store = argument;
    do {
        scan_folder(store, false);
        if (!atomic_exchange(&store->settled, true))
            log_line(LOG_INFO, "each model has loaded or failed, so the server is ready");
    } while (do_chores(store, system_seconds() + SECONDS_BETWEEN_SCANS));
    return NULL;
}

static void free_store(Store *store)
{
    for (Entry *entry = store->entries, *next; entry; entry = next) {
        next = entry->next;
        model_release(entry->model);
        free(entry);
    }
    free(store);
}

Store *store_start(Engine *engine, const char *folder, StoreLimits limits)
{
    Store *store = malloc(sizeof *store);
    if (!store)
        return NULL;
    *store = (Store){engine, folder, limits, .lock = PTHREAD_MUTEX_INITIALIZER};
    /* A request waits for its model however long that takes to load. */
    queue_init(&store->chores, 1, (QueueLoad){limits.chores, INFINITY});
    scan_folder(store, true);
    int found = 0;
    for (const Entry *entry = store->entries; entry; entry = entry->next)
        found++;
    store->settled = !found;
    if (found)
        log_line(LOG_INFO, "loading %d model%s from %s", found, found == 1 ? "" : "s", folder);
    if (pthread_create(&store->thread, NULL, watch, store) == 0)
        return store;
    free_store(store);
    return NULL;
}

void store_stop(Store *store)
{
    queue_close(&store->chores);
    pthread_join(store->thread, NULL);
    free_store(store);
}

bool store_settled(Store *store)
{
    return store->settled;
}

Queue *store_queue(Store *store)
{
    return &store->chores;
}

typedef struct {
    Store *store;
    Scope *scope;
    const char *name;
    ModelStatusList list;
} Listing;

static void copy_entries(void *argument)
{
    Listing *l = argument;
    for (const Entry *entry = l->store->entries; entry; entry = entry->next) {
        if (l->name && strcmp(entry->name, l->name) != 0)
            continue;
        const char *reason =
            entry->error.code ? scope_printf(l->scope, "%s", entry->error.message) : NULL;
        Model *model = entry->model ? model_hand_to(l->scope, model_retain(entry->model)) : NULL;
        PUSH(l->scope, l->list,
             (ModelStatus){l->name ? l->name : scope_printf(l->scope, "%s", entry->name),
                           entry->version, entry->state, reason, model});
    }
}

ModelStatusList store_list(Store *store, Scope *scope, const char *name)
{
    Listing listing = {store, scope, name, {0}};
    pthread_mutex_lock(&store->lock);
    bool copied = scope_try(scope, copy_entries, &listing);
    pthread_mutex_unlock(&store->lock);
    if (!copied)
        scope_fail_with(scope, &scope->error);
    return listing.list;
}
