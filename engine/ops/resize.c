/* Resizing, one axis after the other. The source positions depend only on the sizes, so they are
 * worked out here in exact integers. */
#include "engine/graph/gradient.h"
#include "engine/graph/sequence.h"
#include "engine/ops/window.h"

enum { NEAREST, BILINEAR, LONGEST_SIDE = 1 << 20 };

static Node *resize_axis(Graph *g, Call *c, Node *x, int axis, int size)
{
    int length = x->shape.dim[axis];
    bool bilinear = c->op->variant == BILINEAR, centres = attr_bool(c, "halfPixelCenters");
    bool corners = attr_bool(c, "alignCorners"), ends_meet = corners && size > 1;
    require(c, !(corners && centres), ERR_INVALID_ATTR,
            "alignCorners and halfPixelCenters exclude each other");
    if (size == length)
        return x;
    blame_input(c, 0);
    require(c, length > 0, ERR_SHAPE_MISMATCH, "an empty image cannot be resized");

    Tensor low = {DT_INT32, SHAPE(size), NEW(c->scope, Word, size)}, high = low, weight = low;
    high.data = NEW(c->scope, Word, size);
    weight = tensor_reserve(c->scope, x->dtype, axis == 1 ? SHAPE(size, 1, 1) : SHAPE(size, 1));
    int64_t from = length - ends_meet, to = size - ends_meet, unit = 2 * to;
    for (int i = 0; i < size; i++) {
        int64_t position = (2 * (int64_t)i + centres) * from; /* in `unit`ths of a pixel */
        position = MAX(position + (bilinear ? -to * centres : to * corners), 0);
        low.data[i].i = (int32_t)MIN(position / unit, length - 1);
        high.data[i].i = (int32_t)MIN(CEIL_DIV(position, unit), length - 1);
        element_set(x->dtype, weight.data, (size_t)i,
                    scalar_of(x->dtype, (double)(position % unit) / (double)unit));
    }
    Node *y = take(g, x, constant(g, &low), axis);
    if (!bilinear)
        return y;
    return add(g, y, mul(g, sub(g, take(g, x, constant(g, &high), axis), y), constant(g, &weight)));
}

static Node *resized(Graph *g, Call *c, Node *x, const int *size)
{
    Window layout;
    require(c, MAX(size[0], size[1]) <= LONGEST_SIDE, ERR_LIMIT_EXCEEDED,
            "a side of an image may have at most %d pixels", LONGEST_SIDE);
    blame_input(c, 0);
    x = window_enter(g, c, &layout, 2, x);
    return window_leave(g, &layout,
                        resize_axis(g, c, resize_axis(g, c, x, 2, size[1]), 1, size[0]));
}

static Node *resize(Graph *g, Call *c)
{
    return resized(g, c, c->in[0], attr_ints_of(c, "size", 2, 1).at);
}

static Node *resize_grad(Graph *g, Call *c)
{
    Node *x = mark(g, c->in[0]), *dy = input_of_rank(c, 1, 3, 4);
    const int *size =
        attr(c, "size") ? attr_ints_of(c, "size", 2, 1).at : dy->shape.dim + dy->shape.rank - 3;
    Node *y = resized(g, c, x, size);
    return pull_back_to(g, y, blame_input(c, 1), x);
}

#define IMAGES                                                                                     \
    {                                                                                              \
        "images", FLOAT                                                                            \
    }
#define SAMPLING                                                                                   \
    {"alignCorners", ATTR_BOOL, OR_FLAG(false)},                                                   \
    {                                                                                              \
        "halfPixelCenters", ATTR_BOOL, OR_FLAG(false)                                              \
    }

// clang-format off
const Op RESIZE_OPS[] = {
    {"ResizeBilinear", "Resizes images by linear interpolation.", resize, {IMAGES}, {SAMPLING, {"size", ATTR_INTS}}, BILINEAR},
    {"ResizeNearestNeighbor", "Resizes images by taking the nearest pixel.", resize, {IMAGES}, {SAMPLING, {"size", ATTR_INTS}}, NEAREST},
    {"ResizeBilinearGrad", "The gradient of ResizeBilinear.", resize_grad, {IMAGES, {"dy", FLOAT}}, {SAMPLING, {"size", ATTR_INTS, MAY_BE_ABSENT}}, BILINEAR},
    {"ResizeNearestNeighborGrad", "The gradient of ResizeNearestNeighbor.", resize_grad, {IMAGES, {"dy", FLOAT}}, {SAMPLING, {"size", ATTR_INTS, MAY_BE_ABSENT}}, NEAREST},
    {0},
};
// clang-format on
