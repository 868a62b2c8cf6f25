/* ONNX's convolutions and pools. Its images have their channels first, and ours last. */
#include "engine/formats/onnx/window.h"

#include "engine/graph/gradient.h"
#include "engine/ops/conv.h"
#include "engine/ops/pool.h"

#include <math.h>

enum { EXPLICIT, SAME_UPPER, SAME_LOWER, VALID };

typedef struct {
    Window window;
    int padding; /* one of the above */
    int after[MAX_SPATIAL];
} Geometry;

static Node *channels_last(Graph *g, OnnxCall *c, Node *x)
{
    require(c, x->shape.rank >= 3 && x->shape.rank <= MAX_SPATIAL + 2, ERR_SHAPE_MISMATCH,
            "images must have 3 to %d axes, not the shape %s", MAX_SPATIAL + 2,
            shape_text(c->scope, &x->shape));
    return move_axis(g, x, 1, x->shape.rank - 1);
}

static Node *channels_first(Graph *g, Node *y)
{
    return move_axis(g, y, y->shape.rank - 1, 1);
}

/* All but the size of the result. Without `sizes`, those of the window come from an attribute. */
static Geometry read_geometry(OnnxCall *c, int rank, const int *sizes)
{
    Geometry geometry = {{rank}, onnx_choice(c, "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID")};
    Window *w = &geometry.window;
    const Number *strides = onnx_list_of(c, NO_INPUT, "strides", rank, 1),
                 *dilations = onnx_list_of(c, NO_INPUT, "dilations", rank, 1),
                 *pads = onnx_list_of(c, NO_INPUT, "pads", 2 * rank, 0),
                 *kernel = onnx_list_of(c, NO_INPUT, "kernel_shape", rank, 0);
    for (int axis = 0; axis < rank; axis++) {
        w->size[axis] = onnx_size(c, sizes ? sizes[axis] : kernel[axis], 1);
        w->stride[axis] = onnx_size(c, strides[axis], 1);
        w->dilation[axis] = onnx_size(c, dilations[axis], 1);
        w->before[axis] = geometry.padding ? 0 : onnx_size(c, pads[axis], 0);
        geometry.after[axis] = geometry.padding ? 0 : onnx_size(c, pads[rank + axis], 0);
    }
    return geometry;
}

static Number reach_of(const Window *w, int axis)
{
    return (w->size[axis] - 1.0L) * w->dilation[axis] + 1;
}

static void share_padding(OnnxCall *c, Geometry *geometry, int axis, Number total, bool more_after)
{
    geometry->window.before[axis] =
        onnx_size(c, more_after ? floorl(total / 2) : ceill(total / 2), -MAX_ELEMENTS);
    geometry->after[axis] = (int)(total - geometry->window.before[axis]);
}

/* With ceil_mode a last window may pass the padding, but not start in it. */
static void slide_over(OnnxCall *c, Geometry *geometry, const int *lengths)
{
    Window *w = &geometry->window;
    for (int axis = 0; axis < w->rank; axis++) {
        Number length = lengths[axis], stride = w->stride[axis],
               reach = onnx_size(c, reach_of(w, axis), 1);
        if (geometry->padding == SAME_UPPER || geometry->padding == SAME_LOWER)
            share_padding(c, geometry, axis,
                          fmaxl((ceill(length / stride) - 1) * stride + reach - length, 0),
                          geometry->padding == SAME_UPPER);
        Number steps =
            (onnx_size(c, length + w->before[axis] + geometry->after[axis], 0) - reach) / stride;
        bool rounds_up =
            onnx_int(c, "ceil_mode", 0) && ceill(steps) * stride < length + w->before[axis];
        require(c, steps >= -1, ERR_SHAPE_MISMATCH,
                "a window that spans %.0Lf does not fit a size of %.0Lf", reach, length);
        w->out[axis] = (int)(rounds_up ? ceill(steps) : floorl(steps)) + 1;
    }
}

/* The filter is [out, in per group, window...], for images with so many channels. */
static Node *convolved(Graph *g, OnnxCall *c, const Window *w, Node *x, Node *filter)
{
    int groups = onnx_size(c, onnx_int(c, "group", 1), 1), channels = x->shape.dim[w->rank + 1];
    const int *size = filter->shape.dim;
    require(c, (int64_t)size[1] * groups == channels && size[0] % groups == 0, ERR_SHAPE_MISMATCH,
            "%d channels in %d groups do not fit a filter of shape %s", channels, groups,
            shape_text(c->scope, &filter->shape));
    filter = move_axis(g, move_axis(g, filter, 1, w->rank + 1), 0, w->rank + 1);
    return convolve_in(g, *w, (Channels){groups, size[1], size[0] / groups}, x, filter);
}

static Geometry filter_geometry(OnnxCall *c, const Node *x, const Node *filter)
{
    require(c, filter->shape.rank == x->shape.rank, ERR_SHAPE_MISMATCH,
            "the filter must have %d axes", x->shape.rank);
    return read_geometry(c, x->shape.rank - 2, filter->shape.dim + 2);
}

Window onnx_filter_window(OnnxCall *c, const Node *x, const Node *filter)
{
    Geometry geometry = filter_geometry(c, x, filter);
    slide_over(c, &geometry, x->shape.dim + 2);
    return geometry.window;
}

static Node *with_bias(Graph *g, OnnxCall *c, Node *y, Node *bias)
{
    return channels_first(
        g, bias ? add(g, y, onnx_reshape(c, bias, SHAPE(y->shape.dim[y->shape.rank - 1]))) : y);
}

Node *onnx_convolve(Graph *g, OnnxCall *c, Node *x, Node *filter, Node *bias)
{
    Node *images = channels_last(g, c, x);
    Window window = onnx_filter_window(c, x, filter);
    return with_bias(g, c, convolved(g, c, &window, images, filter), bias);
}

static Node *conv(Graph *g, OnnxCall *c)
{
    return onnx_convolve(g, c, c->x[0], c->x[1], c->x[2]);
}

/* The gradient of the convolution that would turn the result into x. */
static Node *conv_transpose(Graph *g, OnnxCall *c)
{
    Node *x = channels_last(g, c, c->x[0]), *filter = c->x[1];
    Geometry geometry = filter_geometry(c, x, filter);
    Window *w = &geometry.window;
    Numbers wanted = onnx_list(c, NO_INPUT, "output_shape");
    require(c, !wanted.at || wanted.count >= w->rank, ERR_SHAPE_MISMATCH,
            "output_shape is too short");
    const Number *extra = onnx_list_of(c, NO_INPUT, "output_padding", w->rank, 0);
    Shape shape = x->shape;
    shape.dim[w->rank + 1] =
        onnx_size(c, (Number)filter->shape.dim[1] * onnx_int(c, "group", 1), 0);
    for (int axis = 0; axis < w->rank; axis++) {
        Number length = w->out[axis] = x->shape.dim[1 + axis];
        Number full = onnx_size(c, (length - 1) * w->stride[axis] + reach_of(w, axis) + extra[axis],
                                0),
               size = full - w->before[axis] - geometry.after[axis];
        if (wanted.at || geometry.padding == SAME_UPPER || geometry.padding == SAME_LOWER) {
            size = wanted.at ? wanted.at[wanted.count - w->rank + axis] : length * w->stride[axis];
            share_padding(c, &geometry, axis, fmaxl(full - onnx_size(c, size, 0), 0),
                          geometry.padding == SAME_UPPER);
        }
        shape.dim[1 + axis] = onnx_size(c, size, 0);
    }
    Node *unknown = mark(g, fill(g, x->dtype, shape, 0));
    return with_bias(g, c, pull_back_to(g, convolved(g, c, w, unknown, filter), x, unknown),
                     c->x[2]);
}

static Geometry pool_geometry(OnnxCall *c, const Node *x)
{
    Geometry geometry = read_geometry(c, x->shape.rank - 2, NULL);
    slide_over(c, &geometry, x->shape.dim + 1);
    return geometry;
}

/* The place of each element in the flattened input, perhaps with its spatial axes reversed. */
static Node *places_of(Graph *g, OnnxCall *c)
{
    Shape shape = c->x[0]->shape, stored = shape;
    int order[MAX_AXES] = {0, 1};
    for (int axis = 2; axis < shape.rank; axis++) {
        order[axis] = onnx_int(c, "storage_order", 0) ? shape.rank + 1 - axis : axis;
        stored.dim[axis] = shape.dim[order[axis]];
    }
    return channels_last(g, c, transpose(g, positions(g, stored), order));
}

static Node *max_pool(Graph *g, OnnxCall *c)
{
    Node *x = channels_last(g, c, c->x[0]);
    Window w = pool_geometry(c, x).window;
    Node *terms = pool_windows(g, &w, x, pool_skipped(x)), *greatest = pool_maximum(g, terms);
    onnx_output(c, channels_first(g, pool_image(g, &w, x, greatest)));
    if (c->node->outputs < 2)
        return NULL;
    Node *places = pool_windows(g, &w, places_of(g, c), -1);
    Node *holds =
        logical_and(g, equal(g, terms, greatest), less_equal(g, like(g, places, 0), places));
    Node *chosen = equal(g, iota(g, terms->shape, 1), arg_extreme(g, FN_maximum, holds, 1));
    return cast(
        g, channels_first(g, pool_image(g, &w, x, sum(g, only_if(g, chosen, places), AXIS(1)))),
        DT_INT64);
}

static Node *window_sums(Graph *g, const Window *w, Node *x)
{
    return pool_image(g, w, x, sum(g, pool_windows(g, w, x, 0), AXIS(1)));
}

static Node *average_pool(Graph *g, OnnxCall *c)
{
    Node *x = channels_last(g, c, c->x[0]);
    Geometry geometry = pool_geometry(c, x);
    Window counting = geometry.window;
    Shape counted = x->shape;
    counted.dim[0] = counted.dim[counting.rank + 1] = 1;
    for (int axis = 0; axis < counting.rank && onnx_int(c, "count_include_pad", 0); axis++) {
        counted.dim[1 + axis] += counting.before[axis] + geometry.after[axis];
        counting.before[axis] = 0;
    }
    return channels_first(g, divide(g, window_sums(g, &geometry.window, x),
                                    window_sums(g, &counting, fill(g, x->dtype, counted, 1))));
}

static Node *raised(OnnxCall *c, Node *x, double exponent)
{
    return OP(c->l, "Pow", IN(x, like(c->l->g, x, exponent)), NO_ATTRS);
}

static Node *lp_pool(Graph *g, OnnxCall *c)
{
    Node *x = channels_last(g, c, c->x[0]);
    Window w = pool_geometry(c, x).window;
    int p = onnx_size(c, onnx_int(c, "p", 2), 1);
    return channels_first(
        g, raised(c, window_sums(g, &w, raised(c, apply(g, FN_abs, x), p)), 1.0 / p));
}

enum { AVERAGE, GREATEST, NORM };

static Node *global_pool(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 2, MAX_RANK);
    Axes space = AXIS(x->shape.rank) - AXIS(2);
    if (c->variant != NORM)
        return c->variant == AVERAGE ? mean(g, x, space) : reduce(g, FN_maximum, x, space);
    int p = onnx_size(c, onnx_int(c, "p", 2), 1);
    return raised(c, sum(g, raised(c, apply(g, FN_abs, x), p), space), 1.0 / p);
}

/* The indices count the elements of the shape that the pool would have come from. */
static Node *max_unpool(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 3, MAX_SPATIAL + 2);
    Geometry geometry = read_geometry(c, x->shape.rank - 2, NULL);
    const Window *w = &geometry.window;
    Shape shape = x->shape;
    for (int axis = 0; axis < w->rank; axis++)
        shape.dim[2 + axis] = onnx_size(c,
                                        (shape.dim[2 + axis] - 1.0L) * w->stride[axis] +
                                            w->size[axis] - w->before[axis] - geometry.after[axis],
                                        0);
    int size = onnx_size(c, shape_size(&shape), 0);
    Node *y = OP(c->l, "TensorScatterUpdate",
                 IN(fill(g, x->dtype, SHAPE(size), 0),
                    onnx_reshape(c, onnx_indices(c, c->x[1], size), SHAPE(x->size, 1)),
                    reshape(g, x, SHAPE(x->size))),
                 NO_ATTRS);
    Shape wanted =
        c->x[2] ? onnx_shape(c, (Numbers){onnx_list_of(c, 2, NULL, shape.rank, 0), shape.rank})
                : shape;
    IndexMap padding = map_aligned(wanted, shape);
    return view(g, reshape(g, y, shape), &padding);
}

/* The gradient of taking the windows of an image. */
static Node *col2im(Graph *g, OnnxCall *c)
{
    Node *columns = onnx_input(c, 0, 3, 3);
    Shape image = onnx_shape(c, onnx_list(c, 1, NULL)),
          block = onnx_shape(c, onnx_list(c, 2, NULL));
    require(c, image.rank == block.rank && image.rank >= 1 && image.rank <= MAX_SPATIAL,
            ERR_UNSUPPORTED_MODEL, "images must have 1 to %d spatial axes", MAX_SPATIAL);
    Geometry geometry = read_geometry(c, image.rank, block.dim);
    slide_over(c, &geometry, image.dim);
    const int *size = columns->shape.dim;
    int area = onnx_size(c, shape_size(&block), 1), channels = size[1] / area;
    image = shape_inserting(g, shape_inserting(g, image, image.rank, channels), 0, size[0]);
    Node *unknown = mark(g, fill(g, columns->dtype, image, 0)),
         *windows = pool_windows(g, &geometry.window, unknown, 0);
    columns = transpose(g, onnx_reshape(c, columns, SHAPE(size[0], channels, area, size[2])),
                        (int[]){0, 3, 2, 1});
    return channels_first(
        g, pull_back_to(g, windows, onnx_reshape(c, columns, windows->shape), unknown));
}

// clang-format off
const OnnxOp ONNX_WINDOW[] = {
    {"Conv", conv, "FF?F", WINDOW_ATTRIBUTES " group"},
    {"ConvTranspose", conv_transpose, "FF?F", WINDOW_ATTRIBUTES " group output_padding output_shape"},
    {"MaxPool", max_pool, "N", WINDOW_ATTRIBUTES " ceil_mode storage_order"},
    {"AveragePool", average_pool, "F", WINDOW_ATTRIBUTES " ceil_mode count_include_pad"},
    {"LpPool", lp_pool, "F", WINDOW_ATTRIBUTES " ceil_mode p"},
    {"GlobalAveragePool", global_pool, "F", .variant = AVERAGE},
    {"GlobalMaxPool", global_pool, "F", .variant = GREATEST},
    {"GlobalLpPool", global_pool, "F", "p", NORM},
    {"MaxUnpool", max_unpool, "Fi?k", "kernel_shape pads strides"},
    {"Col2Im", col2im, "Fkk", "dilations pads strides"},
    {0},
};
// clang-format on
