/* Products by a model's weights, which some processors pair, and which waiting requests share. */
#include "tests/graphs/twins.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <math.h>

static const Variant WAYS[] = {NATIVE, ANY_SIZE_NATIVE, INTERPRETER};

static Twins layer(Tensor x, Tensor w)
{
    Twins t = twins_create(x);
    twins_weight(&t, "w", w);
    twins_node(&t, "y", "MatMul", "'x', 'w'", NULL);
    return t;
}

/* Around the least size that is paired, a group, a chunk, both widths, and a block of rows. */
TEST_EACH(sizes_around_every_threshold, 7 * COUNT_OF(WAYS))
{
    static const int sizes[][3] = {{5, 191, 192},  {1, 192, 192},   {7, 239, 257},  {13, 384, 200},
                                   {96, 385, 144}, {97, 1000, 130}, {50, 769, 1601}};
    const int *size = sizes[row / COUNT_OF(WAYS)];
    Twins t = layer(random_tensor(SHAPE(size[0], size[1])), random_tensor(SHAPE(size[1], size[2])));
    twins_node(&t, "dx", "Grad", "'y', 'x', 'y'", NULL);
    twins_compare(&t, WAYS[row % COUNT_OF(WAYS)], true, "'y', 'dx'", 2e-6);
}

enum { ROWS = 9, DEPTH = 400, COLUMNS = 240 };

static float ten_to(int power)
{
    return powf(10, (float)power);
}

/* The results are divided by their scales, so that each row and column must be accurate by itself.
 */
TEST(rows_and_columns_may_differ_in_size_by_many_orders)
{
    Tensor x = random_tensor(SHAPE(ROWS, DEPTH)), w = random_tensor(SHAPE(DEPTH, COLUMNS)),
           scales = tensor_zeros(DT_FLOAT32, SHAPE(ROWS, COLUMNS));
    for (int i = 0; i < ROWS * DEPTH; i++)
        x.data[i].f *= ten_to(4 * (i / DEPTH) - 16 + i % DEPTH % 5);
    for (int i = 0; i < DEPTH * COLUMNS; i++)
        w.data[i].f *= ten_to(-2 * (i % 4) - i / COLUMNS % 5);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        scales.data[i].f = ten_to(4 * (i / COLUMNS) - 16 - 2 * (i % 4));
    Twins t = layer(x, w);
    twins_weight(&t, "scales", scales);
    twins_node(&t, "even", "RealDiv", "'y', 'scales'", NULL);
    twins_compare(&t, NATIVE, true, "'even'", 2e-6);
}

TEST(a_bank_of_filters_keeps_a_loud_band_out_of_the_others)
{
    Tensor x = random_tensor(SHAPE(ROWS, DEPTH)), w = random_tensor(SHAPE(DEPTH, COLUMNS));
    for (int i = 0; i < DEPTH * COLUMNS; i++)
        w.data[i].f *= i / COLUMNS % 4 == i % 4 ? 1 : 0;
    for (int i = 0; i < ROWS * DEPTH; i += 4)
        x.data[i].f *= 1e9F;
    Twins t = layer(x, w);
    twins_node(&t, "quiet", "StridedSlice", "'y'",
               "'begin': [0, 1], 'end': [9, 240], 'strides': [1, 4]");
    twins_compare(&t, NATIVE, true, "'quiet'", 2e-6);
}

TEST_EACH(zeros_and_values_that_are_not_finite_stay_in_their_rows_and_columns, 2)
{
    Tensor x = random_tensor(SHAPE(ROWS, DEPTH)), w = random_tensor(SHAPE(DEPTH, COLUMNS));
    memset(x.data + DEPTH, 0, DEPTH * sizeof(Word));
    x.data[3 * DEPTH + 17].f = INFINITY;
    x.data[8 * DEPTH + 399].f = NAN;
    for (int i = 0; i < DEPTH; i++)
        w.data[i * COLUMNS + 2].f = 0;
    w.data[5].f = row ? -INFINITY : 1;
    Twins t = layer(x, w);
    twins_node(&t, "zero", "Equal", "'y', 0", NULL);
    twins_compare(&t, NATIVE, true, "'y', 'zero'", 2e-6);
}

/* They must have 8 MiB of weights to share, and fewer than 48 rows. Four go together at most. */
TEST_EACH(waiting_requests_of_any_length_share_the_weights, 2 * COUNT_OF(WAYS))
{
    enum { CROWD = 6, WIDTH = 1024 };
    static const int lengths[CROWD] = {47, 1, 48, 30, 40, 9};
    bool large = row < COUNT_OF(WAYS);
    Twins t = {{draft_create(), draft_create()}};
    text_printf(&t.drafts->inputs, "'x': {'dtype': 'float32', 'shape': [-1, %d]}", WIDTH);
    twins_weight(&t, "w", random_tensor(SHAPE(WIDTH, large ? 1100 : 900)));
    twins_node(&t, "y", "MatMul", "'x', 'w'", NULL);
    twins_weight(&t, "v", random_tensor(SHAPE(large ? 1100 : 900, WIDTH)));
    twins_node(&t, "h", "Relu", "'y'", NULL);
    twins_node(&t, "z", "MatMul", "'h', 'v'", NULL);
    twins_node(&t, "sum", "Add", "'z', 'x'", NULL);
    Model *model = twins_model(&t, use_engine(WAYS[row % COUNT_OF(WAYS)]), "'sum'");
    Job *alone[CROWD], *together[CROWD];
    for (int i = 0; i < CROWD; i++) {
        Tensor x = random_tensor(SHAPE(lengths[i], WIDTH));
        const char *body = FORMAT("{'inputs': {'x': %s}}", tensor_json(&x, true));
        alone[i] = prepare_job(model, body);
        run_together(&alone[i], 1);
        together[i] = prepare_job(model, body);
    }
    run_together(together, CROWD);
    ck_assert_int_eq(device_status().batched, large ? 4 : 0);
    for (int i = 0; i < CROWD; i++) {
        ck_assert_int_eq(together[i]->error.code, 0);
        const Tensor *wanted = &alone[i]->reply.results->tensor;
        expect_tensor("sum", together[i]->reply.results->tensor, *wanted,
                      relative_to_largest(wanted, 1e-6));
    }
}
