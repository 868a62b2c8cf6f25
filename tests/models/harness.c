#include "tests/models/harness.h"

#include "engine/base/files.h"
#include "server/monitor/error_codes.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

/* Float32 sums of a few dozen terms of about 1, in another order than the recorded ones. */
static const Tolerance AGREEMENT = {.relative = 1e-5, .absolute = 2e-6};

const char *fixture_folder(int index)
{
    glob_t found;
    ck_assert_int_eq(glob(FIXTURES "/*", 0, NULL, &found), 0);
    ck_assert_uint_eq(found.gl_pathc, FIXTURE_COUNT);
    const char *folder = FORMAT("%s", found.gl_pathv[index]);
    globfree(&found);
    return folder;
}

char *fixture_text(int index, const char *file)
{
    size_t length;
    return files_read(test_scope, fixture_folder(index), file, &length);
}

bool fixtures_mention(const char *key, const char *value)
{
    static const char *models[FIXTURE_COUNT];
    for (int i = 0; i < FIXTURE_COUNT; i++) {
        models[i] = models[i] ? models[i] : fixture_text(i, "model.json");
        if (strstr(models[i], FORMAT("\"%s\":\"%s\"", key, value)))
            return true;
    }
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_tree(void *folder)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    static char *folder;
    if (!folder) {
        folder = FORMAT("%s/gradserve-model-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        ck_assert(mkdtemp(folder));
        scope_defer(test_scope, remove_tree, folder);
    }
    return folder;
}

void scratch_write(const char *name, const void *bytes, size_t length)
{
    FILE *file = fopen(FORMAT("%s/%s", scratch_folder(), name), "wb");
    ck_assert(file);
    size_t written = fwrite(bytes, 1, length, file);
    ck_assert(!fclose(file) && written == length);
}

static Engine *engine;

void load_on(Variant variant)
{
    engine = use_engine(variant);
}

Model *try_load(const char *folder, Error *error)
{
    if (!engine)
        load_on(DEFAULT_ENGINE);
    *error = (Error){0};
    Model *model = model_load(engine, folder, error);
    return model ? model_hand_to(test_scope, model) : NULL;
}

static const cJSON *object_from(const char *members)
{
    return json_parse(test_scope, requote(FORMAT("{%s}", members)));
}

static char *printed(const cJSON *value)
{
    Text json = {.scope = test_scope};
    json_print(&json, value);
    return text_string(&json);
}

const char *members_of(const cJSON *object)
{
    const char *json = printed(object);
    return FORMAT("%.*s", (int)strlen(json) - 2, json + 1);
}

void write_model(const char *topology, const char *weights)
{
    Text entries = {.scope = test_scope}, bytes = {.scope = test_scope};
    const cJSON *all = object_from(weights), *weight;
    cJSON_ArrayForEach (weight, all) {
        Tensor tensor = tensor_from(printed(weight));
        text_printf(&entries, "%s{'name': '%s', 'dtype': '%s', 'shape': %s}",
                    entries.length ? ", " : "", weight->string, dtype_name(tensor.dtype),
                    shape_text(test_scope, &tensor.shape));
        for (size_t i = 0; i < tensor_words(&tensor); i++)
            text_append(&bytes, &tensor.data[i], tensor.dtype == DT_BOOL ? 1 : sizeof(Word));
    }
    const char *json = requote(
        FORMAT("{'modelTopology': %s, 'weightsManifest': [{'paths': ['shard'], 'weights': [%s]}]}",
               topology, text_string(&entries)));
    scratch_write("model.json", json, strlen(json));
    scratch_write("shard", text_string(&bytes), bytes.length);
}

Model *load_written(void)
{
    Error error;
    Model *model = try_load(scratch_folder(), &error);
    ck_assert_msg(model, "%s", error.message);
    return model;
}

void expect_load_error(ErrorCode code, const char *part)
{
    Error error;
    try_load(scratch_folder(), &error);
    error.code = error_as_told(error.code);
    expect_error(part, &error, code, NULL, part);
}

Tensor wanted_tensor(const char *json)
{
    Tensor tensor = tensor_from(json);
    const char *dtype = json_text(json_parse(test_scope, requote(json)), "dtype", NULL);
    tensor.dtype = dtype ? dtype_named(test_scope, dtype) : tensor.dtype;
    return tensor;
}

/* Outputs, or with `of` its gradients. */
static void expect_results(Model *model, const char *inputs, const char *of, const char *results)
{
    Section section = of ? SECTION_GRADIENTS : SECTION_OUTPUTS;
    const cJSON *wanted = object_from(results), *item;
    Text names = {.scope = test_scope};
    cJSON_ArrayForEach (item, wanted)
        text_printf(&names, "%s'%s'", names.length ? ", " : "", item->string);
    const char *fields = of ? FORMAT("'outputs': ['%s'], 'gradients': {'of': '%s', 'wrt': [%s]}",
                                     of, of, text_string(&names))
                            : FORMAT("'outputs': [%s]", text_string(&names));
    Job *job = prepare_job(model, FORMAT("{'inputs': {%s}, %s}", inputs, fields));
    if (!job->complete)
        run_together(&job, 1);
    ck_assert_msg(!job->error.code, "%s", job->error.message);
    int compared = 0;
    for (int i = 0; i < job->reply.result_count; i++) {
        const Result *result = &job->reply.results[i];
        if (result->section == section) {
            expect_tensor(result->name, result->tensor,
                          wanted_tensor(printed(json_get(wanted, result->name))), AGREEMENT);
            compared++;
        }
    }
    ck_assert(compared > 0 && compared == cJSON_GetArraySize(wanted));
}

void expect_outputs(Model *model, const char *inputs, const char *outputs)
{
    expect_results(model, inputs, NULL, outputs);
}

void expect_gradients(Model *model, const char *inputs, const char *of, const char *gradients)
{
    expect_results(model, inputs, of, gradients);
}
