/* A long sum becomes rounds of short ones, which is also more accurate. For 65,536 terms on GLES:
 *
 *     REDUCE [1, 65536, 1]  ->  REDUCE [8, 256, 32], and then REDUCE [1, 256, 1] */
#include "engine/compile/legal/reductions.h"

#include "engine/compile/passes/fuse_rows.h"
#include "engine/graph/sequence.h"

enum { LONGEST_REDUCTION = 256 };

/* Padding would keep a loop from vectorising. So runs divide the length if any can, and
 * otherwise the last terms are folded apart. A row is summed in many lanes, so it may be longer. */
static Node *reduce_without_padding(Graph *g, Function function, Node *x)
{
    int outer = x->shape.dim[0], length = x->shape.dim[1], inner = x->shape.dim[2];
    int longest = inner == 1 ? 16 * LONGEST_REDUCTION : LONGEST_REDUCTION, run = longest;
    if (length <= 2 * longest)
        return reduce_middle(g, function, x);
    while (run > longest / 4 && length % run)
        run--;
    run = length % run ? longest : run;
    int runs = length / run;
    Node *whole = reshape(g, slice_axis(g, x, 1, 0, runs * run), SHAPE(outer * runs, run, inner));
    Node *total = reduce_without_padding(
        g, function, reshape(g, reduce_middle(g, function, whole), SHAPE(outer, runs, inner)));
    if (length % run == 0)
        return total;
    return map_node(g, function, total,
                    reduce_middle(g, function, slice_axis(g, x, 1, runs * run, length % run)));
}

/* Each round folds runs of terms. With few inner elements, a run takes every `width`th term, so
 * that neighbouring invocations still read neighbouring memory. */
Node *reduce_in_rounds(Graph *g, Function function, Node *x, const Target *target)
{
    if (target->vectorises_loops)
        return reduce_without_padding(g, function, x);
    int outer = x->shape.dim[0], inner = x->shape.dim[2];
    Scalar identity = function_identity(function, x->dtype);
    for (;;) {
        int length = x->shape.dim[1];
        int64_t per_invocation = x->size / (4 * (int64_t)target->invocations);
        int longest = (int)MIN(MAX(per_invocation, 4 * SHORTEST_PART), LONGEST_REDUCTION);
        if (length <= longest || fusion_folds_rows(x, target))
            return reduce_middle(g, function, x);

        int width = 1;
        while (width * inner < 4 * MIN(target->group_size, 32) &&
               2 * width * SHORTEST_PART <= length)
            width *= 2;
        int runs = CEIL_DIV(length, width * longest), run = CEIL_DIV(length, width * runs);
        IndexMap padding = map_aligned(SHAPE(outer, runs * run * width, inner), x->shape);
        x = reshape(g, view_filled(g, x, &padding, identity),
                    SHAPE(outer * runs, run, width * inner));
        x = reshape(g, reduce_middle(g, function, x), SHAPE(outer, runs * width, inner));
    }
}

/* Unlike those of a sum, the rounding errors of a product add up in whatever order it is taken, and
 * factors near 1 all round the same way. So a long one measures its errors and corrects for them.
 */
Node *compensated_product(Graph *g, Node *x, const Target *target)
{
    enum { RUN = 64 };
    int outer = x->shape.dim[0], inner = x->shape.dim[2];
    Node *lost = NULL;
    while (x->shape.dim[1] > (lost ? RUN : LONGEST_REDUCTION)) {
        int runs = CEIL_DIV(x->shape.dim[1], RUN);
        IndexMap padding = map_aligned(SHAPE(outer, runs * RUN, inner), x->shape);
        x = reshape(g, view_filled(g, x, &padding, scalar_of(x->dtype, 1)),
                    SHAPE(outer * runs, RUN, inner));
        Node *products = running_product(g, x);
        Node *errors = apply2(g, FN_product_error, shift(g, products, 1, 1, 1), x);
        errors = reduce_in_rounds(g, FN_add, reshape(g, errors, padding.loop), target);
        lost = lost ? add(g, lost, errors) : errors;
        x = reshape(g, slice_axis(g, products, 1, RUN - 1, 1), SHAPE(outer, runs, inner));
    }
    Node *product = reduce_in_rounds(g, FN_multiply, x, target);
    return lost ? mul(g, product, apply(g, FN_exp, lost)) : product;
}
