/* Matrix products of awkward sizes, and their gradients, against three plain loops. The elements
 * are small whole numbers, so the results are exact and no tolerance can hide a lost term. */
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

typedef struct {
    int m, k, n;
    int batch_a, batch_b; /* they are separate axes that broadcast; 0 for 1 */
    bool flip_a, flip_b, with_gradients, integers;
} Product;

// clang-format off
static const Product PRODUCTS[] = {
    {1, 37, 5, .with_gradients = true},
    {9, 1, 7},
    {7, 13, 5, .flip_a = true, .batch_a = 3, .batch_b = 2, .with_gradients = true},
    {65, 33, 67, .flip_b = true, .with_gradients = true},
    {64, 64, 64, .flip_a = true, .flip_b = true, .batch_a = 2},
    {66, 19, 70, .integers = true},
    {255, 131, 258},
    {512, 256, 256},
    /* Natively: a far stride that is copied, rows that would alias, more than one block of panels,
     * a depth whose last part is short, and batches of integers. */
    {131, 23, 83, .flip_a = true},
    {23, 1024, 17},
    {5, 509, 401, .flip_b = true},
    {11, 1543, 35, .batch_a = 2, .batch_b = 3},
    {13, 1031, 3, .batch_b = 2, .flip_a = true, .integers = true},
    /* Past the 65535 loop passes that llvmpipe allows an invocation. */
    {3, 70001, 5},
    {2, 270001, 2, .flip_a = true},
    {1, 270001, 1},
};
// clang-format on

static Tensor operand(DType dtype, int outer, int inner, int rows, int columns, bool flipped)
{
    return random_whole_tensor(dtype, flipped ? SHAPE(outer, inner, columns, rows)
                                              : SHAPE(outer, inner, rows, columns));
}

static size_t place(const Tensor *x, int batch, int i, int j, bool flipped)
{
    const int *size = x->shape.dim + 2;
    return ((size_t)batch * size[0] + (flipped ? j : i)) * size[1] + (flipped ? i : j);
}

static void add_to(const Tensor *x, size_t i, double term)
{
    if (x->dtype == DT_INT32)
        x->data[i].i += (int32_t)term;
    else
        x->data[i].f += (float)term;
}

enum { Y, DA, DB, RESULTS };

static void multiply(const Product *p, const Tensor *a, const Tensor *b, const Tensor *dy,
                     Tensor wanted[RESULTS])
{
    wanted[Y] = tensor_zeros(a->dtype, dy->shape);
    wanted[DA] = tensor_zeros(a->dtype, a->shape);
    wanted[DB] = tensor_zeros(a->dtype, b->shape);
    int batch_b = b->shape.dim[1];
    for (size_t y = 0, count = tensor_words(dy); y < count; y++) {
        int j = (int)y % p->n, i = (int)y / p->n % p->m, batch = (int)y / p->n / p->m;
        double total = 0;
        for (int k = 0; k < p->k; k++) {
            size_t at_a = place(a, batch / batch_b, i, k, p->flip_a);
            size_t at_b = place(b, batch % batch_b, k, j, p->flip_b);
            total += tensor_at(a, at_a) * tensor_at(b, at_b);
            if (p->with_gradients) {
                add_to(&wanted[DA], at_a, tensor_at(dy, y) * tensor_at(b, at_b));
                add_to(&wanted[DB], at_b, tensor_at(dy, y) * tensor_at(a, at_a));
            }
        }
        add_to(&wanted[Y], y, total);
    }
}

static void check_product(const Product *p)
{
    DType dtype = p->integers ? DT_INT32 : DT_FLOAT32;
    int batch_a = MAX(p->batch_a, 1), batch_b = MAX(p->batch_b, 1);
    Tensor a = operand(dtype, batch_a, 1, p->m, p->k, p->flip_a);
    Tensor b = operand(dtype, 1, batch_b, p->k, p->n, p->flip_b);
    Tensor dy = operand(dtype, batch_a, batch_b, p->m, p->n, false);
    Tensor wanted[RESULTS];
    multiply(p, &a, &b, &dy, wanted);

    Draft draft = draft_create();
    draft_input(&draft, "a", a);
    draft_input(&draft, "b", b);
    draft_input(&draft, "dy", dy);
    draft_node(&draft, "y", "BatchMatMul", "'a', 'b'",
               FORMAT("'transposeA': %d, 'transposeB': %d", p->flip_a, p->flip_b));
    const Result *results = run_request(draft_json(
        &draft, p->with_gradients ? "'gradients': {'of': 'y', 'wrt': ['a', 'b'], 'dy': 'dy'}"
                                  : "'outputs': ['y']"));
    for (int i = 0; i < (p->with_gradients ? RESULTS : 1); i++)
        expect_tensor(FORMAT("%d x %d x %d, result %s (%s)", p->m, p->k, p->n, results[i].name,
                             engine_label()),
                      results[i].tensor, wanted[i], EXACTLY);
}

TEST_EACH(products_of_awkward_sizes_are_exact, SHARED_TILES + 1)
{
    use_engine(row);
    for (int i = 0; i < COUNT_OF(PRODUCTS); i++)
        if (in_sample(i + row, 2))
            check_product(&PRODUCTS[i]);
}

TEST_EACH(a_fused_epilogue_sees_each_sum_in_its_place, SHARED_TILES + 1)
{
    const Product p = {67, 21, 69};
    Tensor a = operand(DT_FLOAT32, 1, 1, p.m, p.k, false);
    Tensor b = operand(DT_FLOAT32, 1, 1, p.k, p.n, false);
    Tensor bias = random_whole_tensor(DT_FLOAT32, SHAPE(p.n));
    Tensor dy = tensor_zeros(DT_FLOAT32, SHAPE(1, 1, p.m, p.n)), wanted[RESULTS];
    multiply(&p, &a, &b, &dy, wanted);
    for (int i = 0; i < p.m * p.n; i++)
        wanted[Y].data[i].f = MAX(wanted[Y].data[i].f + bias.data[i % p.n].f, 0);

    use_engine(row);
    Draft draft = draft_create();
    draft_input(&draft, "a", a);
    draft_input(&draft, "b", b);
    draft_input(&draft, "bias", bias);
    draft_node(&draft, "y", "_FusedMatMul", "'a', 'b', 'bias'", "'activation': 'relu'");
    expect_tensor(engine_label(), run_request(draft_json(&draft, "'outputs': ['y']"))->tensor,
                  wanted[Y], EXACTLY);
}
