/* The operations that measure, make or rearrange tensors. */
#include "engine/formats/keras/operations.h"

#include <string.h>

static int axis_argument(Graph *g, LayerCall *c, const char *key, int fallback, int rank)
{
    return axis_within(c, integer(g, c, key, fallback), rank);
}

/* The op, with a list of integers for its one attr. */
static Node *with_integers(Graph *g, LayerCall *c, const char *op, const char *key)
{
    require(c, option(c->config, key), ERR_INVALID_MODEL, "the argument \"%s\" is missing", key);
    return OP(c->l, op, IN(operand(g, c, "x")), WITH({key, integers(g, c, key)}));
}

static Node *all_outputs(LayerCall *c, const char *op, Node *x, Attrs attrs)
{
    c->l->outputs = lowering_call(c->l, op, &(Value){x}, 1, attrs);
    return NULL;
}

static Node *integer_list(Graph *g, LayerCall *c, Shape sizes)
{
    Tensor list = {DT_INT32, SHAPE(sizes.rank), NEW(c->scope, Word, sizes.rank)};
    for (int i = 0; i < sizes.rank; i++)
        list.data[i].i = sizes.dim[i];
    return cast(g, constant(g, &list), option_dtype(c, "out_type", DT_INT32));
}

Node *op_shape(Graph *g, LayerCall *c)
{
    return integer_list(g, c, operand(g, c, "x")->shape);
}

Node *op_size(Graph *g, LayerCall *c)
{
    return reshape(g, integer_list(g, c, SHAPE(operand(g, c, "x")->size)), SCALAR);
}

/* With the argument "value", or else through an op such as ZerosLike. */
Node *op_filled(Graph *g, LayerCall *c)
{
    const char *op = c->layer->operation->op;
    Node *value =
        op ? OP(c->l, op, IN(fill(g, option_dtype(c, "dtype", DT_FLOAT32), SCALAR, 0)), NO_ATTRS)
           : operand(g, c, "value");
    return OP(c->l, "BroadcastTo", IN(value), WITH({"shape", integers(g, c, "shape")}));
}

Node *op_range(Graph *g, LayerCall *c)
{
    bool from_zero = !option(c->config, "limit");
    int first = integer(g, c, "start", 0);
    Node *y = OP(c->l, "Range", NULL, 0,
                 WITH({"start", a_number(from_zero ? 0 : first)},
                      {"stop", a_number(integer(g, c, "limit", first))},
                      {"step", a_number(integer(g, c, "delta", 1))}, {"dtype", a_string("int32")}));
    return cast(g, y, option_dtype(c, "dtype", DT_INT32));
}

Node *op_reshape(Graph *g, LayerCall *c)
{
    return with_integers(g, c, "Reshape", "shape");
}

Node *op_broadcast(Graph *g, LayerCall *c)
{
    return with_integers(g, c, "BroadcastTo", "shape");
}

Node *op_ravel(Graph *g, LayerCall *c)
{
    return flattened(g, operand(g, c, "x"));
}

Node *op_transpose(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    if (!option(c->config, "perm"))
        return OP(c->l, "Transpose", IN(x), NO_ATTRS);
    AttrValue given = integers(g, c, "perm");
    Shape order = SCALAR;
    for (int i = 0; i < given.count; i++)
        shape_push(g, &order, axis_within(c, given.numbers[i], x->shape.rank));
    return OP(c->l, "Transpose", IN(x), WITH({"perm", a_list(c->l, order)}));
}

Node *op_swap_axes(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    int rank = x->shape.rank, order[MAX_AXES];
    int a = axis_argument(g, c, "axis1", -2, rank), b = axis_argument(g, c, "axis2", -1, rank);
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis == a ? b : axis == b ? a : axis;
    return transpose(g, x, order);
}

Node *op_move_axis(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    return move_axis(g, x, axis_argument(g, c, "source", 0, x->shape.rank),
                     axis_argument(g, c, "destination", 0, x->shape.rank));
}

/* The axes are those of the result. */
Node *op_expand_dims(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    AttrValue given = integers(g, c, "axis");
    int rank = x->shape.rank + given.count;
    require(c, rank <= MAX_RANK, ERR_INVALID_MODEL, "the output would have more than %d axes",
            MAX_RANK);
    Axes added = 0;
    for (int i = 0; i < given.count; i++)
        added |= AXIS(axis_within(c, given.numbers[i], rank));
    Shape shape = x->shape;
    for (int axis = 0; axis < rank; axis++)
        if (added & AXIS(axis))
            shape = shape_inserting(g, shape, MIN(axis, shape.rank), 1);
    return reshape(g, x, shape);
}

Node *op_squeeze(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    Axes ones = 0, named = integers(g, c, "axis").count ? operand_axes(g, c, x) : 0;
    for (int axis = 0; axis < x->shape.rank; axis++)
        ones |= x->shape.dim[axis] == 1 ? AXIS(axis) : 0;
    require(c, !(named & ~ones), ERR_SHAPE_MISMATCH,
            "only axes of size 1 can be squeezed, and the shape is %s",
            shape_text(c->scope, &x->shape));
    return squeeze(g, x, named ? named : ones);
}

Node *op_join(Graph *g, LayerCall *c)
{
    NodeList x = operand_list(g, c, "values");
    return OP(c->l, c->layer->operation->op, x.at, x.count,
              WITH({"axis", a_number(integer(g, c, "axis", 0))}));
}

Node *op_unstack(Graph *g, LayerCall *c)
{
    return all_outputs(c, "Unpack", operand(g, c, "x"),
                       WITH({"axis", a_number(integer(g, c, "axis", 0))}));
}

/* A number is that of the parts. A list has their sizes in TensorFlow, and the places to cut at in
 * Keras 3. */
Node *op_split(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    int axis = axis_argument(g, c, "axis", 0, x->shape.rank);
    AttrValue parts = integers(g, c, "parts");
    if (cJSON_IsNumber(option(c->config, "parts"))) {
        parts = a_number(parts.numbers[0]);
    } else if (!written_for_tensorflow(c)) {
        double *sizes = NEW(c->scope, double, parts.count + 1), length = x->shape.dim[axis],
               from = 0;
        for (int i = 0; i <= parts.count; i++) {
            double to = i < parts.count ? parts.numbers[i] : length;
            to += to < 0 ? length : 0;
            require(c, to >= from && to <= length, ERR_SHAPE_MISMATCH,
                    "the places to split at must rise, within an axis of size %.0f", length);
            sizes[i] = to - from;
            from = to;
        }
        parts = (AttrValue){VALUE_NUMBERS, parts.count + 1, .numbers = sizes};
    }
    return all_outputs(c, "SplitV", x, WITH({"numOrSizeSplits", parts}, {"axis", a_number(axis)}));
}

/* As in NumPy, the shorter of the shape and the counts is filled with leading ones. */
Node *op_tile(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    AttrValue given = integers(g, c, "repeats");
    Shape shape = x->shape, counts = SCALAR;
    for (int i = given.count; i < shape.rank; i++)
        shape_push(g, &counts, 1);
    for (int i = 0; i < given.count; i++)
        shape_push_declared(c->scope, &counts, given.numbers[i], false);
    while (shape.rank < counts.rank)
        shape = shape_inserting(g, shape, 0, 1);
    return OP(c->l, "Tile", IN(reshape(g, x, shape)), WITH({"reps", a_list(c->l, counts)}));
}

/* Without an axis, x counts as flat. */
static Node *flat_unless_axis(Graph *g, LayerCall *c, int *axis)
{
    Node *x = operand(g, c, "x");
    x = option(c->config, "axis") ? x : flattened(g, x);
    *axis = axis_argument(g, c, "axis", 0, x->shape.rank);
    return x;
}

Node *op_repeat(Graph *g, LayerCall *c)
{
    int axis, count = integer(g, c, "repeats", -1);
    require(c, count >= 0, ERR_INVALID_MODEL, "repeats must not be negative");
    Node *x = flat_unless_axis(g, c, &axis);
    Shape shape = shape_inserting(g, shape_without(x->shape, AXIS(axis)), axis,
                                  (int64_t)x->shape.dim[axis] * count);
    return reshape(g,
                   broadcast(g, reshape(g, x, shape_inserting(g, x->shape, axis + 1, 1)),
                             shape_inserting(g, x->shape, axis + 1, count)),
                   shape);
}

static Node *rolled(Graph *g, Node *x, int axis, int distance)
{
    int length = x->shape.dim[axis], moved = length ? (distance % length + length) % length : 0;
    if (!moved)
        return x;
    return concat(g,
                  IN(slice_axis(g, x, axis, length - moved, moved),
                     slice_axis(g, x, axis, 0, length - moved)),
                  axis);
}

Node *op_roll(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    if (!option(c->config, "axis"))
        return reshape(g, rolled(g, flattened(g, x), 0, integer(g, c, "shift", 0)), x->shape);
    AttrValue axes = integers(g, c, "axis"), shifts = integers(g, c, "shift");
    require(c, shifts.count == axes.count || shifts.count == 1, ERR_INVALID_MODEL,
            "there are %d shifts for %d axes", shifts.count, axes.count);
    for (int i = 0; i < axes.count; i++)
        x = rolled(g, x, axis_within(c, axes.numbers[i], x->shape.rank),
                   (int)shifts.numbers[i % shifts.count]);
    return x;
}

/* One number, or one pair, serves every axis. */
Node *op_pad(Graph *g, LayerCall *c)
{
    static const char *const modes[] = {"constant", "reflect", "symmetric", NULL};
    Node *x = operand(g, c, "x");
    AttrValue given = integers(g, c, "paddings");
    int count = 2 * x->shape.rank, mode = option_choice(c, "mode", modes);
    require(c, given.count == 1 || given.count == 2 || given.count == count, ERR_INVALID_MODEL,
            "%d paddings do not fit %d axes", given.count, x->shape.rank);
    double *margins = NEW(c->scope, double, count);
    for (int i = 0; i < count; i++)
        margins[i] = given.numbers[i % given.count];
    AttrValue pairs = {VALUE_PAIRS, count, .numbers = margins};
    if (mode)
        return OP(c->l, "MirrorPad", IN(x),
                  WITH({"paddings", pairs}, {"mode", a_string(modes[mode])}));
    return OP(c->l, "PadV2", IN(x),
              WITH({"paddings", pairs},
                   {"constantValue", a_number(option_number(c, "constant_values", 0))}));
}

Node *op_flip(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    return reverse(g, x, operand_axes(g, c, x));
}

Node *op_take(Graph *g, LayerCall *c)
{
    Node *indices = as_indices(g, operand(g, c, "indices")), *x;
    int batch_axes = integer(g, c, "batch_dims", 0), axis;
    if (written_for_tensorflow(c)) {
        x = operand(g, c, "x");
        axis = axis_argument(g, c, "axis", batch_axes, x->shape.rank);
    } else {
        x = flat_unless_axis(g, c, &axis);
        indices = from_the_end(g, indices, x->shape.dim[axis]);
    }
    return OP(c->l, "GatherV2", IN(x, indices),
              WITH({"axis", a_number(axis)}, {"batchDims", a_number(batch_axes)}));
}

/* The indices have the axes of x, and broadcast with it on all but one. */
Node *op_take_along_axis(Graph *g, LayerCall *c)
{
    int axis;
    Node *x = flat_unless_axis(g, c, &axis), *indices = as_indices(g, operand(g, c, "indices"));
    int last = x->shape.rank - 1;
    require(c, indices->shape.rank == last + 1, ERR_SHAPE_MISMATCH, "the indices must have %d axes",
            last + 1);
    Node *sides[] = {move_axis(g, x, axis, last),
                     move_axis(g, from_the_end(g, indices, x->shape.dim[axis]), axis, last)};
    Shape rows = broadcast_shapes(g, shape_without(sides[0]->shape, AXIS(last)),
                                  shape_without(sides[1]->shape, AXIS(last)));
    for (int i = 0; i < COUNT_OF(sides); i++)
        sides[i] =
            broadcast(g, sides[i], shape_inserting(g, rows, last, sides[i]->shape.dim[last]));
    Node *y = OP(c->l, "GatherV2", sides, 2,
                 WITH({"axis", a_number(last)}, {"batchDims", a_number(last)}));
    return move_axis(g, y, last, axis);
}

/* x[key], for a key of integers, slices, None and an ellipsis. */
Node *op_index(Graph *g, LayerCall *c)
{
    enum { MOST_ENTRIES = 2 * MAX_RANK };
    const cJSON *key = cJSON_GetObjectItemCaseSensitive(c->config, "key");
    bool several = cJSON_IsArray(key);
    Shape begin = SCALAR, end = SCALAR, strides = SCALAR;
    Axes open_begin = 0, open_end = 0, ellipsis = 0, added = 0, dropped = 0;
    for (const cJSON *entry = several ? key->child : key; entry;
         entry = several ? entry->next : NULL) {
        int i = begin.rank;
        require(c, i < MOST_ENTRIES, ERR_INVALID_MODEL, "the key has too many entries");
        begin.rank = end.rank = strides.rank = i + 1;
        strides.dim[i] = 1;
        if (cJSON_IsNull(entry)) {
            added |= AXIS(i);
        } else if (cJSON_IsString(entry) && !strcmp(entry->valuestring, ELLIPSIS)) {
            ellipsis |= AXIS(i);
        } else if (cJSON_IsObject(entry)) {
            LayerCall slice = *c;
            slice.config = entry;
            begin.dim[i] = integer(g, &slice, "start", 0);
            end.dim[i] = integer(g, &slice, "stop", 0);
            strides.dim[i] = integer(g, &slice, "step", 1);
            open_begin |= option(entry, "start") ? 0 : AXIS(i);
            open_end |= option(entry, "stop") ? 0 : AXIS(i);
        } else {
            require(c, operand_from(g, c, entry, NULL)->shape.rank == 0, ERR_INVALID_MODEL,
                    "indexing by a list or a mask is not supported");
            begin.dim[i] = (int)integers_from(g, c, entry).numbers[0];
            end.dim[i] = begin.dim[i] + (begin.dim[i] < MAX_ELEMENTS);
            dropped |= AXIS(i);
        }
    }
    return OP(c->l, "StridedSlice", IN(operand(g, c, "x")),
              WITH({"begin", a_list(c->l, begin)}, {"end", a_list(c->l, end)},
                   {"strides", a_list(c->l, strides)}, {"beginMask", a_number(open_begin)},
                   {"endMask", a_number(open_end)}, {"ellipsisMask", a_number(ellipsis)},
                   {"newAxisMask", a_number(added)}, {"shrinkAxisMask", a_number(dropped)}));
}

Node *op_slice(Graph *g, LayerCall *c)
{
    return OP(c->l, "Slice", IN(operand(g, c, "x")),
              WITH({"begin", integers(g, c, "begin")}, {"size", integers(g, c, "size")}));
}

/* The op compares each element's diagonal with k. */
Node *op_triangle(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    int rank = x->shape.rank;
    require(c, rank >= 2, ERR_SHAPE_MISMATCH, "a triangle needs at least 2 axes");
    Node *diagonal = sub(g, iota(g, x->shape, rank - 1), iota(g, x->shape, rank - 2));
    Node *k = like(g, diagonal, integer(g, c, "k", 0));
    return only_if(g, OP(c->l, c->layer->operation->op, IN(diagonal, k), NO_ATTRS), x);
}

Node *op_resize(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    int last = x->shape.rank - 1;
    require(c, last == 2 || last == 3, ERR_SHAPE_MISMATCH, "images must have 3 or 4 axes");
    bool first = channels_come_first(c);
    bool nearest = option_choice(c, "interpolation", (const char *[]){"bilinear", "nearest", NULL});
    Node *y = OP(c->l, nearest ? "ResizeNearestNeighbor" : "ResizeBilinear",
                 IN(first ? move_axis(g, x, last - 2, last) : x),
                 WITH({"size", integers(g, c, "size")}, {"halfPixelCenters", a_flag(true)}));
    y = nearest ? cast(g, y, x->dtype) : y;
    return first ? move_axis(g, y, last, last - 2) : y;
}

static void refuse_channels_first(LayerCall *c)
{
    option_choice(c, "data_format",
                  (const char *[]){written_for_tensorflow(c) ? "NHWC" : "channels_last", NULL});
}

Node *op_space_to_depth(Graph *g, LayerCall *c)
{
    refuse_channels_first(c);
    Node *x = operand(g, c, "x");
    const int *size = x->shape.dim;
    int block = integer(g, c, "block_size", 0);
    require(c, x->shape.rank == 4 && block > 0 && size[1] % block == 0 && size[2] % block == 0,
            ERR_SHAPE_MISMATCH, "images of shape %s do not make blocks of %d",
            shape_text(c->scope, &x->shape), block);
    Shape shape = SHAPE(size[0], size[1] / block, size[2] / block);
    shape_push(g, &shape, MIN((int64_t)block * block, MAX_ELEMENTS + 1LL) * size[3]);
    Node *blocks = reshape(g, x, SHAPE(size[0], shape.dim[1], block, shape.dim[2], block, size[3]));
    return reshape(g, move_axis(g, blocks, 2, 3), shape);
}

Node *op_depth_to_space(Graph *g, LayerCall *c)
{
    refuse_channels_first(c);
    return OP(c->l, "DepthToSpace", IN(operand(g, c, "x")),
              WITH({"blockSize", a_number(integer(g, c, "block_size", 0))}));
}
