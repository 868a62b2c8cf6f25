/* ONNX ops that sample images at points which are data, and so have gradients by the points too. */
#include "engine/formats/onnx/call.h"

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

static Taps taps_at(Graph *g, const Sampling *s, Node *coordinate, int length)
{
    Node *x = offset(g, scale(g, coordinate, (length - s->corners) / 2.0), (length - 1) / 2.0);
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

/* The sum over the taps of this axis and all later ones. `pixels` is [batch, space, channels]. */
static Node *blend(Graph *g, Node *pixels, const int *lengths, const Taps *taps, int axes,
                   Node *place)
{
    if (axes == 0)
        return gather_rows(g, pixels, place);
    Node *total = NULL;
    for (int k = 0; k < taps->count; k++) {
        Node *inner = blend(g, pixels, lengths + 1, taps + 1, axes - 1,
                            add(g, scale(g, place, *lengths), taps->index[k]));
        Node *term = mul(g, inner, around(g, taps->weight[k], 1, 2));
        total = total ? add(g, total, term) : term;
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
    for (int axis = 0; axis < axes; axis++)
        taps[axis] =
            taps_at(g, &s, squeeze(g, slice_axis(g, points, 2, axes - 1 - axis, 1), AXIS(2)),
                    x->shape.dim[2 + axis]);
    Node *y = blend(g, around(g, move_axis(g, x, 1, last), 1, last), x->shape.dim + 2, taps, axes,
                    like(g, taps->index[0], 0));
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

// clang-format off
const OnnxOp ONNX_SAMPLE[] = {
    {"GridSample", grid_sample, "Ff", "align_corners mode padding_mode"},
    {"AffineGrid", affine_grid, "Fk", "align_corners"},
    {0},
};
// clang-format on
