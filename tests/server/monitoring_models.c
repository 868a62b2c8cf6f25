/* The figures for each model, and the access log. */
#include "engine/base/files.h"
#include "tests/server/protocol.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define LINEAR_1 "{model=\"linear\",version=\"1\""

TEST(each_version_counts_the_requests_that_run_it_by_any_protocol)
{
    protocol_serve("--device cpu");
    model_store("linear/labels/stable", "{'version': 1}");
    model_run("linear/labels/stable", ONES);
    http("POST /v1/models/linear:predict", "", "{'instances': [[1, 1]]}");
    http("POST /v1/models/linear:explain", "", ONES);
    http("POST /v2/models/linear/infer", "",
         "{'inputs': [{'name': 'x', 'datatype': 'FP32', 'shape': [1, 2], 'data': [1, 1]}]}");
    http("POST /Evaluate", "", "{'name': 'linear', 'input': [[1, 1]]}");
    model_post("linear", "{");
    get("/v1/models/linear/graph");
    model_post("scaler/versions/1", "{'inputs': {'x': [1]}}");
    model_post("scaler/versions/2", "{}");
    model_post("broken", "{}");
    ck_assert_int_eq(
        model_post("total", "{" ENDLESS ", 'outputs': 'next', 'timeoutMs': 50}").status, 504);

    ck_assert(metric("model_requests_total" LINEAR_1 "}") == 6);
    ck_assert(metric("model_failures_total" LINEAR_1 ",fault=\"client\"}") == 1);
    ck_assert(metric("model_failures_total" LINEAR_1 ",fault=\"server\"}") == 0);
    ck_assert(metric("model_request_duration_seconds_bucket" LINEAR_1 ",le=\"+Inf\"}") == 6);
    ck_assert(metric("model_request_duration_seconds_sum" LINEAR_1 "}") > 0);
    ck_assert(metric("model_ready" LINEAR_1 "}") == 1);
    ck_assert(metric("model_requests_total{model=\"scaler\",version=\"1\"}") == 1);
    ck_assert(metric("model_requests_total{model=\"scaler\",version=\"3\"}") == 0);
    ck_assert(metric("model_failures_total{model=\"broken\",version=\"1\",fault=\"client\"}") == 1);
    ck_assert(metric("model_failures_total{model=\"total\",version=\"1\",fault=\"server\"}") == 1);
}

static const char *page(void)
{
    return http_bytes("GET /metrics", "", "", 0).body;
}

TEST(the_series_go_with_their_model_and_hold_any_name_as_text)
{
    shelf_write_scaler("a\"b\\c\nd\xff%é", 1);
    shelf_serve("--device cpu");
    await_reply("/readyz", "'ready'", true);
    ck_assert(metric("model_ready{model=\"a\\\"b\\\\c%0Ad%FF%25é\",version=\"1\"}") == 1);
    model_store("passing", LINEAR);
    model_run("passing", ONES);
    ck_assert_ptr_nonnull(strstr(page(), "passing"));
    http("DELETE /v1/models/passing", "", "");
    model_post("passing", ONES);
    ck_assert_ptr_null(strstr(page(), "passing"));
}

/* Waits until the file has the text. */
static const char *await_text(const char *file, const char *part)
{
    for (size_t length;; usleep(5000)) {
        const char *text = files_read(test_scope, shelf_path(""), file, &length);
        if (strstr(text, part))
            return text;
    }
}

TEST(the_access_log_has_a_line_for_each_request_and_follows_a_rotation)
{
    static const char keyed[] = "Authorization: Bearer sesame\r\n";
    shelf_write_scaler("m/3", 3);
    shelf_write_text(".log", "earlier\n");
    shelf_serve(FORMAT("--device cpu --api-key sesame --predict-key guest --access-log %s",
                       shelf_path(".log")));
    http("POST /v1/models/m:run?q=sesame", "Authorization: Bearer guest\r\nX-Request-Id: one\r\n",
         "{'inputs': {'x': [1]}}");
    const char *text = await_text(".log", "id=one");
    ck_assert(!strncmp(text, "earlier\ngradserve: request time=", 32));
    ck_assert_ptr_nonnull(
        strstr(text, " client=127.0.0.1 method=POST url=/v1/models/m:run status=200 ms="));
    ck_assert_ptr_nonnull(strstr(text, " key=predicting model=m version=3 received=22 sent="));
    http("GET /a%0Ab", keyed, "");
    await_text(".log", "url=\"/a\\u000ab\" status=404 code=not_found");
    http("GET /v1/ops", "Authorization: Bearer sesame2\r\n", "");
    text = await_text(".log", "status=401");
    ck_assert(!strstr(text, "sesame") && !strstr(text, "guest") && !strstr(text, "key=main"));

    ck_assert_int_eq(rename(shelf_path(".log"), shelf_path(".old")), 0);
    kill(server_pid(), SIGHUP);
    await_log("reloaded");
    http("GET /v1/ops", keyed, "");
    text = await_text(".log", "key=main");
    ck_assert_ptr_eq(strchr(text, '\n'), text + strlen(text) - 1);
}

TEST(an_access_log_that_cannot_be_written_fails_the_start_but_no_request)
{
    const char *printed;
    ck_assert_int_eq(run_binary("--port 0 --device cpu --access-log /nowhere/log", &printed), 1);
    ck_assert_ptr_nonnull(strstr(printed, "cannot open the access log"));
    start_server("--device cpu --access-log /dev/full");
    expect_service();
    await_metric("log_lines_dropped_total", 1, 1e9);
}
