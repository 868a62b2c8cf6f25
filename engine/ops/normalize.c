/* Normalisation by given statistics, by a tensor's own, and by neighbouring channels. */
#include "engine/ops/normalize.h"

#include "engine/graph/gradient.h"
#include "engine/ops/attrs.h"

Normalized normalized(Graph *g, Node *x, Axes axes, double epsilon, bool centred)
{
    Normalized n = {.mean = mean(g, x, axes)};
    x = centred ? sub(g, x, n.mean) : x;
    n.variance = mean(g, mul(g, x, x), axes);
    n.factor = apply(g, FN_rsqrt, offset(g, n.variance, epsilon));
    n.y = mul(g, x, n.factor);
    return n;
}

Node *affine(Graph *g, Node *x, Node *gain, Node *bias)
{
    x = gain ? mul(g, x, broadcast(g, cast(g, gain, x->dtype), x->shape)) : x;
    return bias ? add(g, x, broadcast(g, cast(g, bias, x->dtype), x->shape)) : x;
}

/* Refuses any later input whose shape does not fit that of the first. */
static void check_broadcasts(Graph *g, Call *c)
{
    for (int i = 1; i < MAX_INPUTS; i++)
        if (c->in[i])
            broadcast(g, blame_input(c, i), c->in[0]->shape);
}

static Node *layer_norm(Graph *g, Call *c)
{
    enum { X, SCALE, BIAS };
    Node *x = input_of_rank(c, X, 1, MAX_RANK);
    check_broadcasts(g, c);
    Axes axes = AXIS(x->shape.rank) - AXIS(attr_axis(c, "axis", x->shape.rank));
    Normalized n = normalized(g, x, axes, attr_number(c, "epsilon"), true);
    output(c, affine(g, n.y, c->in[SCALE], c->in[BIAS]));
    output(c, n.mean);
    return n.factor;
}

static Node *batch_norm(Graph *g, Call *c)
{
    enum { X, SCALE, OFFSET, MEAN, VARIANCE };
    check_broadcasts(g, c);
    Node *factor = apply(
        g, FN_rsqrt, offset(g, c->in[VARIANCE], attr_value(c, "varianceEpsilon", c->in[X]->dtype)));
    Node *y =
        mul(g, sub(g, c->in[X], c->in[MEAN]), c->in[SCALE] ? mul(g, factor, c->in[SCALE]) : factor);
    return c->in[OFFSET] ? add(g, y, c->in[OFFSET]) : y;
}

static Node *local_response(Graph *g, Call *c, Node *x)
{
    int last = input_of_rank(c, 0, 1, MAX_RANK)->shape.rank - 1, channels = x->shape.dim[last];
    int radius = MIN(attr_at_least(c, "depthRadius", 0), MAX(channels - 1, 0));
    Node *rows = squeeze(g, around(g, x, last, last + 1), AXIS(2));
    IndexMap map = map_constant(SHAPE(rows->shape.dim[0], 2 * radius + 1, channels), rows->shape);
    map.step[0][0] = map.step[1][1] = map.step[1][2] = 1;
    map.offset[1] = -radius;
    Node *near = view(g, rows, &map),
         *energy = reshape(g, sum(g, mul(g, near, near), AXIS(1)), x->shape);
    Node *base = offset(g, scale(g, energy, attr_value(c, "alpha", x->dtype)),
                        attr_value(c, "bias", x->dtype));
    return mul(g, x, apply2(g, FN_power, base, like(g, base, -attr_value(c, "beta", x->dtype))));
}

static Node *lrn(Graph *g, Call *c)
{
    return local_response(g, c, c->in[0]);
}

static Node *lrn_grad(Graph *g, Call *c)
{
    Node *x = mark(g, c->in[0]), *y = local_response(g, c, x);
    return pull_back_to(g, y, blame_input(c, 2), x);
}

#define LRN_ATTRS                                                                                  \
    {                                                                                              \
        {"depthRadius", ATTR_INT, OR_NUMBER(5)}, {"bias", ATTR_NUMBER, OR_NUMBER(1)},              \
            {"alpha", ATTR_NUMBER, OR_NUMBER(1)},                                                  \
        {                                                                                          \
            "beta", ATTR_NUMBER, OR_NUMBER(0.5)                                                    \
        }                                                                                          \
    }

// clang-format off
const Op NORMALIZE_OPS[] = {
    {"FusedBatchNorm", "(x - mean) / sqrt(variance + varianceEpsilon) * scale + offset.", batch_norm,
     {{"x", FLOAT}, {"scale", FLOAT | OPTIONAL}, {"offset", FLOAT | OPTIONAL}, {"mean", FLOAT}, {"variance", FLOAT}},
     {{"varianceEpsilon", ATTR_NUMBER, OR_NUMBER(0.001)}}},
    {"LayerNorm", "Standardises x over the axes from axis on, then scales and shifts it. Outputs: that, the mean, and 1 / sqrt(variance + epsilon).",
     layer_norm, {{"x", FLOAT}, {"scale", FLOAT | OPTIONAL}, {"bias", FLOAT | OPTIONAL}},
     {{"axis", ATTR_INTS, OR_NUMBER(-1)}, {"epsilon", ATTR_NUMBER, OR_NUMBER(1e-5)}}, .alias = "LayerNormalization"},
    {"LRN", "x / (bias + alpha * the sum of squares of nearby channels) ^ beta.", lrn, {{"x", FLOAT}}, LRN_ATTRS},
    {"LRNGrad", "The gradient of LRN.", lrn_grad, {{"x", FLOAT}, {"y", FLOAT | OPTIONAL}, {"dy", FLOAT}}, LRN_ATTRS},
    {0},
};
// clang-format on
