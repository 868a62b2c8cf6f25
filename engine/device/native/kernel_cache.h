/* The folders in which kernels are compiled and kept. The first is the user's cache. Since that may
 * be removed, fill up or turn read-only at any time, two temporary ones stand behind it. Whoever
 * can write to a folder can run code here, so only private ones are used. Any thread may call. */
#pragma once

#include "engine/base/scope.h"

#include <pthread.h>

enum { KERNEL_FOLDERS = 3 };

typedef struct {
    pthread_mutex_t lock; /* for the paths */
    char paths[KERNEL_FOLDERS][1024];
    int most_files;
    atomic_int until_trim; /* files */
} KernelCache;

void kernel_cache_init(KernelCache *cache, int most_files);
/* Removes the temporary folders. */
void kernel_cache_close(KernelCache *cache);

/* Makes the folder if it is missing. NULL if it cannot be had. */
const char *kernel_cache_folder(KernelCache *cache, Scope *scope, int choice);
/* Tries to write as much as a compiler would. Returns 0 or an errno. */
int kernel_cache_lacks_room(Scope *scope, const char *folder);

/* A handle from dlopen(), or NULL if the file is absent or damaged. */
void *kernel_cache_get(const char *path);
/* Appends the checksum to a new library. */
bool kernel_cache_seal(const char *draft);
/* Gives a sealed library that loads one more name in the cache. */
bool kernel_cache_put(const char *draft, const char *path);
/* Now and then this removes the files that were used longest ago. */
void kernel_cache_note_added(KernelCache *cache, Scope *scope, const char *folder, int files);
