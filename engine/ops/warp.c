/* Ops that sample images at computed points. The points are part of the graph, so bilinear
 * sampling has gradients for boxes and transforms as well as for pixels. */
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"
#include "engine/ops/host.h"
#include "engine/ops/tensorflow.h"

#include <math.h>

/* Points are tensors [n, height, width, 1], or broadcast to that. */
typedef struct {
    Node *images;
    Node *image; /* which one each of the n results reads */
    Node *fill;  /* for pixels outside */
    bool as_in_tensorflow;
} Sampler;

static Node *between(Graph *g, Node *x, double least, double greatest)
{
    return logical_and(g, less_equal(g, like(g, x, least), x),
                       less_equal(g, x, like(g, x, greatest)));
}

static Node *is_inside(Graph *g, const Sampler *s, Node *y, Node *x)
{
    const int *size = s->images->shape.dim;
    return logical_and(g, between(g, y, 0, size[1] - 1), between(g, x, 0, size[2] - 1));
}

/* y and x are whole floats. */
static Node *pixel(Graph *g, const Sampler *s, Node *y, Node *x)
{
    const int *size = s->images->shape.dim;
    Node *row = add(g, scale(g, s->image, size[1]), cast(g, y, DT_INT32)),
         *inside = is_inside(g, s, y, x);
    Node *index = add(g, scale(g, row, size[2]), cast(g, x, DT_INT32));
    Node *pixels = squeeze(g, around(g, s->images, 0, 3), AXIS(0));
    return where(g, inside, take(g, pixels, squeeze(g, index, AXIS(3)), 0), s->fill);
}

static Node *nearest(Graph *g, const Sampler *s, Node *y, Node *x)
{
    if (s->as_in_tensorflow)
        return pixel(g, s, round_away(g, y), round_away(g, x));
    return pixel(g, s, apply(g, FN_floor, offset(g, y, 0.5)),
                 apply(g, FN_floor, offset(g, x, 0.5)));
}

static Node *blend(Graph *g, Node *a, Node *b, Node *weight)
{
    return add(g, a, mul(g, sub(g, b, a), weight));
}

/* For integer images TensorFlow truncates the result, so its last bit counts. */
static Node *weighted_sum(Graph *g, Node *a, Node *b, Node *weight)
{
    return add(g, unfused(g, mul(g, a, sub(g, like(g, weight, 1), weight))),
               unfused(g, mul(g, b, weight)));
}

/* With `to_edge`, a point on the last row or column does not reach past it. */
static Node *bilinear(Graph *g, const Sampler *s, Node *y, Node *x, bool to_edge)
{
    Node *point[] = {y, x}, *low[2], *high[2], *weight[2];
    for (int axis = 0; axis < 2; axis++) {
        low[axis] = apply(g, FN_floor, point[axis]);
        high[axis] = offset(g, low[axis], 1);
        if (to_edge)
            high[axis] =
                minimum(g, high[axis], like(g, high[axis], s->images->shape.dim[1 + axis] - 1));
        weight[axis] = sub(g, point[axis], low[axis]);
    }
    Node *(*mix)(Graph *, Node *, Node *, Node *) =
        s->as_in_tensorflow && !to_edge ? weighted_sum : blend;
    Node *top = mix(g, pixel(g, s, low[0], low[1]), pixel(g, s, low[0], high[1]), weight[1]);
    Node *bottom = mix(g, pixel(g, s, high[0], low[1]), pixel(g, s, high[0], high[1]), weight[1]);
    return mix(g, top, bottom, weight[0]);
}

/* 0, 1, 2 and so on along axis 1 or 2. */
static Node *ruler(Graph *g, const Sampler *s, int axis, int length)
{
    return cast(g, positions(g, axis == 1 ? SHAPE(1, length, 1, 1) : SHAPE(1, 1, length, 1)),
                s->images->dtype);
}

static Node *per_result(Graph *g, Node *values)
{
    return reshape(g, values, SHAPE(values->size, 1, 1, 1));
}

static Node *column(Graph *g, Node *table, int index)
{
    return per_result(g, slice_axis(g, table, 1, index, 1));
}

static Sampler sampler_of(Graph *g, Call *c, Node *fill_value)
{
    Node *images = input_of_rank(c, 0, 4, 4);
    return (Sampler){images, per_result(g, positions(g, SHAPE(images->shape.dim[0]))), fill_value,
                     c->op->variant & AS_IN_TENSORFLOW};
}

static Node *number_attr(Graph *g, Call *c, const char *name)
{
    return fill(g, c->in[0]->dtype, SCALAR, attr_value(c, name, c->in[0]->dtype));
}

static bool is_bilinear(Call *c, const char *name)
{
    return attr_choice(c, name, (const char *[]){"nearest", "bilinear", NULL});
}

/* A point for each of the steps between two fractions of `last`, the number of the last pixel. Each
 * half is measured from its own end, so that rounding never leaves the box. */
static Node *points_from_ends(Graph *g, Node *from, Node *to, Node *steps, int last)
{
    Node *half = like(g, steps, 0.5);
    Node *t = steps->size > 1 ? divide(g, steps, like(g, steps, steps->size - 1)) : half;
    Node *along = where(g, less(g, t, half), blend(g, from, to, t),
                        blend(g, to, from, sub(g, like(g, t, 1), t)));
    return scale(g, along, last);
}

/* a * b + c in float32, rounded once: what the product and the sum each lose is added back. */
static Node *fused_multiply_add(Graph *g, Node *a, Node *b, Node *c)
{
    Node *product = unfused(g, mul(g, a, b)), *total = add(g, product, c);
    Node *c_kept = sub(g, total, product);
    Node *lost = add(g, sub(g, product, sub(g, total, c_kept)), sub(g, c, c_kept));
    lost = add(g, lost, mul(g, product, apply2(g, FN_product_error, a, b)));
    return add(g, total, detach(g, only_if(g, apply(g, FN_is_finite, lost), lost)));
}

/* The same points as TensorFlow rounds them, which can put the last one outside the image. Its
 * builds differ in whether they round the first product; this is the kind that does not. */
static Node *points_from_start(Graph *g, Node *from, Node *to, Node *steps, int last)
{
    if (steps->size == 1)
        return unfused(g, scale(g, add(g, from, to), 0.5 * last));
    Node *stride = divide(g, scale(g, sub(g, to, from), last), like(g, from, steps->size - 1));
    return fused_multiply_add(g, from, like(g, from, last), unfused(g, mul(g, steps, stride)));
}

static Node *crop_and_resize(Graph *g, Call *c)
{
    Sampler s = sampler_of(g, c, number_attr(g, c, "extrapolationValue"));
    Node *boxes = input_of_rank(c, 1, 2, 2), *point[2];
    int count = input_of_rank(c, 2, 1, 1)->size;
    require(c, shape_equal(&boxes->shape, &SHAPE(count, 4)), ERR_SHAPE_MISMATCH,
            "boxes must have shape [%d, 4] to match boxInd, not %s", count,
            shape_text(c->scope, &boxes->shape));
    s.image = per_result(g, checked_indices(g, c, 2, c->in[2], s.images->shape.dim[0]));
    const int *size = attr_ints_of(c, "cropSize", 2, 1).at;
    for (int axis = 0; axis < 2; axis++) {
        Node *from = column(g, boxes, axis), *to = column(g, boxes, 2 + axis);
        point[axis] = (s.as_in_tensorflow ? points_from_start : points_from_ends)(
            g, from, to, ruler(g, &s, 1 + axis, size[axis]), s.images->shape.dim[1 + axis] - 1);
    }
    Node *y = is_bilinear(c, "method") ? bilinear(g, &s, point[0], point[1], true)
                                       : nearest(g, &s, point[0], point[1]);
    return where(g, is_inside(g, &s, point[0], point[1]), y, s.fill);
}

enum { CONSTANT, NEAREST, REFLECT, WRAP };

static Node *truncated(Graph *g, Node *x, double divisor)
{
    return cast(g, cast(g, divide(g, x, like(g, x, divisor)), DT_INT32), x->dtype);
}

/* Brings a coordinate into the image as TensorFlow does, whose wrapping counts laps of length - 1.
 */
static Node *fold_inside(Graph *g, Node *x, int length, int mode)
{
    if (mode == REFLECT) {
        /* The remainder of the magnitude is exact, where that of a negative number is rounded. */
        Node *below = less(g, x, like(g, x, 0)), *period = like(g, x, 2.0 * length);
        Node *rest = apply2(g, FN_modulo, where(g, below, neg(g, x), x), period),
             *end = like(g, x, length);
        x = where(g, below, where(g, less(g, end, rest), sub(g, period, rest), offset(g, rest, -1)),
                  where(g, less(g, rest, end), rest, offset(g, sub(g, period, rest), -1)));
    } else if (mode == WRAP && length > 1) {
        Node *laps =
            sub(g, truncated(g, x, length - 1), cast(g, less(g, x, like(g, x, 0)), x->dtype));
        x = where(g, between(g, x, 0, length - 1), x, sub(g, x, scale(g, laps, length)));
    }
    return mode == CONSTANT ? x : clip(g, x, 0, length - 1);
}

static Node *transform(Graph *g, Call *c)
{
    Sampler s = sampler_of(g, c, number_attr(g, c, "fillValue"));
    const int *size = s.images->shape.dim;
    Node *t = input_of_rank(c, 1, 2, 2);
    require(c, t->shape.dim[1] == 8 && (t->shape.dim[0] == 1 || t->shape.dim[0] == size[0]),
            ERR_SHAPE_MISMATCH, "transforms must have shape [1, 8] or [%d, 8], not %s", size[0],
            shape_text(c->scope, &t->shape));
    const int *out = attr(c, "outputShape") ? attr_ints_of(c, "outputShape", 2, 0).at : size + 1;
    Node *row = ruler(g, &s, 1, out[0]), *across = ruler(g, &s, 2, out[1]), *terms[3];
    for (int i = 0; i < 3; i++) {
        Node *a = mul(g, column(g, t, 3 * i), across), *b = mul(g, column(g, t, 3 * i + 1), row);
        terms[i] = s.as_in_tensorflow ? add(g, unfused(g, a), unfused(g, b)) : add(g, a, b);
        terms[i] = i < 2 ? add(g, terms[i], column(g, t, 3 * i + 2)) : offset(g, terms[i], 1);
    }
    int mode = attr_choice(c, "fillMode",
                           (const char *[]){"constant", "nearest", "reflect", "wrap", NULL});
    Node *vanishes = is_zero(g, terms[2]),
         *depth = where(g, vanishes, like(g, terms[2], 1), terms[2]);
    Node *x = fold_inside(g, divide(g, terms[0], depth), size[2], mode),
         *y = fold_inside(g, divide(g, terms[1], depth), size[1], mode);
    return where(g, vanishes, s.fill,
                 is_bilinear(c, "interpolation") ? bilinear(g, &s, y, x, false)
                                                 : nearest(g, &s, y, x));
}

/* Element i of an attr that is a number or a list. Past the end of a list, `beyond`. */
static double number_at(Call *c, const char *name, int i, double beyond)
{
    const AttrValue *value = attr(c, name);
    if (value->kind != VALUE_NUMBERS)
        return (double)value->number;
    return i < value->count ? value->numbers[i] : beyond;
}

/* One value, or one for each channel, where an alpha channel left out is opaque. */
static Node *fill_colour(Graph *g, Call *c, int channels)
{
    if (attr(c, "fillValue")->kind != VALUE_NUMBERS)
        return number_attr(g, c, "fillValue");
    int given = attr(c, "fillValue")->count;
    require(c, channels <= 4 && given >= MIN(channels, 3), ERR_INVALID_ATTR,
            "fillValue has %d values for %d channels", given, channels);
    Tensor colour = tensor_reserve(c->scope, c->in[0]->dtype, SHAPE(channels));
    for (int i = 0; i < channels; i++)
        element_set(colour.dtype, colour.data, (size_t)i,
                    scalar_of(colour.dtype, number_at(c, "fillValue", i, 255)));
    return constant(g, &colour);
}

static Node *rotate(Graph *g, Call *c)
{
    const int *size = input_of_rank(c, 0, 4, 4)->shape.dim;
    Sampler s = sampler_of(g, c, fill_colour(g, c, size[3]));
    double angle = attr_number(c, "radians");
    double centre_x = size[2] * number_at(c, "center", 0, NAN),
           centre_y = size[1] * number_at(c, "center", 1, NAN);
    require(c, isfinite(centre_x + centre_y), ERR_INVALID_ATTR,
            "center must be one finite number, or x and y");
    Node *dy = offset(g, ruler(g, &s, 1, size[1]), -centre_y),
         *dx = offset(g, ruler(g, &s, 2, size[2]), -centre_x);
    Node *x = offset(g, sub(g, scale(g, dx, cos(angle)), scale(g, dy, sin(angle))), centre_x);
    Node *y = offset(g, add(g, scale(g, dx, sin(angle)), scale(g, dy, cos(angle))), centre_y);
    return nearest(g, &s, y, x);
}

// clang-format off
const Op WARP_OPS[] = {
    {"CropAndResize", "Samples each box [y1, x1, y2, x2], in fractions of its image, at cropSize points.", crop_and_resize,
     {{"image", FLOAT}, {"boxes", FLOAT}, {"boxInd", INDEX | SATURATES}},
     {{"cropSize", ATTR_INTS}, {"method", ATTR_STRING, OR_STRING("bilinear")}, {"extrapolationValue", ATTR_NUMBER, OR_NUMBER(0)}}},
    {"Transform", "Warps images by projective transforms of eight numbers, from result to source.", transform, {{"image", FLOAT}, {"transforms", FLOAT}},
     {{"interpolation", ATTR_STRING, OR_STRING("nearest")}, {"fillMode", ATTR_STRING, OR_STRING("constant")}, {"fillValue", ATTR_NUMBER, OR_NUMBER(0)}, {"outputShape", ATTR_INTS, MAY_BE_ABSENT}}},
    {"RotateWithOffset", "Turns images counterclockwise about a centre, taking the nearest pixel.", rotate, {{"image", FLOAT}},
     {{"radians", ATTR_NUMBER}, {"fillValue", ATTR_NUMBERS, OR_NUMBER(0)}, {"center", ATTR_NUMBERS, OR_NUMBER(0.5)}}},
    {0},
};
// clang-format on
