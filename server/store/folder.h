/* What the folder of models holds, as far as its listings tell. */
#pragma once

#include "engine/base/scope.h"
#include "engine/engine.h"

typedef struct {
    long version;
    const char *path;
    uint64_t stamp; /* changes when any of its files does */
} ModelFolder;

typedef LIST(ModelFolder) ModelFolders;

/* The versions of a model, which has none if its name could reach outside the folder. */
ModelFolders folder_versions(Scope *scope, const char *root, const char *name);

/* Both are durable before they return, and refuse to touch a model that was not stored by PUT. */
void folder_write(Scope *scope, const char *root, const char *name, const Text *file);
void folder_remove(Scope *scope, const char *root, const char *name);
