/* ONNX ops that make tensors, or move elements to places that shapes alone decide. */
#include "engine/formats/onnx/call.h"

#include <math.h>

static Node *identity(Graph *g, OnnxCall *c)
{
    (void)g;
    return onnx_output_value(c, c->l->in[0]);
}

/* A place between elements, counted from the end if it is negative. */
static Number clamped(Number place, int length, int least, int most)
{
    return fminl(fmaxl(place < 0 ? place + length : place, least), most);
}

static Node *shape_op(Graph *g, OnnxCall *c)
{
    (void)g;
    int rank = c->x[0]->shape.rank; /* the attributes have 64 bits, and attrs 32 */
    return OP(c->l, "Shape", IN(c->x[0]),
              WITH({"start", a_number(clamped(onnx_int(c, "start", 0), rank, 0, rank))},
                   {"end", a_number(clamped(onnx_int(c, "end", rank), rank, 0, rank))}));
}

static Node *size_op(Graph *g, OnnxCall *c)
{
    return fill(g, DT_INT64, SCALAR, c->x[0]->size);
}

static Node *constant_of_shape(Graph *g, OnnxCall *c)
{
    const Wire__Attribute *given = onnx_attribute(c->node, "value");
    Tensor value = given && given->t ? wire_tensor(c->scope, given->t, NULL)
                                     : (Tensor){DT_FLOAT32, SCALAR, &(Word){0}};
    return broadcast(g, onnx_reshape(c, constant(g, &value), SCALAR),
                     onnx_shape(c, onnx_list(c, 0, NULL)));
}

static Node *range(Graph *g, OnnxCall *c)
{
    DType dtype = c->x[0]->dtype;
    Number start = onnx_scalar(c, 0, 0), step = onnx_scalar(c, 2, 1),
           steps = (onnx_scalar(c, 1, 0) - start) / step;
    require(c, isfinite(steps) && c->x[2]->dtype == dtype, ERR_INVALID_VALUE,
            "the bounds must be finite, and the step not 0");
    steps = dtype == DT_FLOAT32 ? (float)steps : (double)steps;
    Node *places = cast(g, positions(g, SHAPE(onnx_size(c, fmaxl(ceill(steps), 0), 0))), dtype);
    return offset(g, scale(g, places, step), start);
}

static Node *reshape_op(Graph *g, OnnxCall *c)
{
    (void)g;
    Node *x = c->x[0];
    Numbers wanted = onnx_list(c, 1, NULL);
    Number *sizes = scope_copy(c->scope, wanted.at, (size_t)wanted.count * sizeof *sizes),
           *free_size = NULL, others = 1;
    for (int axis = 0; axis < wanted.count; axis++) {
        if (sizes[axis] == 0 && axis < x->shape.rank && !onnx_int(c, "allowzero", 0))
            sizes[axis] = x->shape.dim[axis];
        if (sizes[axis] == -1 && !free_size)
            free_size = &sizes[axis];
        else
            others *= sizes[axis];
    }
    if (free_size)
        *free_size = others > 0 ? floorl(x->size / others) : 0;
    return onnx_reshape(c, x, onnx_shape(c, (Numbers){sizes, wanted.count}));
}

static Node *flatten(Graph *g, OnnxCall *c)
{
    int rank = c->x[0]->shape.rank;
    int64_t given = onnx_int(c, "axis", 1);
    int axis = given == rank ? rank : onnx_axis(c, given, rank);
    return squeeze(g, around(g, c->x[0], axis, axis), AXIS(1));
}

static Node *squeeze_op(Graph *g, OnnxCall *c)
{
    Shape shape = c->x[0]->shape;
    Numbers given = onnx_list(c, 1, "axes");
    Axes axes = onnx_axes(c, given, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++) {
        axes |= !given.count && shape.dim[axis] == 1 ? AXIS(axis) : 0;
        require(c, !(axes & AXIS(axis)) || shape.dim[axis] == 1, ERR_SHAPE_MISMATCH,
                "axis %d of %s is not of size 1", axis, shape_text(c->scope, &shape));
    }
    return squeeze(g, c->x[0], axes);
}

static Node *unsqueeze(Graph *g, OnnxCall *c)
{
    Shape shape = c->x[0]->shape;
    Numbers given = onnx_list(c, 1, "axes");
    int rank = shape.rank + given.count;
    Axes axes = onnx_axes(c, given, rank);
    for (int axis = 0; axis < rank; axis++)
        shape = axes & AXIS(axis) ? shape_inserting(g, shape, axis, 1) : shape;
    return reshape(g, c->x[0], shape);
}

static Node *transpose_op(Graph *g, OnnxCall *c)
{
    int rank = c->x[0]->shape.rank;
    Numbers given = onnx_list(c, NO_INPUT, "perm");
    Shape order = onnx_axis_list(c, given, rank);
    require(c, order.rank == rank, ERR_SHAPE_MISMATCH, "perm must name all %d axes", rank);
    for (int axis = 0; axis < rank && !given.at; axis++)
        order.dim[axis] = rank - 1 - axis;
    return transpose(g, c->x[0], order.dim);
}

static Node *expand(Graph *g, OnnxCall *c)
{
    return broadcast(g, c->x[0],
                     broadcast_shapes(g, c->x[0]->shape, onnx_shape(c, onnx_list(c, 1, NULL))));
}

static Node *tile(Graph *g, OnnxCall *c)
{
    (void)g;
    return OP(c->l, "Tile", IN(c->x[0]),
              WITH({"reps", a_list(c->l, onnx_shape(c, onnx_list(c, 1, NULL)))}));
}

static Node *concat_op(Graph *g, OnnxCall *c)
{
    return concat(g, c->x, c->count, onnx_axis(c, onnx_int(c, "axis", 0), c->x[0]->shape.rank));
}

static Node *split(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), x->shape.rank), length = x->shape.dim[axis],
        begin = 0;
    Numbers sizes = onnx_list(c, 1, "split");
    int count =
        sizes.count ? sizes.count : onnx_size(c, onnx_int(c, "num_outputs", c->node->outputs), 1);
    for (int i = 0; i < count; i++) {
        int size = sizes.count ? onnx_size(c, sizes.at[i], 0)
                               : MIN(CEIL_DIV(length, count), length - begin);
        require(c, size <= length - begin && (i + 1 < count || size == length - begin),
                ERR_SHAPE_MISMATCH, "the pieces do not add up to %d", length);
        if (i < c->node->outputs)
            onnx_output(c, slice_axis(g, x, axis, begin, size));
        begin += size;
    }
    return NULL;
}

static Node *slice(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    Numbers starts = onnx_list(c, 1, "starts"), given = onnx_list(c, 3, "axes");
    Shape axes = onnx_axis_list(c, given, x->shape.rank);
    require(c, given.at ? starts.count == axes.rank : starts.count <= axes.rank, ERR_SHAPE_MISMATCH,
            "starts has %d entries for %d axes", starts.count, axes.rank);
    const Number *ends = onnx_list_of(c, 2, "ends", starts.count, 0),
                 *steps = onnx_list_of(c, 4, NULL, starts.count, 1);
    IndexMap map = map_aligned(x->shape, x->shape);
    for (int i = 0; i < starts.count; i++) {
        require(c, fabsl(steps[i]) >= 1, ERR_INVALID_VALUE, "a step is 0");
        int axis = axes.dim[i], length = x->shape.dim[axis], back = steps[i] < 0;
        Number first = clamped(starts.at[i], length, 0, length - back),
               end = clamped(ends[i], length, -back, length - back);
        int count =
            length ? (int)fmaxl(ceill((truncl(end) - truncl(first)) / truncl(steps[i])), 0) : 0;
        map.loop.dim[axis] = count;
        map.offset[axis] = count ? (int)first : 0;
        map.step[axis][axis] = count > 1 ? (int)steps[i] : 1;
    }
    return view(g, x, &map);
}

/* Negative amounts cut. Outside x the result is `value`, which may depend on the request. */
static Node *padded(Graph *g, OnnxCall *c, Node *x, const int *before, const int *after,
                    Node *value)
{
    IndexMap map = map_aligned(x->shape, x->shape);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        map.loop.dim[axis] =
            onnx_size(c, (Number)x->shape.dim[axis] + before[axis] + after[axis], 0);
        map.offset[axis] = -before[axis];
    }
    if (value->kind == NODE_SPLAT)
        return view_filled(g, x, &map, value->value);
    return where(g, view(g, fill(g, DT_BOOL, x->shape, 1), &map), view(g, x, &map), value);
}

enum { CONSTANT, REFLECT, EDGE, WRAP };

static Node *extended(Graph *g, OnnxCall *c, Node *x, int axis, int before, int after, int mode)
{
    int length = onnx_size(c, x->shape.dim[axis], 1);
    Node *place =
        offset(g, positions(g, SHAPE(onnx_size(c, (Number)length + before + after, 0))), -before);
    if (mode == EDGE || length == 1)
        return take(g, x, clip(g, place, 0, length - 1), axis);
    Number period = mode == WRAP ? length : 2 * (length - 1);
    place = apply2(g, FN_modulo, place, like(g, place, period));
    return take(g, x,
                mode == WRAP ? place : minimum(g, place, sub(g, like(g, place, period), place)),
                axis);
}

static Node *pad(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    Shape axes = onnx_axis_list(c, onnx_list(c, 3, NULL), x->shape.rank);
    const Number *amounts = onnx_list_of(c, 1, "pads", 2 * axes.rank, 0);
    int mode = onnx_choice(c, "mode", "constant reflect edge wrap"), sides[2][MAX_AXES] = {0};
    for (int i = 0; i < 2 * axes.rank; i++)
        sides[i / axes.rank][axes.dim[i % axes.rank]] = onnx_size(c, amounts[i], -MAX_ELEMENTS);
    Node *value = c->x[2] && c->x[2]->size
                      ? onnx_reshape(c, c->x[2], SCALAR)
                      : cast(g, fill(g, DT_FLOAT32, SCALAR, onnx_float(c, "value", 0)), x->dtype);
    if (mode == CONSTANT)
        return padded(g, c, x, sides[0], sides[1], value);
    int cuts[2][MAX_AXES];
    for (int i = 0; i < 2 * MAX_AXES; i++)
        cuts[i % 2][i / 2] = MIN(sides[i % 2][i / 2], 0);
    x = padded(g, c, x, cuts[0], cuts[1], fill(g, x->dtype, SCALAR, 0));
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (sides[0][axis] > 0 || sides[1][axis] > 0)
            x = extended(g, c, x, axis, MAX(sides[0][axis], 0), MAX(sides[1][axis], 0), mode);
    return x;
}

static Node *center_crop_pad(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    Shape axes = onnx_axis_list(c, onnx_list(c, NO_INPUT, "axes"), x->shape.rank);
    const Number *sizes = onnx_list_of(c, 1, NULL, axes.rank, 0);
    int before[MAX_AXES] = {0}, after[MAX_AXES] = {0};
    for (int i = 0; i < axes.rank; i++) {
        int axis = axes.dim[i], growth = onnx_size(c, sizes[i], 0) - x->shape.dim[axis];
        before[axis] = growth / 2;
        after[axis] = growth - before[axis];
    }
    return padded(g, c, x, before, after, fill(g, x->dtype, SCALAR, 0));
}

static Node *depth_to_space(Graph *g, OnnxCall *c)
{
    const int *size = onnx_input(c, 0, 4, 4)->shape.dim;
    int block = onnx_size(c, onnx_int(c, "blocksize", 0), 1), depth = size[1] / block / block;
    bool columns_first = onnx_choice(c, "mode", "DCR CRD");
    Node *x = onnx_reshape(c, c->x[0],
                           columns_first ? SHAPE(size[0], depth, block, block, size[2], size[3])
                                         : SHAPE(size[0], block, block, depth, size[2], size[3]));
    x = transpose(g, x, columns_first ? (int[]){0, 1, 4, 2, 5, 3} : (int[]){0, 3, 4, 1, 5, 2});
    return reshape(g, x,
                   SHAPE(size[0], depth, onnx_size(c, (Number)size[2] * block, 0),
                         onnx_size(c, (Number)size[3] * block, 0)));
}

static Node *space_to_depth(Graph *g, OnnxCall *c)
{
    const int *size = onnx_input(c, 0, 4, 4)->shape.dim;
    int block = onnx_size(c, onnx_int(c, "blocksize", 0), 1), height = size[2] / block,
        width = size[3] / block;
    Node *x =
        transpose(g, onnx_reshape(c, c->x[0], SHAPE(size[0], size[1], height, block, width, block)),
                  (int[]){0, 3, 5, 1, 2, 4});
    return reshape(g, x,
                   SHAPE(size[0], onnx_size(c, (Number)size[1] * block * block, 0), height, width));
}

/* For each element of the last two axes, the diagonal that it lies on. */
static Node *diagonals(Graph *g, const Node *x)
{
    Shape matrix = SHAPE(x->shape.dim[x->shape.rank - 2], x->shape.dim[x->shape.rank - 1]);
    return sub(g, iota(g, matrix, 1), iota(g, matrix, 0));
}

static Node *eye_like(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 2, 2),
         *k = fill(g, DT_INT32, SCALAR, onnx_size(c, onnx_int(c, "k", 0), -MAX_ELEMENTS));
    return cast(g, equal(g, diagonals(g, x), k), onnx_dtype(c, "dtype", x->dtype));
}

static Node *trilu(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 2, MAX_RANK),
         *k = c->x[1] ? onnx_reshape(c, c->x[1], SCALAR) : fill(g, DT_INT32, SCALAR, 0);
    k = k->dtype == DT_INT32
            ? k
            : cast(g, clip(g, cast(g, k, DT_INT64), INT32_MIN, INT32_MAX), DT_INT32);
    return only_if(g,
                   onnx_int(c, "upper", 1) ? less_equal(g, k, diagonals(g, x))
                                           : less_equal(g, diagonals(g, x), k),
                   x);
}

// clang-format off
const OnnxOp ONNX_SHAPE[] = {
    {"Identity", identity, "v"},
    {"Shape", shape_op, "A", "start end"},
    {"Size", size_op, "A"},
    {"ConstantOfShape", constant_of_shape, "k", "value"},
    {"Range", range, "kkk"},
    {"EyeLike", eye_like, "A", "dtype k"},
    {"Reshape", reshape_op, "Ak", "allowzero"},
    {"Flatten", flatten, "A", "axis"},
    {"Squeeze", squeeze_op, "A?k", "axes"},
    {"Unsqueeze", unsqueeze, "A?k", "axes"},
    {"Transpose", transpose_op, "A", "perm"},
    {"Expand", expand, "Ak"},
    {"Tile", tile, "Ak"},
    {"Concat", concat_op, "A*", "axis"},
    {"Split", split, "A?k", "axis split num_outputs"},
    {"Slice", slice, "A?kkkk", "starts ends axes"},
    {"Pad", pad, "A?kAk", "mode pads value"},
    {"CenterCropPad", center_crop_pad, "Ak", "axes"},
    {"DepthToSpace", depth_to_space, "A", "blocksize mode"},
    {"SpaceToDepth", space_to_depth, "A", "blocksize"},
    {"Trilu", trilu, "A?i", "upper"},
    {0},
};
// clang-format on
