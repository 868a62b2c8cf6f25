/* The layers that join a list of inputs, and what becomes of those inputs' masks. */
#include "engine/formats/keras/layers.h"

static bool skips_masked(const LayerCall *c)
{
    return c->layer->writer >= SINCE_MERGES_SKIP_MASKED;
}

/* An input of lower rank keeps its batch axis in front. */
static Node *with_rank(Graph *g, Node *x, int rank)
{
    Shape shape = x->shape;
    while (shape.rank > 0 && shape.rank < rank)
        shape = shape_inserting(g, shape, 1, 1);
    return reshape(g, x, shape);
}

/* Where an input is masked, a product or an extreme is that of the others. Where all are, a product
 * is zero. */
Node *layer_merge(Graph *g, LayerCall *c)
{
    static const char *const ops[] = {"Add", "Sub", "Multiply", "Add", "Maximum", "Minimum"};
    int variant = c->layer->row->variant, rank = 0;
    require(c, variant != MERGE_SUBTRACT || c->count == 2, ERR_INVALID_MODEL,
            "it takes 2 inputs, not %d", c->count);
    for (int i = 0; i < c->count; i++)
        rank = MAX(rank, c->x[i]->shape.rank);
    bool extreme = variant == MERGE_MAXIMUM || variant == MERGE_MINIMUM;
    Node *y = NULL, *y_counts = NULL; /* NULL once an input has had no mask */
    for (int i = 0; i < c->count; i++) {
        Node *x = with_rank(g, c->x[i], rank);
        Node *counts =
            c->masks[i] && skips_masked(c) && x == c->x[i] ? mask_over(g, c->masks[i], x) : NULL;
        if (counts && variant == MERGE_MULTIPLY)
            x = where(g, counts, x, like(g, x, 1));
        if (y && extreme && counts)
            x = OP(c->l, "Select", IN(counts, x, y), NO_ATTRS);
        if (y && extreme && y_counts)
            y = OP(c->l, "Select", IN(y_counts, y, x), NO_ATTRS);
        y_counts = !y ? counts : counts && y_counts ? logical_or(g, y_counts, counts) : NULL;
        y = y ? OP(c->l, ops[variant], IN(y, x), NO_ATTRS) : x;
    }
    if (variant == MERGE_AVERAGE)
        return scale(g, y, 1.0 / c->count);
    return variant == MERGE_MULTIPLY && y_counts ? only_if(g, y_counts, y) : y;
}

Node *layer_merge_mask(Graph *g, LayerCall *c)
{
    Node *always = fill(g, DT_BOOL, SCALAR, 1), *y = NULL;
    for (int i = 0; i < c->count; i++) {
        Node *mask = c->masks[i] ? cast(g, c->masks[i], DT_BOOL) : always;
        y = y ? (skips_masked(c) ? logical_or : logical_and)(g, y, mask) : mask;
    }
    return y;
}

Node *layer_concatenate(Graph *g, LayerCall *c)
{
    (void)g;
    return OP(c->l, "Concat", c->x, c->count,
              WITH({"axis", a_number(axis_from(c, option(c->config, "axis"), c->x[0]))}));
}

Node *layer_concatenate_mask(Graph *g, LayerCall *c)
{
    for (int i = 0; i < c->count; i++)
        c->x[i] = mask_over(g, c->masks[i] ? c->masks[i] : fill(g, DT_BOOL, SCALAR, 1), c->x[i]);
    return OP(c->l, skips_masked(c) ? "Any" : "All", IN(layer_concatenate(g, c)),
              WITH({"axis", a_number(-1)}));
}

/* The result has the batch, the first input's other axes, and then the second's. */
Node *layer_dot(Graph *g, LayerCall *c)
{
    const cJSON *axes = option(c->config, "axes");
    require(c, c->count == 2 && (!cJSON_IsArray(axes) || cJSON_GetArraySize(axes) == 2),
            ERR_INVALID_MODEL, "it takes 2 inputs and an axis of each");
    Writer writer = c->layer->writer;
    double least_square = writer >= BY_KERAS_3 ? 1e-14 : writer >= BY_KERAS ? 1e-12 : 1e-7;
    Node *sides[2];
    Shape shape = SHAPE(c->x[0]->shape.dim[0]);
    for (int i = 0; i < 2; i++) {
        Node *x = c->x[i];
        int axis = axis_from(c, cJSON_IsArray(axes) ? cJSON_GetArrayItem(axes, i) : axes, x),
            last = x->shape.rank - 1;
        require(c, axis > 0, ERR_INVALID_MODEL, "it cannot sum over the batch");
        require(c, x->shape.dim[0] == shape.dim[0], ERR_SHAPE_MISMATCH,
                "the batches have %d and %d examples", shape.dim[0], x->shape.dim[0]);
        if (option_flag(c->config, "normalize", false))
            x = unit_length(g, x, AXIS(axis), least_square);
        x = move_axis(g, x, axis, last);
        for (int other = 1; other < last; other++)
            shape_push(g, &shape, x->shape.dim[other]);
        sides[i] = around(g, x, 1, last);
    }
    if (shape.rank == 1)
        shape_push(g, &shape, 1);
    return reshape(g, OP(c->l, "BatchMatMul", sides, 2, WITH({"transposeB", a_flag(true)})), shape);
}
