/* The layers that shift and scale, by stored statistics or by those of their input. */
#include "engine/formats/keras/layers.h"
#include "engine/ops/literal.h"
#include "engine/ops/normalize.h"

enum { GAMMA, BETA, MEAN, VARIANCE };

/* Lines values up with these axes of the input. One value serves all. */
static Node *along(Graph *g, LayerCall *c, Node *values, Axes axes)
{
    Shape shape = c->x[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = (axes & AXIS(axis)) && values->size != 1 ? shape.dim[axis] : 1;
    require(c, shape_size(&shape) == values->size, ERR_SHAPE_MISMATCH,
            "a weight of shape %s does not fit the input's shape %s",
            shape_text(c->scope, &values->shape), shape_text(c->scope, &c->x[0]->shape));
    return reshape(g, values, shape);
}

/* The factor and the shift depend on weights alone, so they are computed once for all requests. */
Node *layer_batch_norm(Graph *g, LayerCall *c)
{
    Node *w[4];
    for (int i = 0; i < COUNT_OF(w); i++)
        w[i] = c->weights[i] ? along(g, c, c->weights[i], option_axes(c)) : NULL;
    Node *factor = apply(g, FN_rsqrt, offset(g, w[VARIANCE], option_number(c, "epsilon", 1e-3)));
    factor = w[GAMMA] ? mul(g, factor, w[GAMMA]) : factor;
    Node *moved = mul(g, w[MEAN], factor);
    return add(g, mul(g, c->x[0], factor), w[BETA] ? sub(g, w[BETA], moved) : neg(g, moved));
}

static Node *with_gamma_and_beta(Graph *g, LayerCall *c, Node *y, Axes axes)
{
    y = c->weights[GAMMA] ? mul(g, y, along(g, c, c->weights[GAMMA], axes)) : y;
    return c->weights[BETA] ? add(g, y, along(g, c, c->weights[BETA], axes)) : y;
}

/* Despite its name, rms_scaling still divides by the standard deviation. */
Node *layer_layer_norm(Graph *g, LayerCall *c)
{
    Axes axes = option_axes(c);
    Normalized n = normalized(g, c->x[0], axes, option_number(c, "epsilon", 1e-3), true);
    Node *y = option_flag(c->config, "rms_scaling", false) ? mul(g, c->x[0], n.factor) : n.y;
    return with_gamma_and_beta(g, c, y, axes);
}

Node *layer_rms_norm(Graph *g, LayerCall *c)
{
    Normalized n = normalized(g, c->x[0], option_axes(c), option_number(c, "epsilon", 1e-6), false);
    return affine(g, n.y, c->weights[0], NULL);
}

/* Each example's groups have their own statistics. In Keras 2, a mask weights those. */
Node *layer_group_norm(Graph *g, LayerCall *c)
{
    Node *x = input_with_rank(c, 2, MAX_RANK);
    int axis = axis_from(c, option(c->config, "axis"), x), channels = x->shape.dim[axis];
    int groups =
        option_number(c, "groups", 0) == -1 ? channels : option_sizes(c, "groups", 1, 1, 32).dim[0];
    require(c, axis > 0 && groups > 0 && channels % groups == 0, ERR_SHAPE_MISMATCH,
            "axis %d, of size %d, does not make %d groups", axis, channels, groups);
    Shape shape = shape_inserting(g, x->shape, axis, groups);
    shape.dim[axis + 1] = channels / groups;
    Axes within = (AXIS(shape.rank) - 1) & ~(AXIS(0) | AXIS(axis));
    double epsilon = option_number(c, "epsilon", 1e-3);
    Node *grouped = reshape(g, x, shape), *y = normalized(g, grouped, within, epsilon, true).y;
    if (c->masks[0] && c->layer->writer < BY_KERAS_3) {
        Node *counts = reshape(g, broadcast(g, cast(g, c->masks[0], x->dtype), x->shape), shape);
        Node *total = sum(g, counts, within);
        Node *share = unless(g, is_zero(g, total), divide(g, counts, total));
        Node *centred = sub(g, grouped, sum(g, mul(g, share, grouped), within));
        Node *variance = sum(g, mul(g, share, mul(g, centred, centred)), within);
        y = mul(g, centred, apply(g, FN_rsqrt, offset(g, variance, epsilon)));
    }
    return with_gamma_and_beta(g, c, reshape(g, y, x->shape), AXIS(axis));
}

Node *unit_length(Graph *g, Node *x, Axes axes, double least_square)
{
    Node *square = sum(g, mul(g, x, x), axes);
    return mul(g, x, apply(g, FN_rsqrt, maximum(g, square, like(g, square, least_square))));
}

Node *layer_unit_norm(Graph *g, LayerCall *c)
{
    return unit_length(g, c->x[0], option_axes(c),
                       c->layer->writer >= SINCE_UNIT_NORM_BOUNDS_LENGTH ? 1e-24 : 1e-12);
}

/* A number or nested lists of them, which Keras 3 may wrap as an array or tensor. */
static Node *option_tensor(Graph *g, LayerCall *c, const char *key, Node *fallback)
{
    const cJSON *value = option(c->config, key),
                *wrapped = option(option(value, "config"), "value");
    require(c, value || fallback, ERR_INVALID_MODEL, "%s is neither a weight nor an option", key);
    if (!value)
        return fallback;
    require(c, wrapped || !cJSON_IsObject(value), ERR_INVALID_MODEL, "%s must be numbers", key);
    return literal_node(g, literal_from_json(c->scope, wrapped ? wrapped : value, NULL),
                        c->x[0]->dtype);
}

Node *layer_normalization(Graph *g, LayerCall *c)
{
    Axes axes = option_axes(c);
    Node *centre = along(g, c, option_tensor(g, c, "mean", c->weights[0]), axes);
    Node *spread =
        apply(g, FN_sqrt, along(g, c, option_tensor(g, c, "variance", c->weights[1]), axes));
    spread = maximum(g, spread, like(g, spread, 1e-7));
    return option_flag(c->config, "invert", false) ? add(g, mul(g, c->x[0], spread), centre)
                                                   : divide(g, sub(g, c->x[0], centre), spread);
}

Node *layer_rescaling(Graph *g, LayerCall *c)
{
    Node *x = c->x[0];
    return add(g, mul(g, x, option_tensor(g, c, "scale", like(g, x, 1))),
               option_tensor(g, c, "offset", like(g, x, 0)));
}
