#include "engine/graph/build.h"

Node *fill(Graph *g, DType dtype, Shape shape, Number value)
{
    return splat(g, dtype, shape, scalar_of(dtype, value));
}

Node *like(Graph *g, const Node *x, Number value)
{
    return fill(g, x->dtype, x->shape, value);
}

Node *iota(Graph *g, Shape shape, int axis)
{
    IndexMap map = map_constant(shape, SHAPE(shape.dim[axis]));
    map.step[0][axis] = 1;
    return view(g, positions(g, map.source), &map);
}

Node *apply(Graph *g, Function function, Node *x)
{
    return map_node(g, function, x, NULL);
}

Node *apply2(Graph *g, Function function, Node *a, Node *b)
{
    Shape shape = broadcast_shapes(g, a->shape, b->shape);
    return map_node(g, function, broadcast(g, a, shape), broadcast(g, b, shape));
}

Node *where(Graph *g, Node *condition, Node *a, Node *b)
{
    Shape shape = broadcast_shapes(g, condition->shape, broadcast_shapes(g, a->shape, b->shape));
    return select_node(g, broadcast(g, condition, shape), broadcast(g, a, shape),
                       broadcast(g, b, shape));
}

Node *cast(Graph *g, Node *x, DType dtype)
{
    if (x->dtype == dtype)
        return x;
    if (dtype == DT_BOOL)
        return logical_not(g, is_zero(g, x));
    if (dtype_is_narrow(dtype))
        x = cast(g, x, DTYPES[dtype].held_as);
    return apply(g, function_converting_to(dtype), x);
}

Node *add(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_add, a, b);
}

Node *sub(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_subtract, a, b);
}

Node *mul(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_multiply, a, b);
}

Node *divide(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_divide, a, b);
}

Node *neg(Graph *g, Node *x)
{
    return apply(g, FN_negate, x);
}

Node *scale(Graph *g, Node *x, Number factor)
{
    return mul(g, x, like(g, x, factor));
}

Node *offset(Graph *g, Node *x, Number term)
{
    return add(g, x, like(g, x, term));
}

Node *maximum(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_maximum, a, b);
}

Node *minimum(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_minimum, a, b);
}

Node *clip(Graph *g, Node *x, Number low, Number high)
{
    return minimum(g, maximum(g, x, like(g, x, low)), like(g, x, high));
}

Node *less(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_less, a, b);
}

Node *less_equal(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_less_equal, a, b);
}

Node *equal(Graph *g, Node *a, Node *b)
{
    return apply2(g, FN_equal, a, b);
}

Node *is_zero(Graph *g, Node *x)
{
    return equal(g, x, like(g, x, 0));
}

Node *is_positive(Graph *g, Node *x)
{
    return less(g, like(g, x, 0), x);
}

Node *logical_and(Graph *g, Node *a, Node *b)
{
    return minimum(g, a, b);
}

Node *logical_or(Graph *g, Node *a, Node *b)
{
    return maximum(g, a, b);
}

Node *logical_not(Graph *g, Node *x)
{
    return is_zero(g, x);
}

Node *only_if(Graph *g, Node *condition, Node *x)
{
    return where(g, condition, x, like(g, x, 0));
}

Node *unless(Graph *g, Node *condition, Node *x)
{
    return where(g, condition, like(g, x, 0), x);
}

Shape broadcast_shapes(Graph *g, Shape a, Shape b)
{
    Shape shape = a.rank >= b.rank ? a : b;
    for (int back = 1; back <= MIN(a.rank, b.rank); back++) {
        int m = a.dim[a.rank - back], n = b.dim[b.rank - back];
        require(g, m == n || m == 1 || n == 1, ERR_SHAPE_MISMATCH,
                "the shapes %s and %s cannot be broadcast together", shape_text(g->scope, &a),
                shape_text(g->scope, &b));
        shape.dim[shape.rank - back] = m == 1 ? n : m;
    }
    return shape;
}

Shape shape_without(Shape shape, Axes axes)
{
    Shape kept = SCALAR;
    for (int axis = 0; axis < shape.rank; axis++)
        if (!(axes & AXIS(axis)))
            kept.dim[kept.rank++] = shape.dim[axis];
    return kept;
}

Shape shape_inserting(Graph *g, Shape shape, int axis, int64_t size)
{
    Shape longer = SCALAR;
    for (int i = 0; i <= shape.rank; i++)
        shape_push(g, &longer, i == axis ? size : shape.dim[i - (i > axis)]);
    return longer;
}

IndexMap map_with_leading_axis(Graph *g, const IndexMap *map, int size, bool varies)
{
    IndexMap result = map_constant(shape_inserting(g, map->loop, 0, size),
                                   varies ? shape_inserting(g, map->source, 0, size) : map->source);
    result.step[0][0] = varies;
    for (int j = 0; j < map->source.rank; j++) {
        result.offset[j + varies] = map->offset[j];
        for (int i = 0; i < map->loop.rank; i++)
            result.step[j + varies][i + 1] = map->step[j][i];
    }
    return result;
}

Node *broadcast(Graph *g, Node *x, Shape shape)
{
    if (shape_equal(&x->shape, &shape))
        return x;
    Shape common = broadcast_shapes(g, x->shape, shape);
    require(g, shape_equal(&common, &shape), ERR_SHAPE_MISMATCH,
            "the shape %s cannot be broadcast to %s", shape_text(g->scope, &x->shape),
            shape_text(g->scope, &shape));
    if (x->kind == NODE_SPLAT)
        return splat(g, x->dtype, shape, x->value);
    IndexMap map = map_broadcast(shape, x->shape);
    return view(g, x, &map);
}

Node *transpose(Graph *g, Node *x, const int *order)
{
    IndexMap map = map_constant(x->shape, x->shape);
    for (int i = 0; i < x->shape.rank; i++) {
        map.loop.dim[i] = x->shape.dim[order[i]];
        map.step[order[i]][i] = 1;
    }
    return view(g, x, &map);
}

Node *slice_axis(Graph *g, Node *x, int axis, int begin, int size)
{
    IndexMap map = map_aligned(x->shape, x->shape);
    map.loop.dim[axis] = size;
    map.offset[axis] = begin;
    return view(g, x, &map);
}

Node *move_axis(Graph *g, Node *x, int from, int to)
{
    int order[MAX_AXES] = {0};
    for (int i = 0, other = 0; i < x->shape.rank; i++) {
        other += other == from;
        order[i] = i == to ? from : other++;
    }
    return transpose(g, x, order);
}

Node *reverse(Graph *g, Node *x, Axes axes)
{
    IndexMap map = map_aligned(x->shape, x->shape);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (axes & AXIS(axis)) {
            map.step[axis][axis] = -1;
            map.offset[axis] = x->shape.dim[axis] - 1;
        }
    }
    return view(g, x, &map);
}

Node *shift(Graph *g, Node *x, int axis, int distance, Number value)
{
    IndexMap map = map_aligned(x->shape, x->shape);
    map.offset[axis] = -distance;
    return view_filled(g, x, &map, scalar_of(x->dtype, value));
}

Node *around(Graph *g, Node *x, int first, int end)
{
    Shape shape = SCALAR;
    shape_push(g, &shape, shape_span(&x->shape, 0, first));
    shape_push(g, &shape, shape_span(&x->shape, first, end));
    shape_push(g, &shape, shape_span(&x->shape, end, x->shape.rank));
    return reshape(g, x, shape);
}

Node *concat(Graph *g, Node *const *pieces, int count, int axis)
{
    Node **flat = NEW(g->scope, Node *, count);
    Shape shape = pieces[0]->shape, others = shape_without(shape, AXIS(axis));
    for (int i = 0; i < count; i++) {
        Shape rest = shape_without(pieces[i]->shape, AXIS(axis));
        require(g, pieces[i]->shape.rank == shape.rank && shape_equal(&rest, &others),
                ERR_SHAPE_MISMATCH, "the shapes %s and %s differ outside axis %d",
                shape_text(g->scope, &shape), shape_text(g->scope, &pieces[i]->shape), axis);
        flat[i] = around(g, pieces[i], axis, axis + 1);
    }
    Node *joined = concat_middle(g, flat, count);
    shape.dim[axis] = joined->shape.dim[1];
    return reshape(g, joined, shape);
}

/* The reduced axes are gathered where the last of them stands, so the innermost stays put. */
Node *reduce(Graph *g, Function function, Node *x, Axes axes)
{
    if (!axes)
        return x;
    Shape kept = x->shape;
    int last = 0, order[MAX_AXES] = {0}, count = 0;
    for (int axis = 0; axis < kept.rank; axis++) {
        order[axis] = axis;
        if (axes & AXIS(axis)) {
            kept.dim[axis] = 1;
            last = axis;
        }
    }
    for (int axis = 0; axis <= last; axis++)
        if (!(axes & AXIS(axis)))
            order[count++] = axis;
    int first = count;
    for (int axis = 0; axis <= last; axis++)
        if (axes & AXIS(axis))
            order[count++] = axis;
    Node *grouped = around(g, transpose(g, x, order), first, last + 1);
    return reshape(g, reduce_middle(g, function, grouped), kept);
}

Node *sum(Graph *g, Node *x, Axes axes)
{
    return reduce(g, FN_add, x, axes);
}

Node *mean(Graph *g, Node *x, Axes axes)
{
    Node *total = sum(g, x, axes);
    return divide(g, total, like(g, total, (double)x->size / MAX(total->size, 1)));
}

Node *squeeze(Graph *g, Node *x, Axes axes)
{
    return reshape(g, x, shape_without(x->shape, axes));
}

Node *extreme_number(Graph *g, Function function, Node *x, int axis)
{
    if (dtype_is_float(x->dtype))
        x = where(g, apply(g, FN_is_nan, x),
                  splat(g, x->dtype, SCALAR, function_identity(function, x->dtype)), x);
    return reduce(g, function, x, AXIS(axis));
}

Node *arg_extreme(Graph *g, Function function, Node *x, int axis)
{
    Node *index = iota(g, x->shape, axis), *none = fill(g, DT_INT32, SCALAR, INT32_MAX);
    Node *holds = equal(g, x, extreme_number(g, function, x, axis));
    Node *first = reduce(g, FN_minimum, where(g, holds, index, none), AXIS(axis));
    return unless(g, equal(g, first, none), first);
}
