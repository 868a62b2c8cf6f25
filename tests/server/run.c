/* Good requests to /v1/run, and the routes that describe the server. */
#include "engine/ops/op.h"
#include "tests/server/client.h"
#include "tests/support/test.h"

#include <math.h>

#define SIGMOID_AND_SUM                                                                            \
    "{'name': 's', 'op': 'Sigmoid', 'inputs': ['p']},"                                             \
    "{'name': 'y', 'op': 'Sum', 'inputs': {'x': 's'}, 'attrs': {'axis': [0]}}"
#define EXAMPLE                                                                                    \
    "'inputs': {'x': [0, 1, 2], 'w': {'dtype': 'float32', 'shape': [3], 'data': [0.5, 1, -2]}},"   \
    "'nodes': [{'name': 'p', 'op': 'Multiply', 'inputs': ['x', 'w']}," SIGMOID_AND_SUM "],"        \
    "'outputs': ['y'], 'gradients': {'of': 'y', 'wrt': ['x', 'w']}"
#define EXAMPLE_Y "1.2490448"
#define EXAMPLE_BY_X "[0.125, 0.19661193, -0.03532541]"

TEST(the_first_example_gives_its_reply)
{
    start_server("");
    Response response = post_run("{" EXAMPLE "}");
    ck_assert_ptr_nonnull(strstr(response.head, "Content-Type: application/json"));
    ck_assert_int_eq(cJSON_GetArraySize(member(response, "outputs")), 1);
    expect_member(response, "outputs/y", EXAMPLE_Y);
    expect_member(response, "gradients/x", EXAMPLE_BY_X);
    expect_member(response, "gradients/w", "[0, 0.19661193, 0.03532541]");
}

TEST(the_first_example_may_use_a_grad_node_a_literal_and_base64)
{
    start_server("");
    Response response =
        post_run("{'inputs': {'x': {'dtype': 'float32', 'shape': [3], 'b64': 'AAAAAAAAgD8AAABA'}},"
                 "'nodes': [{'name': 'g', 'op': 'Grad', 'inputs': {'of': 'y', 'wrt': 'x'}},"
                 "{'name': 'p', 'op': 'Mul', 'inputs': ['x', [0.5, 1, -2]]}," SIGMOID_AND_SUM "],"
                 "'outputs': ['y', 'g:0'], 'encoding': 'b64'}");
    ck_assert(cJSON_IsString(member(response, "outputs/y/b64")));
    expect_member(response, "outputs/y", EXAMPLE_Y);
    expect_member(response, "outputs/g:0", EXAMPLE_BY_X);
}

TEST(nested_grad_nodes_give_the_third_derivative_of_sigmoid)
{
    start_server("");
    Response response = post_run("{'inputs': {'x': 0}, 'nodes': ["
                                 "{'name': 'd0', 'op': 'Sigmoid', 'inputs': ['x']},"
                                 "{'name': 'd1', 'op': 'Grad', 'inputs': ['d0', 'x']},"
                                 "{'name': 'd2', 'op': 'Grad', 'inputs': ['d1', 'x']},"
                                 "{'name': 'd3', 'op': 'Grad', 'inputs': ['d2', 'x']}]}");
    expect_member(response, "outputs/d3", "-0.125");
}

static void check_chain(double x)
{
    Response response = post_run(FORMAT("{'inputs': {'x': [%g]}, 'nodes': ["
                                        "{'name': 's', 'op': 'Sigmoid', 'inputs': ['x']},"
                                        "{'name': 'a', 'op': 'Atan', 'inputs': ['s']},"
                                        "{'name': 'p', 'op': 'Multiply', 'inputs': ['a', 'x']},"
                                        "{'name': 'f', 'op': 'Floor', 'inputs': ['x']},"
                                        "{'name': 'u', 'op': 'Add', 'inputs': ['p', 'f']},"
                                        "{'name': 'y', 'op': 'Asinh', 'inputs': ['u']}],"
                                        "'gradients': {'of': 'y', 'wrt': ['x']}}",
                                        x));
    double s = 1 / (1 + exp(-x)), u = atan(s) * x + floor(x);
    double slope = (atan(s) + x * s * (1 - s) / (1 + s * s)) / hypot(1, u);
    expect_member(response, "outputs/y", FORMAT("[%.9g]", asinh(u)));
    expect_member(response, "gradients/x", FORMAT("[%.9g]", slope));
}

TEST(a_chain_with_its_gradient_is_one_dispatch_and_a_repeat_compiles_nothing)
{
    static const double points[] = {0.75, -0.25, 12.125};
    start_server("");
    for (int i = 0; i < COUNT_OF(points); i++) {
        check_chain(points[i]);
        Response status = get("/v1/devices");
        ck_assert_int_eq(member_int(status, "devices/0/dispatches"), i + 1);
        ck_assert_int_eq(member_int(status, "devices/0/shadersCompiled"), 1);
        ck_assert_int_eq(member_int(status, "plansCompiled"), 1);
    }
}

TEST(a_cached_plan_is_not_used_for_other_shapes_or_dtypes)
{
    static const char *const rows[][2] = {{"[1, 2]", "[-1, -2]"},
                                          {"[[1], [2]]", "[[-1], [-2]]"},
                                          {INT([ 1, 2 ]), INT([ -1, -2 ])},
                                          {"[3, 4]", "[-3, -4]"}};
    start_server("");
    for (int i = 0; i < COUNT_OF(rows); i++)
        expect_member(post_run(FORMAT("{'inputs': {'x': %s}, 'nodes': "
                                      "[{'name': 'y', 'op': 'Neg', 'inputs': ['x']}]}",
                                      rows[i][0])),
                      "outputs/y", rows[i][1]);
}

TEST(a_dry_run_gives_shapes_and_a_plan_without_running)
{
    start_server("");
    Response response = post_run("{" EXAMPLE ", 'dryRun': true}");
    ck_assert_ptr_null(strstr(response.body, "\"data\""));
    ck_assert_str_eq(member(response, "gradients/w/dtype")->valuestring, "float32");
    ck_assert_int_eq(member_int(response, "gradients/w/shape/0"), 3);
    ck_assert_int_gt(member_int(response, "plan/bytes"), 0);
    ck_assert_int_gt(member_int(response, "plan/flops"), 0);
    ck_assert_int_eq(member_int(get("/v1/devices"), "devices/0/dispatches"), 0);
    post_run("{" EXAMPLE "}");
    ck_assert_int_eq(member_int(get("/v1/devices"), "devices/0/dispatches"),
                     member_int(response, "plan/kernels"));
}

TEST(replies_are_strict_json_with_keys_as_requested)
{
    start_server("");
    Response response = post_run("{'inputs': {'é\\n': [NaN, -Infinity, 0.1], 'é\\n:0': true,"
                                 "'unused': 1}, 'outputs': ['é\\n', 'é\\n:0']}");
    ck_assert_str_eq(
        response.body,
        requote(
            "{'outputs':{'é\\u000a':{'dtype':'float32','shape':[3],'data':['NaN','-Infinity',0.1]},"
            "'é\\u000a:0':{'dtype':'bool','shape':[],'data':[true]}}}\n"));
}

TEST(the_probes_answer)
{
    start_server("");
    ck_assert_str_eq(member(get("/healthz"), "status")->valuestring, "ok");
    ck_assert_str_eq(member(get("/readyz"), "status")->valuestring, "ready");
}

TEST(every_op_is_listed)
{
    start_server("");
    Response response = get("/v1/ops");
    int count = 0;
    for (const Op *const *family = OP_FAMILIES; *family; family++)
        for (const Op *op = *family; op->name; op++)
            ck_assert_str_eq(member(response, FORMAT("ops/%d/name", count++))->valuestring,
                             op->name);
    ck_assert_int_eq(cJSON_GetArraySize(member(response, "ops")), count);
}

TEST(a_request_line_may_hold_a_whole_url)
{
    start_server("");
    ck_assert_int_eq(http("GET http://localhost/healthz", "", "").status, 200);
    ck_assert_int_eq(
        http("GET HTTPS://127.0.0.1:9/v1/devices?a=b", "Host: elsewhere\r\n", "").status, 200);
    ck_assert_int_eq(http_bytes("GET http://localhost", "", "", 0).status, 200);
    expect_refusal(http("GET http://elsewhere/v1/devices", "", ""), 403, "forbidden", NULL,
                   "elsewhere");
    expect_refusal(http("GET http://localhost/nothing", "", ""), 404, "not_found", NULL,
                   "at /nothing");
}

TEST(broken_json_is_refused_with_its_line_and_column)
{
    start_server("");
    Response response = http("POST /v1/run", "", "{\n 'nodes': [1 2]}");
    expect_refusal(response, 400, "invalid_json", NULL, NULL);
    ck_assert(member_int(response, "line") == 2 && member_int(response, "column") == 14);
}
