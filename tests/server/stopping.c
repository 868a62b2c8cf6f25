/* A server that is told to stop loses no request. */
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <netinet/in.h>
#include <signal.h>
#include <unistd.h>

static void await_closed_port(void)
{
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)server_port()), {htonl(INADDR_LOOPBACK)}};
    for (bool open = true; open; usleep(1000)) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        open = !connect(fd, (struct sockaddr *)&address, sizeof address);
        close(fd);
    }
}

TEST(sigterm_lets_running_and_queued_requests_finish)
{
    start_server("");
    int idle = client_connect(), running = occupy_worker(), queued = send_queued(negation_of("3"));
    begin_stopping();
    await_closed_port();
    close(running);
    expect_member(finish_request(queued), "outputs/y", "-3");
    await_stop();
    close(idle);
}

TEST(sigterm_waits_for_an_upload_and_answers_a_last_request_on_each_connection)
{
    start_server("");
    expect_service();
    const char *body = negation_of("5");
    int probe = client_connect(), other = client_connect(), uploading = announce_body(strlen(body));
    ck_assert_int_eq(client_receive(uploading).status, 100);
    begin_stopping();
    await_closed_port();

    client_send_request(probe, "GET /readyz", "", "");
    Response refusal = finish_request(probe);
    expect_refusal(refusal, 503, "unavailable", "", "stopping");
    ck_assert_ptr_nonnull(strstr(refusal.head, "Retry-After:"));
    client_send_request(other, RUN, "", negation_of("6"));
    expect_member(client_receive(other), "outputs/y", "-6");
    ck_assert(client_is_dropped(other));
    close(other);

    client_send(uploading, requote(body));
    expect_member(finish_request(uploading), "outputs/y", "-5");
    await_stop();
}

TEST(during_the_delay_only_readiness_fails_and_a_second_signal_ends_it)
{
    start_server("--drain-delay 3600");
    ck_assert(metric("ready") == 1);
    begin_stopping();
    expect_refusal(http("GET /readyz", "", ""), 503, "unavailable", "", "stopping");
    ck_assert_int_eq(http("GET /v2/health/ready", "", "").status, 503);
    ck_assert(metric("ready") == 0);
    get("/healthz");
    Response response = post_run(negation_of("4"));
    expect_member(response, "outputs/y", "-4");
    ck_assert_ptr_nonnull(strstr(response.head, "Connection: close"));
    kill(server_pid(), SIGTERM);
    await_stop();
}

TEST_EACH(the_delay_ends_by_itself_and_sigint_has_none, 2)
{
    start_server(row ? "--drain-delay 3600" : "--drain-delay 0.2");
    kill(server_pid(), row ? SIGINT : SIGTERM);
    await_stop();
}
