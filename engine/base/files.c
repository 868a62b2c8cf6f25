#include "engine/base/files.h"

#include "engine/base/mapping.h"
#include "engine/base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int files_open(Scope *scope, const char *folder, const char *name, size_t *length)
{
    char root[PATH_MAX], path[PATH_MAX];
    struct stat status;
    if (!realpath(folder, root) || !realpath(scope_printf(scope, "%s/%s", folder, name), path) ||
        stat(path, &status))
        scope_fail(scope, ERR_INVALID_MODEL, "cannot read %.100s: %s", name, strerror(errno));
    if (strncmp(path, root, strlen(root)) != 0 || path[strlen(root)] != '/' ||
        !S_ISREG(status.st_mode))
        scope_fail(scope, ERR_INVALID_MODEL, "%.100s is not a file inside the model's folder",
                   name);
    *length = (size_t)status.st_size;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    require_in(scope, fd >= 0, system_is_short(errno) ? ERR_UNAVAILABLE : ERR_INVALID_MODEL,
               "cannot read %.100s: %s", name, strerror(errno));
    return fd;
}

void files_read_at(Scope *scope, int fd, const char *name, size_t offset, size_t length, void *to)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = pread(fd, (char *)to + done, length - done, (off_t)(offset + done));
        require_in(scope, count > 0, ERR_INVALID_MODEL, "cannot read %.100s: %s", name,
                   count ? strerror(errno) : "it changed meanwhile");
        done += (size_t)count;
    }
}

void files_close(void *fd)
{
    if (*(int *)fd >= 0)
        close(*(int *)fd);
    *(int *)fd = -1;
}

char *files_read(Scope *scope, const char *folder, const char *name, size_t *length)
{
    int *fd = scope_copy(scope, &(int){-1}, sizeof *fd);
    scope_defer(scope, files_close, fd);
    *fd = files_open(scope, folder, name, length);
    char *bytes = scope_reserve(scope, *length + 1);
    files_read_at(scope, *fd, name, 0, *length, bytes);
    files_close(fd);
    bytes[*length] = '\0';
    return bytes;
}

int files_open_nameless(Scope *scope, const char *folder)
{
    char *path = scope_printf(scope, "%s/.draft-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

bool files_exist(Scope *scope, const char *folder, const char *name)
{
    return access(scope_printf(scope, "%s/%s", folder, name), F_OK) == 0;
}

bool files_is_regular(const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

const char *files_parent(Scope *scope, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? scope_printf(scope, "%.*s", (int)MAX(slash - path, 1), path) : ".";
}

bool files_sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0)
        close(fd);
    return synced;
}

/* In pieces, so that bytes which are mapped do not all become resident. */
static bool write_all(FILE *file, const char *bytes, size_t length)
{
    enum { PIECE = 4 << 20 };
    for (size_t done = 0; done < length; done += PIECE) {
        size_t size = MIN(length - done, PIECE);
        if (fwrite(bytes + done, 1, size, file) != size)
            return false;
        mapping_give_back(bytes + done, size);
    }
    return true;
}

/* The folder is opened once the draft is in it, and so cannot be removed before its sync. */
int files_replace(Scope *scope, const char *folder, const char *name, FileContents contents,
                  struct stat *written)
{
    char *draft = scope_printf(scope, "%s/.draft-XXXXXX", folder),
         *path = scope_printf(scope, "%s/%s", folder, name);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return errno;
    int listing = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    FILE *file = listing < 0 ? NULL : fdopen(fd, "wb");
    bool done = file && (!contents.head || fputs(contents.head, file) >= 0) &&
                write_all(file, contents.bytes, contents.length) && !fflush(file) &&
                !fchmod(fd, 0644) && !fsync(fd) && !rename(draft, path) && !fstat(fd, written) &&
                !fsync(listing);
    int problem = done ? 0 : errno;
    if (file)
        fclose(file);
    else
        close(fd);
    if (listing >= 0)
        close(listing);
    if (problem)
        unlink(draft);
    return problem;
}

static void close_listing(void *listing)
{
    if (*(DIR **)listing)
        closedir(*(DIR **)listing);
    *(DIR **)listing = NULL;
}

NameList files_list(Scope *scope, const char *folder, const char *prefix)
{
    NameList names = {0};
    DIR **listing = NEW(scope, DIR *, 1);
    scope_defer(scope, close_listing, listing);
    *listing = opendir(folder);
    for (const struct dirent *entry; *listing && (entry = readdir(*listing));)
        if (prefix ? !strncmp(entry->d_name, prefix, strlen(prefix)) : *entry->d_name != '.')
            PUSH(scope, names, scope_printf(scope, "%s", entry->d_name));
    close_listing(listing);
    return names;
}

NameList files_list_surely(Scope *scope, const char *folder)
{
    errno = 0;
    NameList names = files_list(scope, folder, NULL);
    if (names.count == 0 && system_is_short(errno))
        scope_fail(scope, ERR_UNAVAILABLE, "cannot list the models: %s", strerror(errno));
    return names;
}
