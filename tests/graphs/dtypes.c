/* Promotion, literals, the narrow dtypes, and where 64 bits run. The values are NumPy's. */
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#define X(dtype, ...) "'x': " TYPED(dtype, __VA_ARGS__)
#define AND(name, dtype, ...) ", '" #name "': " TYPED(dtype, __VA_ARGS__)
#define Y "'outputs': ['y']"
#define DOUBLES "'defaultFloat': 'float64', "
#define BY_X Y ", 'gradients': {'of': 'y', 'wrt': 'x'}"
#define CAST(dtype) FIRST(y, Cast, "'x'", "'dtype': '" #dtype "'")

// clang-format off
static const RequestRow ANY_DEVICE[] = {
    {"int8 wraps", X(int8, [127, -128]), FIRST(y, Add, "'x', [1, -1]"), Y, {TYPED(int8, [-128, 127])}},
    {"and so does its sum", X(int8, [100, 100, 100]), FIRST(y, Sum, "'x'"), Y, {TYPED(int8, 44)}},
    {"and its product", X(uint16, [[300, 2]]), FIRST(y, MatMul, "'x', [[300], [1]]"), Y, {TYPED(uint16, [[24466]])}},
    {"an index does not", X(int8, [0]), FIRST(long, Pad, "'x'", "'paddings': [[200, 0]], 'constantValue': -1") THEN(y, ArgMax, "'long'"), Y, {INT(200)}},
    {"a request's bytes are int32", X(uint8, [200]), FIRST(y, Add, "'x', 'x'"), Y, {INT([400])}},
    {"two signs meet in a wider integer", X(int8, [-1]) AND(z, uint16, [65535]), FIRST(y, Sub, "'x', 'z'"), Y, {INT([-65536])}},
    {"a float wraps to a narrow integer by way of int32", "'x': [300.7, -1.5]", CAST(int8), Y, {TYPED(int8, [44, -1])}},
    {"float16 rounds", "'x': [2049, 2051, 65520, 1e-7]", CAST(float16), Y, {TYPED(float16, [2048, 2052, Infinity, 1.1920929e-7])}},
    {"bfloat16 rounds", "'x': [257, 259]", CAST(bfloat16), Y, {TYPED(bfloat16, [256, 260])}},
    {"after each op", X(float16, [2048]), FIRST(a, Add, "'x', 1") THEN(y, Add, "'a', 1"), Y, {TYPED(float16, [2048])}},
    {"but not within one", X(float16, [2048, 1, 1]), FIRST(y, Sum, "'x'"), Y, {TYPED(float16, 2050)}},
    {"a gradient has the dtype of its wrt", X(float16, [3]), FIRST(y, Square, "'x'"), BY_X, {TYPED(float16, [9]), TYPED(float16, [6])}},
    {"the two halves meet in float32", X(float16, [2049]) AND(z, bfloat16, [1]), FIRST(y, Add, "'x', 'z'"), Y, {"[2049]"}},
    {"int64 that fits", X(int64, [2147483646, -2147483647]), FIRST(y, Add, "'x', [1, -1]"), Y, {TYPED(int64, [2147483647, -2147483648])}},
    {"int32 meets int64", X(int64, [5]) AND(z, int32, [-7]), FIRST(y, FloorDiv, "'z', 'x'"), Y, {TYPED(int64, [-2])}},
    {"int64 meets float32", X(int64, [5]), FIRST(y, Mul, "'x', 0.5"), Y, {"[2.5]"}},
    {"int64 indices", X(int64, [2, 0]), FIRST(y, Gather, "[5, 6, 7], 'x'"), Y, {"[7, 5]"}},
    {"int64 in a loop", X(int64, [1, -1]), FIRST(y, Mul, "'x', 2"), "'iterate': {'steps': 3, 'carry': {'x': 'y'}, 'trace': ['x']}",
     {TYPED(int64, [8, -8]), TYPED(int64, [[1, -1], [2, -2], [4, -4]])}, 3},
    {"constants are computed with all their bits", "'x': [1]",
     FIRST(a, Fill, "", "'shape': [2], 'value': 1e300, 'dtype': 'float64'") THEN(b, Div, "'a', [1e299, 1e300]") THEN(c, Cast, "'b'", "'dtype': 'float32'") THEN(y, Mul, "'x', 'c'"),
     Y, {"[10, 1]"}},
    {"bare numbers stay float32", "'x': [1e39]", FIRST(y, Neg, "'x'"), Y, .error = ERR_INVALID_TENSOR, "/inputs/x/0"},
    {"no integer holds both signs of 64 bits", X(uint64, [1]) AND(z, int8, [1]), FIRST(y, Add, "'x', 'z'"), Y, .error = ERR_DTYPE_MISMATCH},
    {"complex64 cannot hold float64", X(float64, [1]), FIRST(y, FFT, "'x'"), Y, .error = ERR_DTYPE_MISMATCH},
};

/* Each is refused by GLES. */
static const RequestRow BEYOND_32_BITS[] = {
    {"float64", X(float64, [0.1, 1e300]), FIRST(y, Mul, "'x', 3"), BY_X, {TYPED(float64, [0.30000000000000004, 3e300]), TYPED(float64, [3, 3])}},
    {"a literal keeps its digits", X(float64, [1]), FIRST(y, Add, "'x', 1e-12"), Y, {TYPED(float64, [1.000000000001])}},
    {"so does an attr", X(float64, [-1]), FIRST(y, LeakyRelu, "'x'", "'alpha': 0.1"), Y, {TYPED(float64, [-0.1])}},
    {"and a direction", X(float64, [1]), FIRST(y, Grad, "'x', 'x', [0.1]"), Y, {TYPED(float64, [0.1])}},
    {"the default float", "'x': [0.1, 1e300]", FIRST(y, Sqrt, "'x'"), DOUBLES Y, {TYPED(float64, [0.31622776601683794, 1e150])}},
    {"is that of new floats", "", FIRST(y, LinSpace, "", "'start': 0, 'stop': 1, 'num': 4"), DOUBLES Y, {TYPED(float64, [0, 0.3333333333333333, 0.6666666666666666, 1])}},
    {"and of integers that become floats", X(int32, [1]), FIRST(y, Exp, "'x'"), DOUBLES Y, {TYPED(float64, [2.718281828459045])}},
    {"float32 meets float64", "'x': [0.5]" AND(z, float64, [1e-12]), FIRST(y, Add, "'x', 'z'"), BY_X, {TYPED(float64, [0.500000000001]), "[1]"}},
    {"an input beyond int32", X(int64, [2147483648]), FIRST(y, Sub, "'x', 1"), Y, {TYPED(int64, [2147483647])}},
    {"a sum", X(int64, [2147483647]), FIRST(y, Add, "'x', 1"), Y, {TYPED(int64, [2147483648])}},
    {"a product that comes back", X(int64, [65536]), FIRST(a, Square, "'x'") THEN(y, FloorDiv, "'a', 'x'"), Y, {TYPED(int64, [65536])}},
    {"a reduction", X(int64, [2000000000, 2000000000]), FIRST(y, Sum, "'x'"), Y, {TYPED(int64, 4000000000)}},
    {"a running one", X(int64, [65536, 65536]), FIRST(y, Cumprod, "'x'"), Y, {TYPED(int64, [65536, 4294967296])}},
    {"a matrix product", X(int64, [[65536, 1]]), FIRST(y, MatMul, "'x', 'x'", "'transposeB': true"), Y, {TYPED(int64, [[4294967297]])}},
    {"a negation", X(int64, [-2147483648]), FIRST(y, Neg, "'x'"), Y, {TYPED(int64, [2147483648])}},
    {"a cast", "'x': [3e9, -1e30, NaN]", CAST(int64), Y, {TYPED(int64, [3000000000, -9223372036854775808, 0])}},
    {"an early step of a loop", X(int64, [65536]), FIRST(a, Square, "'x'") THEN(y, Mod, "'a', 7"), "'iterate': {'steps': 2, 'carry': {'x': 'y'}}", {TYPED(int64, [2])}, 2},
    {"a literal of 63 bits", X(int64, [1]), FIRST(y, Add, "'x', 9223372036854775805"), Y, {TYPED(int64, [9223372036854775806])}},
    {"an attr of 54", "", FIRST(y, Range, "", "'start': 9007199254740993, 'stop': 9007199254740995, 'dtype': 'int64'"), Y, {TYPED(int64, [9007199254740993, 9007199254740994])}},
    {"uint32 wraps", X(uint32, [0]), FIRST(y, Sub, "'x', 1"), Y, {TYPED(uint32, [4294967295])}},
    {"uint64 has no sign", X(uint64, [18446744073709551615, 2]), FIRST(y, TopK, "'x'"), Y, {TYPED(uint64, [18446744073709551615])}},
    {"sorting sees both halves", X(float64, [1, 1.0000000000000002, -3, 1]), FIRST(y, TopK, "'x'", "'k': 4"), "'outputs': ['y:1']", {INT([1, 0, 3, 2])}},
    {"and so does Unique", X(int64, [1, 4294967297, 1]), FIRST(y, Unique, "'x'"), Y, {TYPED(int64, [1, 4294967297])}},
    {"an index does not wrap", X(int64, [4294967296]), FIRST(y, Gather, "[5, 6], 'x'"), Y, .error = ERR_INVALID_VALUE},
};
// clang-format on

TEST_EACH(what_fits_in_32_bits_runs_on_both_devices, BOTH_DEVICES)
{
    use_engine(row);
    expect_requests(ANY_DEVICE, COUNT_OF(ANY_DEVICE));
}

TEST_EACH(the_cpu_runs_the_rest_also_beside_a_gpu, 2)
{
    Engine *engine = use_engine(row ? GPU_AND_CPU : NATIVE);
    expect_requests(BEYOND_32_BITS, COUNT_OF(BEYOND_32_BITS));
    DeviceStatus before, after;
    ck_assert(engine_device(engine, row, &before) && before.jobs >= 2 * COUNT_OF(BEYOND_32_BITS));
    run_request("{'inputs': {" X(int64, [7]) "}, 'nodes': [" FIRST(y, Neg, "'x'") "]}");
    ck_assert(engine_device(engine, row, &after));
    ck_assert_int_eq(after.jobs - before.jobs, !row);
}

TEST(gles_alone_refuses_the_rest)
{
    use_engine(DEFAULT_ENGINE);
    for (const RequestRow *r = BEYOND_32_BITS; r < BEYOND_32_BITS + COUNT_OF(BEYOND_32_BITS); r++) {
        try_request(FORMAT("{'inputs': {%s}, 'nodes': [%s], %s}", r->inputs, r->nodes, r->fields));
        expect_error(r->what, &test_scope->error, ERR_DTYPE_MISMATCH, NULL, "32 bits");
    }
}

/* Whole numbers make every order of summing exact, so each dtype must give the same. The sizes
 * reach tiles with a ragged edge, a stencil, rounds of sums and a scan in chunks. */
TEST_EACH(large_kernels_give_the_same_in_64_bits, 2)
{
    DType dtype = row ? DT_INT64 : DT_FLOAT64;
    const struct {
        const char *op, *attrs;
        Shape a, b;
    } jobs[] = {
        {"MatMul", NULL, SHAPE(37, 700), SHAPE(700, 53)},
        {"Sum", "'axis': 1", SHAPE(3, 9001)},
        {"Max", "'axis': 0", SHAPE(600, 19)},
        {"Cumsum", "'axis': 1", SHAPE(2, 1000)},
        {"TopK", "'k': 70", SHAPE(2, 300)},
        {"Conv2D", "'pad': 'same'", SHAPE(2, 9, 9, 5), SHAPE(3, 3, 5, 21)},
        {"DepthwiseConv2dNative", "'pad': 'same'", SHAPE(1, 9, 9, 12), SHAPE(3, 3, 12, 1)},
    };
    use_engine(NATIVE);
    for (int i = 0; i < COUNT_OF(jobs) - 2 * row; i++) {
        Draft draft = draft_create();
        for (int k = 0; k < 2; k++) {
            Tensor x = tensor_zeros(DT_INT32, k ? jobs[i].b : jobs[i].a);
            for (size_t n = 0; n < tensor_words(&x); n++)
                x.data[n].i = random_int(-9, 9);
            draft_input(&draft, k ? "b" : "a", x);
            draft_input(&draft, k ? "b64" : "a64", tensor_convert(test_scope, &x, dtype));
        }
        draft_node(&draft, "y", jobs[i].op, jobs[i].b.rank ? "'a', 'b'" : "'a'", jobs[i].attrs);
        draft_node(&draft, "y64", jobs[i].op, jobs[i].b.rank ? "'a64', 'b64'" : "'a64'",
                   jobs[i].attrs);
        const Result *y = run_request(draft_json(&draft, "'outputs': ['y', 'y64']"));
        expect_tensor(jobs[i].op, y[1].tensor, tensor_convert(test_scope, &y->tensor, dtype),
                      EXACTLY);
    }
}
