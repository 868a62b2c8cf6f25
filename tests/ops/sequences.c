/* Scans, sorts and scatters that are long enough to be cut into chunks and merged in rounds. */
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

enum { TEN_MILLION = 10000000 };

static const Result *run_on(Tensor x, const char *op, const char *attrs, const char *fields)
{
    Draft draft = draft_create();
    draft_input(&draft, "x", x);
    draft_node(&draft, "y", op, "'x'", attrs);
    return run_request(draft_json(&draft, fields));
}

static const char *label_of(const char *op, const Tensor *x)
{
    return FORMAT("%s of %s (%s)", op, shape_text(test_scope, &x->shape), engine_label());
}

/* Along the middle axis of x. */
static void check_scan(Tensor x, bool product, bool reverse, Tolerance tolerance)
{
    size_t length = x.shape.dim[1], inner = x.shape.dim[2];
    Tensor wanted = tensor_zeros(DT_FLOAT32, x.shape);
    for (size_t run = 0; run < x.shape.dim[0] * inner; run++) {
        double total = product;
        for (size_t k = 0; k < length; k++) {
            size_t at =
                (run / inner * length + (reverse ? length - 1 - k : k)) * inner + run % inner;
            total = product ? total * x.data[at].f : total + x.data[at].f;
            wanted.data[at].f = (float)total;
        }
    }
    const char *op = product ? "Cumprod" : "Cumsum";
    expect_tensor(
        label_of(op, &x),
        run_on(x, op, FORMAT("'axis': 1, 'reverse': %d", reverse), "'outputs': ['y']")->tensor,
        wanted, tolerance);
}

TEST_EACH(long_running_sums_lose_no_term, DEVICES_AND_LIMITS)
{
    use_engine(row);
    check_scan(random_whole_tensor(DT_FLOAT32, SHAPE(2, 129, 3)), false, true, EXACTLY);
    check_scan(random_whole_tensor(DT_FLOAT32, SHAPE(3, 8193, 1)), false, false, EXACTLY);
}

/* Factors whose running product is exact, and stays between 1/2 and 2 in size. */
static Tensor steady_factors(int length)
{
    Tensor x = tensor_zeros(DT_FLOAT32, SHAPE(1, length, 1));
    for (int i = 0, exponent = 0; i < length; i++) {
        int next = random_int(-1, 1);
        x.data[i].f = ldexpf(random_int(0, 1) ? 1 : -1, next - exponent);
        exponent = next;
    }
    return x;
}

TEST_EACH(long_running_products_carry_zeros_and_infinities, DEVICES_AND_LIMITS)
{
    enum { LENGTH = 9000 };
    /* Two planted factors for each run: in the first chunk, in later ones, and in both. */
    static const struct {
        int at;
        float value;
    } plants[][2] = {
        {{0, 1}, {1, 1}},
        {{70, 0}, {8000, 0}},
        {{0, 0}, {5, INFINITY}},
        {{3, INFINITY}, {5000, 1}},
        {{70, INFINITY}, {5000, 1}},
        {{5000, -INFINITY}, {8000, 0}},
        {{70, 0}, {5000, INFINITY}},
        {{70, 1}, {5000, NAN}},
    };
    use_engine(row);
    for (int i = 0; i < COUNT_OF(plants); i++) {
        Tensor x = steady_factors(LENGTH);
        for (int k = 0; k < 2; k++)
            x.data[plants[i][k].at].f = plants[i][k].value;
        check_scan(x, true, false, EXACTLY);
    }
    /* After a zero, it does not matter that the product of the rest overflows. */
    Tensor x = steady_factors(LENGTH);
    for (int i = 0; i < LENGTH; i++)
        x.data[i].f = i == 10 ? 0 : 16;
    check_scan(x, true, false, EXACTLY);
    /* A chunk's own product may pass the range of floats while the running one does not. */
    for (int i = 0; i < LENGTH; i++)
        x.data[i].f = i == 0 ? 0x1p-100F : i / 64 == 1 ? 8 : i / 64 == 3 ? 0.125F : 1;
    check_scan(x, true, false, EXACTLY);
    /* Products that fall or rise for ever end at 0 or Infinity. */
    for (int rising = 0; rising < 2; rising++) {
        for (int i = 0; i < LENGTH; i++)
            x.data[i].f = rising ? 0x1p40F : 0x1p-40F;
        check_scan(x, true, false, EXACTLY);
    }
}

TEST_EACH(a_long_running_product_of_fractions_is_accurate, BOTH_DEVICES)
{
    Tensor x = random_tensor(SHAPE(2, 500, 3));
    for (size_t i = 0; i < tensor_words(&x); i++)
        x.data[i].f = expf(x.data[i].f);
    use_engine(row);
    check_scan(x, true, true, (Tolerance){.relative = 4e-6});
}

TEST_EACH(the_gradient_of_a_long_product_is_the_product_of_the_others, DEVICES_AND_LIMITS)
{
    enum { LENGTH = 300, ZERO = 200 };
    use_engine(row);
    Tensor x = steady_factors(LENGTH), wanted = tensor_zeros(DT_FLOAT32, x.shape);
    for (int zeros = 0; zeros < 2; zeros++) {
        x.data[ZERO].f = zeros ? 0 : x.data[ZERO].f;
        for (int i = 0; i < LENGTH; i++) {
            wanted.data[i].f = 1;
            for (int k = 0; k < LENGTH; k++)
                wanted.data[i].f *= k == i ? 1 : x.data[k].f;
        }
        expect_tensor(label_of("Prod", &x),
                      run_on(x, "Prod", NULL, "'gradients': {'of': 'y', 'wrt': 'x'}")[1].tensor,
                      wanted, EXACTLY);
    }
}

static int descending(const void *a, const void *b, void *values)
{
    int i = ((const Word *)a)->i, j = ((const Word *)b)->i;
    float x = ((const Word *)values)[i].f, y = ((const Word *)values)[j].f;
    return x > y ? -1 : x < y ? 1 : i - j;
}

/* Only elements of at least `least` are sorted here, and k of them must be. */
static void check_top(Tensor x, int k, float least)
{
    int rows = x.shape.dim[0], length = x.shape.dim[1];
    Tensor values = tensor_zeros(DT_FLOAT32, SHAPE(rows, k)),
           indices = tensor_zeros(DT_INT32, values.shape);
    Word *order = NEW(test_scope, Word, length);
    for (size_t row = 0; row < (size_t)rows; row++) {
        Word *run = x.data + row * length;
        int count = 0;
        for (int i = 0; i < length; i++)
            if (run[i].f >= least)
                order[count++].i = i;
        ck_assert_int_ge(count, k);
        qsort_r(order, count, sizeof *order, descending, run);
        for (int i = 0; i < k; i++) {
            indices.data[row * k + i] = order[i];
            values.data[row * k + i] = run[order[i].i];
        }
    }
    const Result *results = run_on(x, "TopK", FORMAT("'k': %d", k), "'outputs': ['y', 'y:1']");
    expect_tensor(label_of("TopK", &x), results[0].tensor, values, EXACTLY);
    expect_tensor(label_of("the indices of TopK", &x), results[1].tensor, indices, EXACTLY);
}

TEST_EACH(long_sorts_keep_ties_in_order, DEVICES_AND_LIMITS)
{
    static const int sizes[][3] = {{3, 301, 301}, {2, 1025, 5}, {1, 97, 1}, {1, 200, 67}};
    use_engine(row);
    for (int i = 0; i < COUNT_OF(sizes); i++)
        check_top(random_whole_tensor(DT_FLOAT32, SHAPE(sizes[i][0], sizes[i][1])), sizes[i][2],
                  -INFINITY);
}

/* Some ids are out of range, and a third of them name one segment, whose sum spans many chunks. */
static void check_segments(int count, int inner, int segments)
{
    Tensor x = random_whole_tensor(DT_FLOAT32, SHAPE(count, inner));
    Tensor ids = random_indices(SHAPE(count), -2, segments + 1);
    Tensor wanted = tensor_zeros(DT_FLOAT32, SHAPE(segments, inner));
    for (size_t i = 0; i < (size_t)count; i++) {
        int id = ids.data[i].i = i % 3 ? ids.data[i].i : segments / 2;
        for (int k = 0; k < inner && id >= 0 && id < segments; k++)
            wanted.data[(size_t)id * inner + k].f += x.data[i * inner + k].f;
    }
    Draft draft = draft_create();
    draft_input(&draft, "x", x);
    draft_input(&draft, "ids", ids);
    draft_node(&draft, "y", "UnsortedSegmentSum", "'x', 'ids'",
               FORMAT("'numSegments': %d", segments));
    expect_tensor(label_of("UnsortedSegmentSum", &x),
                  run_request(draft_json(&draft, "'outputs': ['y']"))->tensor, wanted, EXACTLY);
}

TEST_EACH(long_scatters_restart_their_sums_at_each_place, DEVICES_AND_LIMITS)
{
    use_engine(row);
    check_segments(1000, 3, 700);
    check_segments(20000, 1, 5);
}

TEST_EACH(the_last_of_many_updates_to_a_place_wins, DEVICES_AND_LIMITS)
{
    enum { COUNT = 300, PLACES = 200 };
    Tensor x = random_tensor(SHAPE(PLACES)), updates = random_tensor(SHAPE(COUNT));
    Tensor indices = random_indices(SHAPE(COUNT, 1), 0, PLACES - 1);
    Draft draft = draft_create();
    draft_input(&draft, "x", x);
    draft_input(&draft, "indices", indices);
    draft_input(&draft, "updates", updates);
    draft_node(&draft, "y", "TensorScatterUpdate", "'x', 'indices', 'updates'", NULL);
    for (int i = 0; i < COUNT; i++)
        x.data[indices.data[i].i] = updates.data[i];
    use_engine(row);
    expect_tensor(engine_label(), run_request(draft_json(&draft, "'outputs': ['y']"))->tensor, x,
                  EXACTLY);
}

/* Adding positive terms one after another in float32 would lose most of each. */
static Tensor ten_million_fractions(Shape shape)
{
    Tensor x = random_tensor(shape);
    for (int i = 0; i < TEN_MILLION; i++)
        x.data[i].f = fabsf(x.data[i].f);
    return x;
}

TEST_EACH(a_sum_of_ten_million_elements_is_accurate, BOTH_DEVICES)
{
    Tensor x = ten_million_fractions(SHAPE(TEN_MILLION));
    double total = 0;
    for (int i = 0; i < TEN_MILLION; i++)
        total += x.data[i].f;
    use_engine(row);
    expect_tensor("Sum", run_on(x, "Sum", NULL, "'outputs': ['y']")->tensor,
                  tensor_from(FORMAT("%.9g", total)), TO_ROUNDING);
}

TEST_EACH(a_running_sum_of_ten_million_elements_is_accurate, BOTH_DEVICES)
{
    use_engine(row);
    check_scan(ten_million_fractions(SHAPE(1, TEN_MILLION, 1)), false, false,
               (Tolerance){.relative = 2e-6});
}

TEST_EACH(the_greatest_of_ten_million_elements_are_found, BOTH_DEVICES)
{
    use_engine(row);
    check_top(ten_million_fractions(SHAPE(1, TEN_MILLION)), 100, 0.999F);
}

TEST_EACH(a_scatter_of_ten_million_elements_is_exact, BOTH_DEVICES)
{
    SKIP_UNLESS(in_sample(row + 1, BOTH_DEVICES), "TESTS=all");
    use_engine(row);
    check_segments(TEN_MILLION, 1, 100000);
}
