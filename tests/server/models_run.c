/* :run on stored models. */
#include "tests/server/shelf.h"
#include "tests/support/test.h"

#include <unistd.h>

static void serve_linear(const char *arguments)
{
    shelf_serve(arguments);
    model_store("m", LINEAR);
}

TEST(a_run_adds_nodes_and_replaces_weights_and_inner_nodes_for_itself_alone)
{
    serve_linear("");
    Response response = model_run("m", "{'inputs': {'x': [[1, 2]], 'scale': [1, -1]}, 'nodes': ["
                                       "{'name': 'loss', 'op': 'Mul', 'inputs': ['y', 'scale']}],"
                                       "'gradients': {'of': 'loss', 'wrt': ['x', 'w', 'p']}}");
    ck_assert_int_eq(cJSON_GetArraySize(member(response, "outputs")), 1);
    expect_member(response, "outputs/y", "[[17, 30]]");
    expect_member(response, "gradients/x", "[[-1, -1]]");
    expect_member(response, "gradients/w", "[[1, -1], [2, -2]]");
    expect_member(response, "gradients/p", "[[1, -1]]");
    expect_member(model_run("m", "{'inputs': {'x': [[1, 1]], 'b': [0, 1]}}"), "outputs/y",
                  "[[4, 7]]");
    expect_member(model_run("m", "{'inputs': {'p': [[1, 2]]}}"), "outputs/y", "[[11, 22]]");
    expect_member(model_run("m", "{'outputs': 'b'}"), "outputs/b", "[10, 20]");
    expect_member(model_run("m", ONES), "outputs/y", "[[14, 26]]");
}

TEST(aliases_serve_as_names_and_replies_keep_their_spelling)
{
    shelf_write_scaler("m", 3);
    shelf_serve("");
    Response response = model_run("m", "{'inputs': {'in': [2]}, 'outputs': ['out', 'y'],"
                                       "'gradients': {'of': 'out', 'wrt': ['in']}}");
    expect_member(response, "outputs/out", "[6]");
    expect_member(response, "outputs/y", "[6]");
    expect_member(response, "gradients/in", "[3]");
    expect_refusal(model_post("m", "{'inputs': {'x': [1], 'in': [2]}}"), 400, "duplicate",
                   "/inputs/in", NULL);
}

TEST(inputs_take_the_declared_dtype)
{
    serve_linear("");
    expect_member(
        model_run("m", "{'inputs': {'x': {'dtype': 'uint8', 'shape': [1, 2], 'b64': '/wA='}}}"),
        "outputs/y", "[[265, 530]]");
    model_store("ints", "{'inputs': {'i': {'dtype': 'int32', 'shape': [-1]}}, 'outputs': 'i'}");
    expect_member(model_run("ints", "{'inputs': {'i': [16777217]}}"), "outputs/i", INT([16777217]));
    expect_refusal(model_post("ints", "{'inputs': {'i': [1.5]}}"), 400, "invalid_tensor",
                   "/inputs/i/0", NULL);
    expect_refusal(model_post("ints", "{'inputs': {'i': {'dtype': 'float32', 'data': [1]}}}"), 400,
                   "dtype_mismatch", "/inputs/i", "is int32");
}

TEST(a_run_that_does_not_fit_the_model_is_refused)
{
    // clang-format off
    static const char *const rows[][4] = {
        {"{}", "invalid_request", "/inputs", "needs the input \"x\""},
        {"{'inputs': {'x': [[1, 1]], 'bb': [0, 0]}}", "unknown_name", "/inputs/bb", "\"b\""},
        {"{'inputs': {'x': [1, 1]}}", "shape_mismatch", "/inputs/x", "[-1, 2]"},
        {"{'inputs': {'x': [[1, 1, 1]]}}", "shape_mismatch", "/inputs/x", "[1, 3]"},
        {"{'inputs': {'x': [[1, 1]], 'b': [0]}}", "shape_mismatch", "/inputs/b", "[2]"},
        {"{'inputs': {'x': {'shape': [1, 2]}}}", "invalid_tensor", "/inputs/x", NULL},
        {"{'inputs': {'p': 1}, 'nodes': [{'name': 'p', 'op': 'Neg', 'inputs': [1]}]}", "duplicate", "/nodes/0/name", NULL},
        {"{'outputs': ['z']}", "unknown_name", "/outputs/0", NULL},
    };
    // clang-format on
    serve_linear("");
    for (int i = 0; i < COUNT_OF(rows); i++)
        expect_refusal(model_post("m", rows[i][0]), 400, rows[i][1], rows[i][2], rows[i][3]);
    expect_refusal(model_post("mm", ONES), 404, "not_found", NULL, "did you mean \"m\"");
}

TEST(a_loop_carries_a_weight_and_leaves_the_model_alone)
{
    serve_linear("");
    for (int repeat = 0; repeat < 2; repeat++) {
        Response response =
            model_run("m", "{'inputs': {'x': [[1, 1]]}, 'nodes': ["
                           "{'name': 'slope', 'op': 'Grad', 'inputs': ['y', 'b']},"
                           "{'name': 'next', 'op': 'Sub', 'inputs': ['b', 'slope']}],"
                           "'iterate': {'steps': 3, 'carry': {'b': 'next'}, 'trace': ['b']}}");
        expect_member(response, "trace/b", "[[10, 20], [9, 19], [8, 18]]");
        expect_member(response, "outputs/y", "[[12, 24]]");
    }
    expect_member(model_run("m", "{'inputs': {'x': [[1, 1]], 'later': [0, 0]},"
                                 "'iterate': {'steps': 2, 'carry': {'b': 'later'}}}"),
                  "outputs/y", "[[4, 6]]");
    expect_member(model_run("m", ONES), "outputs/y", "[[14, 26]]");
}

/* A tensor of one value throughout. */
static const char *filled(Shape shape, float value)
{
    Tensor tensor = tensor_zeros(DT_FLOAT32, shape);
    for (size_t i = 0; i < tensor_words(&tensor); i++)
        tensor.data[i].f = value;
    return tensor_json(&tensor, true);
}

enum { CLIENTS = 4 };

/* Sends one request on each of several connections, so that they are served at once. */
static void send_together(int fds[CLIENTS], const char *body)
{
    for (int i = 0; i < CLIENTS; i++) {
        fds[i] = client_connect();
        client_send_request(fds[i], "POST /v1/models/m:run", "", body);
    }
}

static Response receive_success(int fd)
{
    Response response = client_receive(fd);
    close(fd);
    ck_assert_msg(response.status == 200, "got %d: %s", response.status, response.body);
    return response;
}

static int uploaded(void)
{
    return member_int(get("/v1/devices"), "devices/0/weightBytesUploaded");
}

TEST(weights_are_uploaded_once_for_all_workers_and_batch_sizes)
{
    enum { SIDE = 64 };
    static const int batches[] = {1, 3, 16, 1};
    shelf_serve("--workers 3");
    model_store("m", FORMAT("{'inputs': {'x': {'shape': [-1, %d]}, 'w': %s}, 'nodes': ["
                            "{'name': 'y', 'op': 'MatMul', 'inputs': ['x', 'w']}]}",
                            SIDE, filled(SHAPE(SIDE, SIDE), 0.5F)));
    for (int i = 0, fds[CLIENTS]; i < COUNT_OF(batches); i++) {
        send_together(fds, FORMAT("{'inputs': {'x': %s}}", filled(SHAPE(batches[i], SIDE), 1)));
        for (int k = 0; k < CLIENTS; k++)
            expect_member(receive_success(fds[k]), "outputs/y",
                          filled(SHAPE(batches[i], SIDE), SIDE * 0.5F));
        ck_assert_int_eq(uploaded(), sizeof(float) * SIDE * SIDE);
    }
}

/* Generation g gives x * g + 1000 * g, so a mixture of two gives no multiple of 1001. */
static const char *generation(int g)
{
    return FORMAT("{'inputs': {'x': {'shape': []}, 'w': %s, 'b': %s}, 'nodes': ["
                  "{'name': 'p', 'op': 'Mul', 'inputs': ['x', 'w']},"
                  "{'name': 'y', 'op': 'Add', 'inputs': ['p', 'b']}]}",
                  filled(SHAPE(512), (float)g), filled(SHAPE(512), (float)(1000 * g)));
}

TEST(while_a_model_is_replaced_every_answer_is_wholly_old_or_new)
{
    shelf_serve("--workers 2");
    model_store("m", generation(1));
    for (int g = 2; g < 30; g++) {
        int writer = client_connect(), before[CLIENTS], during[CLIENTS];
        send_together(before, "{'inputs': {'x': 1}}");
        client_send_request(writer, "PUT /v1/models/m", "", generation(g));
        send_together(during, "{'inputs': {'x': 1}}");
        for (int i = 0; i < 2 * CLIENTS; i++) {
            Response response = receive_success(i < CLIENTS ? before[i] : during[i - CLIENTS]);
            int seen = member_int(response, "outputs/y/data/0") == 1001 * g ? g : g - 1;
            expect_member(response, "outputs/y", filled(SHAPE(512), (float)(1001 * seen)));
        }
        receive_success(writer);
        ck_assert_int_eq(member_int(model_run("m", "{'inputs': {'x': 1}}"), "outputs/y/data/0"),
                         1001 * g);
    }
}

static double flops_of_gradient(const char *wrt)
{
    Response response = model_run(
        "m", FORMAT("{'inputs': {'x': %s}, 'dryRun': true%s}", filled(SHAPE(1, 16, 16, 32), 1),
                    wrt ? FORMAT(", 'gradients': {'of': 'c3', 'wrt': [%s]}", wrt) : ""));
    return member(response, "plan/flops")->valuedouble;
}

#define LAYER(n, x)                                                                                \
    "{'name': 'c" #n "', 'op': 'FusedConv2D', 'inputs': ['" x "', 'f" #n "'],"                     \
    "'attrs': {'strides': 1, 'pad': 'same', 'activation': 'relu'}}"

/* The three convolutions cost the same, and so does each one's gradient by its input or filter. */
TEST(a_gradient_costs_only_the_convolutions_on_its_way)
{
    static const struct {
        const char *wrt;
        int convolutions;
    } rows[] = {{"'c2'", 4}, {"'c1'", 5}, {"'x'", 6}, {"'f3'", 4}, {"'x', 'f1', 'f2', 'f3'", 9}};
    const char *filter = filled(SHAPE(3, 3, 32, 32), 1);
    shelf_serve("");
    model_store("m", FORMAT("{'inputs': {'x': {'shape': [-1, 16, 16, 32]}, 'f1': %s, 'f2': %s,"
                            "'f3': %s}, 'nodes': [" LAYER(1, "x") "," LAYER(2, "c1") "," LAYER(
                                3, "c2") "]}",
                            filter, filter, filter));
    double one = flops_of_gradient(NULL) / 3;
    for (int i = 0; i < COUNT_OF(rows); i++) {
        double count = flops_of_gradient(rows[i].wrt) / one;
        EXPECT(count > rows[i].convolutions - 0.4 && count < rows[i].convolutions + 0.4,
               "the gradient by %s costs %.2f convolutions, not %d", rows[i].wrt, count,
               rows[i].convolutions);
    }
}
