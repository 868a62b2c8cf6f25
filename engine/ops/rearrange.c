/* Ops that stack, split, stride and shuffle. */
#include "engine/ops/attrs.h"

#include <stdlib.h>

static Node *pack(Graph *g, Call *c)
{
    NodeList pieces = c->list[0];
    Shape shape = c->in[0]->shape;
    int axis = attr_axis(c, "axis", shape.rank + 1);
    c->scope->at = c->path;
    for (int i = 0; i < pieces.count; i++) {
        require(c, shape_equal(&pieces.at[i]->shape, &shape), ERR_SHAPE_MISMATCH,
                "Pack needs equal shapes, but input 0 is %s and input %d is %s",
                shape_text(c->scope, &shape), i, shape_text(c->scope, &pieces.at[i]->shape));
        pieces.at[i] = reshape(g, pieces.at[i], shape_inserting(g, shape, axis, 1));
    }
    return concat(g, pieces.at, pieces.count, axis);
}

static int checked_outputs(Graph *g, int count)
{
    require(g, count <= g->max_nodes, ERR_LIMIT_EXCEEDED,
            "%d outputs pass the limit (--max-nodes) of %d", count, g->max_nodes);
    return count;
}

static Node *unpack(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 1, MAX_RANK);
    int axis = attr_axis(c, "axis", x->shape.rank), count = checked_outputs(g, x->shape.dim[axis]);
    for (int i = 0; i < count; i++)
        output(c, squeeze(g, slice_axis(g, x, axis, i, 1), AXIS(axis)));
    return NULL;
}

static Node *split(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 1, MAX_RANK);
    int axis = attr_axis(c, "axis", x->shape.rank), length = x->shape.dim[axis];
    if (attr(c, "numOrSizeSplits")->kind == VALUE_NUMBER) {
        int count = checked_outputs(g, attr_at_least(c, "numOrSizeSplits", 1));
        require(c, length % count == 0, ERR_SHAPE_MISMATCH,
                "an axis of %d does not split evenly into %d", length, count);
        for (int i = 0; i < count; i++)
            output(c, slice_axis(g, x, axis, i * (length / count), length / count));
        return NULL;
    }
    Ints sizes = attr_ints_of(c, "numOrSizeSplits", ANY_COUNT, -1);
    int64_t rest = length, open = 0;
    for (int i = 0; i < sizes.count; i++) {
        rest -= MAX(sizes.at[i], 0);
        open += sizes.at[i] < 0;
    }
    require(c, open ? open == 1 && rest >= 0 : rest == 0, ERR_SHAPE_MISMATCH,
            "the sizes must add up to the axis of %d, with at most one -1 for the rest", length);
    for (int i = 0, begin = 0; i < sizes.count; i++) {
        int size = sizes.at[i] < 0 ? (int)rest : sizes.at[i];
        output(c, slice_axis(g, x, axis, begin, size));
        begin += size;
    }
    return NULL;
}

static Node *reverse_op(Graph *g, Call *c)
{
    return reverse(g, c->in[0], attr_axes(c, "dims", c->in[0]->shape.rank));
}

/* One end of a Python slice: negative counts from the end, and all are clamped. */
static int slice_end(int64_t index, int length, int stride)
{
    int least = stride > 0 ? 0 : -1;
    index += index < 0 ? length : 0;
    return (int)MAX(least, MIN(index, length + least));
}

static bool mask_has(Call *c, const char *mask, int entry)
{
    return (unsigned)attr_int(c, mask) >> entry & 1;
}

static void stride_axis(Call *c, IndexMap *map, int axis, int entry, int begin, int end, int stride)
{
    int length = map->source.dim[axis];
    if (mask_has(c, "shrinkAxisMask", entry)) {
        attr(c, "begin");
        require(c, begin >= -length && begin < length, ERR_SHAPE_MISMATCH,
                "index %d is outside axis %d, of size %d", begin, axis, length);
        map->offset[axis] = begin < 0 ? begin + length : begin;
        map->loop.dim[axis] = 1;
        return;
    }
    int first =
        slice_end(mask_has(c, "beginMask", entry) ? (stride > 0 ? INT32_MIN : INT32_MAX) : begin,
                  length, stride);
    int last = slice_end(mask_has(c, "endMask", entry) ? (stride > 0 ? INT32_MAX : INT32_MIN) : end,
                         length, stride);
    int64_t distance = stride > 0 ? last - first : first - last;
    map->offset[axis] = first;
    map->step[axis][axis] = stride;
    map->loop.dim[axis] = (int)CEIL_DIV(MAX(distance, 0), llabs(stride));
}

/* Entry i of the attrs is one item between the commas of a NumPy index. */
static Node *strided_slice(Graph *g, Call *c)
{
    Node *x = c->in[0];
    Ints begin = attr_ints(c, "begin"), end = attr_ints(c, "end"),
         strides = attr_ints(c, "strides");
    int count = begin.count, ellipses = 0, consumed = 0;
    require(c, end.count == count && (!attr(c, "strides") || strides.count == count) && count < 32,
            ERR_INVALID_ATTR, "begin, end and strides must have one length, below 32");
    for (int i = 0; i < count; i++) {
        ellipses += mask_has(c, "ellipsisMask", i);
        consumed += !mask_has(c, "ellipsisMask", i) && !mask_has(c, "newAxisMask", i);
    }
    c->scope->at = c->path;
    require(c, ellipses <= 1, ERR_INVALID_ATTR, "ellipsisMask may have only one bit set");
    require(c, consumed <= x->shape.rank, ERR_SHAPE_MISMATCH,
            "the slice indexes %d axes, but x has %d", consumed, x->shape.rank);

    IndexMap map = map_aligned(x->shape, x->shape);
    Shape shape = SCALAR;
    for (int i = 0, axis = 0; i < count + !ellipses; i++) {
        if (i == count || mask_has(c, "ellipsisMask", i)) {
            for (int whole = consumed; whole < x->shape.rank; whole++)
                shape_push(g, &shape, x->shape.dim[axis++]);
        } else if (mask_has(c, "newAxisMask", i)) {
            shape_push(g, &shape, 1);
        } else {
            int stride = attr(c, "strides") ? strides.at[i] : 1;
            require(c, stride != 0, ERR_INVALID_ATTR, "a stride must not be 0");
            stride_axis(c, &map, axis, i, begin.at[i], end.at[i], stride);
            if (!mask_has(c, "shrinkAxisMask", i))
                shape_push(g, &shape, map.loop.dim[axis]);
            axis++;
        }
    }
    return reshape(g, view(g, x, &map), shape);
}

static Node *mirror_pad(Graph *g, Call *c)
{
    Node *x = c->in[0];
    int repeats_edge = attr_choice(c, "mode", (const char *[]){"reflect", "symmetric", NULL});
    const int *amounts = attr_ints_of(c, "paddings", 2 * x->shape.rank, 0).at;
    for (int axis = 0; axis < x->shape.rank; axis++, amounts += 2) {
        int length = x->shape.dim[axis], most = MAX(length - 1 + repeats_edge, 0);
        require(c, MAX(amounts[0], amounts[1]) <= most, ERR_SHAPE_MISMATCH,
                "axis %d, of size %d, can be mirrored by at most %d", axis, length, most);
        Node *flipped = reverse(g, x, AXIS(axis));
        Node *pieces[] = {slice_axis(g, flipped, axis, most - amounts[0], amounts[0]), x,
                          slice_axis(g, flipped, axis, !repeats_edge, amounts[1])};
        x = concat(g, pieces, 3, axis);
    }
    return x;
}

static Node *diag(Graph *g, Call *c)
{
    Node *x = c->in[0];
    Shape square = SHAPE(x->size, x->size), shape = x->shape;
    for (int axis = 0; axis < x->shape.rank; axis++)
        shape_push(g, &shape, x->shape.dim[axis]);
    return reshape(
        g,
        only_if(g, equal(g, iota(g, square, 0), iota(g, square, 1)), reshape(g, x, SHAPE(x->size))),
        shape);
}

static Node *depth_to_space(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 4, 4);
    bool channels_first = attr_choice(c, "dataFormat", (const char *[]){"NHWC", "NCHW", NULL});
    x = channels_first ? move_axis(g, x, 1, 3) : x;
    const int *size = x->shape.dim;
    int block = attr_at_least(c, "blockSize", 1), depth = size[3] / block / block;
    require(c, depth * block * block == size[3], ERR_SHAPE_MISMATCH,
            "%d channels do not divide into blocks of %d by %d", size[3], block, block);
    Shape shape = SHAPE(size[0]);
    shape_push(g, &shape, (int64_t)size[1] * block);
    shape_push(g, &shape, (int64_t)size[2] * block);
    shape_push(g, &shape, depth);
    x = reshape(
        g, move_axis(g, reshape(g, x, SHAPE(size[0], size[1], size[2], block, block, depth)), 3, 2),
        shape);
    return channels_first ? move_axis(g, x, 3, 1) : x;
}

/* From [block..., batch, space / block..., rest] to the padded space [batch, space..., rest]. */
static IndexMap block_map(Graph *g, Shape space, Ints blocks, const int *margins)
{
    IndexMap map = map_constant(SCALAR, space);
    for (int i = 0; i < blocks.count; i++) {
        shape_push(g, &map.loop, blocks.at[i]);
        map.step[i + 1][i] = 1;
    }
    for (int axis = 0; axis < space.rank; axis++) {
        bool spatial = axis >= 1 && axis <= blocks.count;
        int block = spatial ? blocks.at[axis - 1] : 1;
        int64_t length = space.dim[axis];
        if (spatial) {
            map.offset[axis] = -margins[0];
            length += (int64_t)margins[0] + margins[1];
            margins += 2;
        }
        require(g, length % block == 0, ERR_SHAPE_MISMATCH,
                "axis %d has %lld elements once padded, which is no multiple of %d", axis,
                (long long)length, block);
        shape_push(g, &map.loop, length / block);
        map.step[axis][map.loop.rank - 1] = block;
    }
    return map;
}

static Ints block_shape(Call *c)
{
    Ints blocks = attr_ints_of(c, "blockShape", ANY_COUNT, 1);
    input_of_rank(c, 0, blocks.count + 1, MAX_RANK);
    return blocks;
}

static Node *space_to_batch(Graph *g, Call *c)
{
    Ints blocks = block_shape(c);
    IndexMap map =
        block_map(g, c->in[0]->shape, blocks, attr_ints_of(c, "paddings", 2 * blocks.count, 0).at);
    Shape rest = shape_without(map.loop, AXIS(blocks.count + 1) - 1);
    return reshape(g, view(g, c->in[0], &map),
                   shape_inserting(g, rest, 0, shape_span(&map.loop, 0, blocks.count + 1)));
}

static Node *batch_to_space(Graph *g, Call *c)
{
    Node *x = c->in[0];
    Ints blocks = block_shape(c);
    Shape split_shape = x->shape;
    for (int i = blocks.count - 1; i >= 0; i--) {
        int batch = split_shape.dim[blocks.count - 1 - i];
        require(c, batch % blocks.at[i] == 0, ERR_SHAPE_MISMATCH,
                "the batch of %d is no multiple of the product of blockShape", x->shape.dim[0]);
        split_shape.dim[blocks.count - 1 - i] /= blocks.at[i];
        split_shape = shape_inserting(g, split_shape, 0, blocks.at[i]);
    }
    /* Each block axis moves to just after its spatial axis, and the two are merged. */
    Node *y = reshape(g, x, split_shape);
    Shape space = SHAPE(split_shape.dim[blocks.count]);
    for (int axis = 1; axis < x->shape.rank; axis++) {
        bool spatial = axis <= blocks.count;
        y = spatial ? move_axis(g, y, 0, blocks.count + axis) : y;
        shape_push(g, &space, (int64_t)x->shape.dim[axis] * (spatial ? blocks.at[axis - 1] : 1));
    }
    y = reshape(g, y, space);
    const int *crops = attr_ints_of(c, "crops", 2 * blocks.count, 0).at;
    for (int axis = 1; axis <= blocks.count; axis++, crops += 2) {
        int64_t left = (int64_t)space.dim[axis] - crops[0] - crops[1];
        require(c, left >= 0, ERR_SHAPE_MISMATCH, "axis %d has only %d elements to crop", axis,
                space.dim[axis]);
        y = slice_axis(g, y, axis, crops[0], (int)left);
    }
    return y;
}

static Node *flip_left_right(Graph *g, Call *c)
{
    return reverse(g, input_of_rank(c, 0, 4, 4), AXIS(2));
}

#define X                                                                                          \
    {                                                                                              \
        {                                                                                          \
            "x", EACH_PART                                                                         \
        }                                                                                          \
    }
#define AXIS_0                                                                                     \
    {                                                                                              \
        "axis", ATTR_INTS, OR_NUMBER(0)                                                            \
    }
#define MASK(name)                                                                                 \
    {                                                                                              \
        name, ATTR_INT, OR_NUMBER(0)                                                               \
    }

// clang-format off
const Op REARRANGE_OPS[] = {
    {"Pack", "Stacks tensors of one shape along a new axis.", pack, {{"tensors", PROMOTED | EACH_PART | VARIADIC}}, {AXIS_0}},
    {"Unpack", "One output for each index along an axis.", unpack, {{"value", EACH_PART}}, {AXIS_0}},
    {"SplitV", "Cuts an axis into equal parts, or parts of given sizes.", split, X, {{"numOrSizeSplits", ATTR_INTS}, AXIS_0}, .alias = "Split"},
    {"Reverse", "Reverses the axes, by default all.", reverse_op, X, {{"dims", ATTR_INTS, MAY_BE_ABSENT, "axis"}}},
    {"FlipLeftRight", "Mirrors a batch of images.", flip_left_right, {{"image", AS_IS}}},
    {"StridedSlice", "NumPy's indexing, with the masks of TensorFlow.", strided_slice, X,
     {{"begin", ATTR_INTS}, {"end", ATTR_INTS}, {"strides", ATTR_INTS, MAY_BE_ABSENT}, MASK("beginMask"), MASK("endMask"),
      MASK("ellipsisMask"), MASK("newAxisMask"), MASK("shrinkAxisMask")}},
    {"MirrorPad", "Surrounds x with its mirror image: mode is reflect or symmetric.", mirror_pad, X, {{"paddings", ATTR_PAIRS}, {"mode", ATTR_STRING}}},
    {"Diag", "A tensor of twice the rank with x on its diagonal.", diag, X},
    {"DepthToSpace", "Spreads channels into square blocks of pixels.", depth_to_space, X, {{"blockSize", ATTR_INT}, {"dataFormat", ATTR_STRING, OR_STRING("NHWC")}}},
    {"SpaceToBatchND", "Pads, then moves each position within a block to the batch.", space_to_batch, X, {{"blockShape", ATTR_INTS}, {"paddings", ATTR_PAIRS}}},
    {"BatchToSpaceND", "The inverse of SpaceToBatchND.", batch_to_space, X, {{"blockShape", ATTR_INTS}, {"crops", ATTR_PAIRS}}},
    {0},
};
// clang-format on
