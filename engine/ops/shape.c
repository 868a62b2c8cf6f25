/* Ops that only move elements. Nearly all are views, which cost nothing once fused. */
#include "engine/ops/attrs.h"

static Node *identity(Graph *g, Call *c)
{
    (void)g;
    return c->in[0];
}

/* A place between axes, counted from the end if it is negative. */
static int boundary(Call *c, const char *name, int rank)
{
    int place = attr_given(c, name) ? attr_int(c, name) : rank;
    return place < 0 ? MAX(place + rank, 0) : MIN(place, rank);
}

static Node *shape_op(Graph *g, Call *c)
{
    Shape shape = c->in[0]->shape;
    int first = boundary(c, "start", shape.rank), end = boundary(c, "end", shape.rank);
    Tensor sizes = {DT_INT32, SHAPE(MAX(end - first, 0)), (Word *)shape.dim + first};
    sizes = tensor_convert(c->scope, &sizes, DT_INT64);
    return constant(g, &sizes);
}

static Node *reshape_op(Graph *g, Call *c)
{
    Node *x = c->in[0];
    Ints sizes = attr_ints_of(c, "shape", ANY_COUNT, -1);
    Shape asked = SCALAR, shape = SCALAR;
    int open = -1;
    for (int i = 0; i < sizes.count; i++) {
        require(c, sizes.at[i] >= 0 || open < 0, ERR_INVALID_ATTR, "shape may hold -1 only once");
        open = sizes.at[i] < 0 ? i : open;
        shape_push(g, &asked, sizes.at[i]);
        shape_push(g, &shape, sizes.at[i] < 0 ? 1 : sizes.at[i]);
    }
    int64_t known = shape_size(&shape);
    require(c, open < 0 || known > 0, ERR_SHAPE_MISMATCH, "the -1 in %s could stand for any size",
            shape_text(c->scope, &asked));
    if (open >= 0)
        shape.dim[open] = (int)(x->size / known);
    require(c, shape_size(&shape) == x->size, ERR_SHAPE_MISMATCH,
            "the %d elements of shape %s do not fit the shape %s", x->size,
            shape_text(c->scope, &x->shape), shape_text(c->scope, &asked));
    return reshape(g, x, shape);
}

static Node *expand_dims(Graph *g, Call *c)
{
    Node *x = c->in[0];
    return reshape(g, x, shape_inserting(g, x->shape, attr_axis(c, "dim", x->shape.rank + 1), 1));
}

static Node *transpose_op(Graph *g, Call *c)
{
    int rank = c->in[0]->shape.rank, order[MAX_AXES] = {0};
    const int *given = attr(c, "perm") ? attr_ints_of(c, "perm", rank, -rank).at : NULL;
    attr_axes(c, "perm", rank); /* refuses repeats */
    for (int i = 0; i < rank; i++)
        order[i] = given ? checked_axis(c, given[i], rank) : rank - 1 - i;
    return transpose(g, c->in[0], order);
}

static Node *broadcast_to(Graph *g, Call *c)
{
    return broadcast(g, c->in[0], attr_shape(c, "shape"));
}

static Node *slice(Graph *g, Call *c)
{
    Node *x = c->in[0];
    Ints begins = attr_ints(c, "begin"), sizes = attr_ints(c, "size");
    c->scope->at = c->path;
    require(c, MAX(begins.count, sizes.count) <= x->shape.rank, ERR_INVALID_ATTR,
            "begin and size may hold at most %d integers, one for each axis of x", x->shape.rank);
    IndexMap map = map_aligned(x->shape, x->shape);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int64_t length = x->shape.dim[axis], begin = axis < begins.count ? begins.at[axis] : 0;
        int64_t size = axis < sizes.count && sizes.at[axis] != -1 ? sizes.at[axis] : length - begin;
        require(c, begin >= 0 && size >= 0 && begin + size <= length, ERR_SHAPE_MISMATCH,
                "a slice of size %d from %d does not fit axis %d of shape %s",
                (int)MAX(size, INT32_MIN), (int)begin, axis, shape_text(c->scope, &x->shape));
        map.offset[axis] = (int)begin;
        map.loop.dim[axis] = (int)size;
    }
    return view(g, x, &map);
}

static Node *concat_op(Graph *g, Call *c)
{
    int axis = attr_axis(c, "axis", input_of_rank(c, 0, 1, MAX_RANK)->shape.rank);
    c->scope->at = c->path;
    return concat(g, c->list[0].at, c->list[0].count, axis);
}

static Node *pad(Graph *g, Call *c)
{
    Node *x = c->in[0];
    Scalar value = scalar_of(x->dtype, attr_value(c, "constantValue", x->dtype));
    const int *amounts = attr_ints_of(c, "paddings", 2 * x->shape.rank, 0).at;
    IndexMap map = map_aligned(x->shape, x->shape);
    map.loop = SCALAR;
    for (int axis = 0; axis < x->shape.rank; axis++, amounts += 2) {
        shape_push(g, &map.loop, (int64_t)amounts[0] + x->shape.dim[axis] + amounts[1]);
        map.offset[axis] = -amounts[0];
    }
    return view_filled(g, x, &map, value);
}

/* Each repeated axis gets a broadcast axis before it, and the two are merged. */
static Node *tile(Graph *g, Call *c)
{
    Node *x = c->in[0];
    const int *repeats = attr_ints_of(c, "reps", x->shape.rank, 0).at;
    IndexMap map = map_constant(SCALAR, x->shape);
    Shape shape = SCALAR;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (repeats[axis] != 1)
            shape_push(g, &map.loop, repeats[axis]);
        map.step[axis][map.loop.rank] = 1;
        shape_push(g, &map.loop, x->shape.dim[axis]);
        shape_push(g, &shape, (int64_t)repeats[axis] * x->shape.dim[axis]);
    }
    return reshape(g, view(g, x, &map), shape);
}

#define X                                                                                          \
    {                                                                                              \
        {                                                                                          \
            "x", EACH_PART                                                                         \
        }                                                                                          \
    }

// clang-format off
const Op SHAPE_OPS[] = {
    {"Identity", "x itself.", identity, X},
    {"Shape", "The sizes of the axes of x from start to before end, as int64.", shape_op, {{"x", AS_IS | COMPLEX}},
     {{"start", ATTR_INT, OR_NUMBER(0)}, {"end", ATTR_INT, MAY_BE_ABSENT}}},
    {"Reshape", "The same elements in another shape. One size may be -1.", reshape_op, X, {{"shape", ATTR_INTS}}},
    {"ExpandDims", "Inserts an axis of size 1.", expand_dims, {{"input", EACH_PART}}, {{"dim", ATTR_INTS, OR_NUMBER(0), "axis"}}},
    {"Transpose", "Reorders the axes, by default reversing them.", transpose_op, X, {{"perm", ATTR_INTS, MAY_BE_ABSENT}}},
    {"BroadcastTo", "Repeats x along new axes and those of size 1.", broadcast_to, X, {{"shape", ATTR_INTS}}},
    {"Slice", "A box of x. A size of -1 reaches the end.", slice, X, {{"begin", ATTR_INTS}, {"size", ATTR_INTS, MAY_BE_ABSENT}}},
    {"Concat", "Joins tensors along an axis.", concat_op, {{"tensors", PROMOTED | EACH_PART | VARIADIC}}, {{"axis", ATTR_INTS, OR_NUMBER(0)}}},
    {"PadV2", "Surrounds x with a constant.", pad, {{"x", AS_IS}}, {{"paddings", ATTR_PAIRS}, {"constantValue", ATTR_NUMBER, OR_NUMBER(0)}}, .alias = "Pad"},
    {"Tile", "Repeats x along each axis.", tile, X, {{"reps", ATTR_INTS}}},
    {0},
};
// clang-format on

const Op *const IDENTITY_OP = &SHAPE_OPS[0];
