/* Models that are copied into the folder, while the server runs or before. */
#include "server/store/folder.h"
#include "tests/server/shelf.h"
#include "tests/support/test.h"

#include <sys/resource.h>

static int weight_of(const char *model)
{
    return member_int(model_run(model, "{'inputs': {'x': [1]}}"), "outputs/y/data/0");
}

TEST(a_folder_appears_changes_breaks_and_goes)
{
    shelf_serve("");
    shelf_write_scaler("m", 2);
    await_reply("/v1/models", "'state':'ready'", true);
    ck_assert_int_eq(weight_of("m"), 2);

    shelf_write("m/w.bin", "x", 1);
    Response listing = await_reply("/v1/models", "the shards end before", true);
    expect_json(listing, "models/0/state", "'ready'");
    ck_assert_int_eq(weight_of("m"), 2);

    shelf_write_scaler("m", 5);
    await_reply("/v1/models", "reason", false);
    ck_assert_int_eq(weight_of("m"), 5);

    shelf_remove("m");
    await_reply("/v1/models", "'models':[]", true);
    expect_refusal(model_post("m", "{}"), 404, "not_found", NULL, NULL);
}

TEST(a_request_finds_a_model_that_was_just_copied)
{
    shelf_serve("");
    shelf_write_scaler("m", 2);
    ck_assert_int_eq(weight_of("m"), 2);
}

TEST(the_highest_version_that_loads_is_the_default)
{
    shelf_write_scaler("m/2", 2);
    shelf_write_scaler("m/0010", 10);
    shelf_write_scaler("m/draft", 99);
    shelf_write_text("m/11/model.json", "{");
    shelf_serve("");
    await_reply("/readyz", "'ready'", true);
    ck_assert_int_eq(cJSON_GetArraySize(member(get("/v1/models"), "models")), 3);
    ck_assert_int_eq(weight_of("m"), 10);
    ck_assert_int_eq(weight_of("m/versions/2"), 2);
    expect_json(get("/v1/models/m/versions/2/graph"), "version", "2");
    expect_refusal(model_post("m/versions/3", "{}"), 404, "not_found", NULL, "no version 3");
    expect_refusal(model_post("m/versions/11", "{}"), 400, "invalid_model", NULL, "model.json");

    shelf_remove("m/0010");
    await_reply("/v1/models", "'version':10", false);
    ck_assert_int_eq(weight_of("m"), 2);
}

TEST(two_spellings_of_a_version_are_one_version)
{
    shelf_write_scaler("m/1", 1);
    shelf_write_scaler("m/01", 2);
    ModelFolders found = folder_versions(test_scope, shelf_path(""), "m");
    ck_assert_int_eq(found.count, 1);
    ck_assert_ptr_nonnull(strstr(found.at[0].path, "m/01"));
}

static void list_versions(void *scope)
{
    folder_versions(scope, shelf_path(""), "m");
}

TEST(a_lack_of_file_descriptors_is_not_taken_for_an_empty_folder)
{
    shelf_write_scaler("m/1", 1);
    Scope scope = {0};
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    scope_try(&scope, list_versions, &scope);
    setrlimit(RLIMIT_NOFILE, &limit);
    scope_free(&scope);
    expect_error("listing", &scope.error, ERR_UNAVAILABLE, NULL, NULL);
}

TEST(broken_models_are_listed_with_their_reasons_beside_good_ones)
{
    shelf_write_text("a/model.json", "{'modelTopology': {'node': [{'name': 'y', 'op': 'Odd'}]}}");
    shelf_write_scaler("b", 2);
    shelf_write_scaler("c", 3);
    shelf_remove("c/w.bin");
    shelf_write_text("d/model.json", "[]");
    shelf_write_text("notes.txt", "no model");
    shelf_write_text("other/notes.txt", "no model");
    shelf_serve("");
    await_reply("/readyz", "'ready'", true);
    Response listing = get("/v1/models");
    ck_assert_int_eq(cJSON_GetArraySize(member(listing, "models")), 4);
    static const char *const reasons[] = {"Odd", NULL, "w.bin", "modelTopology"};
    for (int i = 0; i < COUNT_OF(reasons); i++) {
        expect_json(listing, FORMAT("models/%d/state", i), reasons[i] ? "'failed'" : "'ready'");
        if (reasons[i])
            ck_assert_ptr_nonnull(
                strstr(member(listing, FORMAT("models/%d/reason", i))->valuestring, reasons[i]));
    }
    ck_assert_int_eq(weight_of("b"), 2);
    expect_refusal(model_put("copy", "{'base': 'a'}"), 400, "invalid_model", "/base", "Odd");
}

TEST(an_output_whose_rank_depends_on_the_batch_has_no_shape)
{
    shelf_write_text("m/model.json",
                     "{'modelTopology': {'node': [{'name': 'x', 'op': 'Placeholder', 'attr': {"
                     "'dtype': {'type': 'DT_FLOAT'}, 'shape': {'shape': {'dim': [{'size': '-1'},"
                     "{'size': '3'}]}}}}, {'name': 'y', 'op': 'Squeeze', 'input': ['x']}]}}");
    shelf_serve("");
    expect_json(get("/v1/models/m/graph"), "outputs/0/shape", "null");
}

TEST(labels_keep_their_lines_whatever_editor_wrote_them)
{
    static const char *const rows[][2] = {
        {"cat\nsea lion", "['cat','sea lion']"},
        {"\357\273\277cat\r\ndog\r\n\r\n", "['cat','dog']"},
        {"\ncat\n\ndog\n", "['','cat','','dog']"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        shelf_write_scaler(FORMAT("m%d", i), 1);
        shelf_write_text(FORMAT("m%d/labels.txt", i), rows[i][0]);
    }
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(rows); i++)
        expect_json(get(FORMAT("/v1/models/m%d/graph", i)), "labels", rows[i][1]);
}
