#include "engine/compile/legal/ordered.h"

#include "engine/graph/sequence.h"

enum { LONGEST_SCAN = 128, CHUNK = 64, FLOAT_STEPS = 3 };

/* The mantissa of x, as frexp() gives it. The exponent is returned separately. */
static Node *significand(Graph *g, Node *x, Node **exponent)
{
    *exponent = apply(g, FN_exponent, x);
    return mul(g, x, apply(g, FN_power_of_two, neg(g, *exponent)));
}

/* What each chunk does to the value that enters it, as [chunks, steps, inner]. The product of a
 * chunk's floats may pass their range while the running value does not, so it is kept as a few
 * factors, each within range. */
static Node *chunk_factors(Graph *g, Node *a)
{
    if (!dtype_is_float(a->dtype))
        return reduce(g, a->dtype == DT_BOOL ? FN_minimum : FN_multiply, a, AXIS(1));
    Node *exponents, *carried;
    Node *product = reduce(g, FN_multiply, significand(g, a, &exponents), AXIS(1));
    product = significand(g, product, &carried);
    Node *step = cast(g, positions(g, SHAPE(FLOAT_STEPS, 1)), exponents->dtype);
    Node *total = add(g, sum(g, exponents, AXIS(1)), carried);
    Node *share = apply2(g, FN_floor_divide, add(g, total, step), like(g, step, FLOAT_STEPS));
    return mul(g, where(g, is_zero(g, step), product, like(g, product, 1)),
               apply(g, FN_power_of_two, share));
}

/* What each chunk gives when nothing enters it, as [chunks, 1, inner]. One that adds nothing gives
 * 0, which scanning it would turn into NaN at an infinite factor. */
static Node *chunk_sums(Graph *g, Node *a, Node *b, Node *entered)
{
    Node end = {
        .kind = NODE_SCAN_END, .dtype = b->dtype, .shape = shape_without(b->shape, AXIS(1))};
    Node *sums = around(g, graph_node(g, end, (Node *[]){a, b}, 2), 1, 1);
    if (!dtype_is_float(a->dtype))
        return sums;
    return unless(g, logical_and(g, entered, reduce(g, FN_minimum, is_zero(g, b), AXIS(1))), sums);
}

static Node *in_chunks(Graph *g, Node *x, int chunks, double padding)
{
    const int *size = x->shape.dim;
    IndexMap map = map_aligned(SHAPE(size[0], chunks * CHUNK, size[2]), x->shape);
    return reshape(g, view_filled(g, x, &map, scalar_of(x->dtype, padding)),
                   SHAPE(size[0] * chunks, CHUNK, size[2]));
}

/* Each chunk is summarised in a step or a few, the shorter sequence of those is scanned, and each
 * chunk is then scanned from the value that enters it. */
Node *scan_in_chunks(Graph *g, Node *a, Node *b)
{
    int outer = b->shape.dim[0], length = b->shape.dim[1], inner = b->shape.dim[2];
    if (length <= LONGEST_SCAN)
        return scan_middle(g, a, b);
    int chunks = CEIL_DIV(length, CHUNK);
    a = in_chunks(g, a, chunks, 1);
    b = in_chunks(g, b, chunks, 0);

    Shape ends = SHAPE(outer, chunks, inner), heads = SHAPE(outer * chunks, 1, inner);
    Node *entered = reshape(g, is_positive(g, iota(g, ends, 1)), heads);
    Node *factors = chunk_factors(g, a);
    int steps = factors->shape.dim[1];
    IndexMap at_last_step = map_aligned(factors->shape, heads);
    at_last_step.offset[1] = 1 - steps;
    Node *sums = view(g, chunk_sums(g, a, b, entered), &at_last_step);
    Shape summary = SHAPE(outer, chunks * steps, inner);
    Node *leaving = scan_in_chunks(g, reshape(g, factors, summary), reshape(g, sums, summary));
    leaving = slice_axis(g, reshape(g, leaving, factors->shape), 1, steps - 1, 1);

    Node *entering = reshape(g, shift(g, reshape(g, leaving, ends), 1, 1, 0), heads);
    Node *first = slice_axis(g, a, 1, 0, 1);
    entering = a->dtype == DT_BOOL ? only_if(g, first, entering) : mul(g, first, entering);
    entering = only_if(g, entered, entering);
    IndexMap at_head = map_aligned(b->shape, heads);
    Node *y = scan_middle(g, a, add(g, b, view(g, entering, &at_head)));
    return slice_axis(g, reshape(g, y, SHAPE(outer, chunks * CHUNK, inner)), 1, 0, length);
}

/* The sort is stable, so sorting by the low halves and then by the high ones orders the whole. */
static Node *sort_by_halves(Graph *g, Node *keys, int count)
{
    Node *low = offset(g, cast(g, keys, DT_INT32), INT32_MIN);
    Node *high = cast(g, apply2(g, FN_floor_divide, keys, like(g, keys, 0x1p32)), DT_INT32);
    Node *order = sort_by_merging(g, low, keys->shape.dim[1]);
    return take_in_rows(g, order, sort_by_merging(g, take_in_rows(g, high, order), count));
}

/* Runs never grow past `count`, so finding the few least of n costs O(n), not O(n log n). */
Node *sort_by_merging(Graph *g, Node *keys, int count)
{
    if (keys->dtype == DT_INT64)
        return sort_by_halves(g, keys, count);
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
                      .run_length = run,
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
