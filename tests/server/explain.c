/* :explain, on models whose attributions are known in closed form. tests/onnx/against_captum.py
 * has published models. */
#include "tests/server/onnx_file.h"
#include "tests/support/test.h"

#include <math.h>

#define NODE(name, op, inputs) "{'name': '" #name "', 'op': '" #op "', 'inputs': [" inputs "]}"
#define WITH(name, op, inputs, attrs)                                                              \
    "{'name': '" #name "', 'op': '" #op "', 'inputs': [" inputs "], 'attrs': {" attrs "}}"

/* The logits are x^2 w. So from 0, integrated gradients are x^2 w, and the gradient is 2 x w. */
// clang-format off
#define SQUARES                                                                                    \
    "{'inputs': {'x': {'shape': [-1, 2]}, 'w': [[1, -2, 0], [3, 4, 0]]},"                          \
    "'labels': ['cat, Felis catus', 'dog', '7'], 'nodes': ["                                       \
    NODE(squares, Square, "'x'") "," NODE(logits, MatMul, "'squares', 'w'") ","                    \
    NODE(p, Softmax, "'logits'") "]}"
/* The score is the sum of the squares of the tokens' vectors, where the mask is set. */
#define TEXT(dtype)                                                                                \
    "{'inputs': {'ids': {'dtype': '" dtype "', 'shape': [-1, -1]},"                                \
    "'mask': {'dtype': 'int64', 'shape': [-1, -1]}, 'table': [[1, 0], [1, 2], [-3, 1]]}, 'nodes': [" \
    WITH(tokens, Cast, "'ids'", "'dtype': 'int32'") "," NODE(vectors, Gather, "'table', 'tokens'") "," \
    NODE(squares, Square, "'vectors'") "," WITH(lengths, Sum, "'squares'", "'axis': 2") ","        \
    NODE(kept, Mul, "'lengths', 'mask'") "," WITH(score, Sum, "'kept'", "'axis': 1") "]}"
// clang-format on
#define TWO "'inputs': {'x': [[2, 1], [1, 2]]}"
#define WORDS "'inputs': {'ids': [[1, 2, 2]], 'mask': [[1, 1, 0]]}"

static const char *const WAYS[] = {"--device cpu", "--device gl", "--device cpu --compile never"};

static Response ask(const char *fields)
{
    return http("POST /v1/models/m:explain", "", FORMAT("{%s}", fields));
}

static Response explain(const char *fields)
{
    Response response = ask(fields);
    ck_assert_msg(response.status == 200, "%s", response.body);
    return response;
}

static Tensor tensor_at_path(Response response, const char *path)
{
    Text json = {test_scope};
    json_print(&json, member(response, path));
    return tensor_from(text_string(&json));
}

static void expect_near(Response response, const char *path, const char *tensor)
{
    Tensor wanted = tensor_from(tensor);
    expect_tensor(path, tensor_at_path(response, path), wanted, relative_to_largest(&wanted, 1e-5));
}

static void serve(const char *arguments, const char *model)
{
    shelf_serve(arguments);
    model_store("m", model);
}

TEST_EACH(each_method_explains_the_top_class_before_the_softmax, COUNT_OF(WAYS))
{
    serve(WAYS[row], SQUARES);
    Response response = explain(TWO);
    expect_near(response, "attributions/x", "[[4, 3], [-2, 16]]");
    expect_json(response, "target", "[0,1]");
    expect_json(response, "label", "['cat, Felis catus','dog']");
    expect_near(response, "score", "[7, 14]");
    expect_json(response, "of", "'logits'");
    expect_json(response, "method", "'integrated_gradients'");
    expect_json(response, "steps", "16");
    ck_assert_double_lt(member(response, "gap/1")->valuedouble, 1e-5);
    expect_near(explain(TWO ", 'method': 'saliency'"), "attributions/x", "[[4, 6], [4, 16]]");
    expect_near(explain(TWO ", 'method': 'input_x_gradient'"), "attributions/x",
                "[[8, 6], [-4, 32]]");
    expect_near(explain(TWO ", 'method': 'smoothgrad', 'noise': 0"), "attributions/x",
                "[[4, 6], [4, 16]]");
}

TEST(targets_are_indices_or_labels_for_all_examples_or_for_each)
{
    serve("--compile never", SQUARES);
    expect_near(explain(TWO ", 'target': 1"), "attributions/x", "[[-8, 4], [-2, 16]]");
    expect_json(explain(TWO ", 'target': ['dog', 0]"), "target", "[1,0]");
    expect_json(explain(TWO ", 'target': 'felis CATUS'"), "target", "[0,0]");
    expect_json(explain(TWO ", 'target': '7'"), "target", "[2,2]");
    expect_json(http("POST /v1/models/m:explain?target=%227%22", "", "{" TWO "}"), "target",
                "[2,2]");
    expect_json(http("POST /v1/models/m:explain?target=2,1", "", "{" TWO "}"), "target", "[2,1]");
    expect_json(explain(TWO ", 'of': 'squares'"), "label", "[null,null]");
}

TEST(a_baseline_is_a_tensor_or_what_broadcasts_to_one)
{
    serve("--compile never", SQUARES);
    const char *const ones[] = {"{'x': [[1, 1], [1, 1]]}", "{'x': [1, 1]}", "{'x': 1}", "1"};
    for (int i = 0; i < COUNT_OF(ones); i++)
        expect_near(explain(FORMAT(TWO ", 'baseline': %s", ones[i])), "attributions/x",
                    "[[3, 0], [0, 12]]");
    Response still = explain(TWO ", 'baseline': {'x': [[2, 1], [1, 2]]}");
    expect_json(still, "gap", "[0,0]");
    expect_json(still, "steps", "16");
}

TEST(an_inner_tensor_starts_from_what_the_inputs_baseline_makes_it)
{
    serve("--compile never", SQUARES);
    expect_near(explain(TWO ", 'wrt': 'squares', 'baseline': {'x': 2}"), "attributions/squares",
                "[[0, -9], [6, 0]]");
    expect_near(explain(TWO ", 'wrt': 'squares', 'baseline': 2"), "attributions/squares",
                "[[2, -3], [2, 8]]");
    expect_near(explain("'inputs': {'x': [[2, 1]]}, 'wrt': 'w'"), "attributions/w",
                "[[4, 0, 0], [3, 0, 0]]");
}

TEST(added_nodes_may_be_the_scores_and_other_tensors_come_back_too)
{
    serve("--compile never", SQUARES);
    Response response = explain(TWO ", 'of': 'total', 'outputs': 'squares', 'nodes': [" WITH(
        total, Sum, "'logits'", "'axis': 1") "]");
    expect_near(response, "attributions/x", "[[-4, 7], [-1, 28]]");
    expect_near(response, "outputs/squares", "[[4, 1], [1, 4]]");
}

TEST(instances_get_predictions_and_explanations)
{
    serve("--compile never", SQUARES);
    Response response = explain("'instances': [[0, 0], [1, 2]], 'method': 'saliency'");
    expect_near(response, "predictions/0", "[0.333333, 0.333333, 0.333333]");
    expect_near(response, "explanations", "[[0, 0], [4, 16]]");
    model_store("m",
                "{'inputs': {'a': {'shape': [-1, 1]}, 'b': {'shape': [-1, 1]}}, 'nodes': [" NODE(
                    y, Mul, "'a', 'b'") "]}");
    expect_json(explain("'instances': [{'a': [2], 'b': [3]}], 'method': 'saliency'"),
                "explanations", "[{'a':[3],'b':[2]}]");
}

TEST_EACH(a_token_gets_the_sum_over_its_vector, COUNT_OF(WAYS))
{
    serve(WAYS[row], TEXT("int64"));
    Response response = explain(WORDS);
    expect_near(response, "attributions/ids", "[[4, 9, 0]]");
    ck_assert_int_eq(cJSON_GetArraySize(member(response, "attributions")), 1);
    expect_json(response, "embeddings", "{'ids':'vectors'}");
    expect_near(explain(WORDS ", 'baseline': {'ids': 1}"), "attributions/ids", "[[0, 5, 0]]");
    expect_near(explain(WORDS ", 'method': 'saliency'"), "attributions/ids", "[[6, 8, 0]]");
    expect_refusal(ask(WORDS ", 'baseline': {'ids': 3}"), 400, "invalid_value", "/baseline",
                   "from 0 to 2");
    expect_refusal(ask("'inputs': {'ids': [[3]], 'mask': [[1]]}"), 400, "invalid_value", NULL,
                   NULL);
    expect_refusal(ask(WORDS ", 'baseline': {'mask': 0}"), 400, "invalid_request", "/baseline/mask",
                   "is not explained");
}

TEST(tokens_may_be_floats_and_may_be_rearranged_on_their_way)
{
    serve("--compile never", TEXT("float32"));
    expect_near(explain(WORDS), "attributions/ids", "[[4, 9, 0]]");
    /* The first column is a number, and the second a category. */
    // clang-format off
    model_store("m", "{'inputs': {'x': {'shape': [-1, 2]}, 'table': [[1], [5], [7]]}, 'nodes': ["
        WITH(columns, SplitV, "'x'", "'numOrSizeSplits': 2, 'axis': 1") ","
        WITH(kind, Cast, "'columns:1'", "'dtype': 'int32'") "," NODE(vector, Gather, "'table', 'kind'") ","
        WITH(effect, Sum, "'vector'", "'axis': 2") "," NODE(y, Add, "'columns', 'effect'") "]}");
    // clang-format on
    expect_near(explain("'inputs': {'x': [[0.5, 2], [3, 1]]}"), "attributions/x",
                "[[0.5, 6], [3, 4]]");
}

TEST(integers_that_pick_no_vectors_count_as_the_floats_they_become)
{
    serve("--compile never", "{'inputs': {'x': {'dtype': 'uint8', 'shape': [-1, 2]}, 'w': [[0.5], "
                             "[2]]}, 'nodes': [" NODE(y, MatMul, "'x', 'w'") "]}");
    expect_near(explain("'inputs': {'x': [[200, 3]]}"), "attributions/x", "[[100, 6]]");
}

TEST(scores_inside_a_fused_node_are_found_too)
{
    serve("--compile never",
          "{'inputs': {'x': {'shape': [-1, 2]}, 'w': [[3], [-1]]}, 'nodes': [" WITH(
              p, _FusedMatMul, "'x', 'w'", "'activation': 'sigmoid'") "]}");
    Response response = explain("'inputs': {'x': [[1, 2]]}");
    expect_near(response, "attributions/x", "[[3, -2]]");
    expect_json(response, "of", "'p'");
    expect_json(response, "before", "'Sigmoid'");
    expect_near(explain("'inputs': {'x': [[1, 3]]}, 'of': 'p'"), "score", "[0.5]");
}

TEST(a_model_needs_no_batch_axis_and_keeps_its_precision)
{
    serve("--compile never",
          "{'inputs': {'x': {'dtype': 'float64', 'shape': [2]}}, 'nodes': [" NODE(y, Exp,
                                                                                  "'x'") "]}");
    Response response = explain("'inputs': {'x': [0.5, 1]}");
    expect_json(response, "target", "[1]");
    ck_assert_double_eq_tol(member(response, "attributions/x/data/1")->valuedouble, M_E - 1, 1e-14);
    model_store("m", "{'inputs': {'x': {'dtype': 'float16', 'shape': [-1]}}, 'nodes': [" NODE(
                         y, Square, "'x'") "]}");
    response = explain("'inputs': {'x': [3, 2]}, 'steps': 4096");
    expect_json(response, "target", "[0,0]");
    ck_assert_double_eq_tol(member(response, "attributions/x/data/0")->valuedouble, 9, 1e-3);
}

TEST_EACH(the_path_passes_through_a_models_own_loop, COUNT_OF(WAYS))
{
    serve(WAYS[row],
          "{'inputs': {'x': {'shape': [-1, 1]}}, 'nodes': [{'name': 'power', 'op': 'Loop',"
          "'attrs': {'steps': 3, 'carry': {'u': {'start': 'x', 'next': 'v'}},"
          "'body': [" NODE(v, Mul, "'u', 'x'") "]}}]}");
    expect_near(explain("'inputs': {'x': [[2], [-1]]}, 'steps': 3"), "attributions/x",
                "[[16], [1]]");
}

/* n points integrate a polynomial of degree 2 n - 1 exactly, and no higher one. */
TEST(the_points_are_those_of_gauss_and_legendre)
{
    serve("--compile never",
          "{'inputs': {'x': {'dtype': 'float64', 'shape': [1]},"
          "'n': {'dtype': 'float64', 'shape': []}}, 'nodes': [" NODE(y, Pow, "'x', 'n'") "]}");
    for (int steps = 1; steps <= 5; steps++) {
        for (int beyond = 0; beyond <= 1; beyond++) {
            Response response =
                explain(FORMAT("'inputs': {'x': [1], 'n': %d}, 'wrt': 'x', 'steps': %d",
                               2 * steps + beyond, steps));
            double gap = member(response, "gap/0")->valuedouble;
            EXPECT(beyond ? gap > 1e-6 : gap < 1e-14, "%d steps leave %g", steps, gap);
        }
    }
}

/* The sum of sin(k x) over a row. A faster wave needs more steps. */
// clang-format off
#define WAVES                                                                                      \
    "{'inputs': {'x': {'shape': [-1, -1]}}, 'nodes': ["                                            \
    NODE(waves, Sin, "'x'") "," WITH(y, Sum, "'waves'", "'axis': 1") "]}"
// clang-format on

TEST_EACH(the_steps_double_until_the_gap_is_small, COUNT_OF(WAYS))
{
    serve(WAYS[row], WAVES);
    Response response = explain("'inputs': {'x': [[1], [200]]}");
    expect_json(response, "steps", "64");
    ck_assert_double_lt(member(response, "gap/1")->valuedouble, 0.01);
    response = explain("'inputs': {'x': [[1], [200]]}, 'steps': 32");
    ck_assert_double_gt(member(response, "gap/1")->valuedouble, 0.01);
    response = explain("'inputs': {'x': [[1], [9000]]}");
    expect_json(response, "steps", "512");
    ck_assert_double_gt(member(response, "gap/1")->valuedouble, 0.01);
}

TEST(the_steps_stop_doubling_at_the_limit_on_work)
{
    serve("--compile never --max-flops 20000", WAVES);
    Response response = explain("'inputs': {'x': [[1], [9000]]}");
    ck_assert_int_lt(member_int(response, "steps"), 512);
    expect_refusal(ask("'inputs': {'x': [[1], [9000]]}, 'steps': 512"), 413, "limit_exceeded", NULL,
                   "--max-flops");
}

/* An outer product makes each step large enough for the path to take several slices. The score is
 * then (x . x) (r . r), and the first product is affine in x. */
TEST_EACH(any_number_of_steps_is_cut_into_slices, 2)
{
    // clang-format off
    serve(row ? "--device gl" : "--compile never",
          "{'inputs': {'x': {'shape': [1, 32]}}, 'nodes': ["
          WITH(ones, Fill, "", "'shape': [32, 32], 'value': 0.03125") ","
          NODE(mixed, MatMul, "'x', 'ones'") "," WITH(row, Fill, "", "'shape': [1, 32768], 'value': 0.0625") ","
          WITH(outer, MatMul, "'mixed', 'row'", "'transposeA': true") ","
          NODE(squares, Square, "'outer'") "," NODE(y, Mean, "'squares'") "]}");
    // clang-format on
    const int counts[] = {7, 17, 35};
    for (int i = row ? 2 : 0; i < COUNT_OF(counts); i++) {
        Response response = explain(
            FORMAT("'inputs': {'x': [[%s]]}, 'steps': %d",
                   "1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3,1,3", counts[i]));
        ck_assert_double_eq_tol(member(response, "attributions/x/data/1")->valuedouble,
                                3.0 / 64 * 4 / 256, 1e-8);
        ck_assert_double_lt(member(response, "gap/0")->valuedouble, 1e-5);
    }
}

/* The gradient of x^2 / 2 at 0 + noise is the noise, whose mean magnitude is sqrt(2 / pi) of its
 * deviation. */
TEST_EACH(smoothgrad_draws_normal_noise_which_a_seed_repeats, COUNT_OF(WAYS))
{
    serve(WAYS[row], SQUARES);
    const char *fields = "'inputs': {'x': [[0, 0]]}, 'method': 'smoothgrad', 'steps': 4096";
    Response seeded = explain(FORMAT("%s, 'noise': 0.5, 'seed': 1", fields));
    ck_assert_double_eq_tol(member(seeded, "attributions/x/data/0")->valuedouble, sqrt(M_2_PI),
                            0.04);
    ck_assert_str_eq(seeded.body, explain(FORMAT("%s, 'noise': 0.5, 'seed': 1", fields)).body);
    ck_assert_str_ne(explain(fields).body, explain(fields).body);
}

TEST(a_slope_that_plays_no_part_spoils_nothing)
{
    // clang-format off
    serve("--compile never", "{'inputs': {'x': {'shape': [-1, 2]}}, 'nodes': ["
          NODE(roots, Sqrt, "'x'") "," WITH(y, Slice, "'roots'", "'begin': [0, 0], 'size': [-1, 1]") "]}");
    // clang-format on
    expect_near(explain("'inputs': {'x': [[4, -1]]}, 'baseline': [1, -2]"), "attributions/x",
                "[[1, 0]]");
}

TEST(a_path_is_refused_where_sizes_depend_on_it)
{
    // clang-format off
    serve("--compile never", "{'inputs': {'x': {'shape': [3]}}, 'nodes': ["
          NODE(kinds, Unique, "'x'") "," NODE(y, Sum, "'kinds'") "]}");
    // clang-format on
    expect_near(explain("'inputs': {'x': [1, 1, 2]}, 'method': 'saliency'"), "attributions/x",
                "[1, 0, 1]");
    expect_refusal(ask("'inputs': {'x': [1, 1, 2]}"), 400, "invalid_request", "/method",
                   "saliency");
}

static const struct {
    const char *fields, *code, *path, *part;
} REFUSALS[] = {
    {"'metod': 'saliency'", "unknown_field", "/metod", "did you mean \"method\""},
    {"'method': 'gradcam'", "unknown_field", "/method", "did you mean \"grad_cam\""},
    {"'method': 'grad_cam'", "invalid_request", "/layer", "set \"layer\""},
    {"'method': 'grad_cam', 'layer': 'squares'", "shape_mismatch", "/layer",
     "a height and a width"},
    {"'method': 'saliency', 'steps': 3", "invalid_request", "/steps", "saliency takes no"},
    {"'steps': 0", "invalid_request", "/steps", "at least 1"},
    {"'steps': 1.5", "invalid_request", "/steps", "whole"},
    {"'steps': 4097", "limit_exceeded", "/steps", "4096"},
    {"'steps': 1, 'steps': 2", "duplicate", "/steps", "twice"},
    {"'target': 3", "invalid_value", "/target", "below 3"},
    {"'target': -1", "invalid_request", "/target", "from 0"},
    {"'target': [0, 1, 2]", "shape_mismatch", "/target", "3 targets for 2 examples"},
    {"'target': [0, 'dug']", "unknown_name", "/target/1", "did you mean \"dog\""},
    {"'target': 'dog', 'of': 'squares'", "shape_mismatch", "/target", "3 labels"},
    {"'of': 'logit'", "unknown_name", "/of", "did you mean \"logits\""},
    {"'wrt': ['x', 'y']", "unknown_name", "/wrt/1", "\"y\""},
    {"'wrt': ['x', 'x']", "duplicate", "/wrt/1", "twice"},
    {"'wrt': []", "invalid_request", "/wrt", "must name"},
    {"'baseline': {'x': [1, 2, 3]}", "shape_mismatch", "/baseline/x", NULL},
    {"'baseline': {'x': [[[1]]]}", "shape_mismatch", "/baseline/x", "has shape [1, 1, 1]"},
    {"'baseline': {'z': 1}", "unknown_name", "/baseline/z", NULL},
    {"'baseline': {'x': 1, 'x': 2}", "duplicate", "/baseline/x", "twice"},
    {"'instances': [[1, 2]]", "invalid_request", "/instances", "not both"},
    {"'heatmap': 1", "invalid_request", "/heatmap", "true or false"},
    {"'gradients': {}", "unknown_field", "/gradients", NULL},
    {"'of': 'wide', 'nodes': [" WITH(wide, Fill, "", "'shape': [2, 2, 2], 'value': 1") "]",
     "shape_mismatch", "/of", "set \"of\""},
};

TEST(a_refusal_names_the_field_to_set)
{
    serve("--compile never", SQUARES);
    for (int i = 0; i < COUNT_OF(REFUSALS); i++)
        expect_refusal(ask(FORMAT(TWO ", %s", REFUSALS[i].fields)),
                       strcmp(REFUSALS[i].code, "limit_exceeded") ? 400 : 413, REFUSALS[i].code,
                       REFUSALS[i].path, REFUSALS[i].part);
    expect_refusal(ask(""), 400, "invalid_request", "/inputs", "needs the input");
    expect_refusal(ask("'inputs': {'x': " EMPTY(0, 2) "}"), 400, "shape_mismatch", "/of", NULL);
    expect_refusal(http("POST /v1/models/m:explain", "", "GIF89a"), 400, "invalid_json", NULL,
                   "a PNG or a JPEG");
}
