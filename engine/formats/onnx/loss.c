/* ONNX's two losses. */
#include "engine/formats/onnx/call.h"

static Node *likelihood_loss(Graph *g, OnnxCall *c, Node *logarithms)
{
    enum { MEAN, SUM, NONE };
    Shape examples = shape_without(logarithms->shape, AXIS(1));
    Node *target = onnx_reshape(c, cast(g, c->x[1], DT_INT64), examples);
    Node *ignored = onnx_attribute(c->node, "ignore_index")
                        ? equal(g, target, like(g, target, onnx_int(c, "ignore_index", 0)))
                        : fill(g, DT_BOOL, examples, 0);
    int classes = logarithms->shape.dim[1], last = examples.rank;
    target = onnx_indices(c, unless(g, ignored, target), classes);
    Node *rows = reshape(g, move_axis(g, logarithms, 1, last), SHAPE(target->size, classes));
    Node *chosen =
        reshape(g, take_in_rows(g, rows, reshape(g, target, SHAPE(target->size, 1))), examples);
    Node *weights =
        c->x[2] ? take(g, onnx_reshape(c, c->x[2], SHAPE(classes)), target, 0) : like(g, chosen, 1);
    Node *losses = unless(g, ignored, neg(g, mul(g, chosen, weights)));
    int reduction = onnx_choice(c, "reduction", "mean sum none");
    if (reduction == NONE)
        return losses;
    Axes all = AXIS(last) - 1;
    Node *total = sum(g, losses, all);
    return squeeze(
        g, reduction == SUM ? total : divide(g, total, sum(g, unless(g, ignored, weights), all)),
        all);
}

static Node *negative_log_likelihood(Graph *g, OnnxCall *c)
{
    return likelihood_loss(g, c, onnx_input(c, 0, 2, MAX_RANK));
}

static Node *softmax_cross_entropy(Graph *g, OnnxCall *c)
{
    Node *logarithms =
        OP(c->l, "LogSoftmax", IN(onnx_input(c, 0, 2, MAX_RANK)), WITH({"axis", a_number(1)}));
    onnx_output(c, likelihood_loss(g, c, logarithms));
    return logarithms;
}

// clang-format off
const OnnxOp ONNX_LOSS[] = {
    {"NegativeLogLikelihoodLoss", negative_log_likelihood, "Fi?F", "ignore_index reduction"},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy, "Fi?F", "ignore_index reduction"},
    {0},
};
// clang-format on
