#include "engine/formats/load.h"

#include "engine/formats/files.h"
#include "engine/formats/location.h"
#include "engine/formats/onnx/graph.h"
#include "engine/formats/onnx/triton.h"
#include "engine/formats/preprocessor.h"
#include "engine/formats/stored/stored.h"
#include "engine/formats/tfjs.h"
#include "engine/formats/weights.h"

#include <string.h>

static void read_onnx(Model *model, Scope *scratch, Location at)
{
    const Triton *triton = at.extras ? triton_read(scratch, at.extras) : NULL;
    if (triton && triton->file)
        at = (Location){FOUND_ONNX, at.extras, triton->file, at.extras};
    require(model, !at.problem, ERR_INVALID_MODEL, "%s", at.problem);
    onnx_model_read(model,
                    &(OnnxFile){source_of_file(scratch, at.folder, at.file), at.folder, triton});
    if (triton && triton->labels)
        model_read_labels(model, triton->folder, triton->labels);
    if (at.extras && files_exist(scratch, at.extras, PREPROCESSOR_FILE)) {
        model->preprocessor = model_read_json(model->scope, at.extras, PREPROCESSOR_FILE);
        preprocessor_apply(model);
    }
}

void model_read_path(Model *model, const char *path)
{
    Scope *scratch = scope_child(model->scope);
    Location at = location_of(scratch, path);
    require(model, at.found != FOUND_UNSERVED, ERR_UNSUPPORTED_MODEL, "%s", at.problem);
    if (at.found == FOUND_ONNX) {
        read_onnx(model, scratch, at);
    } else if (!strcmp(at.file, STORED_MODEL_FILE)) {
        stored_model_read(model, source_of_file(scratch, path, STORED_MODEL_FILE));
    } else {
        model->source = model_read_json(model->scope, path, SOURCE_FILE);
        weights_read(model, path, json_get(model->source, "weightsManifest"));
        tfjs_model_read(model);
    }
    if (at.extras && !model->info.labels.count && files_exist(scratch, path, LABELS_FILE))
        model_read_labels(model, path, LABELS_FILE);
    if (at.extras && !model->info.labels.count && at.found == FOUND_ONNX &&
        files_exist(scratch, path, CONFIG_FILE))
        model_read_config_labels(model, path);
    scope_free(scratch);
}

typedef struct {
    Scope *scope;
    Location at;
    NameList paths;
} Listing;

static void list_file(Listing *l, const char *folder, const char *name)
{
    if (folder && name)
        PUSH(l->scope, l->paths, scope_printf(l->scope, "%s/%s", folder, name));
}

static void list_shards(void *argument)
{
    Listing *l = argument;
    const cJSON *source = model_read_json(l->scope, l->at.folder, SOURCE_FILE), *group, *path;
    cJSON_ArrayForEach (group, json_get(source, "weightsManifest"))
        cJSON_ArrayForEach (path, json_get(group, "paths"))
            list_file(l, l->at.folder, cJSON_GetStringValue(path));
}

/* A large file holds its own weights, but for any that exporters put under its name. */
static void list_onnx_files(void *argument)
{
    enum { LARGEST_READ = 16 << 20 };
    Listing *l = argument;
    Scope *scope = l->scope;
    Location at = l->at;
    list_file(l, at.extras, CONFIG_FILE);
    list_file(l, at.extras, PREPROCESSOR_FILE);
    list_file(l, at.extras ? triton_folder(scope, at.extras) : NULL, TRITON_FILE);
    const Triton *triton = at.extras ? triton_read(scope, at.extras) : NULL;
    if (triton) {
        list_file(l, triton->folder, triton->labels);
        list_file(l, at.extras, triton->file);
        at = triton->file ? (Location){FOUND_ONNX, at.extras, triton->file} : at;
    }
    NameList names = files_list(scope, at.folder, at.file);
    struct stat status;
    if (!stat(scope_printf(scope, "%s/%s", at.folder, at.file), &status) &&
        status.st_size <= LARGEST_READ) {
        Scope *reading = scope_child(scope);
        names =
            onnx_external_files(scope, &(OnnxFile){source_of_file(reading, at.folder, at.file)});
        scope_free(reading);
    }
    for (int i = 0; i < names.count; i++)
        list_file(l, at.folder, names.at[i]);
}

NameList model_files(Scope *scope, const char *path)
{
    Listing l = {scope, location_of(scope, path)};
    list_file(&l, l.at.folder, l.at.file);
    list_file(&l, l.at.extras, LABELS_FILE);
    void (*list_more)(void *) = l.at.found == FOUND_ONNX          ? list_onnx_files
                                : !strcmp(l.at.file, SOURCE_FILE) ? list_shards
                                                                  : NULL;
    if (list_more && !scope_try(scope, list_more, &l) && error_is_passing(scope->error.code))
        scope_fail_with(scope, &scope->error);
    scope->error = (Error){0};
    return l.paths;
}
