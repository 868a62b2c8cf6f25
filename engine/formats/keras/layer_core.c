/* The layers that have no spatial axes and no state. */
#include "engine/formats/keras/layers.h"
#include "engine/ops/literal.h"

/* What Keras adds to a divisor that might be zero. */
static const double FUZZ = 1e-7;

Node *layer_identity(Graph *g, LayerCall *c)
{
    (void)g;
    for (int i = 0; i < c->count; i++)
        lowering_output(c->l, c->x[i]);
    return NULL;
}

Node *times_kernel(Graph *g, LayerCall *c, Node *x, Node *kernel)
{
    int last = x->shape.rank - 1;
    Shape shape = x->shape;
    shape.dim[last] = kernel->shape.dim[1];
    Node *rows = squeeze(g, around(g, x, last, last + 1), AXIS(2));
    return reshape(g, OP(c->l, "BatchMatMul", IN(rows, kernel), NO_ATTRS), shape);
}

Node *layer_dense(Graph *g, LayerCall *c)
{
    Node *kernel = weight_with_rank(c, 0, 2);
    int units = kernel->shape.dim[1];
    require(c, option_number(c, "units", units) == units, ERR_INVALID_MODEL,
            "units differs from the %d of the kernel", units);
    return add_bias(g, c, times_kernel(g, c, input_with_rank(c, 2, MAX_RANK), kernel), 1);
}

Node *layer_embedding(Graph *g, LayerCall *c)
{
    return OP(c->l, "GatherV2", IN(weight_with_rank(c, 0, 2), cast(g, c->x[0], DT_INT32)),
              NO_ATTRS);
}

Node *layer_embedding_mask(Graph *g, LayerCall *c)
{
    return cast(g, c->x[0], DT_BOOL);
}

Node *layer_masking_mask(Graph *g, LayerCall *c)
{
    Node *x = input_with_rank(c, 2, MAX_RANK);
    Node *differs = logical_not(g, equal(g, x, like(g, x, option_number(c, "mask_value", 0))));
    return OP(c->l, "Any", IN(differs), WITH({"axis", a_number(-1)}));
}

/* A mask with axes of size 1 added at its end, to line up with x. */
static Node *mask_over(Graph *g, Node *mask, const Node *x)
{
    Shape shape = mask->shape;
    while (shape.rank < x->shape.rank)
        shape_push(g, &shape, 1);
    return broadcast(g, reshape(g, mask, shape), x->shape);
}

Node *layer_masking(Graph *g, LayerCall *c)
{
    return only_if(g, mask_over(g, layer_masking_mask(g, c), c->x[0]), c->x[0]);
}

Node *layer_flatten(Graph *g, LayerCall *c)
{
    Node *x = input_with_rank(c, 1, MAX_RANK);
    return squeeze(g, around(g, x, 1, x->shape.rank), AXIS(2));
}

/* The open size is worked out for one example, since a batch may be empty. */
Node *layer_reshape(Graph *g, LayerCall *c)
{
    Node *x = input_with_rank(c, 1, MAX_RANK);
    const cJSON *sizes = option(c->config, "target_shape");
    require(c, cJSON_IsArray(sizes), ERR_INVALID_MODEL, "target_shape must be a list");
    Shape target = shape_from_json(c->scope, sizes, true);
    Node *example = OP(c->l, "Reshape", IN(fill(g, x->dtype, shape_without(x->shape, AXIS(0)), 0)),
                       WITH({"shape", a_list(c->l, target)}));
    return reshape(g, x, shape_inserting(g, example->shape, 0, x->shape.dim[0]));
}

Node *layer_permute(Graph *g, LayerCall *c)
{
    Node *x = input_with_rank(c, 2, MAX_RANK);
    Shape order = shape_inserting(g, option_sizes(c, "dims", x->shape.rank - 1, 1, -1), 0, 0);
    return OP(c->l, "Transpose", IN(x), WITH({"perm", a_list(c->l, order)}));
}

Node *layer_repeat(Graph *g, LayerCall *c)
{
    Node *x = input_with_rank(c, 2, 2);
    return broadcast(g, reshape(g, x, shape_inserting(g, x->shape, 1, 1)),
                     shape_inserting(g, x->shape, 1, option_sizes(c, "n", 1, 1, -1).dim[0]));
}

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
    enum { GAMMA, BETA, MEAN, VARIANCE };
    Node *w[4];
    for (int i = 0; i < COUNT_OF(w); i++)
        w[i] = c->weights[i] ? along(g, c, c->weights[i], option_axes(c)) : NULL;
    Node *factor = apply(g, FN_rsqrt, offset(g, w[VARIANCE], option_number(c, "epsilon", 1e-3)));
    factor = w[GAMMA] ? mul(g, factor, w[GAMMA]) : factor;
    Node *moved = mul(g, w[MEAN], factor);
    return add(g, mul(g, c->x[0], factor), w[BETA] ? sub(g, w[BETA], moved) : neg(g, moved));
}

Node *layer_layer_norm(Graph *g, LayerCall *c)
{
    Axes axes = option_axes(c);
    Node *centred = sub(g, c->x[0], mean(g, c->x[0], axes));
    Node *variance = mean(g, mul(g, centred, centred), axes);
    Node *y =
        mul(g, centred, apply(g, FN_rsqrt, offset(g, variance, option_number(c, "epsilon", 1e-3))));
    y = c->weights[0] ? mul(g, y, along(g, c, c->weights[0], axes)) : y;
    return c->weights[1] ? add(g, y, along(g, c, c->weights[1], axes)) : y;
}

static Node *unit_length(Graph *g, Node *x, Axes axes, double least_square)
{
    Node *square = sum(g, mul(g, x, x), axes);
    return mul(g, x, apply(g, FN_rsqrt, maximum(g, square, like(g, square, least_square))));
}

Node *layer_unit_norm(Graph *g, LayerCall *c)
{
    return unit_length(g, c->x[0], option_axes(c), 1e-12);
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
                        DT_FLOAT32);
}

Node *layer_normalization(Graph *g, LayerCall *c)
{
    Axes axes = option_axes(c);
    Node *centre = along(g, c, option_tensor(g, c, "mean", c->weights[0]), axes);
    Node *spread =
        apply(g, FN_sqrt, along(g, c, option_tensor(g, c, "variance", c->weights[1]), axes));
    spread = maximum(g, spread, like(g, spread, FUZZ));
    return option_flag(c->config, "invert", false) ? add(g, mul(g, c->x[0], spread), centre)
                                                   : divide(g, sub(g, c->x[0], centre), spread);
}

Node *layer_rescaling(Graph *g, LayerCall *c)
{
    Node *x = c->x[0];
    return add(g, mul(g, x, option_tensor(g, c, "scale", like(g, x, 1))),
               option_tensor(g, c, "offset", like(g, x, 0)));
}

Node *layer_categories(Graph *g, LayerCall *c)
{
    enum { MULTI_HOT, ONE_HOT, COUNT };
    int mode =
        option_choice(c, "output_mode", (const char *[]){"multi_hot", "one_hot", "count", NULL});
    Node *x = input_with_rank(c, 1, MAX_RANK);
    int last = x->shape.rank - 1;
    Node *marks = OP(c->l, "OneHot", IN(cast(g, x, DT_INT32)),
                     WITH({"depth", a_number(option_sizes(c, "num_tokens", 1, 1, -1).dim[0])},
                          {"dtype", a_string("float32")}));
    if (mode == ONE_HOT)
        return last > 0 && x->shape.dim[last] == 1 ? squeeze(g, marks, AXIS(last)) : marks;
    Node *counts = squeeze(g, sum(g, marks, AXIS(last)), AXIS(last));
    return mode == COUNT ? counts : minimum(g, counts, like(g, counts, 1));
}

/* An input of lower rank keeps its batch axis in front. */
Node *layer_merge(Graph *g, LayerCall *c)
{
    static const char *const ops[] = {"Add", "Sub", "Multiply", "Add", "Maximum", "Minimum"};
    int variant = c->layer->row->variant, rank = 0;
    require(c, variant != MERGE_SUBTRACT || c->count == 2, ERR_INVALID_MODEL,
            "it takes 2 inputs, not %d", c->count);
    for (int i = 0; i < c->count; i++)
        rank = MAX(rank, c->x[i]->shape.rank);
    Node *y = NULL;
    for (int i = 0; i < c->count; i++) {
        Shape shape = c->x[i]->shape;
        while (shape.rank > 0 && shape.rank < rank)
            shape = shape_inserting(g, shape, 1, 1);
        Node *x = reshape(g, c->x[i], shape);
        y = y ? OP(c->l, ops[variant], IN(y, x), NO_ATTRS) : x;
    }
    return variant == MERGE_AVERAGE ? scale(g, y, 1.0 / c->count) : y;
}

Node *layer_merge_mask(Graph *g, LayerCall *c)
{
    Node *all = fill(g, DT_BOOL, SCALAR, 1);
    for (int i = 0; i < c->count; i++)
        all = c->masks[i] ? logical_and(g, all, c->masks[i]) : all;
    return all;
}

Node *layer_concatenate(Graph *g, LayerCall *c)
{
    return concat(g, c->x, c->count, axis_from(c, option(c->config, "axis"), c->x[0]));
}

Node *layer_concatenate_mask(Graph *g, LayerCall *c)
{
    for (int i = 0; i < c->count; i++)
        c->x[i] = mask_over(g, c->masks[i] ? c->masks[i] : fill(g, DT_BOOL, SCALAR, 1), c->x[i]);
    return OP(c->l, "All", IN(layer_concatenate(g, c)), WITH({"axis", a_number(-1)}));
}

/* The result has the batch, the first input's other axes, and then the second's. */
Node *layer_dot(Graph *g, LayerCall *c)
{
    const cJSON *axes = option(c->config, "axes");
    require(c, c->count == 2 && (!cJSON_IsArray(axes) || cJSON_GetArraySize(axes) == 2),
            ERR_INVALID_MODEL, "it takes 2 inputs and an axis of each");
    Node *sides[2];
    Shape shape = SHAPE(c->x[0]->shape.dim[0]);
    for (int i = 0; i < 2; i++) {
        Node *x = c->x[i];
        int axis = axis_from(c, cJSON_IsArray(axes) ? cJSON_GetArrayItem(axes, i) : axes, x),
            last = x->shape.rank - 1;
        require(c, axis > 0, ERR_INVALID_MODEL, "it cannot sum over the batch");
        require(c, x->shape.dim[0] == shape.dim[0], ERR_SHAPE_MISMATCH,
                "the batches have %d and %d examples", shape.dim[0], x->shape.dim[0]);
        x = option_flag(c->config, "normalize", false) ? unit_length(g, x, AXIS(axis), FUZZ) : x;
        x = move_axis(g, x, axis, last);
        for (int other = 1; other < last; other++)
            shape_push(g, &shape, x->shape.dim[other]);
        sides[i] = around(g, x, 1, last);
    }
    if (shape.rank == 1)
        shape_push(g, &shape, 1);
    return reshape(g, OP(c->l, "BatchMatMul", sides, 2, WITH({"transposeB", a_flag(true)})), shape);
}
