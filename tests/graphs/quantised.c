/* Products of bytes, less their zero points and times their scales. */
#include "tests/graphs/twins.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static const Variant WAYS[] = {NATIVE, ANY_SIZE_NATIVE, INTERPRETER};

typedef struct {
    const char *dtype;
    int least, zero;
} Bytes;

static const Bytes KINDS[] = {{"uint8", 0, 0},   {"uint8", 0, 255},    {"uint8", 0, 131},
                              {"int8", -128, 0}, {"int8", -128, -128}, {"int8", -128, 77}};

/* A third of them are at each end, where a sum of two products would not fit in 16 bits. */
static Tensor random_bytes(Shape shape, Bytes kind)
{
    Tensor tensor = random_indices(shape, kind.least - 255, kind.least + 510);
    for (size_t i = 0; i < tensor_numbers(&tensor); i++)
        tensor.data[i].i = MIN(MAX(tensor.data[i].i, kind.least), kind.least + 255);
    return tensor;
}

/* Defines NAME/centred in int32, and NAME/real. */
static void centre(Twins *t, const char *name, Bytes kind, const char *scale)
{
    const char *steps[] = {FORMAT("%s/bytes", name), FORMAT("%s/wide", name),
                           FORMAT("%s/centred", name), FORMAT("%s/float", name)};
    twins_node(t, steps[0], "Cast", FORMAT("'%s'", name), FORMAT("'dtype': '%s'", kind.dtype));
    twins_node(t, steps[1], "Cast", FORMAT("'%s'", steps[0]), "'dtype': 'int32'");
    twins_node(t, steps[2], "Sub", FORMAT("'%s', %d", steps[1], kind.zero), NULL);
    twins_node(t, steps[3], "Cast", FORMAT("'%s'", steps[2]), TO_FLOAT);
    twins_node(t, FORMAT("%s/real", name), "Mul", FORMAT("'%s', %s", steps[3], scale), NULL);
}

/* In words of four bytes, the product reads much less than its operands hold. */
static bool reads_bytes(const Profile *profile, size_t weights)
{
    for (int i = 0; i < profile->kernel_count; i++)
        if (!strcmp(profile->kernels[i].kind, "product"))
            return profile->kernels[i].bytes < (double)weights * sizeof(Word);
    return false;
}

TEST_EACH(a_product_of_bytes_is_exact, COUNT_OF(KINDS) * COUNT_OF(KINDS))
{
    Bytes a = KINDS[row / COUNT_OF(KINDS)], b = KINDS[row % COUNT_OF(KINDS)];
    random_seed(row);
    int rows = random_int(2, 14), depth = 200 + row % 5, columns = random_int(60, 130);
    Twins t = twins_create(random_bytes(SHAPE(rows, depth), a));
    Tensor w = random_bytes(SHAPE(depth, columns), b);
    twins_weight(&t, "w", w);
    centre(&t, "x", a, "1");
    centre(&t, "w", b, "1");
    twins_node(&t, "y", "MatMul", "'x/centred', 'w/centred'", NULL);
    use_engine(DEFAULT_ENGINE); /* which multiplies them as int32 */
    const Result *wanted = run_request(draft_json(t.drafts, "'outputs': ['y']"));
    use_engine(WAYS[(row + row / COUNT_OF(KINDS)) % COUNT_OF(WAYS)]);
    Job *job = prepare_job(NULL, draft_json(t.drafts, "'outputs': ['y'], 'profile': true"));
    run_together(&job, 1);
    expect_tensor("y", job->reply.results->tensor, wanted->tensor, EXACTLY);
    ck_assert(reads_bytes(job->reply.profile, tensor_numbers(&w)));
}

/* A zero point that is no byte, and scales along the depth, leave the product to floats. */
TEST_EACH(a_dequantised_convolution_runs_on_bytes_where_it_can, 4 * COUNT_OF(WAYS))
{
    enum { IN = 62, OUT = 64 };
    int form = row / COUNT_OF(WAYS);
    Bytes a = {"uint8", 0, form == 2 ? 256 : 131}, b = KINDS[form ? 3 : 5];
    Twins t = twins_create(random_bytes(SHAPE(1, 5, 4, IN), a));
    Tensor w = random_bytes(SHAPE(3, 3, IN, OUT), b);
    twins_weight(&t, "w", w);
    twins_weight(&t, "scales",
                 random_tensor(form == 3 ? SHAPE(IN, 1)
                               : form    ? SHAPE(OUT)
                                         : SCALAR));
    centre(&t, "x", a, "0.25");
    centre(&t, "w", b, "'scales'");
    twins_node(&t, "y", "Conv2D", "'x/real', 'w/real'", "'pad': 'same'");
    const Profile *profile = twins_compare(&t, WAYS[row % COUNT_OF(WAYS)], true, "'y'", 2e-6);
    ck_assert_int_eq(reads_bytes(profile, tensor_numbers(&w)), form < 2);
}

/* The zero points are widened after they are spread over the filter, which is still made only once.
 * Floats of this size would take Winograd's tiles. */
TEST(a_filter_with_zero_points_by_channel_is_packed_once)
{
    enum { SIDE = 20, CHANNELS = 64 };
    Twins t = twins_create(random_bytes(SHAPE(1, SIDE, SIDE, CHANNELS), KINDS[2]));
    twins_weight(&t, "w", random_bytes(SHAPE(3, 3, CHANNELS, CHANNELS), KINDS[3]));
    twins_weight(&t, "zeros", tensor_zeros(DT_INT8, SHAPE(CHANNELS)));
    centre(&t, "x", KINDS[2], "0.25");
    twins_node(&t, "bytes", "Cast", "'w'", "'dtype': 'int8'");
    twins_node(&t, "wide", "Cast", "'bytes'", "'dtype': 'int32'");
    twins_node(&t, "spread", "BroadcastTo", "'zeros'", "'shape': [3, 3, 64, 64]");
    twins_node(&t, "points", "Cast", "'spread'", "'dtype': 'int32'");
    twins_node(&t, "centred", "Sub", "'wide', 'points'", NULL);
    twins_node(&t, "float", "Cast", "'centred'", TO_FLOAT);
    twins_node(&t, "real", "Mul", "'float', 0.5", NULL);
    twins_node(&t, "y", "Conv2D", "'x/real', 'real'", "'pad': 'same'");
    ck_assert_int_eq(twins_compare(&t, NATIVE, true, "'y'", 2e-6)->kernel_count, 2);
}
