/* Reading, replacing and listing files. */
#pragma once

#include "engine/base/scope.h"

#include <sys/stat.h>

/* A regular file's bytes and a NUL. Fails the scope, calling the file `name`, unless it lies inside
 * the folder once links are followed. */
char *files_read(Scope *scope, const char *folder, const char *name, size_t *length);
bool files_exist(Scope *scope, const char *folder, const char *name);
/* Replaces a file so that it is whole at every moment, and on disk before this returns. Returns 0
 * or an errno. */
int files_replace(Scope *scope, const char *folder, const char *name, const void *bytes,
                  size_t length, struct stat *written);
/* Puts a folder's list of entries on disk. */
bool files_sync_folder(const char *folder);

typedef LIST(const char *) NameList;

/* The entries that start with `prefix`, or with NULL those that are not hidden. None if the folder
 * cannot be read. */
NameList files_list(Scope *scope, const char *folder, const char *prefix);
