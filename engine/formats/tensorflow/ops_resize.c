/* Resizing, one axis after the other. Source positions are worked out in float32, a step at a time
 * as TensorFlow does, because its rounding decides which pixel is nearest. */
#include "engine/formats/tensorflow/graph_row.h"
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"

#include <math.h>

/* The variant is the number of pixels that each result reads along an axis. */
enum { NEAREST = 1, BILINEAR = 2, BICUBIC = 4 };
enum { LONGEST_SIDE = 1 << 20, MOST_WEIGHTS = 1 << 24 };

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

/* Returns the new height and width. */
static const int *checked_sizes(Call *c)
{
    const int *old = input_of_rank(c, 0, 4, 4)->shape.dim, *size = attr_ints_of(c, "size", 2, 1).at;
    require(c, old[1] > 0 && old[2] > 0, ERR_SHAPE_MISMATCH, "an empty image cannot be resized");
    require(c, MAX(size[0], size[1]) <= LONGEST_SIDE, ERR_LIMIT_EXCEEDED,
            "a side of an image may have at most %d pixels", LONGEST_SIDE);
    return size;
}

static Sampling sampling_of(Call *c, int length, int size)
{
    bool corners = attr_bool(c, "alignCorners"), centres = attr_bool(c, "halfPixelCenters");
    require(c, !(corners && centres), ERR_INVALID_ATTR,
            "align_corners and half_pixel_centers exclude each other");
    int ends = corners && size > 1;
    return (Sampling){length, (float)(length - ends) / (float)(size - ends), corners, centres};
}

static Node *resize_axis(Graph *g, Call *c, Node *x, int axis, int size)
{
    int method = c->op->variant, length = x->shape.dim[axis];
    Sampling sampling = sampling_of(c, length, size);
    if (size == length)
        return x;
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
    const int *size = checked_sizes(c);
    Node *x = c->op->variant == NEAREST ? c->in[0] : cast(g, c->in[0], DT_FLOAT32);
    return resize_axis(g, c, resize_axis(g, c, x, 2, size[1]), 1, size[0]);
}

/* For the methods whose results each read a run of pixels, as long as the scale demands. */
typedef struct {
    int span;
    Tensor indices, weights; /* [results, span] */
} Runs;

static Runs reserve_runs(Call *c, int size, double span)
{
    require(c, size * span <= MOST_WEIGHTS, ERR_LIMIT_EXCEEDED,
            "resizing an axis may take at most %d weights", MOST_WEIGHTS);
    Shape shape = SHAPE(size, (int)span);
    return (Runs){(int)span,
                  {DT_INT32, shape, NEW(c->scope, Word, shape_size(&shape))},
                  {DT_FLOAT32, shape, NEW(c->scope, Word, shape_size(&shape))}};
}

static Node *sum_runs(Graph *g, Node *x, int axis, Runs runs)
{
    for (int after = axis; after < 3; after++)
        shape_push(g, &runs.weights.shape, 1);
    Node *terms = mul(g, take(g, x, constant(g, &runs.indices), axis), constant(g, &runs.weights));
    return squeeze(g, sum(g, terms, AXIS(axis + 1)), AXIS(axis + 1));
}

/* Each pixel counts by how much of it the result covers. */
static Node *resize_area(Graph *g, Call *c)
{
    const int *size = checked_sizes(c);
    Node *x = cast(g, c->in[0], DT_FLOAT32);
    for (int axis = 2; axis >= 1; axis--) {
        Sampling s = sampling_of(c, x->shape.dim[axis], size[axis - 1]);
        Runs runs = reserve_runs(c, size[axis - 1], ceilf(s.scale) + 1);
        for (int i = 0, at = 0; i < size[axis - 1]; i++) {
            float from = scaled(&s, i), to = scaled(&s, i + 1);
            for (int pixel = (int)from; pixel < (int)from + runs.span; pixel++, at++) {
                float covered = fminf((float)pixel + 1, to) - fmaxf((float)pixel, from);
                runs.indices.data[at].i = MIN(covered > 0 ? pixel : (int)from, s.length - 1);
                runs.weights.data[at].f = fmaxf(covered, 0) / s.scale;
            }
        }
        x = sum_runs(g, x, axis, runs);
    }
    return x;
}

/* The kernels of ScaleAndTranslate, at a distance from 0 to their radius. */

static double lanczos(double x, double radius)
{
    return x <= 1e-3 ? 1 : radius * sin(M_PI * x) * sin(M_PI * x / radius) / (M_PI * M_PI * x * x);
}

static double gaussian(double x, double radius)
{
    return x < radius ? exp(-4.5 * x * x / (radius * radius)) : 0;
}

static double box(double x, double radius)
{
    return x < radius / 2 ? 1 : x == radius / 2 ? 0.5 : 0;
}

static double triangle(double x, double radius)
{
    return radius - x;
}

static double keys_cubic(double x, double radius)
{
    (void)radius;
    return cubic_weight(-0.5, x);
}

static double mitchell_cubic(double x, double radius)
{
    (void)radius;
    return x < 1 ? (7 * x / 6 - 2) * x * x + 8.0 / 9
                 : ((2 - 7 * x / 18) * x - 10.0 / 3) * x + 16.0 / 9;
}

typedef struct {
    const char *name;
    float radius;
    double (*weight)(double x, double radius);
} Kernel;

static const Kernel *kernel_of(Call *c)
{
    static const Kernel kernels[] = {{"lanczos1", 1, lanczos},
                                     {"lanczos3", 3, lanczos},
                                     {"lanczos5", 5, lanczos},
                                     {"gaussian", 1.5F, gaussian},
                                     {"box", 1, box},
                                     {"triangle", 1, triangle},
                                     {"keyscubic", 2, keys_cubic},
                                     {"mitchellcubic", 2, mitchell_cubic}};
    const char *names[COUNT_OF(kernels) + 1] = {0};
    for (int i = 0; i < COUNT_OF(kernels); i++)
        names[i] = kernels[i].name;
    return &kernels[attr_choice(c, "kernel", names)];
}

/* Fills run i with the kernel's weights around a position, scaled to add up to 1. Outside the image
 * they stay 0. */
static void weigh_run(Runs *runs, int i, const Kernel *kernel, float width, float position,
                      int length)
{
    if (!(position >= 0 && position <= (float)length))
        return;
    Word *indices = runs->indices.data + (size_t)i * (size_t)runs->span,
         *weights = runs->weights.data + (size_t)i * (size_t)runs->span;
    int first =
        (int)fminf(fmaxf(ceilf(position - kernel->radius * width - 0.5F), 0), (float)(length - 1));
    float total = 0;
    for (int k = 0; k < runs->span; k++) {
        float distance = fabsf(((float)(first + k) + 0.5F - position) * (1 / width));
        bool within = first + k < length && distance <= kernel->radius;
        indices[k].i = MIN(within ? first + k : first, length - 1);
        weights[k].f = within ? (float)kernel->weight(distance, kernel->radius) : 0;
        total += weights[k].f;
    }
    for (int k = 0; k < runs->span; k++)
        weights[k].f = fabsf(total) >= 1000 * FLT_MIN ? weights[k].f / total : 0;
}

/* Antialiasing widens the kernel by as much as the image shrinks. */
static Node *scale_and_translate(Graph *g, Call *c)
{
    const int *size = checked_sizes(c);
    const Kernel *kernel = kernel_of(c);
    const AttrValue *scales = attr(c, "scale"), *shifts = attr(c, "translation");
    require(c,
            scales->count == 2 && shifts->count == 2 && scales->numbers[0] > 0 &&
                scales->numbers[1] > 0,
            ERR_INVALID_ATTR, "it needs two positive scales and two translations");
    Node *x = cast(g, c->in[0], DT_FLOAT32);
    for (int axis = 2; axis >= 1; axis--) {
        int length = x->shape.dim[axis];
        float step = 1 / (float)scales->numbers[axis - 1],
              start = -step * (float)shifts->numbers[axis - 1];
        float width = attr_bool(c, "antialias") ? fmaxf(step, 1) : 1;
        Runs runs =
            reserve_runs(c, size[axis - 1], fmin(2 * ceilf(kernel->radius * width) + 1, length));
        for (int i = 0; i < size[axis - 1]; i++) {
            float distance = ((float)i + 0.5F) * step;
            weigh_run(&runs, i, kernel, width, distance + start, length);
        }
        x = sum_runs(g, x, axis, runs);
    }
    return x;
}

// clang-format off
#define IMAGES {{"images", AS_IS}}
#define SIZE {"size", FROM_INPUT(1)}
#define CORNERS {"alignCorners", FROM_ATTR("align_corners")}
#define SAMPLING {{"size", ATTR_INTS}, {"alignCorners", ATTR_BOOL, OR_FLAG(false)}, {"halfPixelCenters", ATTR_BOOL, OR_FLAG(false)}}
#define RESIZE(method) 2, {SIZE, CORNERS, {"halfPixelCenters", FROM_ATTR("half_pixel_centers")}}, OWN(resize, IMAGES, SAMPLING, method)

const GraphOp GRAPH_RESIZE_OPS[] = {
    {"ResizeNearestNeighbor", RESIZE(NEAREST)},
    {"ResizeBilinear", RESIZE(BILINEAR), .results = {ALWAYS(DT_FLOAT32)}},
    {"ResizeBicubic", RESIZE(BICUBIC), .results = {ALWAYS(DT_FLOAT32)}},
    {"ResizeArea", 2, {SIZE, CORNERS}, OWN(resize_area, IMAGES, SAMPLING), .results = {ALWAYS(DT_FLOAT32)}},
    {"ScaleAndTranslate", 4,
     {SIZE, {"scale", FROM_INPUT(2)}, {"translation", FROM_INPUT(3)}, {"kernel", FROM_ATTR("kernel_type"), .filter = lower_case}, {"antialias", FROM_ATTR("antialias")}},
     OWN(scale_and_translate, IMAGES, {{"size", ATTR_INTS}, {"scale", ATTR_NUMBERS}, {"translation", ATTR_NUMBERS},
         {"kernel", ATTR_STRING, OR_STRING("lanczos3")}, {"antialias", ATTR_BOOL, OR_FLAG(true)}}),
     .results = {ALWAYS(DT_FLOAT32)}},
    {0},
};
// clang-format on
