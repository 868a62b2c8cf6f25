/* The flags that bound a request's size and work, the server's memory, its models and its caches.
 */
#include "engine/base/files.h"
#include "tests/server/protocol.h"
#include "tests/server/shelf.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <stdlib.h>
#include <unistd.h>

enum { MIB = 1 << 20, GZIP = 31 };

static const char *zeros(int mebibytes)
{
    return FORMAT("{'encoding': 'b64', 'nodes': [{'name': 'y', 'op': 'Fill',"
                  "'attrs': {'value': 0, 'shape': [%d, 262144]}}]}",
                  mebibytes);
}

/* Needs that much on the device, and returns one number. */
static const char *scan_over(int mebibytes)
{
    return FORMAT("{'inputs': {'x': [1]}, 'nodes': ["
                  "{'name': 'wide', 'op': 'Tile', 'inputs': ['x'], 'attrs': {'reps': [%d]}},"
                  "{'name': 'sums', 'op': 'Cumsum', 'inputs': ['wide']},"
                  "{'name': 'y', 'op': 'Min', 'inputs': ['sums']}]}",
                  mebibytes * (MIB / 4));
}

TEST(each_limit_on_a_request_names_its_flag)
{
    const struct {
        const char *flag, *value, *body;
    } rows[] = {
        {"--max-depth", "8", "{'nodes': [[[[[[[[[[1]]]]]]]]]]}"},
        {"--max-tensor", "1", scan_over(2)},
        {"--max-memory", "1", scan_over(2)},
        {"--max-result", "1", zeros(2)},
        {"--max-kernels", "1", scan_over(2)},
        {"--max-steps", "9", "{" ENDLESS "}"},
        {"--max-flops", "1e9", "{" ENDLESS "}"},
        {"--max-host-memory", "16", zeros(20)},
        {"--max-host-memory", "16", scan_over(20)},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        start_server(FORMAT("%s %s", rows[i].flag, rows[i].value));
        expect_refusal(http(RUN, "", rows[i].body), 413, "limit_exceeded", NULL, rows[i].flag);
        expect_service();
    }
}

TEST(planning_stops_at_the_limit_on_compile_time)
{
    start_server("--max-compile-time 0.000001");
    Text chain = {.scope = test_scope};
    text_add(&chain, "{'dryRun': true, 'inputs': {'n0': 1}, 'nodes': [");
    for (int i = 1; i <= 1000; i++)
        text_printf(&chain, "{'name': 'n%d', 'op': 'Sin', 'inputs': ['n%d']}%s", i, i - 1,
                    i < 1000 ? "," : "]}");
    expect_refusal(http(RUN, "", text_string(&chain)), 413, "limit_exceeded", NULL,
                   "--max-compile-time");
    expect_refusal(http(RUN, "", scan_over(1)), 413, "limit_exceeded", NULL, "--max-compile-time");
}

TEST_EACH(waiting_requests_share_one_budget_and_give_it_back, 2)
{
    start_server(FORMAT("--max-host-memory 100 %s", device_flag(row)));
    int heavy = occupy_worker(), first = send_queued(zeros(30)), second = send_queued(zeros(30));
    expect_refusal(http(RUN, "", zeros(45)), 503, "unavailable", "", "--max-host-memory");
    close(first);
    close(second);
    close(heavy);
    await_metric("requests_in_flight", 0, 0);
    expect_member(post_run(scan_over(30)), "outputs/y", "1");
    await_metric("host_memory_bytes", 0, 2 * MIB);
}

static Response send_packed(const char *line, const char *json)
{
    Text packed = deflated(requote(json), strlen(json), GZIP);
    Response response = http_bytes(line, "Content-Encoding: gzip\r\n", packed.bytes, packed.length);
    response.json = json_parse(test_scope, response.body);
    return response;
}

TEST(any_body_may_be_compressed)
{
    shelf_serve("");
    expect_member(send_packed(RUN, negation_of("3")), "outputs/y", "-3");
    ck_assert_int_eq(send_packed("PUT /v1/models/m", LINEAR).status, 201);
    ck_assert_int_eq(send_packed("POST /v2/repository/models/m/load", "{}").status, 200);
    expect_member(send_packed("POST /Evaluate", "{'name': 'm', 'input': [[1, 1]]}"), "output",
                  "[[14, 26]]");
    shelf_write_scaler("late", 2); /* so that the route starts twice */
    expect_member(send_packed("POST /v1/models/late:run", "{'inputs': {'x': [4]}}"), "outputs/y",
                  "[8]");
    expect_refusal(http(RUN, "Content-Encoding: gzip\r\n", "{}"), 400, "invalid_request", "",
                   "gzip");
}

TEST(an_inflated_body_counts_against_both_limits)
{
    static const char *const flags[] = {"--max-body", "--max-bodies"};
    for (int i = 0; i < COUNT_OF(flags); i++) {
        start_server(FORMAT("%s 2", flags[i]));
        expect_member(send_packed(RUN, FORMAT("%*s", 3 * MIB / 2, negation_of("3"))), "outputs/y",
                      "-3");
        expect_refusal(send_packed(RUN, FORMAT("%*s", 50 * MIB, "")), 413, "limit_exceeded", "",
                       FORMAT("inflated body is larger than the limit (%s)", flags[i]));
        await_metric("body_memory_bytes", 0, 0);
    }
}

/* y = x * the sum of a weight of that size. */
static const char *heavy_model(int kibibytes, char digit)
{
    size_t length = (size_t)kibibytes * 1024 / 3 * 4;
    char *b64 = memset(scope_alloc(test_scope, length + 1), digit, length);
    return FORMAT("{'inputs': {'x': {'shape': [1]}, 'w': {'dtype': 'int32', 'shape': [%d],"
                  "'b64': '%s'}}, 'nodes': [{'name': 'p', 'op': 'Mul', 'inputs': ['x', 'w']},"
                  "{'name': 'y', 'op': 'Max', 'inputs': ['p']}]}",
                  kibibytes * 256, b64);
}

TEST_EACH(a_model_past_a_limit_is_refused_and_leaves_no_file, 2)
{
    const char *flag = row ? "--max-models" : "--max-model-memory", *model = heavy_model(1500, 'A');
    shelf_serve(FORMAT("%s %d", flag, row ? 2 : 4));
    model_store("a", model);
    model_store("b", model);
    expect_refusal(model_put("c", model), 413, "limit_exceeded", NULL, flag);
    ck_assert(!files_exist(test_scope, shelf_path(""), "c"));
    model_store("b", model);
    ck_assert_int_eq(http("POST /v2/repository/models/a/unload", "", "").status, 200);
    ck_assert_int_eq(model_put("c", model).status, row ? 413 : 201);
    ck_assert_int_eq(http("DELETE /v1/models/a", "", "").status, 200);
    model_store("c", model);
}

TEST(a_model_in_the_folder_waits_for_room)
{
    shelf_write_scaler("first", 2);
    shelf_serve("--max-models 1");
    await_reply("/readyz", "'ready'", true);
    shelf_write_scaler("second", 3);
    await_reply("/v1/models", "--max-models", true);
    shelf_remove("first");
    await_reply("/v1/models", "--max-models", false);
    expect_member(model_run("second", "{'inputs': {'x': [1]}}"), "outputs/y", "[3]");
}

TEST_EACH(the_smallest_caches_stay_small_and_give_the_same_answers, 2)
{
    setenv("XDG_CACHE_HOME", shelf_path(".cache"), 1);
    shelf_serve(FORMAT("%s --plan-cache 1 --weight-cache 1 --shader-cache 1 --kernel-cache 1 "
                       "--disk-cache 2",
                       device_flag(row)));
    model_store("zeros", heavy_model(600, 'A'));
    model_store("ones", heavy_model(600, '/'));
    for (int round = 0; round < 2; round++) {
        expect_member(model_run("zeros", "{'inputs': {'x': [2]}}"), "outputs/y", "0");
        expect_member(model_run("ones", "{'inputs': {'x': [2]}}"), "outputs/y", "-2");
        expect_service();
        expect_member(post_run(scan_over(1)), "outputs/y", "1");
    }
    for (int i = 0; i < 30; i++)
        post_run(
            FORMAT("{'inputs': {'%0*d': 1, 'x': 1}, 'outputs': ['x'], 'dryRun': true}", 100000, i));
    ck_assert(metric("plan_cache_bytes") <= MIB);
    ck_assert(metric("device_weight_memory_bytes{device=\"0\"}") <= (row ? 1 : 2) * MIB);
    ck_assert(metric("device_weight_upload_bytes_total{device=\"0\"}") > 2 * MIB);
    ck_assert_int_le(files_list(test_scope, shelf_path(".cache/gradserve"), NULL).count, 2);
}

/* This budget leaves a context of llvmpipe room for four shaders, unless the flag says more. */
TEST_EACH(llvmpipe_keeps_no_more_shaders_than_fit_the_memory, 2)
{
    static const char *const ops[] = {"Neg", "Abs", "Square", "Floor", "Ceil", "Relu"};
    start_server(FORMAT("--max-host-memory 20 %s", row ? "--shader-cache 100" : ""));
    for (int i = 0; i < 2 * COUNT_OF(ops); i++)
        post_run(
            FORMAT("{'inputs': {'x': 1}, 'nodes': [{'name': 'y', 'op': '%s', 'inputs': ['x']}]}",
                   ops[i % COUNT_OF(ops)]));
    Response devices = get("/v1/devices");
    bool evicts = !row && cJSON_IsTrue(member(devices, "devices/0/software"));
    ck_assert_int_eq(member_int(devices, "devices/0/shadersCompiled"), evicts ? 12 : 6);
}
