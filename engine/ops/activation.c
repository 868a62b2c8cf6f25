#include "engine/ops/activation.h"

#include "engine/ops/attrs.h"

#include <math.h>

/* The float rows take their slope from the result, so a gradient need not keep x in memory. */
Node *relu(Graph *g, Node *x)
{
    return dtype_is_float(x->dtype) ? apply(g, FN_relu, x) : maximum(g, x, like(g, x, 0));
}

Node *relu6(Graph *g, Node *x)
{
    return dtype_is_float(x->dtype) ? apply(g, FN_relu6, x) : clip(g, x, 0, 6);
}

Node *prelu(Graph *g, Node *x, Node *alpha)
{
    return where(g, is_positive(g, x), x, mul(g, alpha, x));
}

Node *elu(Graph *g, Node *x)
{
    return where(g, is_positive(g, x), x, apply(g, FN_expm1, x));
}

/* 1 + erf and 1 + tanh would cancel for a negative x, so they are written with erfc and sigmoid. */
Node *gelu(Graph *g, Node *x, bool approximate)
{
    if (!approximate)
        return mul(g, scale(g, x, 0.5), apply(g, FN_erfc, scale(g, x, -M_SQRT1_2)));
    Node *cubic = mul(g, x, offset(g, scale(g, mul(g, x, x), 0.044715), 1));
    return mul(g, x, apply(g, FN_sigmoid, scale(g, cubic, 2 * sqrt(M_2_PI))));
}

/* Shifting by the maximum keeps exp() finite. The shift cancels, so it needs no gradient. */
static Node *shifted_logits(Graph *g, Node *x, Axes axes)
{
    return sub(g, x, detach(g, reduce(g, FN_maximum, x, axes)));
}

Node *softmax_over(Graph *g, Node *x, Axes axes)
{
    Node *weights = apply(g, FN_exp, shifted_logits(g, x, axes));
    return divide(g, weights, sum(g, weights, axes));
}

Node *softmax_input(const Node *y)
{
    if (!node_is_map(y, FN_divide) || !node_is_map(y->in[0], FN_exp) ||
        !node_is_map(y->in[0]->in[0], FN_subtract))
        return NULL;
    const Node *shifted = y->in[0]->in[0], *shift = shifted->in[1];
    while (shift->kind == NODE_VIEW || shift->kind == NODE_RESHAPE)
        shift = shift->in[0];
    return shift->kind == NODE_DETACH ? shifted->in[0] : NULL;
}

Node *log_softmax_over(Graph *g, Node *x, Axes axes)
{
    Node *shifted = shifted_logits(g, x, axes);
    return sub(g, shifted, apply(g, FN_log, sum(g, apply(g, FN_exp, shifted), axes)));
}

static Node *per_channel(Graph *g, Call *c, int input, const Node *x, int after_channels)
{
    Node *values = blame_input(c, input);
    Shape shape = values->shape;
    for (int i = 0; i < after_channels && values->shape.rank == 1; i++)
        shape_push(g, &shape, 1);
    return broadcast(g, reshape(g, values, shape), x->shape);
}

Node *bias_and_activate(Graph *g, Call *c, Node *x, int after_channels)
{
    enum { LINEAR, RELU, RELU6, ELU, SIGMOID, LEAKY, PRELU };
    static const char *const names[] = {"linear",  "relu",      "relu6", "elu",
                                        "sigmoid", "leakyrelu", "prelu", NULL};
    if (c->in[2])
        x = add(g, x, per_channel(g, c, 2, x, after_channels));
    switch (attr_choice(c, "activation", names)) {
    case RELU:
        return relu(g, x);
    case RELU6:
        return relu6(g, x);
    case ELU:
        return elu(g, x);
    case SIGMOID:
        return apply(g, FN_sigmoid, x);
    case LEAKY:
        return prelu(g, x, like(g, x, attr_value(c, "leakyreluAlpha", x->dtype)));
    case PRELU:
        require(c, c->in[3], ERR_INVALID_REQUEST,
                "the activation prelu needs the input \"preluActivationWeights\"");
        return prelu(g, x, per_channel(g, c, 3, x, after_channels));
    default:
        return x;
    }
}
