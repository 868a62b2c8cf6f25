/* A device that is reset, full or unable to compile fails only the requests that it was working on.
 */
#include "tests/server/shelf.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <unistd.h>

#define RESETS "device_resets_total{device=\"0\"}"

static Faults *serve_linear(int workers, bool discrete)
{
    Faults *faults =
        start_faulty_server(FORMAT("--models %s --workers %d", shelf_path(""), workers), discrete);
    model_store("m", LINEAR);
    return faults;
}

/* Each x gives another answer, so one that is left in a buffer is never right. */
static const char *row_of(int x)
{
    return FORMAT("{'inputs': {'x': [[%d, 0]]}}", x);
}

static void expect_row(Response response, int x)
{
    expect_member(response, "outputs/y", FORMAT("[[%d, %d]]", 10 + x, 20 + 2 * x));
}

static void expect_rows(int first, int count)
{
    for (int x = first; x < first + count; x++)
        expect_row(model_run("m", row_of(x)), x);
}

TEST(a_reset_fails_the_running_request_and_every_worker_rebuilds_itself)
{
    Faults *faults = serve_linear(3, false);
    for (int round = 1; round <= 3; round++) {
        expect_rows(10 * round, 6);
        faults->dispatches_until_reset = 1;
        expect_refusal(model_post("m", row_of(1)), 500, "device_failure", "", "reset");
    }
    expect_rows(100, 6);
    ck_assert(metric(RESETS) == 3);
    await_log("status=500 code=device_failure");
}

TEST(a_reset_between_requests_fails_none)
{
    Faults *faults = serve_linear(2, false);
    expect_rows(0, 4);
    double uploaded = metric("device_weight_upload_bytes_total{device=\"0\"}"),
           kept = metric("device_weight_memory_bytes{device=\"0\"}");
    faults->resets++;
    expect_rows(10, 4);
    ck_assert(metric("device_weight_upload_bytes_total{device=\"0\"}") == 2 * uploaded);
    ck_assert(metric("device_weight_memory_bytes{device=\"0\"}") == kept);
}

TEST(a_reset_ends_a_loop_that_would_have_run_on)
{
    Faults *faults = start_faulty_server("", false);
    int fd = occupy_worker();
    faults->dispatches_until_reset = 100;
    expect_refusal(finish_request(fd), 500, "device_failure", "", "reset");
    expect_service();
}

TEST(a_worker_that_cannot_rebuild_itself_tries_again_with_each_request)
{
    Faults *faults = serve_linear(1, false);
    faults->contexts_fail = true;
    faults->resets++;
    for (int i = 0; i < 2; i++)
        expect_refusal(model_post("m", row_of(1)), 500, "device_failure", "", "context");
    faults->contexts_fail = false;
    expect_rows(0, 2);
}

/* Runs overlap here, so a reset can fall between one's kernels and the reading of its results. */
TEST_EACH(a_reset_among_batches_gives_each_request_its_own_answer, 2)
{
    enum { STEADY = 32, CROWD = 22 };
    Faults *faults = serve_linear(1, true);
    expect_rows(0, STEADY);
    for (int round = 0; round < 2; round++) {
        int heavy = occupy_worker(), fds[CROWD];
        for (int i = 0; i < CROWD; i++) {
            fds[i] = client_connect();
            client_send_request(fds[i], "POST /v1/models/m:run", "", row_of(100 * round + i));
            await_metric(DEVICE_QUEUE, i + 1, i + 1);
        }
        faults->flushes_until_reset = round * (1 + row);
        close(heavy);
        for (int i = 0; i < CROWD; i++)
            expect_row(finish_request(fds[i]), 100 * round + i);
    }
    ck_assert_int_eq(faults->resets, 1);
}

TEST(a_shader_that_does_not_compile_fails_its_request_and_is_tried_again)
{
    Faults *faults = serve_linear(1, false);
    faults->shaders_fail = true;
    expect_refusal(http(RUN, "", negation_of("7")), 500, "device_failure", "", "injected");
    expect_rows(0, 1);
    faults->shaders_fail = false;
    expect_service();
}

TEST_EACH(a_full_device_gives_a_503_and_recovers, 2)
{
    Faults *faults = start_faulty_server(FORMAT("--models %s", shelf_path("")), row);
    faults->buffers_fail = true;
    model_store("m", LINEAR);
    expect_refusal(model_post("m", row_of(1)), 503, "unavailable", "", "weights");
    expect_refusal(http(RUN, "", negation_of("7")), 503, "unavailable", "", "allocate");
    faults->buffers_fail = false;
    expect_rows(0, 2);
    expect_service();
}
