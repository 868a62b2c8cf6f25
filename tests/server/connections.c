/* How bodies arrive, and clients come and go. */
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHUNKED "Transfer-Encoding: chunked\r\n"

static Response post_in_chunks(const char *body, size_t size)
{
    int fd = client_connect();
    client_send_head(fd, RUN, CHUNKED);
    const char *json = requote(body);
    for (size_t at = 0, end = strlen(json); at < end; at += size)
        client_send(fd, FORMAT("%zx\r\n%.*s\r\n", MIN(size, end - at), (int)size, json + at));
    client_send(fd, "0\r\n\r\n");
    Response response = client_receive(fd);
    close(fd);
    return response;
}

TEST(a_body_may_come_in_chunks_that_split_its_tokens)
{
    start_server("");
    expect_member(post_in_chunks(negation_of("[1.25, -300]"), 3), "outputs/y", "[-1.25, 300]");
}

TEST(the_limit_on_a_body_is_exact_however_it_is_sent)
{
    enum { LIMIT = 1 << 20 };
    start_server("--max-body 1");
    const char *largest = FORMAT("%*s", LIMIT, negation_of("2")), *beyond = FORMAT(" %s", largest);
    int fd = announce_body(LIMIT + 1);
    Response refusals[] = {client_receive(fd), http(RUN, "", beyond),
                           post_in_chunks(beyond, 50000)};
    close(fd);
    for (int i = 0; i < COUNT_OF(refusals); i++)
        expect_refusal(refusals[i], 413, "limit_exceeded", "", "--max-body");
    expect_member(post_run(largest), "outputs/y", "-2");
    expect_member(post_in_chunks(largest, 50000), "outputs/y", "-2");
}

/* 128 sockets that are ready at once stall the epoll mode of libmicrohttpd. */
TEST(concurrent_clients_each_get_their_own_answer)
{
    enum { CLIENTS = 128, ROUNDS = 4 };
    static const char *const forms[] = {"%s%d", "[%s%d, 0]", "[[0], [%s%d]]"};
    start_server("--workers 3");
    int fds[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        fds[i] = client_connect();
    for (int first = 0; first < ROUNDS * CLIENTS; first += CLIENTS) {
        for (int i = 0; i < CLIENTS; i++)
            client_send_request(fds[i], RUN, "", negation_of(FORMAT(forms[i % 3], "", first + i)));
        for (int i = CLIENTS - 1; i >= 0; i--)
            expect_member(client_receive(fds[i]), "outputs/y",
                          FORMAT(forms[i % 3], "-", first + i));
    }
    for (int i = 0; i < CLIENTS; i++)
        close(fds[i]);
}

TEST(clients_that_vanish_in_mid_request_do_no_harm)
{
    start_server("");
    int fd = announce_body(1000);
    ck_assert_int_eq(client_receive(fd).status, 100);
    client_send(fd, "{\"inputs\":");
    client_abort(fd);
    expect_service();

    client_abort(occupy_worker());
    for (int i = 0; i < 20; i++) {
        fd = client_connect();
        client_send_request(fd, RUN, "", negation_of("1"));
        client_abort(fd);
    }
    expect_service();
}

TEST(a_body_past_the_limit_is_refused_before_it_ends)
{
    start_server("--max-body 1");
    int announced = client_connect(), endless = client_connect();
    client_send_head(announced, RUN, "Content-Length: 1000000000000\r\n");
    client_send_head(endless, RUN, CHUNKED);
    client_send(endless, FORMAT("7fffffff\r\n%*s", 2 << 20, ""));
    expect_refusal(finish_request(announced), 413, "limit_exceeded", "", "--max-body");
    expect_refusal(finish_request(endless), 413, "limit_exceeded", "", "--max-body");
}

/* More than the sockets' buffers hold, as from a client that reads only once it has sent all. */
TEST(a_refused_client_can_finish_sending)
{
    enum { BYTES = 40 << 20 };
    start_server("--api-key sesame");
    ck_assert_int_eq(http_bytes(RUN, "", scope_alloc(test_scope, BYTES), BYTES).status, 401);
}

TEST(bodies_are_limited_together_by_what_has_arrived)
{
    enum { PROMISES = 20, LENGTH = 3 << 20 };
    start_server("--max-bodies 4");
    int fds[PROMISES];
    for (int i = 0; i < PROMISES; i++) {
        fds[i] = announce_body(LENGTH);
        ck_assert_int_eq(client_receive(fds[i]).status, 100);
    }
    ck_assert(metric("body_memory_bytes") == 0);

    const char *body = requote(FORMAT("%*s", LENGTH, negation_of("2")));
    client_send_bytes(fds[0], body, LENGTH - 1);
    await_metric("body_memory_bytes", LENGTH, LENGTH);
    client_send(fds[1], body);
    expect_refusal(client_receive(fds[1]), 503, "unavailable", "", "--max-bodies");
    expect_refusal(finish_request(announce_body(LENGTH)), 503, "unavailable", "", "--max-bodies");
    expect_refusal(finish_request(announce_body(5 << 20)), 413, "limit_exceeded", "",
                   "--max-bodies");
    expect_service();

    client_send(fds[0], "}");
    expect_member(client_receive(fds[0]), "outputs/y", "-2");
    client_send_bytes(fds[2], body, LENGTH / 2);
    for (int i = 0; i < PROMISES; i++)
        close(fds[i]);
    await_metric("requests_in_flight", 0, 0);
    ck_assert(metric("body_memory_bytes") == 0);
}

/* Sends a byte now and then, until there is something to read. */
static void drip(int fd, const char *byte)
{
    while (poll(&(struct pollfd){fd, POLLIN}, 1, 50) == 0)
        send(fd, byte, 1, MSG_NOSIGNAL);
}

TEST_EACH(a_slow_upload_is_refused_whether_it_drips_or_stalls, 2)
{
    start_server("--transfer-timeout 0.5");
    int fd = client_connect();
    client_send_head(fd, RUN, "Content-Length: 100000\r\nX-Request-Id: slow\r\n");
    if (row)
        drip(fd, " ");
    Response response = finish_request(fd);
    expect_refusal(response, 503, "unavailable", "", "--transfer-timeout");
    ck_assert_ptr_nonnull(strstr(response.head, "X-Request-Id: slow"));
    await_log("id=slow");
}

TEST_EACH(headers_that_never_end_lose_their_connection, 2)
{
    start_server("--idle-timeout 0.5");
    int fd = client_connect();
    if (row)
        drip(fd, "G");
    ck_assert(client_is_dropped(fd));
    close(fd);
}

TEST(a_reply_that_is_never_read_is_given_up)
{
    start_server("--transfer-timeout 2");
    int fd = send_run("{'encoding': 'b64', 'nodes': [{'name': 'y', 'op': 'Fill',"
                      "'attrs': {'shape': [8000000], 'value': 1}}]}");
    ck_assert(!client_is_dropped(fd));
    await_metric("requests_in_flight", 0, 0);
    close(fd);
}

TEST(a_connection_past_the_limit_is_told_so_but_may_probe)
{
    enum { LIMIT = 3 };
    start_server("--max-connections 3");
    int fds[LIMIT];
    for (int i = 0; i < LIMIT; i++) {
        fds[i] = client_connect();
        client_send_request(fds[i], RUN, "", negation_of("1"));
        expect_member(client_receive(fds[i]), "outputs/y", "-1");
    }
    Response refusal = http(RUN, "", negation_of("1"));
    expect_refusal(refusal, 503, "unavailable", "", "--max-connections");
    ck_assert_ptr_nonnull(strstr(refusal.head, "Connection: close"));
    get("/healthz");
    int silent = client_connect();
    ck_assert(client_is_dropped(silent));
    close(silent);
    client_send_request(fds[0], RUN, "", negation_of("1"));
    expect_member(client_receive(fds[0]), "outputs/y", "-1");
    for (int i = 0; i < LIMIT; i++)
        close(fds[i]);
    while (http(RUN, "", negation_of("1")).status != 200)
        usleep(1000);
}

TEST(a_body_of_uncertain_length_ends_its_connection)
{
    static const struct {
        const char *headers;
        int status;
    } rows[] = {
        {"Content-Length: 2\r\nContent-Length: 3\r\n", 400},
        {"Content-Length: 2\r\n" CHUNKED, 400},
        {"Transfer-Encoding: gzip\r\n", 501},
    };
    start_server("");
    for (int i = 0; i < COUNT_OF(rows); i++) {
        int fd = client_connect();
        client_send_head(fd, RUN, rows[i].headers);
        EXPECT(client_receive(fd).status == rows[i].status && client_is_dropped(fd), "%s",
               rows[i].headers);
        close(fd);
    }
}
