#include "engine/graph/join_slices.h"

#include <stdlib.h>

/* -1 if the node is no slice. */
static int sliced_axis(const Node *node)
{
    const IndexMap *map = node->map[0];
    if (node->kind != NODE_UNVIEW || map->loop.rank != map->source.rank || !map_in_range(map))
        return -1;
    int axis = -1;
    for (int j = 0; j < map->source.rank; j++) {
        bool is_cut = map->loop.dim[j] != map->source.dim[j];
        if (is_cut && axis >= 0)
            return -1;
        axis = is_cut ? j : axis;
        for (int i = 0; i < map->loop.rank; i++)
            if (map->step[j][i] != (i == j && map->loop.dim[i] > 1))
                return -1;
    }
    return axis;
}

bool is_slice_in_zeros(const Node *node)
{
    return sliced_axis(node) >= 0;
}

static int by_place(const void *a, const void *b)
{
    const Node *first = *(Node *const *)a, *second = *(Node *const *)b;
    int axis = sliced_axis(first), order = axis - sliced_axis(second);
    order = order ? order : first->map[0]->offset[axis] - second->map[0]->offset[axis];
    return order ? order : first->id - second->id;
}

static int end_of(const Node *slice, int axis)
{
    return slice->map[0]->offset[axis] + slice->in[0]->shape.dim[axis];
}

static Node *zeros_along(Graph *g, const Node *whole, int axis, int length)
{
    Shape shape = whole->shape;
    shape.dim[axis] = length;
    return fill(g, whole->dtype, shape, 0);
}

/* The slices rise along one axis. Any two are in the same place or apart. */
static Node *side_by_side(Graph *g, Node *const *slices, int count)
{
    int axis = sliced_axis(slices[0]), end = 0;
    if (end_of(slices[0], axis) == end_of(slices[count - 1], axis)) {
        Node *total = slices[0]->in[0];
        for (int i = 1; i < count; i++)
            total = add(g, total, slices[i]->in[0]);
        return unview(g, total, slices[0]->map[0]);
    }
    NodeList pieces = {0};
    for (int i = 0; i < count; end = end_of(slices[i++], axis)) {
        int gap = slices[i]->map[0]->offset[axis] - end;
        if (gap > 0)
            PUSH(g->scope, pieces, zeros_along(g, slices[0], axis, gap));
        Node *before = gap < 0 && pieces.count ? pieces.at[--pieces.count] : NULL;
        PUSH(g->scope, pieces, before ? add(g, before, slices[i]->in[0]) : slices[i]->in[0]);
    }
    PUSH(g->scope, pieces, zeros_along(g, slices[0], axis, slices[0]->shape.dim[axis] - end));
    return concat(g, pieces.at, pieces.count, axis);
}

static bool can_follow(const Node *before, const Node *slice)
{
    int axis = sliced_axis(slice);
    return slice->map[0] == before->map[0] ||
           (sliced_axis(before) == axis && slice->map[0]->offset[axis] >= end_of(before, axis));
}

Node *join_slices(Graph *g, NodeList slices)
{
    qsort(slices.at, (size_t)slices.count, sizeof(Node *), by_place);
    Node *total = NULL;
    for (int begin = 0, end = 1; begin < slices.count; begin = end++) {
        while (end < slices.count && can_follow(slices.at[end - 1], slices.at[end]))
            end++;
        Node *part = side_by_side(g, slices.at + begin, end - begin);
        total = total ? add(g, total, part) : part;
    }
    return total;
}
