/* What comparing ONNX ops with ONNX Runtime in tests/onnx cannot show: higher derivatives, limits,
 * errors and random numbers. */
#include "tests/server/onnx_file.h"
#include "tests/support/test.h"

/* Each gives y = x^4, and takes another way through the lowering. */
static const char *const FOURTH_POWERS[] = {
    "integer n 3; Loop y n - x; body from i go s | Mul t s x | to go t",
    "weight end = 10; Loop y - - x; body from i go s | Mul t s x | Less on t end | to on t",
    "weight end = 10; Loop last,all - - x; body from i go s | Mul t s x | Less on t end | to on t "
    "t;"
    "integer back -1; Gather y all back",
    "integer n 2; Loop all n - x; body from i go s | Concat t s s axis=0 | to go t; ReduceProd y "
    "all",
    "integer n 3; integer back -1; SequenceConstruct first x; Loop all n - first;"
    "body from i go s | SequenceAt u s i | Mul v u x | SequenceInsert t s v | to go t;"
    "SequenceAt y all back",
    "Concat rows x x x axis=0; Scan y x rows num_scan_inputs=1; body from s r | Mul t s r | to t",
};

static void expect_powers(const char *model)
{
    Response reply =
        model_run(model, "{'inputs': {'x': [2]}, 'outputs': ['y', 'a', 'b'], 'nodes': ["
                         "{'name': 'a', 'op': 'Grad', 'inputs': {'of': 'y', 'wrt': 'x'}},"
                         "{'name': 'b', 'op': 'Grad', 'inputs': {'of': 'a', 'wrt': 'x'}}]}");
    expect_json(reply, "outputs/y/data", "[16]");
    expect_json(reply, "outputs/a/data", "[32]");
    expect_json(reply, "outputs/b/data", "[48]");
}

TEST(loops_of_every_kind_have_second_derivatives_also_in_a_stored_copy)
{
    for (int i = 0; i < COUNT_OF(FOURTH_POWERS); i++)
        onnx_write(FORMAT("m%d.onnx", i), FORMAT("input x 1; %s; output y", FOURTH_POWERS[i]));
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(FOURTH_POWERS); i++)
        expect_powers(FORMAT("m%d", i));
    model_store("copy", "{'base': 'm0'}");
    expect_powers("copy");
}

TEST(steps_are_bounded_by_their_own_limit_and_not_by_that_of_nodes)
{
    onnx_write("count.onnx", "input x 1; integer n 5000; Loop y n - x;"
                             "body from i go s | Add t s x | to go t; output y");
    onnx_write("until.onnx", "input x 1; weight end = 5000; Loop y - - x;"
                             "body from i go s | Add t s x | Less on t end | to on t; output y");
    shelf_serve("--max-nodes 500 --max-steps 5000");
    expect_json(model_run("count", "{'inputs': {'x': [1]}}"), "outputs/y/data", "[5001]");
    expect_refusal(model_post("count", "{'inputs': {'x': [1], 'n': 5001}}"), 413, "limit_exceeded",
                   NULL, "--max-steps");
    expect_json(model_run("until", "{'inputs': {'x': [1]}}"), "outputs/y/data", "[5000]");
    expect_refusal(model_post("until", "{'inputs': {'x': [0]}}"), 400, "invalid_value", NULL,
                   "--max-steps");
}

TEST(an_index_is_checked_in_every_step)
{
    onnx_write("m.onnx",
               "input x -1; integer n 3; integer last 2; weight zero = 0; Loop y n - zero;"
               "body from i go s | Sub k last i | Gather r x k | Add t s r | to go t; output y");
    shelf_serve("");
    expect_json(model_run("m", "{'inputs': {'x': [1, 2, 4]}}"), "outputs/y/data", "[7]");
    expect_refusal(model_post("m", "{'inputs': {'x': [1, 2]}}"), 400, "invalid_value", NULL,
                   "Gather \"r\"");
}

TEST(bad_uses_are_refused_by_their_cause)
{
    static const char *const models[][2] = {
        {"Loop y n - x", "its body is missing"},
        {"Loop y n - x; body from i s | to s", "does not fit it"},
        {"Loop y n - x; body from i go s | to go t", "its body lacks output 1"},
        {"Loop y n - x; body from i go s | Neg t u | to go t", "which the model lacks"},
        {"Loop y n - x; body from i go s | Frobnicate t s | to go t", "the op Frobnicate"},
        {"Loop y - - x; body from i go s | to s s", "a condition must be one bool"},
        {"Scan y x num_scan_inputs=2; body from r | to r", "num_scan_inputs"},
        {"SequenceConstruct s x; Neg y s", "must be a tensor, not a sequence"},
        {"SequenceLength y x", "must be a sequence, not a tensor"},
        {"Optional o; OptionalGetElement y o", "the optional value is empty"},
        {"Optional o; SequenceLength y o", "not an empty optional value"},
    };
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(models); i++)
        expect_refusal(
            onnx_put("m", onnx_file(FORMAT("input x 1; integer n 3; %s; output y", models[i][0]))),
            400, "invalid_model", NULL, models[i][1]);
    expect_refusal(onnx_put("m", onnx_file("input x 1; BitCast y x to=6; output y")), 400,
                   "dtype_mismatch", NULL, "from float32 to int32 is not supported");
}

TEST(a_position_must_lie_in_its_sequence)
{
    onnx_write("m.onnx",
               "input x -1; integer n -2; SplitToSequence s x; SequenceAt y s n; output y");
    shelf_serve("");
    expect_json(model_run("m", "{'inputs': {'x': [5, 6]}}"), "outputs/y/data", "[5]");
    expect_refusal(model_post("m", "{'inputs': {'x': [5]}}"), 400, "shape_mismatch", NULL,
                   "position -2 does not exist in a sequence of 1");
}

TEST(a_request_cannot_read_a_sequence)
{
    onnx_write("m.onnx", "input x -1 2; SplitToSequence s x; SequenceLength y s; output y");
    shelf_serve("");
    expect_refusal(model_post("m", "{'inputs': {'x': [[1, 2]]}, 'outputs': ['s']}"), 400,
                   "invalid_request", "/outputs/0", "is a sequence");
    expect_refusal(model_post("m", "{'inputs': {'x': [[1, 2]]}, 'nodes': [{'name': 'z', "
                                   "'op': 'Neg', 'inputs': ['s']}]}"),
                   400, "invalid_request", "/nodes/0/inputs/0", "is a sequence");
}

TEST(a_singular_matrix_has_the_slopes_of_its_determinant)
{
    onnx_write("m.onnx", "input x 3 3; Det y x; output y");
    shelf_serve("");
    Response reply = model_run("m", "{'inputs': {'x': [[0, 1, 2], [0, 4, 8], [0, 3, 4]]}, "
                                    "'gradients': {'of': 'y', 'wrt': ['x']}}");
    expect_json(reply, "gradients/x/data", "[-8,0,0,2,0,0,0,0,0]");
}

TEST(random_ops_have_their_moments_and_differ_between_steps)
{
    onnx_write(
        "m.onnx",
        "input x 1; integer n 4000;"
        "Loop u,v,w n -; body from i go | RandomUniformLike a x low=2 high=6 seed=1"
        "| RandomNormalLike b x mean=3 scale=2 seed=2 | Bernoulli c x seed=3 | to go a b c;"
        "ReduceMean mu u; ReduceMean mv v; ReduceMean mw w; Mul vv v v; ReduceMean square vv;"
        "Concat y mu mv mw square axis=0; output y");
    shelf_serve("");
    static const double means[] = {4, 3, 0.25, 13}, errors[] = {0.02, 0.032, 0.007, 0.21};
    const cJSON *data = member(model_run("m", "{'inputs': {'x': [0.25]}}"), "outputs/y/data");
    for (int i = 0; i < COUNT_OF(means); i++)
        ck_assert_double_eq_tol(cJSON_GetArrayItem(data, i)->valuedouble, means[i], 4 * errors[i]);
}
