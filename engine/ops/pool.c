/* Pooling and dilation: reductions over a view of sliding windows. */
#include "engine/ops/pool.h"

#include "engine/graph/gradient.h"

#include <math.h>

/* An op's variant is its number of spatial axes, plus AVERAGE. */
enum { RANK_MASK = 3, AVERAGE = 4 };

Node *pool_windows(Graph *g, const Window *window, Node *x, Number padding)
{
    int rank = window->rank, within = 1 + rank, channel = within + rank;
    Shape loop = {channel + 1, {x->shape.dim[0]}};
    for (int axis = 0; axis < rank; axis++) {
        loop.dim[1 + axis] = window->out[axis];
        loop.dim[within + axis] = window->size[axis];
    }
    loop.dim[channel] = x->shape.dim[rank + 1];
    IndexMap map = map_constant(loop, x->shape);
    map.step[0][0] = map.step[rank + 1][channel] = 1;
    window_slide(window, &map, 1, within);
    return around(g, view_filled(g, x, &map, scalar_of(x->dtype, padding)), within, channel);
}

Node *pool_image(Graph *g, const Window *window, const Node *x, Node *pooled)
{
    Shape shape = x->shape;
    for (int axis = 0; axis < window->rank; axis++)
        shape.dim[1 + axis] = window->out[axis];
    PUSH(g->scope, g->images, pooled = reshape(g, pooled, shape));
    return pooled;
}

Node *pool_maximum(Graph *g, Node *terms)
{
    Node *greatest = extreme_number(g, FN_maximum, terms, 1);
    if (!dtype_is_float(terms->dtype))
        return greatest;
    Node *chosen = equal(g, iota(g, terms->shape, 1), arg_extreme(g, FN_maximum, terms, 1));
    return stand_in(g, greatest,
                    sum(g, apply2(g, FN_gate, terms, cast(g, chosen, terms->dtype)), AXIS(1)));
}

Number pool_skipped(const Node *x)
{
    return dtype_is_float(x->dtype) ? (Number)NAN : (Number)DTYPES[x->dtype].least;
}

/* How many elements of each window lie inside the image, as [out..., 1]. */
static Node *window_counts(Graph *g, const Window *window, const Node *x)
{
    Node *counts = fill(g, DT_INT32, SCALAR, 1);
    for (int axis = 0; axis < window->rank; axis++) {
        int length = x->shape.dim[axis + 1], size = window->size[axis],
            before = window->before[axis];
        Shape shape = SHAPE(window->out[axis]);
        for (int after = axis; after < window->rank; after++)
            shape_push(g, &shape, 1);
        Node *first = offset(g, scale(g, positions(g, shape), window->stride[axis]), -before);
        bool padded = before > 0 || (window->out[axis] - 1) * window->stride[axis] + size > length;
        counts =
            padded
                ? mul(g, counts,
                      sub(g, clip(g, offset(g, first, size), 0, length), clip(g, first, 0, length)))
                : scale(g, counts, size);
    }
    return cast(g, counts, x->dtype);
}

static Node *enter_pool(Graph *g, Call *c, Window *window, Node *x)
{
    x = window_enter(g, c, window, c->op->variant & RANK_MASK, x);
    window_attr(c, window, "filterSize", window->size);
    window_place(c, window, &x->shape);
    return x;
}

static Node *pooled(Graph *g, Call *c, Node *x)
{
    Window window;
    x = enter_pool(g, c, &window, x);
    if (!(c->op->variant & AVERAGE))
        return window_leave(
            g, &window,
            pool_image(g, &window, x,
                       pool_maximum(g, pool_windows(g, &window, x, pool_skipped(x)))));
    Node *sums = pool_image(g, &window, x, sum(g, pool_windows(g, &window, x, 0), AXIS(1)));
    return window_leave(g, &window, divide(g, sums, window_counts(g, &window, x)));
}

static Node *pool(Graph *g, Call *c)
{
    return pooled(g, c, blame_input(c, 0));
}

static Node *pool_grad(Graph *g, Call *c)
{
    Node *x = mark(g, blame_input(c, 1)), *y = pooled(g, c, x);
    return pull_back_to(g, y, blame_input(c, 0), x);
}

static Node *max_pool_with_argmax(Graph *g, Call *c)
{
    Window window;
    Node *x = enter_pool(g, c, &window, blame_input(c, 0)),
         *terms = pool_windows(g, &window, x, pool_skipped(x));
    Node *place = positions(
        g, attr_bool(c, "includeBatchInIndex") ? x->shape : shape_without(x->shape, AXIS(0)));
    Node *places = pool_windows(g, &window, broadcast(g, place, x->shape), INT32_MAX),
         *greatest = pool_maximum(g, terms);
    Node *first =
        reduce(g, FN_minimum,
               where(g, equal(g, terms, greatest), places, like(g, places, INT32_MAX)), AXIS(1));
    first = unless(g, equal(g, first, like(g, first, INT32_MAX)), first);
    output(c, window_leave(g, &window, pool_image(g, &window, x, greatest)));
    return window_leave(g, &window, pool_image(g, &window, x, first));
}

static Node *dilated(Graph *g, Call *c, Node *x, Node *filter)
{
    Window window;
    blame_input(c, 0);
    x = window_enter(g, c, &window, 2, x);
    const int *size = input_of_rank(c, 1, 3, 3)->shape.dim;
    require(c, size[2] == x->shape.dim[3], ERR_SHAPE_MISMATCH,
            "x has %d channels, but the filter expects %d", x->shape.dim[3], size[2]);
    window.size[0] = size[0];
    window.size[1] = size[1];
    window_place(c, &window, &x->shape);
    Node *terms = add(g, pool_windows(g, &window, x, pool_skipped(x)), around(g, filter, 0, 2));
    return window_leave(g, &window, pool_image(g, &window, x, pool_maximum(g, terms)));
}

static Node *dilation(Graph *g, Call *c)
{
    return dilated(g, c, c->in[0], c->in[1]);
}

static Node *dilation_backprop(Graph *g, Call *c)
{
    Node *in[] = {mark(g, c->in[0]), mark(g, c->in[1])}, *y = dilated(g, c, in[0], in[1]);
    return pull_back_to(g, y, blame_input(c, 2), in[c->op->variant]);
}

#define POOL {"filterSize", ATTR_INTS}, STRIDES, PAD, ROUNDING
#define DY_INPUT                                                                                   \
    {"dy", FLOAT},                                                                                 \
    {                                                                                              \
        "input", FLOAT                                                                             \
    }
#define OUTPUT                                                                                     \
    {                                                                                              \
        "output", FLOAT | OPTIONAL                                                                 \
    }
#define X_FILTER                                                                                   \
    {"x", FLOAT},                                                                                  \
    {                                                                                              \
        "filter", FLOAT                                                                            \
    }

// clang-format off
const Op POOL_OPS[] = {
    {"MaxPool", "The greatest of each window, skipping NaN.", pool, {{"x", NUMBER}}, {POOL}, 2},
    {"MaxPool3D", "MaxPool over volumes.", pool, {{"x", NUMBER}}, {POOL, FORMAT_3D}, 3},
    {"MaxPoolWithArgmax", "MaxPool, and where in the flattened image each maximum first stands.", max_pool_with_argmax, {{"x", NUMBER}},
     {POOL, {"includeBatchInIndex", ATTR_BOOL, OR_FLAG(false)}}, 2},
    {"AvgPool", "The mean of each window, leaving out the padding.", pool, {{"x", FLOAT}}, {POOL}, 2 | AVERAGE},
    {"AvgPool3D", "AvgPool over volumes.", pool, {{"x", FLOAT}}, {POOL, FORMAT_3D}, 3 | AVERAGE},
    {"MaxPoolGrad", "The gradient of MaxPool.", pool_grad, {DY_INPUT, OUTPUT}, {POOL}, 2},
    {"MaxPool3DGrad", "The gradient of MaxPool3D.", pool_grad, {DY_INPUT, OUTPUT}, {POOL}, 3},
    {"AvgPoolGrad", "The gradient of AvgPool.", pool_grad, {DY_INPUT}, {POOL}, 2 | AVERAGE},
    {"AvgPool3DGrad", "The gradient of AvgPool3D.", pool_grad, {DY_INPUT}, {POOL}, 3 | AVERAGE},
    {"Dilation2D", "The greatest of each window plus a filter [height, width, channels].", dilation, {X_FILTER}, {STRIDES, PAD, DILATIONS}},
    {"Dilation2DBackpropInput", "The gradient of Dilation2D for x.", dilation_backprop, {X_FILTER, {"dy", FLOAT}}, {STRIDES, PAD, DILATIONS}, 0},
    {"Dilation2DBackpropFilter", "The gradient of Dilation2D for its filter.", dilation_backprop, {X_FILTER, {"dy", FLOAT}}, {STRIDES, PAD, DILATIONS}, 1},
    {0},
};
// clang-format on
