/* ONNX ops that sample images at points which are data, and so have gradients by the points too. */
#include "engine/formats/onnx/window.h"

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };
enum { MOST_AXES = 3, MOST_TAPS = 4 };

typedef struct {
    int mode, padding;
    bool corners; /* -1 and 1 are the centres of the outer pixels, not their edges */
} Sampling;

/* Along one axis, for each point. */
typedef struct {
    Node *index[MOST_TAPS], *weight[MOST_TAPS];
    int count;
} Taps;

static Node *brought_inside(Graph *g, const Sampling *s, Node *x, int length)
{
    double low = s->corners ? 0 : -0.5, span = length - s->corners;
    if (s->padding == REFLECTION && span > 0) {
        x = apply2(g, FN_modulo, offset(g, x, -low), like(g, x, 2 * span));
        x = offset(g, minimum(g, x, sub(g, like(g, x, 2 * span), x)), low);
    }
    return clip(g, x, 0, length - 1);
}

/* The cubic kernel at a distance t, which is at most 1 if `near`, and else from 1 to 2. */
static Node *cubic_weight(Graph *g, Node *t, bool near)
{
    const double a = -0.75;
    if (near)
        return offset(g, mul(g, mul(g, offset(g, scale(g, t, a + 2), -(a + 3)), t), t), 1);
    return scale(g, offset(g, mul(g, offset(g, mul(g, offset(g, t, -5), t), 8), t), -4), a);
}

/* x counts pixels from the centre of the first. */
static Taps taps_at(Graph *g, const Sampling *s, Node *x, int length)
{
    x = s->padding != ZEROS && s->mode != CUBIC ? brought_inside(g, s, x, length) : x;
    Node *base = apply(g, s->mode == NEAREST ? FN_round : FN_floor, x), *fraction = sub(g, x, base);
    Taps taps = {.count = s->mode == NEAREST ? 1 : s->mode == LINEAR ? 2 : 4};
    for (int k = 0; k < taps.count; k++) {
        int step = k - (s->mode == CUBIC);
        Node *place = offset(g, base, step), *inside = brought_inside(g, s, place, length);
        Node *distance = step > 0 ? sub(g, like(g, x, step), fraction) : offset(g, fraction, -step);
        Node *weight = s->mode == NEAREST  ? like(g, x, 1)
                       : s->mode == LINEAR ? sub(g, like(g, x, 1), distance)
                                           : cubic_weight(g, distance, step == 0 || step == 1);
        taps.index[k] = cast(g, inside, DT_INT32);
        taps.weight[k] = s->padding == ZEROS ? only_if(g, equal(g, place, inside), weight) : weight;
    }
    return taps;
}

/* Folds the weighted taps of this axis and all later ones. `pixels` is [batch, space, channels]. */
static Node *blend(Graph *g, Function fold, Node *pixels, const int *lengths, const Taps *taps,
                   int axes, Node *place)
{
    if (axes == 0)
        return gather_rows(g, pixels, place);
    Node *total = NULL;
    for (int k = 0; k < taps->count; k++) {
        Node *inner = blend(g, fold, pixels, lengths + 1, taps + 1, axes - 1,
                            add(g, scale(g, place, *lengths), taps->index[k]));
        Node *term = mul(g, inner, around(g, taps->weight[k], 1, 2));
        total = total ? apply2(g, fold, total, term) : term;
    }
    return total;
}

static Node *grid_sample(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 3, MOST_AXES + 2),
         *grid = cast(g, onnx_input(c, 1, x->shape.rank, x->shape.rank), x->dtype);
    int last = x->shape.rank - 1, axes = last - 1;
    require(c, grid->shape.dim[last] == axes && grid->shape.dim[0] == x->shape.dim[0],
            ERR_SHAPE_MISMATCH, "the grid's shape %s does not fit the images'",
            shape_text(c->scope, &grid->shape));
    Sampling s = {
        onnx_choice(c, "mode", c->opset < 20 ? "bilinear nearest bicubic" : "linear nearest cubic"),
        onnx_choice(c, "padding_mode", "zeros border reflection"), onnx_int(c, "align_corners", 0)};
    Node *points = around(g, grid, 1, last);
    Taps taps[MOST_AXES] = {0};
    for (int axis = 0; axis < axes; axis++) {
        int length = x->shape.dim[2 + axis];
        Node *at = squeeze(g, slice_axis(g, points, 2, axes - 1 - axis, 1), AXIS(2));
        at = offset(g, scale(g, at, (length - s.corners) / 2.0), (length - 1) / 2.0);
        taps[axis] = taps_at(g, &s, at, length);
    }
    Node *y = blend(g, FN_add, around(g, move_axis(g, x, 1, last), 1, last), x->shape.dim + 2, taps,
                    axes, like(g, taps->index[0], 0));
    Shape shape = grid->shape;
    shape.dim[last] = x->shape.dim[1];
    return move_axis(g, reshape(g, y, shape), last, 1);
}

static Node *affine_grid(Graph *g, OnnxCall *c)
{
    Node *theta = onnx_input(c, 0, 3, 3);
    Shape space = shape_without(onnx_shape(c, onnx_list(c, 1, NULL)), AXIS(0) | AXIS(1));
    int axes = space.rank, corners = onnx_int(c, "align_corners", 0) != 0;
    Node *columns[MAX_RANK + 1];
    for (int axis = 0; axis <= axes; axis++) {
        int length = axis < axes ? space.dim[axes - 1 - axis] : 0;
        Node *column = axis == axes
                           ? fill(g, theta->dtype, space, 1)
                           : offset(g,
                                    scale(g, cast(g, iota(g, space, axes - 1 - axis), theta->dtype),
                                          2.0 / MAX(length - corners, 1)),
                                    corners ? -1 : 1.0 / length - 1);
        columns[axis] = reshape(g, column, SHAPE(column->size, 1));
    }
    Node *y = OP(c->l, "MatMul", IN(concat(g, columns, axes + 1, 1), theta),
                 WITH({"transposeB", a_flag(true)}));
    return onnx_reshape(
        c, y, shape_inserting(g, shape_inserting(g, space, axes, axes), 0, theta->shape.dim[0]));
}

/* The samples of regions along one axis of the image. */
typedef struct {
    Node *start, *bin, *count; /* for each region: the size of its bins, and the samples in one */
    int bins, most;            /* the greatest count */
} Side;

static Side side_of(Graph *g, OnnxCall *c, Node *regions, int axis)
{
    bool centred =
        onnx_attribute(c->node, "coordinate_transformation_mode")
            ? !onnx_choice(c, "coordinate_transformation_mode", "half_pixel output_half_pixel")
            : c->opset >= 16;
    Node *corners =
        offset(g, scale(g, regions, onnx_float(c, "spatial_scale", 1)), centred ? -0.5 : 0);
    corners = reshape(g, corners, SHAPE(regions->shape.dim[0], 4, 1, 1, 1));
    Side side = {slice_axis(g, corners, 1, 1 - axis, 1),
                 .bins = onnx_size(c, onnx_int(c, axis ? "output_width" : "output_height", 1), 1),
                 .most = onnx_size(c, MAX(onnx_int(c, "sampling_ratio", 0), 0), 0)};
    Node *size = sub(g, slice_axis(g, corners, 1, 3 - axis, 1), side.start);
    size = centred ? size : maximum(g, size, like(g, size, 1));
    side.bin = divide(g, size, like(g, size, side.bins));
    side.count = side.most ? like(g, size, side.most) : apply(g, FN_ceil, side.bin);
    return side;
}

/* Without a sampling_ratio the largest region decides the shapes, which takes a stage. */
static bool count_samples(Graph *g, OnnxCall *c, Side sides[2])
{
    if (sides[0].most)
        return true;
    Node *counts = concat(g, (Node *[]){sides[0].count, sides[1].count}, 2, 1);
    const Word *most =
        known_value(g, c->l->host, reduce(g, FN_maximum, cast(g, counts, DT_INT32), AXIS(0)));
    for (int axis = 0; most && axis < 2; axis++)
        sides[axis].most = onnx_size(c, MAX(most[axis].i, 1), 1);
    return most;
}

/* The samples are laid out as [regions, rows of bins, columns of bins, rows, columns]. Each region
 * has as many as the largest, and leaves out those past its own count. */
static Node *roi_align(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 4, 4), *regions = onnx_input(c, 1, 2, 2);
    int count = regions->shape.dim[0], channels = x->shape.dim[1];
    require(c, regions->shape.dim[1] == 4, ERR_SHAPE_MISMATCH, "a region must have 4 coordinates");
    Side sides[] = {side_of(g, c, regions, 0), side_of(g, c, regions, 1)};
    if (!count_samples(g, c, sides))
        return NULL;
    Shape grid = SHAPE(count, sides[0].bins, sides[1].bins, sides[0].most, sides[1].most);
    Node *used = fill(g, DT_BOOL, grid, 1), *samples = fill(g, x->dtype, SCALAR, 1);
    Shape row = SHAPE(1, used->size);
    Taps taps[2];
    for (int axis = 0; axis < 2; axis++) {
        const Side *side = &sides[axis];
        int length = onnx_size(c, x->shape.dim[2 + axis], 1);
        Node *bin = cast(g, iota(g, grid, 1 + axis), x->dtype),
             *sample = cast(g, iota(g, grid, 3 + axis), x->dtype),
             *parts = maximum(g, side->count, like(g, side->count, 1));
        Node *at = add(g, add(g, side->start, mul(g, bin, side->bin)),
                       divide(g, mul(g, offset(g, sample, 0.5), side->bin), parts));
        at = reshape(g, at, row);
        Node *outside =
            logical_or(g, less(g, at, like(g, at, -1)), less(g, like(g, at, length), at));
        taps[axis] = taps_at(g, &(Sampling){LINEAR, BORDER}, at, length);
        for (int k = 0; k < taps[axis].count; k++)
            taps[axis].weight[k] = unless(g, outside, taps[axis].weight[k]);
        used = logical_and(g, used, less(g, sample, side->count));
        samples = mul(g, samples, parts);
    }
    Node *images =
        onnx_reshape(c, onnx_indices(c, c->x[2], x->shape.dim[0]), SHAPE(count, 1, 1, 1, 1));
    Function fold = onnx_choice(c, "mode", "avg max") ? FN_maximum : FN_add;
    Node *y = blend(g, fold, around(g, move_axis(g, x, 1, 3), 0, 3), x->shape.dim + 2, taps, 2,
                    reshape(g, broadcast(g, images, grid), row));
    used = around(g, used, 3, 5);
    y = reshape(g, y, SHAPE(used->shape.dim[0], used->shape.dim[1], channels));
    /* A bin without samples is 0. For the greatest, the first sample stands in for unused ones. */
    Node *first = only_if(g, slice_axis(g, used, 1, 0, 1), slice_axis(g, y, 1, 0, 1));
    y = reduce(g, fold, where(g, used, y, fold == FN_add ? like(g, y, 0) : first), AXIS(1));
    y = move_axis(g, reshape(g, y, SHAPE(count, grid.dim[1], grid.dim[2], channels)), 3, 1);
    return fold == FN_add ? divide(g, y, reshape(g, samples, SHAPE(count, 1, 1, 1))) : y;
}

/* Along one axis, where each tap of each window lies without its offset: [taps, windows]. */
static Node *regular_places(Graph *g, const Window *w, Shape kernel, Shape out, int axis)
{
    Node *tap = scale(g, iota(g, kernel, axis), w->dilation[axis]),
         *window = offset(g, scale(g, iota(g, out, axis), w->stride[axis]), -w->before[axis]);
    return add(g, reshape(g, tap, SHAPE(tap->size, 1)), reshape(g, window, SHAPE(window->size)));
}

/* The windows of x, moved by the offsets and masked: [batch * offset groups, taps * windows,
 * channels of a group]. */
static Node *deformed_windows(Graph *g, OnnxCall *c, const Window *w, Shape kernel, Shape out)
{
    Node *x = c->x[0];
    int groups = onnx_size(c, onnx_int(c, "offset_group", 1), 1), batch = x->shape.dim[0],
        taps = (int)shape_size(&kernel), windows = onnx_size(c, shape_size(&out), 0),
        rows = onnx_size(c, (Number)batch * groups, 0),
        points = onnx_size(c, (Number)taps * windows, 0);
    Shape wanted = shape_inserting(
        g, shape_inserting(g, out, 0, onnx_size(c, (Number)groups * taps * w->rank, 0)), 0, batch);
    require(c, shape_equal(&c->x[2]->shape, &wanted), ERR_SHAPE_MISMATCH,
            "the offsets must have shape %s, not %s", shape_text(c->scope, &wanted),
            shape_text(c->scope, &c->x[2]->shape));
    Node *offsets = reshape(g, c->x[2], SHAPE(rows, taps, w->rank, windows));
    Taps along[MOST_AXES] = {0};
    for (int axis = 0; axis < w->rank; axis++) {
        Node *at = add(g, squeeze(g, slice_axis(g, offsets, 2, axis, 1), AXIS(2)),
                       cast(g, regular_places(g, w, kernel, out, axis), x->dtype));
        along[axis] = taps_at(g, &(Sampling){LINEAR, ZEROS}, reshape(g, at, SHAPE(rows, points)),
                              x->shape.dim[2 + axis]);
    }
    Node *pixels =
        onnx_reshape(c, x, SHAPE(rows, x->shape.dim[1] / groups, around(g, x, 1, 2)->shape.dim[2]));
    Node *y = blend(g, FN_add, move_axis(g, pixels, 1, 2), x->shape.dim + 2, along, w->rank,
                    fill(g, DT_INT32, SHAPE(rows, points), 0));
    return c->x[4] ? mul(g, y, onnx_reshape(c, c->x[4], SHAPE(rows, points, 1))) : y;
}

static Node *deform_conv(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 3, MOST_AXES + 2), *filter = c->x[1];
    Window w = onnx_filter_window(c, x, filter);
    const int *size = filter->shape.dim;
    int groups = onnx_size(c, onnx_int(c, "group", 1), 1), batch = x->shape.dim[0];
    require(c,
            filter->size && (int64_t)size[1] * groups == x->shape.dim[1] && size[0] % groups == 0,
            ERR_SHAPE_MISMATCH, "%d channels in %d groups do not fit a filter of shape %s",
            x->shape.dim[1], groups, shape_text(c->scope, &filter->shape));
    Shape out = {w.rank};
    memcpy(out.dim, w.out, (size_t)w.rank * sizeof *w.out);
    Node *columns = move_axis(
        g, deformed_windows(g, c, &w, shape_without(filter->shape, AXIS(0) | AXIS(1)), out), 2, 1);
    int terms = filter->size / size[0];
    Node *y = onnx_product(c, reshape(g, filter, SHAPE(groups, size[0] / groups, terms)),
                           reshape(g, columns, SHAPE(batch, groups, terms, (int)shape_size(&out))));
    y = reshape(g, y, shape_inserting(g, shape_inserting(g, out, 0, size[0]), 0, batch));
    return c->x[3] ? add(g, y,
                         onnx_along(c, onnx_reshape(c, c->x[3], SHAPE(size[0])), 1, y->shape.rank))
                   : y;
}

// clang-format off
const OnnxOp ONNX_SAMPLE[] = {
    {"GridSample", grid_sample, "Ff", "align_corners mode padding_mode"},
    {"AffineGrid", affine_grid, "Fk", "align_corners"},
    {"RoiAlign", roi_align, "FFi", "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
    {"DeformConv", deform_conv, "FFF?FF", "dilations group kernel_shape offset_group pads strides"},
    {0},
};
// clang-format on
