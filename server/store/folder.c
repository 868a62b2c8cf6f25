#include "server/store/folder.h"

#include "engine/base/files.h"
#include "engine/base/table.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static uint64_t stamp_of_file(const char *path, const struct stat *s)
{
    uint64_t facts[] = {hash_bytes(path, strlen(path)), s->st_ino, (uint64_t)s->st_size,
                        (uint64_t)s->st_ctim.tv_sec, (uint64_t)s->st_ctim.tv_nsec};
    return hash_bytes(facts, sizeof facts);
}

static uint64_t stamp_of(Scope *scope, const char *folder, int depth)
{
    NameList names = files_list_surely(scope, folder);
    uint64_t stamp = 0;
    for (int i = 0; i < names.count; i++) {
        const char *path = scope_printf(scope, "%s/%s", folder, names.at[i]);
        struct stat s;
        if (stat(path, &s))
            continue;
        stamp += S_ISDIR(s.st_mode) && depth > 0 ? stamp_of(scope, path, depth - 1)
                                                 : stamp_of_file(path, &s);
    }
    return stamp;
}

/* A lone file may have its external data beside it. */
static uint64_t stamp_of_path(Scope *scope, const char *path)
{
    struct stat s;
    if (stat(path, &s) || S_ISDIR(s.st_mode))
        return stamp_of(scope, path, 2);
    uint64_t stamp = stamp_of_file(path, &s);
    return stamp + (stat(scope_printf(scope, "%s.data", path), &s) ? 0 : stamp_of_file(path, &s));
}

/* Of two spellings of a version, such as 01 and 1, the first in the alphabet always wins. */
static void add_if_model(Scope *scope, ModelFolders *found, ModelFind *best, long version,
                         const char *path, ModelFind find)
{
    if (find == FOUND_NOTHING)
        return;
    *best = MAX(*best, find);
    ModelFolder folder = {version, path, stamp_of_path(scope, path)};
    for (int i = 0; i < found->count; i++) {
        if (found->at[i].version == version) {
            found->at[i] = strcmp(path, found->at[i].path) < 0 ? folder : found->at[i];
            return;
        }
    }
    PUSH(scope, *found, folder);
}

NameList folder_names(Scope *scope, const char *root)
{
    NameList all = files_list(scope, root, NULL), names = {0};
    Table listed = {.scope = scope};
    for (int i = 0; i < all.count; i++) {
        const char *name = all.at[i], *dot = strrchr(name, '.');
        for (int k = 0; dot && model_suffix(k); k++)
            if (!strcmp(dot, model_suffix(k)) &&
                files_is_regular(scope_printf(scope, "%s/%s", root, all.at[i])))
                name = scope_printf(scope, "%.*s", (int)(dot - all.at[i]), all.at[i]);
        if (!table_named(&listed, name))
            PUSH(scope, names, name);
        table_put(&listed, name, name);
    }
    return names;
}

/* Version 1 becomes the model at this path, if that has a stronger claim than those so far. */
static void prefer_if_stronger(Scope *scope, ModelFolders *found, ModelFind *best, const char *path)
{
    ModelFind find = model_find(scope, path);
    if (MIN(find, FOUND_STORED) > *best) {
        found->count = 0;
        add_if_model(scope, found, best, 1, path, find);
    }
}

ModelFolders folder_versions(Scope *scope, const char *root, const char *name)
{
    ModelFolders found = {0};
    ModelFind best = FOUND_NOTHING;
    const char *folder = scope_printf(scope, "%s/%s", root, name);
    if (!*name || *name == '.' || strchr(name, '/') || files_is_regular(folder))
        return found;
    NameList names = files_list_surely(scope, folder);
    for (int i = 0; i < names.count; i++) {
        size_t digits = strspn(names.at[i], "0123456789");
        if (digits > 18 || names.at[i][digits])
            continue;
        const char *path = scope_printf(scope, "%s/%s", folder, names.at[i]);
        add_if_model(scope, &found, &best, strtol(names.at[i], NULL, 10), path,
                     model_find(scope, path));
    }
    /* Triton keeps settings and labels above the versions. */
    uint64_t above = best == FOUND_ONNX ? stamp_of(scope, folder, 0) : 0;
    for (int i = 0; i < found.count; i++)
        found.at[i].stamp += above;
    prefer_if_stronger(scope, &found, &best, folder);
    for (int i = 0; best < FOUND_ONNX && model_suffix(i); i++) {
        const char *file = scope_printf(scope, "%s%s", folder, model_suffix(i));
        if (files_is_regular(file))
            prefer_if_stronger(scope, &found, &best, file);
    }
    return found;
}

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

ModelFiles folder_look_at(Scope *scope, const char *folder)
{
    NameList names = model_files(scope, folder);
    ModelFiles files = {.youngest = INFINITY, .oldest = -INFINITY};
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    for (int i = 0; i < names.count; i++) {
        const char *path = names.at[i];
        struct stat s;
        if (stat(path, &s))
            continue;
        double age = seconds_of(now) - seconds_of(s.st_ctim);
        files.youngest = fmin(files.youngest, age);
        files.oldest = fmax(files.oldest, age);
        files.stamp += stamp_of_file(path, &s);
        if (i == 0 && !strcmp(basename(path), STORED_MODEL_FILE))
            files.stored_stamp = stamp_of_file(path, &s);
    }
    return files;
}

static const char *own_folder(Scope *scope, const char *root, const char *name)
{
    const char *folder = scope_printf(scope, "%s/%s", root, name);
    ModelFolders found = folder_versions(scope, root, name);
    for (int i = 0; i < found.count; i++) {
        ModelFind find = model_find(scope, found.at[i].path);
        require_in(scope,
                   find <= FOUND_UNSERVED ||
                       (find == FOUND_STORED && !strcmp(found.at[i].path, folder)),
                   ERR_CONFLICT,
                   "the model \"%.100s\" comes from files that PUT did not write, so it cannot be "
                   "replaced or deleted",
                   name);
    }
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

/* Returns 0 or an errno. */
static int make_folder(Scope *scope, const char *path)
{
    bool there =
        mkdir(path, 0755) ? errno == EEXIST : files_sync_folder(scope_printf(scope, "%s/..", path));
    return there ? 0 : errno;
}

void folder_check_name(Scope *scope, const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("_-.", name[length])))
        length++;
    if (length == 0 || length > 100 || name[length] || *name == '.')
        scope_fail(scope, ERR_INVALID_REQUEST,
                   "a model's name must be 1 to 100 letters, digits, '_', '-' and '.', and not "
                   "start with '.'");
}

/* Another server's DELETE may remove the folder at any moment until the draft is in it. */
uint64_t folder_write(Scope *scope, const char *root, const char *name, FileContents file)
{
    enum { MOST_ATTEMPTS = 100 };
    const char *folder = own_folder(scope, root, name);
    struct stat written = {0};
    int problem = ENOENT;
    for (int attempt = 0; problem == ENOENT && attempt < MOST_ATTEMPTS; attempt++)
        if (!(problem = make_folder(scope, root)) && !(problem = make_folder(scope, folder)))
            problem = files_replace(scope, folder, STORED_MODEL_FILE, file, &written);
    if (problem) {
        rmdir(folder); /* if it is empty */
        scope_fail(scope, ERR_STORAGE, "cannot write the model: %s", strerror(problem));
    }
    remove_stale_drafts(scope, folder);
    return stamp_of_file(scope_printf(scope, "%s/%s", folder, STORED_MODEL_FILE), &written);
}

/* Another server's DELETE may take the file first, or the folder before this one has synced it. */
bool folder_remove(Scope *scope, const char *root, const char *name)
{
    if (folder_versions(scope, root, name).count == 0)
        return false;
    const char *folder = own_folder(scope, root, name);
    bool removed = !unlink(scope_printf(scope, "%s/%s", folder, STORED_MODEL_FILE));
    if (!removed && errno == ENOENT)
        return false;
    if (!removed || !(files_sync_folder(folder) || (errno == ENOENT && files_sync_folder(root))))
        scope_fail(scope, ERR_STORAGE, "cannot remove the model: %s", strerror(errno));
    remove_stale_drafts(scope, folder);
    rmdir(folder); /* unless the user keeps something else there */
    return true;
}
