/* Factorisations and solves. */
#include "engine/formats/tensorflow/graph_row.h"

static Node *matrices(Lowering *l)
{
    Node *x = lowering_input(l, 0);
    int rank = x->shape.rank;
    require(l, rank >= 2 && x->shape.dim[rank - 1] == x->shape.dim[rank - 2], ERR_SHAPE_MISMATCH,
            "the input of shape %s does not hold square matrices", shape_text(l->scope, &x->shape));
    require(l, !l->in[0].imag, ERR_UNSUPPORTED_MODEL, "%s is not supported for complex64",
            row_of(l)->name);
    return x;
}

static Node *transposed(Graph *g, Node *x)
{
    return move_axis(g, x, x->shape.rank - 1, x->shape.rank - 2);
}

/* TensorFlow reads a symmetric matrix from its lower triangle. */
static Node *mirrored(Graph *g, Node *x)
{
    int last = x->shape.rank - 1;
    Node *lower = less_equal(g, iota(g, x->shape, last), iota(g, x->shape, last - 1));
    return where(g, lower, x, transposed(g, x));
}

/* Its gradient covers both triangles nevertheless. */
static Node *lower_cholesky(Graph *g, Lowering *l)
{
    Node *x = matrices(l);
    return OP(l, "Cholesky", IN(stand_in(g, mirrored(g, x), x)), NO_ATTRS);
}

static Node *self_adjoint_eig(Graph *g, Lowering *l)
{
    l->outputs = lowering_call(l, "Eigh", &(Value){mirrored(g, matrices(l))}, 1, NO_ATTRS);
    if (!node_flag(l, "compute_v", true))
        l->outputs.at[1].real = fill(g, l->outputs.at[0].real->dtype, SHAPE(0), 0);
    return NULL;
}

static Node *with_adjoint(Graph *g, Lowering *l)
{
    Node *x = matrices(l);
    ValueList operands = row_operands(l);
    operands.at[0].real = node_flag(l, "adjoint", false) ? transposed(g, x) : x;
    return first_of(row_apply(l, operands, NO_ATTRS));
}

static Node *log_determinant(Graph *g, Lowering *l)
{
    (void)g;
    ValueList both = row_apply(l, row_operands(l), NO_ATTRS);
    lowering_output(l, both.at[1].real);
    return both.at[0].real;
}

static Node *determinant(Graph *g, Lowering *l)
{
    ValueList both = row_apply(l, row_operands(l), NO_ATTRS);
    return mul(g, both.at[1].real, apply(g, FN_exp, both.at[0].real));
}

// clang-format off
const GraphOp GRAPH_LINALG_OPS[] = {
    {"Cholesky", 1, .lower = lower_cholesky},
    {"MatrixInverse", 1, .op = "Inverse", .lower = with_adjoint, .reads = "adjoint"},
    {"MatrixSolve", 2, .op = "Solve", .lower = with_adjoint, .reads = "adjoint"},
    {"MatrixTriangularSolve", 2, {{"lower", FROM_ATTR("lower")}, {"transpose", FROM_ATTR("adjoint")}}, "TriangularSolve"},
    {"LogMatrixDeterminant", 1, .op = "LogDet", .lower = log_determinant, .outputs = "sign log_abs_determinant"},
    {"MatrixDeterminant", 1, .op = "LogDet", .lower = determinant},
    {"SelfAdjointEigV2", 1, .op = "Eigh", .lower = self_adjoint_eig, .reads = "compute_v", .outputs = "e v"},
    {0},
};
// clang-format on
