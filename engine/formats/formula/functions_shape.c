/* NumPy's functions that move elements. */
#include "engine/formats/formula/functions.h"
#include "engine/formats/formula/indexing.h"

#include <stdlib.h>

/* One integer or a list of them, as the axes of a shape. */
static Shape integers(Evaluation *e, const Item *item, const char *what)
{
    item = item_known(e, item, what);
    Items entries = item->kind == ITEM_LIST ? item->items : (Items){&item, 1};
    require(e, entries.count <= MAX_RANK, ERR_INVALID_ATTR, "%s has %d axes, and the most is %d",
            what, entries.count, MAX_RANK);
    Shape shape = {entries.count};
    for (int i = 0; i < entries.count; i++)
        shape.dim[i] = item_int(e, entries.at[i], what);
    return shape;
}

/* One axis or a list of them, each counted from the start. `set` gets a bit for each. */
static Shape axes_of(Evaluation *e, const Item *item, int rank, Axes *set)
{
    Shape axes = integers(e, item, "axis");
    *set = 0;
    for (int i = 0; i < axes.rank; i++) {
        axes.dim[i] = item_axis(e, item_integer(e, axes.dim[i]), rank);
        require(e, !(*set & AXIS(axes.dim[i])), ERR_INVALID_ATTR, "axis %d is named twice",
                axes.dim[i]);
        *set |= AXIS(axes.dim[i]);
    }
    return axes;
}

static Shape with_rank(Evaluation *e, Shape shape, int rank)
{
    while (shape.rank < rank)
        shape = shape_inserting(e->g, shape, 0, 1);
    return shape;
}

static const Item *squeezed(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape shape = item_shape(e, in[0]);
    Axes ones = 0, named;
    for (int axis = 0; axis < shape.rank; axis++)
        ones |= shape.dim[axis] == 1 ? AXIS(axis) : 0;
    named = ones;
    if (is_given(in[1]))
        axes_of(e, in[1], shape.rank, &named);
    require(e, !(named & ~ones), ERR_SHAPE_MISMATCH,
            "squeeze removes only axes of size 1, and the shape is %s",
            shape_text(e->scope, &shape));
    return item_reshape(e, in[0], shape_without(shape, named));
}

static const Item *expanded(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape shape = item_shape(e, in[0]);
    const Item *axes = item_known(e, in[1], "axis");
    int rank = shape.rank + integers(e, axes, "axis").rank;
    Axes added;
    axes_of(e, axes, rank, &added);
    for (int axis = 0; axis < rank; axis++)
        shape = added & AXIS(axis) ? shape_inserting(e->g, shape, axis, 1) : shape;
    return item_reshape(e, in[0], shape);
}

static const Item *moved(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape order = {item_shape(e, in[0]).rank};
    Axes sources, destinations;
    Shape from = axes_of(e, in[1], order.rank, &sources),
          to = axes_of(e, in[2], order.rank, &destinations);
    require(e, from.rank == to.rank, ERR_INVALID_ATTR,
            "source and destination must name as many axes");
    for (int i = 0; i < from.rank; i++)
        order.dim[to.dim[i]] = from.dim[i];
    for (int axis = 0, other = 0; axis < order.rank; axis++) {
        while (sources & AXIS(other))
            other++;
        if (!(destinations & AXIS(axis)))
            order.dim[axis] = other++;
    }
    return item_transpose(e, in[0], order);
}

static const Item *swapped(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape order = {item_shape(e, in[0]).rank};
    int a = item_axis(e, in[1], order.rank), b = item_axis(e, in[2], order.rank);
    for (int axis = 0; axis < order.rank; axis++)
        order.dim[axis] = axis == a ? b : axis == b ? a : axis;
    return item_transpose(e, in[0], order);
}

static const Item *joined(Evaluation *e, const Builtin *self, const Item *const *in)
{
    Items given = item_entries(e, in[0]), pieces = {0};
    require(e, given.count > 0, ERR_INVALID_REQUEST, "there is nothing to join");
    for (int i = 0; i < given.count; i++)
        PUSH(e->scope, pieces, flat_unless_given(e, given.at[i], in[1]));
    return items_join(e, self->op, pieces, is_given(in[1]) ? item_int(e, in[1], "axis") : 0);
}

static const Item *stacked(Evaluation *e, const Builtin *self, const Item *const *in)
{
    Items given = item_entries(e, in[0]), pieces = {0};
    require(e, given.count > 0, ERR_INVALID_REQUEST, "there is nothing to join");
    bool rows = !strcmp(self->names, "vstack");
    for (int i = 0; i < given.count; i++) {
        Shape shape = item_shape(e, given.at[i]);
        PUSH(e->scope, pieces,
             shape.rank > rows ? given.at[i]
                               : item_reshape(e, given.at[i], with_rank(e, shape, 1 + rows)));
    }
    return items_join(e, "Concat", pieces, !rows && item_shape(e, pieces.at[0]).rank > 1);
}

/* A list gives the places of the cuts, where the op's gives the sizes of the parts. */
static const Item *split(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *cuts = item_known(e, in[1], "indices_or_sections");
    if (cuts->kind != ITEM_LIST)
        return APPLY(e, "SplitV", {.item = in[0]}, {"numOrSizeSplits", cuts}, {"axis", in[2]});
    int axis = item_axis(e, in[2], item_shape(e, in[0]).rank);
    Items parts = {0};
    for (int i = 0; i <= cuts->items.count; i++)
        PUSH(e->scope, parts,
             item_index_axis(e, in[0], axis,
                             item_slice(e, i ? cuts->items.at[i - 1] : &NONE_ITEM,
                                        i < cuts->items.count ? cuts->items.at[i] : &NONE_ITEM)));
    return item_list(e, FORM_RESULTS, parts);
}

static const Item *tiled(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape repeats = integers(e, in[1], "reps"),
          shape = with_rank(e, item_shape(e, in[0]), repeats.rank);
    return APPLY(e, "Tile", {.item = item_reshape(e, in[0], shape)},
                 {"reps", item_sizes(e, with_rank(e, repeats, shape.rank))});
}

static const Item *repeated(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *x = flat_unless_given(e, in[0], in[2]);
    Shape shape = item_shape(e, x), result = SCALAR;
    int axis = is_given(in[2]) ? item_axis(e, in[2], shape.rank) : 0,
        count = item_int(e, in[1], "repeats");
    require(e, count >= 0, ERR_INVALID_ATTR, "repeats must be at least 0, not %d", count);
    for (int i = 0; i < shape.rank; i++)
        shape_push(e->g, &result, (int64_t)shape.dim[i] * (i == axis ? count : 1));
    x = item_reshape(e, x,
                     SHAPE((int)shape_span(&shape, 0, axis + 1), 1,
                           (int)shape_span(&shape, axis + 1, shape.rank)));
    return item_reshape(
        e, APPLY(e, "Tile", {.item = x}, {"reps", item_sizes(e, SHAPE(1, count, 1))}), result);
}

static const Item *rolled(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *x = flat_unless_given(e, in[0], in[2]);
    Shape shape = item_shape(e, x), shifts = integers(e, in[1], "shift"),
          axes = is_given(in[2]) ? integers(e, in[2], "axis") : SHAPE(0);
    require(e, shifts.rank == axes.rank || shifts.rank == 1 || axes.rank == 1, ERR_INVALID_ATTR,
            "shift and axis must have one length");
    for (int i = 0; shifts.rank && axes.rank && i < MAX(shifts.rank, axes.rank); i++) {
        int axis = item_axis(e, item_integer(e, axes.dim[i % axes.rank]), shape.rank),
            shift = shifts.dim[i % shifts.rank];
        require(e, abs(shift) < INT32_MAX, ERR_INVALID_ATTR, "shift must fit in int32");
        const Item *cut = item_integer(e, -(shift % MAX(shape.dim[axis], 1))),
                   *parts[] = {item_index_axis(e, x, axis, item_slice(e, cut, &NONE_ITEM)),
                               item_index_axis(e, x, axis, item_slice(e, &NONE_ITEM, cut))};
        x = items_join(e, "Concat", (Items){parts, 2}, axis);
    }
    return item_reshape(e, x, item_shape(e, in[0]));
}

static const Item *taken(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *x = flat_unless_given(e, in[0], in[2]),
               *indices = item_dtype(e, in[1]) == DT_BOOL ? item_cast(e, in[1], DT_INT32) : in[1];
    return item_index_axis(e, x, is_given(in[2]) ? item_axis(e, in[2], item_shape(e, x).rank) : 0,
                           indices);
}

static const Item *taken_along(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape shape = item_shape(e, in[0]);
    require(e, item_shape(e, in[1]).rank == shape.rank && item_dtype(e, in[1]) != DT_BOOL,
            ERR_SHAPE_MISMATCH, "indices must be integers with as many axes as the tensor");
    int along = item_axis(e, in[2], shape.rank);
    Items arrays = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        Shape line = with_rank(e, SCALAR, shape.rank);
        line.dim[axis] = shape.dim[axis];
        PUSH(e->scope, arrays, axis == along ? in[1] : item_node(e, positions(e->g, line)));
    }
    return item_index(e, item_tensor(e, item_value(e, in[0])), item_list(e, FORM_TUPLE, arrays));
}

/* The widths broadcast to a pair for each axis. */
static const Item *paddings(Evaluation *e, const Item *widths, int rank)
{
    widths = item_known(e, widths, "pad_width");
    Shape shape = item_shape(e, widths), pairs = SHAPE(rank, 2),
          common = broadcast_shapes(e->g, shape, pairs);
    require(e, shape_equal(&common, &pairs), ERR_SHAPE_MISMATCH,
            "pad_width must have a pair for each of %d axes", rank);
    Items rows = {0};
    for (int axis = 0; axis < rank; axis++) {
        const Item *row = shape.rank == 2 ? widths->items.at[axis % shape.dim[0]] : widths;
        Shape pair = integers(e, row, "pad_width");
        PUSH(e->scope, rows, item_sizes(e, SHAPE(pair.dim[0], pair.dim[pair.rank - 1])));
    }
    return item_list(e, FORM_LIST, rows);
}

static const Item *padded(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    enum { CONSTANT, REFLECT, SYMMETRIC, EDGE, WRAP };
    static const char *const modes[] = {"constant", "reflect", "symmetric", "edge", "wrap"};
    const Item *x = in[0], *widths = paddings(e, in[1], item_shape(e, x).rank);
    int mode = name_index(e->scope, in[2]->string ? in[2]->string : item_kind(in[2]), modes,
                          COUNT_OF(modes), "pad", "mode");
    if (mode == CONSTANT)
        return APPLY(e, "PadV2", {.item = x}, {"paddings", widths}, {"constantValue", in[3]});
    if (mode < EDGE)
        return APPLY(e, "MirrorPad", {.item = x}, {"paddings", widths}, {"mode", in[2]});
    for (int axis = 0; axis < widths->items.count; axis++) {
        Shape pair = integers(e, widths->items.at[axis], "pad_width"), line = SCALAR;
        int length = item_shape(e, x).dim[axis];
        require(e, pair.dim[0] >= 0 && pair.dim[1] >= 0, ERR_INVALID_ATTR,
                "pad_width must not be negative");
        if (!pair.dim[0] && !pair.dim[1])
            continue;
        shape_push(e->g, &line, (int64_t)pair.dim[0] + length + pair.dim[1]);
        Node *places = offset(e->g, positions(e->g, line), -pair.dim[0]);
        places = mode == EDGE ? clip(e->g, places, 0, length - 1)
                              : apply2(e->g, FN_modulo, places, like(e->g, places, length));
        x = item_index_axis(e, x, axis, item_node(e, places));
    }
    return x;
}

/* In a flattened matrix of n columns, a diagonal is a slice with the step n + 1. */
static const Item *diagonal(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const Item *axes = item_list(e, FORM_TUPLE, (Items){(const Item **)in + 2, 2}),
               *x = moved(e, self, (const Item *[]){in[0], axes, item_sizes(e, SHAPE(-2, -1))});
    Shape shape = item_shape(e, x);
    int last = shape.rank - 2, rows = shape.dim[last], columns = shape.dim[last + 1],
        k = item_int(e, in[1], "offset");
    k = MAX(-rows, MIN(k, columns));
    Number first = k >= 0 ? k : (Number)-k * columns,
           count = k >= 0 ? MIN(rows, columns - k) : MIN(rows + k, columns);
    Item slice =
        *item_slice(e, item_integer(e, first), item_integer(e, first + count * (columns + 1)));
    PUSH(e->scope, slice.items, item_integer(e, columns + 1));
    shape = shape_inserting(e->g, shape_without(shape, 3U << last), last, (int64_t)rows * columns);
    return item_index_axis(e, item_reshape(e, x, shape), last, &slice);
}

static const Item *diag(Evaluation *e, const Builtin *self, const Item *const *in)
{
    int rank = item_shape(e, in[0]).rank, k = item_int(e, in[1], "k");
    require(e, rank == 1 || rank == 2, ERR_SHAPE_MISMATCH,
            "diag takes a vector or a matrix, not %d axes", rank);
    if (rank == 2)
        return diagonal(e, self,
                        (const Item *[]){in[0], in[1], item_integer(e, 0), item_integer(e, 1)});
    int above = MAX(k, 0), below = MAX(-k, 0);
    const Item *y = OP1(e, "Diag", in[0]),
               *widths[] = {item_sizes(e, SHAPE(below, above)), item_sizes(e, SHAPE(above, below))};
    return k ? APPLY(e, "PadV2", {.item = y},
                     {"paddings", item_list(e, FORM_LIST, (Items){widths, 2})})
             : y;
}

// clang-format off
const Builtin SHAPE_FUNCTIONS[] = {
    {"diagonal", "a offset=0 axis1=0 axis2=1", .call = diagonal},
    {"trace", "a offset=0 axis1=0 axis2=1", "sum(diagonal(a, offset, axis1, axis2), -1)"},
    {"diag", "v k=0", .call = diag},

    {"reshape", "a|x *shape|newshape", "Reshape(a, shape)"},
    {"ravel flatten", "a", "Reshape(a, -1)"},
    {"transpose permute", "a|x *axes|perm=None", "Transpose(a, axes)"},
    {"matrix_transpose mT", "x", "swapaxes(x, -1, -2)"},
    {"swapaxes", "a axis1 axis2", .call = swapped},
    {"moveaxis", "a source destination", .call = moved},
    {"squeeze", "a|x axis=None", .call = squeezed},
    {"expand_dims unsqueeze", "a axis", .call = expanded},
    {"concatenate concat", "arrays|tensors axis=0", .call = joined, "Concat"},
    {"stack", "arrays|tensors axis=0", .call = joined, "Pack"},
    {"hstack", "tup", .call = stacked},
    {"vstack", "tup", .call = stacked},
    {"split", "ary indices_or_sections axis=0", .call = split},
    {"tile", "A|x reps", .call = tiled},
    {"repeat", "a repeats axis=None", .call = repeated},
    {"roll", "a shift axis=None", .call = rolled},
    {"pad", "array pad_width mode='constant' * constant_values=0", .call = padded},
    {"take", "a indices axis=None", .call = taken},
    {"take_along_axis", "arr indices axis=-1", .call = taken_along},
    {0},
};
// clang-format on
