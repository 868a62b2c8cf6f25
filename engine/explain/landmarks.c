#include "engine/explain/landmarks.h"

#include "engine/ops/activation.h"

/* Whether it holds the numbers of its input, in their order and up to rounding. */
static bool only_copies(const Node *node)
{
    return node->kind == NODE_RESHAPE || node->kind == NODE_MARK ||
           (node->kind == NODE_MAP && FUNCTIONS[node->function].result == 'c' &&
            dtype_is_float(node->dtype) && dtype_is_float(node->in[0]->dtype));
}

static const Node *original(const Node *node)
{
    while (only_copies(node))
        node = node->in[0];
    return node;
}

static const Node *named_value(const Network *network, const char *name)
{
    ValueList outputs = name ? network_peek(network, name) : (ValueList){0};
    return outputs.count ? outputs.at[0].real : NULL;
}

const char *landmark_name(const Network *network, const Node *node)
{
    for (;; node = node->in[0]) {
        const Node *named = named_value(network, node->origin);
        if (named && original(named) == original(node))
            return node->origin;
        if (!only_copies(node))
            return NULL;
    }
}

Node *landmark_logits(Graph *g, Node *y, const char **function)
{
    const Node *last = original(y);
    bool is_sigmoid = node_is_map(last, FN_sigmoid);
    Node *logits = is_sigmoid ? last->in[0] : softmax_input(last);
    *function = is_sigmoid ? "Sigmoid" : logits ? "Softmax" : NULL;
    return logits ? reshape(g, logits, y->shape) : y;
}

/* Where a view of an image that keeps its rank puts the channels. */
static int axis_in_view(const IndexMap *map, int channels)
{
    bool is_single = map->source.dim[channels] == 1;
    if (is_single && map->loop.dim[channels] == 1)
        return channels;
    for (int axis = 1; axis < map->loop.rank; axis++)
        if (is_single ? map->loop.dim[axis] == 1 : map->step[channels][axis] != 0)
            return axis;
    return 0;
}

static int inherited_axis(const Node *node, const int *axes)
{
    if (node->kind == NODE_VIEW)
        return axes[node->in[0]->id] && node->shape.rank == node->in[0]->shape.rank
                   ? axis_in_view(node->map[0], axes[node->in[0]->id])
                   : 0;
    for (int i = 0; i < node->inputs; i++)
        if (axes[node->in[i]->id] && shape_equal(&node->shape, &node->in[i]->shape))
            return axes[node->in[i]->id];
    return 0;
}

static bool differ_only_in(const Node *a, const Node *b, int axis)
{
    Shape first = shape_without(a->shape, AXIS(axis)), second = shape_without(b->shape, AXIS(axis));
    return a->shape.rank == b->shape.rank && shape_equal(&first, &second);
}

/* Convolutions and pools make images, and elementwise work and views keep them. Other ops, such as
 * Concat, pass through other ranks. Their result is an image if it has the latest image's shape,
 * but for the channels. Attention's heads have four axes too, and are none. */
const int *landmark_channel_axes(Graph *g, NodeList order)
{
    int *axes = NEW(g->scope, int, g->nodes.count);
    for (int i = 0; i < g->images.count; i++)
        axes[g->images.at[i]->id] = g->images.at[i]->shape.rank - 1;
    const Node *latest = NULL;
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        int *axis = &axes[node->id];
        *axis = *axis ? *axis : inherited_axis(node, axes);
        if (!*axis && latest && node->kind == NODE_RESHAPE &&
            differ_only_in(node, latest, axes[latest->id]))
            *axis = axes[latest->id];
        latest = *axis ? node : latest;
    }
    return axes;
}

const char *landmark_last_image(Graph *g, const Network *network, NodeList order)
{
    const int *axes = landmark_channel_axes(g, order);
    for (int n = order.count - 1; n >= 0; n--) {
        const Node *node = order.at[n];
        const int *size = node->shape.dim, channels = axes[node->id];
        if (channels && node->shape.rank == 4 && dtype_is_float(node->dtype) && !node->open &&
            node->size > size[0] * size[channels] && named_value(network, node->origin) == node)
            return node->origin;
    }
    return NULL;
}
