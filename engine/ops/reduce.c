/* Ops that fold axes away, and those built on them. */
#include "engine/ops/activation.h"
#include "engine/ops/attrs.h"

#include <math.h>

static Axes reduced_axes(Call *c)
{
    return attr_axes(c, c->op->attrs[0].name, c->in[0]->shape.rank);
}

static Node *finish(Graph *g, Call *c, Node *y)
{
    return attr_bool(c, "keepDims") ? y : squeeze(g, y, reduced_axes(c));
}

static Node *reduction(Graph *g, Call *c)
{
    return finish(g, c, reduce(g, c->op->variant, c->in[0], reduced_axes(c)));
}

static Node *mean_op(Graph *g, Call *c)
{
    return finish(g, c, mean(g, c->in[0], reduced_axes(c)));
}

static Node *arg_extreme_op(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 1, MAX_RANK);
    int axis = attr_axis(c, "axis", x->shape.rank);
    require(c, x->shape.dim[axis] > 0, ERR_SHAPE_MISMATCH,
            "%s needs an element, but axis %d of shape %s is empty", c->op->name, axis,
            shape_text(c->scope, &x->shape));
    return squeeze(g, arg_extreme(g, c->op->variant, x, axis), AXIS(axis));
}

static Node *softmax(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 1, MAX_RANK);
    Axes axes = AXIS(attr_axis(c, c->op->attrs[0].name, x->shape.rank));
    return c->op->variant ? log_softmax_over(g, x, axes) : softmax_over(g, x, axes);
}

/* An infinite maximum is no use as a shift, and without one the result is right. A row of -Infinity
 * gets a total of 1 in place of 0, so that its slopes are 0 and not 0 / 0. */
static Node *log_sum_exp(Graph *g, Call *c)
{
    Axes axes = reduced_axes(c);
    Node *top = detach(g, reduce(g, FN_maximum, c->in[0], axes));
    Node *shift = only_if(g, apply(g, FN_is_finite, top), top);
    Node *total = sum(g, apply(g, FN_exp, sub(g, c->in[0], shift)), axes);
    Node *dead = equal(g, top, like(g, top, -INFINITY));
    total = add(g, total, cast(g, dead, total->dtype));
    return finish(g, c, add(g, apply(g, FN_log, total), where(g, dead, top, shift)));
}

#define KEEP_DIMS                                                                                  \
    {                                                                                              \
        "keepDims", ATTR_BOOL, OR_FLAG(false)                                                      \
    }
#define OVER_AXES                                                                                  \
    {                                                                                              \
        {"axis", ATTR_INTS, MAY_BE_ABSENT}, KEEP_DIMS                                              \
    }

// clang-format off
const Op REDUCE_OPS[] = {
    {"Sum", "The sum over the axes, by default all.", reduction, {{"x", NUMBER | EACH_PART}}, OVER_AXES, FN_add},
    {"Prod", "The product over the axes.", reduction, {{"x", NUMBER}}, OVER_AXES, FN_multiply},
    {"Mean", "The mean over the axes.", mean_op, {{"x", FLOAT | EACH_PART}}, OVER_AXES},
    {"Max", "The greatest element over the axes.", reduction, {{"x", PROMOTED}},
     {{"reductionIndices", ATTR_INTS, MAY_BE_ABSENT, "axis"}, KEEP_DIMS}, FN_maximum},
    {"Min", "The least element over the axes.", reduction, {{"x", PROMOTED}}, OVER_AXES, FN_minimum},
    {"All", "Whether all elements over the axes are true.", reduction, {{"x", BOOL}}, OVER_AXES, FN_minimum},
    {"Any", "Whether any element over the axes is true.", reduction, {{"x", BOOL}}, OVER_AXES, FN_maximum},
    {"ArgMax", "The first index of the greatest element along an axis, skipping NaN.", arg_extreme_op, {{"x", PROMOTED}},
     {{"axis", ATTR_INTS, OR_NUMBER(0)}}, FN_maximum},
    {"ArgMin", "The first index of the least element along an axis, skipping NaN.", arg_extreme_op, {{"x", PROMOTED}},
     {{"axis", ATTR_INTS, OR_NUMBER(0)}}, FN_minimum},
    {"Softmax", "exp(logits), scaled to sum to 1 along an axis.", softmax, {{"logits", FLOAT}}, {{"dim", ATTR_INTS, OR_NUMBER(-1), "axis"}}},
    {"LogSoftmax", "The logarithm of Softmax.", softmax, {{"logits", FLOAT}}, {{"axis", ATTR_INTS, OR_NUMBER(-1)}}, true},
    {"LogSumExp", "log(sum(exp(x))) over the axes, without overflow.", log_sum_exp, {{"x", FLOAT}}, OVER_AXES},
    {0},
};
// clang-format on
