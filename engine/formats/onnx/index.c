/* ONNX ops that read or write at indices that are data. */
#include "engine/formats/onnx/call.h"

static Node *flat(Graph *g, Node *x)
{
    return reshape(g, x, SHAPE(x->size));
}

static int axis_attribute(OnnxCall *c, int64_t fallback)
{
    return onnx_axis(c, onnx_int(c, "axis", fallback), c->x[0]->shape.rank);
}

static Node *gather(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0], *indices = c->x[1];
    int axis = axis_attribute(c, 0), length = x->shape.dim[axis];
    Number known = scalar_number(indices->dtype, indices->value);
    if (indices->kind == NODE_SPLAT && indices->shape.rank == 0 && known >= -length &&
        known < length)
        return squeeze(g, slice_axis(g, x, axis, (int)known + (known < 0 ? length : 0), 1),
                       AXIS(axis));
    return take(g, x, onnx_indices(c, indices, length), axis);
}

/* The places in the flattened x of the elements that the indices name along an axis. */
static Node *element_places(Graph *g, OnnxCall *c)
{
    const Shape *shape = &c->x[0]->shape;
    Node *indices = onnx_input(c, 1, shape->rank, shape->rank),
         *place = fill(g, DT_INT32, SCALAR, 0);
    int along = axis_attribute(c, 0);
    for (int axis = 0; axis < shape->rank; axis++) {
        require(c, axis == along || indices->shape.dim[axis] <= shape->dim[axis],
                ERR_SHAPE_MISMATCH, "the indices are longer than the data along axis %d", axis);
        place = add(g, scale(g, place, shape->dim[axis]),
                    axis == along ? onnx_indices(c, indices, shape->dim[axis])
                                  : iota(g, indices->shape, axis));
    }
    return place;
}

static Node *gather_elements(Graph *g, OnnxCall *c)
{
    return take(g, flat(g, c->x[0]), element_places(g, c), 0);
}

/* The numbers of the slices that the coordinates along the last axis name, after `batch` axes that
 * the indices share with x. Sets *table to x with those slices along its first axis. */
static Node *slice_places(Graph *g, OnnxCall *c, int batch, Node **table)
{
    const Shape *shape = &c->x[0]->shape;
    Node *indices = onnx_input(c, 1, batch + 1, MAX_RANK);
    int last = indices->shape.rank - 1, end = batch + MIN(indices->shape.dim[last], MAX_AXES);
    require(c, end <= shape->rank, ERR_SHAPE_MISMATCH,
            "the indices have more coordinates than the data has axes");
    Shape outer = shape_without(indices->shape, AXIS(last));
    Node *place = fill(g, DT_INT32, outer, 0);
    for (int axis = 0; axis < end; axis++) {
        require(c, axis >= batch || outer.dim[axis] == shape->dim[axis], ERR_SHAPE_MISMATCH,
                "the indices and the data differ along axis %d", axis);
        Node *index =
            axis < batch
                ? iota(g, outer, axis)
                : onnx_indices(c, reshape(g, slice_axis(g, indices, last, axis - batch, 1), outer),
                               shape->dim[axis]);
        place = add(g, scale(g, place, shape->dim[axis]), index);
    }
    *table = reshape(
        g, c->x[0],
        shape_inserting(g, shape_without(*shape, AXIS(end) - 1), 0, shape_span(shape, 0, end)));
    return place;
}

static Node *gather_nd(Graph *g, OnnxCall *c)
{
    Node *table,
        *places = slice_places(g, c, onnx_size(c, onnx_int(c, "batch_dims", 0), 0), &table);
    return take(g, table, places, 0);
}

static Node *overwritten(OnnxCall *c, Node *table, Node *places, Node *rows)
{
    return OP(c->l, "TensorScatterUpdate",
              IN(table, onnx_reshape(c, places, SHAPE(places->size, 1)), rows), NO_ATTRS);
}

/* Sorted by their places, the updates of each place make a run, whose product its last one holds.
 */
static Node *products_at(Graph *g, OnnxCall *c, Node *x, Node *places, Node *updates)
{
    Node *order = flat(g, argsort(g, reshape(g, places, SHAPE(1, places->size)), places->size));
    places = take(g, places, order, 0);
    updates = around(g, take(g, updates, order, 0), 0, 1);
    Node *continues = around(g, equal(g, places, shift(g, places, 0, 1, -1)), 0, 1);
    Node *products = scan_middle(g, only_if(g, continues, updates), unless(g, continues, updates));
    return mul(g, x, overwritten(c, like(g, x, 1), places, flat(g, products)));
}

/* Of several updates to one place the last wins, so they are sorted with the extreme one last. */
static Node *extremes_at(Graph *g, OnnxCall *c, Node *x, Node *places, Node *updates,
                         Function function)
{
    Node *order =
        lowering_call(c->l, "TopK", &(Value){updates}, 1, WITH({"k", a_number(updates->size)}))
            .at[1]
            .real;
    order = reverse(g, order, function == FN_maximum ? AXIS(0) : 0);
    return apply2(g, function, x,
                  overwritten(c, x, take(g, places, order, 0), take(g, updates, order, 0)));
}

/* `table` is x with the slices that `places` name along its first axis. */
static Node *scattered(Graph *g, OnnxCall *c, Node *table, Node *places)
{
    enum { NONE, ADD, MUL, MAXIMUM, MINIMUM };
    int reduction = onnx_choice(c, "reduction", "none add mul max min");
    table = squeeze(g, around(g, table, 1, 1), AXIS(1));
    int width = table->shape.dim[1];
    Node *rows = onnx_reshape(c, c->x[2], SHAPE(places->size, width));
    require(c, reduction == NONE || table->dtype != DT_BOOL, ERR_DTYPE_MISMATCH,
            "a reduction needs numbers");
    if (reduction == NONE)
        return overwritten(c, table, places, rows);
    if (reduction == ADD)
        return add(g, table,
                   scatter_rows(g, around(g, rows, 0, 1),
                                reshape(g, places, SHAPE(1, places->size)), table->shape.dim[0]));
    places = flat(g, add(g, scale(g, reshape(g, places, SHAPE(places->size, 1)), width),
                         positions(g, SHAPE(width))));
    if (reduction == MUL)
        return products_at(g, c, flat(g, table), places, flat(g, rows));
    return extremes_at(g, c, flat(g, table), places, flat(g, rows),
                       reduction == MAXIMUM ? FN_maximum : FN_minimum);
}

static Node *scatter_elements(Graph *g, OnnxCall *c)
{
    return reshape(g, scattered(g, c, flat(g, c->x[0]), element_places(g, c)), c->x[0]->shape);
}

static Node *scatter_nd(Graph *g, OnnxCall *c)
{
    Node *table, *places = slice_places(g, c, 0, &table);
    return reshape(g, scattered(g, c, table, places), c->x[0]->shape);
}

static Node *one_hot(Graph *g, OnnxCall *c)
{
    Node *indices = cast(g, c->x[0], DT_INT64), *values = onnx_reshape(c, c->x[2], SHAPE(2));
    int rank = indices->shape.rank + 1, axis = onnx_axis(c, onnx_int(c, "axis", -1), rank),
        depth = onnx_size(c, onnx_scalar(c, 1, 0), 0);
    if (c->opset >= 11)
        indices =
            where(g, less(g, indices, like(g, indices, 0)), offset(g, indices, depth), indices);
    indices = reshape(g, indices, shape_inserting(g, indices->shape, axis, 1));
    Node *hot =
        equal(g, indices, onnx_along(c, cast(g, positions(g, SHAPE(depth)), DT_INT64), axis, rank));
    return where(g, hot, slice_axis(g, values, 0, 1, 1), slice_axis(g, values, 0, 0, 1));
}

static Node *reverse_sequence(Graph *g, OnnxCall *c)
{
    int batch = onnx_axis(c, onnx_int(c, "batch_axis", 1), 2);
    require(c, onnx_int(c, "time_axis", 0) == 1 - batch, ERR_INVALID_MODEL,
            "time_axis and batch_axis must be 0 and 1");
    Node *x = move_axis(g, onnx_input(c, 0, 2, MAX_RANK), batch, 0);
    Shape grid = SHAPE(x->shape.dim[0], x->shape.dim[1]);
    Node *lengths =
             onnx_reshape(c, onnx_indices(c, c->x[1], grid.dim[1] + 1), SHAPE(grid.dim[0], 1)),
         *time = iota(g, grid, 1);
    time = where(g, less(g, time, lengths), sub(g, offset(g, lengths, -1), time), time);
    return move_axis(g, reshape(g, gather_rows(g, around(g, x, 1, 2), time), x->shape), 0, batch);
}

/* Each example's update replaces a stretch of its cache. */
static Node *tensor_scatter(Graph *g, OnnxCall *c)
{
    Node *cache = onnx_input(c, 0, 2, MAX_RANK),
         *update = onnx_input(c, 1, cache->shape.rank, cache->shape.rank);
    int axis = axis_attribute(c, -2), length = cache->shape.dim[axis],
        count = update->shape.dim[axis];
    Shape others = shape_without(cache->shape, AXIS(axis)),
          given = shape_without(update->shape, AXIS(axis));
    require(c, axis > 0 && count <= length && shape_equal(&others, &given), ERR_SHAPE_MISMATCH,
            "the update does not fit the cache");
    bool circular = onnx_choice(c, "mode", "linear circular");
    Node *rows = around(g, cache, axis, axis + 1),
         *start = c->x[2] ? c->x[2] : fill(g, DT_INT32, SCALAR, 0);
    start = circular ? cast(g, start, DT_INT32) : onnx_indices(c, start, length - count + 1);
    Shape leading = shape_without(cache->shape, ~(AXIS(axis + 1) - 1));
    Node *source =
        sub(g, iota(g, leading, axis), broadcast(g, onnx_along(c, start, 0, axis + 1), leading));
    source = reshape(g, circular ? apply2(g, FN_modulo, source, like(g, source, length)) : source,
                     SHAPE(rows->shape.dim[0], length));
    Node *kept = logical_or(g, less(g, source, like(g, source, 0)),
                            less_equal(g, like(g, source, count), source));
    return reshape(g,
                   where(g, around(g, kept, 1, 2), rows,
                         gather_rows(g, around(g, update, axis, axis + 1), source)),
                   cache->shape);
}

// clang-format off
const OnnxOp ONNX_INDEX[] = {
    {"Gather", gather, "Ai", "axis"},
    {"GatherElements", gather_elements, "Ai", "axis"},
    {"GatherND", gather_nd, "Ai", "batch_dims"},
    {"Scatter", scatter_elements, "AiA", "axis"},
    {"ScatterElements", scatter_elements, "AiA", "axis reduction"},
    {"ScatterND", scatter_nd, "AiA", "reduction"},
    {"OneHot", one_hot, "akA", "axis"},
    {"ReverseSequence", reverse_sequence, "Ai", "batch_axis time_axis"},
    {"TensorScatter", tensor_scatter, "AA?i", "axis mode"},
    {0},
};
// clang-format on
