#include "engine/graph/sequence.h"

Node *running_sum(Graph *g, Node *x)
{
    return scan_middle(g, fill(g, DT_BOOL, x->shape, 1), x);
}

Node *running_product(Graph *g, Node *x)
{
    IndexMap first_only = map_aligned(x->shape, x->shape);
    first_only.source.dim[1] = MIN(x->shape.dim[1], 1);
    return scan_middle(g, x,
                       view(g, slice_axis(g, x, 1, 0, first_only.source.dim[1]), &first_only));
}

/* The outer axes go inside the rows, so that the gradient's scatter sorts the indices only once. */
Node *take(Graph *g, Node *x, Node *indices, int axis)
{
    Shape shape = shape_without(x->shape, AXIS(axis));
    for (int i = 0; i < indices->shape.rank; i++)
        shape = shape_inserting(g, shape, axis + i, indices->shape.dim[i]);
    x = around(g, x, axis, axis + 1);
    Node *rows = gather_rows(g, around(g, move_axis(g, x, 1, 0), 0, 1),
                             reshape(g, indices, SHAPE(1, indices->size)));
    rows = reshape(g, rows, SHAPE(indices->size, x->shape.dim[0], x->shape.dim[2]));
    return reshape(g, move_axis(g, rows, 0, 1), shape);
}

Node *take_in_rows(Graph *g, Node *x, Node *indices)
{
    return reshape(g, gather_rows(g, around(g, x, 1, 2), indices), indices->shape);
}

/* A binary search that halves a length known in advance, so it is the same steps for all. */
Node *count_below(Graph *g, Node *sorted, Node *values, bool or_equal)
{
    Node *count = fill(g, DT_INT32, values->shape, 0);
    for (int open = sorted->shape.dim[1]; open > 0; open /= 2) {
        int step = open - open / 2;
        Node *probe = take_in_rows(g, sorted, offset(g, count, step - 1));
        Node *below = apply2(g, or_equal ? FN_less_equal : FN_less, probe, values);
        count = add(g, count, only_if(g, below, like(g, count, step)));
    }
    return count;
}

Node *last_occurrence(Graph *g, Node *sorted, int length)
{
    Node *place = iota(g, SHAPE(sorted->shape.dim[0], length), 1);
    Node *last = offset(g, count_below(g, sorted, place, true), -1);
    return where(g, equal(g, take_in_rows(g, sorted, last), place), last, like(g, last, -1));
}
