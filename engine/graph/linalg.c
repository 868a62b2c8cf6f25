/* Each rule is made of solves and products, so it can be differentiated again. With a' for the
 * transpose of a, and dx for the cotangent of x:
 *
 *     x = solve(a, b)     db = solve(a', dx)       da = -db x'
 *     y = log |det a|     da = dy inverse(a')
 *
 * LU factors are treated as another way of storing their matrix: their cotangent is the matrix's
 * own. So pivoting is never differentiated, and one factorisation serves derivatives of any order.
 */
#include "engine/graph/linalg.h"

#include "engine/graph/build.h"

#include <assert.h>

static Node *call(Graph *g, Routine routine, int options, Shape shape, Node *a, Node *b)
{
    assert(a->shape.rank == 3 && (!b || (b->dtype == a->dtype && b->shape.dim[0] == shape.dim[0])));
    Node node = {.kind = NODE_LINALG,
                 .dtype = a->dtype,
                 .shape = shape,
                 .routine = routine,
                 .value = {.i = options}};
    return graph_node(g, node, (Node *[]){a, b}, b ? 2 : 1);
}

static int side_of(const Node *x)
{
    return x->shape.dim[2];
}

static Shape with_rows(const Node *x, int rows)
{
    return SHAPE(x->shape.dim[0], rows, side_of(x));
}

static Node *transposed(Graph *g, Node *x)
{
    return move_axis(g, x, 1, 2);
}

/* a b, each of them transposed first if its flag says so. */
static Node *product(Graph *g, Node *a, bool flip_a, Node *b, bool flip_b)
{
    enum { ROW = 1, COLUMN, DEPTH };
    Shape result = SHAPE(a->shape.dim[0], a->shape.dim[1 + flip_a], b->shape.dim[2 - flip_b]),
          loop = shape_inserting(g, result, DEPTH, a->shape.dim[2 - flip_a]);
    IndexMap map_a = map_constant(loop, a->shape), map_b = map_constant(loop, b->shape),
             map_y = map_aligned(loop, result);
    map_a.step[0][0] = map_a.step[1 + flip_a][ROW] = map_a.step[2 - flip_a][DEPTH] = 1;
    map_b.step[0][0] = map_b.step[1 + flip_b][DEPTH] = map_b.step[2 - flip_b][COLUMN] = 1;
    return contract(g, a, &map_a, b, &map_b, &map_y);
}

static Node *on_diagonal(Graph *g, int side)
{
    return equal(g, iota(g, SHAPE(side, side), 0), iota(g, SHAPE(side, side), 1));
}

/* With zeros beyond the diagonal. */
static Node *triangle(Graph *g, Node *x, bool upper)
{
    Shape square = shape_without(x->shape, AXIS(0));
    return only_if(g, less_equal(g, iota(g, square, !upper), iota(g, square, upper)), x);
}

static Node *symmetric_part(Graph *g, Node *x)
{
    return scale(g, add(g, x, transposed(g, x)), 0.5);
}

Node *identity_matrices(Graph *g, DType dtype, int batch, int side)
{
    return broadcast(g, cast(g, on_diagonal(g, side), dtype), SHAPE(batch, side, side));
}

Node *cholesky(Graph *g, Node *x)
{
    return call(g, ROUTINE_CHOLESKY, 0, x->shape, x, NULL);
}

Node *triangular_solve(Graph *g, Node *a, Node *b, int options)
{
    return call(g, ROUTINE_TRIANGULAR_SOLVE, options, b->shape, a, b);
}

Node *lu_factor(Graph *g, Node *x)
{
    return call(g, ROUTINE_LU, 0, with_rows(x, side_of(x) + 1), x, NULL);
}

Node *lu_solve(Graph *g, Node *factors, Node *b, int options)
{
    return call(g, ROUTINE_LU_SOLVE, options, b->shape, factors, b);
}

LogDeterminant lu_log_determinant(Graph *g, Node *factors)
{
    int batch = factors->shape.dim[0];
    if (side_of(factors) == 0) {
        Node *zero = fill(g, factors->dtype, SHAPE(batch, 1, 1), 0);
        return (LogDeterminant){zero, like(g, zero, 1)};
    }
    Node *both = call(g, ROUTINE_LU_LOG_DET, 0, SHAPE(batch, 2, 1), factors, NULL);
    return (LogDeterminant){slice_axis(g, both, 1, 0, 1), detach(g, slice_axis(g, both, 1, 1, 1))};
}

static Node *eigenvector_rows(Graph *g, Node *packed)
{
    return slice_axis(g, packed, 1, 0, side_of(packed));
}

/* They have a node of their own, so that their gradient does not pass through that of the vectors,
 * which is infinite where eigenvalues are equal. */
static Node *eigenvalues(Graph *g, Node *packed)
{
    return call(g, ROUTINE_EIGENVALUES, 0, with_rows(packed, 1), packed->in[0], packed);
}

Eigensystem eigh(Graph *g, Node *x)
{
    if (x->size == 0)
        return (Eigensystem){reshape(g, x, with_rows(x, 1)), x};
    Node *packed = call(g, ROUTINE_EIGH, 0, with_rows(x, side_of(x) + 1), x, NULL);
    return (Eigensystem){eigenvalues(g, packed), transposed(g, eigenvector_rows(g, packed))};
}

bool linalg_is_solve(const Node *node)
{
    return node->kind == NODE_LINALG &&
           (node->routine == ROUTINE_TRIANGULAR_SOLVE || node->routine == ROUTINE_LU_SOLVE);
}

/* The formula takes 4 n^3 operations. A routine that undoes the factorisation block by block takes
 * a sixth of that, so the formula is left to the derivatives of this gradient. */
static Node *cholesky_rule(Graph *g, Node *l, Node *dl)
{
    Node *p = triangle(g, product(g, l, true, triangle(g, dl, false), false), false);
    p = where(g, on_diagonal(g, side_of(l)), scale(g, p, 0.5), p);
    p = transposed(g, triangular_solve(g, l, p, SOLVE_TRANSPOSED));
    return stand_in(g, call(g, ROUTINE_CHOLESKY_GRADIENT, 0, l->shape, l, dl),
                    symmetric_part(g, triangular_solve(g, l, p, SOLVE_TRANSPOSED)));
}

/* A matrix's cotangent, as that of its factors. */
static Node *for_factors(Graph *g, Node *da, const Node *factors)
{
    IndexMap padding = map_aligned(factors->shape, da->shape);
    return view(g, da, &padding);
}

static Node *solve_rule(Graph *g, Node *x, int operand, Node *dx)
{
    int options = x->value.i;
    Node *db = call(g, x->routine, options ^ SOLVE_TRANSPOSED, x->shape, x->in[0], dx);
    if (operand == 1)
        return db;
    Node *da = options & SOLVE_TRANSPOSED ? product(g, x, false, neg(g, db), true)
                                          : product(g, neg(g, db), false, x, true);
    return x->routine == ROUTINE_LU_SOLVE ? for_factors(g, da, x->in[0])
                                          : triangle(g, da, options & SOLVE_UPPER);
}

static Node *log_determinant_rule(Graph *g, Node *factors, Node *dy)
{
    Node *identity = identity_matrices(g, dy->dtype, dy->shape.dim[0], side_of(factors));
    Node *inverse = lu_solve(g, factors, identity, SOLVE_TRANSPOSED);
    return for_factors(g, mul(g, slice_axis(g, dy, 1, 0, 1), inverse), factors);
}

/* With the vectors as the rows of v, dx is the symmetric part of v' c v, where
 * c[i, j] = (dv v')[i, j] / (w[i] - w[j]) off the diagonal. */
static Node *eigenvectors_rule(Graph *g, Node *packed, Node *dy)
{
    Node *v = eigenvector_rows(g, packed), *w = eigenvalues(g, packed);
    Node *diagonal = on_diagonal(g, side_of(v));
    Node *gaps = where(g, diagonal, like(g, v, 1), sub(g, transposed(g, w), w));
    Node *c =
        unless(g, diagonal, divide(g, product(g, eigenvector_rows(g, dy), false, v, true), gaps));
    return product(g, v, true, product(g, symmetric_part(g, c), false, v, false), false);
}

static Node *eigenvalues_rule(Graph *g, Node *packed, Node *dw)
{
    Node *v = eigenvector_rows(g, packed);
    return product(g, v, true, mul(g, transposed(g, dw), v), false);
}

Node *linalg_rule(Graph *g, Node *y, int operand, Node *dy)
{
    switch (y->routine) {
    case ROUTINE_CHOLESKY:
        return cholesky_rule(g, y, dy);
    case ROUTINE_TRIANGULAR_SOLVE:
    case ROUTINE_LU_SOLVE:
        return solve_rule(g, y, operand, dy);
    case ROUTINE_LU:
        return slice_axis(g, dy, 1, 0, side_of(y));
    case ROUTINE_LU_LOG_DET:
        return log_determinant_rule(g, y->in[0], dy);
    case ROUTINE_EIGH:
        return eigenvectors_rule(g, y, dy);
    case ROUTINE_EIGENVALUES:
        return operand == 0 ? eigenvalues_rule(g, y->in[1], dy) : NULL;
    default:
        assert(!"Cholesky's gradient stands in for a formula, which takes its cotangent");
        return NULL;
    }
}
