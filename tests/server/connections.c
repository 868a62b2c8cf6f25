/* How bodies arrive, clients come and go, and the server stops. */
#include "tests/server/client.h"
#include "tests/support/test.h"

#include <unistd.h>

#define RUN "POST /v1/run"
#define CHUNKED "Transfer-Encoding: chunked\r\n"

static const char *negation_of(const char *x)
{
    return FORMAT("{'inputs': {'x': %s}, 'nodes': [{'name': 'y', 'op': 'Neg', 'inputs': ['x']}]}",
                  x);
}

static void expect_service(void)
{
    expect_member(post_run(negation_of("7")), "outputs/y", "-7");
}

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

/* Returns a connection whose body the server has yet to ask for, or to refuse. */
static int announce_body(size_t length)
{
    int fd = client_connect();
    client_send_head(fd, RUN, FORMAT("Expect: 100-continue\r\nContent-Length: %zu\r\n", length));
    return fd;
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

/* Returns once the server has planned a request that keeps its worker busy for a while. */
static int start_long_request(void)
{
    int fd = client_connect(), plans = member_int(get("/v1/devices"), "plansCompiled");
    client_send_request(
        fd, RUN, "",
        "{'inputs': {'x': 1}, 'nodes': ["
        "{'name': 'm', 'op': 'BroadcastTo', 'inputs': ['x'], 'attrs': {'shape': [1024, 1024]}},"
        "{'name': 'p', 'op': 'MatMul', 'inputs': ['m', 'm']},"
        "{'name': 'y', 'op': 'Min', 'inputs': ['p']}]}");
    while (member_int(get("/v1/devices"), "plansCompiled") == plans)
        usleep(1000);
    return fd;
}

TEST(clients_that_vanish_in_mid_request_do_no_harm)
{
    start_server("");
    int fd = announce_body(1000);
    ck_assert_int_eq(client_receive(fd).status, 100);
    client_send(fd, "{\"inputs\":");
    client_abort(fd);
    expect_service();

    client_abort(start_long_request());
    for (int i = 0; i < 20; i++) {
        fd = client_connect();
        client_send_request(fd, RUN, "", negation_of("1"));
        client_abort(fd);
    }
    expect_service();
}

TEST(sigterm_lets_a_running_request_finish)
{
    start_server("");
    int idle = client_connect(), fd = start_long_request();
    begin_stopping();
    expect_member(client_receive(fd), "outputs/y", "1024");
    close(fd);
    close(idle);
}

TEST(sigterm_waits_for_an_upload_and_turns_new_work_away)
{
    start_server("");
    const char *body = negation_of("5");
    int uploading = announce_body(strlen(body)), other = client_connect();
    ck_assert_int_eq(client_receive(uploading).status, 100);
    client_send_request(other, "GET /readyz", "", "");
    Response response = client_receive(other);
    ck_assert_int_eq(response.status, 200);

    /* The log line comes just before the change, and a reply that straddles it ends its connection.
     */
    begin_stopping();
    while (response.status == 200 && !strstr(response.head, "Connection: close")) {
        client_send_request(other, "GET /readyz", "", "");
        response = client_receive(other);
    }
    if (response.status != 200) {
        expect_refusal(response, 503, "unavailable", "", "stopping");
        ck_assert_ptr_nonnull(strstr(response.head, "Retry-After:"));
    }
    client_send(uploading, requote(body));
    expect_member(client_receive(uploading), "outputs/y", "-5");
    close(uploading);
    close(other);
}
