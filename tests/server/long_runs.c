/* Loops, stages and deadlines as a client sees them. */
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#define HALVING                                                                                    \
    "'inputs': {'x': 8}, 'nodes': [{'name': 'done', 'op': 'Less', 'inputs': ['next', 2]},"         \
    "{'name': 'next', 'op': 'Div', 'inputs': ['x', 2]}]"

TEST(a_loop_replies_with_its_steps_and_trace)
{
    start_server("");
    Response response = post_run("{" HALVING ", 'iterate': {'steps': 9, 'carry': {'x': 'next'},"
                                 "'trace': ['x'], 'until': 'done'}}");
    ck_assert_int_eq(member_int(response, "steps"), 3);
    expect_member(response, "outputs/next", "1");
    expect_member(response, "trace/x", "[8, 4, 2]");
}

TEST(a_longer_loop_compiles_no_more_shaders)
{
    start_server("");
    post_run("{" HALVING ", 'iterate': {'steps': 2, 'carry': {'x': 'next'}}}");
    int compiled = member_int(get("/v1/devices"), "devices/0/shadersCompiled");
    expect_member(post_run("{" HALVING ", 'iterate': {'steps': 13, 'carry': {'x': 'next'}}}"),
                  "outputs/next", "0.0009765625");
    ck_assert_int_eq(member_int(get("/v1/devices"), "devices/0/shadersCompiled"), compiled);
}

TEST(a_request_past_its_deadline_gets_a_504_and_the_server_goes_on)
{
    start_server("");
    expect_refusal(http("POST /v1/run", "", "{" ENDLESS ", 'timeoutMs': 50}"), 504, "deadline",
                   NULL, NULL);
    expect_member(post_run("{" HALVING ", 'timeoutMs': 1e300}"), "outputs/next", "4");
    expect_refusal(http("POST /v1/run", "", "{" HALVING ", 'timeoutMs': 0}"), 400,
                   "invalid_request", "/timeoutMs", NULL);
}

TEST(a_request_cannot_outlast_the_servers_own_deadline)
{
    start_server("--timeout 1");
    expect_refusal(http("POST /v1/run", "", "{" ENDLESS ", 'timeoutMs': 1e9}"), 504, "deadline",
                   NULL, NULL);
}

TEST(a_dry_run_through_a_stage_gives_shapes_and_no_data)
{
    start_server("");
    Response response = post_run("{'inputs': {'x': [3, 1, 3]}, 'dryRun': true,"
                                 "'nodes': [{'name': 'u', 'op': 'Unique', 'inputs': ['x']}]}");
    ck_assert_int_eq(member_int(response, "outputs/u/shape/0"), 2);
    ck_assert_ptr_null(strstr(response.body, "\"data\""));
}

TEST(an_index_out_of_range_is_a_400_that_quotes_it)
{
    start_server("");
    expect_refusal(http("POST /v1/run", "",
                        "{'inputs': {'x': [1, 2], 'i': [0, -7]}, 'nodes': ["
                        "{'name': 'y', 'op': 'GatherV2', 'inputs': {'x': 'x', 'indices': 'i'}}]}"),
                   400, "invalid_value", "/nodes/0/inputs/indices", "-7");
}

/* No two of these boxes overlap, so each is compared with all those before it. */
TEST(a_deadline_reaches_the_ops_that_run_on_the_host)
{
    start_server("--device cpu");
    const char *body =
        "{'nodes': [{'name': 'r', 'op': 'Range', 'attrs': {'start': 0, 'stop': 176000, 'step': 1}},"
        "{'name': 'boxes', 'op': 'Reshape', 'inputs': ['r'], 'attrs': {'shape': [44000, 4]}},"
        "{'name': 'scores', 'op': 'Sum', 'inputs': ['boxes'], 'attrs': {'axis': 1}},"
        "{'name': 'y', 'op': 'NonMaxSuppressionV3', 'inputs': ['boxes', 'scores'],"
        "'attrs': {'maxOutputSize': 44000}}], 'timeoutMs': 500}";
    for (int i = 0; i < 2; i++)
        expect_refusal(http(RUN, "", body), 504, "deadline", NULL, NULL);
    ck_assert_msg(metric("plan_cache_misses_total") == 1,
                  "the op ran to its end, and the next stage was planned");
}
