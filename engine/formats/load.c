#include "engine/formats/load.h"

#include "engine/base/files.h"
#include "engine/formats/files.h"
#include "engine/formats/stored/stored.h"
#include "engine/formats/tfjs.h"
#include "engine/formats/weights.h"

void model_read_folder(Model *model, const char *folder)
{
    Scope *scratch = scope_child(model->scope);
    if (files_exist(scratch, folder, STORED_MODEL_FILE)) {
        size_t length;
        const char *bytes = files_read(scratch, folder, STORED_MODEL_FILE, &length);
        stored_model_read(model, bytes, length);
    } else {
        model_read_source(model, folder);
        weights_read(model, folder, json_get(model->source, "weightsManifest"));
        tfjs_model_read(model);
    }
    if (!model->info.labels.count && files_exist(scratch, folder, LABELS_FILE))
        model_read_labels(model, folder);
    scope_free(scratch);
}

typedef struct {
    Model model; /* only to hold the source */
    const char *folder;
    NameList names;
} Listing;

static void list_shards(void *argument)
{
    Listing *l = argument;
    model_read_source(&l->model, l->folder);
    const cJSON *group, *path;
    cJSON_ArrayForEach (group, json_get(l->model.source, "weightsManifest"))
        cJSON_ArrayForEach (path, json_get(group, "paths"))
            if (cJSON_IsString(path))
                PUSH(l->model.scope, l->names, path->valuestring);
}

NameList model_files(Scope *scope, const char *folder)
{
    Listing l = {{.scope = scope}, folder};
    bool stored = files_exist(scope, folder, STORED_MODEL_FILE);
    PUSH(scope, l.names, stored ? STORED_MODEL_FILE : SOURCE_FILE);
    PUSH(scope, l.names, LABELS_FILE);
    if (!stored && !scope_try(scope, list_shards, &l) && error_is_passing(scope->error.code))
        scope_fail_with(scope, &scope->error);
    scope->error = (Error){0};
    return l.names;
}
