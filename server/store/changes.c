#include "server/store/changes.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_LABELS = 64 }; /* of one model */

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

void change_check_name(Scope *scope, const char *name)
{
    require_in(scope, folder_is_name(name), ERR_INVALID_REQUEST,
               "a model's name must be 1 to %d letters, digits, '_', '-' and '.', and not start "
               "with '.'",
               LONGEST_NAME);
}

/* Where a file goes: in the model's folder, or in one inside that. */
typedef struct {
    const char *root, *model, *folder, *file;
} Place;

static Place place_of(Scope *scope, const char *root, const char *name, const char *file)
{
    const char *folder = scope_printf(scope, "%s/%s", root, name);
    return (Place){root, folder, folder, file};
}

/* Unless something else is kept there. */
static void remove_empty_folders(Place place)
{
    rmdir(place.folder);
    rmdir(place.model);
}

/* Another server's DELETE may remove the folders at any moment until the draft is in them. */
static uint64_t write_file(Scope *scope, Place place, FileContents file, const char *noun)
{
    enum { MOST_ATTEMPTS = 100 };
    struct stat written = {0};
    int problem = ENOENT;
    for (int attempt = 0; problem == ENOENT && attempt < MOST_ATTEMPTS; attempt++)
        if (!(problem = make_folder(scope, place.root)) &&
            !(problem = make_folder(scope, place.model)) &&
            !(problem = make_folder(scope, place.folder)))
            problem = files_replace(scope, place.folder, place.file, file, &written);
    if (problem) {
        remove_empty_folders(place);
        scope_fail(scope, ERR_STORAGE, "cannot write the %s: %s", noun, strerror(problem));
    }
    remove_stale_drafts(scope, place.folder);
    return folder_stamp_of_file(scope_printf(scope, "%s/%s", place.folder, place.file), &written);
}

/* Another server's DELETE may take the file first, or the folders before this one has synced them.
 * Returns whether the file was there. */
static bool remove_file(Scope *scope, Place place, const char *noun)
{
    bool removed = !unlink(scope_printf(scope, "%s/%s", place.folder, place.file));
    if (!removed && (errno == ENOENT || errno == ENOTDIR))
        return false;
    if (!removed ||
        !(files_sync_folder(place.folder) || (errno == ENOENT && files_sync_folder(place.model)) ||
          (errno == ENOENT && files_sync_folder(place.root))))
        scope_fail(scope, ERR_STORAGE, "cannot remove the %s: %s", noun, strerror(errno));
    remove_stale_drafts(scope, place.folder);
    remove_empty_folders(place);
    return true;
}

/* Files that cannot be served, such as a .pt, are in nobody's way. */
static void require_stored(Scope *scope, const char *name, const ModelFolder *version)
{
    require_in(scope, version->find <= FOUND_UNSERVED || version->find == FOUND_STORED,
               ERR_CONFLICT,
               "version %ld of the model \"%.100s\" comes from files that PUT did not write, so it "
               "cannot be replaced or deleted",
               version->version, name);
}

uint64_t change_write(Scope *scope, const char *root, const char *name, long version,
                      FileContents file)
{
    ModelFolders found = folder_versions(scope, root, name);
    for (int i = 0; version == NO_VERSION && i < found.count; i++) {
        require_stored(scope, name, &found.at[i]);
        require_in(scope, found.at[i].version == 1 || found.at[i].find != FOUND_STORED,
                   ERR_CONFLICT,
                   "the model \"%.100s\" has a version %ld, so name the one to store: "
                   "/v1/models/%.100s/versions/N",
                   name, found.at[i].version, name);
    }
    version = version == NO_VERSION ? 1 : version;
    const ModelFolder *old = folder_version(found, version);
    if (old)
        require_stored(scope, name, old);

    /* Version 1 lies in the model's own folder, unless it would hide others there, or they it. */
    bool numbered = version != 1;
    for (int i = 0; i < found.count; i++)
        numbered |= found.at[i].find > FOUND_UNSERVED && &found.at[i] != old;
    Place place = place_of(scope, root, name, STORED_MODEL_FILE);
    if (old && !files_is_regular(old->path))
        place.folder = old->path;
    else if (numbered)
        place.folder = scope_printf(scope, "%s/%ld", place.model, version);
    return write_file(scope, place, file, "model");
}

static Place place_of_label(Scope *scope, const char *root, const char *name, const char *label)
{
    return place_of(scope, root, name, scope_printf(scope, "%s" LABEL_SUFFIX, label));
}

/* The highest version goes last, so that no request and no crash brings back an older one. */
bool change_remove(Scope *scope, const char *root, const char *name, long version)
{
    ModelFolders all = folder_versions(scope, root, name), doomed = {0};
    for (int i = 0; i < all.count; i++) {
        if (version != NO_VERSION && all.at[i].version != version)
            continue;
        require_stored(scope, name, &all.at[i]);
        if (all.at[i].find == FOUND_STORED)
            PUSH(scope, doomed, all.at[i]);
    }
    if (doomed.count == 0)
        return false;
    VersionLabels labels = folder_labels(scope, root, name);
    for (int i = 0; i < labels.count; i++) {
        const VersionLabel *label = &labels.at[i];
        if (version == NO_VERSION)
            remove_file(scope, place_of_label(scope, root, name, label->name), "label");
        else
            require_in(scope, label->version != version, ERR_CONFLICT,
                       "version %ld of \"%.100s\" has the label \"%s\"; move or delete that first",
                       version, name, label->name);
    }
    Place place = place_of(scope, root, name, STORED_MODEL_FILE);
    bool removed = false;
    for (int i = doomed.count - 1; i >= 0; i--) {
        place.folder = doomed.at[i].path;
        removed |= remove_file(scope, place, "model");
    }
    return removed;
}

bool change_label(Scope *scope, const char *root, const char *name, VersionLabel label)
{
    require_in(scope, folder_is_label(label.name), ERR_INVALID_REQUEST,
               "a label must be 1 to %d letters, digits, '_', '-' and '.', and start with a letter",
               LONGEST_NAME);
    VersionLabels labels = folder_labels(scope, root, name);
    bool existed = false;
    for (int i = 0; i < labels.count; i++)
        existed |= !strcmp(labels.at[i].name, label.name);
    require_in(scope, existed || labels.count < MOST_LABELS, ERR_LIMIT_EXCEEDED,
               "the model \"%.100s\" has reached the limit of %d labels", name, MOST_LABELS);
    const char *text = scope_printf(scope, "%ld\n", label.version);
    write_file(scope, place_of_label(scope, root, name, label.name),
               (FileContents){NULL, text, strlen(text)}, "label");
    return existed;
}

bool change_remove_label(Scope *scope, const char *root, const char *name, const char *label)
{
    VersionLabels labels = folder_labels(scope, root, name);
    for (int i = 0; i < labels.count; i++)
        if (!strcmp(labels.at[i].name, label))
            return remove_file(scope, place_of_label(scope, root, name, label), "label");
    return false;
}
