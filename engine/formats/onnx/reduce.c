/* ONNX ops that fold or run along an axis, and products. */
#include "engine/formats/onnx/call.h"

#include <string.h>

enum { SUM, PRODUCT, MAXIMUM, MINIMUM, MEAN, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

static Shape listed(Axes axes)
{
    Shape list = SCALAR;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (axes & AXIS(axis))
            list.dim[list.rank++] = axis;
    return list;
}

static Node *reduced_floats(Graph *g, OnnxCall *c, Node *x, Axes axes)
{
    if (c->variant == MEAN)
        return mean(g, x, axes);
    if (c->variant == LOG_SUM)
        return apply(g, FN_log, sum(g, x, axes));
    if (c->variant == LOG_SUM_EXP)
        return OP(c->l, "LogSumExp", IN(x),
                  WITH({"axis", a_list(c->l, listed(axes))}, {"keepDims", a_flag(true)}));
    Node *squares = sum(g, mul(g, x, x), axes); /* as in PyTorch, the slope of a norm is 0 at 0 */
    return unless(g, is_zero(g, squares), apply(g, FN_sqrt, squares));
}

static Node *reduced(Graph *g, OnnxCall *c, Node *x, Axes axes)
{
    static const Function folds[] = {
        [SUM] = FN_add, [PRODUCT] = FN_multiply, [MAXIMUM] = FN_maximum, [MINIMUM] = FN_minimum};
    if (c->variant <= MINIMUM)
        return reduce(g, folds[c->variant], x, axes);
    if (c->variant == L1 || c->variant == SUM_SQUARE)
        return sum(g, c->variant == L1 ? apply(g, FN_abs, x) : mul(g, x, x), axes);
    return cast(g,
                reduced_floats(g, c, dtype_is_float(x->dtype) ? x : cast(g, x, DT_FLOAT64), axes),
                x->dtype);
}

static Node *reduction(Graph *g, OnnxCall *c)
{
    int rank = c->x[0]->shape.rank;
    Axes axes = onnx_axes(c, onnx_list(c, 1, "axes"), rank);
    axes = axes || onnx_int(c, "noop_with_empty_axes", 0) ? axes : AXIS(rank) - 1;
    Node *y = reduced(g, c, c->x[0], axes);
    return onnx_int(c, "keepdims", 1) ? y : squeeze(g, y, axes);
}

static Node *arg_extreme_op(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), x->shape.rank),
        length = onnx_size(c, x->shape.dim[axis], 1);
    bool last = onnx_int(c, "select_last_index", 0);
    Node *index = arg_extreme(g, c->variant, reverse(g, x, last ? AXIS(axis) : 0), axis);
    index = cast(g, last ? sub(g, like(g, index, length - 1), index) : index, DT_INT64);
    return onnx_int(c, "keepdims", 1) ? index : squeeze(g, index, AXIS(axis));
}

/* Before opset 13, the axis and all after it count as one. */
static Node *softmax(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    int axis = onnx_axis(c, onnx_int(c, "axis", c->opset < 13 ? 1 : -1), x->shape.rank);
    if (c->opset < 13) {
        x = around(g, x, axis, x->shape.rank);
        axis = 1;
    }
    const char *name = c->node->op->name;
    Node *y = strcmp(name, "Hardmax")
                  ? OP(c->l, name, IN(x), WITH({"axis", a_number(axis)}))
                  : cast(g, equal(g, iota(g, x->shape, axis), arg_extreme(g, FN_maximum, x, axis)),
                         x->dtype);
    return reshape(g, y, c->x[0]->shape);
}

static Node *cumulative(Graph *g, OnnxCall *c)
{
    (void)g;
    return OP(c->l, c->variant == SUM ? "Cumsum" : "Cumprod", IN(c->x[0]),
              WITH({"axis", a_number(onnx_axis(c, onnx_scalar(c, 1, 0), c->x[0]->shape.rank))},
                   {"exclusive", a_flag(onnx_int(c, "exclusive", 0))},
                   {"reverse", a_flag(onnx_int(c, "reverse", 0))}));
}

static Node *mat_mul(Graph *g, OnnxCall *c)
{
    (void)g;
    return onnx_product(c, c->x[0], c->x[1]);
}

static Node *gemm(Graph *g, OnnxCall *c)
{
    int most = c->variant ? MAX_RANK : 2;
    Node *y = OP(c->l, "MatMul", IN(onnx_input(c, 0, 2, most), onnx_input(c, 1, 2, most)),
                 WITH({"transposeA", a_flag(onnx_int(c, "transA", 0))},
                      {"transposeB", a_flag(onnx_int(c, "transB", 0))}));
    double alpha = onnx_float(c, "alpha", 1), beta = onnx_float(c, "beta", 1);
    require(c, dtype_holds(y->dtype, alpha) && dtype_holds(y->dtype, beta), ERR_UNSUPPORTED_MODEL,
            "alpha and beta must be %s", dtype_name(y->dtype));
    require(c, !onnx_int(c, "transBatchA", 0) && !onnx_int(c, "transBatchB", 0),
            ERR_UNSUPPORTED_MODEL, "transBatchA and transBatchB are not supported");
    y = scale(g, y, alpha);
    return c->x[2] && beta != 0 ? add(g, y, broadcast(g, scale(g, c->x[2], beta), y->shape)) : y;
}

static Node *einsum(Graph *g, OnnxCall *c)
{
    (void)g;
    const Wire__Attribute *equation = onnx_attribute(c->node, "equation");
    return lowering_op(c->l, "Einsum", c->x, c->count,
                       WITH({"equation", a_string(equation && equation->s ? equation->s : "")}));
}

#define AXES "axes keepdims noop_with_empty_axes"

// clang-format off
const OnnxOp ONNX_REDUCE[] = {
    {"ReduceSum", reduction, "N?k", AXES, SUM},
    {"ReduceProd", reduction, "N?k", AXES, PRODUCT},
    {"ReduceMax", reduction, "A?k", AXES, MAXIMUM},
    {"ReduceMin", reduction, "A?k", AXES, MINIMUM},
    {"ReduceMean", reduction, "N?k", AXES, MEAN},
    {"ReduceL1", reduction, "N?k", AXES, L1},
    {"ReduceL2", reduction, "N?k", AXES, L2},
    {"ReduceSumSquare", reduction, "N?k", AXES, SUM_SQUARE},
    {"ReduceLogSum", reduction, "N?k", AXES, LOG_SUM},
    {"ReduceLogSumExp", reduction, "N?k", AXES, LOG_SUM_EXP},
    {"ArgMax", arg_extreme_op, "N", "axis keepdims select_last_index", FN_maximum},
    {"ArgMin", arg_extreme_op, "N", "axis keepdims select_last_index", FN_minimum},
    {"Softmax", softmax, "F", "axis"},
    {"LogSoftmax", softmax, "F", "axis"},
    {"Hardmax", softmax, "F", "axis"},
    {"CumSum", cumulative, "Nk", "exclusive reverse", SUM},
    {"CumProd", cumulative, "Nk", "exclusive reverse", PRODUCT},
    {"MatMul", mat_mul, "NN"},
    {"Gemm", gemm, "NN?N", "alpha beta transA transB broadcast"},
    {"com.microsoft:FusedMatMul", gemm, "FF", "alpha transA transB transBatchA transBatchB", true},
    {"Einsum", einsum, "N*", "equation"},
    {0},
};
// clang-format on
