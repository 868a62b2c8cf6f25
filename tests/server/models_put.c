/* Storing and deleting models. */
#include "engine/base/files.h"
#include "tests/server/shelf.h"
#include "tests/support/test.h"

#define ANY_ROWS "'x': {'dtype': 'float32', 'shape': [-1, 2]}"
#define NEGATE "'nodes': [{'name': 'y', 'op': 'Neg', 'inputs': ['x']}]"

TEST(a_model_is_created_described_replaced_and_deleted)
{
    shelf_serve("");
    Response created = model_put("m", LINEAR);
    ck_assert_int_eq(created.status, 201);
    expect_json(created, "inputs", "[{'name':'x','dtype':'float32','shape':[-1,2]}]");
    expect_json(created, "outputs", "[{'name':'y','dtype':'float32','shape':[-1,2]}]");
    expect_json(get("/v1/models"), "models/0/state", "'ready'");
    expect_json(get("/v1/models"), "models/0/weightBytes", "24");
    Response graph = get("/v1/models/m/graph");
    expect_json(graph, "weights/1", "{'name':'b','dtype':'float32','shape':[2]}");
    expect_json(graph, "nodes/0/shape", "[-1,2]");
    expect_json(graph, "nodes/0/inputs", "['x','w']");
    expect_member(model_run("m", ONES), "outputs/y", "[[14, 26]]");

    ck_assert_int_eq(model_put("m", "{'inputs': {" ANY_ROWS "}," NEGATE "}").status, 200);
    expect_member(model_run("m", ONES), "outputs/y", "[[-1, -1]]");

    ck_assert_int_eq(http("DELETE /v1/models/m", "", "").status, 200);
    expect_refusal(http("DELETE /v1/models/m", "", ""), 404, "not_found", NULL, NULL);
    expect_refusal(model_post("m", ONES), 404, "not_found", NULL, NULL);
    expect_json(get("/v1/models"), "models", "[]");
    ck_assert(!files_exist(test_scope, shelf_path(""), "m"));
}

// clang-format off
static const struct {
    const char *body, *code, *path;
} BAD_MODELS[] = {
    {"{}", "invalid_request", ""},
    {"{'inputs': {" ANY_ROWS "}}", "invalid_request", ""},
    {"{'nodes': {}}", "invalid_request", "/nodes"},
    {"{'nodes': [7]}", "invalid_request", "/nodes/0"},
    {"{" NEGATE "}", "unknown_name", "/nodes/0/inputs/0"},
    {"{'inputs': {'x': 1}," NEGATE ", 'outputs': ['z']}", "unknown_name", "/outputs/0"},
    {"{'inputs': {'x': 1}," NEGATE ", 'outputs': ['y', 'y']}", "duplicate", "/outputs/1"},
    {"{'inputs': {'x': 1}," NEGATE ", 'gradients': {}}", "unknown_field", "/gradients"},
    {"{'inputs': {'x': 1}," NEGATE ", 'labels': 'cat'}", "invalid_request", "/labels"},
    {"{'inputs': {'x': 1}," NEGATE ", 'labels': [1]}", "invalid_request", "/labels"},
    {"{'inputs': {'x': 1, 'x': 2}," NEGATE "}", "duplicate", "/inputs/x"},
    {"{'inputs': {'x': 1, 'y': 2}," NEGATE "}", "duplicate", "/nodes/0/name"},
    {"{'inputs': {'x': {'shape': [-2]}}," NEGATE "}", "invalid_tensor", "/inputs/x/shape"},
    {"{'inputs': {'x': {'shape': [65536, 65536]}}," NEGATE "}", "limit_exceeded", NULL},
    {"{'nodes': [{'name': 'y', 'op': 'Neg', 'inputs': ['y']}]}", "cycle", "/nodes/0/inputs/0"},
    {"{'nodes': [{'name': 'y', 'op': 'Nag', 'inputs': [1]}]}", "unknown_op", "/nodes/0/op"},
    {"{'inputs': {" ANY_ROWS "}, 'nodes': [{'name': 'y', 'op': 'Add', 'inputs': ['x', [1, 2, 3]]}]}", "shape_mismatch", "/nodes/0"},
    {"{'inputs': {'i': [0.5]}, 'nodes': [{'name': 'y', 'op': 'Gather', 'inputs': [[1, 2], 'i']}]}", "dtype_mismatch", "/nodes/0/inputs/1"},
    {"{'base': 7}", "invalid_request", "/base"},
    {"{'base': 'gone'}", "not_found", "/base"},
    {"{'base': 'm', 'inputs': {'bb': [1, 2]}}", "unknown_name", "/inputs/bb"},
    {"{'base': 'm', 'inputs': {'b': [1, 2, 3]}}", "shape_mismatch", NULL},
    {"{'base': 'm', 'inputs': {'y': 1}," NEGATE "}", "duplicate", "/nodes/0/name"},
    {"{'base': 'm', 'nodes': [{'name': 'p', 'op': 'Neg', 'inputs': ['y']}]}", "cycle", NULL},
};
// clang-format on

TEST(a_bad_model_is_refused_with_its_place_and_changes_nothing)
{
    shelf_serve("");
    model_store("m", LINEAR);
    for (int i = 0; i < COUNT_OF(BAD_MODELS); i++) {
        const char *code = BAD_MODELS[i].code;
        int status = !strcmp(code, "not_found") ? 404 : !strcmp(code, "limit_exceeded") ? 413 : 400;
        expect_refusal(model_put("new", BAD_MODELS[i].body), status, code, BAD_MODELS[i].path,
                       NULL);
        expect_refusal(model_put("m", BAD_MODELS[i].body), status, code, BAD_MODELS[i].path, NULL);
    }
    ck_assert(!files_exist(test_scope, shelf_path(""), "new"));
    ck_assert_int_eq(cJSON_GetArraySize(member(get("/v1/models"), "models")), 1);
    expect_member(model_run("m", ONES), "outputs/y", "[[14, 26]]");
}

TEST(a_name_must_be_that_of_a_plain_folder)
{
    const char *names[] = {"..", ".hidden", "a%20b", "%C3%A9", "a%5Cb", FORMAT("%0101d", 0)};
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(names); i++)
        expect_refusal(model_put(names[i], LINEAR), 400, "invalid_request", "", "name");
    expect_refusal(model_put("..%2Fout", LINEAR), 404, "not_found", NULL, NULL);
    expect_refusal(http("DELETE /v1/models/..", "", ""), 404, "not_found", NULL, NULL);
    expect_json(get("/v1/models"), "models", "[]");
    ck_assert_int_eq(model_put("Net_v1.2-b", LINEAR).status, 201);
}

TEST(free_sizes_need_not_work_when_small)
{
    // clang-format off
    static const char *const rows[][2] = {
        {"'op': 'TopK', 'inputs': ['x'], 'attrs': {'k': 200}", "[-1,200]"},
        {"'op': 'Slice', 'inputs': ['x'], 'attrs': {'begin': [3, 0], 'size': [-1, 2]}", "[-1,2]"},
        {"'op': 'Reshape', 'inputs': ['x'], 'attrs': {'shape': [-1, 7]}", "[-1,7]"},
        {"'op': 'MatMul', 'inputs': ['w', 'x']", "[1,11]"},
    };
    // clang-format on
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(rows); i++) {
        model_store("m", FORMAT("{'inputs': {'x': {'shape': [-1, %d]}, 'w': [[1, 2, 3, 4, 5]]},"
                                "'nodes': [{'name': 'y', %s}]}",
                                i ? 11 : 300, rows[i][0]));
        expect_json(get("/v1/models"), "models/0/outputs/0/shape", rows[i][1]);
    }
}

TEST(bare_whole_numbers_serve_as_indices_in_a_model_and_in_its_copy)
{
    shelf_serve("");
    model_store("m", "{'inputs': {" ANY_ROWS ", 'order': [1, 0]}, 'nodes': [{'name': 'y',"
                     "'op': 'Gather', 'inputs': ['x', 'order'], 'attrs': {'axis': 1}}]}");
    model_store("copy", "{'base': 'm'}");
    expect_member(model_run("copy", "{'inputs': {'x': [[5, 6]]}}"), "outputs/y", "[[6, 5]]");
}

TEST(copies_of_a_base_outlive_it_and_a_restart)
{
    shelf_serve("");
    model_store("root", LINEAR);
    model_store("saliency", "{'base': 'root', 'nodes': [{'name': 'map', 'op': 'Grad',"
                            "'inputs': ['y', 'x']}], 'labels': ['left', 'right']}");
    model_store("tuned", "{'base': 'saliency', 'inputs': {'w': [[2, 0], [0, 5]]}}");
    model_store("root", "{'base': 'root', 'inputs': {'b': {'dtype': 'uint8', 'b64': 'AQI='}}}");
    expect_json(get("/v1/models/root/graph"), "weights/0/dtype", "'float32'");
    expect_member(model_run("root", ONES), "outputs/y", "[[5, 8]]");
    ck_assert_int_eq(http("DELETE /v1/models/root", "", "").status, 200);
    for (int life = 0; life < 2; life++) {
        if (life)
            shelf_serve("");
        expect_member(model_run("saliency", ONES), "outputs/map", "[[3, 7]]");
        expect_member(model_run("tuned", ONES), "outputs/map", "[[2, 5]]");
        expect_json(get("/v1/models/tuned/graph"), "labels", "['left','right']");
        expect_refusal(model_post("root", ONES), 404, "not_found", NULL, NULL);
    }
}

TEST(a_node_of_a_copy_replaces_a_node_a_weight_or_an_input_of_any_base)
{
    static const char *const copies[][4] = {
        {"m", "'name': 'p', 'op': 'Neg', 'inputs': ['x']", ONES, "[[9, 19]]"},
        {"copy0", "'name': 'p', 'op': 'Add', 'inputs': ['x', 'x']", ONES, "[[12, 22]]"},
        {"m", "'name': 'b', 'op': 'Neg', 'inputs': ['x']", ONES, "[[3, 5]]"},
        {"m", "'name': 'x', 'op': 'Neg', 'inputs': ['w']", "{}", "[[3, 10], [-5, -2]]"},
        {"graph", "'name': 'y', 'op': 'Sub', 'inputs': ['x', 'w']", "{'inputs': {'in': [1]}}",
         "[-2]"},
        {"graph", "'name': 'w', 'op': 'Neg', 'inputs': ['x']", "{'inputs': {'in': [5]}}", "[-25]"},
    };
    shelf_write_scaler("graph", 3);
    shelf_serve("");
    model_store("m", LINEAR);
    for (int i = 0; i < COUNT_OF(copies); i++) {
        const char *name = FORMAT("copy%d", i);
        model_store(name, FORMAT("{'base': '%s', 'nodes': [{%s}]}", copies[i][0], copies[i][1]));
        expect_member(model_run(name, copies[i][2]), "outputs/y", copies[i][3]);
    }
}

TEST(a_folder_model_can_be_a_base_but_cannot_be_replaced_or_deleted)
{
    static const char *const names[] = {"plain", "versioned"};
    shelf_write_scaler("plain", 3);
    shelf_write_scaler("versioned/4", 3);
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(names); i++) {
        expect_refusal(model_put(names[i], LINEAR), 409, "conflict", NULL, names[i]);
        expect_refusal(http(FORMAT("DELETE /v1/models/%s", names[i]), "", ""), 409, "conflict",
                       NULL, names[i]);
    }
    model_store("copy", "{'base': 'plain', 'inputs': {'w': 5}}");
    shelf_remove("plain");
    shelf_serve("");
    expect_member(model_run("copy", "{'inputs': {'in': [2]}}"), "outputs/y", "[10]");
    expect_json(get("/v1/models/copy/graph"), "outputs/0/alias", "'out'");
}

static char *read_first_format(size_t *length)
{
    return files_read(test_scope, "tests/server/data/format-1", "model.gradserve", length);
}

/* Users have files like this one. Never write it anew: a new format gets a file beside it. */
TEST(a_file_of_the_first_format_opens_whole)
{
    size_t length;
    const char *file = read_first_format(&length);
    shelf_write("old/model.gradserve", file, length);
    shelf_serve("");
    Response response = model_run("old", "{'inputs': {'in': [1, 2]}}");
    expect_member(response, "outputs/y", "[3, 6]");
    expect_member(response, "outputs/swapped", "[6, 3]");
    expect_member(response, "outputs/slope", "[3, 3]");
    expect_member(response, "outputs/count", INT(16777217));
    expect_member(response, "outputs/mask", "[true, false, true]");
    expect_member(response, "outputs/turn", COMPLEX64([ 0, 1 ]));
    Response graph = get("/v1/models/old/graph");
    expect_json(graph, "inputs", "[{'name':'x','alias':'in','dtype':'float32','shape':[-1]}]");
    expect_json(graph, "labels", "['low','high']");
}

TEST(a_file_that_is_cut_short_or_of_another_format_is_listed_with_the_reason)
{
    size_t length;
    char *file = read_first_format(&length);
    shelf_write("cut/model.gradserve", file, length - 1);
    shelf_write("empty/model.gradserve", "", 0);
    file[strlen("gradserve model ")] = '9';
    shelf_write("later/model.gradserve", file, length);
    shelf_serve("");
    expect_refusal(model_post("cut", "{}"), 400, "invalid_model", NULL, "ends before");
    expect_refusal(model_post("empty", "{}"), 400, "invalid_model", NULL, "not a stored model");
    expect_refusal(model_post("later", "{}"), 400, "invalid_model", NULL, "has format 9");
    ck_assert_int_eq(model_put("cut", LINEAR).status, 200);
    expect_member(model_run("cut", ONES), "outputs/y", "[[14, 26]]");
}
