#include "engine/ops/activation.h"

#include "engine/ops/attrs.h"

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
