#include "server/store/folder.h"

#include "engine/base/files.h"
#include "engine/base/system.h"
#include "engine/base/table.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* To call a folder empty for want of descriptors would unload models when the server is busiest. */
static NameList entries(Scope *scope, const char *folder)
{
    errno = 0;
    NameList names = files_list(scope, folder, NULL);
    if (names.count == 0 && system_is_short(errno))
        scope_fail(scope, ERR_UNAVAILABLE, "cannot list the models: %s", strerror(errno));
    return names;
}

static uint64_t stamp_of(Scope *scope, const char *folder, int depth)
{
    NameList names = entries(scope, folder);
    uint64_t stamp = 0;
    for (int i = 0; i < names.count; i++) {
        const char *path = scope_printf(scope, "%s/%s", folder, names.at[i]);
        struct stat s;
        if (stat(path, &s))
            continue;
        uint64_t facts[] = {hash_bytes(path, strlen(path)), s.st_ino, (uint64_t)s.st_size,
                            (uint64_t)s.st_ctim.tv_sec, (uint64_t)s.st_ctim.tv_nsec};
        stamp += S_ISDIR(s.st_mode) && depth > 0 ? stamp_of(scope, path, depth - 1)
                                                 : hash_bytes(facts, sizeof facts);
    }
    return stamp;
}

/* Of two spellings of a version, such as 01 and 1, the first in the alphabet always wins. */
static void add_if_model(Scope *scope, ModelFolders *found, long version, const char *path)
{
    if (!files_exist(scope, path, "model.json") && !files_exist(scope, path, STORED_MODEL_FILE))
        return;
    ModelFolder folder = {version, path, stamp_of(scope, path, 2)};
    for (int i = 0; i < found->count; i++) {
        if (found->at[i].version == version) {
            found->at[i] = strcmp(path, found->at[i].path) < 0 ? folder : found->at[i];
            return;
        }
    }
    PUSH(scope, *found, folder);
}

ModelFolders folder_versions(Scope *scope, const char *root, const char *name)
{
    ModelFolders found = {0};
    if (!*name || *name == '.' || strchr(name, '/'))
        return found;
    const char *folder = scope_printf(scope, "%s/%s", root, name);
    NameList names = entries(scope, folder);
    for (int i = 0; i < names.count; i++) {
        size_t digits = strspn(names.at[i], "0123456789");
        if (digits <= 18 && !names.at[i][digits])
            add_if_model(scope, &found, strtol(names.at[i], NULL, 10),
                         scope_printf(scope, "%s/%s", folder, names.at[i]));
    }
    if (found.count == 0)
        add_if_model(scope, &found, 1, folder);
    return found;
}

static const char *own_folder(Scope *scope, const char *root, const char *name)
{
    const char *folder = scope_printf(scope, "%s/%s", root, name);
    ModelFolders found = folder_versions(scope, root, name);
    if (found.count &&
        (strcmp(found.at[0].path, folder) != 0 || files_exist(scope, folder, "model.json")))
        scope_fail(scope, ERR_CONFLICT,
                   "the model \"%.100s\" comes from files that PUT did not write, so it cannot be "
                   "replaced or deleted",
                   name);
    return folder;
}

/* Drafts are left by a server that was killed while writing. Another may be writing a recent one.
 */
static void remove_stale_drafts(Scope *scope, const char *folder)
{
    enum { STALE_SECONDS = 600 };
    NameList drafts = files_list(scope, folder, ".draft-");
    for (int i = 0; i < drafts.count; i++) {
        const char *path = scope_printf(scope, "%s/%s", folder, drafts.at[i]);
        struct stat s;
        if (!stat(path, &s) && time(NULL) - s.st_mtime > STALE_SECONDS)
            unlink(path);
    }
}

static void make_folder(Scope *scope, const char *path)
{
    if (mkdir(path, 0755) ? errno != EEXIST
                          : !files_sync_folder(scope_printf(scope, "%s/..", path)))
        scope_fail(scope, ERR_STORAGE, "cannot make a folder for the model: %s", strerror(errno));
}

typedef struct {
    Scope *scope;
    const char *root, *folder;
    const Text *file;
} Writing;

static void write_model(void *argument)
{
    const Writing *w = argument;
    make_folder(w->scope, w->root);
    make_folder(w->scope, w->folder);
    files_replace(w->scope, w->folder, STORED_MODEL_FILE, w->file->bytes, w->file->length);
}

void folder_write(Scope *scope, const char *root, const char *name, const Text *file)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("_-.", name[length])))
        length++;
    if (length == 0 || length > 100 || name[length] || *name == '.')
        scope_fail(scope, ERR_INVALID_REQUEST,
                   "a model's name must be 1 to 100 letters, digits, '_', '-' and '.', and not "
                   "start with '.'");
    const char *folder = own_folder(scope, root, name);
    if (!scope_try(scope, write_model, &(Writing){scope, root, folder, file})) {
        rmdir(folder); /* if it is empty */
        scope_fail_with(scope, &scope->error);
    }
    remove_stale_drafts(scope, folder);
}

void folder_remove(Scope *scope, const char *root, const char *name)
{
    if (folder_versions(scope, root, name).count == 0)
        scope_fail(scope, ERR_NOT_FOUND, "there is no model \"%.100s\"", name);
    const char *folder = own_folder(scope, root, name);
    if (unlink(scope_printf(scope, "%s/%s", folder, STORED_MODEL_FILE)) ||
        !files_sync_folder(folder))
        scope_fail(scope, ERR_STORAGE, "cannot remove the model: %s", strerror(errno));
    remove_stale_drafts(scope, folder);
    rmdir(folder); /* unless the user keeps something else there */
}
