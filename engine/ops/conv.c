/* Convolutions. Every kind is one CONTRACT, and each backprop op is the vjp of that. */
#include "engine/ops/conv.h"

#include "engine/graph/gradient.h"
#include "engine/ops/activation.h"

enum { PLANAR, VOLUMETRIC, DEPTHWISE };

static Channels channels_of(Call *c, int channels, const Shape *filter)
{
    int in = filter->dim[filter->rank - 2], out = filter->dim[filter->rank - 1];
    bool depthwise = c->op->variant == DEPTHWISE;
    bool grouped =
        !depthwise && in > 0 && channels > 0 && channels % in == 0 && out % (channels / in) == 0;
    require(c, channels == in || grouped, ERR_SHAPE_MISMATCH,
            "x has %d channels, but the filter of shape %s expects %d%s", channels,
            shape_text(c->scope, filter), in,
            depthwise ? "" : ", or groups of that many that share its outputs evenly");
    int groups = grouped ? channels / in : 1;
    return depthwise ? (Channels){channels, 1, out} : (Channels){groups, in, out / groups};
}

/* A plain map from the loop space, taking `count` runs of its axes given as first and length. */
static IndexMap picking(Graph *g, Shape loop, const int (*runs)[2], int count)
{
    IndexMap map = map_constant(loop, SCALAR);
    for (int run = 0; run < count; run++) {
        for (int axis = runs[run][0]; axis < runs[run][0] + runs[run][1]; axis++) {
            map.step[map.source.rank][axis] = 1;
            shape_push(g, &map.source, loop.dim[axis]);
        }
    }
    return map;
}

/* Models often pad by an op of its own. As part of the window that costs nothing. */
static Node *absorb_padding(Window *window, Node *x)
{
    const IndexMap *map = x->map[0];
    if (x->kind != NODE_VIEW || x->value.bits || map->source.rank != x->shape.rank)
        return x;
    for (int j = 0; j < x->shape.rank; j++) {
        int after = x->shape.dim[j] + map->offset[j] - map->source.dim[j];
        bool spatial = j >= 1 && j <= window->rank;
        if (map->offset[j] > 0 || after < 0 || (!spatial && x->shape.dim[j] != map->source.dim[j]))
            return x;
        for (int i = 0; i < x->shape.rank; i++)
            if (map->step[j][i] != (i == j && x->shape.dim[j] > 1))
                return x;
    }
    for (int axis = 0; axis < window->rank; axis++)
        window->before[axis] -= map->offset[axis + 1];
    return x->in[0];
}

/* The loop space is [batch, out..., group, out channel, within..., in channel]. */
Node *convolve_in(Graph *g, Window window, Channels channels, Node *x, Node *filter)
{
    int rank = window.rank, group = 1 + rank, within = group + 2, in = within + rank;
    x = absorb_padding(&window, x);

    Shape loop = {in + 1, {x->shape.dim[0]}},
          grouped = shape_inserting(g, x->shape, group, channels.groups);
    for (int axis = 0; axis < rank; axis++) {
        loop.dim[1 + axis] = window.out[axis];
        loop.dim[within + axis] = window.size[axis];
    }
    loop.dim[group] = channels.groups;
    loop.dim[group + 1] = channels.out;
    loop.dim[in] = grouped.dim[group + 1] = channels.in;

    IndexMap map_x = map_constant(loop, grouped);
    map_x.step[0][0] = map_x.step[group][group] = map_x.step[group + 1][in] = 1;
    window_slide(&window, &map_x, 1, within);
    IndexMap map_filter = picking(g, loop, (const int[][2]){{within, rank + 1}, {group, 2}}, 2);
    IndexMap map_y = picking(g, loop, (const int[][2]){{0, within}}, 1);
    Node *y = contract(g, reshape(g, x, grouped), &map_x, reshape(g, filter, map_filter.source),
                       &map_filter, &map_y);

    Shape shape = shape_without(y->shape, AXIS(group) | AXIS(group + 1));
    shape_push(g, &shape, (int64_t)channels.groups * channels.out);
    PUSH(g->scope, g->images, y = reshape(g, y, shape));
    return y;
}

static Node *convolve(Graph *g, Call *c, Node *x, Node *filter)
{
    int rank = c->op->variant == VOLUMETRIC ? 3 : 2;
    Window window;
    x = window_enter(g, c, &window, rank, x);
    c->scope->at = c->path;
    require(c, filter->shape.rank == rank + 2, ERR_SHAPE_MISMATCH,
            "the filter must have %d axes, but its shape is %s", rank + 2,
            shape_text(c->scope, &filter->shape));
    Channels channels = channels_of(c, x->shape.dim[1 + rank], &filter->shape);
    for (int axis = 0; axis < rank; axis++)
        window.size[axis] = filter->shape.dim[axis];
    window_place(c, &window, &x->shape);
    return window_leave(g, &window, convolve_in(g, window, channels, x, filter));
}

static Node *conv(Graph *g, Call *c)
{
    return convolve(g, c, blame_input(c, 0), c->in[1]);
}

static Node *fused_conv(Graph *g, Call *c)
{
    Node *y = conv(g, c);
    bool channels_first = attr_choice(c, "dataFormat", (const char *[]){"NHWC", "NCHW", NULL});
    return bias_and_activate(g, c, y, channels_first ? 2 : 0);
}

/* A convolution is linear in each operand, so that one's value does not matter. */
static Node *unknown(Graph *g, Call *c, const char *shape)
{
    return mark(g, fill(g, c->in[0]->dtype, attr_shape(c, shape), 0));
}

static Node *backprop_input(Graph *g, Call *c)
{
    Node *x = unknown(g, c, "inputShape"), *y = convolve(g, c, x, c->in[1]);
    return pull_back_to(g, y, blame_input(c, 0), x);
}

static Node *backprop_filter(Graph *g, Call *c)
{
    Node *filter = unknown(g, c, "filterShape"), *y = convolve(g, c, blame_input(c, 0), filter);
    return pull_back_to(g, y, blame_input(c, 1), filter);
}

#define X_FILTER                                                                                   \
    {"x", FLOAT},                                                                                  \
    {                                                                                              \
        "filter", FLOAT                                                                            \
    }
#define DY_FILTER                                                                                  \
    {                                                                                              \
        {"dy", FLOAT},                                                                             \
        {                                                                                          \
            "filter", FLOAT                                                                        \
        }                                                                                          \
    }
#define X_DY                                                                                       \
    {                                                                                              \
        {"x", FLOAT},                                                                              \
        {                                                                                          \
            "dy", FLOAT                                                                            \
        }                                                                                          \
    }
#define IN_2D STRIDES, PAD, FORMAT_2D, DILATIONS, ROUNDING
#define IN_3D STRIDES, PAD, FORMAT_3D, DILATIONS
#define INPUT_SHAPE                                                                                \
    {                                                                                              \
        "inputShape", ATTR_INTS                                                                    \
    }
#define FILTER_SHAPE                                                                               \
    {                                                                                              \
        "filterShape", ATTR_INTS                                                                   \
    }

// clang-format off
const Op CONV_OPS[] = {
    {"Conv2D", "Convolves images with a filter [height, width, in, out]. If x has a multiple of `in` channels, they form groups.", conv, {X_FILTER}, {IN_2D}, PLANAR},
    {"FusedConv2D", "Conv2D, a bias and an activation.", fused_conv, {X_FILTER, FUSED_INPUTS}, {IN_2D, FUSED_ATTRS}, PLANAR},
    {"Conv2DBackpropInput", "The gradient of Conv2D for x, also called a transposed convolution.", backprop_input, DY_FILTER, {IN_2D, INPUT_SHAPE}, PLANAR},
    {"Conv2DBackpropFilter", "The gradient of Conv2D for its filter.", backprop_filter, X_DY, {IN_2D, FILTER_SHAPE}, PLANAR},
    {"DepthwiseConv2dNative", "Convolves each channel alone, with a filter [height, width, channels, multiplier].", conv, {X_FILTER}, {IN_2D}, DEPTHWISE},
    {"FusedDepthwiseConv2D", "DepthwiseConv2dNative, a bias and an activation.", fused_conv, {X_FILTER, FUSED_INPUTS}, {IN_2D, FUSED_ATTRS}, DEPTHWISE},
    {"DepthwiseConv2dNativeBackpropInput", "The gradient of DepthwiseConv2dNative for x.", backprop_input, DY_FILTER, {IN_2D, INPUT_SHAPE}, DEPTHWISE},
    {"DepthwiseConv2dNativeBackpropFilter", "The gradient of DepthwiseConv2dNative for its filter.", backprop_filter, X_DY, {IN_2D, FILTER_SHAPE}, DEPTHWISE},
    {"Conv3D", "Convolves volumes with a filter [depth, height, width, in, out].", conv, {X_FILTER}, {IN_3D}, VOLUMETRIC},
    {"Conv3DBackpropInputV2", "The gradient of Conv3D for x.", backprop_input, DY_FILTER, {IN_3D, INPUT_SHAPE}, VOLUMETRIC},
    {"Conv3DBackpropFilterV2", "The gradient of Conv3D for its filter.", backprop_filter, X_DY, {IN_3D, FILTER_SHAPE}, VOLUMETRIC},
    {0},
};
// clang-format on
