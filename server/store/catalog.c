#include "server/store/catalog.h"

#include <stdlib.h>
#include <string.h>

const char *model_state_name(ModelState state)
{
    static const char *const names[] = {"loading", "ready", "failed", "unloaded"};
    return names[state];
}

/* The link to the first entry that is not before this name and version. Call it with the lock. */
static Entry **link_to(Catalog *catalog, const char *name, long version)
{
    Entry **link = &catalog->entries;
    for (; *link; link = &(*link)->next) {
        int order = strcmp((*link)->name, name);
        if (order > 0 || (order == 0 && (*link)->version >= version))
            break;
    }
    return link;
}

Entry *catalog_entry(Catalog *catalog, Scope *scope, const char *name, long version)
{
    size_t bytes = strlen(name) + 1;
    pthread_mutex_lock(&catalog->lock);
    Entry **link = link_to(catalog, name, version), *entry = *link;
    bool known = entry && entry->version == version && !strcmp(entry->name, name);
    if (!known && (entry = malloc(sizeof *entry + bytes))) {
        *entry = (Entry){.next = *link, .version = version};
        memcpy(entry->name, name, bytes);
        *link = entry;
    }
    pthread_mutex_unlock(&catalog->lock);
    require_in(scope, entry, ERR_UNAVAILABLE, "the server is out of memory");
    return entry;
}

Entry *catalog_next(Catalog *catalog, const char *name, long version)
{
    pthread_mutex_lock(&catalog->lock);
    Entry *entry = *link_to(catalog, name, version + 1);
    entry = entry && !strcmp(entry->name, name) ? entry : NULL;
    pthread_mutex_unlock(&catalog->lock);
    return entry;
}

/* An unloaded model keeps its place in the count, or PUT could fill the disk. */
bool catalog_reserve(Catalog *catalog, Entry *entry, size_t bytes, Error *error)
{
    int count = 1;
    size_t total = bytes;
    pthread_mutex_lock(&catalog->lock);
    for (const Entry *other = catalog->entries; other; other = other->next) {
        if (other != entry && (other->model || other->reserved || other->state == MODEL_UNLOADED)) {
            count++;
            total += MAX(other->model ? model_bytes(other->model) : 0, other->reserved);
        }
    }
    bool fits = count <= catalog->most_models && total <= catalog->most_bytes;
    entry->reserved = fits ? MAX(bytes, 1) : 0;
    pthread_mutex_unlock(&catalog->lock);
    if (count > catalog->most_models)
        error_set(error, ERR_LIMIT_EXCEEDED,
                  "the server has reached its limit (--max-models) of %d", catalog->most_models);
    else if (!fits)
        error_set(error, ERR_LIMIT_EXCEEDED,
                  "the models would take %zu MiB, and the limit (--max-model-memory) is %zu MiB",
                  CEIL_DIV(total, 1 << 20), catalog->most_bytes >> 20);
    return fits;
}

/* Has the next scan try the models that had no room. Call it with the lock. */
static void offer_room(Catalog *catalog, const Entry *giver)
{
    for (Entry *entry = catalog->entries; entry; entry = entry->next)
        if (entry != giver && entry->error.code == ERR_LIMIT_EXCEEDED)
            entry->retry = 0;
}

void catalog_set(Catalog *catalog, Entry *entry, ModelState state, Model *model, Error error)
{
    pthread_mutex_lock(&catalog->lock);
    Model *old = entry->model;
    if (old != model || (entry->reserved && error.code != ERR_LIMIT_EXCEEDED))
        offer_room(catalog, entry);
    entry->state = state;
    entry->model = model;
    entry->error = error;
    entry->reserved = 0;
    pthread_mutex_unlock(&catalog->lock);
    if (old != model)
        model_release(old);
}

/* The entry that should have the label, or NULL. */
static const Entry *holder_of(Catalog *catalog, const char *name, const VersionLabel *label)
{
    const Entry *meant = NULL, *serving = NULL;
    for (const Entry *entry = catalog_next(catalog, name, NO_VERSION); entry;
         entry = catalog_next(catalog, name, entry->version)) {
        meant = entry->version == label->version ? entry : meant;
        serving = entry->model && is_one_of(label->name, entry->labels) ? entry : serving;
    }
    return serving && !(meant && meant->model) ? serving : meant;
}

typedef struct {
    Entry *entry;
    char *labels;
} Relabelling;

static void free_labels(void *relabelling)
{
    free(((Relabelling *)relabelling)->labels);
}

void catalog_set_labels(Catalog *catalog, Scope *scope, const char *name, VersionLabels labels)
{
    const Entry **holders = NEW(scope, const Entry *, labels.count);
    for (int i = 0; i < labels.count; i++)
        holders[i] = holder_of(catalog, name, &labels.at[i]);
    LIST(Relabelling *) changes = {0};
    for (Entry *entry = catalog_next(catalog, name, NO_VERSION); entry;
         entry = catalog_next(catalog, name, entry->version)) {
        Text list = {.scope = scope};
        for (int i = 0; i < labels.count; i++)
            if (holders[i] == entry)
                text_printf(&list, list.length ? " %s" : "%s", labels.at[i].name);
        if (!strcmp(text_string(&list), entry->labels ? entry->labels : ""))
            continue;
        Relabelling *change = scope_copy(scope, &(Relabelling){entry}, sizeof *change);
        scope_defer(scope, free_labels, change);
        PUSH(scope, changes, change);
        require_in(scope, !list.length || (change->labels = strdup(list.bytes)), ERR_UNAVAILABLE,
                   "the server is out of memory");
    }
    pthread_mutex_lock(&catalog->lock);
    for (int i = 0; i < changes.count; i++) {
        char *old = changes.at[i]->entry->labels;
        changes.at[i]->entry->labels = changes.at[i]->labels;
        changes.at[i]->labels = old;
    }
    pthread_mutex_unlock(&catalog->lock);
}

bool catalog_all_ready(Catalog *catalog)
{
    bool ready = true, loading = false, served = false;
    pthread_mutex_lock(&catalog->lock);
    for (const Entry *entry = catalog->entries; entry && ready; entry = entry->next) {
        loading |= entry->state == MODEL_LOADING;
        served |= entry->state == MODEL_READY;
        ready = entry->state != MODEL_FAILED;
        if (!entry->next || strcmp(entry->name, entry->next->name) != 0) {
            ready &= served || !loading;
            loading = served = false;
        }
    }
    pthread_mutex_unlock(&catalog->lock);
    return ready;
}

void catalog_remove(Catalog *catalog, Entry *entry)
{
    pthread_mutex_lock(&catalog->lock);
    *link_to(catalog, entry->name, entry->version) = entry->next;
    offer_room(catalog, entry);
    pthread_mutex_unlock(&catalog->lock);
    model_release(entry->model);
    free(entry->labels);
    free(entry);
}

typedef struct {
    Catalog *catalog;
    Scope *scope;
    const char *name;
    ModelStatusList list;
    NameList names;
} Listing;

static void copy_entries(void *argument)
{
    Listing *l = argument;
    for (const Entry *entry = l->catalog->entries; entry; entry = entry->next) {
        if (l->name && strcmp(entry->name, l->name) != 0)
            continue;
        const char *reason =
            entry->error.code ? scope_printf(l->scope, "%s", entry->error.message) : NULL;
        const char *labels = entry->labels ? scope_printf(l->scope, "%s", entry->labels) : NULL;
        Model *model = entry->model ? model_hand_to(l->scope, model_retain(entry->model)) : NULL;
        PUSH(l->scope, l->list,
             (ModelStatus){l->name ? l->name : scope_printf(l->scope, "%s", entry->name),
                           entry->version, entry->state, reason, model, labels});
    }
}

static void copy_names(void *argument)
{
    Listing *l = argument;
    for (const Entry *entry = l->catalog->entries; entry; entry = entry->next)
        PUSH(l->scope, l->names, scope_printf(l->scope, "%s", entry->name));
}

static Listing list_with_lock(Listing listing, void (*copy)(void *))
{
    pthread_mutex_lock(&listing.catalog->lock);
    bool copied = scope_try(listing.scope, copy, &listing);
    pthread_mutex_unlock(&listing.catalog->lock);
    if (!copied)
        scope_fail_with(listing.scope, &listing.scope->error);
    return listing;
}

ModelStatusList catalog_list(Catalog *catalog, Scope *scope, const char *name)
{
    return list_with_lock((Listing){catalog, scope, name}, copy_entries).list;
}

NameList catalog_names(Catalog *catalog, Scope *scope)
{
    return list_with_lock((Listing){catalog, scope}, copy_names).names;
}
