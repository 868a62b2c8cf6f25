/* Factorisations on both sides of each size at which they change their method. A result is
 * multiplied back here, and must give the input again. */
#include "engine/graph/routine.h"
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <math.h>

/* Past the plain loops, a transposition's tile, and two blocks of Cholesky's gradient. */
static const int SIDES[] = {1, SMALL_MATRIX, SMALL_MATRIX + 1, 17, 201};
enum { BATCH = 3, BOTH_FLOATS = 2 };

typedef struct {
    DType dtype;
    int side;
    Tolerance tolerance;
} Setting;

static Setting begin(int row)
{
    use_engine(row / BOTH_FLOATS % 2 ? ANY_SIZE_INTERPRETER : NATIVE);
    DType dtype = row % BOTH_FLOATS ? DT_FLOAT32 : DT_FLOAT64;
    return (Setting){dtype, SIDES[row / BOTH_FLOATS], {0, dtype == DT_FLOAT32 ? 2e-5 : 1e-12}};
}

#define EACH_SETTING(name) TEST_EACH(name, BOTH_FLOATS *COUNT_OF(SIDES))

static size_t place(const Tensor *x, int member, int i, int j)
{
    return ((size_t)member * x->shape.dim[1] + i) * x->shape.dim[2] + j;
}

static double get(const Tensor *x, int member, int i, int j)
{
    return tensor_at(x, place(x, member, i, j));
}

static void set(Tensor *x, int member, int i, int j, double value)
{
    element_set(x->dtype, x->data, place(x, member, i, j), scalar_of(x->dtype, value));
}

#define EACH_ELEMENT(x)                                                                            \
    for (int member = 0; member < BATCH; member++)                                                 \
        for (int i = 0; i < (x).shape.dim[1]; i++)                                                 \
            for (int j = 0; j < (x).shape.dim[2]; j++)

static Tensor random_matrices(Setting s, int columns)
{
    Tensor x = random_tensor(SHAPE(BATCH, s.side, columns));
    return tensor_convert(test_scope, &x, s.dtype);
}

/* Symmetric, with a dominant diagonal. With `turn`, the rows are rotated by so many places. */
static Tensor well_conditioned(Setting s, int turn)
{
    Tensor noise = random_matrices(s, s.side), x = tensor_zeros(s.dtype, noise.shape);
    EACH_ELEMENT(x)
    {
        set(&x, member, (i + turn) % s.side, j,
            get(&noise, member, MIN(i, j), MAX(i, j)) / s.side + 2 * (i == j));
    }
    return x;
}

static Tensor transposed(Tensor x)
{
    Tensor y = tensor_zeros(x.dtype, x.shape);
    EACH_ELEMENT(x)
    {
        set(&y, member, j, i, get(&x, member, i, j));
    }
    return y;
}

static Tensor product(Tensor a, Tensor b)
{
    Tensor y = tensor_zeros(b.dtype, b.shape);
    EACH_ELEMENT(y)
    {
        double total = 0;
        for (int k = 0; k < b.shape.dim[1]; k++)
            total += get(&a, member, i, k) * get(&b, member, k, j);
        set(&y, member, i, j, total);
    }
    return y;
}

/* Without `values`, ones. */
static Tensor diagonal(Setting s, const Tensor *values)
{
    Tensor y = tensor_zeros(s.dtype, SHAPE(BATCH, s.side, s.side));
    EACH_ELEMENT(y)
    {
        set(&y, member, i, j,
            i != j   ? 0
            : values ? tensor_at(values, (size_t)member * s.side + i)
                     : 1);
    }
    return y;
}

static Tensor triangle(Tensor x, bool lower)
{
    Tensor y = tensor_zeros(x.dtype, x.shape);
    EACH_ELEMENT(x)
    {
        set(&y, member, i, j, (lower ? j <= i : j >= i) ? get(&x, member, i, j) : 0);
    }
    return y;
}

static const Result *run_op(const char *op, const char *attrs, Tensor a, const Tensor *b)
{
    Draft draft = draft_create();
    draft_input(&draft, "a", a);
    if (b)
        draft_input(&draft, "b", *b);
    draft_node(&draft, "y", op, b ? "'a', 'b'" : "'a'", attrs);
    bool has_two = !strcmp(op, "Eigh") || !strcmp(op, "LogDet");
    return run_request(
        draft_json(&draft, has_two ? "'outputs': ['y:0', 'y:1']" : "'outputs': ['y']"));
}

EACH_SETTING(a_cholesky_factor_is_lower_and_gives_its_matrix_again)
{
    Setting s = begin(row);
    Tensor x = well_conditioned(s, 0), l = run_op("Cholesky", NULL, x, NULL)->tensor;
    expect_tensor("the triangle", l, triangle(l, true), EXACTLY);
    expect_tensor("l l'", product(l, transposed(l)), x, s.tolerance);
}

/* One column is a vector to BLAS, and 257 are two blocks. */
EACH_SETTING(solutions_satisfy_their_equations)
{
    Setting s = begin(row);
    Tensor x = well_conditioned(s, 0), pivoted = well_conditioned(s, 3);
    expect_tensor("Inverse", product(pivoted, run_op("Inverse", NULL, pivoted, NULL)->tensor),
                  diagonal(s, NULL), s.tolerance);
    for (int i = 0; i < 3; i++) {
        Tensor b = random_matrices(s, (int[]){1, 2, s.side < 100 ? 257 : 3}[i]);
        expect_tensor("Solve", product(pivoted, run_op("Solve", NULL, pivoted, &b)->tensor), b,
                      s.tolerance);
        for (int options = 0; options < 4; options++) {
            bool lower = options & 1, flip = options & 2;
            const char *attrs = FORMAT("'lower': %s, 'transpose': %s", lower ? "true" : "false",
                                       flip ? "true" : "false");
            Tensor a = flip ? transposed(triangle(x, lower)) : triangle(x, lower);
            expect_tensor(attrs, product(a, run_op("TriangularSolve", attrs, x, &b)->tensor), b,
                          s.tolerance);
        }
    }
}

EACH_SETTING(eigenvectors_are_orthonormal_and_their_values_rise)
{
    Setting s = begin(row);
    Tensor x = well_conditioned(s, 0);
    const Result *y = run_op("Eigh", NULL, x, NULL);
    Tensor v = y[1].tensor;
    expect_tensor("v' v", product(transposed(v), v), diagonal(s, NULL), s.tolerance);
    expect_tensor("x v", product(x, v), product(v, diagonal(s, &y->tensor)), s.tolerance);
    for (int i = 1; i < BATCH * s.side; i++)
        ck_assert(i % s.side == 0 || tensor_at(&y->tensor, i - 1) <= tensor_at(&y->tensor, i));
}

/* Rotating n rows by one place takes n - 1 exchanges. */
EACH_SETTING(a_determinant_is_the_product_of_the_eigenvalues_and_changes_sign_with_exchanges)
{
    Setting s = begin(row);
    Tensor values = run_op("Eigh", NULL, well_conditioned(s, 0), NULL)->tensor;
    random_seed(0);
    const Result *y = run_op("LogDet", NULL, well_conditioned(s, 1), NULL);
    for (int member = 0; member < BATCH; member++) {
        double total = 0;
        for (int i = 0; i < s.side; i++)
            total += log(tensor_at(&values, (size_t)member * s.side + i));
        ck_assert_double_eq_tol(tensor_at(&y->tensor, member), total,
                                s.side * s.tolerance.absolute);
        ck_assert_double_eq(tensor_at(&y[1].tensor, member), s.side % 2 ? 1 : -1);
    }
}

/* The middle member's last row and column are zeros, or its last diagonal element is NaN. */
EACH_SETTING(a_member_that_fails_is_nan_and_leaves_the_others_alone)
{
    static const char *const ops[] = {"Cholesky", "Inverse", "Solve", "TriangularSolve", "Eigh"};
    Setting s = begin(row);
    Tensor good = well_conditioned(s, 0), b = random_matrices(s, 2);
    for (int trial = 0; trial < 2 * COUNT_OF(ops) - 1; trial++) {
        const char *op = ops[trial / 2];
        const Tensor *sides = strstr(op, "Solve") ? &b : NULL;
        Tensor bad = transposed(good);
        for (int i = 0; i < s.side; i++) {
            set(&bad, 1, i, s.side - 1, 0);
            set(&bad, 1, s.side - 1, i, 0);
        }
        set(&bad, 1, s.side - 1, s.side - 1, trial % 2 ? 0 : NAN);
        int last = !strcmp(op, "Eigh");
        Tensor wanted = run_op(op, NULL, good, sides)[last].tensor;
        EACH_ELEMENT(wanted)
        {
            if (member == 1 && (j <= i || strcmp(op, "Cholesky") != 0))
                set(&wanted, member, i, j, NAN);
        }
        expect_tensor(op, run_op(op, NULL, bad, sides)[last].tensor, wanted, EXACTLY);
    }
}

/* If x = l l', then l' dx l is symmetric, and has the lower triangle of l' dl / 2. */
EACH_SETTING(choleskys_gradient_satisfies_its_equation)
{
    Setting s = begin(row);
    Tensor dl = random_matrices(s, s.side);
    Draft draft = draft_create();
    draft_input(&draft, "x", well_conditioned(s, 0));
    draft_input(&draft, "dl", dl);
    draft_node(&draft, "l", "Cholesky", "'x'", NULL);
    const Result *y =
        run_request(draft_json(&draft, "'gradients': {'of': 'l', 'wrt': 'x', 'dy': 'dl'}"));
    Tensor l = y->tensor, p = product(transposed(l), dl), wanted = tensor_zeros(s.dtype, l.shape);
    EACH_ELEMENT(wanted)
    {
        set(&wanted, member, i, j, get(&p, member, MAX(i, j), MIN(i, j)) / 2);
    }
    expect_tensor("l' dx l", product(transposed(l), product(y[1].tensor, l)), wanted, s.tolerance);
}

TEST(a_failed_member_that_plays_no_part_gets_a_gradient_of_zero)
{
    static const char *const ops[][2] = {
        {"Cholesky", "0.25"}, {"Inverse", "-0.0625"}, {"LogDet", "0.25"}};
    use_engine(NATIVE);
    for (int i = 0; i < COUNT_OF(ops); i++) {
        const Result *y = run_request(
            FORMAT("{'inputs': {'x': [[[0]], [[4]]]}, 'nodes': [{'name': 'all', 'op': '%s', "
                   "'inputs': ['x']}, {'name': 'y', 'op': 'Unpack', 'inputs': ['all']}], "
                   "'outputs': [], 'gradients': {'of': 'y:1', 'wrt': 'x'}}",
                   ops[i][0]));
        expect_tensor(ops[i][0], y->tensor, tensor_from(FORMAT("[[[0]], [[%s]]]", ops[i][1])),
                      TO_ROUNDING);
    }
}

/* Three steps of x = solve(a, x) give [8, 8] / [2, 4]^3, and three of p = cholesky(p) an eighth
 * root. */
TEST_EACH(a_loop_solves_and_factorises_and_is_differentiated, 3)
{
    use_engine((Variant[]){NATIVE, INTERPRETER, GPU_AND_CPU}[row]);
    const Result *y = run_request(
        "{'inputs': {'a': [[2, 0], [0, 4]], 'x0': [8, 8], 'p0': [[256]]}, 'nodes': ["
        "{'name': 's', 'op': 'Loop', 'attrs': {'steps': 3, 'carry': {'x': {'start': 'x0', 'next': "
        "'x1'}, 'p': {'start': 'p0', 'next': 'p1'}}, 'body': ["
        "{'name': 'x1', 'op': 'Solve', 'inputs': ['a', 'x']}, "
        "{'name': 'p1', 'op': 'Cholesky', 'inputs': ['p']}]}}, "
        "{'name': 'y', 'op': 'Add', 'inputs': ['s/x', 's/p']}], "
        "'gradients': {'of': 'y', 'wrt': ['a', 'p0']}}");
    expect_tensor("y", y[0].tensor, tensor_from("[[3, 2.125]]"), TO_ROUNDING);
    expect_tensor("by a", y[1].tensor, tensor_from("[[-1.5, -0.4375], [-0.4375, -0.09375]]"),
                  TO_ROUNDING);
    expect_tensor("by p0", y[2].tensor, tensor_from("[[0.001953125]]"), TO_ROUNDING);
}
