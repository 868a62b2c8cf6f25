/* Brings a layer's inputs into the form that its function expects, and has the steps that layers
 * of several families share. */
#include "engine/formats/keras/layers.h"

#include <string.h>

const LayerClass *layer_class_in(const LayerClass *family, const char *name)
{
    for (const LayerClass *row = family; row->name; row++)
        if (!strcmp(row->name, name))
            return row;
    return NULL;
}

Node *input_with_rank(LayerCall *c, int least, int most)
{
    const Shape *shape = &c->x[0]->shape;
    require(c, shape->rank >= least && shape->rank <= most, ERR_SHAPE_MISMATCH,
            "the input must have %s%d axes, but its shape is %s", least == most ? "" : "at least ",
            least, shape_text(c->scope, shape));
    return c->x[0];
}

Node *weight_with_rank(LayerCall *c, int i, int rank)
{
    const Shape *shape = &c->weights[i]->shape;
    require(c, shape->rank == rank, ERR_INVALID_MODEL,
            "the weight \"%.120s\" must have %d axes, but its shape is %s",
            c->l->node->inputs[c->weights + i - c->x], rank, shape_text(c->scope, shape));
    return c->weights[i];
}

Node *rounded(Graph *g, const LayerCall *c, Node *x)
{
    return cast(g, cast(g, x, c->dtype), DTYPES[c->dtype].held_as);
}

Node *add_bias(Graph *g, LayerCall *c, Node *x, int i)
{
    if (!c->weights[i])
        return x;
    int channels = x->shape.dim[x->shape.rank - 1];
    require(c, weight_with_rank(c, i, 1)->size == channels, ERR_INVALID_MODEL,
            "the bias has %d values for %d channels", c->weights[i]->size, channels);
    return add(g, rounded(g, c, x), c->weights[i]);
}

Node *times_kernel(Graph *g, LayerCall *c, Node *x, Node *kernel)
{
    Shape shape = shape_without(x->shape, AXIS(x->shape.rank - 1));
    Node *rows = squeeze(g, around(g, x, shape.rank, x->shape.rank), AXIS(2));
    Node *matrix = squeeze(g, around(g, kernel, 1, kernel->shape.rank), AXIS(2));
    for (int axis = 1; axis < kernel->shape.rank; axis++)
        shape_push(g, &shape, kernel->shape.dim[axis]);
    return reshape(g, OP(c->l, "BatchMatMul", IN(rows, matrix), NO_ATTRS), shape);
}

Node *adapted_kernel(Graph *g, LayerCall *c, int rank, int factors)
{
    Node *kernel = weight_with_rank(c, 0, rank);
    if (!c->weights[factors] || !c->weights[factors + 1])
        return kernel;
    require(c, rank > 0, ERR_INVALID_MODEL, "a kernel with LoRA factors must have an axis");
    Node *change =
        times_kernel(g, c, weight_with_rank(c, factors, rank), weight_with_rank(c, factors + 1, 2));
    require(c, shape_equal(&change->shape, &kernel->shape), ERR_INVALID_MODEL,
            "the LoRA factors make the shape %s, and not the kernel's",
            shape_text(c->scope, &change->shape));
    int lora_rank = option_sizes(c, "lora_rank", 1, 1, -1).dim[0];
    return add(g, kernel, scale(g, change, option_number(c, "lora_alpha", lora_rank) / lora_rank));
}

Node *mask_over(Graph *g, Node *mask, const Node *x)
{
    Shape shape = mask->shape;
    while (shape.rank < x->shape.rank)
        shape_push(g, &shape, 1);
    return broadcast(g, reshape(g, cast(g, mask, DT_BOOL), shape), x->shape);
}

Node *as_indices(Graph *g, Node *x)
{
    return cast(g, x, dtype_is_integer(x->dtype) ? DTYPES[x->dtype].held_as : DT_INT32);
}

Node *from_the_end(Graph *g, Node *indices, int length)
{
    return where(g, less(g, indices, like(g, indices, 0)), offset(g, indices, length), indices);
}

/* Under TimeDistributed, every step of time is one more example. */
static Node *fold_time(Graph *g, LayerCall *c, Node *x, const Shape *steps)
{
    Shape shape = SCALAR;
    require(c, x->shape.rank >= steps->rank, ERR_SHAPE_MISMATCH,
            "the input must have at least %d axes, but its shape is %s", steps->rank,
            shape_text(c->scope, &x->shape));
    shape_push(g, &shape, shape_span(&x->shape, 0, steps->rank));
    for (int axis = steps->rank; axis < x->shape.rank; axis++)
        shape_push(g, &shape, x->shape.dim[axis]);
    return reshape(g, x, shape);
}

static Node *unfold_time(Graph *g, LayerCall *c, Node *y, Shape shape)
{
    require(c, y->shape.rank > 0 && y->shape.dim[0] == shape_size(&shape), ERR_SHAPE_MISMATCH,
            "a layer under TimeDistributed must keep the size of its batch");
    for (int axis = 1; axis < y->shape.rank; axis++)
        shape_push(g, &shape, y->shape.dim[axis]);
    return reshape(g, y, shape);
}

/* The dtype that the call's floats are rounded to, or DT_BOOL to leave each as it is. An operation
 * has no policy, and so takes that of its operands if they agree on one of 16 bits. */
static DType float_dtype(const LayerCall *c)
{
    const Layer *layer = c->layer;
    if (!layer->keeps_dtypes)
        return dtype_is_float(layer->dtype) ? layer->dtype : DT_FLOAT32;
    DType common = DT_BOOL;
    for (int i = 0; layer->operation && i < c->count; i++) {
        DType dtype = c->l->in[i].real ? c->l->in[i].real->dtype : DT_BOOL;
        if (dtype_is_float(dtype))
            common = common == DT_BOOL || common == dtype ? dtype : DT_FLOAT32;
    }
    return dtype_is_narrow(common) ? common : DT_BOOL;
}

static Node *take_input(Graph *g, LayerCall *c, Node *x, bool is_weight)
{
    int flags = c->layer->row->flags;
    if (c->dtype == DT_BOOL || (!is_weight && (flags & ANY_DTYPE) && !dtype_is_float(x->dtype)))
        return x;
    return flags & UNROUNDED ? cast(g, x, DTYPES[c->dtype].held_as) : rounded(g, c, x);
}

static void take_inputs(Graph *g, LayerCall *c, const Shape *steps)
{
    for (int i = 0; i < c->l->node->input_count; i++) {
        Node *x = c->l->in[i].real;
        bool is_mask = c->x + i >= c->masks, is_weight = !is_mask && i >= c->count;
        if (!x)
            continue;
        require(c, !c->l->in[i].imag, ERR_DTYPE_MISMATCH, "a layer cannot take complex64");
        x = is_mask ? x : take_input(g, c, x, is_weight);
        c->x[i] = c->layer->time_axes && !is_weight ? fold_time(g, c, x, steps) : x;
    }
}

Node *layer_lower(Graph *g, Lowering *l)
{
    const Layer *layer = l->node->data;
    Node **in = NEW(l->scope, Node *, l->node->input_count);
    LayerCall c = {l->scope, l, layer, layer->config, layer->row->rank, layer->data_inputs, in};
    c.weights = in + c.count;
    c.masks = c.weights + layer->weights;
    c.dtype = float_dtype(&c);

    Shape steps = SCALAR;
    for (int axis = 0; layer->time_axes && axis <= layer->time_axes; axis++)
        shape_push(g, &steps, lowering_input(l, 0)->shape.dim[axis]);
    take_inputs(g, &c, &steps);

    bool spatial = layer->row->flags & SPATIAL;
    if (spatial && c.rank)
        input_with_rank(&c, c.rank + 2, c.rank + 2);
    int last = spatial ? in[0]->shape.rank - 1 : 0;
    bool moved = spatial && channels_come_first(&c) && last > 1;
    if (moved)
        in[0] = move_axis(g, in[0], 1, last);

    Node *y = layer->function(g, &c);
    if (y)
        lowering_output(l, moved && y->shape.rank == last + 1 ? move_axis(g, y, last, 1) : y);
    bool rounds = c.dtype != DT_BOOL && !(layer->operation && option(layer->config, "dtype"));
    for (int i = 0; i < l->outputs.count; i++) {
        Node **output = &l->outputs.at[i].real;
        *output = rounds && dtype_is_float((*output)->dtype) ? cast(g, *output, c.dtype) : *output;
        *output = layer->time_axes ? unfold_time(g, &c, *output, steps) : *output;
        require(l, (*output)->shape.rank <= MAX_RANK, ERR_INVALID_MODEL,
                "the output would have more than %d axes", MAX_RANK);
    }
    return NULL;
}
