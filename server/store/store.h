/* The models in a folder: NAME/model.json, NAME/VERSION/model.json, or one stored by PUT.
 *
 * One thread loads them, notices changes and does all writing. A model is replaced only once its
 * successor has loaded, and requests hold the one that they started with. */
#pragma once

#include "engine/base/host_pool.h"
#include "engine/engine.h"

typedef struct Store Store;

typedef enum { MODEL_LOADING, MODEL_READY, MODEL_FAILED, MODEL_UNLOADED } ModelState;

const char *model_state_name(ModelState state);

typedef struct {
    const char *name;
    long version; /* 1 for a folder without versions */
    ModelState state;
    const char *reason; /* why the latest attempt to load it failed, or NULL */
    Model *model;       /* if it is ready */
} ModelStatus;

typedef LIST(ModelStatus) ModelStatusList;

typedef struct {
    int models;   /* versions, but for those that failed to load */
    size_t bytes; /* of them all */
    int chores;   /* that may wait */
} StoreLimits;

/* Returns NULL when out of resources. The folder need not exist. */
Store *store_start(Engine *engine, const char *folder, StoreLimits limits);
/* Finishes the chores first. */
void store_stop(Store *store);

/* Whether every model found at the start is ready or has failed. */
bool store_settled(Store *store);
/* The versions of one model, or with NULL of all, by name and then version. The scope holds the
 * models. */
ModelStatusList store_list(Store *store, Scope *scope, const char *name);

/* Of chores for the store's thread. */
Queue *store_queue(Store *store);

/* The rest may be called only from a chore. Failures go to the scope, or to the chore's. */

/* Brings one name up to date with the disk. `forced` reloads it even if it is unchanged or
 * unloaded. */
void store_refresh(Store *store, const char *name, bool forced);
/* Stops serving a model until it is forced or its files change. */
void store_unload(Store *store, const char *name);
/* Returns whether it replaced a model. */
bool store_put(Store *store, Scope *scope, const char *name, Model *model, const Text *file);
void store_delete(Store *store, Scope *scope, const char *name);
