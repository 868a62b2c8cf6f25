#include "server/explain/heat_map.h"

#include <math.h>
#include <stdlib.h>

enum { RGB = 3 };

/* [1, height, width, 1]. A value that is not finite counts as 0. */
static Tensor sum_of_channels(Scope *scope, const Tensor *images, int example, int channel_axis)
{
    const int *size = images->shape.dim, first_side = channel_axis == 1 ? 2 : 1;
    Tensor sums =
        tensor_reserve(scope, DT_FLOAT32, SHAPE(1, size[first_side], size[first_side + 1], 1));
    size_t pixels = tensor_words(&sums), channels = channel_axis ? (size_t)size[channel_axis] : 1,
           first = (size_t)example * pixels * channels;
    for (size_t i = 0; i < pixels; i++) {
        Number total = 0;
        for (size_t c = 0; c < channels; c++)
            total +=
                element_number(images->dtype, images->data,
                               first + (channel_axis == 1 ? c * pixels + i : i * channels + c));
        sums.data[i].f = isfinite((float)total) ? (float)total : 0;
    }
    return sums;
}

Tensor heat_of(Scope *scope, const Tensor *attributions, int example, int channel_axis)
{
    Tensor heat = sum_of_channels(scope, attributions, example, channel_axis);
    for (size_t i = 0, count = tensor_words(&heat); i < count; i++)
        heat.data[i].f = fabsf(heat.data[i].f);
    return heat;
}

Backdrop heat_backdrop(Scope *scope, const Tensor *pictures, int example, int channel_axis)
{
    Tensor shades = sum_of_channels(scope, pictures, example, channel_axis);
    size_t count = tensor_words(&shades);
    double least = INFINITY, greatest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, shades.data[i].f);
        greatest = MAX(greatest, shades.data[i].f);
    }
    for (size_t i = 0; i < count; i++)
        shades.data[i].f =
            greatest > least ? (float)((shades.data[i].f - least) / (greatest - least)) : 0;
    return (Backdrop){shades, 0, 0, shades.shape.dim[1], shades.shape.dim[2]};
}

static int by_value(const void *a, const void *b)
{
    float first = *(const float *)a, second = *(const float *)b;
    return (first > second) - (first < second);
}

/* The heat that is drawn hottest. A few pixels are often far above the rest, so it is that of the
 * 99th percentile. */
static float full_heat(Scope *scope, const Tensor *heat)
{
    size_t count = tensor_words(heat);
    float *sorted = scope_copy(scope, heat->data, count * sizeof(float));
    qsort(sorted, count, sizeof(float), by_value);
    float high = sorted[count - 1 - count / 100];
    return high > 0 ? high : sorted[count - 1];
}

/* A pixel's place between two cells of the heat, along one axis. */
typedef struct {
    int before, after;
    float share; /* of `after` */
    bool seen;   /* by the model */
} Place;

static Place *places_along(Scope *scope, int pixels, double start, double length, int cells)
{
    Place *places = NEW(scope, Place, pixels);
    for (int i = 0; i < pixels; i++) {
        double along = (i + 0.5 - start) / length,
               cell = fmin(fmax(along * cells - 0.5, 0), cells - 1);
        places[i] = (Place){(int)cell, (int)ceil(cell), (float)(cell - floor(cell)),
                            along >= 0 && along <= 1};
    }
    return places;
}

static float between(float a, float b, float share)
{
    return a + (b - a) * share;
}

static float heat_at(const Tensor *heat, Place y, Place x)
{
    const Word *upper = heat->data + (size_t)y.before * (size_t)heat->shape.dim[2],
               *lower = heat->data + (size_t)y.after * (size_t)heat->shape.dim[2];
    return between(between(upper[x.before].f, upper[x.after].f, x.share),
                   between(lower[x.before].f, lower[x.after].f, x.share), y.share);
}

/* With rising heat the grey gives way to red, and that to yellow. */
static void paint(uint8_t *pixel, float grey, float heat)
{
    const float most_cover = 0.8F, colour[RGB] = {1, MAX(2 * heat - 1, 0), 0};
    for (int c = 0; c < RGB; c++)
        pixel[c] = (uint8_t)(255 * between(grey, colour[c], most_cover * heat) + 0.5F);
}

void heat_draw(Text *png, const Tensor *heat, const Backdrop *backdrop)
{
    const float seen_light = 0.7F, unseen_light = 0.3F;
    Scope *scope = scope_child(png->scope);
    int height = backdrop->shades.shape.dim[1], width = backdrop->shades.shape.dim[2];
    const Place *rows = places_along(scope, height, backdrop->top, backdrop->height,
                                     heat->shape.dim[1]),
                *columns =
                    places_along(scope, width, backdrop->left, backdrop->width, heat->shape.dim[2]);
    float full = full_heat(scope, heat);
    uint8_t *pixels = scope_reserve(scope, RGB * tensor_words(&backdrop->shades));
    size_t at = 0;
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++, at++) {
            bool seen = rows[y].seen && columns[x].seen;
            float share = seen && full > 0 ? heat_at(heat, rows[y], columns[x]) / full : 0;
            paint(pixels + RGB * at,
                  (seen ? seen_light : unseen_light) * backdrop->shades.data[at].f, MIN(share, 1));
        }
    }
    image_write_png(png, pixels, height, width);
    scope_free(scope);
}
