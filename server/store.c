#include "server/store.h"

#include "server/folder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SECONDS_BETWEEN_SCANS = 1 };

typedef struct Entry {
    struct Entry *next;
    long version;
    ModelState state;
    Error error;
    Model *model;
    uint64_t stamp;
    char name[];
} Entry;

/* Only the store's thread changes the entries, so it reads them without the lock. */
struct Store {
    Engine *engine;
    const char *folder;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    Entry *entries; /* by name, then version */
    Chore *first, *last;
    bool stopping;
    atomic_bool settled;
};

typedef struct {
    Store *store;
    Scope *scope;
    const char *name;
    bool forced;
    bool only_list; /* new versions are noted as loading, but not loaded */
    Model *ready;   /* the model whose file was just written */
} Refresh;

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

static void set_state(Store *store, Entry *entry, ModelState state, Model *model,
                      const Error *error)
{
    pthread_mutex_lock(&store->lock);
    Model *old = entry->model;
    entry->state = state;
    entry->model = model;
    entry->error = *error;
    pthread_mutex_unlock(&store->lock);
    if (old != model)
        model_release(old);
}

/* If the files do not load, perhaps because they are still being copied, the old model stays. */
static void load(Refresh *r, Entry *entry, const ModelFolder *folder)
{
    Error error = {0};
    Model *model =
        r->ready ? model_retain(r->ready) : model_load(r->store->engine, folder->path, &error);
    if (model)
        model_warm_up(model);
    Text line = {.scope = r->scope};
    entry->stamp = folder->stamp;
    set_state(r->store, entry, model || entry->model ? MODEL_READY : MODEL_FAILED,
              model ? model : entry->model, &error);
    text_quote(&line, entry->name);
    text_printf(&line, " version %ld %s", entry->version, model ? "is ready" : "did not load: ");
    if (!model)
        text_quote(&line, error.message);
    fprintf(stderr, "gradserve: model %s\n", text_string(&line));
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
        model_release(entry->model);
        free(entry);
    }
}

static void refresh_versions(void *argument)
{
    Refresh *r = argument;
    ModelFolders found = folder_versions(r->scope, r->store->folder, r->name);
    for (int i = 0; i < found.count; i++) {
        Entry *entry = entry_for(r, found.at[i].version);
        if (!r->only_list &&
            (r->forced || entry->state == MODEL_LOADING || entry->stamp != found.at[i].stamp))
            load(r, entry, &found.at[i]);
    }
    if (!r->only_list)
        drop_missing(r, found);
}

static void refresh(Refresh r)
{
    Scope scope = {0};
    r.scope = &scope;
    scope_try(&scope, refresh_versions, &r); /* if resources are short, it comes round again */
    scope_free(&scope);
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

/* Does the waiting chores. With `until`, waits for more up to then. Returns false when stopping. */
static bool do_chores(Store *store, const struct timespec *until)
{
    pthread_mutex_lock(&store->lock);
    for (Chore *chore;;) {
        for (; (chore = store->first); pthread_mutex_lock(&store->lock)) {
            store->first = chore->next;
            pthread_mutex_unlock(&store->lock);
            chore->perform(chore);
        }
        if (store->stopping || !until ||
            pthread_cond_clockwait(&store->wake, &store->lock, CLOCK_MONOTONIC, until))
            break;
    }
    bool running = !store->stopping;
    pthread_mutex_unlock(&store->lock);
    return running;
}

static void scan(void *argument)
{
    Refresh *r = argument;
    NameList names = system_list_folder(r->scope, r->store->folder, NULL);
    for (const Entry *entry = r->store->entries; entry; entry = entry->next)
        if (folder_versions(r->scope, r->store->folder, entry->name).count == 0)
            PUSH(r->scope, names, scope_printf(r->scope, "%s", entry->name));
    for (int i = 0; i < names.count; i++)
        refresh((Refresh){r->store, .name = names.at[i], .only_list = true});
    for (int i = 0; i < names.count && !r->only_list && do_chores(r->store, NULL); i++)
        store_refresh(r->store, names.at[i], false);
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
    struct timespec next;
    do {
        scan_folder(store, false);
        store->settled = true;
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_sec += SECONDS_BETWEEN_SCANS;
    } while (do_chores(store, &next));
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

Store *store_start(Engine *engine, const char *folder)
{
    Store *store = malloc(sizeof *store);
    if (!store)
        return NULL;
    *store = (Store){engine, folder, .lock = PTHREAD_MUTEX_INITIALIZER,
                     .wake = PTHREAD_COND_INITIALIZER};
    scan_folder(store, true);
    store->settled = !store->entries;
    if (pthread_create(&store->thread, NULL, watch, store) == 0)
        return store;
    free_store(store);
    return NULL;
}

void store_stop(Store *store)
{
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    pthread_cond_signal(&store->wake);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->thread, NULL);
    free_store(store);
}

bool store_settled(Store *store)
{
    return store->settled;
}

void store_submit(Store *store, Chore *chore)
{
    chore->next = NULL;
    pthread_mutex_lock(&store->lock);
    *(store->first ? &store->last->next : &store->first) = chore;
    store->last = chore;
    pthread_cond_signal(&store->wake);
    pthread_mutex_unlock(&store->lock);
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
