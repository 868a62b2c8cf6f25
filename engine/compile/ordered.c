#include "engine/compile/ordered.h"

#include "engine/graph/sequence.h"

#include <float.h>

enum { LONGEST_SCAN = 128, CHUNK = 64 };

/* What a whole chunk does to the value that enters it. A product of finite factors stays finite,
 * or a running product that had reached 0 would turn into NaN. */
static Node *chunk_factor(Graph *g, Node *a)
{
    Node *product = reduce_middle(g, a->dtype == DT_BOOL ? FN_minimum : FN_multiply, a);
    if (a->dtype != DT_FLOAT32)
        return product;
    Node *finite = reduce_middle(g, FN_minimum, apply(g, FN_is_finite, a));
    return where(g, finite,
                 unless(g, apply(g, FN_is_nan, product), clip(g, product, -FLT_MAX, FLT_MAX)),
                 product);
}

static Node *in_chunks(Graph *g, Node *x, int chunks, double padding)
{
    const int *size = x->shape.dim;
    IndexMap map = map_aligned(SHAPE(size[0], chunks * CHUNK, size[2]), x->shape);
    return reshape(g, view_filled(g, x, &map, word_of(x->dtype, padding)),
                   SHAPE(size[0] * chunks, CHUNK, size[2]));
}

/* Each chunk is summarised as one step, the shorter sequence of those is scanned, and each chunk
 * is then scanned from the value that enters it. */
Node *scan_in_chunks(Graph *g, Node *a, Node *b)
{
    int outer = b->shape.dim[0], length = b->shape.dim[1], inner = b->shape.dim[2];
    if (length <= LONGEST_SCAN)
        return scan_middle(g, a, b);
    int chunks = CEIL_DIV(length, CHUNK);
    a = in_chunks(g, a, chunks, 1);
    b = in_chunks(g, b, chunks, 0);

    Shape summary = SHAPE(outer, chunks, inner), heads = SHAPE(outer * chunks, 1, inner);
    Node end = {.kind = NODE_SCAN_END, .dtype = b->dtype, .shape = SHAPE(outer * chunks, inner)};
    Node *ends = reshape(g, graph_node(g, end, (Node *[]){a, b}, 2), summary);
    ends = scan_in_chunks(g, reshape(g, chunk_factor(g, a), summary), ends);

    Node *entering = reshape(g, shift(g, ends, 1, 1, 0), heads), *first = slice_axis(g, a, 1, 0, 1);
    entering = a->dtype == DT_BOOL ? only_if(g, first, entering) : mul(g, first, entering);
    entering = only_if(g, reshape(g, is_positive(g, iota(g, summary, 1)), heads), entering);
    IndexMap at_head = map_aligned(b->shape, heads);
    Node *y = scan_middle(g, a, add(g, b, view(g, entering, &at_head)));
    return slice_axis(g, reshape(g, y, SHAPE(outer, chunks * CHUNK, inner)), 1, 0, length);
}

/* Runs never grow past `count`, so finding the few least of n costs O(n), not O(n log n). */
Node *sort_by_merging(Graph *g, Node *keys, int count)
{
    int rows = keys->shape.dim[0], length = keys->shape.dim[1];
    Shape shape = SHAPE(rows, length, 2);
    Node *entries =
        where(g, is_zero(g, iota(g, shape, 2)), around(g, keys, 1, 2), iota(g, shape, 1));
    for (int run = 1; run < length;) {
        int merged = MIN(2 * run, count);
        length = length / (2 * run) * merged + MIN(length % (2 * run), merged);
        Node merge = {.kind = NODE_MERGE,
                      .dtype = DT_INT32,
                      .shape = SHAPE(rows, length, 2),
                      .serial = run,
                      .value.i = merged};
        entries = graph_node(g, merge, &entries, 1);
        run = merged;
    }
    return reshape(g, slice_axis(g, entries, 2, 1, 1), SHAPE(rows, count));
}

/* Sorting brings the rows of each place together, a scan that restarts at each place adds them up,
 * and each place looks up its total. Unlike atomics, that adds in the same order every time. */
Node *scatter_by_sorting(Graph *g, Node *rows, Node *indices, int length)
{
    Node *order = sort_by_merging(g, indices, indices->shape.dim[1]);
    Node *sorted = take_in_rows(g, indices, order);
    Node *continues =
        broadcast(g, around(g, equal(g, sorted, shift(g, sorted, 1, 1, 0)), 1, 2), rows->shape);
    Node *totals = scan_in_chunks(g, continues, gather_rows(g, rows, order));
    return gather_rows(g, totals, last_occurrence(g, sorted, length));
}
