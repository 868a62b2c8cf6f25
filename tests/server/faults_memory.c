/* Every allocation that a request reaches is made to fail, once. The request is repeated until it
 * meets no new one, and each reply must be the right one or an admission of failure. */
#include "tests/server/protocol.h"
#include "tests/server/shelf.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    const char *line, *body;
    int status;
    const char *part; /* of the right reply */
} Row;

#define PIXEL                                                                                      \
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+"                                \
    "M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

// clang-format off
static const Row GRAPHS[] = {
    {RUN, "{'inputs': {'x': [[1, 2]], 'i': [1]}, 'nodes': [{'name': 'p', 'op': 'MatMul', 'inputs': ['x', [[1, 2], [3, 4]]]},"
          "{'name': 'y', 'op': 'Gather', 'inputs': ['p', 'i'], 'attrs': {'axis': 1}}], 'gradients': {'of': 'y', 'wrt': 'x'}, 'profile': true}",
     200, "'data':[10]}},'gradients':{'x':{'dtype':'float32','shape':[1,2],'data':[2,4]}"},
    {RUN, "{'inputs': {'x': [3, 1, 3]}, 'nodes': [{'name': 'u', 'op': 'Unique', 'inputs': ['x']}]}", 200, "'data':[3,1]"},
    {RUN, "{'inputs': {'x': 8}, 'nodes': [{'name': 'y', 'op': 'Div', 'inputs': ['x', 2]}], 'iterate': {'steps': 3, 'carry': {'x': 'y'}, 'trace': ['x']}}",
     200, "'data':[8,4,2]"},
    {RUN, "{'inputs': {'x': {'image': '" PIXEL "'}}, 'outputs': ['x']}", 200, "'shape':[1,1,1,3]"},
    {RUN, "{'nodes': [{'name': 'y', 'op': 'Sigmod'}]}", 400, "Sigmoid"},
    {"GET /metrics", "", 200, "gradserve_log_lines_dropped_total"},
    {"GET /v1/ops", "", 200, "'Sigmoid'"},
    {"GET /openapi.json", "", 200, "'/v1/run'"},
    {"GET /", "", 200, "<html"},
    {"GET /nothing", "", 404, "nothing at"},
};

static const Row MODELS[] = {
    {"PUT /v1/models/m", LINEAR, 200, "'shape':[-1, 2]}]}"},
    {"POST /v1/models/m:run", ONES, 200, "'data':[14,26]"},
    {"POST /v1/models/m:predict", "{'instances': [[1, 1]]}", 200, "[[14.0,26.0]]"},
    {"POST /v2/models/m/infer", "{'inputs': [{'name': 'x', 'shape': [1, 2], 'datatype': 'FP32', 'data': [1, 1]}]}", 200, "'data':[14"},
    {"POST /Gradient", "{'name': 'm', 'input': [[1, 1]], 'outWrt': 0, 'inWrt': 0, 'sens': [1, 0]}", 200, "'output':[1"},
    {"GET /v1/models/m/graph", "", 200, "'MatMul'"},
    {"POST /v2/repository/models/scaler/load", "", 200, "{}"},
    {"POST /v1/models/scaler:run", "{'inputs': {'x': [2]}}", 200, "'data':[6]"},
    {"GET /v1/models", "", 200, "'scaler'"},
};
// clang-format on

/* With no memory even for the request's state, the server hangs up. That gives status 0. */
static Response attempt(const Row *row, bool packed)
{
    Text body = {test_scope, requote(row->body), strlen(row->body)}, all = {.scope = test_scope};
    if (packed)
        body = deflated(body.bytes, body.length, 31);
    text_printf(&all, "%s HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %zu\r\n\r\n", row->line,
                packed ? "Content-Encoding: gzip\r\n" : "", body.length);
    text_append(&all, body.bytes, body.length);
    int fd = client_connect();
    send(fd, all.bytes, all.length, MSG_NOSIGNAL);
    Response response = client_is_dropped(fd) ? (Response){.body = ""} : client_receive_bytes(fd);
    client_abort(fd);
    return response;
}

static void sweep(Faults *faults, const Row *rows, int count)
{
    faults->new_allocations_fail = true;
    for (const Row *row = rows; row < rows + count; row++) {
        for (bool injected = true; injected;) {
            int before = faults->injected;
            Response got = attempt(row, (row - rows) % 2); /* every other body is compressed */
            injected = faults->injected != before;
            bool right = got.status == row->status && strstr(got.body, requote(row->part));
            EXPECT(right || (injected && (got.status == 503 || got.status == 0)),
                   "%s gave %d: %.500s", row->line, got.status, got.body);
        }
    }
    faults->new_allocations_fail = false;
    ck_assert_int_gt(faults->injected, 300);
    await_metric("requests_in_flight", 0, 0);
    ck_assert(metric("body_memory_bytes") == 0);
}

TEST_EACH(no_failed_allocation_gives_a_graph_a_wrong_reply, 2)
{
    sweep(start_faulty_server(device_flag(row), false), GRAPHS, COUNT_OF(GRAPHS));
}

TEST_EACH(no_failed_allocation_gives_a_model_a_wrong_reply, 2)
{
    shelf_write_scaler("scaler", 2);
    Faults *faults =
        start_faulty_server(FORMAT("--models %s %s", shelf_path(""), device_flag(row)), false);
    model_store("m", "{'inputs': {'y': 0}, 'outputs': ['y']}");
    model_run("scaler", "{'inputs': {'x': [2]}}");
    shelf_write_scaler("scaler", 3);
    sweep(faults, MODELS, COUNT_OF(MODELS));
}

TEST(no_failed_allocation_gives_a_batch_a_wrong_reply)
{
    enum { STEADY = 32, CROWD = 5 };
    Faults *faults = start_faulty_server("", true);
    for (int i = 0; i < STEADY; i++)
        expect_service();
    for (int round = 0; round < 12; round++) {
        int heavy = occupy_worker(), fds[CROWD];
        for (int i = 0; i < CROWD; i++)
            fds[i] = send_queued(negation_of(FORMAT("%d", round + i)));
        faults->new_allocations_fail = true;
        close(heavy);
        for (int i = 0; i < CROWD; i++) {
            Response response = finish_request(fds[i]);
            if (response.status != 503)
                expect_member(response, "outputs/y", FORMAT("%d", -round - i));
        }
        faults->new_allocations_fail = false;
    }
    ck_assert_int_gt(faults->injected, 12);
}
