/* Formulas in stored models. */
#include "tests/server/shelf.h"
#include "tests/server/shell.h"
#include "tests/support/test.h"

#include <math.h>

enum { WIDTH = 4, HEADS = 2 };

/* The table of places is longer than the first made-up length and shorter than the second. */
#define ATTENTION                                                                                  \
    "{'inputs': {'x': {'dtype': 'float32', 'shape': [-1, -1, 4]}, 'heads': 2}, 'nodes': ["         \
    "'B, T, C = x.shape',"                                                                         \
    "'h = x + sin(arange(128.0))[:T, None]',"                                                      \
    "'q = h.reshape(B, T, heads, C // 2).transpose(0, 2, 1, 3)',"                                  \
    "'p = softmax(q @ q.mT / sqrt(q.shape[-1]))',"                                                 \
    "'y = reshape(swapaxes(p @ q, 1, 2), x.shape)']}"

static const char *rows_of(int batch, int length)
{
    Text json = {test_scope};
    text_printf(&json, "{'shape': [%d, %d, %d], 'data': [", batch, length, WIDTH);
    for (int i = 0; i < batch * length * WIDTH; i++)
        text_printf(&json, "%s%.3f", i ? "," : "", sin(i));
    text_add(&json, "]}");
    return text_string(&json);
}

static Tensor tensor_in(Response response, const char *path)
{
    Text json = {test_scope};
    json_print(&json, member(response, path));
    return tensor_from(text_string(&json));
}

TEST_EACH(a_stored_graph_splits_heads_under_a_free_batch_and_length, 2)
{
    static const int sizes[][2] = {{1, 1}, {2, 5}, {3, 2}};
    shelf_serve(row ? "--device gl" : "--device cpu --compile never");
    expect_json(model_put("m", ATTENTION), "outputs",
                "[{'name':'y','dtype':'float32','shape':[-1,-1,4]}]");
    Response graph = get("/v1/models/m/graph");
    expect_json(graph, "nodes/4/shape", "[-1,2,-1,2]");
    expect_json(graph, "nodes/5",
                "{'name':'p','op':'Formula','dtype':'float32','shape':[-1,2,-1,-1],'inputs':['q'],"
                "'formula':'p = softmax(q @ q.mT / sqrt(q.shape[-1]))'}");
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        Response both = model_run(
            "m",
            FORMAT("{'inputs': {'x': %s}, 'nodes': [{'name': 'same', 'op': 'Attention', 'inputs':"
                   "['h', 'h', 'h'], 'attrs': {'qNumHeads': %d, 'kvNumHeads': %d}},"
                   "'g = grad(y**2, x)', 'g_same = grad(same**2, x)'],"
                   "'outputs': ['y', 'same', 'g', 'g_same']}",
                   rows_of(sizes[i][0], sizes[i][1]), HEADS, HEADS));
        Tolerance close = {1e-5, 1e-5};
        expect_tensor("y", tensor_in(both, "outputs/y"), tensor_in(both, "outputs/same"), close);
        expect_tensor("g", tensor_in(both, "outputs/g"), tensor_in(both, "outputs/g_same"), close);
    }
}

#define PAIR                                                                                       \
    "{'inputs': {'x': {'shape': [-1, 2]}, 'w': [10, 20]},"                                         \
    "'nodes': ['a, b = (x * w).T', 'y, z = a + b, a - b']}"

TEST(one_name_of_a_formula_can_be_replaced_and_the_others_stay)
{
    shelf_serve("");
    model_store("m", PAIR);
    expect_member(model_run("m", ONES), "outputs/y", "[30]");
    expect_member(model_run("m", "{'inputs': {'x': [[1, 1]]}, 'nodes': ['a = 2 * b']}"),
                  "outputs/y", "[60]");
    model_store("n", "{'base': 'm', 'inputs': {'c': 3}, 'nodes': ['a = c * b']}");
    model_store("o", "{'base': 'n', 'nodes': ['b, extra = x.T']}");
    shelf_serve("");
    await_reply("/readyz", "error", false);
    expect_member(model_run("n", ONES), "outputs/y", "[80]");
    expect_member(model_run("o", ONES), "outputs/y", "[4]");
    ck_assert_int_eq(cJSON_GetArraySize(member(get("/v1/models/n/graph"), "nodes")), 4);
    ck_assert_ptr_null(strstr(get("/v1/models/o/graph").body, "x * w"));
}

TEST(a_put_is_refused_at_the_column_of_its_mistake)
{
    shelf_serve("");
    model_store("m", PAIR);
    static const char *const formulas[] = {"t = y + * 2", "t = y + vv", "t = x * x[:, [0, 0, 0]]"};
    static const int columns[] = {9, 9, 7};
    for (int i = 0; i < COUNT_OF(formulas); i++) {
        Response refused =
            model_put("n", FORMAT("{'base': 'm', 'nodes': ['s, r = 1, 2', '%s']}", formulas[i]));
        ck_assert_str_eq(member(refused, "path")->valuestring, "/nodes/1");
        ck_assert_int_eq(member_int(refused, "column"), columns[i]);
    }
    expect_refusal(model_put("n", "{'base': 'm', 'inputs': {'ww': 1}, 'nodes': ['t = y']}"), 400,
                   "unknown_name", "/inputs/ww", "replaces nothing");
}

TEST(the_commands_run_and_inspect_stored_formulas)
{
    shelf_serve("");
    model_store("m", PAIR);
    shelf_write_text("r.json",
                     "{'inputs': {'x': [[1, 1]]}, 'nodes': ['t = 2 * z'], 'outputs': 't'}");
    Outcome ran = shell("gradserve run r.json --model ./m"),
            inspected = shell("gradserve inspect ./m");
    EXPECT(strstr(ran.out, "[-20]"), "%s%s", ran.out, ran.err);
    EXPECT(strstr(inspected.out, "a     Formula  float32 [?]           2\n"), "%s%s", inspected.out,
           inspected.err);
}

TEST(a_model_of_formulas_is_explained_through_its_table_and_before_its_softmax)
{
    shelf_serve("");
    model_store("m", "{'inputs': {'ids': {'dtype': 'int32', 'shape': [-1, -1]}, 'table': [[0, 0], "
                     "[1, 2], [3, 5]]},"
                     "'nodes': ['p = softmax(table[ids].sum(axis=1))']}");
    Response explained = http("POST /v1/models/m:explain", "", "{'inputs': {'ids': [[1, 2]]}}");
    ck_assert_msg(explained.status == 200, "%s", explained.body);
    expect_member(explained, "attributions/ids", "[[2, 5]]");
}
