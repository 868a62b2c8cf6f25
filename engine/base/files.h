/* Reading, replacing and listing files. */
#pragma once

#include "engine/base/scope.h"

#include <sys/stat.h>

/* The descriptor of a regular file, for reading. Fails the scope, calling the file `name`, unless
 * it lies inside the folder once links are followed. */
int files_open(Scope *scope, const char *folder, const char *name, size_t *length);
void files_read_at(Scope *scope, int fd, const char *name, size_t offset, size_t length, void *to);
/* Takes the address of a descriptor or of -1, as scope_defer() can, and leaves -1 there. */
void files_close(void *fd);
/* Such a file's bytes and a NUL. */
char *files_read(Scope *scope, const char *folder, const char *name, size_t *length);
/* The descriptor of a new file on the folder's disk, which goes with its last use. Or -1. */
int files_open_nameless(Scope *scope, const char *folder);
bool files_exist(Scope *scope, const char *folder, const char *name);
bool files_is_regular(const char *path);
/* The path up to its last slash, or "." without one. */
const char *files_parent(Scope *scope, const char *path);

/* The bytes of a file, in two pieces so that a large one need not be copied to follow a small. */
typedef struct {
    const char *head; /* may be NULL */
    const void *bytes;
    size_t length;
} FileContents;

/* Replaces a file so that it is whole at every moment, and on disk before this returns. Returns 0
 * or an errno. */
int files_replace(Scope *scope, const char *folder, const char *name, FileContents contents,
                  struct stat *written);
/* Puts a folder's list of entries on disk. */
bool files_sync_folder(const char *folder);

typedef LIST(const char *) NameList;

/* The entries that start with `prefix`, or with NULL those that are not hidden. None if the folder
 * cannot be read. */
NameList files_list(Scope *scope, const char *folder, const char *prefix);
/* Those that are not hidden. It fails for want of descriptors, since a folder that then counted as
 * empty would have its models unloaded under load. */
NameList files_list_surely(Scope *scope, const char *folder);
