#include "server/store/folder.h"

#include "engine/base/files.h"
#include "engine/base/system.h"
#include "engine/base/table.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

uint64_t folder_stamp_of_file(const char *path, const struct stat *s)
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
                                                 : folder_stamp_of_file(path, &s);
    }
    return stamp;
}

/* A lone file may have its external data beside it. */
static uint64_t stamp_of_path(Scope *scope, const char *path)
{
    struct stat s;
    if (stat(path, &s) || S_ISDIR(s.st_mode))
        return stamp_of(scope, path, 2);
    uint64_t stamp = folder_stamp_of_file(path, &s);
    return stamp +
           (stat(scope_printf(scope, "%s.data", path), &s) ? 0 : folder_stamp_of_file(path, &s));
}

ModelFolder *folder_version(ModelFolders versions, long version)
{
    for (int i = 0; i < versions.count; i++)
        if (versions.at[i].version == version)
            return &versions.at[i];
    return NULL;
}

/* Of two spellings of a version, such as 01 and 1, the first in the alphabet always wins. */
static void add_if_model(Scope *scope, ModelFolders *found, long version, const char *path,
                         ModelFind find)
{
    if (find == FOUND_NOTHING)
        return;
    ModelFolder folder = {version, path, stamp_of_path(scope, path), find},
                *rival = folder_version(*found, version);
    if (!rival)
        PUSH(scope, *found, folder);
    else if (strcmp(path, rival->path) < 0)
        *rival = folder;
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

static bool stays_inside(const char *name)
{
    return *name && *name != '.' && !strchr(name, '/');
}

static ModelFolders numbered_versions(Scope *scope, const char *folder)
{
    ModelFolders found = {0};
    NameList names = files_list_surely(scope, folder);
    for (int i = 0; i < names.count; i++) {
        size_t digits = strspn(names.at[i], "0123456789");
        if (digits > MOST_VERSION_DIGITS || names.at[i][digits])
            continue;
        const char *path = scope_printf(scope, "%s/%s", folder, names.at[i]);
        add_if_model(scope, &found, strtol(names.at[i], NULL, 10), path, model_find(scope, path));
    }
    /* Triton keeps settings and labels above the versions. */
    uint64_t above = 0;
    for (int i = 0; i < found.count; i++) {
        if (found.at[i].find == FOUND_ONNX) {
            above = above ? above : stamp_of(scope, folder, 0);
            found.at[i].stamp += above;
        }
    }
    return found;
}

/* The model that is in no numbered folder, if its claim is stronger than `claim`. */
static ModelFolders plain_version(Scope *scope, const char *folder, ModelFind claim)
{
    ModelFolders found = {0};
    const char *path = folder;
    for (int i = 0; claim < FOUND_STORED; i++) {
        ModelFind find = i == 0 || files_is_regular(path) ? model_find(scope, path) : FOUND_NOTHING;
        if (find > claim) {
            found.count = 0;
            add_if_model(scope, &found, 1, path, claim = find);
        }
        if (claim >= FOUND_ONNX || !model_suffix(i))
            break;
        path = scope_printf(scope, "%s%s", folder, model_suffix(i));
    }
    return found;
}

static int highest_first(const void *first, const void *second)
{
    const ModelFolder *a = first, *b = second;
    return (a->version < b->version) - (a->version > b->version);
}

/* A model has either numbered folders or none. But a version that PUT adds hides nothing, so a
 * model without a number stays version 1 beside it. */
ModelFolders folder_versions(Scope *scope, const char *root, const char *name)
{
    const char *folder = scope_printf(scope, "%s/%s", root, name);
    if (!stays_inside(name) || files_is_regular(folder))
        return (ModelFolders){0};
    ModelFolders found = numbered_versions(scope, folder);
    ModelFind claim = FOUND_NOTHING;
    bool has_stored = false;
    for (int i = 0; i < found.count; i++) {
        claim = MAX(claim, found.at[i].find);
        has_stored |= found.at[i].find == FOUND_STORED;
    }
    bool beside = has_stored && !folder_version(found, 1);
    ModelFolders plain = plain_version(scope, folder, beside ? FOUND_UNSERVED : claim);
    if (plain.count && !beside)
        return plain;
    if (plain.count)
        PUSH(scope, found, *plain.at);
    if (found.count)
        qsort(found.at, (size_t)found.count, sizeof *found.at, highest_first);
    return found;
}

/* It fails for want of descriptors, as files_list_surely() does. Returns false if the file is gone.
 */
static bool read_label(Scope *scope, const char *path, long *version)
{
    char text[MOST_VERSION_DIGITS + 8] = "", *end;
    FILE *file = fopen(path, "re");
    if (!file) {
        require_in(scope, !system_is_short(errno), ERR_UNAVAILABLE, "cannot read a label: %s",
                   strerror(errno));
        return errno != ENOENT;
    }
    long number = fgets(text, sizeof text, file) ? strtol(text, &end, 10) : -1;
    fclose(file);
    if (number >= 0 && end != text && !end[strspn(end, " \t\r\n")])
        *version = number;
    return true;
}

VersionLabels folder_labels(Scope *scope, const char *root, const char *name)
{
    VersionLabels labels = {0};
    const char *folder = scope_printf(scope, "%s/%s", root, name);
    NameList names = stays_inside(name) ? files_list_surely(scope, folder) : (NameList){0};
    for (int i = 0; i < names.count; i++) {
        const char *file = names.at[i], *dot = strrchr(file, '.');
        if (!dot || strcmp(dot, LABEL_SUFFIX) != 0)
            continue;
        VersionLabel label = {scope_printf(scope, "%.*s", (int)(dot - file), file), -1};
        if (folder_is_label(label.name) &&
            read_label(scope, scope_printf(scope, "%s/%s", folder, file), &label.version))
            PUSH(scope, labels, label);
    }
    return labels;
}

bool folder_is_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("_-.", name[length])))
        length++;
    return length > 0 && length <= LONGEST_NAME && !name[length] && *name != '.';
}

bool folder_is_label(const char *name)
{
    return isalpha((unsigned char)*name) && folder_is_name(name);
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
        files.stamp += folder_stamp_of_file(path, &s);
        if (i == 0 && !strcmp(basename(path), STORED_MODEL_FILE))
            files.stored_stamp = folder_stamp_of_file(path, &s);
    }
    return files;
}
