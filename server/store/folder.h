/* What the folder of models holds, as far as its listings tell. */
#pragma once

#include "server/store/status.h"

enum { MOST_VERSION_DIGITS = 18, LONGEST_NAME = 100 };

/* The label L is the file NAME/L.label, which holds a version's number. */
#define LABEL_SUFFIX ".label"

typedef struct {
    long version;
    const char *path;
    uint64_t stamp; /* changes when any of its files does */
    ModelFind find;
} ModelFolder;

typedef LIST(ModelFolder) ModelFolders;

/* What may be the names of models. */
NameList folder_names(Scope *scope, const char *root);
/* The versions of a model, highest first. It has none if its name could reach outside the folder.
 */
ModelFolders folder_versions(Scope *scope, const char *root, const char *name);
/* NULL if it is not among them. */
ModelFolder *folder_version(ModelFolders versions, long version);
VersionLabels folder_labels(Scope *scope, const char *root, const char *name);

/* Whether PUT may give a model or a label this name. */
bool folder_is_name(const char *name);
bool folder_is_label(const char *name);

/* The files that a version's model is made of. Others in its folder do not count. */
typedef struct {
    uint64_t stamp;          /* changes when any of them does */
    uint64_t stored_stamp;   /* of the file that PUT wrote, or 0 */
    double youngest, oldest; /* seconds since they last changed, by the file system's clock */
} ModelFiles;

/* It reads the model's main file, so call it only once the folder's own stamp has changed. */
ModelFiles folder_look_at(Scope *scope, const char *folder);
uint64_t folder_stamp_of_file(const char *path, const struct stat *status);
