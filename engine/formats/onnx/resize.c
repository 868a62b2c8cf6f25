/* ONNX's Resize, one axis after the other. Each result is a weighted sum of a few taps, whose
 * places and weights depend only on the sizes, and are worked out here. */
#include "engine/formats/onnx/call.h"

#include <math.h>

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, FOR_NEAREST, CROP };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { MOST_TAPS = 1 << 24 }; /* along one axis */

typedef struct {
    int length, size; /* before and after */
    double extent;    /* the size before it was rounded */
    double from, to;  /* the part to crop, in fractions */
} Stretch;

typedef struct {
    int mode, coordinates, rounding;
    bool antialias, excludes_outside;
    double cubic;
} Method;

/* Multiplying first keeps whole positions exact. */
static double source_of(const Method *m, const Stretch *s, int i)
{
    double centre = (i + 0.5) * s->length / s->extent, last = s->length - 1;
    switch (m->coordinates) {
    case SYMMETRIC:
        return s->length / 2.0 * (1 - s->size / s->extent) + centre - 0.5;
    case PYTORCH:
        return s->size > 1 ? centre - 0.5 : 0;
    case ALIGN_CORNERS:
        return s->extent > 1 ? i * last / (s->extent - 1) : 0;
    case ASYMMETRIC:
        return (double)i * s->length / s->extent;
    case FOR_NEAREST:
        return centre;
    case CROP:
        return s->from * last +
               (s->to - s->from) * last * (s->extent > 1 ? i / (s->extent - 1) : 0.5);
    default:
        return centre - 0.5;
    }
}

static double nearest_to(const Method *m, double x)
{
    double choices[] = {[PREFER_FLOOR] = ceil(x - 0.5),
                        [PREFER_CEIL] = floor(x + 0.5),
                        [FLOOR] = floor(x),
                        [CEIL] = ceil(x)};
    return choices[m->rounding];
}

static double weight_at(const Method *m, double distance)
{
    double t = fabs(distance), a = m->cubic;
    if (m->mode != CUBIC)
        return m->mode == NEAREST ? 1 : fmax(1 - t, 0);
    return t <= 1  ? ((a + 2) * t - (a + 3)) * t * t + 1
           : t < 2 ? a * (((t - 5) * t + 8) * t - 4)
                   : 0;
}

static Node *resize_axis(Graph *g, OnnxCall *c, Node *x, int axis, const Method *m,
                         const Stretch *s)
{
    double narrowing = m->antialias ? fmin(s->extent / s->length, 1) : 1;
    int reach = onnx_size(c, ceil(m->mode / narrowing), 0), taps = MAX(2 * reach, 1),
        rank = x->shape.rank;
    require(c, (int64_t)taps * s->size <= MOST_TAPS, ERR_LIMIT_EXCEEDED,
            "the result would pass the limit of %d taps along an axis", MOST_TAPS);
    Shape shape = SHAPE(taps, s->size);
    Tensor places = tensor_reserve(c->scope, DT_INT32, shape),
           weights = tensor_reserve(c->scope, DT_FLOAT64, shape),
           outside = tensor_reserve(c->scope, DT_BOOL, SHAPE(s->size));
    double *weight = (double *)weights.data;
    for (int i = 0; i < s->size; i++) {
        double source = source_of(m, s, i),
               first = m->mode == NEAREST ? nearest_to(m, source) : floor(source) + 1 - reach,
               total = 0;
        outside.data[i].i = !(source >= 0 && source <= s->length - 1);
        for (int k = 0; k < taps; k++) {
            double place = fmin(fmax(first + k, 0), s->length - 1);
            places.data[k * s->size + i].i = (int)place;
            total += weight[k * s->size + i] = m->excludes_outside && place != first + k
                                                   ? 0
                                                   : weight_at(m, (first + k - source) * narrowing);
        }
        for (int k = 0; k < taps; k++)
            weight[k * s->size + i] =
                total != 0 && isfinite(total) ? weight[k * s->size + i] / total : 0;
    }
    Node *y = take(g, x, constant(g, &places), axis);
    if (m->mode != NEAREST) {
        while (weights.shape.rank < rank + 1 - axis)
            shape_push(g, &weights.shape, 1);
        weights = tensor_convert(c->scope, &weights, x->dtype);
        y = sum(g, mul(g, y, constant(g, &weights)), AXIS(axis));
    }
    y = squeeze(g, y, AXIS(axis));
    if (m->coordinates != CROP)
        return y;
    Node *beyond =
        cast(g, fill(g, DT_FLOAT32, SCALAR, onnx_float(c, "extrapolation_value", 0)), x->dtype);
    return where(g, onnx_along(c, constant(g, &outside), axis, rank), beyond, y);
}

/* Upsample, and Resize before opset 11, have only the mode. */
static Method method_of(OnnxCall *c, bool old)
{
    Method m = {onnx_choice(c, "mode", "nearest linear cubic"),
                ASYMMETRIC,
                FLOOR,
                onnx_int(c, "antialias", 0),
                onnx_int(c, "exclude_outside", 0),
                onnx_float(c, "cubic_coeff_a", -0.75)};
    if (!old) {
        m.coordinates =
            onnx_choice(c, "coordinate_transformation_mode",
                        "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                        "asymmetric tf_half_pixel_for_nn tf_crop_and_resize");
        m.rounding =
            onnx_choice(c, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil");
    }
    return m;
}

/* With a policy, the sizes are a box that the result fits into or covers. */
static void fit_sizes(OnnxCall *c, Stretch *stretches, const Number *sizes, int count)
{
    enum { STRETCH, NOT_LARGER };
    int policy = onnx_choice(c, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    double factor = NAN;
    for (int i = 0; i < count; i++)
        factor =
            (policy == NOT_LARGER ? fmin : fmax)(factor, (double)sizes[i] / stretches[i].length);
    for (Stretch *s = stretches; s < stretches + count; s++) {
        s->extent = policy == STRETCH ? (double)sizes[s - stretches] : factor * s->length;
        s->size = onnx_size(c, floor(s->extent + 0.5), 0);
    }
}

static Node *resize(Graph *g, OnnxCall *c)
{
    enum { ROI = 1, SCALES, SIZES };
    bool old = c->variant || c->opset < 11, by_sizes = c->x[SIZES] && c->x[SIZES]->size;
    Method m = method_of(c, old);
    Node *x = c->x[0];
    require(c, m.mode == NEAREST || dtype_is_float(x->dtype), ERR_UNSUPPORTED_MODEL,
            "only floats can be interpolated");
    Shape axes = onnx_axis_list(c, onnx_list(c, NO_INPUT, "axes"), x->shape.rank);
    const Number *given = onnx_list_of(c,
                                       by_sizes ? SIZES
                                       : old    ? 1
                                                : SCALES,
                                       "scales", axes.rank, NAN),
                 *box =
                     m.coordinates == CROP ? onnx_list_of(c, ROI, NULL, 2 * axes.rank, NAN) : NULL;
    Stretch stretches[MAX_AXES] = {0};
    for (int i = 0; i < axes.rank; i++) {
        Stretch *s = &stretches[i];
        *s = (Stretch){x->shape.dim[axes.dim[i]], .from = box ? (double)box[i] : 0,
                       .to = box ? (double)box[axes.rank + i] : 1};
        s->extent = by_sizes ? 0 : (float)(given[i] * s->length);
        s->size = onnx_size(c, floor(s->extent), 0);
    }
    if (by_sizes)
        fit_sizes(c, stretches, given, axes.rank);
    for (int i = axes.rank - 1; i >= 0; i--) {
        const Stretch *s = &stretches[i];
        require(c, s->length || !s->size, ERR_SHAPE_MISMATCH, "an empty axis cannot be resized");
        if (s->size == 0)
            x = slice_axis(g, x, axes.dim[i], 0, 0);
        else if (s->extent != s->length || s->from != 0 || s->to != 1)
            x = resize_axis(g, c, x, axes.dim[i], &m, s);
    }
    return x;
}

// clang-format off
const OnnxOp ONNX_RESIZE[] = {
    {"Resize", resize, "N?kkk", "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", resize, "N?k", "mode scales", true},
    {0},
};
// clang-format on
