/* Layers over sequences, images and volumes. The ops start at two spatial axes, so a sequence
 * passes through them as an image of one row. */
#include "engine/formats/keras/layers.h"

enum { VALID, SAME, CAUSAL };
static const char *const PADDINGS[] = {"valid", "same", "causal", NULL};

static Node *with_row(Graph *g, const LayerCall *c, Node *x, int axis)
{
    return c->rank == 1 ? reshape(g, x, shape_inserting(g, x->shape, axis, 1)) : x;
}

static Node *without_row(Graph *g, const LayerCall *c, Node *y)
{
    return c->rank == 1 ? squeeze(g, y, AXIS(1)) : y;
}

static AttrValue spatial_list(Graph *g, const LayerCall *c, Shape sizes)
{
    return a_list(c->l, c->rank == 1 ? shape_inserting(g, sizes, 0, 1) : sizes);
}

static int padding_of(LayerCall *c, bool may_be_causal)
{
    int padding = option_choice(c, "padding", PADDINGS);
    require(c, padding != CAUSAL || may_be_causal, ERR_UNSUPPORTED_MODEL,
            "the padding \"causal\" is not supported");
    return padding;
}

static Node *convolve(Graph *g, LayerCall *c, const char *op, Node *x, Node *kernel,
                      Shape dilations)
{
    int padding = padding_of(c, c->rank == 1);
    double causal[4][2] = {[2] = {(kernel->shape.dim[0] - 1.0) * dilations.dim[0]}};
    AttrValue pad = padding == CAUSAL ? (AttrValue){VALUE_PAIRS, 8, .numbers = (double *)causal}
                                      : a_string(PADDINGS[padding]);
    Node *y = OP(c->l, op, IN(with_row(g, c, x, 1), with_row(g, c, kernel, 0)),
                 WITH({"strides", spatial_list(g, c, option_sizes(c, "strides", c->rank, 1, 1))},
                      {"dilations", spatial_list(g, c, dilations)}, {"pad", pad}));
    return without_row(g, c, y);
}

static Shape dilations_of(LayerCall *c)
{
    return option_sizes(c, "dilation_rate", c->rank, 1, 1);
}

static const char *convolution_op(const LayerCall *c)
{
    return c->rank == 3 ? "Conv3D" : "Conv2D";
}

Node *convolve_as_configured(Graph *g, LayerCall *c, Node *x, Node *kernel)
{
    return convolve(g, c, convolution_op(c), x, kernel, dilations_of(c));
}

Node *convolve_in_place(Graph *g, LayerCall *c, Node *x, Node *kernel)
{
    return without_row(g, c,
                       OP(c->l, convolution_op(c),
                          IN(with_row(g, c, x, 1), with_row(g, c, kernel, 0)),
                          WITH({"pad", a_string("same")})));
}

static void refuse_groups(LayerCall *c)
{
    require(c, option_number(c, "groups", 1) == 1, ERR_UNSUPPORTED_MODEL,
            "groups are not supported");
}

/* The op would take any multiple of the kernel's channels for groups. */
static void check_channels(LayerCall *c, const Node *x, const Node *kernel)
{
    int64_t wanted =
        (int64_t)kernel->shape.dim[c->rank] * option_sizes(c, "groups", 1, 1, 1).dim[0];
    require(c, x->shape.dim[c->rank + 1] == wanted, ERR_SHAPE_MISMATCH,
            "the input has %d channels, but the kernel expects %lld", x->shape.dim[c->rank + 1],
            (long long)wanted);
}

Node *layer_conv(Graph *g, LayerCall *c)
{
    Node *kernel = adapted_kernel(g, c, c->rank + 2, 2);
    check_channels(c, c->x[0], kernel);
    return add_bias(g, c, convolve_as_configured(g, c, c->x[0], kernel), 1);
}

static Node *depthwise(Graph *g, LayerCall *c, Shape dilations)
{
    refuse_groups(c);
    return convolve(g, c, "DepthwiseConv2dNative", c->x[0], weight_with_rank(c, 0, c->rank + 2),
                    dilations);
}

/* TensorFlow.js saves this layer's dilation_rate, but never dilates. */
Node *layer_depthwise(Graph *g, LayerCall *c)
{
    Shape dilations = c->layer->writer == BY_TFJS ? (Shape){c->rank, {1, 1}} : dilations_of(c);
    return add_bias(g, c, depthwise(g, c, dilations), 1);
}

Node *layer_separable(Graph *g, LayerCall *c)
{
    Node *pointwise = weight_with_rank(c, 1, c->rank + 2);
    Node *matrix = squeeze(g, around(g, pointwise, c->rank + 1, c->rank + 2), AXIS(2));
    return add_bias(g, c, times_kernel(g, c, depthwise(g, c, dilations_of(c)), matrix), 2);
}

Node *layer_conv_transpose(Graph *g, LayerCall *c)
{
    Node *x = c->x[0], *kernel = weight_with_rank(c, 0, c->rank + 2);
    Shape strides = option_sizes(c, "strides", c->rank, 1, 1), dilations = dilations_of(c),
          extra = option_sizes(c, "output_padding", c->rank, 0, 0), shape = SHAPE(x->shape.dim[0]);
    int padding = padding_of(c, false);
    refuse_groups(c);
    if (c->rank == 1)
        shape_push(g, &shape, 1);
    for (int axis = 0; axis < c->rank; axis++) {
        int64_t stride = strides.dim[axis], length = x->shape.dim[axis + 1] * stride,
                reach = (kernel->shape.dim[axis] - 1LL) * dilations.dim[axis] + 1;
        if (option(c->config, "output_padding"))
            length += (padding == SAME ? reach % 2 : reach) - stride + extra.dim[axis];
        else if (padding == VALID)
            length += MAX(reach - stride, 0);
        shape_push(g, &shape, MAX(length, 0));
    }
    shape_push(g, &shape, kernel->shape.dim[c->rank]);
    Node *y = OP(c->l, c->rank == 3 ? "Conv3DBackpropInputV2" : "Conv2DBackpropInput",
                 IN(with_row(g, c, x, 1), with_row(g, c, kernel, 0)),
                 WITH({"inputShape", a_list(c->l, shape)}, {"strides", spatial_list(g, c, strides)},
                      {"dilations", spatial_list(g, c, dilations)},
                      {"pad", a_string(PADDINGS[padding])}));
    return add_bias(g, c, without_row(g, c, y), 1);
}

Node *layer_pool(Graph *g, LayerCall *c)
{
    static const char *const ops[][2] = {{"MaxPool", "MaxPool3D"}, {"AvgPool", "AvgPool3D"}};
    Shape size = option_sizes(c, "pool_size", c->rank, 1, 2);
    Shape strides = option(c->config, "strides") ? option_sizes(c, "strides", c->rank, 1, 1) : size;
    Node *y =
        OP(c->l, ops[c->layer->row->variant][c->rank == 3], IN(with_row(g, c, c->x[0], 1)),
           WITH({"filterSize", spatial_list(g, c, size)}, {"strides", spatial_list(g, c, strides)},
                {"pad", a_string(PADDINGS[padding_of(c, false)])}));
    return without_row(g, c, y);
}

static Node *mean_of_unmasked(Graph *g, LayerCall *c)
{
    Node *x = c->x[0], *mask = c->masks[0];
    mask = c->layer->writer >= SINCE_MASKS_ARE_BOOLEAN ? cast(g, mask, DT_BOOL) : mask;
    Node *counts =
        reshape(g, cast(g, mask, x->dtype), shape_inserting(g, mask->shape, mask->shape.rank, 1));
    counts = broadcast(g, counts, SHAPE(x->shape.dim[0], x->shape.dim[1], 1));
    Node *y = divide(g, sum(g, mul(g, x, counts), AXIS(1)), sum(g, counts, AXIS(1)));
    return option_flag(c->config, "keepdims", false) ? y : squeeze(g, y, AXIS(1));
}

/* Only the mean over a sequence is given a mask, which TensorFlow.js ignores. */
Node *layer_global_pool(Graph *g, LayerCall *c)
{
    if (c->masks[0] && c->layer->writer != BY_TFJS)
        return mean_of_unmasked(g, c);
    Shape axes = {c->rank, {1, 2, 3}};
    return OP(c->l, c->layer->row->variant == POOL_MAX ? "Max" : "Mean", IN(c->x[0]),
              WITH({"axis", a_list(c->l, axes)},
                   {"keepDims", a_flag(option_flag(c->config, "keepdims", false))}));
}

/* An option is one number, or an entry for each axis that is one number or a pair. A sequence's
 * pair stands alone. */
static int margin(LayerCall *c, const char *key, int axis, int side)
{
    const cJSON *value = option(c->config, key);
    if (!value)
        return 1;
    if (cJSON_IsArray(value) && (c->rank > 1 || cJSON_GetArraySize(value) == 1))
        value = cJSON_GetArraySize(value) == c->rank ? cJSON_GetArrayItem(value, axis) : NULL;
    if (cJSON_IsArray(value))
        value = cJSON_GetArraySize(value) == 2 ? cJSON_GetArrayItem(value, side) : NULL;
    return whole_number(c, value, key, 0);
}

/* Cropping is padding by a negative amount. */
static Node *with_margins(Graph *g, LayerCall *c, const char *key, int sign)
{
    Node *x = c->x[0];
    IndexMap map = map_aligned(x->shape, x->shape);
    for (int axis = 1; axis <= c->rank; axis++) {
        map.offset[axis] = -sign * margin(c, key, axis - 1, 0);
        map.loop.dim[axis] += sign * margin(c, key, axis - 1, 1) - map.offset[axis];
        require(c, map.loop.dim[axis] >= 0, ERR_SHAPE_MISMATCH,
                "axis %d, of size %d, is too short to crop", axis, x->shape.dim[axis]);
    }
    return view(g, x, &map);
}

Node *layer_zero_padding(Graph *g, LayerCall *c)
{
    return with_margins(g, c, "padding", 1);
}

Node *layer_cropping(Graph *g, LayerCall *c)
{
    return with_margins(g, c, "cropping", -1);
}

Node *layer_upsampling(Graph *g, LayerCall *c)
{
    Node *x = c->x[0];
    Shape factors = option_sizes(c, "size", c->rank, 1, 2), spread = x->shape, repeated = x->shape,
          shape = SHAPE(x->shape.dim[0]);
    for (int axis = 1; axis <= c->rank; axis++) {
        spread = shape_inserting(g, spread, 2 * axis, 1);
        repeated = shape_inserting(g, repeated, 2 * axis, factors.dim[axis - 1]);
        shape_push(g, &shape, (int64_t)x->shape.dim[axis] * factors.dim[axis - 1]);
    }
    shape_push(g, &shape, x->shape.dim[c->rank + 1]);
    if (option_choice(c, "interpolation",
                      (const char *[]){"nearest", c->rank == 2 ? "bilinear" : NULL, NULL}))
        return OP(c->l, "ResizeBilinear", IN(x),
                  WITH({"size", a_list(c->l, SHAPE(shape.dim[1], shape.dim[2]))},
                       {"halfPixelCenters", a_flag(c->layer->writer >= BY_TF_KERAS)}));
    return reshape(g, broadcast(g, reshape(g, x, spread), repeated), shape);
}

static Shape target_size(LayerCall *c)
{
    return SHAPE(option_sizes(c, "height", 1, 1, -1).dim[0],
                 option_sizes(c, "width", 1, 1, -1).dim[0]);
}

static Node *middle(Graph *g, Node *x, Shape size)
{
    for (int axis = 1; axis <= 2; axis++)
        x = slice_axis(g, x, axis, (x->shape.dim[axis] - size.dim[axis - 1]) / 2,
                       size.dim[axis - 1]);
    return x;
}

/* The largest middle part that has the proportions of `size`. */
static Node *in_proportion(Graph *g, Node *x, Shape size)
{
    Shape part = size;
    for (int i = 0; i < 2; i++) {
        int64_t fitting = (int64_t)x->shape.dim[2 - i] * size.dim[i] / size.dim[1 - i];
        part.dim[i] = (int)MIN(MAX(fitting, 1), x->shape.dim[1 + i]);
    }
    return middle(g, x, part);
}

static Node *resized(LayerCall *c, const char *op, Node *x, Shape size)
{
    return OP(c->l, op, IN(x),
              WITH({"size", a_list(c->l, size)}, {"halfPixelCenters", a_flag(true)}));
}

/* TensorFlow.js never crops: without crop_to_aspect_ratio, it aligns the corners. */
Node *layer_resizing(Graph *g, LayerCall *c)
{
    Shape size = target_size(c);
    const char *op =
        option_choice(c, "interpolation", (const char *[]){"bilinear", "nearest", NULL})
            ? "ResizeNearestNeighbor"
            : "ResizeBilinear";
    bool crops = option_flag(c->config, "crop_to_aspect_ratio", false);
    if (c->layer->writer == BY_TFJS)
        return OP(c->l, op, IN(c->x[0]),
                  WITH({"size", a_list(c->l, size)}, {"alignCorners", a_flag(!crops)}));
    return resized(c, op, crops ? in_proportion(g, c->x[0], size) : c->x[0], size);
}

/* TensorFlow.js samples a box around the middle, or stretches an image that is too small. */
static Node *center_crop_of_tfjs(Graph *g, LayerCall *c, Node *x, Shape size)
{
    int batch = x->shape.dim[0], height = x->shape.dim[1], width = x->shape.dim[2];
    if (height < size.dim[0] || width < size.dim[1])
        return OP(c->l, "ResizeBilinear", IN(x), WITH({"size", a_list(c->l, size)}));
    int top = (height - size.dim[0]) / 2,
        left = MAX((width - size.dim[1]) / 2, width > size.dim[1]);
    const double box[] = {(double)top / height, (double)left / width,
                          (double)(top + size.dim[0]) / height,
                          (double)(left + size.dim[1]) / width};
    Node *sides[COUNT_OF(box)];
    for (int i = 0; i < COUNT_OF(box); i++)
        sides[i] = fill(g, DT_FLOAT32, SHAPE(batch, 1), box[i]);
    return OP(c->l, "CropAndResize",
              IN(x, concat(g, sides, COUNT_OF(box), 1), iota(g, SHAPE(batch), 0)),
              WITH({"cropSize", a_list(c->l, size)}, {"method", a_string("nearest")}));
}

Node *layer_center_crop(Graph *g, LayerCall *c)
{
    Node *x = c->x[0];
    Shape size = target_size(c);
    if (c->layer->writer == BY_TFJS)
        return center_crop_of_tfjs(g, c, x, size);
    if (x->shape.dim[1] < size.dim[0] || x->shape.dim[2] < size.dim[1])
        return resized(c, "ResizeBilinear", in_proportion(g, x, size), size);
    return middle(g, x, size);
}
