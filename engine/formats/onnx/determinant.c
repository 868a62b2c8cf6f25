/* ONNX's Det, by elimination. Each step takes the largest element that is left as its pivot, so a
 * pivot is 0 only when all the rest is. The last two rows need no division. The first and second
 * derivatives are therefore right for singular matrices too. */
#include "engine/formats/onnx/call.h"

/* Of x [batch, rows, columns], each matrix's row or column at `place` [batch, 1, 1]. */
static Node *line_at(Graph *g, Node *x, int axis, Node *place)
{
    return sum(g, only_if(g, equal(g, iota(g, x->shape, axis), place), x), AXIS(axis));
}

static Node *without_line(Graph *g, Node *x, int axis, Node *place)
{
    int rest = x->shape.dim[axis] - 1;
    Node *before = slice_axis(g, x, axis, 0, rest), *after = slice_axis(g, x, axis, 1, rest);
    return where(g, less(g, iota(g, before->shape, axis), place), before, after);
}

/* Replaces the matrices by smaller ones, and returns the factors by which their determinants
 * differ. */
static Node *eliminate(Graph *g, Node **matrices)
{
    Node *x = *matrices,
         *place = arg_extreme(g, FN_maximum, around(g, apply(g, FN_abs, x), 1, 3), 1);
    Node *side = like(g, place, x->shape.dim[1]), *i = apply2(g, FN_floor_divide, place, side),
         *j = apply2(g, FN_modulo, place, side);
    Node *row = line_at(g, x, 1, i), *pivot = line_at(g, row, 2, j),
         *others = without_line(g, x, 1, i);
    Node *ratios =
        divide(g, line_at(g, others, 2, j), where(g, is_zero(g, pivot), like(g, pivot, 1), pivot));
    *matrices = without_line(g, sub(g, others, mul(g, ratios, row)), 2, j);
    Node *even = is_zero(g, apply2(g, FN_modulo, add(g, i, j), like(g, i, 2)));
    return where(g, even, pivot, neg(g, pivot));
}

static Node *element(Graph *g, Node *x, int i, int j)
{
    return slice_axis(g, slice_axis(g, x, 1, i, 1), 2, j, 1);
}

static Node *determinant(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 2, MAX_RANK);
    int last = x->shape.rank - 1, side = x->shape.dim[last];
    require(c, x->shape.dim[last - 1] == side, ERR_SHAPE_MISMATCH,
            "the matrices of %s are not square", shape_text(c->scope, &x->shape));
    Shape batch = shape_without(x->shape, AXIS(last) | AXIS(last - 1));
    if (x->size == 0)
        return fill(g, x->dtype, batch, 1);
    x = around(g, x, last - 1, last);
    Node *product = fill(g, x->dtype, SCALAR, 1);
    while (x->shape.dim[1] > 2)
        product = mul(g, product, eliminate(g, &x));
    if (side > 1)
        x = sub(g, mul(g, element(g, x, 0, 0), element(g, x, 1, 1)),
                mul(g, element(g, x, 0, 1), element(g, x, 1, 0)));
    return reshape(g, mul(g, product, x), batch);
}

const OnnxOp ONNX_DETERMINANT[] = {
    {"Det", determinant, "F"},
    {0},
};
