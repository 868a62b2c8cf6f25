/* Ops that read or write at indices that are data. */
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"
#include "engine/ops/host.h"

static Shape leading(Shape shape, int count)
{
    return shape_without(shape, ~(AXIS(count) - 1));
}

/* `head` followed by the axes of `tail` from `first` on. */
static Shape joined(Graph *g, Shape head, Shape tail, int first)
{
    for (int axis = first; axis < tail.rank; axis++)
        shape_push(g, &head, tail.dim[axis]);
    return head;
}

static void require_shape(Call *c, int input, Shape wanted)
{
    const Shape *shape = &blame_input(c, input)->shape;
    require(c, shape_equal(shape, &wanted), ERR_SHAPE_MISMATCH,
            "%s must have shape %s here, not %s", c->op->inputs[input].name,
            shape_text(c->scope, &wanted), shape_text(c->scope, shape));
}

static Node *gather_op(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 1, MAX_RANK);
    Shape wanted = c->in[1]->shape;
    int axis = attr_axis(c, "axis", x->shape.rank), batched = attr_int(c, "batchDims");
    batched += batched < 0 ? wanted.rank : 0;
    require(c, batched >= 0 && batched <= MIN(axis, wanted.rank), ERR_INVALID_ATTR,
            "batchDims must be at most the axis (%d) and the rank of indices (%d)", axis,
            wanted.rank);
    require_shape(c, 1, joined(g, leading(x->shape, batched), wanted, batched));
    Node *indices = checked_indices(g, c, 1, c->in[1], x->shape.dim[axis]);
    if (batched == 0)
        return take(g, x, indices, axis);
    Shape shape =
        joined(g, joined(g, leading(x->shape, axis), wanted, batched), x->shape, axis + 1);
    Node *table = around(g, x, axis, axis + 1);
    indices = around(g, indices, batched, batched);
    indices = broadcast(g, indices,
                        SHAPE(indices->shape.dim[0], (int)shape_span(&x->shape, batched, axis),
                              indices->shape.dim[2]));
    return reshape(
        g,
        gather_rows(g, table,
                    reshape(g, indices, SHAPE(table->shape.dim[0], indices->shape.dim[2]))),
        shape);
}

/* Coordinates along the last axis of an input, each naming a slice of a tensor. */
typedef struct {
    Node *rows;   /* [1, count]: the slices' numbers */
    int depth;    /* coordinates for each */
    Shape slices; /* the shape that they have together */
} Places;

static Places places_in(Graph *g, Call *c, int input, Node *indices, Shape shape)
{
    int last = indices->shape.rank - 1, depth = indices->shape.dim[last];
    blame_input(c, input);
    require(c, depth <= shape.rank, ERR_SHAPE_MISMATCH,
            "the indices have %d coordinates, but the tensor has %d axes", depth, shape.rank);
    Node *coordinates = around(g, indices, last, last + 1);
    Node *rows = fill(g, DT_INT32, SHAPE(coordinates->shape.dim[0], 1, 1), 0);
    for (int axis = 0; axis < depth; axis++)
        rows = add(
            g, scale(g, rows, shape.dim[axis]),
            checked_indices(g, c, input, slice_axis(g, coordinates, 1, axis, 1), shape.dim[axis]));
    return (Places){reshape(g, rows, SHAPE(1, rows->size)), depth,
                    joined(g, leading(indices->shape, last), shape, depth)};
}

static Node *gather_nd(Graph *g, Call *c)
{
    Places places = places_in(g, c, 1, input_of_rank(c, 1, 1, MAX_RANK), c->in[0]->shape);
    return reshape(g, gather_rows(g, around(g, c->in[0], 0, places.depth), places.rows),
                   places.slices);
}

/* To the scatters, a plain list of indices has one coordinate each, if that is what fits. */
static Places scatter_places(Graph *g, Call *c, int input, int updates, Shape shape)
{
    Node *indices = input_of_rank(c, input, 1, MAX_RANK);
    if (indices->shape.rank == 1 && c->in[updates]->shape.rank == shape.rank)
        indices = reshape(g, indices, SHAPE(indices->size, 1));
    Places places = places_in(g, c, input, indices, shape);
    require_shape(c, updates, places.slices);
    return places;
}

static Node *as_rows_for(Graph *g, Node *updates, const Places *places, const Node *table)
{
    return reshape(g, updates, SHAPE(1, places->rows->size, table->shape.dim[2]));
}

static Node *scatter_nd(Graph *g, Call *c)
{
    Shape shape = attr_shape(c, "shape");
    Places places = scatter_places(g, c, 0, 1, shape);
    Node *table = around(g, fill(g, DT_INT32, shape, 0), 0, places.depth);
    return reshape(
        g,
        scatter_rows(g, as_rows_for(g, c->in[1], &places, table), places.rows, table->shape.dim[1]),
        shape);
}

/* Where several updates name one place, the last wins. */
static Node *overwrite(Graph *g, Node *x, const Places *places, Node *updates)
{
    Node *table = around(g, x, 0, places->depth),
         *order = argsort(g, places->rows, places->rows->size);
    Node *last = last_occurrence(g, take_in_rows(g, places->rows, order), table->shape.dim[1]);
    Node *updated =
        gather_rows(g, as_rows_for(g, updates, places, table), take_in_rows(g, order, last));
    return reshape(g, where(g, around(g, less(g, last, like(g, last, 0)), 1, 2), table, updated),
                   x->shape);
}

static Node *tensor_scatter_update(Graph *g, Call *c)
{
    Places places = scatter_places(g, c, 1, 2, c->in[0]->shape);
    return overwrite(g, c->in[0], &places, c->in[2]);
}

static Node *sparse_to_dense(Graph *g, Call *c)
{
    Node *indices = input_of_rank(c, 0, 0, 2);
    Shape shape = attr_shape(c, "outputShape");
    Places places = places_in(
        g, c, 0, indices->shape.rank == 2 ? indices : reshape(g, indices, SHAPE(indices->size, 1)),
        shape);
    require(c, places.depth == shape.rank, ERR_SHAPE_MISMATCH,
            "the indices have %d coordinates, but outputShape has %d axes", places.depth,
            shape.rank);
    Node *values = broadcast(g, blame_input(c, 1), places.slices);
    return overwrite(g,
                     c->in[2] ? broadcast(g, input_of_rank(c, 2, 0, 0), shape)
                              : fill(g, values->dtype, shape, 0),
                     &places, values);
}

static Node *segment_sum(Graph *g, Call *c)
{
    Node *x = c->in[0], *ids = input_of_rank(c, 1, 0, x->shape.rank);
    require_shape(c, 1, leading(x->shape, ids->shape.rank));
    int count = attr_at_least(c, "numSegments", 0);
    Node *sums = scatter_rows(g, around(g, x, 0, ids->shape.rank),
                              reshape(g, ids, SHAPE(1, ids->size)), count);
    return reshape(g, sums, joined(g, SHAPE(count), x->shape, ids->shape.rank));
}

/* Empty weights count as ones, and values of `size` and above are not counted. */
static Node *bincount(Graph *g, Call *c)
{
    bool dense = c->op->variant;
    Node *x = input_of_rank(c, 0, dense, dense ? 2 : MAX_RANK), *weights = c->in[1];
    if (weights && weights->size)
        require_shape(c, 1, x->shape);
    else
        weights = fill(g, weights ? weights->dtype : c->default_float, x->shape, 1);
    bool binary = dense && attr_bool(c, "binaryOutput");
    int batched = dense && x->shape.rank == 2, size = attr_at_least(c, "size", 0);
    Node *rows = around(g, binary ? like(g, weights, 1) : weights, batched, x->shape.rank);
    blame_input(c, 0);
    x = checked_that_not(g, c->host, x, less(g, x, like(g, x, 0)), "a negative value has no bin");
    Node *bins = reshape(g, x, leading(rows->shape, 2));
    Node *counts = reshape(g, scatter_rows(g, rows, bins, size),
                           shape_inserting(g, leading(x->shape, batched), batched, size));
    return binary ? minimum(g, counts, like(g, counts, 1)) : counts;
}

static Node *broadcast_args(Graph *g, Call *c)
{
    int rank = MAX(input_of_rank(c, 0, 1, 1)->size, input_of_rank(c, 1, 1, 1)->size);
    Node *sizes[2], *one = fill(g, DT_INT32, SCALAR, 1);
    for (int i = 0; i < 2; i++) {
        IndexMap map = map_aligned(SHAPE(rank), c->in[i]->shape);
        map.offset[0] = c->in[i]->size - rank;
        sizes[i] = view_filled(g, c->in[i], &map, (Scalar){.i = 1});
    }
    Node *common = where(g, equal(g, sizes[0], one), sizes[1], sizes[0]);
    Node *fits = logical_or(g, equal(g, sizes[1], one), equal(g, sizes[1], common));
    return checked_that_not(g, c->host, common, logical_not(g, fits),
                            "the shapes s0 and s1 cannot be broadcast together");
}

#define BINS                                                                                       \
    {                                                                                              \
        {"x", INDEX | SATURATES},                                                                  \
        {                                                                                          \
            "weights", NUMBER | OPTIONAL                                                           \
        }                                                                                          \
    }

// clang-format off
const Op INDEX_OPS[] = {
    {"GatherV2", "The slices of x at the indices along an axis.", gather_op, {{"x", EACH_PART}, {"indices", INDEX | SATURATES}},
     {{"axis", ATTR_INTS, OR_NUMBER(0)}, {"batchDims", ATTR_INT, OR_NUMBER(0)}}, .alias = "Gather"},
    {"GatherNd", "The slices whose coordinates lie along the last axis of indices.", gather_nd, {{"params", EACH_PART}, {"indices", INDEX | SATURATES}}},
    {"ScatterNd", "Adds the updates into zeros at their coordinates.", scatter_nd, {{"indices", INDEX | SATURATES}, {"updates", NUMBER | EACH_PART}}, {{"shape", ATTR_INTS}}},
    {"TensorScatterUpdate", "Replaces slices of a tensor. Of several updates to one place, the last wins.", tensor_scatter_update,
     {{"tensor", PROMOTED | EACH_PART}, {"indices", INDEX | SATURATES}, {"updates", PROMOTED | EACH_PART}}},
    {"SparseToDense", "defaultValue, with the values at their coordinates.", sparse_to_dense,
     {{"sparseIndices", INDEX | SATURATES}, {"sparseValues", PROMOTED}, {"defaultValue", PROMOTED | OPTIONAL}}, {{"outputShape", ATTR_INTS}}},
    {"UnsortedSegmentSum", "Sums the rows of x by their ids, skipping ids out of range.", segment_sum,
     {{"x", NUMBER | EACH_PART}, {"segmentIds", INDEX | SATURATES}}, {{"numSegments", ATTR_INT}}},
    {"Bincount", "Counts each value below size, or sums its weights.", bincount, BINS, {{"size", ATTR_INT}}, false},
    {"DenseBincount", "Bincount for each row.", bincount, BINS, {{"size", ATTR_INT}, {"binaryOutput", ATTR_BOOL, OR_FLAG(false)}}, true},
    {"BroadcastArgs", "The shape that two shapes broadcast to.", broadcast_args, {{"s0", INDEX}, {"s1", INDEX}}},
    {0},
};
// clang-format on
