/* Ops that combine elements: along axes, by segments, or at scattered places. */
#include "engine/formats/tensorflow/graph_row.h"
#include "engine/formats/tensorflow/ops_math.h"
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"

/* Elements that tie for the extreme share its gradient. In a request each gets the whole of it. */
static Node *combine(Graph *g, Function function, Node *x, Axes axes)
{
    Node *y = reduce(g, function, x, axes);
    if (!dtype_is_float(x->dtype) || (function != FN_maximum && function != FN_minimum))
        return y;
    Node *holds = equal(g, x, y), *count = sum(g, cast(g, holds, DT_INT32), axes);
    return stand_in(g, y,
                    divide(g, sum(g, only_if(g, holds, x), axes),
                           cast(g, maximum(g, count, like(g, count, 1)), x->dtype)));
}

static Axes reduced_axes(Call *c)
{
    return attr_axes(c, "axis", c->in[0]->shape.rank);
}

static Node *finish(Graph *g, Call *c, Node *y)
{
    return attr_bool(c, "keepDims") ? y : squeeze(g, y, reduced_axes(c));
}

static Node *extreme(Graph *g, Call *c)
{
    return finish(g, c, combine(g, c->op->variant, c->in[0], reduced_axes(c)));
}

/* The mean of integers is an integer, from a sum in 64 bits. */
static Node *mean_op(Graph *g, Call *c)
{
    Node *x = c->in[0];
    if (dtype_is_float(x->dtype))
        return finish(g, c, mean(g, x, reduced_axes(c)));
    Node *total = sum(g, cast(g, x, x->dtype == DT_UINT64 ? DT_UINT64 : DT_INT64), reduced_axes(c));
    int terms = x->size / MAX(total->size, 1);
    return finish(g, c, cast(g, truncated_quotient(g, total, like(g, total, terms)), x->dtype));
}

static Node *euclidean_norm(Graph *g, Call *c)
{
    return finish(g, c, apply(g, FN_sqrt, sum(g, mul(g, c->in[0], c->in[0]), reduced_axes(c))));
}

static Node *l2_loss(Graph *g, Call *c)
{
    Node *x = reshape(g, c->in[0], SHAPE(c->in[0]->size));
    return scale(g, reshape(g, sum(g, mul(g, x, x), AXIS(0)), SCALAR), 0.5);
}

/* The rows of x [1, n, inner] once for each of `count` segments, with `other` in place of those
 * whose id is another. No primitive scatters by anything but a sum. */
static Node *rows_by_segment(Graph *g, Node *x, Node *ids, int count, Number other)
{
    Node *member =
        equal(g, reshape(g, ids, SHAPE(1, ids->size, 1)), positions(g, SHAPE(count, 1, 1)));
    return where(g, member, x, fill(g, x->dtype, SCALAR, other));
}

/* What a segment without rows gets. For an extreme it is finite. */
static Number starting_value(Function function, DType dtype)
{
    static const double largest[DTYPE_COUNT] = {[DT_FLOAT16] = 0x1.ffcp15,
                                                [DT_BFLOAT16] = 0x1.fep127,
                                                [DT_FLOAT32] = FLT_MAX,
                                                [DT_FLOAT64] = DBL_MAX};
    if (function == FN_multiply)
        return 1;
    if (dtype_is_float(dtype))
        return function == FN_minimum ? largest[dtype] : -largest[dtype];
    return function == FN_minimum ? (Number)DTYPES[dtype].greatest : (Number)DTYPES[dtype].least;
}

/* As [count, 1, inner]. The ids span the first axes of x, and a negative one drops its row. */
static Node *segments(Graph *g, Call *c, Function function, Node *x, int count)
{
    Node *ids = input_of_rank(c, 1, 0, x->shape.rank);
    Shape leading = shape_without(x->shape, ~(AXIS(ids->shape.rank) - 1));
    require(c, shape_equal(&ids->shape, &leading), ERR_SHAPE_MISMATCH,
            "segment_ids must have shape %s, not %s", shape_text(c->scope, &leading),
            shape_text(c->scope, &ids->shape));
    Node *rows = around(g, x, 0, ids->shape.rank);
    Shape shape = SHAPE(count, 1);
    shape_push(g, &shape, rows->shape.dim[2]);
    if (function == FN_add)
        return reshape(g, scatter_rows(g, rows, reshape(g, ids, SHAPE(1, ids->size)), count),
                       shape);
    Number start = starting_value(function, x->dtype);
    Node *y = combine(g, function, rows_by_segment(g, rows, ids, count, start), AXIS(1));
    return apply2(g, function, y, like(g, y, start));
}

static Node *shaped_as_segments(Graph *g, Call *c, Node *y)
{
    Shape rest = shape_without(c->in[0]->shape, AXIS(c->in[1]->shape.rank) - 1);
    return reshape(g, y, shape_inserting(g, rest, 0, y->shape.dim[0]));
}

static Node *unsorted_segments(Graph *g, Call *c)
{
    int count = attr_at_least(c, "count", 0);
    Node *y = shaped_as_segments(g, c, segments(g, c, c->op->variant, c->in[0], count));
    return checked_that_not(g, c->host, y, less_equal(g, like(g, c->in[1], count), c->in[1]),
                            "a segment id is not below num_segments");
}

/* The variant FN_divide is the mean. The extreme or mean of a segment without rows is 0. */
static Node *sorted_segments(Graph *g, Call *c)
{
    Node *x = c->in[0], *ids = input_of_rank(c, 1, 1, 1);
    const Word *last = ids->size ? known_value(g, c->host, slice_axis(g, ids, 0, ids->size - 1, 1))
                                 : &(Word){.i = -1};
    if (!last)
        return NULL;
    require(c, last->i >= -1 && last->i < MAX_ELEMENTS, ERR_INVALID_VALUE,
            "the last segment id is %d", last->i);
    int count = last->i + 1;
    Function function = c->op->variant;
    Node *y = segments(g, c, function == FN_divide ? FN_add : function, x, count),
         *sizes = segments(g, c, FN_add, like(g, ids, 1), count);
    if (function == FN_divide) {
        Node *terms = cast(g, maximum(g, sizes, like(g, sizes, 1)), x->dtype);
        y = dtype_is_float(x->dtype) ? divide(g, y, terms) : truncated_quotient(g, y, terms);
    } else if (function == FN_maximum || function == FN_minimum) {
        y = unless(g, is_zero(g, sizes), y);
    }
    return checked_that_not(g, c->host, shaped_as_segments(g, c, y),
                            less(g, ids, shift(g, ids, 0, 1, 0)),
                            "the segment ids must be sorted and not negative");
}

/* Combines the updates with the slices of a tensor at their coordinates. */
static Node *tensor_scatter(Graph *g, Lowering *l)
{
    Node *x = lowering_input(l, 0), *indices = lowering_input(l, 1);
    Function function = row_of(l)->variant;
    require(l, !l->in[0].imag, ERR_DTYPE_MISMATCH, "the tensor cannot be complex64");
    /* This also checks the shapes. */
    Node *sums =
        OP(l, "ScatterNd", IN(indices, lowering_input(l, 2)), WITH({"shape", a_list(l, x->shape)}));
    if (function == FN_add || function == FN_subtract)
        return OP(l, function == FN_add ? "Add" : "Sub", IN(x, sums), NO_ATTRS);

    DType dtype = dtype_promote(l->scope, x->dtype, sums->dtype);
    if (indices->shape.rank == 1 && lowering_input(l, 2)->shape.rank == x->shape.rank)
        indices = reshape(g, indices, SHAPE(indices->size, 1));
    int depth = indices->shape.dim[indices->shape.rank - 1];
    Node *places = positions(g, shape_without(x->shape, ~(AXIS(depth) - 1)));
    Node *ids = OP(l, "GatherNd", IN(places, indices), NO_ATTRS);
    int inner = (int)shape_span(&x->shape, depth, x->shape.rank);
    Node *updates = reshape(g, cast(g, lowering_input(l, 2), dtype), SHAPE(1, ids->size, inner));
    Number other = dtype_is_float(dtype) ? scalar_number(dtype, function_identity(function, dtype))
                                         : starting_value(function, dtype);
    Node *terms[] = {reshape(g, cast(g, x, dtype), SHAPE(places->size, 1, inner)),
                     rows_by_segment(g, updates, ids, places->size, other)};
    return reshape(g, combine(g, function, concat(g, terms, 2, 1), AXIS(1)), x->shape);
}

/* The loss of each row, and its slope. The variant says whether the labels are classes' numbers. */
static Node *cross_entropy(Graph *g, Lowering *l)
{
    Node *logs = OP(l, "LogSoftmax", IN(lowering_input(l, 0)), NO_ATTRS),
         *labels = lowering_input(l, 1);
    require(l, logs->shape.rank == 2, ERR_SHAPE_MISMATCH, "the features must have 2 axes");
    Node *likelihood;
    if (row_of(l)->variant) {
        likelihood = OP(l, "GatherV2", IN(logs, labels),
                        WITH({"axis", a_number(1)}, {"batchDims", a_number(1)}));
        labels = cast(g, OP(l, "OneHot", IN(labels), WITH({"depth", a_number(logs->shape.dim[1])})),
                      logs->dtype);
    } else {
        likelihood =
            OP(l, "Sum", IN(OP(l, "Mul", IN(labels, logs), NO_ATTRS)), WITH({"axis", a_number(1)}));
    }
    lowering_output(l, neg(g, likelihood));
    return OP(l, "Sub", IN(apply(g, FN_exp, logs), labels), NO_ATTRS);
}

/* False for a target out of range, and for a row that is not all finite. */
static Node *in_top_k(Graph *g, Call *c)
{
    Node *scores = input_of_rank(c, 0, 2, 2), *k = input_of_rank(c, 2, 0, 0);
    int rows = scores->shape.dim[0];
    require(c, input_of_rank(c, 1, 1, 1)->size == rows, ERR_SHAPE_MISMATCH,
            "there are %d targets for %d rows", c->in[1]->size, rows);
    Node *targets = reshape(g, c->in[1], SHAPE(rows, 1));
    Node *better =
        sum(g, cast(g, less(g, take_in_rows(g, scores, targets), scores), DT_INT32), AXIS(1));
    Node *known = logical_and(g, reduce(g, FN_minimum, apply(g, FN_is_finite, scores), AXIS(1)),
                              equal(g, targets, clip(g, targets, 0, scores->shape.dim[1] - 1)));
    return reshape(g, logical_and(g, known, less(g, better, k)), SHAPE(rows));
}

// clang-format off
#define REDUCTION {{"axis", FROM_INPUT(1)}, {"keepDims", FROM_ATTR("keep_dims")}}
#define OVER_AXES {{"axis", ATTR_INTS}, {"keepDims", ATTR_BOOL, OR_FLAG(false)}}
#define SCAN {{"axis", FROM_INPUT(1)}, {"exclusive", FROM_ATTR("exclusive")}, {"reverse", FROM_ATTR("reverse")}}
#define ROWS_AND_IDS {{"data", NUMBER}, {"segment_ids", INDEX | SATURATES}}
#define SORTED(function) 2, OWN(sorted_segments, ROWS_AND_IDS, .variant = (function))
#define UNSORTED(function) 3, {{"count", FROM_INPUT(2), .filter = sole_entry}}, \
    OWN(unsorted_segments, ROWS_AND_IDS, {{"count", ATTR_INT}}, function)

const GraphOp GRAPH_REDUCE_OPS[] = {
    {"Sum", 2, REDUCTION}, {"Prod", 2, REDUCTION}, {"All", 2, REDUCTION}, {"Any", 2, REDUCTION},
    {"Max", 2, REDUCTION, OWN(extreme, {{"input", NUMBER}}, OVER_AXES, FN_maximum)},
    {"Min", 2, REDUCTION, OWN(extreme, {{"input", NUMBER}}, OVER_AXES, FN_minimum)},
    {"Mean", 2, REDUCTION, OWN(mean_op, {{"input", NUMBER | EACH_PART}}, OVER_AXES)},
    {"EuclideanNorm", 2, REDUCTION, OWN(euclidean_norm, {{"input", FLOAT}}, OVER_AXES)},
    {"L2Loss", 1, OWN(l2_loss, {{"t", FLOAT}})},
    {"ArgMax", 2, {{"axis", FROM_INPUT(1)}}, .results = {TYPE_IN("output_type", DT_INT64)}},
    {"ArgMin", 2, {{"axis", FROM_INPUT(1)}}, .results = {TYPE_IN("output_type", DT_INT64)}},
    {"Cumsum", 2, SCAN}, {"Cumprod", 2, SCAN},

    {"Softmax", 1}, {"LogSoftmax", 1},
    {"SoftmaxCrossEntropyWithLogits", 2, .lower = cross_entropy, .variant = false, .outputs = "loss backprop"},
    {"SparseSoftmaxCrossEntropyWithLogits", 2, .lower = cross_entropy, .variant = true, .outputs = "loss backprop"},
    {"InTopKV2", 3, OWN(in_top_k, {{"predictions", FLOAT}, {"targets", INDEX | SATURATES}, {"k", INDEX | SATURATES}})},

    {"SegmentSum", SORTED(FN_add)}, {"SegmentProd", SORTED(FN_multiply)}, {"SegmentMean", SORTED(FN_divide)},
    {"SegmentMax", SORTED(FN_maximum)}, {"SegmentMin", SORTED(FN_minimum)},
    {"UnsortedSegmentSum", UNSORTED(FN_add)}, {"UnsortedSegmentProd", UNSORTED(FN_multiply)},
    {"UnsortedSegmentMax", UNSORTED(FN_maximum)}, {"UnsortedSegmentMin", UNSORTED(FN_minimum)},
    {"SparseSegmentSum", 3}, {"SparseSegmentMean", 3},
    {"Bincount", 3, {{"size", FROM_INPUT(1), .filter = sole_entry}}},
    {"DenseBincount", 3, {{"size", FROM_INPUT(1), .filter = sole_entry}, {"binaryOutput", FROM_ATTR("binary_output")}}},

    {"TensorScatterAdd", 3, .lower = tensor_scatter, .variant = FN_add},
    {"TensorScatterSub", 3, .lower = tensor_scatter, .variant = FN_subtract},
    {"TensorScatterMax", 3, .lower = tensor_scatter, .variant = FN_maximum},
    {"TensorScatterMin", 3, .lower = tensor_scatter, .variant = FN_minimum},
    {0},
};
// clang-format on
