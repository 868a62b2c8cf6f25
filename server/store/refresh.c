/* A model's files may be overwritten one by one, and a mixture of old and new would load. So
 * changed files are read only once they have stood still, and count only if they are the same
 * afterwards. Until then the old model serves. */
#include "server/store/refresh.h"

#include "engine/base/system.h"
#include "server/monitor/log.h"
#include "server/store/folder.h"

#include <math.h>
#include <unistd.h>

static const double STILL_SECONDS = 2, LONGEST_WAIT_SECONDS = 30,
                    ONE_COPY_SECONDS = 0.25; /* files this close in age were written together */

/* At first sight only their ages can tell. PUT's one file is replaced whole. */
static bool stand_still(Entry *entry, const ModelFiles *files)
{
    double now = system_seconds();
    if (entry->seen_stamp != files->stamp) {
        bool together = files->oldest - files->youngest < ONE_COPY_SECONDS;
        double stood = entry->seen_stamp ? 0 : together ? STILL_SECONDS : fmax(files->youngest, 0);
        entry->seen_stamp = files->stamp;
        entry->still_at = now + STILL_SECONDS - stood;
    }
    return files->stored_stamp || now >= entry->still_at;
}

static Model *read_model(const Refresh *r, Entry *entry, const char *path, const ModelFiles *files,
                         Error *error)
{
    if (r->stored && r->stored_stamp == files->stored_stamp)
        return model_retain(r->stored);
    if (!catalog_reserve(r->catalog, entry, 0, error))
        return NULL;
    Model *model = model_load(r->engine, path, error);
    if (!model || catalog_reserve(r->catalog, entry, model_bytes(model), error))
        return model;
    model_release(model);
    return NULL;
}

/* The old model stays, if there is one. */
static void note_failure(const Refresh *r, Entry *entry, uint64_t stamp, double start, Error error)
{
    enum { PAUSE_FACTOR = 20 }; /* so that attempts which keep failing take little of the time */
    if (entry->loaded_stamp != stamp || entry->error.code != error.code)
        log_line(LOG_ERROR, "model \"%s\" version %ld did not load: %s", entry->name,
                 entry->version, error.message);
    bool passing = error_is_passing(error.code);
    entry->loaded_stamp = stamp;
    entry->retry = passing ? start + PAUSE_FACTOR * (system_seconds() - start) : INFINITY;
    catalog_set(r->catalog, entry, entry->model ? MODEL_READY : MODEL_FAILED, entry->model, error);
    if (passing && !r->scanning)
        scope_fail_with(r->scope, &error);
}

/* Returns false if the files changed meanwhile. */
static bool load(const Refresh *r, Entry *entry, const char *path, const ModelFiles *files)
{
    Error error = {0};
    double start = system_seconds();
    Model *model = read_model(r, entry, path, files, &error);
    if (model)
        model_hand_to(r->scope, model);
    if (!(model && files->stored_stamp) && folder_look_at(r->scope, path).stamp != files->stamp) {
        catalog_set(r->catalog, entry, entry->state, entry->model, entry->error);
        return false;
    }
    if (!model) {
        note_failure(r, entry, files->stamp, start, error);
        return true;
    }
    log_line(LOG_INFO, "model \"%s\" version %ld is compiling (%.1f MiB of weights)", entry->name,
             entry->version, (double)model_info(model)->weight_bytes / (1 << 20));
    model_warm_up(model);
    entry->loaded_stamp = files->stamp;
    entry->retry = INFINITY;
    catalog_set(r->catalog, entry, MODEL_READY, model_retain(model), error);
    log_line(LOG_INFO, "model \"%s\" version %ld is ready, after %.2f s", entry->name,
             entry->version, system_seconds() - start);
    return true;
}

/* Returns false if the files have yet to stand still. */
static bool try_to_update(const Refresh *r, Entry *entry, const char *path, bool due)
{
    ModelFiles files = folder_look_at(r->scope, path);
    if (!files.stamp || (!due && files.stamp == entry->loaded_stamp))
        return true;
    return stand_still(entry, &files) && load(r, entry, path, &files);
}

static void update(const Refresh *r, Entry *entry, const ModelFolder *folder)
{
    enum { PAUSE_MICROSECONDS = 250000 };
    double start = system_seconds();
    bool forced = r->forced || (r->stored && r->stored_version == entry->version);
    bool due = forced || entry->state == MODEL_LOADING ||
               (r->scanning ? start > entry->retry : isfinite(entry->retry));
    if (!due && entry->folder_stamp == folder->stamp)
        return;
    while (!try_to_update(r, entry, folder->path, due)) {
        if (!r->waits || (entry->model && !forced))
            return;
        scope_check_deadline(r->scope);
        if (system_seconds() > start + LONGEST_WAIT_SECONDS) {
            note_failure(r, entry, 0, system_seconds(),
                         (Error){ERR_UNAVAILABLE, "the model's files keep changing"});
            return;
        }
        usleep(PAUSE_MICROSECONDS);
    }
    entry->folder_stamp = folder->stamp;
}

static void refresh_versions(void *argument)
{
    const Refresh *r = argument;
    ModelFolders found = folder_versions(r->scope, r->root, r->name);
    /* The highest loads first, or at the start requests would get older ones for a while. */
    bool all_current = true;
    for (int i = 0; i < found.count; i++) {
        Entry *entry = catalog_entry(r->catalog, r->scope, r->name, found.at[i].version);
        update(r, entry, &found.at[i]);
        all_current &= entry->state != MODEL_LOADING;
    }
    /* Labels are read after the versions and moved before any is dropped. So they lead somewhere
     * throughout, also while another server moves one and deletes the version that had it. */
    catalog_set_labels(r->catalog, r->scope, r->name, folder_labels(r->scope, r->root, r->name));
    /* A version that has gone serves on until those that came in its place have loaded. */
    long version = NO_VERSION;
    for (Entry *entry; all_current && (entry = catalog_next(r->catalog, r->name, version));) {
        version = entry->version;
        if (!folder_version(found, version))
            catalog_remove(r->catalog, entry);
    }
}

bool refresh_name(Refresh refresh, Error *error)
{
    Scope scope = {.deadline = refresh.deadline};
    refresh.scope = &scope;
    bool worked = scope_try(&scope, refresh_versions, &refresh);
    scope_free(&scope);
    *error = scope.error;
    return worked;
}
