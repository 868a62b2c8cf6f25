/* Factorisations of square matrices, and what they solve. Leading axes are a batch. */
#include "engine/graph/linalg.h"
#include "engine/ops/attrs.h"

static Shape batch_of(const Node *x)
{
    return shape_without(x->shape, 3U << (x->shape.rank - 2));
}

static int side_of(const Node *x)
{
    return x->shape.dim[x->shape.rank - 1];
}

/* The first input, as [batch, side, side]. */
static Node *square_matrices(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 2, MAX_RANK);
    int rows = x->shape.rank - 2;
    require(c, x->shape.dim[rows] == side_of(x), ERR_SHAPE_MISMATCH,
            "the matrices of %s, of shape %s, are not square", c->op->inputs[0].name,
            shape_text(c->scope, &x->shape));
    return around(g, x, rows, rows + 1);
}

static Node *cholesky_op(Graph *g, Call *c)
{
    return reshape(g, cholesky(g, square_matrices(g, c)), c->in[0]->shape);
}

static Node *inverse(Graph *g, Call *c)
{
    Node *x = square_matrices(g, c);
    Node *identity = identity_matrices(g, x->dtype, x->shape.dim[0], side_of(x));
    return reshape(g, lu_solve(g, lu_factor(g, x), identity, 0), c->in[0]->shape);
}

static Node *log_det(Graph *g, Call *c)
{
    LogDeterminant y = lu_log_determinant(g, lu_factor(g, square_matrices(g, c)));
    output(c, reshape(g, y.log, batch_of(c->in[0])));
    return reshape(g, y.sign, batch_of(c->in[0]));
}

static Node *eigh_op(Graph *g, Call *c)
{
    Eigensystem y = eigh(g, square_matrices(g, c));
    Shape shape = c->in[0]->shape;
    output(c, reshape(g, y.values, shape_without(shape, AXIS(shape.rank - 1))));
    return reshape(g, y.vectors, shape);
}

/* The second input, with the batch of both. A vector is one column. */
static Node *right_sides(Graph *g, Call *c)
{
    Node *a = c->in[0], *b = input_of_rank(c, 1, 1, MAX_RANK);
    if (b->shape.rank == 1)
        b = reshape(g, b, SHAPE(b->size, 1));
    int rows = b->shape.dim[b->shape.rank - 2];
    require(c, rows == side_of(a), ERR_SHAPE_MISMATCH,
            "a of shape %s has %d rows, but b of shape %s has %d", shape_text(c->scope, &a->shape),
            side_of(a), shape_text(c->scope, &c->in[1]->shape), rows);
    Shape shape = broadcast_shapes(g, batch_of(a), batch_of(b));
    shape_push(g, &shape, rows);
    shape_push(g, &shape, side_of(b));
    return broadcast(g, b, shape);
}

/* The batch axes along which a is broadcast become further columns of b, so a is not repeated. */
static Node *solve_op(Graph *g, Call *c)
{
    Node *a = square_matrices(g, c), *b = right_sides(g, c);
    int rank = b->shape.rank, missing = rank - c->in[0]->shape.rank;
    int order[MAX_AXES], inverse_order[MAX_AXES], placed = 0, rows = 0;
    for (int as_columns = 0; as_columns < 2; as_columns++) {
        rows = placed - 1;
        for (int i = 0; i < rank; i++) {
            bool shared = i < rank - 2 && (i < missing || c->in[0]->shape.dim[i - missing] == 1);
            if ((shared || i == rank - 1) == as_columns) {
                inverse_order[i] = placed;
                order[placed++] = i;
            }
        }
    }
    Node *moved = transpose(g, b, order), *x = around(g, moved, rows, rows + 1);
    if (c->op->variant)
        x = triangular_solve(g, a, x,
                             (attr_bool(c, "lower") ? 0 : SOLVE_UPPER) |
                                 (attr_bool(c, "transpose") ? SOLVE_TRANSPOSED : 0));
    else
        x = lu_solve(g, lu_factor(g, a), x, 0);
    x = transpose(g, reshape(g, x, moved->shape), inverse_order);
    return c->in[1]->shape.rank == 1 ? squeeze(g, x, AXIS(rank - 1)) : x;
}

// clang-format off
const Op FACTORISE_OPS[] = {
    {"Cholesky", "The lower factor of x's symmetric part. NaN if that is not positive definite.", cholesky_op, {{"x", FLOAT}}},
    {"Inverse", "The inverse of each matrix. NaN if it is singular.", inverse, {{"x", FLOAT}}},
    {"Solve", "The x with a x = b, where b is one vector or has matrices. Batches broadcast. NaN if a is singular.",
     solve_op, {{"a", FLOAT}, {"b", FLOAT}}},
    {"TriangularSolve", "Solve with one triangle of a, or with the transpose of that triangle.", solve_op,
     {{"a", FLOAT}, {"b", FLOAT}}, {{"lower", ATTR_BOOL, OR_FLAG(true)}, {"transpose", ATTR_BOOL, OR_FLAG(false)}}, true},
    {"LogDet", "The log of the determinant's magnitude, and its sign. For a singular matrix, -Infinity and 0.", log_det,
     {{"x", FLOAT}}},
    {"Eigh", "The rising eigenvalues of x's symmetric part, and its eigenvectors as columns.", eigh_op, {{"x", FLOAT}}},
    {0},
};
// clang-format on
