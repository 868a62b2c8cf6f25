/* The versions that the store knows of, in memory. Any thread may call, but only a task for an
 * entry's name may change or remove it, and so such a task reads it without the lock. */
#pragma once

#include "server/store/status.h"

#include <pthread.h>

typedef struct Entry {
    struct Entry *next;
    long version;
    ModelState state;
    Error error;
    Model *model;
    char *labels;         /* as in ModelStatus */
    size_t reserved;      /* bytes for a model that is on its way in; 0 for none */
    _Atomic double retry; /* when a scan should load it again though it is unchanged */

    /* Stamps, as in folder.h: */
    uint64_t folder_stamp; /* when the folder was last dealt with */
    uint64_t loaded_stamp; /* of the files that last loaded or failed */
    uint64_t seen_stamp;   /* of the files at the last look */
    double still_at;       /* when those will have stood still for long enough */
    char name[];
} Entry;

typedef struct {
    int most_models;
    size_t most_bytes;
    pthread_mutex_t lock;
    Entry *entries; /* by name, then version */
} Catalog;

/* Adds it, as loading, if it is new. */
Entry *catalog_entry(Catalog *catalog, Scope *scope, const char *name, long version);
/* The name's entry with the lowest version above this one, or NULL. */
Entry *catalog_next(Catalog *catalog, const char *name, long version);
/* Keeps room for a model of that size in place of the entry's own, until the next catalog_set(). */
bool catalog_reserve(Catalog *catalog, Entry *entry, size_t bytes, Error *error);
/* Takes over a hold on the model, unless it is the entry's own. */
void catalog_set(Catalog *catalog, Entry *entry, ModelState state, Model *model, Error error);
/* Moves all of a name's labels at one moment. One stays with a version that is ready for as long as
 * the version that it is meant for is not. */
void catalog_set_labels(Catalog *catalog, Scope *scope, const char *name, VersionLabels labels);
void catalog_remove(Catalog *catalog, Entry *entry);
/* Whether no version has failed, and no model is still without one because it is loading. */
bool catalog_all_ready(Catalog *catalog);
/* The versions of one model, or with NULL of all. The scope holds the models. */
ModelStatusList catalog_list(Catalog *catalog, Scope *scope, const char *name);
/* The name of each entry. */
NameList catalog_names(Catalog *catalog, Scope *scope);
