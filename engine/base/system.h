/* The host: its cores, its memory, its clock and its files. */
#pragma once

#include "engine/base/scope.h"

/* The cores that this process may use: its affinity, capped by its container's CPU quota. */
int system_cores(void);
/* The memory that it may use: the machine's, capped by its container's. */
size_t system_memory(void);
size_t system_resident_bytes(void);
/* Seconds on a clock that never goes back. */
double system_seconds(void);

/* Whether an errno says only that descriptors or memory have run out. */
bool system_is_short(int problem);
/* A regular file's bytes and a NUL. Fails the scope, calling the file `name`, unless it lies inside
 * the folder once links are followed. */
char *system_read_file(Scope *scope, const char *folder, const char *name, size_t *length);
bool system_has_file(Scope *scope, const char *folder, const char *name);
/* Replaces a file so that it is whole at every moment, and on disk before this returns. */
void system_replace_file(Scope *scope, const char *folder, const char *name, const void *bytes,
                         size_t length);
/* Puts a folder's list of entries on disk. */
bool system_sync_folder(const char *folder);

typedef LIST(const char *) NameList;

/* The entries that start with `prefix`, or with NULL those that are not hidden. None if the folder
 * cannot be read. */
NameList system_list_folder(Scope *scope, const char *folder, const char *prefix);
