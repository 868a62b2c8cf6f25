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

/* What may be the names of models. */
NameList folder_names(Scope *scope, const char *root);
/* The versions of a model, which has none if its name could reach outside the folder. */
ModelFolders folder_versions(Scope *scope, const char *root, const char *name);

/* The files that a version's model is made of. Others in its folder do not count. */
typedef struct {
    uint64_t stamp;          /* changes when any of them does */
    uint64_t stored_stamp;   /* of the file that PUT wrote, or 0 */
    double youngest, oldest; /* seconds since they last changed, by the file system's clock */
} ModelFiles;

/* It reads the model's main file, so call it only once the folder's own stamp has changed. */
ModelFiles folder_look_at(Scope *scope, const char *folder);

/* Fails unless PUT may use the name. */
void folder_check_name(Scope *scope, const char *name);

/* Both are durable before they return, and refuse to touch a model that was not stored by PUT.
 * Other servers may be doing the same to the same name. */

/* Returns the file's stored_stamp. */
uint64_t folder_write(Scope *scope, const char *root, const char *name, FileContents file);
/* Returns whether there was such a model. */
bool folder_remove(Scope *scope, const char *root, const char *name);
