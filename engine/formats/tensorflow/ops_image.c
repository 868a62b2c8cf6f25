/* Ops that resample images or pick boxes. Source positions are worked out in float32, a step at a
 * time as TensorFlow does, because its rounding decides which pixel is nearest. */
#include "engine/formats/tensorflow/graph_row.h"
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"
#include "engine/ops/tensorflow.h"

/* The variant is the number of pixels that each result reads along an axis. */
enum { NEAREST = 1, BILINEAR = 2, BICUBIC = 4 };
enum { LONGEST_SIDE = 1 << 20 };

typedef struct {
    int length; /* of the source */
    float scale;
    bool corners, centres;
} Sampling;

typedef struct {
    int index[BICUBIC];
    float weight[BICUBIC];
} Taps;

/* Measured from the edge of the image, or from the centre of its first pixel without `centres`. */
static float scaled(const Sampling *s, int i)
{
    return ((float)i + (s->centres ? 0.5F : 0)) * s->scale;
}

/* Of the cubic convolution kernel with the parameter a, at a distance of at most 2. */
static float cubic_weight(double a, double x)
{
    return (float)(x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1
                          : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a);
}

/* TensorFlow rounds the position to a 1024th. With `centres` it leaves out the pixels beyond the
 * edge, and otherwise it repeats the edge. */
static Taps cubic_taps(const Sampling *s, int before, float fraction)
{
    Taps taps;
    double place = rint(fraction * 1024.0) / 1024;
    float total = 0;
    for (int k = 0; k < BICUBIC; k++) {
        int index = taps.index[k] = before - 1 + k;
        bool dropped = s->centres && (index < 0 || index >= s->length);
        taps.weight[k] = dropped ? 0 : cubic_weight(s->centres ? -0.5 : -0.75, fabs(k - 1 - place));
        total += taps.weight[k];
    }
    for (int k = 0; k < BICUBIC && s->centres && total != 0; k++)
        taps.weight[k] /= total;
    return taps;
}

/* The indices may lie beyond the edge. */
static Taps taps_at(const Sampling *s, int method, int i)
{
    float position = scaled(s, i);
    if (method == NEAREST)
        return (Taps){{(int)(s->corners ? roundf(position) : floorf(position))}};
    position -= s->centres ? 0.5F : 0;
    float before = floorf(position), fraction = position - before;
    return method == BICUBIC ? cubic_taps(s, (int)before, fraction)
                             : (Taps){{(int)before, (int)ceilf(position)}, {0, fraction}};
}

static Node *resize_axis(Graph *g, Call *c, Node *x, int axis, int size)
{
    int method = c->op->variant, length = x->shape.dim[axis];
    bool corners = attr_bool(c, "alignCorners"), centres = attr_bool(c, "halfPixelCenters");
    require(c, !(corners && centres), ERR_INVALID_ATTR,
            "align_corners and half_pixel_centers exclude each other");
    require(c, length > 0, ERR_SHAPE_MISMATCH, "an empty image cannot be resized");
    require(c, size <= LONGEST_SIDE, ERR_LIMIT_EXCEEDED,
            "a side of an image may have at most %d pixels", LONGEST_SIDE);
    if (size == length)
        return x;
    int ends = corners && size > 1;
    Sampling sampling = {length, (float)(length - ends) / (float)(size - ends), corners, centres};
    Tensor indices[BICUBIC], weights[BICUBIC];
    for (int k = 0; k < method; k++) {
        indices[k] = tensor_reserve(c->scope, DT_INT32, SHAPE(size));
        weights[k] =
            tensor_reserve(c->scope, DT_FLOAT32, axis == 1 ? SHAPE(size, 1, 1) : SHAPE(size, 1));
    }
    for (int i = 0; i < size; i++) {
        Taps taps = taps_at(&sampling, method, i);
        for (int k = 0; k < method; k++) {
            indices[k].data[i].i = MAX(0, MIN(taps.index[k], length - 1));
            weights[k].data[i].f = taps.weight[k];
        }
    }
    /* The weights add up to 1, so each further pixel counts by its difference from the first. */
    Node *first = take(g, x, constant(g, &indices[0]), axis), *y = first;
    for (int k = 1; k < method; k++) {
        Node *change = sub(g, take(g, x, constant(g, &indices[k]), axis), first);
        y = add(g, y, mul(g, change, constant(g, &weights[k])));
    }
    return y;
}

/* Only the nearest pixel keeps its dtype. */
static Node *resize(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 4, 4);
    const int *size = attr_ints_of(c, "size", 2, 1).at;
    x = c->op->variant == NEAREST ? x : cast(g, x, DT_FLOAT32);
    return resize_axis(g, c, resize_axis(g, c, x, 2, size[1]), 1, size[0]);
}

/* Whatever the dtype of the images, it computes in float32. */
static Node *crop_and_resize(Graph *g, Lowering *l)
{
    ValueList operands = row_operands(l);
    for (int i = 0; i < MIN(operands.count, 2); i++)
        operands.at[i].real = cast(g, operands.at[i].real, DT_FLOAT32);
    return first_of(row_apply(l, operands, NO_ATTRS));
}

static AttrValue as_pixel(Lowering *l, AttrValue value)
{
    value.number =
        dtype_is_float(lowering_input(l, 0)->dtype) ? value.number : truncl(value.number);
    return value;
}

/* The result has the dtype of the images. */
static Node *transform(Graph *g, Lowering *l)
{
    Node *y = first_of(row_apply(l, row_operands(l), NO_ATTRS));
    return y ? cast(g, y, lowering_input(l, 0)->dtype) : NULL;
}

/* TensorFlow's has a count as its third output, and may pad the other two. */
static Node *soft_suppression(Graph *g, Lowering *l)
{
    as_written(g, l);
    if (!l->outputs.count)
        return NULL;
    lowering_output(l, fill(g, DT_INT32, SCALAR, l->outputs.at[0].real->size));
    const Word *most = node_flag(l, "pad_to_max_output_size", false)
                           ? known_value(g, l->host, cast(g, lowering_input(l, 2), DT_INT32))
                           : NULL;
    for (int i = 0; most && i < 2; i++)
        l->outputs.at[i].real = with_length(g, l->outputs.at[i].real, most->i);
    return NULL;
}

// clang-format off
#define RESIZE(method) 2, {{"size", FROM_INPUT(1)}, {"alignCorners", FROM_ATTR("align_corners")}, {"halfPixelCenters", FROM_ATTR("half_pixel_centers")}}, \
    OWN(resize, {{"images", AS_IS}}, {{"size", ATTR_INTS}, {"alignCorners", ATTR_BOOL, OR_FLAG(false)}, {"halfPixelCenters", ATTR_BOOL, OR_FLAG(false)}}, method)
#define TRANSFORM {{"outputShape", FROM_INPUT(2)}, {"fillValue", FROM_INPUT(3), .filter = as_pixel}, {"interpolation", FROM_ATTR("interpolation"), .filter = lower_case}, \
    {"fillMode", FROM_ATTR("fill_mode"), .filter = lower_case}}, "Transform", transform, .variant = AS_IN_TENSORFLOW
#define SUPPRESSION {"maxOutputSize", FROM_INPUT(2)}, {"iouThreshold", FROM_INPUT(3)}, {"scoreThreshold", FROM_INPUT(4)}

const GraphOp GRAPH_IMAGE_OPS[] = {
    {"ResizeNearestNeighbor", RESIZE(NEAREST)},
    {"ResizeBilinear", RESIZE(BILINEAR), .results = {ALWAYS(DT_FLOAT32)}},
    {"ResizeBicubic", RESIZE(BICUBIC), .results = {ALWAYS(DT_FLOAT32)}},
    {"CropAndResize", 4, {{"cropSize", FROM_INPUT(3)}, {"method", FROM_ATTR("method")}, {"extrapolationValue", FROM_ATTR("extrapolation_value")}},
     .lower = crop_and_resize, .variant = AS_IN_TENSORFLOW, .results = {ALWAYS(DT_FLOAT32)}},
    {"ImageProjectiveTransformV2", 3, TRANSFORM},
    {"ImageProjectiveTransformV3", 4, TRANSFORM},

    {"NonMaxSuppressionV2", 4, {SUPPRESSION}, "NonMaxSuppressionV3", .variant = AS_IN_TENSORFLOW},
    {"NonMaxSuppressionV3", 5, {SUPPRESSION}, .variant = AS_IN_TENSORFLOW},
    {"NonMaxSuppressionV4", 5, {SUPPRESSION, {"padToMaxOutputSize", FROM_ATTR("pad_to_max_output_size")}}, .variant = AS_IN_TENSORFLOW,
     .outputs = "selected_indices valid_outputs"},
    {"NonMaxSuppressionV5", 6, {SUPPRESSION, {"softNmsSigma", FROM_INPUT(5)}}, .lower = soft_suppression, .variant = AS_IN_TENSORFLOW,
     .reads = "pad_to_max_output_size", .outputs = "selected_indices selected_scores valid_outputs"},
    {0},
};
// clang-format on
