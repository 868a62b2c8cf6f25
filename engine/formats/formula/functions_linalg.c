/* NumPy's products, norms and factorisations. */
#include "engine/formats/formula/functions.h"
#include "engine/formats/formula/operators.h"

#include <math.h>

/* Sums over the last `count` axes of a and the first `count` of b. */
static const Item *contracted(Evaluation *e, const Item *a, const Item *b, int count)
{
    Shape left = item_shape(e, a), right = item_shape(e, b);
    int kept = left.rank - count;
    require(e,
            count >= 0 && kept >= 0 && count <= right.rank &&
                !memcmp(left.dim + kept, right.dim, (size_t)count * sizeof(int)),
            ERR_SHAPE_MISMATCH, "the shapes %s and %s do not share %d axes to sum over",
            shape_text(e->scope, &left), shape_text(e->scope, &right), count);
    Shape shape = shape_without(left, AXIS(left.rank) - AXIS(kept));
    for (int axis = count; axis < right.rank; axis++)
        shape_push(e->g, &shape, right.dim[axis]);
    int depth = (int)shape_span(&right, 0, count);
    return item_reshape(
        e,
        operator_binary(
            e, "@", item_reshape(e, a, SHAPE((int)shape_span(&left, 0, kept), depth)),
            item_reshape(e, b, SHAPE(depth, (int)shape_span(&right, count, right.rank)))),
        shape);
}

/* The last axis of a meets the last but one of b, or for `inner` its last. */
static const Item *dot(Evaluation *e, const Builtin *self, const Item *const *in)
{
    int rank = item_shape(e, in[1]).rank;
    if (!rank || !item_shape(e, in[0]).rank)
        return contracted(e, in[0], in[1], 0);
    bool inner = !strcmp(self->names, "inner");
    if (!inner && rank <= 2)
        return operator_binary(e, "@", in[0], in[1]);
    int summed = inner ? rank - 1 : rank - 2;
    Shape order = SHAPE(summed);
    for (int axis = 0; axis < rank; axis++)
        if (axis != summed)
            shape_push(e->g, &order, axis);
    return contracted(e, in[0], item_transpose(e, in[1], order), 1);
}

static const Item *tensordot(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    return contracted(e, in[0], in[1], item_int(e, in[2], "axes of tensordot"));
}

static const Item *norm(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *order = in[1], *x = OP1(e, "Abs", in[0]);
    x = dtype_is_float(item_dtype(e, x)) ? x : item_cast(e, x, default_float(e->doubles));
    int axes = in[2]->kind == ITEM_LIST ? in[2]->items.count
               : is_given(in[2])        ? 1
                                        : item_shape(e, x).rank;
    bool euclidean = !is_given(order) || (order->string && !strcmp(order->string, "fro"));
    require(e, euclidean || (axes == 1 && order->kind == ITEM_NUMBER && order->number != 0),
            ERR_INVALID_ATTR,
            "ord of norm must be None or \"fro\", or along one axis a number other than 0");
    if (euclidean || order->number == 2)
        return OP1(
            e, "Sqrt",
            APPLY(e, "Sum", {.item = OP1(e, "Square", x)}, {"axis", in[2]}, {"keepDims", in[3]}));
    if (isinf(order->number) || order->number == 1)
        return APPLY(e,
                     order->number == 1  ? "Sum"
                     : order->number > 0 ? "Max"
                                         : "Min",
                     {.item = x}, {"axis", in[2]}, {"keepDims", in[3]});
    x = APPLY(e, "Sum", {.item = OP2(e, "Pow", x, order)}, {"axis", in[2]}, {"keepDims", in[3]});
    return OP2(e, "Pow", x, item_number(e, PLAIN_FLOAT, 1 / order->number));
}

static const Item *square_matrices(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape shape = item_shape(e, in[0]);
    require(e, shape.rank >= 2 && shape.dim[shape.rank - 1] == shape.dim[shape.rank - 2],
            ERR_SHAPE_MISMATCH, "the matrices must be square, but the shape is %s",
            shape_text(e->scope, &shape));
    return in[0];
}

static const Item *all_results(Evaluation *e, const Builtin *self, const Item *const *in)
{
    return item_list(e, FORM_RESULTS, OP1(e, self->op, in[0])->items);
}

// clang-format off
const Builtin LINALG_FUNCTIONS[] = {
    {"dot", "a b", .call = dot},
    {"inner", "a b", .call = dot},
    {"outer", "a b", "ravel(a)[:, None] * ravel(b)"},
    {"tensordot", "a b axes=2", .call = tensordot},
    {"norm linalg.norm", "x ord=None axis=None keepdims=False", .call = norm},
    {"slogdet linalg.slogdet", "a", "`.log_det`(a)[::-1]"},
    {"det linalg.det", "a", "`.signed_exp`(`.log_det`(a))"},
    {".log_det", "a", .call = all_results, "LogDet"},
    {".signed_exp", "pair", "pair[1] * Exp(pair[0])"},
    /* NumPy reads the lower triangle where the ops read the symmetric part. */
    {"linalg.cholesky", "a", "Cholesky(`.mirrored`(a))"},
    {"linalg.eigh", "a", "Eigh(`.mirrored`(a))"},
    {"eigvalsh linalg.eigvalsh", "a", "linalg.eigh(a)[0]"},
    {".mirrored", "a", "`.stand_in`(tril(`.square`(a)) + tril(a, -1).mT, a)"},
    {".square", "a", .call = square_matrices},
    {0},
};
// clang-format on
