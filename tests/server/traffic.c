#include "tests/server/traffic.h"

#include "engine/base/system.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

const char *device_flag(int row)
{
    return row ? "--device cpu" : "--device gl";
}

const char *negation_of(const char *x)
{
    return FORMAT("{'inputs': {'x': %s}, 'nodes': [{'name': 'y', 'op': 'Neg', 'inputs': ['x']}]}",
                  x);
}

void expect_service(void)
{
    expect_member(post_run(negation_of("7")), "outputs/y", "-7");
}

int send_run(const char *body)
{
    int fd = client_connect();
    client_send_request(fd, RUN, "", body);
    return fd;
}

int send_queued(const char *body)
{
    double queued = metric(DEVICE_QUEUE);
    int fd = send_run(body);
    await_metric(DEVICE_QUEUE, queued + 1, INFINITY);
    return fd;
}

int occupy_worker(void)
{
    await_metric(BUSY_WORKERS, 0, 0);
    int fd = send_run("{" ENDLESS "}");
    await_metric(BUSY_WORKERS, 1, 1);
    return fd;
}

int announce_body(size_t length)
{
    int fd = client_connect();
    client_send_head(fd, RUN, FORMAT("Expect: 100-continue\r\nContent-Length: %zu\r\n", length));
    return fd;
}

Response finish_request(int fd)
{
    Response response = client_receive(fd);
    close(fd);
    return response;
}

double metric(const char *series)
{
    Response page = http_bytes("GET /metrics", "", "", 0);
    ck_assert_int_eq(page.status, 200);
    const char *start = FORMAT("\ngradserve_%s ", series), *found = strstr(page.body, start);
    return found ? strtod(found + strlen(start), NULL) : 0;
}

void await_metric(const char *series, double least, double greatest)
{
    enum { TIMEOUT_SECONDS = 100 }; /* less than a request's deadline */
    for (double deadline = system_seconds() + TIMEOUT_SECONDS;; usleep(5000)) {
        double value = metric(series);
        if (value >= least && value <= greatest)
            return;
        ck_assert_msg(system_seconds() < deadline, "%s stays at %g", series, value);
    }
}
