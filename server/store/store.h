/* The models in a folder: under NAME or NAME/VERSION, as NAME.onnx, or stored by PUT.
 *
 * Whatever changes a model is a task for the store's threads. Those for one name run one at a time,
 * and those for different names side by side. A model is replaced only once its successor has
 * loaded, and requests hold the one that they started with. */
#pragma once

#include "engine/base/host_pool.h"
#include "server/store/spool.h"
#include "server/store/status.h"

typedef struct Store Store;

typedef struct {
    int models;   /* versions, but for those that failed to load */
    size_t bytes; /* of them all */
    int tasks;    /* that may wait */
} StoreLimits;

/* Returns NULL when out of resources. The folder need not exist. */
Store *store_start(Engine *engine, const char *folder, StoreLimits limits);
/* Finishes the tasks first. */
void store_stop(Store *store);

/* Whether every model found at the start is ready or has failed. */
bool store_settled(Store *store);
/* Whether every model can be served now, and no version has failed. Unloaded ones do not count. */
bool store_all_ready(Store *store);
/* The versions of one model, or with NULL of all, by name and then version. The scope holds the
 * models. */
ModelStatusList store_list(Store *store, Scope *scope, const char *name);

/* Queues a task that concerns this name. */
void store_submit(Store *store, const char *name, HostTask *task);
Queue *store_queue(Store *store);
/* For a model that will be stored under this name. */
Spool *store_open_spool(Store *store, Scope *scope, const char *name, size_t announced);

/* The rest may be called only from a task for that name. */

/* Brings the name up to date with the disk. `forced` reloads it even if it is unchanged or
 * unloaded. */
void store_refresh(Store *store, Scope *scope, const char *name, bool forced);
/* Stops serving a model until it is forced or its files change. */
void store_unload(Store *store, const char *name);

/* These three return whether the version or the label existed. */

/* NO_VERSION is version 1, of a model that has no other. */
bool store_put(Store *store, Scope *scope, const char *name, long version, Model *model,
               FileContents file);
/* NO_VERSION is all of them. */
bool store_delete(Store *store, Scope *scope, const char *name, long version);
/* NO_VERSION removes the label. */
bool store_label(Store *store, Scope *scope, const char *name, VersionLabel label);
