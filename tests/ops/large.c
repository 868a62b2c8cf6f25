/* Tensors and graphs that pass some limit of a device: loop passes, bindings or work groups. */
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

/* Along the middle axis of x. The greatest element is planted, so that each run has its own. */
static void check_reductions(int outer, int length, int inner)
{
    Tensor x = random_whole_tensor(DT_FLOAT32, SHAPE(outer, length, inner));
    Shape kept = SHAPE(outer, inner);
    Tensor wanted[] = {tensor_zeros(DT_FLOAT32, kept), tensor_zeros(DT_FLOAT32, kept),
                       tensor_zeros(DT_INT32, kept)};
    for (int i = 0; i < outer * inner; i++) {
        Word *run = x.data + (size_t)(i / inner) * length * inner + i % inner;
        int top = wanted[2].data[i].i = i ? random_int(0, length - 1) : length - 1;
        wanted[1].data[i].f = run[(size_t)top * inner].f = (float)(10 + i);
        for (size_t k = 0; k < (size_t)length; k++)
            wanted[0].data[i].f += run[k * inner].f;
    }
    Draft draft = draft_create();
    draft_input(&draft, "x", x);
    draft_node(&draft, "sum", "Sum", "'x'", "'axis': 1");
    draft_node(&draft, "max", "Max", "'x'", "'axis': 1");
    draft_node(&draft, "arg", "ArgMax", "'x'", "'axis': 1");
    const Result *results = run_request(draft_json(&draft, "'outputs': ['sum', 'max', 'arg']"));
    for (int i = 0; i < COUNT_OF(wanted); i++)
        expect_tensor(FORMAT("%s of %s (%s)", results[i].name, shape_text(test_scope, &x.shape),
                             engine_label()),
                      results[i].tensor, wanted[i], EXACTLY);
}

TEST_EACH(long_reductions_lose_no_term, DEVICES_AND_LIMITS)
{
    use_engine(row);
    check_reductions(1, 300007, 1);
    check_reductions(2, 100003, 3);
    check_reductions(3, 257, 130);
    check_reductions(1001, 68, 1);
}

/* Written out, in rows of every width, folded in several stretches, and cut with a remainder. */
TEST(native_reductions_of_every_form_lose_no_term)
{
    static const int sizes[][3] = {{5, 3, 1},   {3, 27, 5},   {7, 5, 1},    {3, 63, 1},
                                   {2, 129, 1}, {2, 28, 3},   {2, 31, 515}, {3, 8209, 1},
                                   {2, 521, 7}, {2, 12300, 1}};
    use_engine(NATIVE);
    for (int i = 0; i < COUNT_OF(sizes); i++)
        check_reductions(sizes[i][0], sizes[i][1], sizes[i][2]);
}

/* y = x + a column + the transpose of z, whose addresses are linear only within a row. */
static void check_rows(int rows, int length)
{
    Tensor x = random_whole_tensor(DT_FLOAT32, SHAPE(rows, length));
    Tensor column = random_whole_tensor(DT_FLOAT32, SHAPE(rows, 1));
    Tensor z = random_whole_tensor(DT_FLOAT32, SHAPE(length, rows));
    Draft draft = draft_create();
    draft_input(&draft, "x", x);
    draft_input(&draft, "column", column);
    draft_input(&draft, "z", z);
    draft_node(&draft, "turned", "Transpose", "'z'", NULL);
    draft_node(&draft, "shifted", "Add", "'x', 'column'", NULL);
    draft_node(&draft, "y", "Add", "'shifted', 'turned'", NULL);
    for (int i = 0; i < rows * length; i++)
        x.data[i].f += column.data[i / length].f + z.data[i % length * rows + i / length].f;
    expect_tensor(FORMAT("%d rows of %d (%s)", rows, length, engine_label()),
                  run_request(draft_json(&draft, "'outputs': ['y']"))->tensor, x, EXACTLY);
}

TEST_EACH(elementwise_rows_of_any_length_are_covered, BOTH_DEVICES)
{
    use_engine(row);
    check_rows(1, 4099);
    check_rows(1367, 3);
    check_rows(37, 17);
    check_rows(3, 4099);
}

/* Adding one term after another would be off by a hundredth. */
TEST_EACH(a_sum_of_a_million_equal_terms_stays_accurate, DEVICES_AND_LIMITS)
{
    use_engine(row);
    const Result *result = run_request(
        "{'inputs': {'x': [0.1]}, 'nodes': ["
        "{'name': 'terms', 'op': 'Tile', 'inputs': ['x'], 'attrs': {'reps': [1000000]}},"
        "{'name': 'y', 'op': 'Sum', 'inputs': ['terms']}], 'gradients': {'of': 'y', 'wrt': 'x'}}");
    expect_tensor("sum", result[0].tensor, tensor_from("100000"), (Tolerance){.relative = 5e-6});
    expect_tensor("gradient", result[1].tensor, tensor_from("[1000000]"), EXACTLY);
}

TEST_EACH(more_inputs_and_outputs_than_bindings_are_served, DEVICES_AND_LIMITS)
{
    enum { COUNT = 41, ROWS = 3, COLUMNS = 5, SIZE = ROWS * COLUMNS };
    Tensor total = tensor_zeros(DT_FLOAT32, SHAPE(ROWS, COLUMNS)), doubled[COUNT];
    Tensor joined = tensor_zeros(DT_FLOAT32, SHAPE(ROWS, COUNT * COLUMNS));
    Draft draft = draft_create();
    Text names = {.scope = test_scope};
    for (int k = 0; k < COUNT; k++) {
        Tensor x = random_whole_tensor(DT_FLOAT32, total.shape);
        draft_input(&draft, FORMAT("x%d", k), x);
        text_printf(&names, "%s'x%d'", k ? ", " : "", k);
        doubled[k] = x;
        for (int i = 0; i < SIZE; i++) {
            total.data[i].f += x.data[i].f;
            joined.data[(i / COLUMNS * COUNT + k) * COLUMNS + i % COLUMNS] = x.data[i];
            doubled[k].data[i].f *= 2;
        }
    }
    draft_node(&draft, "total", "AddN", text_string(&names), NULL);
    draft_node(&draft, "joined", "Concat", text_string(&names), "'axis': 1");
    draft_node(&draft, "squares", "Square", "'joined'", NULL);

    use_engine(row);
    const Result *results = run_request(draft_json(
        &draft,
        FORMAT("'outputs': ['total', 'joined'], 'gradients': {'of': 'squares', 'wrt': [%s]}",
               text_string(&names))));
    expect_tensor("AddN", results[0].tensor, total, EXACTLY);
    expect_tensor("Concat", results[1].tensor, joined, EXACTLY);
    for (int k = 0; k < COUNT; k++)
        expect_tensor(results[2 + k].name, results[2 + k].tensor, doubled[k], EXACTLY);
}

/* At the minimum limits this is both the largest tensor and 65536 work groups. */
TEST(more_work_groups_than_one_axis_holds_are_all_dispatched)
{
    enum { SIZE = 1 << 25 };
    use_engine(MINIMUM_LIMITS);
    Draft draft = draft_create();
    draft_node(&draft, "y", "Range", "",
               FORMAT("'start': 1, 'stop': %d, 'dtype': 'int32'", SIZE + 1));
    Tensor y = run_request(draft_json(&draft, "'outputs': ['y']"))->tensor;
    ck_assert_uint_eq(tensor_words(&y), SIZE);
    for (int i = 0; i < SIZE; i++)
        EXPECT(y.data[i].i == i + 1, "element %d is %d", i, y.data[i].i);
}

TEST_EACH(a_chain_of_thousands_of_nodes_in_reverse_order_runs, BOTH_DEVICES)
{
    enum { LENGTH = 3000 };
    Draft draft = draft_create();
    draft_input(&draft, "n0", tensor_from("[0, 1]"));
    draft_input(&draft, "step", tensor_from("[1, 2]"));
    for (int i = LENGTH; i > 0; i--)
        draft_node(&draft, FORMAT("n%d", i), "Add", FORMAT("'n%d', 'step'", i - 1), NULL);
    use_engine(row);
    const Result *results = run_request(
        draft_json(&draft, "'outputs': ['n3000'], 'gradients': {'of': 'n3000', 'wrt': 'step'}"));
    expect_tensor("value", results[0].tensor, tensor_from("[3000, 6001]"), EXACTLY);
    expect_tensor("gradient", results[1].tensor, tensor_from("[3000, 3000]"), EXACTLY);
}
