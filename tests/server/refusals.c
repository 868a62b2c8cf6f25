/* Bad input gets its cause and place, and the server carries on. */
#include "tests/server/client.h"
#include "tests/support/test.h"

#include <unistd.h>

#define WITH_X(rest) "{'inputs': {'x': [1, 2], 'm': [[1, 2, 3]]}, " rest "}"
#define NODE(rest) WITH_X("'nodes': [{'name': 'y', " rest "}]")
#define FILL(shape) NODE("'op': 'Fill', 'attrs': {'value': 1, 'shape': " shape "}")

// clang-format off
static const struct {
    const char *body;
    int status;
    const char *code, *path, *part;
} BAD_BODIES[] = {
    {"", 400, "invalid_json", "", "empty body"},
    {"[1]", 400, "invalid_json", "", "an object"},
    {"{'inputs': {},\n 'nodes': [}", 400, "invalid_json", "", "line 2, column 12"},
    {"{} {}", 400, "invalid_json", "", "column 4"},
    {"{}", 400, "invalid_request", "", "asks for nothing"},
    {"{'input': {}}", 400, "unknown_field", "/input", "did you mean \"inputs\""},
    {"{'inputs': [1]}", 400, "invalid_request", "/inputs", "object"},
    {"{'inputs': {'x': 1, 'x': 2}}", 400, "duplicate", "/inputs/x", "twice"},
    {"{'inputs': {'x': 1}, 'inputs': {'y': 2}}", 400, "duplicate", "/inputs", "twice"},
    {"{'inputs': {'a/b': [[1], [null]]}}", 400, "invalid_tensor", "/inputs/a~1b/1/0", "null"},
    {"{'inputs': {'x': {'shape': [3], 'data': [1]}}}", 400, "shape_mismatch", "/inputs/x/shape", "[3]"},
    {WITH_X("'outputs': ['x', 'z']"), 400, "unknown_name", "/outputs/1", "\"z\""},
    {WITH_X("'outputs': ['x:1']"), 400, "unknown_name", "/outputs/0", "no output 1"},
    {WITH_X("'outputs': ['x', 'x']"), 400, "duplicate", "/outputs/1", "twice"},
    {WITH_X("'outputs': [1]"), 400, "invalid_request", "/outputs/0", "string"},
    {WITH_X("'encoding': 'hex'"), 400, "unknown_field", "/encoding", "b64"},
    {WITH_X("'dryRun': 'yes'"), 400, "invalid_request", "/dryRun", "true or false"},
    {WITH_X("'nodes': {}"), 400, "invalid_request", "/nodes", "array"},
    {WITH_X("'nodes': [7]"), 400, "invalid_request", "/nodes/0", "object"},
    {WITH_X("'nodes': [{'op': 'Neg'}]"), 400, "invalid_request", "/nodes/0/name", "missing"},
    {WITH_X("'nodes': [{'name': 'x', 'op': 'Neg'}]"), 400, "duplicate", "/nodes/0/name", "\"x\""},
    {WITH_X("'gradients': {'of': 'x'}"), 400, "invalid_request", "/gradients", "wrt"},
    {WITH_X("'gradients': {'of': 'x', 'wrt': ['x', 'w']}"), 400, "unknown_name", "/gradients/wrt/1", "\"w\""},
    {WITH_X("'gradients': {'of': 'x', 'wrt': 'x', 'dy': 'm'}"), 400, "shape_mismatch", "/gradients/dy", "[1, 3]"},
    {NODE("'op': 'Sigmod', 'inputs': ['x']"), 400, "unknown_op", "/nodes/0/op", "did you mean \"Sigmoid\""},
    {NODE("'op': 'Neg', 'inputs': ['y']"), 400, "cycle", "/nodes/0/inputs/0", "\"y\""},
    {NODE("'op': 'Neg', 'inputs': {'x': 'xx'}"), 400, "unknown_name", "/nodes/0/inputs/x", "did you mean \"x\""},
    {NODE("'op': 'Neg', 'inputs': {'a': 'x'}"), 400, "unknown_field", "/nodes/0/inputs/a", "Neg"},
    {NODE("'op': 'Neg', 'inputs': ['x', 'x']"), 400, "invalid_request", "/nodes/0/inputs", "1 input"},
    {NODE("'op': 'Neg', 'inputs': [[1, [2]]]"), 400, "invalid_tensor", "/nodes/0/inputs/0/1", "literal"},
    {NODE("'op': 'Add', 'inputs': ['x']"), 400, "invalid_request", "/nodes/0", "\"b\""},
    {NODE("'op': 'Add', 'inputs': ['x', 'm']"), 400, "shape_mismatch", "/nodes/0", "[1, 3]"},
    {NODE("'op': 'MatMul', 'inputs': ['m', 'm']"), 400, "shape_mismatch", "/nodes/0/inputs/1", "[1, 3]"},
    {NODE("'op': 'LogicalNot', 'inputs': ['x']"), 400, "invalid_tensor", "/inputs/x/1", "bool cannot hold 2"},
    {NODE("'op': 'Sum', 'inputs': ['x'], 'attrs': {'axes': 0}"), 400, "unknown_field", "/nodes/0/attrs/axes", "did you mean \"axis\""},
    {NODE("'op': 'Sum', 'inputs': ['x'], 'attrs': {'axis': 0.5}"), 400, "invalid_attr", "/nodes/0/attrs/axis", "integer"},
    {NODE("'op': 'Sum', 'inputs': ['x'], 'attrs': {'axis': 1}"), 400, "invalid_attr", "/nodes/0/attrs/axis", "rank 1"},
    {NODE("'op': 'Cast', 'inputs': ['x']"), 400, "invalid_attr", "/nodes/0/attrs/dtype", "needs"},
    {NODE("'op': 'Cast', 'inputs': ['x'], 'attrs': {'dtype': 'half'}"), 400, "dtype_mismatch", "/nodes/0/attrs/dtype", "half"},
    {FILL("[65536, 65536]"), 413, "limit_exceeded", "/nodes/0/attrs/shape", "limit"},
    {FILL("[1000, 1000]"), 413, "limit_exceeded", "", "--max-memory"},
};
// clang-format on

TEST(each_bad_body_is_refused_and_the_connection_still_serves)
{
    start_server("--max-memory 1");
    int fd = client_connect();
    for (int i = 0; i < COUNT_OF(BAD_BODIES); i++) {
        client_send_request(fd, "POST /v1/run", "", BAD_BODIES[i].body);
        expect_refusal(client_receive(fd), BAD_BODIES[i].status, BAD_BODIES[i].code,
                       BAD_BODIES[i].path, BAD_BODIES[i].part);
        client_send_request(fd, "POST /v1/run", "", NODE("'op': 'Neg', 'inputs': ['x']"));
        expect_member(client_receive(fd), "outputs/y", "[-1, -2]");
    }
    close(fd);
}

TEST_EACH(a_flag_limits_the_work_of_a_request, 2)
{
    start_server(row ? "--max-flops 3" : "--max-nodes 3");
    expect_refusal(http("POST /v1/run", "", NODE("'op': 'Softmax', 'inputs': ['m']")), 413,
                   "limit_exceeded", NULL, row ? "operations" : "nodes");
}

TEST(a_wrong_path_or_method_is_told_the_right_one)
{
    start_server("");
    expect_refusal(http("POST /v1/runs", "", "{}"), 404, "not_found", "", "\"/v1/run\"");
    expect_refusal(http("GET /%ff%22", "", ""), 404, "not_found", "", "\xef\xbf\xbd\"");
    Response response = http("GET /v1/run", "", "");
    expect_refusal(response, 405, "method_not_allowed", "", "POST");
    ck_assert_ptr_nonnull(strstr(response.head, "Allow: POST"));
}
