/* Metrics, request ids and the log. */
#include "engine/base/table.h"
#include "tests/server/shelf.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <unistd.h>

#define RUNS "method=\"POST\",route=\"/v1/run\""

TEST_EACH(metrics_count_what_happened, 2)
{
    static const char *const phases[] = {"receive", "parse",  "plan",  "queue",
                                         "compile", "device", "encode"};
    shelf_serve(device_flag(row));
    for (int i = 0; i < 3; i++)
        expect_service();
    http(RUN, "", "{");
    ck_assert(metric("requests_total{" RUNS ",status=\"200\"}") == 3);
    ck_assert(metric("requests_total{" RUNS ",status=\"400\"}") == 1);
    ck_assert(metric("errors_total{code=\"invalid_json\"}") == 1);
    ck_assert(metric("request_duration_seconds_bucket{" RUNS ",le=\"+Inf\"}") == 4);
    ck_assert(metric("plan_cache_hits_total") == 2 && metric("plan_cache_misses_total") == 1);
    ck_assert(metric(DISPATCHES) == 3 && metric("batch_size_bucket{device=\"0\",le=\"1\"}") == 3);
    ck_assert(metric("device_working_memory_bytes{device=\"0\"}") > 0);
    double in_phases = 0;
    for (int i = 0; i < COUNT_OF(phases); i++) {
        ck_assert(metric(FORMAT("phase_duration_seconds_count{phase=\"%s\"}", phases[i])) == 3);
        double seconds = metric(FORMAT("phase_duration_seconds_sum{phase=\"%s\"}", phases[i]));
        EXPECT(seconds > 0, "no time in %s", phases[i]);
        in_phases += seconds;
    }
    ck_assert_double_le(in_phases, metric("request_duration_seconds_sum{" RUNS "}"));

    model_store("m", LINEAR);
    ck_assert(metric("models{state=\"ready\"}") == 1 && metric("model_memory_bytes") > 0);
    ck_assert(metric("device_weight_memory_bytes{device=\"0\"}") > 0);
}

TEST(batches_show_in_their_histogram)
{
    enum { STEADY = 32, CROWD = 6 };
    start_faulty_server("", true);
    for (int i = 0; i < STEADY; i++)
        expect_service();
    int heavy = occupy_worker(), fds[CROWD];
    for (int i = 0; i < CROWD; i++)
        fds[i] = send_queued(negation_of(FORMAT("%d", i)));
    close(heavy);
    for (int i = 0; i < CROWD; i++)
        expect_member(finish_request(fds[i]), "outputs/y", FORMAT("%d", -i));
    ck_assert(metric("batch_size_bucket{device=\"0\",le=\"4\"}") == STEADY + 1);
    ck_assert(metric("batch_size_bucket{device=\"0\",le=\"8\"}") == STEADY + 2);
    ck_assert(metric("batch_size_sum{device=\"0\"}") == STEADY + 1 + CROWD);
}

TEST(the_page_is_well_formed_and_holds_no_text_from_a_request)
{
    start_server("");
    http("BREW /marker", "", "");
    http("POST /v1/models/marker:run", "X-Request-Id: marker\r\n", "{}");
    Response page = http_bytes("GET /metrics", "", "", 0);
    ck_assert_ptr_nonnull(strstr(page.head, "Content-Type: text/plain; version=0.0.4"));
    ck_assert(!strstr(page.body, "marker") && !strstr(page.body, "BREW"));
    ck_assert(metric("requests_total{method=\"other\",route=\"other\",status=\"404\"}") == 1);

    Table seen = {.scope = test_scope};
    const char *family = "none";
    for (char *rest = FORMAT("%s", page.body), *line; (line = strtok_r(rest, "\n", &rest));) {
        if (!strncmp(line, "# TYPE ", 7))
            family = FORMAT("%.*s", (int)strcspn(line + 7, " "), line + 7);
        if (*line == '#')
            continue;
        *strrchr(line, ' ') = '\0';
        EXPECT(!strncmp(line, "gradserve_", 10) && !strncmp(line, family, strlen(family)) &&
                   !table_named(&seen, line),
               "%s under %s", line, family);
        table_put(&seen, line, line);
    }
}

static const char *id_of(Response response)
{
    const char *header = strstr(response.head, "X-Request-Id: ");
    ck_assert_ptr_nonnull(header);
    header = strchr(header, ' ') + 1;
    return FORMAT("%.*s", (int)strcspn(header, "\r"), header);
}

static const char *id_after(const char *given)
{
    return id_of(http("GET /healthz", FORMAT("x-request-id: %s\r\n", given), ""));
}

TEST(a_sane_request_id_is_echoed_and_any_other_replaced)
{
    start_server("");
    const char *sane[] = {"7", "3f2c-AB_9.x:y/z+=@", FORMAT("%0128d", 1)},
               *others[] = {"", "a b", "a\"b", "\x1b[2J", "caf\xc3\xa9", FORMAT("%0129d", 1)};
    for (int i = 0; i < COUNT_OF(sane); i++)
        ck_assert_str_eq(id_after(sane[i]), sane[i]);
    Table seen = {.scope = test_scope};
    for (int i = 0; i < 10 * COUNT_OF(others); i++) {
        const char *id = id_after(others[i % COUNT_OF(others)]);
        EXPECT(strspn(id, "0123456789abcdef") == 16 && !id[16] && !table_named(&seen, id), "%s",
               id);
        table_put(&seen, id, id);
    }
}

/* A forged line, a terminal's controls in 7 and 8 bits, a line separator and a stray byte. */
#define HOSTILE_URL "/a%0Agradserve:%20b%1B%5B2J%C2%9B%E2%80%A8%FF%22"

TEST(a_failure_is_one_line_with_its_id_and_a_success_is_none)
{
    start_server("");
    await_log("try: curl");
    size_t before = strlen(server_log());
    expect_service();
    const char *id = id_of(http("GET " HOSTILE_URL, "", ""));
    http(RUN, "", "{'inputs': {'x': [null]}}");
    const char *first = await_log("request failed"), *second = await_log("request failed");
    ck_assert_str_eq(server_log() + before, FORMAT("%s%s", first, second));
    const char *wanted =
        FORMAT(" id=%s client=127.0.0.1 method=GET url=\"/a\\u000agradserve: "
               "b\\u001b[2J\\u009b\\u2028\\ufffd\\\"\" status=404 code=not_found ms=",
               id);
    EXPECT(strstr(first, wanted), "%s", first);
    EXPECT(strstr(second, " status=400 ") && strstr(second, " path=/inputs/x/0\n"), "%s", second);
}

TEST(as_json_every_line_is_an_object)
{
    shelf_write_text("odd\nname/model.json", "{");
    shelf_serve("--log-format json");
    await_reply("/readyz", "'ready'", true);
    http(FORMAT("GET /%0300d%s", 0, HOSTILE_URL), "", "");
    http("GET " HOSTILE_URL, "X-Request-Id: mine\r\n", "");
    Response line = {.body = await_log("\"mine\"")};
    line.json = json_parse(test_scope, line.body);
    expect_json(line, "level", "'warning'");
    expect_json(line, "code", "'not_found'");
    ck_assert_int_eq(member_int(line, "status"), 404);
    ck_assert_str_eq(member(line, "url")->valuestring,
                     "/a\ngradserve: b\x1b[2J\xc2\x9b\xe2\x80\xa8\xef\xbf\xbd\"");
    ck_assert_ptr_nonnull(strstr(server_log(), "odd\\u000aname"));
    for (char *rest = FORMAT("%s", server_log()), *text; (text = strtok_r(rest, "\n", &rest));) {
        const cJSON *json = json_parse(test_scope, text);
        EXPECT(json_get(json, "time") && json_get(json, "level") && json_get(json, "message"), "%s",
               text);
    }
}

TEST(a_log_that_nobody_reads_holds_up_no_request)
{
    start_server("");
    const char *line = FORMAT("GET /%0250d", 0);
    int fd = client_connect();
    for (int i = 0; i < 2000; i++) {
        client_send_request(fd, line, "", "");
        EXPECT(client_receive(fd).status == 404, "request %d", i);
    }
    close(fd);
    ck_assert(metric("log_lines_dropped_total") > 0);
    await_log("lines were dropped");
}

TEST(a_request_that_is_not_http_is_logged_too)
{
    start_server("");
    int fd = client_connect();
    client_send_head(fd, RUN, "Content-Length: many\r\n");
    await_log("not valid HTTP, and got 400");
    close(fd);
}

TEST(the_start_tells_of_the_device_the_models_and_a_request_that_works)
{
    shelf_write_scaler("m", 2);
    shelf_serve("");
    await_reply("/readyz", "'ready'", true);
    const char *curl = await_log("try: curl"), *body = strchr(curl, '\'') + 1;
    expect_member(post_run(FORMAT("%.*s", (int)strcspn(body, "'"), body)), "gradients/x",
                  "[2, 4, 6]");
    begin_stopping();
    const char *parts[] = {"1 worker on ",
                           "loading 1 model from",
                           "\"m\" version 1 is compiling",
                           "\"m\" version 1 is ready",
                           "the server is ready",
                           FORMAT("playground is at http://127.0.0.1:%d/\n", server_port())};
    for (int i = 0; i < COUNT_OF(parts); i++)
        EXPECT(strstr(server_log(), parts[i]), "no %s in %s", parts[i], server_log());
    await_stop();
}

TEST_EACH(idle_workers_give_back_their_working_memory_and_then_work_again, 2)
{
    static const char series[] = "device_working_memory_bytes{device=\"0\"}";
    start_server(device_flag(row));
    expect_service();
    await_metric(series, 0, 0);
    expect_service();
}
