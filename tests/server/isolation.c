/* Buffers are used again, on the device and on the host, but never show what they held. */
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <unistd.h>

#define SECRET "31337"
#define NODE(inputs, node) "{'inputs': {" inputs "}, 'nodes': [{'name': 'y', " node "}]}"

/* Results of which the inputs fill only a part, or nothing. */
// clang-format off
static const struct {
    const char *body, *result;
} SPARSE[] = {
    {NODE("'x': [1]", "'op': 'Pad', 'inputs': ['x'], 'attrs': {'paddings': [[2, 4]]}"), "[0, 0, 1, 0, 0, 0, 0]"},
    {NODE("'i': [[2]], 'u': [1]", "'op': 'ScatterNd', 'inputs': ['i', 'u'], 'attrs': {'shape': [5]}"), "[0, 0, 1, 0, 0]"},
    {NODE("'x': [1, 1], 's': [-1, 1]", "'op': 'UnsortedSegmentSum', 'inputs': ['x', 's'], 'attrs': {'numSegments': 3}"), "[0, 1, 0]"},
    {NODE("'i': [7]", "'op': 'OneHot', 'inputs': ['i'], 'attrs': {'depth': 3, 'dtype': 'float32'}"), "[[0, 0, 0]]"},
    {NODE("'x': {'shape': [3, 0], 'data': []}", "'op': 'Sum', 'inputs': ['x'], 'attrs': {'axis': 1}"), "[0, 0, 0]"},
    {NODE("'a': {'shape': [2, 0], 'data': []}, 'b': {'shape': [0, 2], 'data': []}", "'op': 'MatMul', 'inputs': ['a', 'b']"), "[[0, 0], [0, 0]]"},
    {NODE("'x': [[[[1]]]], 'f': [[[[1]], [[1]], [[1]]]]", "'op': 'Conv2D', 'inputs': ['x', 'f'], 'attrs': {'pad': 'same', 'strides': 1}"), "[[[[1]]]]"},
    {NODE("'x': [1, 2, 3], 'z': 1", "'op': 'Grad', 'inputs': {'of': 'z', 'wrt': 'x'}"), "[0, 0, 0]"},
    {"{'inputs': {'y': 1, 'done': true}, 'outputs': ['y'], 'iterate': {'steps': 50, 'trace': ['y'], 'until': 'done'}}", "1"},
};
// clang-format on

/* Small enough for llvmpipe's light display, and large enough to cover what the others use. */
static void leave_secrets(int fd)
{
    Text list = {.scope = test_scope};
    for (int i = 0; i < 2000; i++)
        text_add(&list, i ? "," SECRET : SECRET);
    client_send_request(
        fd, RUN, "", FORMAT(NODE("'x': [%s]", "'op': 'Abs', 'inputs': ['x']"), text_string(&list)));
    ck_assert_ptr_nonnull(strstr(client_receive(fd).body, SECRET));
}

/* The second round is of known graphs, which take other paths. The last row overlaps its runs. */
TEST_EACH(no_reply_shows_the_data_of_the_request_before, 3)
{
    start_faulty_server(device_flag(row == 1), row == 2);
    int fd = client_connect();
    for (int i = 0; i < 2 * COUNT_OF(SPARSE); i++) {
        leave_secrets(fd);
        client_send_request(fd, RUN, "", SPARSE[i % COUNT_OF(SPARSE)].body);
        Response response = client_receive(fd);
        expect_member(response, "outputs/y", SPARSE[i % COUNT_OF(SPARSE)].result);
        EXPECT(!strstr(response.body, SECRET), "%s", response.body);
    }
    close(fd);
}

TEST(a_body_that_ends_early_is_not_continued_by_the_one_before)
{
    const char *whole = negation_of("[1, " SECRET "]");
    start_server("");
    int fd = client_connect();
    for (int length = 0; whole[length]; length++) {
        client_send_request(fd, RUN, "", whole);
        ck_assert_int_eq(client_receive(fd).status, 200);
        const char *part = FORMAT("%.*s", length, whole);
        client_send_request(fd, RUN, "", part);
        Response response = client_receive(fd);
        EXPECT(response.status == 400 && (strstr(part, SECRET) || !strstr(response.body, SECRET)),
               "%s gave %s", part, response.body);
    }
    close(fd);
}
