/* The layers that have no spatial axes, no statistics and no state. */
#include "engine/formats/keras/layers.h"

Node *layer_identity(Graph *g, LayerCall *c)
{
    (void)g;
    for (int i = 0; i < c->count; i++)
        lowering_output(c->l, c->x[i]);
    return NULL;
}

/* A nested model fits what it is given to its InputLayer: it casts, and it adds or drops a last
 * axis of size 1. */
Node *layer_conform(Graph *g, LayerCall *c)
{
    Node *x = cast(g, c->x[0], c->layer->dtype);
    if (!c->config)
        return x;
    Shape declared = shape_from_json(c->scope, c->config, true);
    int rank = x->shape.rank;
    if (rank == declared.rank + 1 && x->shape.dim[declared.rank] == 1)
        return squeeze(g, x, AXIS(declared.rank));
    if (rank == declared.rank - 1 && declared.dim[rank] == 1)
        return reshape(g, x, shape_inserting(g, x->shape, rank, 1));
    return x;
}

Node *layer_dense(Graph *g, LayerCall *c)
{
    Node *kernel = adapted_kernel(g, c, 2, 2);
    int units = kernel->shape.dim[1];
    require(c, option_number(c, "units", units) == units, ERR_INVALID_MODEL,
            "units differs from the %d of the kernel", units);
    return add_bias(g, c, times_kernel(g, c, input_with_rank(c, 2, MAX_RANK), kernel), 1);
}

/* The bias is stored in a shape that broadcasts. */
Node *layer_einsum_dense(Graph *g, LayerCall *c)
{
    Node *kernel = adapted_kernel(g, c, c->weights[0]->shape.rank, 2);
    Node *y = OP(c->l, "Einsum", IN(c->x[0], kernel),
                 WITH({"equation", a_string(json_text(c->config, "equation", ""))}));
    return c->weights[1] ? add(g, y, broadcast(g, c->weights[1], y->shape)) : y;
}

Node *layer_scale(Graph *g, LayerCall *c)
{
    return mul(g, c->x[0], broadcast(g, c->weights[0], c->x[0]->shape));
}

Node *layer_embedding(Graph *g, LayerCall *c)
{
    Node *table = adapted_kernel(g, c, 2, 1), *ids = as_indices(g, c->x[0]);
    if (c->layer->writer >= BY_KERAS_3)
        ids = from_the_end(g, ids, table->shape.dim[0]);
    return OP(c->l, "GatherV2", IN(table, ids), NO_ATTRS);
}

Node *layer_embedding_mask(Graph *g, LayerCall *c)
{
    return cast(g, c->x[0], DT_BOOL);
}

Node *layer_masking_mask(Graph *g, LayerCall *c)
{
    Node *x = input_with_rank(c, 2, MAX_RANK);
    Node *padding = rounded(g, c, like(g, x, option_number(c, "mask_value", 0)));
    Node *differs = logical_not(g, equal(g, x, padding));
    return OP(c->l, "Any", IN(differs), WITH({"axis", a_number(-1)}));
}

/* A mask as [batch, time]: whether any part of a step counts. */
Node *layer_steps_mask(Graph *g, LayerCall *c)
{
    Node *mask = cast(g, c->x[0], DT_BOOL);
    while (mask->shape.rank > 2)
        mask = OP(c->l, "Any", IN(mask), WITH({"axis", a_number(-1)}));
    return mask;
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

Node *layer_categories(Graph *g, LayerCall *c)
{
    enum { MULTI_HOT, ONE_HOT, COUNT };
    int mode = option_choice(c, "output_mode",
                             (const char *[]){"multi_hot", "one_hot", "count", "binary", NULL});
    Node *x = input_with_rank(c, 1, MAX_RANK);
    int last = x->shape.rank - 1;
    Node *marks = OP(c->l, "OneHot", IN(as_indices(g, x)),
                     WITH({"depth", a_number(option_sizes(c, "num_tokens", 1, 1, -1).dim[0])},
                          {"dtype", a_string("int32")}));
    DType dtype = c->layer->writer == BY_TFJS ? DT_FLOAT32 : c->layer->dtype;
    if (mode == ONE_HOT)
        return cast(g, last > 0 && x->shape.dim[last] == 1 ? squeeze(g, marks, AXIS(last)) : marks,
                    dtype);
    Axes tokens = AXIS(c->layer->writer >= BY_KERAS_3 ? MIN(last, 1) : last);
    Node *counts = squeeze(g, sum(g, marks, tokens), tokens);
    return cast(g, mode == COUNT ? counts : cast(g, counts, DT_BOOL), dtype);
}
