#include "tests/ops/geometry.h"

#include "tests/support/random.h"
#include "tests/support/test.h"

enum { VALID, SAME, UNIFORM, PAIRS };

/* What "same" pads an axis with, in all. */
static int same_padding(int length, int reach, int stride)
{
    return MAX(reach - 1 - (length - 1) % stride, 0);
}

/* Returns the padding after the axis. */
static int choose_axis(Geometry *g, int axis, int padding, bool dilates)
{
    g->size[axis] = random_int(padding == UNIFORM ? 2 : 1, 6 - g->rank);
    int stride = g->stride[axis] = random_int(1, 3), after = 0;
    g->dilation[axis] = dilates ? random_int(1, 3) : 1;
    int reach = (g->size[axis] - 1) * g->dilation[axis] + 1;
    int length = g->length[axis] = reach + random_int(0, g->rank == 2 ? 9 : 4);
    if (padding == SAME) {
        int total = same_padding(length, reach, stride);
        g->before[axis] = total / 2;
        after = total - total / 2;
    } else if (padding != VALID) {
        g->before[axis] = padding == UNIFORM ? 1 : random_int(0, reach - 1);
        after = padding == UNIFORM ? 1 : random_int(0, reach - 1);
    }
    g->out[axis] = (g->before[axis] + length + after - reach) / stride + 1;
    return after;
}

Geometry geometry_create(int rank, int freedoms)
{
    Geometry g = {rank, random_int(1, 2)};
    g.channels_first = (freedoms & MAY_PUT_CHANNELS_FIRST) && random_int(0, 2) == 0;
    bool dilates = (freedoms & MAY_DILATE) && random_int(0, 1);
    int padding = random_int(VALID, PAIRS);
    Text pairs = {.scope = test_scope}, attrs = pairs;
    text_add(&pairs, g.channels_first ? "[[0, 0], [0, 0]" : "[[0, 0]");
    for (int axis = 0; axis < rank; axis++) {
        int after = choose_axis(&g, axis, padding, dilates);
        text_printf(&pairs, ", [%d, %d]", g.before[axis], after);
    }
    text_add(&pairs, g.channels_first ? "]" : ", [0, 0]]");

    const char *pads[] = {"'valid'", "'same'", "1", text_string(&pairs)};
    text_printf(&attrs, "'pad': %s, 'strides': %s", pads[padding], geometry_list(&g, g.stride));
    if (dilates)
        text_printf(&attrs, ", 'dilations': %s", geometry_list(&g, g.dilation));
    if (g.channels_first)
        text_printf(&attrs, ", 'dataFormat': '%s'", rank == 2 ? "NCHW" : "NCDHW");
    g.attrs = text_string(&attrs);
    return g;
}

Geometry geometry_same(int height, int width, int size, int stride, int dilation)
{
    Geometry g = {
        2, 2, false, {height, width}, {size, size}, {stride, stride}, {dilation, dilation}};
    for (int axis = 0; axis < 2; axis++) {
        g.before[axis] = same_padding(g.length[axis], (size - 1) * dilation + 1, stride) / 2;
        g.out[axis] = CEIL_DIV(g.length[axis], stride);
    }
    g.attrs = FORMAT("'pad': 'same', 'strides': %d, 'dilations': %d", stride, dilation);
    return g;
}

int geometry_count(const Geometry *g, const int *sizes)
{
    return sizes[0] * sizes[1] * (g->rank == 3 ? sizes[2] : 1);
}

const char *geometry_list(const Geometry *g, const int *sizes)
{
    return shape_text(test_scope, &(Shape){g->rank, {sizes[0], sizes[1], sizes[2]}});
}

int geometry_pixel(const Geometry *g, int place, int tap)
{
    int pixel = 0, unit = 1;
    for (int axis = g->rank - 1; axis >= 0; axis--) {
        int at = place % g->out[axis] * g->stride[axis] + tap % g->size[axis] * g->dilation[axis] -
                 g->before[axis];
        if (at < 0 || at >= g->length[axis])
            return -1;
        pixel += at * unit;
        unit *= g->length[axis];
        place /= g->out[axis];
        tap /= g->size[axis];
    }
    return pixel;
}

Shape geometry_shape(const Geometry *g, const int *sizes, int channels)
{
    Shape shape = {g->rank + 2, {g->batch}};
    memcpy(shape.dim + 1 + g->channels_first, sizes, g->rank * sizeof(int));
    shape.dim[g->channels_first ? 1 : g->rank + 1] = channels;
    return shape;
}

size_t geometry_index(const Geometry *g, const Tensor *images, int image, int pixel, int channel)
{
    size_t pixels = geometry_count(g, images->shape.dim + 1 + g->channels_first);
    size_t channels = images->shape.dim[g->channels_first ? 1 : g->rank + 1];
    return g->channels_first ? (image * channels + channel) * pixels + pixel
                             : (image * pixels + pixel) * channels + channel;
}
