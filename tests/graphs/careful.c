/* Derivatives where an infinity, a NaN or an underflow lies in the way. The values are closed
 * forms. */
#include "engine/run/state.h"
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <math.h>

#define BY(wrt) "'outputs': [], 'gradients': {'of': 'y', 'wrt': '" #wrt "'}"
#define ROOT FIRST(root, Sqrt, "'x'")

// clang-format off
static const RequestRow ROWS[] = {
    {"a slice drops an infinite slope", "'x': [0, 4]", ROOT THEN(y, Slice, "'root'", "'begin': 1"), BY(x), {"[0, 0.25]"}},
    {"so does a gather", "'x': [-1, 4, 0]", ROOT THEN(y, Gather, "'root', [1, 1]"), BY(x), {"[0, 0.5, 0]"}},
    {"and a maximum", "'x': [0, 4]", ROOT THEN(y, Max, "'root'"), BY(x), {"[0, 0.25]"}},
    {"and a pool", "'x': [[[0], [4]]]", ROOT THEN(y, MaxPool, "'root'", "'filterSize': [1, 2], 'pad': 'valid'"), BY(x), {"[[[0], [0.25]]]"}},
    {"and a Relu", "'x': [0, 4]", FIRST(log, Log, "'x'") THEN(y, Relu, "'log'"), BY(x), {"[0, 0.25]"}},
    {"through a sum", "'x': [[0, 1], [4, 1]]", ROOT THEN(rows, Sum, "'root'", "'axis': 1") THEN(y, Select, "[false, true], 'rows', 0"), BY(x), {"[[0, 0], [0.25, 0.5]]"}},
    {"through a running product", "'x': [2, 3, NaN]", FIRST(all, Cumprod, "'x'") THEN(y, Slice, "'all'", "'begin': 0, 'size': 2"), BY(x), {"[4, 2, 0]"}},
    {"through a matrix product", "'x': [[1, 2], [NaN, Infinity]], 'w': [[1], [1]]",
     FIRST(rows, MatMul, "'x', 'w'") THEN(y, Select, "[[true], [false]], 'rows', 0"), BY(w), {"[[1], [2]]"}},
    {"where what counts keeps its infinities", "'x': [[Infinity, Infinity, -1, 0], [2, -Infinity, -Infinity, 0], [NaN, NaN, NaN, NaN]], 'w': [[1], [1], [1], [1]]",
     FIRST(rows, MatMul, "'x', 'w'") THEN(y, Slice, "'rows'", "'begin': 0, 'size': 2"), BY(w), {"[[Infinity], [NaN], [-Infinity], [0]]"}},
    {"an infinite weight reaches only its own pixels", "'x': [[[1], [1], [1]]], 'w': [[[[Infinity]], [[2]]]]",
     FIRST(y, Conv2D, "'x', 'w'", "'pad': 'valid'"), BY(x), {"[[[Infinity], [Infinity], [2]]]"}},
    {"to the second order", "'x': [0, 4]", ROOT THEN(kept, Slice, "'root'", "'begin': 1") THEN(y, Grad, "'kept', 'x'"), BY(x), {"[0, -0.03125]"}},
    {"forward", "'x': [0, 4]", FIRST(one, Slice, "'x'", "'begin': 1") THEN(padded, Pad, "'one'", "'paddings': [[1, 0]]") THEN(root, Sqrt, "'padded'") THEN(y, Jvp, "'root', 'x', 1"),
     "'outputs': ['y']", {"[0, 0.25]"}},
    {"in a loop", "'x': [0, 4]", ROOT THEN(kept, Slice, "'root'", "'begin': 1") THEN(g, Grad, "'kept', 'x'") THEN(y, Mul, "'g', 64"),
     "'iterate': {'steps': 2, 'carry': {'x': 'y'}}", {"[0, 8]"}, 2},
    {"a real singularity stays", "'x': [0, -1]", ROOT THEN(y, Mul, "'root', [0, 1]"), BY(x), {"[NaN, NaN]"}},
    {"a row of -Infinity in LogSumExp", "'x': [[1, 1], [-Infinity, -Infinity]]", FIRST(rows, LogSumExp, "'x'", "'axis': 1") THEN(y, LogSumExp, "'rows'"), BY(x), {"[[0.5, 0.5], [0, 0]]"}},
    {"a window of -Infinity that starts in padding", "'x': [[[-Infinity], [-Infinity]]]",
     FIRST(y, MaxPool, "'x'", "'filterSize': [1, 3], 'pad': 'same', 'strides': 1"), BY(x), {"[[[2], [0]]]"}},
    {"or in a Pad of its own", "'x': [[[-Infinity], [1]]]",
     FIRST(y, MaxPool, "'x'", "'filterSize': [1, 2], 'pad': [[0, 0], [0, 0], [1, 0], [0, 0]], 'strides': 1"), BY(x), {"[[[1], [1]]]"}},
    {"a quotient's slope underflows", "'x': [1e25]", FIRST(inverse, Div, "1, 'x'") THEN(y, Log, "'inverse'"), BY(x), {"[-1e-25]"}},
    {"a power's", "'x': [1e25, 1e-25]", FIRST(inverse, Pow, "'x', -1") THEN(y, Log, "'inverse'"), BY(x), {"[-1e-25, -1e25]"}},
    {"a root's", "'x': [1e30]", FIRST(inverse, Rsqrt, "'x'") THEN(y, Log, "'inverse'"), BY(x), {"[-5e-31]"}},
    {"a power's second derivative at extremes", "'x': [1e-25, 0, 0, 0, -2], 'b': [1e-20, 1, 2, 3, 3]",
     FIRST(power, Pow, "'x', 'b'") THEN(y, Grad, "'power', 'x'"), BY(x), {"[-1e30, 0, 2, 0, -12]"}},
    {"a constant has one bin", "'x': [0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3]", FIRST(bins, FFT, "'x'") THEN(y, ComplexAbs, "'bins'"), BY(x), {"[1, 1, 1, 1, 1, 1, 1]"}},
    {"a wave of four points has two", "'x': [1, 0, -1, 0]", FIRST(bins, FFT, "'x'") THEN(y, ComplexAbs, "'bins'"), BY(x), {"[2, 0, -2, 0]"}},
    {"a gradient that earlier steps add to", "'x': 1, 'a': 2", FIRST(y, Mul, "'x', 'a'"), BY(a) ", 'iterate': {'steps': 2, 'carry': {'x': 'y'}}", {"4"}, 2},
    {"by way of another carried value", "'x': 1, 'z': 1, 'a': 2", FIRST(next, Mul, "'z', 'a'") THEN(y, Mul, "'x', 'a'"),
     BY(a) ", 'iterate': {'steps': 3, 'carry': {'x': 'z', 'z': 'next'}}", {"4"}, 3},
    {"one that they do not", "'x': 1, 'a': 2", FIRST(next, Add, "'x', 1") THEN(y, Mul, "'x', 'a'"), BY(a) ", 'iterate': {'steps': 3, 'carry': {'x': 'next'}}", {"3"}, 3},
};
// clang-format on

TEST_EACH(what_plays_no_part_leaves_a_derivative_alone, BOTH_DEVICES)
{
    use_engine(row);
    expect_requests(ROWS, COUNT_OF(ROWS));
}

TEST(finite_derivatives_take_no_second_plan)
{
    Engine *engine = use_engine(NATIVE);
    const char *request = "{'inputs': {'x': [%d, 4], 'z': NaN}, 'nodes': [" ROOT THEN(
        y, Slice, "'root'",
        "'begin': 1") "], 'outputs': ['z'], 'gradients': {'of': 'y', 'wrt': 'x'}}";
    for (int i = 0; i < 4; i++) {
        run_request(FORMAT(request, i < 2));
        ck_assert_int_eq(engine_plans_compiled(engine), i < 2 ? 1 : 2);
    }
}

TEST(where_a_careful_plan_would_pass_a_limit_the_first_answer_stands)
{
    Engine *engine = use_engine(NATIVE);
    engine->config.max_flops = 1000; /* enough for the two products, and not for six more */
    Draft draft = draft_create();
    Tensor x = tensor_zeros(DT_FLOAT32, SHAPE(5, 5));
    x.data->f = NAN;
    draft_input(&draft, "x", x);
    draft_node(&draft, "y", "MatMul", "'x', 'x'", NULL);
    const Result *gradient = run_request(draft_json(&draft, BY(x)));
    ck_assert(isnan(gradient->tensor.data->f));
    ck_assert_int_eq(engine_plans_compiled(engine), 2);
    ck_assert_int_eq(device_status().jobs, 1);
}

TEST_EACH(a_long_product_of_factors_near_one_does_not_drift, BOTH_DEVICES)
{
    use_engine(row);
    static const int lengths[] = {257, 70001};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        Tensor x = tensor_zeros(DT_FLOAT32, SHAPE(2, lengths[i])),
               wanted = tensor_zeros(DT_FLOAT32, SHAPE(2));
        for (int line = 0; line < 2; line++) {
            double product = 1;
            for (int k = 0; k < lengths[i]; k++)
                product *= x.data[line * lengths[i] + k].f = (float)(1 + random_real(-2e-4, 2e-4));
            wanted.data[line].f = (float)product;
        }
        Draft draft = draft_create();
        draft_input(&draft, "x", x);
        draft_node(&draft, "y", "Prod", "'x'", "'axis': 1");
        expect_tensor("the product", run_request(draft_json(&draft, "'outputs': ['y']"))->tensor,
                      wanted, (Tolerance){4e-6});
    }
}
