/* Convolutions that are large enough for Winograd's tiles, or for a product in each phase. */
#include "tests/graphs/twins.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <math.h>

static const Variant WAYS[] = {NATIVE,          DEFAULT_ENGINE, MINIMUM_LIMITS,
                               ANY_SIZE_NATIVE, ANY_SIZE_GLES,  INTERPRETER};

static const struct {
    int batch, height, width, in, out;
    bool stored, in_tiles;
    const char *attrs;
} LAYERS[] = {
    {1, 20, 20, 64, 64, true, true, "'pad': 'same'"},  /* whole tiles of 4 */
    {2, 13, 19, 64, 72, true, true, "'pad': 'valid'"}, /* tiles that overhang by 1 and by 3 */
    {1, 7, 8, 256, 192, true, true, "'pad': 'same'"},  /* tiles of 2 */
    {3, 22, 26, 64, 64, false, true, "'pad': [[0, 0], [2, 0], [0, 1], [0, 0]]"},
    {1, 20, 20, 16, 16, true, false, "'pad': 'same'"},
    {1, 3, 3, 64, 64, true, false, "'pad': 'same'"},
    {1, 20, 20, 64, 64, true, false, "'pad': 'same', 'dilations': 2"},
    {1, 28, 28, 64, 64, true, false, "'pad': 1, 'strides': 2"},
    {1, 29, 30, 64, 64, false, false, "'pad': 'valid', 'strides': [2, 1]"},
};

TEST_EACH(a_convolution_and_its_derivatives_equal_those_in_float64,
          COUNT_OF(LAYERS) * COUNT_OF(WAYS))
{
    const __typeof__(*LAYERS) *layer = &LAYERS[row / COUNT_OF(WAYS)];
    if (row % COUNT_OF(WAYS) && !(layer->in_tiles ? in_sample(row, 5) : row % COUNT_OF(WAYS) == 1))
        return;
    Twins t =
        twins_create(random_tensor(SHAPE(layer->batch, layer->height, layer->width, layer->in)));
    twins_weight(&t, "w", random_tensor(SHAPE(3, 3, layer->in, layer->out)));
    twins_weight(&t, "b", random_tensor(SHAPE(layer->out)));
    twins_node(&t, "sums", "Conv2D", "'x', 'w'", layer->attrs);
    twins_node(&t, "y", "Add", "'sums', 'b'", NULL);
    twins_node(&t, "dx", "Grad", "'y', 'x', 'y'", NULL);
    twins_node(&t, "dw", "Grad", "'y', 'w', 'y'", NULL);
    twins_node(&t, "second", "Grad", "'dw', 'x', 'w'", NULL);
    const Profile *profile = twins_compare(&t, WAYS[row % COUNT_OF(WAYS)], layer->stored,
                                           "'y', 'dx', 'dw', 'second'", 1e-5);
    ck_assert_int_eq(kernels_of_kind(profile, "transform") > 0,
                     layer->in_tiles && profile->exact_sizes);
}

TEST(channels_may_come_first_and_be_odd_in_number)
{
    Twins t = twins_create(random_tensor(SHAPE(2, 67, 18, 21)));
    twins_weight(&t, "w", random_tensor(SHAPE(3, 3, 67, 81)));
    twins_node(&t, "y", "Conv2D", "'x', 'w'", "'pad': 'same', 'dataFormat': 'NCHW'");
    twins_node(&t, "dx", "Grad", "'y', 'x', 'y'", NULL);
    ck_assert_int_eq(
        kernels_of_kind(twins_compare(&t, NATIVE, true, "'y', 'dx'", 1e-5), "transform"), 4);
}

/* The comparison hides a NaN, so only the guard can notice it. */
TEST_EACH(a_value_that_is_not_finite_reaches_only_its_own_windows, 3 * BOTH_DEVICES)
{
    Tensor x = random_tensor(SHAPE(1, 20, 20, 64)), w = random_tensor(SHAPE(3, 3, 64, 64));
    int kind = row / BOTH_DEVICES;
    (kind == 2 ? w : x).data[(7 * 20 + 9) * 64 + 5].f = kind ? INFINITY : NAN;
    Twins t = twins_create(x);
    twins_weight(&t, "w", w);
    twins_node(&t, "y", "Conv2D", "'x', 'w'", "'pad': 'valid'");
    twins_node(&t, "large", "Greater", "'y', -1000", NULL);
    twins_node(&t, "flags", "Cast", "'large'", TO_FLOAT);
    const Profile *profile = twins_compare(&t, row % BOTH_DEVICES, true, "'flags'", 0);
    ck_assert_int_eq(kernels_of_kind(profile, "transform"), 0);
}

/* A batch of this size runs as a loop over slices. */
TEST_EACH(the_guard_sees_every_step_of_a_loop, 2)
{
    Tensor x = random_tensor(SHAPE(12, 40, 40, 64));
    x.data[12345].f = row ? NAN : 0;
    Twins t = twins_create(x);
    twins_weight(&t, "w", random_tensor(SHAPE(3, 3, 64, 64)));
    const char *names[] = {"x", "a", "b", "c", "d", "e", "f", "g", "h", "i", "y"};
    for (int i = 1; i < COUNT_OF(names); i++)
        twins_node(&t, names[i], "Conv2D", FORMAT("'%s', 'w'", names[i - 1]), "'pad': 'same'");
    ck_assert_int_eq(kernels_of_kind(twins_compare(&t, NATIVE, true, "'y'", 2e-5), "transform") > 0,
                     !row);
}

/* A discrete device takes all the phases in one product. */
TEST_EACH(a_product_for_each_phase_gives_what_one_for_all_does, 8)
{
    random_seed(row);
    int taps[] = {random_int(3, 5), random_int(2, 5)}, strides[] = {2 + row % 2, random_int(1, 3)};
    Draft draft = draft_create();
    draft_input(&draft, "x", random_whole_tensor(DT_FLOAT32, SHAPE(2, random_int(30, 36), 33, 32)));
    draft_input(&draft, "w", random_whole_tensor(DT_FLOAT32, SHAPE(taps[0], taps[1], 32, 128)));
    draft_node(&draft, "y", "Conv2D", "'x', 'w'",
               FORMAT("'strides': [%d, %d], 'pad': %d", strides[0], strides[1], row / 2 % 3));
    draft_node(&draft, "signs", "Sign", "'y'", NULL);
    draft_node(&draft, "dx", "Grad", "'y', 'x', 'signs'", NULL);
    const char *body = draft_json(&draft, "'outputs': ['dx']");
    use_engine(DISCRETE);
    const Result *wanted = run_request(body);
    use_engine(NATIVE);
    expect_tensor("dx", run_request(body)->tensor, wanted->tensor, EXACTLY);
}
