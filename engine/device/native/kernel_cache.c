/* A cached library ends in a hash of its own bytes: loading a damaged one could crash the process.
 */
#include "engine/device/native/kernel_cache.h"

#include "engine/base/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    TRIM_EVERY = 256,
    ROOM_BYTES = 256 << 10,
    LEFTOVER_SECONDS = 3600, /* a younger file that is no library may be a running compiler's */
};

void kernel_cache_init(KernelCache *cache, int most_files)
{
    *cache = (KernelCache){PTHREAD_MUTEX_INITIALIZER, .most_files = most_files};
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (base && *base == '/')
        snprintf(cache->paths[0], sizeof cache->paths[0], "%s/gradserve", base);
    else if (home)
        snprintf(cache->paths[0], sizeof cache->paths[0], "%s/.cache/gradserve", home);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

/* A folder of ours that others could only read has nothing of theirs in it, and is closed again. */
static bool make_private(const char *folder)
{
    struct stat status;
    return !stat(folder, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & 022) && (!(status.st_mode & 077) || !chmod(folder, 0700));
}

void kernel_cache_close(KernelCache *cache)
{
    for (int choice = 1; choice < KERNEL_FOLDERS; choice++)
        if (make_private(cache->paths[choice]))
            nftw(cache->paths[choice], remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *kernel_cache_folder(KernelCache *cache, Scope *scope, int choice)
{
    char *kept = cache->paths[choice], path[sizeof cache->paths[0]];
    if (choice == 0) {
        mkdir(dirname(scope_printf(scope, "%s", kept)), 0700);
        mkdir(kept, 0700);
        return make_private(kept) ? kept : NULL;
    }
    const char *temporary = getenv("TMPDIR");
    pthread_mutex_lock(&cache->lock);
    if (!make_private(kept)) {
        snprintf(kept, sizeof path, "%s/gradserve-XXXXXX",
                 choice > 1                ? "/dev/shm"
                 : temporary && *temporary ? temporary
                                           : "/tmp");
        if (!mkdtemp(kept))
            *kept = '\0';
    }
    memcpy(path, kept, sizeof path);
    pthread_mutex_unlock(&cache->lock);
    return *path ? scope_printf(scope, "%s", path) : NULL;
}

int kernel_cache_lacks_room(Scope *scope, const char *folder)
{
    char *path = scope_printf(scope, "%s/room-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return errno;
    unlink(path);
    int problem = posix_fallocate(fd, 0, ROOM_BYTES);
    close(fd);
    return problem;
}

/* Appends the hash of a file's bytes, or checks it and marks the file as used. */
static bool checksum(const char *path, bool append)
{
    int fd = open(path, (append ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (fd < 0)
        return false;
    off_t size = lseek(fd, 0, SEEK_END);
    uint64_t hash;
    size_t length = (size_t)size - (append ? 0 : sizeof hash);
    char *bytes = size > (off_t)sizeof hash ? malloc((size_t)size) : NULL;
    bool sound = bytes && pread(fd, bytes, (size_t)size, 0) == size;
    if (sound) {
        hash = XXH3_64bits(bytes, length);
        sound = append ? write(fd, &hash, sizeof hash) == sizeof hash
                       : !memcmp(bytes + length, &hash, sizeof hash);
        futimens(fd, NULL);
    }
    free(bytes);
    close(fd);
    return sound;
}

void *kernel_cache_get(const char *path)
{
    return checksum(path, false) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
}

bool kernel_cache_seal(const char *draft)
{
    return checksum(draft, true);
}

/* What is there already is damaged, or as good. */
bool kernel_cache_put(const char *draft, const char *path)
{
    unlink(path);
    return !link(draft, path);
}

typedef struct {
    time_t used;
    const char *path;
} CachedFile;

static int newest_first(const void *a, const void *b)
{
    time_t first = ((const CachedFile *)a)->used, second = ((const CachedFile *)b)->used;
    return (first < second) - (first > second);
}

static void trim(Scope *scope, const char *folder, int most)
{
    NameList names = files_list(scope, folder, NULL);
    if (names.count <= most)
        return;
    LIST(CachedFile) libraries = {0};
    for (int i = 0; i < names.count; i++) {
        const char *path = scope_printf(scope, "%s/%s", folder, names.at[i]),
                   *suffix = strrchr(names.at[i], '.');
        struct stat status;
        if (stat(path, &status))
            continue;
        if (suffix && !strcmp(suffix, ".so"))
            PUSH(scope, libraries, (CachedFile){status.st_mtime, path});
        else if (time(NULL) - status.st_mtime > LEFTOVER_SECONDS)
            unlink(path);
    }
    if (!libraries.at)
        return;
    qsort(libraries.at, (size_t)libraries.count, sizeof(CachedFile), newest_first);
    for (int i = most - most / 8; i < libraries.count; i++)
        unlink(libraries.at[i].path);
}

void kernel_cache_note_added(KernelCache *cache, Scope *scope, const char *folder, int files)
{
    if (atomic_fetch_sub(&cache->until_trim, files) > files)
        return;
    cache->until_trim = MIN(TRIM_EVERY, CEIL_DIV(cache->most_files, 8));
    trim(scope, folder, cache->most_files);
}
