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
    for (int axis = 1; axis < map->loop.rank; axis++)
        if (map->step[channels][axis])
            return axis;
    return map->loop.dim[channels] == 1 ? channels : 0;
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

/* The axis that gives a node the batch, height and width of an image. A lone channel may have
 * changed its place, since that moves no data. */
static int axis_like(const Node *node, const Node *image, int channels)
{
    int rank = image->shape.rank;
    const int axes[] = {channels, channels == 1 ? rank - 1 : 1};
    Shape space = shape_without(image->shape, AXIS(channels));
    for (int i = 0; i < 2 && node->shape.rank == rank; i++) {
        Shape rest = shape_without(node->shape, AXIS(axes[i]));
        if (shape_equal(&rest, &space) && (i == 0 || node->shape.dim[axes[i]] == 1))
            return axes[i];
    }
    return 0;
}

/* Convolutions and pools make images, and elementwise work and views keep them. Other ops, such as
 * Concat, pass through other ranks. Their result is an image if it has the latest image's shape,
 * but for the channels. Attention's heads have four axes too, and are none. */
const int *landmark_channel_axes(Graph *g)
{
    int *axes = NEW(g->scope, int, g->nodes.count);
    for (int i = 0; i < g->images.count; i++)
        axes[g->images.at[i]->id] = g->images.at[i]->shape.rank - 1;
    const Node *latest = NULL;
    for (int id = 0; id < g->nodes.count; id++) {
        const Node *node = g->nodes.at[id];
        axes[id] = axes[id] ? axes[id] : inherited_axis(node, axes);
        if (!axes[id] && latest && node->kind == NODE_RESHAPE)
            axes[id] = axis_like(node, latest, axes[latest->id]);
        latest = axes[id] ? node : latest;
    }
    return axes;
}

/* Whether the scores depend on the node. A view of a view reads the first one's input directly, so
 * a view or a RESHAPE counts as read if its input is. */
static bool is_read(const Node *node, const Table *under)
{
    while (!node_get(under, node) && (node->kind == NODE_RESHAPE || node->kind == NODE_VIEW))
        node = node->in[0];
    return node_get(under, node);
}

const char *landmark_last_image(Graph *g, const Network *network, NodeList order)
{
    const int *axes = landmark_channel_axes(g);
    Table under = {g->scope};
    for (int n = 0; n < order.count; n++)
        node_put(&under, order.at[n], order.at[n]);
    for (int id = g->nodes.count - 1; id >= 0; id--) {
        const Node *node = g->nodes.at[id];
        const int *size = node->shape.dim;
        if (axes[id] && node->shape.rank == 4 && dtype_is_float(node->dtype) && !node->open &&
            node->size > size[0] * size[axes[id]] && named_value(network, node->origin) == node &&
            is_read(node, &under))
            return node->origin;
    }
    return NULL;
}
