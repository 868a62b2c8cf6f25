/* Queues, and requests that must not wait for others. */
#include "engine/base/system.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <unistd.h>

#define GONE "errors_total{code=\"client_gone\"}"

TEST(a_full_queue_refuses_at_once_and_serves_those_in_it)
{
    start_server("--max-queue 2");
    int heavy = occupy_worker();
    int fds[] = {send_queued(negation_of("0")), send_queued(negation_of("1"))};
    Response refusal = http(RUN, "", negation_of("2"));
    expect_refusal(refusal, 503, "unavailable", "", "--max-queue");
    ck_assert_ptr_nonnull(strstr(refusal.head, "Retry-After:"));
    get("/readyz");
    close(heavy);
    for (int i = 0; i < COUNT_OF(fds); i++)
        expect_member(finish_request(fds[i]), "outputs/y", FORMAT("%d", -i));
}

TEST(a_short_queue_of_long_requests_refuses_too)
{
    start_server("--max-wait 5");
    int running = occupy_worker(), waiting = send_queued("{" ENDLESS "}");
    ck_assert(metric("queue_wait_seconds{queue=\"device\"}") > 5);
    expect_refusal(http(RUN, "", negation_of("2")), 503, "unavailable", "", "--max-wait");
    close(waiting);
    close(running);
}

/* Few operations in many small dispatches: only the clock shows how long this takes. */
TEST(the_wait_is_estimated_from_earlier_runs)
{
    const char *body = "{'inputs': {'x': 1}, 'iterate': {'steps': 20000, 'carry': {'x': 'y'}},"
                       "'nodes': [{'name': 'y', 'op': 'Neg', 'inputs': ['x']}], 'profile': true}";
    start_server("");
    double seconds = 1e-3 * member(post_run(body), "profile/phasesMs/device")->valuedouble;
    int running = occupy_worker(), waiting = send_queued(body);
    ck_assert_double_ge(metric("queue_wait_seconds{queue=\"device\"}"), 0.9 * seconds);
    close(waiting);
    close(running);
}

TEST(a_late_request_leaves_the_queue_though_no_worker_is_free)
{
    start_server("");
    int heavy = occupy_worker();
    expect_refusal(http(RUN, "", "{'inputs': {'x': 1}, 'outputs': ['x'], 'timeoutMs': 300}"), 504,
                   "deadline", "", NULL);
    ck_assert(metric(DEVICE_QUEUE) == 0 && metric(BUSY_WORKERS) == 1);
    close(heavy);
}

TEST_EACH(a_request_whose_client_has_gone_leaves_the_queue_or_its_worker, 2)
{
    start_server(device_flag(row));
    int running = occupy_worker(), waiting = send_queued(negation_of("1"));
    client_abort(waiting);
    await_metric(DEVICE_QUEUE, 0, 0);
    ck_assert(metric(BUSY_WORKERS) == 1);
    close(running);
    await_metric(BUSY_WORKERS, 0, 0);
    await_metric(GONE, 2, 2);
    await_log("status=499 code=client_gone");
    expect_service();
}

TEST_EACH(a_heavy_request_holds_up_nothing_that_another_worker_can_do, 2)
{
    start_server(FORMAT("--workers 2 %s", device_flag(row)));
    int heavy = occupy_worker();
    for (int i = 0; i < 3; i++)
        expect_service();
    ck_assert(metric(GONE) == 0 && metric("errors_total{code=\"deadline\"}") == 0);
    close(heavy);
}

/* One connection for each HTTP thread could not be arranged, so there are many. */
TEST_EACH(planning_holds_up_neither_probes_nor_known_graphs, 2)
{
    enum { OTHERS = 16 };
    Faults *faults = start_faulty_server(device_flag(row), false);
    int others[OTHERS];
    for (int i = 0; i < OTHERS; i++)
        others[i] = client_connect();
    expect_service();
    faults->plans_wait = true;
    int cold[] = {send_run(negation_of("[1, 2]")), send_run(negation_of("[1, 2, 3]"))};
    while (faults->plans_waiting < COUNT_OF(cold))
        usleep(1000);
    get("/healthz");
    for (int i = 0; i < OTHERS; i++) {
        client_send_request(others[i], RUN, "", negation_of("4"));
        expect_member(finish_request(others[i]), "outputs/y", "-4");
    }
    faults->plans_wait = false;
    expect_member(finish_request(cold[0]), "outputs/y", "[-1, -2]");
    expect_member(finish_request(cold[1]), "outputs/y", "[-1, -2, -3]");
}

TEST(new_graphs_wait_in_a_bounded_queue_of_their_own)
{
    Faults *faults = start_faulty_server("--max-queue 1", false);
    faults->plans_wait = true;
    int threads = MAX(system_cores(), 4), *fds = NEW(test_scope, int, threads + 1);
    for (int i = 0; i <= threads; i++) {
        fds[i] =
            send_run(FORMAT("{'inputs': {'x%d': 1}, 'outputs': ['x%d'], 'dryRun': true}", i, i));
        while (faults->plans_waiting < MIN(i + 1, threads))
            usleep(1000);
    }
    await_metric("queue_depth{queue=\"planning\"}", 1, 1);
    expect_refusal(http(RUN, "", negation_of("1")), 503, "unavailable", "", "--max-queue");
    faults->plans_wait = false;
    for (int i = 0; i <= threads; i++)
        ck_assert_int_eq(finish_request(fds[i]).status, 200);
}

TEST_EACH(in_a_crush_every_reply_is_right_or_a_503, 2)
{
    enum { CLIENTS = 100 };
    start_server(FORMAT("--max-queue 8 --workers 2 %s", device_flag(row)));
    int fds[CLIENTS], served = 0;
    for (int i = 0; i < CLIENTS; i++)
        fds[i] = send_run(FORMAT(
            "{'inputs': {'x': %d}, 'nodes': ["
            "{'name': 'm', 'op': 'BroadcastTo', 'inputs': ['x'], 'attrs': {'shape': [256, 256]}},"
            "{'name': 'p', 'op': 'MatMul', 'inputs': ['m', 'm']},"
            "{'name': 'y', 'op': 'Min', 'inputs': ['p']}]}",
            i));
    for (int i = 0; i < CLIENTS; i++) {
        Response response = finish_request(fds[i]);
        served += response.status == 200;
        if (response.status == 200)
            expect_member(response, "outputs/y", FORMAT("%d", 256 * i * i));
        else
            expect_refusal(response, 503, "unavailable", "", "overloaded");
    }
    ck_assert_int_ge(served, 8);
    ck_assert(metric("errors_total{code=\"unavailable\"}") == CLIENTS - served);
}
