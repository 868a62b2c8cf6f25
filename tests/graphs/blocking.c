/* Graphs whose tensors outgrow the caches are cut into slices, and keep their masks as bits. The
 * numbers are whole, so the results must equal those of an engine that does not. */
#include "server/api/request_read.h"
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { WIDE = 1024 };

/* The nodes turn "h" [batch, rows, WIDE] into "z", of the same shape. */
typedef struct {
    const char *what, *nodes;
    bool gains;
} Middle;

static const char *request_for(const Middle *middle, int batch, int rows)
{
    Draft draft = draft_create();
    draft_input(&draft, "x", random_whole_tensor(DT_FLOAT32, SHAPE(batch, rows, 2)));
    draft_input(&draft, "each", random_whole_tensor(DT_FLOAT32, SHAPE(batch, 1, 1)));
    draft_input(&draft, "up", random_whole_tensor(DT_FLOAT32, SHAPE(2, WIDE)));
    draft_input(&draft, "bias", random_whole_tensor(DT_FLOAT32, SHAPE(WIDE)));
    draft_input(&draft, "down", random_whole_tensor(DT_FLOAT32, SHAPE(WIDE, 3)));
    draft_node(&draft, "h", "MatMul", "'x', 'up'", NULL);
    text_add(&draft.nodes, middle->nodes);
    draft_node(&draft, "y", "MatMul", "'z', 'down'", NULL);
    return draft_json(&draft, "'outputs': ['y'], 'gradients': {'of': 'y', 'wrt': ['x']}");
}

static const Reply *run_like(const char *what, const char *request, const Reply *wanted)
{
    const Reply *got = try_request(request);
    ck_assert_msg(got, "%s: %s", what, test_scope->error.message);
    for (int i = 0; wanted && i < wanted->result_count; i++)
        expect_tensor(FORMAT("%s, %s (%s)", what, got->results[i].name, engine_label()),
                      got->results[i].tensor, wanted->results[i].tensor, EXACTLY);
    return got;
}

// clang-format off
static const Middle BATCHES[] = {
    {"a bias and an input for each example", THEN(b, Add, "'h', 'bias'") THEN(r, Relu, "'b'") THEN(z, Mul, "'r', 'each'"), true},
    {"sums and scans within an example", THEN(s, Sum, "'h'", "'axis': 1, 'keepDims': true") THEN(c, Cumsum, "'h'", "'axis': 1") THEN(z, Sub, "'c', 's'"), true},
    {"pieces of an example", THEN(p, Split, "'h'", "'numOrSizeSplits': 2, 'axis': 2") THEN(z, Concat, "'p:1', 'p:0'", "'axis': 2"), true},
    {"a gather within an example", THEN(z, MirrorPad, "'in'", "'paddings': [[0, 0], [1, 0], [0, 0]], 'mode': 'reflect'") THEN(in, Slice, "'h'", "'begin': [0, 1, 0], 'size': [-1, -1, -1]"), true},
    {"a sum over the batch", THEN(s, Sum, "'h'", "'axis': 0") THEN(z, Sub, "'h', 's'")},
    {"a scan along the batch", THEN(z, Cumsum, "'h'", "'axis': 0")},
    {"a reversed batch", THEN(z, Reverse, "'h'", "'dims': [0]")},
    {"a shifted batch", THEN(p, Pad, "'h'", "'paddings': [[1, 0], [0, 0], [0, 0]]") THEN(z, Slice, "'p'", "'begin': [0, 0, 0], 'size': [12, -1, -1]")},
    {"examples dealt out anew", THEN(t, Transpose, "'h'", "'perm': [1, 0, 2]") THEN(z, Reshape, "'t'", "'shape': [12, -1, 1024]"), true},
    {"each example's own number", THEN(n, Range, "", "'start': 0, 'stop': 12") THEN(c, Reshape, "'n'", "'shape': [12, 1, 1]") THEN(z, Mul, "'h', 'c'"), true},
};
// clang-format on

TEST_EACH(a_large_batch_runs_in_slices_only_if_its_examples_never_mix, COUNT_OF(BATCHES))
{
    const Middle *middle = &BATCHES[row];
    const char *request = request_for(middle, 12, 96);
    use_engine(UNFUSED);
    const Reply *wanted = run_like(middle->what, request, NULL);
    for (Variant variant = DEFAULT_ENGINE; variant <= NATIVE; variant++) {
        use_engine(variant);
        const Reply *got = run_like(middle->what, request, wanted);
        ck_assert_int_eq(got->steps, 0);
        ck_assert_int_eq(device_status().dispatches > (uint64_t)got->kernels, middle->gains);
    }
}

/* The last slice is padded. */
TEST_EACH(a_batch_without_divisors_runs_in_slices_too, BOTH_DEVICES)
{
    const char *request = request_for(BATCHES, 101, 32);
    use_engine(UNFUSED);
    const Reply *wanted = run_like("whole", request, NULL);
    use_engine(row);
    const Reply *got = run_like("sliced", request, wanted);
    ck_assert_int_gt(device_status().dispatches, 2L * got->kernels);
}

TEST(no_size_of_batch_needs_much_more_memory_than_its_neighbours)
{
    use_engine(NATIVE);
    size_t least = SIZE_MAX, most = 0;
    for (int batch = 1195; batch <= 1205; batch++) {
        const char *request = request_for(BATCHES, batch, 16);
        size_t bytes = run_like("dry", FORMAT("{'dryRun': true, %s", request + 1), NULL)->bytes;
        least = MIN(least, bytes);
        most = MAX(most, bytes);
    }
    ck_assert_uint_lt(most, 4 * least);
}

TEST(the_memory_for_a_batch_grows_only_by_its_inputs_and_results)
{
    use_engine(NATIVE);
    const Reply *small = run_like("small", request_for(BATCHES, 3, 1024), NULL);
    uint64_t compiled = device_status().shaders_compiled;
    const Reply *large = run_like("large", request_for(BATCHES, 33, 1024), NULL);
    ck_assert_uint_le(large->bytes, small->bytes + 30 * sizeof(Word) * (1024 * (2 + 3 + 2) + 16));
    ck_assert_uint_eq(device_status().shaders_compiled, compiled);
    ck_assert_double_le(large->flops, 11 * small->flops);
}

/* Each pixel lies in one patch, whether the patches are longer or shorter than their number. */
TEST_EACH(the_gradient_of_patches_is_one_product_of_their_size, 2)
{
    enum { SIDE = 24, CHANNELS = 4, FILTERS = 16 };
    int patch = row ? 8 : 3;
    use_engine(NATIVE);
    Draft draft = draft_create();
    Tensor dy = tensor_zeros(DT_FLOAT32, SHAPE(1, SIDE / patch, SIDE / patch, FILTERS));
    draft_input(&draft, "dy", dy);
    draft_input(&draft, "w", tensor_zeros(DT_FLOAT32, SHAPE(patch, patch, CHANNELS, FILTERS)));
    draft_node(&draft, "dx", "Conv2DBackpropInput", "'dy', 'w'",
               FORMAT("'inputShape': [1, %d, %d, %d], 'strides': %d, 'pad': 'valid'", SIDE, SIDE,
                      CHANNELS, patch));
    ck_assert_double_le(run_like("patches", draft_json(&draft, "'outputs': ['dx']"), NULL)->flops,
                        2 * SIDE * SIDE * CHANNELS * FILTERS * 1.1);
}

/* Products follow the first activation, so that its mask waits long for the backward pass. */
// clang-format off
#define TWICE(op, ...) THEN(a, op, "'h'", __VA_ARGS__) THEN(d, MatMul, "'a', 'down'") THEN(small, Mod, "'d', 5") \
    THEN(again, MatMul, "'small', 'down'", "'transposeB': true") THEN(z, op, "'again'", __VA_ARGS__)
// clang-format on

/* The rows fill words of 32 bits, or of 25, or are prime. */
static const struct {
    Middle middle;
    int rows;
} ACTIVATIONS[] = {
    {{"Relu", TWICE(Relu, ""), true}, 640},
    {{"Relu6", TWICE(Relu6, ""), true}, 625},
    {{"Relu of prime rows", TWICE(Relu, "")}, 641},
    {{"ClipByValue", TWICE(ClipByValue, "'clipValueMin': -2, 'clipValueMax': 3")}, 640},
    {{"LeakyRelu", TWICE(LeakyRelu, "'alpha': -1")}, 640},
};

TEST_EACH(masks_that_are_kept_as_bits_give_the_same_gradient, COUNT_OF(ACTIVATIONS))
{
    const Middle *middle = &ACTIVATIONS[row].middle;
    const char *request = request_for(middle, 1, ACTIVATIONS[row].rows);
    use_engine(DEFAULT_ENGINE);
    const Reply *wanted = run_like(middle->what, request, NULL);
    use_engine(NATIVE);
    const Reply *got = run_like(middle->what, request, wanted);
    if (middle->gains && has_exact_sizes())
        ck_assert_uint_lt(got->bytes, wanted->bytes * 3 / 4);
}

/* Such a matrix is packed once, so even one row goes through tiles, if it fills a vector. The
 * widest have 16 lanes. */
TEST_EACH(a_vector_times_a_stored_matrix_equals_that_with_a_posted_one, 3)
{
    static const int sizes[][2] = {{37, 16}, {300, 77}, {1543, 40}};
    Tensor x = random_whole_tensor(DT_FLOAT32, SHAPE(1, sizes[row][0]));
    Draft draft = draft_create();
    draft_input(&draft, "x", x);
    draft_input(&draft, "w", random_whole_tensor(DT_FLOAT32, SHAPE(sizes[row][0], sizes[row][1])));
    draft_node(&draft, "y", "MatMul", "'x', 'w'", NULL);
    draft_node(&draft, "dx", "Grad", "'y', 'x', 'y'", NULL);
    const char *body = draft_json(&draft, "'outputs': ['y', 'dx']");
    Engine *engine = use_engine(NATIVE);
    const Result *wanted = run_request(body);

    Exchange put = {test_scope, .body = requote(body), .body_length = strlen(body)};
    Model *model =
        model_compose(engine, test_scope, request_read(&put, NULL, true), &(FileContents){0});
    Job *job =
        prepare_job(model, FORMAT("{'inputs': {'x': %s}, 'profile': true}", tensor_json(&x, true)));
    run_together(&job, 1);
    ck_assert_int_eq(job->error.code, 0);
    ck_assert_str_eq(job->reply.profile->kernels[0].kind, "product");
    for (int i = 0; i < 2; i++)
        expect_tensor(wanted[i].name, job->reply.results[i].tensor, wanted[i].tensor, EXACTLY);
}
